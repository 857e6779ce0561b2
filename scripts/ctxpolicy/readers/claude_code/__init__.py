"""Claude Code's transcripts and stream-json output.

`scan` reduces a chunk of lines to its replies, in any process. `stitch` joins the chunks, in order, in this one.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

from ctxpolicy.exchange import Exchange
from ctxpolicy.jsonvalue import JsonObject

Source = Path | tuple[str, IO[bytes]]
_OWN_KEYS = frozenset(("sessionId", "session_id", "parentUuid", "leafUuid", "snapshot"))


def recognises(record: JsonObject) -> bool:
    return "type" in record and not _OWN_KEYS.isdisjoint(record)


def read_claude_code(
    sources: Iterable[Source],
    on_problem: Callable[[str, int, str], None],
    on_bytes: Callable[[int], None],
) -> Iterator[Exchange]:
    """One exchange a reply, however many lines and files repeat it. Pass all of a log's files in one call."""
    # These import msgspec, which the other formats do without.
    from ctxpolicy.readers.claude_code.chunks import scanned_chunks
    from ctxpolicy.readers.claude_code.stitch import Stitcher

    stitcher = Stitcher(on_problem)
    for name, is_first, chunk in scanned_chunks(sources):
        yield from stitcher.feed(name, is_first, chunk)
        on_bytes(chunk.size)
    yield from stitcher.flush()
