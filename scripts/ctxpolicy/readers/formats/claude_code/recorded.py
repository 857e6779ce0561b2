"""The requests that a transcript records. They stay hashes and undecoded lines until a miss needs explaining."""

from functools import cached_property
from typing import TYPE_CHECKING

from ctxpolicy.core.clues import Difference
from ctxpolicy.core.recent import Recent
from ctxpolicy.readers.formats.claude_code.notes import Notes, Sent

if TYPE_CHECKING:
    from ctxpolicy.readers.formats.claude_code.comparing import Comparer

_REQUEST_BYTES_KEPT = 24 * 2**20
_MESSAGE_BYTES_KEPT = 16 * 2**20
_SHAPE_BYTES_KEPT = 16 * 2**20
_BYTES_AN_ENTRY = 400
_BYTES_A_HASH = 120


class RecordedRequests:
    """One for all the files, since a resumed or forked session may build on the requests of another."""

    def __init__(self) -> None:
        self.by_id: Recent[str, Sent] = Recent(_REQUEST_BYTES_KEPT, _request_bytes)
        self._messages: Recent[str, bytes] = Recent(_MESSAGE_BYTES_KEPT, _line_bytes)
        # Apart, so that a long session's messages do not push out the tools that it began with.
        self._shapes: Recent[str, bytes] = Recent(_SHAPE_BYTES_KEPT, _line_bytes)

    def take(self, notes: Notes) -> None:
        for digest, line in notes.shapes.items():
            self._shapes.put(digest, line)
        for digest, line in notes.messages.items():
            self._messages.put(digest, line)
        for request in notes.requests:
            self.by_id.put(request.id, request)

    def differences(self, old: Sent, new: Sent) -> tuple[Difference, ...] | None:
        """None where the records do not tell."""
        extends = new.base == old.id and new.keep == old.keep + len(old.tail)
        # Messages that both requests have make no difference, so they need not be listed.
        before, after = ([], []) if extends else (self._hashes(old), self._hashes(new))
        if before is None or after is None:
            return None
        if after[: len(before)] == before:
            before = after = []
            if (old.shape, old.params, b'"1h"' in old.markers) == (new.shape, new.params, b'"1h"' in new.markers):
                return ()
        return self._comparer.differences(old, before, new, after)

    @cached_property
    def _comparer(self) -> "Comparer":
        # A log in which nothing changed starts faster for not loading it.
        from ctxpolicy.readers.formats.claude_code.comparing import Comparer

        return Comparer(self._shapes, self._messages)

    def _hashes(self, request: Sent) -> list[str] | None:
        """Those of all its messages. None if a request that it builds on is missing or too short."""
        pieces, wanted, seen = [request.tail], request.keep, {request.id}
        while wanted:
            base = self.by_id.get(request.base or "")
            if base is None or base.id in seen or wanted > base.keep + len(base.tail):
                return None
            seen.add(base.id)
            pieces.append(base.tail[: max(0, wanted - base.keep)])
            request, wanted = base, min(wanted, base.keep)
        return [digest for piece in reversed(pieces) for digest in piece]


def _request_bytes(request: Sent) -> int:
    return _BYTES_AN_ENTRY + len(request.params) + len(request.markers) + _BYTES_A_HASH * len(request.tail)


def _line_bytes(line: bytes) -> int:
    return _BYTES_AN_ENTRY + len(line)
