"""Derives `knowledge/requests/*-shapes.json` from the SDK's types, so that `lint` never imports the SDK.

Refresh with `scripts/check.sh --python -m tools.sdk_shapes`. `rules/shape.py` describes the notation.
"""

import json
import types
import typing
from collections import abc
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Any

from typing_extensions import get_type_hints, is_typeddict

from ctxpolicy.core.files import write_atomic
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import ROOT

ROOTS = {
    "messages": {
        "messages": "message_create_params.MessageCreateParamsBase",
        "count_tokens": "message_count_tokens_params.MessageCountTokensParams",
    },
    "agents": {
        "agent_create": "agent_create_params.AgentCreateParams",
        "agent_update": "agent_update_params.AgentUpdateParams",
        "session_create": "session_create_params.SessionCreateParams",
        "session_update": "session_update_params.SessionUpdateParams",
        "event_send": "sessions.event_send_params.EventSendParams",
        "deployment_create": "deployment_create_params.DeploymentCreateParams",
        "deployment_update": "deployment_update_params.DeploymentUpdateParams",
        "memory_store_create": "memory_store_create_params.MemoryStoreCreateParams",
        "memory_create": "memory_stores.memory_create_params.MemoryCreateParams",
        "memory_list": "memory_stores.memory_list_params.MemoryListParams",
    },
}
# What the API takes on some version or platform and the SDK's own types leave out.
_EVERYWHERE = {
    "output_format": {"object": "JSONOutputFormat", "null": True},
    "anthropic_version": {"string": True},
    "anthropic_beta": {"array": {"string": True}},
}
UNTYPED_FIELDS = {
    "count_tokens": _EVERYWHERE,
    "messages": {
        **_EVERYWHERE,
        "stream": {"boolean": True},
        "temperature": {"number": True},
        "top_p": {"number": True},
        "top_k": {"integer": True},
    },
}
SCALARS = {str: "string", datetime: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
WRAPPERS = (typing.Required, typing.NotRequired, typing.Annotated)
ANY: JsonObject = {}


class Deriver:
    def __init__(self) -> None:
        self.objects: dict[str, JsonObject] = {}
        self.names: dict[type, str] = {}

    def object_name(self, cls: type, name: str | None = None) -> str:
        """Derives the shape of a typed dictionary, once."""
        if cls not in self.names:
            name = name or cls.__name__.removeprefix("Beta").removeprefix("ManagedAgents").removesuffix("Param")
            while name in self.objects:
                name += "_"
            self.names[cls] = name
            shape = self.objects[name] = {}
            hints = get_type_hints(cls, include_extras=True)
            shape["required"] = sorted(key for key, hint in hints.items() if _is_required(hint))
            shape["fields"] = {key: self.shape_of(hint) for key, hint in sorted(hints.items())}
            if getattr(cls, "__extra_items__", None) is object:
                shape["open"] = True
        return self.names[cls]

    def shape_of(self, hint: Any) -> JsonObject:
        derived: JsonObject = {}
        objects = []
        for member in _members(hint):
            origin, arguments = typing.get_origin(member), typing.get_args(member)
            if member in (object, Any):
                return ANY
            if member in SCALARS:
                derived[SCALARS[member]] = True
            elif origin is typing.Literal:
                for value in arguments:
                    kind = SCALARS[type(value)]
                    if derived.get(kind) is not True:
                        derived[kind] = [*derived.get(kind, []), value]
            elif is_typeddict(member):
                objects.append(self.object_name(member))
            elif origin in (dict, abc.Mapping):
                derived["map"] = self.shape_of(arguments[1])
            elif origin in (list, abc.Iterable, abc.Sequence) or getattr(origin, "__name__", "") == "SequenceNotStr":
                derived["array"] = self.shape_of(arguments[0])
            # What is left has no JSON form: files, and the response models that the SDK converts.
        if objects and "map" not in derived:
            derived["object"] = objects[0] if len(objects) == 1 else self.tagged(objects)
        return derived

    def tagged(self, names: list[str]) -> JsonObject:
        """A union of objects, told apart by the field that is a literal in each."""
        tag = next(key for key in ("type", "role") if all(key in self.objects[name]["fields"] for name in names))
        union: JsonObject = {"tag": tag, "variants": {}}
        for name in names:
            union["variants"] |= dict.fromkeys(self.objects[name]["fields"][tag]["string"], name)
            if tag not in self.objects[name]["required"]:
                union["untagged"] = name
        return union


def _is_required(hint: Any) -> bool:
    origin = typing.get_origin(hint)
    return origin is typing.Required or (origin is typing.Annotated and _is_required(typing.get_args(hint)[0]))


def _members(hint: Any) -> abc.Iterator[Any]:
    origin = typing.get_origin(hint)
    if origin in WRAPPERS:
        yield from _members(typing.get_args(hint)[0])
    elif origin in (typing.Union, types.UnionType):
        for member in typing.get_args(hint):
            yield from _members(member)
    elif hasattr(hint, "__value__"):
        yield from _members(hint.__value__)
    else:
        yield hint


def derive(group: str) -> str:
    deriver = Deriver()
    for name, place in ROOTS[group].items():
        module, _, cls = place.rpartition(".")
        deriver.object_name(getattr(import_module(f"anthropic.types.beta.{module}"), cls), name)
        deriver.objects[name]["fields"] |= UNTYPED_FIELDS.get(name, {})
    lines = (f"  {json.dumps(name)}: {json.dumps(shape)}" for name, shape in sorted(deriver.objects.items()))
    return "{\n" + ",\n".join(lines) + "\n}\n"


def path_of(group: str) -> Path:
    return ROOT / "knowledge" / "requests" / f"{group}-shapes.json"


if __name__ == "__main__":
    for group in ROOTS:
        write_atomic(path_of(group), derive(group))
