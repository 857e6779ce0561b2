"""The proxy's server: which calls the engine sees, which pass by it, and how it starts and stops."""

import os
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import aiohttp
from aiohttp import web
from yarl import URL

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import DEFAULT_PROVIDER
from ctxpolicy.live.calls import caller_of, upload_to
from ctxpolicy.live.errors import PolicyRefused, RequestBlocked
from ctxpolicy.live.reporter import log
from ctxpolicy.live.setup import Setup
from ctxpolicy.live.steering import Mode
from ctxpolicy.proxy.listening import listening
from ctxpolicy.proxy.messages import Messages, in_lower_case
from ctxpolicy.proxy.metrics import Metrics
from ctxpolicy.proxy.responses import error, relay
from ctxpolicy.proxy.settings import CLAUDE_API, ENGINE_ROOM, MAX_BODY_BYTES, Settings
from ctxpolicy.proxy.tenants import Tenants
from ctxpolicy.proxy.upstream import Upstream, checked_url, passed_on
from ctxpolicy.proxy.versioning import with_version
from ctxpolicy.wire.codings import decode
from ctxpolicy.wire.parsing import parse_object
from ctxpolicy.wire.urls import destination_of, platform_of

HEALTH_PATH, METRICS_PATH = "/healthz", "/metrics"
_SIGNED = (
    "a call signed with AWS SigV4 cannot pass a proxy, since the signature covers its host and body. "
    "Use ctxpolicy.Guard as the SDK's middleware, or a Bedrock API key."
)


class _TooLarge(Exception):
    pass


class Proxy:
    """`calls` counts those that create a message. Make it inside the event loop."""

    def __init__(self, setup: Setup, upstream: URL, is_simulated: bool) -> None:
        self.url, self.calls = "", 0
        self._metrics, self._upstream, self._has_policy = Metrics(), Upstream(upstream), setup.terms is not None
        self._tenants = Tenants(setup, self._metrics)
        self._messages = Messages(self._upstream, self._tenants, is_simulated)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            return await self._dispatch(request)
        except RequestBlocked as blocked:
            log.warning("blocked a request: %s", blocked)
            return error(400, f"the policy blocks this request. {blocked}")
        except _TooLarge:
            return error(413, f"the body is larger than the proxy's limit of {MAX_BODY_BYTES >> 20} MB")
        except (aiohttp.ClientError, TimeoutError, ConnectionError) as failure:
            # Only its kind is told, since an error's text may hold the call's URL or headers.
            log.warning("no response from the upstream: %s", type(failure).__name__)
            return error(502, f"no response from the upstream ({type(failure).__name__})")
        except Exception as fault:
            log.error("could not check a request against the policy: %s", type(fault).__name__)
            return error(400, "the request could not be checked against what the policy requires, and was not sent")

    def stop_warming(self) -> None:
        self._tenants.close()

    async def close(self) -> None:
        self._tenants.close()
        await self._upstream.close()

    async def _dispatch(self, request: web.BaseRequest) -> web.StreamResponse:
        # Whatever host a request line names, only its path and query are used.
        target, path = request.rel_url.raw_path_qs, request.rel_url.raw_path
        if not self._upstream.base.endswith("/v1"):
            target = with_version(target)
        if request.method == "CONNECT" or not target.startswith("/"):
            return error(400, "this is no general HTTP proxy; give its address as the client's base URL")
        if path == HEALTH_PATH:
            return web.json_response({"status": "ok"})
        if path == METRICS_PATH:
            page, content_type = self._metrics.page()
            return web.Response(body=page, headers={"content-type": content_type})
        if request.headers.get("authorization", "").startswith("AWS4-"):
            return error(400, _SIGNED)
        if request.headers.get("expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        destination = destination_of(path) if request.method == "POST" else None
        if destination and destination.endpoint == "messages":
            self.calls += 1
            return await self._messages.handle(request, target, await _body_of(request))
        is_count = destination is not None and destination.endpoint == "count_tokens"
        body = await _body_of(request) if is_count else None
        if self._has_policy and request.method == "POST" and request.body_exists:
            self._check_upload(request, body)
        data = request.content.iter_any() if body is None and request.body_exists else body
        return await relay(request, await self._upstream.send(request.method, target, passed_on(request.headers), data))

    def _check_upload(self, request: web.BaseRequest, body: bytes | None) -> None:
        with self._tenants.checking():
            headers = in_lower_case(request.headers)
            parsed = parse_object(decode(body, headers.get("content-encoding", ""))) if body else {}
            provider = platform_of(self._upstream.base) or DEFAULT_PROVIDER
            engine = self._tenants.of(caller_of(headers).identity).flights.engine
            engine.check_upload(upload_to(with_version(request.path), parsed, provider))


async def _body_of(request: web.BaseRequest) -> bytes:
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise _TooLarge
    chunks, size = [], 0
    while chunk := await request.content.readany():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_BODY_BYTES:
            raise _TooLarge
    return b"".join(chunks)


@asynccontextmanager
async def serving(settings: Settings, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[Proxy]:
    """On exit it takes no new call, and waits for open streams and their lines in the trace."""
    setup = _setup_from(settings)
    if settings.record and not _is_writable(settings.record):
        raise CannotRun(f"cannot write a trace to {settings.record}")
    async with AsyncExitStack() as stack:
        upstream = settings.upstream or CLAUDE_API
        if settings.offline:
            from ctxpolicy.offline.api import OfflineApi

            upstream = stack.enter_context(OfflineApi(setup.facts, settings.call_tools, settings.replies)).url
        proxy = Proxy(setup, checked_url(upstream), settings.offline)
        stack.push_async_callback(proxy.close)
        proxy.url = await stack.enter_async_context(listening(proxy.handle, host, port))
        stack.callback(proxy.stop_warming)
        yield proxy


def _is_writable(path: Path) -> bool:
    if path.exists():
        return not path.is_dir() and os.access(path, os.W_OK)
    return path.parent.is_dir() and os.access(path.parent, os.W_OK)


def _setup_from(settings: Settings) -> Setup:
    try:
        return Setup(
            settings.policy,
            Mode(settings.optimize, settings.repairs, settings.shadow, room=ENGINE_ROOM),
            record=settings.record,
            bodies=settings.bodies,
            key_file=settings.key_file,
            accept_gaps=settings.accept_gaps,
            facts=settings.facts,
            clock=time.time,
        )
    except (PolicyRefused, ValueError) as refusal:
        raise CannotRun(str(refusal)) from None
