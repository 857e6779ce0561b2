"""Repairs to what only a Converse body can get wrong. Their edits are to that body, not to its translation."""

import json
import re
from bisect import bisect_left
from itertools import count

from ctxpolicy.core.findings import Changes, Edit, Finding, Fix
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig, pointer_steps
from ctxpolicy.rules.fixes import adding, removing, setting
from ctxpolicy.rules.repairs.site import field, outline, parent, value_at
from ctxpolicy.wire.converse_blocks import CACHE_POINT, is_cache_point, kind_of

_NOT_IN_NAME = re.compile(r"[^\w()\[\]-]+")
_LONGEST_STEM = 190


def block_lists(body: JsonObject) -> list[str]:
    """The paths of the lists that may hold a `cachePoint`, in the order of the prompt."""
    messages = (f"/messages/{index}/content" for index in range(len(as_list(body.get("messages")))))
    return ["/toolConfig/tools", "/system", *messages]


class BodyRepairs:
    def __init__(self, body: JsonObject) -> None:
        self._body, self._lists = body, block_lists(body)
        self._list_numbers = {path: number for number, path in enumerate(self._lists)}
        items = [
            ((number, at), item)
            for number, path in enumerate(self._lists)
            for at, item in enumerate(as_list(value_at(body, path)))
        ]
        self._carriers = [place for place, item in items if _can_precede_a_point(item)]
        self._names = {as_text(dig(item, "document", "name")) for _, item in items}
        self._numbers = count(2)
        self._merges: dict[int, Fix] = {}

    def offer(self, found: Finding) -> Finding:
        if found.code == "cache_point_misplaced":
            return found._replace(fix=self._moving_point(found.path))
        return found._replace(fix=self._respelling(found.path)) if found.code == "converse_invalid" else found

    def _moving_point(self, path: str) -> Fix | None:
        """Behind the result that holds it, else behind the last block before it that will do, else the next."""
        holder, is_nested, _ = path.partition("/toolResult/")
        if not self._carriers or parent(holder) not in self._list_numbers:
            return None
        place = (self._list_numbers[parent(holder)], int(field(holder)) + bool(is_nested))
        number, at = self._carriers[max(bisect_left(self._carriers, place) - 1, 0)]
        behind, point = f"{self._lists[number]}/{at + 1}", value_at(self._body, path)
        edits = [Edit("remove", path)]
        if not is_cache_point(standing := value_at(self._body, behind)):
            edits.append(Edit("add", behind, point))
        elif dig(point, CACHE_POINT, "ttl") == "1h" != dig(standing, CACHE_POINT, "ttl"):
            edits.append(Edit("replace", behind, point))
        return Fix("move the cachePoint behind the nearest block that it can follow", tuple(edits), Changes.CACHING)

    def _respelling(self, path: str) -> Fix | None:
        value = value_at(self._body, path)
        if field(path) == CACHE_POINT and isinstance(value, dict):
            return adding(f"{path}/type", "default", "give the cachePoint its type", Changes.CACHING)
        if path.endswith("/toolSpec/description") and value == "":
            return removing(path, Changes.NOTHING)
        if path == "/toolConfig/tools" and value == []:
            return removing("/toolConfig", Changes.TOOL_USE)
        if field(path) == "json":
            text = {"text": json.dumps(value, ensure_ascii=False)}
            return setting(parent(path), text, "send the result as text", Changes.PROMPT)
        if path.endswith("/document/name"):
            return adding(path, self._free_name(as_text(value)), "respell the document's name", Changes.PROMPT)
        return self._merging(int(pointer_steps(path)[1])) if outline(path) == "/messages/*" else None

    def _free_name(self, name: str) -> str:
        free = stem = _NOT_IN_NAME.sub(" ", name)[:_LONGEST_STEM].strip() or "document"
        while free in self._names:
            free = f"{stem} ({next(self._numbers)})"
        self._names.add(free)
        return free

    def _merging(self, index: int) -> Fix | None:
        """The run of user messages around this one becomes one message."""
        if index in self._merges:
            return self._merges[index]
        messages, start, end = as_list(self._body.get("messages")), index, index
        while start and dig(messages[start - 1], "role") == "user":
            start -= 1
        while end < len(messages) and dig(messages[end], "role") == "user":
            end += 1
        contents = [dig(message, "content") for message in messages[start:end]]
        if end <= index or not all(isinstance(content, list) for content in contents):
            return None
        joined = Edit("replace", f"/messages/{start}/content", [item for content in contents for item in content])
        removed = (Edit("remove", f"/messages/{at}") for at in range(start + 1, end))
        fix = Fix("join the user's messages into one", (joined, *removed), Changes.PROMPT)
        self._merges |= dict.fromkeys(range(start, end), fix)
        return fix


def _can_precede_a_point(item: object) -> bool:
    kind = kind_of(as_object(item))
    if kind == "document":
        return bool(dig(item, kind, "format") == "pdf" or not dig(item, kind, "source", "bytes"))
    return kind not in (None, "reasoningContent") and dig(item, "text") != ""
