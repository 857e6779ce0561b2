"""Claude Code's raw-body log: a folder whose `index.jsonl` joins each request's file to its reply's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_text
from ctxpolicy.readers.client_bodies import body_in, with_bodies
from ctxpolicy.readers.client_threads import Threads
from ctxpolicy.readers.records import json_records
from ctxpolicy.readers.source import Source, file_inside
from ctxpolicy.readers.times import parse_time
from ctxpolicy.wire.parsing import Unreadable
from ctxpolicy.wire.reading import Reading


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    threads = Threads()
    for source in sources:
        if source.is_pipe:
            reading.problem(source.name, 0, "is an index of the files beside it, so name it or its folder")
            continue
        for line, entry in json_records(source, reading, recall=False):
            with reading.at(source.name, line):
                if exchange := _exchange(entry, source.name, line, reading):
                    threads.place(exchange, as_text(entry.get("session_id")), as_text(entry.get("query_source")))
                    yield exchange


def _exchange(entry: JsonObject, index: str, line: int, reading: Reading) -> Exchange | None:
    if "request_file" not in entry and "response_file" not in entry:
        raise Unreadable("names no `request_file` or `response_file`")
    request, response = (_body(entry, key, index, line, reading) for key in ("request_file", "response_file"))
    if request is None and response is None:
        return None
    exchange = Exchange(as_text(entry.get("message_id")), index, line, provider="", api_version="")
    # Only the reply is dated. An earlier start would be a guess, and make calls in a row look concurrent.
    exchange.time = exchange.first_byte_time = parse_time(entry.get("timestamp"))
    if exchange.time is None:
        reading.warn(index, line, "`timestamp` is not a time; ignored")
    exchange.model = as_text(entry.get("model")) or None
    exchange.message_id = exchange.id or None
    if request_id := as_text(entry.get("request_id")):
        exchange.headers = {"request-id": request_id}
    return with_bodies(exchange, request, response, reading)


def _body(entry: JsonObject, key: str, index: str, line: int, reading: Reading) -> JsonObject | None:
    name = as_text(entry.get(key))
    if name and (file := file_inside(Path(index).parent, name)):
        return body_in(file, reading)
    reading.problem(index, line, f"its `{key}` {name:.100} is not in this folder" if name else f"names no `{key}`")
    return None
