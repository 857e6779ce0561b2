"""Clearing and compaction, and whether they spare what must be kept."""

from ctxpolicy.findings import finding
from ctxpolicy.policy.checks.case import Case, Results
from ctxpolicy.policy.shape import Retention


def results_to_keep(retention: Retention) -> int:
    """Every other recent message can be a tool result."""
    return max(retention["tool_results"], (retention["recent_messages"] + 1) // 2)


def clearing(case: Case) -> Results:
    policy, path = case.policy, "/editing/tool_results"
    if not (edit := policy["editing"]["tool_results"]):
        return
    if policy["caching"]["mode"] != "off" and edit["clear_at_least"] == 0:
        message = "each clearing rewrites the cache, so it needs a minimum amount to clear"
        yield finding("policy_clearing_threshold", f"{path}/clear_at_least", message)
    if edit["saved_to_memory"] and not any(t["type"].startswith("memory_") for t in policy["request"]["typed_tools"]):
        yield finding("policy_memory_handoff", f"{path}/saved_to_memory", "request.typed_tools has no memory tool")
    if exposed := [name for name in policy["retention"]["tools"] if name not in edit["exclude_tools"]]:
        message = f"results of {', '.join(exposed)} must stay verbatim but would be cleared"
        yield finding("policy_retention_violated", f"{path}/exclude_tools", message)
    if edit["keep"] < (needed := results_to_keep(policy["retention"])):
        message = f"{edit['keep']:,} tool results are kept, and retention needs {needed:,}"
        yield finding("policy_retention_violated", f"{path}/keep", message)
    if policy["compaction"] and edit["trigger_tokens"] >= policy["compaction"]["trigger_tokens"]:
        message = "compaction starts first, so clearing has nothing left to clear"
        yield finding("policy_trigger_unreachable", f"{path}/trigger_tokens", message, severity="warning")


def triggers(case: Case) -> Results:
    stated = {"/editing/tool_results": case.policy["editing"]["tool_results"], "/compaction": case.policy["compaction"]}
    for path, section in stated.items():
        if section and case.ledger._replace(occupancy=section["trigger_tokens"]).fits is False:
            message = f"with reserve and margin, the window is full before {section['trigger_tokens']:,} tokens"
            yield finding("policy_trigger_unreachable", f"{path}/trigger_tokens", message)


def thinking(case: Case) -> Results:
    needed, kept = case.policy["retention"]["thinking_turns"], case.policy["editing"]["thinking_turns_kept"]
    if kept is not None and kept < needed:
        message = f"{kept:,} thinking turns are kept, and retention needs {needed:,}"
        yield finding("policy_retention_violated", "/editing/thinking_turns_kept", message)
    if kept is None and needed > 1:
        if not case.model.is_verified("keeps_old_thinking"):
            yield case.model_gap("/retention/thinking_turns", "whether it keeps earlier thinking")
        elif not case.model.get("keeps_old_thinking"):
            message = f"{case.model.id} strips the thinking of earlier turns unless thinking_turns_kept is set"
            yield finding("policy_thinking_not_kept", "/retention/thinking_turns", message)


def compaction(case: Case) -> Results:
    if not (summary := case.policy["compaction"]):
        return
    on_demand = summary["kind"] == "on_demand"
    if summary["block"] == "dropped":
        yield finding("policy_compaction_block_lost", "/compaction/block", "later requests must carry the block")
    elif on_demand and summary["block"] != "first":
        yield finding("policy_compaction_block_lost", "/compaction/block", "an on-demand block must come first")
    if summary["stream"] != (stream := "block_start" if on_demand else "single_delta"):
        message = f"a stream carries this kind of summary as {stream}"
        yield finding("policy_compaction_block_lost", "/compaction/stream", message)
    if (on_demand or summary["pause"]) and not summary["handles_stop_reason"]:
        message = "the response will stop with reason compaction and no answer"
        yield finding("policy_compaction_stop", "/compaction/handles_stop_reason", message)
    if on_demand and summary["pause"]:
        yield finding("policy_compaction_stop", "/compaction/pause", "only threshold compaction can pause")
    if summary["cost_from"] != "iterations":
        yield finding("policy_compaction_usage", "/compaction/cost_from", "top-level usage leaves the summary out")
    if summary["occupancy_from"] != "last_message":
        message = "the sum of the iterations is the bill; the last message entry is the occupancy"
        yield finding("policy_compaction_usage", "/compaction/occupancy_from", message)
    if case.policy["bounds"]["compactions"] == 0:
        yield finding("policy_trigger_unreachable", "/bounds/compactions", "compaction is set up but never allowed")


def summarised(case: Case) -> Results:
    """A summary replaces everything, unless the application gets the chance to put recent turns back."""
    retention, messages = case.policy["retention"], case.policy["mid_conversation"]
    if not (summary := case.policy["compaction"]):
        return
    threshold = summary["kind"] == "threshold"
    lost = ["tools"] if retention["tools"] else []
    if threshold and not summary["pause"]:
        lost += [name for name in ("tool_results", "recent_messages") if retention.get(name)]
    if threshold and retention["thinking_turns"] and (not summary["pause"] or case.binds_thinking):
        lost.append("thinking_turns")
    for name in lost:
        message = f"retention.{name} must stay verbatim, and this compaction would replace it with a summary"
        if name in ("tool_results", "recent_messages"):
            message += "; set compaction.pause, and put the recent turns back after the block"
        yield finding("policy_retention_violated", f"/retention/{name}", message)
    if retention["operator_messages"] and messages["content"] and not messages["resent_after_compaction"]:
        message = "a summary drops the instructions of system messages"
        yield finding("policy_retention_violated", "/mid_conversation/resent_after_compaction", message)


def zero_data_retention(case: Case) -> Results:
    if not case.policy["retention"]["zero_data_retention"]:
        return
    if case.model.get("needs_retention"):
        yield finding("policy_retention_violated", "/target/model", f"{case.model.id} needs 30-day data retention")
    if case.policy["request"]["thread"]:
        yield finding(
            "policy_retention_violated", "/request/thread", "threads are not eligible for zero data retention"
        )


CHECKS = (clearing, triggers, thinking, compaction, summarised, zero_data_retention)
