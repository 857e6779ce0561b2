"""One call to the API, as every reader gives it and every analysis takes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from typing import NamedTuple

from ctxpolicy.core.causes import SeenChange
from ctxpolicy.core.clues import Clues
from ctxpolicy.core.coverage import REBUILT, Coverage, Unseen
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, dig, quick_hash
from ctxpolicy.core.pieces import Piece
from ctxpolicy.core.usage import Tokens, Usage

DEFAULT_PROVIDER = "anthropic"
DEFAULT_API_VERSION = "2023-06-01"
ASSUMED_FIRST_BYTE_SECONDS = 2.0
CONTENT_KINDS = ("text", "tool_calls", "tool_results", "web_results", "thinking", "media")
BYTES_A_TOKEN = 4
PROVIDER_BY_MESSAGE_ID = {"msg_bdrk_": "bedrock", "msg_vrtx_": "vertex"}
# The endpoint of usage that a log totals without listing the calls: it has a cost, and no prompt.
UNLISTED = "unlisted"
SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
MODEL_CALLS = ("messages", "batch")
# The class of the SDK's client for each platform.
SDK_CLIENTS = {
    "anthropic": "Anthropic",
    "aws": "AnthropicAWS",
    "bedrock": "AnthropicBedrock",
    "bedrock-mantle": "AnthropicBedrockMantle",
    "vertex": "AnthropicVertex",
    "google-anthropic": "AnthropicGoogleCloud",
    "foundry": "AnthropicFoundry",
}
# The first three have their content keys. The others differ from turn to turn, and no rule on tools depends on them.
_NOT_SETTINGS = ("tools", "system", "messages", "metadata", "diagnostics")


class ContentKeys(NamedTuple):
    """A number for the tools and system prompt of `request`, and one for each of its messages.

    Two numbers are equal only for values that are written alike, so work on a repeated history can be looked up. They
    mean nothing to another process.
    """

    request: JsonObject
    static: int
    messages: list[int]


@dataclass(slots=True)
class Exchange:
    """Times are seconds since the epoch. None always means that the log did not record it."""

    id: str = ""
    file: str = ""
    line: int = 0
    time: float | None = None
    model: str | None = None
    conversation: str | None = None
    # Lifted out of the response, so that formats with usage alone need not build one.
    usage: Usage | None = None
    stop_reason: str | None = None
    message_id: str | None = None
    status: int | None = None
    provider: str = DEFAULT_PROVIDER
    api_version: str = DEFAULT_API_VERSION
    betas: tuple[str, ...] | None = None
    workspace: str | None = None
    first_byte_time: float | None = None
    # "messages", "count_tokens", "batch" for one item of a batch, or the URL path of any other call.
    endpoint: str = "messages"
    request: JsonObject | None = None
    response: JsonObject | None = None
    fingerprint: JsonObject | None = None
    shared_prefix_tokens: int | None = None
    static_prefix_tokens: int | None = None
    # The request id, `retry-after` and rate-limit headers of the response.
    headers: dict[str, str] | None = None
    # False where the recorder sorted the keys, so that their order says nothing about the cache.
    key_order_kept: bool = True
    # "claude-code" where the user runs a client and has no request code to change.
    client: str | None = None
    # For logs without bodies: the client summarised the history just before this request.
    compacted: bool = False
    # Where it did so on an overstated context: the tokens that it reported, and those that there were.
    early_compaction: tuple[int, int] | None = None
    # For logs without bodies: bytes that joined the history since the previous request, by CONTENT_KINDS.
    added: tuple[int, ...] | None = None
    # The tools, skills and the like that those bytes came from. The rest is plain text and thinking.
    pieces: Sequence[Piece] = field(default=(), repr=False)
    # For logs without bodies: the bytes of the tool definitions and of the system prompt, where newly stated.
    preamble_sizes: tuple[int, int] | None = None
    # For logs without bodies: what the client's own records say of the request.
    clues: Clues | None = None
    # The location of the endpoint, such as "global", "eu" or "us-east5", where the model's id does not give it.
    region: str | None = None
    # The `custom_id` of an item in a batch.
    batch_item: str | None = None
    # The markers are a policy's, put there by the guard. The application's own request had others, or none.
    marked_by_guard: bool = False
    # The application's name for the feature that made the call, and the signs by which a route is known without one.
    route: str | None = None
    route_signs: tuple[str, ...] | None = None
    # The guard saw only some turns of this route's conversations, so it sent no keep-alive.
    other_workers: bool = False
    # Which of `steady_tools`, `volatile_system` and `sliding_window` the guard applied.
    reshaped: tuple[str, ...] | None = None
    # Against the request as written: what the guard's changes saved, or in shadow would have. A loss is negative.
    saved_usd: float | None = None
    would_save_usd: float | None = None
    # How the prompt differs from the one before, as the guard saw it. Hashes alone would show only that it does.
    seen_change: SeenChange | None = None
    # For a request that was rejected: the code and path of each error that the guard's rules found in it.
    faults: tuple[tuple[str, str], ...] | None = None
    # A simulated API answered it, so its usage is our own estimate.
    simulated: bool = False
    # The client sent it for a subagent, and not on its main thread.
    by_subagent: bool = False
    # For totals: the project's name without its path, the type of agent ("main" on the main thread), and who ran it.
    project: str | None = None
    agent: str | None = None
    user: str | None = None
    # The log names no model, and `model` is the user's word for it.
    is_model_assumed: bool = False
    # A gateway's name for the key that made the call.
    key_alias: str | None = None
    # An id that may stand for a conversation, but may as well be made up for each call or shared by unrelated ones.
    session: str | None = None
    # What the log left out of this call, as its reader knows it.
    coverage: Coverage | None = None
    # The user's own body, where it is a Bedrock Converse request. `request` is then its translation.
    converse: JsonObject | None = None
    # A reader that recognised the repeats in the file's text leaves them here, to spare `content_keys` the hashing.
    known_keys: ContentKeys | None = field(default=None, compare=False, repr=False)

    def content_keys(self) -> ContentKeys:
        """A request is replaced and never changed in place, so the keys hold for as long as it is the same object."""
        request = self.params
        if self.known_keys is None or self.known_keys.request is not request:
            messages = list(map(quick_hash, as_list(request.get("messages"))))
            self.known_keys = ContentKeys(request, _static_key(request), messages)
        return self.known_keys

    def with_request(self, request: JsonObject) -> "Exchange":
        """A copy with another request. The messages that the two share are not hashed again."""
        known = dict(zip(map(id, as_list(self.params.get("messages"))), self.content_keys().messages, strict=True))
        messages = [known.get(id(message)) or quick_hash(message) for message in as_list(request.get("messages"))]
        return replace(self, request=request, known_keys=ContentKeys(request, _static_key(request), messages))

    def setup_key(self) -> int:
        """As a content key, for all of the request but its messages, and for where and how it was sent."""
        settings = [key if key in _NOT_SETTINGS else (key, value) for key, value in self.params.items()]
        sent = (self.model, self.provider, self.region, self.endpoint, self.api_version, self.betas, not self.converse)
        return hash((self.content_keys().static, quick_hash(settings), sent))

    def lacks(self, unseen: Unseen) -> bool:
        """The log left out any of these."""
        return self.coverage is not None and bool(self.coverage.unseen & unseen)

    @property
    def route_name(self) -> str | None:
        """The application's own or, where no prompt tells features apart, that of the key, service or agent."""
        if self.route or self.client or self.request is not None or self.route_signs:
            return self.route
        return self.key_alias or "/".join(filter(None, (self.project, self.agent))) or None

    @property
    def is_rebuilt(self) -> bool:
        """Its request, if it has one, was put together from telemetry."""
        return self.coverage is not None and bool(self.coverage.unseen & REBUILT)

    def day(self, today: date) -> date:
        """The date at which dated facts are judged."""
        return today if self.time is None else datetime.fromtimestamp(self.time, UTC).date()

    def preamble(self, prompt_tokens: int) -> int:
        """For a request that opens a history: the tokens of its prompt that `added` does not account for."""
        return max(0, prompt_tokens - sum(self.added) // BYTES_A_TOKEN) if self.added else 0

    @property
    def params(self) -> JsonObject:
        """The request, or the settings that its fingerprint kept."""
        return self.request or as_object(dig(self.fingerprint, "params"))

    @property
    def has_failed(self) -> bool:
        """The API served no part of the request."""
        if self.status is not None and self.status >= 400:
            return True
        return self.usage is None and dig(self.response, "error") is not None

    @property
    def first_call(self) -> Tokens | None:
        """The usage of the prompt as it was sent. None also where server tools made usage a sum of several passes."""
        usage = self.usage
        if usage is None or self.sums_several_passes:
            return None
        return usage.iterations[0].tokens if usage.iterations else usage.tokens

    @property
    def sums_several_passes(self) -> bool:
        """Server tools ran, and usage does not list the model's calls apart."""
        blocks = self.response and self.response.get("content")
        if not blocks or self.usage is None or len(self.usage.iterations) > 1:
            return False
        return any(dig(block, "type") in SERVER_CALLS for block in as_list(blocks))

    @property
    def readable_time(self) -> float | None:
        """When this request's cache writes became readable."""
        if self.first_byte_time is not None or self.time is None:
            return self.first_byte_time
        return self.time + ASSUMED_FIRST_BYTE_SECONDS


def _static_key(request: JsonObject) -> int:
    return quick_hash((request.get("tools"), request.get("system")))
