"""The scopes of one file, and the binding that each name in it stands for.

A name counts as read unless it is known to be a label or a definition. Syntax that is not known here can therefore
keep a value from being rewritten, but cannot hide a use of it.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from ctxpolicy.migrate.bindings import ASSIGNMENTS, REASSIGNMENTS, Binding, stands_alone
from ctxpolicy.migrate.imports import EVERYTHING, Import, python_imports, script_imports
from ctxpolicy.rewriting.syntax import CALLS, FUNCTIONS, MEMBERS, SourceFile, children_of, text_of

_CLASSES = ("class_definition", "class_declaration", "abstract_class_declaration", "class")
_PYTHON_BLOCKS = ("list_comprehension", "set_comprehension", "dictionary_comprehension", "generator_expression")
_SCRIPT_BLOCKS = ("statement_block", "for_statement", "for_in_statement", "catch_clause", "switch_body")
# By kind of node, the field that names what it binds to a value that the source does not show.
_BINDERS = {
    **dict.fromkeys(("for_statement", "for_in_clause"), "left"),
    **dict.fromkeys(("function_definition", "function_declaration", "class_definition", "class_declaration"), "name"),
    "named_expression": "name",
    "as_pattern": "alias",
    "catch_clause": "parameter",
}
_PATTERNS = (
    *("parameters", "formal_parameters", "lambda_parameters", "pattern_list", "tuple_pattern", "list_pattern"),
    *("array_pattern", "object_pattern", "as_pattern_target", "rest_pattern", "list_splat_pattern"),
    "dictionary_splat_pattern",
)
_PATTERN_FIELDS = {
    **dict.fromkeys(("default_parameter", "typed_default_parameter"), "name"),
    **dict.fromkeys(("required_parameter", "optional_parameter"), "pattern"),
    **dict.fromkeys(("assignment_pattern", "object_assignment_pattern"), "left"),
    "pair_pattern": "value",
}
_REFLECTION = ("globals", "locals", "vars", "eval", "exec")
_LONGEST_NAME = 100
_DEEPEST = 60


@dataclass(eq=False)
class _Scope:
    """`borrowed` are the names declared `global` or `nonlocal`, with the scope in which to look for each."""

    kind: str
    parent: "_Scope | None" = None
    depth: int = 0
    bindings: dict[str, Binding] = field(default_factory=dict)
    borrowed: dict[str, "_Scope"] = field(default_factory=dict)
    exposed_at: Node | None = None

    def outwards(self) -> Iterator["_Scope"]:
        scope: _Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def nearest(self, *kinds: str) -> "_Scope":
        return next(scope for scope in self.outwards() if scope.kind in kinds or scope.parent is None)

    def find(self, name: str) -> Binding | None:
        """As a function sees it, which is past the bodies of classes."""
        for scope in self.outwards():
            if name in scope.borrowed:
                return scope.borrowed[name].find(name)
            if name in scope.bindings and scope.kind != "class":
                return scope.bindings[name]
        return None


class Names:
    """`references` are the nodes that may stand for a name from another file, by that name."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self.imports: dict[int, Import] = {}
        self.references: defaultdict[str, list[Node]] = defaultdict(list)
        self._top = _Scope("file")
        self._scopes = [self._top]
        self._bound: dict[int, Binding] = {}
        self._labels: set[int] = set()
        self._reads: list[tuple[Node, _Scope]] = []
        self._outer_assignments: list[tuple[Node, Node | None, _Scope]] = []
        self._walk()
        self._link()

    def binding(self, name: Node) -> Binding | None:
        return self._bound.get(name.id)

    def top_level(self, name: str) -> Binding | None:
        return self._top.bindings.get(name)

    def bindings(self) -> Iterator[Binding]:
        return (binding for scope in self._scopes for binding in scope.bindings.values())

    def _walk(self) -> None:
        pending = [(self.file.root, self._top)]
        blocks = _PYTHON_BLOCKS if self.file.is_python else _SCRIPT_BLOCKS
        while pending:
            node, scope = pending.pop()
            if self._note_imports(node, scope):
                continue
            if node.type in blocks:
                scope = self._opened("block", node, scope)
            self._note_definitions(node, scope)
            self._note_reads(node, scope)
            body, inner = None, scope
            if node.type in FUNCTIONS or node.type in _CLASSES:
                # Default arguments and base classes are read outside, so only the body is in the new scope.
                body = node.child_by_field_name("body")
                inner = self._opened("class" if node.type in _CLASSES else "function", node, scope)
                parameters = node.child_by_field_name("parameters") or node.child_by_field_name("parameter")
                self._define(parameters, None, inner)
            pending += [(child, inner if child == body else scope) for child in reversed(node.named_children)]

    def _opened(self, kind: str, node: Node, parent: _Scope) -> _Scope:
        if parent.depth == _DEEPEST:
            # A look-up costs a step for each scope. Deeper ones are not told apart, so nothing they see is traced.
            for each in parent.outwards():
                each.exposed_at = each.exposed_at or node
            return parent
        self._scopes.append(_Scope(kind, parent, parent.depth + 1))
        return self._scopes[-1]

    def _note_imports(self, node: Node, scope: _Scope) -> bool:
        """Whether the statement brings in names from elsewhere, and so reads none of this scope's."""
        if node.type in ("global_statement", "nonlocal_statement"):
            owner = self._top if node.type == "global_statement" else scope.parent
            if owner and scope is not self._top:
                scope.borrowed.update(dict.fromkeys(map(text_of, children_of(node)), owner))
            return True
        is_handed_on = node.type == "export_statement" and node.child_by_field_name("source") is not None
        if node.type not in ("import_statement", "import_from_statement") and not is_handed_on:
            return False
        for each in python_imports(node) if self.file.is_python else script_imports(node):
            self.imports[each.node.id] = each
            self.references[each.name].append(each.node)
            self._own(each.local, self._top if each.local in scope.borrowed else scope).values.append(each.node)
        return True

    def _note_definitions(self, node: Node, scope: _Scope) -> None:
        kind, part = node.type, node.child_by_field_name
        # In JavaScript, an assignment without a declaration goes to the scope that declared the name.
        is_outer = not self.file.is_python
        if kind in ASSIGNMENTS and (value := part("right")):
            self._define(part("left"), value if stands_alone(node) else None, scope, is_outer)
        elif kind in REASSIGNMENTS or kind == "update_expression":
            self._define(part("left") or part("argument"), None, scope, is_outer, is_read=True)
        elif kind in ("lexical_declaration", "variable_declaration"):
            self._note_declaration(node, scope if kind == "lexical_declaration" else scope.nearest("function"))
        elif kind == "for_in_statement":
            self._define(part("left"), None, scope, is_outer=part("kind") is None)
        elif kind in _BINDERS:
            self._define(part(_BINDERS[kind]), None, scope)

    def _note_declaration(self, declaration: Node, scope: _Scope) -> None:
        holder = declaration.parent if scope is self._top else None
        for declarator in children_of(declaration):
            name, value = declarator.child_by_field_name("name"), declarator.child_by_field_name("value")
            if name is None:
                continue
            if value:
                self._define(name, value, scope)
            else:
                self._labels.add(name.id)
                self._own(text_of(name), scope)
            if holder and holder.type == "export_statement" and name.type == "identifier":
                self._own(text_of(name), scope).exported_at = name

    def _note_reads(self, node: Node, scope: _Scope) -> None:
        kind = node.type
        if kind in ("identifier", "shorthand_property_identifier"):
            self._reads.append((node, scope))
        elif kind in MEMBERS:
            label = children_of(node)[-1]
            self._labels.add(label.id)
            self.references[text_of(label)].append(node)
            if _is_own_field(node):
                self._reads.append((node, scope))
        elif kind == "keyword_argument":
            self._labels.add(children_of(node)[0].id)
        elif kind in ("shorthand_property_identifier_pattern", "pair_pattern"):
            self.references[text_of(node.child_by_field_name("key") or node)].append(node)
        elif kind in ("string_content", "string_fragment"):
            # As in `getattr(settings, "MODEL")` and `__all__`.
            if node.end_byte - node.start_byte <= _LONGEST_NAME and text_of(node).isupper():
                self.references[text_of(node)].append(node)
        elif kind in CALLS:
            self._note_reflection(node, scope)

    def _note_reflection(self, call: Node, scope: _Scope) -> None:
        name = self.file.callee(call)
        if name not in _REFLECTION or (name == "vars" and children_of(children_of(call)[-1])):
            return
        reached = {"globals": [self._top], "locals": [scope], "vars": [scope]}.get(name) or scope.outwards()
        for each in reached:
            each.exposed_at = each.exposed_at or call

    def _define(
        self, target: Node | None, value: Node | None, scope: _Scope, is_outer: bool = False, is_read: bool = False
    ) -> None:
        for name in _names_in(target):
            given = value if name == target else None
            if not is_read:
                self._labels.add(name.id)
            if name.type in MEMBERS:
                binding = self._own(text_of(name), scope.nearest("class"))
                binding.values.append(given)
                binding.exposed_at = name
            elif is_outer or text_of(name) in scope.borrowed:
                self._outer_assignments.append((name, given, scope))
            else:
                self._own(text_of(name), scope).values.append(None if scope.kind == "class" else given)

    def _own(self, name: str, scope: _Scope) -> Binding:
        if name not in scope.bindings:
            scope.bindings[name] = Binding(self.file, name, scope is self._top)
        return scope.bindings[name]

    def _link(self) -> None:
        """After the walk, since a name may be used above the line that defines it."""
        for name, value, scope in self._outer_assignments:
            (scope.find(text_of(name)) or self._own(text_of(name), self._top)).values.append(value)
        self._note_overrides()
        for node, scope in self._reads:
            if node.id not in self._labels:
                self._link_read(node, scope)
        for scope in self._scopes:
            for binding in scope.bindings.values():
                binding.exposed_at = binding.exposed_at or scope.exposed_at

    def _note_overrides(self) -> None:
        """`from local import *` may replace whatever was set above it."""
        stars = [each.node.start_byte for each in self.imports.values() if each.name == EVERYTHING]
        if not (stars and self.file.is_python):
            return
        last = max(stars)
        for binding in self._top.bindings.values():
            if binding.value and binding.value.start_byte < last:
                binding.values.append(None)

    def _link_read(self, node: Node, scope: _Scope) -> None:
        name = text_of(node)
        binding = scope.nearest("class").bindings.get(name) if node.type in MEMBERS else scope.find(name)
        if binding is None:
            self.references[name].append(node)
            return
        binding.reads.append(node)
        # The body of a class reads its own name or the outer one, depending on the order of its lines.
        self._bound[node.id] = scope.bindings.get(name, binding) if scope.kind == "class" else binding


def _is_own_field(member: Node) -> bool:
    owner = children_of(member)[0]
    return owner.type == "this" or (owner.type == "identifier" and text_of(owner) == "self")


def _names_in(target: Node | None) -> Iterator[Node]:
    pending = [target]
    while pending:
        node = pending.pop()
        if node is None:
            continue
        if node.type in _PATTERNS:
            pending += children_of(node)
        elif node.type in _PATTERN_FIELDS:
            pending.append(node.child_by_field_name(_PATTERN_FIELDS[node.type]))
        elif node.type == "typed_parameter":
            pending.append(node.named_child(0))
        elif node.type in ("identifier", "shorthand_property_identifier_pattern") or (
            node.type in MEMBERS and _is_own_field(node)
        ):
            yield node
