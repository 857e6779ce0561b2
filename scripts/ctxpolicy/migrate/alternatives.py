"""The requests that one call may send, where the source shows the few values that are chosen from at run time.

They are only judged. A rewrite needs every use of a value, which the call's own evaluation accounts for.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from tree_sitter import Node

from ctxpolicy.migrate.calls import Call, exchange_of, with_extra_body
from ctxpolicy.migrate.functions import Functions, Placed, argument_for, parameter_of, returned_by, unwrapped
from ctxpolicy.migrate.project import Project
from ctxpolicy.migrate.values import OBJECTS, Evaluation, key_of
from ctxpolicy.rewriting.syntax import CALLS, MEMBERS, SPREADS, SUBSCRIPTS, SourceFile, children_of, text_of
from ctxpolicy.rules.subject import UNRESOLVED

MOST_ALTERNATIVES = 64
_DEEPEST = 40
_MOST_ASIDES = 4
_NEGATION = re.compile(r"not\s+|!\s*")
# A question is a function's callers, a condition or a table's key. One that comes up twice has one answer.
_Answers = dict[object, Any]


def alternatives_of(project: Project, functions: Functions, call: Call) -> list[Call]:
    """At most `MOST_ALTERNATIVES`. Empty for a call through another library."""
    return list(islice(_alternatives(project, functions, call), MOST_ALTERNATIVES))


def _alternatives(project: Project, functions: Functions, call: Call) -> Iterator[Call]:
    pending: list[_Answers] = [{}]
    while pending and call.given:
        reading = _Reading(project, functions, pending.pop(0))
        value = reading.value(call.file, call.given, "")
        pending += reading.untried
        if not isinstance(value, dict):
            value, reading.open[""] = {}, reading.places[""]
        value = with_extra_body(value, reading)
        exchange = exchange_of(value, call.method, call.client.providers)
        yield call._replace(arguments=value, exchange=exchange, evaluation=reading)


class _Reading(Evaluation):
    """Takes the first answer to each question that is still open, and leaves the other answers in `untried`."""

    def __init__(self, project: Project, functions: Functions, answers: _Answers) -> None:
        super().__init__(project)
        self.untried: list[_Answers] = []
        self._functions, self._answers = functions, answers
        # By function, the call whose result is being read.
        self._entered: dict[int, Placed] = {}
        # How many conditions and keys are being worked out, one within the other.
        self._asides = 0

    def value(self, file: SourceFile, node: Node, path: str, depth: int = 0) -> Any:
        if depth > _DEEPEST:
            return super().value(file, node, path, depth)
        if node.type in ("conditional_expression", "ternary_expression"):
            first, second, otherwise = children_of(node)
            condition, then = (second, first) if file.is_python else (first, second)
            return self.value(file, then if self._holds(file, condition) else otherwise, path, depth + 1)
        if _is_guarded_spread(node):
            condition, then = children_of(node)
            return self.value(file, then, path, depth + 1) if self._holds(file, condition) else {}
        if entry := self._chosen_entry(file, node, depth):
            return self.value(*entry, path, depth + 1)
        if node.type in CALLS and (function := self._functions.called_by(file, node)):
            return self._result(function, Placed(file, node), path, depth + 1)
        if node.type in ("identifier", "shorthand_property_identifier"):
            given = self._argument(file, node, path, depth + 1)
            if given is not UNRESOLVED:
                return given
        return super().value(file, node, path, depth)

    def _answer(self, question: object, options: list[Any]) -> Any:
        if question not in self._answers:
            self.untried += [self._answers | {question: other} for other in options[1:MOST_ALTERNATIVES]]
            self._answers = self._answers | {question: options[0]}
        return self._answers[question]

    def _holds(self, file: SourceFile, condition: Node) -> bool:
        condition = unwrapped(condition)
        if condition.type in ("not_operator", "unary_expression") and _NEGATION.match(text_of(condition)):
            return not self._holds(file, children_of(condition)[0])
        known = self._aside(file, condition, _DEEPEST // 2)
        if isinstance(known, bool):
            return known
        return bool(self._answer(("if", file.path, text_of(condition)), [True, False]))

    def _aside(self, file: SourceFile, node: Node, depth: int) -> Any:
        """The value of a name that steers the request and is no part of it."""
        if node.type != "identifier":
            return Evaluation(self._project).value(file, node, "")
        kept = self.places, self.open
        self.places, self.open = {}, {}
        self._asides += 1
        value = self.value(file, node, "", depth + 1) if self._asides < _MOST_ASIDES else UNRESOLVED
        self._asides -= 1
        self.places, self.open = kept
        return value

    def _chosen_entry(self, file: SourceFile, node: Node, depth: int) -> Placed | None:
        """For `TABLE[key]`, `TABLE.name` and `TABLE.get(key)`."""
        if node.type in (*SUBSCRIPTS, *MEMBERS):
            owner, key = children_of(node)[0], children_of(node)[-1]
        elif node.type in CALLS and file.is_python and file.callee(node).endswith(".get"):
            method, arguments = children_of(node)[0], children_of(children_of(node)[-1])
            if method.type not in MEMBERS or not arguments:
                return None
            owner, key = children_of(method)[0], arguments[0]
        else:
            return None
        if not (entries := self._table(file, owner)):
            return None
        name = text_of(key) if node.type in MEMBERS else self._aside(file, key, depth)
        if name is UNRESOLVED:
            name = self._answer(("key", file.path, text_of(key)), list(entries))
        return entries.get(name) if isinstance(name, str) else None

    def _table(self, file: SourceFile, node: Node) -> dict[str, Placed]:
        """Empty unless it is written out and never changed."""
        for _ in range(_DEEPEST):
            if (node := unwrapped(node)).type in OBJECTS:
                break
            binding = self._project.definition(file, node)
            if not (binding and binding.value) or binding.changes.is_mutated or binding.changes.members:
                return {}
            file, node = binding.file, binding.value
        entries = {}
        for member in children_of(node) if node.type in OBJECTS else ():
            if member.type == "shorthand_property_identifier":
                entries[text_of(member)] = Placed(file, member)
            elif member.type == "pair":
                key, entry = children_of(member)[0], children_of(member)[-1]
                entries[key_of(key, file.is_python, file.is_python) or text_of(key)] = Placed(file, entry)
            else:
                return {}
        return entries

    def _result(self, function: Placed, call: Placed, path: str, depth: int) -> Any:
        returned = returned_by(function.node)
        if returned is None or function.node.id in self._entered:
            return super().value(*call, path, depth)
        outer, self._entered = self._entered, self._entered | {function.node.id: call}
        value = self.value(function.file, returned, path, depth)
        self._entered = outer
        return value

    def _argument(self, file: SourceFile, name: Node, path: str, depth: int) -> Any:
        """What a caller passes, if the name is a parameter that its function leaves as it is."""
        binding = self._project.definition(file, name)
        if not binding or binding.values != [None] or binding.changes.is_mutated or binding.changes.members:
            return UNRESOLVED
        # Helpers that are handed a history usually append to it.
        if path.startswith("/messages") or not (function := parameter_of(name)):
            return UNRESOLVED
        caller = self._entered.get(function.id)
        if caller is None and (callers := self._functions.callers(Placed(file, function))):
            caller = self._answer(function.id, callers)
        if caller is None or not (given := argument_for(function, text_of(name), caller.node)):
            return UNRESOLVED
        node, taken = given
        if taken is None:
            return self.value(caller.file, node, path, depth)
        super().value(file, name, path, depth)
        return self._object(caller.file, node, path, depth, without=taken)


def _is_guarded_spread(node: Node) -> bool:
    """As in `...(wanted && { thinking })`."""
    if node.type != "binary_expression" or text_of(node.child_by_field_name("operator")) != "&&":
        return False
    holder = node.parent
    while holder and holder.type == "parenthesized_expression":
        holder = holder.parent
    return holder is not None and holder.type in SPREADS
