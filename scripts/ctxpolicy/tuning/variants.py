"""A log as it would have been if a guard had changed the form of its prompts."""

from collections.abc import Sequence
from dataclasses import replace

from ctxpolicy.policy.routes import AS_SENT
from ctxpolicy.tuning.replay import Replays
from ctxpolicy.tuning.steps import LAST, Changes, Step


def variant_of(log: Replays, changes: Changes) -> Replays | None:
    """Its steps have paid what their own markers would now cost. None if the changes leave every prompt alone."""
    if not any(step.variants and changes in step.variants for step in log.steps):
        return None
    steps: list[Step] = []
    latest: dict[str, Step] = {}
    for step in log.steps:
        changed = (step.variants or {}).get(changes, step)
        # These were settled only after the variant was made.
        later = replace(changed, readable=step.readable, renewable=step.renewable, tariff=step.tariff, paid=step.paid)
        later.gap, later.pauses, later.next_shared = step.gap, step.pauses, step.next_shared
        later.results, later.thinking = step.results, step.thinking
        if last := latest.get(step.conversation):
            last.next_shared = later.shared
        latest[step.conversation] = later
        steps.append(later)
    for step, charge in zip(steps, Replays(steps).charges(AS_SENT), strict=True):
        step.paid, step.read = charge.usd, charge.read
    variant = Replays(steps, log.warming)
    variant.as_written = log.as_written
    return variant


def have_same_prompts(one: Sequence[Step], other: Sequence[Step]) -> bool:
    return all(_end_of(step) == _end_of(its) for step, its in zip(one, other, strict=True))


def _end_of(step: Step) -> object:
    return step.total, step.keys.get(step.spots.get(LAST, -1))
