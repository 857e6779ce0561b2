"""The files of a log, of whatever formats, as one history: in order of time, and each call once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.readers.known_formats import BATCHES, CLAUDE_CODE, TRACE, Format
from ctxpolicy.readers.limits import MAX_OPEN_FILES
from ctxpolicy.readers.order import (
    CALL_BYTES,
    NO_TIME,
    Entry,
    Feed,
    entries_of,
    first_time,
    in_order,
    merged,
    oldest_first,
)
from ctxpolicy.readers.repeats import Repeats
from ctxpolicy.readers.source import Source
from ctxpolicy.readers.spool import Spool
from ctxpolicy.readers.times import lateness_of
from ctxpolicy.wire.reading import Reading

Files = Mapping[Format, Sequence[Source]]
# Two traces of one call date it a little apart, and the first copy must wait for the second.
_CLOCK_SKEW_SECONDS = 5


def history(files: Files, reading: Reading, wanted: Callable[[Exchange], bool]) -> Iterator[Exchange]:
    formats = {source.name: kind.name for kind, sources in files.items() for source in sources}
    with closing(Spool[Entry]()) as spool:
        feeds = [feed for kind, sources in files.items() for feed in _feeds(kind, sources, reading, spool)]
        entries = (entry for entry in merged(feeds, spool) if entry.exchange and wanted(entry.exchange))
        yield from in_order(Repeats(formats, reading).dropped_from(entries), _lateness(files), reading)


def _feeds(kind: Format, sources: Sequence[Source], reading: Reading, spool: Spool[Entry]) -> Iterator[Feed]:
    if kind.name == CLAUDE_CODE:
        from ctxpolicy.readers.formats.claude_code import timed

        yield Feed(Entry(time, CALL_BYTES, exchange) for time, exchange in timed(sources, reading))
    elif kind.name == BATCHES:
        # A request and its result lie in two files, and neither has a time.
        yield Feed(entries_of(kind.read(sources, reading), reading))
    else:
        for source in sources:
            entries = oldest_first(entries_of(kind.read([source], reading), reading), spool)
            yield Feed(entries, _start(kind, source) if len(sources) > MAX_OPEN_FILES else NO_TIME)


def _start(kind: Format, source: Source) -> float:
    """A look at the file's first calls, whose problems are left for the real reading to report."""
    if source.is_pipe:
        return NO_TIME
    trial = Reading()
    with closing(entries_of(kind.read([source], trial), trial)) as entries:
        return first_time(entries)


def _lateness(files: Files) -> float | None:
    """Known only for traces whose times can be skimmed. It spares a log that is in order from being held back."""
    if [kind.name for kind in files] != [TRACE]:
        return None
    (sources,) = files.values()
    most = 0.0
    for source in sources:
        if (lateness := lateness_of(source)) is None:
            return None
        most = max(most, lateness)
    return most if len(sources) == 1 else most + _CLOCK_SKEW_SECONDS
