"""A policy's reduction settings as the API spells them."""

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy.shape import Policy, Retention

CLEAR_THINKING = "clear_thinking_20251015"
CLEAR_TOOL_USES = "clear_tool_uses_20250919"
COMPACT = "compact_20260112"
EDIT_PATHS = {
    CLEAR_THINKING: "/editing/thinking_turns_kept",
    CLEAR_TOOL_USES: "/editing/tool_results",
    COMPACT: "/compaction",
}
# What the API uses where an edit leaves a setting out.
DEFAULT_CLEARING_TRIGGER = 100_000
DEFAULT_RESULTS_KEPT = 3
DEFAULT_COMPACTION_TRIGGER = 150_000


def context_edits(policy: Policy) -> list[JsonObject]:
    """The value of `context_management.edits`. The API wants thinking cleared first."""
    edits: list[JsonObject] = []
    if turns := policy["editing"]["thinking_turns_kept"]:
        edits.append({"type": CLEAR_THINKING, "keep": {"type": "thinking_turns", "value": turns}})
    if clearing := policy["editing"]["tool_results"]:
        edit: JsonObject = {
            "type": CLEAR_TOOL_USES,
            "trigger": _input_tokens(clearing["trigger_tokens"]),
            "keep": {"type": "tool_uses", "value": clearing["keep"]},
        }
        optional = {
            "clear_at_least": clearing["clear_at_least"] and _input_tokens(clearing["clear_at_least"]),
            "exclude_tools": list(clearing["exclude_tools"]),
            "clear_tool_inputs": clearing["clear_inputs"],
        }
        edits.append(edit | {name: value for name, value in optional.items() if value})
    if (compaction := policy["compaction"]) and compaction["kind"] == "threshold":
        pause = {"pause_after_compaction": True} if compaction["pause"] else {}
        edits.append({"type": COMPACT, "trigger": _input_tokens(compaction["trigger_tokens"]), **pause})
    return edits


def results_to_keep(retention: Retention) -> int:
    """Every other recent message can be a tool result."""
    return max(retention["tool_results"], (retention["recent_messages"] + 1) // 2)


def _input_tokens(count: int) -> JsonObject:
    return {"type": "input_tokens", "value": count}
