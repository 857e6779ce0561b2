"""Prices what a Claude Code user can set: the two cache lifetimes, and whether caching is on at all."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxpolicy.policy.routes import AS_SENT
from ctxpolicy.tuning.choice import ALL_1H, BASELINE
from ctxpolicy.tuning.replay import Cost, Replays


class Lifetime(NamedTuple):
    """One setting: what the conversations that it covers paid for their prompts, and would pay under each value."""

    setting: str
    covers: str
    paid: float
    usd: dict[str, float]


class Settings(NamedTuple):
    """`paid_uncached` is for conversations that ran with caching off, and `if_cached` is theirs with it on."""

    lifetimes: tuple[Lifetime, ...] = ()
    paid_uncached: float = 0.0
    if_cached: float = 0.0


def price_settings(log: Replays) -> Settings:
    cached = {step.conversation for step in log.steps if step.is_marked}
    uncached = log.recorded.by_conversation.keys() - cached
    return Settings(tuple(_lifetimes(log, cached)), _sum(log.recorded, uncached), _sum(log.cost(BASELINE), uncached))


def _lifetimes(log: Replays, conversations: set[str]) -> Iterator[Lifetime]:
    subagents = conversations & {step.conversation for step in log.steps if step.by_subagent}
    for setting, covers, names in (
        ("promptCacheTtl", "main conversations", conversations - subagents),
        ("subagentPromptCacheTtl", "subagents", subagents),
    ):
        paid, replayed = _sum(log.recorded, names), _sum(log.cost(AS_SENT), names)
        if not paid:
            continue
        usd = {}
        for value, caching in (("5m", BASELINE), ("1h", ALL_1H)):
            cost = _sum(log.cost(caching), names)
            # The value in use costs what was paid, and the other is never credited with the replay's error.
            usd[value] = paid if cost == replayed else cost + max(0.0, paid - replayed)
        yield Lifetime(setting, covers, paid, usd)


def _sum(cost: Cost, names: set[str]) -> float:
    return sum(usd for name, usd in cost.by_conversation.items() if name in names)
