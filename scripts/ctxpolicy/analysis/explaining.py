"""The cause and the fix of one error of the API, and with its request the place."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, catalogue
from ctxpolicy.core.jsonvalue import JsonObject, pointer, pointer_steps
from ctxpolicy.core.packet import source_url
from ctxpolicy.facts import Facts
from ctxpolicy.wire.api_errors import Recognised, meaning_of_status, recognise_error, recognise_response, same_fault
from ctxpolicy.wire.converse_terms import own_finding


@dataclass(frozen=True)
class Place:
    """`path` is as much of the message's path as the request has. `findings` report the same fault."""

    file: str
    line: int
    path: str
    findings: tuple[Finding, ...]
    other_errors: tuple[Finding, ...]

    def as_json(self) -> JsonObject:
        lists = {name: [each.as_json() for each in getattr(self, name)] for name in ("findings", "other_errors")}
        return vars(self) | lists


@dataclass(frozen=True)
class ExplainedError:
    """For an unknown error `code`, `basis`, `reason` and `remedy` are None. It holds none of the message's text."""

    code: str | None
    # "message", or "type" where only the error's class is known.
    basis: str | None
    status: int | None
    status_meaning: str | None
    path: str | None
    note: str | None
    other_codes: tuple[str, ...]
    reason: str | None = None
    remedy: str | None = None
    source: str | None = None
    url: str | None = None
    place: Place | None = None

    def as_json(self) -> JsonObject:
        return vars(self) | {"other_codes": list(self.other_codes), "place": self.place and self.place.as_json()}


def explain(text: str, requests: Iterable[Exchange] | None, facts: Facts) -> ExplainedError:
    if not text.strip():
        raise CannotRun("the error's text is empty")
    error = recognise_error(text)
    meaning = None if error.code else meaning_of_status(error.status) or None
    told = ExplainedError(
        error.code, error.basis, error.status, meaning, error.path or None, error.note or None, error.others
    )
    if error.code:
        entry = catalogue()[error.code]
        told = replace(
            told, reason=entry.reason, remedy=entry.remedy, source=entry.source, url=source_url(entry.source)
        )
    return told if requests is None else replace(told, place=_likeliest_place(error, requests, facts))


def _likeliest_place(error: Recognised, requests: Iterable[Exchange], facts: Facts) -> Place:
    """Of several requests, the first that is logged with this error, or failing that draws it from the rules."""
    from ctxpolicy.rules.checker import RequestChecker

    checker = RequestChecker(facts)
    best: tuple[tuple[bool, bool], Place] | None = None
    count = 0
    for exchange in requests:
        if exchange.request is None:
            continue
        count += 1
        found = checker.check(exchange)
        same = same_fault(error, found)
        rest = [each for each in found if each.severity == "error" and each not in same]
        logged = recognise_response(exchange.response) if exchange.has_failed else None
        rank = (logged is not None and (logged.code, logged.path) == (error.code, error.path), bool(same))
        if best is None or rank > best[0]:
            path = _part_present(error.path, exchange.converse or exchange.request)
            shown, others = (tuple(own_finding(each, exchange.converse) for each in part) for part in (same, rest))
            best = rank, Place(exchange.file, exchange.line, path, shown, others)
    if best is None:
        raise CannotRun("the input has no request body to look in")
    if count > 1 and not any(best[0]):
        raise CannotRun(f"none of the {count:,} requests shows this error; give the one that failed")
    return best[1]


def _part_present(path: str, value: object) -> str:
    steps = []
    for step in pointer_steps(path):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            break
        steps.append(step)
    return pointer(*steps)
