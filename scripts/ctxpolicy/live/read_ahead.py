"""A response stream that can be read to its end before its owner gets to it, so that its request leaves the flight."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import nullcontext

import httpx2

from ctxpolicy.live.tee import Tee


class _Buffered:
    """`_chunks` ends with None once the source has ended, or with the error that ended it."""

    def __init__(self, source: Tee) -> None:
        self._source = source
        self._chunks: deque[bytes | Exception | None] = deque()
        self._has_ended = self._is_ahead = False

    def _add(self, chunk: bytes | Exception | None) -> None:
        self._chunks.append(chunk)
        self._has_ended = not isinstance(chunk, bytes)

    def _take(self) -> bytes | None:
        chunk = self._chunks.popleft() if self._chunks else None
        if isinstance(chunk, Exception):
            raise chunk
        return chunk


class ReadAhead(_Buffered, httpx2.SyncByteStream):
    def __init__(self, source: Tee) -> None:
        super().__init__(source)
        self._unread, self._reading = iter(source), threading.Lock()

    def __iter__(self) -> Iterator[bytes]:
        while True:
            if not self._chunks:
                self._fetch(only_if_empty=True)
            if (chunk := self._take()) is None:
                return
            yield chunk

    def start(self) -> None:
        if not self._is_ahead:
            self._is_ahead = True
            threading.Thread(target=self._drain, name="ctxpolicy read-ahead", daemon=True).start()

    def close(self) -> None:
        # Unless our thread is reading, an owner may close from another thread to interrupt its own read.
        with self._reading if self._is_ahead else nullcontext():
            self._has_ended = True
            self._source.close()

    def _drain(self) -> None:
        while not self._has_ended:
            self._fetch()

    def _fetch(self, only_if_empty: bool = False) -> None:
        with self._reading:
            if self._has_ended or (only_if_empty and self._chunks):
                return
            try:
                self._add(next(self._unread, None))
            except Exception as error:
                self._add(error)


class AsyncReadAhead(_Buffered, httpx2.AsyncByteStream):
    def __init__(self, source: Tee) -> None:
        super().__init__(source)
        self._unread, self._reading, self._loop = aiter(source), asyncio.Lock(), asyncio.get_running_loop()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while True:
            if not self._chunks:
                await self._fetch(only_if_empty=True)
            if (chunk := self._take()) is None:
                return
            yield chunk

    def start(self) -> None:
        """From any thread."""
        if not self._is_ahead and not self._loop.is_closed():
            self._is_ahead = True
            asyncio.run_coroutine_threadsafe(self._drain(), self._loop)

    async def aclose(self) -> None:
        async with self._reading if self._is_ahead else nullcontext():
            self._has_ended = True
            await self._source.aclose()

    async def _drain(self) -> None:
        while not self._has_ended:
            await self._fetch()

    async def _fetch(self, only_if_empty: bool = False) -> None:
        async with self._reading:
            if self._has_ended or (only_if_empty and self._chunks):
                return
            try:
                self._add(await anext(self._unread, None))
            except Exception as error:
                self._add(error)
