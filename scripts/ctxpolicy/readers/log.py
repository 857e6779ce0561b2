"""Files, folders and pipes as one stream of exchanges."""

import codecs
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from ctxpolicy.errors import CannotRun
from ctxpolicy.exchange import Exchange
from ctxpolicy.jsonvalue import JsonObject
from ctxpolicy.readers.filters import Filters
from ctxpolicy.readers.formats import FORMATS, Format, recognise
from ctxpolicy.readers.reading import Defaults, Problem, Progress, Reading
from ctxpolicy.readers.records import NOT_UTF8, is_json, parse_json
from ctxpolicy.readers.source import HEAD_BYTES, STDIN, Source, Unreadable

PROBLEMS_SHOWN = 10
_FOLDERS_WITHOUT_LOGS = frozenset({".git", ".venv", "node_modules", "__pycache__"})


class Log:
    """Reads as it is iterated: files of one format in the order given, a folder's by name.

    `problems`, `skipped` and `files` are complete once the iteration ends. Iterating again reads the files afresh,
    which a pipe does not allow. `progress` is called with the bytes read and the bytes in all, which is 0 for a pipe.
    """

    def __init__(
        self,
        paths: Iterable[str | Path] | str | Path,
        filters: Filters | None = None,
        defaults: Defaults | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.paths = [str(paths)] if isinstance(paths, str | Path) else [str(path) for path in paths]
        self.filters = filters or Filters()
        self.defaults = defaults
        self.progress = progress
        self.files: dict[str, str] = {}
        self._reading = Reading()

    @property
    def problems(self) -> list[Problem]:
        """What could not be read, up to a limit; `problem_count` counts on past it."""
        return self._reading.problems

    @property
    def problem_count(self) -> int:
        return self._reading.problem_count

    @property
    def skipped(self) -> Counter[str]:
        return self._reading.skipped

    def __iter__(self) -> Iterator[Exchange]:
        reading = self._reading = Reading(self.defaults, self.progress)
        by_format = self._sources_by_format()
        self.files = {source.name: kind.name for kind, sources in by_format.items() for source in sources}
        reading.total_bytes = sum(source.size for sources in by_format.values() for source in sources)
        left_out = self.filters.judge() if self.filters != Filters() else None
        found = False
        for kind, sources in by_format.items():
            for exchange in kind.read(sources, reading):
                if left_out and (heading := left_out(exchange)):
                    reading.skip(heading)
                else:
                    found = True
                    yield exchange
        if not found:
            raise CannotRun("\n".join([f"no requests to read in {', '.join(self.paths[:3])}", *self.notes()]))

    def notes(self) -> list[str]:
        """The first problems and the skipped counts, a line each. They may hold control characters."""
        lines = [str(problem) for problem in self.problems[:PROBLEMS_SHOWN]]
        if self.problem_count > len(lines):
            lines.append(f"and {self.problem_count - len(lines):,} more problems")
        return lines + [f"skipped {what}: {count:,}" for what, count in self.skipped.items()]

    def as_json(self) -> JsonObject:
        return {
            "problems": [problem._asdict() for problem in self.problems],
            "problem_count": self.problem_count,
            "skipped": dict(self.skipped),
        }

    def _sources_by_format(self) -> dict[Format, list[Source]]:
        by_format: dict[Format, list[Source]] = {}
        seen = set()
        for name, named in self._names():
            if (real_name := os.path.realpath(name)) in seen:
                continue
            seen.add(real_name)
            try:
                source = Source(name, named)
                if kind := self._format_of(source):
                    by_format.setdefault(kind, []).append(source)
            except (OSError, Unreadable) as error:
                cause = error.strerror if isinstance(error, OSError) else error
                if named:
                    raise CannotRun(f"{name}: {cause}") from error
                self._reading.problem(name, 0, str(cause))
        return by_format

    def _format_of(self, source: Source) -> Format | None:
        head = source.head()
        if head.removeprefix(codecs.BOM_UTF8).strip() in (b"", b"[]") and len(head) < HEAD_BYTES:
            self._reading.skip("empty files")
            return None
        kind = recognise(head, source.named)
        if kind is None and head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise Unreadable(NOT_UTF8)
        if kind is None and source.named:
            raise Unreadable(_why_unrecognised(head))
        if kind is None:
            self._reading.skip("files that are not logs")
        return kind

    def _names(self) -> Iterator[tuple[str, bool]]:
        def unlisted(error: OSError) -> None:
            self._reading.problem(error.filename, 0, str(error.strerror))

        for path in self.paths:
            if path == STDIN or not Path(path).is_dir():
                yield path, True
                continue
            for folder, folders, names in os.walk(path, onerror=unlisted):
                folders[:] = sorted(set(folders) - _FOLDERS_WITHOUT_LOGS)
                files = (Path(folder, name) for name in sorted(names))
                yield from ((str(file), False) for file in files if file.is_file())


def _why_unrecognised(head: bytes) -> str:
    cause = f"not a request or a log in a known format ({', '.join(kind.name for kind in FORMATS)})"
    if is_json(head) and len(head) < HEAD_BYTES and b"\n{" not in head:
        try:
            parse_json(head)
        except Unreadable as error:
            return f"{cause}; {error}"
    return cause
