"""Requests that only touch the cache: keep-alives in a pause, and a pre-warm before a fan-out."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from decimal import Decimal

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import as_list, dig
from ctxpolicy.core.recent import Recent
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts.pricing import Tariff
from ctxpolicy.live.attempt import Attempt
from ctxpolicy.policy.apply import keep_alive_count
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import why_not_warmable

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
    """Its thread is a daemon that lives only while something is pending. Without `in_background` it has none."""

    def __init__(self, clock: Callable[[], float], in_background: bool) -> None:
        self._clock, self._in_background = clock, in_background
        self._pending: dict[str, Pending] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    def schedule(self, conversation: str, pending: Pending) -> None:
        with self._lock:
            if self._closed.is_set() or len(self._pending) >= MAX_PENDING:
                return
            self._pending[conversation] = pending
            if self._in_background and not (self._thread and self._thread.is_alive()):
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
    """Which shared prefixes are warm."""

    def __init__(self) -> None:
        self._known: Recent[int, tuple[float, Future[None]]] = Recent(MAX_PENDING)
        self._lock = threading.Lock()

    def claim(self, key: int, now: float, ttl: int) -> tuple[Future[None], bool]:
        """What to wait for, and whether the caller is the one who must send the pre-warm and then resolve it."""
        with self._lock:
            expires, ready = self._known.get(key, (now, None))
            is_first = ready is None or now > expires
            if ready is None or is_first:
                ready = Future()
                # A waiter that is cancelled must not cancel it for the others.
                ready.set_running_or_notify_cancel()
            self._known.put(key, (now + ttl, ready))
        return ready, is_first


def keep_alives_after(attempt: Attempt, prompt: Prompt, billed: Tokens, tariff: Tariff) -> tuple[int, float]:
    """The most that may follow a request that was billed so, and the cost of each."""
    exchange, renewal = attempt.exchange, attempt.strategy.caching["keep_alive"]
    if not (renewal and exchange.usage and prompt.markers and may_repeat(exchange, exchange.usage)):
        return 0, 0.0
    cached, lifetime = billed.read + billed.written, prompt.markers[max(prompt.markers)]
    usd_each = tariff.input_usd(Tokens(billed.uncached, cached))
    if not (cached and usd_each and renewal["interval_seconds"] < lifetime) or why_not_warmable(exchange.params):
        return 0, 0.0
    pauses = attempt.account.pauses
    return keep_alive_count(renewal, exchange.stop_reason, pauses, billed.prompt, Decimal(f"{usd_each:.12f}")), usd_each


def may_repeat(exchange: Exchange, usage: Usage) -> bool:
    """A prompt that was summarised would be summarised again. After a refusal, no later request wants its entry."""
    kinds = {dig(block, "type") for block in as_list(dig(exchange.response, "content"))}
    kinds.update(call.kind for call in usage.iterations)
    return exchange.stop_reason not in (None, "refusal") and kinds.isdisjoint(("compaction", "fallback"))
