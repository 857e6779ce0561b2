"""Clearing and compaction, and whether they spare what must be kept."""

from ctxpolicy.core.findings import finding
from ctxpolicy.facts import Model
from ctxpolicy.policy.checks.case import BINDING, Case, Results
from ctxpolicy.policy.shape import Compaction, Retention
from ctxpolicy.policy.spelling import results_to_keep
from ctxpolicy.policy.stated import is_stated
from ctxpolicy.policy.strategy import has_tool

# A clearing rewrites the cache from the oldest result on. Fewer tokens than this cannot pay for that.
_LEAST_CLEARED = 1000


def lost_to_summary(retention: Retention, summary: Compaction, model: Model) -> list[str]:
    """A summary replaces everything, unless the application gets the chance to put recent turns back."""
    lost = ["tools"]
    if summary["kind"] == "threshold" and not summary["pause"]:
        lost += ["tool_results", "recent_messages", "thinking_turns"]
    elif summary["kind"] == "threshold" and model.get("prefix_check") in BINDING:
        lost.append("thinking_turns")
    return [name for name in lost if retention.get(name)]


def clearing(case: Case) -> Results:
    policy, path = case.policy, "/editing/tool_results"
    if not (edit := policy["editing"]["tool_results"]):
        return
    if edit["saved_to_memory"] and not has_tool(policy, ("memory_",)):
        yield finding("policy_memory_handoff", f"{path}/saved_to_memory", "request.typed_tools has no memory tool")
    if policy["compaction"] and edit["trigger_tokens"] >= policy["compaction"]["trigger_tokens"]:
        message = "compaction starts first, so clearing has nothing left to clear"
        yield finding("policy_trigger_unreachable", f"{path}/trigger_tokens", message, severity="warning")
    # An edit that the application sends by itself is not judged, because the guard makes it spare what must stay.
    if is_stated(policy, path):
        if exposed := [name for name in policy["retention"]["tools"] if name not in edit["exclude_tools"]]:
            message = f"results of {', '.join(exposed)} must stay verbatim but would be cleared"
            yield finding("policy_retention_violated", f"{path}/exclude_tools", message)
        if edit["keep"] < (needed := results_to_keep(policy["retention"])):
            message = f"{edit['keep']:,} tool results are kept, and retention needs {needed:,}"
            yield finding("policy_retention_violated", f"{path}/keep", message)
    least, least_path = edit["clear_at_least"], f"{path}/clear_at_least"
    if policy["caching"]["mode"] != "off" and least < _LEAST_CLEARED:
        message = f"each clearing rewrites the cache, so it must clear at least {_LEAST_CLEARED:,} tokens"
        yield finding("policy_clearing_threshold", least_path, message, severity=case.severity_at(least_path))
    if case.ledger._replace(occupancy=least).fits is False:
        message = f"with reserve and margin, the window never holds {least:,} tokens to clear"
        yield finding("policy_trigger_unreachable", least_path, message, severity=case.severity_at(least_path))


def triggers(case: Case) -> Results:
    stated = {"/editing/tool_results": case.policy["editing"]["tool_results"], "/compaction": case.policy["compaction"]}
    for path, section in stated.items():
        if section and case.ledger._replace(occupancy=section["trigger_tokens"]).fits is False:
            message = f"with reserve and margin, the window is full before {section['trigger_tokens']:,} tokens"
            severity = case.severity_at(path)
            yield finding("policy_trigger_unreachable", f"{path}/trigger_tokens", message, severity=severity)


def thinking(case: Case) -> Results:
    needed, kept = case.policy["retention"]["thinking_turns"], case.policy["editing"]["thinking_turns_kept"]
    if kept is not None and kept < needed and is_stated(case.policy, "/editing/thinking_turns_kept"):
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
    retention, messages = case.policy["retention"], case.policy["mid_conversation"]
    if not (summary := case.policy["compaction"]):
        return
    for name in lost_to_summary(retention, summary, case.model):
        message = f"retention.{name} must stay verbatim, and this compaction would replace it with a summary"
        if name in ("tool_results", "recent_messages"):
            message += "; set compaction.pause, and put the recent turns back after the block"
        yield finding("policy_retention_violated", f"/retention/{name}", message)
    if retention["operator_messages"] and messages["content"] and not messages["resent_after_compaction"]:
        message = "a summary drops the instructions of system messages"
        yield finding("policy_retention_violated", "/mid_conversation/resent_after_compaction", message)


CHECKS = (clearing, triggers, thinking, compaction, summarised)
