"""A citation that goes back needs its source in the history. Trimming or filtering the history parts the two."""

from ctxpolicy.core.findings import Changes, Severity, finding
from ctxpolicy.core.jsonvalue import as_list, as_text, dig, is_integer
from ctxpolicy.request.blocks import Block
from ctxpolicy.rules.fixes import removing
from ctxpolicy.rules.subject import UNRESOLVED, Findings, Subject

# For each field that counts sources, the blocks that it counts.
_COUNTED = {"document_index": ("document", "web_fetch_tool_result"), "search_result_index": ("search_result",)}


def sources(subject: Subject) -> Findings:
    citing = [block for block in subject.new_blocks if block.role == "assistant" and block.value.get("citations")]
    if not citing or not _shows_whole_history(subject):
        return
    for block in citing:
        earlier = [each.type for each in subject.uncommon_blocks if each.message_index <= block.message_index]
        if "compaction" not in earlier:
            yield from _unresolved(block, earlier)


def _shows_whole_history(subject: Subject) -> bool:
    contents = [dig(message, "content") for message in subject.messages]
    values = (*subject.messages, *contents, *(block for content in contents for block in as_list(content)))
    return not subject.continues_thread and UNRESOLVED not in values


def _unresolved(block: Block, earlier: list[str]) -> Findings:
    path = f"{block.path}/citations"
    fix = removing(path, Changes.PROMPT)
    for citation in as_list(block.value["citations"]):
        if as_text(dig(citation, "type")) == "web_search_result_location" and "web_search_tool_result" not in earlier:
            # A search that code ran may keep its results inside the code's own.
            severity: Severity | None = "warning" if "code_execution_tool_result" in earlier else None
            yield finding("citation_unresolved", path, "The search that this cites is gone.", fix, severity)
        for field, kinds in _COUNTED.items():
            if is_integer(index := dig(citation, field)) and index >= sum(map(earlier.count, kinds)):
                message = f"`{field}` is {index}, and the history has no such source."
                yield finding("citation_unresolved", path, message, fix, "warning")


RULES = (sources,)
