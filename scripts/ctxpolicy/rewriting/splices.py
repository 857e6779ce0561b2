"""Repaired requests put back into their files, with every other byte left as it was."""

import codecs
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ctxpolicy.core.credentials import quotable, without_credentials
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.files import read_text
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.outputs import changed_meanwhile
from ctxpolicy.rewriting.diffs import unified

_decode = json.JSONDecoder().raw_decode
_SPACE = re.compile(r"[\s,:]*")
_LINE_SHOWN = 200
# Where a stretch of text starts and ends, and what takes its place.
_Splice = tuple[int, int, str]
# A file's repaired requests, by their line and then by the JSON that each had before.
_Repairs = dict[int, dict[str, Exchange]]


class Rewrite(NamedTuple):
    path: Path
    before: str
    after: str

    def content(self) -> str:
        """The file as it is to be, with its BOM if it has one."""
        if read_text(self.path) != self.before:
            raise changed_meanwhile(self.path)
        with self.path.open("rb") as file:
            has_mark = file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
        return "\ufeff" + self.after if has_mark else self.after


def diff_lines(name: str, before: str, after: str, context: int = 0) -> list[str]:
    """By default only the lines that change: a neighbour may hold a secret in a form that nothing gives away."""
    lines = unified(name, before.splitlines(), after.splitlines(), context)
    return [quotable(line, 0, _LINE_SHOWN) + ("..." if len(line) > _LINE_SHOWN else "") for line in lines]


def exchange_diff(before: Exchange, after: Exchange) -> list[str]:
    """The two requests, pretty-printed and without credentials, and their betas."""
    return diff_lines(before.id, _shown(before), _shown(after), context=2)


def _shown(exchange: Exchange) -> str:
    request = json.dumps(without_credentials(exchange.request), indent=2, ensure_ascii=False)
    return f"anthropic-beta: {','.join(exchange.betas or ())}\n{request}"


def rewrites(pairs: Iterable[tuple[Exchange, Exchange]]) -> Iterator[Rewrite]:
    """For each file that changes, its text with each first request replaced by the second."""
    by_file: defaultdict[str, _Repairs] = defaultdict(dict)
    for before, after in pairs:
        by_file[before.file].setdefault(before.line, {})[json.dumps(before.request)] = after
    for name, repairs in by_file.items():
        text = read_text(Path(name))
        if (changed := _spliced(text, _replacements(text, repairs))) != text:
            yield Rewrite(Path(name), text, changed)


def _replacements(text: str, repairs: _Repairs) -> Iterator[_Splice]:
    """Tries each object that opens on a repaired request's line, since a file may wrap its requests."""
    line, at, done = 1, 0, 0
    for opening in re.finditer(r"\{", text):
        line += text.count("\n", at, opening.start())
        at = opening.start()
        if at < done or line not in repairs:
            continue
        try:
            record, end = _decode(text, at)
        except ValueError:
            continue
        if (mended := _mended(record, repairs[line])) is not None:
            done = end
            yield from _differences(text, at, record, mended)


def _mended(record: JsonObject, repaired: dict[str, Exchange]) -> JsonObject | None:
    key = next((key for key in ("request", "params") if isinstance(record.get(key), dict)), None)
    after = repaired.get(json.dumps(record[key] if key else record))
    if after is None:
        return None
    if key is None:
        return after.request
    sent_with = {"betas": list(after.betas or ()), "model": after.model, "provider": after.provider}
    sent_with["api_version"] = after.api_version
    stated = {name: value for name, value in sent_with.items() if record.get(name) is not None}
    return record | {key: after.request} | stated


def _differences(text: str, start: int, old: Any, new: Any) -> Iterator[_Splice]:
    """The smallest stretches of the JSON at `start` to replace so that it reads as `new`."""
    if json.dumps(old) == json.dumps(new):
        return
    is_container = isinstance(old, dict | list) and type(old) is type(new) and old and new
    members = _members(text, start) if is_container else []
    if not members or len(members) != len(old):
        yield start, _decode(text, start)[1], _written(text, start, new)
        return
    indent = text[start + 1 : members[0].start] or " "
    separator = text[members[0].end : members[1].start] if len(members) > 1 else f",{indent}"
    # Members are matched by key or index. In a list whose length changed, only an unchanged item keeps its text.
    by_key: dict[Any, _Member] = {}
    unchanged: dict[str, _Member] = {}
    if isinstance(old, dict):
        by_key = dict(zip(old, members, strict=True))
    elif len(old) == len(new):
        by_key = dict(enumerate(members))
    else:
        unchanged = dict(zip(map(json.dumps, old), members, strict=True))
    pieces = []
    for key, value in new.items() if isinstance(new, dict) else enumerate(new):
        if member := by_key.get(key):
            pieces.append(_spliced(text, _differences(text, member.value, old[key], value), member.start, member.end))
        elif member := unchanged.get(json.dumps(value)):
            pieces.append(text[member.start : member.end])
        else:
            label = f"{json.dumps(key)}: " if isinstance(new, dict) else ""
            pieces.append(label + _written(text, members[0].start, value, "\n" in separator))
    yield members[0].start, members[-1].end, separator.join(pieces)


class _Member(NamedTuple):
    """Offsets in the text. In an object, `start` is that of the key."""

    start: int
    value: int
    end: int


def _members(text: str, start: int) -> list[_Member]:
    members, at = [], _skip(text, start + 1)
    while text[at] not in "]}":
        value = _skip(text, _decode(text, at)[1]) if text[start] == "{" else at
        members.append(_Member(at, value, _decode(text, value)[1]))
        at = _skip(text, members[-1].end)
    return members


def _skip(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _written(text: str, at: int, value: object, on_lines: bool = False) -> str:
    if not on_lines:
        return json.dumps(value, ensure_ascii=False)
    line_start = text.rfind("\n", 0, at)
    ending = "\r\n" if text[line_start - 1 : line_start] == "\r" else "\n"
    return json.dumps(value, ensure_ascii=False, indent=2).replace("\n", ending + text[line_start + 1 : at])


def _spliced(text: str, replacements: Iterable[_Splice], at: int = 0, stop: int | None = None) -> str:
    pieces = []
    for start, end, new in replacements:
        pieces += [text[at:start], new]
        at = end
    return "".join([*pieces, text[at:stop]])
