"""Squares the sizes of cache entries with recorded usage, which shows two: where the read and the last write end."""

from ctxpolicy.cache.outcome import falls_short
from ctxpolicy.cache.store import Breakpoint, CacheStore, KeyAt
from ctxpolicy.core.usage import Tokens


def read_ends_at(hit: int, points: list[Breakpoint], recorded: Tokens, store: CacheStore, key_at: KeyAt) -> bool:
    """Whether the recorded read is the entry at position `hit`, though its size may only have been estimated."""
    if hit < 0 or not recorded.read:
        return False
    entry, read, last = store.entries[key_at(hit)], recorded.read, points[-1]
    if _agree(read, entry.tokens):
        return True
    if entry.is_measured:
        return False
    if hit == last.position or not recorded.written:
        # A read that reaches the last breakpoint leaves nothing to write, and no other does.
        return hit == last.position and not recorded.written
    if read > entry.tokens:
        # Unless the last breakpoint comes next, this may be a longer entry from a request that the log lacks.
        return hit + 1 == last.position
    shorter = store.entry_before(key_at, hit)
    if shorter is None:
        return True
    if shorter.is_measured:
        return falls_short(shorter.tokens, read)
    return entry.tokens - read < read - shorter.tokens


def as_recorded(points: list[Breakpoint], recorded: Tokens, minimum: int) -> list[Breakpoint]:
    """The last breakpoint ends where usage says that the cache does, and the others are scaled with it."""
    cached = recorded.read + recorded.written
    if not points or not cached:
        return []
    scaled = [point._replace(tokens=point.tokens * cached // max(points[-1].tokens, 1)) for point in points]
    nearest = min(scaled, key=lambda point: abs(point.tokens - recorded.read))
    if recorded.written and _agree(nearest.tokens, recorded.read):
        scaled[scaled.index(nearest)] = nearest._replace(tokens=recorded.read if nearest is not scaled[-1] else cached)
    return [point for point in scaled if point.tokens >= minimum or point.tokens == cached]


def _agree(one: int, other: int) -> bool:
    return not falls_short(min(one, other), max(one, other))
