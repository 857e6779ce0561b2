"""The difference between a call's arguments and their repair, as replacements in the source."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from tree_sitter import Node

from ctxpolicy.core.jsonvalue import JsonObject, pointer
from ctxpolicy.migrate.calls import Call
from ctxpolicy.migrate.values import Written
from ctxpolicy.rewriting.syntax import SourceFile, children_of, descendants, text_of
from ctxpolicy.rules.subject import UNRESOLVED

# What may have an effect of its own, which would go with the argument.
_EFFECTS = ("call", "call_expression", "await", "await_expression", "named_expression", "assignment_expression")
_LONGEST_INDENT = 200
_OWN_BUDGET = "/thinking/budgetTokens"


class NotMechanical(Exception):
    """The change needs a person: the value is computed, or set in a statement of its own."""


class Splice(NamedTuple):
    """`place` is the value that is replaced, the member that is removed or the holder that is added to."""

    place: Written
    start: int
    end: int
    text: str

    @property
    def change(self) -> tuple[int, int, int, str]:
        """The same for all calls that want this of a shared value."""
        return self.place.node.id, self.start, self.end, self.text


class Splicer:
    def __init__(self, call: Call) -> None:
        self._places, self._leads, self._route = call.evaluation.places, call.evaluation.leads, call.route
        original = call.exchange.params
        self._limit = original.get("max_tokens")
        # A value that only moves keeps its source text, comments and all.
        self._movable = {id(value): pointer(key) for key, value in original.items() if isinstance(value, dict | list)}

    def splices(self, old: Any, new: Any, path: str = "") -> Iterator[Splice]:
        if old is new or old == new:
            return
        if self._route and path[1:] in self._route.converted:
            if path != "/thinking" or _OWN_BUDGET not in self._places:
                raise NotMechanical
            yield from self._without_budget(old, new, is_in_limit="max_tokens" in self._route.converted)
            return
        place = self._places[path]
        if isinstance(old, dict) and isinstance(new, dict):
            for key in (key for key in old if key in new):
                yield from self.splices(old[key], new[key], path + pointer(key))
            removals = list(self._removals({path + pointer(key): old[key] for key in old if key not in new}))
            yield from removals
            yield from (self._addition(self._home(path, key), key, new[key], removals) for key in new if key not in old)
        elif isinstance(old, list) and isinstance(new, list):
            yield from self._list_splices(old, new, path)
        elif old is UNRESOLVED:
            raise NotMechanical
        else:
            yield Splice(place, place.node.start_byte, place.node.end_byte, self._source(self._part(new, path), place))

    def _without_budget(self, old: JsonObject, new: Any, is_in_limit: bool) -> Iterator[Splice]:
        """The AI SDK adds the budget to the limit, so the limit takes it over and the request keeps its room."""
        if not isinstance(new, dict) or new.keys() != old.keys() - {"budget_tokens"}:
            raise NotMechanical
        for key in new:
            yield from self.splices(old[key], new[key], "/thinking" + pointer(key))
        yield from self._removals({_OWN_BUDGET: old["budget_tokens"]})
        if is_in_limit:
            limit = self._places["/max_tokens"]
            yield Splice(limit, limit.node.start_byte, limit.node.end_byte, str(self._limit))

    def _part(self, value: Any, path: str) -> Any:
        """What is written at the place: with the library's prefix, and without what other code joins on."""
        if self._route and path == "/model":
            value = self._route.prefix + value
        if lead := self._leads.get(path):
            if not (isinstance(value, str) and value.startswith(lead)):
                raise NotMechanical
            return value.removeprefix(lead)
        return value

    def _home(self, path: str, key: str) -> Written:
        """The object that takes a new member. A library has its own place for each field, or none."""
        if path or not self._route:
            return self._places[path]
        if home := self._route.homes.get(key) or self._route.homes.get("*"):
            return home
        raise NotMechanical

    def _list_splices(self, old: list[Any], new: list[Any], path: str) -> Iterator[Splice]:
        if len(old) == len(new):
            for index, pair in enumerate(zip(old, new, strict=True)):
                yield from self.splices(*pair, f"{path}/{index}")
            return
        kept = [item for item in old if item in new]
        if kept != new[: len(kept)] or (new[len(kept) :] and UNRESOLVED in old):
            raise NotMechanical
        gone = {f"{path}/{index}": item for index, item in enumerate(old) if item not in new}
        removals = list(self._removals(gone))
        yield from removals
        yield from (self._addition(self._places[path], None, item, removals) for item in new[len(kept) :])

    def _removals(self, values: dict[str, Any]) -> Iterator[Splice]:
        members = []
        for path, value in values.items():
            member = self._places[path].member
            if member is None or (value is UNRESOLVED and _has_effect(member.node)):
                raise NotMechanical
            members.append(member)
        gone = {member.node.id for member in members}
        return (_removal(member, gone) for member in members)

    def _addition(self, holder: Written, key: str | None, value: Any, removals: list[Splice]) -> Splice:
        """Before the last member that stays, so that neither a trailing comma nor a removal disturbs it."""
        file, node = holder.file, holder.node
        label = ""
        if key is not None:
            label = f"{key}=" if node.type == "argument_list" else f"{self._key(key, holder)}: "
        text, members = label + self._source(value, holder), children_of(node)
        if not members:
            return Splice(holder, node.start_byte + 1, node.start_byte + 1, text)
        gone = [range(each.start, each.end) for each in removals if each.place.file is file]
        staying = [member for member in members if not any(member.start_byte in span for span in gone)]
        anchor = (staying or members)[-1]
        spacing = " " if (indent := _indent_of(file, anchor)) is None else file.line_ending + indent
        return Splice(holder, anchor.start_byte, anchor.start_byte, f"{text},{spacing}")

    def _key(self, key: str, place: Written) -> str:
        return key if key.isidentifier() and not place.file.is_python else self._source(key, place)

    def _source(self, value: Any, place: Written) -> str:
        if id(value) in self._movable and (moved := self._places[self._movable[id(value)]].member):
            if moved.via != place.via:
                raise NotMechanical  # Its names may mean something else there.
            return text_of(moved.node.child_by_field_name("value") or moved.node)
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


def _has_effect(member: Node) -> bool:
    return any(node.type in _EFFECTS for node in descendants(member))


def _removal(member: Written, gone: set[int]) -> Splice:
    """A member goes with its whole line, else with the comma before it, else with the one after."""
    file, node = member.file, member.node
    start, comma = node.start_byte, node.next_sibling
    end = comma.end_byte if comma and comma.type == "," else node.end_byte
    indent, after = _indent_of(file, node), file.data[end : end + _LONGEST_INDENT]
    rest_of_line, line_break, _ = after.partition(b"\n")
    if indent is not None and line_break and not rest_of_line.strip():
        return Splice(member, start - len(indent), end + len(rest_of_line) + 1, "")
    earlier = node.prev_named_sibling
    while earlier and earlier.id in gone:
        earlier = earlier.prev_named_sibling
    follows_one_kept = earlier and earlier.type != "comment" and earlier.end_point.row == node.start_point.row
    if follows_one_kept and (separator := node.prev_sibling) and separator.type == ",":
        return Splice(member, separator.start_byte, node.end_byte, "")
    return Splice(member, start, end + len(after) - len(after.lstrip(b" ")), "")


def _indent_of(file: SourceFile, node: Node) -> str | None:
    """None unless the node opens its line."""
    _, line_break, before = file.data[max(0, node.start_byte - _LONGEST_INDENT) : node.start_byte].rpartition(b"\n")
    return before.decode() if line_break and not before.strip() else None


def spliced(data: bytes, replacements: Iterable[tuple[int, int, str]]) -> str:
    """A replacement inside a stretch that is removed goes with it."""
    pieces, at = [], 0
    for start, end, text in sorted(set(replacements)):
        pieces.append(data[at:start])
        if start >= at or start == end:
            pieces.append(text.encode(errors="backslashreplace"))
        at = max(at, end)
    return b"".join([*pieces, data[at:]]).decode()
