"""A name in one scope: what is assigned to it, where it is read, and what those readers do to its value."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from tree_sitter import Node

from ctxpolicy.rewriting.syntax import CALLS, MEMBERS, SPREADS, SUBSCRIPTS, SourceFile, children_of

ASSIGNMENTS = ("assignment", "assignment_expression")
REASSIGNMENTS = ("augmented_assignment", "augmented_assignment_expression")
_MUTATOR = re.compile(r"\.(append|extend|insert|update|pop|remove|setdefault|clear|push|unshift|splice|shift)$")
_ONLY_READS = re.compile(r"\b(print|len|dict|dumps?|stringify|log|debug|info|warn|warning|error|deepcopy)$")
_LOOPS = ("for_statement", "for_in_clause", "for_in_statement")
_ARGUMENTS = ("argument_list", "arguments")


@dataclass
class Changes:
    """`members` are set in statements of their own, as key and value. `uses` are all reads but those."""

    members: list[tuple[Node, Node]] = field(default_factory=list)
    uses: list[Node] = field(default_factory=list)
    is_mutated: bool = False
    is_passed: bool = False


class Binding:
    """A value of None stands for one that the source does not show, such as an argument's.

    `exposed_at` is where the name is opened to readers that cannot be listed, as by `locals()` or as an attribute.
    """

    def __init__(self, file: SourceFile, name: str, is_top_level: bool) -> None:
        self.file, self.name, self.is_top_level = file, name, is_top_level
        self.values: list[Node | None] = []
        self.reads: list[Node] = []
        self.exposed_at: Node | None = None
        self.exported_at: Node | None = None

    @property
    def value(self) -> Node | None:
        """A name can be followed only if it is assigned once."""
        return self.values[0] if len(self.values) == 1 else None

    @cached_property
    def changes(self) -> Changes:
        changes = Changes()
        for read in self.reads:
            if member := _member_set(read):
                changes.members.append(member)
                continue
            changes.uses.append(read)
            changes.is_mutated |= _mutates(self.file, read)
            changes.is_passed |= read.parent is not None and read.parent.type in _ARGUMENTS
        return changes


def hands_on(file: SourceFile, read: Node) -> bool:
    """Whether other code gets the object itself here, and so may change it."""
    holder = read.parent
    if holder is None or holder.type in (*SPREADS, *_LOOPS, "interpolation", "template_substitution"):
        return False
    if holder.type in _ARGUMENTS and holder.parent:
        return not _ONLY_READS.search(file.callee(holder.parent))
    return outermost_access(read) == read


def outermost_access(node: Node, kinds: tuple[str, ...] = (*MEMBERS, *SUBSCRIPTS)) -> Node:
    """For `a`, the whole of `a.b[c]`."""
    while (parent := node.parent) and parent.type in kinds and parent.named_child(0) == node:
        node = parent
    return node


def _member_set(read: Node) -> tuple[Node, Node] | None:
    access = outermost_access(read)
    statement = access.parent
    if access != read.parent or statement is None or statement.type not in ASSIGNMENTS:
        return None
    value = statement.child_by_field_name("right")
    is_set = statement.child_by_field_name("left") == access and stands_alone(statement)
    return (children_of(access)[-1], value) if value and is_set else None


def is_assigned(node: Node) -> bool:
    holder = node.parent
    if holder is None:
        return False
    is_target = holder.type in (*ASSIGNMENTS, *REASSIGNMENTS) and holder.child_by_field_name("left") == node
    return is_target or holder.type == "pattern_list"


def stands_alone(assignment: Node) -> bool:
    """False in `a = b = 1`, where the value goes to a second name."""
    return assignment.parent is not None and assignment.parent.type in ("expression_statement", "module", "block")


def _mutates(file: SourceFile, read: Node) -> bool:
    access = outermost_access(read)
    holder = access.parent
    if access == read or holder is None:
        return False
    if holder.type in CALLS:
        return bool(_MUTATOR.search(file.tail(access)))
    first = holder.child(0)
    return is_assigned(access) or holder.type == "update_expression" or bool(first and first.type in ("del", "delete"))
