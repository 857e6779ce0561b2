"""A repaired history written again in Converse's form, where blocks came, went or moved."""

import json

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, dig
from ctxpolicy.wire.converse_blocks import blocks_of, renamed


def with_listed_results(request: JsonObject) -> JsonObject:
    """Converse has no plain string for a result's content, so a translation never has one either."""

    def listed(block: object) -> object:
        text = dig(block, "content")
        is_plain = dig(block, "type") == "tool_result" and isinstance(text, str)
        return as_object(block) | {"content": [{"type": "text", "text": text}]} if is_plain else block

    messages = [
        each | {"content": list(map(listed, each["content"]))} if as_list(dig(each, "content")) else each
        for each in as_list(request.get("messages"))
    ]
    return request | {"messages": messages} if messages else request


def rewritten_messages(body: JsonObject, wanted: JsonObject) -> list[JsonObject]:
    """Each block that the body has is used as it stands there. Neither of the two may have markers on its blocks."""
    own = [item for message in as_list(body.get("messages")) for item in as_list(dig(message, "content"))]
    by_translation = {json.dumps(blocks_of([item]), sort_keys=True): item for item in own}

    def written(block: object) -> object:
        return by_translation.get(json.dumps([block], sort_keys=True)) or _new_block(as_object(block))

    return [
        as_object(message) | {"content": list(map(written, as_list(dig(message, "content"))))}
        for message in as_list(wanted.get("messages"))
    ]


def _new_block(block: JsonObject) -> JsonObject:
    """The kinds that repairs write. Any other comes out empty, and the caller's comparison then refuses it."""
    if block.get("type") == "tool_use":
        return {"toolUse": renamed(block, toolUseId="id", name="name", input="input")}
    if block.get("type") != "tool_result":
        return renamed(block, text="text")
    content = [_new_block(as_object(each)) for each in as_list(block.get("content"))]
    status = {"status": "error"} if block.get("is_error") else {}
    return {"toolResult": {"toolUseId": block.get("tool_use_id"), "content": content, **status}}
