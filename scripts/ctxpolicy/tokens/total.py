"""A request's input tokens, with bounds, added up from the sizes of its blocks."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from math import floor
from typing import NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.request.blocks import LAYERS, THINKING_TYPES, Block, blocks_at, static_blocks
from ctxpolicy.tokens.content import CALL_TYPES
from ctxpolicy.tokens.layout import Layout
from ctxpolicy.tokens.tally import Tally

# Room for what the API adds or changes unseen. Errors rest on the low side.
_SHARE_BELOW, _TOKENS_BELOW = 0.03, 4
_SHARE_ABOVE, _TOKENS_ABOVE = 0.025, 1
# The same for the few blocks by which a request differs from its anchor, whose frames nothing averages out.
_ROOM_AT_ANCHOR = 24
_CLEARED = "This is the count before context editing clears any tool results."
_OVERHEAD = "overhead"
_KINDS = {
    **{name: name for name in ("text", "image", "document", "compaction")},
    **dict.fromkeys(CALL_TYPES, "tool_use"),
    **dict.fromkeys(THINKING_TYPES, "thinking"),
    "search_result": "document",
    "tool_addition": "tools",
    "tool_removal": "tools",
}


class Count(NamedTuple):
    """`high` is None where no bound exists, and `notes` then says why. `tier` is what made the figure."""

    tokens: int
    low: int
    high: int | None
    tier: str
    parts: dict[str, int]
    notes: tuple[str, ...] = ()

    def as_json(self) -> JsonObject:
        return {**self._asdict(), "notes": list(self.notes)}

    def corrected(self, tokens: int, low: int, high: int | None, tier: str) -> "Count":
        """A better figure for the same request. The parts keep their shares of it."""
        parts = {kind: part * tokens // max(1, self.tokens) for kind, part in self.parts.items()}
        if parts:
            parts[max(parts, key=parts.__getitem__)] += tokens - sum(parts.values())
        return Count(tokens, low, high, tier, parts, self.notes if high is None else ())


class Size(NamedTuple):
    """Of one block, or one stretch of the API's own text. `kind` is its key in `Count.parts`."""

    kind: str
    place: int
    tokens: int
    low: float
    high: float
    quick: bool
    unbounded: str


# The sizes of the tools and system prompt, or of one message.
Section = tuple[Size, ...]


class Anchor(NamedTuple):
    """An earlier request to the same model, and the prompt tokens that its usage gave."""

    prompt: "SizedPrompt"
    tokens: int


def section_of(layout: Layout, blocks: Iterable[Block]) -> Section:
    return tuple(
        _size(_kind_of(block), block.place, layout.block_tally(block)) for block in filter(layout.shows, blocks)
    )


def _size(kind: str, place: int, tally: Tally) -> Size:
    # The API's own text may come to less than nothing, where it corrects an earlier frame.
    tokens = round(tally.tokens) if kind == _OVERHEAD else max(0, round(tally.tokens))
    return Size(kind, place, tokens, tally.low, tally.high, tally.quick, tally.unbounded)


def _kind_of(block: Block) -> str:
    if block.layer != "messages":
        return block.layer
    return _KINDS.get(block.type) or ("tool_result" if block.type.endswith("_result") else "other")


class SizedPrompt:
    """`sections` are those of the tools and system prompt and then of each message, if the caller knows them."""

    def __init__(self, layout: Layout, sections: Iterable[Section] | None = None) -> None:
        self._layout = layout
        own_text = (*map(layout.lead_tally, LAYERS), layout.tail_tally())
        self._overhead = [_size(_OVERHEAD, place, tally) for place, tally in enumerate(own_text)]
        if sections is None:
            messages = layout.history.messages
            walks = (static_blocks(layout.request), *(blocks_at(messages, index) for index in range(len(messages))))
            sections = (section_of(layout, blocks) for blocks in walks)
        self._sections = list(sections)

    @property
    def tokens(self) -> int:
        """The count's own figure, for less work than its bounds take."""
        return sum(size.tokens for size in chain(self._overhead, *self._sections))

    def count(self, anchor: Anchor | None = None) -> Count:
        """An anchor is used where it tightens the bounds."""
        plain = self._plain_count()
        if anchor is None or not self._is_comparable(anchor.prompt):
            return plain
        added = self._total(self._sizes_not_in(anchor.prompt))
        removed = self._total(anchor.prompt._sizes_not_in(self))
        if added.unbounded or removed.unbounded:
            return plain
        (added_low, added_high), (removed_low, removed_high) = _bounds(added), _bounds(removed)
        tokens = max(0, anchor.tokens + round(added.tokens - removed.tokens))
        low = max(0, anchor.tokens + added_low - removed_high - _ROOM_AT_ANCHOR)
        high = anchor.tokens + added_high - removed_low + _ROOM_AT_ANCHOR
        is_tighter = plain.high is None or high - low < plain.high - plain.low
        return plain.corrected(tokens, low, high, "anchored") if is_tighter else plain

    def _plain_count(self) -> Count:
        sizes, may_clear = list(chain(self._overhead, *self._sections)), self._layout.history.clears_tool_uses
        if may_clear:
            # The API may clear these before the model sees them, so they prove nothing about overflow.
            sizes = [size._replace(low=0) if size.kind in ("tool_use", "tool_result") else size for size in sizes]
        parts: dict[str, int] = {}
        for size in sizes:
            parts[size.kind] = parts.get(size.kind, 0) + size.tokens
        total = self._total(sizes)
        low, high = _bounds(total)
        notes = tuple(filter(None, (total.unbounded, total.profile.note, _CLEARED if may_clear else "")))
        tier = "quick" if total.quick or total.meter.tier == "quick" else "exact"
        return Count(round(total.tokens), low, None if total.unbounded else high, tier, parts, notes)

    def _total(self, sizes: Iterable[Size]) -> Tally:
        total = self._layout.new_tally()
        for _, _, tokens, low, high, quick, unbounded in sizes:
            total.tokens += tokens
            total.low += low
            total.high += high
            total.quick = total.quick or quick
            total.unbounded = total.unbounded or unbounded
        return total

    def _is_comparable(self, other: "SizedPrompt") -> bool:
        """False where the server adds or takes out a different amount each time."""
        ours, theirs = self._layout, other._layout
        if any(side.history.clears_tool_uses or side.request.get("thread") for side in (ours, theirs)):
            return False
        return all(ours.request.get(key) == theirs.request.get(key) for key in ("mcp_servers", "container"))

    def _sizes_not_in(self, other: "SizedPrompt") -> Iterator[Size]:
        """Of the blocks that the other prompt does not show in the same place, markers aside."""
        yield from (size for size in self._overhead if size not in other._overhead)
        for number, (ours, theirs) in enumerate(zip_longest(self._sections, other._sections, fillvalue=())):
            if ours is not theirs:
                their_sizes = set(theirs)
                for size in ours:
                    if size not in their_sizes or self._unmarked(number, size) != other._unmarked(number, size):
                        yield size

    def _unmarked(self, section: int, size: Size) -> JsonObject:
        """The block that has this size, with a blank in place of its marker."""
        request = self._layout.request
        content = request["messages"][section - 1]["content"] if section else request[size.kind]
        block: JsonObject = {"type": "text", "text": content} if size.place < 0 else content[size.place]
        return block | {"cache_control": None}


def _bounds(total: Tally) -> tuple[int, int]:
    tokens, (down, up) = round(total.tokens), total.profile.doubt
    low = floor(total.low * down * (1 - _SHARE_BELOW)) - _TOKENS_BELOW
    high = round(total.high * up * (1 + _SHARE_ABOVE)) + _TOKENS_ABOVE
    return max(0, min(tokens, low)), max(tokens, high)
