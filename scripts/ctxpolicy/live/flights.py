"""The engine's calls in flight, for any transport: their queue, their trace, and the warming that goes with them."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.live import recorder
from ctxpolicy.live.attempt import Attempt
from ctxpolicy.live.calls import Caller
from ctxpolicy.live.engine import Engine
from ctxpolicy.live.reporter import survived
from ctxpolicy.live.slots import Slot, Slots
from ctxpolicy.live.steering import Mode
from ctxpolicy.live.terms import Terms
from ctxpolicy.live.warming import KeepAlives, Pending, Prewarms
from ctxpolicy.policy.apply import SECONDS, prewarm_point, prewarm_prefix

WARMING_TIMEOUT_SECONDS = 120
_REJECTIONS = (400, 413, 422)
# Sends one of the engine's own requests, from any thread. It notes the status in the exchange and returns the body.
Send = Callable[[Exchange], JsonObject | None]


@dataclass(slots=True, eq=False)
class Flight:
    """One call. `attempt` is None until it has passed the checks, and stays so if we failed to make them."""

    slot: Slot
    send: Send
    attempt: Attempt | None = None
    is_over: bool = False
    # A caller may give up in one thread while `begin` runs in another.
    lock: threading.Lock = field(default_factory=threading.Lock)


def checking(terms: Terms | None, mode: Mode) -> AbstractContextManager[None]:
    """After a fault of our own a request goes as written, unless that might break what the user stated."""
    return survived("check a request", enforcing=bool(terms and terms.has_requirements and not mode.shadow))


def is_change_rejected(attempt: Attempt, status: int | None) -> bool:
    return status in _REJECTIONS and bool(attempt.changes) and attempt.exchange is attempt.changed


class Flights:
    """A fault of its own, or of the engine's, is logged and lets the call go on."""

    def __init__(self, engine: Engine, trace: Path | None, bodies: bool) -> None:
        self.engine, self._trace, self._bodies = engine, trace, bodies
        # Told of each attempt that has ended, the engine's own too, from any thread.
        self.on_finished: Callable[[Attempt], None] | None = None
        concurrency = engine.terms.bounds.get("concurrency") if engine.terms and not engine.mode.shadow else None
        self.slots = Slots(int(concurrency) if concurrency else None)
        self.keep_alives, self._prewarms = KeepAlives(engine.clock, not engine.mode.has_own_clock), Prewarms()

    def checking(self) -> AbstractContextManager[None]:
        return checking(self.engine.terms, self.engine.mode)

    def begin(self, flight: Flight, written: Exchange, caller: Caller) -> Future[None]:
        """For a flight whose slot is ready. It may be sent once the result is resolved."""
        with flight.lock, self.checking():
            if not flight.is_over:
                flight.attempt = self.engine.begin(written, caller)
                self.keep_alives.cancel(flight.attempt.account.name)
                return self._prewarmed(flight, flight.attempt)
        return _READY

    def may_blame_us(self, flight: Flight, status: int) -> bool:
        """Whether the API rejected a request that we changed, so that the original is worth sending."""
        return flight.attempt is not None and is_change_rejected(flight.attempt, status)

    def begin_as_written(self, flight: Flight, error: JsonObject | None, caller: Caller) -> None:
        """End the rejected attempt, and make another in the same slot."""
        with flight.lock, self.checking():
            if flight.attempt and not flight.is_over:
                rejected, flight.attempt = flight.attempt, None
                self._finish(rejected, error)
                flight.attempt = self.engine.begin(rejected.written, caller, rejected)

    def work_off(self) -> None:
        """Do now what the background threads would."""
        self.engine.steering.searches.run_due()
        for sender in self.keep_alives.send_due():
            sender.join()

    def end(self, flight: Flight, body: JsonObject | None) -> None:
        """A second call does nothing."""
        with flight.lock:
            was_over, flight.is_over = flight.is_over, True
        if was_over:
            return
        try:
            if flight.attempt:
                self._finish(flight.attempt, body)
        finally:
            # Only now, so that the next request in the queue finds this one's cost in the books.
            self.slots.leave(flight.slot)
        if flight.attempt:
            with survived("plan keep-alives"):
                self._keep_alive(flight, flight.attempt)

    def _finish(self, attempt: Attempt, body: JsonObject | None) -> None:
        with survived("follow a response"):
            self.engine.finish(attempt, body)
            if self.on_finished:
                self.on_finished(attempt)
        if self._trace:
            with survived("record"):
                notes = attempt.reshaped.notes if attempt.reshaped else {}
                recorder.append(self._trace, attempt.exchange, attempt.prompt, self.engine.digests, self._bodies, notes)

    def _keep_alive(self, flight: Flight, attempt: Attempt) -> None:
        if attempt.keep_alives and (renewal := attempt.strategy.caching["keep_alive"]):
            interval, renew = renewal["interval_seconds"], partial(self._renew, flight.send, attempt)
            due = attempt.account.last_start + interval
            self.keep_alives.schedule(attempt.account.name, Pending(due, interval, attempt.keep_alives, renew))

    def _renew(self, send: Send, sent: Attempt) -> bool:
        """A keep-alive takes a place in flight like any request. It cannot wait for one, as it would come too late."""
        slot = self.slots.join()
        try:
            return slot.ready.done() and self.engine.steering.may_warm(sent) and self._warm(send, sent)
        finally:
            self.slots.leave(slot)

    def _prewarmed(self, flight: Flight, attempt: Attempt) -> Future[None]:
        """Resolved once the prefix that this request shares with others is in the cache, or could not be put there."""
        # A pre-warm is the whole request, so it would run a compaction too.
        if not (caching := attempt.adjustments.caching) or attempt.may_compact:
            return _READY
        if self.engine.mode.shadow or not attempt.may_warm:
            return _READY
        if not (point := prewarm_point(caching)) or not (prefix := prewarm_prefix(caching, attempt.exchange.params)):
            return _READY
        key = self.engine.digests.of(repr(prefix))
        ready, is_first = self._prewarms.claim(key, self.engine.clock(), SECONDS[point["ttl"]])

        def warm() -> None:
            self._warm(flight.send, attempt)
            ready.set_result(None)

        if is_first:
            threading.Thread(target=warm, daemon=True).start()
        return ready

    def _warm(self, send: Send, sent: Attempt) -> bool:
        """Repeat a request with no reply asked for. True if it found its prompt cached."""
        with survived("warm the cache"):
            if (attempt := self.engine.warming(sent)) is None:
                return False
            body = None
            try:
                body = send(attempt.exchange)
            finally:
                self._finish(attempt, body)
            return bool((usage := attempt.exchange.usage) and usage.tokens.read > usage.tokens.written)
        return False


_READY: Future[None] = Future()
_READY.set_result(None)
