"""LiteLLM's standard logging payloads, and the rows of its proxy's spend logs."""

from collections.abc import Iterator, Sequence

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.readers.formats.sides import text_of
from ctxpolicy.readers.labels import first_label
from ctxpolicy.readers.rebuilt.counts import Counts, counts_of
from ctxpolicy.readers.rebuilt.logged_call import PLATFORMS, Keeper, LoggedCall, embedded, exchange_of
from ctxpolicy.readers.source import Source
from ctxpolicy.readers.tables import rows_or_records
from ctxpolicy.wire.bodies import is_claude
from ctxpolicy.wire.parsing import Unreadable
from ctxpolicy.wire.reading import OTHER_ENDPOINTS, OTHER_PROVIDERS, Reading
from ctxpolicy.wire.urls import region_of

OWN_CACHE = "calls that LiteLLM answered from its own cache"
NEVER_SENT = "calls that LiteLLM refused itself"

_LOG_MESSAGES = "Set `turn_off_message_logging: false` in LiteLLM."
_STAND_INS = {
    b"redacted-by-litellm": _LOG_MESSAGES,
    b"litellm_truncated": "Raise LiteLLM's `MAX_STRING_LENGTH_PROMPT_IN_DB` above the length of your longest text.",
}
_PAYLOADS = Keeper("LiteLLM", _LOG_MESSAGES, _STAND_INS)
_SPEND_LOGS = Keeper("LiteLLM spend", "Set `store_prompts_in_spend_logs: true` in LiteLLM.", _STAND_INS)
# Another LiteLLM in between, or a row from before the provider was recorded.
_UNKNOWN_PROVIDERS = ("litellm_proxy", "")
_SESSION_IDS = ("session_id", "litellm_session_id", "trace_id", "litellm_trace_id")
_MASTER_KEYS_USER = "default_user_id"


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    for source in sources:
        for line, record in rows_or_records(source, reading, ("data",)):
            with reading.at(source.name, line):
                payload = as_object(record.get("standard_logging_object")) or record
                yield from _exchanges(payload, source.name, line, reading)


def _exchanges(record: JsonObject, file: str, line: int, reading: Reading) -> Iterator[Exchange]:
    if "call_type" not in record:
        raise Unreadable("has no `call_type`, so it is not a LiteLLM record")
    metadata, response = as_object(embedded(record.get("metadata"))), as_object(embedded(record.get("response")))
    model, provider = _model(record, metadata, response), as_text(record.get("custom_llm_provider"))
    error = as_object(record.get("error_information") or metadata.get("error_information"))
    has_failed = record.get("status") == "failure"
    if reason := _why_skipped(record, model, provider):
        reading.skip(reason)
        return
    if has_failed and not (error.get("llm_provider") or record.get("api_base")):
        reading.skip(NEVER_SENT)
        return
    is_spend_log = "request_id" in record
    messages, settings = _stored_body(record) if is_spend_log else _logged_body(record)
    failure = f"{text_of(error.get('error_code')) or 'failure'} {as_text(error.get('error_message'))}".strip()
    call = LoggedCall(
        id=as_text(record.get("request_id") or record.get("id")),
        model=model,
        provider=PLATFORMS.get(provider, ""),
        start=record.get("startTime"),
        # Without a stream, LiteLLM gives the end of the call here.
        first_byte=record.get("completionStartTime") if record.get("stream") else None,
        end=record.get("endTime"),
        messages=None if "responses" in as_text(record["call_type"]) else messages,
        settings=settings,
        counts=_counts(record, metadata, response),
        error=failure if has_failed else "",
        reply=_reply(response),
    )
    if "pass_through" in as_text(record["call_type"]) and "max_tokens" not in settings:
        call.unseen |= Unseen.SYSTEM | Unseen.TOOLS
    exchange = exchange_of(call, _SPEND_LOGS if is_spend_log else _PAYLOADS, file, line, reading)
    exchange.region = region_of(as_text(record.get("api_base")))
    exchange.project = first_label(metadata.get("user_api_key_team_alias"), metadata.get("user_api_key_alias"))
    exchange.key_alias = first_label(metadata.get("user_api_key_alias"))
    exchange.session = first_label(*(holder.get(name) for name in _SESSION_IDS for holder in (record, metadata)))
    exchange.user = _user(record, metadata)
    if request_id := as_text(dig(record, "hidden_params", "additional_headers", "llm_provider-request-id")):
        exchange.headers = {"request-id": request_id}
    yield exchange


def _user(record: JsonObject, metadata: JsonObject) -> str | None:
    """The key's owner comes first, since a client may put the id of its session into the end user's."""
    owner = first_label(metadata.get("user_api_key_user_id"), record.get("user"))
    end_user = first_label(record.get("end_user"), metadata.get("user_api_key_end_user_id"))
    return (end_user or owner) if owner in (None, _MASTER_KEYS_USER) else owner


def _why_skipped(record: JsonObject, model: str, provider: str) -> str | None:
    is_served = provider in PLATFORMS or provider in _UNKNOWN_PROVIDERS
    if not is_served or not (is_claude(model) or provider == "anthropic"):
        return OTHER_PROVIDERS
    if any(word in as_text(record["call_type"]) for word in ("batch", "file", "count_tokens")):
        return OTHER_ENDPOINTS
    # Such a record repeats the counts of the call that filled the cache.
    return OWN_CACHE if str(record.get("cache_hit")).lower() == "true" else None


def _model(record: JsonObject, metadata: JsonObject, response: JsonObject) -> str:
    """`model` may be the proxy's alias, or a deployment's name."""
    priced_as = dig(record.get("model_map_information") or metadata.get("model_map_information"), "model_map_key")
    routed = [dig(record, "hidden_params", "litellm_model_name"), record.get("model")]
    if record.get("model") == record.get("model_group"):
        routed.insert(1, priced_as)
    return as_text(next(filter(is_claude, (*routed, priced_as, response.get("model"))), record.get("model")))


def _logged_body(record: JsonObject) -> tuple[object, JsonObject]:
    messages = embedded(record.get("messages"))
    if "pass_through" in as_text(record["call_type"]) and len(as_list(messages)) == 1:
        # The whole body may be logged as the text of one message.
        body = as_object(embedded(dig(as_list(messages)[0], "content")))
        return body.get("messages"), body
    settings = as_object(embedded(record.get("model_parameters")))
    # On the Messages route, LiteLLM also puts the system prompt before the messages.
    has_system = any(dig(message, "role") == "system" for message in as_list(messages)[:1])
    return messages, settings | {"system": None} if has_system else settings


def _stored_body(record: JsonObject) -> tuple[object, JsonObject]:
    body = as_object(embedded(record.get("proxy_server_request")))
    # A proxy that stores only the latest turn keeps just the model and one message.
    is_last_turn = body.keys() <= {"model", "messages"} and len(as_list(body.get("messages"))) == 1
    return None if is_last_turn else body.get("messages"), body


def _counts(record: JsonObject, metadata: JsonObject, response: JsonObject) -> Counts | None:
    for usage in (as_object(metadata.get("usage_object")), as_object(response.get("usage"))):
        if counts := counts_of(usage, inclusive="prompt_tokens" in usage):
            return counts
    totals = {name: record.get(name) for name in ("prompt_tokens", "completion_tokens")}
    return counts_of(as_object(metadata.get("additional_usage_values")) | totals, inclusive=True)


def _reply(response: JsonObject) -> JsonObject:
    choices = as_list(response.get("choices"))
    if not choices:
        return response
    # Its `model` may be the alias that the client asked for.
    return {"id": response.get("id"), "stop_reason": dig(choices[0], "finish_reason")}
