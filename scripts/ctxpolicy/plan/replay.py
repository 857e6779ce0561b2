"""What a log's input would cost under one caching policy."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal
from math import ceil, inf
from typing import NamedTuple

from ctxpolicy.cache.store import CacheStore, bill
from ctxpolicy.plan.steps import Step
from ctxpolicy.policy.apply import keep_alive_count, marker_lifetimes, prewarm_point
from ctxpolicy.policy.shape import Caching

# Given a step and the price of one keep-alive: the most to send after it.
KeepAlives = Callable[[Step, float], int]


class Cost(NamedTuple):
    """`peak_per_minute` counts input as the rate limiter does, without cache reads."""

    by_conversation: dict[str, float]
    keep_alives: int
    peak_per_minute: int

    @property
    def usd(self) -> float:
        return sum(self.by_conversation.values())


class Replays:
    """One log's cost under each policy, worked out once."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self._costs: dict[str, Cost] = {}

    def cost(self, caching: Caching) -> Cost:
        if (key := repr(caching)) not in self._costs:
            self._costs[key] = replay(self.steps, caching)
        return self._costs[key]


def keep_alives_due(gap: float, interval: int) -> float:
    """How many fall before the conversation's next request. After its last, all do."""
    return inf if gap == inf else max(0, ceil(gap / interval) - 1)


def replay(steps: Sequence[Step], caching: Caching, keep_alives: KeepAlives | None = None) -> Cost:
    """`keep_alives` stands in for the policy's own rules."""
    store, renewal, warmed = CacheStore(), caching["keep_alive"], prewarm_point(caching)
    wanted = [((point["at"], point["index"]), point["ttl"]) for point in caching["breakpoints"]]
    usd: defaultdict[str, float] = defaultdict(float)
    by_minute: defaultdict[float, int] = defaultdict(int)
    sent, spots, lifetimes = 0, None, {}
    for step in steps:
        if step.spots is not spots:
            spots = step.spots
            lifetimes = marker_lifetimes((spots.get(spot), ttl) for spot, ttl in wanted)
        sizes, key_at, time, total = step.sizes, step.keys.get, step.time, step.total
        points = [(at, ttl, sizes[at]) for at, ttl in lifetimes.items() if sizes[at] >= step.prices.minimum]
        hit = store.lookup(key_at, points, time).position
        found = sizes[hit] if hit >= 0 else min(step.warm, points[-1][2]) if points else 0
        uncached, read, write_5m, write_1h, _ = bill(points, found, total)
        rates = step.prices.at(total)
        cost = uncached * rates[0] + read * rates[1] + write_5m * rates[2] + write_1h * rates[3]
        repeat = uncached * rates[0] + (total - uncached) * rates[1]
        is_cold = warmed and points and step.warmable and hit < step.spots.get((warmed["at"], warmed["index"]), -1)
        store.commit(key_at, points, hit, time, time if is_cold else step.readable)
        cost += repeat if is_cold else 0
        if renewal and points and step.warmable and step.gap > (interval := renewal["interval_seconds"]):
            most = (
                keep_alives(step, repeat)
                if keep_alives
                else keep_alive_count(renewal, step.stop_reason, step.pauses, total, Decimal(repeat))
            )
            number = int(min(most, keep_alives_due(step.gap, interval)))
            store.renew(key_at, points, time + number * interval)
            cost += number * repeat
            sent += number
        usd[step.conversation] += cost
        by_minute[time // 60] += total - read
    return Cost(usd, sent, max(by_minute.values(), default=0))
