"""A Messages request from the prompt that the Vercel AI SDK hands to a provider."""

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.readers.rebuilt.chat import arguments_of, request_from_chat
from ctxpolicy.readers.rebuilt.genai import result_content

_CHOICES = {"auto": "auto", "required": "any", "none": "none", "tool": "tool"}


def request_from_ai_sdk(messages: object, tools: object, tool_choice: object) -> JsonObject:
    chat = [_message(as_object(message)) for message in as_list(messages)]
    request = request_from_chat(chat, [_tool(as_object(tool)) for tool in as_list(tools)])
    if "tools" in request and (choice := _CHOICES.get(as_text(dig(tool_choice, "type")))):
        named = {"name": dig(tool_choice, "toolName")} if choice == "tool" else {}
        request["tool_choice"] = {"type": choice} | named
    return request


def _message(message: JsonObject) -> JsonObject:
    role, content = message.get("role"), message.get("content")
    if isinstance(content, list):
        content = [_block(part) | _marker(part) for part in map(as_object, content)]
    return {"role": "user" if role == "tool" else role, "content": content} | _marker(message)


def _block(part: JsonObject) -> JsonObject:
    """Release 4 has `args` and `result` where later ones have `input` and `output`."""
    kind = part.get("type")
    if kind == "text":
        return {"type": "text", "text": as_text(part.get("text"))}
    if kind == "tool-call":
        use = "server_tool_use" if part.get("providerExecuted") else "tool_use"
        arguments = arguments_of(part.get("input") or part.get("args") or {})
        return {"type": use, "id": part.get("toolCallId"), "name": part.get("toolName"), "input": arguments}
    if kind == "tool-result":
        output = as_object(part.get("output"))
        content = result_content(output.get("value", output or part.get("result")))
        failed = {"is_error": True} if as_text(output.get("type")).startswith("error") else {}
        return {"type": "tool_result", "tool_use_id": part.get("toolCallId"), "content": content} | failed
    if kind == "reasoning":
        signature = as_text(_options(part).get("signature"))
        return {"type": "thinking", "thinking": as_text(part.get("text")), "signature": signature}
    if kind in ("file", "image"):
        media_type, data = as_text(part.get("mediaType")), as_text(part.get("data") or part.get("image"))
        is_url = data.startswith(("http://", "https://"))
        source = {"type": "url", "url": data} if is_url else {"type": "base64", "media_type": media_type, "data": data}
        return {"type": "image" if kind == "image" or media_type.startswith("image") else "document", "source": source}
    return {key: value for key, value in part.items() if key != "providerOptions"}


def _tool(tool: JsonObject) -> JsonObject:
    if tool.get("type") != "function":
        return {"type": tool.get("id"), "name": tool.get("name")} | as_object(tool.get("args"))
    return tool | {"parameters": tool.get("inputSchema") or tool.get("parameters")} | _marker(tool)


def _options(holder: JsonObject) -> JsonObject:
    return as_object(dig(holder.get("providerOptions") or holder.get("providerMetadata"), "anthropic"))


def _marker(holder: JsonObject) -> JsonObject:
    options = _options(holder)
    marker = options.get("cacheControl") or options.get("cache_control")
    return {"cache_control": marker} if marker else {}
