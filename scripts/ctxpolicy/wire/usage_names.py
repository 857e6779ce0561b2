"""Token counts under names other than the API's."""

import re

from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_object

COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
API_NAMES = frozenset(
    {*COUNTS, "cache_creation", "iterations", "server_tool_use", "service_tier", "inference_geo", "speed"}
)
_ALIASES = {
    "cache_read_tokens": "cache_read_input_tokens",
    "cache_write_tokens": "cache_creation_input_tokens",
    "cache_creation_tokens": "cache_creation_input_tokens",
}
_WRITTEN_FOR_AN_HOUR = "cache_write_1h_tokens"
# Also sums and shares of counts that are read, which add nothing to the bill.
KNOWN_NAMES = API_NAMES | {"total_tokens", "output_tokens_details"}
_LIKE_A_COUNT = re.compile("token|cache", re.IGNORECASE)
_SETTINGS = ("max_tokens", "cache_control", "shared_prefix_tokens", "static_prefix_tokens")


def in_api_terms(usage: JsonObject) -> JsonObject:
    """The usage under the API's names. Where a count is given under both, the API's stands."""
    named = {name: value for name, value in usage.items() if name not in _ALIASES and name != _WRITTEN_FOR_AN_HOUR}
    for alias, name in _ALIASES.items():
        if alias in usage and named.get(name) is None:
            named[name] = usage[alias]
    if _WRITTEN_FOR_AN_HOUR in usage and not named.get("cache_creation"):
        named["cache_creation"] = {"ephemeral_1h_input_tokens": usage[_WRITTEN_FOR_AN_HOUR]}
    return named


def with_total_written(usage: JsonObject) -> JsonObject:
    """Adds the total of cache writes where they are given only by lifetime."""
    if usage.get("cache_creation_input_tokens") is not None or not usage.get("cache_creation"):
        return usage
    return usage | {"cache_creation_input_tokens": sum(map(as_count, as_object(usage["cache_creation"]).values()))}


def unread_counts(usage: JsonObject) -> list[str]:
    """The names of what looks like a count and is not read. `usage` has been through `in_api_terms`."""
    unknown = (name for name in usage if name not in KNOWN_NAMES)
    return [name for name in unknown if _LIKE_A_COUNT.search(name) and _holds_a_count(usage[name])]


def counts_among(record: JsonObject) -> JsonObject:
    """For a line whose counts stand among its other fields: those that belong in a usage object."""
    alike = {name: value for name, value in record.items() if _LIKE_A_COUNT.search(name) and name not in _SETTINGS}
    return {name: value for name, value in alike.items() if name in API_NAMES or _holds_a_count(value)}


def _holds_a_count(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_a_count, value.values()))
    if isinstance(value, str):
        return value.isdigit() and bool(value.strip("0"))
    return type(value) in (int, float) and bool(value)
