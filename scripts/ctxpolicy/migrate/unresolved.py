"""The parts of a call on which a change of model can turn, and which the source does not show."""

from collections.abc import Iterator
from typing import Any

from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.migrate.calls import Call
from ctxpolicy.rewriting.syntax import Spot
from ctxpolicy.rules.subject import UNRESOLVED

_DECISIVE = (
    *("model", "max_tokens", "messages", "thinking", "tools", "tool_choice", "output_config", "betas"),
    *("temperature", "top_p", "top_k", "context_management", "speed", "inference_geo", "extra_headers"),
)
# The members that choose a feature, as opposed to those that hold text or a schema.
_DECISIVE_MEMBERS = ("type", "role", "effort", "budget_tokens", "edits", "anthropic-beta")


def unresolved_settings(call: Call, request: JsonObject) -> Iterator[tuple[Spot, Finding]]:
    """`request` is the call's own, or what the repairs make of it."""
    open_objects = call.evaluation.open
    arguments = request | {"extra_headers": call.arguments.get("extra_headers")}
    for name in _DECISIVE:
        path = f"/{name}"
        if name in arguments and _is_unresolved(arguments[name], path, call):
            yield call.spot_of(path), finding("value_unresolved", path, f"`{name}` is only known at run time.")
    if spread := open_objects.get(""):
        yield spread.spot, finding("value_unresolved", "", "Some arguments are only known at run time.")


def is_decisive(path: str) -> bool:
    """Whether the part at this pointer is, or holds, something that a change of model can turn on."""
    name, *inside = path.removeprefix("/extra_body").removeprefix("/").split("/")
    return not name or (name in _DECISIVE and all(each.isdigit() or each in _DECISIVE_MEMBERS for each in inside))


def _is_unresolved(value: Any, path: str, call: Call) -> bool:
    if isinstance(value, list):
        return any(_is_unresolved(item, f"{path}/{index}", call) for index, item in enumerate(value))
    if isinstance(value, dict):
        members = (_is_unresolved(value.get(key), f"{path}/{key}", call) for key in _DECISIVE_MEMBERS)
        return path in call.evaluation.open or any(members)
    return value is UNRESOLVED
