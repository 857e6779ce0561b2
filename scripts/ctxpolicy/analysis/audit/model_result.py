"""What an audit found of each model, and of its window."""

from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.analysis.audit.json_fields import named_fields
from ctxpolicy.analysis.audit.spend import Spend, tokens_json
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.ledger import Ledger
from ctxpolicy.core.usage import Tokens


class Window(NamedTuple):
    """The ledger of one prompt, and its tokens by kind, largest first.

    The kinds are `tool_definitions`, `system` and `exchange.CONTENT_KINDS`; a transcript shows the first two only
    together, as `preamble`, and a trace of counts shows the rest only as `history`. `pressure` is the largest kind
    and `remedy` what reduces it.
    """

    model: str
    conversation: str
    request_id: str
    tokens: Tokens
    ledger: Ledger
    estimated: bool
    fills: dict[str, int]
    pressure: str | None
    remedy: str | None

    def as_json(self) -> JsonObject:
        document = self._asdict() | self.ledger.as_json() | {"tokens": tokens_json(self.tokens)}
        del document["ledger"]
        return document


class Extremes(NamedTuple):
    """The most that any one conversation reached of each measure."""

    turns: int = 0
    seconds: float = 0
    usd: Decimal = Decimal()
    compactions: int = 0


class ModelUse(NamedTuple):
    """`window` is the model's fullest prompt and `sample` that exchange, with its body. JSON leaves the body out."""

    id: str
    spend: Spend
    price_source: str | None
    price_checked: str | None
    price_doubt: str | None
    # The busiest clock minute, without cache reads, as the rate limiter counts. None in a log without times.
    peak_input_tokens_per_minute: int | None
    largest_output: int
    extremes: Extremes
    window: Window | None
    sample: Exchange | None

    def as_json(self) -> JsonObject:
        sent_with = ("provider", "api_version", "betas", "client")
        return {
            **self.spend.as_json(),
            "price": {"source": self.price_source, "checked": self.price_checked, "doubt": self.price_doubt},
            **named_fields(self, "peak_input_tokens_per_minute", "largest_output"),
            "most_in_one_conversation": self.extremes._asdict(),
            "window": self.window and self.window.as_json(),
            **{name: getattr(self.sample, name, None) for name in sent_with},
        }
