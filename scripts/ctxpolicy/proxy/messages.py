"""Takes one call to the Messages API through its credential's engine, to the upstream and back."""

import asyncio
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.live.calls import Caller, caller_of
from ctxpolicy.live.flights import WARMING_TIMEOUT_SECONDS, Flight, Flights
from ctxpolicy.live.reporter import survived
from ctxpolicy.proxy.responses import relay
from ctxpolicy.proxy.settings import MAX_HELD_BYTES
from ctxpolicy.proxy.splice import spliced
from ctxpolicy.proxy.tenants import Tenant, Tenants
from ctxpolicy.proxy.upstream import OWN_HEADERS, Upstream, passed_on
from ctxpolicy.wire.codings import decode
from ctxpolicy.wire.http import Call, exchange_of
from ctxpolicy.wire.parsing import parse_object
from ctxpolicy.wire.response import Body, note_head

# A smaller request is dealt with sooner than a thread could take it over. A larger one would hold up other streams.
_LARGEST_ON_THE_LOOP = 2 * 2**20
# A reply is read only once the client has it, unless this much has come.
_MOST_UNREAD_BYTES = 256 * 2**10
Result = TypeVar("Result")


@dataclass(eq=False)
class Sent:
    """A request as the client sent it. `text` is its body without any content coding, and `request` that parsed."""

    target: str
    headers: CIMultiDict[str]
    body: bytes
    text: bytes = b""
    request: JsonObject | None = None
    betas: tuple[str, ...] | None = None

    def changed_to(self, exchange: Exchange) -> tuple[CIMultiDict[str], bytes]:
        if exchange.request is self.request and exchange.betas == self.betas:
            return self.headers, self.body
        headers = self.headers.copy()
        for name in ("content-length", "content-encoding"):
            headers.popall(name, None)
        if added := [beta for beta in exchange.betas or () if beta not in (self.betas or ())]:
            headers["anthropic-beta"] = ",".join([*headers.getall("anthropic-beta", ()), *added])
        return headers, spliced(self.text, self.request, exchange.request)


@dataclass
class _Reply:
    body: Body
    unread: list[bytes] = field(default_factory=list)
    unread_bytes: int = 0

    def add(self, chunk: bytes) -> None:
        self.unread.append(chunk)
        self.unread_bytes += len(chunk)
        if self.unread_bytes > _MOST_UNREAD_BYTES:
            self._read()

    def json(self) -> JsonObject | None:
        self._read()
        with survived("read a response"):
            return self.body.json()
        return None

    def _read(self) -> None:
        with survived("read a response"):
            self.body.feed(b"".join(self.unread))
        self.unread, self.unread_bytes = [], 0


class Messages:
    """Make it inside the event loop."""

    def __init__(self, upstream: Upstream, tenants: Tenants, is_simulated: bool) -> None:
        self._upstream, self._tenants, self._is_simulated = upstream, tenants, is_simulated
        self._loop = asyncio.get_running_loop()
        self._held: weakref.WeakKeyDictionary[Sent, int] = weakref.WeakKeyDictionary()

    async def handle(self, request: web.BaseRequest, target: str, body: bytes) -> web.StreamResponse:
        """Raises `RequestBlocked`, or aiohttp's error if the upstream gives no response."""
        sent, written, is_large = Sent(target, passed_on(request.headers), body), None, len(body) > _LARGEST_ON_THE_LOOP
        with self._tenants.checking():
            caller = caller_of(headers := in_lower_case(request.headers))
            flights = (tenant := self._tenants.of(caller.identity)).flights
            written = await _run(partial(self._exchange, sent, headers, None if is_large else tenant), is_large)
        if written is None:
            return await relay(request, await self._upstream.send("POST", target, sent.headers, body))
        caller = caller._replace(may_warm=caller.may_warm and self._hold(sent))
        flight, reply = Flight(flights.slots.join(self._loop), partial(self._send_own, sent, flights)), None
        try:
            if not flight.slot.ready.done():
                await asyncio.wrap_future(flight.slot.ready)
            if is_large or flights.engine.must_see_first(len(sent.text)):
                prewarmed = await _run(partial(flights.begin, flight, written, caller), is_large)
                if not prewarmed.done():
                    await asyncio.wrap_future(prewarmed)
                answer = await self._answer(sent, flights, flight, caller)
            else:
                # This runs while we wait for the upstream.
                self._loop.call_soon(flights.begin, flight, written, caller._replace(has_sent=True))
                answer = await self._upstream.send("POST", sent.target, sent.headers, sent.body)
            reply = _reply_to(flight.attempt.exchange if flight.attempt else written, answer, flights)
            return await relay(request, answer, reply.add if reply else None)
        finally:
            # Shielded, since a client that has gone cancels this task, and its call must still be booked.
            end = partial(flights.end, flight, reply.json() if reply else None)
            await asyncio.shield(asyncio.to_thread(end)) if is_large else end()

    async def _answer(self, sent: Sent, flights: Flights, flight: Flight, caller: Caller) -> aiohttp.ClientResponse:
        """If the upstream rejects a request that we changed, the client's own is sent once."""
        answer = await self._upstream.send("POST", sent.target, *_to_send(sent, flights, flight, caller))
        if not (flight.attempt and flights.may_blame_us(flight, answer.status)):
            return answer
        flights.begin_as_written(flight, await _whole(flight.attempt.exchange, answer, flights), caller)
        return await self._upstream.send("POST", sent.target, *_to_send(sent, flights, flight, caller))

    def _exchange(self, sent: Sent, headers: Mapping[str, str], tenant: Tenant | None) -> Exchange | None:
        """Raises `Unreadable`, so that such a body passes no requirement unchecked."""
        sent.text = decode(sent.body, headers.get("content-encoding", ""))
        sent.request, keys = tenant.parse(sent.text) if tenant else (parse_object(sent.text), None)
        if exchange := exchange_of(Call(self._upstream.base + sent.target, headers, sent.request)):
            exchange.known_keys, exchange.simulated = keys, self._is_simulated
            exchange.conversation, exchange.route = (
                _conversation_in(headers),
                headers.get(OWN_HEADERS + "route") or None,
            )
            sent.betas = exchange.betas
        return exchange

    def _hold(self, sent: Sent) -> bool:
        """Whether there is room to keep this prompt for keep-alives. It counts until nothing refers to it."""
        has_room = sum(self._held.values()) + len(sent.text) <= MAX_HELD_BYTES
        if has_room:
            self._held[sent] = len(sent.text)
        return has_room

    def _send_own(self, sent: Sent, flights: Flights, exchange: Exchange) -> JsonObject | None:
        """A keep-alive or pre-warm, from a thread of the engine's."""

        async def send() -> JsonObject | None:
            async with asyncio.timeout(WARMING_TIMEOUT_SECONDS):
                return await _whole(exchange, await self._upstream.send("POST", sent.target, headers, body), flights)

        headers, body = sent.changed_to(exchange)
        # A gateway would take it for the client's call again.
        headers = CIMultiDict([each for each in headers.items() if not each[0].lower().endswith("idempotency-key")])
        try:
            return asyncio.run_coroutine_threadsafe(send(), self._loop).result()
        except aiohttp.ClientError as failure:
            # This is logged, and aiohttp's error may hold the call's headers.
            raise ConnectionError(type(failure).__name__) from None


def in_lower_case(headers: Mapping[str, str]) -> dict[str, str]:
    """A header that is repeated becomes a list with commas."""
    joined: dict[str, str] = {}
    for name, value in headers.items():
        name = name.lower()
        joined[name] = f"{joined[name]},{value}" if name in joined else value
    return joined


def _conversation_in(headers: Mapping[str, str]) -> str | None:
    claude_code = (headers.get(f"x-claude-code-{part}-id") for part in ("session", "agent"))
    return headers.get(OWN_HEADERS + "conversation") or "/".join(filter(None, claude_code)) or None


def _to_send(sent: Sent, flights: Flights, flight: Flight, caller: Caller) -> tuple[CIMultiDict[str], bytes]:
    if flight.attempt:
        with flights.checking():
            return sent.changed_to(flight.attempt.exchange)
        flights.begin_as_written(flight, None, caller)
    return sent.headers, sent.body


def _reply_to(exchange: Exchange, answer: aiohttp.ClientResponse, flights: Flights) -> _Reply | None:
    with survived("read a response"):
        headers = in_lower_case(answer.headers)
        note_head(exchange, answer.status, headers, flights.engine.clock())
        return _Reply(Body(headers.get("content-type", ""), headers.get("content-encoding", "")))
    return None


async def _whole(exchange: Exchange, answer: aiohttp.ClientResponse, flights: Flights) -> JsonObject | None:
    async with answer:
        if reply := _reply_to(exchange, answer, flights):
            reply.add(await answer.read())
    return reply.json() if reply else None


async def _run(job: Callable[[], Result], in_a_thread: bool) -> Result:
    return await asyncio.to_thread(job) if in_a_thread else job()
