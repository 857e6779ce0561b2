"""What a request keeps from the Chat Completions API, put as the Messages API has it."""

import re

from ctxpolicy.core.findings import Changes, Edit, Finding, Fix
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.rules.fixes import setting
from ctxpolicy.rules.repairs.site import Repairs, Site, field, marker_of, outline, parent, text_block
from ctxpolicy.rules.repairs.values import call_input

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
_CHOICES = {"auto": "auto", "none": "none", "any": "any", "required": "any"}
_DATA_URL = re.compile(r"data:([\w/+.-]+);base64,")


def message(site: Site, found: Finding) -> Fix | None:
    """A turn draws several findings, and all have the one repair."""
    return site.once(_message, parent(found.path)) if outline(parent(found.path)) == "/messages/*" else None


def _message(site: Site, path: str) -> Fix | None:
    turn = as_object(site.at(path))
    role, content = as_text(turn.get("role")), turn.get("content")
    if role == "tool" and "tool_call_id" in turn:
        result = {"type": "tool_result", "tool_use_id": turn["tool_call_id"], "content": content or ""}
        result |= marker_of(turn)
        return setting(path, {"role": "user", "content": [result]}, "send it as a tool result", Changes.PROMPT)
    if spelled := _ROLES.get(role):
        return setting(f"{path}/role", spelled, f"call the role {spelled}", Changes.PROMPT)
    calls = [_call(each) for each in as_list(turn.get("tool_calls"))]
    if role != "assistant" or not calls or None in calls or not isinstance(content, str | list | None):
        return None
    said = [text_block(content)] if content and isinstance(content, str) else as_list(content)
    edits = (Edit("remove", f"{path}/tool_calls"), Edit("add", f"{path}/content", [*said, *calls]))
    return Fix("send the calls as tool_use blocks", edits, Changes.PROMPT)


def _call(call: object) -> JsonObject | None:
    name, arguments = dig(call, "function", "name"), call_input(dig(call, "function", "arguments"))
    if not (name and dig(call, "id")) or arguments is None:
        return None
    return {"type": "tool_use", "id": dig(call, "id"), "name": name, "input": arguments}


def block(site: Site, found: Finding) -> Fix | None:
    if field(found.path) != "type":
        return None
    value, path = site.holder(found.path), parent(found.path)
    kind, marker = value.get("type"), marker_of(value)
    if kind in ("input_text", "output_text"):
        return setting(found.path, "text", "make it a text block", Changes.PROMPT)
    if kind == "image_url" and (source := _source(as_text(dig(value, kind, "url") or value.get(kind)))):
        return setting(path, {"type": "image", "source": source} | marker, "make it an image block", Changes.PROMPT)
    function = as_object(value.get("function", value))
    if kind != "function" or "name" not in function:
        return None
    if path == "/tool_choice":
        return setting(path, {"type": "tool", "name": function["name"]}, "name the tool directly", Changes.TOOL_USE)
    if outline(path) != "/tools/*":
        return None
    tool = {key: function[key] for key in ("name", "description", "strict") if function.get(key)}
    tool["input_schema"] = function.get("parameters") or {"type": "object", "properties": {}}
    return setting(path, tool | marker, "define the function as a tool", Changes.PROMPT)


def _source(url: str) -> JsonObject | None:
    if inline := _DATA_URL.match(url):
        return {"type": "base64", "media_type": inline[1], "data": url[inline.end() :]}
    return {"type": "url", "url": url} if url.startswith("https://") else None


def data_url(site: Site, found: Finding) -> Fix | None:
    url = as_text(site.at(found.path))
    if not (found.path.endswith("/source/url") and _DATA_URL.match(url)):
        return None
    return setting(parent(found.path), _source(url), "send the data as a base64 source", Changes.NOTHING)


def bare_choice(site: Site, found: Finding) -> Fix | None:
    if found.path not in ("/tool_choice", "/tool_choice/type"):
        return None
    kind = _CHOICES.get(as_text(site.at(found.path)))
    value = {"type": kind} if found.path == "/tool_choice" else kind
    return setting(found.path, value, f"write the choice as type {kind}", Changes.TOOL_USE) if kind else None


REPAIRS: Repairs = (
    *((code, message) for code in ("value_not_allowed", "field_not_allowed", "field_wrong_type", "field_missing")),
    ("value_not_allowed", block),
    ("value_not_allowed", bare_choice),
    ("field_wrong_type", bare_choice),
    ("media_invalid", data_url),
)
