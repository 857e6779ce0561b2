"""Sums by project, type of agent, week or user. Every request is in one row, so the rows add up to the bill."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from functools import reduce

from ctxpolicy.analysis.audit.breakdown_result import NOT_RECORDED, OTHER, Subtotal
from ctxpolicy.analysis.audit.spend import Spend

ROWS_SHOWN = 50
# Names that come after this many go straight to the last row, so a row that is shown is never short of a request.
NAMES_KEPT = 20_000


@dataclass(slots=True)
class Judged:
    """How many requests were judged against an earlier one, how many could not be, and what was lost."""

    compared: int = 0
    unknown: int = 0
    lost_usd: Decimal = Decimal()

    def plus(self, other: "Judged") -> "Judged":
        return Judged(self.compared + other.compared, self.unknown + other.unknown, self.lost_usd + other.lost_usd)


@dataclass(slots=True, frozen=True)
class Tally:
    """The losses of requests with recorded usage and of those that are estimated are never added up."""

    spend: Spend = field(default_factory=Spend)
    recorded: Judged = field(default_factory=Judged)
    estimated: Judged = field(default_factory=Judged)

    def plus(self, other: "Tally") -> "Tally":
        return Tally(
            self.spend.plus(other.spend), self.recorded.plus(other.recorded), self.estimated.plus(other.estimated)
        )

    def row(self, name: str, shown: Callable[[Spend], Spend], is_estimate: bool) -> Subtotal:
        own, left_out = (self.estimated, self.recorded) if is_estimate else (self.recorded, self.estimated)
        if not own.compared and not own.lost_usd:
            return Subtotal(name, shown(self.spend), None, self.spend.requests)
        return Subtotal(name, shown(self.spend), own.lost_usd, own.unknown + left_out.unknown + left_out.compared)


class Subtotals:
    """`in_time_order` is for names that are dates, of which the latest are shown. Otherwise the costliest are."""

    def __init__(self, keeps_all: bool, in_time_order: bool = False) -> None:
        self._keeps_all, self._in_time_order = keeps_all, in_time_order
        self._named: dict[str, Tally] = {}
        self._overflow: Tally | None = None

    def add(self, name: str | None, tally: Tally) -> None:
        name = name or NOT_RECORDED
        if known := self._named.get(name):
            self._named[name] = known.plus(tally)
        elif self._keeps_all or len(self._named) < NAMES_KEPT:
            self._named[name] = tally
        else:
            self._overflow = self._overflow.plus(tally) if self._overflow else tally

    def rows(self, shown: Callable[[Spend], Spend], is_estimate: bool) -> tuple[Subtotal, ...]:
        """`shown` and `is_estimate` are those of the closed books."""
        named = self._named
        ranked = sorted(named, reverse=self._in_time_order)
        if not self._in_time_order:
            ranked.sort(key=lambda name: (shown(named[name].spend).usd, named[name].spend.weight), reverse=True)
        kept = ranked if self._keeps_all else ranked[:ROWS_SHOWN]
        rows = [(name, named[name]) for name in (reversed(kept) if self._in_time_order else kept)]
        if rest := list(filter(None, (*map(named.get, ranked[len(kept) :]), self._overflow))):
            rows.append((OTHER, reduce(Tally.plus, rest)))
        return tuple(tally.row(name, shown, is_estimate) for name, tally in rows)


def week_of(day: date | None) -> str | None:
    return (day - timedelta(days=day.weekday())).isoformat() if day else None
