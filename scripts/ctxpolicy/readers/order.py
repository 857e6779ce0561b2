"""Calls put in order of time: the files are merged, and then the calls that were logged late are moved up."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush, heapreplace
from itertools import chain, islice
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
    sample, is_newest_first = _sample(entries)
    if is_newest_first:
        yield from spool.backwards(chain(sample, entries))
    else:
        yield from chain(sample, entries)


def first_time(entries: Iterator[Entry]) -> float:
    """The time at which `oldest_first` would begin, or an earlier one."""
    sample, is_newest_first = _sample(entries)
    if is_newest_first:
        return min(entry.time for entry in chain(sample, entries))
    return sample[0].time if sample else NO_TIME


def _sample(entries: Iterator[Entry]) -> tuple[list[Entry], bool]:
    """As few of a file's first entries as show whether it runs from newest to oldest, and whether it does."""
    sample: list[Entry] = []
    for entry in islice(entries, _CALLS_SAMPLED):
        sample.append(entry)
        if entry.time == NO_TIME or (len(sample) > 1 and entry.time > sample[-2].time):
            return sample, False
    return sample, bool(sample) and sample[0].time > sample[-1].time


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
    """Starts each feed only when its time comes, and keeps at most MAX_OPEN_FILES of them open."""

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
    """`lateness` is the most seconds by which any call was logged late, if that is known."""
    latest = NO_TIME
    for entry in _sorted_within_limits(entries, lateness):
        exchange, entry.exchange = entry.exchange, None
        if exchange is None:
            continue
        if entry.time >= latest:
            latest = entry.time
        elif exchange.time is not None:
            reading.warn(exchange.file, exchange.line, _TOO_LATE)
        yield exchange


def _sorted_within_limits(entries: Iterable[Entry], lateness: float | None) -> Iterator[Entry]:
    """Holds each entry until no earlier one can follow, or until too much is held."""
    window, always_held = (LATE_SECONDS, ALWAYS_SORTED_BYTES) if lateness is None else (lateness, 0)
    held: list[tuple[float, int, Entry]] = []
    held_bytes = 0
    for number, entry in enumerate(entries):
        heappush(held, (entry.time, number, entry))
        held_bytes += entry.size
        while held_bytes > MAX_HELD_BYTES or (held_bytes > always_held and held[0][0] <= entry.time - window):
            earliest = heappop(held)[2]
            held_bytes -= earliest.size
            yield earliest
    yield from (entry for _, _, entry in sorted(held))
