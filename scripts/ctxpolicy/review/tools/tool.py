"""A tool whose input is checked and whose answer is bounded, whatever a model sends."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ctxpolicy.core.credentials import masked
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.jsonvalue import JsonObject

MAX_CHARACTERS = 6000
TEXT: JsonObject = {"type": "string"}
INTEGER: JsonObject = {"type": "integer"}
_ERROR = "Error: "
_CUT = "\n[cut]"
_ERROR_CHARACTERS = 600


class Tool(NamedTuple):
    name: str
    description: str
    input_schema: JsonObject
    run: Callable[[Any], str]

    @property
    def definition(self) -> JsonObject:
        """As a request's `tools` lists it."""
        return {"name": self.name, "description": self.description, "input_schema": self.input_schema}


class Definition(NamedTuple):
    """A tool before it is given a log or a tree to work on."""

    name: str
    description: str
    fields: JsonObject
    required: Sequence[str] = ()

    @property
    def schema(self) -> JsonObject:
        required = {"required": list(self.required)} if self.required else {}
        return {"type": "object", "properties": self.fields, **required}

    def as_json(self) -> JsonObject:
        return {"name": self.name, "description": self.description, "input_schema": self.schema}


def by_name(*definitions: Definition) -> dict[str, Definition]:
    return {each.name: each for each in definitions}


def tool(definition: Definition, answer: Callable[..., str]) -> Tool:
    """`answer` takes the fields as keywords, and raises `CannotRun` with what the model should be told."""
    schema = definition.schema

    def run(given: Any) -> str:
        try:
            text = answer(**_checked(given, schema, "the input"))
        except CannotRun as error:
            text = _ERROR + masked(str(error))[:_ERROR_CHARACTERS]
        # JSON allows a lone surrogate, which could be neither sent nor printed.
        text = text.encode(errors="backslashreplace").decode()
        return text if len(text) <= MAX_CHARACTERS else text[: MAX_CHARACTERS - len(_CUT)] + _CUT

    return Tool(definition.name, definition.description, schema, run)


def is_error(answer: str) -> bool:
    return answer.startswith(_ERROR)


def compact(value: object) -> str:
    return masked(json.dumps(value, separators=(",", ":")))


def within(name: str, value: int, least: int, most: int) -> int:
    """Limits are told when they are passed, since in a schema they would cost tokens in every request."""
    if not least <= value <= most:
        raise CannotRun(f"{name} must be from {least} to {most}.")
    return value


def _checked(value: Any, schema: JsonObject, name: str) -> Any:
    """The value, without the fields that are null: a model often sends null for one that it leaves out."""
    if "enum" in schema and value not in schema["enum"]:
        raise CannotRun(f"{name} must be one of {', '.join(schema['enum'])}.")
    kinds = {"object": dict, "array": list, "string": str, "integer": int}
    if "type" in schema and type(value) is not kinds[schema["type"]]:
        raise CannotRun(f"{name} must be of type {schema['type']}.")
    if "items" in schema:
        return [_checked(item, schema["items"], f"each of {name}") for item in value]
    if "properties" not in schema:
        return value
    fields, given = schema["properties"], {key: item for key, item in value.items() if item is not None}
    if given.keys() - fields.keys():
        raise CannotRun(f"{name} takes only {', '.join(fields)}.")
    if missing := [key for key in schema.get("required", ()) if key not in given]:
        raise CannotRun(f"{name} needs {', '.join(missing)}.")
    return {key: _checked(item, fields[key], key) for key, item in given.items()}
