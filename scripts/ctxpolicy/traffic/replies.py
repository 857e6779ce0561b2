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
_TOO_LONG = re.compile("(prompt|input) is too long|exceed context limit", re.IGNORECASE)


class Reply(NamedTuple):
    """`keys` are the digests that its `telling_part` may come back with: none where the log lacks the reply."""

    keys: tuple[int, ...] = ()
    has_summary: bool = False
    server_results: int = 0


def reply_of(exchange: Exchange, digests: Digests) -> Reply:
    blocks = list(map(as_object, as_list(dig(exchange.response, "content"))))
    if not blocks:
        return _UNKNOWN
    if exchange.request is None:
        keys = tuple(filter(is_integer, as_list(dig(exchange.fingerprint, STORED_KEYS))))
    else:
        messages = as_list(exchange.request.get("messages"))
        is_prefilled = role_at(messages, len(messages) - 1) == "assistant"
        keys = () if is_prefilled else _keys(blocks, digests)
    # A summary that was asked for is the application's to use when it likes, or never.
    has_summary = any(map(_is_summary, blocks)) and not exchange.params.get("compaction")
    return Reply(keys, has_summary, sum(is_server_result(as_text(block.get("type"))) for block in blocks))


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


def _keys(blocks: list[JsonObject], digests: Digests) -> tuple[int, ...]:
    by_type = {as_text(block.get("type")): block for block in blocks}
    known_by = next((by_type[kind] for kind in _KNOWN_BY if kind in by_type), None)
    if known_by is None:
        return ()
    forms = [known_by]
    if known_by["type"] == "text":
        # Many applications keep only the text, joined and stripped.
        joined = "".join(as_text(block.get("text")) for block in blocks)
        forms += [{"type": "text", "text": text} for text in (joined, joined.strip()) if text != known_by.get("text")]
    return tuple(dict.fromkeys(map(digests.of_reply, forms)))


_UNKNOWN = Reply()
