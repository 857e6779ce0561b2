"""`lint` on a list of tools: judged inside the smallest request, and reported at its own paths."""

from collections.abc import Iterator

from ctxpolicy import rules
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.core.jsonvalue import JsonObject, as_list, pointer, pointer_steps
from ctxpolicy.facts import Facts
from ctxpolicy.readers.formats.tool_list import ToolList
from ctxpolicy.wire.bodies import complete
from ctxpolicy.wire.reading import Defaults, Reading

# What a client passes on from an MCP tool. Its title, annotations and output schema never reach the API.
_FROM_MCP = {"name": "name", "description": "description", "inputSchema": "input_schema"}
_OF_MCP_ALONE = frozenset({"inputSchema", "outputSchema", "annotations", "title"})


def check_tools(listed: ToolList, defaults: Defaults, facts: Facts, strict: bool) -> Iterator[tuple[int, Finding]]:
    """Each finding with its line. With `strict`, every tool is judged as if it had `strict: true`."""
    tools = [_as_sent(tool, strict) for tool in listed.tools] if isinstance(listed.tools, list) else listed.tools
    request: JsonObject = {"max_tokens": 1, "messages": [{"role": "user", "content": "."}], "tools": tools}
    request |= {"model": defaults.model} if defaults.model else {}
    exchange = complete(Exchange(provider="", api_version="", request=request), Reading(defaults))
    for found in rules.check(exchange, facts):
        # A repair's paths lead into the request above, which the user does not have.
        steps, own = pointer_steps(found.path), found._replace(fix=None)
        if steps[:1] == ["tools"]:
            yield _in_list(own, steps[1:], listed)
        elif defaults.model and (steps == ["model"] or found.code == "prompt_too_long"):
            yield listed.line, own._replace(path="")


def _is_mcp(tool: object) -> bool:
    return isinstance(tool, dict) and "input_schema" not in tool and not _OF_MCP_ALONE.isdisjoint(tool)


def _as_sent(tool: object, strict: bool) -> object:
    if not isinstance(tool, dict):
        return tool
    # Python's MCP library writes null for a description that is absent.
    sent = {new: tool[old] for old, new in _FROM_MCP.items() if tool.get(old) is not None} if _is_mcp(tool) else tool
    return sent | {"strict": True} if strict and "input_schema" in sent else sent


def _in_list(found: Finding, steps: list[str], listed: ToolList) -> tuple[int, Finding]:
    line = listed.line
    if steps:
        index = int(steps[0])
        line = listed.lines[index] if listed.lines else line
        if _is_mcp(as_list(listed.tools)[index]):
            steps = [steps[0], "inputSchema", *steps[2:]] if steps[1:2] == ["input_schema"] else steps
            found = found._replace(message=found.message.replace("input_schema", "inputSchema"))
    return line, found._replace(path=listed.path + pointer(*steps))
