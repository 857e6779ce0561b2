"""Where a system-role message may stand, and what it may hold."""

from ctxpolicy.core.findings import Changes, Edit, Fix, finding
from ctxpolicy.request.markers import is_turn_scoped
from ctxpolicy.rules.subject import Findings, Subject


def placement(subject: Subject) -> Findings:
    before = after = -1
    for index, message in subject.new_messages:
        if message.get("role") != "system" or not message.get("content"):
            continue
        # Adjacent system messages are judged as a group.
        if index >= after:
            before, after = index - 1, index + 1
            while subject.role(before) == "system":
                before -= 1
            while subject.role(after) == "system":
                after += 1
        if fault := _misplaced(subject, index, before, after):
            yield finding("system_message_misplaced", f"/messages/{index}", fault, _to_system_prompt(subject, index))


def _misplaced(subject: Subject, index: int, before: int, after: int) -> str | None:
    if before < 0 and not subject.continues_thread:
        return "A system message cannot come first; use the `system` parameter."
    if subject.role(before) == "assistant":
        last = [block.type for block in subject.blocks_of(before)[-1:]]
        if not last or not last[0].endswith(("_tool_result", "compaction")):
            return "A system message must follow a user turn, or a server tool's result."
        if any(block.type != "text" for block in subject.blocks_of(index)) and last[0] != "compaction":
            return "A tool change cannot follow a paused turn."
    if subject.role(after) == "user":
        return "A system message must be last, or be followed by the assistant."
    return None


def _to_system_prompt(subject: Subject, index: int) -> Fix | None:
    message = subject.messages[index]
    if index or subject.get("system") or set(message) != {"role", "content"}:
        return None
    edits = (Edit("remove", "/messages/0"), Edit("add", "/system", message["content"]))
    return Fix("move it to the system parameter", edits, Changes.PROMPT)


def contents(subject: Subject) -> Findings:
    for index, message in subject.new_messages:
        if message.get("role") != "system":
            continue
        path = f"/messages/{index}"
        if message.get("content") is None and not message.get("output_config"):
            yield finding("system_message_invalid", path, "A system message needs content or an effort.")
        elif is_turn_scoped(message) and message.get("output_config"):
            yield finding("system_message_invalid", path, "A turn-scoped message cannot set the effort.")
        elif is_turn_scoped(message) and any(block.type != "text" for block in subject.blocks_of(index)):
            yield finding("system_message_invalid", path, "A turn-scoped message can hold only text.")


RULES = (placement, contents)
