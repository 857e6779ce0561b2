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


# A named tuple's own constructor is written in Python and takes twice as long, and these are made for every request.
_new = tuple.__new__


def parse_usage(usage: object) -> Usage | None:
    """A count that is missing or damaged is 0."""
    if not isinstance(usage, dict) or not usage:
        return None
    iterations, server_tools = usage.get("iterations"), usage.get("server_tool_use")
    tier, geo, speed = usage.get("service_tier"), usage.get("inference_geo"), usage.get("speed")
    fields = (
        _tokens(usage),
        tuple(map(_model_call, as_list(iterations))) if iterations else (),
        tier if type(tier) is str else "",
        geo if type(geo) is str else "",
        speed if type(speed) is str else "",
        as_count(dig(server_tools, "web_search_requests")) if server_tools else 0,
    )
    return _new(Usage, fields)


def _model_call(iteration: object) -> ModelCall:
    stated = as_object(iteration)
    return ModelCall(as_text(stated.get("type")) or "message", as_text(stated.get("model")) or None, _tokens(stated))


def _tokens(usage: JsonObject) -> Tokens:
    uncached, output = as_count(usage.get("input_tokens")), as_count(usage.get("output_tokens"))
    read, written = as_count(usage.get("cache_read_input_tokens")), as_count(usage.get("cache_creation_input_tokens"))
    write_1h = min(written, as_count(dig(usage, "cache_creation", "ephemeral_1h_input_tokens"))) if written else 0
    return _new(Tokens, (uncached, read, written - write_1h, write_1h, output))
