"""The uses of a name that do not lead to an SDK call."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path

from tree_sitter import Node

from ctxpolicy.migrate.bindings import Binding, hands_on, is_assigned
from ctxpolicy.migrate.calls import Call
from ctxpolicy.migrate.imports import module_path
from ctxpolicy.migrate.project import Project
from ctxpolicy.rewriting.syntax import SourceFile, Spot

_WORD = re.compile(r"[\w$]+")
# How a notebook writes the line break or tab before a name.
_ESCAPE = re.compile(r"\\[nt]")
_LOADER = re.compile(
    r"\b(?:import_module|__import__|import_string|run_path|run_module|spec_from_file_location|require|import|exec)\("
    r"|\bsys\.modules\b"
)
_QUOTED_NAME = re.compile(r"""["'`]([\w./@-]+)["'`]""")
_SETTER = re.compile(r"\b(?:setattr|patch\.object|defineProperty)$")


class Uses:
    """`unparsed` is the text of code that is not analysed. It uses a name if it spells that and its module."""

    def __init__(self, project: Project, calls: list[Call], unparsed: Mapping[Path, str]) -> None:
        self._project, self._unparsed = project, unparsed
        # The ids of the nodes through which calls get their arguments.
        self.followed: set[int] = set().union(*(call.evaluation.visited for call in calls))
        self._aliases: defaultdict[Binding, dict[Binding, None]] = defaultdict(dict)
        for call in calls:
            for binding, alias in call.evaluation.aliases:
                self._aliases[binding][alias] = None
        # Many calls share one constant, and many files one name.
        self.untraced = cache(self._untraced)
        self.may_change = cache(self._may_change)
        self._assignments = cache(self._find_assignments)
        self._references = cache(self._find_references)
        self._used_whole = cache(self._find_used_whole)

    def reassigned(self, binding: Binding) -> Spot | None:
        """One place where the name is given another value from outside, as by `settings.LIMIT = 1`."""
        if not binding.is_top_level:
            return None
        found = self._assignments(binding.name)
        return found.get(binding) or (found.get(None) if binding.name.isupper() else None)

    def _untraced(self, binding: Binding) -> Spot | None:
        """One place where the value may be read by something other than a call."""
        own = (use for use in binding.changes.uses if use.id not in self.followed)
        if node := next(own, binding.exposed_at):
            return binding.file.spot(node)
        if not binding.is_top_level:
            return None
        if spot := next(self._elsewhere(binding), None):
            return spot
        # What is exported and not imported here is there for code that is not here.
        if binding.exported_at and binding not in self._references(binding.name)[0]:
            return binding.file.spot(binding.exported_at)
        return None

    def _may_change(self, binding: Binding) -> Spot | None:
        """One place where code that is not followed gets hold of the object."""
        for use in binding.changes.uses:
            if use.id not in self.followed and hands_on(binding.file, use):
                return binding.file.spot(use)
        for alias in self._aliases.get(binding, ()):
            if alias.changes.is_mutated or alias.changes.members:
                return alias.file.spot(alias.value or alias.reads[0])
            if spot := self.may_change(alias):
                return spot
        if binding.exposed_at:
            return binding.file.spot(binding.exposed_at)
        return next(self._elsewhere(binding), None) if binding.is_top_level else None

    def _elsewhere(self, binding: Binding) -> Iterator[Spot]:
        path, name = binding.file.path, binding.name
        module = _WORD.findall(module_path(path).name) or [name]
        resolved, unresolved = self._references(name)
        yield from resolved.get(binding, ())
        if name.isupper():
            # Frameworks hand such names on, as in `settings.MODEL`, without a word of the file that defines them.
            yield from unresolved.values()
        for other in self._spelling.get(module[-1], ()):
            if other in self._unparsed and other in self._spelling.get(name, ()):
                text = self._unparsed[other]
                yield Spot(other, text.count("\n", 0, text.find(name)) + 1)
            elif other in unresolved and other != path:
                yield unresolved[other]
        if spot := self._used_whole(module[-1]).get(path):
            yield spot
        if binding.file.is_python or binding.exported_at:
            yield from filter(None, map(self._loaded_names.get, (module[-1], name)))

    @cached_property
    def _loaded_names(self) -> dict[str, Spot]:
        """The names in the strings of files that load modules at run time. Any may be a module, or read from one."""
        found: dict[str, Spot] = {}
        for path, text in self._project.texts.items():
            if not _LOADER.search(text):
                continue
            for number, line in enumerate(text.split("\n"), 1):
                for word in _WORD.findall(" ".join(_QUOTED_NAME.findall(line))):
                    found.setdefault(word, Spot(path, number))
        return found

    def _find_assignments(self, name: str) -> dict[Binding | None, Spot]:
        """By what is assigned to, which is None if that is not known."""
        found: dict[Binding | None, Spot] = {}
        for path in self._parsed_spelling(name):
            names = self._project.names(path)
            for node in names.references.get(name, ()):
                if is_assigned(node) or _is_set_by_name(names.file, node):
                    found.setdefault(self._project.definition(names.file, node), names.file.spot(node))
        return found

    def _find_references(self, name: str) -> tuple[dict[Binding, list[Spot]], dict[Path, Spot]]:
        """The references to a name that are not followed: by what they stand for, or by file if that is not known."""
        resolved: dict[Binding, list[Spot]] = {}
        unresolved: dict[Path, Spot] = {}
        for path in self._parsed_spelling(name):
            names = self._project.names(path)
            for node in names.references.get(name, ()):
                binding = self._project.definition(names.file, node)
                if binding is None:
                    unresolved.setdefault(path, names.file.spot(node))
                    continue
                spots = resolved.setdefault(binding, [])
                if node.id not in self.followed:
                    spots.append(names.file.spot(node))
        return resolved, unresolved

    def _find_used_whole(self, word: str) -> dict[Path, Spot]:
        return {
            module: self._project.file(path).spot(node)
            for path in self._parsed_spelling(word)
            for module, node in self._project.modules_used_whole(path)
        }

    def _parsed_spelling(self, word: str) -> list[Path]:
        return [path for path in self._spelling.get(word, ()) if path in self._project.texts]

    @cached_property
    def _spelling(self) -> dict[str, dict[Path, None]]:
        """By word, the files that spell it, in order. Only those need to be parsed."""
        index: defaultdict[str, dict[Path, None]] = defaultdict(dict)
        for path, text in {**self._project.texts, **self._unparsed}.items():
            for word in set(_WORD.findall(_ESCAPE.sub(" ", text))):
                index[word][path] = None
        return index


def _is_set_by_name(file: SourceFile, content: Node) -> bool:
    """As in `setattr(settings, "LIMIT", 1)`."""
    arguments = content.parent.parent if content.parent and content.parent.type == "string" else None
    call = arguments.parent if arguments else None
    return call is not None and bool(_SETTER.search(file.callee(call)))
