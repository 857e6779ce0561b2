"""Did a change help: the audit of a log from after it, against that of one from before."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from ctxpolicy.analysis.audit.result import Audit
from ctxpolicy.analysis.gate.figures import CauseChange, Figures, PerRequest, Trend, cause_changes, trend
from ctxpolicy.analysis.gate.gaps import loss_gaps
from ctxpolicy.analysis.gate.request_pairs import RequestPair, pair_requests
from ctxpolicy.analysis.gate.route_pairs import Evidence, RoutePair, pair_routes
from ctxpolicy.core.display import counted, json_data
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import Facts


class RouteChange(NamedTuple):
    """`name` and `model` are those of the later log, or of the earlier where the route is gone."""

    name: str
    model: str
    before_name: str | None
    before_model: str | None
    paired_by: Evidence | None
    verdict: Trend | Literal["new", "gone"]
    before: Figures | None
    after: Figures | None
    causes: tuple[CauseChange, ...]

    def as_json(self) -> JsonObject:
        sides = {"before": self.before and self.before.as_json(), "after": self.after and self.after.as_json()}
        return self._asdict() | sides | {"causes": [change._asdict() for change in self.causes]}


class Comparison(NamedTuple):
    """`verdict` holds `after` against `expected`: the earlier log's figures at the later one's traffic."""

    verdict: Trend
    before: Figures
    after: Figures
    expected: PerRequest
    # Before and after, without output and web searches.
    input_usd_a_request: tuple[Decimal | None, Decimal | None]
    causes: tuple[CauseChange, ...]
    routes: tuple[RouteChange, ...]
    # Why there is no verdict.
    not_comparable: tuple[str, ...]
    # What the figures leave out.
    gaps: tuple[str, ...]
    notices: tuple[str, ...]
    # Only where both audits list their requests.
    requests: list[RequestPair] | None

    @property
    def is_worse(self) -> bool:
        """In all or on any route, since a busy route would hide a quiet one's broken cache."""
        return self.verdict == "worse" or any(route.verdict == "worse" for route in self.routes)

    def passes(self, allow_unknown: bool = False) -> bool:
        """Whether a build may go on. Logs that cannot be compared pass on no terms."""
        return not self.is_worse and self.verdict != "unknown" and (allow_unknown or not self.gaps)

    def as_json(self) -> JsonObject:
        document = self._asdict() | {
            "before": self.before.as_json(),
            "after": self.after.as_json(),
            "input_usd_a_request": dict(zip(("before", "after"), self.input_usd_a_request, strict=True)),
            "expected": self.expected._asdict(),
            "causes": [change._asdict() for change in self.causes],
            "routes": [route.as_json() for route in self.routes],
            "is_worse": self.is_worse,
        }
        del document["requests"]
        if self.requests is not None:
            document["requests"] = [pair.as_json() for pair in self.requests]
        return json_data(document)


def compare(after: Audit, before: Audit, facts: Facts) -> Comparison:
    if after.omitted["routes"] or before.omitted["routes"]:
        raise CannotRun("an audit that leaves out routes cannot be compared; make it with every_total=True")
    was, now = Figures.of_log(before), Figures.of_log(after)
    reasons = (*_unlike_logs(before, after), *_without_figures(was, now))
    pairs = pair_routes(before.routes, after.routes)
    routes = tuple(_route_change(pair, is_comparable=not reasons) for pair in pairs)
    expected = was.per_request if reasons else _expected(was, routes)
    requests = None
    if before.requests is not None and after.requests is not None:
        requests = pair_requests(before.requests, after.requests, pairs, facts)
    return Comparison(
        verdict="unknown" if reasons else trend(expected, now.per_request),
        before=was,
        after=now,
        expected=expected,
        input_usd_a_request=(was.each(before.input_usd or None), now.each(after.input_usd or None)),
        causes=cause_changes(was, now),
        routes=routes,
        not_comparable=reasons,
        gaps=tuple(_gaps(before, after, () if reasons else routes)),
        notices=tuple(_notices(before, after)),
        requests=requests,
    )


def _route_change(pair: RoutePair, is_comparable: bool) -> RouteChange:
    old, new = pair.before, pair.after
    was, now = (Figures.of_route(route) if route else None for route in (old, new))
    verdict: Trend | Literal["new", "gone"] = "new" if new else "gone"
    if old and new and was and now:
        is_alike = is_comparable and old.model == new.model
        verdict = trend(was.scaled_to(now).per_request, now.per_request) if is_alike else "unknown"
    shown = new or old
    assert shown
    return RouteChange(
        name=shown.name,
        model=shown.model,
        before_name=old.name if old else None,
        before_model=old.model if old else None,
        paired_by=pair.paired_by,
        verdict=verdict,
        before=was,
        after=now,
        causes=cause_changes(was, now) if was and now else (),
    )


def _expected(before: Figures, routes: Sequence[RouteChange]) -> PerRequest:
    """More traffic on a costly route is no change for the worse, so each route is held against its own past.

    One without a past is held against the routes that are gone, which it may be, or else against the whole log.
    """
    gone = Figures.total([route.before for route in routes if route.before and not route.after])
    otherwise = gone if gone.requests else before
    parts = []
    for route in routes:
        if route.after and route.paired_by and route.model != route.before_model:
            # Another model's prices say nothing about the change, so the route counts as unmoved.
            parts.append(route.after)
        elif route.after:
            past = route.before if route.before and route.before.requests else otherwise
            parts.append(past.scaled_to(route.after))
    return Figures.total(parts).per_request


def _unlike_logs(before: Audit, after: Audit) -> Iterator[str]:
    if (was := _source(before)) != (now := _source(after)):
        yield f"the earlier log has {was} and the later {now}"
    if before.models.keys().isdisjoint(after.models):
        yield f"the earlier log is of {_models(before)} and the later of {_models(after)}"


def _without_figures(before: Figures, after: Figures) -> Iterator[str]:
    for side, figures in (("earlier", before), ("later", after)):
        usd, lost_usd = figures.per_request
        if usd is None or lost_usd is None:
            yield f"the {side} log's {'cost' if usd is None else 'loss'} is unknown"


def _source(audit: Audit) -> str:
    totals = audit.totals
    if totals.simulated:
        is_all = totals.simulated + sum(route.failures for route in audit.routes) >= totals.requests
        return "simulated usage" if is_all else "partly simulated usage"
    is_estimate = totals.estimated_requests and totals.tokens == totals.estimated_tokens
    return "no usage" if is_estimate else "recorded usage"


def _models(audit: Audit) -> str:
    return ", ".join(name or "no named model" for name in audit.models) or "no model"


def _gaps(before: Audit, after: Audit, routes: Sequence[RouteChange]) -> Iterator[str]:
    for side, audit in (("earlier", before), ("later", after)):
        yield from (f"the {side} log has {gap}" for gap in loss_gaps(audit))
    for route in routes:
        if route.paired_by and route.model != route.before_model:
            yield f"{route.name} moved from {route.before_model} to {route.model}"


def _notices(before: Audit, after: Audit) -> Iterator[str]:
    if before.totals.simulated and after.totals.simulated:
        yield "Both logs are simulated, so these figures are ctxpolicy's own estimates."
    if before.models.keys() != after.models.keys() and not before.models.keys().isdisjoint(after.models):
        yield f"The models differ: {_models(before)} before, and {_models(after)} after."
    for noun, field in (("failed request", "failures"), ("keep-alive", "keep_alives")):
        was, now = (sum(getattr(route, field) for route in audit.routes) for audit in (before, after))
        if was or now:
            yield f"In the money but not among the requests: {counted(was, noun)} before, and {now:,} after."
