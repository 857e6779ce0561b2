"""Python and TypeScript or JavaScript files, parsed."""

import ast
import warnings
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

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
SUBSCRIPTS = ("subscript", "subscript_expression")
SPREADS = ("dictionary_splat", "list_splat", "spread_element")
WRAPPERS = ("parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression")
FUNCTIONS = (
    *("function_definition", "lambda", "function_declaration", "function_expression", "arrow_function"),
    *("method_definition", "generator_function", "generator_function_declaration"),
)
_LONGEST_TAIL = 200


@cache
def _parser(suffix: str) -> Parser:
    return Parser(Language(_GRAMMARS[suffix]()))


def text_of(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def children_of(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def descendants(node: Node, not_inside: tuple[str, ...] = ()) -> Iterator[Node]:
    """In the order of the text, the node itself first."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if node.type not in not_inside:
            pending += reversed(node.named_children)


class Spot(NamedTuple):
    path: Path
    line: int

    @property
    def short(self) -> str:
        return f"{self.path.name}:{self.line}"


class SourceFile:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text, self.data = path, text, text.encode()
        self.is_python = path.suffix.startswith(".py")
        self.root = _parser(path.suffix).parse(self.data).root_node

    @cached_property
    def is_sound(self) -> bool:
        """Whether all of it parses. Python's own parser is stricter than the grammar."""
        if not self.is_python or self.root.has_error:
            return not self.root.has_error
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(self.text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False
        return True

    @cached_property
    def line_ending(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    def spot(self, node: Node) -> Spot:
        return Spot(self.path, node.start_point.row + 1)

    def callee(self, call: Node) -> str:
        return self.tail(children_of(call)[0])

    def label(self, member: Node) -> str:
        """The key of a pair or a keyword argument. Empty for any other node."""
        if member.type not in ("pair", "keyword_argument", "shorthand_property_identifier"):
            return ""
        return self.tail(next(iter(children_of(member)), member)).strip("\"'")

    def tail(self, node: Node) -> str:
        """The end of a node's text. Reading each link of a long chain of calls in full would take quadratic time."""
        return self.data[max(node.start_byte, node.end_byte - _LONGEST_TAIL) : node.end_byte].decode(errors="ignore")
