"""Format 2, in which a policy is stored. The JSON Schema, the structural check and the contract's tables come from it.

What the guard does stands under `enforce`. `labels` says of each field whether it is enforced or only declared.
"""

from typing import Annotated, Final, Literal, NotRequired, TypedDict, get_args

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy.routes import Repair
from ctxpolicy.policy.shape import (
    Bounds,
    Compaction,
    Count,
    Gap,
    Limits,
    Name,
    OfModel,
    Overflow,
    Place,
    Positive,
    Retention,
    ToolResultClearing,
    Usd,
)

FORMAT: Final = 2
# JSON that has the shape of `StoredPolicy`. Too much of it is optional for that type to be of use in code.
Document = JsonObject

# With this note, each of an object's fields may be left out.
_PARTIAL = Limits(required=[])
_MARKER = f"^(none|as_sent|({'|'.join(get_args(Place))})( [0-9]{{1,9}})?( 5m| 1h)?)$"
Marker = Annotated[str, Limits(pattern=_MARKER, examples=["system 1h", "last_block 2 5m", "automatic", "none"])]
Sign = Annotated[str, Limits(pattern="^[0-9a-f]{6}$", examples=["0a1b2c"])]
Signs = Annotated[str, Limits(pattern="^[0-9a-f]{6}( [0-9a-f]{6}){0,99}$", examples=["0a1b2c 3d4e5f"])]


class StoredMatch(TypedDict, total=False):
    name: Annotated[Name, "The application's own name for the route"]
    tools: Annotated[Sign, "A sign of the tools, made from the lengths of their names"]
    sentences: Annotated[
        Signs, "Signs of the system prompt, made from word lengths and parted by spaces; half must fit"
    ]


class StoredRule(TypedDict):
    after: NotRequired[Annotated[Name, "The last stop reason; default any"]]
    min_pauses: NotRequired[Annotated[Count, "Earlier pauses over 5 minutes in the conversation; default 0"]]
    min_tokens: NotRequired[Annotated[Count, "Smallest prompt worth keeping; default 0"]]
    max_count: Annotated[int, Limits(minimum=0, maximum=100), "Most keep-alives in one pause"]


class StoredKeepAlive(TypedDict):
    interval_seconds: Annotated[int, Limits(minimum=30, maximum=3599), "From one request's start to the next"]
    max_usd: Annotated[Usd, "Most to spend in one pause"]
    rules: Annotated[list[StoredRule], "The first that matches applies"]


class StoredRoute(TypedDict):
    name: Annotated[Name, "What reports call it"]
    model: Annotated[Name, "The id of an entry in models"]
    match: NotRequired[Annotated[StoredMatch, "A name, or signs. Left out: all of the model's other traffic"]]
    markers: NotRequired[
        Annotated[list[Marker], "In prompt order, as PLACE [INDEX] [5m or 1h]. none removes all. Left out: as sent"]
    ]
    keep_alive: NotRequired[Annotated[StoredKeepAlive, "Requests with max_tokens 0 that renew an entry"]]
    prewarm: NotRequired[Annotated[bool, "Write the shared prefix before a fan-out"]]
    steady_tools: NotRequired[Annotated[bool, "Keep the tools, and the keys of their schemas, in one order"]]
    repairs: NotRequired[Annotated[list[Repair], "Changes to the prompt's form"]]
    risk_usd: NotRequired[Annotated[Usd, "What the route may lose before the guard sends it as written"]]


class StoredEdits(TypedDict):
    model: Annotated[Name, "The id of an entry in models"]
    tool_results: NotRequired[Annotated[ToolResultClearing, "Server-side clearing of old tool results"]]
    thinking_turns_kept: NotRequired[Annotated[Positive, "Clear thinking older than this many turns"]]
    compaction: NotRequired[Annotated[Compaction, "Summarised history"]]


class Enforced(TypedDict, total=False):
    routes: Annotated[list[StoredRoute], "Traffic on none of them keeps its own markers"]
    bounds: Annotated[Bounds, _PARTIAL, "Limits that stop a call, on any model"]
    retention: Annotated[Retention, _PARTIAL, "What reduction must spare, on any model"]
    edits: Annotated[list[StoredEdits], "Context edits to add to a model's requests"]
    diagnostics: Annotated[bool, "Add previous_message_id to every turn"]
    overflow: Annotated[Overflow, _PARTIAL, "Stop a request that does not fit its window"]
    safety_margin: Annotated[Count, "Room for counting error in each ledger; it too stops such a request"]


class _Identified(TypedDict):
    id: Annotated[Name, "The name by which routes and edits refer to the model"]


class StoredModel(_Identified, OfModel):
    overflow: NotRequired[Annotated[Overflow, "A full window, unless enforce says"]]
    bounds: NotRequired[Annotated[Bounds, _PARTIAL, "Assumed limits, for those that enforce leaves out"]]


class StoredPolicy(TypedDict):
    format: Annotated[Literal[2], "The format version"]
    enforce: Annotated[Enforced, "What the guard does"]
    models: Annotated[list[StoredModel], Limits(minItems=1), "What was measured or declared, for the validator"]
    sources: Annotated[list[Name], "Ids from the source map"]
    gaps: Annotated[list[Gap], "What is not verified; any entry withholds approval"]
    planned_routes: NotRequired[
        Annotated[list[Name], "Hashes of the routes as drafted. Any other outlasts a new draft"]
    ]
