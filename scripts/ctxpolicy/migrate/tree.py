"""A source tree: which files to read, and all their findings and rewrites."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from ctxpolicy.errors import CannotRun
from ctxpolicy.facts import Facts
from ctxpolicy.files import read_text
from ctxpolicy.findings import Finding, Located, finding
from ctxpolicy.migrate import mentions
from ctxpolicy.migrate.calls import CallChecker, may_call
from ctxpolicy.migrate.splices import spliced
from ctxpolicy.migrate.syntax import SUFFIXES, Binding, SourceFile
from ctxpolicy.migrate.target import Target
from ctxpolicy.readers.formats import recognise
from ctxpolicy.readers.source import HEAD_BYTES
from ctxpolicy.rewriting import Rewrite

MAX_FILE_BYTES = 2 * 2**20
_CONFIG_SUFFIXES = (".yaml", ".yml", ".toml", ".json", ".ini", ".cfg", ".conf", ".env", ".properties", ".tf", ".sh")
_NOT_OWN_CODE = frozenset((".git", ".venv", "venv", "node_modules", "site-packages", "__pycache__", "dist", "build"))
_NO_CALL_CHECKED = finding(
    "value_unresolved", "", "No SDK call was traced to this model, so its settings are unchecked."
)


def sort_paths(names: list[str]) -> tuple[list[Path], list[str]]:
    """Source and configuration files, and logs. Recordings inside a source tree are history, and are left out."""
    files, logs = [], []
    for name in names:
        path = Path(name)
        found = list(_files_in(path)) if path.is_dir() else [path] * (path.is_file() and _is_code_or_config(path))
        has_code = any(each.suffix in SUFFIXES for each in found)
        own = [each for each in found if each.suffix in SUFFIXES or not _is_log(each, named=each == path)]
        if has_code or (own and len(own) == len(found)):
            files += own
        else:
            logs.append(name)
    return list(dict.fromkeys(files)), logs


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - _NOT_OWN_CODE)
        paths = (Path(parent, name) for name in sorted(names))
        yield from (path for path in paths if _is_code_or_config(path) and path.is_file() and not path.is_symlink())


def _is_code_or_config(path: Path) -> bool:
    return path.suffix in (*SUFFIXES, *_CONFIG_SUFFIXES) or path.name.startswith((".env", "Dockerfile"))


def _is_log(path: Path, named: bool) -> bool:
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError:
        return False
    return recognise(head, named) is not None and (b'"messages"' in head or b"usage" in head or b"request" in head)


class Tree:
    """`findings` are what the move would draw, and `open` those that the rewrites do not repair."""

    def __init__(
        self, paths: list[Path], target: Target, facts: Facts, unsafe: bool, wanted: Callable[[Finding], bool]
    ) -> None:
        self.findings: list[Located] = []
        self.open: list[Located] = []
        self.models: set[str] = set()
        self.calls = 0
        self._wanted = wanted
        self._splices: defaultdict[Path, set[tuple[int, int, str]]] = defaultdict(set)
        self._texts = dict(self._read(paths))
        code = {path: text for path, text in self._texts.items() if path.suffix in SUFFIXES}
        self._calling: set[Path] = set()
        callers = {path for path, text in code.items() if may_call(text)}
        parsed = [SourceFile(path, text) for path, text in code.items() if path in callers or "claude-" in text]
        checker = CallChecker(target, facts, unsafe, wanted, _constants(parsed))
        first_call = self._check_calls(checker, [file for file in parsed if file.path in callers])
        named = set().union(*map(mentions.stop_reasons_named, code.values()))
        if first_call and (unhandled := mentions.unhandled_stops(named)) and wanted(unhandled):
            self._note(first_call._replace(finding=unhandled))
        for path, text in self._texts.items():
            self._check_mentions(
                path, (each for each in mentions.mentions(text, target, facts) if wanted(each.finding))
            )
        self.rewrites = list(self._rewrites())
        self.findings, self.open = (_distinct(side) for side in (self.findings, self.open))

    def _note(self, located: Located) -> None:
        self.findings.append(located)
        self.open.append(located)

    def _read(self, paths: list[Path]) -> Iterator[tuple[Path, str]]:
        for path in paths:
            try:
                if path.stat().st_size > MAX_FILE_BYTES:
                    raise CannotRun(f"It is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
                yield path, read_text(path)
            except CannotRun as error:
                self._note(Located(str(path), 1, finding("file_not_checked", "", str(error))))

    def _check_calls(self, checker: CallChecker, files: list[SourceFile]) -> Located | None:
        first = None
        for file in files:
            if file.root.has_error:
                self._note(
                    Located(str(file.path), 1, finding("file_not_checked", "", "Part of it could not be parsed."))
                )
            for report in checker.reports(file):
                self.calls += 1
                self._calling.add(file.path)
                self.models.add(report.model)
                self.findings += report.findings
                self.open += report.open
                for splice in report.splices:
                    self._splices[splice.file.path].add(splice[1:])
                first = first or Located(str(file.path), report.line, finding("stop_reason_unhandled", "", ""))
        return first

    def _check_mentions(self, path: Path, found: Iterator[mentions.Mention]) -> None:
        for line, each, start, end, replacement in found:
            is_taken = any(a <= start < b for a, b, _ in self._splices[path])
            if replacement and not is_taken:
                self._splices[path].add((start, end, replacement))
                if path.suffix in SUFFIXES and path not in self._calling and self._wanted(_NO_CALL_CHECKED):
                    self._note(Located(str(path), line, _NO_CALL_CHECKED))
            self.findings.append(Located(str(path), line, each))
            self.open += self.findings[-1:] * (not replacement and not is_taken)

    def _rewrites(self) -> Iterator[Rewrite]:
        for path, splices in self._splices.items():
            before = self._texts[path]
            after = spliced(before.encode(), splices)
            ranges = [(start, end) for start, end, _ in splices if end > start]
            breaks = path.suffix in SUFFIXES and after != before and not SourceFile(path, after).is_sound
            if len(set(ranges)) < len(ranges) or (breaks and SourceFile(path, before).is_sound):
                self._note(
                    Located(str(path), 1, finding("file_not_checked", "", "Its repairs conflict, so none was made."))
                )
                self.open += [each for each in self.findings if each.file == str(path)]
            elif after != before:
                yield Rewrite(path, before, after)


def _constants(files: list[SourceFile]) -> dict[str, tuple[SourceFile, Binding] | None]:
    """What files define at their top level, for those that import it. None for a name that several define."""
    constants: dict[str, tuple[SourceFile, Binding] | None] = {}
    for file in files:
        for (scope, name), binding in file.bindings.items():
            if scope == file.root.id and name.isupper():
                constants[name] = None if name in constants else (file, binding)
    return constants


def _distinct(found: list[Located]) -> list[Located]:
    return list(
        {(each.file, each.line, each.finding.code, each.finding.message): each for each in reversed(found)}.values()
    )[::-1]
