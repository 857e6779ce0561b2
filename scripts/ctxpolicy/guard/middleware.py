"""The guard as the SDK sees it."""

import asyncio
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

import httpx2
from anthropic import APIRequest, APIResponse, AsyncAPIResponse, AsyncCallNext, CallNext, Middleware

from ctxpolicy.facts import Facts
from ctxpolicy.guard import recorder, wire
from ctxpolicy.guard.errors import PolicyRefused, RequestBlocked
from ctxpolicy.guard.tee import Tee
from ctxpolicy.guard.warming import KeepAlives, Pending, Prewarms
from ctxpolicy.guard.watch import Attempt, Watch, log
from ctxpolicy.library import facts_for
from ctxpolicy.policy.apply import SECONDS, prewarm_point, prewarm_prefix, warming_request
from ctxpolicy.policy.shape import Policy
from ctxpolicy.policy.validator import read_policy, validate

_WARMING_TIMEOUT_SECONDS = 120
_conversation: ContextVar[str | None] = ContextVar("ctxpolicy conversation", default=None)
# Sends one of the guard's own requests down the chain and reads its response, from any thread.
Send = Callable[[APIRequest], httpx2.Response]


class Guard(Middleware):
    """Without a policy it only watches. With one it applies the policy, and raises `RequestBlocked` before sending.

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
        approved = None if policy is None else _approved(policy, known, accept_gaps)
        self._trace, self._bodies, self._clock = Path(record).absolute() if record else None, bodies, clock
        # If the shared key cannot be had, the hashes stay secret and match within this process only.
        key = os.urandom(32)
        if record and not bodies:
            with _survived("read the hash key"):
                key = recorder.shared_key(Path(key_file) if key_file else recorder.default_key_file())
        if self._trace:
            with _survived("make the trace's folder"):
                self._trace.parent.mkdir(parents=True, exist_ok=True)
        self._watch = Watch(approved, known, key)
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

        if (begun := self._begin(request)) is None:
            return call_next(request)
        attempt, request = begun
        try:
            self._prewarmed(attempt, request, send).result()
            response = call_next(request)
        except BaseException:
            self._end(attempt, None)
            raise
        self._follow(attempt, request, response, send)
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

        if (begun := self._begin(request)) is None:
            return await call_next(request)
        attempt, request = begun
        try:
            if not (ready := self._prewarmed(attempt, request, send)).done():
                await asyncio.wrap_future(ready)
            response = await call_next(request)
        except BaseException:
            self._end(attempt, None)
            raise
        self._follow(attempt, request, response, send)
        return response

    def _begin(self, request: APIRequest) -> tuple[Attempt, APIRequest] | None:
        """None for a call that the guard has no part in. Only a watching guard lets a call pass after its own fault."""
        self._settle_abandoned()
        with _survived("check a request", enforcing=self._watch.policy is not None):
            if exchange := wire.exchange_for(request):
                exchange.time, exchange.conversation = self._clock(), _conversation.get()
                with self._lock:
                    attempt = self._watch.begin(exchange, exchange.time, wire.drops_summaries(request))
                self._keep_alives.cancel(attempt.conversation.name)
                unchanged = exchange.request is request.json
                return attempt, request if unchanged else wire.request_for(request, exchange.params, exchange.betas)
        return None

    def _follow(self, attempt: Attempt, request: APIRequest, response: Any, send: Send) -> None:
        """Finish the attempt once its body has been read, now or by the caller later."""
        http = getattr(response, "http_response", None)
        if not isinstance(http, httpx2.Response):
            self._end(attempt, None)
            return
        attempt.exchange.first_byte_time = self._clock() if request.stream else None
        wire.note_response(attempt.exchange, http)
        body = wire.Body(http)

        def done() -> None:
            if self._end(attempt, body):
                self._keep_alive(attempt, request, send)

        if http.is_closed:
            body.feed(http.content)
            done()
        else:
            http.stream = Tee(http.stream, body.feed, done)
            # The collector can run while the lock is held, so it only leaves a note.
            weakref.finalize(http.stream, _note_if_open, self._abandoned, attempt, done)

    def _end(self, attempt: Attempt, body: wire.Body | None) -> bool:
        """False if the attempt had already ended."""
        with self._lock:
            if not attempt.is_open:
                return False
            attempt.is_open = False
            self._watch.in_flight -= not attempt.is_warming
        with _survived("follow a response"):
            wire.note_body(attempt.exchange, body.json() if body else None)
            with self._lock:
                self._watch.end(attempt)
        if self._trace:
            with _survived("record"):
                recorder.append(self._trace, attempt.exchange, attempt.prompt, self._bodies)
        return True

    def _settle_abandoned(self) -> None:
        while self._abandoned:
            with _survived("settle a dropped stream"):
                self._abandoned.popleft()()

    def _keep_alive(self, attempt: Attempt, request: APIRequest, send: Send) -> None:
        renewal = self._watch.policy and self._watch.policy["caching"]["keep_alive"]
        if not renewal or warming_request(attempt.exchange.params) is None:
            return
        with self._lock:
            most = self._watch.keep_alives_after(attempt)
        if most:
            interval, warm = renewal["interval_seconds"], partial(self._warm, attempt, request, send)
            due = attempt.account.last_start + interval
            self._keep_alives.schedule(attempt.conversation.name, Pending(due, interval, most, warm))

    def _prewarmed(self, attempt: Attempt, request: APIRequest, send: Send) -> Future[None]:
        """Resolved once the prefix that this request shares with others is in the cache, or could not be put there."""
        policy = self._watch.governing(attempt.exchange)
        point = policy and prewarm_point(policy["caching"])
        if not policy or not point or not (prefix := prewarm_prefix(policy["caching"], attempt.exchange.params)):
            return _READY
        with self._lock:
            ready, is_first = self._prewarms.claim(hash(repr(prefix)), self._clock(), SECONDS[point["ttl"]])

        def warm() -> None:
            self._warm(attempt, request, send)
            ready.set_result(None)

        if is_first:
            threading.Thread(target=warm, daemon=True).start()
        return ready

    def _warm(self, sent: Attempt, request: APIRequest, send: Send) -> bool:
        """Repeat a request with no reply asked for. True if it found its prompt cached."""
        with _survived("warm the cache"):
            attempt = self._watch.warming(sent, warming_request(sent.exchange.params) or {}, self._clock())
            response = send(wire.request_for(request, attempt.exchange.params, None))
            attempt.exchange.first_byte_time = self._clock()
            wire.note_response(attempt.exchange, response)
            body = wire.Body(response)
            body.feed(response.content)
            self._end(attempt, body)
            return bool((usage := attempt.exchange.usage) and usage.tokens.read > usage.tokens.written)
        return False


_READY: Future[None] = Future()
_READY.set_result(None)


def _approved(source: str | os.PathLike[str] | Mapping[str, Any], facts: Facts, accept_gaps: Collection[str]) -> Policy:
    document = dict(source) if isinstance(source, Mapping) else read_policy(Path(source))
    verdict = validate(document, facts)
    if faults := verdict.errors or [gap.as_finding() for gap in verdict.unaccepted(accept_gaps)]:
        raise PolicyRefused(faults)
    return cast(Policy, document)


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
