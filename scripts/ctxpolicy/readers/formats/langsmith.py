"""LangSmith's runs: as its SDK posts them, as trees, and as its API lists them."""

import re
from collections.abc import Iterator, Sequence

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.readers.formats.langsmith_runs import model_runs
from ctxpolicy.readers.labels import first_label
from ctxpolicy.readers.rebuilt.counts import Counts, counts_of
from ctxpolicy.readers.rebuilt.logged_call import PLATFORMS, Keeper, LoggedCall, embedded, exchange_of
from ctxpolicy.readers.rebuilt.wrapped_calls import innermost
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.bodies import is_claude
from ctxpolicy.wire.reading import OTHER_PROVIDERS, Reading

OWN_CACHE = "calls that LangChain answered from its own cache"
_KEEPER = Keeper("LangSmith", "Export the runs with their inputs, and leave `LANGSMITH_HIDE_INPUTS` unset.", {})
_SPEAKER = re.compile(r"(?:^|\n)(^System|Human|AI|Tool): ")
_SERVERS_COUNTS = ("prompt_tokens", "completion_tokens", "prompt_token_details")


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    for source in sources:
        yield from innermost(_calls(source, reading), reading)


def _calls(source: Source, reading: Reading) -> Iterator[tuple[Exchange, str]]:
    for line, run in model_runs(source, reading):
        with reading.at(source.name, line):
            if call := _call(run, reading):
                exchange, metadata = exchange_of(call, _KEEPER, source.name, line, reading), _metadata(run)
                exchange.project = first_label(run.get("session_name"))
                exchange.agent = first_label(metadata.get("lc_agent_name"))
                exchange.user = first_label(metadata.get("user_id"))
                yield exchange, as_text(run.get("parent_run_id"))


def _metadata(run: JsonObject) -> JsonObject:
    return as_object(dig(embedded(run.get("extra")), "metadata") or run.get("metadata"))


def _call(run: JsonObject, reading: Reading) -> LoggedCall | None:
    inputs, extra = as_object(embedded(run.get("inputs"))), as_object(embedded(run.get("extra")))
    metadata = _metadata(run)
    parameters = as_object(extra.get("invocation_params"))
    settings = as_object(parameters.get("model_kwargs")) | parameters | inputs
    message, reply = _answer(as_object(embedded(run.get("outputs"))))
    names = (settings.get("model"), metadata.get("ls_model_name"), reply.get("model"), reply.get("model_name"))
    model, provider = as_text(next(filter(is_claude, names), "")), as_text(metadata.get("ls_provider"))
    if not model and provider != "anthropic":
        reading.skip(OTHER_PROVIDERS)
        return None
    # LangChain replays a cached reply with its old counts, and marks it so.
    if dig(message, "usage_metadata", "total_cost") == 0:
        reading.skip(OWN_CACHE)
        return None
    return LoggedCall(
        id=as_text(run.get("id")),
        model=model or as_text(names[0] or names[1]),
        provider=PLATFORMS.get(provider, ""),
        start=run.get("start_time"),
        first_byte=run.get("first_token_time"),
        end=run.get("end_time"),
        messages=_messages(inputs),
        settings=settings,
        counts=_counts(run, metadata, message, reply),
        error=as_text(run.get("error")),
        reply=reply | {"content": message.get("content")},
        unseen=Unseen.BODY if "messages" in inputs else Unseen.BODY | Unseen.MARKERS,
    )


def _messages(inputs: JsonObject) -> object:
    """LangChain logs a batch of one conversation. Its collectors keep only `prompts`, the messages run together."""
    if "messages" not in inputs:
        before, *pieces = _SPEAKER.split(as_text(next(iter(as_list(inputs.get("prompts"))), "")))
        turns = zip(pieces[::2], pieces[1::2], strict=True)
        return None if before else [[role.replace("Tool", "Human"), text] for role, text in turns]
    messages = as_list(inputs.get("messages"))
    is_batch = len(messages) == 1 and any(isinstance(message, dict) for message in as_list(messages[0]))
    return messages[0] if is_batch else messages


def _answer(outputs: JsonObject) -> tuple[JsonObject, JsonObject]:
    """The message that came back, and the part of it that has the API's id, model and stop reason."""
    generation: object = outputs.get("generations")
    while isinstance(generation, list) and generation:
        generation = generation[0]
    if message := as_object(dig(generation, "message")):
        message = as_object(message.get("kwargs")) or message
        return message, as_object(outputs.get("llm_output")) | as_object(message.get("response_metadata"))
    message = as_object(outputs.get("output")) or as_object(outputs.get("message")) or outputs
    return message, message


def _counts(run: JsonObject, metadata: JsonObject, message: JsonObject, reply: JsonObject) -> Counts | None:
    """The API's own usage where it was kept, then LangChain's, and last the server's."""
    usage, summed = as_object(reply.get("usage")), message.get("usage_metadata") or metadata.get("usage_metadata")
    counts = counts_of(usage, inclusive=False) if "cache_read_input_tokens" in usage else None
    counts = counts or counts_of(summed, inclusive=True)
    if counts and "ls_invocation_params" in metadata and metadata.get("ls_provider") == "anthropic":
        # `wrap_anthropic` leaves out the cache counts that are 0.
        return counts._replace(shows_cache=True)
    counts = counts or counts_of(usage, inclusive="prompt_tokens" in usage)
    return counts or counts_of({name: embedded(run.get(name)) for name in _SERVERS_COUNTS}, inclusive=True)
