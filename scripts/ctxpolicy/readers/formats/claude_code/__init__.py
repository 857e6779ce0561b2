"""Claude Code's transcripts and stream-json output.

`scan` reduces a chunk of lines to its replies, in any process. `stitch` joins the chunks, in order, in this one.
"""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush, merge
from itertools import pairwise
from math import inf
from operator import itemgetter

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.readers.formats.claude_code.chunks import scanned_chunks
from ctxpolicy.readers.formats.claude_code.model_calls import is_record, timed_calls
from ctxpolicy.readers.formats.claude_code.outset import outset_of
from ctxpolicy.readers.formats.claude_code.own_total import note_own_total
from ctxpolicy.readers.formats.claude_code.stitch import Stitcher
from ctxpolicy.readers.limits import LATE_SECONDS
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.reading import Reading

_REPLIES_HELD = 50_000


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    """One exchange a reply, however many lines and files repeat it."""
    return map(itemgetter(1), timed(sources, reading))


def timed(sources: Sequence[Source], reading: Reading) -> Iterator[tuple[float, Exchange]]:
    """The calls in order of time, each with the time that places it."""
    transcripts = [source for source in sources if not is_record(source)]
    for source in transcripts:
        note_own_total(source, reading)
    replies, own_calls = _replies(transcripts, reading), timed_calls(list(filter(is_record, sources)), reading)
    return merge(replies, own_calls, key=itemgetter(0)) if own_calls else replies


def _replies(sources: Sequence[Source], reading: Reading) -> Iterator[tuple[float, Exchange]]:
    """The transcripts' replies in order of time.

    Files are read whole, the earliest first. A reply is held back until every unread file begins well after it: such a
    file could otherwise hold an earlier reply, or the last lines of this one.
    """
    outsets = {source.name: outset_of(source) for source in sources}
    starts = {name: outset.time for name, outset in outsets.items()}
    newest_first = {name for name, outset in outsets.items() if outset.is_newest_first}
    sources = sorted(sources, key=lambda source: starts[source.name])
    next_starts = dict.fromkeys(starts, inf) | {one.name: starts[later.name] for one, later in pairwise(sources)}
    held: list[tuple[float, int, Exchange]] = []
    file, time, next_start = "", -inf, -inf
    stitcher = Stitcher(reading)
    for number, exchange in enumerate(stitcher.exchanges(scanned_chunks(sources, newest_first, reading))):
        if exchange.file != file:
            file, time, next_start = exchange.file, starts[exchange.file], next_starts[exchange.file] - LATE_SECONDS
        # Each reply is described by how it differs from the last, so a file keeps its order whatever its clock says.
        if exchange.time is not None and exchange.time > time:
            time = exchange.time
        heappush(held, (time, number, exchange))
        settled = time if time < next_start else next_start
        while held and (held[0][0] <= settled or len(held) > _REPLIES_HELD):
            placed, _, first = heappop(held)
            stitcher.waiting.pop(first.id, None)
            yield placed, first
    yield from ((placed, exchange) for placed, _, exchange in sorted(held))
