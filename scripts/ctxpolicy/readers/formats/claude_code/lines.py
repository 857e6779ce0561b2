"""The fields that we read from a line. The decoder skips the rest, and leaves prompt text undecoded."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Raw, Struct

from ctxpolicy.core.usage import ModelCall, Tokens, Usage

Count = Annotated[int, Meta(ge=0, le=10**15)] | None
_NOTHING = Raw()


class Block(Struct, gc=False):
    type: str = ""
    text: Raw = _NOTHING
    thinking: Raw = _NOTHING
    signature: Raw = _NOTHING
    input: Raw = _NOTHING
    content: Raw = _NOTHING
    name: str | None = None
    id: str | None = None
    tool_use_id: str | None = None


class Writes(Struct, gc=False):
    ephemeral_1h_input_tokens: Count = 0


class ServerTools(Struct, gc=False):
    web_search_requests: Count = 0


class Counts(Struct, gc=False):
    """A `usage` object or one of its iterations. Typed, it decodes several times faster than `parse_usage` reads."""

    input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    output_tokens: Count = 0
    cache_creation: Writes | None = None
    server_tool_use: ServerTools | None = None
    service_tier: str | None = None
    inference_geo: str | None = None
    speed: str | None = None
    iterations: "list[Counts] | None" = None
    type: str | None = None
    model: str | None = None

    def tokens(self) -> Tokens:
        written = self.cache_creation_input_tokens or 0
        write_1h = min(written, self.cache_creation.ephemeral_1h_input_tokens or 0) if self.cache_creation else 0
        read = self.cache_read_input_tokens or 0
        return Tokens(self.input_tokens or 0, read, written - write_1h, write_1h, self.output_tokens or 0)

    def usage(self) -> Usage:
        calls = self.iterations
        return Usage(
            self.tokens(),
            tuple([ModelCall(call.type or "message", call.model or None, call.tokens()) for call in calls])
            if calls
            else (),
            self.service_tier or "",
            self.inference_geo or "",
            self.speed or "",
            (self.server_tool_use.web_search_requests or 0) if self.server_tool_use else 0,
        )


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: list[Block] | str | None = None
    stop_reason: str | None = None
    usage: Counts | None = None
    diagnostics: Raw = _NOTHING


class ModelTotals(Struct, gc=False, rename="camel"):
    input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    output_tokens: Count = 0
    web_search_requests: Count = 0

    def counts(self) -> list[int]:
        return [getattr(self, name) or 0 for name in self.__struct_fields__]


_TRANSCRIPT_NAMES = {
    "parent": "parentUuid",
    "session": "sessionId",
    "agent": "agentId",
    "is_sidechain": "isSidechain",
    "logical_parent": "logicalParentUuid",
    "is_api_error": "isApiErrorMessage",
    "api_error_status": "apiErrorStatus",
    "model_totals": "modelUsage",
}


class Line(Struct, gc=False, rename=_TRANSCRIPT_NAMES):
    type: str
    subtype: str | None = None
    uuid: str | None = None
    timestamp: Annotated[datetime, Meta(tz=True)] | None = None
    message: Message | str | None = None
    error: Raw = _NOTHING
    # Transcripts only.
    parent: str | None = None
    logical_parent: str | None = None
    session: str | None = None
    agent: str | None = None
    is_sidechain: bool | None = None
    is_api_error: bool | None = None
    api_error_status: Count = None
    attachment: Raw = _NOTHING
    # stream-json only.
    session_id: str | None = None
    parent_tool_use_id: str | None = None
    error_status: Count = None
    usage: Counts | None = None
    model_totals: dict[str, ModelTotals] | None = None


class Kind(Struct):
    type: str
    message: Raw = _NOTHING
