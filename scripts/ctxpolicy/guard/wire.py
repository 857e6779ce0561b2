"""Between the SDK's request and response objects and an `Exchange`."""

from collections.abc import Callable
from copy import copy

import httpx2
from anthropic import APIRequest

from ctxpolicy.exchange import SDK_CLIENTS, Exchange
from ctxpolicy.jsonvalue import JsonObject, as_text
from ctxpolicy.readers.bodies import complete
from ctxpolicy.readers.codings import decode
from ctxpolicy.readers.http import Call, exchange_of, kept_headers
from ctxpolicy.readers.reading import Defaults, Reading
from ctxpolicy.readers.records import parse_object
from ctxpolicy.readers.source import Unreadable
from ctxpolicy.readers.stream import StreamAccumulator

# The Bedrock and Vertex clients put this in the body after the middleware has run.
_SDK_API_VERSION = "2026-10-21"
_PROVIDERS = {client: provider for provider, client in SDK_CLIENTS.items()}


def exchange_for(request: APIRequest) -> Exchange | None:
    """None for any call that does not create a message. Middleware sees every platform's call in the same form."""
    if not isinstance(request.json, dict) or not request.url.partition("?")[0].endswith("/v1/messages"):
        return None
    headers = {name.lower(): value for name, value in request.headers.items() if isinstance(value, str)}
    provider = _PROVIDERS.get(headers.get("user-agent", "").partition("/")[0].removeprefix("Async"))
    return exchange_of(Call(request.url, headers, request.json), Defaults(provider, (), _SDK_API_VERSION))


def drops_summaries(request: APIRequest) -> bool:
    """The stream helper outside `client.beta` does not put a compaction block together."""
    headers = {name.lower(): value for name, value in request.headers.items()}
    return headers.get("x-stainless-stream-helper") == "messages"


def request_for(original: APIRequest, body: JsonObject, betas: tuple[str, ...] | None) -> APIRequest:
    # `copy` would deep-copy the old body only to throw it away.
    bare = copy(original)
    bare.options = copy(original.options)
    bare.options.json_data = None
    headers = {**original.headers, "anthropic-beta": ",".join(betas)} if betas else original.headers
    changed = bare.copy(body=body, headers=headers)
    changed.stream = original.stream and bool(body.get("stream"))
    return changed


class Body:
    """A response's body, taken as it arrives."""

    def __init__(self, response: httpx2.Response) -> None:
        coding = "" if response.is_closed else response.headers.get("content-encoding", "")
        self._coding, self._chunks = coding, list[bytes]()
        is_stream = "event-stream" in response.headers.get("content-type", "")
        self._events = StreamAccumulator(coding) if is_stream else None
        self.feed: Callable[[bytes], None] = self._events.feed if self._events else self._chunks.append

    def json(self) -> JsonObject | None:
        try:
            return self._events.finish() if self._events else parse_object(decode(b"".join(self._chunks), self._coding))
        except Unreadable:
            return None


def note_response(exchange: Exchange, response: httpx2.Response) -> None:
    exchange.status, exchange.headers = response.status_code, kept_headers(response.headers)
    exchange.id = response.headers.get("request-id") or response.headers.get("x-amzn-requestid", "")


def note_body(exchange: Exchange, body: JsonObject | None) -> None:
    exchange.response = body if body and (body.get("usage") or body.get("error")) else {"error": {"type": "no_reply"}}
    label = exchange.id
    complete(exchange, Reading())
    exchange.id = label or as_text(exchange.response.get("id"))
