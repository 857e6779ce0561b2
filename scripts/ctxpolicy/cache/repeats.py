"""Every prefix that was sent lately, marked or not: what the cache would hold if each block had a marker."""

from bisect import bisect_left
from itertools import repeat
from math import inf
from typing import NamedTuple

from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import TTL_5M

PREFIXES_KEPT = 50_000


class Repeat(NamedTuple):
    """The first `parts` of a prompt were sent before. `is_whole` if they were all of that earlier prompt.

    `scale` turns estimated sizes into those recorded for the earlier request, so that a whole repeat is exact.
    """

    parts: int = 0
    scale: float = 1.0
    is_whole: bool = False

    def tokens(self, prompt: Prompt) -> int:
        return round(prompt.sizes[self.parts - 1] * self.scale) if self.parts else 0


class _Sending(NamedTuple):
    readable: float
    expires: float
    parts: int
    scale: float


class Repeats:
    """A time of None is unknown, as in the store. The older half is forgotten when room runs out."""

    def __init__(self, capacity: int = PREFIXES_KEPT) -> None:
        self._capacity = capacity
        self._recent: dict[int, _Sending] = {}
        self._older: dict[int, _Sending] = {}

    @property
    def is_empty(self) -> bool:
        return not self._recent

    def longest(self, prompt: Prompt, now: float | None, answered_parts: int) -> Repeat:
        """The longest prefix that a marker in the right place would have made readable.

        The first `answered_parts` are known to have had their reply, however close together the log's times are.
        """
        parts = self._readable_parts(prompt.keys, now, answered_parts)
        while parts and not prompt.parts[parts - 1].markable:
            parts -= 1
        sending = self._find(prompt.keys[parts - 1]) if parts else None
        return Repeat(parts, sending.scale, sending.parts == parts) if sending else Repeat()

    def add(self, prompt: Prompt, scale: float, now: float | None, readable: float | None) -> None:
        """An unmarked block is given the lifetime of the prompt's last marker, or else the default."""
        keys = prompt.keys
        expires = inf if now is None else now + next(reversed(prompt.markers.values()), TTL_5M)
        ready = -inf if now is None or readable is None else readable
        known = self._readable_parts(keys, now)
        first_new = self._find(keys[known]) if known < len(keys) else None
        if first_new and now is not None and now <= first_new.expires:
            # Of several requests sent at once, the first to be answered makes what they share readable.
            ready = min(ready, first_new.readable)
        if len(self._recent) >= self._capacity:
            self._older, self._recent = self._recent, {}
        self._recent.update(zip(keys[:known], repeat(_Sending(-inf, expires, len(keys), scale))))
        self._recent.update(zip(keys[known:], repeat(_Sending(ready, expires, len(keys), scale))))

    def _find(self, key: int) -> _Sending | None:
        return self._recent.get(key) or self._older.get(key)

    def _readable_parts(self, keys: list[int], now: float | None, answered_parts: int = 0) -> int:
        """Found by halving, since whoever sent a prefix sent every shorter one too."""

        def is_out_of_reach(at: int) -> bool:
            sending = self._find(keys[at])
            if sending is None or now is None:
                return sending is None
            return now > sending.expires or (now < sending.readable and at >= answered_parts)

        return bisect_left(range(len(keys)), True, key=is_out_of_reach)
