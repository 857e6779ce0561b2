"""HTTP content codings, undone piece by piece and within the size limit."""

import sys
import zlib
from collections.abc import Callable

from ctxpolicy.wire.parsing import MAX_RECORD_BYTES, TOO_LARGE, Unreadable

# Takes compressed bytes and the most it may give back.
_Inflate = Callable[[bytes, int], bytes]


class Decoder:
    """`content_encoding` is the header's value."""

    def __init__(self, content_encoding: str) -> None:
        self._coding = content_encoding.strip().lower()
        self._inflate: _Inflate | None = None
        self._damage: type[Exception] = zlib.error
        self._room = MAX_RECORD_BYTES

    def decode(self, data: bytes) -> bytes:
        if self._coding in ("", "identity") or not data:
            return data
        try:
            self._inflate = self._inflate or self._start(data)
            plain = self._inflate(data, self._room + 1)
        except ModuleNotFoundError as error:
            raise Unreadable(f"a {self._coding} body needs the package {error.name}; use scripts/run.sh") from error
        except (self._damage, EOFError) as error:
            raise Unreadable(f"damaged {self._coding} data") from error
        self._room -= len(plain)
        if self._room < 0:
            raise Unreadable(TOO_LARGE)
        return plain

    def _start(self, data: bytes) -> _Inflate:
        if self._coding in ("gzip", "x-gzip"):
            return zlib.decompressobj(16 + zlib.MAX_WBITS).decompress
        if self._coding == "deflate":
            has_zlib_header = data[0] & 0x0F == zlib.DEFLATED
            return zlib.decompressobj(zlib.MAX_WBITS if has_zlib_header else -zlib.MAX_WBITS).decompress
        if self._coding == "br":
            import brotli

            self._damage, process = brotli.error, brotli.Decompressor().process
            return lambda more, limit: process(more, output_buffer_limit=limit)
        if self._coding == "zstd":
            if sys.version_info >= (3, 14):
                from compression import zstd
            else:
                from backports import zstd

            self._damage = zstd.ZstdError
            return zstd.ZstdDecompressor().decompress
        raise Unreadable("compressed with something other than gzip, deflate, br or zstd")


def decode(data: bytes, content_encoding: str) -> bytes:
    return Decoder(content_encoding).decode(data)
