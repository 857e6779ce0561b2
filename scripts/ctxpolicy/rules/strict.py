"""The subset of JSON Schema that strict tools and structured output take, since it is compiled to a grammar.

The page on structured outputs lists only part of what is refused. The rest is from the source `reports-of-refusals`.
"""

import re
from collections.abc import Iterable

from ctxpolicy.core.findings import Changes, Edit, Finding, Fix, Severity, finding
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, pointer
from ctxpolicy.rules import metaschema
from ctxpolicy.rules.fixes import adding, removing
from ctxpolicy.rules.schema_walk import COMBINERS, DEFINITIONS, children, dangling_references, is_recursive, subschemas
from ctxpolicy.rules.shape import JSON_TYPES
from ctxpolicy.rules.subject import UNRESOLVED, Findings, Subject, certainty, quoted

MAX_OPTIONAL = 24
MAX_UNIONS = 16
_USUAL_MAX_STRICT = 20
_REFUSED = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("maxItems", "uniqueItems", "contains", "minContains", "maxContains", "prefixItems", "unevaluatedItems"),
    *("minProperties", "maxProperties", "patternProperties", "propertyNames", "unevaluatedProperties"),
    *("dependentRequired", "dependentSchemas", "dependencies", "not", "if"),
)
# What these hold goes or stays with the keyword, so it draws no findings of its own.
_NOT_COMPILED = (*_REFUSED, "then", "else", "additionalProperties", "contentSchema")
_REFUSED_BESIDE_ANY_OF = ("type", "properties", "required", "additionalProperties", "discriminator", "$ref")
_GIVES_A_TYPE = ("type", "enum", "const", "$ref", *COMBINERS)
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")
# Escapes and classes are taken whole, so that what they hold is not read as syntax.
_PATTERN_PIECE = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]?|\(\?<?[=!]|\)?\{\d++(?:,\d*+)?\}", re.DOTALL)
_HARD_PIECE = re.compile(r"\\[1-9bBk]|\(\?<?[=!]")
# No source gives the size at which a range is too large, so four digits is our guess, and only warns.
_DOUBTFUL_PIECE = re.compile(r"\)\{\d+,\d+\}|\)?\{(?:\d+,)?\d{4,},?\}")


def strict_schemas(subject: Subject) -> Findings:
    if subject.judged.static:
        return
    strict = [tool for tool in subject.tools if tool.value.get("strict") is True and tool.type == "custom"]
    schemas = [(f"{tool.path}/input_schema", tool.value.get("input_schema")) for tool in strict]
    place, output = subject.output_format
    schemas += [(f"{place}/schema", output["schema"])] if "schema" in output else []
    nodes = [each for path, schema in schemas for each in subschemas(schema, path, _NOT_COMPILED)]
    for path, node in nodes:
        for check in (_keywords, _types, _enum, _combiners, _pattern):
            yield from check(path, node)
        yield from _foreign_keywords(subject, path, node)
        # A tool's schema is held to the draft by the rule for every tool.
        if path.startswith(place):
            yield from _malformed(path, node)
    for path, schema in schemas:
        if is_recursive(schema):
            yield finding("strict_schema_unsupported", path, "The schema refers to itself.")
        for reference in dangling_references(schema, path):
            yield finding("strict_schema_unsupported", reference, "The reference points at nothing in the schema.")
    # Deferred tools are compiled only once they are loaded.
    deferred = tuple(f"{tool.path}/" for tool in strict if tool.value.get("defer_loading"))
    compiled = [node for path, node in nodes if not path.startswith(deferred)]
    yield from _limits(subject, len(strict) - len(deferred), compiled)


def _malformed(path: str, node: JsonObject) -> Findings:
    """No source says that an output's schema is held to the whole draft, so only its structure is an error."""
    kept = {key: value for key, value in node.items() if key not in _NOT_COMPILED}
    for found in metaschema.faults("strict_schema_unsupported", path, kept, is_root=False):
        is_structure = found.path.endswith(("/type", "/items", "/properties", "/anyOf", "/enum"))
        yield found if is_structure else finding("schema_doubtful", found.path, found.message, found.fix)


def _dropping(path: str, key: str, why: str) -> Finding:
    return finding("strict_schema_unsupported", f"{path}/{key}", why, removing(f"{path}/{key}", Changes.FORMAT))


def _has_type(node: JsonObject, name: str) -> bool:
    return node.get("type") == name or name in as_list(node.get("type"))


def _keywords(path: str, node: JsonObject) -> Findings:
    for key in filter(node.__contains__, _REFUSED):
        found = _dropping(path, key, f"`{key}` is not supported in a strict schema.")
        # Without it, a tuple would say nothing of its items.
        yield found._replace(fix=None) if key == "prefixItems" else found
    if node.get("minItems", 0) not in (0, 1, UNRESOLVED):
        yield _dropping(path, "minItems", "`minItems` can only be 0 or 1.")
    if _has_type(node, "string") and node.get("format", "date") not in (*_FORMATS, UNRESOLVED):
        yield _dropping(path, "format", f"The format {quoted(node['format'])} is not supported.")
    if as_text(node.get("$ref"))[:1] not in ("", "#"):
        yield finding("strict_schema_unsupported", f"{path}/$ref", "A reference cannot leave the schema.")


def _types(path: str, node: JsonObject) -> Findings:
    is_open = node.get("additionalProperties") not in (False, UNRESOLVED)
    if _has_type(node, "object") and is_open and "anyOf" not in node:
        fix = adding(f"{path}/additionalProperties", False, "close the object", Changes.FORMAT)
        yield finding("strict_schema_open", path, "Every object needs `additionalProperties: false`.", fix)
    # At the top of a tool's schema, the rule for every tool asks for the type.
    is_tool_root = path.startswith("/tools/") and path.count("/") == 3
    if not any(key in node for key in _GIVES_A_TYPE) and not is_tool_root:
        typed = adding(f"{path}/type", "object", "make it an object", Changes.FORMAT)
        message = "A strict schema cannot take any value: give it a `type`."
        yield finding("strict_schema_unsupported", path, message, typed if "properties" in node else None)
    for key, place, child in children(node, path):
        if child is True and key not in (*_NOT_COMPILED, *DEFINITIONS):
            yield finding("schema_doubtful", place, "`true` takes any value, like the `{}` that is refused here.")


def _enum(path: str, node: JsonObject) -> Findings:
    values, stated, place = as_list(node.get("enum")), node.get("type"), f"{path}/enum"
    kinds = [JSON_TYPES.get(type(value)) for value in values]
    if any(isinstance(value, list | dict) for value in values):
        yield finding("strict_schema_unsupported", place, "An enum can hold only strings, numbers, booleans and null.")
    elif values and len(as_list(stated)) > 1:
        message = "An enum cannot go with a list of types. Use `anyOf`, with a branch for each type."
        yield finding("strict_schema_unsupported", place, message, _split_by_type(path, node))
    elif stated in JSON_TYPES.values() and any(kind and not _is_of(kind, stated) for kind in kinds):
        yield finding("strict_schema_unsupported", place, f"Not every value of the enum is of type {stated}.")
    elif node.get("enum") == []:
        yield finding("schema_doubtful", place, "No value fits an empty enum.")


def _is_of(kind: str | None, stated: object) -> bool:
    return kind == stated or (kind in ("integer", "number") and stated in ("integer", "number"))


def _split_by_type(path: str, node: JsonObject) -> Fix | None:
    if set(node) - {"type", "enum", "title", "description", "default"} or UNRESOLVED in (*node["type"], *node["enum"]):
        return None
    branches: list[JsonObject] = []
    for stated in node["type"]:
        if stated == "null":
            branches.append({"type": "null"})
        elif values := [value for value in node["enum"] if _is_of(JSON_TYPES.get(type(value)), stated)]:
            branches.append({"type": stated, "enum": values})
    edits = (Edit("add", f"{path}/anyOf", branches), Edit("remove", f"{path}/type"), Edit("remove", f"{path}/enum"))
    return Fix("give each type its own branch", edits, Changes.FORMAT) if branches else None


def _combiners(path: str, node: JsonObject) -> Findings:
    beside = [key for key in _REFUSED_BESIDE_ANY_OF if key in node]
    if "oneOf" in node:
        rename = Fix("use anyOf", (Edit("rename", f"{path}/oneOf", "anyOf"),), Changes.FORMAT)
        fix = None if "anyOf" in node or set(beside) - {"discriminator"} else rename
        yield finding(
            "strict_schema_unsupported",
            f"{path}/oneOf",
            "`oneOf` is not supported in a strict schema, but `anyOf` is.",
            fix,
        )
    if "anyOf" in node and beside == ["discriminator"]:
        yield _dropping(path, "discriminator", "`discriminator` cannot stand beside `anyOf`.")
    elif "anyOf" in node and beside:
        message = f"{', '.join(map(quoted, beside))} cannot stand beside `anyOf`, only in its branches."
        yield finding("strict_schema_unsupported", f"{path}/anyOf", message)
    if any("$ref" in as_object(part) for part in as_list(node.get("allOf"))):
        yield finding("strict_schema_unsupported", f"{path}/allOf", "`allOf` cannot hold a reference.")
    elif "allOf" in node and beside:
        message = f"{', '.join(map(quoted, beside))} beside `allOf` has been refused. Merge the branches."
        yield finding("schema_doubtful", f"{path}/allOf", message)


def _pattern(path: str, node: JsonObject) -> Findings:
    pieces = _PATTERN_PIECE.findall(as_text(node.get("pattern")))
    if any(map(_HARD_PIECE.fullmatch, pieces)):
        yield _dropping(path, "pattern", "Lookarounds, backreferences and word boundaries are not supported.")
    elif any(map(_DOUBTFUL_PIECE.fullmatch, pieces)):
        yield finding("schema_doubtful", f"{path}/pattern", "A large range, or one on a group, may not compile.")


def _foreign_keywords(subject: Subject, path: str, node: JsonObject) -> Findings:
    for key in node:
        if key not in metaschema.KEYWORDS and subject.model.get("strict_schema_keywords"):
            place, severity = path + pointer(key), certainty(subject.model, "strict_schema_keywords")
            message = f"{quoted(key)} is no JSON Schema keyword, and {subject.model.id} refuses it in a strict schema."
            yield finding("strict_schema_unsupported", place, message, removing(place, Changes.PROMPT), severity)


def parameter_counts(nodes: Iterable[JsonObject]) -> tuple[int, int]:
    """How many optional and how many union-typed parameters these schemas have."""
    optional = unions = 0
    for node in nodes:
        required = set(map(as_text, as_list(node.get("required"))))
        for name, child in as_object(node.get("properties")).items():
            optional += name not in required and node.get("required") is not UNRESOLVED
            unions += "anyOf" in as_object(child) or isinstance(as_object(child).get("type"), list)
    return optional, unions


def _limits(subject: Subject, tools: int, nodes: list[JsonObject]) -> Findings:
    most_tools = subject.model.get("max_strict_tools")
    if most_tools and tools > most_tools:
        message = f"{tools} strict tools; {subject.model.id} takes {most_tools}."
        yield finding("strict_limit_exceeded", "/tools", message)
    optional, unions = parameter_counts(nodes)
    for count, limit, kind in ((optional, MAX_OPTIONAL, "optional"), (unions, MAX_UNIONS, "union-typed")):
        if count > limit:
            # These limits are published together with the limit of 20 tools, and not for models that take more.
            severity: Severity | None = None if most_tools == _USUAL_MAX_STRICT else "warning"
            message = f"{count} {kind} parameters across the strict schemas; the limit is {limit}."
            path = "/tools" if tools else subject.output_format[0]
            yield finding("strict_limit_exceeded", path, message, severity=severity)._replace(variant=kind)


RULES = (strict_schemas,)
