"""What the proxy sends to its client: the upstream's response as it arrives, or an error in the API's shape."""

from collections.abc import Callable

import aiohttp
from aiohttp import web

from ctxpolicy.proxy.upstream import passed_on

_ERROR_TYPES = {400: "invalid_request_error", 413: "request_too_large", 502: "api_error"}


def error(status: int, message: str) -> web.Response:
    """Only a failure to reach the upstream is worth another try."""
    body = {"type": "error", "error": {"type": _ERROR_TYPES[status], "message": f"ctxpolicy: {message}"}}
    return web.json_response(body, status=status, headers={"x-should-retry": "true" if status == 502 else "false"})


async def relay(
    request: web.BaseRequest, answer: aiohttp.ClientResponse, on_chunk: Callable[[bytes], None] | None = None
) -> web.StreamResponse:
    """Each piece goes on as it comes. If either side breaks off, the other's connection is dropped too."""
    response = web.StreamResponse(status=answer.status, reason=answer.reason, headers=passed_on(answer.headers))
    try:
        await response.prepare(request)
        while chunk := await answer.content.readany():
            if on_chunk:
                on_chunk(chunk)
            # With the end in the same write, the client does not wait for our bookkeeping.
            await (response.write_eof(chunk) if answer.content.at_eof() else response.write(chunk))
        await response.write_eof()
    except (aiohttp.ClientError, ConnectionError):
        # To end the body properly would pass off a part of it as the whole.
        if request.transport:
            request.transport.close()
    finally:
        # A connection whose body was read to its end is back in the pool by now.
        answer.close()
    return response
