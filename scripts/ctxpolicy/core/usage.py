"""The token counts that a response reports."""

from typing import NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_list, as_object, as_text, dig


class Tokens(NamedTuple):
    """Token counts by price class."""

    uncached: int = 0
    read: int = 0
    write_5m: int = 0
    write_1h: int = 0
    output: int = 0

    @property
    def written(self) -> int:
        return self.write_5m + self.write_1h

    @property
    def prompt(self) -> int:
        """What the request put in the window. Cached tokens take room like any other."""
        return self.uncached + self.read + self.write_5m + self.write_1h


class ModelCall(NamedTuple):
    """One entry of `usage.iterations`."""

    kind: str
    model: str | None
    tokens: Tokens


class Usage(NamedTuple):
    """`tokens` is the top level, which leaves out compaction; with `iterations`, their sum is the bill."""

    tokens: Tokens
    iterations: tuple[ModelCall, ...] = ()
    service_tier: str = ""
    inference_geo: str = ""
    speed: str = ""
    web_searches: int = 0

    @property
    def calls(self) -> tuple[ModelCall, ...]:
        return self.iterations or (ModelCall("message", None, self.tokens),)

    @property
    def compacted(self) -> bool:
        return any(call.kind == "compaction" for call in self.iterations)

    @property
    def context(self) -> Tokens:
        """The counts of the call that shows how full the window is afterwards."""
        for call in reversed(self.iterations):
            if call.kind in ("message", "fallback_message"):
                return call.tokens
        return self.tokens


def parse_usage(usage: object) -> Usage | None:
    if not isinstance(usage, dict) or not usage:
        return None
    iterations = tuple(
        ModelCall(as_text(entry.get("type")) or "message", as_text(entry.get("model")) or None, _tokens(entry))
        for entry in map(as_object, as_list(usage.get("iterations")))
    )
    return Usage(
        _tokens(usage),
        iterations,
        as_text(usage.get("service_tier")),
        as_text(usage.get("inference_geo")),
        as_text(usage.get("speed")),
        as_count(dig(usage, "server_tool_use", "web_search_requests")),
    )


def _tokens(usage: JsonObject) -> Tokens:
    written = as_count(usage.get("cache_creation_input_tokens"))
    write_1h = min(written, as_count(dig(usage, "cache_creation", "ephemeral_1h_input_tokens")))
    return Tokens(
        as_count(usage.get("input_tokens")),
        as_count(usage.get("cache_read_input_tokens")),
        written - write_1h,
        write_1h,
        as_count(usage.get("output_tokens")),
    )
