"""Requests that only touch the cache: keep-alives in a pause, and a pre-warm before a fan-out."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

MAX_PENDING = 1000
# A keep-alive later than this, as after the machine slept, would find the entry gone and pay for a write.
_LATE_SECONDS = 8
_POLL_SECONDS = 0.5


@dataclass(slots=True)
class Pending:
    """`send` returns whether it is worth going on."""

    due: float
    interval: float
    left: int
    send: Callable[[], bool]


class KeepAlives:
    """Its thread is a daemon that lives only while something is pending."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._pending: dict[str, Pending] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    def schedule(self, conversation: str, pending: Pending) -> None:
        with self._lock:
            if self._closed.is_set() or len(self._pending) >= MAX_PENDING:
                return
            self._pending[conversation] = pending
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, name="ctxpolicy keep-alives", daemon=True)
                self._thread.start()

    def cancel(self, conversation: str) -> None:
        with self._lock:
            self._pending.pop(conversation, None)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            self._pending.clear()

    def send_due(self) -> list[threading.Thread]:
        """Each in a thread of its own, so that a slow one makes no other late."""
        senders = []
        with self._lock:
            now = self._clock()
            for name, pending in [each for each in self._pending.items() if each[1].due <= now]:
                is_timely = now - pending.due <= _LATE_SECONDS
                pending.due, pending.left = pending.due + pending.interval, pending.left - 1
                if not (pending.left and is_timely):
                    del self._pending[name]
                if is_timely:
                    senders.append(threading.Thread(target=self._send, args=(name, pending), daemon=True))
                    senders[-1].start()
        return senders

    def _send(self, conversation: str, pending: Pending) -> None:
        if not pending.send():
            with self._lock:
                if self._pending.get(conversation) is pending:
                    del self._pending[conversation]

    def _run(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            self.send_due()
            with self._lock:
                if not self._pending:
                    self._thread = None
                    return


class Prewarms:
    """Which shared prefixes are warm. It takes no lock."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[float, Future[None]]] = {}

    def claim(self, key: int, now: float, ttl: int) -> tuple[Future[None], bool]:
        """What to wait for, and whether the caller is the one who must send the pre-warm and then resolve it."""
        expires, ready = self._known.pop(key, (now, None))
        is_first = ready is None or now > expires
        if ready is None or is_first:
            ready = Future()
            # A waiter that is cancelled must not cancel it for the others.
            ready.set_running_or_notify_cancel()
        if len(self._known) >= MAX_PENDING:
            del self._known[next(iter(self._known))]
        self._known[key] = (now + ttl, ready)
        return ready, is_first
