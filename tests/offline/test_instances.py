import datetime
import decimal
import enum
import json
import uuid
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator, FormatChecker, validators
from pydantic import AnyUrl, BaseModel, Field

from ctxpolicy.offline.instances import NoInstance, instance_of
from tests.standin import StandIn

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def holding(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


SCHEMAS = {
    "anything": {},
    "enum": {"type": "string", "enum": [None, "b"]},
    "const": {"const": {"a": [1]}},
    "null first": {"type": ["null", "boolean"]},
    "open interval": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
    "negative": {"type": "integer", "exclusiveMaximum": -7},
    "multiple": {"type": "integer", "minimum": 101, "multipleOf": 25},
    "fraction": {"type": "number", "minimum": 0.3, "maximum": 0.6, "multipleOf": 0.25},
    "long": TEXT | {"minLength": 300},
    "short": TEXT | {"maxLength": 2},
    "several": {"type": "array", "items": WHOLE, "minItems": 5, "maxItems": 5},
    "no items": {"type": "array", "items": WHOLE, "maxItems": 0},
    "unique": {"type": "array", "items": holding(name=TEXT), "minItems": 3, "uniqueItems": True},
    "contains": {"type": "array", "items": WHOLE, "contains": {"minimum": 50}},
    "map": {"type": "object", "additionalProperties": WHOLE, "minProperties": 2},
    "undeclared": {"type": "object", "required": ["a"]},
    "dependent": {"properties": {"a": TEXT, "b": TEXT}, "required": ["a"], "dependentRequired": {"a": ["b"]}},
    "allOf": {"allOf": [{"properties": {"a": WHOLE}, "required": ["a"]}, {"properties": {"a": {"minimum": 900}}}]},
    "overlapping oneOf": {"oneOf": [WHOLE, {"type": "integer", "maximum": 5}]},
    "not": TEXT | {"enum": ["a", "b"], "not": {"const": "a"}},
    "escaped reference": {"$defs": {"a/b c": WHOLE}, "$ref": "#/$defs/a~1b%20c"},
    "recursion by the root": holding(children={"type": "array", "items": {"$ref": "#"}}),
    "recursive branch first": {
        "$defs": {"sum": {"anyOf": [holding(left={"$ref": "#/$defs/sum"}, right={"$ref": "#/$defs/sum"}), WHOLE]}},
        "$ref": "#/$defs/sum",
    },
    "pattern and length": TEXT | {"pattern": "^[a-z]+$", "minLength": 100, "maxLength": 100},
    "start and end": TEXT | {"allOf": [{"pattern": "^x-.*"}, {"pattern": ".*!$"}]},
    # Written after the manner of zod's converters.
    "zod": {"$schema": "http://json-schema.org/draft-07/schema#"}
    | holding(
        id=TEXT | {"format": "uuid", "pattern": "^([0-9a-f]{8}-[0-9a-f]{4}-[1-8][0-9a-f]{3}-[89ab][0-9a-f-]{16})$"},
        count=WHOLE | {"minimum": -9007199254740991, "maximum": 9007199254740991},
        same={"$ref": "#/properties/count"},
        pair={"type": "array", "items": [TEXT, WHOLE], "minItems": 2, "maxItems": 2},
        maybe={"anyOf": [{"not": {}}, TEXT]},
        record={"type": "object", "propertyNames": TEXT, "additionalProperties": WHOLE},
    ),
    **{name: TEXT | {"format": name} for name in ("date", "email", "ipv4", "ipv6", "uuid")},
    **{
        pattern: TEXT | {"pattern": pattern}
        for pattern in (
            r"^[A-Z]{3}-\d{4}$",
            r"^(?:red|green)(,\s?\w+)*$",
            r"^#[0-9a-fA-F]{6}$",
            r"^\+?[1-9]\d{1,14}$",
            r"^[^@\s]+@[^@\s]+\.[a-z]{2,}$",
            r"^(?!x)[\u4e00-\u9fff]+\.$",
        )
    },
}


@pytest.mark.parametrize("schema", SCHEMAS.values(), ids=SCHEMAS)
def test_the_value_is_valid(schema):
    validator = validators.validator_for(schema, Draft202012Validator)
    validator.check_schema(schema)
    validator(schema, format_checker=FormatChecker()).validate(instance_of(schema, "7"))


class Colour(enum.Enum):
    RED = "red"


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(ge=2, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]


class Node(BaseModel):
    parent: "Node | None"
    children: list["Node"]


class Order(BaseModel):
    id: uuid.UUID
    placed: datetime.datetime
    day: datetime.date
    hour: datetime.time
    wait: datetime.timedelta
    link: AnyUrl
    price: decimal.Decimal = Field(gt=0)
    code: str = Field(pattern=r"^[A-Z]{2}\d+$", min_length=6)
    word: str = Field(pattern=r"^\p{L}+$")
    colour: Colour
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    tree: Node
    tags: set[str] = Field(min_length=3)
    point: tuple[float, str]
    scores: dict[str, float]


def test_pydantic_accepts_the_value_for_its_own_schema():
    order = Order.model_validate_json(json.dumps(instance_of(Order.model_json_schema(), "7")))
    assert len(order.tags) == 3


def test_nothing_optional_is_switched_on():
    schema = {"properties": {"force": {"type": "boolean"}, "path": TEXT}, "required": ["force"]}
    assert instance_of(schema, "7") == {"force": False}


def doubling(levels):
    refs = [{"$ref": f"#/$defs/{level}"} for level in range(levels + 1)]
    defs = {str(level): holding(a=refs[level + 1], b=refs[level + 1]) for level in range(levels)}
    return refs[0] | {"$defs": defs | {str(levels): TEXT}}


@pytest.mark.parametrize(
    "schema",
    [
        WHOLE | {"minimum": 5, "maximum": 4},
        holding(me={"$ref": "#"}),
        {"$ref": "#/$defs/missing"},
        {"type": "array", "minItems": 10**9},
        TEXT | {"minLength": 10**12},
        WHOLE | {"multipleOf": 0},
        {"type": 5},
        doubling(40),
    ],
)
def test_an_impossible_damaged_or_huge_schema_is_given_up(schema):
    with pytest.raises(NoInstance):
        instance_of(schema, "7")


def test_a_reference_to_a_url_is_not_fetched(monkeypatch):
    with StandIn() as api:
        asked = []
        monkeypatch.setattr(api, "_models", lambda: asked.append(True) or [])
        with pytest.raises(NoInstance):
            instance_of(TEXT | {"not": {"$ref": f"{api.url}/v1/models"}}, "7")
    assert asked == []
