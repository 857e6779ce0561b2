"""A long text that repeats up to a point and then differs. A marker can only follow a whole block."""

from ctxpolicy.cache.causes import Situation
from ctxpolicy.cache.outcome import NO_OTHER_CAUSE, Outcome, falls_short
from ctxpolicy.core.causes import Cause, ChangeKind
from ctxpolicy.prompt.changes import Change


def add_unsplit(outcome: Outcome, situation: Situation) -> None:
    """The repeated start is lost where the text shows its length. Otherwise the request cannot be judged."""
    change = _change_inside_a_long_text(situation)
    if change is None or not (outcome.cause in NO_OTHER_CAUSE or outcome.ends_differ):
        return
    before, through = situation.size(change.at), situation.size(change.at + 1)
    counted, start = situation.billed.read + outcome.lost_tokens, None
    if change.offset is not None:
        start = (through - before) * change.offset // max(len(change.texts[1]), 1)
    most = through - before if start is None else start
    if most < situation.minimum or not falls_short(counted, before + most):
        return
    if start is None or (situation.earlier and situation.earlier.is_pending_at(situation.time)):
        outcome.unknown = "unsplit_block"
    else:
        outcome.lost_tokens += min(before + start, situation.billed.prompt) - counted
    outcome.cause, outcome.path, outcome.is_unsplit = Cause.NO_MARKER, change.path, True
    outcome.detail = "A long block starts as in the request before and then differs, so none of it can be read."


def _change_inside_a_long_text(situation: Situation) -> Change | None:
    old = situation.earlier and situation.earlier.prompt
    if not old or not situation.changes or not situation.minimum or situation.is_late:
        return None
    change = situation.changes[0]
    # A block that some other request sent whole needs a marker, and no split.
    if change.kind in (ChangeKind.MODEL, ChangeKind.SETTING) or situation.repeat.parts > change.at:
        return None
    was, now = old.parts[change.at], situation.prompt.parts[change.at]
    is_same_text = was.type == now.type == "text" and was.role == now.role != "assistant" and was.head == now.head
    return change if is_same_text and was.tokens * situation.scale >= situation.minimum else None
