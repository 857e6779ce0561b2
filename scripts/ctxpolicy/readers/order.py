"""Rotated files and newest-first exports, put in order of time. A log that is in order is never held in memory."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from ctxpolicy.exchange import Exchange
from ctxpolicy.readers.bodies import parse_time
from ctxpolicy.readers.source import Source

_TIME = re.compile(r'"time":\s*"([^"]+)"')
# Enough that concurrent requests, logged as they ended, do not pass for a reversed log.
_EXCHANGES_SAMPLED = 16


def earliest_file_first(sources: Sequence[Source]) -> Sequence[Source]:
    """As given, unless every file shows a time near its start."""
    if len(sources) < 2:
        return sources
    found = (_TIME.search(source.head().decode("utf-8", "replace")) for source in sources)
    starts = [start for match in found if match and (start := parse_time(match[1])) is not None]
    if len(starts) < len(sources):
        return sources
    return [sources[number] for number in sorted(range(len(sources)), key=starts.__getitem__)]


def oldest_first(exchanges: Iterator[Exchange]) -> Iterator[Exchange]:
    first = list(islice(exchanges, _EXCHANGES_SAMPLED))
    times = [each.time for each in first if each.time is not None]
    if times and times[0] > times[-1] and times == sorted(times, reverse=True):
        return reversed([*first, *exchanges])
    return chain(first, exchanges)
