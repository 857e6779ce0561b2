"""Writes a changed request by editing the bytes that the client sent, so that the rest stays as it was."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

_SPACE = rb"[ \t\n\r]*"
_before_member = re.compile(rb'%b[{,]%b("(?:[^"\\]|\\.)*")%b:%b' % ((_SPACE,) * 4)).match
_before_item = re.compile(rb"%b[\[,]%b" % (_SPACE, _SPACE)).match
_is_closing = re.compile(rb"%b[\]}]%b" % (_SPACE, _SPACE)).fullmatch
_members_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items_of = msgspec.json.Decoder(list[msgspec.Raw]).decode
Text = bytes | memoryview


class _Entry(NamedTuple):
    """A member or an item as it was written. `lead` is the bracket or comma before it, and any name."""

    lead: Text
    text: Text
    value: Any


def spliced(text: bytes, old: Any, new: Any) -> bytes:
    """JSON for `new`, given the text that `old` was parsed from. It is quick where the two share their values."""
    return b"".join(_pieces(memoryview(text), old, new))


def _pieces(text: Text, old: Any, new: Any) -> list[Text]:
    if old is new or (isinstance(old, str | int | float) and type(old) is type(new) and old == new):
        return [text]
    if isinstance(old, dict) and isinstance(new, dict) and old and new:
        return _object(text, old, new)
    if isinstance(old, list) and isinstance(new, list) and old and new:
        return _array(text, old, new)
    return [_written(new)]


def _object(text: Text, old: dict[str, Any], new: dict[str, Any]) -> list[Text]:
    raws, entries, position = _members_of(text), {}, 0
    for name, raw in raws.items():
        lead = _before_member(text, position)
        if not lead or json.loads(bytes(lead[1])) != name:
            # A name stands twice, so the text does not line up with its values.
            return [_written(new)]
        position = lead.end() + len(raw)
        entries[name] = _Entry(text[lead.start() : lead.end()], text[lead.end() : position], old[name])
    if not _is_closing(text, position):
        return [_written(new)]
    members = (
        (entries.get(name) or _Entry(b",%b:" % _written(name), _written(value), value), value)
        for name, value in new.items()
    )
    return [*_joined(members, b"{", next(iter(entries.values()))), text[position:]]


def _array(text: Text, old: list[Any], new: list[Any]) -> list[Text]:
    entries, position = [], 0
    for raw, value in zip(_items_of(text), old, strict=True):
        lead = _before_item(text, position)
        assert lead, "the decoder has found an item here"
        position = lead.end() + len(raw)
        entries.append(_Entry(text[lead.start() : lead.end()], text[lead.end() : position], value))
    kept = {id(entry.value): entry for entry in entries if isinstance(entry.value, dict | list)}
    # Where items were put back or taken out, that was at the start, so the others are counted from the end.
    shift = len(old) - len(new)
    items = ((kept.get(id(value)) or entries[max(at + shift, 0)], value) for at, value in enumerate(new))
    return [*_joined(items, b"[", entries[0]), text[position:]]


def _joined(entries: Iterable[tuple[_Entry, Any]], bracket: bytes, was_first: _Entry) -> list[Text]:
    pieces: list[Text] = []
    for entry, value in entries:
        lead = entry.lead
        if not pieces and entry is not was_first:
            lead = bytes(lead).replace(b",", bracket, 1)
        elif pieces and entry is was_first:
            lead = bytes(lead).replace(bracket, b",", 1)
        pieces += (lead, *_pieces(entry.text, entry.value, value))
    return pieces


def _written(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
