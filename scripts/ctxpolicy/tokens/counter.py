"""A request's input tokens, with bounds."""

from collections.abc import Collection, Iterable
from functools import partial
from math import floor
from typing import NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import Model
from ctxpolicy.request.blocks import LAYERS, Block, prompt_blocks
from ctxpolicy.tokens.frames import profile_of
from ctxpolicy.tokens.layout import Layout
from ctxpolicy.tokens.tally import Tally
from ctxpolicy.tokens.text import TextMeter, Tier

# Room for what the API adds or changes unseen, as a share of the count and in tokens. Errors rest on the low side.
_ROOM_BELOW = (0.03, 4)
_ROOM_ABOVE = (0.025, 1)
# The same for the few blocks by which a request differs from its anchor, whose frames nothing averages out.
_ROOM_AT_ANCHOR = 24
_CLEARED = "This is the count before context editing clears any tool results."
_KINDS = {
    "text": "text",
    "tool_use": "tool_use",
    "server_tool_use": "tool_use",
    "mcp_tool_use": "tool_use",
    "thinking": "thinking",
    "redacted_thinking": "thinking",
    "image": "image",
    "document": "document",
    "search_result": "document",
    "compaction": "compaction",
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


class Anchor(NamedTuple):
    """An earlier request to the same model, and the prompt tokens that its usage gave."""

    request: JsonObject
    tokens: int
    betas: Collection[str] | None = None


class Piece(NamedTuple):
    """`block` is None for the API's own text."""

    block: Block | None
    tally: Tally

    @property
    def tokens(self) -> int:
        return max(0, round(self.tally.tokens)) if self.block else round(self.tally.tokens)


class TokenCounter:
    """Keep one for a whole run: it remembers the size of each distinct text."""

    def __init__(self, tier: Tier = "auto") -> None:
        self.meter = TextMeter(tier)

    def text(self, text: str, model: Model) -> int:
        return self.meter.measure(text, profile_of(model).tokenizer)[0]

    def layout(self, request: JsonObject, model: Model, betas: Collection[str] | None = None) -> Layout:
        return Layout(request, model, betas, partial(Tally, self.meter, profile_of(model)))

    def count(
        self, request: JsonObject, model: Model, betas: Collection[str] | None = None, anchor: Anchor | None = None
    ) -> Count:
        """`betas` is None where the headers were not recorded. An anchor is used where it tightens the bounds."""
        layout = self.layout(request, model, betas)
        found = pieces(layout)
        plain = add_up(layout, found)
        if anchor is None:
            return plain
        earlier = self.layout(anchor.request, model, anchor.betas)
        if not _comparable(layout, earlier):
            return plain
        added, removed = (_total(layout, side) for side in _difference(found, pieces(earlier)))
        if added.unbounded or removed.unbounded:
            return plain
        (added_low, added_high), (removed_low, removed_high) = _bounds(added), _bounds(removed)
        tokens = max(0, anchor.tokens + round(added.tokens - removed.tokens))
        low = max(0, anchor.tokens + added_low - removed_high - _ROOM_AT_ANCHOR)
        high = anchor.tokens + added_high - removed_low + _ROOM_AT_ANCHOR
        is_tighter = plain.high is None or high - low < plain.high - plain.low
        return plain.corrected(tokens, low, high, "anchored") if is_tighter else plain


def kind_of(block: Block) -> str:
    """The key of `Count.parts` that a block falls under."""
    if block.layer != "messages":
        return block.layer
    return _KINDS.get(block.type) or ("tool_result" if block.type.endswith("_result") else "other")


def pieces(layout: Layout) -> list[Piece]:
    """The API's own text, then each block that the model is shown."""
    own = [Piece(None, tally) for tally in (*map(layout.lead_tally, LAYERS), layout.tail_tally())]
    shown = filter(layout.shows, prompt_blocks(layout.request))
    return own + [Piece(block, layout.block_tally(block)) for block in shown]


def add_up(layout: Layout, found: list[Piece]) -> Count:
    parts: dict[str, int] = {}
    for piece in found:
        kind = kind_of(piece.block) if piece.block else "overhead"
        parts[kind] = parts.get(kind, 0) + piece.tokens
        if layout.history.clears_tool_uses and kind in ("tool_use", "tool_result"):
            # The API may clear these before the model sees them, so they prove nothing about overflow.
            piece.tally.low = 0
    total = _total(layout, found)
    low, high = _bounds(total)
    notes = (total.unbounded, total.profile.note, _CLEARED if layout.history.clears_tool_uses else "")
    tier = "quick" if total.quick or total.meter.tier == "quick" else "exact"
    return Count(round(total.tokens), low, None if total.unbounded else high, tier, parts, tuple(filter(None, notes)))


def _total(layout: Layout, found: Iterable[Piece]) -> Tally:
    total = layout.new_tally()
    for piece in found:
        total.add(piece.tokens, piece.tally.low, piece.tally.high)
        total.quick |= piece.tally.quick
        total.unbounded = total.unbounded or piece.tally.unbounded
    return total


def _bounds(total: Tally) -> tuple[int, int]:
    tokens, (down, up) = round(total.tokens), total.profile.doubt
    low = floor(total.low * down * (1 - _ROOM_BELOW[0])) - _ROOM_BELOW[1]
    high = round(total.high * up * (1 + _ROOM_ABOVE[0])) + _ROOM_ABOVE[1]
    return max(0, min(tokens, low)), max(tokens, high)


def _comparable(layout: Layout, earlier: Layout) -> bool:
    """False where the server adds or takes out a different amount each time."""
    if any(side.history.clears_tool_uses or side.request.get("thread") for side in (layout, earlier)):
        return False
    return all(layout.request.get(key) == earlier.request.get(key) for key in ("mcp_servers", "container"))


def _difference(new: list[Piece], old: list[Piece]) -> tuple[list[Piece], list[Piece]]:
    """The pieces that only the first has, and those that only the second has. Blocks are matched by their path."""
    unmatched = {piece.block.path if piece.block else place: piece for place, piece in enumerate(old)}
    added = []
    for place, piece in enumerate(new):
        key = piece.block.path if piece.block else place
        if key in unmatched and _same(piece, unmatched[key]):
            del unmatched[key]
        else:
            added.append(piece)
    return added, list(unmatched.values())


def _same(first: Piece, second: Piece) -> bool:
    if first.tally.span != second.tally.span:
        return False
    if first.block is None or second.block is None:
        return True
    unmarked = {"cache_control": None}
    return first.block.value | unmarked == second.block.value | unmarked
