"""Steps of the Vercel AI SDK as `JSON.stringify` writes them: one by one, or inside a result."""

from collections.abc import Iterator, Sequence

from ctxpolicy.core.coverage import NO_PROMPT, Coverage, Unseen
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_list, as_object, as_text, dig
from ctxpolicy.readers.formats.stated_counts import stated_count
from ctxpolicy.readers.rebuilt.endings import stop_reason_of
from ctxpolicy.readers.rebuilt.usage import usage_from_inclusive
from ctxpolicy.readers.records import json_records
from ctxpolicy.readers.source import Source
from ctxpolicy.readers.times import calendar_time
from ctxpolicy.wire.bodies import complete, is_claude
from ctxpolicy.wire.parsing import Unreadable, parse_object
from ctxpolicy.wire.reading import OTHER_PROVIDERS, Reading

_LOG = "Vercel AI SDK"
_INCLUDE_BODY = "Pass `include: { requestBody: true }` (`experimental_include` in version 6)."
_RECORD = "Record the calls with `ctxpolicy run`."
_PLATFORMS = ("bedrock", "vertex")


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    for source in sources:
        for line, record in json_records(source, reading):
            # A result repeats its last step's fields beside `steps`.
            for step in as_list(record.get("steps")) or [record.get("step") or record]:
                with reading.at(source.name, line):
                    if exchange := _exchange(as_object(step), reading.blank_exchange(source.name, line), reading):
                        yield exchange


def _exchange(step: JsonObject, exchange: Exchange, reading: Reading) -> Exchange | None:
    response, body = as_object(step.get("response")), dig(step, "request", "body")
    body = parse_object(body) if isinstance(body, str) else as_object(body)
    exchange.model = as_text(response.get("modelId") or dig(step, "model", "modelId") or body.get("model"))
    if not exchange.model or not isinstance(step.get("usage"), dict):
        raise Unreadable("has no `usage` or no `response.modelId`, so it is not a whole step")
    provider = as_text(dig(step, "model", "provider")) or " ".join(as_object(step.get("providerMetadata")))
    if not is_claude(exchange.model) and not is_claude(provider):
        reading.skip(OTHER_PROVIDERS)
        return None
    exchange.provider = next((platform for platform in _PLATFORMS if platform in provider), "")
    # The SDK dates only the response. An earlier start would make steps in a row look concurrent.
    exchange.time = exchange.first_byte_time = calendar_time(response.get("timestamp"))
    if exchange.time is None:
        reading.warn(exchange.file, exchange.line, "has no `response.timestamp` that reads as a time")
    if request_id := as_text(dig(response, "headers", "request-id")):
        exchange.headers = {"request-id": request_id}
    # Other providers' packages reach Claude too, with bodies in their own terms.
    speaks_messages = "anthropic" in provider and "gateway" not in provider
    if "messages" in body and (speaks_messages or not provider):
        exchange.request = body
    else:
        exchange.conversation = _tool_loop(step)
    usage = _usage(step, provider)
    exchange.response = _reply(step, response) | {"usage": usage}
    complete(exchange, reading)
    if unseen := _unseen(exchange, usage):
        can_include_body = speaks_messages and exchange.request is None
        exchange.coverage = Coverage(_LOG, unseen, _INCLUDE_BODY if can_include_body else _RECORD)
    return exchange


def _reply(step: JsonObject, response: JsonObject) -> JsonObject:
    """`streamText` keeps no body, so its reply is only an id and a reason for stopping."""
    if dig(response, "body", "type") == "message":
        return as_object(response["body"])
    finish = as_text(step.get("finishReason"))
    reply = {"id": response.get("id"), "model": response.get("modelId")}
    if finish == "error":
        return reply | {"error": {"type": "stream_error"}}
    raw = step.get("rawFinishReason") if dig(step, "providerMetadata", "anthropic") else None
    return reply | {"stop_reason": raw or stop_reason_of(finish) or None}


def _usage(step: JsonObject, provider: str) -> JsonObject | None:
    """The API's own usage where the step kept it. None for a stream that broke before it gave any."""
    counts, metadata = step["usage"], as_object(step.get("providerMetadata"))
    output = stated_count(counts, "outputTokens", "completionTokens")
    for raw in (dig(step, "response", "body", "usage"), counts.get("raw"), dig(metadata, "anthropic", "usage")):
        if isinstance(raw, dict) and "input_tokens" in raw and "input_tokens_details" not in raw:
            # A stream's usage may be that of its first event. With iterations, the SDK's count is their sum.
            is_stale = as_count(raw.get("output_tokens")) < output and not raw.get("iterations")
            return raw | {"output_tokens": output} if is_stale else raw
    given = stated_count(counts, "inputTokens", "promptTokens")
    stated = as_object(dig(metadata, "bedrock", "usage")) | as_object(metadata.get("anthropic")) | counts
    stated |= as_object(counts.get("inputTokenDetails"))
    read = stated_count(stated, "cacheReadTokens", "cachedInputTokens", "cacheReadInputTokens")
    written = stated_count(stated, "cacheWriteTokens", "cacheCreationInputTokens", "cacheWriteInputTokens")
    if stated.get("noCacheTokens") is not None:
        given = stated_count(stated, "noCacheTokens") + read + written
    elif "inputTokenDetails" not in counts and ("anthropic" in provider or "bedrock" in provider):
        # Before version 6, these two providers left cached tokens out of the input count.
        given += read + written
    return usage_from_inclusive(given, output, read, written) if given or output else None


def _tool_loop(step: JsonObject) -> str | None:
    """Without prompts, only the steps of one call are known to share a history.

    Before `callId`, each step listed the messages of all steps so far, so the first tool call names the loop.
    """
    if call := as_text(step.get("callId")):
        return call if step.get("stepNumber") or step.get("finishReason") == "tool-calls" else None
    parts = (part for reply in as_list(dig(step, "response", "messages")) for part in as_list(dig(reply, "content")))
    return next(filter(None, (as_text(dig(part, "toolCallId")) for part in parts)), None)


def _unseen(exchange: Exchange, usage: JsonObject | None) -> Unseen:
    unseen = Unseen.TIME if exchange.time is None else Unseen(0)
    if exchange.request is None:
        unseen |= NO_PROMPT
        if usage and usage.get("cache_creation_input_tokens") and not usage.get("cache_creation"):
            unseen |= Unseen.LIFETIMES
    elif exchange.provider in _PLATFORMS and "anthropic_version" not in exchange.request:
        # The step holds the body from before the SDK adapted it to the platform.
        unseen |= Unseen.BODY
    return unseen
