"""JSON schemas: those of every tool, and the narrower subset that strict tools and structured output take."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from ctxpolicy.core.findings import Changes, Finding, Severity, finding
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig, pointer
from ctxpolicy.rules.fixes import adding, removing
from ctxpolicy.rules.shape import JSON_TYPES
from ctxpolicy.rules.subject import UNRESOLVED, Findings, Subject, certainty, quoted

MAX_OPTIONAL = 24
MAX_UNIONS = 16
_USUAL_MAX_STRICT = 20
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_COMBINERS = ("anyOf", "oneOf", "allOf")
_NAMED_CHILDREN = ("properties", "$defs", "definitions")
_REFUSED = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "maxItems", "uniqueItems"),
    *("contains", "minProperties", "maxProperties", "patternProperties", "propertyNames", "not", "if", "oneOf"),
    *("minLength", "maxLength"),
)
_KEYWORDS = {
    *(*_REFUSED, *_COMBINERS, *_NAMED_CHILDREN, "type", "enum", "const", "required", "format", "pattern", "default"),
    *("items", "prefixItems", "minItems", "additionalItems", "unevaluatedItems", "minContains", "maxContains"),
    *("additionalProperties", "unevaluatedProperties", "dependencies", "dependentRequired", "dependentSchemas"),
    *("then", "else", "title", "description", "examples", "deprecated", "readOnly", "writeOnly"),
    *("contentEncoding", "contentMediaType", "contentSchema"),
    *("$schema", "$id", "$ref", "$anchor", "$dynamicRef", "$dynamicAnchor", "$vocabulary", "$comment"),
}
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")
_HARD_PATTERN = re.compile(r"\(\?<?[=!]|(?<!\\)\\[1-9bB]")


def subschemas(schema: object, path: str) -> Iterator[tuple[str, JsonObject]]:
    pending = [(path, schema)]
    for place, node in pending:
        if isinstance(node, dict):
            yield place, node
            for key in _NAMED_CHILDREN:
                pending += ((place + pointer(key, name), child) for name, child in as_object(node.get(key)).items())
            for key in (*_COMBINERS, "prefixItems"):
                pending += ((f"{place}/{key}/{index}", child) for index, child in enumerate(as_list(node.get(key))))
            pending += ((f"{place}/{key}", node[key]) for key in ("items", "additionalProperties") if key in node)


def tool_schemas(subject: Subject) -> Findings:
    for tool in subject.new_tools:
        schema, path = tool.value.get("input_schema"), f"{tool.path}/input_schema"
        if tool.type != "custom" or not isinstance(schema, dict):
            continue
        if schema.get("type") not in ("object", UNRESOLVED):
            typed = adding(f"{path}/type", "object", "make it an object", Changes.PROMPT)
            fix = None if "type" in schema else typed
            yield finding("tool_schema_invalid", f"{path}/type", 'A tool\'s schema needs `type: "object"`.', fix)
        for key in filter(schema.__contains__, _COMBINERS):
            message = f"`{key}` cannot stand at the top of a tool's schema."
            yield finding("tool_schema_invalid", f"{path}/{key}", message)
        for name in as_object(schema.get("properties")):
            if not _PROPERTY.fullmatch(name):
                message = f"{quoted(name)} must be 1 to 64 letters, digits, dots, underscores or hyphens."
                yield finding("tool_schema_invalid", f"{path}/properties", message)
        for place, node in subschemas(schema, path):
            yield from _not_json_schema(place, node)
        yield from _examples(tool.path, as_list(tool.value.get("input_examples")), schema)


def _not_json_schema(path: str, node: JsonObject) -> Findings:
    types = node["type"] if isinstance(node.get("type"), list) else [node.get("type", "object")]
    faults = {
        "type": any(name not in (*_TYPES, UNRESOLVED) for name in types),
        "required": isinstance(node.get("required"), bool | str | dict),
        "properties": isinstance(node.get("properties"), list | str),
        "items": isinstance(node.get("items"), list | str),
        "enum": isinstance(node.get("enum"), str | dict),
        "exclusiveMinimum": isinstance(node.get("exclusiveMinimum"), bool),
        "exclusiveMaximum": isinstance(node.get("exclusiveMaximum"), bool),
    }
    for key in filter(faults.get, faults):
        yield finding("tool_schema_invalid", f"{path}/{key}", f"This `{key}` is not valid in JSON Schema 2020-12.")
    if any(isinstance(child, str | list) for child in as_object(node.get("properties")).values()):
        yield finding("tool_schema_invalid", f"{path}/properties", "Each property must be a schema.")


def _examples(path: str, examples: list[object], schema: JsonObject) -> Findings:
    for index, example in enumerate(examples):
        if not isinstance(example, dict):
            continue
        wrong = [name for name in map(as_text, as_list(schema.get("required"))) if name and name not in example]
        wrong += [name for name, value in example.items() if not _fits(value, dig(schema, "properties", name))]
        if wrong:
            message = f"The example does not fit the schema at {quoted(wrong[0])}."
            yield finding("tool_example_invalid", f"{path}/input_examples/{index}", message)


def _fits(value: object, schema: object) -> bool:
    wanted, choices = as_text(dig(schema, "type")), as_list(dig(schema, "enum"))
    given = "object" if isinstance(value, dict) else JSON_TYPES.get(type(value), wanted)
    has_the_type = wanted in ("", given) or value is None or {wanted, given} == {"integer", "number"}
    return has_the_type and (not choices or value in choices or value is UNRESOLVED)


def strict_schemas(subject: Subject) -> Findings:
    if subject.judged.static:
        return
    strict = [tool for tool in subject.tools if tool.value.get("strict") is True and tool.type == "custom"]
    schemas = [(f"{tool.path}/input_schema", tool.value.get("input_schema")) for tool in strict]
    place, output = subject.output_format
    schemas += [(f"{place}/schema", output["schema"])] if "schema" in output else []
    nodes = [each for path, schema in schemas for each in subschemas(schema, path)]
    for path, node in nodes:
        yield from _unsupported(path, node)
        yield from _foreign_keywords(subject, path, node)
    for path, schema in schemas:
        if _is_recursive(schema):
            yield finding("strict_schema_unsupported", path, "The schema refers to itself.")
    # Deferred tools are compiled only once they are loaded.
    deferred = tuple(f"{tool.path}/" for tool in strict if tool.value.get("defer_loading"))
    compiled = [node for path, node in nodes if not path.startswith(deferred)]
    yield from _limits(subject, len(strict) - len(deferred), compiled)


def _unsupported(path: str, node: JsonObject) -> Findings:
    def refused(key: str, why: str) -> Finding:
        fix = None if key in ("oneOf", "$ref", "enum", "allOf") else removing(f"{path}/{key}", Changes.FORMAT)
        return finding("strict_schema_unsupported", f"{path}/{key}", why, fix)

    is_object = node.get("type") == "object" or "object" in as_list(node.get("type"))
    if is_object and node.get("additionalProperties") not in (False, UNRESOLVED):
        fix = adding(f"{path}/additionalProperties", False, "close the object", Changes.FORMAT)
        yield finding("strict_schema_open", path, "Every object needs `additionalProperties: false`.", fix)
    for key in filter(node.__contains__, _REFUSED):
        yield refused(key, f"`{key}` is not supported in a strict schema.")
    if node.get("minItems", 0) not in (0, 1, UNRESOLVED):
        yield refused("minItems", "`minItems` can only be 0 or 1.")
    if node.get("type") == "string" and node.get("format", "date") not in (*_FORMATS, UNRESOLVED):
        yield refused("format", f"The format {quoted(node['format'])} is not supported.")
    if _HARD_PATTERN.search(as_text(node.get("pattern"))):
        yield refused("pattern", "Lookarounds, backreferences and word boundaries are not supported.")
    if any(isinstance(value, list | dict) for value in as_list(node.get("enum"))):
        yield refused("enum", "An enum can hold only strings, numbers, booleans and null.")
    if as_text(node.get("$ref"))[:1] not in ("", "#"):
        yield refused("$ref", "A reference cannot leave the schema.")
    if any("$ref" in as_object(part) for part in as_list(node.get("allOf"))):
        yield refused("allOf", "`allOf` cannot hold a reference.")


def _foreign_keywords(subject: Subject, path: str, node: JsonObject) -> Findings:
    for key in node:
        if key not in _KEYWORDS and subject.model.get("strict_schema_keywords"):
            place, severity = path + pointer(key), certainty(subject.model, "strict_schema_keywords")
            message = f"{quoted(key)} is no JSON Schema keyword, and {subject.model.id} refuses it in a strict schema."
            yield finding("strict_schema_unsupported", place, message, removing(place, Changes.PROMPT), severity)


def _is_recursive(schema: object) -> bool:
    refers: dict[str, set[str]] = {}
    for path, node in subschemas(schema, "#"):
        if target := as_text(node.get("$ref")):
            steps = path.split("/")
            owner = "/".join(steps[:3]) if steps[1:2] in (["$defs"], ["definitions"]) else "#"
            refers.setdefault(owner, set()).add(target)
    try:
        TopologicalSorter(refers).prepare()
    except CycleError:
        return True
    return False


def _limits(subject: Subject, tools: int, nodes: list[JsonObject]) -> Findings:
    most_tools = subject.model.get("max_strict_tools")
    if most_tools and tools > most_tools:
        message = f"{tools} strict tools; {subject.model.id} takes {most_tools}."
        yield finding("strict_limit_exceeded", "/tools", message)
    optional = unions = 0
    for node in nodes:
        required = set(map(as_text, as_list(node.get("required"))))
        for name, child in as_object(node.get("properties")).items():
            optional += name not in required and node.get("required") is not UNRESOLVED
            unions += "anyOf" in as_object(child) or isinstance(as_object(child).get("type"), list)
    for count, limit, kind in ((optional, MAX_OPTIONAL, "optional"), (unions, MAX_UNIONS, "union-typed")):
        if count > limit:
            # These limits are published together with the limit of 20 tools, and not for models that take more.
            severity: Severity | None = None if most_tools == _USUAL_MAX_STRICT else "warning"
            message = f"{count} {kind} parameters across the strict schemas; the limit is {limit}."
            path = "/tools" if tools else subject.output_format[0]
            yield finding("strict_limit_exceeded", path, message, severity=severity)._replace(variant=kind)


RULES = (tool_schemas, strict_schemas)
