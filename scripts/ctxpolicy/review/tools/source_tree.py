"""A folder of source code that an agent may search and read.

The folder is walked once, and a name that a model gives is only ever looked up in the result. It never reaches the
file system, so no spelling of it can lead anywhere else.
"""

import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ctxpolicy.core.credentials import masked
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.review.tools import withheld
from ctxpolicy.review.tools.ignoring import Rule, is_ignored, rules_above, rules_in
from ctxpolicy.review.tools.tool import INTEGER, MAX_CHARACTERS, TEXT, Definition, Tool, by_name, tool, within

MAX_FILE_BYTES = 2**20
MAX_FILES = 20_000
_LISTING_CHARACTERS = 2000
_LINES_READ, _LINE_CHARACTERS = 120, 400
_HITS, _HITS_IN_A_FILE, _HIT_CHARACTERS = 30, 8, 140
_MOST_TERMS = 8
# What a page leaves free for its last line.
_PAGE = MAX_CHARACTERS - 200
SOURCE_DEFINITIONS = by_name(
    Definition(
        "search", "Literal source search; | separates terms. No text lists files.", {"text": TEXT, "under": TEXT}
    ),
    Definition("read", "Source lines.", {"file": TEXT, "start": INTEGER, "end": INTEGER}, ["file"]),
)


class SourceText(NamedTuple):
    """`stored` is the file exactly. `lines` are as an agent sees them: masked, and without a BOM or line endings."""

    stored: str
    lines: list[str]


class SourceTree:
    """`without` are files and folders to leave out as well, such as the log and the folder that a review writes."""

    def __init__(self, root: str | Path, without: Iterable[str | Path] = ()) -> None:
        if not Path(root).is_dir():
            raise CannotRun(f"--source {root}: not a folder")
        self._root = Path(root).resolve()
        self._without = {Path(path).resolve() for path in without}

    def tools(self) -> list[Tool]:
        return [tool(SOURCE_DEFINITIONS["search"], self.search), tool(SOURCE_DEFINITIONS["read"], self.read)]

    def listing(self, under: str = "") -> str:
        """The files, or where they are too many the folders, to the depth that fits."""
        names = self._names_under(under)
        top = _tidy(under).count("/") + bool(_tidy(under))
        for depth in range(max((name.count("/") for name in names), default=top), top - 1, -1):
            if len(text := "\n".join(_to_depth(names, depth))) <= _LISTING_CHARACTERS:
                break
        else:
            text = "\n".join(sorted(_to_depth(names, top), key=lambda line: not line.endswith(" files)")))
            text = text[:_LISTING_CHARACTERS].rpartition("\n")[0] + f"\n[cut; {len(names)} files in all]"
        # No count is given: it would change with every cache and build on the user's machine.
        cut = f"\n[only the first {MAX_FILES} files are open]" if len(self._files) == MAX_FILES else ""
        return masked(text if names else "No file can be read.") + cut

    def check_place(self, file: str, line: int) -> str | None:
        """Why there is no such place, or None if there is."""
        try:
            count = len(self.text_of(file).lines)
        except CannotRun as error:
            return str(error)
        return None if type(line) is int and 1 <= line <= count else f"{file} has {count} lines, and no line {line}."

    def name_of(self, file: str) -> str:
        """As the listing spells it."""
        if not isinstance(file, str) or _tidy(file) not in self._files:
            # One answer for both, so that it does not show what exists.
            raise CannotRun(f"{masked(repr(file))[:200]} is not in the source, or is left out.")
        return _tidy(file)

    def text_of(self, file: str) -> SourceText:
        name = self.name_of(file)
        if (stored := self._stored(name)) is None:
            raise CannotRun(f"{name} can no longer be read.")
        return SourceText(stored, _shown_lines(name, stored))

    def read(self, file: str, start: int = 1, end: int | None = None) -> str:
        lines = self.text_of(file).lines
        if not lines:
            return "[empty]"
        within("start", start, 1, len(lines))
        if end is not None and end < start:
            raise CannotRun("end must not be before start.")
        shown: list[str] = []
        size = 0
        for number in range(start, min(len(lines), end or start + _LINES_READ - 1) + 1):
            line = f"{number}|{_around(lines[number - 1], 0, _LINE_CHARACTERS)}"
            if (size := size + len(line) + 1) > _PAGE:
                break
            shown.append(line)
        last = start + len(shown) - 1
        return "\n".join(shown + ([f"[to line {last} of {len(lines)}]"] if last < len(lines) else []))

    def search(self, text: str = "", under: str = "") -> str:
        terms = [term for term in text.lower().split("|") if term.strip()]
        if not terms:
            return self.listing(under)
        within("The number of terms", len(terms), 1, _MOST_TERMS)
        shown: list[str] = []
        for name in self._names_under(under):
            hits = list(self._hits(name, terms))
            if hits and (len(shown) >= _HITS or sum(map(len, shown)) > _PAGE // 2):
                return "\n".join([*shown, f"[more from {masked(name)} on; narrow text or under]"])
            most = _HITS if name == _tidy(under) else _HITS_IN_A_FILE
            shown += hits[:most] + ([f"[{len(hits) - most} more in this file]"] if len(hits) > most else [])
        return "\n".join(shown) or "No match."

    def _hits(self, name: str, terms: list[str]) -> Iterator[str]:
        stored = self._stored(name) or ""
        lower = stored.lower()
        if not any(term in lower for term in terms):
            return
        # What counts is the masked text, or a search could spell out a secret by guesses.
        for number, line in enumerate(_shown_lines(name, stored), 1):
            lower = line.strip().lower()
            if places := [lower.find(term.strip()) for term in terms if term in line.lower()]:
                yield f"{masked(name)}:{number}: {_around(line.strip(), min(places), _HIT_CHARACTERS)}"

    def _names_under(self, under: str) -> list[str]:
        if not (folder := _tidy(under)):
            return list(self._files)
        if names := [name for name in self._files if f"{name}/".startswith(f"{folder}/")]:
            return names
        raise CannotRun(f"{under!r} is not in the source, or is left out.")

    def _stored(self, name: str) -> str | None:
        path = self._root / name
        # A folder on the way may have become a link since the walk.
        return _text_in(path) if os.path.realpath(path) == str(path) else None

    @cached_property
    def _files(self) -> dict[str, None]:
        """In the order of their names."""
        names: list[str] = []
        pending: list[tuple[Path, list[Rule]]] = [(self._root, rules_above(self._root))]
        # Shallow files first, so that it is the deep ones that a huge tree loses.
        for folder, inherited in pending:
            rules = inherited + rules_in(folder / ".gitignore", folder)
            for path, is_folder in self._open_entries(folder, rules):
                if is_folder:
                    pending.append((path, rules))
                elif _text_in(path) is not None:
                    names.append(path.relative_to(self._root).as_posix())
                if len(names) == MAX_FILES:
                    return dict.fromkeys(sorted(names))
        return dict.fromkeys(sorted(names))

    def _open_entries(self, folder: Path, rules: list[Rule]) -> Iterator[tuple[Path, bool]]:
        try:
            with os.scandir(folder) as entries:
                found = sorted((each.name, each.is_dir(follow_symlinks=False)) for each in entries)
        except OSError:
            return
        for name, is_folder in found:
            path = folder / name
            # A diff's header could not spell such a name plainly.
            if not name.isprintable() or "\\" in name or '"' in name or name != name.strip():
                continue
            if path in self._without or withheld.is_secret(name, is_folder) or is_ignored(path, is_folder, rules):
                continue
            if not (is_folder and (withheld.is_dependency(name) or os.path.lexists(path / "pyvenv.cfg"))):
                yield path, is_folder


def _text_in(path: Path) -> str | None:
    """None for a link of either kind, a device or pipe, a log, and what is too large or not UTF-8 text."""
    try:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1 or status.st_size > MAX_FILE_BYTES:
            return None
        with path.open("rb") as file:
            if not os.path.samestat(status, os.fstat(file.fileno())):
                return None
            data = file.read(MAX_FILE_BYTES)
        return None if b"\0" in data or withheld.holds_traffic(path.name, data) else data.decode()
    except (OSError, UnicodeDecodeError):
        return None


def _shown_lines(name: str, stored: str) -> list[str]:
    text = withheld.without_secrets(name, stored.removeprefix("\ufeff").replace("\r\n", "\n"))
    return text.removesuffix("\n").split("\n") if text else []


def _tidy(name: str) -> str:
    return "" if name == "." else name.removeprefix("./").removesuffix("/")


def _to_depth(names: list[str], depth: int) -> list[str]:
    groups = Counter("/".join(name.split("/")[: depth + 1]) + "/" * (name.count("/") > depth) for name in names)
    return [f"{name} ({count} files)" if name.endswith("/") else name for name, count in groups.items()]


def _around(line: str, at: int, width: int) -> str:
    start = max(0, min(at - width // 4, len(line) - width))
    return "[cut]" * (start > 0) + line[start : start + width] + "[cut]" * (start + width < len(line))
