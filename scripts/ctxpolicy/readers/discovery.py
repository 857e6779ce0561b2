"""The files behind the paths that a user gave, and the format of each."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.files import FOLDERS_WITHOUT_LOGS
from ctxpolicy.core.own_files import is_report_file
from ctxpolicy.readers.body_files import by_name, is_body_file
from ctxpolicy.readers.client_bodies import SUFFIXES
from ctxpolicy.readers.formats.tool_list import is_tool_list
from ctxpolicy.readers.known_formats import (
    BODY_INDEX,
    CLAUDE_CODE,
    FORMATS,
    TELEMETRY,
    TRACE,
    Format,
)
from ctxpolicy.readers.look_alikes import look_alike
from ctxpolicy.readers.prefixes import PREFIX
from ctxpolicy.readers.recognition import recognise, recognise_behind_prefixes
from ctxpolicy.readers.records import is_json
from ctxpolicy.readers.source import HEAD_BYTES, STDIN, Source
from ctxpolicy.wire.parsing import NOT_UTF8, Unreadable, parse_json
from ctxpolicy.wire.reading import Reading

_FILES_SHOWN = 10
_RECORD_INSTEAD = "To record the calls that a program makes to Claude, use `ctxpolicy run -- COMMAND`"


class Discovery:
    """With `takes_tool_lists`, a named file that is a list of tools goes to `tool_sources`, and is not refused."""

    def __init__(self, reading: Reading, takes_tool_lists: bool) -> None:
        self._reading, self._takes_tool_lists = reading, takes_tool_lists
        self.tool_sources: list[Source] = []
        # The first files in folders that are not logs, and what each looks like if that is known.
        self._passed_over: dict[str, str | None] = {}

    def passed_over(self) -> list[str]:
        """Lines that say why the files in the folders were not read."""
        files = sorted(self._passed_over.items(), key=lambda file: file[1] is None)[:_FILES_SHOWN]
        lines = [f"{name}: looks like {what}" if what else f"{name}: in no known format" for name, what in files]
        return [*lines, _RECORD_INSTEAD] if lines else []

    def sources_by_format(self, paths: list[str]) -> dict[Format, list[Source]]:
        names = list(self._names(paths))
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
        if self._takes_tool_lists and source.named and is_tool_list(head):
            self.tool_sources.append(source)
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
        if other or len(self._passed_over) < _FILES_SHOWN:
            self._passed_over[source.name] = other
        self._reading.skip("files that are not logs")
        return None

    def _names(self, paths: list[str]) -> Iterator[tuple[str, bool]]:
        """Each file, and whether the user named it rather than its folder."""

        def unlisted(error: OSError) -> None:
            self._reading.problem(error.filename, 0, str(error.strerror))

        for path in paths:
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
