"""The guard as the SDK sees it."""

import asyncio
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

import httpx2
from anthropic import APIRequest, APIResponse, AsyncAPIResponse, AsyncCallNext, CallNext, Middleware

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import finding
from ctxpolicy.facts import Facts, facts_for
from ctxpolicy.live import recorder
from ctxpolicy.live import sdk_objects as wire
from ctxpolicy.live.attempt import Attempt
from ctxpolicy.live.errors import PolicyRefused, RequestBlocked
from ctxpolicy.live.policy_watch import PolicyWatch
from ctxpolicy.live.read_ahead import AsyncReadAhead, ReadAhead
from ctxpolicy.live.reporter import Reporter, log
from ctxpolicy.live.slots import Slot, Slots
from ctxpolicy.live.tee import Tee
from ctxpolicy.live.terms import Terms
from ctxpolicy.live.warming import KeepAlives, Pending, Prewarms
from ctxpolicy.live.watch import Watch
from ctxpolicy.policy.apply import SECONDS, prewarm_point, prewarm_prefix
from ctxpolicy.policy.shape import Policy
from ctxpolicy.policy.validator import read_policy, validate
from ctxpolicy.prompt.hash_key import default_key_file, shared_key

_WARMING_TIMEOUT_SECONDS = 120
# How long a queued request waits before it has the open streams ahead of it read to their end.
_PATIENCE_SECONDS = 0.5
_conversation: ContextVar[str | None] = ContextVar("ctxpolicy conversation", default=None)
# Sends one of the guard's own requests down the chain and reads its response, from any thread.
Send = Callable[[APIRequest], httpx2.Response]


@dataclass(slots=True)
class _Flight:
    """One call. `request` is as it will be sent, and `attempt` is None until it has passed the checks."""

    slot: Slot
    request: APIRequest
    send: Send
    attempt: Attempt | None = None


class Guard(Middleware):
    """Without a policy it only watches. With one it applies the policy, and blocks what the user ruled out in it.

    `record` is a trace to append to; it holds prompt text only with `bodies`. `accept_gaps` names the policy's
    coverage gaps that the caller takes on. `clock` gives seconds since the epoch, for simulations.
    """

    def __init__(
        self,
        policy: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        *,
        record: str | os.PathLike[str] | None = None,
        bodies: bool = False,
        key_file: str | os.PathLike[str] | None = None,
        accept_gaps: Collection[str] = (),
        facts: str | Path | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        known = facts_for(datetime.fromtimestamp(clock(), UTC).date(), facts)
        terms = None if policy is None else Terms(_approved(policy, known, accept_gaps), known, accept_gaps)
        self._trace, self._bodies, self._clock = Path(record).absolute() if record else None, bodies, clock
        # If the shared key cannot be had, the hashes stay secret and match within this process only.
        key = os.urandom(32)
        if record and not bodies:
            with _survived("read the hash key"):
                key = shared_key(Path(key_file) if key_file else default_key_file())
        if self._trace:
            recorder.refuse_foreign(self._trace)
            with _survived("make the trace's folder"):
                self._trace.parent.mkdir(parents=True, exist_ok=True)
        self._policy_watch = PolicyWatch(terms, known, key) if terms else None
        self._watch = self._policy_watch or Watch(known, key)
        concurrency = terms.bounds.get("concurrency") if terms else None
        self._slots = Slots(int(concurrency) if concurrency else None)
        self._keep_alives, self._prewarms = KeepAlives(clock), Prewarms()
        self._lock = threading.Lock()
        self._abandoned: deque[Callable[[], None]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop all keep-alives, and record any stream that was dropped unread."""
        self._keep_alives.close()
        self._settle_abandoned()

    @contextmanager
    def conversation(self, name: str) -> Iterator[None]:
        """Name the conversation of the calls made inside. Otherwise it is worked out from their content."""
        token = _conversation.set(name)
        try:
            yield
        finally:
            _conversation.reset(token)

    def send_due_keep_alives(self) -> None:
        """For simulations with a `clock` of their own. In real time a background thread does this."""
        for sender in self._keep_alives.send_due():
            sender.join()

    def handle(self, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        def send(own: APIRequest) -> httpx2.Response:
            response = call_next(own).http_response
            response.read()
            return response

        if (exchange := self._exchange(request)) is None:
            return call_next(request)
        flight = _Flight(self._slots.join(), request, send)
        try:
            while not (flight.slot.ready.done() or wait([flight.slot.ready], _PATIENCE_SECONDS).done):
                self._hurry()
                self._refuse_endless_wait()
            self._begin(flight, exchange)
            self._prewarmed(flight).result()
            response = call_next(flight.request)
        except BaseException:
            self._end(flight, None)
            raise
        self._follow(flight, response, ReadAhead)
        return response

    async def handle_async(self, request: APIRequest, call_next: AsyncCallNext) -> AsyncAPIResponse[Any]:
        loop = asyncio.get_running_loop()

        async def send_async(own: APIRequest) -> httpx2.Response:
            response = (await call_next(own)).http_response
            await response.aread()
            return response

        def send(own: APIRequest) -> httpx2.Response:
            if loop.is_closed():
                raise RuntimeError("the event loop is closed")
            return asyncio.run_coroutine_threadsafe(send_async(own), loop).result(_WARMING_TIMEOUT_SECONDS)

        if (exchange := self._exchange(request)) is None:
            return await call_next(request)
        flight = _Flight(self._slots.join(loop), request, send)
        try:
            if not flight.slot.ready.done():
                admitted = asyncio.wrap_future(flight.slot.ready)
                while not (await asyncio.wait([admitted], timeout=_PATIENCE_SECONDS))[0]:
                    self._hurry()
            self._begin(flight, exchange)
            if not (ready := self._prewarmed(flight)).done():
                await asyncio.wrap_future(ready)
            response = await call_next(flight.request)
        except BaseException:
            self._end(flight, None)
            raise
        self._follow(flight, response, AsyncReadAhead)
        return response

    def _checking(self) -> AbstractContextManager[None]:
        """After a fault of the guard's own a request goes as written, unless that might break what the user stated."""
        watch = self._policy_watch
        return _survived("check a request", enforcing=bool(watch and watch.terms.has_requirements))

    def _exchange(self, request: APIRequest) -> Exchange | None:
        """None for a call that creates no message. Zero data retention holds for those too."""
        self._settle_abandoned()
        with self._checking():
            if exchange := wire.exchange_for(request):
                return exchange
            if self._policy_watch and (upload := wire.upload_in(request)):
                with self._lock:
                    self._policy_watch.check_upload(upload)
        return None

    def _hurry(self) -> None:
        self._settle_abandoned()
        self._slots.hurry()

    def _refuse_endless_wait(self) -> None:
        """A sync call stops the event loop that it is made in, and with it the requests that it waits for."""
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            return
        if self._slots.are_all_held_by(loop):
            message = "This sync call stops the event loop that holds every place. Await it on an async client."
            raise RequestBlocked([finding("bound_passed", "/bounds/concurrency", message)])

    def _begin(self, flight: _Flight, exchange: Exchange) -> None:
        with self._checking():
            request, betas = flight.request, exchange.betas
            exchange.time, exchange.conversation = self._clock(), _conversation.get()
            with self._lock:
                flight.attempt = self._watch.begin(exchange, exchange.time, wire.drops_summaries(request))
            self._keep_alives.cancel(flight.attempt.conversation.name)
            if exchange.request is not request.json or exchange.betas != betas:
                flight.request = wire.request_for(request, exchange.params, exchange.betas)

    def _follow(self, flight: _Flight, response: Any, read_ahead: type[ReadAhead | AsyncReadAhead]) -> None:
        """Finish the attempt once its body has been read, now or by the caller later."""
        http = getattr(response, "http_response", None)
        if flight.attempt is None or not isinstance(http, httpx2.Response):
            self._end(flight, None)
            return
        body = wire.body_of(http, flight.attempt.exchange, self._clock())

        def done() -> None:
            if self._end(flight, body):
                self._keep_alive(flight)

        if http.is_closed:
            done()
            return
        tee = http.stream = Tee(http.stream, body.feed, done)
        if self._slots.limit:
            ahead = http.stream = read_ahead(tee)
            # Held weakly, so that a stream that its owner drops is still collected and closed.
            flight.slot.hurry = partial(_call_if_alive, weakref.WeakMethod(ahead.start))
        # The collector can run while the lock is held, so it only leaves a note.
        weakref.finalize(tee, _note_if_open, self._abandoned, flight.attempt, done)

    def _end(self, flight: _Flight, body: wire.Body | None) -> bool:
        """False if there was nothing left to end."""
        try:
            return flight.attempt is not None and self._settle(flight.attempt, body)
        finally:
            # Last, so that the next request in the queue finds this one's cost in the books.
            self._slots.leave(flight.slot)

    def _settle(self, attempt: Attempt, body: wire.Body | None) -> bool:
        with self._lock:
            if not attempt.is_open:
                return False
            self._watch.close(attempt)
            with _survived("follow a response"):
                wire.note_body(attempt.exchange, body.json() if body else None)
                self._watch.end(attempt)
        if self._trace:
            with _survived("record"):
                recorder.append(self._trace, attempt.exchange, attempt.prompt, self._watch.digests, self._bodies)
        return True

    def _settle_abandoned(self) -> None:
        while self._abandoned:
            with _survived("settle a dropped stream"):
                self._abandoned.popleft()()

    def _keep_alive(self, flight: _Flight) -> None:
        attempt, watch = flight.attempt, self._policy_watch
        if not (attempt and watch and (renewal := watch.terms.policy["caching"]["keep_alive"])):
            return
        with _survived("plan keep-alives"):
            with self._lock:
                most = watch.keep_alives_after(attempt, renewal)
            if most:
                interval, renew = renewal["interval_seconds"], partial(self._renew, flight)
                due = attempt.account.last_start + interval
                self._keep_alives.schedule(attempt.conversation.name, Pending(due, interval, most, renew))

    def _renew(self, flight: _Flight) -> bool:
        """A keep-alive takes a place in flight like any request. It cannot wait for one, as it would come too late."""
        slot = self._slots.join()
        try:
            return slot.ready.done() and self._warm(flight)
        finally:
            self._slots.leave(slot)

    def _prewarmed(self, flight: _Flight) -> Future[None]:
        """Resolved once the prefix that this request shares with others is in the cache, or could not be put there."""
        attempt = flight.attempt
        # A pre-warm is the whole request, so it would run a compaction too.
        if not (attempt and (caching := attempt.adjustments.caching)) or attempt.may_compact:
            return _READY
        if not (point := prewarm_point(caching)) or not (prefix := prewarm_prefix(caching, attempt.exchange.params)):
            return _READY
        with self._lock:
            ready, is_first = self._prewarms.claim(hash(repr(prefix)), self._clock(), SECONDS[point["ttl"]])

        def warm() -> None:
            self._warm(flight)
            ready.set_result(None)

        if is_first:
            threading.Thread(target=warm, daemon=True).start()
        return ready

    def _warm(self, flight: _Flight) -> bool:
        """Repeat a request with no reply asked for. True if it found its prompt cached."""
        with _survived("warm the cache"):
            with self._lock:
                sent, watch = flight.attempt, self._policy_watch
                attempt = watch.warming(sent, self._clock()) if sent and watch else None
            if attempt is None:
                return False
            body = None
            try:
                response = flight.send(wire.own_request(flight.request, attempt.exchange.params))
                body = wire.body_of(response, attempt.exchange, self._clock())
            finally:
                self._settle(attempt, body)
            return bool((usage := attempt.exchange.usage) and usage.tokens.read > usage.tokens.written)
        return False


_READY: Future[None] = Future()
_READY.set_result(None)


def _approved(source: str | os.PathLike[str] | Mapping[str, Any], facts: Facts, accept_gaps: Collection[str]) -> Policy:
    document = dict(source) if isinstance(source, Mapping) else read_policy(Path(source))
    verdict = validate(document, facts)
    if faults := verdict.errors or [gap.as_finding() for gap in verdict.unaccepted(accept_gaps)]:
        raise PolicyRefused(faults)
    Reporter().findings(verdict.findings)
    return cast(Policy, document)


def _call_if_alive(method: Callable[[], Callable[[], None] | None]) -> None:
    if alive := method():
        alive()


def _note_if_open(abandoned: deque[Callable[[], None]], attempt: Attempt, done: Callable[[], None]) -> None:
    if attempt.is_open:
        abandoned.append(done)


@contextmanager
def _survived(job: str, enforcing: bool = False) -> Iterator[None]:
    """A fault of the guard's own is logged, and the call goes on."""
    try:
        yield
    except RequestBlocked:
        raise
    except Exception as error:
        if enforcing:
            raise
        log.error("could not %s: %r", job, error)
