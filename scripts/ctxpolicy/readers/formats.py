"""The formats, and how a file's first bytes tell them apart. A new format is one module and one row here."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

from ctxpolicy.exchange import Exchange
from ctxpolicy.readers.reading import Reading
from ctxpolicy.readers.source import Source

REQUEST_KEYS = frozenset(
    {"messages", "max_tokens", "system", "tools", "tool_choice", "thinking", "anthropic_version", "output_config"}
)


class Format(NamedTuple):
    """`module` has `read(sources, reading)`, is given all its files at once, and is imported only then.

    A JSON file is in the format if a record has every key of one entry of `keys`. `weak_keys` are too common to claim
    a file found in a folder, but do for one that the user named. Any other file must match `opening`.
    """

    name: str
    module: str
    keys: tuple[str, ...] = ()
    weak_keys: tuple[str, ...] = ()
    opening: str = ""

    def read(self, sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
        exchanges: Iterator[Exchange] = import_module(f"ctxpolicy.readers.{self.module}").read(sources, reading)
        return exchanges


FORMATS = (
    Format(
        "trace",
        "trace",
        keys=(
            *("request", "response", "trace_version", "fingerprint model", "usage stop_reason role"),
            *("messages model", "messages max_tokens", "model max_tokens", "anthropic_version"),
        ),
        weak_keys=(*REQUEST_KEYS, "model", "fingerprint", "usage", "type error"),
    ),
    Format(
        "Claude Code",
        "claude_code",
        keys=("type sessionId", "type session_id", "parentUuid", "type leafUuid", "type messageId snapshot"),
    ),
)

_RECORD_START = re.compile(r"^[\ufeff \t\[]*\{", re.MULTILINE)
_TOKEN = re.compile(r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"?(\s*:)?|([{\[])|[}\]]')
_RECORDS_TRIED = 50
_decode = json.JSONDecoder().raw_decode


def recognise(head: bytes, named: bool) -> Format | None:
    text = head.decode("utf-8-sig", "replace")
    for candidate in FORMATS:
        if candidate.opening and re.match(candidate.opening, text):
            return candidate
    if not named and not text.lstrip().startswith(("{", "[")):
        return None
    weak_match = None
    for keys, whole in _record_keys(text):
        for candidate in FORMATS:
            if _has_any(keys, candidate.keys):
                return candidate
            if (named or not whole) and _has_any(keys, candidate.weak_keys):
                weak_match = weak_match or candidate
    return weak_match


def _has_any(keys: set[str], entries: tuple[str, ...]) -> bool:
    return any(keys.issuperset(entry.split()) for entry in entries)


def _record_keys(text: str) -> Iterator[tuple[set[str], bool]]:
    """The top-level keys of the first records, and whether each record was seen whole."""
    position = 0
    for _ in range(_RECORDS_TRIED):
        start = _RECORD_START.search(text, position)
        if not start:
            return
        position, record = start.end(), None
        with suppress(ValueError, RecursionError):
            record, position = _decode(text, position - 1)
        if record is not None:
            yield set(record), True
            continue
        yield _visible_keys(text, position), False
        # Indented lines belong to the record that was cut short; their keys say nothing about the file.
        position = text.find("\n{", position)
        if position < 0:
            return


def _visible_keys(text: str, position: int) -> set[str]:
    keys, depth = set(), 1
    for token in _TOKEN.finditer(text, position):
        if token[1] is None:
            depth += 1 if token[3] else -1
            if not depth:
                break
        elif token[2] and depth == 1:
            keys.add(token[1])
    return keys
