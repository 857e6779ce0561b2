"""Each feature that a request uses must be offered by its model and platform, and turned on by its beta."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxpolicy.core.findings import Changes, Edit, Finding, Fix, finding
from ctxpolicy.core.jsonvalue import as_text, dig
from ctxpolicy.facts.statements import FactSheet, Table
from ctxpolicy.request.blocks import Block, edits_in
from ctxpolicy.request.markers import automatic_marker, marker_addition
from ctxpolicy.rules.fixes import BETAS, adding, removing
from ctxpolicy.rules.subject import Findings, Subject, certainty
from ctxpolicy.rules.tools import is_called_from_code

_BY_FIELD = {
    "cache_control": "automatic_caching",
    "diagnostics": "diagnostics",
    "compaction": "on_demand_compaction",
    "thread": "threads",
    "mcp_servers": "mcp_connector",
    "fallbacks": "fallbacks",
    "resumption": "resumption",
    "inference_geo": "inference_geo",
    "output_format": "structured_outputs",
    "output_config/format": "structured_outputs",
    "output_config/task_budget": "task_budgets",
    "thinking/block_binding": "block_binding",
    "container/skills": "skills",
}
_BY_VALUE = {
    ("speed", "fast"): "fast_mode",
    ("fallbacks", "default"): "default_fallbacks",
    ("thinking/display", "updates"): "thinking_updates",
    ("thinking/display", "titles"): "thinking_titles",
}
_BY_TOOL_FIELD = {
    "strict": "structured_outputs",
    "defer_loading": "tool_search",
    "eager_input_streaming": "eager_input_streaming",
}
_BY_SOURCE = {"url": "url_sources", "file": "files"}
# Features that are out of beta. A request from before then needed the beta.
_FORMER_BETAS = {"files": "files-api-2025-04-14"}
# The features that a request can do without, and what leaving each out changes.
_DISPENSABLE = {"diagnostics": Changes.NOTHING, "fast_mode": Changes.SERVICE, "eager_input_streaming": Changes.DELIVERY}


class Use(NamedTuple):
    feature: str
    path: str


def offered(subject: Subject) -> Findings:
    first_uses: dict[str, Use] = {}
    for use in (*_settings(subject), *_tools(subject), *_messages(subject)):
        first_uses.setdefault(use.feature, use)
    for use in first_uses.values():
        lacking = list(_lacking(subject, use))
        yield from lacking
        if subject.exchange.betas is None or any(found.severity == "error" for found in lacking):
            continue
        if (needed := subject.facts.betas_for(use.feature)) and not subject.has_beta_for(use.feature):
            yield missing_beta(subject, needed[0], use.path)
        elif (former := _FORMER_BETAS.get(use.feature)) and _was_owed(subject, former):
            yield missing_beta(subject, former, use.path)


def _was_owed(subject: Subject, beta: str) -> bool:
    state = subject.facts.beta(beta, subject.exchange.provider, subject.day).get("state")
    return state == "needed" and beta not in subject.betas


def _lacking(subject: Subject, use: Use) -> Findings:
    model, platform, (feature, path) = subject.model, subject.platform, use
    if meaning := _unconfirmed(subject.facts.tables["models"], model, feature):
        if model.get(feature) is None:
            yield finding("coverage_gap", path, f"{meaning}: not verified for {model.id}.")
        else:
            message = f"{meaning}: not offered by {model.id}."
            yield finding("model_lacks_feature", path, message, _fix(subject, use), certainty(model, feature))
    if meaning := _unconfirmed(subject.facts.tables["platforms"], platform, feature):
        if platform.get(feature) is None:
            yield finding("coverage_gap", path, f"{meaning}: not verified on {platform.get('name')}.")
        else:
            message = f"{meaning}: not offered on {platform.get('name')}."
            disputed = feature in (model.get("reported_working") or ())
            severity = "warning" if disputed else certainty(platform, feature)
            yield finding("platform_lacks_feature", path, message, _fix(subject, use), severity)


def _unconfirmed(table: Table, sheet: FactSheet, feature: str) -> str | None:
    """What the feature is, where the table has a fact for it that this known model or platform does not affirm."""
    definition = table.definitions.get(feature)
    return definition["means"] if definition and sheet.known and not sheet.get(feature) else None


def missing_beta(subject: Subject, beta: str, path: str) -> Finding:
    """The fix is safe, since the beta only admits what the request already asks for."""
    fix = adding(BETAS, beta, f"send the beta {beta}", Changes.NOTHING)
    return finding("beta_missing", path, f"This needs the beta {beta}.", fix, subject.unless_unknown_beta)


def _fix(subject: Subject, use: Use) -> Fix | None:
    if use.feature == "automatic_caching":
        return _explicit_marker(subject)
    if use.feature == "programmatic_calling" and not use.path.endswith("allowed_callers"):
        return adding(f"{use.path}/allowed_callers", ["direct"], "call the tool directly", Changes.TOOL_USE)
    return removing(use.path, _DISPENSABLE[use.feature]) if use.feature in _DISPENSABLE else None


def _explicit_marker(subject: Subject) -> Fix:
    marker, edits = automatic_marker(subject.request), [Edit("remove", "/cache_control")]
    if marker and not marker.block.value.get("cache_control"):
        edits.append(marker_addition(marker.block, subject.request["cache_control"]))
    return Fix("mark the last block instead", tuple(edits), Changes.NOTHING)


def _settings(subject: Subject) -> Iterator[Use]:
    for place, feature in _BY_FIELD.items():
        if subject.get(*place.split("/")):
            yield Use(feature, f"/{place}")
    for (place, value), feature in _BY_VALUE.items():
        if subject.get(*place.split("/")) == value:
            yield Use(feature, f"/{place}")
    if subject.get("speed") == "fast" and subject.model.get("fast_mode_beta"):
        yield Use("fast_mode_beta", "/speed")
    if subject.exchange.endpoint == "batch":
        yield Use("batches", "")
    for index, edit in enumerate(edits_in(subject.request)):
        if kind := as_text(dig(edit, "type")):
            feature = "threshold_compaction" if kind.startswith("compact") else "context_editing"
            yield Use(feature, f"/context_management/edits/{index}")


def _tools(subject: Subject) -> Iterator[Use]:
    for tool in subject.new_tools:
        sheet = subject.facts.tool(tool.type, subject.exchange.provider, subject.day)
        if feature := sheet.get("feature"):
            yield Use(feature, tool.path)
        yield from (Use(name, f"{tool.path}/{key}") for key, name in _BY_TOOL_FIELD.items() if tool.value.get(key))
        if is_called_from_code(tool):
            yield Use("programmatic_calling", f"{tool.path}/allowed_callers")
        elif tool.value.get("allowed_callers") is None and sheet.get("dynamic_filtering"):
            yield Use("programmatic_calling", tool.path)


def _messages(subject: Subject) -> Iterator[Use]:
    for index, message in subject.new_messages:
        if message.get("role") == "system":
            yield Use("system_role", f"/messages/{index}")
            if dig(message, "output_config", "effort"):
                yield Use("per_message_effort", f"/messages/{index}/output_config")
            if message.get("clear_at"):
                yield Use("clear_at", f"/messages/{index}/clear_at")
    for block in subject.new_nested_blocks:
        # In a translated Converse request, a file stands for content that Bedrock fetches or converts itself.
        if (feature := _feature_of(block)) and not (feature == "files" and subject.exchange.converse):
            yield Use(feature, block.path)
        if dig(block.value, "citations", "enabled") is True:
            yield Use("citations", f"{block.path}/citations")


def _feature_of(block: Block) -> str | None:
    if block.type in ("image", "document"):
        return _BY_SOURCE.get(as_text(dig(block.value, "source", "type")))
    if block.type in ("tool_addition", "tool_removal"):
        return "inline_tools" if dig(block.value, "tool", "type") == "tool_definition" else "tool_changes"
    if block.type == "compaction":
        return "on_demand_compaction" if block.is_signed_summary else "compaction_blocks"
    return "async_tools" if block.type == "tool_result" and block.value.get("status") == "running" else None


RULES = (offered,)
