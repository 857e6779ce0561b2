"""Whole-file reads and writes with errors a user can act on."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ctxpolicy.errors import CannotRun

MAX_DOCUMENT_BYTES = 256 * 2**20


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


def read_json(path: Path, parse: Callable[[str], Any] = json.loads) -> Any:
    try:
        return parse(read_text(path))
    except json.JSONDecodeError as error:
        raise CannotRun(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise CannotRun(f"{path}: JSON nested too deeply, or with a number too long, to read") from error


def write_atomic(path: Path, content: str | bytes) -> None:
    """Replace the file in one step, keeping its permissions and any symbolic link to it."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                # A lone surrogate, which JSON allows, goes out as the escape it came in as.
                file.write(content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise CannotRun(f"{path}: cannot write: {error.strerror}") from error
