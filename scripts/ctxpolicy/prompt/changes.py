"""Where two prompts part, and what kind of change it is."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from ctxpolicy.core.causes import Cause, ChangeKind
from ctxpolicy.core.credentials import quotable
from ctxpolicy.prompt.prompt import SYSTEM_SETTINGS, Prompt
from ctxpolicy.request.blocks import THINKING_TYPES

_CONTEXT = 40
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?|\d\d?:\d\d(?::[\d.]+)?|\d\d?/\d\d?/\d{4}"
    r"|\b1[5-9]\d{8}[\d.]*|[A-Z][a-z]{2,8} \d\d?, \d{4}"
)
_ID = re.compile(
    r"[0-9a-fA-F]{8}-[0-9a-fA-F-]{27}|\b[A-Za-z]+[_-](?=[A-Za-z]*\d)[A-Za-z0-9]{4,}|\b(?=[a-f]*\d)[0-9a-f]{8,}\b"
)
_NUMBER = re.compile(r"\d[\d.,]*")
LAYER_CAUSES = {"tools": Cause.TOOLS_CHANGED, "system": Cause.SYSTEM_CHANGED, "messages": Cause.MESSAGES_CHANGED}
_TOLD = {
    ChangeKind.TIMESTAMP: "a timestamp changed",
    ChangeKind.ID: "an id changed",
    ChangeKind.NUMBER: "a number changed",
    ChangeKind.REORDERING: "the order changed",
    ChangeKind.KEY_ORDER: "only the order of JSON keys changed",
    ChangeKind.WHITESPACE: "only whitespace changed",
    ChangeKind.TRUNCATION: "content was cut",
    ChangeKind.INSERTION: "content was added",
    ChangeKind.THINKING_DROPPED: "a thinking block is no longer in the prompt",
    ChangeKind.EDIT: "the content changed",
}


class Change(NamedTuple):
    """`at` is how many parts the prompts share. `offset` is the first character that differs, where text is known."""

    cause: Cause
    at: int
    path: str
    kind: ChangeKind
    detail: str
    offset: int | None = None
    texts: tuple[str, str] = ("", "")

    @property
    def quotes(self) -> list[str]:
        """The old and the new text around the change. Masking is slow, so it waits until they are asked for."""
        offset = self.offset or 0
        return [quotable(text, max(0, offset - _CONTEXT), offset + _CONTEXT) for text in self.texts]

    @property
    def excerpt(self) -> str | None:
        return None if self.offset is None else " became ".join(map(repr, self.quotes))


def shared_parts(old: Prompt, new: Prompt) -> int:
    return next(compress(count(), map(ne, old.digests, new.digests)), min(len(old.parts), len(new.parts)))


def changes(old: Prompt, new: Prompt, texts: Mapping[int, str]) -> list[Change]:
    """Everything that keeps `new` from sharing a prefix with `old`, earliest first. Appending is no change."""
    found = []
    if old.model != new.model:
        found.append(
            Change(
                Cause.MODEL_CHANGED,
                0,
                "/model",
                ChangeKind.MODEL,
                f"The model changed from {old.model} to {new.model}.",
            )
        )
    at = shared_parts(old, new)
    for name in sorted({*old.settings, *new.settings}) if old.settings != new.settings else ():
        before, after = old.settings.get(name), new.settings.get(name)
        if not before or not after or before[0] != after[0]:
            start, path = old.tools if name in SYSTEM_SETTINGS else old.static, (after or before or (0, ""))[1]
            found.append(Change(Cause.PARAMS_CHANGED, start, path, ChangeKind.SETTING, f"The {name} changed."))
    if at < min(len(old.parts), len(new.parts)):
        content = _content_change(old, new, at, texts)
        # What was added to the tools or the system prompt stands before the settings that follow them.
        found.insert(len(found) if content.cause == Cause.MESSAGES_CHANGED else int(old.model != new.model), content)
    return sorted(found, key=lambda change: change.at)


def cacheable_parts(old: Prompt, new: Prompt, found: list[Change]) -> int:
    """How many parts come before the first of the changes found, be it one of content, model or settings."""
    return min([len(old.parts), len(new.parts), *(change.at for change in found)])


def _content_change(old: Prompt, new: Prompt, at: int, texts: Mapping[int, str]) -> Change:
    side = old if old.order(at) < new.order(at) else new
    layer, path = side.parts[at].layer, side.path(at)
    if new.parts[at].type == "compaction":
        return Change(Cause.COMPACTED, at, new.path(at), ChangeKind.COMPACTION, "A summary replaced the history.")
    before, after = texts.get(old.digests[at]), texts.get(new.digests[at])
    kind = _structural_kind(old, new, at, layer)
    if before is None or after is None:
        return Change(LAYER_CAUSES[layer], at, path, kind or ChangeKind.EDIT, _detail(layer, kind or ChangeKind.EDIT))
    offset = first_difference(before, after)
    kind = kind or _text_kind(before, after, offset)
    return Change(LAYER_CAUSES[layer], at, path, kind, _detail(layer, kind), offset, (before, after))


def _detail(layer: str, kind: ChangeKind) -> str:
    return f"In the {'system prompt' if layer == 'system' else layer}, {_TOLD[kind]}."


def _structural_kind(old: Prompt, new: Prompt, at: int, layer: str) -> ChangeKind | None:
    was, now = old.parts[at], new.parts[at]
    if was.loose == now.loose:
        return ChangeKind.KEY_ORDER
    if was.type in THINKING_TYPES and now.type not in THINKING_TYPES:
        return ChangeKind.THINKING_DROPPED
    earlier, later = ({part.digest for part in side.parts[at:] if part.layer == layer} for side in (old, new))
    removed, added = now.digest in earlier or now.layer != layer, was.digest in later or was.layer != layer
    if removed and added:
        return ChangeKind.REORDERING
    return ChangeKind.TRUNCATION if removed else ChangeKind.INSERTION if added else None


def first_difference(before: str, after: str) -> int:
    """Found by halving, since comparing slices is far faster than stepping through characters."""
    low, high = 0, min(len(before), len(after))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if before[low:middle] == after[low:middle] else (low, middle - 1)
    return low


def _text_kind(before: str, after: str, offset: int) -> ChangeKind:
    same_end = first_difference(before[offset:][::-1], after[offset:][::-1])
    was, now = before[offset : len(before) - same_end], after[offset : len(after) - same_end]
    if "".join(was.split()) == "".join(now.split()):
        return ChangeKind.WHITESPACE
    start = max(0, offset - _CONTEXT)
    for kind, pattern in ((ChangeKind.TIMESTAMP, _TIME), (ChangeKind.ID, _ID), (ChangeKind.NUMBER, _NUMBER)):
        matches = (pattern.finditer(text, start, offset + _CONTEXT) for text in (before, after))
        if all(any(match.start() <= offset <= match.end() for match in side) for side in matches) and was and now:
            return kind
    if len(before) == len(after) and Counter(re.findall(r"\w+", before)) == Counter(re.findall(r"\w+", after)):
        return ChangeKind.REORDERING
    if not now or (len(now) <= 2 * _CONTEXT and len(was) > 4 * len(now) + _CONTEXT):
        return ChangeKind.TRUNCATION
    return ChangeKind.EDIT if was else ChangeKind.INSERTION
