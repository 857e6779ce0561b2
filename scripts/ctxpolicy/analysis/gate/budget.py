"""Is a log within a budget for its cost, or for its loss to cache misses."""

import re
from decimal import Decimal
from typing import Literal, NamedTuple

from ctxpolicy.analysis.audit.result import Audit
from ctxpolicy.analysis.gate.gaps import cost_gaps, loss_gaps
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.jsonvalue import JsonObject

_NUMBER = r"([0-9]{1,12}(?:\.[0-9]{1,12})?|\.[0-9]{1,12})"
_PERCENT = re.compile(rf"{_NUMBER} ?%")
_DOLLARS = re.compile(rf"\${_NUMBER}|{_NUMBER} ?usd", re.IGNORECASE)
_BARE = re.compile(_NUMBER)
_QUOTE_IT = "A shell replaces $0 and the like, so put a $ in single quotes"


class Limit(NamedTuple):
    """A percentage is of what the log cost."""

    amount: Decimal
    unit: Literal["usd", "percent"]


class Budget(NamedTuple):
    """One limit, held against one log. `usd` is None where nothing is known, and `gaps` says what it leaves out."""

    measure: Literal["cost", "loss"]
    limit: Limit
    allowed_usd: Decimal
    usd: Decimal | None
    # What the log cost, of which a percentage is taken.
    bill_usd: Decimal
    gaps: tuple[str, ...]

    @property
    def over_usd(self) -> Decimal | None:
        return self.usd - self.allowed_usd if self.usd is not None and self.usd > self.allowed_usd else None

    @property
    def verdict(self) -> Literal["within", "over", "unknown"]:
        if self.over_usd:
            return "over"
        return "unknown" if self.gaps or self.usd is None else "within"

    def passes(self, allow_unknown: bool) -> bool:
        """A log of which nothing is known passes on no terms."""
        return self.verdict == "within" or (allow_unknown and self.verdict == "unknown" and self.usd is not None)

    def as_json(self) -> JsonObject:
        names = ("measure", "verdict", "usd", "allowed_usd", "over_usd", "gaps")
        return {name: getattr(self, name) for name in names} | {"limit": self.limit._asdict()}


def cost_limit(text: str) -> Limit:
    if match := _DOLLARS.fullmatch(text) or _BARE.fullmatch(text):
        return _in_dollars(match)
    raise CannotRun(f"{text!r} is not an amount of dollars such as 2.50. {_QUOTE_IT}")


def loss_limit(text: str) -> Limit:
    if match := _DOLLARS.fullmatch(text):
        return _in_dollars(match)
    if match := _PERCENT.fullmatch(text):
        if Decimal(match[1]) >= 100:
            raise CannotRun(f"{text} could never be exceeded, since the loss is a part of the cost")
        return Limit(Decimal(match[1]), "percent")
    if not _BARE.fullmatch(text):
        raise CannotRun(f"{text!r} is neither a share such as 10% nor an amount such as 0.50usd. {_QUOTE_IT}")
    if Decimal(text):
        raise CannotRun(f"{text} could be a share or an amount; write {text}% or {text}usd")
    return Limit(Decimal(), "usd")


def cost_budget(audit: Audit, limit: Limit) -> Budget:
    """Calls that a stream only sums were paid for too, so they count here though the audit's total has them apart."""
    usd = audit.spend.usd + audit.unlisted.usd
    return Budget("cost", limit, limit.amount, usd or None, usd, cost_gaps(audit))


def loss_budget(audit: Audit, limit: Limit) -> Budget:
    totals = audit.totals
    allowed = totals.usd * limit.amount / 100 if limit.unit == "percent" else limit.amount
    return Budget("loss", limit, allowed, totals.lost_usd, totals.usd, loss_gaps(audit))


def _in_dollars(match: re.Match[str]) -> Limit:
    return Limit(Decimal(next(filter(None, match.groups()))), "usd")
