"""What reads each field of a stored policy. The published schema and the contract's table take their labels from here.

A field's place does not settle it: some under `enforce` are only declared, and the guard acts on a few under `models`.
Every field is listed by name, so that a new one has no label until someone has looked at what reads it.
"""

from collections.abc import Iterator
from copy import deepcopy
from typing import Literal, NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject, pointer_steps
from ctxpolicy.policy.schema import policy_schema

Kind = Literal["enforced", "declaration", "measured", "note", "section"]

MEANINGS: dict[Kind, str] = {
    "enforced": "The guard and the proxy act on it",
    "declaration": "The validator checks the statement; nothing holds traffic to it",
    "measured": "Taken or worked out from a log or a count; it limits nothing",
    "note": "For readers and drafting; only its form is checked",
    "section": "Holds other fields, each with its own label",
}


class Label(NamedTuple):
    """`caveat` says where the kind alone would promise too much or too little."""

    kind: Kind
    caveat: str = ""

    def __str__(self) -> str:
        return self.kind.capitalize() + (f" ({self.caveat})" if self.caveat else "")


def _each(kind: Kind, section: str, names: str, caveat: str = "") -> dict[str, Label]:
    return {f"{section}.{name}".lstrip("."): Label(kind, caveat) for name in names.split()}


_CLEARING = "trigger_tokens keep clear_at_least exclude_tools clear_inputs"
_HANDLING = "block handles_stop_reason stream cost_from occupancy_from"
_BOUNDS = "turns concurrency seconds compactions usd"
_UNSEEN = "the guard cannot see which conversation starts another"

LABELS: dict[str, Label] = {
    **_each("section", "", "enforce models gaps"),
    **_each("declaration", "", "format sources"),
    **_each("note", "", "planned_routes gaps.detail"),
    **_each("declaration", "gaps", "name", "the guard does not start until it is accepted"),
    # What stands under `enforce`.
    **_each("section", "enforce", "routes bounds retention edits overflow"),
    **_each("enforced", "enforce", "diagnostics safety_margin"),
    **_each("section", "enforce.routes", "match keep_alive keep_alive.rules"),
    **_each("note", "enforce.routes", "name"),
    **_each("enforced", "enforce.routes", "model markers prewarm steady_tools repairs risk_usd"),
    **_each("enforced", "enforce.routes.match", "name tools sentences"),
    **_each("enforced", "enforce.routes.keep_alive", "interval_seconds max_usd"),
    **_each("enforced", "enforce.routes.keep_alive.rules", "after min_pauses min_tokens max_count"),
    **_each("enforced", "enforce.bounds", _BOUNDS),
    **_each("declaration", "enforce.bounds", "subtasks", _UNSEEN),
    **_each("enforced", "enforce.retention", "tools tool_results thinking_turns recent_messages zero_data_retention"),
    **_each("declaration", "enforce.retention", "operator_messages"),
    **_each("section", "enforce.edits", "tool_results compaction"),
    **_each("enforced", "enforce.edits", "model thinking_turns_kept"),
    **_each("enforced", "enforce.edits.tool_results", _CLEARING),
    **_each("declaration", "enforce.edits.tool_results", "saved_to_memory"),
    **_each("enforced", "enforce.edits.compaction", "kind trigger_tokens pause", "threshold compaction only"),
    **_each("declaration", "enforce.edits.compaction", _HANDLING),
    **_each("enforced", "enforce.overflow", "before_sending", "any valid value stops the request"),
    **_each("declaration", "enforce.overflow", "cut_reply"),
    # What stands under `models`.
    **_each("section", "models", "target boundary strategy request preflight ledger diagnostics editing compaction"),
    **_each("section", "models", "continuity mid_conversation assumptions logged overflow bounds"),
    **_each("section", "models", "request.typed_tools preflight.usage editing.tool_results"),
    **_each("declaration", "models", "id"),
    **_each("enforced", "models.target", "model", "selects the requests that get routes, edits and the ledger"),
    **_each("declaration", "models.target", "provider api_version betas sdk"),
    **_each("declaration", "models.boundary", "managed_by routed_elsewhere"),
    **_each("declaration", "models.strategy", "pressure mechanism"),
    **_each("enforced", "models.request", "effort", "only in an orchestration mode"),
    **_each("declaration", "models.request", "max_tokens thinking thinking_budget tool_choice structured_output"),
    **_each("declaration", "models.request", "thread deferred_tools media_items"),
    **_each("declaration", "models.request.typed_tools", "type name direct_only"),
    **_each("measured", "models.preflight", "method model tokens remote_media"),
    **_each("measured", "models.preflight.usage", "input_tokens cache_read_input_tokens cache_creation_input_tokens"),
    **_each("measured", "models.ledger", "occupancy growth projected margin"),
    **_each("declaration", "models.ledger", "reserve"),
    **_each("enforced", "models.ledger", "window", "only where the facts give none and enforce stops an overflow"),
    **_each("enforced", "models.ledger", "safety_margin", "only with enforce.overflow; else the guard warns"),
    **_each("declaration", "models.diagnostics", "enabled hit_evidence qualifiers"),
    **_each("declaration", "models.editing", "thinking_turns_kept"),
    **_each("declaration", "models.editing.tool_results", f"{_CLEARING} saved_to_memory"),
    **_each("declaration", "models.compaction", f"kind trigger_tokens pause {_HANDLING}"),
    **_each("declaration", "models.continuity", "append_only keep_thinking keep_server_results full_tool_catalogue"),
    **_each("declaration", "models.mid_conversation", "placements content resent_after_compaction"),
    **_each("declaration", "models.mid_conversation", "per_message_effort tool_changes turn_scoped"),
    **_each("enforced", "models.mid_conversation", "orchestration", "it holds request.effort, and no more"),
    **_each("declaration", "models.mid_conversation.orchestration", "subagent_effort toggled_by"),
    **_each("note", "models.mid_conversation.orchestration", "refresh_turns", "pass it to OrchestrationMode yourself"),
    **_each("declaration", "models.assumptions", "path value"),
    **_each("note", "models.assumptions", "reason"),
    **_each("measured", "models.logged", "model mean_turns turns seconds compactions usd one_hour_writes"),
    **_each("measured", "models.logged", "features absent_tools present_tools"),
    **_each("declaration", "models.overflow", "before_sending cut_reply"),
    **_each("declaration", "models.bounds", _BOUNDS, "the guard warns, and sends the request"),
    **_each("declaration", "models.bounds", "subtasks", _UNSEEN),
}


def label_of(path: str) -> Label | None:
    """For a JSON Pointer into a stored policy, such as `/enforce/routes/0/markers`. None if it names no field."""
    return LABELS.get(".".join(step for step in pointer_steps(path) if not step.isdigit()))


def fields_of(schema: JsonObject, section: str = "") -> Iterator[tuple[str, JsonObject]]:
    """Each field's dotted name and schema, a section before what it holds."""
    for name, field in schema.get("properties", {}).items():
        yield section + name, field
        inner = field.get("anyOf", [field])[0]
        yield from fields_of(inner.get("items", inner), f"{section}{name}.")


def labelled_schema() -> JsonObject:
    """The policy's JSON Schema, with each description opened by its field's label."""
    schema = deepcopy(policy_schema())
    for name, field in fields_of(schema):
        field["description"] = f"{LABELS[name]}: {field['description']}"
    return schema | {"description": " ".join(f"{kind.capitalize()}: {told}." for kind, told in MEANINGS.items())}
