"""What every format's reader is handed: the user's defaults, and somewhere to say what it could not read."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.wire.client_totals import ClientTotals
from ctxpolicy.wire.converse_request import Translator
from ctxpolicy.wire.parsing import Unreadable
from ctxpolicy.wire.recall import RecallingDecoder

MAX_PROBLEMS_KEPT = 1000
_WARNINGS_KEPT = 20
Progress = Callable[[int, int], None]
OTHER_PROVIDERS = "calls to other providers"
OTHER_ENDPOINTS = "calls to other endpoints"
REPEATS = "repeats of calls already read"


class Problem(NamedTuple):
    """`line` is 0 where the cause concerns the whole file."""

    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}" if self.line else f"{self.file}: {self.cause}"


class Defaults(NamedTuple):
    """What to assume where the input does not record it."""

    provider: str | None = None
    betas: tuple[str, ...] | None = None
    api_version: str | None = None
    model: str | None = None


class Reading:
    """One pass over a log."""

    def __init__(self, defaults: Defaults | None = None, progress: Progress | None = None) -> None:
        self.defaults = defaults or Defaults()
        self.problems: list[Problem] = []
        self.problem_count = 0
        self.skipped: Counter[str] = Counter()
        # By cause: the first place, and how many there were.
        self.warnings: dict[str, tuple[Problem, int]] = {}
        self.total_bytes = 0
        # By name, the input's files that hold a body for a record of an invocation log, or of Claude Code's.
        self.body_files: dict[str, str] = {}
        # The names of Claude Code's among them that no record has asked for yet.
        self.unclaimed_bodies: set[str] = set()
        self.client_totals = ClientTotals()
        # The text of the records so far, unpacked. It tells how much memory a call takes.
        self.parsed_bytes = 0
        self._done_bytes = 0
        self._progress = progress
        # For each file, the last line that was labelled and the exchanges on it.
        self._labelled: dict[str, tuple[int, int]] = {}

    @cached_property
    def decoder(self) -> RecallingDecoder:
        """One for all the files, since a conversation may span them and their number must not multiply its memory."""
        return RecallingDecoder()

    @cached_property
    def translator(self) -> Translator:
        return Translator()

    def blank_exchange(self, file: str, line: int) -> Exchange:
        """For the record just read. Its provider and version are empty, so that `complete` works them out."""
        return Exchange(file=file, line=line, provider="", api_version="", known_keys=self.decoder.keys)

    def problem(self, file: str, line: int, cause: str) -> None:
        self.problem_count += 1
        if len(self.problems) < MAX_PROBLEMS_KEPT:
            self.problems.append(Problem(file, line, cause))

    def warn(self, file: str, line: int, cause: str) -> None:
        """For a record that was read, though perhaps not as its author meant."""
        if cause in self.warnings or len(self.warnings) < _WARNINGS_KEPT:
            first, count = self.warnings.get(cause) or (Problem(file, line, cause), 0)
            self.warnings[cause] = (first, count + 1)

    @contextmanager
    def at(self, file: str, line: int = 0, part: str = "") -> Iterator[None]:
        """Note an `Unreadable` raised inside as a problem at this place, and go on after the block."""
        try:
            yield
        except Unreadable as error:
            self.problem(file, line, f"{part}: {error}" if part else str(error))

    def skip(self, what: str) -> None:
        """Count a thing left out on purpose. `what` is a plural noun phrase."""
        self.skipped[what] += 1

    def advance(self, byte_count: int) -> None:
        self._done_bytes += byte_count
        if self._progress:
            self._progress(self._done_bytes, self.total_bytes)

    def label(self, file: str, line: int) -> str:
        """The default id of an exchange. Those that share a line are numbered from the second on."""
        last_line, count = self._labelled.get(file, (0, 0))
        count = count + 1 if line == last_line else 1
        self._labelled[file] = (line, count)
        return f"{file}:{line}" if count == 1 else f"{file}:{line}#{count}"
