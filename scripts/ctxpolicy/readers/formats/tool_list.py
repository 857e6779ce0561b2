"""A list of tools with no request around it: an MCP server's answer to `tools/list`, or an array. Only `lint` asks."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject, dig
from ctxpolicy.readers.outline import outlines
from ctxpolicy.readers.records import json_records
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.reading import Reading

_BESIDE_TOOLS = frozenset({"tools", "nextCursor", "_meta", "resultType", "ttlMs", "cacheScope"})
# A configuration file may have an object under this name.
_ARRAY_OF_TOOLS = re.compile(r'"tools"\s*:\s*\[')
_OF_A_TOOL = frozenset({"inputSchema", "input_schema"})


class ToolList(NamedTuple):
    """`path` leads to the array within its record. In a bare array, each tool has its own line in `lines`."""

    tools: object
    path: str
    line: int = 0
    lines: tuple[int, ...] = ()


def is_tool_list(head: bytes) -> bool:
    text = head.decode("utf-8-sig", "replace")
    if not text.lstrip().startswith(("{", "[")):
        return False
    for keys, whole in outlines(text):
        fields = {key for key in keys if "." not in key and "=" not in key}
        if "result.tools" in keys or ("name" in fields and fields & _OF_A_TOOL):
            return True
        # A request may open with more tools than the head holds, so then only MCP's spelling tells.
        if "tools" in fields and fields <= _BESIDE_TOOLS and (whole or "tools.inputSchema" in keys):
            return bool(_ARRAY_OF_TOOLS.search(text))
        if "jsonrpc" not in fields and not fields <= {"name", "type", "description"}:
            return False
    return False


def tool_list_in(value: object) -> ToolList | None:
    if isinstance(value, list | tuple):
        return ToolList(list(value), "")
    if not isinstance(value, Mapping):
        return None
    if (tools := dig(value.get("result"), "tools")) is not None:
        return ToolList(tools, "/result/tools")
    return ToolList(value["tools"], "/tools") if "tools" in value and value.keys() <= _BESIDE_TOOLS else None


def read_tool_lists(source: Source, reading: Reading) -> Iterator[ToolList]:
    loose: list[JsonObject] = []
    lines = []
    for line, record in json_records(source, reading, recall=False):
        if listed := tool_list_in(record):
            yield listed._replace(line=line)
        elif "jsonrpc" in record:
            reading.skip("JSON-RPC messages that list no tools")
        elif "messages" in record:
            reading.problem(source.name, line, "a request in a list of tools; give it in a file of its own")
        else:
            loose.append(record)
            lines.append(line)
    if loose:
        yield ToolList(loose, "", lines[0], tuple(lines))
