"""What the latest requests cannot show yet. A log that ends now has not seen its open conversations come back."""

from collections.abc import Sequence
from math import inf

from ctxpolicy.policy.apply import FIXED_PLACES
from ctxpolicy.policy.shape import Caching, PolicyMarker
from ctxpolicy.request.markers import MAX_MARKERS, TTL_1H, TTL_5M
from ctxpolicy.tuning.replay import lifetimes_under
from ctxpolicy.tuning.risk import PROMPTS_TO_LENGTHEN
from ctxpolicy.tuning.steps import SYSTEM, Step


def exposure_usd(caching: Caching, steps: Sequence[Step]) -> float:
    """What this caching would lose against the application's markers, if every open conversation went on."""
    if caching["mode"] == "as_sent":
        return 0.0
    usd = 0.0
    for step in steps:
        if step.own and _is_open(step, steps, step.own[end := max(step.own)]):
            ours = lifetimes_under(caching, step)
            covered = max((step.sizes[at] for at, ttl in ours.items() if ttl >= step.own[end]), default=0)
            usd += max(step.sizes[end] - covered, 0) * (step.rates.write_5m - step.rates.read)
    return usd


def lengthening_usd(steps: Sequence[Step]) -> float:
    """What a move to one-hour markers costs: each conversation that is cached now must be written again."""
    return PROMPTS_TO_LENGTHEN * sum(step.uncached_usd for step in steps if _is_open(step, steps, TTL_5M))


def _is_open(step: Step, steps: Sequence[Step], lifetime: int) -> bool:
    return step.gap == inf and steps[-1].time - step.time <= lifetime


def with_system_marked(caching: Caching, steps: Sequence[Step]) -> Caching:
    """Beside a later marker this one costs nothing, and a new conversation may read it before we have seen that."""
    markers = caching["breakpoints"]
    if not 0 < len(markers) < MAX_MARKERS or markers[0]["at"] in FIXED_PLACES or SYSTEM not in steps[-1].spots:
        return caching
    system: PolicyMarker = {"at": "system", "index": 0, "ttl": markers[0]["ttl"]}
    return caching | {"breakpoints": [system, *markers]}


def has_own_hour(steps: Sequence[Step]) -> bool:
    return any(step.own and TTL_1H in step.own.values() for step in steps)


def is_hour_untested(steps: Sequence[Step]) -> bool:
    """The application asks for an hour, and the log has none of the pauses by which that could be judged."""
    return has_own_hour(steps) and not any(step.marked_by_guard or TTL_5M < step.gap < inf for step in steps)


def no_shorter(caching: Caching, steps: Sequence[Step]) -> Caching:
    """An hour that the application asked for stays: its author may know of pauses that we have not seen."""
    if not has_own_hour(steps):
        return caching
    is_whole = any(step.own and step.own[max(step.own)] == TTL_1H for step in steps)
    markers = [
        marker | {"ttl": "1h"} if is_whole or marker["at"] in FIXED_PLACES else marker
        for marker in caching["breakpoints"]
    ]
    # Keep-alives are timed for the last marker's lifetime.
    keep_alive = caching["keep_alive"] if markers[-1:] == caching["breakpoints"][-1:] else None
    return caching | {"breakpoints": markers, "keep_alive": keep_alive}
