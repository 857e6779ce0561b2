"""The value of an expression, as far as the source shows it, and where each part of it is written."""

import ast
import re
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from tree_sitter import Node

from ctxpolicy.jsonvalue import pointer
from ctxpolicy.migrate.syntax import CALLS, NAMES, Binding, SourceFile, children_of, text_of
from ctxpolicy.rules.subject import UNRESOLVED

_MAX_DEPTH = 60
_MAX_VALUES = 50_000
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
_WRAPPERS = ("parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression")
_SPREADS = ("dictionary_splat", "list_splat", "spread_element")
_OBJECTS = ("dictionary", "object", "argument_list")
_NOT_GIVEN = re.compile(r"undefined|(\w+\.)?(NOT_GIVEN|omit|not_given)")
# The SDK's typed dictionaries, which are called like `dict`.
_DICT_CALLS = re.compile(r"dict|(\w+\.)*([A-Z]\w*Param|MessageCreateParams\w*)")


class Written(NamedTuple):
    """`node` is the value itself. `member` is the argument, pair or item that holds it, if it can be taken out."""

    file: SourceFile
    node: Node
    member: tuple[SourceFile, Node] | None = None

    @property
    def line(self) -> int:
        return self.node.start_point.row + 1


class Evaluation:
    """`places` are by JSON Pointer. `open` are the objects that may have members beyond those seen.

    `names` are the nodes that were followed, and `containers` the objects and lists that they led to.
    """

    def __init__(self, constants: Mapping[str, tuple[SourceFile, Binding] | None]) -> None:
        self.places: dict[str, Written] = {}
        self.open: dict[str, Written] = {}
        self.names: set[int] = set()
        self.containers: list[tuple[SourceFile, Binding]] = []
        self._constants = constants
        self._steps = 0

    def value(self, file: SourceFile, node: Node, path: str, depth: int = 0) -> Any:
        self.places[path] = Written(file, node, self.places[path].member if path in self.places else None)
        self._steps += 1
        kind = node.type
        if depth > _MAX_DEPTH or self._steps > _MAX_VALUES:
            return UNRESOLVED
        if kind in _WRAPPERS:
            return self.value(file, children_of(node)[0], path, depth + 1)
        if kind in CALLS and _DICT_CALLS.fullmatch(text_of(node.child_by_field_name("function"))):
            return self.value(file, children_of(node)[-1], path, depth + 1)
        if kind in _OBJECTS:
            return self._object(file, node, path, depth + 1)
        if kind in ("list", "array", "tuple"):
            return [
                self._member(file, item, item, f"{path}/{n}", depth + 1) for n, item in enumerate(children_of(node))
            ]
        if kind in NAMES:
            return self._named(file, node, path, depth + 1)
        return _CONSTANTS[kind] if kind in _CONSTANTS else _literal(node, file.is_python)

    def _member(self, file: SourceFile, member: Node | None, node: Node, path: str, depth: int) -> Any:
        self.places[path] = Written(file, node, (file, member) if member else None)
        return self.value(file, node, path, depth)

    def _object(self, file: SourceFile, node: Node, path: str, depth: int) -> dict[str, Any]:
        members: dict[str, Any] = {}
        own = self.places[path]
        for member in children_of(node):
            key, value = children_of(member)[:1], member.child_by_field_name("value")
            if member.type == "shorthand_property_identifier":
                key, value = [member], member
            name = _key(key[0], file.is_python and member.type == "pair", file.is_python) if value else None
            if name is not None and value:
                if not _NOT_GIVEN.fullmatch(text_of(value)):
                    members[name] = self._member(file, member, value, path + pointer(name), depth)
            elif member.type in _SPREADS and isinstance(spread := self.value(file, key[0], path, depth), dict):
                members |= spread
            else:
                self.open[path] = Written(file, member)
        self.places[path] = own
        return members

    def _named(self, file: SourceFile, node: Node, path: str, depth: int) -> Any:
        binding, name = file.binding(node), text_of(node)
        is_shared = name.partition(".")[0] in file.imported
        if binding is None and is_shared and (shared := self._constants.get(name.rpartition(".")[2])):
            file, binding = shared
        if binding is None or len(binding.values) != 1 or binding.values[0] is None:
            return UNRESOLVED
        used_at = self.places[path]
        value = self.value(file, binding.values[0], path, depth)
        self.names.add(node.id)
        self.containers += [(file, binding)] * isinstance(value, dict | list)
        if isinstance(value, dict):
            return self._with_later_members(file, binding, value, path, depth)
        # Helpers that are handed a history usually append to it.
        is_changed = binding.is_mutated or binding.members or (binding.is_passed and path == "/messages")
        if value is UNRESOLVED or value is None or is_changed:
            self.places[path] = used_at
            return UNRESOLVED
        return value

    def _with_later_members(
        self, file: SourceFile, binding: Binding, value: dict[str, Any], path: str, depth: int
    ) -> Any:
        """Members set by assignment count as present, though an `if` may guard them."""
        if binding.is_mutated:
            self.open[path] = self.places[path]
        for key, node in binding.members:
            name = _key(key, key.type != "property_identifier", file.is_python)
            if name is None:
                self.open[path] = Written(file, key)
            elif name in value:
                value[name] = UNRESOLVED
                self.places[path + pointer(name)] = Written(file, node)
            else:
                value[name] = self._member(file, None, node, path + pointer(name), depth)
        return value


def _key(node: Node, is_expression: bool, is_python: bool) -> str | None:
    if not is_expression and node.type.endswith("identifier"):
        return text_of(node)
    name = _literal(node, is_python)
    return name if isinstance(name, str) else None


def _literal(node: Node, is_python: bool) -> Any:
    """A string or a number. Python's reading of one is close enough to JavaScript's for the rules."""
    text = text_of(node)
    if node.type == "template_string":
        return UNRESOLVED if "${" in text else text[1:-1]
    if node.type not in ("string", "concatenated_string", "integer", "float", "number", "unary_operator"):
        return UNRESOLVED
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(f"({text})")
    except (ValueError, SyntaxError):
        return UNRESOLVED
    if isinstance(value, str) and not is_python:
        # JavaScript spells some characters as two escapes.
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value if isinstance(value, str | int | float) else UNRESOLVED
