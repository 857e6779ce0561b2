"""A live response, taken as it arrives."""

from collections.abc import Callable, Mapping

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.wire.codings import decode
from ctxpolicy.wire.http import kept_headers
from ctxpolicy.wire.parsing import Unreadable, parse_object
from ctxpolicy.wire.stream import StreamAccumulator


class Body:
    def __init__(self, content_type: str, coding: str) -> None:
        self._coding, self._chunks = coding, list[bytes]()
        is_stream = "event-stream" in content_type or "eventstream" in content_type
        self._events = StreamAccumulator(coding) if is_stream else None
        self.feed: Callable[[bytes], None] = self._events.feed if self._events else self._chunks.append

    def json(self) -> JsonObject | None:
        try:
            return self._events.finish() if self._events else parse_object(decode(b"".join(self._chunks), self._coding))
        except Unreadable:
            return None


def note_head(exchange: Exchange, status: int, headers: Mapping[str, str], now: float) -> None:
    """Header names are in lower case."""
    exchange.first_byte_time = now
    exchange.status, exchange.headers = status, kept_headers(headers)
    exchange.id = headers.get("request-id") or headers.get("x-amzn-requestid", "")
