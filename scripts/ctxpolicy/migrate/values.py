"""The value of an expression, as far as the source shows it, and where each part of it is written."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Container
from typing import Any, NamedTuple

from tree_sitter import Node

from ctxpolicy.core.jsonvalue import pointer
from ctxpolicy.migrate.bindings import Binding
from ctxpolicy.migrate.project import Project
from ctxpolicy.rewriting.syntax import (
    CALLS,
    MEMBERS,
    SPREADS,
    SUBSCRIPTS,
    WRAPPERS,
    SourceFile,
    Spot,
    children_of,
    text_of,
)
from ctxpolicy.rules.subject import UNRESOLVED

OBJECTS = ("dictionary", "object", "argument_list")
LISTS = ("list", "array", "tuple")
_MAX_DEPTH = 60
_MAX_VALUES = 50_000
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
_NAMES = (*MEMBERS, "identifier", "shorthand_property_identifier", "dotted_name", "aliased_import", "import_specifier")
_NOT_GIVEN = re.compile(r"undefined|(\w+\.)?(NOT_GIVEN|omit|not_given)")
# The SDK's typed dictionaries, which are called like `dict`.
_DICT_CALLS = re.compile(r"dict|(\w+\.)*([A-Z]\w*Param|MessageCreateParams\w*)")
# What libraries and platforms put before a model's id, as in `anthropic/` and `bedrock:us.anthropic.`.
_LEAD = re.compile(r"[\w./:-]+[./:]")
_JOINED = ("string", "template_string", "binary_operator", "binary_expression")


class Written(NamedTuple):
    """`node` is the value itself, and `via` the names that lead to it from the call.

    `member` is the argument, pair or item that holds it, if that can be taken out.
    """

    file: SourceFile
    node: Node
    via: tuple[Binding, ...] = ()
    member: "Written | None" = None

    @property
    def spot(self) -> Spot:
        return self.file.spot(self.node)


class Evaluation:
    """`places` are by JSON Pointer. `open` are the objects that may have members beyond those seen.

    `visited` counts the nodes on the way, by id. `objects` are the names that stood for an object, with its pointer,
    and `settings` those that stood for any other value. `aliases` pairs a list's or an object's name with a second one.
    `leads` are the starts of strings that are joined on, so that their place holds only the rest.
    """

    def __init__(self, project: Project) -> None:
        self.places: dict[str, Written] = {}
        self.open: dict[str, Written] = {}
        self.visited: Counter[int] = Counter()
        self.objects: list[tuple[str, Binding]] = []
        self.settings: list[tuple[str, Binding]] = []
        self.aliases: list[tuple[Binding, Binding]] = []
        self.leads: dict[str, str] = {}
        self._project = project
        self._via: tuple[Binding, ...] = ()
        self._steps = 0

    def value(self, file: SourceFile, node: Node, path: str, depth: int = 0) -> Any:
        self.places[path] = Written(file, node, self._via, self.places[path].member if path in self.places else None)
        self._steps += 1
        kind = node.type
        if depth > _MAX_DEPTH or self._steps > _MAX_VALUES:
            return UNRESOLVED
        self.visited[node.id] += 1
        if kind in WRAPPERS and children_of(node):
            return self.value(file, children_of(node)[0], path, depth + 1)
        if kind in CALLS and _DICT_CALLS.fullmatch(file.callee(node)):
            return self.value(file, children_of(node)[-1], path, depth + 1)
        if kind in OBJECTS:
            return self._object(file, node, path, depth + 1)
        if kind in LISTS:
            items = enumerate(children_of(node))
            return [self._member(file, item, item, f"{path}/{index}", depth + 1) for index, item in items]
        if kind in (*MEMBERS, *SUBSCRIPTS) and (entry := self._entry(file, node)):
            return self._picked(node, *entry, path, depth + 1)
        if kind in _NAMES:
            return self._named(file, node, path, depth + 1)
        if kind in _JOINED and (joined := _lead_and_rest(node, file.is_python)):
            whole, rest = self.places[path], self.value(file, joined[1], path, depth + 1)
            if isinstance(rest, str):
                self.leads[path] = joined[0] + self.leads.get(path, "")
                return joined[0] + rest
            self.places[path] = whole
        return _CONSTANTS[kind] if kind in _CONSTANTS else literal(node, file.is_python)

    def _member(self, file: SourceFile, member: Node | None, node: Node, path: str, depth: int) -> Any:
        self.places[path] = Written(file, node, self._via, Written(file, member, self._via) if member else None)
        if member and member != node:
            self.visited[member.id] += 1
        return self.value(file, node, path, depth)

    def _object(
        self, file: SourceFile, node: Node, path: str, depth: int, without: Container[Node] = ()
    ) -> dict[str, Any]:
        members: dict[str, Any] = {}
        own = self.places[path]
        for member in (each for each in children_of(node) if each not in without):
            key, value = children_of(member)[:1], member.child_by_field_name("value")
            if member.type == "shorthand_property_identifier":
                key, value = [member], member
            name = key_of(key[0], file.is_python and member.type == "pair", file.is_python) if value else None
            if name is not None and value:
                if not _NOT_GIVEN.fullmatch(file.tail(value)):
                    members[name] = self._member(file, member, value, path + pointer(name), depth)
            elif member.type in SPREADS and isinstance(spread := self.value(file, key[0], path, depth), dict):
                members |= spread
            else:
                self.open[path] = Written(file, member)
        self.places[path] = own
        return members

    def _named(self, file: SourceFile, node: Node, path: str, depth: int) -> Any:
        binding = self._project.definition(file, node)
        if binding is None or binding.value is None:
            return UNRESOLVED
        used_at, outer, changes = self.places[path], self._via, binding.changes
        self._via = (*outer, binding)
        value = self.value(binding.file, binding.value, path, depth)
        # Helpers that are handed a history usually append to it.
        is_changed = changes.is_mutated or changes.members or (changes.is_passed and path == "/messages")
        if isinstance(value, dict | list) and outer and outer[-1].value == node:
            self.aliases.append((binding, outer[-1]))
        if isinstance(value, dict):
            self.objects.append((path, binding))
            self._add_later_members(binding, value, path, depth)
        elif value is UNRESOLVED or value is None or is_changed:
            self.places[path], value = used_at, UNRESOLVED
        else:
            (self.objects if isinstance(value, list) else self.settings).append((path, binding))
        self._via = outer
        return value

    def _entry(self, file: SourceFile, access: Node) -> tuple[Binding, Node] | None:
        """For `CONFIG["model"]`, the table and its entry, if the table is written out and never changed."""
        owner, key = children_of(access)[0], children_of(access)[-1]
        binding = self._project.definition(file, owner)
        table = binding.value if binding else None
        while table and table.type in WRAPPERS:
            table = children_of(table)[0]
        if not (binding and table and table.type in OBJECTS) or binding.changes.is_mutated or binding.changes.members:
            return None
        name, pairs = key_of(key, access.type in SUBSCRIPTS, file.is_python), children_of(table)
        if name is None or any(pair.type != "pair" for pair in pairs):
            return None
        entries = {
            key_of(children_of(pair)[0], file.is_python, file.is_python): children_of(pair)[-1] for pair in pairs
        }
        return (binding, entries[name]) if name in entries and None not in entries else None

    def _picked(self, access: Node, table: Binding, entry: Node, path: str, depth: int) -> Any:
        """Lists and objects are not picked, since other code may get hold of them through the table."""
        used_at, outer = self.places[path], self._via
        self.visited[children_of(access)[0].id] += 1
        self._via = (*outer, table)
        value = self.value(table.file, entry, path, depth)
        self._via = outer
        if not isinstance(value, str | int | float):
            self.places[path] = used_at
            return UNRESOLVED
        self.objects.append((path, table))
        return value

    def _add_later_members(self, binding: Binding, value: dict[str, Any], path: str, depth: int) -> None:
        """Members set by assignment count as present, though an `if` may guard them."""
        file = binding.file
        if binding.changes.is_mutated:
            self.open[path] = self.places[path]
        for key, node in binding.changes.members:
            name = key_of(key, key.type != "property_identifier", file.is_python)
            if name is None:
                self.open[path] = Written(file, key)
            elif name in value:
                value[name] = UNRESOLVED
                self.places[path + pointer(name)] = Written(file, node)
            else:
                value[name] = self._member(file, None, node, path + pointer(name), depth)


def _lead_and_rest(node: Node, is_python: bool) -> tuple[str, Node] | None:
    """Of `"anthropic/" + MODEL`, and of the same as a formatted string."""
    parts = [part for part in children_of(node) if part.type not in ("string_start", "string_end")]
    if len(parts) != 2:
        return None
    if node.type.startswith("binary"):
        is_sum = text_of(node.child_by_field_name("operator")) == "+"
        lead, rest = literal(parts[0], is_python) if is_sum else None, parts[1:]
    else:
        is_filled_in = parts[1].type in ("interpolation", "template_substitution")
        lead, rest = text_of(parts[0]), children_of(parts[1]) if is_filled_in else []
    return (lead, rest[0]) if len(rest) == 1 and isinstance(lead, str) and _LEAD.fullmatch(lead) else None


def key_of(node: Node, is_expression: bool, is_python: bool) -> str | None:
    if not is_expression and node.type.endswith("identifier"):
        return text_of(node)
    name = literal(node, is_python)
    return name if isinstance(name, str) else None


def literal(node: Node, is_python: bool) -> Any:
    """A string or a number. Python's reading of one is close enough to JavaScript's for the rules."""
    if node.type == "template_string":
        return UNRESOLVED if "${" in text_of(node) else text_of(node)[1:-1]
    if node.type not in ("string", "concatenated_string", "integer", "float", "number", "unary_operator"):
        return UNRESOLVED
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(f"({text_of(node)})")
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return UNRESOLVED
    if isinstance(value, str) and not is_python:
        # JavaScript spells some characters as two escapes.
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value if isinstance(value, str | int | float) else UNRESOLVED
