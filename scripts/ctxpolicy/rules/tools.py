"""Tool definitions and `tool_choice`."""

import re
from collections import Counter

from ctxpolicy.core.findings import Changes, Edit, Fix, finding
from ctxpolicy.core.jsonvalue import as_list, as_text, dig, is_integer
from ctxpolicy.request.blocks import Block, find_blocks
from ctxpolicy.request.markers import forces_tool
from ctxpolicy.rules.fixes import FREE_TOOL_CHOICE, removing, removing_beta
from ctxpolicy.rules.subject import Findings, Subject, certainty, quoted

# The docs say 64; the API's own error message allows 128.
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
_LEAST = {"max_uses": 1, "max_content_tokens": 1, "max_characters": 1, "max_tokens": 1024}
_MAX_SKILLS = 20


def tool_name(tool: Block) -> str:
    """A toolset has no name of its own, and takes that of its family."""
    family = tool.type.partition("_")[0] if "_toolset_" in tool.type else ""
    return as_text(tool.value.get("name")) or family


def names(subject: Subject) -> Findings:
    seen = set()
    for tool in subject.new_tools:
        name = tool_name(tool)
        if tool.type == "custom" and isinstance(tool.value.get("name"), str) and not _NAME.fullmatch(name):
            message = f"{quoted(name)} must be 1 to 128 letters, digits, underscores or hyphens."
            yield finding("tool_name_invalid", f"{tool.path}/name", message)
        elif name and name in seen:
            yield finding("tool_name_repeated", tool.path, f"Two tools are called {quoted(name)}.")
        elif (limit := subject.platform.get("former_name_limit")) and len(name) > limit:
            message = f"On {subject.day}, a name could have {limit} characters. This one has {len(name)}."
            severity = certainty(subject.platform, "former_name_limit")
            yield finding("tool_name_invalid", f"{tool.path}/name", message, severity=severity)
        seen.add(name)


def versions(subject: Subject) -> Findings:
    model = subject.model
    for tool in subject.new_tools:
        sheet, path = subject.facts.tool(tool.type, subject.exchange.provider, subject.day), f"{tool.path}/type"
        if tool.type in (model.get("rejected_tools") or ()):
            message = f"{model.id} does not take the tool version {tool.type}."
            fix = _upgrade(subject, tool)
            yield finding("tool_version_unsupported", path, message, fix, certainty(model, "rejected_tools"))
        elif sheet.get("offered") is False:
            message = f"{subject.platform.get('name')} does not offer {tool.type}."
            yield finding("tool_version_unsupported", path, message)
        elif sheet.get("outdated"):
            message = f"{tool.type} is superseded by {sheet.get('successor')}."
            yield finding("tool_version_outdated", path, message, _upgrade(subject, tool))
        advisor, allowed = subject.facts.model(as_text(tool.value.get("model"))), model.get("advisors")
        if sheet.get("feature") == "advisor" and advisor.known and allowed and advisor.id not in allowed:
            yield finding("tool_setting_invalid", f"{tool.path}/model", f"{advisor.id} cannot advise {model.id}.")


def _upgrade(subject: Subject, tool: Block) -> Fix | None:
    """A toolset is called in another way, so the move to one is left to the user."""
    newer = subject.facts.tool(tool.type).get("successor")
    name = subject.facts.tool(newer).get("name") if newer else None
    if not name:
        return None
    edits = (Edit("replace", f"{tool.path}/type", newer), Edit("add", f"{tool.path}/name", name))
    return Fix(f"use {newer}", edits, Changes.TOOL_USE)


def settings(subject: Subject) -> Findings:
    for tool in subject.new_tools:
        value = tool.value
        if value.get("allowed_domains") and value.get("blocked_domains"):
            yield finding("tool_setting_invalid", tool.path, "Give `allowed_domains` or `blocked_domains`, not both.")
        for key in ("allowed_domains", "blocked_domains"):
            for index, domain in enumerate(map(as_text, as_list(value.get(key)))):
                if "://" in domain or "*" in domain.partition("/")[0]:
                    message = "A domain takes no scheme, and a wildcard only in its path."
                    yield finding("tool_setting_invalid", f"{tool.path}/{key}/{index}", message)
        for key, least in _LEAST.items():
            if is_integer(value.get(key)) and value[key] < least:
                yield finding("value_out_of_range", f"{tool.path}/{key}", f"`{key}` must be at least {least:,}.")
        if subject.facts.tool(tool.type).get("is_toolset") and subject.has_beta_for("eager_by_default"):
            beta = subject.facts.beta_for("eager_by_default")
            fix = removing_beta(beta, Changes.DELIVERY)
            yield finding("tool_setting_invalid", tool.path, f"A toolset cannot go with {beta}.", fix)
        if tool.type == "custom" and is_called_from_code(tool):
            yield from _programmatic(subject, tool)


def is_called_from_code(tool: Block) -> bool:
    return any(as_text(caller).startswith("code_execution") for caller in as_list(tool.value.get("allowed_callers")))


def _programmatic(subject: Subject, tool: Block) -> Findings:
    if tool.value.get("strict") is True:
        yield finding("tool_setting_invalid", f"{tool.path}/strict", "A tool that code may call cannot be strict.")
    if subject.get("tool_choice", "disable_parallel_tool_use") is True:
        path = "/tool_choice/disable_parallel_tool_use"
        yield finding("tool_choice_invalid", path, "This cannot go with tools that code may call.")


def deferral(subject: Subject) -> Findings:
    tools = subject.tools
    if not tools or not all(tool.value.get("defer_loading") is True for tool in tools):
        return
    adds_inline = subject.exchange.betas is None or subject.has_beta_for("inline_tools")
    if not (adds_inline and any(block.type == "tool_addition" for block in subject.uncommon_blocks)):
        fix = removing(f"{tools[0].path}/defer_loading", Changes.PROMPT)
        yield finding("all_tools_deferred", "/tools", "At least one tool must not be deferred.", fix)


def references(subject: Subject) -> Findings:
    named = []
    for block in subject.uncommon_blocks:
        if block.type == "tool_reference":
            named.append((block.path, block.value.get("tool_name")))
        elif dig(block.value, "tool", "type") == "tool_reference":
            named.append((f"{block.path}/tool", dig(block.value, "tool", "name")))
        for index, found in enumerate(as_list(dig(block.value, "content", "tool_references"))):
            named.append((f"{block.path}/content/tool_references/{index}", dig(found, "tool_name")))
    if not named or (defined := defined_names(subject)) is None:
        return
    for path, name in named:
        if isinstance(name, str) and name not in defined:
            yield finding("tool_reference_unresolved", path, f"{quoted(name)} is not among the request's tools.")


def defined_names(subject: Subject) -> set[str] | None:
    """None where some tools are defined out of sight."""
    if subject.continues_thread or any("toolset" in tool.type for tool in subject.tools):
        return None
    changes = find_blocks(subject.request, lambda value: "tool" in value, returned=True)
    added = (as_text(dig(change.value, "tool", "definition", "name")) for change in changes)
    return {*map(tool_name, subject.tools), *added}


def choice(subject: Subject) -> Findings:
    if not forces_tool(subject.request):
        return
    name = subject.get("tool_choice", "name")
    chosen = next((tool for tool in subject.tools if tool_name(tool) == name), None)
    if subject.model.get("forced_tool_choice") is False:
        message = f"{subject.model.id} takes `tool_choice` auto or none only."
        severity = certainty(subject.model, "forced_tool_choice")
        yield finding("forced_tool_unsupported", "/tool_choice", message, FREE_TOOL_CHOICE, severity)
    elif not (subject.get("tools") or subject.get("mcp_servers") or subject.continues_thread):
        yield finding("tool_choice_invalid", "/tool_choice", "A tool is forced, but the request has none.")
    elif chosen is None:
        if isinstance(name, str) and (defined := defined_names(subject)) is not None and name not in defined:
            yield finding("tool_choice_invalid", "/tool_choice/name", f"{quoted(name)} is not among the tools.")
    elif "_toolset_" in chosen.type or "direct" not in (as_list(chosen.value.get("allowed_callers")) or ["direct"]):
        yield finding("tool_choice_invalid", "/tool_choice/name", f"{quoted(name)} cannot be forced.", FREE_TOOL_CHOICE)


def mcp(subject: Subject) -> Findings:
    if subject.judged.static or subject.continues_thread:
        return
    servers = [as_text(dig(server, "name")) for server in as_list(subject.get("mcp_servers"))]
    toolsets = [tool for tool in subject.tools if tool.type == "mcp_toolset"]
    used = Counter(as_text(tool.value.get("mcp_server_name")) for tool in toolsets)
    for tool in toolsets:
        name = as_text(tool.value.get("mcp_server_name"))
        if name not in servers or used[name] > 1:
            yield finding("mcp_server_mismatch", tool.path, f"{quoted(name)} needs one server and one toolset.")
    needs_toolset = subject.has_beta_for("mcp_toolset") and not subject.has_beta_for("inline_tools")
    for index, name in enumerate(servers):
        if needs_toolset and name not in used:
            yield finding("mcp_server_mismatch", f"/mcp_servers/{index}", f"No toolset names {quoted(name)}.")


def skills(subject: Subject) -> Findings:
    listed = as_list(subject.get("container", "skills"))
    if len(listed) > _MAX_SKILLS:
        yield finding("value_out_of_range", "/container/skills", f"A request takes at most {_MAX_SKILLS} skills.")
    runs_code = subject.continues_thread or any(tool.type.startswith("code_execution") for tool in subject.tools)
    if listed and not runs_code:
        yield finding("tool_missing", "/container/skills", "Skills need the code execution tool.")


RULES = (names, versions, settings, deferral, references, choice, mcp, skills)
