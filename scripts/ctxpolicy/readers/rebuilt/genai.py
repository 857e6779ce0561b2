"""A Messages request from messages with `parts`, as OpenTelemetry's GenAI conventions write them."""

import json
from typing import Any

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.readers.rebuilt.chat import arguments_of, request_from_chat

_SERVER_CALL_ID = "srvtoolu_"


def request_from_parts(system: object, messages: object, tools: object) -> JsonObject | None:
    """None where the parts are listed without their content, as pydantic-ai does when told not to record it."""
    listed = [as_object(message) for message in as_list(messages)]
    opening = as_list(listed[0].get("parts")) if listed else []
    if not listed or any(dig(part, "type") == "text" and "content" not in part for part in opening):
        return None
    chat: list[JsonObject] = [
        {"role": "system", "content": system if isinstance(system, str) else blocks_from_parts(system)}
    ]
    for message in listed:
        if "parts" in message:
            role = message.get("role")
            chat.append({"role": "user" if role == "tool" else role, "content": blocks_from_parts(message["parts"])})
        else:
            chat.append(message)
    return request_from_chat(chat, [_tool(as_object(tool)) for tool in as_list(tools)])


def blocks_from_parts(parts: object) -> list[Any]:
    return [_block(part) if isinstance(part, dict) else part for part in as_list(parts)]


def result_content(result: object) -> list[Any]:
    """What a tool returned, as blocks. Frameworks send anything but text or blocks as its JSON."""
    if isinstance(result, list) and all(dig(block, "type") for block in result):
        return result
    return [{"type": "text", "text": result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)}]


def _block(part: JsonObject) -> JsonObject:
    kind = part.get("type")
    if kind == "text":
        return {"type": "text", "text": as_text(part.get("content") or part.get("text"))}
    if kind == "tool_call":
        call = as_text(part.get("id"))
        use = "server_tool_use" if call.startswith(_SERVER_CALL_ID) else "tool_use"
        return {"type": use, "id": call, "name": part.get("name"), "input": arguments_of(part.get("arguments") or {})}
    if kind == "tool_call_response":
        content = result_content(part.get("response", part.get("result")))
        return {"type": "tool_result", "tool_use_id": part.get("id"), "content": content}
    if kind in ("reasoning", "thinking"):
        return {"type": "thinking", "thinking": as_text(part.get("content"))}
    if kind in ("blob", "uri"):
        source = {"type": "base64", "media_type": part.get("mime_type"), "data": part.get("content")}
        media = "image" if part.get("modality") == "image" else "document"
        return {"type": media, "source": source if kind == "blob" else {"type": "url", "url": part.get("uri")}}
    # Of any other block, the Anthropic SDK records only the type.
    return part | {"type": as_text(kind).removeprefix("anthropic_")}


def _tool(tool: JsonObject) -> JsonObject:
    return tool | {"parameters": tool["parameters_json_schema"]} if "parameters_json_schema" in tool else tool
