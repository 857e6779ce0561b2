"""A log reduced to what a replay needs: for each request its size, its prices and where a marker could go."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from math import inf
from operator import itemgetter
from typing import Literal, NamedTuple

from ctxpolicy.core.exchange import DEFAULT_PROVIDER
from ctxpolicy.facts.pricing import PerToken, Tariff
from ctxpolicy.policy.shape import Place
from ctxpolicy.request.markers import TTL_5M
from ctxpolicy.traffic.routes import Route

# Where a policy puts a marker: its `at` and its `index`.
Spot = tuple[Place, int]
spot_of = itemgetter("at", "index")
SYSTEM: Spot = ("system", 0)
LAST: Spot = ("automatic", 0)
# Those that a plan tries, in prompt order.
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
# Changes to the form of a prompt, by their names in a policy.
Changes = tuple[str, ...]
UNMARKED: dict[int, int] = {}


class Origin(NamedTuple):
    """What a policy knows a request's route by: the application's name for it, and its signs."""

    name: str | None = None
    signs: tuple[str, ...] | None = None


@dataclass(slots=True, kw_only=True)
class Step:
    """One request. Sizes are in tokens and times in seconds. A position is where a cached prefix can end."""

    conversation: str
    time: float
    # When its cache writes became readable, and whether that is assumed for want of a recorded first byte.
    readable: float
    is_readable_assumed: bool = False
    model: str = ""
    provider: str = DEFAULT_PROVIDER
    sender: Sender = "application"
    route: Route | None = None
    origin: Origin = field(default_factory=Origin)
    by_subagent: bool = False
    stop_reason: str
    # Whether the guard could send it as a pre-warm, and whether it would send a keep-alive after it.
    warmable: bool = False
    renewable: bool

    # The whole prompt, the prefix that it shares with its conversation's previous one, and its tools and system.
    total: int
    shared: int
    static: int = 0
    # The tool results and thinking that it added to the history.
    results: int = 0
    thinking: int = 0
    # The longest prefix that any earlier request held, and its conversation where that is not the previous request.
    seen: int = 0
    seen_in: str | None = None
    # Tokens that it read from an entry written outside the log. A policy reads them only with a marker at `warm_at`.
    warm: int = 0
    warm_at: int = -1

    # The position of each spot, and the identity and size of the prefix at each position that matters.
    spots: dict[Spot, int] = field(default_factory=dict)
    keys: dict[int, Hashable] = field(default_factory=dict)
    sizes: dict[int, int] | tuple[int, ...] = ()
    # Without the prompt, `chain_by_counts` makes up the three above.
    has_prompt: bool = False
    # The previous request's end is no prefix of it, so that only a marker on the tools and system finds anything.
    rewritten: bool = False
    # The log has only its token counts, so what `shared` claims beyond `read` is a guess.
    is_guessed: bool = False
    # The log has neither its prompt nor another request of its conversation, so there is not even a guess.
    is_alone: bool = False

    # As recorded: what this prompt cost, how much of it was read, and its markers' lifetimes by position.
    # `own` is None for markers that the log cannot place.
    paid: float = 0.0
    read: int = 0
    own: dict[int, int] | None = None
    # The lifetime that its usage shows a write for, or else that of its conversation's last write.
    lifetime: int = TTL_5M
    # The log dropped them, so `own` has only those that usage shows. There may have been more.
    are_markers_inferred: bool = False
    # A guard placed those markers, so the request would not have them if it were left as sent.
    marked_by_guard: bool = False
    # What else that guard noted, as in `Exchange`.
    reshaped: Changes = ()
    saved_usd: float | None = None
    other_workers: bool = False
    # The same request under each set of changes that would have altered it, or one before it on its route.
    variants: "dict[Changes, Step] | None" = None

    # Set by `link`: the time to its conversation's next request, what that one shares, and the long gaps so far.
    gap: float = inf
    next_shared: int = 0
    pauses: int = 0

    tariff: Tariff
    # The tariff's rates for a prompt of this length, and the shortest prefix that its model caches.
    rates: PerToken = field(init=False)
    minimum: int = field(init=False)

    def __post_init__(self) -> None:
        self.rates = self.tariff.for_prompt(self.total).per_token
        self.minimum = self.tariff.model.cache_minimum or 0

    def waive(self) -> None:
        """It still acts on the cache, and costs nothing."""
        self.tariff, self.paid = self.tariff.waived(), 0.0
        self.rates = self.tariff.per_token

    @property
    def uncached_usd(self) -> float:
        return self.total * self.rates.uncached

    @property
    def is_marked(self) -> bool:
        return self.own is None or bool(self.own)


def chain_by_counts(step: Step, last: Step | None) -> Step:
    """Give a prompt that is known only by sizes its positions, with the keys of `last` where it repeats that."""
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
        if not step.has_prompt:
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


def heed_recorded_reads(steps: Sequence[Step]) -> None:
    """A request that read what another wrote shows that the other's reply had begun, whatever was assumed."""
    writers: dict[Hashable, Step] = {}
    for step in steps:
        if step.read:
            for key in step.keys.values():
                if (writer := writers.get(key)) and step.read > writer.read:
                    writer.readable = min(writer.readable, step.time)
        if step.own and step.is_readable_assumed:
            for position in step.own:
                earlier = writers.get(step.keys[position])
                if step.sizes[position] > step.read and (earlier is None or earlier.readable <= step.time):
                    writers[step.keys[position]] = step
