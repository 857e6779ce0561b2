"""A project's top-level functions: who calls them, with which arguments, and what they return."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from ctxpolicy.migrate.project import Project
from ctxpolicy.rewriting.syntax import (
    CALLS,
    FUNCTIONS,
    SPREADS,
    WRAPPERS,
    SourceFile,
    children_of,
    descendants,
    text_of,
)

_DECLARATIONS = ("export_statement", "lexical_declaration")


class Placed(NamedTuple):
    file: SourceFile
    node: Node


class Functions:
    """Methods and decorated functions are left out, since the source does not settle what they are given."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._defined = cache(self._defined_in)
        self._calls = cache(self._calls_in)
        self.callers = cache(self._callers)

    def called_by(self, file: SourceFile, call: Node) -> Placed | None:
        home = self._project.home(file, children_of(call)[0])
        return self._defined(home[0]).get(home[1]) if home else None

    def _callers(self, function: Placed) -> list[Placed]:
        names = [name for name, each in self._defined(function.file.path).items() if each == function]
        paths = (path for name in names for path, text in self._project.texts.items() if name in text)
        return [call for path in paths for call in self._calls(path).get(function, ())]

    def _calls_in(self, path: Path) -> dict[Placed, list[Placed]]:
        file = self._project.file(path)
        calls: dict[Placed, list[Placed]] = {}
        for node in descendants(file.root):
            if node.type in CALLS and (function := self.called_by(file, node)):
                calls.setdefault(function, []).append(Placed(file, node))
        return calls

    def _defined_in(self, path: Path) -> dict[str, Placed]:
        file, defined = self._project.file(path), {}
        pending = children_of(file.root)
        while pending:
            node = pending.pop()
            if node.type in _DECLARATIONS:
                pending += children_of(node)
            function = node.child_by_field_name("value") if node.type == "variable_declarator" else node
            if function and function.type in FUNCTIONS:
                name = text_of(node.child_by_field_name("name"))
                if (binding := self._project.names(path).top_level(name)) and len(binding.values) == 1:
                    defined[name] = Placed(file, function)
        return defined


def unwrapped(node: Node) -> Node:
    while node.type in WRAPPERS and children_of(node):
        node = children_of(node)[0]
    return node


def returned_by(function: Node) -> Node | None:
    """The expression, if there is only one."""
    body = function.child_by_field_name("body")
    if body is None or body.type not in ("block", "statement_block"):
        return body
    returns = [node for node in descendants(body) if node.type == "return_statement"]
    return next(iter(children_of(returns[0])), None) if len(returns) == 1 and returns[0].parent == body else None


def parameter_of(name: Node) -> Node | None:
    """The nearest function around the name that has a parameter so called."""
    holder = name.parent
    while holder and not (holder.type in FUNCTIONS and text_of(name) in _parameters(holder)):
        holder = holder.parent
    return holder


def argument_for(function: Node, name: str, call: Node) -> tuple[Node, list[Node] | None] | None:
    """For `**kwargs` it is the whole argument list, with those arguments that other parameters take."""
    parameters, listed = _parameters(function), children_of(call)[-1]
    if listed.type not in ("argument_list", "arguments"):
        return None
    arguments = children_of(listed)
    keywords = {text_of(children_of(each)[0]): each for each in arguments if each.type == "keyword_argument"}
    positional = [each for each in arguments if each.type not in ("keyword_argument", "dictionary_splat")]
    if text_of(parameters[name]).startswith("**"):
        return listed, positional + [each for key, each in keywords.items() if key in parameters]
    if name in keywords:
        return children_of(keywords[name])[-1], None
    index = list(parameters).index(name)
    is_after_rest = any(text_of(each).startswith(("*", "...")) for each in list(parameters.values())[: index + 1])
    if is_after_rest or index >= len(positional) or any(each.type in SPREADS for each in positional[: index + 1]):
        return None
    return positional[index], None


def _parameters(function: Node) -> dict[str, Node]:
    """In order. One that is taken apart, as `{ a, b }`, goes by its whole text."""
    if only := function.child_by_field_name("parameter"):
        return {text_of(only): only}
    listed, named = function.child_by_field_name("parameters"), {}
    for parameter in children_of(listed) if listed else ():
        name = parameter
        while name.type not in ("identifier", "object_pattern", "array_pattern") and children_of(name):
            name = children_of(name)[0]
        if parameter.type != "positional_separator":
            named[text_of(name)] = parameter
    return named
