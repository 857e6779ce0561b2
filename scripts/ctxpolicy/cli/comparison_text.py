"""A comparison of two logs: the answer first, then its routes and requests."""

from collections.abc import Iterator
from decimal import Decimal

from ctxpolicy.analysis.audit.result import RequestRow
from ctxpolicy.analysis.gate.comparison import Comparison, RouteChange
from ctxpolicy.analysis.gate.figures import MARGIN, CauseChange, Figures
from ctxpolicy.cli.audit_text import cache_cell
from ctxpolicy.core.display import counted, money, table, wrapped

ROUTES_SHOWN = 8
_INDENT = 11
_VERDICTS = {
    "worse": "worse, with more lost to cache misses",
    "costlier": "costlier, though no more is lost to cache misses",
    "better": "better, with less lost to cache misses",
    "cheaper": "cheaper, with about as much lost to cache misses",
    "same": f"the same, to within {MARGIN:.0%} of the cost",
}
_EVIDENCE = {
    "name": "name",
    "signs": "tools and system prompt",
    "system_prompt": "sentences in the system prompt",
    "tools": "tools",
    "size": "size alone",
    "only_route": "being each log's only route",
}
# Those that need a look come first, and the others stay in order of cost.
_URGENCY = {"worse": 0, "new": 1, "gone": 1, "same": 3}


def lines(comparison: Comparison, against: str, every_route: bool) -> Iterator[str]:
    yield from wrapped(f"Against {against}: {_answer(comparison)}.")
    before, after = comparison.before, comparison.after
    rows = [
        ("requests", before.requests, after.requests),
        ("cost a request", _usd(before.per_request.usd), _usd(after.per_request.usd)),
        ("  input alone", *map(_usd, comparison.input_usd_a_request)),
        ("lost a request", _usd(before.per_request.lost_usd), _usd(after.per_request.lost_usd)),
        *((f"  {_cause(each)}", _usd(each.before_usd), _usd(each.after_usd)) for each in comparison.causes),
    ]
    yield from table(("", "before", "after"), rows)
    if (expected := list(map(_usd, comparison.expected))) != list(map(_usd, before.per_request)):
        yield from wrapped("Unchanged, the later traffic would cost {} a request and lose {}.".format(*expected))
    routes = sorted(comparison.routes, key=lambda route: _URGENCY.get(route.verdict, 2))
    shown = routes if every_route else routes[:ROUTES_SHOWN]
    yield ""
    for route in shown:
        yield f"{route.verdict:>9}  {route.name} on {route.model or 'no model'}"
        yield from wrapped(" ".join(_about(route)), _INDENT)
    if more := len(routes) - len(shown):
        yield f"... and {counted(more, 'more route')}; --all shows them."
    notes = [*comparison.notices, *([f"Not covered: {'; '.join(comparison.gaps)}."] if comparison.gaps else [])]
    if notes:
        yield from ("", *(line for note in notes for line in wrapped(note)))
    if comparison.requests:
        header = ("before", "cache", "cost", "lost", "after", "cache", "cost", "lost")
        yield from ("", *table(header, ((*_cells(was), *_cells(now)) for was, now in comparison.requests)))


def gate_line(comparison: Comparison, allow_unknown: bool) -> str:
    if comparison.passes(allow_unknown):
        return f"--fail-if-worse passes{' as far as is known' if comparison.gaps else ''}."
    if comparison.is_worse:
        return "--fail-if-worse fails: more is lost to cache misses."
    if comparison.verdict == "unknown":
        return "--fail-if-worse fails: the logs are not comparable."
    return "--fail-if-worse fails: part of the traffic is not covered. --allow-unknown passes on what is known."


def _answer(comparison: Comparison) -> str:
    if comparison.verdict == "unknown":
        return f"not comparable, since {', and '.join(comparison.not_comparable)}"
    answer = _VERDICTS[comparison.verdict] + (", as far as is known" if comparison.gaps else "")
    if comparison.is_worse and comparison.verdict != "worse":
        worse = sum(route.verdict == "worse" for route in comparison.routes)
        return f"worse on {counted(worse, 'route')}; in all it is {answer}"
    return answer


def _about(route: RouteChange) -> Iterator[str]:
    sides: list[Figures] = [side for side in (route.before, route.after) if side]
    requests = " -> ".join(f"{side.requests:,}" for side in sides)
    cost = " -> ".join(_usd(side.per_request.usd) for side in sides)
    lost = " -> ".join(_usd(side.per_request.lost_usd) for side in sides)
    yield f"Requests {requests}; each cost {cost} and lost {lost}."
    yield from (f"{_cause(change)}." for change in route.causes if change.state != "stayed")
    if route.paired_by and (route.paired_by != "name" or route.model != route.before_model):
        model = "" if route.model == route.before_model else f" on {route.before_model}"
        yield f"Paired with {route.before_name}{model} by {_EVIDENCE[route.paired_by]}."


def _cause(change: CauseChange) -> str:
    return change.cause if change.state == "stayed" else f"{change.cause} {change.state}"


def _cells(row: RequestRow | None) -> tuple[str, ...]:
    if row is None:
        return ("-", "", "", "")
    return row.id, cache_cell(row), _usd(row.usd), _usd(None if row.usd is None else row.cache.lost_usd)


def _usd(usd: Decimal | None) -> str:
    return "unknown" if usd is None else money(usd)
