"""The input bill by the documented cache rules. It imports nothing of ours, so it can judge the guard.

Requests come one at a time, and hold only tools, text, tool calls and their results.
"""

import json
from itertools import accumulate
from typing import NamedTuple

FIVE_MINUTES, ONE_HOUR = 300, 3600
POSITIONS_TRIED, MOST_MARKERS = 20, 4


class Terms(NamedTuple):
    usd_a_million: float
    read_share: float
    minimum: int


MODELS = {
    "claude-sonnet-5-5": Terms(2, 0.05, 512),
    "claude-opus-5-5": Terms(4, 0.05, 512),
    "claude-sonnet-5": Terms(2, 0.1, 1024),
}


class BadRequestError(Exception):
    pass


class Charge(NamedTuple):
    read: int
    written_1h: int
    written_5m: int
    uncached: int

    def usd(self, model):
        terms = MODELS[model]
        weighted = self.read * terms.read_share + self.written_1h * 2 + self.written_5m * 1.25 + self.uncached
        return weighted * terms.usd_a_million / 1e6


def blocks_of(request):
    """Who says it, the block without its marker, and the marker, in the order that the model reads them."""
    sections = [("tools", request.get("tools", [])), ("system", request.get("system", []))]
    for speaker, content in sections + [(each["role"], each["content"]) for each in request["messages"]]:
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            yield speaker, {name: block[name] for name in sorted(block.keys() - {"cache_control"})}, _lifetime(block)


def _lifetime(holder):
    marker = holder.get("cache_control")
    return marker and {"5m": FIVE_MINUTES, "1h": ONE_HOUR}[marker.get("ttl", "5m")]


def _markers(request, blocks):
    """Lifetimes by the index of the block."""
    markers = {index: lifetime for index, (_, _, lifetime) in enumerate(blocks) if lifetime}
    if (automatic := _lifetime(request)) and markers.setdefault(len(blocks) - 1, automatic) != automatic:
        raise BadRequestError("the last block is marked with another lifetime")
    lifetimes = list(markers.values())
    if len(lifetimes) > MOST_MARKERS:
        raise BadRequestError("too many markers")
    if lifetimes != sorted(lifetimes, reverse=True):
        raise BadRequestError("a one-hour marker follows a five-minute one")
    return markers


def _reach(blocks, marker):
    """The blocks at which a marker looks for an entry, nearest first. A run of calls or results is one position."""
    tried = 0
    for index in range(marker, -1, -1):
        kind = blocks[index][1].get("type")
        is_same_run = index < marker and kind in ("tool_use", "tool_result") and kind == blocks[index + 1][1]["type"]
        tried += not is_same_run
        if tried > POSITIONS_TRIED:
            return
        yield index


def tokens_in(block):
    return len(block.get("text") or json.dumps(block)) * 2 // 7


class Biller:
    def __init__(self, count=tokens_in):
        self._count = count
        # For each prefix, when it was last used and its lifetime.
        self._entries = {}

    def charge(self, request, now):
        blocks, model = list(blocks_of(request)), request["model"]
        if request["max_tokens"] == 0 and request.get("stream"):
            raise BadRequestError("a request for no reply cannot be streamed")
        sizes = list(accumulate(self._count(block) for _, block, _ in blocks))
        shown = (json.dumps([speaker, block]) for speaker, block, _ in blocks)
        prefixes = list(accumulate(shown, lambda before, block: hash((before, block)), initial=model))[1:]
        markers = {at: life for at, life in _markers(request, blocks).items() if sizes[at] >= MODELS[model].minimum}
        last_long = max((at for at, lifetime in markers.items() if lifetime == ONE_HOUR), default=-1)

        hits = set()
        for marker in markers:
            hit = next((at for at in _reach(blocks, marker) if self._is_alive(prefixes[at], now)), None)
            # A five-minute hit does not count if a later one-hour marker misses.
            if hit is not None and (hit >= last_long or self._entries[prefixes[hit]][1] == ONE_HOUR):
                hits.add(hit)
        last_hit = max(hits, default=-1)
        for at in hits:
            self._entries[prefixes[at]] = (now, self._entries[prefixes[at]][1])
        for at in markers.keys() - hits:
            # The documents are silent on a marker inside what was read. It paid for no hour, so it gets none.
            self._entries[prefixes[at]] = (now, markers[at] if at > last_hit else FIVE_MINUTES)

        ends = accumulate((last_hit, last_long, max(markers, default=-1)), max)
        read, long, marked = (sizes[at] if at >= 0 else 0 for at in ends)
        return Charge(read, long - read, marked - long, sizes[-1] - marked)

    def _is_alive(self, prefix, now):
        used, lifetime = self._entries.get(prefix, (now, 0))
        return now - used < lifetime
