"""A request's blocks in the order the model reads them: tools, system, messages. Any JSON shape is tolerated."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig

LAYERS = ("tools", "system", "messages")
THINKING_TYPES = ("thinking", "redacted_thinking")


class Block(NamedTuple):
    """`value` is the request's own object, except that a plain string appears as the text block it stands for.

    `place` is the block's index in its list of tools, system blocks or content, and -1 for a plain string.
    """

    layer: str
    path: str
    type: str
    value: JsonObject
    role: str = ""
    message_index: int = -1
    place: int = -1


def edits_in(request: JsonObject) -> list[JsonObject]:
    """The context edits, which decide what the model still reads of the blocks."""
    return list(map(as_object, as_list(dig(request, "context_management", "edits"))))


def prompt_blocks(request: JsonObject) -> Iterator[Block]:
    yield from static_blocks(request)
    yield from message_blocks(request)


def static_blocks(request: JsonObject) -> Iterator[Block]:
    yield from tool_blocks(request)
    yield from content_blocks(request.get("system"), "system", "/system")


def tool_blocks(request: JsonObject) -> Iterator[Block]:
    for index, tool in enumerate(as_list(request.get("tools"))):
        if isinstance(tool, dict):
            yield Block("tools", f"/tools/{index}", as_text(tool.get("type")) or "custom", tool, place=index)


def message_blocks(request: JsonObject, start: int = 0) -> Iterator[Block]:
    messages = as_list(request.get("messages"))
    for index in range(start, len(messages)):
        yield from blocks_at(messages, index)


def blocks_at(messages: list[object], index: int) -> Iterator[Block]:
    content = dig(messages[index], "content")
    return content_blocks(content, "messages", f"/messages/{index}/content", role_at(messages, index), index)


def role_at(messages: list[object], index: int) -> str:
    """Empty beyond either end."""
    return as_text(dig(messages[index], "role")) if 0 <= index < len(messages) else ""


def content_blocks(content: object, layer: str, path: str, role: str = "", message_index: int = -1) -> Iterator[Block]:
    if isinstance(content, str):
        yield Block(layer, path, "text", {"type": "text", "text": content}, role, message_index)
    for index, block in enumerate(as_list(content)):
        if isinstance(block, dict):
            yield Block(layer, f"{path}/{index}", as_text(block.get("type")), block, role, message_index, index)


def inner_blocks(block: Block) -> Iterator[Block]:
    """The blocks directly inside a tool result or a search result."""
    content = block.value.get("content")
    if isinstance(content, list):
        yield from content_blocks(content, block.layer, f"{block.path}/content", block.role, block.message_index)
