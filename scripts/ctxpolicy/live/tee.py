"""Shows the guard a response's bytes as the caller reads them."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx2


class Tee(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """`done` runs once the body is read, fails or is closed, and may run more than once."""

    def __init__(self, stream: Any, feed: Callable[[bytes], None], done: Callable[[], None]) -> None:
        self._stream, self._feed, self._done = stream, feed, done

    def __iter__(self) -> Iterator[bytes]:
        with self._reading():
            for chunk in self._stream:
                self._feed(chunk)
                yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._reading():
            async for chunk in self._stream:
                self._feed(chunk)
                yield chunk

    @contextmanager
    def _reading(self) -> Iterator[None]:
        # No `finally`: the collector closes a dropped iterator at any moment, even while the guard holds its lock.
        try:
            yield
        except Exception:
            self._done()
            raise
        self._done()

    def close(self) -> None:
        try:
            self._stream.close()
        finally:
            self._done()

    async def aclose(self) -> None:
        try:
            await self._stream.aclose()
        finally:
            self._done()
