"""Facts from a reply of the Models API, which knows limits, lifecycle and some capabilities, and no prices."""

from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_list, as_object, as_text, dig
from ctxpolicy.facts import Facts

_CAPABILITIES = {
    "async_tools": ("async_tools",),
    "citations": ("citations",),
    "structured_outputs": ("structured_outputs",),
    "context_editing": ("context_management", "clear_tool_uses_20250919"),
    "threshold_compaction": ("context_management", "compact_20260112"),
    "on_demand_compaction": ("compaction", "summarize"),
}


def is_reply(document: object) -> bool:
    """A page of the list, or one model."""
    return isinstance(document, dict) and (isinstance(document.get("data"), list) or document.get("type") == "model")


def facts_of_reply(reply: JsonObject, shipped: Facts) -> JsonObject:
    """The reply as a facts file. It speaks for the Claude API, so other platforms keep their own facts."""
    providers = [name for name in shipped.providers if not shipped.platform(name).get("partner_operated")]
    models = {}
    for info in map(as_object, as_list(reply.get("data", [reply]))):
        if model_id := as_text(info.get("id")):
            known = shipped.model(model_id)
            stated = _stated(info, known.get("thinking_modes") or [], known.get("effort_levels") or [])
            models[model_id] = {
                name: {"value": value, "platforms": providers} if known.known else value
                for name, value in stated.items()
                if value is not None
            }
    return {"source": "Models API", "models": models}


def _stated(info: JsonObject, known_modes: list[str], known_levels: list[str]) -> JsonObject:
    capabilities = info.get("capabilities")
    modes = as_object(dig(capabilities, "thinking", "types"))
    return {
        "window": as_count(info.get("max_input_tokens")) or None,
        "max_output": as_count(info.get("max_tokens")) or None,
        # Dates place the other states in time; a bare state would also apply to last year's logs.
        "deprecated_on": as_text(info.get("deprecated_at"))[:10] or None,
        "retires_on": as_text(info.get("retires_at"))[:10] or None,
        "state": "retired" if info.get("lifecycle") == "retired" and not info.get("retires_at") else None,
        # Older replies are silent on `disabled`, and a list without it would reject that mode.
        "thinking_modes": _supported(modes, known_modes) if known_modes or "disabled" in modes else None,
        "effort_levels": _supported(as_object(dig(capabilities, "effort")), known_levels),
        **{name: dig(capabilities, *keys, "supported") for name, keys in _CAPABILITIES.items()},
    }


def _supported(options: JsonObject, known: list[str]) -> list[str] | None:
    """What the reply supports, and what was known of the options that it leaves out."""
    answers = {name: option.get("supported") for name, option in options.items() if isinstance(option, dict)}
    if not answers:
        return None
    return [name for name in {**dict.fromkeys(known), **answers} if answers.get(name, True)]
