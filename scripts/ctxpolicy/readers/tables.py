"""The rows of an export that may be CSV or JSON."""

import codecs
import csv
from collections.abc import Iterator

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.readers.records import is_json, json_records
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.parsing import MAX_RECORD_BYTES, NOT_UTF8, Unreadable
from ctxpolicy.wire.reading import Reading


def rows_or_records(source: Source, reading: Reading, array_keys: tuple[str, ...]) -> Iterator[tuple[int, JsonObject]]:
    """Each with the line it starts on. A row's values are text, and its empty cells are None."""
    return json_records(source, reading, array_keys) if is_json(source.head()) else _rows(source, reading)


def _rows(source: Source, reading: Reading) -> Iterator[tuple[int, JsonObject]]:
    header = source.head().lstrip().partition(b"\n")[0].decode(errors="replace")
    csv.field_size_limit(MAX_RECORD_BYTES)
    with reading.at(source.name), source.open(reading.advance) as stream:
        lines = codecs.iterdecode(iter(lambda: stream.readline(MAX_RECORD_BYTES), b""), "utf-8-sig")
        rows = csv.reader(lines, delimiter=max(",;\t", key=header.count), strict=True)
        names: list[str] = []
        line = 1
        try:
            for cells in rows:
                reading.parsed_bytes += sum(map(len, cells))
                if not names:
                    names = [name.strip() for name in cells]
                elif any(cells) and len(cells) != len(names):
                    reading.problem(source.name, line, f"has {len(cells)} cells, and the header {len(names)}")
                elif any(cells):
                    yield line, {name: cell or None for name, cell in zip(names, cells, strict=True)}
                line = rows.line_num + 1
        except csv.Error as error:
            reading.problem(source.name, line, f"not valid CSV ({error}); the rest of the file is not read")
        except UnicodeDecodeError as error:
            raise Unreadable(NOT_UTF8) from error
