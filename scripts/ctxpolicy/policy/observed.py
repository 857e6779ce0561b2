"""The sections of a policy that one request shows. The request may be any JSON; odd values read as defaults."""

from typing import Any, get_args

from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_list, as_object, as_text, dig, is_integer
from ctxpolicy.policy.shape import (
    Compaction,
    Diagnostics,
    Editing,
    Effort,
    MidConversation,
    Placement,
    Qualifier,
    Request,
    Thinking,
    ToolChoice,
    ToolResultClearing,
    TypedTool,
)
from ctxpolicy.policy.spelling import (
    CLEAR_THINKING,
    CLEAR_TOOL_USES,
    COMPACT,
    DEFAULT_CLEARING_TRIGGER,
    DEFAULT_COMPACTION_TRIGGER,
    DEFAULT_RESULTS_KEPT,
)
from ctxpolicy.request.blocks import Block, content_blocks, edits_in, find_blocks, message_blocks
from ctxpolicy.request.markers import is_turn_scoped
from ctxpolicy.tokens.media import pdf_pages

_UNTYPED = ("", "custom", "mcp_toolset")


def settings(request: JsonObject) -> Request:
    """`max_tokens` is 0 where the request has none."""
    tools = [as_object(tool) for tool in as_list(request.get("tools"))]
    return {
        "max_tokens": as_count(request.get("max_tokens")),
        "thinking": _one_of(dig(request, "thinking", "type"), Thinking),
        "thinking_budget": as_count(dig(request, "thinking", "budget_tokens")),
        "effort": _one_of(dig(request, "output_config", "effort"), Effort),
        "tool_choice": _one_of(dig(request, "tool_choice", "type"), ToolChoice),
        "structured_output": bool(dig(request, "output_config", "format") or request.get("output_format")),
        "thread": bool(request.get("thread")),
        "typed_tools": [_typed(tool) for tool in tools if as_text(tool.get("type")) not in _UNTYPED],
        "deferred_tools": any(tool.get("defer_loading") is True for tool in tools),
        "media_items": sum(map(_media_items, _media(request))),
    }


def _one_of(value: object, choices: object) -> Any:
    return value if value in get_args(choices) else get_args(choices)[0]


def _typed(tool: JsonObject) -> TypedTool:
    direct_only = tool.get("allowed_callers") == ["direct"]
    return {"type": tool["type"], "name": as_text(tool.get("name")), "direct_only": direct_only}


def _media(request: JsonObject) -> list[Block]:
    return find_blocks(request, lambda value: value.get("type") in ("image", "document"))


def _media_items(block: Block) -> int:
    source = as_object(block.value.get("source"))
    if block.type == "image" or source.get("type") in ("url", "file"):
        return 1
    return (pdf_pages(as_text(source.get("data"))) or 1) if source.get("type") == "base64" else 0


def has_remote_media(request: JsonObject) -> bool:
    return any(dig(block.value, "source", "type") in ("url", "file") for block in _media(request))


def diagnostics(enabled: bool) -> Diagnostics:
    qualifiers = list(get_args(Qualifier)) if enabled else []
    return {"enabled": enabled, "hit_evidence": ["cache_read_tokens"], "qualifiers": qualifiers}


def editing(request: JsonObject) -> Editing:
    clearing, thinking = edit_of(request, CLEAR_TOOL_USES), edit_of(request, CLEAR_THINKING)
    return {
        "tool_results": _clearing(clearing) if clearing else None,
        "thinking_turns_kept": as_count(dig(thinking, "keep", "value")) or None,
    }


def _clearing(edit: JsonObject) -> ToolResultClearing:
    keep = dig(edit, "keep", "value")
    return {
        "trigger_tokens": _trigger(edit) or DEFAULT_CLEARING_TRIGGER,
        "keep": as_count(keep) if is_integer(keep) else DEFAULT_RESULTS_KEPT,
        "clear_at_least": as_count(dig(edit, "clear_at_least", "value")),
        "exclude_tools": [name for name in as_list(edit.get("exclude_tools")) if as_text(name)],
        "clear_inputs": bool(edit.get("clear_tool_inputs")),
        "saved_to_memory": False,
    }


def compaction(request: JsonObject) -> Compaction | None:
    """The request shows the kind. The rest is how a client must handle that kind."""
    edit = edit_of(request, COMPACT)
    signed = any(block.is_signed_summary for block in message_blocks(request))
    if not (edit or signed or request.get("compaction")):
        return None
    return compaction_of(compaction_trigger(edit), bool(edit), edit.get("pause_after_compaction") is True)


def compaction_trigger(edit: JsonObject) -> int:
    return _trigger(edit) or DEFAULT_COMPACTION_TRIGGER


def compaction_of(trigger: int, by_threshold: bool = True, pause: bool = False) -> Compaction:
    return {
        "kind": "threshold" if by_threshold else "on_demand",
        "trigger_tokens": trigger,
        "pause": pause,
        "block": "appended" if by_threshold else "first",
        "handles_stop_reason": True,
        "stream": "single_delta" if by_threshold else "block_start",
        "cost_from": "iterations",
        "occupancy_from": "last_message",
    }


def edit_of(request: JsonObject, kind: str) -> JsonObject:
    return next((edit for edit in edits_in(request) if edit.get("type") == kind), {})


def _trigger(edit: JsonObject) -> int:
    return as_count(dig(edit, "trigger", "value")) if dig(edit, "trigger", "type") == "input_tokens" else 0


def mid_conversation(request: JsonObject) -> MidConversation:
    placements: dict[Placement, None] = {}
    system: list[JsonObject] = []
    previous: JsonObject | None = None
    for message in map(as_object, as_list(request.get("messages"))):
        if message.get("role") != "system":
            previous = message
            continue
        system.append(message)
        # A bare effort change is legal after any turn, so where it sits says nothing about the others.
        placements[_placement(previous) if message.get("content") or not previous else "after_user_turn"] = None
    types = {kind for message in system for kind in _block_types(message)}
    return {
        "placements": list(placements),
        "content": ["operator"] if "text" in types else [],
        "resent_after_compaction": True,
        "per_message_effort": any(dig(message, "output_config", "effort") for message in system),
        "tool_changes": bool(types & {"tool_addition", "tool_removal"}),
        "turn_scoped": any(map(is_turn_scoped, system)),
        "orchestration": None,
    }


def _placement(previous: JsonObject | None) -> Placement:
    if previous is None:
        return "first"
    types = _block_types(previous)
    if previous.get("role") == "user":
        return "after_tool_results" if "tool_result" in types else "after_user_turn"
    if "tool_use" in types:
        return "in_tool_call"
    return "after_server_tool_result" if types and types[-1].endswith("_tool_result") else "after_assistant_turn"


def _block_types(message: JsonObject) -> list[str]:
    return [block.type for block in content_blocks(message.get("content"), "messages", "")]
