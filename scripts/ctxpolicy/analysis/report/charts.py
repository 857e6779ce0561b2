"""The geometry of the page's charts, in percent, from the audit's JSON."""

from datetime import date
from typing import NamedTuple

from ctxpolicy.analysis.report.breakdown import Row
from ctxpolicy.core.jsonvalue import JsonObject

_BANDS = {"read": "cache_read_tokens", "written": "cache_write_tokens", "uncached": "input_tokens"}
# A chart has room for at least this many columns, so that those of a short conversation stay narrow.
_LEAST_COLUMNS = 24


class Column(NamedTuple):
    """`bands` are each a class, a top and a height. A column for several requests shows their mean."""

    x: float
    width: float
    top: float
    bands: list[tuple[str, float, float]]
    point: JsonObject


class DayColumn(NamedTuple):
    x: float
    width: float
    height: float
    day: Row


def calendar(days: list[Row]) -> list[DayColumn]:
    """`days` are in order. One without requests keeps its place, as a gap."""
    ordinals = [date.fromisoformat(day.name).toordinal() for day in days]
    step = 100 / (ordinals[-1] - ordinals[0] + 1)
    tallest = max(day.cost.value or 0 for day in days)
    return [
        DayColumn(
            round((ordinal - ordinals[0] + 0.1) * step, 3), round(0.8 * step, 3), width(day.cost.value, tallest), day
        )
        for ordinal, day in zip(ordinals, days, strict=True)
    ]


def timeline(points: list[JsonObject]) -> list[Column]:
    tallest, width = tallest_of(points), 100 / max(len(points), _LEAST_COLUMNS)
    columns = []
    for number, point in enumerate(points):
        top, bands = 100.0, []
        for name, key in _BANDS.items():
            if height := 100 * point["tokens"][key] / point["requests"] / tallest:
                top -= height
                bands.append((name, round(top, 2), round(height, 2)))
        columns.append(Column(round(number * width, 2), round(0.85 * width, 2), round(top, 2), bands, point))
    return columns


def tallest_of(points: list[JsonObject]) -> int:
    means = (sum(point["tokens"][key] for key in _BANDS.values()) // point["requests"] for point in points)
    return int(max(1, *means))


def width(part: float | str | None, whole: float | str | None) -> float:
    return round(min(100, 100 * float(part or 0) / (float(whole or 0) or 1)), 1)


def largest(rows: list[JsonObject], key: str) -> float:
    return max((float(row[key]) for row in rows), default=0)
