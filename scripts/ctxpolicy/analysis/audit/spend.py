"""Tokens and money, as every part of an audit's result sums them."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from decimal import Decimal
from functools import reduce
from operator import add, attrgetter
from typing import Any, NamedTuple

from ctxpolicy.analysis.audit.json_fields import named_fields
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.usage import Tokens

NO_TOKENS = Tokens()
# From this many parts on, summing field by field is quicker than adding one part at a time.
_MANY = 4


class TokensByApiName:
    """Gives a result's `tokens` the names that they have in the JSON. `input_tokens` are the uncached ones."""

    tokens: Tokens

    @property
    def input_tokens(self) -> int:
        return self.tokens.uncached

    @property
    def cache_read_tokens(self) -> int:
        return self.tokens.read

    @property
    def cache_write_tokens(self) -> int:
        return self.tokens.written

    @property
    def cache_write_1h_tokens(self) -> int:
        return self.tokens.write_1h

    @property
    def output_tokens(self) -> int:
        return self.tokens.output


@dataclass
class Spend(TokensByApiName):
    """`tokens` and `usd` are recorded usage, and `usd` leaves out the unpriced requests.

    Requests without usage are estimated apart. Only where a whole log has no usage do `tokens` and `usd` repeat that.
    """

    requests: int = 0
    tokens: Tokens = NO_TOKENS
    usd: Decimal = Decimal()
    web_searches: int = 0
    estimated_requests: int = 0
    estimated_usd: Decimal = Decimal()
    unpriced_requests: int = 0
    estimated_tokens: Tokens = NO_TOKENS

    @classmethod
    def total(cls, parts: Iterable["Spend"]) -> "Spend":
        listed = list(parts)
        if len(listed) < _MANY:
            return reduce(cls.plus, listed, cls())
        columns = (tuple(map(attrgetter(each.name), listed)) for each in fields(Spend))
        return Spend(*map(_sum_of, columns))

    def plus(self, other: "Spend") -> "Spend":
        if not self.requests and self == _NO_SPEND:
            return other
        return Spend(
            requests=self.requests + other.requests,
            tokens=Tokens._make(map(add, self.tokens, other.tokens)),
            usd=self.usd + other.usd,
            web_searches=self.web_searches + other.web_searches,
            estimated_requests=self.estimated_requests + other.estimated_requests,
            estimated_usd=self.estimated_usd + other.estimated_usd,
            unpriced_requests=self.unpriced_requests + other.unpriced_requests,
            estimated_tokens=Tokens._make(map(add, self.estimated_tokens, other.estimated_tokens)),
        )

    @property
    def weight(self) -> tuple[Decimal, int]:
        """What to rank by: the cost, and tokens where there is no price."""
        return self.usd + self.estimated_usd, self.tokens.prompt + self.estimated_tokens.prompt

    @property
    def read_share(self) -> float:
        return self.tokens.read / (self.tokens.prompt or 1)

    def as_json(self) -> JsonObject:
        return {
            "requests": self.requests,
            **tokens_json(self.tokens),
            **named_fields(self, "web_searches", "usd", "estimated_requests", "estimated_usd", "unpriced_requests"),
        }


_NO_SPEND = Spend()


def _sum_of(values: tuple[Any, ...]) -> Any:
    return Tokens._make(map(sum, zip(*values, strict=True))) if isinstance(values[0], Tokens) else sum(values)


class Saving(NamedTuple):
    """What a guard wrote on a trace's lines, summed. None where no line states one. A loss is negative."""

    saved_usd: Decimal | None = None
    would_save_usd: Decimal | None = None

    @classmethod
    def of(cls, exchange: Exchange) -> "Saving":
        stated = (exchange.saved_usd, exchange.would_save_usd)
        return cls._make(None if usd is None else Decimal(str(usd)) for usd in stated)

    def plus(self, other: "Saving") -> "Saving":
        pairs = zip(self, other, strict=True)
        return Saving._make(ours if theirs is None else theirs + (ours or 0) for ours, theirs in pairs)


@dataclass(kw_only=True)
class Totals(Spend):
    # None where no request could be judged, since zero would read as nothing lost.
    lost_usd: Decimal | None
    unjudged_requests: int
    conversations: int
    # How many of `requests` a simulated API answered.
    simulated: int = 0
    # As in `Saving`.
    saved_usd: Decimal | None = None
    would_save_usd: Decimal | None = None

    def as_json(self) -> JsonObject:
        own = ("lost_usd", "unjudged_requests", "conversations", "simulated", *Saving._fields)
        return super().as_json() | named_fields(self, *own)


@dataclass
class Loss:
    """How many requests had one cache cause, the tokens they could have read, and what paying for those again cost."""

    count: int = 0
    lost_tokens: int = 0
    usd: Decimal = Decimal()


def causes_json(causes: dict[Cause, Loss]) -> JsonObject:
    return {cause: dict(vars(loss)) for cause, loss in causes.items()}


def tokens_json(tokens: Tokens) -> JsonObject:
    return {
        "input_tokens": tokens.uncached,
        "cache_read_tokens": tokens.read,
        "cache_write_tokens": tokens.written,
        "cache_write_1h_tokens": tokens.write_1h,
        "output_tokens": tokens.output,
    }
