"""The formats, and the keys or opening that mark each. A new format is one module and one row here."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.readers.formats.dialects import LOOSE_NAMES, REQUEST_NAMES, RESPONSE_NAMES
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.reading import Reading

TRACE, CASSETTE, BATCHES, CLAUDE_CODE = "trace", "cassette", "Message Batches", "Claude Code"
TELEMETRY, BODY_INDEX = "OpenTelemetry", "Claude Code raw bodies"
REQUEST_KEYS = frozenset(
    {"messages", "max_tokens", "system", "tools", "tool_choice", "thinking", "anthropic_version", "output_config"}
    # Managed Agents sessions and their events.
    | {"environment_id", "events"}
)


class Format(NamedTuple):
    """`module` has `read(sources, reading)`, and is imported only when that is called.

    A JSON file is in the format if a record's outline has every key of one entry of `keys`. `weak_keys` are too common
    to claim a file found in a folder, but do for one that the user named. Other files must match `opening`.
    """

    name: str
    module: str
    keys: tuple[str, ...] = ()
    weak_keys: tuple[str, ...] = ()
    opening: str = ""

    def read(self, sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
        exchanges: Iterator[Exchange] = import_module(f"ctxpolicy.readers.formats.{self.module}").read(sources, reading)
        return exchanges


def _csv_header(*columns: str) -> str:
    return r"\s*(?![{\[\s])" + "".join(rf"(?=[^\n]*\b{column}\b)" for column in columns)


_YAML_PREAMBLE = r"(?:[ \t]*(?:#.*)?\r?\n|(?:---|%YAML|version:|recorded_with:).*\n)*+"
_CASSETTE = r"(?:http_)?interactions:|-\s+request:|requests:\s+- (?:body|headers|method|uri):"
_SERVER_SENT = r'(?:(?:HTTP/|[\w-]*:).*\n|[ \t]*\r?\n)*?data: ?\{ ?"'
_AMAZON_FRAME = r"\x00[\s\S]{0,12}:(?:event|message|content|exception)-type"
_CLOUDWATCH_EXPORT = r'\s*\d{4}-\d\d-\d\dT\S+\s+\{.*"(?:modelId|ModelInvocationLog)"'
_OTLP = ("resourceSpans", "resource_spans", "resourceLogs", "resource_logs", "resourceMetrics", "resource_metrics")
_LITELLM = (
    *("call_type startTime", "call_type litellm_call_id", "call_type custom_llm_provider", "call_type request_id"),
    *("data.call_type data.request_id", "standard_logging_object.call_type"),
)
_LANGSMITH = (
    *("run_type start_time", "run_type trace_id", "run_type inputs", "dotted_order trace_id"),
    *("post.run_type", "post.dotted_order", "patch.dotted_order", "runs.run_type"),
)
_MULTIPART = r'\s*--\S+\r?\n(?i:content-disposition): *form-data; *name="(?:post|patch)\.'
_LANGFUSE = (
    *(
        f"{within}type {within}{trace} {within}{start}"
        for within in ("", "data.", "observations.")
        for trace, start in (("traceId", "startTime"), ("trace_id", "start_time"))
    ),
    *("type=GENERATION", "htmlPath observations", "data.htmlPath", "trace.projectId trace.timestamp"),
)
_STEPS = (
    *("finishReason usage.inputTokens", "finishReason usage.promptTokens", "finishReason providerMetadata"),
    *("stepNumber model.modelId", "content.toolCallId content.toolName", "step.stepNumber", "step.finishReason"),
    *("steps.stepNumber steps.content", "steps.finishReason"),
)
_PI = (
    *("type=session cwd id", "type=message parentId message.role", "type=message message.api message.stopReason"),
    *("type=model_change modelId", "type=thinking_level_change thinkingLevel"),
)
_CONVERSE = (
    *("modelId messages", "modelId system", "modelId toolConfig", "modelId promptVariables"),
    *("inferenceConfig messages", "inferenceConfig system", "toolConfig messages"),
    *("request.modelId request.system", "request.inferenceConfig", "output.message stopReason usage"),
)

# The first format that fits a record wins, so the trace, whose keys are the most common, comes after its look-alikes.
FORMATS = (
    Format(TELEMETRY, "otel", keys=(*_OTLP, "context.trace_id context.span_id")),
    Format(BODY_INDEX, "body_index", keys=("request_file session_id", "response_file session_id")),
    Format("LiteLLM", "litellm", keys=_LITELLM, opening=_csv_header("request_id", "call_type", "startTime")),
    Format("LangSmith", "langsmith", keys=_LANGSMITH, opening=_MULTIPART),
    Format(
        "Langfuse", "langfuse", keys=_LANGFUSE, opening=_csv_header("type", "trace(?:Id|_id)", "start(?:Time|_time)")
    ),
    Format("Vercel AI SDK steps", "vercel_steps", keys=_STEPS),
    Format("pi session", "pi_session", keys=_PI),
    Format("HAR", "har", keys=("log.entries", "log.creator")),
    Format(
        CASSETTE,
        "cassette",
        keys=("interactions.request", "interactions.response", "http_interactions", "request.method"),
        weak_keys=("interactions",),
        opening=f"{_YAML_PREAMBLE}(?:{_CASSETTE})",
    ),
    Format(
        "Bedrock invocation log",
        "invocations",
        keys=("schemaType modelId", "modelId operation", "events.message events.ingestionTime", "logEvents.message"),
        opening=_CLOUDWATCH_EXPORT,
    ),
    Format(
        BATCHES,
        "batches",
        keys=("custom_id", "requests.custom_id", "requests.params", "modelInput"),
        weak_keys=("params",),
    ),
    Format("raw stream", "raw_stream", keys=("type=message_start",), opening=f"{_SERVER_SENT}|{_AMAZON_FRAME}"),
    Format(
        TRACE,
        "trace",
        keys=(
            *("request response", "request.messages", "request.model", "request.max_tokens", "response.usage"),
            *("trace_version", "fingerprint model", "usage stop_reason role"),
            *("request usage.input_tokens", "model usage.input_tokens", "model input_tokens output_tokens"),
            *(f"{name}.messages" for name in REQUEST_NAMES),
            *(f"{name}.usage" for name in RESPONSE_NAMES),
            *(f"{name}.{key}" for name, key in LOOSE_NAMES.values()),
            *("messages model", "messages max_tokens", "model max_tokens", "anthropic_version"),
            *_CONVERSE,
        ),
        weak_keys=(
            *(*REQUEST_KEYS, "request", "response", "model", "fingerprint", "usage", "type error"),
            *(*REQUEST_NAMES, *RESPONSE_NAMES, "inferenceConfig", "toolConfig"),
        ),
    ),
    Format(
        CLAUDE_CODE,
        "claude_code",
        keys=("type sessionId", "type session_id", "parentUuid", "type leafUuid", "type messageId snapshot"),
    ),
)
