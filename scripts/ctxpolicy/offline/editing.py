"""What the model reads of a history once the API has made the request's context edits, as its documentation has them.

No function changes its arguments.
"""

from collections.abc import Callable

from ctxpolicy.core.jsonvalue import JsonObject, as_list, dig
from ctxpolicy.policy.observed import edit_of
from ctxpolicy.policy.spelling import CLEAR_THINKING, CLEAR_TOOL_USES, DEFAULT_CLEARING_TRIGGER, DEFAULT_RESULTS_KEPT
from ctxpolicy.request.blocks import THINKING_TYPES

CLEARED = "[cleared]"


def blocks_of(messages: list[JsonObject], *types: str) -> list[JsonObject]:
    return [block for message in messages for block in as_list(message["content"]) if block["type"] in types]


def edited(request: JsonObject, keeps_old_thinking: bool, count: Callable[[JsonObject], int]) -> JsonObject:
    """Everything short of a new summary. `count` gives a request's tokens."""
    messages = _from_last_summary(request["messages"])
    request = request | {"messages": _thinking_cleared(messages, edit_of(request, CLEAR_THINKING), keeps_old_thinking)}
    edit = edit_of(request, CLEAR_TOOL_USES)
    return _results_cleared(request, edit, count) if edit else request


def _from_last_summary(messages: list[JsonObject]) -> list[JsonObject]:
    """A block without content is a compaction that failed, and replaces nothing."""
    for index in reversed(range(len(messages))):
        if any(block.get("content") for block in blocks_of([messages[index]], "compaction")):
            return messages[index:]
    return messages


def _thinking_cleared(messages: list[JsonObject], edit: JsonObject, keeps_old_thinking: bool) -> list[JsonObject]:
    keep = edit.get("keep")
    if "all" in (keep, dig(keep, "type")) or (keep is None and keeps_old_thinking):
        return messages
    # A tool loop is one turn, so a turn starts where the user says something other than a tool's result.
    turn, turns = 0, []
    for message in messages:
        turn += message["role"] == "user" and not blocks_of([message], "tool_result")
        turns.append(turn)
    thinking = sorted({at for at, each in zip(turns, messages, strict=True) if blocks_of([each], *THINKING_TYPES)})
    kept = set(thinking[-(dig(keep, "value") or 1) :])
    return [
        each if at in kept else _rewritten(each, lambda block: None if block["type"] in THINKING_TYPES else block)
        for at, each in zip(turns, messages, strict=True)
    ]


def _results_cleared(request: JsonObject, edit: JsonObject, count: Callable[[JsonObject], int]) -> JsonObject:
    calls, tokens = blocks_of(request["messages"], "tool_use"), count(request)
    trigger = edit.get("trigger") or {"type": "input_tokens", "value": DEFAULT_CLEARING_TRIGGER}
    if (len(calls) if trigger["type"] == "tool_uses" else tokens) <= trigger["value"]:
        return request
    keep = edit["keep"]["value"] if "keep" in edit else DEFAULT_RESULTS_KEPT
    older = calls[: max(0, len(calls) - keep)]
    ids = {call["id"] for call in older if call["name"] not in edit.get("exclude_tools", ())}

    def clear(block: JsonObject) -> JsonObject:
        if block.get("tool_use_id") in ids:
            return block | {"content": CLEARED}
        return block | {"input": {}} if block.get("id") in ids and edit.get("clear_tool_inputs") else block

    cleared = request | {"messages": [_rewritten(message, clear) for message in request["messages"]]}
    return cleared if tokens - count(cleared) >= (dig(edit, "clear_at_least", "value") or 0) else request


def _rewritten(message: JsonObject, change: Callable[[JsonObject], JsonObject | None]) -> JsonObject:
    if not isinstance(message["content"], list):
        return message
    return message | {"content": [block for block in map(change, message["content"]) if block]}
