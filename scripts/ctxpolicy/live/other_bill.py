"""The bill that is not sent: that of the requests as written or, in shadow, of the requests as we would change them."""

from bisect import bisect_left
from typing import NamedTuple

from ctxpolicy.cache.store import ENTRIES_KEPT, CacheStore, MarkedPrefix, bill
from ctxpolicy.core.usage import Tokens
from ctxpolicy.prompt.prompt import Prompt


class Call(NamedTuple):
    """`scale` turns the prompt's estimated sizes into the API's own, which the real call's usage showed."""

    prompt: Prompt
    scale: float
    minimum: int
    time: float
    readable: float | None


class OtherBill:
    """A cache of its own, which sees only those other requests. It takes no lock."""

    def __init__(self, room: float = 1) -> None:
        self._store = CacheStore(int(ENTRIES_KEPT * room))

    def charge(self, call: Call, written_elsewhere: int = 0, kept_alive_until: float | None = None) -> Tokens:
        """`written_elsewhere` tokens at the prompt's start are in the cache through requests that we did not see."""
        prompt, time = call.prompt, call.time
        positions, total = prompt.positions(prompt.markers), round(prompt.total * call.scale)
        marked = [
            MarkedPrefix(bisect_left(positions, at), ttl, tokens)
            for at, ttl in prompt.markers.items()
            if (tokens := round(prompt.sizes[at] * call.scale)) >= call.minimum
        ]
        if not marked:
            return Tokens(total)

        def key_at(position: int) -> int:
            return prompt.keys[positions[position]]

        hit, read, _ = self._store.lookup(key_at, marked, time)
        self._store.commit(key_at, marked, hit, time, call.readable)
        if kept_alive_until is not None:
            self._store.renew(key_at, marked, kept_alive_until)
        return bill(marked, min(max(read, written_elsewhere), marked[-1].tokens), total)
