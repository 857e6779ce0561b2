"""A log's or a route's cost and loss for each request, and the verdict on how they moved."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from ctxpolicy.analysis.audit.result import Audit, Loss, RouteUse, Spend
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.jsonvalue import JsonObject

Trend = Literal["worse", "costlier", "better", "cheaper", "same", "unknown"]
# A move of less than this share of the earlier cost is none. Two runs of one program rarely bill alike.
MARGIN = Decimal("0.05")
_PLACES = Decimal("1e-10")


class PerRequest(NamedTuple):
    """None where the log cannot show the figure."""

    usd: Decimal | None
    lost_usd: Decimal | None


class Figures(NamedTuple):
    """`requests` are those that gave the application a reply.

    Failures and keep-alives add their cost and not their number, or else a log would look cheaper for having them.
    """

    requests: int
    usd: Decimal | None
    lost_usd: Decimal | None
    # The money lost to each cause that lost any.
    causes: dict[Cause, Decimal]
    # Of the requests, those with nothing earlier to read, which could lose nothing.
    cold_starts: int

    @classmethod
    def of_route(cls, route: RouteUse) -> "Figures":
        return cls(_replies(route), _cost(route.spend), route.lost_usd, _losing(route.causes), _cold_starts(route))

    @classmethod
    def of_log(cls, audit: Audit) -> "Figures":
        requests, cold_starts = (sum(map(count, audit.routes)) for count in (_replies, _cold_starts))
        return cls(requests, _cost(audit.spend), audit.totals.lost_usd, _losing(audit.causes), cold_starts)

    @classmethod
    def total(cls, parts: Sequence["Figures"]) -> "Figures":
        """Of what is known, and without causes."""
        usd = sum((part.usd or Decimal() for part in parts), Decimal())
        lost_usd = sum((part.lost_usd or Decimal() for part in parts), Decimal())
        return cls(sum(part.requests for part in parts), usd, lost_usd, {}, sum(part.cold_starts for part in parts))

    @property
    def per_request(self) -> PerRequest:
        return PerRequest(self.each(self.usd), self.each(self.lost_usd))

    def each(self, usd: Decimal | None) -> Decimal | None:
        return None if usd is None or not self.requests else (usd / self.requests).quantize(_PLACES)

    def scaled_to(self, other: "Figures") -> "Figures":
        """What the other's requests would come to if they were like these.

        The loss follows those that could have read, or else a short log would look better for its cold start.
        """
        usd = None if self.usd is None or not self.requests else self.usd * other.requests / self.requests
        could_read, other_could_read = (side.requests - side.cold_starts for side in (self, other))
        lost_usd = None if self.lost_usd is None else self.lost_usd * other_could_read / max(could_read, 1)
        return Figures(other.requests, usd, lost_usd, {}, other.cold_starts)

    def as_json(self) -> JsonObject:
        return self._asdict() | {"per_request": self.per_request._asdict()}


class CauseChange(NamedTuple):
    """The money lost to one cause for each request, before and after."""

    cause: Cause
    state: Literal["appeared", "went", "stayed"]
    before_usd: Decimal
    after_usd: Decimal


def trend(before: PerRequest, after: PerRequest) -> Trend:
    """Only the loss makes a change worse: the cost also moves with the length of conversations and of replies."""
    if before.usd is None or after.usd is None or before.lost_usd is None or after.lost_usd is None:
        return "unknown"
    margin = before.usd * MARGIN
    more_lost, more_spent = after.lost_usd - before.lost_usd, after.usd - before.usd
    if more_lost > margin:
        return "worse"
    if more_spent > margin:
        return "costlier"
    if more_lost < -margin:
        return "better"
    return "cheaper" if more_spent < -margin else "same"


def cause_changes(before: Figures, after: Figures) -> tuple[CauseChange, ...]:
    """The largest move first. Where a loss is unknown, no cause can be said to have come or gone."""
    if before.lost_usd is None or after.lost_usd is None:
        return ()
    changes = []
    for cause in before.causes | after.causes:
        was, now = (side.each(side.causes.get(cause)) or Decimal() for side in (before, after))
        changes.append(CauseChange(cause, "appeared" if not was else "stayed" if now else "went", was, now))
    return tuple(sorted(changes, key=lambda change: -abs(change.after_usd - change.before_usd)))


def _replies(route: RouteUse) -> int:
    return route.spend.requests - route.failures - route.keep_alives


def _cold_starts(route: RouteUse) -> int:
    """Its first request is one, though it has another cause where nothing was marked."""
    return min(max(route.causes.get(Cause.COLD_START, Loss()).count, 1), _replies(route))


def _cost(spend: Spend) -> Decimal | None:
    return spend.usd or None


def _losing(causes: dict[Cause, Loss]) -> dict[Cause, Decimal]:
    return {cause: loss.usd for cause, loss in causes.items() if loss.usd > 0}
