"""The one bounded map, for all that is remembered of a log of any length or by a guard that runs for months."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(dict[Key, Value]):
    """Read it like any dict, and change it only through `put`, `renew` and `take`. It takes no lock.

    `capacity` is a number of entries or, with `weigh`, their total weight. Past it the oldest entries are forgotten,
    and each is handed to `on_forgotten`.
    """

    def __init__(
        self,
        capacity: int,
        weigh: Callable[[Value], int] | None = None,
        on_forgotten: Callable[[Value], None] | None = None,
    ) -> None:
        super().__init__()
        self._capacity, self._weigh, self._on_forgotten = capacity, weigh, on_forgotten
        self._weight = 0

    def put(self, key: Key, value: Value) -> None:
        """Store the value as the newest."""
        if key in self:
            self.take(key)
        self[key] = value
        self._weight += self._weigh(value) if self._weigh else 1
        if self._weight > self._capacity:
            self._forget_oldest()

    def renew(self, key: Key) -> Value | None:
        """The value, which becomes the newest. None if there is none."""
        value = self.pop(key, None)
        if value is not None:
            self[key] = value
        return value

    def take(self, key: Key) -> Value | None:
        """The value, which is removed. None if there is none."""
        if key not in self:
            return None
        value = self.pop(key)
        self._weight -= self._weigh(value) if self._weigh else 1
        return value

    def _forget_oldest(self) -> None:
        # An eighth goes at once, because each search for a dict's first entry passes all that were deleted before it.
        for key in list(self):
            if self._weight <= self._capacity - self._capacity // 8:
                return
            value = self[key]
            self.take(key)
            if self._on_forgotten:
                self._on_forgotten(value)
