"""Repaired requests put back into their files, with every other byte left as it was."""

import codecs
import difflib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ctxpolicy.core.credentials import quotable, without_credentials
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.files import read_text
from ctxpolicy.core.outputs import changed_meanwhile

_decode = json.JSONDecoder().raw_decode
_SPACE = re.compile(r"[\s,:]*")
_LINE_SHOWN = 200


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
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), name, name, lineterm="", n=context)
    return [quotable(line, 0, _LINE_SHOWN) + ("..." if len(line) > _LINE_SHOWN else "") for line in lines]


def exchange_diff(before: Exchange, after: Exchange) -> list[str]:
    """The two requests, pretty-printed and without credentials, and their betas."""
    return diff_lines(before.id, _shown(before), _shown(after), context=2)


def _shown(exchange: Exchange) -> str:
    request = json.dumps(without_credentials(exchange.request), indent=2, ensure_ascii=False)
    return f"anthropic-beta: {','.join(exchange.betas or ())}\n{request}"


def rewrites(pairs: Iterable[tuple[Exchange, Exchange]]) -> Iterator[Rewrite]:
    """For each file that changes, its text with each first request replaced by the second."""
    by_file: defaultdict[str, dict[str, Exchange]] = defaultdict(dict)
    for before, after in pairs:
        by_file[before.file][_identity(before.request, before.line)] = after
    for name, repaired in by_file.items():
        text = read_text(Path(name))
        if (changed := _spliced(text, _FileEdit(text, repaired).replacements())) != text:
            yield Rewrite(Path(name), text, changed)


def _identity(request: object, line: int) -> str:
    return f"{line} {json.dumps(request)}"


class _FileEdit:
    def __init__(self, text: str, repaired: dict[str, Exchange]) -> None:
        self.text, self.repaired = text, repaired
        self.lines = {int(identity.partition(" ")[0]) for identity in repaired}

    def replacements(self) -> Iterator[tuple[int, int, str]]:
        """Tries each object that opens on a repaired request's line, since a file may wrap its requests."""
        line, at, done = 1, 0, 0
        for opening in re.finditer(r"\{", self.text):
            line += self.text.count("\n", at, opening.start())
            at = opening.start()
            if at < done or line not in self.lines:
                continue
            try:
                record, end = _decode(self.text, at)
            except ValueError:
                continue
            if (mended := self._mended(record, line)) is not None:
                done = end
                yield from _differences(self.text, at, record, mended)

    def _mended(self, record: dict[str, Any], line: int) -> dict[str, Any] | None:
        key = next((key for key in ("request", "params") if isinstance(record.get(key), dict)), None)
        after = self.repaired.get(_identity(record[key] if key else record, line))
        if after is None:
            return None
        if key is None:
            return after.request
        stated = {"betas": list(after.betas or ()), "model": after.model, "provider": after.provider}
        stated["api_version"] = after.api_version
        return (
            record
            | {key: after.request}
            | {name: value for name, value in stated.items() if record.get(name) is not None}
        )


def _differences(text: str, start: int, old: Any, new: Any) -> Iterator[tuple[int, int, str]]:
    """The smallest stretches of the JSON at `start` to replace so that it reads as `new`."""
    if json.dumps(old) == json.dumps(new):
        return
    is_container = isinstance(old, dict | list) and type(old) is type(new) and old and new
    members = _members(text, start) if is_container else []
    if not members or len(members) != len(old):
        yield start, _decode(text, start)[1], _written(text, start, new)
        return
    separator = (
        text[members[0].end : members[1].start]
        if len(members) > 1
        else "," + (text[start + 1 : members[0].start] or " ")
    )
    pieces = []
    spare = (
        {json.dumps(value): member for member, value in zip(members, old, strict=True)} if isinstance(old, list) else {}
    )
    by_key: dict[Any, _Member] = {}
    if isinstance(old, dict):
        by_key = dict(zip(old, members, strict=True))
    elif len(old) == len(new):
        by_key = dict(enumerate(members))
    for key, value in new.items() if isinstance(new, dict) else enumerate(new):
        if member := by_key.get(key):
            inner = [
                (a - member.start, b - member.start, s) for a, b, s in _differences(text, member.value, old[key], value)
            ]
            pieces.append(_spliced(text[member.start : member.end], inner))
        elif member := spare.get(json.dumps(value)):
            pieces.append(text[member.start : member.end])
        else:
            label = f"{json.dumps(key)}: " if isinstance(new, dict) else ""
            pieces.append(label + _written(text, members[0].start, value, "\n" in separator))
    yield members[0].start, members[-1].end, separator.join(pieces)


class _Member(NamedTuple):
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


def _spliced(text: str, replacements: Iterable[tuple[int, int, str]]) -> str:
    pieces, at = [], 0
    for start, end, new in replacements:
        pieces += [text[at:start], new]
        at = end
    return "".join([*pieces, text[at:]])
