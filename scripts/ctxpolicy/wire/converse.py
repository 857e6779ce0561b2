"""Bedrock's own words for a reply and its usage: the Converse API's, and those of its invocation metrics."""

from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_list, as_object, dig
from ctxpolicy.wire.converse_blocks import blocks_of

_COUNTS = {
    "input_tokens": ("inputTokens", "inputTokenCount"),
    "cache_read_input_tokens": ("cacheReadInputTokens", "cacheReadInputTokenCount"),
    "cache_creation_input_tokens": ("cacheWriteInputTokens", "cacheWriteInputTokenCount"),
    "output_tokens": ("outputTokens", "outputTokenCount"),
}


def bedrock_usage(counts: JsonObject) -> JsonObject:
    """The counts that are there, under the Messages API's names."""
    usage = {name: counts[key] for name, keys in _COUNTS.items() for key in keys if counts.get(key) is not None}
    if details := as_list(counts.get("cacheDetails")):
        # Stated even at 0, so that it is not worked out from the markers.
        for_an_hour = sum(as_count(dig(detail, "inputTokens")) for detail in details if dig(detail, "ttl") == "1h")
        usage["cache_creation"] = {"ephemeral_1h_input_tokens": for_an_hour}
    return usage


def is_converse_reply(reply: JsonObject, is_expected: bool) -> bool:
    """Other libraries write `inputTokens` too, and count cached tokens in it, so that alone proves nothing."""
    if is_expected:
        return "stopReason" in reply or "output" in reply or "inputTokens" in as_object(reply.get("usage"))
    return "stopReason" in reply and ("metrics" in reply or dig(reply, "output", "message") is not None)


def from_converse(reply: JsonObject) -> JsonObject:
    """A Converse reply as a message, or as much of one as an event of its stream holds."""
    summary = {"stop_reason": reply.get("stopReason"), "usage": bedrock_usage(as_object(reply.get("usage")))}
    if message := as_object(dig(reply, "output", "message")):
        summary |= {"type": "message", "role": "assistant", "content": blocks_of(message.get("content"))}
    return {name: value for name, value in summary.items() if value}
