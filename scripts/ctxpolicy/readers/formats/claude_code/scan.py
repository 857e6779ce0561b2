"""Reduces a chunk of lines to its replies. It needs nothing from other chunks, so any process can do it."""

from codecs import BOM_UTF8
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from io import BytesIO
from itertools import islice
from typing import Any

from ctxpolicy.core.clues import Event
from ctxpolicy.core.usage import Tokens, Usage, parse_usage
from ctxpolicy.readers.client_failures import failure_of
from ctxpolicy.readers.formats.claude_code.compactions import automatic_at
from ctxpolicy.readers.formats.claude_code.decoding import WrongShape, decode
from ctxpolicy.readers.formats.claude_code.labels import agent_type_of, project_of
from ctxpolicy.readers.formats.claude_code.lines import Envelope, Line, Message, ModelTotals, StatedUsage
from ctxpolicy.readers.formats.claude_code.notes import Notes
from ctxpolicy.readers.formats.claude_code.progress import subagent_line
from ctxpolicy.readers.formats.claude_code.structs import Struct, fast_decoder
from ctxpolicy.readers.formats.claude_code.weighing import REFUSED, Scales, Weight, no_weight, value_of
from ctxpolicy.wire.parsing import Unreadable

_NO_TOKENS = Usage(Tokens())
# How many of a chunk's last lines the next chunk can name as a parent.
_LINKS_HANDED_ON = 128

_decode_line = fast_decoder(Line) or partial(decode, shape=Line)


class Turn(Struct, array_like=True, gc=False):
    """A reply and all that follows it up to the next request. `orphan_of` is a parent line outside the chunk."""

    weight: Weight
    reply_id: str = ""
    orphan_of: str = ""
    compacted: bool = False
    # The context that the client reported, if it compacted by itself.
    compacted_at: int = 0


class Reply(Struct, array_like=True, gc=False):
    """`agent` is None on the main thread, and empty in a sidechain that only its parent links identify."""

    id: str
    line: int
    session: str
    agent: str | None
    after: Turn
    start: float | None
    first_line_time: float | None
    streamed: bool
    model: str | None = None
    usage: Usage | None = None
    stop_reason: str | None = None
    status: int | None = 200
    response: dict[str, Any] | None = None
    # Set on the `result` line that closes a run in stream-json.
    model_totals: dict[str, ModelTotals] | None = None
    # The project and the agent's type, as far as the line states them. Only on a thread's first reply in the chunk.
    labels: tuple[str, str] | None = None


class Chunk(Struct, array_like=True):
    size: int
    # What the stitcher adds to the line numbers of the next chunk.
    lines: int
    replies: list[Reply]
    last_links: dict[str, tuple[Turn, float | None]]
    problems: list[tuple[int, str]]
    notes: Notes


# A line's turn, and the time at which a request that follows the line was sent.
_Link = tuple[Turn, datetime | None]


def scan(data: bytes, *, first_line: int = 1, backwards: bool = False, ends_file: bool = False) -> Chunk:
    scanner = _Scanner()
    lines = BytesIO(data.removeprefix(BOM_UTF8)).readlines()
    numbered = enumerate(lines, first_line)
    scanner.read(reversed(list(numbered)) if backwards else numbered)
    for reply_id, stated in scanner.usages.items():
        scanner.replies[reply_id].usage = parse_usage(stated) or _NO_TOKENS
    last = islice(reversed(scanner.links.items()), 0 if ends_file else _LINKS_HANDED_ON)
    links = {uuid: (turn, time.timestamp() if time else None) for uuid, (turn, time) in last}
    return Chunk(len(data), len(lines), list(scanner.replies.values()), links, scanner.problems, scanner.notes)


class _Scanner:
    def __init__(self) -> None:
        self.replies: dict[str, Reply] = {}
        self.usages: dict[str, StatedUsage] = {}
        self.links: dict[str, _Link] = {}
        self.problems: list[tuple[int, str]] = []
        self.notes = Notes([], [], [], {}, {}, [])
        self._turns: dict[str, Turn] = {}
        self._scales = Scales()
        self._labelled: set[tuple[str, str | None]] = set()

    def read(self, lines: Iterable[tuple[int, bytes]]) -> None:
        links = self.links
        for number, text in lines:
            try:
                line = _decode_line(text)
            except REFUSED:
                if (line := self._second_try(text, number)) is None:
                    continue
            if line.session_id and not line.session:
                # A stream has no parent links: each line follows the last one of its thread.
                uuid = parent = f"{line.session_id}/{line.parent_tool_use_id}"
            else:
                uuid, parent = line.uuid or "", line.parent or ""
            link = links.get(parent) or (Turn(no_weight(), orphan_of=parent), None)
            kind, message = line.type, line.message
            if type(message) is Message:
                if kind == "assistant":
                    links[uuid] = (self._assistant(line, message, number, link), None)
                    continue
                if message.usage is not None:
                    self.problems.append((number, "holds usage, but its `type` is not `assistant`; ignored"))
            self.notes.add_line(line, text, number)
            if uuid:
                turn, time = link
                if kind == "user" and type(message) is Message:
                    self._scales.add_user_content(message.content, line.source_call, turn.weight)
                elif kind == "attachment":
                    self._scales.add_attachment(line, turn.weight)
                elif kind in ("system", "result", "progress"):
                    turn = self._event(line, text, number, link)
                links[uuid] = (turn, line.timestamp or time)

    def _second_try(self, text: bytes, number: int) -> Line | None:
        """For a line that was refused. If it fails again and could have held usage, that is a problem."""
        if text.isspace():
            return None
        text = text.removeprefix(BOM_UTF8)
        try:
            try:
                line: Line = decode(text, Line)
            except WrongShape:
                envelope = decode(text, Envelope)
                if envelope.type in ("assistant", "user", "result") or b'"usage"' in bytes(envelope.message):
                    raise
                return None
            return line
        except WrongShape as error:
            self.problems.append((number, f"not a Claude Code line: {error}"))
        except Unreadable as error:
            self.problems.append((number, str(error) if text.endswith(b"\n") else "the last line is cut off"))
        return None

    def _assistant(self, line: Line, message: Message, number: int, link: _Link) -> Turn:
        if message.model == "<synthetic>":
            if line.is_api_error or line.error:
                self._failure(line, number, link, _text_of(message))
                self.notes.add_sign(line, Event.RETRY)
            return link[0]
        reply_id = message.id or line.uuid or ""
        turn = self._turns.get(reply_id)
        if turn is None:
            turn = self._turns[reply_id] = Turn(no_weight(), reply_id)
            reply = self._add_reply(reply_id, line, number, link)
            reply.model = message.model
            self.notes.add_reply(reply_id, line, message.usage.get("speed") if message.usage else None)
            # Sidechains without an id cannot be told apart here, so each of their replies is labelled.
            if reply.agent == "" or (reply.session, reply.agent) not in self._labelled:
                self._labelled.add((reply.session, reply.agent))
                reply.labels = (project_of(line), agent_type_of(line))
        if (usage := message.usage) is not None:
            # Early lines of a reply hold the output count of the moment; the largest is the final one.
            known = self.usages.get(reply_id)
            if known is None or (usage.get("output_tokens") or 0) >= (known.get("output_tokens") or 0):
                self.usages[reply_id] = usage
        if message.stop_reason:
            self.replies[reply_id].stop_reason = message.stop_reason
        if len(message.diagnostics) > len("null"):
            self.replies[reply_id].response = {"diagnostics": value_of(message.diagnostics)}
        self._scales.add_content(message.content, turn.weight)
        return turn

    def _add_reply(self, reply_id: str, line: Line, number: int, link: _Link) -> Reply:
        after, start = link
        reply = self.replies[reply_id] = Reply(
            id=reply_id,
            line=number,
            session=line.session or line.session_id or "",
            agent=(line.agent or "") if line.is_sidechain else line.parent_tool_use_id,
            after=after,
            start=start.timestamp() if start else None,
            first_line_time=line.timestamp.timestamp() if line.timestamp else None,
            streamed=not line.session,
        )
        return reply

    def _event(self, line: Line, text: bytes, number: int, link: _Link) -> Turn:
        if line.subtype == "compact_boundary":
            before, _ = self.links.get(line.logical_parent, link) if line.logical_parent else link
            return Turn(no_weight(), before.reply_id, compacted=True, compacted_at=automatic_at(text))
        if line.subtype in ("api_error", "api_retry"):
            self._failure(line, number, link, "")
        elif line.type == "progress" and (inner := subagent_line(text)):
            self.read([(number, inner)])
        elif line.type == "result":
            result = self._add_reply(line.uuid or f"result {number}", line, number, link)
            result.model_totals = line.model_totals or {}
            result.usage = parse_usage(line.usage)
        return link[0]

    def _failure(self, line: Line, number: int, link: _Link, text: str) -> None:
        reply = self._add_reply(line.uuid or f"error {number}", line, number, link)
        status = line.api_error_status or line.error_status
        reply.status, reply.response = failure_of(status, value_of(line.error), text)


def _text_of(message: Message) -> str:
    if isinstance(message.content, str):
        return message.content
    return "".join(str(value_of(block.text)) for block in message.content or ())
