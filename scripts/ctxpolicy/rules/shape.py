"""Does the request have the shape of the SDK's types? They come from `knowledge/requests/`, not from the SDK.

A type there maps each JSON kind that it takes to true, to the values allowed, or to the type of its items. An
`object` names a shape, or is a union with a `tag` field and `variants`. An empty type takes anything.
"""

from functools import cache
from typing import Any

from ctxpolicy.core.findings import Changes, Edit, Finding, Fix, finding
from ctxpolicy.core.jsonvalue import JsonObject, pointer
from ctxpolicy.core.packet import packet_json
from ctxpolicy.rules.fixes import removing
from ctxpolicy.rules.subject import UNRESOLVED, Findings, Subject, quoted

JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", type(None): "null"}
_CHOICES_SHOWN = 8


@cache
def _vocabulary(group: str) -> tuple[frozenset[str], frozenset[str]]:
    """Every field name and every tag that some shape has."""
    shapes = packet_json(f"knowledge/requests/{group}-shapes.json").values()
    literals = (shape["fields"].get("type", {}).get("string") for shape in shapes)
    tags = frozenset(tag for literal in literals if isinstance(literal, list) for tag in literal)
    return frozenset(name for shape in shapes for name in shape["fields"]), tags


class ShapeCheck:
    def __init__(self, subject: Subject, group: str) -> None:
        self.subject, self.group = subject, group
        self.shapes = packet_json(f"knowledge/requests/{group}-shapes.json")
        self.names = packet_json("knowledge/requests/names.json")
        self.found: list[Finding] = []

    def fields(self, value: JsonObject, name: str, path: str, excused: tuple[str, ...] = ()) -> None:
        shape = self.shapes[name]
        fields = shape["fields"]
        for key in shape["required"]:
            if key not in value and key not in excused:
                self.found.append(finding("field_missing", f"{path}/{key}", f"`{key}` is required here."))
        for key, item in value.items():
            if key in fields:
                self.value(item, fields[key], f"{path}/{key}", key in shape["required"])
            elif not shape.get("open"):
                self._unknown_field(value, key, fields, path)

    def value(self, value: Any, wanted: JsonObject, path: str, required: bool = True) -> None:
        if not wanted or value is UNRESOLVED:
            return
        kind = "object" if isinstance(value, dict) else JSON_TYPES.get(type(value), "")
        if kind == "object" and "map" in wanted:
            for key, item in value.items() if wanted["map"] else ():
                self.value(item, wanted["map"], path + pointer(key))
        elif kind not in wanted:
            self._wrong_kind(value, kind, wanted, path, required)
        elif kind == "object":
            self._object(value, wanted["object"], path)
        elif kind == "array":
            start = self.subject.judged.messages if path == "/messages" else 0
            for index in range(start, len(value)):
                self.value(value[index], wanted["array"], f"{path}/{index}")
        elif wanted[kind] is not True and value not in wanted[kind]:
            self._wrong_choice(value, wanted[kind], path)

    def _object(self, value: JsonObject, wanted: str | JsonObject, path: str) -> None:
        if isinstance(wanted, str):
            return self.fields(value, wanted, path)
        key, variants = wanted["tag"], wanted["variants"]
        tag = value.get(key)
        if isinstance(tag, str) and tag in variants:
            self.fields(value, variants[tag], path)
        elif tag is None and "untagged" in wanted:
            self.fields(value, wanted["untagged"], path)
        elif tag is None:
            self.found.append(finding("field_missing", f"{path}/{key}", f"`{key}` is required here."))
        elif tag is not UNRESOLVED:
            self._wrong_choice(tag, list(variants), f"{path}/{key}", is_tag=key == "type")
        return None

    def _wrong_kind(self, value: Any, kind: str, wanted: JsonObject, path: str, required: bool) -> None:
        whole = kind == "number" and value.is_integer()
        if (kind == "integer" and "number" in wanted) or (whole and "integer" in wanted):
            return
        message = f"Expected {' or '.join('object' if name == 'map' else name for name in wanted)}, not {kind}."
        fix = removing(path, Changes.NOTHING) if value is None and not required else None
        self.found.append(finding("field_wrong_type", path, message, fix))

    def _wrong_choice(self, value: Any, choices: list[Any], path: str, is_tag: bool = False) -> None:
        listed = ", ".join(map(str, choices[:_CHOICES_SHOWN])) + (", ..." if len(choices) > _CHOICES_SHOWN else "")
        message = f"{quoted(value) if isinstance(value, str) else 'This value'} is not one of {listed}."
        steps = [step for step in path.split("/") if not step.isdigit()]
        if is_tag:
            # A type that the SDK has never heard of may simply be newer than it.
            grows = steps[-2] in self.names["growing_unions"] and isinstance(value, str) and bool(value)
            is_new = grows and value not in _vocabulary(self.group)[1] and value not in self.names["foreign_types"]
        else:
            is_new = steps[-1] in self.names["growing_values"] or (steps[-1] == "name" and steps[1] == "messages")
        if is_new:
            self.found.append(finding("value_unknown", path, message))
        else:
            self.found.append(finding("value_not_allowed", path, message, severity=self.subject.unless_unknown_beta))

    def _unknown_field(self, holder: JsonObject, key: str, fields: JsonObject, path: str) -> None:
        place, renamed = path + pointer(key[:64]), self.names["renamed_fields"].get(key)
        if key not in _vocabulary(self.group)[0] and key not in self.names["foreign_fields"] and not renamed:
            self.found.append(finding("field_unknown", place, f"{quoted(key)} is not a field that the facts know."))
            return
        says_nothing = holder[key] is None or key in self.names["reply_only_fields"]
        fix = removing(place, Changes.NOTHING if says_nothing else Changes.UNKNOWN)
        if renamed in fields and renamed not in holder and type(holder[key]) is not str:
            changes = Changes.CACHING if renamed == "cache_control" else Changes.NOTHING
            fix = Fix(f"rename {key} to {renamed}", (Edit("rename", place, renamed),), changes)
        message = f"{quoted(key)} is not allowed here."
        self.found.append(finding("field_not_allowed", place, message, fix, self.subject.unless_unknown_beta))


def request_shape(subject: Subject) -> Findings:
    request, exchange = subject.request, subject.exchange
    if subject.judged.static:
        request = {key: value for key, value in request.items() if key not in ("tools", "system")}
    # Where the URL names the model, the same body also serves to count tokens.
    in_url = bool(subject.platform.get("body_versions"))
    root = "count_tokens" if exchange.endpoint == "count_tokens" and not in_url else "messages"
    needs_no_limit = exchange.endpoint == "count_tokens" or exchange.converse is not None
    excused = {"model": in_url or exchange.model, "max_tokens": needs_no_limit}
    check = ShapeCheck(subject, "messages")
    check.fields(request, root, "", tuple(filter(excused.get, excused)))
    yield from check.found


RULES = (request_shape,)
