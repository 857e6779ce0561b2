"""What a scenario's input costs under each way of caching it."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from math import inf
from typing import Literal, NamedTuple

from ctxpolicy.analysis.plan.what_if.scenario import Scenario
from ctxpolicy.core.usage import Tokens
from ctxpolicy.facts import Model
from ctxpolicy.facts.pricing import Tariff
from ctxpolicy.policy.apply import SECONDS
from ctxpolicy.policy.shape import Caching
from ctxpolicy.tuning.keep_alive import INTERVALS, MOST_IN_A_PAUSE, keep_alives_needed
from ctxpolicy.tuning.replay import keep_alives_due

Lifetime = Literal["5m", "1h"]
LIFETIMES: tuple[Lifetime, ...] = ("5m", "1h")


class Option(NamedTuple):
    """`lifetime` is None for no caching, and `most_in_a_pause` is None where no keep-alives are sent."""

    lifetime: Lifetime | None
    input_usd: Decimal
    most_in_a_pause: int | None = None
    keep_alives: int = 0
    # A part of `input_usd`. A client cannot know that a turn was the last, so it goes on renewing.
    after_last_turn_usd: Decimal = Decimal()

    @property
    def name(self) -> str:
        return (self.lifetime or "none") + ("" if self.most_in_a_pause is None else "_keep_alive")


class _Sums(NamedTuple):
    """Over all returns from one of the scenario's pauses: their cost as hits or as misses, and one keep-alive each."""

    hits: Decimal = Decimal()
    misses: Decimal = Decimal()
    renewals: Decimal = Decimal()
    renewable: int = 0


class Costs:
    """The turns are priced once. Any length of pause is then a few sums, so all lengths can be compared."""

    def __init__(self, scenario: Scenario, model: Model) -> None:
        self._scenario, self._model = scenario, model
        self._tariffs = Tariff.listed(model), Tariff.listed(model, (model.tier_threshold or 0) + 1)
        pauses = scenario.turns if scenario.is_endless else scenario.turns - 1
        returns = Counter((scenario.prefix(turn), turn % len(scenario.pauses)) for turn in range(pauses))
        self._sums = {lifetime: self._summed(returns, lifetime) for lifetime in LIFETIMES}
        prefixes = Counter(map(scenario.prefix, range(scenario.turns)))
        uncached = (count * self._usd(Tokens(prefix + scenario.fresh)) for prefix, count in prefixes.items())
        self._uncached = Option(None, sum(uncached, Decimal()))

    def options(self, pauses: Sequence[float]) -> list[Option]:
        """Simplest first, so that the first of equal costs is the one to take."""
        plain = [self._option(lifetime, pauses, None) for lifetime in LIFETIMES]
        return [self._uncached, *plain, *(self._best_renewed(lifetime, pauses) for lifetime in LIFETIMES)]

    def _best_renewed(self, lifetime: Lifetime, pauses: Sequence[float]) -> Option:
        """Only a count that just bridges one of the pauses can be the best."""
        counts = {min(_needed(pause, lifetime), MOST_IN_A_PAUSE) for pause in pauses} - {0}
        options = (self._option(lifetime, pauses, count) for count in sorted(counts) or [0])
        return min(options, key=lambda option: option.input_usd)

    def _option(self, lifetime: Lifetime, pauses: Sequence[float], most: int | None) -> Option:
        scenario, allowed = self._scenario, most or 0
        usd, keep_alives, after_last = Decimal(), 0, Decimal()
        for pause, sums in zip(pauses, self._sums[lifetime], strict=True):
            sent = int(min(allowed, keep_alives_due(pause, INTERVALS[lifetime])))
            usd += (sums.hits if _needed(pause, lifetime) <= sent else sums.misses) + sent * sums.renewals
            keep_alives += sent * sums.renewable
        if not scenario.is_endless:
            usd += self._request_usd(scenario.tokens, 0, lifetime)
            if self._is_cacheable(last := scenario.prefix(scenario.turns - 1)):
                after_last = allowed * self._request_usd(last, last, lifetime)
                keep_alives += allowed
        return Option(lifetime, usd + after_last, most, keep_alives, after_last)

    def _summed(self, returns: Counter[tuple[int, int]], lifetime: Lifetime) -> list[_Sums]:
        by_pause = [_Sums() for _ in self._scenario.pauses]
        for (before, pause), count in returns.items():
            prefix, sums = before + self._scenario.growth, by_pause[pause]
            held = before if self._is_cacheable(before) else 0
            renewable = count if held else 0
            by_pause[pause] = _Sums(
                sums.hits + count * self._request_usd(prefix, held, lifetime),
                sums.misses + count * self._request_usd(prefix, 0, lifetime),
                sums.renewals + renewable * self._request_usd(before, held, lifetime),
                sums.renewable + renewable,
            )
        return by_pause

    def _is_cacheable(self, prefix: int) -> bool:
        return prefix >= (self._model.cache_minimum or 0)

    def _request_usd(self, prefix: int, read: int, lifetime: Lifetime) -> Decimal:
        fresh, written = self._scenario.fresh, prefix - read
        if not self._is_cacheable(prefix):
            return self._usd(Tokens(prefix + fresh))
        return self._usd(Tokens(fresh, read, written, 0) if lifetime == "5m" else Tokens(fresh, read, 0, written))

    def _usd(self, tokens: Tokens) -> Decimal:
        usual, long = self._tariffs
        return (long if tokens.prompt > (self._model.tier_threshold or inf) else usual).usd(tokens)


def turning_points() -> list[int]:
    """The pauses, in seconds, from which an entry expires or takes one more keep-alive. No cost changes between."""
    counts = range(MOST_IN_A_PAUSE + 1)
    return sorted({SECONDS[lifetime] + count * INTERVALS[lifetime] for lifetime in LIFETIMES for count in counts})


def _needed(pause: float, lifetime: Lifetime) -> int:
    caching: Caching = {
        "mode": "managed",
        "breakpoints": [{"at": "automatic", "index": 0, "ttl": lifetime}],
        "keep_alive": None,
        "prewarm": False,
    }
    return keep_alives_needed(pause, SECONDS[lifetime], caching)
