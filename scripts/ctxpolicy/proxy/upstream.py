"""The proxy's one upstream. It follows no redirect, retries nothing, keeps no cookie and adds no header."""

import re
from collections.abc import AsyncIterable, Mapping
from urllib.request import getproxies, proxy_bypass

import aiohttp
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from ctxpolicy.core.errors import CannotRun

OWN_HEADERS = "x-ctxpolicy-"
# These are about one connection, and not about the call.
_HOP_BY_HOP = frozenset(
    (
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
        "host",
        "expect",
    )
)
_NOT_ADDED = ("accept", "accept-encoding", "user-agent", "content-type")
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|::1")
# A reply may think for an hour, so only connecting has a limit.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=30)


def checked_url(upstream: str) -> URL:
    """The messages leave the URL out, since a credential may be in it."""
    try:
        url = URL(upstream.rstrip("/"))
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise CannotRun("the upstream must be a URL that starts with http:// or https://")
    if url.user or url.password or url.query or url.fragment:
        raise CannotRun("the upstream's URL must have no user, password or query: the proxy adds no credential")
    return url


def passed_on(headers: MultiMapping[str]) -> CIMultiDict[str]:
    """The headers of a request or a response that go on to the other side, repeated ones too."""
    named = ",".join(headers.getall("connection", ())).lower()
    dropped = _HOP_BY_HOP.union(map(str.strip, named.split(","))) if named else _HOP_BY_HOP
    # Of a repeated name, aiohttp would lose the values that came before another spelling.
    spellings: dict[str, str] = {}
    return CIMultiDict(
        [
            (spellings.setdefault(lower, name), value)
            for name, value in headers.items()
            if (lower := name.lower()) not in dropped and not lower.startswith(OWN_HEADERS)
        ]
    )


class Upstream:
    """Make it inside the event loop."""

    def __init__(self, url: URL) -> None:
        self.base = str(url).rstrip("/")
        host = url.host or ""
        # aiohttp's own reading of the environment would also take a password from `.netrc`.
        self._through = None if _LOOPBACK.fullmatch(host) or proxy_bypass(host) else getproxies().get(url.scheme)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=_TIMEOUT,
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=_NOT_ADDED,
        )
        # Otherwise it repeats a GET, PUT or DELETE whose connection drops. No public setting stops that.
        self._session._retry_connection = False

    async def send(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes | AsyncIterable[bytes] | None
    ) -> aiohttp.ClientResponse:
        """`target` is a path and query as the client wrote them. It returns when the response's head has come."""
        url = URL(self.base + target, encoded=True)
        # As a payload of its own, a large body is sent without a warning about its size.
        data = aiohttp.BytesPayload(memoryview(body)) if isinstance(body, bytes) else body
        return await self._session.request(
            method, url, headers=headers, data=data, allow_redirects=False, proxy=self._through
        )

    async def close(self) -> None:
        await self._session.close()
