"""Python and TypeScript or JavaScript files, parsed, with the names that they define."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

_GRAMMARS = {
    **dict.fromkeys((".py", ".pyi"), tree_sitter_python.language),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), tree_sitter_javascript.language),
    **dict.fromkeys((".ts", ".mts", ".cts"), tree_sitter_typescript.language_typescript),
    ".tsx": tree_sitter_typescript.language_tsx,
}
SUFFIXES = tuple(_GRAMMARS)
CALLS = ("call", "call_expression")
MEMBERS = ("attribute", "member_expression")
NAMES = ("identifier", "shorthand_property_identifier", *MEMBERS)
SUBSCRIPTS = ("subscript", "subscript_expression")
_FUNCTIONS = (
    "function_definition",
    "lambda",
    "function_declaration",
    "function_expression",
    "arrow_function",
    "method_definition",
)
_ASSIGNMENTS = {
    "assignment": ("left", "right"),
    "assignment_expression": ("left", "right"),
    "variable_declarator": ("name", "value"),
}
_REBINDINGS = (
    "augmented_assignment",
    "augmented_assignment_expression",
    "for_statement",
    "for_in_statement",
    "for_in_clause",
)
_MUTATORS = re.compile(r"append|extend|insert|update|pop|remove|setdefault|clear|push|unshift|splice|shift")


@cache
def _parser(suffix: str) -> Parser:
    return Parser(Language(_GRAMMARS[suffix]()))


def text_of(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def children_of(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def scopes_of(node: Node) -> Iterator[Node]:
    """The functions around a node, innermost first, and then the file."""
    while parent := node.parent:
        if parent.type in _FUNCTIONS or parent.parent is None:
            yield parent
        node = parent


class Binding:
    """All that one scope does to one name. It can be followed only if it is assigned once and never changed whole."""

    def __init__(self) -> None:
        self.values: list[Node | None] = []
        self.members: list[tuple[Node, Node]] = []
        self.is_mutated = self.is_passed = False


class SourceFile:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text, self.data = path, text, text.encode()
        self.is_python = path.suffix.startswith(".py")
        self.root = _parser(path.suffix).parse(self.data).root_node

    @property
    def is_sound(self) -> bool:
        if not self.is_python or self.root.has_error:
            return not self.root.has_error
        try:
            ast.parse(self.text)
        except (SyntaxError, ValueError, RecursionError):
            return False
        return True

    def binding(self, name: Node) -> Binding | None:
        """That of the nearest scope that assigns the name. `self.x` and `this.x` belong to the whole file."""
        spelled = text_of(name)
        found = (self.bindings.get((scope.id, spelled)) for scope in scopes_of(name))
        return next((binding for binding in found if binding and binding.values), None)

    @cached_property
    def imported(self) -> set[str]:
        statements = (node for node in self.root.named_children if node.type.startswith("import"))
        return {text_of(node) for each in statements for node in descendants(each) if node.type == "identifier"}

    @cached_property
    def bindings(self) -> dict[tuple[int, str], Binding]:
        bindings: defaultdict[tuple[int, str], Binding] = defaultdict(Binding)
        changes: list[tuple[Node, tuple[Node, Node] | None]] = []
        passed: list[Node] = []
        for node in descendants(self.root):
            for name, value in _assigned(node):
                is_field = name.type in MEMBERS and text_of(name).startswith(("self.", "this."))
                if name.type == "identifier" or (is_field and text_of(name).count(".") == 1):
                    bindings[self._owner(node, name, bindings, is_field).id, text_of(name)].values.append(value)
                elif name.type in (*MEMBERS, *SUBSCRIPTS) and len(parts := children_of(name)) == 2:
                    changes.append((parts[0], (parts[1], value) if value else None))
            function = node.child_by_field_name("function") if node.type in CALLS else None
            if function and function.type in MEMBERS and _MUTATORS.fullmatch(text_of(children_of(function)[-1])):
                changes.append((children_of(function)[0], None))
            passed += children_of(node) if node.type in ("argument_list", "arguments") else []
        for holder, member in changes:
            _note_change(bindings, holder, member)
        for binding in filter(None, (_nearest(bindings, name) for name in passed if name.type == "identifier")):
            binding.is_passed = True
        return bindings

    @cached_property
    def readings(self) -> dict[Binding | None, set[int]]:
        """The nodes at which each name's value is read."""
        readings: defaultdict[Binding | None, set[int]] = defaultdict(set)
        for node in descendants(self.root):
            if node.type in NAMES and _is_read(node):
                readings[self.binding(node)].add(node.id)
        return readings

    def _owner(self, node: Node, name: Node, bindings: dict[tuple[int, str], Binding], is_field: bool) -> Node:
        scopes = list(scopes_of(name))
        if is_field:
            return self.root
        # In JavaScript, an assignment without a declaration goes to the scope that declared the name.
        is_outer = node.type == "assignment_expression" or f"global {text_of(name)}" in self.text
        return next((scope for scope in scopes if is_outer and (scope.id, text_of(name)) in bindings), scopes[0])


def _nearest(bindings: dict[tuple[int, str], Binding], name: Node) -> Binding | None:
    keys = ((scope.id, text_of(name)) for scope in scopes_of(name))
    return next((bindings[key] for key in keys if key in bindings), None)


def _is_read(name: Node) -> bool:
    """False for a label, and for a name that is only assigned to or added to."""
    node = name
    while (parent := node.parent) and parent.type in (*MEMBERS, *SUBSCRIPTS) and children_of(parent)[0] == node:
        node = parent
    if node.type in MEMBERS and node != name and text_of(children_of(node)[-1]) in ("update", "append", "push"):
        return False
    fields = ("left", "name", "attribute") if parent and not parent.type.startswith("binary") else ()
    return not any(parent and parent.child_by_field_name(field) == node for field in fields)


def _note_change(bindings: dict[tuple[int, str], Binding], holder: Node, member: tuple[Node, Node] | None) -> None:
    # A change deeper inside makes the whole value unknown.
    while holder.type in (*MEMBERS, *SUBSCRIPTS) and text_of(children_of(holder)[0]) not in ("self", "this"):
        holder, member = children_of(holder)[0], None
    if binding := _nearest(bindings, holder):
        binding.members += [member] if member else []
        binding.is_mutated |= member is None


def _assigned(node: Node) -> Iterator[tuple[Node, Node | None]]:
    """The names that a node binds, each with its value where that is plain to see."""
    if fields := _ASSIGNMENTS.get(node.type):
        target, value = map(node.child_by_field_name, fields)
        if target and target.type.endswith(("pattern", "pattern_list")):
            yield from ((name, None) for name in descendants(target) if name.type == "identifier")
        elif target and value:
            yield target, value
    elif node.type in _REBINDINGS and (target := node.child_by_field_name("left")):
        yield from ((name, None) for name in descendants(target) if name.type in ("identifier", *MEMBERS))
    elif node.type in ("parameters", "formal_parameters", "lambda_parameters"):
        for parameter in children_of(node):
            yield from [(name, None) for name in descendants(parameter) if name.type == "identifier"][:1]
