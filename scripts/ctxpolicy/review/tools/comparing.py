"""Where two requests of a log stop sharing a prefix."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ctxpolicy.analysis.audit import Auditor
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.recent import Recent
from ctxpolicy.facts import Facts
from ctxpolicy.prompt.changes import Change, cacheable_parts, changes
from ctxpolicy.readers import Log
from ctxpolicy.review.tools.querying import without_folder
from ctxpolicy.review.tools.tool import compact
from ctxpolicy.wire.converse_terms import own_path, own_words

_REMEMBERED = 1000


@contextmanager
def reading_again(log: Log | None) -> Iterator[Log]:
    if log is None:
        raise CannotRun("this needs the log, and only saved evidence is at hand. Use the audit tool.")
    try:
        yield log
    except (CannotRun, OSError) as error:
        # The error would name the log's path.
        raise CannotRun("the log cannot be read again.") from error


def compared(log: Log | None, facts: Facts, excerpts: bool, later: str, earlier: str | None = None) -> str:
    with reading_again(log) as exchanges:
        if earlier is None:
            first, second = _with_predecessor(exchanges, facts, later)
        else:
            first, second = (next((each for each in exchanges if _is(each, name)), None) for name in (earlier, later))
    if second is None or (first is None and earlier is not None):
        raise CannotRun(f"no request {earlier if second else later!r}. Give an id or FILE:LINE from the audit.")
    if first is None:
        raise CannotRun("no request comes before it in its conversation or route. Name earlier.")
    return compact(_difference(first, second, facts, excerpts))


def _is(exchange: Exchange, name: str) -> bool:
    return name in map(without_folder, (exchange.id, f"{exchange.file}:{exchange.line}"))


def _with_predecessor(log: Log, facts: Facts, name: str) -> tuple[Exchange | None, Exchange | None]:
    """The last request of its conversation, or else of its route."""
    auditor = Auditor(facts)
    latest: Recent[object, Exchange] = Recent(_REMEMBERED)
    for exchange in log:
        outcome = auditor.add(exchange)
        groups = [outcome.conversation, outcome.route] if outcome else []
        if _is(exchange, name):
            return next(filter(None, map(latest.get, groups)), None), exchange
        for group in filter(None, groups):
            latest.put(group, exchange)
    return None, None


def _difference(earlier: Exchange, later: Exchange, facts: Facts, excerpts: bool) -> JsonObject:
    simulator = Simulator(facts)
    old, new = (simulator.prompt(replace(each, workspace=None)) for each in (earlier, later))
    if old is None or new is None:
        raise CannotRun("the log does not hold both prompts. The audit has the causes that usage shows.")
    found = changes(old, new, simulator.digests.texts)
    parts = cacheable_parts(old, new, found)
    shown: JsonObject = {
        "requests": [without_folder(each.id) for each in (earlier, later)],
        "estimated_tokens": [old.total, new.total],
        "shared_tokens": new.sizes[parts - 1] if parts else 0,
        "changes": [_change(each, later.converse, excerpts) for each in found],
    }
    if earlier.time is not None and later.time is not None:
        shown["seconds_apart"] = round(later.time - earlier.time)
    if earlier.is_rebuilt or later.is_rebuilt:
        shown["note"] = "Rebuilt from telemetry: a change in what it left out is not seen."
    return shown


def _change(change: Change, converse: JsonObject | None, excerpts: bool) -> JsonObject:
    shown = {
        "cause": change.cause,
        "path": own_path(change.path, converse),
        "character": change.offset,
        "detail": own_words(change.detail, converse),
        "excerpt": change.excerpt if excerpts else None,
    }
    return {name: value for name, value in shown.items() if value is not None}
