"""The one pricer: each model call in a request's usage, at the prices of its own model, day, length and kind."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from math import inf
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import as_list, dig
from ctxpolicy.core.packet import packet_json
from ctxpolicy.core.recent import Recent
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts import Facts, FactSheet, Model, Rates

TARIFFS_KEPT = 4096
_DAY_SECONDS = 86_400
_FREE = Rates(*[Decimal()] * len(Rates._fields))


class PerToken(NamedTuple):
    """USD a token. A plan prices each request hundreds of times, for which `Decimal` is too slow."""

    uncached: float
    read: float
    write_5m: float
    write_1h: float
    output: float

    def input_usd(self, tokens: Tokens) -> float:
        uncached, read, write_5m, write_1h, _ = tokens
        return uncached * self.uncached + read * self.read + write_5m * self.write_5m + write_1h * self.write_1h


@dataclass(slots=True, eq=False)
class Tariff:
    """One set of prices. Where they are unknown `rates` is None, and every cost comes out as zero."""

    model: Model
    rates: Rates | None
    # None where the log has no time.
    day: date | None = None
    # A request whose prompt is longer than `long_above` is billed wholly at the `long` tariff.
    long_above: float = inf
    long: "Tariff | None" = None
    per_token: PerToken = field(init=False)

    def __post_init__(self) -> None:
        self.per_token = PerToken._make(float(rate) / 1e6 for rate in self.rates or _FREE)

    @classmethod
    def listed(cls, model: Model, prompt_tokens: int = 0) -> "Tariff":
        """The model's prices for an ordinary request of this length."""
        return cls(model, model.rates(prompt_tokens))

    def for_prompt(self, tokens: int) -> "Tariff":
        return self.long if self.long and tokens > self.long_above else self

    def waived(self) -> "Tariff":
        return replace(self, rates=_FREE, long=None)

    def usd(self, tokens: Tokens, web_searches: int = 0) -> Decimal:
        return sum(self.usd_by_class(tokens, web_searches).values(), Decimal())

    def usd_by_class(self, tokens: Tokens, web_searches: int = 0) -> dict[str, Decimal]:
        costs = (rate * count for rate, count in zip(self.rates or _FREE, tokens, strict=True))
        by_class = {name: cost.scaleb(-6) for name, cost in zip(Tokens._fields, costs, strict=True)}
        return by_class | {"web_search": web_searches * Decimal(self.model.get("web_search_usd") or 0)}

    def input_usd(self, tokens: Tokens, growth: float = 1) -> float:
        """For a plan: the cost of this prompt, if it had `growth` times as many tokens."""
        return growth * self.for_prompt(round(tokens.prompt * growth)).per_token.input_usd(tokens)

    def lost_usd(self, lost: int, paid: Tokens) -> Decimal:
        """What `lost` tokens cost above a cache read. They are the first after those read, of any class."""
        rates = self.rates or _FREE
        write_1h = min(lost, paid.write_1h)
        write_5m = min(lost - write_1h, paid.write_5m)
        uncached = min(lost - write_1h - write_5m, paid.uncached)
        as_paid = uncached * rates.uncached + write_5m * rates.write_5m + write_1h * rates.write_1h
        return (as_paid - (uncached + write_5m + write_1h) * rates.read).scaleb(-6)


class PriceList:
    """Gives the same `Tariff` object for the same prices, so that tokens can be summed first and priced once."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._tariffs: Recent[tuple[object, ...], Tariff] = Recent(TARIFFS_KEPT)

    def tariff(
        self, exchange: Exchange, usage: Usage, prompt: int, model: str | None = None, free: bool = False
    ) -> Tariff:
        """The prices of one call with a prompt of this length, on the exchange's model unless another is named."""
        day = None if exchange.time is None else exchange.time // _DAY_SECONDS
        batch = usage.service_tier == "batch" or exchange.endpoint == "batch"
        priced_as, geo, speed = model or exchange.model, usage.inference_geo, usage.speed
        key = (priced_as, exchange.model, exchange.provider, exchange.region, day, batch, geo, speed, free)
        tariff = self._tariffs.get(key)
        if tariff is None:
            tariff = self._new_tariff(exchange, usage, model, batch)
            tariff = tariff.waived() if free else tariff
            self._tariffs.put(key, tariff)
        return tariff.for_prompt(prompt) if tariff.long else tariff

    def calls(self, exchange: Exchange, usage: Usage) -> Iterator[tuple[Tariff, Tokens]]:
        for place, (_, model, tokens) in enumerate(usage.calls):
            free = not tokens.output and self._is_unbilled_refusal(exchange, usage, place)
            yield self.tariff(exchange, usage, tokens.prompt, model, free), tokens

    def usd(self, exchange: Exchange, usage: Usage) -> Decimal | None:
        total, searches = Decimal(), usage.web_searches
        for tariff, tokens in self.calls(exchange, usage):
            if tariff.rates is None:
                return None
            total += tariff.usd(tokens, searches)
            searches = 0
        return total

    def input_costs(self, exchange: Exchange, usage: Usage, instead: Tariff | None, growth: float) -> list[float]:
        """For a plan: what the input of each call cost.

        With `instead`, the calls to the request's own model are priced at that tariff, with `growth` times their
        tokens. A call to an advisor or a fallback, and one that was not billed, stays what it was.
        """
        costs = []
        for tariff, tokens in self.calls(exchange, usage):
            if instead and tariff.rates != _FREE and tariff.model.id == self._facts.model_of(exchange).id:
                costs.append(instead.input_usd(tokens, growth))
            else:
                costs.append(tariff.per_token.input_usd(tokens))
        return costs

    def _new_tariff(self, exchange: Exchange, usage: Usage, spelling: str | None, batch: bool) -> Tariff:
        day = exchange.day(self._facts.today)
        # Another model, be it a fallback or a what-if, is served where the request was.
        region = self._facts.ids.region(exchange.model or "", exchange.provider, exchange.region)
        model = self._facts.model(spelling or exchange.model or "", exchange.provider, day, region)

        def at(prompt: int) -> Tariff:
            rates = model.rates(prompt, batch=batch, inference_geo=usage.inference_geo, speed=usage.speed)
            return Tariff(model, rates, None if exchange.time is None else day)

        tariff = at(0)
        if model.tier_threshold is not None:
            tariff.long_above, tariff.long = model.tier_threshold, at(model.tier_threshold + 1)
        return tariff

    def _is_unbilled_refusal(self, exchange: Exchange, usage: Usage, place: int) -> bool:
        """A call that was refused before any output shows its tokens, but is charged only in some categories."""
        calls = usage.calls
        attempts = [number for number, call in enumerate(calls) if call.kind in ("message", "fallback_message")]
        blocks = as_list(dig(exchange.response, "content"))
        if place == len(calls) - 1 and exchange.stop_reason == "refusal":
            categories = [dig(exchange.response, "stop_details", "category")]
        elif place in attempts[:-1] and any(call.kind == "fallback_message" for call in calls):
            categories = [dig(block, "trigger", "category") for block in blocks if dig(block, "type") == "fallback"]
        else:
            return False
        billing = packet_json("knowledge/audit.json")["billing"]
        billed = FactSheet(billing, exchange.provider, exchange.day(self._facts.today)).get("billed_refusals")
        return not any(category in billed for category in categories)


def usage_usd(exchange: Exchange, facts: Facts) -> Decimal | None:
    """The cost of the exchange's recorded usage; None where it has none, or a price is unknown."""
    return PriceList(facts).usd(exchange, exchange.usage) if exchange.usage else None
