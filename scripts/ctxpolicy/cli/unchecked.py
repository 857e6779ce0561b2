"""What a count of errors does not cover, so that "0 errors" never stands for "not looked at"."""

from typing import NamedTuple

from ctxpolicy.cli.selection import Selection
from ctxpolicy.core.display import counted
from ctxpolicy.readers import Log


class Unchecked(NamedTuple):
    requests_without_bodies: int
    unreadable_records: int
    hidden_error_codes: list[str]

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.requests_without_bodies:
            notes.append(f"Not checked: {counted(self.requests_without_bodies, 'request')} logged without a body.")
        if self.unreadable_records:
            notes.append(f"Not checked: {counted(self.unreadable_records, 'record')} that could not be read in full.")
        if self.hidden_error_codes:
            codes = ", ".join(self.hidden_error_codes)
            notes.append(f"Not counted: errors that --select, --ignore or pyproject.toml hides ({codes}).")
        return notes


def unchecked_in(log: Log, without_bodies: int, selection: Selection) -> Unchecked:
    """Call it once the log is read and checked."""
    return Unchecked(without_bodies, log.problem_count, sorted(selection.hidden_errors))
