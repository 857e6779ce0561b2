"""One model's facts on one platform and day, and its prices."""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from ctxpolicy.facts.statements import FactSheet
from ctxpolicy.jsonvalue import JsonObject
from ctxpolicy.usage import Tokens


class Rates(NamedTuple):
    """USD per million tokens, in the order of `Tokens`."""

    uncached: Decimal
    read: Decimal
    write_5m: Decimal
    write_1h: Decimal
    output: Decimal

    def usd(self, tokens: Tokens) -> Decimal:
        return sum((rate * count for rate, count in zip(self, tokens, strict=True)), Decimal()).scaleb(-6)


class Model(FactSheet):
    """An unknown model has `known` false and no facts. `id` is the same for every spelling of one model."""

    def __init__(
        self, model_id: str, stated: Mapping[str, JsonObject | list[JsonObject]], provider: str, day: date
    ) -> None:
        super().__init__(stated, provider, day)
        self.id = model_id
        self.known = bool(stated)
        self.window: int | None = self.get("window")
        self.max_output: int | None = self.get("max_output")
        self.cache_minimum: int | None = self.get("cache_minimum")
        self.tokenizer: str | None = self.get("tokenizer")

    @cached_property
    def tier_threshold(self) -> int | None:
        """The prompt length above which the whole request is billed at the long-prompt price."""
        threshold: int | None = (self.get("long_prompt_price") or {}).get("above_tokens")
        return threshold

    def rates(
        self, prompt_tokens: int = 0, *, batch: bool = False, inference_geo: str = "", speed: str = ""
    ) -> Rates | None:
        """The prices for a request of this length and kind, or None where they are not known."""
        is_long = self.tier_threshold is not None and prompt_tokens > self.tier_threshold
        price = self.get("long_prompt_price" if is_long else "price")
        if price is None:
            return None
        factor = Decimal(1)
        for name, applies in (("batch", batch), ("us_only", inference_geo == "us"), ("fast", speed == "fast")):
            if applies:
                factor *= Decimal(self.get(f"{name}_multiplier") or 1)
        return Rates(*(Decimal(price[name]) * factor for name in ("input", "read", "write_5m", "write_1h", "output")))
