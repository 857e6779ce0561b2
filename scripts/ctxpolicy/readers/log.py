"""Files, folders and pipes as one stream of exchanges."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.readers.discovery import Discovery
from ctxpolicy.readers.filters import Filters
from ctxpolicy.readers.formats.tool_list import ToolList, read_tool_lists
from ctxpolicy.readers.known_formats import CLAUDE_CODE
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.client_totals import ClientTotals
from ctxpolicy.wire.reading import Defaults, Problem, Progress, Reading

PROBLEMS_SHOWN = 10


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
        reading = self._reading = Reading(self.defaults, self.progress)
        discovery = Discovery(reading, self.takes_tool_lists)
        by_format = discovery.sources_by_format(self.paths)
        self._tool_sources = discovery.tool_sources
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
            lines = [f"no requests to read in {', '.join(self.paths[:3])}", *self.notes(), *discovery.passed_over()]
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
