"""What a request's input cost, from the audit's price list. A replay takes the rates as floats, for speed."""

from operator import mul
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts import Facts
from ctxpolicy.facts.pricing import PriceList, Tariff
from ctxpolicy.tokens.frames import relative_size

_INPUT_CLASSES = Tokens._fields.index("output")
_NO_CHARGE = (0.0,) * len(Tokens._fields)


class Prices(NamedTuple):
    """USD a token, in the order of `Tokens`, for prompts up to `long_above` and over it."""

    usual: tuple[float, ...]
    long: tuple[float, ...]
    long_above: float
    minimum: int

    def at(self, prompt_tokens: int) -> tuple[float, ...]:
        return self.long if prompt_tokens > self.long_above else self.usual

    def input_usd(self, tokens: Tokens, growth: float = 1) -> float:
        rates = self.at(round(tokens.prompt * growth))
        usd: float = sum(map(mul, rates, tokens[:_INPUT_CLASSES]))
        return growth * usd

    def waived(self) -> "Prices":
        return self._replace(usual=_NO_CHARGE, long=_NO_CHARGE)


class Charge(NamedTuple):
    """`usd` is for every model call of the request. `prices` are those of its own model, or None if unknown.

    `growth` turns its token counts into those of the model that it is priced on.
    """

    usd: float
    model: str
    prices: Prices | None
    growth: float
    is_prompt_billed: bool


class Charges:
    """With `model`, a request is priced and sized as if sent to it. Its advisor or fallback stays what it was."""

    def __init__(self, facts: Facts, model: str | None) -> None:
        self._facts, self._model = facts, model
        self._price_list = PriceList(facts)
        self._prices: dict[Tariff, Prices | None] = {}
        self._spellings: dict[tuple[str, str], str] = {}

    def of(self, exchange: Exchange, usage: Usage) -> Charge:
        own = self._price_list.tariff(exchange, usage, 0, self._model and self._spelt(self._model, exchange))
        prices, sent_to, growth = self._prices_of(own), own.model, 1.0
        if self._model:
            sent_to = self._facts.model_of(exchange)
            growth = relative_size(own.model) / relative_size(sent_to)
        costs = []
        for tariff, tokens in self._price_list.calls(exchange, usage):
            is_waived = tariff.rates is not None and not any(tariff.rates)
            if prices and tariff.model.id == sent_to.id and not is_waived:
                costs.append(prices.input_usd(tokens, growth))
            else:
                others = self._prices_of(tariff)
                costs.append(others.input_usd(tokens) if others else 0.0)
        return Charge(sum(costs), own.model.id, prices, growth, costs[0] > 0)

    def _spelt(self, model: str, exchange: Exchange) -> str:
        """As this request's platform and region would name it, since a regional id has its own rates."""
        sent = (exchange.provider, exchange.model or "")
        if sent not in self._spellings:
            self._spellings[sent] = self._facts.spelling(model, *sent) or model
        return self._spellings[sent]

    def _prices_of(self, tariff: Tariff) -> Prices | None:
        if tariff not in self._prices:
            self._prices[tariff] = _as_floats(tariff)
        return self._prices[tariff]


def _as_floats(tariff: Tariff) -> Prices | None:
    usual, long = tariff.rates, (tariff.long or tariff).rates
    if usual is None or long is None:
        return None
    per_token = (tuple(float(rate) / 1e6 for rate in rates) for rates in (usual, long))
    return Prices(next(per_token), next(per_token), tariff.long_above, tariff.model.cache_minimum or 0)
