"""Recorded HTTP calls, from a cassette or a HAR file, as exchanges."""

from collections.abc import Iterable, Iterator

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.readers.formats.batches import Batches
from ctxpolicy.readers.formats.sides import body_of, headers_of, text_of, was_parsed
from ctxpolicy.readers.times import parse_time
from ctxpolicy.wire.bodies import complete, is_claude
from ctxpolicy.wire.converse_calls import may_be_claude, translate_if_converse
from ctxpolicy.wire.http import Call, as_recorded
from ctxpolicy.wire.parsing import Unreadable, parse_json, parse_object
from ctxpolicy.wire.reading import OTHER_ENDPOINTS, OTHER_PROVIDERS, Reading
from ctxpolicy.wire.stream import StreamAccumulator, message_from
from ctxpolicy.wire.urls import BATCH_RESULTS, CREATE_BATCH, Destination, destination_of, platform_of

_HAR_PHASES_BEFORE_FIRST_BYTE = ("blocked", "dns", "connect", "send", "wait")


def recorded_exchanges(file: str, entries: Iterable[tuple[int, object]], reading: Reading) -> Iterator[Exchange]:
    """Each entry has a `request` and a `response`, and comes with its line."""
    batches = Batches(reading)
    for line, entry in entries:
        with reading.at(file, line):
            yield from _Entry(as_object(entry), file, line, reading).exchanges(batches)
    yield from batches.unpaired()


class _Entry:
    def __init__(self, entry: JsonObject, file: str, line: int, reading: Reading) -> None:
        self._entry, self._file, self._line, self._reading = entry, file, line, reading
        self._request, self._response = as_object(entry.get("request")), as_object(entry.get("response"))
        self._url = text_of(self._request.get("uri") or self._request.get("url"))
        self._sent, self._received = headers_of(self._request), headers_of(self._response)

    def exchanges(self, batches: Batches) -> Iterator[Exchange]:
        if not self._url:
            raise Unreadable("this recorded call has no URL; is it cut off?")
        destination = destination_of(self._url)
        method = text_of(self._request.get("method")).upper() or "POST"
        if destination is None or method != ("GET" if destination.endpoint == BATCH_RESULTS else "POST"):
            is_claude_platform = destination or platform_of(self._url) == "anthropic"
            self._reading.skip(OTHER_ENDPOINTS if is_claude_platform else OTHER_PROVIDERS)
        elif destination.endpoint == BATCH_RESULTS:
            yield from self._batch_results(destination, batches)
        elif destination.endpoint == CREATE_BATCH:
            yield from self._batch_requests(destination, batches)
        else:
            exchange = self._exchange(destination, self._request_body(), self._response_body())
            yield from completed_if_claude(exchange, self._reading)

    def _batch_requests(self, destination: Destination, batches: Batches) -> Iterator[Exchange]:
        batch = as_text(dig(self._response_body(), "id"))
        for item in as_list(dig(self._request_body(), "requests")):
            yield from batches.add(as_object(item), self._exchange(destination, None, None), batch)

    def _batch_results(self, destination: Destination, batches: Batches) -> Iterator[Exchange]:
        if self._status() != 200 or not batches.first_reading(destination.batch):
            self._reading.skip(OTHER_ENDPOINTS)
            return
        for text in filter(bytes.strip, body_of(self._response, self._received).splitlines()):
            with self._reading.at(self._file, self._line, "a batch result"):
                yield from batches.add(parse_object(text), self._exchange(destination, None, None), destination.batch)

    def _exchange(self, destination: Destination, request: JsonObject | None, response: JsonObject | None) -> Exchange:
        call = Call(self._url, self._sent, request, self._status(), response_headers=self._received, response=response)
        exchange = as_recorded(call, destination)
        exchange.file, exchange.line = self._file, self._line
        exchange.time, exchange.first_byte_time = self._times()
        exchange.key_order_kept = not (request and was_parsed(self._request) and list(request) == sorted(request))
        return exchange

    def _request_body(self) -> JsonObject | None:
        with self._reading.at(self._file, self._line, "the request body"):
            data = body_of(self._request, self._sent)
            return parse_object(data) if data else None
        return None

    def _response_body(self) -> JsonObject | None:
        with self._reading.at(self._file, self._line, "the response body"):
            data = body_of(self._response, self._received)
            if data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")):
                body = parse_json(data)
                return message_from(body) if isinstance(body, list) else as_object(body)
            stream = StreamAccumulator()
            stream.feed(data)
            message = stream.finish()
            for fault in stream.faults:
                self._reading.problem(self._file, self._line, fault)
            # A failure may well be a gateway's HTML page, but a success without a message hides a cost.
            if message is None and not stream.faults and self._status() == 200:
                raise Unreadable("holds no message" if data else "was not recorded")
            return message
        return None

    def _status(self) -> int | None:
        status = next(filter(None, map(self._response.get, ("status_code", "code", "status"))), None)
        code = text_of(status.get("code") if isinstance(status, dict) else status)[:3]
        return int(code) if code.isdecimal() else None

    def _times(self) -> tuple[float | None, float | None]:
        """When the request and the response began."""
        started = self._entry.get("startedDateTime")
        if (start := parse_time(started)) is not None:
            phases = (dig(self._entry, "timings", phase) for phase in _HAR_PHASES_BEFORE_FIRST_BYTE)
            return start, parse_time(start + sum(parse_time(milliseconds) or 0 for milliseconds in phases) / 1000)
        if started:
            self._reading.warn(self._file, self._line, "`startedDateTime` is not an ISO 8601 time; ignored")
        if (start := parse_time(self._request.get("timestamp"))) is not None:
            return start, parse_time(self._response.get("timestamp"))
        # Cassettes date only the response, to the second. An earlier start would make calls in a row look concurrent.
        dated = parse_time(self._received.get("date")) or parse_time(text_of(self._entry.get("recorded_at")))
        dated = dated or parse_time(self._sent.get("x-amz-date"))
        return dated, dated


def completed_if_claude(exchange: Exchange, reading: Reading) -> Iterator[Exchange]:
    """Gateways and Bedrock serve other makers' models at the same paths, and only the bodies tell."""
    request = exchange.request or {}
    models = (exchange.model, request.get("model"), dig(exchange.response, "model"))
    is_ours = any(map(is_claude, models)) if exchange.converse is None else may_be_claude(exchange.model)
    if exchange.provider in ("", "bedrock") and "anthropic_version" not in request and not is_ours:
        reading.skip(OTHER_PROVIDERS)
    elif "prompt" in request and "messages" not in request:
        # The retired Text Completions API.
        reading.skip(OTHER_ENDPOINTS)
    else:
        if exchange.converse is not None:
            translate_if_converse(exchange, reading)
        yield complete(exchange, reading)
