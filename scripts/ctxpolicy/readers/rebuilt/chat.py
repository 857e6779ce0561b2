"""A Messages request from chat messages in OpenAI's, LangChain's or the API's own form.

Content always becomes a list of blocks, so that a message compares equal whichever way it was logged.
"""

import re
from functools import lru_cache
from typing import Any

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text
from ctxpolicy.wire.parsing import Unreadable, parse_json

_ROLES = {"human": "user", "ai": "assistant", "developer": "system", "function": "tool"}
_CLASS_SUFFIX = re.compile("message(chunk)?$")
_DATA_URL = re.compile(r"data:([^;,]+);base64,")
# LangChain leaves these on a block that it put together from a stream, and does not send them.
_STREAM_KEYS = frozenset({"index", "partial_json"})


def request_from_chat(messages: object, tools: object = None, instructions: object = None) -> JsonObject:
    """Has `messages`, and `system` and `tools` where there are any. Markers are kept, and no argument is changed.

    `instructions` is a system prompt that was logged apart from the messages.
    """
    opening = [{"role": "system", "content": instructions}] if instructions else []
    system: list[Any] = []
    turns: list[JsonObject] = []
    for message in opening + as_list(messages):
        role, blocks = _turn(_fields(message))
        if role == "system" and not turns:
            system += blocks
        elif turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    request = {"tools": [_tool(tool) for tool in as_list(tools) if isinstance(tool, dict)], "system": system}
    return {name: part for name, part in request.items() if part} | {"messages": turns}


def _fields(message: object) -> JsonObject:
    """LangChain also writes a message as a constructor call, as `type` and `data`, as a pair or as bare text."""
    if not isinstance(message, dict):
        is_pair = isinstance(message, list) and len(message) == 2
        return dict(zip(("role", "content"), as_list(message), strict=True)) if is_pair else {"content": message}
    if "content" in message:
        return message
    if "kwargs" in message:
        return {"type": (as_list(message.get("id")) or [""])[-1]} | as_object(message["kwargs"])
    return {"type": message.get("type")} | as_object(message["data"]) if "data" in message else message


def _turn(message: JsonObject) -> tuple[str, list[Any]]:
    role, content = message.get("role") or message.get("type"), message.get("content")
    role = _role(role) if type(role) is str else "user"
    # Most messages are plain text, and a long history passes through here at every turn.
    blocks = [{"type": "text", "text": content}] if content and type(content) is str else _blocks(content)
    if role == "tool":
        role, blocks = "user", _results(message, blocks)
    elif role == "assistant":
        blocks = _reply(message, blocks)
    if (marker := message.get("cache_control")) and blocks:
        blocks[-1] = blocks[-1] | {"cache_control": marker}
    return role, blocks


@lru_cache(maxsize=64)
def _role(stated: str) -> str:
    name = _CLASS_SUFFIX.sub("", stated.lower()) or "user"
    return _ROLES.get(name, name)


def _blocks(content: object) -> list[Any]:
    if not isinstance(content, list):
        return [_block(content)] if content else []
    blocks: list[JsonObject] = []
    for part in content:
        if isinstance(part, dict) and "cachePoint" in part:
            # LangChain's Bedrock client marks with a block of its own. Read as content, it would seem to move.
            ttl = as_object(part["cachePoint"]).get("ttl")
            marker = {"cache_control": {"type": "ephemeral"} | ({"ttl": ttl} if ttl else {})}
            blocks[-1:] = [block | marker for block in blocks[-1:]]
        elif part:
            blocks.append(_block(part))
    return blocks


def _block(part: object) -> JsonObject:
    if not isinstance(part, dict):
        return {"type": "text", "text": str(part)}
    kind = part.get("type")
    if kind == "image_url":
        return _image(part)
    if kind == "tool_call" or "partial_json" in part:
        return _tool_use(part) | ({} if kind == "tool_call" else {"type": kind})
    if kind == "reasoning" and "reasoning" in part:
        signature = as_object(part.get("extras")).get("signature", "")
        return {"type": "thinking", "thinking": part["reasoning"], "signature": signature}
    if kind is None:
        # A tool's result that the logger parsed.
        return {"type": "text", "text": part["text"] if isinstance(part.get("text"), str) else str(part)}
    if "index" in part or "extras" in part:
        kept = {key: value for key, value in part.items() if key not in _STREAM_KEYS and key != "extras"}
        return kept | _marker(as_object(part.get("extras")))
    return part


def _image(part: JsonObject) -> JsonObject:
    stated = part.get("image_url")
    url = as_text(stated) or as_text(as_object(stated).get("url"))
    source = {"type": "url", "url": url}
    if inline := _DATA_URL.match(url):
        source = {"type": "base64", "media_type": inline[1], "data": url[inline.end() :]}
    return {"type": "image", "source": source} | _marker(part)


def _results(message: JsonObject, blocks: list[Any]) -> list[Any]:
    if blocks and blocks[0].get("type") == "tool_result":
        return blocks
    call = message.get("tool_call_id") or as_object(message.get("additional_kwargs")).get("tool_call_id")
    result: JsonObject = {"type": "tool_result", "tool_use_id": as_text(call), "content": blocks}
    if marked := [block for block in blocks if "cache_control" in block]:
        # Frameworks move a marker from a result's content to the result.
        bare = [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks]
        result |= {"content": bare} | _marker(marked[-1])
    return [result | {"is_error": True} if message.get("status") == "error" else result]


def _reply(message: JsonObject, blocks: list[Any]) -> list[Any]:
    if thinking := message.get("thinking_blocks"):
        blocks = _blocks(thinking) + blocks
    calls = message.get("tool_calls")
    if not calls and "additional_kwargs" in message:
        calls = as_object(message["additional_kwargs"]).get("tool_calls")
    if not calls:
        return blocks
    # LangChain lists a call both in the content and beside it.
    listed = [block.get("id") for block in blocks if block.get("type") == "tool_use"]
    return blocks + [_tool_use(call) for call in map(as_object, as_list(calls)) if call.get("id") not in listed]


def _tool_use(call: JsonObject) -> JsonObject:
    function = as_object(call.get("function")) or call
    stated = function.get("arguments") or call.get("args") or call.get("input") or call.get("partial_json") or {}
    block = {"type": "tool_use", "id": call.get("id"), "name": function.get("name"), "input": arguments_of(stated)}
    return block | _marker(call)


def arguments_of(stated: object) -> object:
    try:
        return parse_json(stated) if isinstance(stated, str) else stated
    except Unreadable:
        # Text that was cut short still tells one call from another.
        return {"arguments": stated}


def _tool(tool: JsonObject) -> JsonObject:
    function = as_object(tool.get("function")) or tool
    if "input_schema" in function or tool.get("type") not in (None, "function"):
        return function
    described = {key: function[key] for key in ("name", "description") if function.get(key)}
    schema = function.get("parameters") or {"type": "object", "properties": {}}
    flags = {key: function[key] for key in ("strict", "defer_loading") if function.get(key)}
    return described | {"input_schema": schema} | flags | _marker(function) | _marker(tool)


def _marker(holder: JsonObject) -> JsonObject:
    return {"cache_control": holder["cache_control"]} if holder.get("cache_control") else {}
