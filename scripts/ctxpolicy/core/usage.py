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
    uncached, output = usage.get("input_tokens", 0), usage.get("output_tokens", 0)
    read, written = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
    lifetimes = usage.get("cache_creation")
    write_1h = lifetimes.get("ephemeral_1h_input_tokens", 0) if isinstance(lifetimes, dict) else 0
    are_integers = type(uncached) is type(read) is type(written) is type(write_1h) is type(output) is int
    if not are_integers or uncached < 0 or read < 0 or output < 0 or not 0 <= write_1h <= written:
        uncached, read, written, write_1h, output = map(as_count, (uncached, read, written, write_1h, output))
        write_1h = min(written, write_1h)
    return _new(Tokens, (uncached, read, written - write_1h, write_1h, output))
