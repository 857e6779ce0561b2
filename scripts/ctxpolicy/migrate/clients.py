"""The client that a call goes through: one of the SDK's, a class of the project, or one that cannot be told."""

import re
from functools import cache, cached_property
from typing import NamedTuple

from tree_sitter import Node

from ctxpolicy.core.exchange import SDK_CLIENTS
from ctxpolicy.migrate.project import Project
from ctxpolicy.rewriting.syntax import CALLS, MEMBERS, WRAPPERS, SourceFile, children_of

METHODS = "create|stream|parse|count_tokens|countTokens|tool_runner|toolRunner"
_PROVIDERS = {prefix + name: provider for provider, name in SDK_CLIENTS.items() for prefix in ("", "Async")}
_CLASS = re.compile(r"\bclass[ \t]+(\w+)")
_DEFINES_METHOD = re.compile(rf"(?m)(?:^[ \t]*|\b(?:def|async|function) |[{{,] ?)(?:{METHODS}) ?[(:=]")
_DEFINES_RESOURCE = re.compile(
    r"\b(?:def|get|class) messages\b|\bmessages ?[:=] ?(?:(?:new )?_?[A-Z]\w*\(|(?:self|this)\b(?!\.)|\{)"
)
_CALLS_SDK = re.compile(rf"\bmessages\s*\.\s*(?:{METHODS})\b")
_LONGEST_WAY = 60


class Client(NamedTuple):
    """`providers` are those that it may be for. `doubt` says why it may not be the SDK's."""

    providers: tuple[str, ...]
    doubt: str = ""


class Clients:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._named_in = cache(lambda file: _providers_in(file.text))

    def of(self, file: SourceFile, node: Node) -> Client:
        """`node` is a client, or anything that is reached from one, such as its method."""
        maker = self._maker(file, node)
        if maker in self._own_classes:
            return Client((), "Its client is a class of this project, which may change the request.")
        if maker in _PROVIDERS:
            return Client((_PROVIDERS[maker],))
        doubt = "Its client may be this project's own stand-in for the SDK, which may change the request."
        return Client(self._named_in(file) or self._named_anywhere, doubt if self._has_mirror else "")

    def is_from_sdk(self, file: SourceFile, node: Node) -> bool:
        return self._maker(file, node) in _PROVIDERS

    def _maker(self, file: SourceFile, node: Node) -> str:
        """The name of the class or function that made the object. Empty if the source does not show it."""
        for _ in range(_LONGEST_WAY):
            binding = self._project.definition(file, node)
            if binding and binding.value:
                file, node = binding.file, binding.value
            elif node.type in (*MEMBERS, *WRAPPERS):
                node = children_of(node)[0]
            elif node.type in (*CALLS, "new_expression"):
                node = children_of(node)[0]
                name = self._project.original_name(file, node)
                if name not in ("with_options", "withOptions", "bind"):
                    return name
            else:
                break
        return ""

    @cached_property
    def _own_classes(self) -> set[str]:
        return {name for text in self._project.texts.values() for name in _CLASS.findall(text)}

    @cached_property
    def _named_anywhere(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each for text in self._project.texts.values() for each in _providers_in(text)))

    @cached_property
    def _has_mirror(self) -> bool:
        """Whether the project has a `messages.create` of its own that calls the SDK, which a test's fake does not."""
        texts = self._project.texts.values()
        forwards = any(_CALLS_SDK.search(text) and _DEFINES_METHOD.search(text) for text in texts)
        return forwards and any(map(_DEFINES_RESOURCE.search, texts))


def _providers_in(text: str) -> tuple[str, ...]:
    return tuple(provider for provider, name in SDK_CLIENTS.items() if f"{name}(" in text or f"{name} as " in text)
