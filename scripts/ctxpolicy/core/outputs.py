"""The one way in which a command writes: never over an input or a foreign file, and as privately as its inputs."""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.files import FOLDERS_WITHOUT_LOGS, NewFile, refuse_unwritable, write_files

_STDIN = "-"
_OWNER, _GROUP, _OTHERS = stat.S_IRWXU, stat.S_IRWXG, stat.S_IRWXO


class Outputs:
    """Make it before reading anything, `claim` each output before any work, and `write` them all at the end.

    `inputs` are files, folders and `-`. Files in those folders for which `is_skipped` holds are no inputs.
    """

    def __init__(
        self, inputs: Iterable[str | Path | None], is_skipped: Callable[[Path], bool] = lambda path: False
    ) -> None:
        self._folders: list[Path] = []
        self._inputs: dict[Path, os.stat_result] = {}
        self._claimed: dict[Path, os.stat_result | None] = {}
        self._reads_a_stream = False
        for name in filter(None, inputs):
            if name == _STDIN:
                self._add_standard_input()
            elif os.path.isdir(name):  # noqa: PTH112 - `Path.is_dir` raises where it may not look.
                self._folders.append(_real(Path(name)))
                for path in _files_in(Path(name)):
                    if not is_skipped(path):
                        self._add(path)
            else:
                self._add(Path(name))

    def claim(self, path: Path, kind: str, is_own: Callable[[Path], bool], updates: Path | None = None) -> None:
        """Refuse unless the file is new, empty or an earlier output, as `is_own` tells. `kind` names such an output.

        `updates` is an input that this output is meant to bring up to date, should the two be one file.
        """
        real, state = _real(path), _state(path)
        if real in self._claimed:
            raise CannotRun(f"{path}: two outputs would be written to this file; name another")
        if state and not (updates and _real(updates) == real):
            for source, source_state in self._inputs.items():
                if os.path.samestat(state, source_state):
                    alias = "" if source == real else f", as {source}"
                    raise CannotRun(f"{path} is also an input{alias}; name another output")
        refuse_unwritable(path)
        if state and state.st_size and not is_own(path):
            raise CannotRun(f"{path} exists and is not {kind}; move it away, or name another output")
        self._claimed[real] = state

    def refuse_inside_inputs(self, path: Path) -> None:
        """For an output that a later run over the same folder would take for a part of its input."""
        places = (_real(path), _real(path.parent) / path.name)
        for folder in self._folders:
            if any(place.is_relative_to(folder) for place in places):
                raise CannotRun(f"{path} is inside an input folder, so the next run would read it; name another place")

    def refuse_changed(self, paths: Iterable[Path]) -> None:
        """Refuse if someone else has written to one of these inputs or claimed outputs since we first saw it."""
        seen = self._inputs | self._claimed
        for path in paths:
            if _real(path) in seen and _version(seen[_real(path)]) != _version(_state(path)):
                raise changed_meanwhile(path)

    def write(
        self,
        copies: Mapping[Path, str | bytes],
        in_place: Mapping[Path, str] | None = None,
        renamed: Mapping[Path, Path] | None = None,
    ) -> None:
        """`in_place` are inputs that the user asked to have rewritten. Every other path was claimed."""
        in_place, renamed = in_place or {}, renamed or {}
        self.refuse_changed([*copies, *in_place, *renamed, *renamed.values()])
        files = [NewFile(path, content, self._most_allowed(path)) for path, content in copies.items()]
        write_files([*files, *(NewFile(path, content) for path, content in in_place.items())], renamed)

    def _add(self, path: Path) -> None:
        # An input that is missing is the reader's to report.
        if state := _state(path):
            self._inputs[_real(path)] = state
            self._reads_a_stream |= not stat.S_ISREG(state.st_mode)

    def _add_standard_input(self) -> None:
        self._reads_a_stream = True
        with suppress(OSError, ValueError):
            self._inputs[Path(_STDIN)] = os.fstat(sys.stdin.fileno())

    def _most_allowed(self, output: Path) -> int:
        """The permission bits that every input grants, counting the folders that shield it and not the output."""
        if self._reads_a_stream:
            return _OWNER
        shields = {folder for path in self._inputs for folder in path.parents} - set(_real(output).parents)
        allowed = _OWNER | _GROUP | _OTHERS
        for state in self._inputs.values():
            allowed &= _granted(state, stat.S_IRGRP, stat.S_IROTH) & (state.st_mode | _OWNER)
        for state in filter(None, map(_state, shields)):
            allowed &= _granted(state, stat.S_IXGRP, stat.S_IXOTH)
        return allowed


def changed_meanwhile(path: Path) -> CannotRun:
    return CannotRun(f"{path} changed while this command ran, so nothing was written; run it again")


def _granted(state: os.stat_result, to_group: int, to_others: int) -> int:
    """Whom a copy of this file may let in.

    The copy belongs to our own group. If the file belongs to another, ours counts among its others.
    """
    others_may = state.st_mode & to_others
    group_may = state.st_mode & to_group and (others_may or state.st_gid == os.getegid())
    return _OWNER | (_GROUP if group_may else 0) | (_OTHERS if others_may else 0)


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = set(folders) - FOLDERS_WITHOUT_LOGS
        yield from filter(os.path.isfile, (Path(parent, name) for name in names))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _state(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None


def _version(state: os.stat_result | None) -> tuple[int, int, int] | None:
    return None if state is None else (state.st_ino, state.st_size, state.st_mtime_ns)
