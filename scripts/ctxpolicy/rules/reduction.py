"""Context edits, both kinds of compaction, and threads."""

from ctxpolicy.core.findings import Changes, finding
from ctxpolicy.core.jsonvalue import JsonObject, as_text, dig, is_integer
from ctxpolicy.request.blocks import edits_in, keeps_all_thinking
from ctxpolicy.request.markers import forces_tool
from ctxpolicy.rules.fixes import removing, setting
from ctxpolicy.rules.subject import Findings, Subject

MIN_COMPACTION_TRIGGER = 50_000
_EDITS = "/context_management/edits"


def _edits(subject: Subject) -> list[tuple[str, str, JsonObject]]:
    """Each edit's place, its type without the date, and the edit."""
    listed = enumerate(edits_in(subject.request))
    return [(f"{_EDITS}/{index}", as_text(edit.get("type")).rstrip("_0123456789"), edit) for index, edit in listed]


def edits(subject: Subject) -> Findings:
    found = _edits(subject)
    for place, (path, kind, edit) in enumerate(found):
        trigger, keep = dig(edit, "trigger", "value"), dig(edit, "keep", "value")
        if kind == "compact" and is_integer(trigger) and trigger < MIN_COMPACTION_TRIGGER:
            fix = setting(f"{path}/trigger/value", MIN_COMPACTION_TRIGGER, "use the least trigger", Changes.PROMPT)
            message = f"The least trigger is {MIN_COMPACTION_TRIGGER:,} tokens, not {trigger:,}."
            yield finding("compaction_trigger_too_low", f"{path}/trigger/value", message, fix)
        least = 1 if kind == "clear_thinking" else 0
        if is_integer(keep) and keep < least:
            yield finding("value_out_of_range", f"{path}/keep/value", f"It must be at least {least}.")
        if kind != "clear_thinking":
            continue
        if subject.thinking_mode == "disabled":
            fix = removing(path, Changes.PROMPT, "remove the edit")
            yield finding("context_edit_invalid", path, "Thinking can be cleared only while it is on.", fix)
        elif place and found[0][1] != kind:
            ordered = [edit, *(other for _, _, other in found if other is not edit)]
            fix = setting(_EDITS, ordered, "list it first", Changes.NOTHING)
            yield finding("context_edit_invalid", path, "The edit that clears thinking must come first.", fix)


def summaries(subject: Subject) -> Findings:
    new = [block for block in subject.new_blocks if block.type == "compaction"]
    for block in new:
        if block.value.get("content") == "":
            fix = setting(f"{block.path}/content", None, "use null, which means no summary", Changes.PROMPT)
            yield finding("compaction_block_invalid", f"{block.path}/content", "A summary cannot be empty.", fix)
        if block.is_signed_summary and block.path != "/messages/0/content/0":
            message = "An on-demand summary must be the first block, with what it summarised removed."
            yield finding("compaction_block_invalid", block.path, message)
    opening = subject.blocks_of(0)[:1] if subject.messages else []
    if not any(block.is_signed_summary for block in opening):
        return
    for path, kind, _ in _edits(subject):
        if kind == "compact":
            yield finding("compaction_conflict", path, "Threshold compaction cannot follow an on-demand summary.")
    if subject.get("output_config", "task_budget", "remaining") is not None:
        path = "/output_config/task_budget/remaining"
        fix = removing(path, Changes.PROMPT)
        yield finding("compaction_conflict", path, "`remaining` cannot follow an on-demand summary.", fix)


def on_demand(subject: Subject) -> Findings:
    if not subject.get("compaction"):
        return
    present = {
        "/context_management": subject.get("context_management"),
        "/stop_sequences": subject.get("stop_sequences"),
        subject.output_format[0]: subject.output_format[1],
        "/tool_choice": forces_tool(subject.request),
        "/output_config/task_budget/remaining": subject.get("output_config", "task_budget", "remaining") is not None,
    }
    for path in filter(present.get, present):
        yield finding("compaction_conflict", path, "A request for a summary cannot have this.", removing(path))


def threads(subject: Subject) -> Findings:
    if not subject.get("thread"):
        return
    for name in ("system", "tools"):
        if subject.continues_thread and name in subject.request:
            message = f"The thread already holds `{name}`, so leave the field out, even if null."
            yield finding("thread_conflict", f"/{name}", message, removing(f"/{name}", Changes.PROMPT))
    if subject.get("compaction"):
        yield finding("thread_conflict", "/compaction", "A thread cannot be compacted.")
    for block in subject.new_blocks:
        if block.is_signed_summary:
            yield finding("thread_conflict", block.path, "A thread cannot hold an on-demand summary.")
    for path, kind, edit in _edits(subject):
        if kind != "clear_thinking" or not keeps_all_thinking(edit):
            yield finding("thread_conflict", path, "A thread takes only the edit that keeps all thinking.")


RULES = (edits, summaries, on_demand, threads)
