"""What each tool's own page asks of its entry: toolsets, tool search, web search, the advisor and MCP servers."""

import re

from ctxpolicy.core.findings import Changes, finding
from ctxpolicy.core.jsonvalue import as_list, as_object, as_text, dig, is_integer
from ctxpolicy.core.packet import packet_json
from ctxpolicy.request.blocks import Block
from ctxpolicy.rules.fixes import removing, setting
from ctxpolicy.rules.subject import UNRESOLVED, Findings, Subject, certainty, quoted

MAX_DEFERRED = 10_000
_OFF_BY_DEFAULT = ("javascript_exec", "file_upload", "read_console", "read_network")
_COUNTRY = re.compile(r"[A-Za-z]{2}")


def toolsets(subject: Subject) -> Findings:
    for tool in subject.new_tools:
        configs, path = as_object(tool.value.get("configs")), f"{tool.path}/configs"
        if not configs or not subject.facts.tool(tool.type).get("is_toolset") or not (members := _members(tool)):
            continue
        if any(each is UNRESOLVED or UNRESOLVED in as_object(each).values() for each in configs.values()):
            continue
        deferred = {dig(configs, name, "defer_loading") is True for name in members if _is_on(configs.get(name), name)}
        if not deferred:
            yield finding("tool_setting_invalid", path, "Every member is disabled. Leave the toolset out instead.")
        elif len(deferred) > 1:
            yield finding("tool_setting_invalid", path, "The enabled members must all be deferred, or none of them.")


def _members(tool: Block) -> list[str]:
    shapes = packet_json("knowledge/requests/messages-shapes.json")
    configs = dig(shapes, tool.type.title().replace("_", ""), "fields", "configs", "object")
    return list(as_object(dig(shapes, as_text(configs), "fields")))


def _is_on(config: object, name: str) -> bool:
    enabled = dig(config, "enabled")
    return name not in _OFF_BY_DEFAULT if enabled is None else bool(enabled)


def deferred_tools(subject: Subject) -> Findings:
    deferred = [tool for tool in subject.new_tools if tool.value.get("defer_loading") is True]
    if len(deferred) > MAX_DEFERRED:
        yield finding("value_out_of_range", "/tools", f"At most {MAX_DEFERRED:,} tools can be deferred.")
    for tool in deferred:
        # With every tool deferred, that is the finding.
        if tool.type.startswith("tool_search_tool") and len(deferred) < len(subject.tools):
            path, message = f"{tool.path}/defer_loading", "The search tool is deferred, so nothing can load it."
            yield finding("tool_search_deferred", path, message, removing(path, Changes.PROMPT))


def locations(subject: Subject) -> Findings:
    for tool in subject.new_tools:
        location, path = as_object(tool.value.get("user_location")), f"{tool.path}/user_location"
        country = location.get("country")
        if location and all(value is None for key, value in location.items() if key != "type"):
            message = "A location needs a city, region, country or timezone."
            yield finding("tool_setting_invalid", path, message, removing(path, Changes.TOOL_USE))
        elif isinstance(country, str) and (not _COUNTRY.fullmatch(country) or country == "UK"):
            message = "A country is a two-letter code of ISO 3166-1, such as US or GB."
            yield finding("tool_setting_invalid", f"{path}/country", message)


def domains(subject: Subject) -> Findings:
    for tool in subject.new_tools:
        if tool.type.startswith("web_search") and tool.value.get("allowed_domains") == []:
            message = "An empty list of domains is refused. Name a domain, or leave the list out to allow all."
            yield finding("tool_setting_invalid", f"{tool.path}/allowed_domains", message)


def advisor_output(subject: Subject) -> Findings:
    for tool in subject.new_tools:
        if not is_integer(asked := tool.value.get("max_tokens")) or not tool.type.startswith("advisor_"):
            continue
        advisor, path = subject.facts.model(as_text(tool.value.get("model"))), f"{tool.path}/max_tokens"
        if (limit := advisor.get("max_output")) and asked > limit:
            fix = setting(path, limit, f"lower max_tokens to {limit}", Changes.LENGTH)
            message = f"The advisor {advisor.id} writes at most {limit:,} tokens, not {asked:,}."
            yield finding("max_tokens_too_high", path, message, fix, certainty(advisor, "max_output"))


def mcp_servers(subject: Subject) -> Findings:
    seen = set()
    for index, server in enumerate(as_list(subject.get("mcp_servers"))):
        url, name, path = dig(server, "url"), as_text(dig(server, "name")), f"/mcp_servers/{index}"
        if isinstance(url, str) and not url.lower().startswith("https://"):
            yield finding("tool_setting_invalid", f"{path}/url", "An MCP server's URL must start with https://.")
        if name and name in seen:
            yield finding("mcp_server_mismatch", f"{path}/name", f"Two servers are called {quoted(name)}.")
        seen.add(name)


RULES = (toolsets, deferred_tools, locations, domains, advisor_output, mcp_servers)
