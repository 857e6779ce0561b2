"""The way back from a translation: the paths and words of the user's own Converse body.

Rules and the simulator speak of the Messages request. What they say passes through here before anyone sees it.
"""

import re
from typing import Any

from ctxpolicy.core.findings import Finding
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, dig, pointer, pointer_steps
from ctxpolicy.wire.converse_blocks import CACHE_POINT, is_cache_point, kind_of
from ctxpolicy.wire.converse_request import ADDITIONAL, INFERENCE

_SCHEMA = "outputConfig/textFormat/structure/jsonSchema/schema"
# Each table gives a place in the translation and that in the original. Longer places come first.
_SETTINGS = {
    "model": "modelId",
    **{name: f"inferenceConfig/{own}" for name, own in INFERENCE.items()},
    "tool_choice/name": "toolConfig/toolChoice/tool/name",
    "tool_choice/type": "toolConfig/toolChoice",
    "tool_choice": "toolConfig/toolChoice",
    "output_config/format/schema": _SCHEMA,
    "output_config/format": "outputConfig/textFormat",
    "output_config": "outputConfig",
}
_MEDIA = {"source/data": "source/bytes", "source/media_type": "format", "title": "name"}
_WITHIN = {
    "toolUse": {"id": "toolUseId"},
    "toolResult": {"tool_use_id": "toolUseId", "is_error": "status"},
    "reasoningContent": {
        "thinking": "reasoningText/text",
        "signature": "reasoningText/signature",
        "data": "redactedContent",
    },
    "image": _MEDIA,
    "document": _MEDIA,
    "toolSpec": {"input_schema": "inputSchema/json"},
}
# Blocks that are translated as a whole, so that their parts have no counterparts.
_WHOLE = ("text", "json", "guardContent", "citationsContent")
_PATH_IN_TEXT = re.compile(r"(?<![\w/])/(?:messages|system|tools)(?:/\w+)+")
# In order. Converse has no automatic caching and no keep-alive, and the guard and the proxy do not change its calls.
_WORDS = {
    r",? and top-level `cache_control` (?:is|takes) one": "",
    r"Add top-level `cache_control`, or mark": "Add a `cachePoint` block after",
    r"add top-level `cache_control`": "add a `cachePoint` block after the last block that repeats",
    r"Top-level `cache_control` alone lands on": "A `cachePoint` at the very end follows",
    r", or keep the entry alive with [^.]*": "",
    r"The guard does this under the policy, or your own code can": "Do this in your own code",
    r" (?:With `optimize`, t|T)he guard (?:and the proxy|can) [^.]*\.": "",
    r"\b(?:cache )?marker on\b": "`cachePoint` after",
    r"\b(?:cache )?marker\b": "`cachePoint`",
    r"\b(?:cache )?markers\b": "`cachePoint` blocks",
    r"is not one of text, image, .*": "is no kind of block that Claude takes here.",
    r"`cache_control` on\b": "a `cachePoint` after",
    r"\bcache_control\b": CACHE_POINT,
    r"\binput_schema\b": "inputSchema",
    r"\btool_choice\b": "toolChoice",
    r"\btool_use_id\b": "toolUseId",
    r"\btool_use\b": "toolUse",
    r"\btool_result\b": "toolResult",
    **{rf"\b{name}\b(?!: 0)": own for name, own in INFERENCE.items()},
}


def own_finding(found: Finding, body: JsonObject | None) -> Finding:
    """`body` is the exchange's `converse`. Here and below, nothing changes without one."""
    if body is None:
        return found
    fix = found.fix and found.fix._replace(title=own_words(found.fix.title, body))
    path, message = own_path(found.path, body), own_words(found.message, body)
    return found._replace(path=path, message=message, fix=fix, in_converse=True)


def own_words(text: str, body: JsonObject | None) -> str:
    if body is None:
        return text
    return converse_words(_PATH_IN_TEXT.sub(lambda path: own_path(path[0], body), text))


def converse_words(text: str) -> str:
    """For advice, which names no place in any one body."""
    for pattern, words in _WORDS.items():
        text = re.sub(pattern, words, text)
    return text


def own_path(path: str, body: JsonObject | None) -> str:
    return pointer(*_own_steps(pointer_steps(path), body)) if body is not None and path else path


def _own_steps(steps: list[str], body: JsonObject) -> list[str]:
    additional = as_object(body.get(ADDITIONAL))
    match steps:
        case ["messages", index, "content", *rest] if index.isdecimal():
            message = next(iter(as_list(body.get("messages"))[int(index) :]), None)
            return ["messages", index, "content", *_in_list(dig(message, "content"), rest)]
        case ["messages", *_]:
            return steps
        case ["system", *rest] if body.get("system") or "system" not in additional:
            return ["system", *_in_list(body.get("system"), rest)]
        case ["tools", *rest]:
            return _in_tools(rest, body)
        case ["output_config", name, *_] if name not in as_object(additional.get("output_config")):
            is_additional = "outputConfig" not in body and "output_config" in additional
        case _:
            is_additional = steps[0] in additional
    own = None if is_additional else _looked_up(_SETTINGS, steps)
    # The schema is one string there, which no pointer can enter.
    return _SCHEMA.split("/") if own and "/".join(own).startswith(_SCHEMA) else own or [ADDITIONAL, *steps]


def _in_tools(steps: list[str], body: JsonObject) -> list[str]:
    tools = as_list(dig(body, "toolConfig", "tools"))
    if dig(body, ADDITIONAL, "tools"):
        count = len(tools) - sum(map(is_cache_point, tools))
        if steps and steps[0].isdecimal() and int(steps[0]) >= count:
            return [ADDITIONAL, "tools", str(int(steps[0]) - count), *steps[1:]]
        if not tools:
            return [ADDITIONAL, "tools", *steps]
    return ["toolConfig", "tools", *_in_list(tools, steps)]


def _in_list(items: Any, steps: list[str]) -> list[str]:
    """The original also counts its cache points. An index past the end names what an earlier request had there."""
    if not (steps and steps[0].isdecimal() and isinstance(items, list)):
        return steps
    index, rest = int(steps[0]), steps[1:]
    places = [at for at, item in enumerate(items) if not is_cache_point(item)]
    if index >= len(places):
        return [str(index + len(items) - len(places))]
    at = places[index]
    if rest[:1] != ["cache_control"]:
        return [str(at), *_in_block(as_object(items[at]), rest)]
    return [str(at + 1), CACHE_POINT, *rest[1:]] if any(map(is_cache_point, items[at + 1 : at + 2])) else [str(at)]


def _in_block(block: JsonObject, steps: list[str]) -> list[str]:
    kind = kind_of(block)
    if not steps or kind is None:
        return []
    if kind in _WHOLE or steps == ["type"]:
        return [kind]
    if steps[0] == "content":
        return [kind, "content", *_in_list(dig(block, kind, "content"), steps[1:])]
    if steps[:2] == ["source", "data"] and dig(block, kind, "source", "text") is not None:
        return [kind, "source", "text"]
    return [kind, *(_looked_up(_WITHIN.get(kind, {}), steps) or steps)]


def _looked_up(places: dict[str, str], steps: list[str]) -> list[str] | None:
    for place, own in places.items():
        start = place.split("/")
        if steps[: len(start)] == start:
            return [*own.split("/"), *steps[len(start) :]]
    return None
