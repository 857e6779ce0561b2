"""What a log's input would cost under one caching policy."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from math import ceil, inf
from typing import NamedTuple

from ctxpolicy.cache.store import CacheStore, bill
from ctxpolicy.core.usage import Tokens
from ctxpolicy.policy.apply import SECONDS, keep_alive_count, marker_lifetimes, prewarm_point
from ctxpolicy.policy.routes import AS_SENT
from ctxpolicy.policy.shape import Caching, PolicyMarker
from ctxpolicy.tuning.steps import Step, spot_of

# An entry may be gone at the very instant that its lifetime ends, so a request is taken to arrive this much later.
INSTANT = 1e-4


class Cost(NamedTuple):
    """`by_minute` counts input as the rate limiter does, without cache reads."""

    by_conversation: dict[str, float]
    keep_alives: int
    by_minute: Mapping[float, int]

    @property
    def usd(self) -> float:
        return sum(self.by_conversation.values())


class Charge(NamedTuple):
    """One call of a replay, made for the step of this `number`. A keep-alive or pre-warm has no `uncached_usd`."""

    number: int
    time: float
    usd: float
    uncached_usd: float | None = None
    read: int = 0


class Replays:
    """One log's cost under each policy, worked out once.

    `warming` is what a guard's keep-alives and pre-warms cost each conversation. A new policy takes their place.
    """

    def __init__(self, steps: Sequence[Step], warming: Mapping[str, float] | None = None) -> None:
        self.steps, self.warming = steps, warming or {}
        self._costs: dict[str, Cost] = {}

    def cost(self, caching: Caching) -> Cost:
        if (key := repr(caching)) not in self._costs:
            self._costs[key] = replay(self.steps, caching)
        return self._costs[key]

    def charges(self, caching: Caching) -> list[Charge]:
        charges: list[Charge] = []
        self._costs[repr(caching)] = replay(self.steps, caching, charges)
        return charges

    @cached_property
    def as_written(self) -> list[float]:
        """What the guard will hold each request's bill against. Where one changed it, its own markers are lost."""
        usd = [charge.usd for charge in self.charges(AS_SENT)]
        for number, step in enumerate(self.steps):
            if step.marked_by_guard or step.reshaped:
                usd[number] = step.uncached_usd if step.saved_usd is None else step.paid + step.saved_usd
        return usd

    @cached_property
    def warming_usd(self) -> float:
        return sum(self.warming.values())

    @cached_property
    def has_unknown_repeats(self) -> bool:
        return any(step.is_guessed or step.is_alone for step in self.steps)

    @cached_property
    def recorded(self) -> Cost:
        usd = defaultdict(float, self.warming)
        by_minute: defaultdict[float, int] = defaultdict(int)
        for step in self.steps:
            usd[step.conversation] += step.paid
            by_minute[step.time // 60] += step.total - step.read
        return Cost(dict(usd), 0, by_minute)

    @cached_property
    def unexplained_usd(self) -> float:
        """What the recording cost above a replay of its own markers. No policy can claim to save that."""
        return max(0.0, self.recorded.usd - self.warming_usd - self.cost(AS_SENT).usd)

    @cached_property
    def uncached_usd(self) -> float:
        return sum(step.uncached_usd for step in self.steps)

    def expected_usd(self, caching: Caching) -> float:
        """The figure to set against the recording. Without markers there is no hit to fall short."""
        return self.cost(caching).usd + (self.unexplained_usd if caching["mode"] != "off" else 0.0)


def keep_alives_due(gap: float, interval: int) -> float:
    """How many fall before the conversation's next request. After its last, all do."""
    return inf if gap == inf else max(0, ceil(gap / interval) - 1)


def lifetimes_under(caching: Caching, step: Step) -> dict[int, int]:
    """The markers that a managed policy gives this request, in the form of `Step.own`."""
    return marker_lifetimes((step.spots.get(spot_of(marker)), marker["ttl"]) for marker in caching["breakpoints"])


def replay(steps: Sequence[Step], caching: Caching, charges: list[Charge] | None = None) -> Cost:
    """Each call is added to `charges`, if given."""
    store, renewal, warmed = CacheStore(), caching["keep_alive"], prewarm_point(caching)
    is_as_sent = caching["mode"] == "as_sent"
    usd: defaultdict[str, float] = defaultdict(float)
    by_minute: defaultdict[float, int] = defaultdict(int)
    warm_until: dict[Hashable, float] = {}
    keep_alives, spots, lifetimes = 0, None, {}
    for number, step in enumerate(steps):
        if is_as_sent:
            if step.own is None:
                usd[step.conversation] += step.paid
                if charges is not None:
                    charges.append(Charge(number, step.time, step.paid, step.uncached_usd, step.read))
                continue
            lifetimes = step.own
        elif step.spots is not spots:
            # Steps without a prompt share their spots, and so their markers.
            spots, lifetimes = step.spots, lifetimes_under(caching, step)
        sizes, key_at, time, total = step.sizes, step.keys.get, step.time, step.total
        markers = [(at, ttl, sizes[at]) for at, ttl in lifetimes.items() if sizes[at] >= step.minimum]
        hit = store.lookup(key_at, markers, time + INSTANT).position
        found = sizes[hit] if hit >= 0 else 0
        if step.warm > found and markers and step.warm_at in lifetimes:
            found = step.warm
        tokens = bill(markers, found, total)
        cost = step.rates.input_usd(tokens)
        is_prewarmed = warmed is not None and _needs_prewarm(step, warmed, warm_until)
        if charges is not None:
            charges += _charges_for(number, step, tokens, is_prewarmed)
        if is_prewarmed:
            store.commit(key_at, markers, hit, time, time)
            cost += _repeat_usd(step, tokens)
            by_minute[time // 60] += tokens.uncached
        else:
            store.commit(key_at, markers, hit, time, step.readable)
        if renewal and markers and step.renewable and step.gap > (interval := renewal["interval_seconds"]):
            each_usd = _repeat_usd(step, tokens)
            most = keep_alive_count(renewal, step.stop_reason, step.pauses, total, Decimal(each_usd))
            sent = int(min(most, keep_alives_due(step.gap, interval)))
            store.renew(key_at, markers, time + sent * interval)
            cost += sent * each_usd
            keep_alives += sent
            if charges is not None:
                charges += (Charge(number, time + n * interval, each_usd) for n in range(1, sent + 1))
        usd[step.conversation] += cost
        by_minute[time // 60] += total - tokens.read
    return Cost(dict(usd), keep_alives, by_minute)


def peak_per_minute(costs: Iterable[Cost]) -> int:
    tokens = Counter[float]()
    for cost in costs:
        tokens.update(cost.by_minute)
    return max(tokens.values(), default=0)


def _charges_for(number: int, step: Step, billed: Tokens, is_prewarmed: bool) -> list[Charge]:
    first = Charge(number, step.time, step.rates.input_usd(billed))
    if not is_prewarmed:
        return [first._replace(uncached_usd=step.uncached_usd, read=billed.read)]
    return [
        first,
        Charge(number, step.time, _repeat_usd(step, billed), step.uncached_usd, step.total - billed.uncached),
    ]


def _repeat_usd(step: Step, billed: Tokens) -> float:
    """The cost of the same prompt sent again: after a pre-warm, or as a keep-alive."""
    return step.rates.input_usd(Tokens(billed.uncached, read=step.total - billed.uncached))


def _needs_prewarm(step: Step, marker: PolicyMarker, warm_until: dict[Hashable, float]) -> bool:
    """The guard cannot see the cache. It pre-warms any prefix that it has not sent within one lifetime."""
    position = step.spots.get(spot_of(marker))
    if position is None or not step.warmable:
        return False
    key = step.keys[position]
    is_cold = step.time > warm_until.get(key, -inf)
    warm_until[key] = step.time + SECONDS[marker["ttl"]]
    return is_cold
