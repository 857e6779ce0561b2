"""Where a request has its markers, and where a policy's words say they belong. The guard's own code is not asked."""

from ctxpolicy.core.jsonvalue import JsonObject, as_list
from ctxpolicy.policy.shape import Caching, PolicyMarker


def _blocks(request: JsonObject) -> list[tuple[str, JsonObject]]:
    """Each block that can take a marker, with `tools`, `system` or its message's role."""
    static = [(layer, block) for layer in ("tools", "system") for block in as_list(request.get(layer))]
    history = [(message["role"], block) for message in request["messages"] for block in message["content"]]
    return [(layer, block) for layer, block in static + history if block.get("type") != "thinking"]


def markers_in(request: JsonObject) -> dict[int, str]:
    """Lifetimes by the block's place in the prompt. The top-level marker counts as one on the last block."""
    holders = [block for _, block in _blocks(request)]
    placed = [*enumerate(holders), (len(holders) - 1, request)]
    return {at: holder["cache_control"].get("ttl", "5m") for at, holder in placed if holder.get("cache_control")}


def markers_due(caching: Caching, written: JsonObject) -> dict[int, str]:
    """For a history that ends with a user's message."""
    if caching["mode"] != "managed":
        return markers_in(written) if caching["mode"] == "as_sent" else {}
    layers = [layer for layer, _ in _blocks(written)]
    placed = [(at, marker["ttl"]) for marker in caching["breakpoints"] for at in _place(marker, layers)]
    # The API wants no short lifetime before a long one.
    last_long = max((at for at, lifetime in placed if lifetime == "1h"), default=-1)
    return {at: "1h" if at <= last_long else "5m" for at, _ in placed}


def _place(marker: PolicyMarker, layers: list[str]) -> list[int]:
    """Empty where the prompt has no such block."""

    def of(*names: str) -> list[int]:
        return [at for at, layer in enumerate(layers) if layer in names]

    index, last_reply = marker["index"], max(of("assistant"), default=0)
    return {
        "tools": of("tools")[-1:],
        "system": of("system")[-1:],
        "system_block": of("system")[index : index + 1],
        "message_block": of("user", "assistant")[index : index + 1],
        "previous_turn": [at for at in of("user") if at < last_reply][-1:],
        "last_block": list(reversed(range(len(layers))))[index : index + 1],
        "automatic": [len(layers) - 1],
    }[marker["at"]]
