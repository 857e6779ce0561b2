"""A request as the cache sees it: parts in order, running keys, and markers."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object
from ctxpolicy.prompt.parts import PLAIN_STRING, Part
from ctxpolicy.request.blocks import LAYERS

# Settings that enter the prompt before the system text. All others enter before the messages.
SYSTEM_SETTINGS = ("speed", "citations")
# Several calls in a row, or several results, are one position to the cache's lookback.
_MERGED_TYPES = ("tool_use", "tool_result")


class Setting(NamedTuple):
    digest: int
    path: str


class Frame(NamedTuple):
    """All that the cache sees of a request besides its parts."""

    # Who shares a cache with this request.
    scope: int
    model: str
    settings: dict[str, Setting]
    # The tokens of the API's own text before each layer, and after the last.
    leads: tuple[int, ...]
    tail: int
    automatic_ttl: int
    # The digest of the first message's first block, even if a summary hides it.
    opening: int
    # The digests of the deferred tools' names.
    deferred: frozenset[int]

    @property
    def keyed_on(self) -> tuple[object, ...]:
        """Where this is equal, equal parts have equal keys and sizes."""
        return self.scope, self.model, self.settings, self.leads


class Prompt:
    """`indexes` gives each part's message, or -1. What a prompt shares with `earlier` is copied, not worked out again.

    For each part, `keys` has a hash of all that the cache is keyed on up to it, the same in every process, and `sizes`
    the tokens up to and including it. `tools` parts are tools, and `static` parts come before the messages.
    """

    __slots__ = (
        "_ends",
        "_marked",
        "frame",
        "indexes",
        "keys",
        "markers",
        "parts",
        "sizes",
        "static",
        "tools",
        "types",
    )

    def __init__(self, frame: Frame, parts: list[Part], indexes: list[int], earlier: "Prompt | None" = None) -> None:
        self.frame, self.parts, self.indexes = frame, parts, indexes
        self.static = bisect_left(indexes, 0)
        self.tools = bisect_left(parts, True, hi=self.static, key=lambda part: part.layer != "tools")
        # Arrays, because thousands of conversations each keep their latest prompt.
        self.keys: array[int] = array("q")
        self.sizes: array[int] = array("q")
        self._ends: array[int] = array("q")
        self.types: list[str] = []
        self._marked: list[int] = []
        if earlier and earlier.frame.keyed_on == frame.keyed_on:
            self._copy_start(earlier, shared_length(earlier.parts, parts))
        self._extend()
        self.markers = self._lifetimes_by_part()

    def _copy_start(self, earlier: "Prompt", shared: int) -> None:
        self.keys, self.sizes, self.types = earlier.keys[:shared], earlier.sizes[:shared], earlier.types[:shared]
        self._marked = earlier._marked[: bisect_left(earlier._marked, shared)]
        self._ends = earlier._ends[: bisect_left(earlier._ends, shared - 1)]
        if shared:
            self._ends.append(shared - 1)

    def _extend(self) -> None:
        keys, sizes, types, ends = self.keys, self.sizes, self.types, self._ends
        key, size, last_type = (keys[-1], sizes[-1], types[-1]) if keys else (0, 0, "")
        layer_starts = (0, self.tools, self.static)
        for at in range(len(keys), len(self.parts)):
            part = self.parts[at]
            if at in layer_starts:
                for layer in (layer for layer, start in enumerate(layer_starts) if start == at):
                    key, size = hash((key, self._salt(LAYERS[layer]))), size + self.frame.leads[layer]
            key, size = hash((key, part.digest)), size + part.tokens
            keys.append(key)
            sizes.append(size)
            if part.type == last_type and last_type in _MERGED_TYPES:
                ends.pop()
            ends.append(at)
            types.append(last_type := part.type)
            if part.ttl:
                self._marked.append(at)

    def _salt(self, layer: str) -> int:
        """What enters the prompt just before this layer."""
        if layer == "tools":
            return steady_hash(self.frame.scope, self.frame.model)
        settings = sorted(self.frame.settings.items())
        return steady_hash(
            *((name, each.digest) for name, each in settings if layer == "messages" or name in SYSTEM_SETTINGS)
        )

    def _lifetimes_by_part(self) -> dict[int, int]:
        marked = {at: self.parts[at].ttl for at in self._marked}
        if self.frame.automatic_ttl:
            for at in reversed(range(len(self.parts))):
                if self.parts[at].markable:
                    return dict(sorted(({at: self.frame.automatic_ttl} | marked).items()))
        return marked

    @property
    def total(self) -> int:
        return (self.sizes[-1] if self.parts else 0) + self.frame.tail

    @property
    def opens_with_summary(self) -> bool:
        """A summary hides all that came before it, so it can only be the first part of the history."""
        return self.static < len(self.types) and self.types[self.static] == "compaction"

    def positions(self, markers: dict[int, int]) -> Sequence[int]:
        """The part that each lookback position ends with. A marker inside a run of calls or results splits it."""
        ends = self._ends
        inside_runs = [at for at in markers if ends[bisect_left(ends, at)] != at]
        return sorted([*ends, *inside_runs]) if inside_runs else ends

    def path(self, at: int) -> str:
        part, index = self.parts[at], self.indexes[at]
        holder = f"/messages/{index}/content" if index >= 0 else f"/{part.layer}"
        return holder if part.place == PLAIN_STRING else f"{holder}/{part.place}"

    def block(self, request: JsonObject | None, at: int) -> JsonObject:
        """The request's own block behind a part. Empty for a plain string, and where the log has no bodies."""
        part, index = self.parts[at], self.indexes[at]
        if request is None or part.place == PLAIN_STRING:
            return {}
        holder = request["messages"][index]["content"] if index >= 0 else request[part.layer]
        return as_object(as_list(holder)[part.place])

    def order(self, at: int) -> tuple[int, int, int]:
        """Sorts parts of different prompts by where they stand in their requests."""
        return LAYERS.index(self.parts[at].layer), self.indexes[at], max(self.parts[at].place, 0)

    def tokens_by_type(self) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for part in self.parts:
            totals[part.type if part.layer == "messages" else part.layer] += part.tokens
        return totals


def shared_length(one: list[Part] | list[int] | list[str], other: list[Part] | list[int] | list[str]) -> int:
    """How many items two lists have in common at their start."""
    # Comparing lists whole is many times quicker, and most pairs differ at most in their last few items.
    if one == other[: len(one)]:
        return len(one)
    nearly_all = max(0, min(len(one), len(other)) - 8)
    start = nearly_all if one[:nearly_all] == other[:nearly_all] else 0
    return next(compress(count(start), map(ne, one[start:], other[start:])), min(len(one), len(other)))


@lru_cache(4096)
def steady_hash(*names: object) -> int:
    """Python's own hash of text differs from process to process. That of integers, and of tuples of them, does not."""
    return int.from_bytes(blake2b(ascii(names).encode(), digest_size=7).digest())
