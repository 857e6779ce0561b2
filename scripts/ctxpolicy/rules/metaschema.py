"""What JSON Schema 2020-12 takes as the value of each keyword. The API holds every tool's schema to it."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ctxpolicy.core.findings import Changes, Edit, Fix, finding
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.rules.fixes import removing, setting
from ctxpolicy.rules.schema_walk import LISTED, NAMED, SINGLE
from ctxpolicy.rules.subject import UNRESOLVED, Findings

_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_TYPE_SPELLINGS = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array"}
_TYPE_SPELLINGS |= {"dict": "object"} | {name: name for name in _TYPES}
_ANCHOR = re.compile(r"[A-Za-z_][-A-Za-z0-9._]*")

Test = Callable[[Any], object]


class _Wanted(NamedTuple):
    description: str
    test: Test


def _all(values: Any, test: Test) -> bool:
    return all(value is UNRESOLVED or test(value) for value in values)


def _is_schema(value: object) -> bool:
    return isinstance(value, dict | bool)


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _is_names(value: object) -> bool:
    if not isinstance(value, list):
        return False
    known = [name for name in value if name is not UNRESOLVED]
    return all(isinstance(name, str) for name in known) and len(set(known)) == len(known)


def _is_type(value: Any) -> bool:
    return value in _TYPES or (bool(value) and _is_names(value) and _all(value, _TYPES.__contains__))


def _map_of(test: Test) -> Test:
    return lambda value: isinstance(value, dict) and _all(value.values(), test)


_GROUPS: dict[tuple[str, ...], _Wanted] = {
    ("type",): _Wanted(f"one or more of {', '.join(_TYPES)}", _is_type),
    ("required",): _Wanted("a list of distinct names, on the object that has the properties", _is_names),
    ("enum", "examples"): _Wanted("a list", lambda value: isinstance(value, list)),
    SINGLE: _Wanted("one schema", _is_schema),
    NAMED: _Wanted("an object with a schema for each name", _map_of(_is_schema)),
    LISTED: _Wanted("a list of one or more schemas", lambda v: isinstance(v, list) and v and _all(v, _is_schema)),
    ("dependentRequired",): _Wanted("an object of lists of names", _map_of(_is_names)),
    ("dependencies",): _Wanted("an object of schemas or names", _map_of(lambda v: _is_schema(v) or _is_names(v))),
    ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"): _Wanted("a number", _is_number),
    ("multipleOf",): _Wanted("a number above 0", lambda value: _is_number(value) and value > 0),
    tuple(end + what for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")): _Wanted(
        "a whole number, 0 or more", lambda value: _is_number(value) and value >= 0 and value % 1 == 0
    ),
    ("uniqueItems", "deprecated", "readOnly", "writeOnly"): _Wanted("true or false", lambda v: isinstance(v, bool)),
    (
        *("title", "description", "format", "pattern", "contentEncoding", "contentMediaType"),
        *("$schema", "$ref", "$dynamicRef", "$comment"),
    ): _Wanted("a string", lambda value: isinstance(value, str)),
    ("$id",): _Wanted("a URI with no fragment", lambda value: isinstance(value, str) and "#" not in value[:-1]),
    ("$anchor", "$dynamicAnchor"): _Wanted("a plain name", lambda v: isinstance(v, str) and _ANCHOR.fullmatch(v)),
}
_WANTED = {key: wanted for keys, wanted in _GROUPS.items() for key in keys}
KEYWORDS = frozenset({*_WANTED, "const", "default", "additionalItems", "$vocabulary"})


def faults(code: str, path: str, node: JsonObject, is_root: bool) -> Findings:
    """Those of one schema, without the schemas inside it."""
    for key, value in node.items():
        # The SDK's type for a tool lets these two be null at the top.
        excused = value is UNRESOLVED or (is_root and value is None and key in ("properties", "required"))
        if key in _WANTED and not excused and not _WANTED[key].test(value):
            message = f"In JSON Schema 2020-12, `{key}` must be {_WANTED[key].description}."
            yield finding(code, f"{path}/{key}", message, _repair(path, node, key))


def _repair(path: str, node: JsonObject, key: str) -> Fix | None:
    """Only where the meaning is evident, as in the spellings of older drafts and of other languages."""
    value, place = node[key], f"{path}/{key}"
    if key == "type":
        name = _TYPE_SPELLINGS.get(value.lower()) if isinstance(value, str) else None
        return setting(place, name, f"write the type as {name}", Changes.PROMPT) if name else None
    if value is None or (value is False and key in ("required", "exclusiveMinimum", "exclusiveMaximum")):
        return removing(place, Changes.PROMPT)
    if key == "required" and isinstance(value, list) and all(isinstance(name, str) for name in value):
        return setting(place, list(dict.fromkeys(value)), "name each property once", Changes.PROMPT)
    if key == "properties" and value == []:
        return setting(place, {}, "make it an empty object", Changes.PROMPT)
    bound = key.removeprefix("exclusive").lower()
    if key.startswith("exclusive") and value is True and _is_number(node.get(bound)):
        edits = (Edit("replace", place, node[bound]), Edit("remove", f"{path}/{bound}"))
        return Fix(f"give {key} the bound itself", edits, Changes.PROMPT)
    return None
