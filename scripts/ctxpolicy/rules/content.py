"""Messages and their blocks, each taken alone."""

import re

from ctxpolicy.core.findings import Changes, Finding, Severity, finding
from ctxpolicy.core.jsonvalue import as_list, as_text, dig
from ctxpolicy.request.blocks import Block, inner_blocks, system_blocks
from ctxpolicy.rules.fixes import removing
from ctxpolicy.rules.subject import Findings, Subject

MAX_MESSAGES = 100_000
MAX_CALL_NAME = 200
_REFUSED_FROM = {
    "user": ("tool_use", "thinking", "redacted_thinking", "server_tool_use"),
    "assistant": ("tool_result", "image", "search_result"),
}
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def messages(subject: Subject) -> Findings:
    count = len(subject.messages)
    if subject.get("messages") == [] and not subject.continues_thread:
        yield finding("content_empty", "/messages", "A request needs at least one message.")
    if count > MAX_MESSAGES:
        yield finding("request_too_large", "/messages", f"{count:,} messages; the limit is {MAX_MESSAGES:,}.")
    for index, message in subject.new_messages:
        role, path = message.get("role"), f"/messages/{index}"
        may_be_empty = (role == "assistant" and index == count - 1) or (role == "system" and "output_config" in message)
        if message.get("content") in ("", []) and not may_be_empty:
            fix = removing(path, Changes.PROMPT, "remove the empty message") if count > 1 else None
            # Sources disagree on an empty reply in mid-history.
            severity: Severity | None = "warning" if role == "assistant" else None
            why = "Only a final assistant message is sure to be taken empty."
            yield finding("content_empty", f"{path}/content", why, fix, severity)


def texts(subject: Subject) -> Findings:
    system = [] if subject.judged.static else list(system_blocks(subject.request))
    for block in system + subject.new_blocks:
        text = block.value.get("text")
        if block.type != "text" or not isinstance(text, str):
            continue
        if not text and not block.is_plain_string:
            yield _empty_text(block)
        elif text.isspace() and _is_alone(subject, block):
            yield finding("content_empty", block.path, "Text must hold more than whitespace.")
    for block in system + subject.new_nested_blocks:
        text = as_text(block.value.get("text") or block.value.get("content"))
        if not text.isascii() and _LONE_SURROGATE.search(text):
            yield finding("text_not_unicode", block.path, "The text holds half of a surrogate pair.")


def _empty_text(block: Block) -> Finding:
    changes = Changes.CACHING if block.value.get("cache_control") else Changes.NOTHING
    fix = removing(block.path, changes, "remove the empty block")
    return finding("content_empty", block.path, "A text block cannot be empty.", fix)


def _is_alone(subject: Subject, block: Block) -> bool:
    """Replies with citations hold blocks of whitespace, which the API takes back."""
    return block.role == "user" or (block.role == "assistant" and len(subject.blocks_of(block.message_index)) == 1)


def roles(subject: Subject) -> Findings:
    refuses_documents = subject.version.get("assistant_documents") is False
    for block in subject.new_blocks:
        if block.type in _REFUSED_FROM.get(block.role, ()):
            message = f"A `{block.type}` block cannot be in a {block.role} message."
            yield finding("block_wrong_role", block.path, message)
        elif block.type == "document" and block.role == "assistant" and refuses_documents:
            yield finding("block_wrong_role", block.path, "This API version takes no document from the assistant.")
        elif block.type == "thinking" and block.value.get("signature") == "":
            fix = removing(block.path, Changes.PROMPT, "remove the unsigned block")
            yield finding("thinking_unsigned", f"{block.path}/signature", "The thinking block has no signature.", fix)


def call_names(subject: Subject) -> Findings:
    """The model may call a tool by any name, so the history allows more than a definition does."""
    for block in subject.new_blocks:
        name = block.value.get("name")
        if block.type == "tool_use" and isinstance(name, str) and not 0 < len(name) <= MAX_CALL_NAME:
            message = f"A call's name must be 1 to {MAX_CALL_NAME} characters."
            yield finding("value_out_of_range", f"{block.path}/name", message)


def results(subject: Subject) -> Findings:
    for block in subject.new_blocks:
        if block.type != "tool_result":
            continue
        value, inner = block.value, inner_blocks(block)
        kinds = {each.type for each in inner}
        faults = {
            "`status` and `is_error` exclude each other.": value.get("status") and value.get("is_error") is not None,
            "An error result needs content.": value.get("is_error") is True and value.get("content") in (None, "", []),
            "An error result can hold only text.": value.get("is_error") is True and kinds - {"text"},
            "Search results cannot be mixed with other blocks.": "search_result" in kinds and len(kinds) > 1,
            "Tool references cannot be mixed with other blocks.": "tool_reference" in kinds and len(kinds) > 1,
        }
        for message in filter(faults.get, faults):
            yield finding("tool_result_invalid", block.path, message)


def inner_texts(subject: Subject) -> Findings:
    for block in subject.new_nested_blocks:
        if block.type not in ("tool_result", "search_result", "document"):
            continue
        inner = inner_blocks(block)
        # A result may be left with no content, but a source may not.
        may_go = block.type == "tool_result" or any(each.value.get("text") for each in inner)
        for each in inner:
            if each.type == "text" and each.value.get("text") == "":
                yield _empty_text(each) if may_go else _empty_text(each)._replace(fix=None)


def user_citations(subject: Subject) -> Findings:
    if subject.version.get("user_citations") is not False:
        return
    for block in subject.new_nested_blocks:
        if block.type == "text" and block.role == "user" and as_list(block.value.get("citations")):
            path = f"{block.path}/citations"
            fix = removing(path, Changes.PROMPT)
            yield finding("citations_conflict", path, "This API version takes none on user text.", fix)


def mixed_citations(subject: Subject) -> Findings:
    for kind in ("document", "search_result"):
        sources = [block for block in subject.uncommon_blocks if block.type == kind]
        uncited = [block for block in sources if not dig(block.value, "citations", "enabled")]
        searches = kind == "search_result" and any(tool.type.startswith("web_search") for tool in subject.tools)
        if uncited and (len(uncited) < len(sources) or searches):
            rule = "with web search, on for all" if searches else "on for all or for none"
            yield finding("citations_conflict", uncited[0].path, f"Citations on `{kind}` blocks must be {rule}.")


RULES = (messages, texts, roles, call_names, results, inner_texts, user_citations, mixed_citations)
