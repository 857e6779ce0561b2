"""The finished model runs in a LangSmith file, however they are nested or split."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text
from ctxpolicy.core.recent import Recent
from ctxpolicy.readers.limits import MAX_HELD_BYTES
from ctxpolicy.readers.order import CALL_BYTES
from ctxpolicy.readers.records import json_records
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.parsing import MAX_RECORD_BYTES, Unreadable, parse_json
from ctxpolicy.wire.reading import Reading

NOT_MODEL_CALLS = "runs that are not model calls"
UNFINISHED = "model runs with no result in their file"
_LISTS = ("post", "patch", "runs")
_PART = re.compile(rb'content-disposition: *form-data; *name="((?:post|patch)\.[^".]+)(?:\.(\w+))?"', re.IGNORECASE)


def model_runs(source: Source, reading: Reading) -> Iterator[tuple[int, JsonObject]]:
    """The SDK posts a run when it starts and patches it when it ends, so the first half waits for the second."""
    started = Recent[str, tuple[int, JsonObject, int]](
        MAX_HELD_BYTES, lambda held: held[2], lambda _: reading.skip(UNFINISHED)
    )
    is_multipart = source.head().removeprefix(BOM_UTF8).lstrip().startswith(b"--")
    records = _multipart(source, reading) if is_multipart else json_records(source, reading, ("runs",), recall=False)
    parsed_before = reading.parsed_bytes
    for line, record in records:
        runs = list(_runs_in(record))
        size = CALL_BYTES + (reading.parsed_bytes - parsed_before) // max(len(runs), 1)
        parsed_before = reading.parsed_bytes
        for run in runs:
            name, first_line = as_text(run.get("id") or run.get("run_id")), line
            if held := started.take(name):
                first_line, run = held[0], _patched(held[1], run)
            has_ended = any(run.get(key) for key in ("end_time", "outputs", "error", "prompt_tokens"))
            if not name and "run_type" not in run:
                reading.problem(source.name, line, "has no `id` or `run_type`, so it is not a LangSmith run")
            elif as_text(run.get("run_type")).lower() not in ("llm", "chat_model"):
                if has_ended:
                    reading.skip(NOT_MODEL_CALLS)
            elif has_ended:
                yield first_line, run | {"id": name}
            else:
                started.put(name or str(line), (first_line, run, size))
    for _ in started:
        reading.skip(UNFINISHED)


def _runs_in(record: JsonObject) -> Iterator[JsonObject]:
    if "run_type" not in record and not record.keys().isdisjoint(_LISTS):
        inner = [run for key in _LISTS for run in as_list(record.get(key))]
    else:
        yield record
        inner = as_list(record.get("child_runs"))
    for run in inner:
        yield from _runs_in(as_object(run))


def _patched(posted: JsonObject, patch: JsonObject) -> JsonObject:
    run = posted | {key: value for key, value in patch.items() if value}
    if isinstance(posted.get("extra"), dict):
        run["extra"] = posted["extra"] | as_object(patch.get("extra"))
    return run


def _multipart(source: Source, reading: Reading) -> Iterator[tuple[int, JsonObject]]:
    """A run is one part, followed by a part for each of its large fields. Each part's JSON is one line."""
    run: JsonObject = {}
    start, part = 0, None
    with reading.at(source.name), source.open(reading.advance) as stream:
        for line, text in enumerate(iter(lambda: stream.readline(MAX_RECORD_BYTES), b""), 1):
            if text[:20].lower() == b"content-disposition:":
                part = _PART.match(text)
                if part and not part[2]:
                    if run:
                        yield start, run
                    start, run = line, {}
            elif part and text.startswith((b"{", b"[", b'"')):
                reading.parsed_bytes += len(text)
                try:
                    value = parse_json(text)
                except Unreadable as error:
                    reading.problem(source.name, line, str(error))
                else:
                    run |= {part[2].decode(): value} if part[2] else as_object(value)
                part = None
    if run:
        yield start, run
