"""The code files of a tree, parsed when they are needed, and what a name in one of them stands for in another."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from tree_sitter import Node

from ctxpolicy.migrate.bindings import Binding, outermost_access
from ctxpolicy.migrate.imports import EVERYTHING, Import, Modules
from ctxpolicy.migrate.names import Names
from ctxpolicy.rewriting.syntax import MEMBERS, SourceFile, children_of, text_of


class Project:
    def __init__(self, texts: Mapping[Path, str]) -> None:
        self.texts = texts
        self._modules = Modules(texts)
        self.names = cache(lambda path: Names(SourceFile(path, texts[path])))

    def file(self, path: Path) -> SourceFile:
        return self.names(path).file

    def definition(self, file: SourceFile, node: Node) -> Binding | None:
        """What a name, an item of an import statement or a module's attribute stands for."""
        names = self.names(file.path)
        if imported := names.imports.get(node.id):
            return self._offered(file, imported.module, imported.name)
        if binding := names.binding(node):
            return binding
        if node.type in MEMBERS and (dotted := self._dotted(names, node)):
            return self._offered(file, dotted[:-1], dotted[-1])
        return None

    def home(self, file: SourceFile, node: Node) -> tuple[Path, str] | None:
        """The file at whose top level a name is defined, and what it is called there."""
        names = self.names(file.path)
        if dotted := self._dotted(names, node):
            path = self._modules.find(file.path, dotted[:-1])
            return (path, dotted[-1]) if path else None
        binding = names.binding(node)
        return (file.path, binding.name) if binding and binding.is_top_level else None

    def original_name(self, file: SourceFile, node: Node) -> str:
        """The last part of a dotted name, as it was before any `import ... as`."""
        dotted = self._dotted(self.names(file.path), node)
        return dotted[-1] if dotted and dotted[-1] != "default" else file.tail(node).rpartition(".")[2]

    def imported_by(self, path: Path) -> list[Path]:
        """The files of the project that this one imports."""
        imports = self.names(path).imports.values()
        modules = (module for each in imports for module in (each.module, (*each.module, each.name)))
        return list(dict.fromkeys(filter(None, (self._modules.find(path, module) for module in modules))))

    def modules_used_whole(self, path: Path) -> Iterator[tuple[Path, Node]]:
        """As by `import *` or `vars(module)`, after which any of the module's names may be read."""
        names = self.names(path)
        used = [(each.module, each.node) for each in names.imports.values() if each.name == EVERYTHING]
        for binding in names.bindings():
            if not _import_of(names, binding):
                continue
            for read in binding.reads:
                dotted = self._dotted(names, outermost_access(read, MEMBERS))
                used.append((dotted[: dotted.index("__dict__")] if "__dict__" in dotted else dotted, read))
        for module, node in used:
            if found := self._modules.find(path, module):
                yield found, node

    def _offered(self, importer: SourceFile, module: tuple[str, ...], name: str) -> Binding | None:
        path = self._modules.find(importer.path, module)
        binding = self.names(path).top_level(name) if path else None
        return binding if binding and (importer.is_python or binding.exported_at) else None

    def _dotted(self, names: Names, node: Node) -> tuple[str, ...]:
        """`a.b.c` in segments, with the imported `a` spelled out; empty if `a` is not imported."""
        attributes: list[str] = []
        while node.type in MEMBERS:
            attributes.append(text_of(children_of(node)[-1]))
            node = children_of(node)[0]
        binding = names.binding(node)
        imported = _import_of(names, binding) if binding else None
        return (*imported.module, *filter(None, [imported.name]), *reversed(attributes)) if imported else ()


def _import_of(names: Names, binding: Binding) -> Import | None:
    first = binding.values[0] if binding.values else None
    return names.imports.get(first.id) if first else None
