"""What the cache would do with one prompt, and the entries that it then leaves."""

from bisect import bisect_left

from ctxpolicy.cache.outcome import falls_short
from ctxpolicy.cache.store import CacheStore, MarkedPrefix, Passed, bill
from ctxpolicy.core.usage import Tokens
from ctxpolicy.prompt.prompt import Prompt


class Prediction:
    """`tokens` is the bill that the store's entries lead to. Recorded usage outranks it, and corrects their sizes.

    Usage shows two sizes: where the read ends, and where the last write does.
    """

    def __init__(self, store: CacheStore, prompt: Prompt, minimum: int, time: float | None) -> None:
        self._store, self._keys, self._minimum, self._time = store, prompt.keys, minimum, time
        positions = self._positions = prompt.positions(prompt.markers)
        marked = [MarkedPrefix(bisect_left(positions, at), ttl, prompt.sizes[at]) for at, ttl in prompt.markers.items()]
        # An entry that exists was long enough, whatever the estimate says.
        hit, read, passed = store.lookup(self._key_at, marked, time)
        # The sizes from the hit on are counted from the entry's own, which usage may have shown.
        drift = read - prompt.sizes[positions[hit]] if hit >= 0 else 0
        self._hit = hit
        self._marked = [MarkedPrefix(at, ttl, size + drift if at >= hit else size) for at, ttl, size in marked]
        self._cacheable = [prefix for prefix in self._marked if prefix.tokens >= minimum]
        self.tokens = bill(self._cacheable, read, prompt.total + drift)
        # In parts: the longest readable prefix, and the longer entries in reach that could not be read.
        self.found_parts = positions[hit] + 1 if hit >= 0 else 0
        self.passed = [Passed(positions[position], entry, obstacle) for position, entry, obstacle in passed]

    @property
    def held_parts(self) -> int:
        """The longest prefix for which the cache had an entry, readable or not."""
        return self.passed[0].position + 1 if self.passed else self.found_parts

    def is_confirmed_by(self, recorded: Tokens) -> bool:
        """Whether the recorded read is the entry that was found, though its size may only have been estimated."""
        hit, read = self._hit, recorded.read
        if hit < 0 or not read:
            return False
        entry, last = self._store.entries[self._key_at(hit)], self._marked[-1]
        if _agree(read, entry.tokens):
            return True
        if entry.is_measured:
            return False
        if hit == last.position or not recorded.written:
            # A read that reaches the last marker leaves nothing to write, and no other does.
            return hit == last.position and not recorded.written
        if read > entry.tokens:
            # Unless the last marker comes next, this may be a longer entry from a request that the log lacks.
            return hit + 1 == last.position
        shorter = self._store.entry_before(self._key_at, hit)
        if shorter is None:
            return True
        if shorter.is_measured:
            return falls_short(shorter.tokens, read)
        return entry.tokens - read < read - shorter.tokens

    def commit(
        self, recorded: Tokens | None, is_confirmed: bool, readable: float | None
    ) -> tuple[int, int, int] | None:
        """Write the entries. Returns the parts, tokens and lifetime of the longest, if there is one."""
        store, written = self._store, self._as_recorded(recorded) if recorded else self._cacheable
        store.commit(self._key_at, written, self._hit, self._time, readable)
        if recorded and is_confirmed:
            store.measure(self._key_at(self._hit), recorded.read)
        if not written:
            return None
        position, ttl, tokens = written[-1]
        if recorded:
            store.measure(self._key_at(position), tokens)
        return self._positions[position] + 1, tokens, ttl

    def _key_at(self, position: int) -> int:
        return self._keys[self._positions[position]]

    def _as_recorded(self, recorded: Tokens) -> list[MarkedPrefix]:
        """The last marked prefix ends where usage says that the cache does, and the others are scaled with it."""
        cached = recorded.read + recorded.written
        if not self._marked or not cached:
            return []
        estimate = max(self._marked[-1].tokens, 1)
        scaled = [MarkedPrefix(at, ttl, size * cached // estimate) for at, ttl, size in self._marked]
        if recorded.written and len(scaled) > 1:
            nearest = min(scaled, key=lambda prefix: abs(prefix.tokens - recorded.read))
            if nearest is not scaled[-1] and _agree(nearest.tokens, recorded.read):
                scaled[scaled.index(nearest)] = nearest._replace(tokens=recorded.read)
        return [prefix for prefix in scaled if prefix.tokens >= self._minimum or prefix.tokens == cached]


def _agree(one: int, other: int) -> bool:
    return not falls_short(min(one, other), max(one, other))
