"""Context edits on a request: those that the user asked for, and the request's own made to spare what must be kept.

No function changes its arguments.
"""

from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_list, as_object, as_text, dig, is_integer
from ctxpolicy.facts import Model
from ctxpolicy.policy.shape import Retention
from ctxpolicy.policy.spelling import CLEAR_THINKING, CLEAR_TOOL_USES, COMPACT, DEFAULT_RESULTS_KEPT, results_to_keep
from ctxpolicy.request.blocks import blocks_at, edits_in, keeps_all_thinking


def why_not_added(edit: JsonObject, request: JsonObject, model: Model, drops_summaries: bool) -> str | None:
    """What keeps one of the policy's edits off this request. `drops_summaries` is true of a caller that would."""
    thinking = dig(request, "thinking", "type") or model.get("thinking_default")
    opening = blocks_at(request["messages"], 0) if as_list(request.get("messages")) else ()
    has_summary = any(block.is_signed_summary for block in opening)
    obstacles = {
        "a message thread takes no edits; give the tool runner thread=False": request.get("thread"),
        "a call for a summary takes no edits": request.get("compaction"),
        "thinking is off": edit["type"] == CLEAR_THINKING and thinking in (None, "disabled"),
        "the history opens with an on-demand summary": edit["type"] == COMPACT and has_summary,
        "`client.messages.stream` would drop the summary; use `client.beta.messages.stream`": (
            edit["type"] == COMPACT and drops_summaries
        ),
    }
    return next((name for name, present in obstacles.items() if present), None)


def with_edits(request: JsonObject, edits: list[JsonObject]) -> JsonObject:
    """Where the request has an edit of the same type, it takes the policy's thresholds and keeps all that it kept."""
    if not edits:
        return request
    own = {as_text(edit.get("type")): edit for edit in edits_in(request)}
    for edit in edits:
        own[edit["type"]] = _laid_over(own[edit["type"]], edit) if edit["type"] in own else edit
    # The API wants thinking cleared first.
    return _having(request, sorted(own.values(), key=lambda edit: edit.get("type") != CLEAR_THINKING))


def sparing(request: JsonObject, retention: Retention) -> JsonObject:
    """The same request, unless one of its edits would clear something that must stay."""
    own = edits_in(request)
    least_kept = {CLEAR_TOOL_USES: results_to_keep(retention), CLEAR_THINKING: retention["thinking_turns"]}
    spared = [_keeping(edit, least_kept.get(as_text(edit.get("type")), 0), retention["tools"]) for edit in own]
    return request if spared == own else _having(request, spared)


def _laid_over(own: JsonObject, edit: JsonObject) -> JsonObject:
    thresholds = {name: edit[name] for name in ("trigger", "clear_at_least", "pause_after_compaction") if name in edit}
    return _keeping(own | thresholds, as_count(dig(edit, "keep", "value")), edit.get("exclude_tools", []))


def _keeping(edit: JsonObject, least: int, tools: list[str]) -> JsonObject:
    """The edit, widened to keep at least this many tool uses or thinking turns, and the results of these tools."""
    kept = dig(edit, "keep", "value")
    if edit.get("type") == CLEAR_THINKING:
        if not keeps_all_thinking(edit) and as_count(kept) < least:
            return edit | {"keep": {"type": "thinking_turns", "value": least}}
    elif edit.get("type") == CLEAR_TOOL_USES:
        if (kept if is_integer(kept) else DEFAULT_RESULTS_KEPT) < least:
            edit = edit | {"keep": {"type": "tool_uses", "value": least}}
        excluded = as_list(edit.get("exclude_tools"))
        if exposed := [name for name in tools if name not in excluded]:
            return edit | {"exclude_tools": excluded + exposed}
    return edit


def _having(request: JsonObject, edits: list[JsonObject]) -> JsonObject:
    return request | {"context_management": as_object(request.get("context_management")) | {"edits": edits}}
