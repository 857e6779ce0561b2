"""The fields that we read from a line. Decoding skips the rest, and keeps `Raw` fields as bytes, to be measured."""

from typing import TypedDict

from ctxpolicy.readers.formats.claude_code.structs import Count, Raw, Struct, Time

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


class Attachment(Struct, gc=False, rename={"system_prompt": "systemPrompt"}):
    type: str = ""
    system_prompt: Raw = _NOTHING
    tools: Raw = _NOTHING


class Writes(TypedDict, total=False):
    ephemeral_1h_input_tokens: Count | None


class ServerTools(TypedDict, total=False):
    web_search_requests: Count | None


class Iteration(TypedDict, total=False):
    type: str | None
    model: str | None
    input_tokens: Count | None
    cache_read_input_tokens: Count | None
    cache_creation_input_tokens: Count | None
    output_tokens: Count | None
    cache_creation: Writes | None


class StatedUsage(Iteration, total=False):
    """Described here so that a damaged count is reported. `parse_usage` gives it its meaning."""

    server_tool_use: ServerTools | None
    service_tier: str | None
    inference_geo: str | None
    speed: str | None
    iterations: list[Iteration] | None


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: list[Block] | str | None = None
    stop_reason: str | None = None
    usage: StatedUsage | None = None
    diagnostics: Raw = _NOTHING


class ModelTotals(TypedDict, total=False):
    inputTokens: Count | None
    cacheReadInputTokens: Count | None
    cacheCreationInputTokens: Count | None
    outputTokens: Count | None
    webSearchRequests: Count | None


_TRANSCRIPT_NAMES = {
    "parent": "parentUuid",
    "session": "sessionId",
    "agent": "agentId",
    "is_sidechain": "isSidechain",
    "logical_parent": "logicalParentUuid",
    "is_api_error": "isApiErrorMessage",
    "api_error_status": "apiErrorStatus",
    "model_totals": "modelUsage",
    "source_call": "sourceToolUseID",
    "attribution_agent": "attributionAgent",
    "permission_mode": "permissionMode",
    "request_ref": "requestRef",
    "shape_hash": "shapeHash",
}


class Line(Struct, gc=False, rename=_TRANSCRIPT_NAMES):
    type: str
    subtype: str | None = None
    uuid: str | None = None
    timestamp: Time | None = None
    message: Message | str | None = None
    error: Raw = _NOTHING
    # Transcripts only.
    parent: str | None = None
    logical_parent: str | None = None
    session: str | None = None
    agent: str | None = None
    is_sidechain: bool | None = None
    is_api_error: bool | None = None
    api_error_status: Count | None = None
    attachment: Raw = _NOTHING
    rendered: Raw = _NOTHING
    source_call: Raw = _NOTHING
    cwd: Raw = _NOTHING
    attribution_agent: Raw = _NOTHING
    version: Raw = _NOTHING
    effort: Raw = _NOTHING
    permission_mode: Raw = _NOTHING
    request_ref: Raw = _NOTHING
    shape_hash: Raw = _NOTHING
    hash: Raw = _NOTHING
    # stream-json only.
    session_id: str | None = None
    subagent_type: Raw = _NOTHING
    parent_tool_use_id: str | None = None
    error_status: Count | None = None
    usage: StatedUsage | None = None
    model_totals: dict[str, ModelTotals] | None = None


class Envelope(Struct):
    """Enough of a line to tell whether damage to the rest of it matters."""

    type: str
    message: Raw = _NOTHING
