"""A Converse request as the Messages request that it stands for, so that one set of rules and one simulator serve."""

import marshal
from contextlib import suppress
from typing import Any, NamedTuple

from ctxpolicy.core.exchange import ContentKeys
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig, quick_hash
from ctxpolicy.core.recent import Recent
from ctxpolicy.wire.converse_blocks import CACHE_POINT, KINDS, blocks_of, message_of, renamed
from ctxpolicy.wire.parsing import Unreadable, parse_json

# Bedrock hands what stands here to the model as it is.
ADDITIONAL = "additionalModelRequestFields"
INFERENCE = {
    "max_tokens": "maxTokens",
    "temperature": "temperature",
    "top_p": "topP",
    "stop_sequences": "stopSequences",
}
_OWN_FIELDS = frozenset(
    {"inferenceConfig", "toolConfig", ADDITIONAL, "promptVariables", "outputConfig", "guardrailConfig"}
    | {"additionalModelResponseFieldPaths", "requestMetadata", "performanceConfig", "serviceTier", "projectIdentifier"}
)
FIELDS = _OWN_FIELDS | {"modelId", "system", "messages"}
_REMEMBERED_BYTES = 32 * 2**20
_ENTRY_BYTES = 500


def is_converse(body: JsonObject) -> bool:
    """For a body with no URL to tell. A Messages request that only forgot a block's `type` is not taken for one."""
    if "model" in body or "anthropic_version" in body:
        return False
    if not _OWN_FIELDS.isdisjoint(body):
        return True
    if "max_tokens" in body or "messages" not in body:
        return False
    opening = next(iter(as_list(body["messages"])), None)
    first = as_object(next(iter(as_list(dig(opening, "content"))), None))
    return "modelId" in body or ("type" not in first and (CACHE_POINT in first or not KINDS.keys().isdisjoint(first)))


def translated(body: JsonObject) -> JsonObject:
    return Translator().translate(body).request


class _Part(NamedTuple):
    value: Any
    key: int
    weight: int


class Translator:
    """Remembers what it has translated, since most of each request in a log repeats an earlier one."""

    def __init__(self) -> None:
        self._parts = Recent[int, _Part](_REMEMBERED_BYTES, lambda part: part.weight)
        self._last_tools: tuple[object, int] = (None, quick_hash(None))

    def translate(self, body: JsonObject, known: ContentKeys | None = None) -> ContentKeys:
        """The translation with its content keys. `known` spares the hashing if it holds those of `body`."""
        messages = as_list(body.get("messages"))
        if known is None or known.request is not body:
            known = ContentKeys(body, quick_hash(body.get("system")), list(map(quick_hash, messages)))
        recall = self._parts.get
        parts = [
            recall(key) or self._remember(key, message_of(message))
            for key, message in zip(known.messages, messages, strict=True)
        ]
        listed = (dig(body, "toolConfig", "tools"), dig(body, ADDITIONAL, "tools"))
        # The decoder hands back the same object for the same text.
        if listed[0] is not self._last_tools[0]:
            self._last_tools = (listed[0], quick_hash(listed[0]))
        key = hash((known.static, self._last_tools[1], quick_hash(listed[1])))
        static = recall(key) or self._remember(key, (_tools(*listed), blocks_of(body.get("system")) or None))
        tools, system = static.value
        request = _settings(body) | _stated(tools=tools, system=system)
        request["messages"] = [part.value for part in parts] or body.get("messages", [])
        return ContentKeys(request, static.key, [part.key for part in parts])

    def _remember(self, key: int, value: Any) -> _Part:
        part = _Part(value, quick_hash(value), len(marshal.dumps(value)) + _ENTRY_BYTES)
        self._parts.put(key, part)
        return part


def _tools(configured: object, additional: object) -> object:
    """Anthropic's own tools, such as the computer, have no Converse form and come among the additional fields."""
    tools = blocks_of(configured)
    return [*as_list(tools), *additional] if isinstance(additional, list) else tools


def _settings(body: JsonObject) -> JsonObject:
    additional = as_object(body.get(ADDITIONAL))
    settings = renamed(body, model="modelId") | renamed(body.get("inferenceConfig"), **INFERENCE)
    for kind, choice in as_object(dig(body, "toolConfig", "toolChoice")).items():
        if choice is not None:
            settings["tool_choice"] = {"type": kind} | renamed(choice, name="name")
    settings |= additional
    if output := _output_config(as_object(body.get("outputConfig"))):
        settings["output_config"] = output | as_object(additional.get("output_config"))
    return settings


def _output_config(config: JsonObject) -> JsonObject:
    output = renamed(config, effort="effort")
    if text_format := config.get("textFormat"):
        # Converse takes the schema as JSON text.
        schema = dig(text_format, "structure", "jsonSchema", "schema")
        with suppress(Unreadable):
            schema = parse_json(as_text(schema))
        output["format"] = renamed(text_format, type="type") | _stated(schema=schema)
    return output


def _stated(**fields: object) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}
