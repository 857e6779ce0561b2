"""Notes down, while a chunk is scanned, the lines that could explain a miss. Few do, so little is decoded here."""

from contextlib import suppress
from functools import partial

from ctxpolicy.core.clues import Event
from ctxpolicy.readers.formats.claude_code.decoding import decode
from ctxpolicy.readers.formats.claude_code.lines import Line
from ctxpolicy.readers.formats.claude_code.structs import Count, Raw, Struct, fast_decoder
from ctxpolicy.readers.formats.claude_code.weighing import REFUSED

_NOTHING = Raw()
_BY_SUBTYPE: dict[str | None, Event] = {
    "microcompact_boundary": Event.MICRO_COMPACTION,
    "api_error": Event.RETRY,
    "api_retry": Event.RETRY,
}
_BY_ATTACHMENT = {
    "deferred_tools_delta": Event.TOOL_LIST,
    "mcp_instructions_delta": Event.TOOL_LIST,
    "plan_mode_exit": Event.PERMISSION_MODE,
    "auto_mode_exit": Event.PERMISSION_MODE,
}
_RESUME_HOOK = "SessionStart:resume"


class _RequestLine(Struct, gc=False, rename={"shape": "shapeHash", "markers": "cacheControl"}):
    id: str
    shape: str
    keep: Count
    tail: list[str]
    params: Raw
    base: str | None = None
    markers: Raw = _NOTHING


class _Attachment(Struct, gc=False, rename={"hook": "hookName"}):
    type: str = ""
    hook: str | None = None


class Sent(Struct, array_like=True, gc=False):
    """A recorded request. Its messages are the first `keep` of the request `base`, then `tail`, all as hashes.

    `shape` is the hash of its tools and system prompt. `params` and `markers` are JSON.
    """

    id: str
    shape: str
    base: str | None
    keep: int
    tail: list[str]
    params: bytes
    markers: bytes


class Asked(Struct, array_like=True, gc=False):
    """What a reply's first line says of its request. The bytes are JSON, and empty where the line is silent."""

    reply_id: str
    thread: str | None
    session: str | None
    request: bytes
    version: bytes
    effort: bytes
    speed: str | None
    # These come from the lines before it, which may lie in another chunk.
    permission_mode: bytes = b""
    events: tuple[Event, ...] = ()


class Sign(Struct, array_like=True, gc=False):
    """A line that shows an event or states the permission mode. `replies` of the chunk come before it."""

    replies: int
    thread: str | None
    event: Event | None
    permission_mode: bytes = b""


class Notes(Struct, array_like=True):
    asked: list[Asked]
    signs: list[Sign]
    requests: list[Sent]
    # The whole line of each shape and message, by its hash.
    shapes: dict[str, bytes]
    messages: dict[str, bytes]
    # The lines of requests that are not in the form we know.
    misfits: list[int]

    def add_reply(self, reply_id: str, line: Line, speed: str | None) -> None:
        request, version, effort = bytes(line.request_ref), bytes(line.version), bytes(line.effort)
        self.asked.append(Asked(reply_id, _thread_of(line), line.session, request, version, effort, speed))

    def add_line(self, line: Line, text: bytes, number: int) -> None:
        """For any line but a reply's."""
        kind, event = line.type, None
        if kind == "user" and not line.permission_mode:
            return
        if kind == "api-request":
            self._add_request(text, number)
        elif kind == "api-request-blob":
            self.messages[unquoted(line.hash)] = text
        elif kind == "api-request-shape":
            self.shapes[unquoted(line.shape_hash)] = text
        elif kind == "attachment":
            event = _attached_event(line.attachment)
        elif kind == "system":
            event = _BY_SUBTYPE.get(line.subtype)
        elif kind == "cost-state" or (kind == "progress" and f'"{_RESUME_HOOK}"'.encode() in text):
            # The client writes its totals as it exits, so a later reply is that of a resumed session.
            event = Event.RESUME
        if event or line.permission_mode:
            self.add_sign(line, event)

    def add_sign(self, line: Line, event: Event | None) -> None:
        self.signs.append(Sign(len(self.asked), _thread_of(line), event, bytes(line.permission_mode)))

    def _add_request(self, text: bytes, number: int) -> None:
        for decoder in (_decode_request, _decode_request_slowly):
            with suppress(*REFUSED):
                line: _RequestLine = decoder(text)
                settings = (bytes(line.params), bytes(line.markers))
                self.requests.append(Sent(line.id, line.shape, line.base, line.keep, line.tail, *settings))
                return
        self.misfits.append(number)


def unquoted(stated: bytes | Raw) -> str:
    return str(stated, "latin-1").strip('"')


def _thread_of(line: Line) -> str | None:
    return (line.agent or "") if line.is_sidechain else line.parent_tool_use_id


def _attached_event(attachment: Raw) -> Event | None:
    with suppress(*REFUSED):
        attached: _Attachment = _decode_attachment(attachment)
        return Event.RESUME if attached.hook == _RESUME_HOOK else _BY_ATTACHMENT.get(attached.type)
    return None


_decode_request_slowly = partial(decode, shape=_RequestLine)
_decode_request = fast_decoder(_RequestLine) or _decode_request_slowly
_decode_attachment = fast_decoder(_Attachment) or partial(decode, shape=_Attachment)
