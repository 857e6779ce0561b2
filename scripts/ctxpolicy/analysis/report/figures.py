"""Dollar figures for a table's cells. What the log cannot show is said to be unknown, and is never a zero."""

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.core.display import money
from ctxpolicy.core.jsonvalue import JsonObject

_PROMPT_TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens")
_SMALLEST_SHOWN = Decimal("0.0001")


class Figure(NamedTuple):
    """`value` is what it is sorted and drawn by, and None where it is not known."""

    text: str
    value: float | None = None


UNKNOWN = Figure("unknown")


def dollars(usd: str | None, qualifier: str = "") -> Figure:
    if usd is None:
        return UNKNOWN
    amount = Decimal(usd)
    text = f"<{money(_SMALLEST_SHOWN)}" if 0 < amount <= _SMALLEST_SHOWN / 2 else qualifier + money(amount)
    return Figure(text, float(amount))


def cost(spend: JsonObject) -> Figure:
    if Decimal(spend["usd"]):
        return dollars(spend["usd"], "at least " if spend["unpriced_requests"] else "")
    if Decimal(spend["estimated_usd"]):
        return dollars(spend["estimated_usd"], "about ")
    return UNKNOWN


def part_cost(usd: str | None, tokens: int, totals: JsonObject) -> Figure:
    """Of a part of the bill. Tokens that seem to have cost nothing may be those of a model without a price."""
    may_be_unpriced = (tokens and totals["unpriced_requests"]) or cost(totals) is UNKNOWN
    if may_be_unpriced and not Decimal(usd or 0):
        return UNKNOWN
    return dollars(usd)


def together(costs: Iterable[Figure]) -> Figure:
    values = [each.value for each in costs]
    known = sum(value or 0 for value in values)
    if None not in values:
        return dollars(str(known))
    return dollars(str(known), "at least ") if known else UNKNOWN


def loss(row: JsonObject, totals: JsonObject) -> Figure:
    """A row that does not count its own unjudged requests may hold any of the log's."""
    if row["lost_usd"] is None or totals["lost_usd"] is None:
        return UNKNOWN
    if Decimal(row["lost_usd"]):
        return dollars(row["lost_usd"])
    if row["unpriced_requests"] or not Decimal(row["usd"]):
        return UNKNOWN
    if row.get("unjudged_requests", totals.get("unjudged_requests")):
        return Figure("none seen", 0)
    return dollars(row["lost_usd"])


def read_share(spend: JsonObject) -> Figure:
    prompt = sum(spend[name] for name in _PROMPT_TOKENS)
    return share(spend["cache_read_tokens"], prompt)


def share(part: float | None, whole: float | None) -> Figure:
    if part is None or not whole:
        return UNKNOWN
    fraction = part / whole
    return Figure("<1%" if 0 < fraction < 0.005 else f"{fraction:.0%}", round(fraction, 4))


def count(number: int | None) -> Figure:
    return UNKNOWN if number is None else Figure(f"{number:,}", number)
