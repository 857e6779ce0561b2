"""The content blocks and tools of Bedrock's Converse API, as those of the Messages API.

A Converse block is an object whose one key names its kind. Each becomes one block, except a `cachePoint`, which becomes
the marker of the block before it. Values of the wrong type are passed on, so that the rules report them.
"""

import binascii
import json
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import Any

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig

CACHE_POINT = "cachePoint"
_TEXT_FORMATS = ("txt", "md", "csv", "html")


def is_cache_point(item: object) -> bool:
    return isinstance(item, dict) and item.get(CACHE_POINT) is not None and kind_of(item) is None


def kind_of(item: JsonObject) -> str | None:
    """Serializers of some SDKs write the unused kinds as null."""
    return next((kind for kind, value in item.items() if kind in KINDS and value is not None), None)


def blocks_of(items: Any) -> Any:
    """A list of blocks or of tools. A `cachePoint` with nothing before it marks nothing."""
    if not isinstance(items, list):
        return items
    blocks: list[Any] = []
    for item in items:
        if not is_cache_point(item):
            blocks.append(_block(item))
        elif blocks and isinstance(blocks[-1], dict):
            blocks[-1].setdefault("cache_control", {"type": "ephemeral"} | renamed(item[CACHE_POINT], ttl="ttl"))
    return blocks


def message_of(message: Any) -> Any:
    if isinstance(message, dict) and "content" in message:
        return message | {"content": blocks_of(message["content"])}
    return message


def renamed(value: object, **names: str) -> JsonObject:
    """Those fields that are set, each given as `new="old"`."""
    fields = as_object(value)
    return {new: fields[old] for new, old in names.items() if fields.get(old) is not None}


def _block(item: object) -> object:
    if not isinstance(item, dict):
        return item
    if kind := kind_of(item):
        return KINDS[kind](item[kind])
    # A kind with no counterpart, such as video, keeps its name and its place.
    return {"type": next(iter(item), None)} | item


def _text(text: object) -> JsonObject:
    return {"type": "text", "text": text}


def _tool_use(call: object) -> JsonObject:
    kind = dig(call, "type") or "tool_use"
    return {"type": kind} | renamed(call, id="toolUseId", name="name", input="input")


def _tool_result(result: object) -> JsonObject:
    block = {"type": "tool_result"} | renamed(result, tool_use_id="toolUseId", content="content")
    if "content" in block:
        block["content"] = blocks_of(block["content"])
    return block | ({"is_error": True} if dig(result, "status") == "error" else {})


def _reasoning(reasoning: object) -> JsonObject:
    if dig(reasoning, "redactedContent") is not None:
        return {"type": "redacted_thinking"} | renamed(reasoning, data="redactedContent")
    return {"type": "thinking"} | renamed(dig(reasoning, "reasoningText"), thinking="text", signature="signature")


def _image(image: object) -> JsonObject:
    return {"type": "image", "source": _binary(dig(image, "source"), f"image/{as_text(dig(image, 'format'))}")}


def _document(document: object) -> JsonObject:
    described = renamed(document, title="name", context="context", citations="citations")
    source = _document_source(as_object(dig(document, "source")), dig(document, "format"))
    return {"type": "document", "source": source} | described


def _document_source(source: JsonObject, file_format: object) -> JsonObject:
    if source.get("content") is not None:
        return {"type": "content", "content": blocks_of(source["content"])}
    text = source.get("text")
    if text is None and file_format in _TEXT_FORMATS and (data := _base64_in(source)):
        with suppress(ValueError):
            text = binascii.a2b_base64(data).decode()
    if text is not None:
        return {"type": "text", "media_type": "text/plain", "data": text}
    return _binary(source, "application/pdf") if file_format in ("pdf", None) else _unopened(source)


def _binary(source: object, media_type: str) -> JsonObject:
    data = _base64_in(source)
    return {"type": "base64", "media_type": media_type, "data": data} if data else _unopened(source)


def _base64_in(source: object) -> str:
    """boto3 takes raw bytes, which `json.dumps(default=str)` saves as Python shows them."""
    data = as_text(dig(source, "bytes"))
    return "" if data.startswith(("b'", 'b"')) else data


def _unopened(source: object) -> JsonObject:
    """An object in S3 or an office file. Like an uploaded file, it has an identity and no known size."""
    return {"type": "file", "file_id": sha256(ascii(source).encode()).hexdigest()}


def _guarded(content: object) -> JsonObject:
    """The guardrail's selection is sent to the model like any other content."""
    image = dig(content, "image")
    return _image(image) if image else _text(dig(content, "text", "text"))


def _cited(cited: object) -> JsonObject:
    return _text("".join(as_text(dig(piece, "text")) for piece in as_list(dig(cited, "content"))))


def _search_result(result: object) -> JsonObject:
    fields = renamed(result, source="source", title="title", citations="citations")
    return {"type": "search_result", "content": blocks_of(dig(result, "content"))} | fields


def _tool_change(kind: str, change: object) -> JsonObject:
    tool = renamed(dig(change, "tool"), type="type", name="name", server_name="serverName")
    return {"type": kind, "tool": {"type": "tool_reference"} | tool}


def _tool(spec: object) -> JsonObject:
    schema = renamed(dig(spec, "inputSchema"), input_schema="json")
    return renamed(spec, name="name", description="description") | schema | renamed(spec, strict="strict")


KINDS: dict[str, Callable[[Any], JsonObject]] = {
    "text": _text,
    "json": lambda value: _text(json.dumps(value, ensure_ascii=False, separators=(",", ":"))),
    "toolUse": _tool_use,
    "toolResult": _tool_result,
    "reasoningContent": _reasoning,
    "image": _image,
    "document": _document,
    "guardContent": _guarded,
    "citationsContent": _cited,
    "searchResult": _search_result,
    "toolAddition": lambda change: _tool_change("tool_addition", change),
    "toolRemoval": lambda change: _tool_change("tool_removal", change),
    "toolSpec": _tool,
    "systemTool": lambda tool: renamed(tool, type="name", name="name"),
}
