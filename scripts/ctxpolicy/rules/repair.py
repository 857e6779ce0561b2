"""Apply the rules' fixes until none is left."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from ctxpolicy import rules
from ctxpolicy.core.credentials import without_credentials
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Edit, Finding, Fix
from ctxpolicy.core.jsonvalue import JsonObject, as_text, pointer_steps
from ctxpolicy.facts import Facts
from ctxpolicy.rules.fixes import BETAS

# One fix can uncover the next, as when a new thinking mode frees a parameter.
_ROUNDS = 12


class Repair(NamedTuple):
    """`found` is what the original request drew."""

    exchange: Exchange
    found: list[Finding]
    fixed: list[Finding]
    remaining: list[Finding]

    @property
    def applied(self) -> list[Fix]:
        return _distinct_fixes(self.fixed)

    def as_json(self) -> JsonObject:
        """For showing: the request is without its credentials."""
        return {
            "request": without_credentials(self.exchange.request),
            "betas": self.exchange.betas,
            "applied": [fix.as_json() for fix in self.applied],
            "withheld": [fix.as_json() for fix in _distinct_fixes(self.remaining)],
        }


def _distinct_fixes(findings: list[Finding]) -> list[Fix]:
    return list({found.fix.text: found.fix for found in findings if found.fix}.values())


def repair(
    exchange: Exchange, facts: Facts, unsafe: bool = False, wanted: Callable[[Finding], bool] = lambda found: True
) -> Repair:
    fixed: list[Finding] = []
    found = remaining = [each for each in rules.check(exchange, facts) if wanted(each)]
    for _ in range(_ROUNDS):
        batch = _independent(each for each in remaining if each.fix and (unsafe or each.fix.safe))
        edited = with_edits(exchange, (edit for each in batch if each.fix for edit in each.fix.edits))
        if (edited.request, edited.betas) == (exchange.request, exchange.betas):
            break
        exchange = edited
        fixed += batch
        remaining = [each for each in rules.check(exchange, facts) if wanted(each)]
    return Repair(exchange, found, fixed, remaining)


def repaired_betas(exchange: Exchange, facts: Facts) -> tuple[str, ...]:
    """The exchange's betas and those that its request lacks."""
    return repair(exchange, facts, wanted=lambda found: found.code == "beta_missing").exchange.betas or ()


def with_edits(exchange: Exchange, edits: Iterable[Edit]) -> Exchange:
    """A new exchange, whose request shares with the old one every part that no edit touches."""
    request: JsonObject = exchange.request or {}
    betas = exchange.betas
    for edit in edits:
        if edit.path != BETAS:
            request = _edited(request, pointer_steps(edit.path), edit)
            continue
        betas = (*(name for name in betas or () if name != edit.value), *[edit.value] * (edit.op == "add"))
        # Bedrock takes the betas in the body, and saved SDK arguments hold them there too.
        key = next((key for key in ("betas", "anthropic_beta") if key in request), None)
        if key or (exchange.provider == "bedrock" and "anthropic_version" in request):
            request = request | {key or "anthropic_beta": list(betas)}
    model = as_text(request.get("model")) if request.get("model") != (exchange.request or {}).get("model") else ""
    return replace(exchange, request=request, betas=betas, model=model or exchange.model)


def _independent(findings: Iterable[Finding]) -> list[Finding]:
    """Fixes that can go in one round: last place first, so that no edit moves another's, and none inside another."""
    chosen, taken, above = [], set[tuple[str, ...]](), set[tuple[str, ...]]()
    for found in sorted(findings, key=_place, reverse=True):
        paths = [tuple(pointer_steps(edit.path)) for edit in _body_edits(found)]
        prefixes = {path[:end] for path in paths for end in range(1, len(path) + 1)}
        if taken.isdisjoint(prefixes) and above.isdisjoint(paths):
            chosen.append(found)
            taken.update(paths)
            above |= prefixes
    return chosen


def _body_edits(found: Finding) -> list[Edit]:
    return [edit for edit in (found.fix.edits if found.fix else ()) if edit.path != BETAS]


def _place(found: Finding) -> list[str]:
    return [step.zfill(9) for edit in _body_edits(found)[:1] for step in pointer_steps(edit.path)]


def _edited(holder: Any, steps: list[str], edit: Edit) -> Any:
    step, rest = steps[0], steps[1:]
    if isinstance(holder, list):
        return _edited_list(holder, int(step), rest, edit) if step.isdigit() else holder
    if not isinstance(holder, dict):
        return holder
    if rest:
        creates = edit.op == "add" and holder.get(step) is None
        inner = {} if creates else holder.get(step)
        return holder | {step: _edited(inner, rest, edit)} if creates or step in holder else holder
    if edit.op == "rename":
        return {edit.value if key == step else key: value for key, value in holder.items()}
    if edit.op == "remove":
        return {key: value for key, value in holder.items() if key != step}
    return holder | {step: edit.value}


def _edited_list(items: list[Any], index: int, rest: list[str], edit: Edit) -> list[Any]:
    if edit.op == "add" and not rest:
        return [*items[:index], edit.value, *items[index:]]
    if index >= len(items):
        return items
    middle = [_edited(items[index], rest, edit)] if rest else [edit.value] * (edit.op == "replace")
    return [*items[:index], *middle, *items[index + 1 :]]
