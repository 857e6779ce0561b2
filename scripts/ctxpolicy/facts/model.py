"""One model's facts on one platform and day, and its prices."""

from datetime import date
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.facts.statements import FactSheet, Statements

PRICE_PARTS = ("input", "read", "write_5m", "write_1h", "output")


class Rates(NamedTuple):
    """USD per million tokens, in the order of `Tokens`. `pricing.Tariff` applies them."""

    uncached: Decimal
    read: Decimal
    write_5m: Decimal
    write_1h: Decimal
    output: Decimal


class Model(FactSheet):
    """An unknown model has `known` false and no facts. `id` is the same for every spelling of one model."""

    def __init__(self, model_id: str, stated: Statements, provider: str, day: date, regional: bool = False) -> None:
        super().__init__(stated, provider, day)
        self.id = model_id
        self.window: int | None = self.get("window")
        self.max_output: int | None = self.get("max_output")
        self.cache_minimum: int | None = self.get("cache_minimum")
        self.tokenizer: str | None = self.get("tokenizer")
        # The prompt length above which the whole request is billed at the long-prompt price.
        self.tier_threshold: int | None = (self.get("long_prompt_price") or {}).get("above_tokens")
        self.lifecycle = self._lifecycle(stated, day.isoformat())
        self._regional = regional and "regional_multiplier" in self.facts

    def rates(
        self, prompt_tokens: int = 0, *, batch: bool = False, inference_geo: str = "", speed: str = ""
    ) -> Rates | None:
        """The prices for a request of this length and kind, or None where they are not known."""
        is_long = self.tier_threshold is not None and prompt_tokens > self.tier_threshold
        price = self.get("long_prompt_price" if is_long else "price")
        if price is None:
            return None
        kinds = {"batch": batch, "us_only": inference_geo == "us", "fast": speed == "fast", "regional": self._regional}
        factor = Decimal(1)
        for multiplier in (self.get(f"{kind}_multiplier") for kind, applies in kinds.items() if applies):
            if multiplier is None:
                return None
            factor *= Decimal(multiplier)
        return Rates(*(Decimal(price[part]) * factor for part in PRICE_PARTS))

    def _lifecycle(self, stated: Statements, day: str) -> str | None:
        """None for an unknown model, and for one that has ended elsewhere while this platform sets its own dates."""
        announced, ends, state = self.get("deprecated_on"), self.get("retires_on"), self.get("state")
        # Recordings show a model still answering on its last day.
        if ends and day > ends:
            return "retired"
        if state:
            return str(state)
        if announced or ends:
            return "active" if announced and day < announced else "deprecated"
        ended_elsewhere = any(each["value"] and each["value"] < day for each in stated.get("retires_on", ()))
        return None if ended_elsewhere or not self.known else "active"
