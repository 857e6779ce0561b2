"""The audit and the plan, a part at a time."""

from functools import cached_property
from typing import Any

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy.stated import MISSING, value_at
from ctxpolicy.review.evidence import Evidence
from ctxpolicy.review.tools.tool import compact, within

_PAGE = 3500
_LONGEST_TEXT = 600
# They name people and folders, and no choice of policy turns on them.
_PRIVATE = ("user", "project", "title")
# A request that has no id of its own is named by its file and line.
_PLACES = ("file", "id", "request_id")


class AuditQuery:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    def answer(self, path: str = "", start: int = 0) -> str:
        pointer = "/" + path.strip().strip("/")
        if pointer == "/":
            return " ".join(self._document)
        value = value_at(self._document, pointer)
        if value is MISSING:
            while pointer and value is MISSING:
                pointer = pointer.rpartition("/")[0]
                value = value_at(self._document, pointer) if pointer else self._document
            raise CannotRun(f"no such part. {pointer or 'The audit'} has {_contents(value)}.")
        return _page(value, pointer, start) if value and isinstance(value, list | dict) else compact(value)

    @cached_property
    def _document(self) -> JsonObject:
        audit = _sendable(self._evidence.audit, _PRIVATE)
        # A problem's text may quote the log or name its path, so only the counts are given.
        audit["reading"] = {key: value_at(audit, f"/reading/{key}") for key in ("files", "problem_count", "skipped")}
        audit["reading"] = {key: value for key, value in audit["reading"].items() if value is not MISSING}
        sources = value_at(audit, "/by/source")
        return {**audit, "sources": None if sources is MISSING else sources, "plan": _sendable(self._evidence.plan)}


def without_folder(place: str) -> str:
    return place.replace("\\", "/").rpartition("/")[2]


def _sendable(value: Any, left_out: tuple[str, ...] = ()) -> Any:
    if isinstance(value, list):
        return [_sendable(item, left_out) for item in value]
    if isinstance(value, dict):
        return {
            key: without_folder(item) if key in _PLACES and isinstance(item, str) else _sendable(item, left_out)
            for key, item in value.items()
            if key not in left_out
        }
    return value[:_LONGEST_TEXT] if isinstance(value, str) else value


def _page(whole: list[Any] | JsonObject, pointer: str, start: int) -> str:
    """An entry to a line. One that is too large gives way to the pointer that leads into it."""
    entries = list(whole.items() if isinstance(whole, dict) else enumerate(whole))
    lines: list[str] = []
    size = 0
    for number in range(within("start", start, 0, len(entries) - 1), len(entries)):
        key, value = entries[number]
        step = str(key).replace("~", "~0").replace("/", "~1")
        text = compact(value)
        line = f"{compact(key).strip(chr(34))}: " + (
            text if len(text) <= _PAGE else _outline(value, f"{pointer}/{step}")
        )
        if lines and size + len(line) > _PAGE:
            lines.append(f"[{len(entries) - number} more: start={number}]")
            break
        lines.append(line)
        size += len(line) + 1
    return "\n".join(lines)


def _outline(value: Any, pointer: str) -> str:
    members = value.items() if isinstance(value, dict) else ()
    plain = compact({key: item for key, item in members if not isinstance(item, list | dict)})
    return f"{plain if 2 < len(plain) <= _PAGE else ''}[more at {compact(pointer)}]"


def _contents(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(value) or "no parts"
    return f"{len(value)} entries" if isinstance(value, list) else "no parts"
