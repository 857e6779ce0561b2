"""A log reduced to what a replay needs: for each request its size, its prices and where a marker could go."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from math import inf
from typing import Literal

from ctxpolicy.analysis.plan.charges import Prices
from ctxpolicy.policy.shape import Place
from ctxpolicy.request.markers import TTL_5M

Spot = tuple[Place, int]
SYSTEM: Spot = ("system", 0)
LAST: Spot = ("automatic", 0)
# In prompt order.
SPOTS: tuple[Spot, ...] = (
    ("tools", 0),
    *(("system_block", index) for index in range(4)),
    SYSTEM,
    *(("message_block", index) for index in range(4)),
    ("previous_turn", 0),
    *(("last_block", back) for back in (3, 2, 1)),
    LAST,
)
# The positions of a prompt that is known only by sizes: its tools and system, what it shares, and its end.
STATIC_END, SHARED_END, PROMPT_END = range(3)
_STATIC_AND_LAST, _LAST_ALONE = {SYSTEM: STATIC_END, LAST: PROMPT_END}, {LAST: PROMPT_END}
_fresh_keys = count()
# The API's own text after the last block stays uncached. More than this means that the marker stands earlier.
TAIL_TOKENS = 16
# The guard can change only what the application sends to the Messages endpoint.
Sender = Literal["application", "batch", "client"]


@dataclass(slots=True)
class Step:
    """`spots` gives each place's position, and `keys` and `sizes` the prefix at each position that matters.

    `results` and `thinking` are the tokens of each that this request added. `gap` is the seconds to the
    conversation's next request, `next_shared` what that one shares with this, and `pauses` the long gaps so far.
    """

    conversation: str
    time: float
    readable: float
    total: int
    shared: int
    static: int
    stop_reason: str
    prices: Prices
    # Whether the guard would send a keep-alive after it.
    renewable: bool
    spots: dict[Spot, int]
    keys: dict[int, Hashable]
    sizes: dict[int, int] | tuple[int, ...]
    results: int = 0
    thinking: int = 0
    gap: float = inf
    next_shared: int = 0
    pauses: int = 0
    # The previous request's end is no prefix of it, so that only a marker on the tools and system finds anything.
    rewritten: bool = False
    # The log has only its token counts, so what `shared` claims beyond `read` is a guess.
    is_guessed: bool = False
    # The log has neither its prompt nor another request of its conversation, so there is not even a guess.
    is_alone: bool = False
    # Tokens that it read from an entry written outside the log. A policy reads them only with a marker at `warm_at`.
    warm: int = 0
    warm_at: int = -1
    # Whether the guard could send it as a pre-warm.
    warmable: bool = False
    model: str = ""
    sender: Sender = "application"
    # As recorded: what this prompt cost, how much of it was read, and its markers' lifetimes by position.
    # `own` is None for markers that the log cannot place.
    paid: float = 0.0
    read: int = 0
    own: dict[int, int] | None = None
    # A guard placed those markers, so the request would not have them if it were left as sent.
    marked_by_guard: bool = False
    # The longest prefix that any earlier request held, and its conversation where that is not the previous request.
    seen: int = 0
    seen_in: str | None = None

    @property
    def is_marked(self) -> bool:
        return self.own is None or bool(self.own)


def chain_by_counts(step: Step, last: Step | None) -> Step:
    """Give a prompt that is known only by sizes its stand-in positions."""
    keeps_static = last is not None and STATIC_END in last.keys and step.shared >= step.static == last.static
    static_key = last.keys[STATIC_END] if last and keeps_static else next(_fresh_keys)
    step.keys = {STATIC_END: static_key, PROMPT_END: next(_fresh_keys)}
    step.sizes = (step.static, step.shared, step.total)
    step.spots = _STATIC_AND_LAST if step.static else _LAST_ALONE
    if last and step.shared and not step.rewritten and LAST in last.spots:
        step.keys[SHARED_END] = last.keys[last.spots[LAST]]
    return step


def without_guesses(steps: Sequence[Step]) -> list[Step]:
    """The same requests, where a guessed repeat reaches only as far as the recorded read."""
    known: list[Step] = []
    latest: dict[str, Step] = {}
    for step in map(replace, steps):
        last = latest.get(step.conversation)
        if last and step.is_guessed:
            step.shared = step.seen = last.next_shared = min(step.shared, step.read)
            step.rewritten = last.total - step.shared > TAIL_TOKENS
        if isinstance(step.sizes, tuple):
            chain_by_counts(step, last)
        latest[step.conversation] = step
        known.append(step)
    return known


def link(steps: list[Step]) -> list[Step]:
    """Put the steps in order of time, and tell each what follows it."""
    steps.sort(key=lambda step: step.time)
    latest: dict[str, Step] = {}
    for step in steps:
        if last := latest.get(step.conversation):
            last.gap, last.next_shared = step.time - last.time, step.shared
            step.pauses = last.pauses + (last.gap > TTL_5M)
        latest[step.conversation] = step
    return steps


def heed_recorded_reads(steps: Sequence[Step], assumed: set[int]) -> None:
    """A request that read what another wrote shows that the other's reply had begun, whatever was assumed.

    `assumed` holds the `id` of each step whose `readable` is not from the log.
    """
    writers: dict[Hashable, Step] = {}
    for step in steps:
        for key in step.keys.values() if step.read else ():
            if (writer := writers.get(key)) and step.read > writer.read:
                writer.readable = min(writer.readable, step.time)
        for position in step.own if step.own and id(step) in assumed else ():
            earlier = writers.get(step.keys[position])
            if step.sizes[position] > step.read and (earlier is None or earlier.readable <= step.time):
                writers[step.keys[position]] = step
