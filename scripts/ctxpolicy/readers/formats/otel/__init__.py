"""OpenTelemetry spans and Claude Code's events, as OTLP JSON or from Python's console exporter."""

from collections import deque
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_text
from ctxpolicy.readers.formats.otel.calls import Recording, exchange_of
from ctxpolicy.readers.formats.otel.client_events import ClientEvents, Memory, is_clients
from ctxpolicy.readers.formats.otel.dialects import ANTHROPIC_SDK, dialect_of
from ctxpolicy.readers.formats.otel.otlp import LOGS, METRICS, SPANS, groups_in
from ctxpolicy.readers.formats.otel.replies import reply_of
from ctxpolicy.readers.formats.otel.spans import Span, from_console, from_otlp, is_console_span
from ctxpolicy.readers.formats.otel.twins import Call, Twins
from ctxpolicy.readers.records import json_records
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.bodies import is_claude
from ctxpolicy.wire.parsing import Unreadable
from ctxpolicy.wire.reading import OTHER_ENDPOINTS, OTHER_PROVIDERS, Reading

# A call waits for its other spans until this much more of the log has been read. One that comes later is left out.
WAITING_BYTES = 8 * 2**20
OTHER_SPANS = "spans that are not calls to a model"
_OTHER_LOGS = "batches of OpenTelemetry log records"
TWINS = "spans that repeat a call"
_CLIENT_METRICS = "batches of Claude Code's metrics, which list no calls (`OTEL_LOGS_EXPORTER=otlp` sends those)"
# Shared by the files of a log, since a rotation may fall between two spans of a call.
_twins: WeakKeyDictionary[Reading, Twins] = WeakKeyDictionary()
_events: WeakKeyDictionary[Reading, Memory] = WeakKeyDictionary()


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    twins = _twins.setdefault(reading, Twins())
    events = ClientEvents(_events.setdefault(reading, Memory()), reading)
    waiting: deque[tuple[int, Call]] = deque()
    for source in sources:
        for line, record in json_records(source, reading, recall=False):
            if LOGS.is_in(record):
                _add_events(record, source.name, line, events, reading)
                yield from events.due()
            for recording in _recordings(record, source.name, line, reading):
                if call := twins.new_call(recording, source.name, line):
                    waiting.append((reading.parsed_bytes + WAITING_BYTES, call))
                else:
                    reading.skip(TWINS)
            while waiting and waiting[0][0] < reading.parsed_bytes:
                yield from _handed_on(waiting.popleft()[1], twins, reading)
    while waiting:
        yield from _handed_on(waiting.popleft()[1], twins, reading)
    yield from events.due(at_end=True)


def _add_events(record: JsonObject, file: str, line: int, events: ClientEvents, reading: Reading) -> None:
    with reading.at(file, line):
        groups = list(filter(is_clients, groups_in(record, LOGS)))
        for group in groups:
            events.add(group, file, line)
        if not groups:
            reading.skip(_OTHER_LOGS)


def _handed_on(call: Call, twins: Twins, reading: Reading) -> Iterator[Exchange]:
    recordings, call.recordings = call.recordings, []
    if len(recordings) == 1 and twins.is_sum(call):
        reading.skip(TWINS)
    else:
        yield exchange_of(recordings, call.file, call.line, reading)


def _recordings(record: JsonObject, file: str, line: int, reading: Reading) -> Iterator[Recording]:
    with reading.at(file, line):
        for span in _spans(record, file, line, reading):
            try:
                if recording := _recording(span, reading):
                    yield recording
            except Unreadable as error:
                reading.problem(file, line, str(error))


def _spans(record: JsonObject, file: str, line: int, reading: Reading) -> Iterator[Span]:
    if SPANS.is_in(record):
        for group in groups_in(record, SPANS):
            for item in group.items:
                if isinstance(item, dict):
                    yield from_otlp(item, group)
                else:
                    reading.problem(file, line, "a span is not an object")
    elif is_console_span(record):
        yield from_console(record)
    elif "severity_number" in record:
        reading.skip(_OTHER_LOGS)
    elif METRICS.is_in(record):
        is_clients_own = any(map(is_clients, groups_in(record, METRICS)))
        reading.skip(_CLIENT_METRICS if is_clients_own else "batches of OpenTelemetry metrics")
    elif record and not LOGS.is_in(record):
        raise Unreadable("has no `resourceSpans`, and is not a span")


def _recording(span: Span, reading: Reading) -> Recording | None:
    if span.name.endswith("count_tokens"):
        reading.skip(OTHER_ENDPOINTS)
    elif (dialect := dialect_of(span)) is None:
        reading.skip(OTHER_SPANS)
    else:
        model, provider = as_text(span.first(dialect.model)), as_text(span.first(dialect.provider))
        if dialect is ANTHROPIC_SDK or is_claude(model or reading.defaults.model) or is_claude(provider):
            return Recording(span, dialect, model, reply_of(span, dialect))
        reading.skip(OTHER_PROVIDERS if model or provider else "calls that name no model")
    return None
