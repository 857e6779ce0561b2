"""The trace format, read and written. A bare request or response body counts as a line of it."""

import json
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from ctxpolicy.core.causes import ChangeKind, SeenChange
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_object, as_text, whole_number
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.readers.client_threads import name_client
from ctxpolicy.readers.formats.dialects import in_trace_terms, unread_usage
from ctxpolicy.readers.formats.line_time import settle_time
from ctxpolicy.readers.known_formats import REQUEST_KEYS
from ctxpolicy.readers.labels import LONGEST_LABEL, first_label
from ctxpolicy.readers.records import json_records
from ctxpolicy.readers.source import Source
from ctxpolicy.readers.times import is_full_time, parse_time
from ctxpolicy.wire.bodies import beta_names, complete, is_foreign
from ctxpolicy.wire.converse_calls import may_be_claude, translate_if_converse
from ctxpolicy.wire.converse_request import is_converse
from ctxpolicy.wire.reading import OTHER_PROVIDERS, Reading
from ctxpolicy.wire.urls import CONVERSE, destination_of

TRACE_VERSION = 1
_LARGEST_USD = 10**9


def _only(kind: type) -> Callable[[object], object]:
    return lambda value: value if type(value) is kind else None


def _label(value: object) -> str | None:
    return str(value) if type(value) in (str, int) else None


def _count(value: object) -> int | None:
    number = whole_number(value)
    return number if number is not None and number >= 0 else None


def _betas(value: object) -> tuple[str, ...] | None:
    values = [value] if isinstance(value, str) else value
    return beta_names(values) if isinstance(values, list) and all(type(name) is str for name in values) else None


def _names(value: object) -> tuple[str, ...] | None:
    return tuple(value) if isinstance(value, list) and all(type(name) is str for name in value) else None


def _amount(value: object) -> float | None:
    return value if isinstance(value, int | float) and abs(value) < _LARGEST_USD else None


def _seen_change(value: object) -> SeenChange | None:
    """A kind that a later release added is read as an edit."""
    stated = as_object(value)
    kind, path, offset = stated.get("kind"), stated.get("path"), _count(stated.get("offset"))
    if not isinstance(kind, str) or not isinstance(path, str) or offset is None:
        return None
    return SeenChange(ChangeKind(kind) if kind in list(ChangeKind) else ChangeKind.EDIT, path, offset)


def _faults(value: object) -> tuple[tuple[str, str], ...] | None:
    if isinstance(value, list) and all(
        isinstance(each, list) and list(map(type, each)) == [str, str] for each in value
    ):
        return tuple(map(tuple, value))
    return None


def _endpoint(value: object) -> str | None:
    """A line may give the call's path or URL in place of the endpoint's name."""
    if not isinstance(value, str):
        return None
    destination = destination_of(value)
    if CONVERSE in (value.lower().partition("-")[0], destination and destination.endpoint):
        return "messages"
    return destination.endpoint if destination and destination.endpoint in ("messages", "count_tokens") else value


def _headers(value: object) -> dict[str, str] | None:
    return {name.lower(): str(text) for name, text in value.items()} if isinstance(value, dict) else None


_TEXT, _OBJECT = (_only(str), "a string"), (_only(dict), "an object")
_LABEL, _COUNT = (_label, "a string"), (_count, "a whole number")
_TIME = (parse_time, "an ISO 8601 time such as 2026-05-01T12:00:00Z, or a count since the epoch")
# Each field has the name of its attribute on Exchange; its reader gives None for a value of the wrong kind.
_FIELDS: dict[str, tuple[Callable[[object], Any], str]] = {
    "id": _LABEL,
    "time": _TIME,
    "first_byte_time": _TIME,
    "provider": _TEXT,
    "region": _TEXT,
    "endpoint": (_endpoint, "a string"),
    "model": _TEXT,
    "api_version": _TEXT,
    "betas": (_betas, "a list of strings"),
    "workspace": _LABEL,
    "conversation": _LABEL,
    "client": _TEXT,
    "key_order_kept": (_only(bool), "true or false"),
    "marked_by_guard": (_only(bool), "true or false"),
    "simulated": (_only(bool), "true or false"),
    "route": _LABEL,
    "route_signs": (_names, "a list of strings"),
    "other_workers": (_only(bool), "true or false"),
    "reshaped": (_names, "a list of strings"),
    "saved_usd": (_amount, "a number"),
    "would_save_usd": (_amount, "a number"),
    "seen_change": (_seen_change, "an object with `kind`, `path` and `offset`"),
    "faults": (_faults, "a list of pairs of a code and a path"),
    "shared_prefix_tokens": _COUNT,
    "static_prefix_tokens": _COUNT,
    "status": _COUNT,
    "headers": (_headers, "an object"),
    "fingerprint": _OBJECT,
    "request": _OBJECT,
    "response": _OBJECT,
}
# Applications use these names in their own ways too, so they do not tell a trace from another file.
# A plain `user` or `agent` is not read: a chat's log may hold there what each of them said, and reports show labels.
_TOTALLED_BY = {"project": "project", "agent_type": "agent", "user_id": "user"}
_CONTENT_KEYS = frozenset({"request", "response", "fingerprint"})
_KEYS_OF_NO_REQUEST = frozenset(_FIELDS) - {"model", "betas"}
TRACE_KEYS = frozenset({"trace_version", *_FIELDS})
_USUAL_KEYS = TRACE_KEYS.union(_TOTALLED_BY)
_GOES_WITHOUT_SAYING = {
    "id": "",
    "endpoint": "messages",
    "key_order_kept": True,
    "marked_by_guard": False,
    "other_workers": False,
    "simulated": False,
}


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    for source in sources:
        prefixes: dict[int, str] = {}
        for line, stated in json_records(source, reading, prefixes=prefixes):
            exchange, prefix = reading.blank_exchange(source.name, line), prefixes.pop(line, "")
            record = stated if _needs_no_translation(stated) else in_trace_terms(stated)
            if not _fill(exchange, record, reading):
                continue
            translate_if_converse(exchange, reading)
            if is_foreign(exchange.response) or (exchange.converse and not _settle_bedrock_model(exchange, record)):
                reading.skip(OTHER_PROVIDERS)
                continue
            complete(exchange, reading)
            name_client(exchange)
            if exchange.time is None or not is_full_time(exchange.time, record.get("time")):
                settle_time(exchange, record, prefix, reading)
            if exchange.usage is None and (name := unread_usage(record)):
                cause = f"`{name:.40}` is not read; put the reply, with its usage, in `response`"
                reading.warn(source.name, line, cause)
            yield exchange


def _settle_bedrock_model(exchange: Exchange, record: JsonObject) -> bool:
    """False for another maker's model, which Converse serves in the same form."""
    destination = destination_of(as_text(record.get("endpoint") or record.get("url")))
    exchange.model = exchange.model or as_text(record.get("modelId")) or (destination.model if destination else None)
    return may_be_claude(exchange.model)


def _needs_no_translation(record: JsonObject) -> bool:
    """The quick test for the usual line."""
    has_usual_request = "request" not in record or "messages" in as_object(record["request"])
    return record.keys() <= _USUAL_KEYS and has_usual_request and "usage" in as_object(record.get("response"))


def trace_line(exchange: Exchange) -> str:
    """One line of a trace, with its newline, that reads back as this exchange."""
    record: JsonObject = {"trace_version": TRACE_VERSION}
    for name in _FIELDS:
        value = getattr(exchange, name)
        if value is not None and value != _GOES_WITHOUT_SAYING.get(name):
            record[name] = datetime.fromtimestamp(value, UTC).isoformat() if _FIELDS[name] is _TIME else value
    record |= {name: label for name, field in _TOTALLED_BY.items() if (label := getattr(exchange, field))}
    if exchange.converse is not None:
        record["request"] = exchange.converse
    if exchange.seen_change:
        record["seen_change"] = exchange.seen_change._asdict()
    if exchange.response is None and (exchange.usage or _CONTENT_KEYS.isdisjoint(record)):
        usage = exchange.usage and _usage_json(exchange.usage)
        summary = {"id": exchange.message_id, "stop_reason": exchange.stop_reason, "usage": usage}
        record["response"] = {name: value for name, value in summary.items() if value}
    return json.dumps(record, separators=(",", ":")) + "\n"


def _fill(exchange: Exchange, record: JsonObject, reading: Reading) -> bool:
    """False, with a problem noted, if the record holds no call."""
    if _CONTENT_KEYS.isdisjoint(record):
        return _fill_from_body(exchange, record, reading)
    version = record.get("trace_version", TRACE_VERSION)
    if version != TRACE_VERSION:
        cause = f"this release reads trace_version {TRACE_VERSION} only; upgrade ctxpolicy to read this line"
        reading.problem(exchange.file, exchange.line, cause)
        return False
    for name, stated in record.items():
        if stated is not None and name in _FIELDS:
            read_value, expected = _FIELDS[name]
            if (value := read_value(stated)) is None:
                reading.problem(exchange.file, exchange.line, f"`{name}` must be {expected}; ignored")
            else:
                setattr(exchange, name, value)
        elif name in _TOTALLED_BY and stated not in (None, ""):
            _fill_label(exchange, name, stated, reading)
    if (exchange.request, exchange.response, exchange.fingerprint, exchange.status) != (None, None, None, None):
        return True
    if all(record.get(name) is None for name in _CONTENT_KEYS):
        reading.problem(exchange.file, exchange.line, "`request` and `response` are both empty")
    return False


def _fill_label(exchange: Exchange, name: str, stated: object, reading: Reading) -> None:
    if label := first_label(stated):
        setattr(exchange, _TOTALLED_BY[name], label)
    else:
        cause = f"`{name}` is not a name of one line and up to {LONGEST_LABEL} characters, so it is not totalled by"
        reading.warn(exchange.file, exchange.line, cause)


def _fill_from_body(exchange: Exchange, body: JsonObject, reading: Reading) -> bool:
    names_a_model = "model" in body and _KEYS_OF_NO_REQUEST.isdisjoint(body)
    if REQUEST_KEYS.isdisjoint(body) and not names_a_model and not is_converse(body):
        reading.problem(exchange.file, exchange.line, "has no `request` or `response`, and is not a request body")
        return False
    exchange.request, exchange.time = body, parse_time(body.get("time"))
    # The arguments of an SDK call, saved as they are, name their betas beside the body's own fields.
    exchange.betas = _betas(body.get("betas"))
    return True


def _usage_json(usage: Usage) -> JsonObject:
    iterations = [{"type": call.kind, "model": call.model, **tokens_json(call.tokens)} for call in usage.iterations]
    extras = {
        "iterations": iterations,
        "service_tier": usage.service_tier,
        "inference_geo": usage.inference_geo,
        "speed": usage.speed,
        "server_tool_use": usage.web_searches and {"web_search_requests": usage.web_searches},
    }
    return tokens_json(usage.tokens) | {name: value for name, value in extras.items() if value}


def tokens_json(tokens: Tokens) -> JsonObject:
    return {
        "input_tokens": tokens.uncached,
        "cache_read_input_tokens": tokens.read,
        "cache_creation_input_tokens": tokens.written,
        "cache_creation": {"ephemeral_5m_input_tokens": tokens.write_5m, "ephemeral_1h_input_tokens": tokens.write_1h},
        "output_tokens": tokens.output,
    }
