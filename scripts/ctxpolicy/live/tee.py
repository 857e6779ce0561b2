"""Shows the guard a response's bytes as the caller reads them."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import httpx2

Result = TypeVar("Result")


class Tee(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """`done` runs once the body is read, fails or is closed, and may run more than once.

    The iterators have no `finally`, since the collector closes a dropped one at any moment, even under a lock of ours.
    """

    def __init__(self, stream: Any, feed: Callable[[bytes], None], done: Callable[[], None]) -> None:
        self._stream, self._feed, self._done = stream, feed, done

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._stream:
                self._feed(chunk)
                yield chunk
        except Exception:
            self._done()
            raise
        self._done()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._stream:
                self._feed(chunk)
                yield chunk
        except Exception:
            await off_the_loop(self._done)
            raise
        await off_the_loop(self._done)

    def close(self) -> None:
        try:
            self._stream.close()
        finally:
            self._done()

    async def aclose(self) -> None:
        try:
            await self._stream.aclose()
        finally:
            await off_the_loop(self._done)


async def off_the_loop(job: Callable[[], Result]) -> Result:
    """Run the job in a thread, and to its end even if the task that waits for it is cancelled."""
    return await asyncio.shield(asyncio.wrap_future(_threads_of(os.getpid()).submit(job)))


@cache
def _threads_of(process: int) -> ThreadPoolExecutor:
    """Our own, since the application may fill the loop's. A forked process has none of its parent's threads."""
    return ThreadPoolExecutor(thread_name_prefix="ctxpolicy")
