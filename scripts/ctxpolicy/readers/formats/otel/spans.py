"""A span in one form, whether it came as OTLP or from Python's console exporter."""

from dataclasses import dataclass, field
from typing import Any

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.readers.formats.otel.otlp import Group, attributes_of
from ctxpolicy.readers.times import calendar_time
from ctxpolicy.wire.parsing import Unreadable, parse_json

# The keys that follow it lead into the JSON that an attribute holds, as in "output.value>usage".
INTO = ">"
_FAILED = (2, "2", "STATUS_CODE_ERROR", "ERROR")
# The SDKs' default limit. The console exporter does not say how many attributes were dropped.
_MOST_ATTRIBUTES = 128


@dataclass(slots=True)
class Span:
    """`id` and `parent` include the trace's id. `error` is None unless the span failed."""

    name: str
    id: str
    parent: str
    scope: str
    service: str
    start: float | None
    end: float | None
    attributes: JsonObject
    error: str | None
    lost_attributes: bool
    _parsed: JsonObject = field(default_factory=dict)

    def first(self, names: tuple[str, ...]) -> Any:
        """The value under the first of these names that has one."""
        attributes = self.attributes
        for name in names:
            value = self._within(name) if INTO in name else attributes.get(name)
            if value is not None:
                return value
        return None

    def json(self, name: str) -> Any:
        """The attribute's JSON, parsed. Raises `Unreadable` if a limit on its length has cut it."""
        value = self.attributes.get(name)
        if not isinstance(value, str):
            return value
        if name not in self._parsed:
            self._parsed[name] = parse_json(value)
        return self._parsed[name]

    def _within(self, path: str) -> Any:
        name, *keys = path.split(INTO)
        try:
            value = self.json(name)
        except Unreadable:
            return None
        for key in keys:
            value = (value[0] if value and key == "0" else None) if isinstance(value, list) else dig(value, key)
        return value


def from_otlp(item: JsonObject, group: Group) -> Span:
    get = item.get
    trace, own = get("traceId") or get("trace_id"), get("spanId") or get("span_id")
    parent, status = get("parentSpanId") or get("parent_span_id"), as_object(get("status"))
    return Span(
        as_text(get("name")),
        f"{trace}/{own}" if own else "",
        f"{trace}/{parent}" if parent else "",
        group.scope,
        as_text(group.resource.get("service.name")),
        calendar_time(get("startTimeUnixNano") or get("start_time_unix_nano")),
        calendar_time(get("endTimeUnixNano") or get("end_time_unix_nano")),
        _attributes(item),
        as_text(status.get("message")) if status.get("code") in _FAILED else None,
        bool(get("droppedAttributesCount") or get("dropped_attributes_count")),
    )


def is_console_span(record: JsonObject) -> bool:
    return dig(record, "context", "span_id") is not None


def from_console(record: JsonObject) -> Span:
    context, status, parent = record["context"], as_object(record.get("status")), record.get("parent_id")
    trace = context.get("trace_id")
    return Span(
        as_text(record.get("name")),
        f"{trace}/{context['span_id']}",
        f"{trace}/{parent}" if parent else "",
        "",
        as_text(dig(record, "resource", "attributes", "service.name")),
        calendar_time(record.get("start_time")),
        calendar_time(record.get("end_time")),
        _attributes(record),
        as_text(status.get("description")) if status.get("status_code") in _FAILED else None,
        len(as_object(record.get("attributes"))) == _MOST_ATTRIBUTES,
    )


def _attributes(span: JsonObject) -> JsonObject:
    """The GenAI conventions also let a span carry its content in an event."""
    attributes = attributes_of(span.get("attributes"))
    for event in as_list(span.get("events")):
        if as_text(dig(event, "name")).startswith(("gen_ai.content.", "gen_ai.client.")):
            attributes = attributes_of(event.get("attributes")) | attributes
    return attributes
