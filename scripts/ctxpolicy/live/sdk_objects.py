"""Between the SDK's request and response objects and an `Exchange`."""

from contextlib import suppress
from copy import copy

import httpx2
from anthropic import APIRequest

from ctxpolicy.core.exchange import DEFAULT_PROVIDER, SDK_CLIENTS, Exchange
from ctxpolicy.core.jsonvalue import as_object
from ctxpolicy.live.calls import Caller, caller_of, upload_to
from ctxpolicy.wire.http import Call, exchange_of
from ctxpolicy.wire.reading import Defaults
from ctxpolicy.wire.response import Body, note_head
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
    return upload_to(path, as_object(request.json), _provider(request) or DEFAULT_PROVIDER)


def _path(request: APIRequest) -> str:
    return request.url.partition("?")[0]


def _headers(request: APIRequest) -> dict[str, str]:
    return {name.lower(): value for name, value in request.headers.items() if isinstance(value, str)}


def _provider(request: APIRequest) -> str | None:
    return _PROVIDERS.get(_headers(request).get("user-agent", "").partition("/")[0].removeprefix("Async"))


def caller_in(request: APIRequest) -> Caller:
    return caller_of(_headers(request))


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


def body_of(response: httpx2.Response, exchange: Exchange, now: float) -> Body:
    """Also notes the response's head in the exchange. For a plain call `now` is when the whole body had arrived."""
    note_head(exchange, response.status_code, response.headers, now)
    # Middleware sees the call before the client puts the location in its path. A made-up response has no request.
    with suppress(RuntimeError):
        exchange.region = region_of(str(response.url))
    coding = "" if response.is_closed else response.headers.get("content-encoding", "")
    body = Body(response.headers.get("content-type", ""), coding)
    if response.is_closed:
        body.feed(response.content)
    return body
