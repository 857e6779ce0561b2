"""The rows of an export that may be CSV or JSON."""

import codecs
import csv
from collections.abc import Iterator

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.readers.records import is_json, json_records
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.parsing import MAX_RECORD_BYTES, NOT_UTF8, Unreadable
from ctxpolicy.wire.reading import Reading

# A first line with fewer is stray text above JSON.
_FEWEST_DELIMITERS = 2


def rows_or_records(source: Source, reading: Reading, array_keys: tuple[str, ...]) -> Iterator[tuple[int, JsonObject]]:
    """Each with the line it starts on. A row's values are text, and its empty cells are None."""
    header = source.head().decode("utf-8-sig", "replace").lstrip().partition("\n")[0]
    delimiter = max(",;\t", key=header.count)
    if is_json(source.head()) or header.count(delimiter) < _FEWEST_DELIMITERS:
        return json_records(source, reading, array_keys, recall=False)
    return _rows(source, delimiter, reading)


def _rows(source: Source, delimiter: str, reading: Reading) -> Iterator[tuple[int, JsonObject]]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    with reading.at(source.name), source.open(reading.advance) as stream:
        lines = codecs.iterdecode(iter(lambda: stream.readline(MAX_RECORD_BYTES), b""), "utf-8-sig")
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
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
