"""Prices each way of reducing a log under the markers that its policy will have, and picks among them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxpolicy.analysis.plan.reduction import Option, reduce
from ctxpolicy.facts import Model
from ctxpolicy.policy.shape import Caching
from ctxpolicy.request.markers import TTL_1H
from ctxpolicy.tuning.keep_alive import fit_keep_alive
from ctxpolicy.tuning.placement import caching_of
from ctxpolicy.tuning.replay import Replays, replay
from ctxpolicy.tuning.steps import LAST, SYSTEM, Step

# The share of the window from which a log's fullest prompt calls for reduction.
CROWDED = 0.9
_BOTH_ENDS = (SYSTEM, LAST)


class Priced(NamedTuple):
    """`caching` is set where the option was priced under markers of its own."""

    option: Option
    usd: float
    context_kept: float
    peak: int
    caching: Caching | None = None


def under_same_markers(log: Replays, options: Sequence[Option], caching: Caching, usd: float) -> Iterator[Priced]:
    """A reduced log has sizes and no prompts, so only the difference that reduction makes is taken from it."""
    if not options:
        return
    by_sizes = _like(caching, log.steps)
    before = replay(reduce(log.steps, lambda step, history: [step]).steps, by_sizes).usd
    # Where sizes alone overstate the cost, they overstate the saving as much.
    scale = usd / before if before > usd else 1.0
    for option in options:
        reduced = reduce(log.steps, option.reducer)
        saving = before - replay(reduced.steps, by_sizes).usd
        total = usd - min(saving, saving * scale) + reduced.summary_usd
        yield Priced(option, total, reduced.context_kept, reduced.peak)
        # Otherwise this copy of the log would stay in memory while the next is made.
        del reduced


def under_own_markers(log: Replays, options: Sequence[Option]) -> Iterator[Priced]:
    """For a log that has only sizes anyway: a shorter history may suit other lifetimes and keep-alives."""
    placements = [caching_of(_BOTH_ENDS, long_lived) for long_lived in (0, 1)]
    for option in options:
        reduced = reduce(log.steps, option.reducer)
        tried = [each | {"keep_alive": fit_keep_alive(reduced.steps, each)} for each in placements]
        usd, best = min(((replay(reduced.steps, each).usd, each) for each in tried), key=lambda pair: pair[0])
        # Every option leaves the same pauses, so the lifetimes that suit the first are kept for the rest.
        placements = [best]
        yield Priced(option, usd + reduced.summary_usd + log.unexplained_usd, reduced.context_kept, reduced.peak, best)
        del reduced


def together(priced: Sequence[Priced], tokens: Sequence[int], other_usd: float) -> Priced:
    """One option's figures on several routes, of these sizes. `other_usd` is for the traffic that it leaves alone."""
    kept = sum(each.context_kept * size for each, size in zip(priced, tokens, strict=True)) / max(sum(tokens), 1)
    return Priced(
        priced[0].option, other_usd + sum(each.usd for each in priced), kept, max(each.peak for each in priced)
    )


def room_in(model: Model) -> float:
    """The prompt size from which the window counts as crowded."""
    return CROWDED * (model.window or float("inf"))


def cheapest_that_fits(priced: Sequence[Priced], model: Model, lossless_usd: float) -> Priced | None:
    cheaper = (each for each in _fitting(priced, model) if each.usd < lossless_usd)
    return min(cheaper, key=lambda each: each.usd, default=None)


def gentlest_that_fits(priced: Sequence[Priced], model: Model) -> Priced | None:
    return max(_fitting(priced, model), key=lambda each: each.context_kept, default=None)


def _fitting(priced: Sequence[Priced], model: Model) -> list[Priced]:
    return [each for each in priced if each.peak < room_in(model) and (each.option.editing or each.option.compaction)]


def _like(caching: Caching, steps: Sequence[Step]) -> Caching:
    """The nearest to these markers that a log of sizes can take."""
    if caching["mode"] == "managed":
        lifetimes = [marker["ttl"] for marker in caching["breakpoints"]]
        long_lived = (lifetimes[0] == "1h") + (lifetimes[-1] == "1h")
        return caching_of(_BOTH_ENDS, long_lived) | {"keep_alive": caching["keep_alive"]}
    marked = [step for step in steps if step.is_marked]
    if 2 * len(marked) < len(steps):
        return caching_of([])
    for_an_hour = sum(1 for step in marked if step.own and min(step.own.values()) == TTL_1H)
    return caching_of(_BOTH_ENDS, len(_BOTH_ENDS) if 2 * for_an_hour > len(marked) else 0)
