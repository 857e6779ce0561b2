"""Files that could pass for a request or a log, and what each looks like instead."""

import re

from ctxpolicy.core.packet import packet_json
from ctxpolicy.readers.formats.dialects import LOOSE_NAMES, REQUEST_NAMES, RESPONSE_NAMES, WRAPPED_CALL
from ctxpolicy.readers.outline import Outline, outlines
from ctxpolicy.readers.prefixes import without_prefixes
from ctxpolicy.wire.bodies import is_claude

_CURL = "a curl command"
_OPENAI, _HELICONE = "an OpenAI request", "a Helicone export"
_UNKNOWN = "JSON of another kind, such as a configuration file"
# Comments, blank lines and the setting of variables may come first.
_CURL_OPENING = re.compile(r"(?:[ \t]*(?:(?:#|```|set |export |\w+=(?!\$\()).*)?\r?\n)*+[ \t$>]*(?:\w+=\$\()?curl\b")
_TEXTS = {
    r"Request options: \{'|anthropic\._base_client": "the Python SDK's debug log",
    r"\[log_[0-9a-f]{6}[\],]|Anthropic:DEBUG:": "the TypeScript SDK's debug log",
    r"(?m)^ +traceId: '[0-9a-f]{32}'": "spans from Node's console exporter, which are not JSON",
    r"(?m)^[ \t$>]*curl(?:\.exe)? ": _CURL,
}
# As in `known_formats.Format`, a record must have every key of one entry.
_KEYS = {
    "a Jaeger trace": ("data.traceID", "traceID spans", "traceID operationName"),
    "Zipkin spans": ("traceId localEndpoint", "traceId id tags", "traceId id timestamp duration"),
    _HELICONE: ("helicone_user", "request_created_at", "data.request_created_at", "providerRequest"),
    "Datadog spans": (
        *("_dd", "ml_app", "trace_id span_id meta", "trace_id span_id resource service", "spans.start_ns"),
        *("attributes.ml_app", "data.attributes data.type"),
    ),
    "a Sentry event": ("event_id contexts", "type=transaction"),
    "another tracer's spans": (
        *(
            "span_id root_span_id",
            "trace_id span_id start_time",
            "traceId spanId startTime",
            "spans.span_id",
            "spans.spanId",
        ),
        *("op_name trace_id", "trace_id subsegments", "info data.spans", "object trace_id span_data"),
    ),
    "a Gemini request": ("contents.parts", "contents generationConfig", "contents model", "request.contents"),
    "a Gemini response": ("candidates.content", "usageMetadata"),
    "an OpenAI response": ("choices.message", "choices.delta", "choices.index", "object output usage"),
    "a package.json": ("dependencies", "devDependencies", "name scripts", "name version main", "lockfileVersion"),
    "a Jupyter notebook": ("cells.cell_type",),
}
_MODEL = re.compile(r'"model"\s*:\s*"([^"]*)"')
_OPENAI_MODEL = re.compile(r"(?:openai/|azure/|ft:)?(?:gpt-|chatgpt|o\d\b|text-embedding)")
_OPENAI_KEYS = frozenset(
    {"max_completion_tokens", "max_output_tokens", "response_format", "stream_options", "reasoning_effort", "input"}
    | {"frequency_penalty", "presence_penalty", "logprobs", "seed", "n", "stop", "tools.function", "functions"}
    | {"messages.tool_calls", "parallel_tool_calls"}
)
_MESSAGES_KEYS = frozenset({"anthropic_version", "system", "tools.input_schema", "cache_control", "stop_sequences"})
_PARTS = ("request", "response", *REQUEST_NAMES, *RESPONSE_NAMES)
_IN_A_PART = ("messages", "model", "max_tokens", "system", "tools", "body", "usage", "error", "stop_reason", "role")
# Each is enough to show a logged call, whatever else the record holds.
_CALL_KEYS = frozenset(
    {"trace_version", "fingerprint.params", "usage.input_tokens", "input_tokens", "error.type"}
    | {f"{part}.{key}" for part in _PARTS for key in _IN_A_PART}
    | {f"{name}.{key}" for name, key in LOOSE_NAMES.values()}
)
# What a faulty request has in the place of `messages`.
_STAND_INS = re.compile(r"(?i)me?s+a?ges?|msgs?|prompt|input|content")


def look_alike(head: bytes, may_be_ours: bool) -> str | None:
    """What a file looks like, from its first bytes. None if any record there is ours, or nothing is known of it.

    `may_be_ours` says that the file has keys of a request or a trace, and would be read as one.
    """
    text = head.decode("utf-8-sig", "replace")
    if _CURL_OPENING.match(text):
        return _CURL
    first = None
    for outline in outlines(without_prefixes(text)):
        if may_be_ours and _is_ours(outline, text):
            return None
        first = first or _known_kind(outline.keys, text) or (_UNKNOWN if may_be_ours else None)
    if first is None and may_be_ours:
        return None
    return next((name for pattern, name in _TEXTS.items() if re.search(pattern, text)), first)


def _known_kind(keys: frozenset[str], text: str) -> str | None:
    if _is_for_openai(keys, text):
        return _OPENAI
    return next((name for name, marks in _KEYS.items() if any(keys.issuperset(mark.split()) for mark in marks)), None)


def _is_for_openai(keys: frozenset[str], text: str) -> bool:
    """OpenAI's fields beside a Claude model are a fault for `lint` to report, and no reason to refuse."""
    # With its reply, such a call is passed over by the trace's reader, and the file's other calls are read.
    if "request.model" in keys and "response" not in keys:
        keys = frozenset(key.removeprefix("request.") for key in keys)
    models = _MODEL.findall(text) if "model" in keys and keys & {"messages", "input"} else []
    if not models or any(map(is_claude, models)) or keys & _MESSAGES_KEYS:
        return False
    return bool(keys & _OPENAI_KEYS or _OPENAI_MODEL.match(models[0]))


def _is_ours(outline: Outline, text: str) -> bool:
    keys = outline.keys
    kind = _known_kind(keys, text)
    if kind in (_OPENAI, _HELICONE):
        # An export that kept both bodies reads as a trace.
        return {"request_body.messages", "response_body.usage"} <= keys
    if keys & _CALL_KEYS and "object" not in keys:
        return True
    fields = {key for key in keys if "." not in key and "=" not in key}
    if "messages" in fields and fields & {"model", "max_tokens"}:
        return True
    if kind:
        return False
    if not outline.whole:
        return True
    with_inner_keys = {key.partition(".")[0] for key in keys if "." in key}
    if "messages" in fields:
        return "messages" not in with_inner_keys or bool(keys & {"messages.role", "messages.content"})
    # A part may be logged as text, or be empty. One that is an object has none of a call's keys, or we had returned.
    if fields.intersection(_PARTS) - with_inner_keys or "fingerprint" in fields or _holds_counts(keys, text):
        return True
    if fields & {"model", "max_tokens"} and any(map(_STAND_INS.fullmatch, fields)):
        return True
    return _has_only_request_fields(fields, keys, text)


def _holds_counts(keys: frozenset[str], text: str) -> bool:
    """Usage under other names, or a call inside a log shipper's envelope."""
    return any(key.startswith("usage.") and "token" in key.lower() for key in keys) or bool(WRAPPED_CALL.search(text))


def _has_only_request_fields(fields: set[str], keys: frozenset[str], text: str) -> bool:
    """For a body without `messages`: a Messages request that lacks them, or a call to Managed Agents."""
    if "environment_id" in fields or ("events.type" in keys and len(fields) == 1):
        return True
    if {"name", "model"} <= fields and "max_tokens" not in fields:
        known = packet_json("knowledge/requests/agents-shapes.json")["agent_create"]["fields"]
        # Wrong fields are faults to report, as long as most are right.
        return is_claude(text) and 2 * len(fields - known.keys()) < len(fields)
    known = packet_json("knowledge/requests/messages-shapes.json")["messages"]["fields"]
    return fields <= {*known, "betas", "anthropic_version", "anthropic_beta"} and bool(fields - {"tools", "system"})
