"""Cache markers, their lifetimes, and pre-warming."""

from ctxpolicy.core.findings import Changes, Edit, Fix, finding
from ctxpolicy.core.jsonvalue import as_object, is_integer
from ctxpolicy.request.blocks import inner_blocks
from ctxpolicy.request.markers import (
    MAX_MARKERS,
    TTL_1H,
    TTL_5M,
    Marker,
    marker_addition,
    marker_ttl,
    resolve_markers,
    why_reply_needed,
    why_unmarkable,
)
from ctxpolicy.rules.fixes import removing
from ctxpolicy.rules.subject import Findings, Subject

_UNMARKABLE = {
    "thinking": "A thinking block",
    "empty_text": "An empty text block",
    "deferred_tool": "A deferred tool",
    "turn_scoped": "A turn-scoped system message",
}


def markers(subject: Subject) -> Findings:
    found = resolve_markers(subject.request)
    for marker in found:
        index = marker.block.message_index
        if why := why_unmarkable(marker.block.value, as_object(subject.messages[index]) if index >= 0 else None):
            message = f"{_UNMARKABLE[why]} cannot carry a cache marker."
            yield finding("cache_marker_not_allowed", marker.path, message, removing(marker.path, Changes.CACHING))
    if len(found) > MAX_MARKERS:
        # The first marker covers what conversations share and the last ones the latest turns.
        spare = found[1 : len(found) - MAX_MARKERS + 1]
        fix = Fix("remove the spare markers", tuple(Edit("remove", marker.path) for marker in spare), Changes.CACHING)
        message = f"{len(found)} cache markers; the limit is {MAX_MARKERS}, and top-level `cache_control` is one."
        yield finding("too_many_cache_markers", found[MAX_MARKERS].path, message, fix)
    yield from _lifetimes(found)


def _lifetimes(found: list[Marker]) -> Findings:
    if len(found) > 1 and found[-1].automatic and found[-1].block.path == found[-2].block.path:
        message = "The last block's marker and top-level `cache_control` have different lifetimes."
        yield finding("cache_ttl_conflict", "/cache_control", message, removing("/cache_control", Changes.CACHING))
        found = found[:-1]
    last_long = max((place for place, marker in enumerate(found) if marker.ttl == TTL_1H), default=0)
    if early := [marker for marker in found[:last_long] if marker.ttl == TTL_5M]:
        # The whole prefix is billed as a one-hour write anyway, so this costs nothing more.
        edits = tuple(Edit("add", f"{marker.path}/ttl", "1h") for marker in early)
        fix = Fix("give the earlier markers 1h", edits, Changes.CACHING)
        message = f"A 1h marker follows the 5m marker at {early[0].path}."
        yield finding("cache_ttl_order", found[last_long].path, message, fix)


def nested_markers(subject: Subject) -> Findings:
    """The API reads a marker on a result's last block as the result's own, and refuses any other inside it."""
    if subject.exchange.converse:
        return
    for block in subject.new_blocks:
        inner = inner_blocks(block) if block.type == "tool_result" else []
        if not (marked := [each for each in inner if marker_ttl(each.value)]):
            continue
        edits = [Edit("remove", f"{each.path}/cache_control") for each in marked]
        if not marker_ttl(block.value):
            edits.append(marker_addition(block, marked[0].value["cache_control"]))
        fix = Fix("move the marker to the tool result", tuple(edits), Changes.CACHING)
        path = f"{marked[0].path}/cache_control"
        if marker_ttl(block.value) or marked[0] is not inner[-1]:
            yield finding("cache_marker_nested", path, "This marker must be on the tool result, not inside it.", fix)
        else:
            message = "Some endpoints refuse a marker inside a tool result, even on its last block."
            yield finding("cache_marker_nested", path, message, fix, "warning")


def prewarm(subject: Subject) -> Findings:
    max_tokens = subject.get("max_tokens")
    if not is_integer(max_tokens) or max_tokens or subject.exchange.endpoint == "count_tokens":
        return
    if subject.get("stream") is True:
        fix = removing("/stream", Changes.DELIVERY)
        yield finding("prewarm_conflict", "/stream", "`max_tokens: 0` cannot be streamed.", fix)
    if subject.get("compaction"):
        yield finding("prewarm_conflict", "/max_tokens", "`max_tokens: 0` cannot go with `compaction`.")
    if obstacle := "a batch" if subject.exchange.endpoint == "batch" else why_reply_needed(subject.request):
        yield finding("prewarm_conflict", "/max_tokens", f"`max_tokens: 0` cannot go with {obstacle}.")


RULES = (markers, nested_markers, prewarm)
