"""An upper bound that costs one walk over the request and no counting."""

from ctxpolicy.jsonvalue import JsonObject, as_text

# A lone capital between digits takes up to three tokens, and a character that a schema escapes takes a dozen.
_PER_ASCII_CHARACTER = 3
_PER_OTHER_CHARACTER = 12
_PER_VALUE = 40
_PER_IMAGE = 5000
_PER_TOOL_TYPE = 8000
_SETTINGS = 4000


def ceiling(request: JsonObject) -> int | None:
    """More tokens than the request can have on any known model, or None where only counting can tell."""
    if request.get("mcp_servers") or request.get("container") or request.get("thread"):
        return None
    total = _SETTINGS + _PER_TOOL_TYPE * _built_in_tools(request.get("tools"))
    pending: list[object] = [request]
    for value in pending:
        if isinstance(value, str):
            total += len(value) * (_PER_ASCII_CHARACTER if value.isascii() else _PER_OTHER_CHARACTER)
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            kind, source = value.get("type"), value.get("source")
            if kind == "image" and isinstance(source, dict):
                total += _PER_IMAGE
            elif kind in ("tool_reference", "tool_definition") or _is_file(kind, source):
                return None
            else:
                total += _PER_ASCII_CHARACTER * len("".join(value))
                pending += value.values()
    return total + _PER_VALUE * len(pending)


def _built_in_tools(tools: object) -> int:
    listed = tools if isinstance(tools, list) else []
    return sum(isinstance(tool, dict) and as_text(tool.get("type")) not in ("", "custom") for tool in listed)


def _is_file(kind: object, source: object) -> bool:
    return kind == "document" and isinstance(source, dict) and source.get("type") not in ("text", "content")
