"""A policy's caching applied to a request. The planner prices, and the guard sends, what these functions give.

No function changes its arguments: a result shares every part that it leaves alone with the request it came from.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice, takewhile
from typing import Any, Protocol

from ctxpolicy.core.jsonvalue import JsonObject, as_list, dig
from ctxpolicy.facts import FactSheet
from ctxpolicy.policy.shape import Caching, KeepAlive, Place, PolicyMarker
from ctxpolicy.request.blocks import Block, blocks_around
from ctxpolicy.request.markers import (
    MAX_MARKERS,
    TTL_1H,
    TTL_5M,
    markable_blocks_at,
    markable_blocks_from_end,
    markable_static_blocks,
    marker_addition,
    marker_removals,
    why_not_warmable,
)
from ctxpolicy.request.patch import patched

SECONDS = {"5m": TTL_5M, "1h": TTL_1H}
# These stay where they are while a conversation grows, so conversations can share them.
FIXED_PLACES = ("tools", "system_block", "system", "message_block")
_ONLY_FOR_A_REPLY = ("stream", "diagnostics", "resumption", "server_timeout_minutes")


class Slot(Protocol):
    """A block that can carry a marker. `number` is that of its tool, system block or message."""

    @property
    def layer(self) -> str: ...
    @property
    def number(self) -> int: ...
    @property
    def role(self) -> str: ...


def for_platforms(caching: Caching, platforms: Iterable[FactSheet]) -> Caching:
    """Where a platform has no automatic marker, one on the last block does the same."""
    if all(platform.get("automatic_caching") for platform in platforms):
        return caching
    markers = [each | {"at": "last_block"} if each["at"] == "automatic" else each for each in caching["breakpoints"]]
    return caching | {"breakpoints": markers}


def apply_caching(caching: Caching, request: JsonObject) -> JsonObject:
    """The request with the policy's markers in place of its own. A place that this request lacks is skipped."""
    if caching["mode"] == "as_sent":
        return dict(request)
    bare = patched(request, marker_removals(request))
    markers = caching["breakpoints"][:MAX_MARKERS] if caching["mode"] == "managed" else []
    if request.get("thread"):
        markers = [marker for marker in markers if marker["at"] not in _places_off_thread(request)]
    blocks = _blocks_in_reach(bare, markers) if any(marker["at"] != "automatic" for marker in markers) else []
    lifetimes = marker_lifetimes((locate(blocks, marker["at"], marker["index"]), marker["ttl"]) for marker in markers)
    if automatic := next((marker for marker in markers if marker["at"] == "automatic"), None):
        bare["cache_control"] = _control(lifetimes.pop(len(blocks) - 1, SECONDS[automatic["ttl"]]))
    return patched(bare, (marker_addition(blocks[position], _control(ttl)) for position, ttl in lifetimes.items()))


def locate(slots: Sequence[Slot], at: Place, index: int = 0) -> int | None:
    """Which of a prompt's markable blocks a place means, or None if the prompt has no such block."""
    if at in ("automatic", "last_block"):
        position = len(slots) - 1 - (index if at == "last_block" else 0)
    elif at == "previous_turn":
        position = _before_last_reply(slots)
    else:
        static = len(list(takewhile(lambda slot: slot.layer != "messages", slots)))
        position = static + index if at == "message_block" else _last_static(slots, static, at, index)
    return position if 0 <= position < len(slots) else None


def marker_lifetimes(markers: Iterable[tuple[int | None, str]]) -> dict[int, int]:
    """Seconds by position, in prompt order. Whatever comes before a one-hour marker gets an hour too."""
    placed = [(position, SECONDS[ttl]) for position, ttl in markers if position is not None]
    last_long = max((position for position, seconds in placed if seconds == TTL_1H), default=-1)
    return {position: TTL_1H if position <= last_long else TTL_5M for position, _ in sorted(placed)}


def warming_request(sent: JsonObject) -> JsonObject | None:
    """The keep-alive or pre-warm for a request that has its markers: the same prompt, with no reply asked for."""
    if why_not_warmable(sent):
        return None
    return {key: value for key, value in sent.items() if key not in _ONLY_FOR_A_REPLY} | {"max_tokens": 0}


def keep_alive_count(
    keep_alive: KeepAlive | None, stop_reason: str | None, pauses: int, prompt_tokens: int, usd_each: Decimal
) -> int:
    """The most keep-alives to send after a request. Number n is due n intervals after that request's start.

    `pauses` counts the conversation's gaps of over five minutes so far, from start to start.
    """
    if keep_alive is None:
        return 0
    for rule in keep_alive["rules"]:
        is_worth_keeping = pauses >= rule["min_pauses"] and prompt_tokens >= rule["min_tokens"]
        if is_worth_keeping and rule["after"] in ("any", stop_reason):
            affordable = int(Decimal(keep_alive["max_usd"]) / usd_each) if usd_each else rule["max_count"]
            return min(rule["max_count"], affordable)
    return 0


def prewarm_point(caching: Caching) -> PolicyMarker | None:
    """The marker whose prefix a fan-out shares. A request that finds it cold is sent as a pre-warm first."""
    fixed = [marker for marker in caching["breakpoints"] if marker["at"] in FIXED_PLACES]
    return fixed[-1] if fixed and caching["prewarm"] and caching["mode"] == "managed" else None


def prewarm_prefix(caching: Caching, request: JsonObject) -> list[Any] | None:
    """JSON that is equal for requests that share the prefix of `prewarm_point`. None where there is no such prefix."""
    marker = prewarm_point(caching)
    if marker is None or why_not_warmable(request):
        return None
    blocks = _blocks_in_reach(patched(request, marker_removals(request)), [marker])
    position = locate(blocks, marker["at"], marker["index"])
    if position is None:
        return None
    settings = [request.get(key) for key in ("model", "thinking", "output_config", "speed", "tool_choice")]
    return settings + [block.value for block in blocks[: position + 1]]


def _places_off_thread(request: JsonObject) -> tuple[str, ...]:
    """A thread holds the start of the prompt, with the markers on its tools and system prompt.

    All its turns must have the same top-level `cache_control`. A marker at the start of the messages could fall on
    the first turn's last block, and change that one's lifetime.
    """
    return FIXED_PLACES if dig(request, "thread", "type") == "continue" else ("message_block",)


def _last_static(slots: Sequence[Slot], static: int, at: Place, index: int) -> int:
    """The last tool, the last system block or the one with this index, among the first `static` slots. Else -1."""
    layer = "tools" if at == "tools" else "system"
    for position in reversed(range(static)):
        if slots[position].layer == layer and (at != "system_block" or slots[position].number == index):
            return position
    return -1


def _before_last_reply(slots: Sequence[Slot]) -> int:
    """The end of the previous request: the block before the last assistant turn that something follows. Else -1."""
    before_prefill = _before_turn(slots, len(slots) - 1, of_assistant=True)
    end_of_reply = _before_turn(slots, before_prefill, of_assistant=False)
    return _before_turn(slots, end_of_reply, of_assistant=True)


def _before_turn(slots: Sequence[Slot], position: int, of_assistant: bool) -> int:
    while position >= 0 and (slots[position].role == "assistant") == of_assistant:
        position -= 1
    return position


def _blocks_in_reach(request: JsonObject, markers: list[PolicyMarker]) -> list[Block]:
    """The markable blocks, without the middle of a long history: every place is counted from one of its ends."""
    reach = max(marker["index"] for marker in markers) + 1
    messages = as_list(request.get("messages"))
    start = _start_of_history(request)

    def is_read(block: Block) -> bool:
        return (block.message_index, block.place) >= start

    forwards = (block for index in range(start[0], len(messages)) for block in markable_blocks_at(messages, index))
    backwards = takewhile(is_read, markable_blocks_from_end(request))
    head = list(islice(filter(is_read, forwards), reach))
    tail: list[Block] = []
    while _before_last_reply(tail) < 0 and (earlier := list(islice(backwards, reach + len(tail)))):
        tail = earlier[::-1] + tail
    history = {block.path: block for block in head + tail}
    return [*markable_static_blocks(request), *history.values()]


def _start_of_history(request: JsonObject) -> tuple[int, int]:
    """The message index and place of the last summary, since the API ignores what comes before one."""
    holders = blocks_around(request, lambda value: value.get("type") == "compaction")
    summaries = (block for block in holders if block.type == "compaction" and block.value.get("content"))
    return max(((block.message_index, block.place) for block in summaries), default=(0, -1))


def _control(seconds: int) -> JsonObject:
    return {"type": "ephemeral", "ttl": "1h"} if seconds == TTL_1H else {"type": "ephemeral"}
