"""The events of a ConverseStream reply, as those of a Messages stream."""

from collections.abc import Container, Iterator

from ctxpolicy.core.jsonvalue import JsonObject, as_object, dig, is_integer
from ctxpolicy.wire.converse_blocks import blocks_of

CONTENT_EVENTS = ("messageStart", "contentBlockStart", "contentBlockDelta")
_EVENTS = (*CONTENT_EVENTS, "contentBlockStop", "messageStop", "metadata")


def tagged(event: JsonObject) -> JsonObject:
    """The SDKs give an event as an object whose one key names its kind."""
    kind = next(iter(event), None)
    return {**as_object(event[kind]), "type": kind} if len(event) == 1 and kind in _EVENTS else event


def as_message_events(event: JsonObject, begun: Container[int]) -> Iterator[JsonObject]:
    """`begun` are the indexes of the blocks so far. Converse announces only tool calls: the others just begin."""
    index = event.get("contentBlockIndex")
    if event["type"] == "messageStart":
        yield {"type": "message_start", "message": {"type": "message", "role": "assistant"}}
    elif event["type"] == "contentBlockStart":
        if call := as_object(dig(event, "start", "toolUse")):
            [block] = blocks_of([{"toolUse": call | {"input": {}}}])
            yield {"type": "content_block_start", "index": index, "content_block": block}
    elif is_integer(index) and (step := _step(as_object(event.get("delta")))):
        block, delta = step
        if index not in begun:
            yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}


def _step(delta: JsonObject) -> tuple[JsonObject, JsonObject] | None:
    """The empty block that the delta belongs to, and the delta itself."""
    thinking = {"type": "thinking", "thinking": ""}
    match delta:
        case {"text": text}:
            return {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
        case {"toolUse": {"input": text}}:
            return {"type": "tool_use"}, {"type": "input_json_delta", "partial_json": text}
        case {"reasoningContent": {"text": text}}:
            return thinking, {"type": "thinking_delta", "thinking": text}
        case {"reasoningContent": {"signature": signature}}:
            return thinking, {"type": "signature_delta", "signature": signature}
        case {"reasoningContent": {"redactedContent": data}}:
            return {"type": "redacted_thinking", "data": data}, {}
    return None
