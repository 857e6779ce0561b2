"""The model that a call most likely gets, where a setting or an argument may replace it at run time."""

import re
from functools import cache

from tree_sitter import Node

from ctxpolicy.migrate.project import Project
from ctxpolicy.rewriting.syntax import FUNCTIONS, MEMBERS, SourceFile, children_of, text_of

_MODEL = re.compile(r"""["'`]([\w./:-]{0,80}(?:claude-|anthropic[/:])[\w.@:-]{0,80})""")
_LONGEST_WAY = 10


class Defaults:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._of_attribute = cache(self._find_attribute)

    def of(self, file: SourceFile, node: Node) -> str:
        """As in `os.getenv("MODEL", ID)`, a parameter's default or a field of a class. Empty if there is none."""
        for _ in range(_LONGEST_WAY):
            binding = self._project.definition(file, node)
            if not (binding and binding.value):
                break
            file, node = binding.file, binding.value
        if spelled := _MODEL.search(file.tail(node)):
            return spelled[1]
        if node.type in MEMBERS:
            return self._of_attribute(text_of(children_of(node)[-1]))
        name = text_of(node) if node.type.endswith("identifier") else ""
        while (parent := node.parent) and node.type not in FUNCTIONS:
            node = parent
        return _sole_model(name, [text_of(node.child_by_field_name("parameters"))]) if name else ""

    def _find_attribute(self, name: str) -> str:
        return _sole_model(name, list(self._project.texts.values()))


def _sole_model(name: str, texts: list[str]) -> str:
    """Empty unless every string that is given to the name is one of Claude's ids."""
    setting = re.compile(rf"""\b{re.escape(name)} ?[:=][^\n"'`,]{{0,60}}(["'`][^\n]{{0,160}})""")
    models = [_MODEL.search(given) for text in texts for given in setting.findall(text)]
    return models[0][1] if models and models[0] and all(models) else ""
