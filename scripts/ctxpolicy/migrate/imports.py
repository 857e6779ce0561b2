"""Import statements, and the files of the tree that they lead to."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from ctxpolicy.rewriting.syntax import SUFFIXES, children_of, descendants, text_of

EVERYTHING = "*"
_PACKAGE_FILES = ("__init__", "index")
# Bundlers let these stand for the project's root.
_ROOT_ALIASES = ("@", "~", "#")


class Import(NamedTuple):
    """`module` is in path segments, of which a relative one starts with dots. `name` is empty for a whole module."""

    node: Node
    module: tuple[str, ...]
    name: str
    local: str


def python_imports(statement: Node) -> Iterator[Import]:
    source = statement.child_by_field_name("module_name")
    spelled = text_of(source)
    dots = len(spelled) - len(spelled.lstrip("."))
    # One dot is the file's own folder, and each further one goes up.
    start = (".", *[".."] * (dots - 1)) if dots else ()
    module = (*start, *filter(None, spelled.split(".")))
    for node in children_of(statement):
        name, alias = text_of(node.child_by_field_name("name") or node), text_of(node.child_by_field_name("alias"))
        if source is None:
            # `import a.b` binds `a`, and `import a.b as c` binds `a.b`.
            parts = name.split(".") if alias else name.split(".")[:1]
            yield Import(node, tuple(parts), "", alias or parts[0])
        elif node != source:
            yield Import(node, module, name, alias or name)


def script_imports(statement: Node) -> Iterator[Import]:
    """Those of an `import`, or of an `export ... from`, which hands the module on as a whole."""
    *folders, last = text_of(statement.child_by_field_name("source"))[1:-1].split("/")
    stem, dot, suffix = last.rpartition(".")
    module = (*folders, stem if dot + suffix in SUFFIXES else last)
    if statement.type == "export_statement":
        yield Import(statement, module, EVERYTHING, EVERYTHING)
    for node in descendants(statement):
        if node.type == "import_specifier":
            name = text_of(node.child_by_field_name("name"))
            yield Import(node, module, name, text_of(node.child_by_field_name("alias")) or name)
        elif node.type == "namespace_import":
            yield Import(node, module, "", text_of(children_of(node)[-1]))
        elif node.type == "import_clause":
            defaults = (child for child in children_of(node) if child.type == "identifier")
            yield from (Import(child, module, "default", text_of(child)) for child in defaults)


def module_path(path: Path) -> Path:
    """The absolute path by which a file is imported."""
    stem = path.resolve().with_suffix("")
    return stem.parent if stem.name in _PACKAGE_FILES else stem


class Modules:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_ending: defaultdict[tuple[bool, tuple[str, ...]], list[Path]] = defaultdict(list)
        self._folders: dict[Path, Path] = {}
        for path in paths:
            self._folders[path] = path.resolve().parent
            parts = module_path(path).parts
            for start in range(len(parts)):
                self._by_ending[_is_python(path), parts[start:]].append(path)

    def find(self, importer: Path, module: tuple[str, ...]) -> Path | None:
        """None for a module from outside the tree, and where several files could be meant."""
        folder = self._folders[importer]
        if module and module[-1] == "index":
            module = module[:-1]
        if not module:
            return None
        if module[0] in (".", ".."):
            candidates = [Path(os.path.normpath(folder.joinpath(*module))).parts]
        elif _is_python(importer):
            candidates = [*(root.joinpath(*module).parts for root in (folder, *folder.parents)), module]
        else:
            candidates = [module[1:]] if module[0] in _ROOT_ALIASES else []
        for parts in candidates:
            if found := self._by_ending.get((_is_python(importer), parts)):
                return found[0] if len(found) == 1 else None
        return None


def _is_python(path: Path) -> bool:
    return path.suffix.startswith(".py")
