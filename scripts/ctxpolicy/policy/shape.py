"""The sections of a context policy, and `Policy`: all that one says of one model, with every value filled in.

Format 1 stored just that. Format 2, in `stored_shape`, is opened as one such view for each of its models.
Few fields are nullable, because structured output limits union-typed fields.
In `Annotated`, a string describes the field and `Limits` holds JSON Schema keywords.
"""

from typing import Annotated, Literal, NotRequired, TypedDict

MAX_NUMBER = 10**9
MAX_NAME = 2048
# The fields of `Retention` that name a part of the history.
VERBATIM = ("tools", "tool_results", "thinking_turns", "recent_messages")


class Limits:
    """Not a plain dict, since `X | None` hashes what `Annotated` holds."""

    def __init__(self, **keywords: int | str | list[str]) -> None:
        self.keywords = keywords


Count = Annotated[int, Limits(minimum=0, maximum=MAX_NUMBER)]
Positive = Annotated[int, Limits(minimum=1, maximum=MAX_NUMBER)]
Name = Annotated[str, Limits(minLength=1, maxLength=MAX_NAME)]
Usd = Annotated[str, Limits(pattern=r"^[0-9]{1,9}(\.[0-9]{1,9})?$")]

Place = Literal["tools", "system_block", "system", "message_block", "previous_turn", "last_block", "automatic"]
INDEXED_PLACES = ("system_block", "message_block", "last_block")
Thinking = Literal["default", "adaptive", "enabled", "disabled", "between_tools"]
ToolChoice = Literal["auto", "any", "tool", "none"]
Effort = Literal["default", "low", "medium", "high", "xhigh", "max"]
Pressure = Literal["repeated_prefix", "tool_definitions", "tool_results", "web_results", "thinking", "media", "history"]
Mechanism = Literal[
    "caching", "tool_search", "tool_result_clearing", "dynamic_filtering", "thinking_clearing", "compaction", "watch"
]
Topic = Literal[
    "tool_runtime", "tool_design", "headless_automation", "server_tools", "files", "client_tools", "data_privacy"
]
Placement = Literal[
    "after_user_turn", "after_tool_results", "after_server_tool_result", "after_assistant_turn", "in_tool_call", "first"
]
HitEvidence = Literal["cache_read_tokens", "null", "pending", "previous_message_not_found", "unavailable"]
Qualifier = Literal["zdr_qualified", "short_retention", "workspace_isolation"]


class Target(TypedDict):
    model: Annotated[Name, "The model id as sent"]
    provider: Annotated[Name, "The platform, named as in a trace"]
    api_version: Annotated[Name, "The anthropic-version header"]
    betas: Annotated[list[Name], "Beta names that the traffic and these settings need"]
    sdk: Annotated[Name, "SDK and version, or unknown"]


class Boundary(TypedDict):
    managed_by: Annotated[Literal["application", "client"], "client: a tool such as Claude Code builds the requests"]
    routed_elsewhere: Annotated[list[Topic], "Work this traffic involves that the policy does not govern"]


class Choice(TypedDict):
    pressure: Annotated[Pressure, "What costs money or fills the window"]
    mechanism: Annotated[Mechanism, "What answers it; watch means nothing yet"]


class TypedTool(TypedDict):
    type: Annotated[Name, "The versioned tool type"]
    name: Annotated[str, "Its name; empty for a toolset"]
    direct_only: Annotated[bool, "allowed_callers is just direct"]


class Request(TypedDict):
    max_tokens: Annotated[Positive, "The largest max_tokens sent"]
    thinking: Annotated[Thinking, "default: not sent"]
    thinking_budget: Annotated[Count, "budget_tokens when enabled, else 0"]
    effort: Annotated[Effort, "Top-level effort; default: not sent"]
    tool_choice: Annotated[ToolChoice, "The tool_choice type"]
    structured_output: Annotated[bool, "output_config.format is sent"]
    thread: Annotated[bool, "History is kept in a message thread"]
    typed_tools: Annotated[list[TypedTool], "Tools that Anthropic defines"]
    deferred_tools: Annotated[bool, "Some tools have defer_loading"]
    media_items: Annotated[Count, "Most images and PDF pages in a request"]


class InputUsage(TypedDict):
    input_tokens: Annotated[Count, "As reported"]
    cache_read_input_tokens: Annotated[Count, "As reported"]
    cache_creation_input_tokens: Annotated[Count, "As reported"]


class Preflight(TypedDict):
    method: Annotated[Literal["recorded_usage", "count_tokens", "local_estimate"], "How the largest prompt was sized"]
    model: Annotated[Name, "The model it was sized for"]
    tokens: Annotated[Count, "The whole prompt; an estimate's upper bound"]
    usage: Annotated[InputUsage | None, "The response's counts, for recorded_usage"]
    remote_media: Annotated[bool, "The request has media behind a URL or file id"]


class WindowLedger(TypedDict):
    window: Annotated[Positive | None, "The model's context window; null if unknown"]
    occupancy: Annotated[Count, "preflight.tokens"]
    reserve: Annotated[Count, "Room for the reply, at least max_tokens"]
    safety_margin: Annotated[Count, "Room for counting error"]
    growth: Annotated[Count, "Tokens that a turn adds"]
    projected: Annotated[int, "occupancy + reserve + safety_margin"]
    margin: Annotated[int | None, "window - projected"]


class PolicyMarker(TypedDict):
    at: Annotated[Place, "Where; previous_turn is the block before the last assistant turn"]
    index: Annotated[Count, "Which system_block or message_block, from 0; blocks back for last_block; else 0"]
    ttl: Annotated[Literal["5m", "1h"], "The entry's lifetime"]


class KeepAliveRule(TypedDict):
    after: Annotated[Name, "The last stop reason, or any"]
    min_pauses: Annotated[Count, "Earlier pauses over 5 minutes in the conversation"]
    min_tokens: Annotated[Count, "Smallest prompt worth keeping"]
    max_count: Annotated[int, Limits(minimum=0, maximum=100), "Most keep-alives in one pause"]


class KeepAlive(TypedDict):
    interval_seconds: Annotated[int, Limits(minimum=30, maximum=3599), "From one request's start to the next"]
    max_usd: Annotated[Usd, "Most to spend in one pause"]
    rules: Annotated[list[KeepAliveRule], "The first that matches applies"]


class Caching(TypedDict):
    mode: Annotated[Literal["off", "managed", "as_sent"], "The guard removes markers, places its own, or leaves them"]
    breakpoints: Annotated[list[PolicyMarker], "In prompt order; managed only"]
    keep_alive: Annotated[KeepAlive | None, "Requests with max_tokens 0 that renew an entry"]
    prewarm: Annotated[bool, "Write the shared prefix before a fan-out"]


class Diagnostics(TypedDict):
    enabled: Annotated[bool, "Send previous_message_id on every turn"]
    hit_evidence: Annotated[list[HitEvidence], "What counts as proof of a hit"]
    qualifiers: Annotated[list[Qualifier], "The feature's data terms; all three when enabled"]


class ToolResultClearing(TypedDict):
    trigger_tokens: Annotated[Positive, "Prompt size that starts it"]
    keep: Annotated[Count, "Newest tool uses kept"]
    clear_at_least: Annotated[Count, "Fewest tokens worth a cache rewrite"]
    exclude_tools: Annotated[list[Name], "Tools never cleared"]
    clear_inputs: Annotated[bool, "Clear the calls' inputs too"]
    saved_to_memory: Annotated[bool, "Results are first saved through a memory tool"]


class Editing(TypedDict):
    tool_results: Annotated[ToolResultClearing | None, "Server-side clearing of old tool results"]
    thinking_turns_kept: Annotated[Positive | None, "Clear thinking older than this many turns"]


class Compaction(TypedDict):
    kind: Annotated[Literal["threshold", "on_demand"], "Who starts it: the API or the application"]
    trigger_tokens: Annotated[Positive, "Prompt size that starts it"]
    pause: Annotated[bool, "pause_after_compaction; threshold only"]
    block: Annotated[Literal["appended", "first", "dropped"], "Where later requests carry the block"]
    handles_stop_reason: Annotated[bool, "The loop goes on after stop reason compaction"]
    stream: Annotated[Literal["single_delta", "block_start"], "Where a stream's summary is read"]
    cost_from: Annotated[Literal["iterations", "top_level"], "Which usage is billed"]
    occupancy_from: Annotated[Literal["last_message", "iterations"], "Which usage sizes the window"]


class Overflow(TypedDict):
    before_sending: Annotated[Literal["stop", "compact", "client", "send"], "When the ledger does not fit"]
    cut_reply: Annotated[Literal["incomplete", "complete"], "How a reply cut off by the window is treated"]


class Continuity(TypedDict):
    append_only: Annotated[bool, "Tools, system and earlier messages are never edited"]
    keep_thinking: Annotated[bool, "Thinking blocks go back unchanged"]
    keep_server_results: Annotated[bool, "Server tool results and encrypted_content go back unchanged"]
    full_tool_catalogue: Annotated[bool, "Every request has all deferred tools and tool references"]


class Retention(TypedDict):
    tools: Annotated[list[Name], "Tools whose results must stay verbatim"]
    tool_results: Annotated[Count, "Newest tool results that must stay verbatim"]
    thinking_turns: Annotated[Count, "Newest thinking turns that must stay"]
    recent_messages: Annotated[Count, "Newest messages that must stay verbatim"]
    operator_messages: Annotated[bool, "System messages must stay in force"]
    zero_data_retention: Annotated[bool, "Only ZDR-eligible features may be used"]


class Orchestration(TypedDict):
    subagent_effort: Annotated[Effort, "The same as request.effort"]
    toggled_by: Annotated[Literal["system_message", "system_prompt", "effort"], "How the mode is switched"]
    refresh_turns: Annotated[Positive, "User turns between reminders"]


class MidConversation(TypedDict):
    placements: Annotated[list[Placement], "Where system messages go; empty if there are none"]
    content: Annotated[list[Literal["operator", "user", "tool_output", "web", "retrieval"]], "Whose text they hold"]
    resent_after_compaction: Annotated[bool, "They are appended again after a summary"]
    per_message_effort: Annotated[bool, "System messages change the effort"]
    tool_changes: Annotated[bool, "System messages add or remove tools"]
    turn_scoped: Annotated[bool, "System messages use clear_at"]
    orchestration: Annotated[Orchestration | None, "The fixed-effort orchestration mode"]


class Bounds(TypedDict):
    turns: Annotated[Positive, "Requests in a conversation"]
    concurrency: Annotated[Positive, "Requests in flight"]
    subtasks: Annotated[Count, "Subagents that a conversation starts"]
    seconds: Annotated[Positive, "From a conversation's first request to its last"]
    compactions: Annotated[Count, "In a conversation"]
    usd: Annotated[Usd, "Spent on a conversation"]


class Assumption(TypedDict):
    path: Annotated[Name, "JSON Pointer to the assumed value, from its model's entry"]
    reason: Annotated[Name, "Why it is not known, and how to state it"]
    value: NotRequired[Annotated[str, "As drafted, or a hash of that"]]


class Logged(TypedDict):
    model: Annotated[Name, "The log's name for the model that these figures are from"]
    mean_turns: Annotated[Count, "Requests in the average conversation"]
    turns: Annotated[Count, "The most in one conversation"]
    seconds: Annotated[Count, "The most in one conversation"]
    compactions: Annotated[Count, "The most in one conversation"]
    usd: Annotated[Usd, "The most in one conversation"]
    one_hour_writes: Annotated[bool, "Some cache entries were written for an hour"]
    features: Annotated[list[Name], "Features and models in use, under zero data retention"]
    absent_tools: Annotated[list[Name], "Names in retention.tools that none of the log's tools has"]
    present_tools: Annotated[list[Name], "Names in retention.tools that one of the log's tools has"]


class Gap(TypedDict):
    name: Annotated[str, Limits(pattern="^[a-z][a-z0-9_]{0,63}$"), "The name by which a caller accepts it"]
    detail: Annotated[Name, "What is not covered"]


class OfModel(TypedDict):
    target: Annotated[Target, "The model, and how it is reached"]
    boundary: Annotated[Boundary, "What the policy governs"]
    strategy: Annotated[list[Choice], "Each pressure and its answer"]
    request: Annotated[Request, "The application's own settings"]
    preflight: Annotated[Preflight, "The count behind the ledger"]
    ledger: Annotated[WindowLedger, "The window, in tokens"]
    diagnostics: Annotated[Diagnostics, "Cache diagnostics"]
    editing: Annotated[Editing, "Context editing"]
    compaction: Annotated[Compaction | None, "Summarised history"]
    continuity: Annotated[Continuity, "What later requests carry"]
    mid_conversation: Annotated[MidConversation, "System-role messages"]
    assumptions: Annotated[list[Assumption], "Values that neither a log nor the user gave"]
    logged: NotRequired[Annotated[Logged, "What the log showed, to check stated values against"]]


class Policy(OfModel):
    format: Annotated[Literal[1], "The format version"]
    caching: Annotated[Caching, "The prompt cache"]
    overflow: Annotated[Overflow, "A full window"]
    retention: Annotated[Retention, "What reduction must spare"]
    bounds: Annotated[Bounds, "Finite limits"]
    sources: Annotated[list[Name], "Ids from the source map"]
    gaps: Annotated[list[Gap], "What is not verified; any entry withholds approval"]
