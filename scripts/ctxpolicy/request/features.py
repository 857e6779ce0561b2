"""The features of the API that a request uses, under the names of `knowledge/data-retention.json`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.request.blocks import (
    THINKING_TYPES,
    Block,
    edits_in,
    find_blocks,
    nested_blocks,
    system_blocks,
    tool_blocks,
)

# The Messages API itself, which `endpoint:messages` stands for. They get no name, so that stored lists stay short.
PLAIN_FIELDS = frozenset(
    {"model", "messages", "system", "tools", "tool_choice", "max_tokens", "stop_sequences", "stream", "metadata"}
    | {"temperature", "top_k", "top_p", "service_tier", "betas", "anthropic_beta", "anthropic_version", "workspace_id"}
)
# A server tool's call is judged by the tool's definition and by its result block.
PLAIN_BLOCKS = ("text", "tool_use", "tool_result", *THINKING_TYPES, "image", "server_tool_use")
PLAIN_SOURCES = frozenset({"base64", "text", "content"})
_PLAIN_TOOL_FIELDS = frozenset({"name", "description", "input_schema"})
_TOOL_OPTIONS = ("cache_control", "strict", "defer_loading", "eager_input_streaming")
# Ends the name of a tool that only the model may call. Such a name needs an entry only where that changes the answer.
DIRECT = "+direct"
MODEL = "model:"
_IDENTIFIER = re.compile(r"[A-Za-z0-9_.:@-]{1,64}")


class Feature(NamedTuple):
    """`name` is a key of the table, written `kind:identifier`. `path` is a JSON Pointer into the request."""

    name: str
    path: str


def features_of(request: JsonObject, endpoint: str = "messages") -> Iterator[Feature]:
    """Each feature once, at its first use. The request's own model and its platform are not among them."""
    body = as_object(request)
    first_uses: dict[str, Feature] = {}
    uses = (feature_named("endpoint", endpoint, ""), *_settings(body), *_static(body), *_messages(body))
    for feature in uses:
        first_uses.setdefault(feature.name, feature)
    return iter(first_uses.values())


def feature_named(kind: str, identifier: object, path: str) -> Feature:
    """Names are stored, so whatever does not look like an identifier of the API is not repeated."""
    return Feature(f"{kind}:{identifier if _IDENTIFIER.fullmatch(as_text(identifier)) else 'other'}", path)


def _is_set(value: object) -> bool:
    """An empty object counts: `diagnostics: {}` turns the feature on."""
    return value is not None and value is not False and value != []


def _settings(request: JsonObject) -> Iterator[Feature]:
    yield from _fields(request, "")
    if _is_set(dig(request, "container", "skills")):
        yield Feature("field:skills", "/container/skills")
    for index, edit in enumerate(edits_in(request)):
        yield feature_named("edit", dig(edit, "type"), f"/context_management/edits/{index}")
    if request.get("fallbacks") == "default":
        yield Feature("fallbacks:default", "/fallbacks")
    for index, fallback in enumerate(as_list(request.get("fallbacks"))):
        yield feature_named("model", dig(fallback, "model"), f"/fallbacks/{index}/model")
        yield from _fields(as_object(fallback), f"/fallbacks/{index}")


def _fields(settings: JsonObject, path: str) -> Iterator[Feature]:
    for key, value in settings.items():
        if key in PLAIN_FIELDS or not _is_set(value) or (key, dig(value, "type")) == ("resumption", "disabled"):
            continue
        if key == "output_config" and isinstance(value, dict):
            yield from (_field(inner, f"{path}/{key}") for inner in value if _is_set(value[inner]))
        else:
            yield _field(key, path)


def _field(key: str, parent: str) -> Feature:
    return feature_named("field", key, f"{parent}/{key}" if _IDENTIFIER.fullmatch(as_text(key)) else parent)


def _static(request: JsonObject) -> Iterator[Feature]:
    for tool in tool_blocks(request):
        if not tool.value.keys() <= _PLAIN_TOOL_FIELDS:
            yield from _tool(tool.value, tool.path)
    for block in nested_blocks(system_blocks(request), returned=True):
        yield from _block(block)


def _messages(request: JsonObject) -> list[Feature]:
    blocks = find_blocks(request, _may_use_a_feature, returned=True)
    uses = [(block.message_index, feature) for block in blocks for feature in _block(block)]
    for index, message in enumerate(as_list(request.get("messages"))):
        if isinstance(message, dict) and message.get("role") == "system":
            uses.insert(0, (index, Feature("role:system", f"/messages/{index}")))
    return [feature for _, feature in sorted(uses, key=lambda use: use[0])]


def _may_use_a_feature(value: JsonObject) -> bool:
    return (
        value.get("type") not in PLAIN_BLOCKS or "source" in value or "cache_control" in value or "citations" in value
    )


def _tool(tool: JsonObject, path: str) -> Iterator[Feature]:
    callers = as_list(tool.get("allowed_callers"))
    if tool.get("type") not in (None, "custom"):
        name = feature_named("tool", tool["type"], path).name
        yield Feature(name + DIRECT if callers == ["direct"] else name, path)
        if "model" in tool:
            yield feature_named("model", tool["model"], f"{path}/model")
    yield from (feature_named("caller", each, f"{path}/allowed_callers") for each in callers if each != "direct")
    yield from (_field(option, path) for option in _TOOL_OPTIONS if tool.get(option))


def _block(block: Block) -> Iterator[Feature]:
    value, path = block.value, block.path
    if block.is_signed_summary:
        yield Feature("field:compaction", path)
    elif block.type not in PLAIN_BLOCKS:
        yield feature_named("block", block.type, path)
    yield from (_field(option, path) for option in ("cache_control", "citations") if value.get(option))
    source = value.get("source")
    if isinstance(source, dict) and as_text(source.get("type")) not in PLAIN_SOURCES:
        yield feature_named("source", source.get("type"), f"{path}/source")
    if block.type == "tool_addition":
        added = as_object(value.get("tool"))
        if added.get("type") == "tool_definition":
            yield from _tool(as_object(added.get("definition")), f"{path}/tool/definition")
        else:
            yield feature_named("addition", added.get("type"), f"{path}/tool")
