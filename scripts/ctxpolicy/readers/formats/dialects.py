"""Lines that applications log in their own way, put into the trace format's terms."""

import re
from contextlib import suppress

from ctxpolicy.core.jsonvalue import JsonObject, as_object, as_text
from ctxpolicy.readers.times import calendar_time
from ctxpolicy.wire.parsing import Unreadable, parse_object
from ctxpolicy.wire.usage_names import counts_among

# In order of preference: when the call began, and then when it was logged.
TIME_NAMES = (
    *("start_time", "startTime", "started_at", "startedAt", "timestamp", "@timestamp", "timestamp_ms", "ts", "Time"),
    *("Timestamp", "created_at", "createdAt", "created", "datetime", "date", "asctime"),
)
_ENVELOPES = ("message", "msg", "log", "jsonPayload", "textPayload", "payload", "data", "extra")
_OF_A_CALL = "max_tokens|input_tokens|inferenceConfig"
WRAPPED_CALL = re.compile(
    r'^\{.{0,2000}?"(?:' + "|".join(_ENVELOPES) + r')": ?(?:"[^"{]*)?\{.*?"(?:' + _OF_A_CALL + r')\\?":',
    re.MULTILINE,
)
REQUEST_NAMES = ("request_body", "requestBody", "req", "kwargs")
RESPONSE_NAMES = ("response_body", "responseBody", "resp", "res", "reply")
# Names so common that they count only if the object under them has the key of a request, or of a reply.
LOOSE_NAMES = {"request": ("params", "messages"), "response": ("result", "usage")}
_REPLY_FIELDS = {"usage": "usage", "stop_reason": "stop_reason", "message_id": "id", "error": "error"}
_BESIDE_A_BODY = frozenset({"time", "id", "status", "status_code", "request_id", *TIME_NAMES, *_REPLY_FIELDS})


def in_trace_terms(record: JsonObject) -> JsonObject:
    """The record under the format's own names. A bare request body comes back as it is."""
    record = _with_loose_names_settled(record)
    if "request" not in record and "response" not in record:
        record = _with_parts_named(_unwrapped(record))
    if "request" not in record and "response" not in record and "fingerprint" not in record:
        return record
    line = dict(record)
    for part, other_names in (("request", REQUEST_NAMES), ("response", RESPONSE_NAMES)):
        line[part] = _body(next((record[name] for name in (part, *other_names) if record.get(name) is not None), None))
    if line.get("status") is None:
        wrapper = as_object(record.get("response")) if line["response"] is not record.get("response") else {}
        line["status"] = record.get("status_code") or wrapper.get("status_code") or wrapper.get("status")
    if as_text(record.get("request_id")) and line.get("headers") is None:
        line["headers"] = {"request-id": record["request_id"]}
    if beside := _reply_beside(record):
        stated = {name: value for name, value in as_object(line["response"]).items() if value is not None}
        line["response"] = beside | stated
    return line


def _time_under_another_name(record: JsonObject) -> float | None:
    return next(filter(None, (calendar_time(record.get(name)) for name in TIME_NAMES)), None)


def unread_time(record: JsonObject) -> str | None:
    """For a line in which no time was found: the name of a field that may hold one."""
    for name, value in record.items():
        if (name in TIME_NAMES and value is not None) or calendar_time(value) is not None:
            return name
    return None


def unread_usage(record: JsonObject) -> str | None:
    """For a line in which no usage was found: the name of a field that may hold it."""
    for name, value in record.items():
        if name not in ("request", "response") and not {"usage", "input_tokens"}.isdisjoint(as_object(value)):
            return name
    return None


def _with_loose_names_settled(record: JsonObject) -> JsonObject:
    """`params` becomes `request` if it holds one, and `result` becomes `response`."""
    for part, (name, key) in LOOSE_NAMES.items():
        if "messages" not in record and record.get(part) is None and key in as_object(_decoded(record.get(name))):
            record = {other: value for other, value in record.items() if other != name} | {part: record[name]}
    return record


def _unwrapped(record: JsonObject) -> JsonObject:
    """The line inside a log shipper's envelope, with the envelope's time if it has none of its own."""
    if "messages" in record or "usage" in record:
        return record
    for name in _ENVELOPES:
        inner = record.get(name)
        inner = as_object(_decoded(inner[inner.find("{") :]) if isinstance(inner, str) else inner)
        if not {"request", "response", "messages", "usage"}.isdisjoint(inner):
            if "time" in inner or _time_under_another_name(inner) is not None:
                return inner
            time = record.get("time") or _time_under_another_name(record)
            is_bare_request = "messages" in inner and "usage" not in inner
            return ({"request": inner} if is_bare_request else inner) | {"time": time}
    return record


def _with_parts_named(record: JsonObject) -> JsonObject:
    """Gives a `request` or a `response` to a line that has a body's fields, or its counts, at the top level."""
    has_usage = bool(as_object(record.get("usage")))
    if "messages" in record:
        if not has_usage and not _has_flat_counts(record):
            return record
        beside = _BESIDE_A_BODY.union(counts_among(record))
        request = {name: value for name, value in record.items() if name not in beside}
        return {name: value for name, value in record.items() if name in beside} | {"request": request}
    if not record.keys().isdisjoint((*REQUEST_NAMES, *RESPONSE_NAMES)) or _has_flat_counts(record):
        return record | {"response": None}
    if has_usage or record.get("type") in ("message", "error"):
        # A bare response, perhaps with a time or a conversation added. Its `id` is the message's, and no label.
        return record | {"id": None, "response": record}
    return record


def _body(value: object) -> object:
    """A body may be logged as its JSON text, or inside an object that also holds its headers."""
    value = _decoded(value)
    if isinstance(value, dict) and "body" in value and "messages" not in value and "usage" not in value:
        return _decoded(value["body"])
    return value


def _decoded(value: object) -> object:
    """Text that is no JSON object stays as it is, for the caller to report."""
    if isinstance(value, str):
        with suppress(Unreadable):
            return parse_object(value)
    return value


def _reply_beside(record: JsonObject) -> JsonObject:
    reply = {field: record[name] for name, field in _REPLY_FIELDS.items() if record.get(name)}
    if "usage" not in reply and _has_flat_counts(record):
        reply["usage"] = counts_among(record)
    return reply


def _has_flat_counts(record: JsonObject) -> bool:
    """`input_tokens` alone is the answer of the counting endpoint, which costs nothing."""
    return "input_tokens" in record and "output_tokens" in record
