"""Bedrock's own words for usage: the Converse API's, and those of its invocation metrics."""

from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_list, as_object

_COUNTS = {
    "input_tokens": ("inputTokens", "inputTokenCount"),
    "cache_read_input_tokens": ("cacheReadInputTokens", "cacheReadInputTokenCount"),
    "cache_creation_input_tokens": ("cacheWriteInputTokens", "cacheWriteInputTokenCount"),
    "output_tokens": ("outputTokens", "outputTokenCount"),
}


def bedrock_usage(counts: JsonObject) -> JsonObject:
    """The counts that are there, under the Messages API's names."""
    usage = {name: counts[key] for name, keys in _COUNTS.items() for key in keys if counts.get(key) is not None}
    details = map(as_object, as_list(counts.get("cacheDetails")))
    if for_an_hour := sum(as_count(detail.get("inputTokens")) for detail in details if detail.get("ttl") == "1h"):
        usage["cache_creation"] = {"ephemeral_1h_input_tokens": for_an_hour}
    return usage


def from_converse(reply: JsonObject) -> JsonObject:
    """The stop reason and usage of a Converse reply, or of one of its stream's events."""
    summary = {"stop_reason": reply.get("stopReason"), "usage": bedrock_usage(as_object(reply.get("usage")))}
    return {name: value for name, value in summary.items() if value}
