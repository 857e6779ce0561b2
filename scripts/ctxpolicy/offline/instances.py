"""A small value that is valid for a JSON Schema: candidates are proposed here, and jsonschema judges them."""

import math
import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, islice
from typing import Any
from urllib.parse import unquote

from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_list, as_object, as_text, pointer_steps
from ctxpolicy.offline.patterns import LONGEST, text_for

# A schema can be built so that the search has no end.
_STEPS = 20_000
_MOST_ITEMS = 2000
_STRETCHES = 64
# Hosts and addresses are reserved ones, which lead nowhere.
_FORMATS = {
    "date-time": "2025-01-01T00:00:00Z",
    "date": "2025-01-01",
    "time": "00:00:00Z",
    "duration": "P1D",
    "email": "placeholder@example.com",
    "hostname": "placeholder.invalid",
    "uri": "https://placeholder.invalid/",
    "url": "https://placeholder.invalid/",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    **dict.fromkeys(("uuid", "uuid4"), "00000000-0000-4000-8000-000000000000"),
}
_IMPLIED_TYPES = {
    "object": ("properties", "required"),
    "array": ("items", "prefixItems", "minItems"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")

# The references that lead to the value being made. To follow one of them again would never end.
_Open = frozenset[str]


class NoInstance(Exception):
    """The schema is damaged, allows no value, or asks for more than is tried here."""


def instance_of(schema: JsonObject, serial: str) -> Any:
    """Free strings hold `serial`. Optional properties are left out, since in a tool's input they switch things on."""
    try:
        return next(_Search(schema, serial).values(schema, frozenset()))
    # What jsonschema raises on a damaged schema is not defined, and a search that finds nothing stops its iteration.
    except Exception as error:
        raise NoInstance from error


class _Search:
    def __init__(self, root: JsonObject, serial: str) -> None:
        from jsonschema import Draft202012Validator, validators
        from referencing import Registry

        self._root, self._serial, self._steps = root, serial, 0
        # Without a registry of its own, jsonschema fetches whatever URL a reference names.
        self._validator = validators.validator_for(root, Draft202012Validator)(root, registry=Registry())

    def values(self, schema: Any, open_refs: _Open) -> Iterator[Any]:
        for flat, refs in self._flattened([schema], {}, open_refs, open_refs):
            for value in chain(self._candidates(flat, refs), as_list(flat.get("examples"))):
                self._step()
                if self._fits(value, schema):
                    yield value

    def _step(self) -> None:
        self._steps += 1
        if self._steps > _STEPS:
            raise NoInstance

    def _fits(self, value: Any, schema: Any) -> bool:
        try:
            return bool(self._validator.evolve(schema=schema).is_valid(value))
        except re.error:
            # A pattern in JavaScript's dialect, which cannot be checked here.
            return True

    def _flattened(
        self, pending: list[Any], flat: JsonObject, above: _Open, refs: _Open
    ) -> Iterator[tuple[JsonObject, _Open]]:
        """One schema without references and combinators for each way of choosing among the alternatives."""
        self._step()
        if not pending:
            yield flat, refs
            return
        schema, rest = dict(as_object(pending[0])), pending[1:]
        if ref := as_text(schema.pop("$ref", "")):
            if ref not in above:
                yield from self._flattened([self._resolved(ref), schema, *rest], flat, above, refs | {ref})
        elif parts := as_list(schema.pop("allOf", None)):
            yield from self._flattened([schema, *parts, *rest], flat, above, refs)
        elif options := as_list(schema.pop("anyOf", None) or schema.pop("oneOf", None)):
            for option in sorted(options, key=lambda option: as_object(option).get("type") == "null"):
                yield from self._flattened([schema, option, *rest], flat, above, refs)
        else:
            yield from self._flattened(rest, _both(flat, schema), above, refs)

    def _resolved(self, ref: str) -> Any:
        if not ref.startswith("#"):
            raise NoInstance
        target: Any = self._root
        for step in pointer_steps(unquote(ref)):
            target = target[int(step) if isinstance(target, list) else step]
        return target

    def _candidates(self, schema: JsonObject, refs: _Open) -> Iterator[Any]:
        if "const" in schema or "enum" in schema:
            yield from [schema["const"]] if "const" in schema else schema["enum"]
            return
        for kind in sorted(_types(schema), key=lambda kind: kind == "null"):
            if kind == "object":
                yield from self._objects(schema, refs)
            elif kind == "array":
                yield from self._arrays(schema, refs)
            elif kind == "string":
                yield from _strings(schema, self._serial)
            elif kind in ("integer", "number"):
                yield from _numbers(schema, whole=kind == "integer")
            else:
                yield from (False, True) if kind == "boolean" else (None,)

    def _objects(self, schema: JsonObject, refs: _Open) -> Iterator[JsonObject]:
        """The least first. The rest serve `minProperties`, `oneOf` and `uniqueItems`."""
        properties, others = as_object(schema.get("properties")), schema.get("additionalProperties", True)
        required = as_list(schema.get("required"))
        choices = {name: self.values(properties.get(name, others), refs) for name in required}
        made = {name: value for name, values in choices.items() for value in islice(values, 1)}
        if len(made) < len(choices):
            return
        yield made
        free_names = self.values({"allOf": [{"type": "string"}, schema.get("propertyNames", True)]}, refs)
        grown = made
        for name in chain(properties, islice(free_names, as_count(schema.get("minProperties")))):
            if name not in grown:
                for value in islice(self.values(properties.get(name, others), refs), 1):
                    yield (grown := {**grown, name: value})
        for name, values in choices.items():
            yield from ({**made, name: value} for value in islice(values, _STRETCHES))

    def _arrays(self, schema: JsonObject, refs: _Open) -> Iterator[list[Any]]:
        """With an item where one is allowed, so that the program's loop over it runs."""
        items = schema.get("items", True)
        leading = as_list(schema.get("prefixItems") or items)
        rest = schema.get("additionalItems", True) if isinstance(items, list) else items
        length = min(max(as_count(schema.get("minItems")), len(leading), 1), _MOST_ITEMS)
        made = [value for each in leading for value in islice(self.values(each, refs), 1)]
        if "contains" in schema:
            made += islice(self.values({"allOf": [rest, schema["contains"]]}, refs), 1)
        if len(made) < length:
            further = self.values(rest, refs)
            if schema.get("uniqueItems"):
                made.extend(islice((value for value in further if value not in made), length - len(made)))
            else:
                made += list(islice(further, 1)) * (length - len(made))
        yield made
        yield []


def _types(schema: JsonObject) -> list[str]:
    if "type" in schema:
        return [schema["type"]] if isinstance(schema["type"], str) else as_list(schema["type"])
    implied = [kind for kind, keywords in _IMPLIED_TYPES.items() if not schema.keys().isdisjoint(keywords)]
    return implied or ["string", "integer", "null"]


def _both(first: JsonObject, second: JsonObject) -> JsonObject:
    both = first | second
    for keyword in first.keys() & second.keys():
        one, other = first[keyword], second[keyword]
        if keyword == "properties":
            both[keyword] = one | other | {name: {"allOf": [one[name], other[name]]} for name in one.keys() & other}
        elif keyword == "required":
            both[keyword] = one + other
        elif keyword == "items" and isinstance(one, dict):
            both[keyword] = {"allOf": [one, other]}
        elif keyword == "pattern":
            # Right where one says how the string starts and the other how it ends, as zod writes them.
            both[keyword] = f"(?:{one})(?:{other})" if one != other else one
        elif keyword in _LOWER_BOUNDS:
            both[keyword] = max(one, other)
        elif keyword in _UPPER_BOUNDS:
            both[keyword] = min(one, other)
    return both


def _strings(schema: JsonObject, serial: str) -> Iterator[str]:
    least, most = min(as_count(schema.get("minLength")), LONGEST), as_count(schema.get("maxLength", LONGEST))
    if sample := _FORMATS.get(as_text(schema.get("format"))):
        yield sample
    if pattern := as_text(schema.get("pattern")):
        for stretch in (1, 0, least, *range(2, _STRETCHES)):
            yield (text := text_for(pattern, stretch))
            yield from (text.ljust(least, "a"), text.rjust(least, "a"))
        return
    for variant in range(_STRETCHES):
        text = f"placeholder-{serial}{f'-{variant}' if variant else ''}".ljust(least, "x")
        # The end is what differs.
        yield text[max(len(text) - most, 0) :]


def _numbers(schema: JsonObject, whole: bool) -> Iterator[float]:
    """From 1 outwards, or from the bound that is nearest to it."""
    lows = [Fraction(str(schema[name])) for name in ("minimum", "exclusiveMinimum") if name in schema]
    highs = [Fraction(str(schema[name])) for name in ("maximum", "exclusiveMaximum") if name in schema]
    step = Fraction(str(schema.get("multipleOf", 1)))
    if whole:
        step = Fraction(step.numerator)
    nearest = math.ceil(min([max([Fraction(1), *lows]), *highs]) / step)
    for distance in range(_STRETCHES):
        for multiple in dict.fromkeys((nearest + distance, nearest - distance)):
            value = multiple * step
            yield int(value) if value.denominator == 1 else float(value)
    if lows and highs:
        yield float((max(lows) + min(highs)) / 2)
