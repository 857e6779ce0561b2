"""One call from the spans that record it, with the best that each of them has."""

from functools import lru_cache
from typing import NamedTuple

from ctxpolicy.core.coverage import NO_PROMPT, RECORD_BODIES, Coverage, Unseen
from ctxpolicy.core.exchange import ASSUMED_FIRST_BYTE_SECONDS, Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_text
from ctxpolicy.readers.formats.otel.dialects import DIALECTS, Dialect
from ctxpolicy.readers.formats.otel.otlp import integer
from ctxpolicy.readers.formats.otel.prompts import Prompt
from ctxpolicy.readers.formats.otel.replies import Reply
from ctxpolicy.readers.formats.otel.spans import Span
from ctxpolicy.readers.labels import first_label
from ctxpolicy.wire.bodies import beta_names, complete
from ctxpolicy.wire.parsing import Unreadable
from ctxpolicy.wire.reading import Reading
from ctxpolicy.wire.urls import platform_of, region_of

_RAISE_LIMITS = (
    "Raise the limit that cut the prompts short: OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT, OTEL_ATTRIBUTE_COUNT_LIMIT"
    " or ANTHROPIC_OPEN_TELEMETRY_TRACES_MAX_CONTENT_BYTES."
)
_PLATFORM_BY_WORD = {"bedrock": "bedrock", "aws": "bedrock", "vertex": "vertex", "google": "vertex", "azure": "foundry"}
_USER = ("user.id", "enduser.id", "langfuse.user.id", "ai.telemetry.metadata.userId")
_RANKS = {dialect.name: rank for rank, dialect in enumerate(DIALECTS)}


class Recording(NamedTuple):
    """One span of a call."""

    span: Span
    dialect: Dialect
    model: str
    reply: Reply


def exchange_of(recordings: list[Recording], file: str, line: int, reading: Reading) -> Exchange:
    # The SDK's own span is nearest to the wire, so what it says of the response comes first, and its prompt last.
    nearest_last = sorted(recordings, key=lambda each: _RANKS[each.dialect.name])
    exchange = Exchange(file=file, line=line, provider="", api_version="")
    response: JsonObject = {}
    stated: JsonObject = {}
    for recording in nearest_last:
        span, dialect = recording.span, recording.dialect
        response |= recording.reply.response
        stated |= span.attributes
        exchange.model = recording.model or exchange.model
        exchange.status = recording.reply.status or exchange.status
        exchange.route = as_text(span.first(dialect.route)) or exchange.route
        exchange.provider = _platform_named(as_text(span.first(dialect.provider))) or exchange.provider
        exchange.project = first_label(span.service, exchange.project)
        if span.start is not None:
            exchange.time, exchange.first_byte_time = span.start, _first_byte_time(span, span.start)
    unseen = Unseen(0) if exchange.time is not None else Unseen.TIME
    if counted := [each.reply for each in reversed(nearest_last) if "usage" in each.reply.response]:
        fullest = min(counted, key=lambda reply: reply.unseen.value)
        response["usage"], unseen = fullest.response["usage"], unseen | fullest.unseen
    exchange.response = response or None
    _add_transport(exchange, stated)
    exchange.agent = first_label(stated.get("gen_ai.agent.name"))
    exchange.session = first_label(stated.get("session.id"), stated.get("langfuse.session.id"))
    exchange.user = first_label(*map(stated.get, _USER))
    prompt, source, remedy = _best_prompt(nearest_last)
    if prompt:
        exchange.request = {"model": exchange.model} | _settings(stated) | prompt.request
    exchange.coverage = _coverage(source.name, unseen, prompt.unseen if prompt else NO_PROMPT, remedy)
    return complete(exchange, reading)


@lru_cache(maxsize=256)
def _coverage(log: str, of_reply: Unseen, of_prompt: Unseen, remedy: str) -> Coverage:
    return Coverage(log, of_reply | of_prompt, remedy)


def _best_prompt(recordings: list[Recording]) -> tuple[Prompt | None, Dialect, str]:
    """With the dialect that gave it, and what would show more."""
    for recording in recordings:
        for shape in recording.dialect.shapes:
            try:
                if prompt := shape(recording.span):
                    return prompt, recording.dialect, RECORD_BODIES
            except Unreadable:
                # Another span may have it whole, but in another form than the calls around it: a change that was none.
                return None, recording.dialect, _RAISE_LIMITS
    return None, recordings[0].dialect, recordings[0].dialect.to_see_prompts


def _first_byte_time(span: Span, start: float) -> float | None:
    """A span that ended sooner than a reply is assumed to begin shows that this one began sooner."""
    seconds = span.attributes.get("gen_ai.response.time_to_first_chunk")
    if isinstance(milliseconds := span.attributes.get("ai.response.msToFirstChunk"), float):
        seconds = milliseconds / 1000
    if span.end is None or span.end < start:
        return None
    return min(
        span.end, start + (seconds if isinstance(seconds, float) and seconds >= 0 else ASSUMED_FIRST_BYTE_SECONDS)
    )


def _add_transport(exchange: Exchange, stated: JsonObject) -> None:
    exchange.conversation = as_text(stated.get("gen_ai.conversation.id")) or None
    exchange.workspace = as_text(stated.get("anthropic.workspace.id")) or None
    if request_id := as_text(stated.get("anthropic.request.id")):
        exchange.headers = {"request-id": request_id}
    if betas := as_list(stated.get("anthropic.beta")):
        exchange.betas = beta_names(betas)
    if url := as_text(stated.get("url.full")):
        platform, exchange.region = _place(url)
        exchange.provider = platform or exchange.provider


@lru_cache(maxsize=64)
def _place(url: str) -> tuple[str, str | None]:
    return platform_of(url), region_of(url)


@lru_cache(maxsize=64)
def _platform_named(provider: str) -> str:
    """Empty for "anthropic", which some instrumentations write whatever the platform: the model's id tells more."""
    return next((platform for word, platform in _PLATFORM_BY_WORD.items() if word in provider.lower()), "")


def _settings(stated: JsonObject) -> JsonObject:
    settings: JsonObject = {}
    if (max_tokens := integer(stated.get("gen_ai.request.max_tokens"))) is not None:
        settings["max_tokens"] = max_tokens
    if thinking := as_text(stated.get("anthropic.thinking.type")):
        budget = integer(stated.get("anthropic.thinking.budget_tokens"))
        settings["thinking"] = {"type": thinking} | ({"budget_tokens": budget} if budget else {})
    if effort := as_text(stated.get("gen_ai.request.reasoning.level")):
        settings["output_config"] = {"effort": effort}
    return settings
