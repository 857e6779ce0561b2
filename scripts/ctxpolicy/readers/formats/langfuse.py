"""A Langfuse server's observations, alone or within their traces, from its API, its tables and its blob exports."""

from collections.abc import Iterator, Sequence

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.readers.labels import first_label
from ctxpolicy.readers.rebuilt.counts import Counts, counts_of, unknown_cache_count
from ctxpolicy.readers.rebuilt.logged_call import PLATFORMS, Keeper, LoggedCall, embedded, exchange_of
from ctxpolicy.readers.rebuilt.wrapped_calls import innermost
from ctxpolicy.readers.source import Source
from ctxpolicy.readers.tables import rows_or_records
from ctxpolicy.wire.bodies import is_claude
from ctxpolicy.wire.parsing import Unreadable
from ctxpolicy.wire.reading import OTHER_PROVIDERS, Reading

NOT_GENERATIONS = "observations that are not generations"
BARE_TRACES = "traces exported without their observations"
NO_MODEL = "generations that name no model"
_NEVER_SEEN = Unseen.BODY | Unseen.MARKERS
_WITH_INPUT = "Export the observations with their input: the field group `io`."
_KEEPER = Keeper(
    "Langfuse",
    _WITH_INPUT,
    {b"redacted-by-litellm": "Set `turn_off_message_logging: false` in LiteLLM."},
)


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    for source in sources:
        yield from innermost(_calls(source, reading), reading)


def _calls(source: Source, reading: Reading) -> Iterator[tuple[Exchange, str]]:
    for line, record in rows_or_records(source, reading, ("data",)):
        for observation in _observations(record, reading):
            if as_text(observation.get("type")).upper() not in ("GENERATION", ""):
                reading.skip(NOT_GENERATIONS)
                continue
            with reading.at(source.name, line):
                if call := _call(observation, reading):
                    parent = as_text(_field(observation, "parentObservationId", "parent_observation_id"))
                    exchange = exchange_of(call, _KEEPER, source.name, line, reading)
                    _label(exchange, observation, as_object(record.get("trace")) or record)
                    yield exchange, parent


def _label(exchange: Exchange, observation: JsonObject, trace: JsonObject) -> None:
    metadata = observation.get("metadata")
    resource = _holding("resourceAttributes", metadata) or _holding("resourceAttributes", trace.get("metadata"))
    service = first_label(dig(embedded(resource.get("resourceAttributes")), "service.name"))
    # OpenTelemetry's name for a service that was given none.
    exchange.project = None if service and service.startswith("unknown_service") else service
    exchange.agent = first_label(_holding("lc_agent_name", metadata).get("lc_agent_name"))
    exchange.user = first_label(*(each.get(name) for each in (observation, trace) for name in ("userId", "user_id")))


def _observations(record: JsonObject, reading: Reading) -> list[JsonObject]:
    nested = record.get("observations", dig(record, "trace", "observations"))
    if nested is None:
        return [record]
    # A list of traces gives only the ids.
    observations = [each for each in as_list(nested) if isinstance(each, dict)]
    if not observations:
        reading.skip(BARE_TRACES)
    return observations


def _field(observation: JsonObject, *names: str) -> object:
    """The API writes names in camel case, and blob exports and the Python client with underscores."""
    for name in names:
        if value := observation.get(name):
            return embedded(value)
    return None


def _holding(key: str, logged: object) -> JsonObject:
    """The object, if it has this key. Text without it is not worth parsing."""
    return as_object(embedded(logged)) if isinstance(logged, str | dict) and key in logged else {}


def _call(observation: JsonObject, reading: Reading) -> LoggedCall | None:
    if not as_text(observation.get("type")):
        raise Unreadable("has no `type`, so it is not a Langfuse observation")
    model = as_text(_field(observation, "model", "providedModelName", "provided_model_name"))
    if not is_claude(model):
        reading.skip(OTHER_PROVIDERS if model else NO_MODEL)
        return None
    messages, body = _prompt(_field(observation, "input"))
    settings = as_object(_field(observation, "modelParameters", "model_parameters")) | body
    has_system = settings.get("system") or any(dig(message, "role") == "system" for message in messages[:1])
    # Each integration chooses what to keep as the input, so a part that is missing may still have been sent.
    unseen = _NEVER_SEEN
    if not has_system:
        unseen |= Unseen.SYSTEM
    if not settings.get("tools"):
        unseen |= Unseen.TOOLS
    error = as_text(_field(observation, "statusMessage", "status_message")) or "error"
    return LoggedCall(
        id=as_text(observation.get("id")),
        model=model,
        provider=PLATFORMS.get(as_text(_holding("ls_provider", observation.get("metadata")).get("ls_provider")), ""),
        start=_field(observation, "startTime", "start_time"),
        first_byte=_field(observation, "completionStartTime", "completion_start_time"),
        end=_field(observation, "endTime", "end_time"),
        messages=messages,
        settings=settings,
        counts=_counts(observation),
        error=error if observation.get("level") == "ERROR" else "",
        reply=_holding("stop_reason", observation.get("output")),
        unseen=unseen,
    )


def _prompt(logged: object) -> tuple[list[object], JsonObject]:
    """The messages, and whatever was logged beside them."""
    body = as_object(logged)
    # `@observe` logs the arguments of the function.
    body = as_object(body.get("kwargs")) or body
    messages, tools = list[object](), []
    for message in as_list(body.get("messages", logged)):
        if not isinstance(message, dict) or not ("role" in message or "type" in message):
            return [], body
        content = message.get("content")
        # The LangChain handler lists each tool's definition as a last message.
        if message.get("role") == "tool" and isinstance(content, dict) and "tool_call_id" not in message:
            tools.append(content)
        elif "parts" in message:
            # OpenTelemetry's form, which only the spans themselves hold whole.
            return [], body
        else:
            messages.append(message)
    return messages, body | {"tools": tools} if tools else body


def _counts(observation: JsonObject) -> Counts | None:
    """In `usageDetails` each token is in one count only. The older fields hold sums."""
    details = _field(observation, "usageDetails", "usage_details", "providedUsageDetails", "provided_usage_details")
    if unread := unknown_cache_count(details):
        raise Unreadable(f"the count `{unread:.40}` is not one that is known, so the call cannot be priced")
    if counts := counts_of(details, inclusive=False):
        return counts
    totals = {"input": _field(observation, "promptTokens", "inputUsage")}
    totals["output"] = _field(observation, "completionTokens", "outputUsage")
    return counts_of(_field(observation, "usage") or totals, inclusive=True)
