"""Claude Code's transcripts and stream-json output.

`scan` reduces a chunk of lines to its replies, in any process. `stitch` joins the chunks, in order, in this one.
"""

from collections.abc import Iterator, Sequence

from ctxpolicy.exchange import Exchange
from ctxpolicy.readers.claude_code.chunks import scanned_chunks
from ctxpolicy.readers.claude_code.stitch import Stitcher
from ctxpolicy.readers.reading import Reading
from ctxpolicy.readers.source import Source


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    """One exchange a reply, however many lines and files repeat it."""
    stitcher = Stitcher(reading.problem)
    for name, is_first, chunk in scanned_chunks(sources, reading):
        yield from stitcher.feed(name, is_first, chunk)
    yield from stitcher.flush()
