"""Declared types that spell out the values they allow, so that a new value would not fit."""

import re
from collections.abc import Iterator
from functools import cached_property

from tree_sitter import Node

from ctxpolicy.migrate.project import Project
from ctxpolicy.migrate.values import Written
from ctxpolicy.rewriting.syntax import WRAPPERS, Spot, children_of, text_of

_LITERAL = re.compile(r"""["'`]|\b\d""")
_LISTS_MODELS = re.compile(
    r"\b(?:type|interface) (\w+)\b[^}]{0,400}?claude-|\b(\w+)(?:: ?\w+)? ?= ?(?:\w+\.)?Literal\[[^]]{0,400}?claude-"
)


class Annotations:
    def __init__(self, project: Project) -> None:
        self._project = project

    def fixing(self, place: Written) -> Spot | None:
        """Where such a type is given to the value, or to a name on the way to it."""
        holders = [(place.file, place.node), *((each.file, each.value) for each in place.via if each.value)]
        for file, node in holders:
            for declared in _types_of(node):
                text = text_of(declared)
                if _LITERAL.search(text) or not self._model_types.isdisjoint(re.findall(r"\w+", text)):
                    return file.spot(declared)
        return None

    @cached_property
    def _model_types(self) -> set[str]:
        texts = (text for text in self._project.texts.values() if "claude-" in text)
        return {script or python for text in texts for script, python in _LISTS_MODELS.findall(text)}


def _types_of(value: Node) -> Iterator[Node]:
    while (holder := value.parent) and holder.type in WRAPPERS:
        yield from children_of(holder)[1:]
        value = holder
    if holder and (declared := holder.child_by_field_name("type")):
        yield declared
