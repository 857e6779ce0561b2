"""A policy's caching applied to a request. The planner prices, and the guard sends, what these functions give.

No function changes its arguments: a result shares every part that it leaves alone with the request it came from.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, Protocol

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.policy.shape import Breakpoint, Caching, KeepAlive, Place
from ctxpolicy.request.markers import MAX_BREAKPOINTS, TTL_1H, TTL_5M, why_not_warmable, why_unmarkable

SECONDS = {"5m": TTL_5M, "1h": TTL_1H}
# These stay where they are while a conversation grows, so conversations can share them.
FIXED_PLACES = ("tools", "system_block", "system", "message_block")
_ONLY_FOR_A_REPLY = ("stream", "diagnostics", "resumption", "server_timeout_minutes")
_HOLDERS_OF_BLOCKS = ("tool_result", "mcp_tool_result", "search_result")


class Slot(Protocol):
    """A block that can carry a marker. `number` is that of its tool, system block or message."""

    @property
    def layer(self) -> str: ...
    @property
    def number(self) -> int: ...
    @property
    def role(self) -> str: ...


class _Block:
    __slots__ = ("layer", "number", "place", "role")

    def __init__(self, layer: str, number: int, role: str = "", place: int = 0) -> None:
        self.layer, self.number, self.role, self.place = layer, number, role, place


def apply_caching(caching: Caching, request: JsonObject) -> JsonObject:
    """The request with the policy's markers in place of its own. A place that this request lacks is skipped."""
    if caching["mode"] == "as_sent":
        return dict(request)
    marked = _without_markers(request)
    points = caching["breakpoints"][:MAX_BREAKPOINTS] if caching["mode"] == "managed" else []
    if request.get("thread"):
        points = [point for point in points if point["at"] not in _places_off_thread(request)]
    blocks = _markable_blocks(marked) if any(point["at"] != "automatic" for point in points) else []
    automatic = next((point for point in points if point["at"] == "automatic"), None)
    lifetimes = marker_lifetimes((locate(blocks, point["at"], point["index"]), point["ttl"]) for point in points)
    if automatic:
        marked["cache_control"] = _control(lifetimes.pop(len(blocks) - 1, SECONDS[automatic["ttl"]]))
    for position, seconds in lifetimes.items():
        _mark(marked, blocks[position], _control(seconds))
    return marked


def locate(slots: Sequence[Slot], at: Place, index: int = 0) -> int | None:
    """Which of a prompt's markable blocks a place means, or None if the prompt has no such block."""
    if at in ("automatic", "last_block"):
        position = len(slots) - 1 - (index if at == "last_block" else 0)
    elif at == "previous_turn":
        position = _before_last_reply(slots)
    else:
        static = next((n for n, slot in enumerate(slots) if slot.layer == "messages"), len(slots))
        if at == "message_block":
            position = static + index
        else:
            layer = "tools" if at == "tools" else "system"
            found = (n for n in range(static) if slots[n].layer == layer)
            position = max((n for n in found if at != "system_block" or slots[n].number == index), default=-1)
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
        if (
            rule["after"] in ("any", stop_reason)
            and pauses >= rule["min_pauses"]
            and prompt_tokens >= rule["min_tokens"]
        ):
            affordable = int(Decimal(keep_alive["max_usd"]) / usd_each) if usd_each else rule["max_count"]
            return min(rule["max_count"], affordable)
    return 0


def prewarm_point(caching: Caching) -> Breakpoint | None:
    """The breakpoint whose prefix a fan-out shares. A request that finds it cold is sent as a pre-warm first."""
    fixed = [point for point in caching["breakpoints"] if point["at"] in FIXED_PLACES]
    return fixed[-1] if fixed and caching["prewarm"] and caching["mode"] == "managed" else None


def prewarm_prefix(caching: Caching, request: JsonObject) -> list[Any] | None:
    """JSON that is equal for requests that share the prefix of `prewarm_point`. None where there is no such prefix."""
    point = prewarm_point(caching)
    if point is None or why_not_warmable(request):
        return None
    blocks = _markable_blocks(request)
    position = locate(blocks, point["at"], point["index"])
    if position is None:
        return None
    bare = _without_markers(request)
    settings = [bare.get(key) for key in ("model", "thinking", "output_config", "speed", "tool_choice")]
    return settings + [_siblings(bare, block)[block.place] for block in blocks[: position + 1]]


def _places_off_thread(request: JsonObject) -> tuple[str, ...]:
    """A thread holds the start of the prompt, with the markers on its tools and system prompt.

    All its turns must have the same top-level `cache_control`. A marker at the start of the messages could fall on
    the first turn's last block, and change that one's lifetime.
    """
    return FIXED_PLACES if dig(request, "thread", "type") == "continue" else ("message_block",)


def _before_last_reply(slots: Sequence[Slot]) -> int:
    """The end of the previous request: the block before the last assistant turn that something follows."""
    position = len(slots) - 1
    for is_reply in (True, False, True):
        while position >= 0 and (slots[position].role == "assistant") == is_reply:
            position -= 1
    return position


def _blocks(message: object) -> list[Any]:
    return _as_blocks(as_object(message).get("content"))


def _as_blocks(content: object) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else as_list(content)


def _markable_blocks(request: JsonObject) -> list[_Block]:
    static = [
        _Block(layer, index, place=index)
        for layer in ("tools", "system")
        for index, block in enumerate(_as_blocks(request.get(layer)))
        if isinstance(block, dict) and not why_unmarkable(block)
    ]
    history: list[_Block] = []
    for index, message in enumerate(map(as_object, as_list(request.get("messages")))):
        role = as_text(message.get("role"))
        for place, block in enumerate(_blocks(message)):
            if isinstance(block, dict) and not why_unmarkable(block, message):
                if block.get("type") == "compaction" and block.get("content"):
                    history.clear()  # The API ignores what comes before a summary.
                history.append(_Block("messages", index, role, place))
    return static + history


def _siblings(request: JsonObject, block: _Block) -> list[Any]:
    return _blocks(request["messages"][block.number]) if block.layer == "messages" else _as_blocks(request[block.layer])


def _mark(request: JsonObject, block: _Block, control: JsonObject) -> None:
    content = list(_siblings(request, block))
    content[block.place] = content[block.place] | {"cache_control": control}
    if block.layer == "messages":
        request["messages"][block.number] = request["messages"][block.number] | {"content": content}
    else:
        request[block.layer] = content


def _control(seconds: int) -> JsonObject:
    return {"type": "ephemeral", "ttl": "1h"} if seconds == TTL_1H else {"type": "ephemeral"}


def _without_markers(request: JsonObject) -> JsonObject:
    """A copy whose top level and list of messages are its own."""
    bare = {key: value for key, value in request.items() if key != "cache_control"}
    for layer in ("tools", "system"):
        if layer in bare:
            bare[layer] = _unmarked_blocks(bare[layer])
    if isinstance(bare.get("messages"), list):
        bare["messages"] = [_with_unmarked_content(message) for message in bare["messages"]]
    return bare


def _with_unmarked_content(holder: Any, nested: bool = False) -> Any:
    content = holder.get("content") if isinstance(holder, dict) else None
    unmarked = _unmarked_blocks(content, nested)
    return holder if unmarked is content else holder | {"content": unmarked}


def _unmarked_blocks(blocks: Any, nested: bool = False) -> Any:
    """The same list if it holds no marker. A tool's schema and input are the user's data, and are never searched."""
    if not isinstance(blocks, list):
        return blocks
    unmarked = blocks
    for index, block in enumerate(blocks):
        if not isinstance(block, dict):
            continue
        bare = _with_unmarked_content(block, True) if not nested and block.get("type") in _HOLDERS_OF_BLOCKS else block
        if "cache_control" in bare:
            bare = {key: value for key, value in bare.items() if key != "cache_control"}
        if bare is not block:
            unmarked = list(blocks) if unmarked is blocks else unmarked
            unmarked[index] = bare
    return unmarked
