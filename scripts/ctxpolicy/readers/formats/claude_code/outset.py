"""When a transcript begins, and at which end of its file."""

import re
from contextlib import suppress
from math import inf
from typing import NamedTuple

from ctxpolicy.readers.source import HEAD_BYTES, Source
from ctxpolicy.readers.times import parse_time

_TIMESTAMP = re.compile(rb'"timestamp": ?"([^"]+)"')
_PARENT = re.compile(rb'"parentUuid": ?("[^"]+")')
_UUID = re.compile(rb'"uuid": ?("[^"]+")')


class Outset(NamedTuple):
    """`time` is minus infinity for a file with no time near its beginning."""

    time: float
    is_newest_first: bool


def outset_of(source: Source) -> Outset:
    head = source.head()
    if not _children_come_first(head):
        first = _TIMESTAMP.search(head)
        return Outset(_seconds(first[1]) if first else -inf, False)
    return Outset(min(map(_seconds, _TIMESTAMP.findall(tail_of(source))), default=-inf), True)


def _children_come_first(head: bytes) -> bool:
    """Whether lines stand above their parents. Times cannot tell: clocks step back, and some lines are dated ahead."""
    has_late_parent = False
    for parent in _PARENT.finditer(head):
        own = next((uuid for uuid in _UUID.finditer(head) if uuid[1] == parent[1]), None)
        if own and own.start() < parent.start():
            return False
        has_late_parent = has_late_parent or own is not None
    return has_late_parent


def tail_of(source: Source) -> bytes:
    if source.plain_path:
        with suppress(OSError), source.plain_path.open("rb") as file:
            file.seek(max(0, source.size - HEAD_BYTES))
            return file.read()
    return b""


def _seconds(stated: bytes) -> float:
    time = parse_time(stated.decode("latin-1"))
    return -inf if time is None else time
