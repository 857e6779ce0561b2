"""Sums by project, type of agent, week or user. Every request is in one row, so the rows add up to the bill."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from functools import reduce
from typing import NamedTuple

from ctxpolicy.analysis.audit.breakdown_result import NOT_RECORDED, OTHER, Subtotal
from ctxpolicy.analysis.audit.spend import Spend

ROWS_SHOWN = 50
# Names that come after this many go straight to the last row, so a row that is shown is never short of a request.
NAMES_KEPT = 20_000
_BATCH = 1000


class Labels(NamedTuple):
    project: str | None
    agent: str | None
    user: str | None


@dataclass(slots=True)
class Judged:
    """How many requests were judged against an earlier one, how many could not be, and what was lost."""

    compared: int = 0
    unknown: int = 0
    lost_usd: Decimal = Decimal()

    @classmethod
    def total(cls, parts: Iterable["Judged"]) -> "Judged":
        total = cls()
        for part in parts:
            total.compared += part.compared
            total.unknown += part.unknown
            total.lost_usd += part.lost_usd
        return total


@dataclass(slots=True, frozen=True)
class Tally:
    """The losses of requests with recorded usage and of those that are estimated are never added up."""

    spend: Spend = field(default_factory=Spend)
    recorded: Judged = field(default_factory=Judged)
    estimated: Judged = field(default_factory=Judged)

    def plus(self, other: "Tally") -> "Tally":
        recorded, estimated = (self.recorded, other.recorded), (self.estimated, other.estimated)
        return Tally(self.spend.plus(other.spend), Judged.total(recorded), Judged.total(estimated))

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


class SubtotalBooks:
    """All four ways at once. Accounts with the same labels are first summed in batches, which is far less work."""

    def __init__(self, keeps_all: bool) -> None:
        self._projects, self._agents, self._users = Subtotals(keeps_all), Subtotals(keeps_all), Subtotals(keeps_all)
        self._weeks = Subtotals(keeps_all, in_time_order=True)
        self._batches: dict[tuple[Labels, date | None, bool], list[tuple[Spend, Judged]]] = {}
        self._waiting = 0

    def add(self, labels: Labels, day: date | None, spend: Spend, judged: Judged, estimated: bool) -> None:
        self._batches.setdefault((labels, day, estimated), []).append((spend, judged))
        self._waiting += 1
        if self._waiting == _BATCH:
            self._sum_batches()

    def rows(self, shown: Callable[[Spend], Spend], is_estimate: bool) -> list[tuple[Subtotal, ...]]:
        """By project, agent, week and user, in that order."""
        self._sum_batches()
        return [each.rows(shown, is_estimate) for each in (self._projects, self._agents, self._weeks, self._users)]

    def _sum_batches(self) -> None:
        for (labels, day, estimated), batch in self._batches.items():
            spend, judged = Spend.total(spend for spend, _ in batch), Judged.total(judged for _, judged in batch)
            tally = Tally(spend, estimated=judged) if estimated else Tally(spend, judged)
            self._projects.add(labels.project, tally)
            self._agents.add(labels.agent, tally)
            self._users.add(labels.user, tally)
            self._weeks.add(_week_of(day), tally)
        self._batches, self._waiting = {}, 0


def _week_of(day: date | None) -> str | None:
    return (day - timedelta(days=day.weekday())).isoformat() if day else None
