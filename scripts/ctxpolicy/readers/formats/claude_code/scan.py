"""Reduces a chunk of lines to its replies. It needs nothing from other chunks, so any process can do it."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from datetime import datetime
from io import BytesIO
from itertools import islice
from typing import Any

from msgspec import DecodeError, Raw, Struct, ValidationError, field, json

from ctxpolicy.core.exchange import CONTENT_KINDS
from ctxpolicy.core.jsonvalue import as_count, as_list, dig
from ctxpolicy.core.usage import Usage
from ctxpolicy.readers.formats.claude_code.lines import Block, Counts, Kind, Line, Message, ModelTotals

TEXT, TOOL_CALLS, TOOL_RESULTS, WEB_RESULTS, THINKING, MEDIA = range(len(CONTENT_KINDS))
_WEB_TOOLS = ("WebFetch", "WebSearch")
# What an image weighs beside text: about 1,600 tokens, at four bytes a token.
_MEDIA_BYTES = 6400
# How many of a chunk's last lines the next chunk can name as a parent.
_LINKS_HANDED_ON = 128
_NAMED_STATUS = {"rate_limit": 429, "authentication_failed": 401, "invalid_request": 400, "server_error": 500}
_UNKNOWN_STATUS = 599
_UNREADABLE = (DecodeError, UnicodeDecodeError, RecursionError)

_decode_line = json.Decoder(Line).decode
# Takes 7.0 and "7" for 7.
_decode_loose_line = json.Decoder(Line, strict=False).decode
_decode_blocks = json.Decoder(list[Block]).decode


class Turn(Struct, array_like=True, gc=False):
    """A reply and all that follows it up to the next request. `orphan_of` is a parent line outside the chunk."""

    reply_id: str = ""
    orphan_of: str = ""
    compacted: bool = False
    sizes: list[int] = field(default_factory=lambda: [0] * len(CONTENT_KINDS))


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
    status: int = 200
    response: dict[str, Any] | None = None
    # Set on the `result` line that closes a run in stream-json.
    model_totals: dict[str, ModelTotals] | None = None


class Chunk(Struct, array_like=True):
    size: int
    lines: int
    replies: list[Reply]
    last_links: dict[str, tuple[Turn, float | None]]
    problems: list[tuple[int, str]]


def scan(data: bytes, backwards: bool = False) -> Chunk:
    scanner = _Scanner()
    numbered = enumerate(BytesIO(data.removeprefix(BOM_UTF8)), 1)
    if backwards:
        listed = list(numbered)
        scanner.read(reversed(listed))
        lines = len(listed)
    else:
        lines = scanner.read(numbered)
    for reply_id, counts in scanner.counts.items():
        scanner.replies[reply_id].usage = counts.usage()
    last = islice(reversed(scanner.links.items()), _LINKS_HANDED_ON)
    links = {uuid: (turn, _seconds(time)) for uuid, (turn, time) in last}
    return Chunk(len(data), lines, list(scanner.replies.values()), links, scanner.problems)


class _Scanner:
    def __init__(self) -> None:
        self.replies: dict[str, Reply] = {}
        self.counts: dict[str, Counts] = {}
        self.turns: dict[str, Turn] = {}
        # Each line's turn, and the time at which a request that follows the line was sent.
        self.links: dict[str, tuple[Turn, datetime | None]] = {}
        self.web_calls: set[str | None] = set()
        self.problems: list[tuple[int, str]] = []

    def read(self, lines: Iterable[tuple[int, bytes]]) -> int:
        """Returns the number of the line read last."""
        links = self.links
        number = 0
        for number, text in lines:
            try:
                line = _decode_line(text)
            except _UNREADABLE as error:
                mended = self._mend(text, number, error)
                if mended is None:
                    continue
                line = mended
            if line.session_id and not line.session:
                # A stream has no parent links: each line follows the last one of its thread.
                uuid = parent = f"{line.session_id}/{line.parent_tool_use_id}"
            else:
                uuid, parent = line.uuid or "", line.parent or ""
            turn, time = links.get(parent) or (Turn("", parent), None)
            kind, message = line.type, line.message
            if kind == "assistant" and type(message) is Message:
                links[uuid] = (self._assistant(line, message, number, turn, time), None)
                continue
            if type(message) is Message and message.usage:
                self.problems.append((number, "holds usage, but its `type` is not `assistant`; ignored"))
            if uuid:
                if kind == "user" and type(message) is Message:
                    self._weigh(message.content, turn.sizes, TEXT)
                elif kind == "system" or kind == "result":
                    turn = self._event(line, number, turn, time)
                elif kind == "attachment":
                    turn.sizes[TEXT] += len(line.attachment)
                links[uuid] = (turn, line.timestamp or time)
        return number

    def _mend(self, text: bytes, number: int, error: Exception) -> Line | None:
        """Second try at a line that the fast decoder refused. Notes a problem if it could have held usage."""
        if text.isspace():
            return None
        try:
            # Claude Code cuts long text by UTF-16 unit, which can leave half an emoji: JSON, but not for msgspec.
            text = re.sub(rb"(\\\\)|\\u[dD][89a-fA-F]..", lambda m: m[1] or b"?", text.removeprefix(BOM_UTF8))
            try:
                return _decode_loose_line(text)
            except ValidationError:
                kind = json.decode(text, type=Kind)
                if kind.type in ("assistant", "user", "result") or b'"usage"' in bytes(kind.message):
                    raise
                return None
        except ValidationError as invalid:
            cause = f"not a Claude Code line: {invalid}"
        except _UNREADABLE:
            cause = f"not valid JSON: {error}" if text.endswith(b"\n") else "the last line is cut off"
        self.problems.append((number, cause))
        return None

    def _assistant(self, line: Line, message: Message, number: int, after: Turn, start: datetime | None) -> Turn:
        if message.model == "<synthetic>":
            if line.is_api_error or line.error:
                self._failure(line, number, after, start, _text_of(message))
            return after
        reply_id = message.id or line.uuid or ""
        turn = self.turns.get(reply_id)
        if turn is None:
            turn = self.turns[reply_id] = Turn(reply_id)
            self._reply(reply_id, line, number, after, start).model = message.model
        if counts := message.usage:
            # Early lines of a reply hold the output count of the moment; the largest is the final one.
            known = self.counts.get(reply_id)
            if known is None or (counts.output_tokens or 0) >= (known.output_tokens or 0):
                self.counts[reply_id] = counts
        if message.stop_reason:
            self.replies[reply_id].stop_reason = message.stop_reason
        if len(message.diagnostics) > len("null"):
            self.replies[reply_id].response = {"diagnostics": _value_of(message.diagnostics)}
        self._weigh(message.content, turn.sizes, TEXT)
        return turn

    def _reply(self, reply_id: str, line: Line, number: int, after: Turn, start: datetime | None) -> Reply:
        agent = (line.agent or "") if line.is_sidechain else line.parent_tool_use_id
        session = line.session or line.session_id or ""
        reply = Reply(
            reply_id, number, session, agent, after, _seconds(start), _seconds(line.timestamp), not line.session
        )
        self.replies[reply_id] = reply
        return reply

    def _event(self, line: Line, number: int, turn: Turn, start: datetime | None) -> Turn:
        if line.subtype == "compact_boundary":
            before = self.links[line.logical_parent][0] if line.logical_parent in self.links else turn
            return Turn(before.reply_id, compacted=True)
        if line.subtype in ("api_error", "api_retry"):
            self._failure(line, number, turn, start, "")
        elif line.type == "result":
            result = self._reply(line.uuid or f"result {number}", line, number, turn, start)
            result.model_totals = line.model_totals or {}
            result.usage = (line.usage or Counts()).usage()
        return turn

    def _failure(self, line: Line, number: int, after: Turn, start: datetime | None, text: str) -> None:
        error = _value_of(line.error)
        stated = re.match(r'"?API Error:? \(?(\d{3})\b', text)
        reply = self._reply(line.uuid or f"error {number}", line, number, after, start)
        reply.status = (
            line.api_error_status
            or line.error_status
            or as_count(dig(error, "status"))
            or (int(stated[1]) if stated else _NAMED_STATUS.get(str(error), _UNKNOWN_STATUS))
        )
        if "prompt is too long" in text.lower():
            reply.status, reply.response = 400, {"error": {"message": "prompt is too long"}}

    def _weigh(self, content: list[Block] | str | None, sizes: list[int], text_kind: int) -> None:
        if isinstance(content, str):
            sizes[text_kind] += len(content)
            return
        for block in content or ():
            kind = block.type
            if kind == "tool_result":
                self._weigh_result(block, sizes)
            elif kind == "tool_use":
                sizes[TOOL_CALLS] += len(block.input)
                if block.name in _WEB_TOOLS:
                    self.web_calls.add(block.id)
            elif kind == "thinking":
                # Where the text is summarised or left out, the signature carries the whole of it.
                sizes[THINKING] += max(len(block.thinking), len(block.signature) // 2)
            elif kind in ("image", "document"):
                sizes[MEDIA] += _MEDIA_BYTES
            else:
                sizes[WEB_RESULTS if kind.startswith("web_") else text_kind] += len(block.text) + len(block.content)

    def _weigh_result(self, block: Block, sizes: list[int]) -> None:
        kind = WEB_RESULTS if block.tool_use_id in self.web_calls else TOOL_RESULTS
        size = len(block.content)
        if size > _MEDIA_BYTES and memoryview(block.content)[0] == ord("["):
            try:
                self._weigh(_decode_blocks(block.content), sizes, kind)
            except _UNREADABLE:
                sizes[kind] += size
        else:
            sizes[kind] += size


def _seconds(time: datetime | None) -> float | None:
    return time.timestamp() if time else None


def _text_of(message: Message) -> str:
    if isinstance(message.content, str):
        return message.content
    return "".join(str(_value_of(block.text)) for block in as_list(message.content))


def _value_of(raw: Raw) -> Any:
    try:
        return json.decode(raw)
    except _UNREADABLE:
        return None
