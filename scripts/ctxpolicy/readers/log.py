"""Files, folders and pipes as one stream of exchanges."""

import codecs
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.files import FOLDERS_WITHOUT_LOGS
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.own_files import is_report_file
from ctxpolicy.readers.body_files import by_name, is_body_file
from ctxpolicy.readers.client_bodies import SUFFIXES
from ctxpolicy.readers.filters import Filters
from ctxpolicy.readers.formats.tool_list import ToolList, is_tool_list, read_tool_lists
from ctxpolicy.readers.look_alikes import look_alike
from ctxpolicy.readers.prefixes import PREFIX
from ctxpolicy.readers.recognition import (
    BODY_INDEX,
    CLAUDE_CODE,
    FORMATS,
    TELEMETRY,
    TRACE,
    Format,
    recognise,
    recognise_behind_prefixes,
)
from ctxpolicy.readers.records import is_json
from ctxpolicy.readers.source import HEAD_BYTES, STDIN, Source
from ctxpolicy.wire.client_totals import ClientTotals
from ctxpolicy.wire.parsing import NOT_UTF8, Unreadable, parse_json
from ctxpolicy.wire.reading import Defaults, Problem, Progress, Reading

PROBLEMS_SHOWN = 10
_RECORD_INSTEAD = "To record the calls that a program makes to Claude, use `ctxpolicy run -- COMMAND`"


class Log:
    """Reads as it is iterated: all files merged in order of time, and each call once. `as_written` does neither.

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
        # If it is set, a named file that is a list of tools is kept for `tool_lists`, and not refused.
        self.takes_tool_lists = False
        self._tool_sources: list[Source] = []
        self._reading = Reading()
        # The first files in folders that are not logs, and what each looks like if that is known.
        self._passed_over: dict[str, str | None] = {}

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

    @property
    def client_totals(self) -> ClientTotals:
        """A session is in it before its first call is handed on."""
        return self._reading.client_totals

    @property
    def is_filtered(self) -> bool:
        return self.filters != Filters()

    def __iter__(self) -> Iterator[Exchange]:
        return self._read(as_written=False)

    def as_written(self) -> Iterator[Exchange]:
        """Every record, for commands that judge each by itself: a format's files in the order given, line by line."""
        return self._read(as_written=True)

    @property
    def has_tool_lists(self) -> bool:
        return bool(self._tool_sources)

    def tool_lists(self) -> Iterator[tuple[str, ToolList]]:
        """Each with its file, once the iteration has ended."""
        for source in self._tool_sources:
            yield from ((source.name, listed) for listed in read_tool_lists(source, self._reading))

    def _read(self, as_written: bool) -> Iterator[Exchange]:
        self._tool_sources = []
        reading = self._reading = Reading(self.defaults, self.progress)
        by_format = self._sources_by_format()
        self.files = {source.name: kind.name for kind, sources in by_format.items() for source in sources}
        reading.total_bytes = sum(source.size for sources in by_format.values() for source in sources)
        wanted = self.filters.as_test(reading)
        # Claude Code's reader orders its own files, and knows its own repeats.
        if as_written or set(self.files.values()) == {CLAUDE_CODE}:
            every = (exchange for kind, sources in by_format.items() for exchange in kind.read(sources, reading))
            exchanges: Iterator[Exchange] = filter(wanted, every)
        else:
            from ctxpolicy.readers.merging import history

            exchanges = history(by_format, reading, wanted)
        first = next(exchanges, None)
        if first is None and self._tool_sources:
            return
        if first is None:
            lines = [f"no requests to read in {', '.join(self.paths[:3])}", *self.notes(), *self._files_passed_over()]
            raise CannotRun("\n".join(lines))
        yield first
        yield from exchanges
        for _ in reading.unclaimed_bodies:
            reading.skip("body files that no index or event joins to an answered call")

    def notes(self) -> list[str]:
        """The first problems, the warnings and the skipped counts, a line each. They may hold control characters."""
        lines = [str(problem) for problem in self.problems[:PROBLEMS_SHOWN]]
        if self.problem_count > len(lines):
            lines.append(f"and {self.problem_count - len(lines):,} more problems")
        for first, count in self._reading.warnings.values():
            lines.append(f"{first} (and {count - 1:,} more like it)" if count > 1 else str(first))
        return lines + [f"skipped {what}: {count:,}" for what, count in self.skipped.items()]

    def as_json(self) -> JsonObject:
        warnings = [first._asdict() | {"count": count} for first, count in self._reading.warnings.values()]
        return {
            "problems": [problem._asdict() for problem in self.problems],
            "problem_count": self.problem_count,
            "skipped": dict(self.skipped),
        } | ({"warnings": warnings} if warnings else {})

    def _files_passed_over(self) -> list[str]:
        files = sorted(self._passed_over.items(), key=lambda file: file[1] is None)[:PROBLEMS_SHOWN]
        lines = [f"{name}: looks like {what}" if what else f"{name}: in no known format" for name, what in files]
        return [*lines, _RECORD_INSTEAD] if lines else []

    def _sources_by_format(self) -> dict[Format, list[Source]]:
        names = list(self._names())
        bodies = {name: named for name, named in names if is_body_file(name)}
        client_bodies = {name: named for name, named in names if name.endswith(SUFFIXES)}
        by_format = self._recognised(each for each in names if each[0] not in bodies and each[0] not in client_bodies)
        loose = self._not_joined(client_bodies, by_format)
        # Beside an invocation log these are parts of its records. Without one they are requests like any other.
        if any(kind.module == "invocations" for kind in by_format):
            self._reading.body_files |= by_name(bodies)
        else:
            loose |= bodies
        transcripts = (source for kind, sources in by_format.items() if kind.name == CLAUDE_CODE for source in sources)
        if subagents := [file for source in transcripts if source.named for file in _subagent_files(source)]:
            given = {_identity(name) for name, _ in names}
            loose |= {file: False for file in subagents if _identity(file) not in given}
        for kind, sources in self._recognised(loose.items()).items():
            by_format.setdefault(kind, []).extend(sources)
        return by_format

    def _not_joined(self, bodies: dict[str, bool], by_format: dict[Format, list[Source]]) -> dict[str, bool]:
        """Leaves Claude Code's body files to the index or events that name them, and returns the others."""
        if not bodies:
            return {}
        sources = {kind.name: sources for kind, sources in by_format.items()}
        indexed = {Path(source.name).parent.resolve() for source in sources.get(BODY_INDEX, ())}
        has_events = any(b"claude_code" in source.head() for source in sources.get(TELEMETRY, ()))
        joined = {name for name in bodies if has_events or Path(name).parent.resolve() in indexed}
        self._reading.body_files |= by_name(joined)
        self._reading.unclaimed_bodies.update(self._reading.body_files)
        return {name: named for name, named in bodies.items() if name not in joined}

    def _recognised(self, names: Iterable[tuple[str, bool]]) -> dict[Format, list[Source]]:
        by_format: dict[Format, list[Source]] = {}
        seen = set()
        for name, named in names:
            if (identity := _identity(name)) in seen:
                self._reading.skip("files already read under this or another name")
                continue
            seen.add(identity)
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
        if self.takes_tool_lists and source.named and is_tool_list(head):
            self._tool_sources.append(source)
            return None
        kind = recognise(head, source.named)
        if kind is None and source.named:
            kind = recognise_behind_prefixes(head, named=False)
        # Only the trace's keys are common enough to turn up in other files.
        other = look_alike(head, kind is not None) if kind is None or kind.name == TRACE else None
        if kind and not other:
            return kind
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise Unreadable(NOT_UTF8)
        if source.named:
            cause = f"looks like {other}, not a Claude request or a log of them" if other else _why_unrecognised(head)
            raise Unreadable(f"{cause}. {_RECORD_INSTEAD}")
        if other or len(self._passed_over) < PROBLEMS_SHOWN:
            self._passed_over[source.name] = other
        self._reading.skip("files that are not logs")
        return None

    def _names(self) -> Iterator[tuple[str, bool]]:
        """Each file, and whether the user named it rather than its folder."""

        def unlisted(error: OSError) -> None:
            self._reading.problem(error.filename, 0, str(error.strerror))

        for path in self.paths:
            if path == STDIN or not Path(path).is_dir():
                yield path, True
                continue
            for folder, folders, names in os.walk(path, onerror=unlisted):
                folders[:] = sorted(set(folders) - FOLDERS_WITHOUT_LOGS)
                files = (Path(folder, name) for name in sorted(names))
                # `--out` may lie in an input folder, and a policy has enough of a request's keys to pass for one.
                yield from ((str(file), False) for file in files if file.is_file() and not is_report_file(file))


def _subagent_files(transcript: Source) -> list[str]:
    """A session's subagents, and the client's own calls, lie in a folder named like its transcript."""
    folder = Path(transcript.name.removesuffix(".gz").removesuffix(".jsonl"), "subagents")
    return [] if transcript.is_pipe else sorted(str(file) for file in folder.rglob("*.jsonl*") if file.is_file())


def _identity(name: str) -> object:
    """The same for every link to a file."""
    with suppress(OSError, ValueError):
        # Some file systems number no files.
        if name != STDIN and (state := Path(name).stat()).st_ino:
            return state.st_dev, state.st_ino
    return os.path.realpath(name)


def _why_unrecognised(head: bytes) -> str:
    cause = f"not a request or a log in a known format ({', '.join(kind.name for kind in FORMATS)})"
    if is_json(head) and len(head) < HEAD_BYTES and b"\n{" not in head:
        try:
            parse_json(head)
        except Unreadable as error:
            return f"{cause}; {error}"
    if python := re.search(rb"\{'\w+': ", head):
        line = head.count(b"\n", 0, python.start()) + 1
        return f"{cause}; line {line} holds a Python dict, so log it with json.dumps"
    lines = head.decode(errors="replace").split("\n")
    if prefixed := next((number for number, text in enumerate(lines, 1) if PREFIX.match(text)), None):
        return f"{cause}; line {prefixed} has text before its JSON, which only traces, batches and Bedrock's logs may"
    return cause
