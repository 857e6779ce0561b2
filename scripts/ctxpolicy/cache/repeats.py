"""Every prefix that was sent lately, marked or not: what the cache would hold if each block had a marker."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import repeat
from math import inf
from typing import NamedTuple

from ctxpolicy.core.recent import Recent
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import TTL_5M

PREFIXES_KEPT = 100_000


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
    number: int
    readable: float
    expires: float
    parts: int
    scale: float


class Repeats:
    """A time of None is unknown, as in the store."""

    def __init__(self, capacity: int = PREFIXES_KEPT) -> None:
        self._sendings: Recent[int, _Sending] = Recent(capacity, last_use=lambda sending: sending.number)
        self.requests = 0

    def longest(self, prompt: Prompt, now: float | None, answered_parts: int) -> Repeat:
        """The longest prefix that a marker in the right place would have made readable.

        The first `answered_parts` are known to have had their reply, however close together the log's times are.
        """
        parts = self._readable_parts(prompt.keys, now, answered_parts)
        while parts and not prompt.parts[parts - 1].markable:
            parts -= 1
        sending = self._sendings.get(prompt.keys[parts - 1]) if parts else None
        return Repeat(parts, sending.scale, sending.parts == parts) if sending else Repeat()

    def add(self, prompt: Prompt, scale: float, now: float | None, readable: float | None) -> None:
        """An unmarked block is given the lifetime of the prompt's last marker, or else the default."""
        keys = prompt.keys
        expires = inf if now is None else now + next(reversed(prompt.markers.values()), TTL_5M)
        ready = -inf if now is None or readable is None else readable
        known = self._readable_parts(keys, now)
        first_new = self._sendings.get(keys[known]) if known < len(keys) else None
        if first_new and now is not None and now <= first_new.expires:
            # Of several requests sent at once, the first to be answered makes what they share readable.
            ready = min(ready, first_new.readable)
        self.requests += 1
        again = _Sending(self.requests, -inf, expires, len(keys), scale)
        self._sendings.update(zip(keys[:known], repeat(again)))
        self._sendings.update(zip(keys[known:], repeat(_Sending(self.requests, ready, expires, len(keys), scale))))
        self._sendings.trim()

    def _readable_parts(self, keys: Sequence[int], now: float | None, answered_parts: int = 0) -> int:
        """Found by halving, since whoever sent a prefix sent every shorter one too."""

        def is_out_of_reach(at: int) -> bool:
            sending = self._sendings.get(keys[at])
            if sending is None or now is None:
                return sending is None
            return now > sending.expires or (now < sending.readable and at >= answered_parts)

        return bisect_left(range(len(keys)), True, key=is_out_of_reach)
