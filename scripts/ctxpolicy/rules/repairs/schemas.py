"""Repairs to JSON schemas: older drafts, values in the wrong form, and what strict mode cannot compile."""

import json
import re

from ctxpolicy.core.findings import Changes, Edit, Finding, Fix
from ctxpolicy.core.jsonvalue import as_list, as_object, as_text, dig, pointer
from ctxpolicy.rules.fixes import removing, setting
from ctxpolicy.rules.repairs.site import Repairs, Site, field, outline, parent
from ctxpolicy.rules.schema_walk import subschemas
from ctxpolicy.rules.strict import MAX_OPTIONAL, MAX_UNIONS, parameter_counts

_SCALAR_TYPES = ("string", "integer", "number", "boolean")
_TAKES_A_NUMBER = re.compile(r"(min|max|exclusiveM)[a-zA-Z]+|multipleOf")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,15})(\.[0-9]{1,15})?")
_FLAGS = ("additionalProperties", "uniqueItems", "deprecated", "readOnly", "writeOnly")
_OF_A_BRANCH = {"type", "properties", "required", "additionalProperties", "title", "description"}


def loose_value(site: Site, found: Finding) -> Fix | None:
    path, keyword, value = found.path, field(found.path), site.at(found.path)
    is_number = _TAKES_A_NUMBER.fullmatch(keyword) and _NUMBER.fullmatch(as_text(value))
    if is_number or (keyword in _FLAGS and value in ("true", "false")):
        return setting(path, json.loads(value), "take the value out of its quotes", Changes.PROMPT)
    if keyword in ("examples", "required") and isinstance(value, str):
        return setting(path, [value], "put it in a list", Changes.PROMPT)
    if keyword == "$id" and isinstance(value, str) and value.startswith("#/"):
        return removing(path, Changes.PROMPT)
    named = {path + pointer(name): each for name, each in as_object(value).items()} if keyword == "properties" else {}
    typed = named | ({path: value} if keyword == "items" else {})
    edits = tuple(Edit("replace", place, {"type": each}) for place, each in typed.items() if each in _SCALAR_TYPES)
    return Fix("make a schema of the type's name", edits, Changes.PROMPT) if edits else None


def older_draft(site: Site, found: Finding) -> Fix | None:
    path, keyword, value, node = found.path, field(found.path), site.at(found.path), site.holder(found.path)
    if keyword == "required" and isinstance(value, bool):
        owner = parent(parent(parent(path)))
        is_property = field(parent(parent(path))) == "properties"
        return site.once(_listing_required, owner) if is_property else removing(path, Changes.PROMPT)
    is_strict = site.at("/".join([*path.split("/")[:3], "strict"])) is True
    if keyword == "items" and as_list(value) and "prefixItems" not in node and not is_strict:
        return Fix("rename items to prefixItems", (Edit("rename", path, "prefixItems"),), Changes.PROMPT)
    return None


def _listing_required(site: Site, path: str) -> Fix | None:
    """Draft 3 flags each property, where later drafts list them in the object."""
    owner = as_object(site.at(path))
    stated = {name: dig(child, "required") for name, child in as_object(owner.get("properties")).items()}
    flags = {name: flag for name, flag in stated.items() if isinstance(flag, bool)}
    edits = [Edit("remove", path + pointer("properties", name, "required")) for name in flags]
    if isinstance(owner.get("required"), bool) and field(parent(path)) == "properties":
        # Its own flag must first reach the object around it.
        return None
    if names := [*map(as_text, as_list(owner.get("required"))), *filter(flags.get, flags)]:
        edits.append(Edit("add", f"{path}/required", list(dict.fromkeys(names))))
    return Fix("list the required properties in their object", tuple(edits), Changes.PROMPT)


def combined_at_top(site: Site, found: Finding) -> Fix | None:
    """Branches that are plain objects become one, unless they disagree about a property."""
    keyword, schema, branches = field(found.path), site.holder(found.path), as_list(site.at(found.path))
    if keyword not in ("anyOf", "oneOf", "allOf") or outline(parent(found.path)) != "/tools/*/input_schema":
        return None
    if not all(_is_plain_object(branch) for branch in branches):
        return None
    properties = dict(as_object(schema.get("properties")))
    for branch in branches:
        for name, child in as_object(branch.get("properties")).items():
            if properties.setdefault(name, child) != child:
                return None
    demands = [set(map(as_text, as_list(branch.get("required")))) for branch in branches]
    is_demanded = any if keyword == "allOf" else all
    required = list(as_list(schema.get("required")))
    required += [name for name in properties if demands and is_demanded(name in each for each in demands)]
    merged = {"properties": properties, "required": list(dict.fromkeys(map(as_text, required)))}
    added = (Edit("add", f"{parent(found.path)}/{key}", value) for key, value in merged.items() if value)
    title = f"merge the branches of {keyword} into one object, and leave their rules for your code to check"
    return Fix(title, (Edit("remove", found.path), *added), Changes.FORMAT)


def _is_plain_object(branch: object) -> bool:
    return isinstance(branch, dict) and branch.keys() <= _OF_A_BRANCH and branch.get("type", "object") == "object"


def strict_combiner(site: Site, found: Finding) -> Fix | None:
    node, keyword, branches = site.holder(found.path), field(found.path), as_list(site.at(found.path))
    if found.fix or outline(parent(found.path)) == "/tools/*/input_schema":
        return None
    others = node.keys() - {keyword, "title", "description", "default"}
    if keyword == "allOf" and not others and [list(as_object(each)) for each in branches] == [["$ref"]]:
        edits = (Edit("remove", found.path), Edit("add", f"{parent(found.path)}/$ref", branches[0]["$ref"]))
        return Fix("give the reference without allOf", edits, Changes.PROMPT)
    if keyword != "anyOf" or others != {"type"} or not branches:
        return None
    if all(dig(each, "type") in (as_list(node["type"]) or [node["type"]]) for each in branches):
        return removing(f"{parent(found.path)}/type", Changes.PROMPT, "leave the type to the branches, which state it")
    return None


def over_strict_limit(site: Site, found: Finding) -> Fix | None:
    return site.once(_loosening) if found.path == "/tools" and found.severity == "error" else None


def _loosening(site: Site) -> Fix | None:
    """As few tools as it takes stop being strict: those that weigh most on a limit, and of equals the last."""
    subject = site.subject
    strict = [tool for tool in subject.tools if tool.value.get("strict") is True and tool.type == "custom"]
    loads = {
        tool.path: (1, *_load(tool.value.get("input_schema")))
        for tool in reversed(strict)
        if not tool.value.get("defer_loading")
    }
    of_output = (0, *_load(subject.output_format[1].get("schema")))
    limits = (subject.model.get("max_strict_tools") or len(loads), MAX_OPTIONAL, MAX_UNIONS)
    loosened = []
    # The count of tools comes last, since the other limits may bring it down by themselves.
    for kind in (1, 2, 0):
        excess = of_output[kind] + sum(load[kind] for load in loads.values()) - limits[kind]
        weights = {path: load[kind] for path, load in loads.items() if load[kind]}
        for path in sorted(weights, key=weights.__getitem__, reverse=True):
            if excess > 0:
                excess -= loads.pop(path)[kind]
                loosened.append(Edit("remove", f"{path}/strict"))
        if excess > 0:
            return None
    title = "turn strict off for the fewest tools that will do, whose input your code must then check"
    return Fix(title, tuple(loosened), Changes.FORMAT) if loosened else None


def _load(schema: object) -> tuple[int, int]:
    return parameter_counts(node for _, node in subschemas(schema, ""))


REPAIRS: Repairs = (
    ("tool_schema_invalid", loose_value),
    ("tool_schema_invalid", older_draft),
    ("tool_schema_invalid", combined_at_top),
    ("strict_schema_unsupported", strict_combiner),
    ("strict_limit_exceeded", over_strict_limit),
)
