"""A prompt as a trace stores it in place of the request: settings, keyed hashes and sizes, and no text."""

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.prompt.parts import Digests, Part
from ctxpolicy.prompt.prompt import Frame, Prompt, Setting
from ctxpolicy.request.blocks import LAYERS, edits_in
from ctxpolicy.request.features import features_of
from ctxpolicy.request.markers import TTL_1H, TTL_5M, UNFINISHED_TURN, continues_turn

VERSION = 1
_PLAIN_PARAMS = ("max_tokens", "stream", "thinking", "speed", "inference_geo", "cache_control", "diagnostics", "thread")
_TOOL_FIELDS = ("type", "name", "allowed_callers")
_EDIT_FIELDS = ("type", "trigger", "keep", "clear_at_least", "pause_after_compaction")
_EDIT_FIELDS_WITH_NAMES = ("exclude_tools", "clear_tool_inputs")
# Its hash shows whether a key is the one that a trace was made with, and gives nothing away.
_KEY_CHECK = "ctxpolicy key check"
_ROW_TYPES = [int, *Part.__annotations__.values()]
_LIFETIMES = (0, TTL_5M, TTL_1H)


def fingerprint_of(prompt: Prompt | None, request: JsonObject, digests: Digests) -> JsonObject:
    """Each row of `parts` is a message's index, then the fields of `Part`. A thread's later turns have no prompt."""
    outline = {
        "version": VERSION,
        "params": _params(request, digests),
        "features": [feature.name for feature in features_of(request)],
        "tool_names": _hashed([dig(tool, "name") for tool in as_list(request.get("tools"))], digests),
        "key_check": digests.of(_KEY_CHECK),
    }
    if prompt is None:
        return outline
    frame = prompt.frame
    return outline | {
        "parts": [(index, *part) for index, part in zip(prompt.indexes, prompt.parts, strict=True)],
        "settings": frame.settings,
        "leads": frame.leads,
        "tail": frame.tail,
        "automatic_ttl": frame.automatic_ttl,
        "opening": frame.opening,
        "deferred": sorted(frame.deferred),
    }


def tools_named(fingerprint: JsonObject | None, names: list[str], digests: Digests | None) -> set[str] | None:
    """Those of the names that one of the request's tools has. None if the fingerprint was made under another key."""
    if digests is None or dig(fingerprint, "key_check") != digests.of(_KEY_CHECK):
        return None
    return {name for name in names if digests.of(name) in as_list(dig(fingerprint, "tool_names"))}


def prompt_from(stored: JsonObject, scope: int, model: str) -> Prompt | None:
    """None if the fingerprint is damaged or of a later version."""
    try:
        rows = stored["parts"]
        frame = Frame(
            scope,
            model,
            settings={name: Setting(int(digest), str(path)) for name, (digest, path) in stored["settings"].items()},
            leads=tuple(int(stored["leads"][layer]) for layer in range(len(LAYERS))),
            tail=int(stored["tail"]),
            automatic_ttl=stored["automatic_ttl"],
            opening=int(stored["opening"]),
            deferred=frozenset(stored["deferred"]),
        )
        parts = [Part._make(row[1:]) for row in rows]
        is_sound = (
            stored.get("version") == VERSION
            and frame.automatic_ttl in _LIFETIMES
            and all(list(map(type, row)) == _ROW_TYPES for row in rows)
            and all(part.layer in LAYERS and part.ttl in _LIFETIMES for part in parts)
        )
        return Prompt(frame, parts, [row[0] for row in rows]) if is_sound else None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        return None


def _params(request: JsonObject, digests: Digests) -> JsonObject:
    """The settings that a policy is drafted from. Schemas, instructions and the user's own tools are left out."""
    tools = [as_object(tool) for tool in as_list(request.get("tools"))]
    typed = [tool for tool in tools if tool.get("type") not in (None, "custom")]
    edits = edits_in(request)
    config = as_object(request.get("output_config"))
    reduced = {
        "tools": [{key: tool[key] for key in _TOOL_FIELDS if key in tool} for tool in typed]
        + [{"defer_loading": deferred} for deferred in sorted({tool.get("defer_loading") is True for tool in tools})],
        "tool_choice": request.get("tool_choice") and {"type": dig(request, "tool_choice", "type")},
        "output_config": config and {"effort": config.get("effort"), "format": bool(config.get("format"))},
        "compaction": bool(request.get("compaction")),
        UNFINISHED_TURN: continues_turn(request),
        "context_management": request.get("context_management") and {"edits": [_edit(each, digests) for each in edits]},
    }
    plain = {name: request[name] for name in _PLAIN_PARAMS if name in request}
    return plain | {name: value for name, value in reduced.items() if value}


def _edit(edit: JsonObject, digests: Digests) -> JsonObject:
    settings = {name: edit[name] for name in _EDIT_FIELDS if name in edit}
    for name in _EDIT_FIELDS_WITH_NAMES:
        if value := edit.get(name):
            settings[name] = _hashed(value, digests) if isinstance(value, list) else True
    return settings


def _hashed(names: list[object], digests: Digests) -> list[int]:
    return [digests.of(as_text(name)) for name in names]
