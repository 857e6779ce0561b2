"""Where a request's cache markers are: the explicit ones, the automatic one, and what cannot carry either."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxpolicy.core.exchange import SERVER_CALLS
from ctxpolicy.core.findings import Edit
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.request.blocks import (
    BILLING_HEADER,
    THINKING_TYPES,
    Block,
    blocks_around,
    blocks_at,
    inner_blocks,
    role_at,
    static_blocks,
)

MAX_MARKERS = 4
TTL_5M = 300
TTL_1H = 3600
# A fingerprint has no messages or tokens, so its settings say under this name what `continues_turn` found.
UNFINISHED_TURN = "unfinished_turn"


class Marker(NamedTuple):
    """`path` names the `cache_control` object, and `block` the block that the cached prefix ends with."""

    path: str
    ttl: int
    block: Block
    automatic: bool = False


def marker_ttl(holder: JsonObject) -> int:
    """The lifetime in seconds that a block or a request asks for, or 0 if it has no marker."""
    control = holder.get("cache_control")
    if not isinstance(control, dict):
        return 0
    return TTL_1H if control.get("ttl") == "1h" else TTL_5M


def is_turn_scoped(message: JsonObject) -> bool:
    return message.get("clear_at") == "next_user_message"


def why_unmarkable(block: JsonObject, message: JsonObject | None = None) -> str | None:
    """`thinking`, `empty_text`, `deferred_tool` or `turn_scoped`; None for a block that can carry a marker."""
    kind = block.get("type")
    if kind in THINKING_TYPES:
        return "thinking"
    if kind == "text" and not block.get("text"):
        return "empty_text"
    if block.get("defer_loading") is True:
        return "deferred_tool"
    return "turn_scoped" if message and is_turn_scoped(message) else None


def forces_tool(request: JsonObject) -> bool:
    return dig(request, "tool_choice", "type") in ("any", "tool")


def why_reply_needed(request: JsonObject) -> str | None:
    """What makes the API refuse this request with `max_tokens: 0`, or None if nothing does."""
    obstacles = {
        "a thinking budget": dig(request, "thinking", "type") == "enabled",
        "structured output": dig(request, "output_config", "format") or request.get("output_format"),
        "a forced tool choice": forces_tool(request),
    }
    return next((name for name, present in obstacles.items() if present), None)


def why_not_warmable(request: JsonObject) -> str | None:
    """What keeps this request from being repeated with `max_tokens: 0`: the API would refuse it, or act on it again."""
    obstacles = {
        "a message thread": request.get("thread"),
        "a call for a summary": request.get("compaction"),
        "an unfinished turn": request.get(UNFINISHED_TURN) or continues_turn(request),
    }
    return why_reply_needed(request) or next((name for name, present in obstacles.items() if present), None)


def continuation_token(request: JsonObject) -> str:
    """The resumption or credit token with which a request takes up a stopped one. Empty if it has none."""
    credit = request.get("fallback_credit_token")
    return as_text(dig(request, "resumption", "token")) or as_text(dig(credit, "token")) or as_text(credit)


def continues_turn(request: JsonObject) -> bool:
    """Whether the server has work to take up, such as a tool call, before the model writes a token."""
    if continuation_token(request):
        return True
    reply = list(_last_reply(as_list(request.get("messages"))))
    answered = {as_text(block.value.get("tool_use_id")) for block in reply}
    for block in reply:
        if block.type in SERVER_CALLS and as_text(block.value.get("id")) not in answered:
            return True
        # The results of these calls wake the code that made them.
        if block.type == "tool_use" and dig(block.value, "caller", "type") not in (None, "direct"):
            return True
    return False


def _last_reply(messages: list[object]) -> Iterator[Block]:
    """The blocks of the latest assistant turn, which may be several messages in a row."""
    index = len(messages) - 1
    while index >= 0 and role_at(messages, index) != "assistant":
        index -= 1
    while role_at(messages, index) == "assistant":
        yield from blocks_at(messages, index)
        index -= 1


def explicit_markers(request: JsonObject) -> list[Marker]:
    """Every marker on a block, in prompt order. Each takes a slot, even where it is not allowed."""
    return [
        Marker(f"{holder.path}/cache_control", ttl, block)
        for block, holder in _blocks_with_control(request)
        if (ttl := marker_ttl(holder.value))
    ]


def marker_removals(request: JsonObject) -> list[Edit]:
    """The edits that take out every `cache_control`, even one that is null."""
    paths = ["", *(holder.path for _, holder in _blocks_with_control(request))]
    return [Edit("remove", f"{path}/cache_control") for path in paths]


def marker_addition(block: Block, control: JsonObject) -> Edit:
    if block.is_plain_string:
        return Edit("replace", block.path, [block.value | {"cache_control": control}])
    return Edit("add", f"{block.path}/cache_control", control)


def _blocks_with_control(request: JsonObject) -> Iterator[tuple[Block, Block]]:
    """Each block that has the field, beside the outermost block that it is part of. They come as they end."""
    for block in (*static_blocks(request), *blocks_around(request, lambda value: "cache_control" in value)):
        waiting, last_first = [block], []
        while waiting:
            last_first.append(waiting.pop())
            waiting += inner_blocks(last_first[-1])
        yield from ((block, holder) for holder in reversed(last_first) if "cache_control" in holder.value)


def automatic_marker(request: JsonObject) -> Marker | None:
    """Where top-level `cache_control` lands: the last block that can carry a marker."""
    ttl = marker_ttl(request)
    block = next(markable_blocks_from_end(request), None) if ttl else None
    return block and Marker("/cache_control", ttl, block, automatic=True)


def resolve_markers(request: JsonObject) -> list[Marker]:
    """All markers that take a slot. The automatic one takes none on a block already marked with its lifetime."""
    markers = explicit_markers(request)
    automatic = automatic_marker(request)
    taken = {(marker.block.path, marker.ttl) for marker in markers}
    if automatic and (automatic.block.path, automatic.ttl) not in taken:
        markers.append(automatic)
    return markers


def markable_blocks_at(messages: list[object], index: int) -> list[Block]:
    message = as_object(messages[index])
    return [block for block in blocks_at(messages, index) if not why_unmarkable(block.value, message)]


def markable_static_blocks(request: JsonObject) -> list[Block]:
    """Without the billing header, since a marker there would leave the prompt with it."""
    return [
        block
        for block in static_blocks(request)
        if not why_unmarkable(block.value) and not as_text(block.value.get("text")).startswith(BILLING_HEADER)
    ]


def markable_blocks_from_end(request: JsonObject) -> Iterator[Block]:
    messages = as_list(request.get("messages"))
    for index in reversed(range(len(messages))):
        yield from reversed(markable_blocks_at(messages, index))
    yield from reversed(markable_static_blocks(request))


def has_unknown_marker_fields(request: JsonObject) -> bool:
    """Whether a marker on the tools or the system prompt says more than its lifetime, as Claude Code's `scope` does."""
    blocks = (*as_list(request.get("tools")), *as_list(request.get("system")))
    return any(as_object(dig(block, "cache_control")).keys() - {"type", "ttl"} for block in blocks)
