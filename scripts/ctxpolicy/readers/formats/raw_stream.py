"""Saved response streams: server-sent events, Bedrock's binary frames, or the events as JSON."""

from collections.abc import Iterator, Sequence

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.readers.records import is_json, json_records
from ctxpolicy.readers.source import HEAD_BYTES, Source
from ctxpolicy.wire.bodies import complete, is_foreign
from ctxpolicy.wire.frames import Events, framing_of
from ctxpolicy.wire.parsing import Unreadable
from ctxpolicy.wire.reading import OTHER_PROVIDERS, Reading
from ctxpolicy.wire.stream import CUT_OFF, MessageBuilder


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    for source in sources:
        for line, builder in _streams(source, reading):
            if response := builder.message():
                if builder.cut_off:
                    reading.problem(source.name, line, CUT_OFF)
                exchange = reading.blank_exchange(source.name, line)
                exchange.status, exchange.response = 200, response
                yield complete(exchange, reading)


def _streams(source: Source, reading: Reading) -> Iterator[tuple[int, MessageBuilder]]:
    """A file may hold many streams, one after another."""
    builder, start, in_foreign_stream = MessageBuilder(), 0, False
    for line, event in _events(source, reading):
        if isinstance(event, Unreadable):
            reading.problem(source.name, line, str(event))
        elif is_foreign(event) or "sequence_number" in event:
            if not in_foreign_stream:
                reading.skip(OTHER_PROVIDERS)
            in_foreign_stream = True
        else:
            in_foreign_stream = False
            if builder.complete or event.get("type") == "message_start":
                yield start, builder
                builder, start = MessageBuilder(), 0
            start = start or line
            builder.add(event)
    yield start, builder


def _events(source: Source, reading: Reading) -> Events:
    head = source.head()
    if is_json(head):
        yield from json_records(source, reading)
        return
    framing = framing_of(head)
    with reading.at(source.name), source.open(reading.advance) as stream:
        while chunk := stream.readline(HEAD_BYTES):
            yield from framing.feed(chunk)
        yield from framing.end()
