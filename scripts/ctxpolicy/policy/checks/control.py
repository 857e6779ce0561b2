"""Continuity, system-role messages and the orchestration mode."""

from ctxpolicy.core.findings import finding
from ctxpolicy.policy.checks.case import BINDING, Case, Results
from ctxpolicy.policy.shape import VERBATIM

_ORCHESTRATION_EFFORT = "xhigh"


def append_only(case: Case) -> Results:
    policy, path = case.policy, "/continuity/append_only"
    if policy["continuity"]["append_only"]:
        return
    if kept := next((name for name in VERBATIM if policy["retention"].get(name)), None):
        yield finding("policy_retention_violated", path, f"an edit of the history may undo retention.{kept}")
    if case.model.get("prefix_check") in BINDING:
        yield finding("policy_history_edited", path, f"{case.model.id} binds thinking to the history before it")
    elif policy["mid_conversation"]["placements"]:
        yield finding("policy_history_edited", path, "system messages must stay as they were sent")
    elif policy["caching"]["mode"] != "off":
        yield finding("policy_history_edited", path, "each edit loses the cache from there on", severity="warning")


def continuity(case: Case) -> Results:
    required = {
        "keep_thinking": "thinking goes back unchanged; to drop old turns of it, set editing.thinking_turns_kept",
        "keep_server_results": "server tool results and their encrypted_content must go back unchanged",
        "full_tool_catalogue": "deferred tools stay out of the context, but never out of the request",
    }
    for name, message in required.items():
        if not case.policy["continuity"].get(name):
            yield finding("policy_continuity_broken", f"/continuity/{name}", message)


def system_messages(case: Case) -> Results:
    stated, path = case.policy["mid_conversation"], "/mid_conversation"
    has_content = bool(stated["content"]) or stated["tool_changes"] or stated["turn_scoped"]
    unsafe = {
        "first": "a system message cannot open the conversation; use the system prompt",
        "in_tool_call": "nothing may come between a tool_use and its tool_result",
        "after_assistant_turn": "only an effort change without content may follow an assistant turn",
    }
    for index, placement in enumerate(stated["placements"]):
        if placement in unsafe and (has_content or placement != "after_assistant_turn"):
            yield finding("policy_system_placement", f"{path}/placements/{index}", unsafe[placement])
    if not stated["placements"] and (has_content or stated["per_message_effort"] or stated["orchestration"]):
        yield finding("policy_system_placement", f"{path}/placements", "system messages are used but have no place")
    for index, author in enumerate(stated["content"]):
        if author != "operator":
            message = f"{author} text would be given the operator's authority"
            yield finding("policy_system_untrusted", f"{path}/content/{index}", message)
    effort_or_tools_only = stated["per_message_effort"] or stated["tool_changes"]
    if stated["placements"] and not stated["content"] and (stated["orchestration"] or not effort_or_tools_only):
        yield finding("policy_system_untrusted", f"{path}/content", "the policy does not say whose text they hold")


def orchestration(case: Case) -> Results:
    stated, path = case.policy["mid_conversation"], "/mid_conversation/orchestration"
    if not (mode := stated["orchestration"]):
        return
    effort = case.policy["request"]["effort"]
    if effort == "default":
        yield finding("policy_effort_not_fixed", "/request/effort", "the mode needs one stated effort")
    elif effort != _ORCHESTRATION_EFFORT:
        message = f"the documented mode runs at {_ORCHESTRATION_EFFORT}, and this one at {effort}"
        yield finding("policy_effort_not_fixed", "/request/effort", message, severity="warning")
    if mode["subagent_effort"] != effort:
        message = f"subagents run at {mode['subagent_effort']} and the main loop at {effort}"
        yield finding("policy_effort_not_fixed", f"{path}/subagent_effort", message)
    if stated["per_message_effort"]:
        yield finding("policy_effort_not_fixed", "/mid_conversation/per_message_effort", "messages change the effort")
    if mode["toggled_by"] != "system_message":
        message = f"switching the mode by {mode['toggled_by']} changes the cached prefix"
        yield finding("policy_mode_toggle", f"{path}/toggled_by", message)


CHECKS = (append_only, continuity, system_messages, orchestration)
