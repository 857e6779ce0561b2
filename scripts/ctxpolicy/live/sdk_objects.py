"""Between the SDK's request and response objects and an `Exchange`."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from hashlib import sha256

import httpx2
from anthropic import APIRequest

from ctxpolicy.core.exchange import DEFAULT_PROVIDER, SDK_CLIENTS, Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_object, as_text
from ctxpolicy.live.engine import Caller
from ctxpolicy.wire.codings import decode
from ctxpolicy.wire.http import Call, exchange_of, kept_headers
from ctxpolicy.wire.parsing import Unreadable, parse_object
from ctxpolicy.wire.reading import Defaults
from ctxpolicy.wire.stream import StreamAccumulator
from ctxpolicy.wire.urls import region_of

# The Bedrock and Vertex clients put this in the body after the middleware has run.
_SDK_API_VERSION = "2026-10-21"
_PROVIDERS = {client: provider for provider, client in SDK_CLIENTS.items()}


def exchange_for(request: APIRequest) -> Exchange | None:
    """None for any call that does not create a message. Middleware sees every platform's call in the same form."""
    if not isinstance(request.json, dict) or not _path(request).endswith("/v1/messages"):
        return None
    return exchange_of(
        Call(request.url, _headers(request), request.json), Defaults(_provider(request), (), _SDK_API_VERSION)
    )


def upload_in(request: APIRequest) -> Exchange | None:
    """Any other call that hands the API data, as far as zero data retention must know it."""
    path = _path(request)
    if request.method.upper() != "POST" or not (request.json or request.options.files or request.options.content):
        return None
    provider = _provider(request) or DEFAULT_PROVIDER
    if path.endswith("/count_tokens"):
        body = as_object(request.json)
        return Exchange(provider=provider, endpoint="count_tokens", request=body, model=as_text(body.get("model")))
    resource = path.partition("/v1/")[2].partition("/")[0]
    return Exchange(provider=provider, endpoint="batch" if path.endswith("/batches") else resource)


def _path(request: APIRequest) -> str:
    return request.url.partition("?")[0]


def _headers(request: APIRequest) -> dict[str, str]:
    return {name.lower(): value for name, value in request.headers.items() if isinstance(value, str)}


def _provider(request: APIRequest) -> str | None:
    return _PROVIDERS.get(_headers(request).get("user-agent", "").partition("/")[0].removeprefix("Async"))


def caller_of(request: APIRequest) -> Caller:
    headers = _headers(request)
    credentials = repr([headers.get(name) for name in ("x-api-key", "authorization", "anthropic-workspace-id")])
    # The stream helper outside `client.beta` does not put a compaction block together.
    return Caller(sha256(credentials.encode()).hexdigest(), headers.get("x-stainless-stream-helper") == "messages")


def request_for(original: APIRequest, exchange: Exchange) -> APIRequest:
    body, betas = exchange.params, exchange.betas
    # `copy` would deep-copy the old body only to throw it away.
    bare = copy(original)
    bare.options = copy(original.options)
    bare.options.json_data = None
    headers = {**original.headers, "anthropic-beta": ",".join(betas)} if betas else original.headers
    changed = bare.copy(body=body, headers=headers)
    changed.stream = original.stream and bool(body.get("stream"))
    return changed


def own_request(original: APIRequest, exchange: Exchange) -> APIRequest:
    """One of the guard's. Without the SDK's `beta` mark, its middleware neither resumes it nor retries it elsewhere."""
    own = request_for(original, exchange)
    own.options.qualifiers = None
    return own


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


def body_of(response: httpx2.Response, exchange: Exchange, now: float) -> Body:
    """Also notes the response's head in the exchange. For a plain call `now` is when the whole body had arrived."""
    exchange.first_byte_time = now
    exchange.status, exchange.headers = response.status_code, kept_headers(response.headers)
    exchange.id = response.headers.get("request-id") or response.headers.get("x-amzn-requestid", "")
    # Middleware sees the call before the client puts the location in its path. A made-up response has no request.
    with suppress(RuntimeError):
        exchange.region = region_of(str(response.url))
    body = Body(response)
    if response.is_closed:
        body.feed(response.content)
    return body
