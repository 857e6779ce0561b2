"""The proxy's side towards its clients: its socket, and how their connections end."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from aiohttp import StreamReader, web
from yarl import URL

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.proxy.settings import SHUTDOWN_SECONDS, UPLOAD_SECONDS

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
_LONGEST_HEADER_BYTES = 64 * 2**10
_BACKLOG = 2048
# aiohttp quotes a request that it cannot parse, and a credential may be in it.
_SILENT = logging.Logger("unheard", logging.CRITICAL + 1)


class _Connection(web.RequestHandler):
    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        return super().handle_error(request, status, exc, "ctxpolicy: not valid HTTP, or a header is too long")


class _Server(web.Server):
    def __init__(self, handler: Handler) -> None:
        super().__init__(self._handle, handler_cancellation=True)
        self._handler, self._arriving = handler, set[StreamReader]()

    def __call__(self) -> web.RequestHandler:
        return _Connection(
            self,
            loop=asyncio.get_running_loop(),
            auto_decompress=False,
            access_log=None,  # type: ignore[arg-type]
            logger=_SILENT,
            max_field_size=_LONGEST_HEADER_BYTES,
            read_bufsize=2**20,
        )

    async def finish_reading(self) -> None:
        """aiohttp reads no more once it shuts down, so a call with half a body would hang."""
        with suppress(TimeoutError):
            async with asyncio.timeout(UPLOAD_SECONDS):
                while not all(body.is_eof() for body in self._arriving):
                    await asyncio.sleep(0.02)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self._arriving.add(request.content)
        try:
            return await self._handler(request)
        finally:
            self._arriving.discard(request.content)


@asynccontextmanager
async def listening(handler: Handler, host: str, port: int) -> AsyncIterator[str]:
    """Gives its URL. On exit it takes no new connection, and waits for open calls."""
    server = _Server(handler)
    # aiohttp waits this long twice over.
    runner = web.ServerRunner(server, shutdown_timeout=SHUTDOWN_SECONDS / 2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=_BACKLOG).start()
        except (OSError, OverflowError, UnicodeError) as failure:
            raise CannotRun(f"cannot listen on {host}, port {port}: {getattr(failure, 'strerror', failure)}") from None
        yield str(URL.build(scheme="http", host=host, port=runner.addresses[0][1]))
    finally:
        for site in runner.sites:
            await site.stop()
        await server.finish_reading()
        await runner.cleanup()
