"""A policy as the text of its file, laid out for a person to read and edit."""

import json
from typing import Any

from ctxpolicy.core.display import json_data
from ctxpolicy.policy.stored_shape import Document

_WIDTH = 120
_STEP = "  "


def policy_text(document: Document) -> str:
    return "\n".join(_lines("", json_data(document), "")) + "\n"


def _lines(label: str, value: Any, indent: str) -> list[str]:
    """One line if it fits. Otherwise each object or list inside starts a line, and plain values share theirs."""
    line = f"{indent}{label}{json.dumps(value)}"
    if len(line) < _WIDTH or not isinstance(value, dict | list):
        return [line]
    if isinstance(value, dict):
        brackets, members = "{}", [(f"{json.dumps(name)}: ", member) for name, member in value.items()]
    else:
        brackets, members = "[]", [("", member) for member in value]
    lines: list[str] = []
    follows_plain = False
    for name, member in members:
        written, is_plain = _lines(name, member, indent + _STEP), not isinstance(member, dict | list)
        if lines:
            lines[-1] += ","
        if is_plain and follows_plain and len(shared := f"{lines[-1]} {written[0].lstrip()}") < _WIDTH:
            lines[-1] = shared
        else:
            lines += written
        follows_plain = is_plain
    return [f"{indent}{label}{brackets[0]}", *lines, indent + brackets[1]]
