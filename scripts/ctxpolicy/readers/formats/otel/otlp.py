"""OTLP's JSON encoding, which spans and log records share: the envelope and the typed attributes.

The specification has keys in camelCase. Protobuf's own writers may use snake_case, so both are read.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig, whole_number
from ctxpolicy.wire.parsing import Unreadable


class Signal(NamedTuple):
    """The keys of an envelope's three levels, each in all its spellings."""

    resources: tuple[str, ...]
    scopes: tuple[str, ...]
    items: tuple[str, ...]

    def is_in(self, record: JsonObject) -> bool:
        return not record.keys().isdisjoint(self.resources)


SPANS = Signal(
    ("resourceSpans", "resource_spans"), ("scopeSpans", "scope_spans", "instrumentationLibrarySpans"), ("spans",)
)
LOGS = Signal(("resourceLogs", "resource_logs"), ("scopeLogs", "scope_logs"), ("logRecords", "log_records"))
METRICS = Signal(("resourceMetrics", "resource_metrics"), ("scopeMetrics", "scope_metrics"), ("metrics",))


class Group(NamedTuple):
    """The items that one library, the scope, recorded in one process, the resource."""

    resource: JsonObject
    scope: str
    items: list[Any]


def groups_in(record: JsonObject, signal: Signal) -> Iterator[Group]:
    for of_resource in _listed(record, signal.resources):
        resource = attributes_of(dig(of_resource, "resource", "attributes"))
        for of_scope in _listed(of_resource, signal.scopes):
            yield Group(resource, as_text(dig(of_scope, "scope", "name")), _listed(of_scope, signal.items))


def _listed(holder: object, spellings: tuple[str, ...]) -> list[Any]:
    """An empty list may be left out."""
    if not isinstance(holder, dict):
        raise Unreadable(f"what should hold `{spellings[0]}` is not an object")
    for key in spellings:
        if isinstance(listed := holder.get(key), list):
            return listed
        if listed is not None:
            raise Unreadable(f"`{key}` is not a list")
    return []


def attributes_of(pairs: object) -> JsonObject:
    """Plain values by name. An integer may stay the string that OTLP writes it as: `integer` reads both."""
    if not isinstance(pairs, list):
        return as_object(pairs)
    try:
        return {
            pair["key"]: (value := pair["value"]).get("stringValue") or value.get("intValue") or plain_value(value)
            for pair in pairs
        }
    except (KeyError, TypeError, AttributeError):
        return {as_text(dig(pair, "key")): plain_value(dig(pair, "value")) for pair in pairs}


def plain_value(typed: object) -> Any:
    if not isinstance(typed, dict):
        return typed
    for kind, value in typed.items():
        if kind in ("arrayValue", "array_value"):
            return list(map(plain_value, as_list(dig(value, "values"))))
        if kind in ("kvlistValue", "kvlist_value"):
            pairs = as_list(dig(value, "values"))
            return {as_text(dig(pair, "key")): _nested_value(dig(pair, "value")) for pair in pairs}
        return value
    return None


def _nested_value(typed: object) -> Any:
    """Within a structure nobody knows which strings stand for integers, so they are converted here."""
    value = plain_value(typed)
    return integer(value) if dig(typed, "intValue") or dig(typed, "int_value") else value


def integer(value: object) -> int | None:
    """None for anything but a whole number that is not negative."""
    if isinstance(value, str):
        return int(value) if value.isdecimal() and len(value) <= 20 else None
    number = whole_number(value)
    return number if number is not None and number >= 0 else None
