"""Server tools that clash or need a container, and their blocks when they come back as history."""

import re

from ctxpolicy.core.findings import Changes, finding
from ctxpolicy.core.jsonvalue import as_list, as_text, dig
from ctxpolicy.request.blocks import Block
from ctxpolicy.rules.fixes import setting
from ctxpolicy.rules.subject import Findings, Subject, certainty, quoted
from ctxpolicy.rules.tools import defined_names, is_called_from_code, tool_name

_SERVER_ID = re.compile(r"srvtoolu_[a-zA-Z0-9_-]+")
_CODE = "code_execution"
_FILTERING_CODE_TOOL = "code_execution_20260120"
# A call's name, or a block's type less `_tool_result`, and the platform feature that writes such blocks.
_WRITTEN_BY = {
    "web_search": "web_search",
    "web_fetch": "web_fetch",
    "code_execution": _CODE,
    "bash_code_execution": _CODE,
    "text_editor_code_execution": _CODE,
    "container_upload": _CODE,
    "advisor": "advisor",
    "mcp": "mcp_connector",
    "mcp_tool_use": "mcp_connector",
}


def _filtering_tool(subject: Subject) -> Block | None:
    """A web tool that filters its results in code, for which the API adds a code execution tool of its own."""
    for tool in subject.tools:
        is_in_code = tool.value.get("allowed_callers") is None or is_called_from_code(tool)
        if tool.type != "custom" and is_in_code and subject.facts.tool(tool.type).get("dynamic_filtering"):
            return tool
    return None


def clashes(subject: Subject) -> Findings:
    for tool in subject.new_tools:
        if tool_name(tool) != _CODE or not (filtering := _filtering_tool(subject)):
            continue
        message = f"{filtering.type} brings its own `code_execution` tool, which clashes with this one."
        if tool.type == "custom":
            yield finding("server_tool_conflict", tool.path, message)
        elif subject.facts.tool(tool.type).get("runs_filters") is False:
            fix = setting(f"{tool.path}/type", _FILTERING_CODE_TOOL, f"use {_FILTERING_CODE_TOOL}", Changes.TOOL_USE)
            yield finding("server_tool_conflict", tool.path, message, fix)


def url_sources(subject: Subject) -> Findings:
    """Web fetch can be limited to the URLs in some tools' results."""
    limited = [tool for tool in subject.tools if "url_sources" in tool.value]
    if not limited or (defined := defined_names(subject)) is None:
        return
    for tool in limited:
        for source in ("client_tool_results", "server_tool_results"):
            for index, named in enumerate(as_list(dig(tool.value, "url_sources", source, "tools"))):
                if (name := as_text(dig(named, "name"))) and name not in defined:
                    path = f"{tool.path}/url_sources/{source}/tools/{index}"
                    yield finding("tool_reference_unresolved", path, f"{quoted(name)} is not among the tools.")


def pending_code(subject: Subject) -> Findings:
    replies = (index for index in reversed(range(len(subject.messages))) if subject.role(index) == "assistant")
    if _container_id(subject) or subject.continues_thread or (last_reply := next(replies, None)) is None:
        return
    blocks = subject.blocks_of(last_reply)
    answered = {as_text(block.value.get("tool_use_id")) for block in blocks}
    from_code = [block for block in blocks if as_text(dig(block.value, "caller", "type")).startswith(_CODE)]
    if any(_is_awaited(block, answered) for block in from_code):
        yield finding("field_missing", "/container", "Code has not finished running, so its container is required.")
    elif any(_is_open_code_call(block, answered) for block in blocks) and _filtering_tool(subject):
        message = "A call to run code has no result yet. If the code has started, its container is required."
        yield finding("field_missing", "/container", message, severity="warning")


def _is_awaited(block: Block, answered: set[str]) -> bool:
    """Whether the code that made this call is still running."""
    return block.type == "tool_use" or as_text(dig(block.value, "caller", "tool_id")) not in answered


def _is_open_code_call(block: Block, answered: set[str]) -> bool:
    is_code = block.type == "server_tool_use" and block.value.get("name") == _CODE
    return is_code and as_text(block.value.get("id")) not in answered


def _container_id(subject: Subject) -> object:
    container = subject.get("container")
    return container.get("id") if isinstance(container, dict) else container


def idle_container(subject: Subject) -> Findings:
    if not _container_id(subject) or subject.continues_thread or _filtering_tool(subject):
        return
    if not any(tool.type.startswith(_CODE) or is_called_from_code(tool) for tool in subject.tools):
        yield finding("tool_missing", "/container", "A container can be named only with a tool that runs code.")


def replayed(subject: Subject) -> Findings:
    """Once for each feature, at its first block."""
    platform, seen = subject.platform, set()
    for block in subject.new_blocks:
        kind = as_text(block.value.get("name")) if block.type == "server_tool_use" else block.type
        feature = _WRITTEN_BY.get(kind.removesuffix("_tool_result"))
        if feature and feature not in seen and platform.get(feature) is False:
            seen.add(feature)
            message = f"{platform.get('name')} lacks the tool that wrote this `{block.type}` block."
            yield finding("history_not_replayable", block.path, message, severity=certainty(platform, feature))


def made_elsewhere(subject: Subject) -> Findings:
    """A gateway or another vendor that imitates a server tool cannot write what only the API can."""
    for block in subject.new_blocks:
        name = block.value.get("id")
        if block.type == "server_tool_use" and isinstance(name, str) and not _SERVER_ID.fullmatch(name):
            message = "A server call's id must be one that the API wrote, which begins with `srvtoolu_`."
            yield finding("history_not_replayable", f"{block.path}/id", message)
        results = as_list(block.value.get("content")) if block.type == "web_search_tool_result" else []
        if any(dig(result, "encrypted_content") == "" for result in results):
            message = "A search result has an empty `encrypted_content`, so the API did not write it."
            yield finding("history_not_replayable", block.path, message)


RULES = (clashes, url_sources, pending_code, idle_container, replayed, made_elsewhere)
