"""What a request with a known prompt paid for again because no marker covered it."""

from ctxpolicy.cache.causes import CHANGES_BEFORE_HISTORY, Situation
from ctxpolicy.cache.outcome import NO_OTHER_CAUSE, Outcome, falls_short
from ctxpolicy.cache.repeats import Repeat
from ctxpolicy.core.causes import Cause
from ctxpolicy.prompt.prompt import shared_length


def add_unmarked(outcome: Outcome, situation: Situation, held_parts: int) -> None:
    """`held_parts` is the longest prefix for which the cache had an entry, readable or not."""
    prompt, billed, repeat = situation.prompt, situation.billed, situation.repeat
    marked_parts = max(prompt.markers, default=-1) + 1
    if outcome.cause in CHANGES_BEFORE_HISTORY and outcome.lost_tokens:
        repeat = max(repeat, _repeat_but_for_the_change(situation))
    if outcome.cause not in NO_OTHER_CAUSE:
        # The cause answers for all that this request marked.
        held_parts = max(held_parts, marked_parts)
    if repeat.parts <= held_parts:
        return
    repeated, held = repeat.tokens(prompt), repeat._replace(parts=held_parts).tokens(prompt)
    if not falls_short(held, repeated) or repeated < situation.minimum:
        return
    if not situation.minimum and not billed.read and not billed.written:
        outcome.unknown = "no_minimum"
        return
    counted = billed.read + outcome.lost_tokens
    # Usage gives the size of a whole earlier prompt. That of a part of it is only an estimate.
    is_measured = repeat.is_whole and outcome.cause in NO_OTHER_CAUSE
    end = min(repeated if is_measured or counted > held else counted + repeated - held, billed.prompt)
    if not falls_short(counted, end):
        return
    if outcome.cause in NO_OTHER_CAUSE:
        outcome.ends_differ = not repeat.is_whole
        if prompt.markers or outcome.ends_differ:
            outcome.path = prompt.path(repeat.parts - 1)
    outcome.lose_unmarked(end - counted, _detail(outcome, marked_parts, repeat))


def _detail(outcome: Outcome, marked_parts: int, repeat: Repeat) -> str | None:
    if not marked_parts:
        return outcome.detail
    if outcome.cause == Cause.BELOW_MINIMUM:
        return "The last marker stands below the model's minimum, and a longer part of the prompt repeats."
    if marked_parts < repeat.parts:
        return "The prompt repeats beyond its last marker, and that part is not cached."
    return "An earlier request sent this prefix with no marker where it ends."


def _repeat_but_for_the_change(situation: Situation) -> Repeat:
    """A change's loss is reckoned as if it were undone, and then the history that came back needs a marker too."""
    earlier, new = situation.earlier, situation.prompt
    if earlier is None or not situation.continues or situation.is_late:
        return Repeat()
    old = earlier.prompt
    if old is None or old.frame.model != new.frame.model:
        return Repeat()
    if earlier.is_pending_at(situation.time) and not earlier.parts_answered_in(new):
        return Repeat()
    histories = ([part.digest for part in side.parts[side.static :]] for side in (old, new))
    same = shared_length(*histories)
    return Repeat(new.static + same, situation.scale) if same else Repeat()
