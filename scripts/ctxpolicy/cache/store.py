"""The prompt cache itself: entries, lookback, lifetimes and billing. It knows nothing of requests."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from math import inf
from typing import NamedTuple

from ctxpolicy.core.recent import Recent
from ctxpolicy.core.usage import Tokens
from ctxpolicy.request.markers import TTL_1H, TTL_5M

LOOKBACK = 20
ENTRIES_KEPT = 150_000


class MarkedPrefix(NamedTuple):
    """`tokens` is the size of the prefix that ends at `position`."""

    position: int
    ttl: int
    tokens: int


@dataclass(slots=True)
class Entry:
    """`is_measured` once usage has shown its size, which no estimate then replaces."""

    tokens: int
    ttl: int
    readable: float
    expires: float
    is_measured: bool = False


class Obstacle(IntEnum):
    """Why an entry could not be read, in order of precedence as a cause."""

    # It lives five minutes, and a later marker asks for an hour.
    LIFETIME = auto()
    EXPIRED = auto()
    PENDING = auto()


class Passed(NamedTuple):
    position: int
    entry: Entry
    obstacle: Obstacle


class Lookup(NamedTuple):
    """The longest readable prefix (position -1 if none), and the longer ones in reach that could not be read."""

    position: int = -1
    tokens: int = 0
    passed: tuple[Passed, ...] = ()


# What a replay passes for a `MarkedPrefix`, since a plain tuple is made several times faster.
Point = tuple[int, int, int]
KeyAt = Callable[[int], Hashable]


class CacheStore:
    """`key_at(position)` must identify the whole prefix up to there, with its model and workspace.

    A time of None is unknown: nothing expires and nothing is pending. Expired entries stay until room is needed,
    because they explain misses. The store takes no lock.
    """

    def __init__(self, capacity: int = ENTRIES_KEPT) -> None:
        self.entries: Recent[Hashable, Entry] = Recent(capacity, last_use=lambda entry: entry.expires)

    def lookup(self, key_at: KeyAt, markers: Sequence[Point], now: float | None) -> Lookup:
        """What a request would read. Changes nothing."""
        find = self.entries.get
        passed = []
        last_1h, tried = -1, inf
        for end, ttl, _ in markers:
            if ttl == TTL_1H:
                last_1h = end
        for end, _, _ in reversed(markers):
            for position in range(end, end - LOOKBACK if end >= LOOKBACK else -1, -1):
                entry = find(key_at(position))
                if entry is None or position >= tried:
                    continue
                if now is not None and not entry.readable <= now <= entry.expires:
                    passed.append(
                        Passed(position, entry, Obstacle.EXPIRED if now > entry.expires else Obstacle.PENDING)
                    )
                elif entry.ttl == TTL_5M and position < last_1h:
                    passed.append(Passed(position, entry, Obstacle.LIFETIME))
                else:
                    return Lookup(position, entry.tokens, tuple(passed))
            tried = end - LOOKBACK + 1
        return Lookup(passed=tuple(passed))

    def commit(
        self, key_at: KeyAt, markers: Sequence[Point], hit: int, now: float | None, readable: float | None
    ) -> None:
        """Renew the entry read at position `hit`, and write or renew one at each marker."""
        entries = self.entries
        start, ready = (inf, -inf) if now is None else (now, now if readable is None else readable)
        read = entries.get(key_at(hit)) if hit >= 0 else None
        if read and read.expires < start + read.ttl:
            read.expires = start + read.ttl
        for position, ttl, tokens in markers:
            key = key_at(position)
            entry = entries.get(key)
            if entry is None or (now is not None and now > entry.expires):
                # No write is billed before the hit, so a longer life than the hit's is not counted on.
                life = min(ttl, read.ttl) if read and position < hit else ttl
                if entry and entry.is_measured:
                    entries[key] = Entry(entry.tokens, life, ready, start + life, is_measured=True)
                else:
                    entries[key] = Entry(tokens, life, ready, start + life)
                continue
            if position > hit:
                entry.ttl = max(entry.ttl, ttl)
            if not entry.is_measured:
                entry.tokens = tokens
            entry.readable = min(entry.readable, ready)
            entry.expires = max(entry.expires, start + entry.ttl)
        entries.trim()

    def measure(self, key: Hashable, tokens: int) -> None:
        """Usage has shown the size of this entry."""
        if entry := self.entries.get(key):
            entry.tokens, entry.is_measured = tokens, True

    def entry_before(self, key_at: KeyAt, position: int) -> Entry | None:
        """The entry of the next shorter prefix, readable or not."""
        return next(filter(None, (self.entries.get(key_at(at)) for at in reversed(range(position)))), None)

    def renew(self, key_at: KeyAt, markers: Sequence[Point], last_read: float) -> None:
        """Entries that are read often enough to live until `last_read`."""
        for entry in filter(None, (self.entries.get(key_at(position)) for position, _, _ in markers)):
            entry.expires = max(entry.expires, last_read + entry.ttl)


def bill(markers: Sequence[Point], read: int, total: int) -> Tokens:
    """Read up to the hit, a one-hour write to the last such marker, a five-minute write to the last of all."""
    long_end = end = read
    for _, ttl, tokens in markers:
        if tokens > end:
            end = tokens
        if ttl == TTL_1H:
            long_end = end
    return Tokens(total - end if total > end else 0, read, end - long_end, long_end - read)
