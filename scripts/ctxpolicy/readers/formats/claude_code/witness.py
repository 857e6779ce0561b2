"""Follows the notes of each chunk in order, and gives each reply the clues to its miss."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ctxpolicy.core.clues import Clues, Difference, Event
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.recent import Recent
from ctxpolicy.readers.formats.claude_code.notes import Asked, Notes, Sent, Sign, unquoted
from ctxpolicy.readers.formats.claude_code.recorded import RecordedRequests
from ctxpolicy.wire.reading import Reading

_REPLIES_REMEMBERED = 20_000
_THREADS_REMEMBERED = 1000
_MARKED, _UNMARKED = Clues(is_marked=True), Clues(is_marked=False)
_FALLS_BACK = "a recorded request is missing or in a form that this release does not know, so usage alone judges it"
# Anything else is not quoted from the log.
_PLAIN_VALUE = re.compile(r"[\w.+-]{1,32}", re.ASCII)
_TOLD = {
    Event.EFFORT: "the effort changed",
    Event.SPEED: "the speed changed",
    Event.VERSION: "Claude Code's version changed",
    Event.TOOL_LIST: "the list of tools or MCP servers changed",
    Event.MICRO_COMPACTION: "a micro-compaction cleared old tool results",
    Event.PERMISSION_MODE: "the permission mode changed",
    Event.RESUME: "the session was resumed",
    Event.RETRY: "a failed request was retried",
}


@dataclass(slots=True)
class _Thread:
    """The main thread or a subagent's, in the file being read. `events` happened since its latest reply."""

    reply_id: str = ""
    permission_mode: bytes = b""
    events: set[Event] = field(default_factory=set)


class Witness:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._requests = RecordedRequests()
        self._asked: Recent[str, Asked] = Recent(_REPLIES_REMEMBERED)
        self._threads: Recent[str | None, _Thread] = Recent(_THREADS_REMEMBERED)
        self._file = ""

    def take(self, notes: Notes, file: str, lines_before: int) -> None:
        if file != self._file:
            self._file = file
            self._threads.clear()
        for line in notes.misfits:
            self._reading.warn(file, lines_before + line, _FALLS_BACK)
        self._requests.take(notes)
        self._asked.trim()
        done = 0
        for sign in notes.signs:
            self._take_replies(notes.asked[done : sign.replies])
            self._take_sign(sign)
            done = sign.replies
        self._take_replies(notes.asked[done:])

    def clues(self, exchange: Exchange, parent: str, latest: str, missed: bool) -> Clues | None:
        """`parent` is the reply that the request goes on from, and `latest` the last one of its conversation."""
        asked = self._asked.get(exchange.id)
        if asked is None or not (missed or asked.request):
            return None
        request = self._request_of(asked)
        is_marked = request and b"{" in request.markers
        if not missed:
            return None if request is None else _MARKED if is_marked else _UNMARKED
        earlier = [self._asked.get(reply_id) for reply_id in dict.fromkeys((parent, latest)) if reply_id]
        before = next(filter(None, earlier), None)
        differences = self._differences(earlier, request) if request else None
        if differences is None and asked.request and before and before.request:
            self._reading.warn(exchange.file, exchange.line, _FALLS_BACK)
        events = dict(_changes(before, asked)) if before else {}
        told = tuple((each, events.get(each, _TOLD[each])) for each in Event if each in events or each in asked.events)
        is_rewind = parent != latest and parent in self._asked
        return Clues(None if request is None else bool(is_marked), differences, told, is_rewind)

    def _differences(self, earlier: list[Asked | None], new: Sent) -> tuple[Difference, ...] | None:
        """After a rewind, a change since the turn that it went back to comes first, and else the rewind itself."""
        found = None
        for old in filter(None, (self._request_of(each) for each in earlier if each)):
            if found := self._requests.differences(old, new):
                break
        return found

    def _request_of(self, asked: Asked) -> Sent | None:
        return self._requests.by_id.get(unquoted(asked.request))

    def _thread(self, name: str | None) -> _Thread:
        if name not in self._threads:
            self._threads.put(name, _Thread())
        return self._threads[name]

    def _take_sign(self, sign: Sign) -> None:
        thread = self._thread(sign.thread)
        thread.permission_mode = sign.permission_mode or thread.permission_mode
        if sign.event:
            thread.events.add(sign.event)

    def _take_replies(self, replies: list[Asked]) -> None:
        for asked in replies:
            thread = self._threads.get(asked.thread) or self._thread(asked.thread)
            # A reply that spans two chunks is noted in both.
            if asked.reply_id == thread.reply_id:
                continue
            thread.reply_id, asked.permission_mode = asked.reply_id, thread.permission_mode
            if thread.events:
                asked.events = tuple(thread.events)
                thread.events.clear()
            # A resumed session's copy of a reply bears the new session's name and version.
            self._asked.setdefault(asked.reply_id, asked)


def _changes(before: Asked, after: Asked) -> Iterator[tuple[Event, str]]:
    """A value that only one of the two states is no sign of a change."""
    stated = {
        Event.EFFORT: (unquoted(before.effort), unquoted(after.effort)),
        Event.SPEED: (before.speed, after.speed),
        Event.VERSION: (unquoted(before.version), unquoted(after.version)),
        Event.PERMISSION_MODE: (unquoted(before.permission_mode), unquoted(after.permission_mode)),
    }
    for event, (old, new) in stated.items():
        if old and new and old != new and "null" not in (old, new):
            is_plain = _PLAIN_VALUE.fullmatch(old) and _PLAIN_VALUE.fullmatch(new)
            yield event, f"{_TOLD[event]} from {old} to {new}" if is_plain else _TOLD[event]
    if before.session != after.session:
        yield Event.RESUME, _TOLD[Event.RESUME]
