"""Apply the rules' fixes until none is left."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from ctxpolicy import rules
from ctxpolicy.core.credentials import without_credentials
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Edit, Finding, Fix
from ctxpolicy.core.jsonvalue import JsonObject, as_text, pointer_steps
from ctxpolicy.facts import Facts
from ctxpolicy.request.patch import patched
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
    exchange: Exchange,
    facts: Facts,
    unsafe: bool = False,
    wanted: Callable[[Finding], bool] = lambda found: True,
    *,
    findings: list[Finding] | None = None,
) -> Repair:
    """A caller that has already checked the exchange passes its `findings`."""
    fixed: list[Finding] = []
    found = remaining = list(filter(wanted, rules.check(exchange, facts) if findings is None else findings))
    for _ in range(_ROUNDS):
        batch = _independent(each for each in remaining if each.fix and (unsafe or each.fix.safe))
        if not batch:
            break
        edited = with_edits(exchange, (edit for each in batch if each.fix for edit in each.fix.edits))
        if (edited.request, edited.betas) == (exchange.request, exchange.betas):
            break
        exchange = edited
        fixed += batch
        remaining = list(filter(wanted, rules.check(exchange, facts)))
    return Repair(exchange, found, fixed, remaining)


def with_edits(exchange: Exchange, edits: Iterable[Edit]) -> Exchange:
    """A new exchange, whose request shares with the old one every part that no edit touches."""
    request: JsonObject = exchange.request or {}
    betas = exchange.betas
    for edit in edits:
        if edit.path != BETAS:
            request = patched(request, [edit])
            continue
        others = tuple(name for name in betas or () if name != edit.value)
        betas = (*others, edit.value) if edit.op == "add" else others
        # Bedrock takes the betas in the body, and saved SDK arguments hold them there too.
        key = next((key for key in ("betas", "anthropic_beta") if key in request), None)
        if key or (exchange.provider == "bedrock" and "anthropic_version" in request):
            request = request | {key or "anthropic_beta": list(betas)}
    model = as_text(request.get("model")) if request.get("model") != (exchange.request or {}).get("model") else ""
    return replace(exchange, request=request, betas=betas, model=model or exchange.model)


def _independent(findings: Iterable[Finding]) -> list[Finding]:
    """Fixes that can go in one round: last place first, so that no edit moves another's, and none inside another."""
    chosen = []
    edited: set[tuple[str, ...]] = set()
    edited_or_above: set[tuple[str, ...]] = set()
    for found in sorted(findings, key=_place, reverse=True):
        paths = [tuple(pointer_steps(edit.path)) for edit in _body_edits(found)]
        prefixes = {path[:end] for path in paths for end in range(1, len(path) + 1)}
        if edited.isdisjoint(prefixes) and edited_or_above.isdisjoint(paths):
            chosen.append(found)
            edited.update(paths)
            edited_or_above |= prefixes
    return chosen


def _body_edits(found: Finding) -> list[Edit]:
    return [edit for edit in (found.fix.edits if found.fix else ()) if edit.path != BETAS]


def _place(found: Finding) -> list[str]:
    """The path of its first edit, padded so that indexes sort as numbers."""
    return [step.zfill(9) for edit in _body_edits(found)[:1] for step in pointer_steps(edit.path)]
