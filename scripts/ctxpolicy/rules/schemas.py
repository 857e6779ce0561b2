"""What the schema of any tool must be, strict or not."""

import re

from ctxpolicy.core.findings import Changes, finding
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, pointer
from ctxpolicy.request.blocks import Block
from ctxpolicy.rules import metaschema
from ctxpolicy.rules.fixes import adding
from ctxpolicy.rules.schema_walk import COMBINERS, dangling_references, is_recursive, referred_to, subschemas
from ctxpolicy.rules.shape import JSON_TYPES
from ctxpolicy.rules.subject import UNRESOLVED, Findings, Subject, quoted
from ctxpolicy.rules.tools import is_called_from_code

_PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def tool_schemas(subject: Subject) -> Findings:
    for tool in subject.new_tools:
        schema, path = tool.value.get("input_schema"), f"{tool.path}/input_schema"
        if tool.type != "custom" or not isinstance(schema, dict):
            continue
        if schema.get("type") not in ("object", UNRESOLVED):
            typed = adding(f"{path}/type", "object", "make it an object", Changes.PROMPT)
            fix = None if "type" in schema else typed
            yield finding("tool_schema_invalid", f"{path}/type", 'A tool\'s schema needs `type: "object"`.', fix)
        for key in filter(schema.__contains__, COMBINERS):
            message = f"`{key}` cannot stand at the top of a tool's schema."
            yield finding("tool_schema_invalid", f"{path}/{key}", message)
        for name in as_object(schema.get("properties")):
            if not _PROPERTY.fullmatch(name):
                message = f"{quoted(name)} must be 1 to 64 letters, digits, dots, underscores or hyphens."
                yield finding("tool_schema_invalid", f"{path}/properties", message)
        for place, node in subschemas(schema, path):
            yield from metaschema.faults("tool_schema_invalid", place, node, is_root=place == path)
        if tool.value.get("strict") is not True:
            for place in dangling_references(schema, path):
                yield finding("schema_doubtful", place, "The reference points at nothing in the schema.")
        if is_called_from_code(tool) and is_recursive(schema):
            yield finding("tool_schema_invalid", path, "A tool that code may call cannot have a recursive schema.")
        yield from _examples(tool, schema)


def _examples(tool: Block, schema: JsonObject) -> Findings:
    for index, example in enumerate(as_list(tool.value.get("input_examples"))):
        if isinstance(example, dict) and (misfit := _first_misfit(example, schema)) is not None:
            message = f"The example does not fit the schema at {quoted(misfit[1:] or '/')}."
            yield finding("tool_example_invalid", f"{tool.path}/input_examples/{index}", message)


def _first_misfit(example: JsonObject, root: JsonObject) -> str | None:
    """The place of a value that its schema rules out. Combiners and patterns are not judged."""
    pending: list[tuple[str, object, object]] = [("", example, root)]
    for place, value, stated in pending:
        schema = as_object(stated)
        if (reference := as_text(schema.get("$ref"))).startswith("#"):
            schema = as_object(referred_to(root, reference))
        if stated is False or not _fits(value, schema):
            return place
        if isinstance(value, dict):
            for name in map(as_text, as_list(schema.get("required"))):
                if name and name not in value:
                    return place + pointer(name)
            named = schema.get("properties", {})
            others = None if "patternProperties" in schema else schema.get("additionalProperties")
            if isinstance(named, dict):
                pending += ((place + pointer(name), item, named.get(name, others)) for name, item in value.items())
        elif isinstance(value, list) and "prefixItems" not in schema:
            pending += ((f"{place}/{index}", item, schema.get("items")) for index, item in enumerate(value))
    return None


def _fits(value: object, schema: JsonObject) -> bool:
    if value is None or value is UNRESOLVED:
        return True
    wanted, choices = as_text(schema.get("type")), as_list(schema.get("enum"))
    given = "object" if isinstance(value, dict) else JSON_TYPES.get(type(value), wanted)
    if wanted not in ("", given) and {wanted, given} != {"integer", "number"}:
        return False
    return (not choices or value in choices or UNRESOLVED in choices) and _is_within_bounds(value, schema)


def _is_within_bounds(value: object, schema: JsonObject) -> bool:
    size: float
    if isinstance(value, str | list):
        unit = "Length" if isinstance(value, str) else "Items"
        size, least, most = len(value), schema.get(f"min{unit}"), schema.get(f"max{unit}")
    elif isinstance(value, int | float) and not isinstance(value, bool):
        size, least, most = value, schema.get("minimum"), schema.get("maximum")
    else:
        return True
    return not ((isinstance(least, int | float) and size < least) or (isinstance(most, int | float) and size > most))


RULES = (tool_schemas,)
