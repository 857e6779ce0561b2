"""What each instrumentation calls the parts of a call. A new dialect is one entry here.

A field lists the attributes that may hold it, and the first that is present counts.
"""

from typing import NamedTuple

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.jsonvalue import as_text
from ctxpolicy.readers.formats.otel import prompts
from ctxpolicy.readers.formats.otel.spans import Span

Names = tuple[str, ...]


class Dialect(NamedTuple):
    """The defaults are the GenAI conventions, in their present and earlier spellings."""

    name: str
    # A span is a call if the attribute `kind` has one of the values `calls`.
    kind: str = "gen_ai.operation.name"
    calls: Names = ("chat", "text_completion", "generate_content")
    # The ways in which it writes a prompt, best first, and what to do if it wrote none.
    shapes: tuple[prompts.Shape, ...] = (prompts.genai_parts, prompts.genai_numbered, prompts.genai_chat)
    to_see_prompts: str = (
        "Turn on content capture: OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT in most instrumentations."
    )
    provider: Names = ("gen_ai.provider.name", "gen_ai.system")
    model: Names = ("gen_ai.request.model", "gen_ai.response.model")
    message_id: Names = ("gen_ai.response.id",)
    stop_reason: Names = ("gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason")
    route: Names = ("gen_ai.agent.name",)
    # The API's own usage object, which is preferred to the counts below.
    usage: Names = ()
    input: Names = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
    output: Names = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
    read: Names = (
        *("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
        *("gen_ai.usage.details.cache_read_input_tokens", "gen_ai.usage.input_tokens.cached"),
    )
    written: Names = (
        *("gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_creation.input_tokens"),
        *("gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.cache_write_input_tokens"),
        "gen_ai.usage.details.cache_creation_input_tokens",
    )
    written_5m: Names = ("anthropic.usage.cache_creation.ephemeral_5m_input_tokens",)
    written_1h: Names = ("anthropic.usage.cache_creation.ephemeral_1h_input_tokens",)
    input_includes_cache: bool = True
    # What is unknown of a span with no cache counts: nothing, where the dialect leaves out a count of zero.
    without_cache_counts: Unseen = Unseen.CACHE_COUNTS


_LANGCHAIN_REPLY = "output.value>generations>0>0>message>kwargs>response_metadata"
OPENINFERENCE = Dialect(
    "OpenInference spans",
    kind="openinference.span.kind",
    calls=("LLM",),
    shapes=(prompts.openinference_input, prompts.openinference_numbered),
    to_see_prompts="Unset OPENINFERENCE_HIDE_INPUTS and its like.",
    provider=("llm.provider", "llm.system"),
    model=("llm.request.model_name", "llm.model_name", "llm.invocation_parameters>model", "input.value>model"),
    message_id=("output.value>id", f"{_LANGCHAIN_REPLY}>id"),
    stop_reason=("llm.finish_reason", "output.value>stop_reason"),
    usage=("output.value>usage", f"{_LANGCHAIN_REPLY}>usage"),
    input=("llm.token_count.prompt",),
    output=("llm.token_count.completion",),
    read=("llm.token_count.prompt_details.cache_read",),
    written=("llm.token_count.prompt_details.cache_write",),
    without_cache_counts=Unseen(0),
)
VERCEL = Dialect(
    "Vercel AI SDK spans",
    kind="ai.operationId",
    calls=(
        *("ai.generateText.doGenerate", "ai.streamText.doStream"),
        *("ai.generateObject.doGenerate", "ai.streamObject.doStream"),
    ),
    shapes=(prompts.ai_sdk,),
    to_see_prompts="Set `recordInputs: true` in `experimental_telemetry`.",
    provider=("ai.model.provider",),
    model=("ai.model.id",),
    message_id=("ai.response.id",),
    stop_reason=("ai.response.finishReason",),
    route=("ai.telemetry.functionId",),
    usage=("ai.response.providerMetadata>anthropic>usage",),
    input=("ai.usage.inputTokens", "ai.usage.promptTokens", "gen_ai.usage.input_tokens"),
    output=("ai.usage.outputTokens", "ai.usage.completionTokens", "gen_ai.usage.output_tokens"),
    read=("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
    written=(
        "ai.usage.inputTokenDetails.cacheWriteTokens",
        "ai.response.providerMetadata>bedrock>usage>cacheWriteInputTokens",
    ),
)


def _usage_details(*keys: str) -> Names:
    return tuple(f"langfuse.observation.usage_details>{key}" for key in keys)


LANGFUSE = Dialect(
    "Langfuse SDK spans",
    kind="langfuse.observation.type",
    calls=("generation",),
    shapes=(prompts.langfuse,),
    to_see_prompts="Pass the request's messages as the generation's `input`.",
    provider=("langfuse.observation.metadata.ls_provider",),
    model=("langfuse.observation.model.name",),
    input=_usage_details("input", "input_tokens"),
    output=_usage_details("output", "output_tokens"),
    read=_usage_details("cache_read_input_tokens", "input_cache_read", "input_cached_tokens"),
    written=_usage_details("cache_creation_input_tokens", "input_cache_creation"),
    written_5m=_usage_details("input_cache_creation_5m", "input_ephemeral_5m_input_tokens"),
    written_1h=_usage_details("input_cache_creation_1h", "input_ephemeral_1h_input_tokens"),
    input_includes_cache=False,
)
PYDANTIC_AI = Dialect(
    "pydantic-ai spans",
    to_see_prompts="Set `include_content=True` in `InstrumentationSettings`.",
    without_cache_counts=Unseen(0),
)
OPENLLMETRY = Dialect("OpenLLMetry spans", to_see_prompts="Set TRACELOOP_TRACE_CONTENT=true.")
GENAI = Dialect("OpenTelemetry GenAI spans")
ANTHROPIC_SDK = Dialect(
    "Anthropic SDK spans",
    shapes=(prompts.genai_parts,),
    to_see_prompts="Set ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content.",
    stop_reason=("anthropic.message.stop_reason",),
    without_cache_counts=Unseen(0),
)

# Of two spans of one call, the prompt is taken from the dialect that comes first.
DIALECTS = (OPENINFERENCE, VERCEL, LANGFUSE, PYDANTIC_AI, OPENLLMETRY, GENAI, ANTHROPIC_SDK)
_WITH_OWN_NAMES = (OPENINFERENCE, VERCEL, LANGFUSE)
_GENAI_BY_SPAN_NAME = {"anthropic.messages.create": ANTHROPIC_SDK, "anthropic.chat": OPENLLMETRY}


def dialect_of(span: Span) -> Dialect | None:
    """None for a span that is no call to a model: a tool's, say, or an agent's, which repeats its calls' usage."""
    attributes = span.attributes
    for dialect in _WITH_OWN_NAMES:
        if attributes.get(dialect.kind) in dialect.calls and span.first(dialect.model):
            return dialect
    operation = attributes.get(GENAI.kind) or attributes.get("llm.request.type")
    # Earlier conventions name no operation.
    is_unnamed_call = operation is None and span.first(GENAI.model) and span.first(GENAI.output) is not None
    if operation in GENAI.calls or operation == "completion" or is_unnamed_call:
        if "model_request_parameters" in attributes:
            return PYDANTIC_AI
        return _GENAI_BY_SPAN_NAME.get(span.name, GENAI)
    # A call that names no model is still reported.
    return next((each for each in _WITH_OWN_NAMES if as_text(attributes.get(each.kind)) in each.calls), None)
