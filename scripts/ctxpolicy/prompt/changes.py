"""Where two prompts part, and what kind of change it is."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ctxpolicy.core.causes import Cause, ChangeKind, SeenChange
from ctxpolicy.core.credentials import quotable
from ctxpolicy.prompt.prompt import SYSTEM_SETTINGS, Prompt, shared_length
from ctxpolicy.request.blocks import THINKING_TYPES

_CONTEXT = 40
# A client may keep the task, and the reply to it, ahead of the turns that it drops.
_MESSAGES_PINNED = 2
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?|\d\d?:\d\d(?::[\d.]+)?|\d\d?/\d\d?/\d{4}"
    r"|\b1[5-9]\d{8}[\d.]*|[A-Z][a-z]{2,8} \d\d?, \d{4}"
)
_ID = re.compile(
    r"[0-9a-fA-F]{8}-[0-9a-fA-F-]{27}|\b[A-Za-z]+[_-](?=[A-Za-z]*\d)[A-Za-z0-9]{4,}|\b(?=[a-f]*\d)[0-9a-f]{8,}\b"
)
_SENTENCE_END = re.compile(r"[.!?]\s|\\n|\n")
# Characters. Less than this is a line that varies, and no passage.
_PASSAGE = 200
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
    ChangeKind.SLIDING_WINDOW: "the oldest turns were dropped, as by a sliding window",
    ChangeKind.PASSAGE: "a passage was swapped for another",
    ChangeKind.EDIT: "the content changed",
}
_SHOWN_BY_TEXT = _TOLD.keys() - {ChangeKind.KEY_ORDER, ChangeKind.THINKING_DROPPED, ChangeKind.SLIDING_WINDOW}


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
    """How many parts the model sees alike. A part whose marker moved is not equal, but has the same digest."""
    both = min(len(old.parts), len(new.parts))
    unequal = range(shared_length(old.parts, new.parts), both)
    return next((at for at in unequal if old.parts[at].digest != new.parts[at].digest), both)


def changes(old: Prompt, new: Prompt, texts: Mapping[int, str], seen: SeenChange | None = None) -> list[Change]:
    """Everything that keeps `new` from sharing a prefix with `old`, earliest first. Appending is no change.

    `seen` is what the recorder of `new` saw, and stands in for texts that are missing.
    """
    models, at = [], shared_parts(old, new)
    if old.frame.model != new.frame.model:
        detail = f"The model changed from {old.frame.model} to {new.frame.model}."
        models = [Change(Cause.MODEL_CHANGED, 0, "/model", ChangeKind.MODEL, detail)]
    settings = [] if old.frame.settings == new.frame.settings else list(_setting_changes(old, new))
    if at == min(len(old.parts), len(new.parts)):
        found = [*models, *settings]
    elif (content := _content_change(old, new, at, texts, seen)).cause is Cause.MESSAGES_CHANGED:
        found = [*models, *settings, content]
    else:
        # What was added to the tools or the system prompt stands before the settings that follow them.
        found = [*models, content, *settings]
    return found and sorted(found, key=lambda change: change.at)


def seen_in(found: list[Change]) -> SeenChange | None:
    """The change whose text was compared, if there is one."""
    return next((SeenChange(each.kind, each.path, each.offset) for each in found if each.offset is not None), None)


def _setting_changes(old: Prompt, new: Prompt) -> Iterator[Change]:
    for name, setting in sorted((old.frame.settings | new.frame.settings).items()):
        before, after = old.frame.settings.get(name), new.frame.settings.get(name)
        if not before or not after or before.digest != after.digest:
            start = old.tools if name in SYSTEM_SETTINGS else old.static
            yield Change(Cause.PARAMS_CHANGED, start, setting.path, ChangeKind.SETTING, f"The {name} changed.")


def cacheable_parts(old: Prompt, new: Prompt, found: list[Change]) -> int:
    """How many parts come before the first of the changes found, be it one of content, model or settings."""
    return min([len(old.parts), len(new.parts), *(change.at for change in found)])


def _content_change(old: Prompt, new: Prompt, at: int, texts: Mapping[int, str], seen: SeenChange | None) -> Change:
    side = old if old.order(at) < new.order(at) else new
    layer, path = side.parts[at].layer, side.path(at)
    if new.parts[at].type == "compaction":
        return Change(Cause.COMPACTED, at, new.path(at), ChangeKind.COMPACTION, "A summary replaced the history.")
    before, after = texts.get(old.parts[at].digest), texts.get(new.parts[at].digest)
    kind = _structural_kind(old, new, at, layer)
    if before is None or after is None:
        # The recorder may have compared with another request, as when several processes share a conversation.
        kind = kind or (seen.kind if seen and seen.path == path and seen.kind in _SHOWN_BY_TEXT else ChangeKind.EDIT)
        return Change(LAYER_CAUSES[layer], at, path, kind, change_detail(layer, kind))
    offset = first_difference(before, after)
    if not kind and layer == "system" and _swaps_passage(before, after, is_first=at == new.tools):
        kind = ChangeKind.PASSAGE
    kind = kind or _text_kind(before, after, offset)
    return Change(LAYER_CAUSES[layer], at, path, kind, change_detail(layer, kind), offset, (before, after))


def change_detail(layer: str, kind: ChangeKind) -> str:
    return f"In the {'system prompt' if layer == 'system' else layer}, {_TOLD[kind]}."


def _structural_kind(old: Prompt, new: Prompt, at: int, layer: str) -> ChangeKind | None:
    was, now = old.parts[at], new.parts[at]
    if was.loose == now.loose:
        return ChangeKind.KEY_ORDER
    if was.type in THINKING_TYPES and now.type not in THINKING_TYPES:
        return ChangeKind.THINKING_DROPPED
    if layer == "messages" and _slides(old, new, at):
        return ChangeKind.SLIDING_WINDOW
    earlier, later = ({part.digest for part in side.parts[at:] if part.layer == layer} for side in (old, new))
    removed, added = now.digest in earlier or now.layer != layer, was.digest in later or was.layer != layer
    if removed and added:
        return ChangeKind.REORDERING
    return ChangeKind.TRUNCATION if removed else ChangeKind.INSERTION if added else None


def _slides(old: Prompt, new: Prompt, at: int) -> bool:
    """The oldest turns are gone, behind any that are pinned, and the rest of the history has come back."""
    if old.indexes[at] > _MESSAGES_PINNED or at < max(old.static, new.static):
        return False
    # Thinking drops out of a prompt by itself.
    was, now = ([part for part in side.parts[at:] if part.markable] for side in (old, new))
    before, after = [part.digest for part in was], [part.digest for part in now]
    first_reply = next((place for place, part in enumerate(was) if part.role == "assistant"), len(was))
    return any(
        before[start] == after[0] and before[start:] == after[: len(before) - start]
        for start in range(max(first_reply, len(before) - len(after)) + 1, len(before))
    )


def first_difference(before: str, after: str) -> int:
    """Found by halving, since comparing slices is far faster than stepping through characters."""
    low, high = 0, min(len(before), len(after))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if before[low:middle] == after[low:middle] else (low, middle - 1)
    return low


def _swaps_passage(before: str, after: str, is_first: bool) -> bool:
    """Each has much that the other lacks, numbers and spacing aside. If nothing stays, it is another prompt."""
    was, now = (
        {"".join(sentence.split()) for sentence in _SENTENCE_END.split(_NUMBER.sub("", text))} - {""}
        for text in (before, after)
    )
    is_swapped = all(sum(map(len, only)) >= _PASSAGE for only in (was - now, now - was))
    return is_swapped and not (is_first and was.isdisjoint(now))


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
