"""Measures what each line adds to the history, in bytes, and notes the tool, skill or attachment that it came from."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import add
from typing import Any

from ctxpolicy.core import pieces
from ctxpolicy.core.exchange import CONTENT_KINDS
from ctxpolicy.core.pieces import MEDIA_BYTES, Piece, call_piece
from ctxpolicy.readers.formats.claude_code.decoding import decode
from ctxpolicy.readers.formats.claude_code.lines import Attachment, Block, Line
from ctxpolicy.readers.formats.claude_code.structs import Raw, Struct, fast_decoder
from ctxpolicy.wire.parsing import Unreadable, parse_json

TEXT, TOOL_CALLS, TOOL_RESULTS, WEB_RESULTS, THINKING, MEDIA = range(len(CONTENT_KINDS))
REFUSED = (ValueError, RecursionError, Unreadable)
_NO_SIZES = [0] * len(CONTENT_KINDS)
_WEB_TOOLS = ("WebFetch", "WebSearch")
# A longer input does more than name a file, so it is hashed without being parsed.
_READING_BYTES = 1200
_MAY_READ = re.compile(rb'\{\s*"(?:\w*[pP]ath|offset|limit|pages|view_range|start_line|end_line|command":\s*"view)"')
_ATTACHMENT_TYPE = re.compile(r"[a-z_]{1,48}")
_ATTACHED_AS = {"skill_listing": (pieces.SKILL, "(listing)"), "invoked_skills": (pieces.SKILL, "(carried over)")}

_decode_blocks = fast_decoder(list[Block]) or partial(decode, shape=list[Block])
_decode_attachment = fast_decoder(Attachment) or partial(decode, shape=Attachment)


class Weight(Struct, array_like=True, gc=False):
    """`sizes` has all the bytes, by CONTENT_KINDS. `pieces` names those that are neither plain text nor thinking."""

    sizes: list[int]
    pieces: list[Piece]
    # The bytes of the tool definitions and of the system prompt, where the client noted them.
    preamble: tuple[int, int] | None = None


def no_weight() -> Weight:
    return Weight(_NO_SIZES.copy(), [])


def joined(beginning: Weight, rest: Weight) -> Weight:
    """Of a turn that two chunks share. A result at the start of the second finds its call in the first."""
    named = [replace(piece) for piece in beginning.pieces]
    calls = {piece.call_id: piece for piece in named if piece.call_id}
    for piece in rest.pieces:
        if call := calls.get(piece.call_id):
            call.size += piece.size
        else:
            named.append(piece)
    return Weight(list(map(add, beginning.sizes, rest.sizes)), named, rest.preamble or beginning.preamble)


class Scales:
    """One for each chunk. It remembers the calls, since a result names its call by id alone."""

    def __init__(self) -> None:
        self._calls: dict[str, tuple[Piece, Weight]] = {}

    def add_content(self, content: list[Block] | str | None, weight: Weight) -> None:
        sizes = weight.sizes
        if isinstance(content, str):
            sizes[TEXT] += len(content)
            return
        for block in content or ():
            kind = block.type
            if kind == "text":
                sizes[TEXT] += len(block.text)
            elif kind == "tool_result":
                self._add_result(block, weight)
            elif kind == "tool_use":
                self._add_call(block, weight)
            elif kind == "thinking":
                # Where the text is summarised or left out, the signature carries the whole of it.
                sizes[THINKING] += max(len(block.thinking), len(block.signature) // 2)
            elif kind in ("image", "document"):
                sizes[MEDIA] += MEDIA_BYTES
                weight.pieces.append(Piece(pieces.MEDIA, "", MEDIA_BYTES))
            else:
                size = len(block.text) + len(block.content)
                sizes[WEB_RESULTS if kind.startswith("web_") else TEXT] += size
                if kind.endswith("_tool_result"):
                    weight.pieces.append(Piece(pieces.TOOL, kind.removesuffix("_tool_result"), size))

    def add_user_content(self, content: list[Block] | str | None, call_id: Raw, weight: Weight) -> None:
        """`call_id` is set on a line that a tool wrote, as a skill does with its instructions."""
        before = weight.sizes[TEXT]
        self.add_content(content, weight)
        if len(call_id) and isinstance(named := value_of(call_id), str):
            self._piece_of(named, weight).size += weight.sizes[TEXT] - before

    def add_attachment(self, line: Line, weight: Weight) -> None:
        attachment = _decoded(line.attachment, _decode_attachment, Attachment) or Attachment()
        if attachment.type == "prompt_snapshot":
            # A record of what stands in front of the history, and no part of it.
            tools = len(attachment.tools) or (weight.preamble[0] if weight.preamble else 0)
            weight.preamble = (tools, len(attachment.system_prompt))
            return
        size = len(line.rendered) if len(line.rendered) > len("null") else len(line.attachment)
        weight.sizes[TEXT] += size
        if _ATTACHMENT_TYPE.fullmatch(attachment.type):
            kind, name = _ATTACHED_AS.get(attachment.type, (pieces.TEXT, attachment.type))
            weight.pieces.append(Piece(kind, name, size))

    def _add_call(self, block: Block, weight: Weight) -> None:
        written, tool = bytes(block.input), block.name or ""
        is_telling = tool == "Skill" or (len(written) < _READING_BYTES and _MAY_READ.match(written))
        piece = call_piece(tool, written, value_of(block.input) if is_telling else None, block.id or "")
        weight.sizes[TOOL_CALLS] += piece.size
        weight.pieces.append(piece)
        self._calls[piece.call_id] = piece, weight

    def _add_result(self, block: Block, weight: Weight) -> None:
        piece, size, media = self._piece_of(block.tool_use_id or "", weight), len(block.content), 0
        # Only a large result can hold an image, whose bytes say nothing of its tokens.
        may_hold_media = size > MEDIA_BYTES and memoryview(block.content)[0] == ord("[")
        if may_hold_media and (inner := _decoded(block.content, _decode_blocks, list[Block])) is not None:
            media = MEDIA_BYTES * sum(each.type in ("image", "document") for each in inner)
            size = sum(len(each.text) + len(each.content) for each in inner)
            weight.sizes[MEDIA] += media
        weight.sizes[WEB_RESULTS if piece.name in _WEB_TOOLS else TOOL_RESULTS] += size
        piece.size += size + media

    def _piece_of(self, call_id: str, weight: Weight) -> Piece:
        """The call's own piece if it is in this turn, and otherwise a new one under the same name, if that is known."""
        call, its_weight = self._calls.get(call_id, (None, None))
        if call and its_weight is weight:
            return call
        piece = Piece(call.kind, call.name, 0) if call else Piece(pieces.TOOL, "", 0, "", call_id)
        weight.pieces.append(piece)
        return piece


def _decoded(raw: Raw, quickly: Any, shape: Any) -> Any:
    try:
        return quickly(raw)
    except REFUSED:
        with suppress(*REFUSED):
            return decode(raw, shape)
    return None


def value_of(raw: Raw) -> Any:
    try:
        return parse_json(bytes(raw))
    except Unreadable:
        return None
