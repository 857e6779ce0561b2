"""Message Batches: requests and results, joined by `custom_id`, and the batch files of Bedrock and Vertex."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_object, as_text, dig
from ctxpolicy.core.recent import Recent
from ctxpolicy.readers.limits import MAX_BATCH_ITEMS
from ctxpolicy.readers.records import json_records
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.bodies import complete, is_foreign
from ctxpolicy.wire.converse_calls import translate_if_converse
from ctxpolicy.wire.parsing import Unreadable
from ctxpolicy.wire.reading import OTHER_PROVIDERS, REPEATS, Reading

_STATUS_OF_ERROR = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "timeout_error": 504,
    "overloaded_error": 529,
}


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    have_requests = [bool(re.search(rb'"params"\s*:', source.head())) for source in sources]
    batches = Batches(reading, pair=any(have_requests) and not all(have_requests))
    for source in sources:
        for line, item in json_records(source, reading, ("requests",)):
            with reading.at(source.name, line):
                yield from batches.add(item, reading.blank_exchange(source.name, line))
    yield from batches.unpaired()


class Batches:
    """Holds each request or result until its other half comes. Without `pair`, nothing is held."""

    def __init__(self, reading: Reading, pair: bool = True) -> None:
        self._reading = reading
        self._pair = pair
        # Halves that will not be joined, and are read as they are.
        self._singles: list[Exchange] = []
        self._waiting = Recent[tuple[str, str], Exchange](MAX_BATCH_ITEMS, on_forgotten=self._singles.append)
        self._ambiguous: set[tuple[str, str]] = set()
        self._batches_read: set[str] = set()

    def first_reading(self, batch: str) -> bool:
        """Results that were fetched twice were billed once."""
        is_first = batch not in self._batches_read
        self._batches_read.add(batch)
        return is_first

    def add(self, item: JsonObject, exchange: Exchange, batch: str = "") -> Iterator[Exchange]:
        """`exchange` holds what the item's surroundings say of it, and is filled in."""
        exchange.endpoint = "batch"
        exchange.batch_item = as_text(item.get("custom_id") or item.get("recordId")) or None
        if "body" in item or is_foreign(item.get("response") or item.get("modelOutput")):
            self._reading.skip(OTHER_PROVIDERS)
        elif "params" in item or "result" in item:
            _fill_half(exchange, item)
            yield from self._join((batch, str(item.get("custom_id"))), exchange)
        else:
            _fill_whole(exchange, item)
            translate_if_converse(exchange, self._reading)
            yield complete(exchange, self._reading)

    def unpaired(self) -> Iterator[Exchange]:
        """For the end of the input: the halves that still wait."""
        return self._read_singly(self._waiting.values())

    def _join(self, key: tuple[str, str], half: Exchange) -> Iterator[Exchange]:
        other = self._waiting.take(key)
        if other and (other.request is None) != (half.request is None):
            asked, answered = (half, other) if other.request is None else (other, half)
            asked.status, asked.response = answered.status, answered.response
            yield complete(asked, self._reading)
        elif other and other.file != half.file and (other.request, other.response) == (half.request, half.response):
            self._waiting.put(key, other)
            self._reading.skip(REPEATS)
        elif other:
            self._ambiguous.add(key)
            cause = f"has the custom_id of {other.file}:{other.line}, so its request and result are read apart"
            self._reading.problem(half.file, half.line, cause)
            self._singles += other, half
        elif self._pair and key not in self._ambiguous:
            self._waiting.put(key, half)
        else:
            self._singles.append(half)
        yield from self._read_singly(self._singles)
        self._singles.clear()

    def _read_singly(self, halves: Iterable[Exchange]) -> Iterator[Exchange]:
        for half in halves:
            if half.request is None and half.response is None:
                self._reading.skip("batch requests that were cancelled or expired")
            else:
                yield complete(half, self._reading)


def _fill_half(exchange: Exchange, item: JsonObject) -> None:
    if "params" in item:
        exchange.request = as_object(item["params"])
        # A batch that was accepted says nothing yet about its items.
        exchange.status = None if exchange.status == 200 else exchange.status
    elif message := as_object(dig(item, "result", "message")):
        exchange.status, exchange.response = 200, message
    elif error := as_object(dig(item, "result", "error")):
        exchange.response = error if "error" in error else {"type": "error", "error": error}
        exchange.status = _STATUS_OF_ERROR.get(as_text(dig(exchange.response, "error", "type")), 500)
    elif dig(item, "result", "type") in ("canceled", "expired"):
        exchange.status = None
    else:
        raise Unreadable("this batch result has neither a message nor an error")


def _fill_whole(exchange: Exchange, item: JsonObject) -> None:
    exchange.request = as_object(item.get("modelInput") or item.get("request")) or None
    exchange.response = as_object(item.get("modelOutput") or item.get("response")) or None
    if not (exchange.request or exchange.response):
        raise Unreadable("this batch item has no `params` or `result`")
    exchange.provider = "bedrock" if "modelInput" in item or "modelOutput" in item else ""
