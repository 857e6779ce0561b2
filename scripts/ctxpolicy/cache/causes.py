"""Why a request with a known prompt read less than it could have."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from ctxpolicy.cache.outcome import Outcome, falls_short, idle_text
from ctxpolicy.cache.repeats import Repeat
from ctxpolicy.cache.store import LOOKBACK, Obstacle, Passed
from ctxpolicy.core.causes import Cause, ChangeKind
from ctxpolicy.core.usage import Tokens
from ctxpolicy.prompt.changes import Change, cacheable_parts
from ctxpolicy.prompt.parts import Part
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.prompt.slots import slot_of
from ctxpolicy.traffic.conversations import Conversation

UNMARKED_START = "Separate conversations share their start, and no marker stands where it ends."
CHANGES_BEFORE_HISTORY = (Cause.TOOLS_CHANGED, Cause.SYSTEM_CHANGED, Cause.PARAMS_CHANGED)


class Reason(NamedTuple):
    """`reachable` is how many tokens would have been read without it. None for one that is told though it lost none."""

    cause: Cause
    reachable: int | None = None
    path: str | None = None
    detail: str | None = None
    change: Change | None = None
    ends_differ: bool = False


class Situation(NamedTuple):
    """`earlier` sent the request that this one follows or repeats if `continues`, else one that began much the same.

    `passed` are the entries in reach that could not be read, with their part, and `billed` is the recorded usage
    where there is some, else the prediction. `scale` turns estimated sizes into recorded ones. `found_parts` is
    the length of the longest readable entry, and `is_hit` whether usage shows that it was read.
    """

    prompt: Prompt
    earlier: Conversation | None
    continues: bool
    changes: list[Change]
    passed: list[Passed]
    billed: Tokens
    minimum: int
    time: float | None
    scale: float = 1.0
    repeat: Repeat = Repeat()
    found_parts: int = 0
    is_hit: bool = False

    @property
    def read_parts(self) -> int:
        """How many parts the recorded read holds, or 0 where that is not known."""
        return self.found_parts if self.is_hit else 0

    def size(self, parts: int) -> int:
        """The tokens of the first parts. Estimates only share out what usage shows before and after the read's end."""
        if not parts:
            return 0
        sizes, read = self.prompt.sizes, self.billed.read
        if not self.read_parts:
            return round(sizes[parts - 1] * self.scale)
        estimate, of_read = sizes[parts - 1], sizes[self.read_parts - 1]
        if parts <= self.read_parts:
            return round(read * estimate / max(of_read, 1))
        return read + round((self.billed.prompt - read) * (estimate - of_read) / max(self.prompt.total - of_read, 1))

    @property
    def is_late(self) -> bool:
        """The earlier request's entry would have expired by now."""
        since = self.earlier.time if self.earlier else None
        return bool(
            self.earlier and since is not None and self.time is not None and self.time - since > self.earlier.ttl
        )

    @property
    def shared(self) -> int:
        old = self.earlier and self.earlier.prompt
        return cacheable_parts(old, self.prompt, self.changes) if old else 0


def judge(outcome: Outcome, situation: Situation, excerpts: bool) -> None:
    read = situation.billed.read
    reasons = [each for each in _reasons(situation) if each.reachable is None or falls_short(read, each.reachable)]
    if not reasons:
        outcome.cause = Cause.NONE if read or not situation.billed.written else Cause.COLD_START
        return
    first = reasons[0]
    outcome.cause, outcome.path, outcome.detail = first.cause, first.path, first.detail
    outcome.ends_differ = first.ends_differ
    outcome.others = tuple(dict.fromkeys(each.cause for each in reasons if each.cause != first.cause))
    outcome.lost_tokens = max(0, min(first.reachable or 0, situation.billed.prompt) - read)
    if first.change:
        outcome.change, outcome.excerpt = first.change.kind, first.change.excerpt if excerpts else None
        outcome.slot, outcome.is_start = slot_of(first.change), not situation.continues


def _reasons(situation: Situation) -> list[Reason]:
    """In order of precedence."""
    prompt, billed = situation.prompt, situation.billed
    changed = list(filter(None, (_by_change(situation, change) for change in situation.changes)))
    if billed.read or billed.written:
        if changed and situation.is_late:
            changed.append(Reason(Cause.TTL_EXPIRED))
        return [*changed, *_unreadable(situation), *_out_of_reach(situation)]
    if not prompt.markers:
        return [_without_markers(situation)]
    last = max(prompt.markers)
    if (marked := situation.size(last + 1)) < situation.minimum * 1.1:
        detail = f"About {marked:,} tokens are marked; {prompt.frame.model} caches from {situation.minimum:,}."
        return [Reason(Cause.BELOW_MINIMUM, None, prompt.path(last), detail), *changed]
    repeated = min(marked, situation.repeat.tokens(prompt))
    detail = "The request has a marker, and usage shows no read and no write."
    return [Reason(Cause.UNEXPLAINED, repeated if repeated >= situation.minimum > 0 else None, detail=detail)]


def _without_markers(situation: Situation) -> Reason:
    """What repeats is counted by `add_unmarked`. A change ahead of the history would defeat a marker after it."""
    early = next((change for change in situation.changes if change.cause in CHANGES_BEFORE_HISTORY), None)
    if early and situation.continues and not situation.is_late and situation.billed.prompt >= situation.minimum:
        detail = f"No marker is sent, and one after {early.path} would not be read. {early.detail}"
        return Reason(Cause.NO_MARKER, detail=detail, change=early)
    return Reason(Cause.NO_MARKER)


def _by_change(situation: Situation, change: Change) -> Reason | None:
    earlier, prompt = situation.earlier, situation.prompt
    if earlier is None or earlier.prompt is None or change.at >= earlier.cached_parts or not prompt.markers:
        return None
    if change.cause == Cause.COMPACTED:
        return Reason(Cause.COMPACTED, None, change.path, change.detail, change)
    cached = earlier.prompt.parts[: earlier.cached_parts]
    known = {sign for part in cached for sign in (part.loose, part.head, part.tail)}
    unread = prompt.parts[situation.read_parts : max(prompt.markers) + 1]
    reusable = sum(part.tokens for part in unread if not known.isdisjoint((part.loose, part.head, part.tail)))
    if situation.read_parts:
        reachable = situation.billed.read + round(reusable * situation.scale)
    else:
        reachable = round((reusable + sum(prompt.frame.leads) * bool(reusable)) * situation.scale)
    if change.kind is ChangeKind.SETTING and _resends(prompt, cached):
        # Usage has measured this very prefix, so no estimate is needed.
        reachable = earlier.cached_tokens
    reachable = min(reachable, earlier.cached_tokens)
    if not situation.continues:
        # A new conversation with little in common, on another model, or long after, starts cold by right.
        if (
            reachable < max(situation.minimum, 1)
            or situation.is_late
            or situation.changes[0].cause == Cause.MODEL_CHANGED
        ):
            return None
        if change.cause == Cause.MESSAGES_CHANGED:
            if change.at <= situation.found_parts:
                # All that they share has its marker and its entry.
                return None
            shared = min(reachable, situation.size(change.at))
            return Reason(change.cause, shared, change.path, UNMARKED_START, change, ends_differ=True)
    elif not falls_short(situation.billed.read, reachable):
        # Nothing that followed the change came back, so it cost nothing; it is still why the read fell.
        fell = falls_short(situation.billed.read, earlier.cached_tokens)
        return Reason(change.cause, None, change.path, change.detail, change) if fell else None
    return Reason(change.cause, reachable, change.path, change.detail, change)


def _resends(prompt: Prompt, cached: Sequence[Part]) -> bool:
    """The prompt begins with all these parts, and has a marker at their end or later."""
    is_marked = max(prompt.markers) + 1 >= len(cached)
    return is_marked and all(old.digest == new.digest for old, new in zip(cached, prompt.parts, strict=False))


def _unreadable(situation: Situation) -> list[Reason]:
    reasons = []
    for at, entry, obstacle in sorted(situation.passed, key=lambda passed: passed.obstacle):
        if obstacle is Obstacle.EXPIRED:
            detail = idle_text((situation.time or 0) - entry.expires + entry.ttl, entry.ttl)
            reasons.append(Reason(Cause.TTL_EXPIRED, entry.tokens, detail=detail))
        elif obstacle is Obstacle.PENDING:
            reasons.append(Reason(Cause.CONCURRENT_WRITE, entry.tokens))
        else:
            detail = "A later marker asks for 1 hour, so the 5-minute entry here was written again."
            reasons.append(Reason(Cause.PARAMS_CHANGED, entry.tokens, situation.prompt.path(at), detail))
    return reasons


def _out_of_reach(situation: Situation) -> list[Reason]:
    """The previous entry is an intact prefix of this prompt, and no marker looks back as far as it."""
    earlier, prompt = situation.earlier, situation.prompt
    if not earlier or not prompt.markers or not 0 < earlier.cached_parts <= situation.shared:
        return []
    end = earlier.cached_parts - 1
    later = [at for at in prompt.markers if at >= end]
    if not later:
        detail = "No marker stands at or after the end of what the previous request cached."
        return [Reason(Cause.NO_MARKER, earlier.cached_tokens, prompt.path(end), detail)] if situation.continues else []
    positions = prompt.positions(prompt.markers)
    distance = bisect_right(positions, later[0]) - bisect_right(positions, end)
    if distance < LOOKBACK:
        return []
    detail = f"The last entry lies {distance} positions before the next marker, which tries {LOOKBACK}."
    reasons = [Reason(Cause.LOOKBACK_EXCEEDED, earlier.cached_tokens, prompt.path(later[0]), detail)]
    if situation.is_late:
        reasons.insert(0, Reason(Cause.TTL_EXPIRED, earlier.cached_tokens))
    return reasons
