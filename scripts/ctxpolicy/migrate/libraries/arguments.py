"""The values of a library call's arguments, seen through the calls that only encode or wrap a value."""

import re
from typing import Any

from tree_sitter import Node

from ctxpolicy.core.jsonvalue import pointer
from ctxpolicy.migrate.libraries.conversions import DATED_TYPE
from ctxpolicy.migrate.libraries.forms import knowledge
from ctxpolicy.migrate.libraries.translation import MODEL_ID, MODEL_PLATFORM
from ctxpolicy.migrate.project import Project
from ctxpolicy.migrate.values import Evaluation, Written
from ctxpolicy.rewriting.syntax import CALLS, MEMBERS, SPREADS, SourceFile, children_of
from ctxpolicy.rules.subject import UNRESOLVED

INVOCATIONS = (*CALLS, "new_expression")
_ENCODER = re.compile(r"(?:\w*json\.)?dumps|JSON\.stringify|Buffer\.from|new TextEncoder\(\)\.encode")
_DEEPEST = 50


def called_name(project: Project, file: SourceFile, call: Node) -> str:
    function = children_of(call)[0]
    # As in `Agent[Deps, str](...)`, and in `await f<T>(...)`, where the grammar joins `await` to the name.
    if function.type in ("subscript", "await_expression"):
        function = children_of(function)[0]
    return project.original_name(file, function).strip()


def given_to(call: Node) -> list[Node]:
    arguments = call.child_by_field_name("arguments")
    return children_of(arguments) if arguments else []


class Arguments(Evaluation):
    """`makers` are the calls that were read as naming a model."""

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.makers: list[Written] = []

    def of(self, file: SourceFile, call: Node, positional: tuple[str, ...], path: str, depth: int = 0) -> Any:
        """An empty name in `positional` is for an object whose members are named arguments."""
        holder = call.child_by_field_name("arguments") or call
        own = self.places[path] = Written(file, holder, self._via)
        self.visited[holder.id] += 1
        unnamed = [each for each in given_to(call) if each.type not in ("keyword_argument", *SPREADS)]
        # As in `axios({ url, data })`.
        if len(unnamed) == 1 and unnamed[0].type == "object" and positional[:1] == ("url",):
            positional = ("",)
        named = dict(zip(unnamed, positional, strict=False))
        members = self._object(file, holder, path, depth + 1, without=named)
        for node, name in named.items():
            if name:
                members[name] = self._member(file, None, node, path + pointer(name), depth + 1)
            elif isinstance(options := self.value(file, node, path, depth + 1), dict):
                members |= options
            else:
                self.open[path] = own
        return members

    def value(self, file: SourceFile, node: Node, path: str, depth: int = 0) -> Any:
        plain = super().value(file, node, path, depth)
        if node.type not in INVOCATIONS or plain is not UNRESOLVED or depth > _DEEPEST:
            return plain
        function, name, known = children_of(node)[0], called_name(self._project, file, node), knowledge()["values"]
        if _ENCODER.fullmatch(file.callee(node)) and given_to(node):
            return self.value(file, given_to(node)[0], path, depth + 1)
        if name == "encode" and function.type in MEMBERS:
            return self.value(file, children_of(function)[0], path, depth + 1)
        if name in known["settings"]:
            return self.value(file, children_of(node)[-1], path, depth + 1)
        if name in known["turns"]:
            return self.of(file, node, ("content",), path, depth) | {"role": known["turns"][name]}
        if DATED_TYPE.search(name):
            return {"type": UNRESOLVED}
        if platform := self._platform_of(file, node):
            self.makers.append(Written(file, node))
            return self.of(file, node, (MODEL_ID,), path, depth) | {MODEL_PLATFORM: platform}
        return UNRESOLVED

    def _platform_of(self, file: SourceFile, call: Node) -> str | None:
        """Of `anthropic(ID)`, also where `anthropic` has another name or comes from `createAnthropic(...)`."""
        function = children_of(call)[0]
        for _ in range(_DEEPEST):
            binding = self._project.definition(file, function)
            if not (binding and binding.value and binding.value != function):
                break
            file, function = binding.file, binding.value
        if function.type in CALLS:
            function = children_of(function)[0]
        name = self._project.original_name(file, function)
        if "@ai-sdk/" not in file.text and "pydantic_ai" not in file.text:
            return None
        platform: str | None = knowledge()["values"]["models"].get(name)
        return platform
