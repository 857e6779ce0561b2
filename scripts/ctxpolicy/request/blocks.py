"""A request's blocks in the order the model reads them: tools, system, messages. Any JSON shape is tolerated."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig

LAYERS = ("tools", "system", "messages")
# Claude Code and the Agent SDK open `system` with this line, which the API reads and takes out.
BILLING_HEADER = "x-anthropic-billing-header"
THINKING_TYPES = ("thinking", "redacted_thinking")
# A block holds other blocks in its `content` list, unless its type is here. Tool schemas and inputs never hold any.
_HELD_UNDER = {
    "document": ("source", "content"),
    "compaction": ("tool_changes",),
    "web_fetch_tool_result": ("content", "content"),
}
_HOLD_ELSEWHERE = tuple(_HELD_UNDER)
# The server wrote what these hold and takes it back as it is, so a walk enters them only with `returned=True`.
_RETURNED = ("compaction", "web_fetch_tool_result")

BlockTest = Callable[[JsonObject], object]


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

    @property
    def is_plain_string(self) -> bool:
        return self.place < 0

    @property
    def number(self) -> int:
        """That of its tool, system block or message."""
        return self.message_index if self.layer == "messages" else max(self.place, 0)

    @property
    def is_signed_summary(self) -> bool:
        """Only on-demand compaction signs its block."""
        return self.type == "compaction" and bool(self.value.get("signature"))


def edits_in(request: JsonObject) -> list[JsonObject]:
    """The context edits, which decide what the model still reads of the blocks."""
    return list(map(as_object, as_list(dig(request, "context_management", "edits"))))


def keeps_all_thinking(edit: JsonObject) -> bool:
    return "all" in (edit.get("keep"), dig(edit, "keep", "type"))


def prompt_blocks(request: JsonObject) -> Iterator[Block]:
    yield from static_blocks(request)
    yield from message_blocks(request)


def static_blocks(request: JsonObject) -> Iterator[Block]:
    yield from tool_blocks(request)
    yield from system_blocks(request)


def tool_blocks(request: JsonObject) -> Iterator[Block]:
    for index, tool in enumerate(as_list(request.get("tools"))):
        if isinstance(tool, dict):
            yield Block("tools", f"/tools/{index}", as_text(tool.get("type")) or "custom", tool, place=index)


def system_blocks(request: JsonObject) -> Iterator[Block]:
    return content_blocks(request.get("system"), "system", "/system")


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


def inner_blocks(block: Block, returned: bool = False) -> list[Block]:
    """The blocks directly inside another, such as a tool result, a search result or a document."""
    keys, held = _held_by(block.value)
    if not held or block.layer == "tools" or (block.type in _RETURNED and not returned):
        return []
    path = "/".join((block.path, *keys))
    if isinstance(dig(block.value, *keys), dict):
        return [block._replace(path=path, type="document", value=held[0], place=0)]
    return list(content_blocks(held, block.layer, path, block.role, block.message_index))


def nested_blocks(blocks: Iterable[Block], returned: bool = False) -> Iterator[Block]:
    """Each block, followed by all that it holds at any depth."""
    # A stack, since recursion would fail on blocks nested very deeply.
    waiting = list(blocks)[::-1]
    while waiting:
        block = waiting.pop()
        yield block
        waiting += reversed(inner_blocks(block, returned))


def blocks_around(request: JsonObject, wanted: BlockTest) -> Iterator[Block]:
    """The blocks of each message in which a listed block, at any depth, passes the test.

    This is the way to search a long history, since no `Block` is built for the other messages.
    """
    messages = as_list(request.get("messages"))
    for index in sorted(_messages_holding(messages, wanted)):
        yield from blocks_at(messages, index)


def find_blocks(request: JsonObject, wanted: BlockTest, returned: bool = False) -> list[Block]:
    """The blocks of the messages, at any depth, that pass the test."""
    return [block for block in nested_blocks(blocks_around(request, wanted), returned) if wanted(block.value)]


def _held_by(value: JsonObject) -> tuple[tuple[str, ...], list[Any]]:
    """The keys that lead to what a block holds, and what it holds. A fetched page is one block, not a list."""
    kind = as_text(value.get("type"))
    keys = _HELD_UNDER.get(kind, ("content",))
    held = dig(value, *keys)
    return keys, [held] if kind == "web_fetch_tool_result" and isinstance(held, dict) else as_list(held)


def _messages_holding(messages: list[Any], wanted: BlockTest) -> set[int]:
    """This runs over the whole history of every live call, so it is one loop, which adds inner lists to its own."""
    found = set()
    lists = [(index, message.get("content")) for index, message in enumerate(messages) if isinstance(message, dict)]
    for index, values in lists:
        for value in values if isinstance(values, list) else ():
            if not isinstance(value, dict):
                continue
            if wanted(value):
                found.add(index)
            elif value.get("type") in _HOLD_ELSEWHERE:
                lists.append((index, _held_by(value)[1]))
            elif "content" in value and isinstance(value["content"], list):
                lists.append((index, value["content"]))
    return found
