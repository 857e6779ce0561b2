"""Calls put in order of time: the files are merged, and then the calls that were logged late are moved up."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush, heapreplace
from itertools import chain
from math import inf
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.readers.limits import ALWAYS_SORTED_BYTES, LATE_SECONDS, MAX_HELD_BYTES, MAX_OPEN_FILES
from ctxpolicy.readers.spool import Spool
from ctxpolicy.wire.reading import Reading

NO_TIME = -inf
# What a parsed call takes beyond its text.
CALL_BYTES = 2000
# Enough that concurrent requests, logged as they ended, do not pass for a reversed log.
_CALLS_SAMPLED = 16
_TOO_LATE = "too far out of time order to be put in its place, so cache figures may be wrong; sort the log by time"


@dataclass(slots=True, eq=False)
class Entry:
    """A call on its way through the ordering. `exchange` is None once it is handed on, or withdrawn as a repeat."""

    time: float
    size: int
    exchange: Exchange | None


class Feed(NamedTuple):
    """The calls of one file. `start` is the time of the first, if known: until then the file may stay closed."""

    entries: Iterator[Entry]
    start: float = NO_TIME


def entries_of(exchanges: Iterable[Exchange], reading: Reading) -> Generator[Entry]:
    """A call with no time stays behind the one before it."""
    time, parsed_before = NO_TIME, reading.parsed_bytes
    for exchange in exchanges:
        if exchange.time is not None:
            time = exchange.time
        yield Entry(time, CALL_BYTES + reading.parsed_bytes - parsed_before, exchange)
        parsed_before = reading.parsed_bytes


def oldest_first(entries: Iterator[Entry], spool: Spool[Entry]) -> Iterator[Entry]:
    """A newest-first file is turned round."""
    first: list[Entry] = []
    if _runs_backwards(entries, first.append):
        yield from spool.backwards(chain(first, entries))
    else:
        while first:
            yield first.pop(0)
        yield from entries


def first_time(entries: Iterator[Entry]) -> float:
    """The time at which `oldest_first` would begin, or an earlier one."""
    first: list[Entry] = []
    if _runs_backwards(entries, first.append):
        return min(entry.time for entry in chain(first, entries))
    return first[0].time if first else NO_TIME


def _runs_backwards(entries: Iterator[Entry], keep: Callable[[Entry], None]) -> bool:
    """Takes as few entries as it can, and gives each to `keep`."""
    times: list[float] = []
    for entry in entries:
        keep(entry)
        if entry.time == NO_TIME or (times and entry.time > times[-1]):
            return False
        times.append(entry.time)
        if len(times) == _CALLS_SAMPLED:
            break
    return bool(times) and times[0] > times[-1]


def merged(feeds: Sequence[Feed], spool: Spool[Entry]) -> Iterator[Entry]:
    """Always the earliest of the feeds' next calls. Equal times go in the order of the feeds."""
    if len(feeds) == 1:
        return feeds[0].entries
    return _Merge(feeds, spool).entries()


class _Head(NamedTuple):
    """Heads compare by time and then by `number`, which no two share."""

    time: float
    number: int
    entry: Entry
    rest: Iterator[Entry]


class _Merge:
    def __init__(self, feeds: Sequence[Feed], spool: Spool[Entry]) -> None:
        self._feeds, self._spool = feeds, spool
        self._heads: list[_Head] = []
        self._open_files: set[int] = set()

    def entries(self) -> Iterator[Entry]:
        for start, number in sorted((feed.start, number) for number, feed in enumerate(self._feeds)):
            while self._heads and self._heads[0][:2] < (start, number):
                yield self._take(self._heads)
            if len(self._open_files) == MAX_OPEN_FILES:
                self._set_open_files_aside()
            if self._add(number, self._feeds[number].entries):
                self._open_files.add(number)
        yield from self._drain(self._heads)

    def _add(self, number: int, entries: Iterator[Entry]) -> bool:
        entry = next(entries, None)
        if entry is not None:
            heappush(self._heads, _Head(entry.time, number, entry, entries))
        return entry is not None

    def _take(self, heads: list[_Head]) -> Entry:
        _, number, entry, rest = heads[0]
        if (following := next(rest, None)) is None:
            heappop(heads)
            self._open_files.discard(number)
        else:
            heapreplace(heads, _Head(following.time, number, following, rest))
        return entry

    def _drain(self, heads: list[_Head]) -> Iterator[Entry]:
        while heads:
            yield self._take(heads)

    def _set_open_files_aside(self) -> None:
        """Read them to their ends into the spool, where they are one feed that holds no file open."""
        files = sorted(head for head in self._heads if head.number in self._open_files)
        self._heads = sorted(head for head in self._heads if head.number not in self._open_files)
        self._add(min(self._open_files), self._spool.forwards(self._drain(files)))


def in_order(entries: Iterable[Entry], lateness: float | None, reading: Reading) -> Iterator[Exchange]:
    """Holds each call until no earlier one can follow. `lateness` is the most seconds that any is late, if known."""
    window, always_held = (LATE_SECONDS, ALWAYS_SORTED_BYTES) if lateness is None else (lateness, 0)
    held: list[tuple[float, int, Entry]] = []
    held_bytes, latest = 0, NO_TIME
    for number, entry in enumerate(chain(entries, [None])):
        if entry is not None:
            heappush(held, (entry.time, number, entry))
            held_bytes += entry.size
        while held:
            time, _, first = held[0]
            is_settled = entry is None or (time <= entry.time - window and held_bytes > always_held)
            if not is_settled and held_bytes <= MAX_HELD_BYTES:
                break
            heappop(held)
            held_bytes -= first.size
            exchange, first.exchange = first.exchange, None
            if exchange is None:
                continue
            if time >= latest:
                latest = time
            elif exchange.time is not None:
                reading.warn(exchange.file, exchange.line, _TOO_LATE)
            yield exchange
