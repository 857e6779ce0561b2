"""A request's input tokens, with bounds."""

from collections.abc import Collection, Iterator
from functools import partial
from math import ceil, floor
from typing import NamedTuple

from ctxpolicy.blocks import Block, prompt_blocks
from ctxpolicy.facts import Model
from ctxpolicy.jsonvalue import JsonObject
from ctxpolicy.tokens.frames import profile_of
from ctxpolicy.tokens.layout import LAYERS, Layout
from ctxpolicy.tokens.tally import Tally
from ctxpolicy.tokens.text import TextMeter, Tier

# Room for what the API adds or changes unseen, as a share of the count and in tokens.
_MARGIN = (0.02, 4)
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


class TokenCounter:
    """Keep one for a whole run: it remembers the size of each distinct text."""

    def __init__(self, tier: Tier = "auto") -> None:
        self.meter = TextMeter(tier)

    def text(self, text: str, model: Model) -> int:
        return self.meter.measure(text, profile_of(model).tokenizer)[0]

    def layout(self, request: JsonObject, model: Model, betas: Collection[str] | None = None) -> Layout:
        return Layout(request, model, betas, partial(Tally, self.meter, profile_of(model)))

    def count(self, request: JsonObject, model: Model, betas: Collection[str] | None = None) -> Count:
        """`betas` is None where the headers were not recorded."""
        return add_up(self.layout(request, model, betas))


def add_up(layout: Layout) -> Count:
    parts: dict[str, int] = {}
    total = layout.new_tally()
    clears = "clear_tool_uses" in layout.history.edits
    for kind, tokens, tally in _pieces(layout):
        parts[kind] = parts.get(kind, 0) + tokens
        # The API may clear these before the model sees them, so they prove nothing about overflow.
        total.add(tokens, 0 if clears and kind in ("tool_use", "tool_result") else tally.low, tally.high)
        total.quick |= tally.quick
        total.unbounded = total.unbounded or tally.unbounded
    tokens, (down, up), (share, margin) = round(total.tokens), total.profile.doubt, _MARGIN
    low = max(0, min(tokens, floor(total.low * down * (1 - share)) - margin))
    high = None if total.unbounded else max(tokens, ceil(total.high * up * (1 + share)) + margin)
    cleared = "This is the count before context editing clears any tool results." if clears else ""
    notes = tuple(filter(None, (total.unbounded, total.profile.note, cleared)))
    return Count(tokens, low, high, "quick" if total.quick or total.meter.tier == "quick" else "exact", parts, notes)


def _pieces(layout: Layout) -> Iterator[tuple[str, int, Tally]]:
    for block in filter(layout.shows, prompt_blocks(layout.request)):
        tally = layout.block_tally(block)
        yield kind_of(block), max(0, round(tally.tokens)), tally
    for tally in (*map(layout.lead_tally, LAYERS), layout.tail_tally()):
        yield "overhead", round(tally.tokens), tally


def kind_of(block: Block) -> str:
    if block.layer != "messages":
        return block.layer
    return _KINDS.get(block.type) or ("tool_result" if block.type.endswith("_result") else "other")
