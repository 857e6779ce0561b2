"""Edits made on a copy. Requests share their parts with each other, so none is ever changed in place."""

from collections.abc import Iterable
from typing import Any

from ctxpolicy.core.findings import Edit
from ctxpolicy.core.jsonvalue import JsonObject, pointer_steps

# By id, the containers that one patch has copied and may change. Holding them keeps their ids from being reused.
_Copies = dict[int, Any]


def patched(request: JsonObject, edits: Iterable[Edit]) -> JsonObject:
    """A new request that shares every part that no edit touches. An edit whose path leads nowhere is skipped."""
    request = dict(request)
    copies: _Copies = {}
    for edit in edits:
        *way, last = pointer_steps(edit.path)
        holder: Any = request
        for step in way:
            holder = _entered(holder, step, edit, copies)
        if isinstance(holder, dict):
            _edit_object(holder, last, edit)
        elif isinstance(holder, list) and last.isdecimal():
            _edit_list(holder, int(last), edit)
    return request


def _entered(holder: Any, step: str, edit: Edit, copies: _Copies) -> Any:
    """The container at this step, copied the first time that an edit passes through it. None if there is none."""
    key: str | int = step
    if isinstance(holder, dict):
        child = {} if edit.op == "add" and holder.get(step) is None else holder.get(step)
    elif isinstance(holder, list) and step.isdecimal() and int(step) < len(holder):
        key, child = int(step), holder[int(step)]
    else:
        return None
    if not isinstance(child, dict | list):
        return None
    if id(child) not in copies:
        child = holder[key] = child.copy()
        copies[id(child)] = child
    return child


def _edit_object(holder: JsonObject, key: str, edit: Edit) -> None:
    if edit.op == "rename":
        renamed = {edit.value if name == key else name: value for name, value in holder.items()}
        holder.clear()
        holder.update(renamed)
    elif edit.op == "remove":
        holder.pop(key, None)
    else:
        holder[key] = edit.value


def _edit_list(items: list[Any], index: int, edit: Edit) -> None:
    if edit.op == "add":
        items.insert(index, edit.value)
    elif index < len(items):
        items[index : index + 1] = [edit.value] if edit.op == "replace" else []
