"""Says how two recorded requests differ, by rebuilding enough of each for the comparison that traces get."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ctxpolicy.core.causes import Cause, ChangeKind
from ctxpolicy.core.clues import LIFETIME_PATH, Difference
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.facts import load_facts
from ctxpolicy.prompt.builder import PromptBuilder
from ctxpolicy.prompt.changes import Change, change_detail, changes
from ctxpolicy.prompt.prompt import Prompt, shared_length
from ctxpolicy.readers.formats.claude_code.notes import Sent
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.wire.parsing import Unreadable, parse_json

# From the first message that differs on. Only the first change counts, but one may prove to be none to the model.
_MESSAGES_DECODED = 8
_TOOLS_NAMED = 3
_NAME_CHARACTERS = 80
_ROOM = 0.05
# What the order of the hashes shows, without any text.
_SHOWN_BY_HASHES = (ChangeKind.TRUNCATION, ChangeKind.INSERTION, ChangeKind.REORDERING, ChangeKind.SLIDING_WINDOW)
_UNSEEN_SHAPE = Difference(
    Cause.PREFIX_CHANGED,
    "",
    ChangeKind.EDIT,
    "The tools or the system prompt changed. The transcript has only a hash of one version, so it does not show which.",
)
_LONGER_LIFETIME = "A marker now asks for 1 hour, so the 5-minute entry was written again."


class Comparer:
    """`shapes` and `messages` hold a transcript's lines by hash."""

    def __init__(self, shapes: Mapping[str, bytes], messages: Mapping[str, bytes]) -> None:
        self._shapes, self._messages = shapes, messages
        self._builder = PromptBuilder(load_facts(), TokenCounter("quick"), room=_ROOM)

    def differences(self, old: Sent, before: list[str], new: Sent, after: list[str]) -> tuple[Difference, ...] | None:
        """`before` and `after` are the hashes of their messages. None where the settings cannot be read."""
        params = _value(old.params), _value(new.params)
        if not all(isinstance(each, dict) and as_text(each.get("model")) for each in params):
            return None
        # An unchanged shape is left out of both requests.
        changed = (old, new) if old.shape != new.shape else ()
        shapes = [self._stored(self._shapes, each.shape, "shape") for each in changed]
        lacks_shape = not all("system" in shape or "tools" in shape for shape in shapes)
        if lacks_shape or not shapes:
            shapes = [{}, {}]
        before = before[: _messages_cached(old, len(before))]
        if not before or not after:
            before = after = []
        decoded = self._decoded(before, after)
        was, now = (
            self._prompt(settings | shape, hashes, decoded)
            for settings, shape, hashes in zip(params, shapes, (before, after), strict=True)
        )
        if was is None or now is None:
            return None
        found = [_UNSEEN_SHAPE] if lacks_shape else []
        for change in changes(was, now, self._builder.digests.texts):
            if change.kind is ChangeKind.SETTING and change.path.startswith("/messages"):
                # Whether a prompt has images or citations cannot be told from a few of its messages.
                continue
            if change.cause == Cause.TOOLS_CHANGED:
                change = change._replace(detail=" ".join((change.detail, *_tools_named(*shapes))))
            elif change.cause == Cause.MESSAGES_CHANGED:
                sides = ((before, was), (after, now))
                if any(hashes[prompt.indexes[change.at]] not in decoded for hashes, prompt in sides):
                    change = _without_text(change)
            found.append(Difference(change.cause, change.path, change.kind, change.detail, change.excerpt))
        if b'"1h"' in new.markers and b'"1h"' not in old.markers:
            found.append(Difference(Cause.PARAMS_CHANGED, LIFETIME_PATH, ChangeKind.SETTING, _LONGER_LIFETIME))
        return tuple(sorted(found, key=lambda each: each.cause != Cause.MODEL_CHANGED))

    def _stored(self, lines: Mapping[str, bytes], digest: str, key: str) -> JsonObject:
        return as_object(dig(_value(lines.get(digest, b"")), key))

    def _decoded(self, before: list[str], after: list[str]) -> dict[str, JsonObject]:
        """The messages around the change that the transcript spells out."""
        start = shared_length(before, after)
        near = {digest for hashes in (before, after) for digest in hashes[start : start + _MESSAGES_DECODED]}
        stored = {digest: self._stored(self._messages, digest, "message") for digest in near}
        return {digest: message for digest, message in stored.items() if "content" in message}

    def _prompt(self, request: JsonObject, hashes: list[str], decoded: dict[str, JsonObject]) -> Prompt | None:
        """Any other message is stood in for by its hash."""
        messages = [decoded.get(digest) or {"role": "user", "content": digest} for digest in hashes]
        request = request | {"messages": messages or [{"role": "user", "content": "-"}]}
        return self._builder.prompt_of(Exchange(model=request["model"], request=request))


def _messages_cached(request: Sent, messages: int) -> int:
    """Up to its last marker. What follows may change at no cost."""
    paths = (as_list(dig(marker, "path")) for marker in as_list(_value(request.markers)))
    marked = [path[1] for path in paths if len(path) > 1 and path[0] == "messages" and type(path[1]) is int]
    return max(marked) + 1 if marked else messages


def _without_text(change: Change) -> Change:
    """A hash tells which message changed, and neither the block nor how."""
    path = "/".join(change.path.split("/")[:3])
    kind = change.kind if change.kind in _SHOWN_BY_HASHES else ChangeKind.EDIT
    return change._replace(path=path, kind=kind, detail=change_detail("messages", kind), offset=None)


def _tools_named(old: JsonObject, new: JsonObject) -> Iterator[str]:
    before, after = _loaded_tools(old), _loaded_tools(new)
    by_change = {
        "Added": [name for name in after if name not in before],
        "Removed": [name for name in before if name not in after],
        "Edited": [name for name in after if name in before and before[name] != after[name]],
    }
    for change, names in by_change.items():
        if names:
            more = f" and {len(names) - _TOOLS_NAMED} more" if len(names) > _TOOLS_NAMED else ""
            yield f"{change}: {', '.join(name[:_NAME_CHARACTERS] for name in names[:_TOOLS_NAMED])}{more}."


def _loaded_tools(shape: JsonObject) -> dict[str, JsonObject]:
    tools = map(as_object, as_list(shape.get("tools")))
    return {as_text(tool.get("name")): tool for tool in tools if not tool.get("defer_loading")}


def _value(text: bytes) -> Any:
    with suppress(Unreadable):
        return parse_json(text)
    return None
