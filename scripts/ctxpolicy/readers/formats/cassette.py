"""Cassettes of vcrpy, Ruby's VCR and the recorders modelled on them, in YAML or JSON."""

from collections import deque
from collections.abc import Iterator, Sequence

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.readers.formats.recorded import recorded_exchanges
from ctxpolicy.readers.records import is_json, json_records
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.reading import Reading

_CALLS = ("interactions", "http_interactions")


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    for source in sources:
        entries = json_records(source, reading, _CALLS) if is_json(source.head()) else _yaml_entries(source, reading)
        yield from recorded_exchanges(source.name, entries, reading)


def _yaml_entries(source: Source, reading: Reading) -> Iterator[tuple[int, object]]:
    from ctxpolicy.readers.formats.yaml_items import yaml_items

    # LangChain's serializer writes all the requests, then all the responses.
    requests: deque[tuple[int, object]] = deque()
    for line, section, item in yaml_items(source, reading):
        reading.parsed_bytes += _text_length(item)
        if section == "requests":
            requests.append((line, item))
        elif section == "responses" and requests:
            line, request = requests.popleft()
            if request is not None:
                yield line, {"request": request, "response": item}
        elif item is not None and section in ("", *_CALLS):
            yield line, item
    yield from ((line, {"request": request}) for line, request in requests if request is not None)


def _text_length(value: object) -> int:
    if isinstance(value, dict | list):
        return sum(map(_text_length, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str | bytes) else 0
