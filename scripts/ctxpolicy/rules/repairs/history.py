"""Repairs to messages and their blocks."""

from ctxpolicy.core.findings import Changes, Edit, Finding, Fix
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig, pointer_steps
from ctxpolicy.rules.fixes import adding, removing, setting
from ctxpolicy.rules.repairs.site import Repairs, Site, field, outline, parent, text_block


def removes_the_question(site: Site, fix: Fix) -> bool:
    """Without its last user turn a request asks nothing, or asks to go on with the reply before."""
    last = len(site.subject.messages) - 1
    if len(fix.edits) != 1 or site.subject.role(last) != "user" or site.subject.role(last - 1) == "user":
        return False
    edit, message = fix.edits[0], f"/messages/{last}"
    is_only_block = edit.path == f"{message}/content/0" and len(as_list(site.at(parent(edit.path)))) == 1
    return edit.op == "remove" and (edit.path == message or is_only_block)


def unsigned_thinking(site: Site, found: Finding) -> Fix | None:
    if field(found.path) != "signature" or site.holder(found.path).get("type") != "thinking":
        return None
    return removing(parent(found.path), Changes.PROMPT, "remove the unsigned block")


def last_orphan(site: Site, found: Finding) -> Fix | None:
    """A result that is all of the last turn cannot be removed, so it stays as the user's words."""
    if not (found.fix and removes_the_question(site, found.fix)):
        return None
    result = as_object(site.at(found.path))
    blocks = _as_blocks(result.get("content"))
    if not blocks or any(dig(block, "type") not in ("text", "image", "document") for block in blocks):
        return None
    if "cache_control" in result:
        blocks[-1] = blocks[-1] | {"cache_control": result["cache_control"]}
    return setting(parent(found.path), blocks, "send the result as the user's own content", Changes.PROMPT)


def _as_blocks(content: object) -> list[JsonObject]:
    return [text_block(content)] if content and isinstance(content, str) else list(as_list(content))


def unanswered_server_call(site: Site, found: Finding) -> Fix | None:
    return removing(found.path, Changes.PROMPT, "remove the call that never ran")


def empty_error(site: Site, found: Finding) -> Fix | None:
    result = as_object(site.at(found.path))
    has_failed = result.get("is_error") is True or result.get("status") == "failed"
    if not has_failed or result.get("content") not in (None, "", []):
        return None
    return adding(f"{found.path}/content", "The tool failed.", "say that the tool failed", Changes.PROMPT)


def blank_text(site: Site, found: Finding) -> Fix | None:
    value = site.at(found.path)
    if isinstance(value, str) and value.isspace() and outline(found.path) == "/messages/*/content":
        return removing(parent(found.path), Changes.PROMPT, "remove the blank message")
    if as_text(dig(value, "text")).isspace():
        return removing(found.path, Changes.PROMPT, "remove the blank block")
    return None


def broken_character(site: Site, found: Finding) -> Fix | None:
    places = (found.path, f"{found.path}/text", f"{found.path}/content")
    for path in places:
        if isinstance(text := site.at(path), str):
            whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            return setting(path, whole, "replace the half character with U+FFFD", Changes.PROMPT)
    return None


def mixed_citations(site: Site, found: Finding) -> Fix | None:
    kind = dig(site.at(found.path), "type")
    if kind not in ("document", "search_result") or site.subject.output_format[1]:
        return None
    uncited = (each for each in site.nested if each.type == kind and not dig(each.value, "citations", "enabled"))
    edits = tuple(Edit("add", f"{block.path}/citations", {"enabled": True}) for block in uncited)
    return Fix("turn citations on for all", edits, Changes.PROMPT) if edits else None


def misplaced_system(site: Site, found: Finding) -> Fix | None:
    if outline(found.path) != "/messages/*":
        return None
    return site.once(_moving_system, site.once(_run_starts)[int(field(found.path))])


def _run_starts(site: Site) -> list[int]:
    """For each message, where its run of one role begins."""
    starts: list[int] = []
    for index in range(len(site.subject.messages)):
        starts.append(starts[-1] if index and site.subject.role(index) == site.subject.role(index - 1) else index)
    return starts


def _moving_system(site: Site, start: int) -> Fix | None:
    subject, end = site.subject, start
    while subject.role(end) == "system":
        end += 1
    if start == 0 and not subject.continues_thread:
        return _into_system_prompt(site, list(range(end)), "move it to the system parameter")
    behind = end
    while subject.role(behind) == "user":
        behind += 1
    if behind == end:
        return None
    # Of several additions at one place, the last comes to stand first.
    added = (Edit("add", f"/messages/{behind}", subject.messages[index]) for index in reversed(range(start, end)))
    removed = (Edit("remove", f"/messages/{index}") for index in range(start, end))
    return Fix("move the system message behind the user's turn", (*added, *removed), Changes.PROMPT)


def unsupported_system(site: Site, found: Finding) -> Fix | None:
    subject = site.subject
    if outline(found.path) != "/messages/*" or subject.role(int(pointer_steps(found.path)[1])) != "system":
        return None
    indexes = [index for index in range(len(subject.messages)) if subject.role(index) == "system"]
    return _into_system_prompt(site, indexes, "move the system messages to the system parameter")


def _into_system_prompt(site: Site, indexes: list[int], title: str) -> Fix | None:
    subject, system = site.subject, site.request.get("system")
    messages = [subject.messages[index] for index in indexes]
    blocks = [block for message in messages for block in _as_blocks(message.get("content"))]
    are_plain = all(message.keys() == {"role", "content"} for message in messages)
    is_text = blocks and all(dig(block, "type") == "text" for block in blocks)
    can_hold = not subject.continues_thread and isinstance(system, str | list | None)
    if not (are_plain and is_text and can_hold) or len(messages) == len(subject.messages):
        return None
    joined = messages[0]["content"] if len(messages) == 1 and not system else [*_as_blocks(system), *blocks]
    removed = (Edit("remove", f"/messages/{index}") for index in indexes)
    return Fix(title, (*removed, Edit("add", "/system", joined)), Changes.PROMPT)


def refused_edit(site: Site, found: Finding) -> Fix | None:
    if found.fix or outline(found.path) != "/context_management/edits/*":
        return None
    return removing(found.path, Changes.PROMPT, "remove the edit")


REPAIRS: Repairs = (
    ("field_missing", unsigned_thinking),
    ("field_wrong_type", unsigned_thinking),
    ("tool_result_orphaned", last_orphan),
    ("server_call_unanswered", unanswered_server_call),
    ("tool_result_invalid", empty_error),
    ("content_empty", blank_text),
    ("text_not_unicode", broken_character),
    ("citations_conflict", mixed_citations),
    ("system_message_misplaced", misplaced_system),
    ("model_lacks_feature", unsupported_system),
    ("platform_lacks_feature", unsupported_system),
    ("compaction_conflict", refused_edit),
    ("thread_conflict", refused_edit),
)
