"""A conversation's requests in a fixed amount of memory: when the rows run out, neighbours merge."""

from array import array
from collections.abc import Callable
from decimal import Decimal
from math import isnan, nan
from operator import add
from typing import NamedTuple

from ctxpolicy.analysis.audit.result import Point
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.usage import Tokens

MAX_POINTS = 120
# A row is its first time, the five token counts and its largest prompt.
_WIDTH = 7
_JOINS: tuple[Callable[[float, float], float], ...] = (lambda first, _: first, add, add, add, add, add, max)


class _Misses(NamedTuple):
    """Those of one row: the costliest one's cause and loss, and the loss of all, recorded and estimated apart."""

    cause: Cause = Cause.NONE
    worst_usd: Decimal = Decimal()
    recorded_usd: Decimal = Decimal()
    estimated_usd: Decimal = Decimal()


_NO_MISS = _Misses()


class Timeline:
    __slots__ = ("_misses", "_rows", "_stride", "requests")

    def __init__(self) -> None:
        self.requests = 0
        self._stride = 1
        self._rows = array("d")
        self._misses: dict[int, _Misses] = {}

    def add(self, time: float | None, tokens: Tokens, occupancy: int) -> None:
        rows = self._rows
        uncached, read, write_5m, write_1h, output = tokens
        if self.requests % self._stride:
            rows[-6] += uncached
            rows[-5] += read
            rows[-4] += write_5m
            rows[-3] += write_1h
            rows[-2] += output
            if occupancy > rows[-1]:
                rows[-1] = occupancy
        else:
            if len(rows) == MAX_POINTS * _WIDTH:
                self._halve()
            rows.fromlist([nan if time is None else time, uncached, read, write_5m, write_1h, output, occupancy])
        self.requests += 1

    def mark(self, cause: Cause, lost_usd: Decimal, estimated: bool = False) -> None:
        """Note a miss on the request added last."""
        recorded_usd, estimated_usd = (Decimal(), lost_usd) if estimated else (lost_usd, Decimal())
        self._note(len(self._rows) // _WIDTH - 1, _Misses(cause, lost_usd, recorded_usd, estimated_usd))

    def points(self, estimated: bool = False) -> tuple[Point, ...]:
        points = []
        for row in range(len(self._rows) // _WIDTH):
            time, *counts, occupancy = self._rows[row * _WIDTH : (row + 1) * _WIDTH]
            first = row * self._stride
            misses = self._misses.get(row, _NO_MISS)
            cause, lost_usd = misses.cause, misses.estimated_usd if estimated else misses.recorded_usd
            requests, tokens = min(self._stride, self.requests - first), Tokens._make(map(int, counts))
            points.append(
                Point(first + 1, requests, None if isnan(time) else time, tokens, int(occupancy), cause, lost_usd)
            )
        return tuple(points)

    def _note(self, row: int, new: _Misses) -> None:
        if known := self._misses.get(row):
            worst = known if known.worst_usd >= new.worst_usd else new
            sums = (known.recorded_usd + new.recorded_usd, known.estimated_usd + new.estimated_usd)
            new = _Misses(worst.cause, worst.worst_usd, *sums)
        self._misses[row] = new

    def _halve(self) -> None:
        rows, pair = self._rows, 2 * _WIDTH
        merged = rows[: len(rows) // 2]
        for column, join in enumerate(_JOINS):
            merged[column::_WIDTH] = array("d", map(join, rows[column::pair], rows[column + _WIDTH :: pair]))
        rows[:] = merged
        self._stride *= 2
        misses, self._misses = self._misses, {}
        for row, miss in misses.items():
            self._note(row // 2, miss)
