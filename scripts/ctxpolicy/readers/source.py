"""One input, be it a file, a gzip file or a pipe, as a stream of bytes."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from ctxpolicy.readers.limits import MAX_GZIP_RATIO
from ctxpolicy.wire.parsing import MAX_RECORD_BYTES, Unreadable

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

STDIN = "-"
HEAD_BYTES = 2**16
# `readline` goes byte by byte through a line that spans two fillings of its buffer, so few lines should.
BUFFER_BYTES = 2**20
_GZIP_MAGIC = b"\x1f\x8b"


class Source:
    """`named` is false for a file that was only found in a folder."""

    def __init__(self, name: str, named: bool = True) -> None:
        self.name = "<stdin>" if name == STDIN else name
        self.named = named
        self.size = 0
        self._compressed = False
        # A pipe cannot be rewound, so the bytes read to recognise it are kept for the reader.
        self._pipe: io.BufferedIOBase | None = None
        self._taken = b""
        if name == STDIN:
            self._pipe = cast(io.BufferedIOBase, sys.stdin.buffer)
        elif Path(name).is_file():
            self.size = Path(name).stat().st_size
        else:
            self._pipe = io.BufferedReader(io.FileIO(name))
        self.is_pipe = self._pipe is not None

    @property
    def plain_path(self) -> Path | None:
        """The path, if a reader may open it itself and take byte ranges of it."""
        return None if self._pipe or self._compressed else Path(self.name)

    def head(self) -> bytes:
        """The first bytes, decompressed."""
        if self._pipe:
            start = self._taken = self._taken or self._pipe.read(HEAD_BYTES)
        else:
            with Path(self.name).open("rb") as file:
                start = file.read(HEAD_BYTES)
        self._compressed = start.startswith(_GZIP_MAGIC)
        try:
            return zlib.decompressobj(wbits=31).decompress(start, HEAD_BYTES) if self._compressed else start
        except zlib.error as error:
            raise Unreadable(f"damaged gzip data ({error})") from error

    @contextmanager
    def open(self, advance: Callable[[int], None]) -> Iterator[IO[bytes]]:
        """The decompressed bytes. `advance` gets the count of each stretch read from the file itself."""
        try:
            with self._pipe or Path(self.name).open("rb") as file:
                stored = _Metered(self._taken, file, advance)
                yield io.BufferedReader(_Inflated(stored) if self._compressed else stored, BUFFER_BYTES)
        except OSError as error:
            raise Unreadable(error.strerror) from error


class _Metered(io.RawIOBase):
    """The bytes already `taken` from a file and then the rest, counted as they pass."""

    def __init__(self, taken: bytes, rest: io.BufferedIOBase, advance: Callable[[int], None]) -> None:
        self._taken = io.BytesIO(taken)
        self._rest = rest
        self._advance = advance
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        count = self._taken.readinto(buffer) or self._rest.readinto(buffer)
        self.count += count
        self._advance(count)
        return count


class _Inflated(io.RawIOBase):
    def __init__(self, stored: _Metered) -> None:
        self._stored = stored
        self._gzip = gzip.GzipFile(fileobj=io.BufferedReader(stored))
        self._count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        try:
            count = self._gzip.readinto1(buffer)
        except EOFError as error:
            raise Unreadable("the gzip data is cut off here") from error
        except (gzip.BadGzipFile, zlib.error) as error:
            raise Unreadable(f"damaged gzip data ({error})") from error
        self._count += count
        if self._count > max(MAX_RECORD_BYTES, MAX_GZIP_RATIO * self._stored.count):
            raise Unreadable(f"swells more than the limit of {MAX_GZIP_RATIO} times; unpack it first if you trust it")
        return count


def file_inside(folder: Path, name: str) -> Path | None:
    """A log names the file, so it is not trusted to lead out of the folder, by `..` or by a link."""
    with suppress(OSError, ValueError, RuntimeError):
        if (file := folder / name).resolve().is_relative_to(folder.resolve()) and file.is_file():
            return file
    return None
