"""The ways in which a span holds a prompt.

Each gives None if the span does not hold one in that way, and raises `Unreadable` if it holds only a part of it.
A part is never passed on, because what is missing would look like a change.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.readers.formats.otel.spans import Span
from ctxpolicy.readers.rebuilt.ai_sdk import request_from_ai_sdk
from ctxpolicy.readers.rebuilt.chat import request_from_chat
from ctxpolicy.readers.rebuilt.genai import request_from_parts
from ctxpolicy.wire.parsing import Unreadable, parse_json

_REDACTED = "__REDACTED__"
_SETTINGS = ("max_tokens", "cache_control", "thinking", "output_config", "tool_choice", "context_management")
_WITHOUT_MARKERS = Unseen.BODY | Unseen.MARKERS
_WITHOUT_TOOLS = _WITHOUT_MARKERS | Unseen.TOOLS
# Plain text shows no sign of a cut, except that the longest value is as long as a limit that someone would choose.
_LIKELY_LIMITS = frozenset({*(2**power for power in range(7, 21)), 255, 500, 4095, *range(1000, 100_001, 1000)})


class Prompt(NamedTuple):
    request: JsonObject
    unseen: Unseen


Shape = Callable[[Span], Prompt | None]


def genai_parts(span: Span) -> Prompt | None:
    if span.attributes.get("anthropic.content.truncated"):
        raise Unreadable("the SDK shortened it")
    if "gen_ai.input.messages" not in span.attributes:
        return None
    system = span.attributes.get("gen_ai.system_instructions")
    if system is None and span.lost_attributes:
        raise Unreadable("attributes were dropped")
    if as_text(system).startswith("["):
        system = span.json("gen_ai.system_instructions")
    tools = _each_parsed(span.json("gen_ai.tool.definitions")) or span.first(
        ("model_request_parameters>function_tools",)
    )
    request = request_from_parts(system, span.json("gen_ai.input.messages"), tools)
    return _with_tools_if_any(request) if request else None


def genai_numbered(span: Span) -> Prompt | None:
    """The earlier conventions: `gen_ai.prompt.0.role`, `gen_ai.prompt.0.content` and so on."""
    messages = [
        message | {"content": _blocks_or_text(message.get("content")), "tool_calls": _items(message.get("tool_calls"))}
        for message in _numbered_messages(span, "gen_ai.prompt.")
    ]
    if not any(message["content"] for message in messages):
        return None
    tools = [
        {key: parse_json(value) if key in ("parameters", "input_schema") else value for key, value in texts.items()}
        for texts in (_texts(tool) for tool in _numbered(span, "llm.request.functions."))
    ]
    return _with_tools_if_any(request_from_chat(messages, tools))


def genai_chat(span: Span) -> Prompt | None:
    """The earliest conventions: all messages in `gen_ai.prompt`."""
    if not as_text(span.attributes.get("gen_ai.prompt")).startswith("["):
        return None
    return Prompt(request_from_chat(span.json("gen_ai.prompt")), _WITHOUT_TOOLS)


def openinference_input(span: Span) -> Prompt | None:
    """`input.value` has the arguments of the SDK's method, or LangChain's messages in a batch of one."""
    if not as_text(span.attributes.get("input.value")).startswith("{"):
        return None
    stated = as_object(span.json("input.value"))
    if not (messages := as_list(stated.get("messages"))):
        return None
    settings = as_object(span.json("llm.invocation_parameters"))
    if isinstance(messages[0], list):
        tools = settings.get("tools") or _openinference_tools(span)
        request = _settings(settings) | request_from_chat(messages[0], tools)
        return Prompt(request, Unseen.BODY) if settings else _with_tools_if_any(request)
    # Earlier releases keep some arguments only among the parameters.
    return Prompt(_from_arguments(settings | stated), Unseen.BODY)


def openinference_numbered(span: Span) -> Prompt | None:
    messages = [
        _openinference_message(as_object(each.get("message")))
        for each in _numbered_messages(span, "llm.input_messages.")
    ]
    if not messages or _REDACTED in (text for name, text in span.attributes.items() if "input_messages" in name):
        return None
    return _with_tools_if_any(request_from_chat(messages, _openinference_tools(span)))


def ai_sdk(span: Span) -> Prompt | None:
    """Markers on messages and tools are recorded, but not the one on the request."""
    if "ai.prompt.messages" not in span.attributes:
        return None
    tools = _each_parsed(span.json("ai.prompt.tools"))
    request = request_from_ai_sdk(span.json("ai.prompt.messages"), tools, span.json("ai.prompt.toolChoice"))
    return Prompt(request, _WITHOUT_MARKERS)


def langfuse(span: Span) -> Prompt | None:
    """The input is whatever the application passed. The LangChain handler passes messages, and then the tools."""
    if not as_text(span.attributes.get("langfuse.observation.input")).startswith(("[", "{")):
        return None
    stated = span.json("langfuse.observation.input")
    settings = _settings(as_object(span.json("langfuse.observation.model.parameters")))
    if isinstance(stated, dict):
        request = _from_arguments(stated)
    else:
        tools = [message["content"] for message in stated if _is_tool_definition(message)]
        request = request_from_chat(
            [each for each in stated if dig(each, "role") and not _is_tool_definition(each)], tools
        )
    if not request["messages"]:
        return None
    prompt = _with_tools_if_any(settings | request)
    # The Messages API takes its system prompt apart from the messages, so an application may well not have passed it.
    return prompt if "system" in request else prompt._replace(unseen=prompt.unseen | Unseen.SYSTEM)


def _with_tools_if_any(request: JsonObject) -> Prompt:
    """For a dialect in which a request without tools looks like one whose tools were not recorded."""
    return Prompt(request, _WITHOUT_MARKERS if "tools" in request else _WITHOUT_TOOLS)


def _from_arguments(arguments: JsonObject) -> JsonObject:
    prompt = request_from_chat(arguments.get("messages"), arguments.get("tools"), arguments.get("system"))
    return _settings(arguments) | prompt


def _settings(stated: JsonObject) -> JsonObject:
    return {name: stated[name] for name in _SETTINGS if isinstance(stated.get(name), dict | int)}


def _is_tool_definition(message: object) -> bool:
    content = as_object(dig(message, "content"))
    is_described = "function" in content or "name" in content
    return is_described and dig(message, "role") == "tool" and dig(message, "tool_call_id") is None


def _openinference_message(message: JsonObject) -> JsonObject:
    parts = [as_object(part.get("message_content")) for part in _items(message.get("contents"))]
    blocks = [
        {"type": "image_url", "image_url": dig(part, "image", "image", "url")} if "image" in part else part
        for part in parts
        if "text" in part or "image" in part
    ]
    calls = [call.get("tool_call") for call in _items(message.get("tool_calls"))]
    return message | {"content": blocks or message.get("content"), "tool_calls": calls}


def _openinference_tools(span: Span) -> list[Any]:
    return _each_parsed([dig(tool, "tool", "json_schema") for tool in _numbered(span, "llm.tools.")])


def _numbered_messages(span: Span, prefix: str) -> list[JsonObject]:
    messages = _numbered(span, prefix)
    if messages and span.lost_attributes:
        raise Unreadable("attributes were dropped")
    if messages and max(len(as_text(value)) for value in span.attributes.values()) in _LIKELY_LIMITS:
        raise Unreadable("a value ends at a limit")
    return messages


def _numbered(span: Span, prefix: str) -> list[JsonObject]:
    """The list of objects that was flattened into attributes named `prefix`, a number, and keys."""
    tree: JsonObject = {}
    for name, value in span.attributes.items():
        if as_text(name).startswith(prefix):
            *way, last = name[len(prefix) :].split(".", 8)
            holder = tree
            for key in way:
                if not isinstance(holder.get(key), dict):
                    holder[key] = {}
                holder = holder[key]
            holder[last] = value
    return _items(tree)


def _items(by_number: object) -> list[JsonObject]:
    numbered = [(key, item) for key, item in as_object(by_number).items() if key.isdecimal()]
    return [as_object(item) for _, item in sorted(numbered, key=lambda pair: (len(pair[0]), pair[0]))]


def _texts(stated: JsonObject) -> dict[str, str]:
    return {key: value for key, value in stated.items() if isinstance(value, str)}


def _each_parsed(listed: object) -> list[Any]:
    return [parse_json(item) if isinstance(item, str) else item for item in as_list(listed)]


def _blocks_or_text(content: object) -> object:
    """A list of blocks is written as its JSON, and nothing tells that from a text which happens to be JSON."""
    if isinstance(content, str) and content.startswith('[{"'):
        try:
            blocks = as_list(parse_json(content))
        except Unreadable:
            return content
        if all(dig(block, "type") for block in blocks):
            return blocks
    return content
