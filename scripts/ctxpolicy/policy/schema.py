"""The policy's JSON Schema, derived from the types in `stored_shape` and `shape`."""

from functools import cache
from typing import Annotated, Any, Literal, NotRequired, get_args, get_origin, is_typeddict

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy.shape import Policy
from ctxpolicy.policy.stored_shape import FORMAT, StoredPolicy
from ctxpolicy.rules.shape import JSON_TYPES

MAX_ITEMS = 200
SHAPES = {1: Policy, FORMAT: StoredPolicy}


@cache
def policy_schema(version: int = FORMAT) -> JsonObject:
    """The result is shared, so callers must not change it."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"Context policy, format {version}",
        **schema_of(SHAPES[version]),
    }


def schema_of(shape: Any) -> JsonObject:
    origin, arguments = get_origin(shape), get_args(shape)
    if origin is NotRequired:
        return schema_of(arguments[0])
    if origin is Annotated:
        schema = schema_of(arguments[0])
        for note in arguments[1:]:
            schema |= {"description": note} if isinstance(note, str) else note.keywords
        return schema
    if is_typeddict(shape):
        fields = {name: schema_of(field) for name, field in shape.__annotations__.items()}
        required = [name for name in fields if name in shape.__required_keys__]
        return {"type": "object", "properties": fields, "required": required, "additionalProperties": False}
    if origin is list:
        return {"type": "array", "items": schema_of(arguments[0]), "maxItems": MAX_ITEMS}
    if origin is Literal:
        return {"type": JSON_TYPES[type(arguments[0])], "enum": list(arguments)}
    if arguments:
        return {"anyOf": [schema_of(argument) for argument in arguments]}
    return {"type": JSON_TYPES[shape]}
