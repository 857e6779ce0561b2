"""Gives a step the places of its prompt where a marker could go, and the size of each prefix that ends there."""

from bisect import bisect_left
from collections import ChainMap
from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ctxpolicy.cache.outcome import falls_short
from ctxpolicy.cache.store import LOOKBACK
from ctxpolicy.policy.apply import locate
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.tuning.steps import SPOTS, UNMARKED, Step

_ROUNDING_TOKENS = 2


class _Slot(NamedTuple):
    """A part that can carry a marker, as `locate` takes it."""

    layer: str
    number: int
    role: str


@dataclass(slots=True)
class Prefixes:
    """The prefixes of one log, by their keys."""

    # A prefix keeps the size that it was first given, or a read would differ from the write before it.
    sizes: MutableMapping[int, int] = field(default_factory=dict)
    # The conversation in which each was first sent.
    holders: MutableMapping[int, str] = field(default_factory=dict)

    def branch(self) -> "Prefixes":
        """For another version of the same log: it knows these prefixes, and keeps its own to itself."""
        return Prefixes(ChainMap({}, self.sizes), ChainMap({}, self.holders))

    def place(self, step: Step, prompt: Prompt, cached: int) -> None:
        """`cached` is the recorded size of the prefix at the request's own last marker, or 0."""
        step.has_prompt = True
        scale, known = step.total / max(prompt.total, 1), self.sizes
        markable = [at for at, part in enumerate(prompt.parts) if part.markable]
        slots = [_slot(prompt, at) for at in markable]
        found = {spot: markable[slot] for spot in SPOTS if (slot := locate(slots, *spot)) is not None}
        positions = prompt.positions({})
        if cached and prompt.markers:
            known.setdefault(prompt.keys[max(prompt.markers)], cached)
        # The position of each part that is or may be marked.
        ends = {}
        for at in {*found.values(), *prompt.markers}:
            known.setdefault(prompt.keys[at], round(prompt.sizes[at] * scale))
            # A marker inside a run of calls or results is never found again once it has moved on.
            if positions[end := bisect_left(positions, at)] == at:
                ends[at] = end
        sizes: dict[int, int] = {}
        step.keys, step.sizes = {}, sizes
        in_reach = {position for end in ends.values() for position in range(max(0, end - LOOKBACK + 1), end + 1)}
        for position in in_reach:
            if (size := known.get(key := prompt.keys[positions[position]])) is not None:
                if size > step.total:
                    # The server has since cleared a part of it.
                    size = known[key] = round(prompt.sizes[positions[position]] * scale)
                step.keys[position], sizes[position] = key, size
        step.spots = {spot: ends[at] for spot, at in found.items() if at in ends}
        if ends.keys() >= prompt.markers.keys():
            step.own = {ends[at]: ttl for at, ttl in prompt.markers.items()} or UNMARKED
        step.static = round(prompt.sizes[prompt.static - 1] * scale) if prompt.static else 0
        if step.warm and step.own:
            step.warm_at = next((at for at in step.own if not falls_short(sizes[at], step.warm)), max(step.own))
        self._note_seen(step, prompt, positions, scale)

    def _note_seen(self, step: Step, prompt: Prompt, positions: Sequence[int], scale: float) -> None:
        """Find the longest prefix sent before. It may end at any block, since an edited policy may mark any."""
        holders, at = self.holders, len(prompt.keys) - 1
        while at >= 0 and prompt.keys[at] not in holders:
            holders[prompt.keys[at]] = step.conversation
            at -= 1
        if at < 0:
            return
        estimate = round(prompt.sizes[at] * scale)
        step.seen = max([estimate, *(step.sizes[each] for each in step.keys if positions[each] <= at)])
        if estimate > step.shared + _ROUNDING_TOKENS:
            step.seen_in = holders[prompt.keys[at]]


def _slot(prompt: Prompt, at: int) -> _Slot:
    part = prompt.parts[at]
    return _Slot(part.layer, max(part.place, 0), part.role)
