"""A model's reply, reduced to what must come back in the next request, and to what it is known by there."""

import re
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig, is_integer
from ctxpolicy.prompt.parts import Digests, Part
from ctxpolicy.request.blocks import role_at

# The types of block by which a reply is known, the most telling first. Of several such blocks the last counts.
_KNOWN_BY = ("compaction", "tool_use", "text")
# The optional field of a fingerprint that holds `Reply.keys`.
STORED_KEYS = "reply"
# The one that holds `Reply.blocks`.
STORED_BLOCKS = "reply_blocks"
# Stands for the type of a block that may go back or not, such as a text of white space.
BLANK = "blank"
_TOO_LONG = re.compile("(prompt|input) is too long|exceed context limit", re.IGNORECASE)


class Said(NamedTuple):
    """A block of a reply, and the digests that count as unchanged. An older trace has the type alone."""

    type: str
    keys: tuple[int, ...] = ()


class Reply(NamedTuple):
    """`keys` are the digests that its `telling_part` may come back with: none where the log lacks the reply."""

    keys: tuple[int, ...] = ()
    has_summary: bool = False
    blocks: tuple[Said, ...] = ()


def reply_of(exchange: Exchange, digests: Digests) -> Reply:
    blocks = list(map(as_object, as_list(dig(exchange.response, "content"))))
    if not blocks:
        return _UNKNOWN
    if exchange.request is None:
        keys = tuple(filter(is_integer, as_list(dig(exchange.fingerprint, STORED_KEYS))))
        said = _stored(exchange, blocks)
    else:
        messages = as_list(exchange.request.get("messages"))
        is_prefilled = role_at(messages, len(messages) - 1) == "assistant"
        said = [_said(block, digests) for block in blocks]
        keys = () if is_prefilled else _keys(blocks, said, digests)
    # A summary that was asked for is the application's to use when it likes, or never.
    has_summary = any(map(_is_summary, blocks)) and not exchange.params.get("compaction")
    return Reply(keys, has_summary, _due_back(said, exchange))


def was_accepted(exchange: Exchange) -> bool:
    return not exchange.has_failed and (exchange.usage, exchange.status, exchange.response) != (None, None, None)


def telling_part(parts: list[Part]) -> Part:
    """Of a reply that a later request sends back, the part by which it is known."""
    by_type = {part.type: part for part in parts}
    return next((by_type[kind] for kind in _KNOWN_BY if kind in by_type), parts[-1])


def is_server_result(block_type: str) -> bool:
    return block_type.endswith("_tool_result")


def is_too_long(error: object) -> bool:
    return bool(_TOO_LONG.search(as_text(dig(error, "message"))))


def _is_summary(block: JsonObject) -> bool:
    """In a trace without text, `content` only says whether there was one."""
    return block.get("type") == "compaction" and bool(block.get("content"))


def _said(block: JsonObject, digests: Digests) -> Said:
    kind, keys = as_text(block.get("type")), (digests.of_reply(block),)
    if kind == "compaction" and not _is_summary(block):
        return Said(BLANK, keys)
    if kind != "text":
        return Said(kind, keys)
    text = as_text(block.get("text"))
    trimmed = [each for each in dict.fromkeys((text.strip(), text.rstrip())) if each != text]
    return Said(kind if text.strip() else BLANK, (*keys, *(digests.of_reply(block | {"text": t}) for t in trimmed)))


def _stored(exchange: Exchange, blocks: list[JsonObject]) -> list[Said]:
    if (rows := dig(exchange.fingerprint, STORED_BLOCKS)) is None:
        # A text that is known by its type alone may have been empty, and a summary too.
        types = (as_text(block.get("type")) for block in blocks)
        return [Said(kind) for kind in types if kind not in ("text", "compaction")]
    pairs = (row for row in as_list(rows) if isinstance(row, list | tuple) and len(row) == 2)
    return [Said(as_text(kind), tuple(filter(is_integer, as_list(keys)))) for kind, keys in pairs]


def _due_back(said: list[Said], exchange: Exchange) -> tuple[Said, ...]:
    """Nothing where an application is right to rework the reply: it was refused, cut off or handed to a fallback."""
    types = [each.type for each in said]
    is_cut_off = exchange.stop_reason is None and bool(exchange.params.get("stream"))
    if is_cut_off or exchange.stop_reason == "refusal" or "fallback" in types or exchange.is_rebuilt:
        return ()
    if exchange.stop_reason == "max_tokens" and said and types[-1] != "text" and exchange.request is not None:
        said = [*said[:-1], said[-1]._replace(type=BLANK)]
    # A summary hides what came before it.
    start = max((at for at, kind in enumerate(types) if kind == "compaction"), default=0)
    return tuple(said[start:])


def _keys(blocks: list[JsonObject], said: list[Said], digests: Digests) -> tuple[int, ...]:
    by_type = {as_text(block.get("type")): at for at, block in enumerate(blocks)}
    at = next((by_type[kind] for kind in _KNOWN_BY if kind in by_type), None)
    if at is None:
        return ()
    known_by, forms = blocks[at], []
    if known_by["type"] == "text":
        # Many applications keep only the text, joined and stripped.
        joined = "".join(as_text(block.get("text")) for block in blocks)
        forms += [{"type": "text", "text": text} for text in (joined, joined.strip()) if text != known_by.get("text")]
    return tuple(dict.fromkeys((said[at].keys[0], *map(digests.of_reply, forms))))


_UNKNOWN = Reply()
