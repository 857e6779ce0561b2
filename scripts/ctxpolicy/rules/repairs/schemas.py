"""Repairs to JSON schemas: older drafts, other languages' types, and what strict mode cannot compile."""

from ctxpolicy.core.findings import Changes, Edit, Finding, Fix
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig, pointer
from ctxpolicy.rules.fixes import removing, setting
from ctxpolicy.rules.repairs.site import Repairs, Site, field, outline, parent
from ctxpolicy.rules.schemas import MAX_OPTIONAL, MAX_UNIONS, subschemas

_TYPES = {
    **{name: name for name in ("object", "array", "string", "integer", "number", "boolean", "null")},
    "str": "string",
    "int": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
    "dict": "object",
    "list": "array",
    "none": "null",
}
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_OF_A_BRANCH = {"type", "properties", "required", "additionalProperties", "title", "description"}


def foreign_type(site: Site, found: Finding) -> Fix | None:
    stated = site.at(found.path)
    names = [_TYPES.get(as_text(name).lower()) for name in as_list(stated) or [stated]]
    spelled = names if isinstance(stated, list) else names[0]
    if field(found.path) != "type" or None in names or spelled == stated:
        return None
    return setting(found.path, spelled, "use JSON Schema's name for the type", Changes.PROMPT)


def older_draft(site: Site, found: Finding) -> Fix | None:
    path, keyword, value, node = found.path, field(found.path), site.at(found.path), site.holder(found.path)
    if keyword == "required" and isinstance(value, bool):
        owner = parent(parent(parent(path)))
        is_property = field(parent(parent(path))) == "properties"
        return site.once(_listing_required, owner) if is_property else removing(path, Changes.PROMPT)
    if keyword == "required" and isinstance(value, str):
        return setting(path, [value], "make `required` a list", Changes.PROMPT)
    if keyword == "items" and isinstance(value, list) and "prefixItems" not in node:
        return Fix("rename items to prefixItems", (Edit("rename", path, "prefixItems"),), Changes.PROMPT)
    if keyword in _BOUNDS and isinstance(value, bool):
        bound = _BOUNDS[keyword]
        if not value or bound not in node:
            return removing(path, Changes.PROMPT)
        edits = (Edit("replace", path, node[bound]), Edit("remove", f"{parent(path)}/{bound}"))
        return Fix(f"give the bound in {keyword}", edits, Changes.PROMPT)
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


def one_of(site: Site, found: Finding) -> Fix | None:
    is_at_top = outline(parent(found.path)) == "/tools/*/input_schema"
    if field(found.path) != "oneOf" or "anyOf" in site.holder(found.path) or is_at_top:
        return None
    return Fix("use anyOf in place of oneOf", (Edit("rename", found.path, "anyOf"),), Changes.FORMAT)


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
    """How many optional and how many union-typed parameters it has."""
    optional = unions = 0
    for _, node in subschemas(schema, ""):
        properties: JsonObject = as_object(node.get("properties"))
        optional += len(properties.keys() - set(map(as_text, as_list(node.get("required")))))
        unions += sum("anyOf" in as_object(each) or isinstance(dig(each, "type"), list) for each in properties.values())
    return optional, unions


REPAIRS: Repairs = (
    ("tool_schema_invalid", foreign_type),
    ("tool_schema_invalid", older_draft),
    ("tool_schema_invalid", combined_at_top),
    ("strict_schema_unsupported", one_of),
    ("strict_limit_exceeded", over_strict_limit),
)
