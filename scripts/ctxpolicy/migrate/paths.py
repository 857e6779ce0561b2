"""Which files of a tree are read, and as what."""

import os
from collections.abc import Iterator
from pathlib import Path

from ctxpolicy.core.files import read_head
from ctxpolicy.readers.recognition import recognise
from ctxpolicy.readers.source import HEAD_BYTES
from ctxpolicy.rewriting.syntax import SUFFIXES

_CONFIG_SUFFIXES = (".yaml", ".yml", ".toml", ".json", ".ini", ".cfg", ".conf", ".env", ".properties", ".tf", ".sh")
_LOG_SUFFIXES = (".json", ".jsonl", ".ndjson", ".har", ".log")
# Nothing runs these, or takes a setting from them.
_INERT_SUFFIXES = (".md", ".rst", ".adoc", ".lock", ".map", ".svg")
_NOT_OWN_CODE = {
    *(".git", ".hg", ".venv", "venv", ".tox", ".nox", "node_modules", "site-packages", "__pycache__"),
    *(".mypy_cache", ".pytest_cache", ".ruff_cache", ".next", ".nuxt", ".svelte-kit"),
}
# A project may keep code of its own under these names, so they are skipped only where Git is told to ignore them.
_OUTPUT_FOLDERS = frozenset(("dist", "build", "out", "target", "coverage", "htmlcov"))


def source_files(path: Path) -> list[Path]:
    """Empty for a log or a folder of logs. A folder without code is a source tree if it has settings and no log."""
    entries = list(_entries_in(path)) if path.is_dir() else [path]
    files = [each for each in entries if each.is_file()]
    has_code = any(each.suffix in SUFFIXES for each in files)
    if has_code or (any(map(_is_config, files)) and not any(is_log(each, named=each == path) for each in files)):
        return [each for each in entries if each.is_dir() or (each.is_file() and _is_read(each))]
    return []


def once_each(paths: list[Path]) -> list[Path]:
    """A file may be reached by two spellings of its folder."""
    return list({path.parent.resolve() / path.name: path for path in paths}.values())


def neighbours(paths: list[Path]) -> Iterator[Path]:
    """The files that lie beside this code and are not among the paths. They may import from them."""
    given = {path.resolve() for path in paths if not path.is_symlink()}
    for folder in dict.fromkeys(path.parent for path in paths if path.suffix in SUFFIXES):
        beside = (each for each in sorted(folder.glob("*")) if each.is_file() and each.resolve() not in given)
        yield from (each for each in beside if _is_read(each))


def is_log(path: Path, named: bool = False) -> bool:
    """Whether it holds requests or replies. Settings can have a `model` and a `max_tokens` too."""
    if path.suffix in SUFFIXES or (path.suffix not in _LOG_SUFFIXES and not named):
        return False
    head = read_head(path, HEAD_BYTES)
    has_traffic = any(word in head for word in (b'"messages"', b"usage", b'"request"', b'"requests"'))
    return has_traffic and recognise(head, named) is not None


def _entries_in(folder: Path) -> Iterator[Path]:
    """Files, and the links to folders, which are not followed."""
    inherited: dict[Path, set[str]] = {}
    for name, folders, names in os.walk(folder):
        parent = Path(name)
        gitignore = read_head(parent / ".gitignore", HEAD_BYTES) if ".gitignore" in names else b""
        lines = gitignore.decode(errors="replace").split()
        ignored = inherited.get(parent.parent, set()) | {line.removeprefix("**/").rstrip("/") for line in lines}
        inherited[parent] = ignored & _OUTPUT_FOLDERS
        # Inside a Python package, a folder can be imported whatever Git thinks of it.
        output = () if "__init__.py" in names else (each for each in _OUTPUT_FOLDERS if ignored & {each, f"/{each}"})
        folders[:] = sorted(set(folders) - _NOT_OWN_CODE - set(output))
        if "pyvenv.cfg" in names:
            folders.clear()
        yield from (parent / each for each in sorted(names))
        yield from (path for each in folders if (path := parent / each).is_symlink())


def _is_config(path: Path) -> bool:
    return path.suffix in _CONFIG_SUFFIXES or path.name.startswith((".env", "Dockerfile"))


def _is_read(path: Path) -> bool:
    """Any text may hold a model id. Code and settings that look binary are read too, and so reported."""
    if path.suffix in SUFFIXES or _is_config(path):
        return True
    return path.suffix not in _INERT_SUFFIXES and b"\0" not in read_head(path, HEAD_BYTES)
