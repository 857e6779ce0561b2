"""The two framings of a stream, server-sent events and Amazon's binary event stream, cut into events.

Each takes bytes in any split and gives `(line, event)` pairs. An event that cannot be read comes as its `Unreadable`.
"""

import binascii
import codecs
import re
import struct
import zlib
from collections.abc import Iterator

from ctxpolicy.core.jsonvalue import JsonObject, as_text
from ctxpolicy.wire.parsing import MAX_RECORD_BYTES, TOO_LARGE, Unreadable, parse_object

Events = Iterator[tuple[int, JsonObject | Unreadable]]

_PRELUDE = struct.Struct(">III")
_CHECKSUM_BYTES = 4
# A header of type 7, a string: its name, then the length of its value.
_KIND_HEADER = re.compile(rb":(event-type|exception-type|error-code)\x07(..)", re.DOTALL)


def framing_of(start: bytes) -> "ServerSentEvents | AmazonEventStream":
    """A binary frame opens with its length, whose first byte is 0 below 16 MB; no text does."""
    return AmazonEventStream() if start.startswith(b"\0") else ServerSentEvents()


class ServerSentEvents:
    def __init__(self) -> None:
        self._partial = bytearray()
        self._data: list[bytes] = []
        self._line = 0
        self._event_line = 0

    def feed(self, chunk: bytes) -> Events:
        self._partial += chunk
        if b"\n" in chunk:
            *lines, rest = bytes(self._partial).split(b"\n")
            self._partial = bytearray(rest)
            for line in lines:
                yield from self._take(line)
        if len(self._partial) > MAX_RECORD_BYTES:
            raise Unreadable(TOO_LARGE)

    def end(self) -> Events:
        yield from self._take(bytes(self._partial))
        self._partial.clear()
        yield from self._dispatch()

    def _take(self, line: bytes) -> Events:
        self._line += 1
        field, colon, value = line.removeprefix(codecs.BOM_UTF8).strip().partition(b":")
        if field == b"data":
            value = value.lstrip()
            # Loggers drop the blank lines between events, so a new object after a closed one starts the next.
            if self._data and value.startswith((b"{", b"[DONE]")) and self._data[-1].endswith(b"}"):
                yield from self._dispatch()
            self._event_line = self._event_line if self._data else self._line
            self._data.append(value)
        elif field == b"event" or not (field or colon):
            yield from self._dispatch()

    def _dispatch(self) -> Events:
        data, self._data = b"\n".join(self._data), []
        if data not in (b"", b"[DONE]"):
            try:
                yield self._event_line, parse_object(data)
            except Unreadable as error:
                yield self._event_line, error


class AmazonEventStream:
    """Frames have no lines, so they are numbered instead."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._number = 0

    def feed(self, chunk: bytes) -> Events:
        self._buffer += chunk
        while len(self._buffer) >= _PRELUDE.size:
            size, header_bytes, checksum = _PRELUDE.unpack_from(self._buffer)
            if zlib.crc32(self._buffer[:8]) != checksum or size < _PRELUDE.size + header_bytes + _CHECKSUM_BYTES:
                raise Unreadable("damaged event stream: a frame's length is wrong")
            if size > MAX_RECORD_BYTES:
                raise Unreadable(TOO_LARGE)
            if len(self._buffer) < size:
                return
            frame = bytes(self._buffer[_PRELUDE.size : size - _CHECKSUM_BYTES])
            del self._buffer[:size]
            self._number += 1
            try:
                yield self._number, _event(frame[:header_bytes], parse_object(frame[header_bytes:] or b"{}"))
            except Unreadable as error:
                yield self._number, error

    def end(self) -> Events:
        if self._buffer:
            self._buffer.clear()
            yield self._number + 1, Unreadable("the event stream is cut off")


def from_base64(text: str | bytes) -> bytes:
    try:
        return binascii.a2b_base64(text)
    except ValueError as error:
        raise Unreadable("damaged base64") from error


def _event(headers: bytes, payload: JsonObject) -> JsonObject:
    header = _KIND_HEADER.search(headers)
    if not header:
        raise Unreadable("damaged event stream: a frame has no type")
    kind = headers[header.end() :][: int.from_bytes(header[2])].decode(errors="replace")
    if header[1] != b"event-type":
        return {"type": "error", "error": {"type": kind, "message": as_text(payload.get("message"))}}
    # InvokeModel wraps the API's own events; Converse has events of its own.
    return parse_object(from_base64(as_text(payload.get("bytes")))) if kind == "chunk" else {**payload, "type": kind}
