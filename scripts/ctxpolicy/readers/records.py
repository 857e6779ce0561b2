"""The JSON objects in a file: one a line, pretty-printed, or in an array. The file is never held whole."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.readers.outline import Outline, outlines
from ctxpolicy.readers.prefixes import PLAIN_LINE, PREFIX, is_loggers_file, lines_of
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.parsing import (
    CUT_OFF,
    MAX_RECORD_BYTES,
    NOT_AN_OBJECT,
    NOT_UTF8,
    TOO_DEEP,
    TOO_LARGE,
    Unreadable,
    cause_of,
)
from ctxpolicy.wire.reading import Reading
from ctxpolicy.wire.recall import decode_plainly

_NOT_BETWEEN_RECORDS = re.compile(r"[^\s,\ufeff]")
_OPENING = re.compile(r"([ \t]*)[{\[]")
# Stands for a line that could not be read: no JSON holds it, so the record around it fails too.
_HOLE = "\0\n"


def is_json(head: bytes) -> bool:
    return head.removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"{", b"["))


def json_records(
    source: Source,
    reading: Reading,
    array_keys: tuple[str, ...] = (),
    prefixes: dict[int, str] | None = None,
    recall: bool = True,
) -> Iterator[tuple[int, JsonObject]]:
    """Each object with the line it starts on. A damaged one becomes a problem, and the rest are read.

    If the file's first object has one of `array_keys`, the records are the items under that key, however large the
    document around them. A logger's text before a record is passed over, and put in `prefixes` by line.
    Without `recall`, no time is spent on looking for requests that repeat earlier ones.
    """
    keys = next(outlines(source.head().decode(errors="replace")), Outline()).keys if array_keys else ()
    wrapper = next((key.rpartition(".")[2] for key in array_keys if key.partition(".")[0] in keys), None)
    with reading.at(source.name), source.open(reading.advance) as stream:
        scanner = _Scanner(stream, source, reading, prefixes, recall)
        yield from scanner.items_under(wrapper) if wrapper else scanner.records()


class _Scanner:
    """`_text` always ends with a whole line, so a parse that fails at its very end only needs more lines."""

    def __init__(
        self, stream: IO[bytes], source: Source, reading: Reading, prefixes: dict[int, str] | None, recall: bool
    ) -> None:
        self._decode = reading.decoder.decode if recall else decode_plainly
        self._stream = stream
        self._file = source.name
        self._prefixes = prefixes
        self._has_plain_lines = is_loggers_file(source.head())
        self._reading = reading
        self._text = ""
        self._position = 0
        self._line = 1
        self._lines_read = 0
        self._ended = False
        self._put_back: list[str] = []
        # By line: why it could not be read.
        self._holes: dict[int, str] = {}

    def items_under(self, key: str) -> Iterator[tuple[int, JsonObject]]:
        label = re.compile(f'"{key}"\\s*:')
        while self._next_character():
            found = label.search(self._text, self._position)
            self._move_to(found.end() if found else len(self._text))
            if found and self._next_character() == "[":
                yield from self.records(one_array=True)
        for line, cause in self._holes.items():
            self._reading.problem(self._file, line, cause)

    def records(self, one_array: bool = False) -> Iterator[tuple[int, JsonObject]]:
        open_arrays = 0
        while opening := self._next_character():
            if opening == "[" or (opening == "]" and open_arrays):
                open_arrays += 1 if opening == "[" else -1
                self._position += 1
                if one_array and not open_arrays:
                    return
                continue
            line = self._line
            if (record := self._record()) is not None:
                yield line, record
            elif self._ended:
                # A file that ends in a damaged record has had its problem; the open array is the same one.
                open_arrays = 0
        if open_arrays:
            self._reading.problem(self._file, self._lines_read, "the JSON array is cut off")

    def _next_character(self) -> str:
        """Move to the next character that is not between records. Empty at the end of the file."""
        while not (found := _NOT_BETWEEN_RECORDS.search(self._text, self._position)):
            self._line += self._text.count("\n", self._position)
            self._text, self._position = self._next_line(), 0
            if not self._text:
                return ""
        if found.start() > self._position:
            self._move_to(found.start())
        return found[0]

    def _record(self) -> JsonObject | None:
        while True:
            try:
                value, end, is_too_deep = self._decode(self._text, self._position)
            except json.JSONDecodeError as error:
                if len(self._text) - self._position > MAX_RECORD_BYTES:
                    return self._give_up(TOO_LARGE)
                if error.pos < len(self._text) or not self._read_on():
                    return self._give_up(cause_of(error), self._text.count("\n", self._position, error.pos))
            except (ValueError, RecursionError) as error:
                return self._give_up(cause_of(error))
            else:
                break
        if not isinstance(value, dict):
            return self._give_up(NOT_AN_OBJECT)
        line = self._line
        self._reading.parsed_bytes += end - self._position
        self._move_to(end)
        if is_too_deep:
            self._reading.problem(self._file, line, TOO_DEEP)
            return None
        return value

    def _read_on(self) -> bool:
        """Add enough lines that a long pretty-printed record is parsed only a few times."""
        line_start = self._text.rfind("\n", 0, self._position) + 1
        lines = [self._text[line_start:]]
        self._position -= line_start
        room = MAX_RECORD_BYTES + 1 - (len(lines[0]) - self._position)
        wanted = min(3 * len(lines[0]) + 1024, room)
        while wanted > 0 and (line := self._next_line()):
            lines.append(line)
            wanted -= len(line)
        self._text = "".join(lines)
        return len(lines) > 1

    def _give_up(self, cause: str, lines_to_fault: int = 0) -> JsonObject | None:
        """Report the record and move to the next line that can start one."""
        start, fault = self._line, self._line + lines_to_fault
        first, *rest = lines_of(self._text[self._text.rfind("\n", 0, self._position) + 1 :])
        self._put_back += reversed(rest)
        self._text, self._position, self._line = "", 0, start + 1
        if first.rstrip().endswith(("{", "[")) or (lines_to_fault and rest and rest[0][0].isspace()):
            self._pass_lines_within(len(first) - len(first.lstrip()))
        if fault >= self._line:
            # The parser ran on into the next record, or off the end of the file.
            fault, cause = self._line - 1, CUT_OFF
        self._reading.problem(self._file, fault, self._holes.pop(fault, cause))
        return None

    def _pass_lines_within(self, indent: int) -> None:
        """Pass over the rest of a pretty-printed record that opened at this indentation."""
        while line := self._next_line():
            opening = _OPENING.match(line)
            if (opening and len(opening[1]) <= indent) or (indent and line.startswith("]")):
                self._put_back.append(line)
                return
            self._line += 1

    def _move_to(self, position: int) -> None:
        # Most records are one line, and finding no break is far faster than counting none.
        if (first_break := self._text.find("\n", self._position, position)) >= 0:
            self._line += self._text.count("\n", first_break, position)
        self._position = position

    def _next_line(self) -> str:
        if self._put_back:
            return self._put_back.pop()
        try:
            data = b"" if self._ended else self._stream.readline(MAX_RECORD_BYTES + 1)
            if len(data) > MAX_RECORD_BYTES:
                while data and not data.endswith(b"\n"):
                    data = self._stream.readline(2**20)
                return self._hole(TOO_LARGE)
        except Unreadable as error:
            self._ended = True
            return self._hole(str(error))
        if not data:
            self._ended = True
            return ""
        try:
            line = data.decode()
        except UnicodeDecodeError as error:
            return self._hole(CUT_OFF if error.reason == "unexpected end of data" else NOT_UTF8)
        self._lines_read += 1
        return line if line[0] == "{" else self._without_prefix(line)

    def _without_prefix(self, line: str) -> str:
        if prefix := PREFIX.match(line):
            self._has_plain_lines = True
            if self._prefixes is not None:
                self._prefixes[self._lines_read] = prefix[0]
            return line[prefix.end() :]
        if self._has_plain_lines and PLAIN_LINE.fullmatch(line):
            self._reading.skip("lines of text with no JSON")
            return "\n"
        return line

    def _hole(self, cause: str) -> str:
        self._lines_read += 1
        self._holes[self._lines_read] = cause
        return _HOLE
