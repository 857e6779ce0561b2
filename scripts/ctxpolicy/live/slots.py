"""A queue for the places in flight that a stated bound on concurrency allows, shared by threads and event loops."""

import threading
from asyncio import AbstractEventLoop
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field


@dataclass(slots=True, eq=False)
class Slot:
    """`ready` resolves when the request may go. `hurry` is set once its reply is a stream that the caller must read.

    `loop` is the event loop that must run for the request to end.
    """

    loop: AbstractEventLoop | None = None
    ready: Future[None] = field(default_factory=Future)
    hurry: Callable[[], None] | None = None


class Slots:
    """First come, first served. With no limit every slot is ready at once."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit
        self._taken: set[Slot] = set()
        self._waiting: deque[Slot] = deque()
        self._lock = threading.Lock()

    def join(self, loop: AbstractEventLoop | None = None) -> Slot:
        slot = Slot(loop)
        # A waiter that is cancelled must leave the future for `leave` to deal with.
        slot.ready.set_running_or_notify_cancel()
        with self._lock:
            self._waiting.append(slot)
            self._admit()
        return slot

    def leave(self, slot: Slot) -> None:
        """Give up a place, or the wait for one. A second call does nothing."""
        with self._lock:
            if slot in self._taken:
                self._taken.remove(slot)
            elif not slot.ready.done() and slot in self._waiting:
                self._waiting.remove(slot)
            self._admit()

    def hurry(self) -> None:
        """Have the open streams read to their end. Their owners may be the very callers that now wait."""
        with self._lock:
            hurries = [slot.hurry for slot in self._taken if slot.hurry]
        for hurry in hurries:
            hurry()

    def are_all_held_by(self, loop: AbstractEventLoop) -> bool:
        with self._lock:
            return len(self._taken) == self.limit and all(slot.loop is loop for slot in self._taken)

    def _admit(self) -> None:
        while self._waiting and (self.limit is None or len(self._taken) < self.limit):
            slot = self._waiting.popleft()
            self._taken.add(slot)
            slot.ready.set_result(None)
