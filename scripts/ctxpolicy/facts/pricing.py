"""What a request cost: each model call in its usage, at the prices of its own model, day, length and kind."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from math import inf

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import as_list, dig
from ctxpolicy.core.packet import packet_json
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts import Facts, FactSheet, Model, Rates

_DAY_SECONDS = 86_400
_FREE = Rates(*[Decimal()] * len(Rates._fields))


@dataclass(slots=True, eq=False)
class Tariff:
    """One set of prices. `rates` is None where they are unknown, and `day` where the log has no time."""

    model: Model
    day: date | None
    rates: Rates | None
    long_above: float = inf
    long: "Tariff | None" = None

    def usd_by_class(self, tokens: Tokens, web_searches: int = 0) -> dict[str, Decimal]:
        costs = (rate * count for rate, count in zip(self.rates or _FREE, tokens, strict=True))
        by_class = {name: cost.scaleb(-6) for name, cost in zip(Tokens._fields, costs, strict=True)}
        return by_class | {"web_search": web_searches * Decimal(self.model.get("web_search_usd") or 0)}

    def lost_usd(self, lost: int, paid: Tokens) -> Decimal:
        """What `lost` tokens cost above a cache read. They are the first after those read, of any class."""
        if self.rates is None:
            return Decimal()
        write_1h = min(lost, paid.write_1h)
        write_5m = min(lost - write_1h, paid.write_5m)
        uncached = min(lost - write_1h - write_5m, paid.uncached)
        return self.rates.usd(Tokens(uncached, -(uncached + write_5m + write_1h), write_5m, write_1h))


class PriceList:
    """Gives the same `Tariff` object for the same prices, so that tokens can be summed first and priced once."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._tariffs: dict[tuple[object, ...], Tariff] = {}

    def tariff(
        self, exchange: Exchange, usage: Usage, prompt: int, model: str | None = None, free: bool = False
    ) -> Tariff:
        """The prices of one call with a prompt of this length, on the exchange's model unless another is named."""
        time = exchange.time
        day_number = None if time is None else time // _DAY_SECONDS
        batch = usage.service_tier == "batch" or exchange.endpoint == "batch"
        target = (model or exchange.model, exchange.model, exchange.provider, exchange.region)
        key = (target, day_number, batch, usage.inference_geo, usage.speed, free)
        tariff = self._tariffs.get(key)
        if tariff is None:
            tariff = self._tariffs[key] = self._new_tariff(exchange, usage, model, batch, free)
        return tariff.long if prompt > tariff.long_above and tariff.long else tariff

    def calls(self, exchange: Exchange, usage: Usage) -> Iterator[tuple[Tariff, Tokens]]:
        for place, (_, model, tokens) in enumerate(usage.calls):
            free = not tokens.output and self._is_unbilled_refusal(exchange, usage, place)
            yield self.tariff(exchange, usage, tokens.prompt, model, free), tokens

    def usd(self, exchange: Exchange, usage: Usage) -> Decimal | None:
        total, searches = Decimal(), usage.web_searches
        for tariff, tokens in self.calls(exchange, usage):
            if tariff.rates is None:
                return None
            total += sum(tariff.usd_by_class(tokens, searches).values())
            searches = 0
        return total

    def _new_tariff(self, exchange: Exchange, usage: Usage, spelling: str | None, batch: bool, free: bool) -> Tariff:
        day = exchange.day(self._facts.today)
        # Another model, be it a fallback or a what-if, is served where the request was.
        region = self._facts.ids.region(exchange.model or "", exchange.provider, exchange.region)
        model = self._facts.model(spelling or exchange.model or "", exchange.provider, day, region)

        def at(prompt: int) -> Tariff:
            rates = model.rates(prompt, batch=batch, inference_geo=usage.inference_geo, speed=usage.speed)
            return Tariff(model, None if exchange.time is None else day, _FREE if free else rates)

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
