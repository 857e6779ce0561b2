"""Somewhere to put what does not fit in memory: one temporary file, which has no name and is private."""

import os
import pickle
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Generic, TypeVar

from ctxpolicy.core.errors import CannotRun

Item = TypeVar("Item")
_IN_MEMORY_BYTES = 2**23


class Spool(Generic[Item]):
    def __init__(self) -> None:
        self._file: IO[bytes] | None = None

    def backwards(self, items: Iterable[Item]) -> Iterator[Item]:
        return map(self.load, reversed(array("q", map(self.store, items))))

    def close(self) -> None:
        if self._file is not None:
            # What could not be flushed was reported when it was written, and nobody will read it.
            with suppress(OSError):
                self._file.close()

    def store(self, item: Item) -> int:
        with self._opened() as file:
            offset = file.seek(0, os.SEEK_END)
            pickle.dump(item, file, pickle.HIGHEST_PROTOCOL)
        return offset

    def load(self, offset: int) -> Item:
        with self._opened() as file:
            file.seek(offset)
            item: Item = pickle.load(file)
        return item

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        if self._file is None:
            # Slow to import, and few logs need it.
            from tempfile import SpooledTemporaryFile

            self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 - `close` closes it
        try:
            yield self._file
        except OSError as error:
            raise CannotRun(f"cannot sort the log in a temporary file: {error.strerror}; set TMPDIR") from error
