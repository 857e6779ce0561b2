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
    return in_rounds(exchange, lambda each: rules.check(each, facts), unsafe, wanted, findings)


def in_rounds(
    exchange: Exchange,
    check: Callable[[Exchange], list[Finding]],
    unsafe: bool,
    wanted: Callable[[Finding], bool],
    findings: list[Finding] | None = None,
) -> Repair:
    fixed: list[Finding] = []
    found = remaining = list(filter(wanted, check(exchange) if findings is None else findings))
    for _ in range(_ROUNDS):
        batch = _independent(each for each in remaining if each.fix and (unsafe or each.fix.safe))
        if not batch:
            break
        edited = with_edits(exchange, (edit for fix, _ in _by_fix(batch) for edit in fix.edits))
        if (edited.request, edited.betas) == (exchange.request, exchange.betas):
            break
        exchange = edited
        fixed += batch
        remaining = list(filter(wanted, check(exchange)))
    return Repair(exchange, found, fixed, remaining)


def with_edits(exchange: Exchange, edits: Iterable[Edit]) -> Exchange:
    """A new exchange, whose request shares with the old one every part that no edit touches."""
    edits, betas = list(edits), exchange.betas
    request = patched(exchange.request or {}, _in_safe_order(edit for edit in edits if edit.path != BETAS))
    for edit in (edit for edit in edits if edit.path == BETAS):
        others = tuple(name for name in betas or () if name != edit.value)
        betas = (*others, edit.value) if edit.op == "add" else others
        # Bedrock takes the betas in the body, and saved SDK arguments hold them there too.
        key = next((key for key in ("betas", "anthropic_beta") if key in request), None)
        if key or (exchange.provider == "bedrock" and "anthropic_version" in request):
            request = request | {key or "anthropic_beta": list(betas)}
    model = as_text(request.get("model")) if request.get("model") != (exchange.request or {}).get("model") else ""
    return replace(exchange, request=request, betas=betas, model=model or exchange.model)


def _in_safe_order(edits: Iterable[Edit]) -> list[Edit]:
    """Items enter and leave lists last, and from the end, so that no edit moves the place of another."""
    in_place: list[Edit] = []
    shifting: list[Edit] = []
    for edit in edits:
        shifts = edit.op in ("add", "remove") and edit.path.rpartition("/")[2].isdecimal()
        (shifting if shifts else in_place).append(edit)
    return in_place + sorted(shifting, key=lambda edit: _place(edit.path), reverse=True)


def _independent(findings: Iterable[Finding]) -> list[Finding]:
    """Fixes that can go in one round, since none edits the place of another or a place inside it. Last place first."""
    chosen = []
    edited: set[tuple[str, ...]] = set()
    edited_or_above: set[tuple[str, ...]] = set()
    for fix, sharers in sorted(_by_fix(findings), key=lambda each: _first_place(each[0]), reverse=True):
        paths = [tuple(pointer_steps(edit.path)) for edit in fix.edits if edit.path != BETAS]
        prefixes = {path[:end] for path in paths for end in range(1, len(path) + 1)}
        if edited.isdisjoint(prefixes) and edited_or_above.isdisjoint(paths):
            chosen += sharers
            edited.update(paths)
            edited_or_above |= prefixes
    return chosen


def _by_fix(findings: Iterable[Finding]) -> list[tuple[Fix, list[Finding]]]:
    """Several findings may have the very same fix, which is made once."""
    shared: dict[int, tuple[Fix, list[Finding]]] = {}
    for found in findings:
        if found.fix:
            shared.setdefault(id(found.fix), (found.fix, []))[1].append(found)
    return list(shared.values())


def _first_place(fix: Fix) -> list[str]:
    return next((_place(edit.path) for edit in fix.edits if edit.path != BETAS), [])


def _place(path: str) -> list[str]:
    """Padded, so that indexes sort as numbers."""
    return [step.zfill(9) for step in pointer_steps(path)]
