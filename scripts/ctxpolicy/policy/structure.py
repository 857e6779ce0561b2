"""Does a JSON value have the policy's shape? Reads just the keywords that `schema` writes, without jsonschema."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import JsonObject, pointer
from ctxpolicy.policy.schema import SHAPES, policy_schema
from ctxpolicy.policy.stored_shape import FORMAT
from ctxpolicy.rules.shape import JSON_TYPES

_NAME_SHOWN = 80
_IN_BOUNDS = re.compile(r"(/enforce|/models/\d+)?/bounds(/|$)")


class ParsedObject(dict[str, Any]):
    """A JSON object that remembers which keys its text gave more than once."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        self.repeated: dict[str, None] = {}
        for key, value in pairs:
            if key in self:
                self.repeated[key] = None
            self[key] = value


def parse_policy(text: str) -> Any:
    """Like `json.loads`, but the validator can still see duplicate keys in the result."""
    return json.loads(text, object_pairs_hook=_object)


def _object(pairs: list[tuple[str, Any]]) -> JsonObject:
    plain = dict(pairs)
    return plain if len(plain) == len(pairs) else ParsedObject(pairs)


def structure_findings(document: object) -> list[Finding]:
    version = document.get("format") if isinstance(document, dict) else FORMAT
    if type(version) is not int or version not in SHAPES:
        return [finding("policy_format_unsupported", "/format", f"this release reads formats 1 to {FORMAT}")]
    return [_as_bound(found) for found in _check(document, policy_schema(version), "")]


def schema_findings(value: object, schema: JsonObject) -> list[Finding]:
    """For another document whose schema `schema_of` wrote."""
    return list(_check(value, schema, ""))


def field_findings(section: str, name: str, value: object) -> list[Finding]:
    return list(_check(value, policy_schema(1)["properties"][section]["properties"][name], pointer(section, name)))


def _as_bound(found: Finding) -> Finding:
    """A bound that is absent, null, infinite or no number leaves its loop open, which has a code of its own."""
    if _IN_BOUNDS.match(found.path) and found.code not in ("policy_unknown_field", "policy_duplicate_key"):
        return finding("policy_unbounded_loop", found.path, f"a finite bound is needed: {found.message}")
    return found


def _check(value: Any, schema: JsonObject, path: str) -> Iterator[Finding]:
    if "anyOf" in schema:
        if value is not None:
            yield from _check(value, schema["anyOf"][0], path)
        return
    given = "object" if isinstance(value, dict) else JSON_TYPES.get(type(value), type(value).__name__)
    if given == "number" and not math.isfinite(value):
        yield finding("policy_not_finite", path, "NaN and Infinity are not JSON numbers")
    elif given != schema["type"]:
        yield finding("policy_wrong_type", path, f"expected {schema['type']}, found {given}")
    elif given == "object":
        yield from _check_object(value, schema, path)
    elif wanted := _unmet(value, schema):
        yield finding("policy_bad_value", path, f"expected {wanted}")
    elif given == "array":
        for index, item in enumerate(value):
            yield from _check(item, schema["items"], f"{path}/{index}")


def _check_object(value: JsonObject, schema: JsonObject, path: str) -> Iterator[Finding]:
    fields = schema["properties"]
    for key in value.repeated if isinstance(value, ParsedObject) else ():
        yield finding("policy_duplicate_key", path + pointer(key), "this key is given more than once")
    for key in value:
        if key not in fields:
            message = f"the fields here are {', '.join(fields)}"
            yield finding("policy_unknown_field", path + pointer(str(key)[:_NAME_SHOWN]), message)
    for key, field in fields.items():
        if key in value:
            yield from _check(value[key], field, f"{path}/{key}")
        elif key in schema["required"]:
            about = f" ({field['description']})" if "description" in field else ""
            yield finding("policy_missing_field", f"{path}/{key}", "missing" + about)


def _unmet(value: Any, schema: JsonObject) -> str | None:
    if "enum" in schema and value not in schema["enum"]:
        return "one of " + ", ".join(map(str, schema["enum"]))
    if "minimum" in schema and not schema["minimum"] <= value <= schema["maximum"]:
        return f"{schema['minimum']:,} to {schema['maximum']:,}"
    if "maxLength" in schema and not schema["minLength"] <= len(value) <= schema["maxLength"]:
        return f"{schema['minLength']} to {schema['maxLength']:,} characters"
    if "maxItems" in schema and len(value) > schema["maxItems"]:
        return f"at most {schema['maxItems']} items"
    if "minItems" in schema and len(value) < schema["minItems"]:
        return "at least one item"
    if "pattern" in schema and not re.search(schema["pattern"], value):
        if "examples" in schema:
            return "text such as " + " or ".join(map(json.dumps, schema["examples"]))
        return f"text matching {schema['pattern']}"
    return None
