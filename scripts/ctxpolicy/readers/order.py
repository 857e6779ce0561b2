"""Calls put in order of time: the files are merged, and then the calls that were logged late are moved up."""

from array import array
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush, merge
from itertools import chain, islice
from math import inf
from operator import attrgetter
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
    """A call being put in order. `exchange` is None if handed on, withdrawn as a repeat, or not yet due."""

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
    every = chain(sample, entries)
    yield from spool.backwards(every) if is_newest_first else every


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
    """Always the earliest of the feeds' next calls. Equal times go in the order of the feeds.

    `merge` reads one entry ahead in every feed. An empty entry takes that place where a file is not to be opened yet,
    or a call not to be loaded yet.
    """
    open_files = 0

    def when_due(feed: Feed) -> Iterator[Entry]:
        nonlocal open_files
        yield Entry(feed.start, 0, None)
        if open_files < MAX_OPEN_FILES:
            open_files += 1
            yield from feed.entries
            open_files -= 1
        else:
            yield from _set_aside(feed.entries, spool)

    return merge(*map(when_due, feeds), key=attrgetter("time"))


def _set_aside(entries: Iterator[Entry], spool: Spool[Entry]) -> Iterator[Entry]:
    """Reads the file to its end at once, which closes it."""
    times, offsets = array("d"), array("q")
    for entry in entries:
        times.append(entry.time)
        offsets.append(spool.store(entry))
    for time, offset in zip(times, offsets, strict=True):
        yield Entry(time, 0, None)
        yield spool.load(offset)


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
