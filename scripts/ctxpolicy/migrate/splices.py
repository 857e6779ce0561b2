"""The difference between a call's arguments and their repair, as replacements in the source."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from tree_sitter import Node

from ctxpolicy.jsonvalue import pointer
from ctxpolicy.migrate.syntax import SourceFile, children_of, text_of
from ctxpolicy.migrate.values import Written
from ctxpolicy.rules.subject import UNRESOLVED


class NotMechanical(Exception):
    """The change needs a person: the value is computed, or set in a statement of its own."""


class Splice(NamedTuple):
    file: SourceFile
    start: int
    end: int
    text: str


class Splicer:
    def __init__(self, places: dict[str, Written], original: dict[str, Any]) -> None:
        self._places = places
        # A value that only moves keeps its source text, comments and all.
        self._movable = {id(value): pointer(key) for key, value in original.items() if isinstance(value, dict | list)}

    def splices(self, old: Any, new: Any, path: str = "") -> Iterator[Splice]:
        if old is new or old == new:
            return
        place = self._places[path]
        if isinstance(old, dict) and isinstance(new, dict):
            for key in (key for key in old if key in new):
                yield from self.splices(old[key], new[key], path + pointer(key))
            removals = list(self._removals([path + pointer(key) for key in old if key not in new]))
            yield from removals
            yield from (self._addition(place, key, value, removals) for key, value in new.items() if key not in old)
        elif isinstance(old, list) and isinstance(new, list):
            yield from self._list_splices(old, new, path)
        elif old is UNRESOLVED:
            raise NotMechanical
        else:
            yield Splice(place.file, place.node.start_byte, place.node.end_byte, self._source(new, place))

    def _list_splices(self, old: list[Any], new: list[Any], path: str) -> Iterator[Splice]:
        if len(old) == len(new):
            for index, pair in enumerate(zip(old, new, strict=True)):
                yield from self.splices(*pair, f"{path}/{index}")
            return
        kept = [item for item in old if item in new]
        if kept != new[: len(kept)] or (new[len(kept) :] and UNRESOLVED in old):
            raise NotMechanical
        removals = list(self._removals([f"{path}/{index}" for index, item in enumerate(old) if item not in new]))
        yield from removals
        yield from (self._addition(self._places[path], None, item, removals) for item in new[len(kept) :])

    def _removals(self, paths: list[str]) -> Iterator[Splice]:
        members = [member for path in paths if (member := self._places[path].member)]
        if len(members) < len(paths):
            raise NotMechanical
        gone = {node.id for _, node in members}
        return (_removal(file, node, gone) for file, node in members)

    def _addition(self, holder: Written, key: str | None, value: Any, removals: list[Splice]) -> Splice:
        """Before the last member that stays, so that neither a trailing comma nor a removal disturbs it."""
        file, node = holder.file, holder.node
        label = ""
        if key is not None:
            label = f"{key}=" if node.type == "argument_list" else f"{self._key(key, holder)}: "
        text, members = label + self._source(value, holder), children_of(node)
        if not members:
            return Splice(file, node.start_byte + 1, node.start_byte + 1, text)
        gone = [range(each.start, each.end) for each in removals if each.file is file]
        staying = [member for member in members if not any(member.start_byte in span for span in gone)]
        anchor = (staying or members)[-1]
        return Splice(file, anchor.start_byte, anchor.start_byte, f"{text},{_spacing_before(file, anchor)}")

    def _key(self, key: str, place: Written) -> str:
        return key if key.isidentifier() and not place.file.is_python else self._source(key, place)

    def _source(self, value: Any, place: Written) -> str:
        if id(value) in self._movable and (moved := self._places[self._movable[id(value)]].member):
            return text_of(moved[1].child_by_field_name("value") or moved[1])
        if isinstance(value, dict):
            body = ", ".join(f"{self._key(key, place)}: {self._source(item, place)}" for key, item in value.items())
            return f"{{{body}}}" if place.file.is_python else f"{{ {body} }}"
        if isinstance(value, list):
            return f"[{', '.join(self._source(item, place) for item in value)}]"
        if value is UNRESOLVED:
            raise NotMechanical
        if isinstance(value, str):
            written, around = json.dumps(value, ensure_ascii=False), text_of(place.node)
            likes_single = around.count("'") > around.count('"') and "'" not in value and '"' not in value
            return f"'{written[1:-1]}'" if likes_single else written
        return repr(value) if place.file.is_python else json.dumps(value)


def _removal(file: SourceFile, node: Node, gone: set[int]) -> Splice:
    """A member goes with its whole line, else with the comma before it, else with the one after."""
    start, comma = node.start_byte, node.next_sibling
    end = comma.end_byte if comma and comma.type == "," else node.end_byte
    line_start, line_end = file.data.rfind(b"\n", 0, start) + 1, file.data.find(b"\n", end) + 1
    before, after = file.data[line_start:start], file.data[end:line_end]
    if not before.strip() and line_end and not after.strip():
        return Splice(file, line_start, line_end, "")
    neighbours = children_of(node.parent) if node.parent else []
    follows_one_kept = any(line_start <= each.end_byte <= start and each.id not in gone for each in neighbours)
    if follows_one_kept and (earlier := node.prev_sibling) and earlier.type == ",":
        return Splice(file, earlier.start_byte, node.end_byte, "")
    return Splice(file, start, end + len(after) - len(after.lstrip(b" ")), "")


def _spacing_before(file: SourceFile, node: Node) -> str:
    line_start = file.data.rfind(b"\n", 0, node.start_byte) + 1
    indent = file.data[line_start : node.start_byte].decode()
    return " " if indent.strip() else ("\r\n" if "\r\n" in file.text else "\n") + indent


def spliced(data: bytes, splices: set[tuple[int, int, str]]) -> str:
    """A replacement inside a stretch that is removed goes with it."""
    pieces, at = [], 0
    for start, end, text in sorted(splices):
        pieces += [data[at:start], text.encode() * (start >= at or start == end)]
        at = max(at, end)
    return b"".join([*pieces, data[at:]]).decode()
