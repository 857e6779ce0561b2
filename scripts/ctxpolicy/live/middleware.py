"""The engine as the SDK's middleware."""

import asyncio
import os
import time
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, Self

import httpx2
from anthropic import APIRequest, APIResponse, AsyncAPIResponse, AsyncCallNext, CallNext, Middleware

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import finding
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.live import sdk_objects
from ctxpolicy.live.calls import Caller
from ctxpolicy.live.errors import RequestBlocked
from ctxpolicy.live.flights import WARMING_TIMEOUT_SECONDS, Flight, Send
from ctxpolicy.live.read_ahead import AsyncReadAhead, ReadAhead
from ctxpolicy.live.reporter import survived
from ctxpolicy.live.savings import Savings
from ctxpolicy.live.setup import Setup
from ctxpolicy.live.steering import Mode
from ctxpolicy.live.tee import Tee, off_the_loop
from ctxpolicy.live.terms import PolicySource
from ctxpolicy.policy.routes import REPAIRS, Repair

# How long a queued request waits before it has the open streams ahead of it read to their end.
_PATIENCE_SECONDS = 0.5
_conversation: ContextVar[str | None] = ContextVar("ctxpolicy conversation", default=None)
_route: ContextVar[str | None] = ContextVar("ctxpolicy route", default=None)


class Guard(Middleware):
    """By default it only watches. A `policy` is applied, and what the user ruled out in it is blocked.

    With `optimize` it learns the cheapest caching of each route as it goes. `repairs` names those that may change a
    prompt's form. In `shadow` it changes and blocks nothing, and works out what it would have saved.

    `record` is a trace to append to; it holds prompt text only with `bodies`. `accept_gaps` names the policy's
    coverage gaps that the caller takes on. `clock` gives seconds since the epoch, for simulations.
    """

    def __init__(
        self,
        policy: PolicySource | None = None,
        *,
        optimize: bool = False,
        repairs: Iterable[Repair] = (),
        shadow: bool = False,
        record: str | os.PathLike[str] | None = None,
        bodies: bool = False,
        key_file: str | os.PathLike[str] | None = None,
        accept_gaps: Collection[str] = (),
        facts: str | Path | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        mode = Mode(optimize, _known_repairs(repairs), shadow, has_own_clock=clock is not time.time)
        self._flights = Setup(
            policy,
            mode,
            record=record,
            bodies=bodies,
            key_file=key_file,
            accept_gaps=accept_gaps,
            facts=facts,
            clock=clock,
        ).new_flights()
        self._engine = self._flights.engine
        self._abandoned: deque[Callable[[], None]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop all keep-alives, and record any stream that was dropped unread."""
        self._flights.keep_alives.close()
        self._settle_abandoned()

    def conversation(self, name: str) -> AbstractContextManager[None]:
        """Name the conversation of the calls made inside. Otherwise it is worked out from their content."""
        return _naming(_conversation, name)

    def route(self, name: str) -> AbstractContextManager[None]:
        """Name the feature that makes the calls inside. Otherwise it is known by its tools and system prompt."""
        return _naming(_route, name)

    def savings(self) -> Savings:
        """The saving so far against the requests as written, in all and by route."""
        return self._engine.steering.savings()

    def send_due_keep_alives(self) -> None:
        """With a `clock` of its own, a guard learns and sends keep-alives only here. Otherwise threads do that."""
        self._flights.work_off()

    def handle(self, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        def send(own: APIRequest) -> httpx2.Response:
            response = call_next(own).http_response
            response.read()
            return response

        self._settle_abandoned()
        if (written := self._exchange(request)) is None:
            return call_next(request)
        flights = self._flights
        flight = Flight(flights.slots.join(), self._sender(request, send))
        try:
            while not (flight.slot.ready.done() or wait([flight.slot.ready], _PATIENCE_SECONDS).done):
                self._hurry()
                self._refuse_endless_wait()
            flights.begin(flight, written, caller := sdk_objects.caller_in(request)).result()
            response = call_next(_to_send(request, written, flight))
            if rejection := self._rejection(flight, response):
                rejection.read()
                self._begin_as_written(flight, rejection, caller)
                response = call_next(_to_send(request, written, flight))
        except BaseException:
            flights.end(flight, None)
            raise
        if end := self._follow(flight, response, ReadAhead):
            end()
        return response

    async def handle_async(self, request: APIRequest, call_next: AsyncCallNext) -> AsyncAPIResponse[Any]:
        """As `handle`, but the engine works in a thread, since hashing a long prompt would stall the event loop."""
        loop = asyncio.get_running_loop()

        async def send_async(own: APIRequest) -> httpx2.Response:
            response = (await call_next(own)).http_response
            await response.aread()
            return response

        def send(own: APIRequest) -> httpx2.Response:
            if loop.is_closed():
                raise RuntimeError("the event loop is closed")
            return asyncio.run_coroutine_threadsafe(send_async(own), loop).result(WARMING_TIMEOUT_SECONDS)

        if self._abandoned:
            await off_the_loop(self._settle_abandoned)
        if (written := self._exchange(request)) is None:
            return await call_next(request)
        flights = self._flights
        flight = Flight(flights.slots.join(loop), self._sender(request, send))
        try:
            if not flight.slot.ready.done():
                admitted = asyncio.wrap_future(flight.slot.ready)
                while not (await asyncio.wait([admitted], timeout=_PATIENCE_SECONDS))[0]:
                    await off_the_loop(self._hurry)
            prewarmed = await off_the_loop(
                partial(flights.begin, flight, written, caller := sdk_objects.caller_in(request))
            )
            if not prewarmed.done():
                await asyncio.wrap_future(prewarmed)
            response = await call_next(_to_send(request, written, flight))
            if rejection := self._rejection(flight, response):
                await rejection.aread()
                await off_the_loop(partial(self._begin_as_written, flight, rejection, caller))
                response = await call_next(_to_send(request, written, flight))
        except BaseException:
            await off_the_loop(partial(flights.end, flight, None))
            raise
        if end := self._follow(flight, response, AsyncReadAhead):
            await off_the_loop(end)
        return response

    def _exchange(self, request: APIRequest) -> Exchange | None:
        """None for a call that creates no message. Zero data retention holds for those too."""
        with self._flights.checking():
            if exchange := sdk_objects.exchange_for(request):
                exchange.conversation, exchange.route = _conversation.get(), _route.get()
                return exchange
            if upload := sdk_objects.upload_in(request):
                self._engine.check_upload(upload)
        return None

    def _sender(self, request: APIRequest, send: Callable[[APIRequest], httpx2.Response]) -> Send:
        def send_own(exchange: Exchange) -> JsonObject | None:
            response = send(sdk_objects.own_request(request, exchange))
            return sdk_objects.body_of(response, exchange, self._engine.clock()).json()

        return send_own

    def _rejection(self, flight: Flight, response: Any) -> httpx2.Response | None:
        http = getattr(response, "http_response", None)
        return (
            http if isinstance(http, httpx2.Response) and self._flights.may_blame_us(flight, http.status_code) else None
        )

    def _begin_as_written(self, flight: Flight, rejection: httpx2.Response, caller: Caller) -> None:
        if flight.attempt:
            error = sdk_objects.body_of(rejection, flight.attempt.exchange, self._engine.clock()).json()
            self._flights.begin_as_written(flight, error, caller)

    def _hurry(self) -> None:
        self._settle_abandoned()
        self._flights.slots.hurry()

    def _refuse_endless_wait(self) -> None:
        """A sync call stops the event loop that it is made in, and with it the requests that it waits for."""
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            return
        if self._flights.slots.are_all_held_by(loop):
            message = "This sync call stops the event loop that holds every place. Await it on an async client."
            raise RequestBlocked([finding("bound_passed", "/bounds/concurrency", message)])

    def _follow(
        self, flight: Flight, response: Any, read_ahead: type[ReadAhead | AsyncReadAhead]
    ) -> Callable[[], None] | None:
        """What ends the flight, if its body has been read. Otherwise it ends when the caller has read the stream."""
        http = getattr(response, "http_response", None)
        if flight.attempt is None or not isinstance(http, httpx2.Response):
            return partial(self._flights.end, flight, None)
        body = sdk_objects.body_of(http, flight.attempt.exchange, self._engine.clock())

        def end() -> None:
            self._flights.end(flight, None if flight.is_over else body.json())

        if http.is_closed:
            return end
        tee = http.stream = Tee(http.stream, body.feed, end)
        if self._flights.slots.limit:
            ahead = http.stream = read_ahead(tee)
            # Held weakly, so that a stream that its owner drops is still collected and closed.
            flight.slot.hurry = partial(_call_if_alive, weakref.WeakMethod(ahead.start))
        # The collector can run while the engine holds its lock, so it only leaves a note.
        weakref.finalize(tee, _note_if_open, self._abandoned, flight, end)
        return None

    def _settle_abandoned(self) -> None:
        while self._abandoned:
            with survived("settle a dropped stream"):
                self._abandoned.popleft()()


@contextmanager
def _naming(variable: ContextVar[str | None], name: str) -> Iterator[None]:
    token = variable.set(name)
    try:
        yield
    finally:
        variable.reset(token)


def _known_repairs(repairs: Iterable[Repair]) -> tuple[Repair, ...]:
    names = [repairs] if isinstance(repairs, str) else list(repairs or ())
    if unknown := [name for name in names if name not in REPAIRS]:
        raise ValueError(f"there is no repair {unknown[0]!r}; the repairs are {' and '.join(REPAIRS)}")
    return tuple(name for name in REPAIRS if name in names)


def _to_send(request: APIRequest, written: Exchange, flight: Flight) -> APIRequest:
    sent = flight.attempt.exchange if flight.attempt else written
    is_changed = sent.request is not request.json or sent.betas != written.betas
    return sdk_objects.request_for(request, sent) if is_changed else request


def _call_if_alive(method: Callable[[], Callable[[], None] | None]) -> None:
    if alive := method():
        alive()


def _note_if_open(abandoned: deque[Callable[[], None]], flight: Flight, end: Callable[[], None]) -> None:
    if not flight.is_over:
        abandoned.append(end)
