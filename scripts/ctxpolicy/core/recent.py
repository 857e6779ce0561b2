"""The one bounded map, for all that is remembered of a log of any length or by a guard that runs for months."""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(dict[Key, Value]):
    """Read it like any dict, and change it through its own methods, which threads may call at once.

    `capacity` is a number of entries or, with `weigh`, their total weight. Past it the oldest entries are forgotten,
    and each is handed to `on_forgotten`. The oldest are those stored first, or those for which `last_use` is least.
    """

    def __init__(
        self,
        capacity: int,
        weigh: Callable[[Value], int] | None = None,
        on_forgotten: Callable[[Value], None] | None = None,
        last_use: Callable[[Value], float] | None = None,
    ) -> None:
        super().__init__()
        self._capacity, self._weigh, self._on_forgotten, self._last_use = capacity, weigh, on_forgotten, last_use
        self._weight = 0
        self._lock = threading.RLock()

    @property
    def weight(self) -> int:
        return self._weight

    def put(self, key: Key, value: Value) -> None:
        """Store the value as the newest."""
        with self._lock:
            if key in self:
                self.take(key)
            self[key] = value
            if self._weigh:
                self._weight += self._weigh(value)
            if (self._weight or len(self)) > self._capacity:
                self.trim()

    def put_all(self, keys: Iterable[Key], value: Value) -> None:
        """`put` under each key, for a map without `weigh`."""
        with self._lock:
            for key in keys:
                self.pop(key, None)
                self[key] = value
            self.trim()

    def renew(self, key: Key) -> Value | None:
        """The value, which becomes the newest. None if there is none."""
        with self._lock:
            value = self.pop(key, None)
            if value is not None:
                self[key] = value
            return value

    def take(self, key: Key) -> Value | None:
        """The value, which is removed. None if there is none."""
        with self._lock:
            value = self.pop(key, None)
            if self._weigh and value is not None:
                self._weight -= self._weigh(value)
            return value

    def trim(self) -> None:
        """Come back under the capacity. Without `weigh` and threads, a hot loop may write to the dict and call this."""
        if (self._weight or len(self)) <= self._capacity:
            return
        last_use = self._last_use
        oldest_first = sorted(self, key=lambda key: last_use(self[key])) if last_use else list(self)
        # An eighth goes at once, so that listing the keys costs little for each entry.
        for key in oldest_first:
            if (self._weight or len(self)) <= self._capacity - self._capacity // 8:
                return
            forgotten = self.take(key)
            if self._on_forgotten and forgotten is not None:
                self._on_forgotten(forgotten)
