"""A request as the cache sees it: parts in order, running keys, and breakpoints."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, compress, count
from operator import itemgetter

from ctxpolicy.cache.store import Breakpoint
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object
from ctxpolicy.prompt.parts import PLAIN_STRING, Part
from ctxpolicy.request.blocks import LAYERS
from ctxpolicy.request.markers import TTL_1H, TTL_5M

# Settings that enter the prompt before the system text. All others enter before the messages.
SYSTEM_SETTINGS = ("speed", "citations")
_RUNS = ("tool_use", "tool_result")
digest_of, tokens_of, type_of, ttl_of = (
    itemgetter(Part._fields.index(name)) for name in ("digest", "tokens", "type", "ttl")
)


@dataclass(eq=False)
class Prompt:
    """`indexes` gives each part's message, or -1. `settings` maps a name to its digest and its place in the request.

    `leads` are the tokens of the API's own text before each layer and `tail` those after the last. `opening` is the
    digest of the first message's first block, even if a summary hides it, and `deferred` those of deferred tools.
    """

    scope: Hashable
    model: str
    parts: list[Part]
    indexes: list[int]
    settings: dict[str, tuple[int, str]]
    leads: tuple[int, ...]
    tail: int
    automatic_ttl: int
    opening: int
    deferred: frozenset[int]

    @cached_property
    def static(self) -> int:
        """How many parts come before the messages."""
        return bisect_left(self.indexes, 0)

    @cached_property
    def tools(self) -> int:
        return bisect_left(self.parts, True, hi=self.static, key=lambda part: part.layer != "tools")

    @cached_property
    def digests(self) -> list[int]:
        return list(map(digest_of, self.parts))

    @cached_property
    def types(self) -> list[str]:
        return list(map(type_of, self.parts))

    @cached_property
    def keys(self) -> list[int]:
        """For each part, a hash of everything up to it that the cache is keyed on."""
        early = [digest for name, (digest, _) in sorted(self.settings.items()) if name in SYSTEM_SETTINGS]
        late = sorted((name, digest) for name, (digest, _) in self.settings.items())
        salts = ((0, (self.scope, self.model)), (self.tools, tuple(early)), (self.static, tuple(late)))
        salted = self.digests.copy()
        for start, salt in salts:
            if start < len(salted):
                salted[start] = hash((salted[start], salt))
        return list(accumulate(salted, lambda key, digest: hash((key, digest))))

    @cached_property
    def sizes(self) -> list[int]:
        """For each part, the tokens up to and including it."""
        tokens = list(map(tokens_of, self.parts))
        for start, lead in zip((0, self.tools, self.static), self.leads, strict=True):
            if start < len(tokens):
                tokens[start] += lead
        return list(accumulate(tokens))

    @property
    def total(self) -> int:
        return (self.sizes[-1] if self.parts else 0) + self.tail

    @cached_property
    def markers(self) -> dict[int, int]:
        """Lifetimes by part, in order."""
        marked = {at: self.parts[at].ttl for at in compress(count(), map(ttl_of, self.parts))}
        if self.automatic_ttl:
            last = next((at for at in reversed(range(len(self.parts))) if self.parts[at].markable), None)
            if last is not None:
                marked.setdefault(last, self.automatic_ttl)
        return dict(sorted(marked.items()))

    def positions(self, markers: dict[int, int]) -> list[int]:
        """The part that each lookback position ends with. A run of calls, or of results, is one position."""
        types = self.types
        following = zip(count(), types, [*types[1:], ""], strict=False)
        return [at for at, kind, then in following if kind != then or kind not in _RUNS or at in markers]

    def breakpoints(self, positions: list[int], markers: dict[int, int]) -> list[Breakpoint]:
        return [Breakpoint(bisect_left(positions, at), ttl, self.sizes[at]) for at, ttl in markers.items()]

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
        return LAYERS.index(self.parts[at].layer), self.indexes[at], max(self.parts[at].place, 0)

    def tokens_by_type(self) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for part in self.parts:
            totals[part.type if part.layer == "messages" else part.layer] += part.tokens
        return totals


def lifetime_name(ttl: int) -> str:
    return {TTL_5M: "5 minutes", TTL_1H: "1 hour"}[ttl]
