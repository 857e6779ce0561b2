"""The mutants of one file, by mutmut's operators.

`mutmut run` changes only the bodies of undecorated functions. Here its operators also reach properties, constants,
fields and default arguments.
"""

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import libcst as cst
from libcst.metadata import MetadataWrapper, ParentNodeProvider, PositionProvider
from mutmut.mutation.mutators import mutation_operators

# These read like wording, but code compares them with stored text.
COMPARED_PHRASES = ("A default", "Twice the most", "prompt is too long")
# As in mutmut: a changed call to one of these can only raise.
UNMUTATED_CALLS = ("len", "isinstance")


class Mutant(NamedTuple):
    """`source` is the whole changed file, and `lines` those of the changed statement.

    `function` is the qualified name of the function whose body changed. It is empty for code that runs on import.
    """

    file: str
    source: str
    line: int
    lines: range
    function: str
    change: str
    is_wording: bool


def mutants_of(file: str, source: str) -> Iterator[Mutant]:
    wrapper = MetadataWrapper(cst.parse_module(source))
    positions, parents = wrapper.resolve(PositionProvider), wrapper.resolve(ParentNodeProvider)
    lines = source.splitlines(keepends=True)
    for node in _nodes(wrapper.module):
        changes = [
            changed for kind, _, operator in mutation_operators if isinstance(node, kind) for changed in operator(node)
        ]
        if not changes:
            continue
        start, end = positions[node].start, positions[node].end
        before = "".join(lines[: start.line - 1]) + lines[start.line - 1][: start.column]
        after = lines[end.line - 1][end.column :] + "".join(lines[end.line :])
        ancestry = _ancestry(node, parents)
        statement = positions[next(each for each in reversed(ancestry) if isinstance(each, cst.BaseStatement))]
        for changed in changes:
            code = wrapper.module.code_for_node(changed)
            yield Mutant(
                file=file,
                source=before + code + after,
                line=start.line,
                lines=range(statement.start.line, statement.end.line + 1),
                function=_function(ancestry),
                change=" ".join(f"{wrapper.module.code_for_node(node)} -> {code}".split()),
                is_wording=_is_wording(node),
            )


def _nodes(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    is_left_alone = isinstance(node, cst.Call) and getattr(node.func, "value", None) in UNMUTATED_CALLS
    if not (is_left_alone or isinstance(node, cst.Annotation)):
        yield node
        for child in node.children:
            yield from _nodes(child)


def _ancestry(node: cst.CSTNode, parents: Mapping[cst.CSTNode, cst.CSTNode]) -> list[cst.CSTNode]:
    """From the module down to the node."""
    return [*_ancestry(parents[node], parents), node] if node in parents else [node]


def _function(ancestry: list[cst.CSTNode]) -> str:
    names: list[str] = []
    for depth, node in enumerate(ancestry):
        if isinstance(node, cst.ClassDef):
            names.append(node.name.value)
        elif isinstance(node, cst.FunctionDef):
            return ".".join([*names, node.name.value]) if ancestry[depth + 1] is node.body else ""
    return ""


def _is_wording(node: cst.CSTNode) -> bool:
    """A plain string with a space in it. Codes, paths, keys and choices have none, and patterns are raw strings."""
    if not isinstance(node, cst.SimpleString) or node.prefix:
        return False
    text = ast.literal_eval(node.value)
    return " " in text and text not in COMPARED_PHRASES
