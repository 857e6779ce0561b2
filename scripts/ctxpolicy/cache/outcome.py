"""What the cache did with one request."""

from dataclasses import dataclass
from typing import Literal

from ctxpolicy.core.causes import Cause, ChangeKind, SeenChange
from ctxpolicy.core.clues import Event
from ctxpolicy.core.findings import Finding
from ctxpolicy.core.usage import Tokens
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.prompt.slots import Slot
from ctxpolicy.request.markers import TTL_1H
from ctxpolicy.traffic.routes import Route
from ctxpolicy.traffic.turns import Turn

# A read this close to what was cached is a hit: the API's counts shift by a few tokens between requests.
SLACK_TOKENS = 64
_SLACK_SHARE = 0.02
# Causes that a missing marker outranks, since they lose nothing of their own.
NO_OTHER_CAUSE = (Cause.NONE, Cause.COLD_START, Cause.BELOW_MINIMUM, Cause.NO_MARKER)

# Why the log cannot show what a request lost.
Unknown = Literal[
    "no_history",
    "history_unclear",
    "damaged",
    "no_usage",
    "no_time",
    "no_minimum",
    "no_price",
    "alone",
    "unsplit_block",
    "partial_log",
]


@dataclass(slots=True)
class Outcome:
    """`lost_tokens` were paid for in full and could have been read. `predicted` never uses the request's own usage.

    `shared_tokens` is the prefix shared with the conversation's previous request, and `idle` the seconds since.
    `change` is the kind of change, `others` are further causes, and `excerpt` is prompt text, if it was asked for.

    Where `cause` is another, `unmarked_tokens` are those of `lost_tokens` that lacked a marker besides. `compared`
    is whether the log held an earlier request to judge this one by, and `unknown` why a loss might not show.
    """

    conversation: str
    cause: Cause = Cause.NONE
    predicted: Tokens | None = None
    lost_tokens: int = 0
    shared_tokens: int = 0
    idle: float | None = None
    path: str | None = None
    change: ChangeKind | None = None
    others: tuple[Cause, ...] = ()
    detail: str | None = None
    findings: tuple[Finding, ...] = ()
    prompt: Prompt | None = None
    turn: Turn | None = None
    excerpt: str | None = None
    unmarked_tokens: int = 0
    # The value of the system prompt that changed, and whether from that of another conversation.
    slot: Slot | None = None
    is_start: bool = False
    # What repeats is followed by something else each time, so a marker at the very end would never be read.
    ends_differ: bool = False
    # What repeats is the start of a block, where no marker can stand.
    is_unsplit: bool = False
    # Usage shows a cache that ends before what repeats does, and the log does not show the markers.
    stops_short: bool = False
    compared: bool = False
    unknown: Unknown | None = None
    # For a trace without text to keep, whether or not the change cost anything.
    seen_change: SeenChange | None = None
    # What happened just before the miss, where `cause` is only the likely one.
    event: Event | None = None
    # The conversation went back to an earlier turn.
    is_rewind: bool = False
    # Set by the auditor, for every call to a model.
    route: Route | None = None
    # Set by the auditor: the change is a step of a guard's repair.
    by_guard: bool = False

    def lose_unmarked(self, tokens: int, detail: str | None = None) -> None:
        """Add tokens that repeated with no marker to cover them."""
        self.lost_tokens += tokens
        if self.cause not in NO_OTHER_CAUSE:
            self.unmarked_tokens = tokens
            self.others = tuple(dict.fromkeys((*self.others, Cause.NO_MARKER)))
            return
        if self.cause == Cause.BELOW_MINIMUM:
            self.others = (self.cause, *self.others)
        self.cause, self.detail = Cause.NO_MARKER, detail


def falls_short(read: int, expected: int) -> bool:
    return expected - read > max(SLACK_TOKENS, expected * _SLACK_SHARE)


def idle_text(seconds: float, ttl: int) -> str:
    pause = f"{seconds / 3600:,.1f} hours" if seconds >= 7200 else f"{seconds / 60:.1f} minutes"
    return f"Idle for {pause}, with a lifetime of {'1 hour' if ttl == TTL_1H else '5 minutes'}."
