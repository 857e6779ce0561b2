"""Whole-file reads and writes with errors a user can act on."""

import json
import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ctxpolicy.core.errors import CannotRun

MAX_DOCUMENT_BYTES = 256 * 2**20
FOLDERS_WITHOUT_LOGS = frozenset({".git", ".venv", "node_modules", "__pycache__"})


def read_text(path: Path) -> str:
    """A UTF-8 file without its BOM. Line endings stay as they are."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_DOCUMENT_BYTES + 1)
        if len(data) > MAX_DOCUMENT_BYTES:
            raise CannotRun(f"{path}: larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MB")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise CannotRun(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CannotRun(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from error


def read_head(path: Path, size: int) -> bytes:
    """The first bytes, to tell a file's kind by. Empty for what is no regular file or cannot be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(size)
    return b""


def read_json(path: Path, parse: Callable[[str], Any] = json.loads) -> Any:
    try:
        return parse(read_text(path))
    except json.JSONDecodeError as error:
        raise CannotRun(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise CannotRun(f"{path}: JSON nested too deeply, or with a number too long, to read") from error


class NewFile(NamedTuple):
    """`most_allowed` caps the permission bits, which are otherwise those of the file it replaces, or the usual."""

    path: Path
    content: str | bytes
    most_allowed: int = 0o7777


def write_atomic(path: Path, content: str | bytes) -> None:
    """Replace a file whatever it holds, as the maintainers' tools do. Commands write through `Outputs`."""
    write_files([NewFile(path, content)])


def write_files(files: Sequence[NewFile], renamed: Mapping[Path, Path] | None = None) -> None:
    """All or none: each is written beside its place, and only then are they moved in. Symbolic links stay."""
    for file in files:
        refuse_unwritable(file.path)
    targets = [Path(os.path.realpath(file.path)) for file in files]
    drafts = [target.with_name(f".{os.urandom(8).hex()}.tmp") for target in targets]
    new_folders = {folder for target in targets for folder in target.parents if not folder.exists()}
    try:
        for file, draft, target in zip(files, drafts, targets, strict=True):
            with _writing(file.path):
                _write_draft(file, draft, target)
        for source, target in (*(renamed or {}).items(), *zip(drafts, targets, strict=True)):
            with _writing(target):
                source.replace(target)
    except BaseException:
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()
        for folder in sorted(new_folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        raise


def refuse_unwritable(path: Path) -> None:
    """Moving a draft into place would replace a read-only file or a device without complaint."""
    with _writing(path):
        target = Path(os.path.realpath(path))
        folder = next(folder for folder in target.parents if folder.exists())
        if not folder.is_dir():
            raise CannotRun(f"{path}: cannot write: {folder} is a file, not a folder")
        if not os.access(folder, os.W_OK):
            raise CannotRun(f"{path}: cannot write: {folder} is read-only")
        with suppress(FileNotFoundError):
            mode = path.stat().st_mode
            if not stat.S_ISREG(mode):
                raise CannotRun(f"{path}: cannot write: it is not a regular file")
            if not (mode & stat.S_IWUSR and os.access(path, os.W_OK)):
                raise CannotRun(f"{path}: cannot write: it is read-only")


def _write_draft(file: NewFile, draft: Path, target: Path) -> None:
    replaced = target.stat() if target.exists() else None
    # Permissions are checked when a file is opened, so it must be private from the start.
    mode = (0o600 if replaced else 0o666) & file.most_allowed
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as opened:
        if replaced:
            with suppress(OSError):
                os.fchown(opened.fileno(), replaced.st_uid, replaced.st_gid)
            os.fchmod(opened.fileno(), stat.S_IMODE(replaced.st_mode) & file.most_allowed)
        # A lone surrogate, which JSON allows, goes out as the escape it came in as.
        content = file.content
        opened.write(content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotRun(f"{path}: cannot write: {error.strerror}") from error
