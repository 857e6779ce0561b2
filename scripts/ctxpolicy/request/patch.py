"""Edits made on a copy. Requests share their parts with each other, so none is ever changed in place."""

from collections.abc import Iterable
from typing import Any

from ctxpolicy.core.findings import Edit
from ctxpolicy.core.jsonvalue import JsonObject, pointer_steps


def patched(request: JsonObject, edits: Iterable[Edit]) -> JsonObject:
    """A new request that shares every part that no edit touches. An edit whose path leads nowhere is skipped."""
    request = dict(request)
    for edit in edits:
        request = _edited(request, pointer_steps(edit.path), edit)
    return request


def _edited(holder: Any, steps: list[str], edit: Edit) -> Any:
    step, *rest = steps
    if isinstance(holder, list) and step.isdigit():
        return _edited_list(holder, int(step), rest, edit)
    return _edited_object(holder, step, rest, edit) if isinstance(holder, dict) else holder


def _edited_object(holder: JsonObject, key: str, rest: list[str], edit: Edit) -> JsonObject:
    if rest and edit.op == "add" and holder.get(key) is None:
        return holder | {key: _edited({}, rest, edit)}
    if rest:
        return holder | {key: _edited(holder[key], rest, edit)} if key in holder else holder
    if edit.op == "rename":
        return {edit.value if name == key else name: value for name, value in holder.items()}
    if edit.op == "remove":
        return {name: value for name, value in holder.items() if name != key}
    return holder | {key: edit.value}


def _edited_list(items: list[Any], index: int, rest: list[str], edit: Edit) -> list[Any]:
    edited = list(items)
    if edit.op == "add" and not rest:
        edited.insert(index, edit.value)
    elif index >= len(items):
        return items
    elif rest:
        edited[index] = _edited(items[index], rest, edit)
    elif edit.op == "replace":
        edited[index] = edit.value
    else:
        del edited[index]
    return edited
