"""Values that say what is meant in the wrong form, or that lie just outside their range."""

import json
import re
from contextlib import suppress
from typing import Any

from ctxpolicy.core.findings import Changes, Finding, Fix
from ctxpolicy.core.jsonvalue import as_text
from ctxpolicy.rules.fixes import adding, removing, setting
from ctxpolicy.rules.repairs.site import Repairs, Site, field, outline, parent, text_block
from ctxpolicy.rules.thinking import MIN_TASK_BUDGET

_RANGES: dict[str, tuple[int, float, Changes]] = {
    "/temperature": (0, 1, Changes.SAMPLING),
    "/top_p": (0, 1, Changes.SAMPLING),
    "/tools/*/max_wait_seconds": (1, 86_400, Changes.TOOL_USE),
    "/server_timeout_minutes": (15, 60, Changes.SERVICE),
    "/output_config/task_budget/total": (MIN_TASK_BUDGET, float("inf"), Changes.THINKING),
}
_NUMBERS = ("/max_tokens", "/temperature", "/top_p", "/top_k", "/thinking/budget_tokens", "/tools/*/max_uses")
_NUMBER = re.compile(r"(0|[1-9][0-9]{0,9})(\.[0-9]{1,9})?")
_FLAGS = ("stream", "is_error", "strict", "defer_loading")
_LISTS_OF_BLOCKS = ("/system", "/messages/*/content")


def out_of_range(site: Site, found: Finding) -> Fix | None:
    value = site.at(found.path)
    if outline(found.path) not in _RANGES or type(value) not in (int, float):
        return None
    least, most, changes = _RANGES[outline(found.path)]
    nearest = least if value < least else most
    return setting(found.path, nearest, f"use {nearest}, the nearest value allowed", changes)


def wrong_type(site: Site, found: Finding) -> Fix | None:
    path, value, place = found.path, site.at(found.path), outline(found.path)
    is_number, is_flag = place in _NUMBERS and _NUMBER.fullmatch(as_text(value)), value in ("true", "false")
    if is_number or (is_flag and field(path) in _FLAGS):
        return setting(path, json.loads(value), "take the value out of its quotes", Changes.NOTHING)
    if (place in _LISTS_OF_BLOCKS and _is_block(value)) or (place == "/stop_sequences" and isinstance(value, str)):
        return setting(path, [value], "put it in a list", Changes.NOTHING)
    if outline(parent(path)) in _LISTS_OF_BLOCKS and isinstance(value, str):
        return setting(path, text_block(value), "make it a text block", Changes.NOTHING)
    kind = site.holder(path).get("type")
    if (kind, field(path)) == ("tool_use", "input") and (arguments := call_input(value)) is not None:
        return setting(path, arguments, "send the input as an object", Changes.PROMPT)
    if (kind, field(path)) == ("tool_result", "content") and isinstance(value, dict | int | float):
        with suppress(TypeError):
            content = [value] if _is_block(value) else json.dumps(value, ensure_ascii=False)
            return setting(path, content, "send the result as text or blocks", Changes.PROMPT)
    return None


def _is_block(value: object) -> bool:
    return isinstance(value, dict) and value.get("type") in ("text", "image", "document", "tool_use", "tool_result")


def call_input(value: object) -> dict[str, Any] | None:
    """The object that a call's arguments stand for. A streamed call without any leaves an empty string."""
    if value in (None, "", []):
        return {}
    with suppress(ValueError, RecursionError):
        value = json.loads(value) if isinstance(value, str) else value
    return value if isinstance(value, dict) else None


def missing(site: Site, found: Finding) -> Fix | None:
    path, holder = found.path, site.holder(found.path)
    if path.endswith("/cache_control/type"):
        return adding(path, "ephemeral", "give the marker its type", Changes.CACHING)
    if field(path) == "type" and "text" in holder and holder.keys() <= {"text", "cache_control"}:
        return adding(path, "text", "make it a text block", Changes.PROMPT)
    if field(path) == "input" and holder.get("type") == "tool_use":
        return adding(path, {}, "give the call an empty input", Changes.PROMPT)
    return None


def lifetime_in_seconds(site: Site, found: Finding) -> Fix | None:
    spelled = {"300": "5m", "300s": "5m", "3600": "1h", "3600s": "1h", "60m": "1h"}.get(str(site.at(found.path)))
    if not (spelled and found.path.endswith("/cache_control/ttl")):
        return None
    return setting(found.path, spelled, f"write the lifetime as {spelled}", Changes.CACHING)


def refused_fallback(site: Site, found: Finding) -> Fix | None:
    if found.path == "/fallbacks" and site.request.get("fallback_credit_token"):
        return removing(found.path, Changes.MODEL)
    if outline(found.path) != "/fallbacks/*/model" or found.fix:
        return None
    is_only = len(site.request["fallbacks"]) == 1
    return removing("/fallbacks" if is_only else parent(found.path), Changes.MODEL, "remove the fallback")


REPAIRS: Repairs = (
    ("value_out_of_range", out_of_range),
    ("field_wrong_type", wrong_type),
    ("field_wrong_type", lifetime_in_seconds),
    ("value_not_allowed", lifetime_in_seconds),
    ("field_missing", missing),
    ("fallback_invalid", refused_fallback),
)
