"""The package as a few text files, for the ZIP: claude.ai takes at most 200 files and no nested archive.

Each file of `scripts/packed` holds the modules of one package, unchanged, each after a line that gives its path.
In the ZIP this file is `scripts/ctxpolicy/__init__.py`, so that importing `ctxpolicy` finds them there.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType

PACKAGE, FOLDER = "ctxpolicy", "packed"
_HEADING = "#### FILE "


def pack(sources: Mapping[str, str]) -> dict[str, str]:
    """From each module's text by its path below `scripts`, each packed file's text by its name."""
    packed: defaultdict[str, str] = defaultdict(str)
    for path, source in sources.items():
        if re.search(f"^{_HEADING}", source, re.MULTILINE):
            raise ValueError(f"{path} has a line that would be taken for the start of another file")
        packed[_packed_name(path)] += f"\n{_HEADING}{path}\n{source}"
    return dict(packed)


def unpack(text: str) -> dict[str, str]:
    parts = (part.partition("\n") for part in text.split(f"\n{_HEADING}")[1:])
    return {path: source for path, _, source in parts}


def _packed_name(path: str) -> str:
    return ".".join(path.split("/")[:-1][:2]) + ".txt"


@cache
def _sources_in(file: Path) -> dict[str, str]:
    return unpack(file.read_text(encoding="utf-8")) if file.exists() else {}


class _Loader(SourceFileLoader):
    """A module keeps the path that it has in the repository, which is how it finds the skill's data."""

    def __init__(self, name: str, path: Path, packed: Path, source: str) -> None:
        super().__init__(name, str(path))
        self._packed, self._source = packed, source.encode()

    def get_data(self, path: str) -> bytes:
        return self._source if path == self.path else super().get_data(path)

    def path_stats(self, path: str) -> Mapping[str, float]:
        """With these, Python caches the bytecode as it does for any file."""
        if self.name == PACKAGE:
            raise OSError("this path's bytecode is the importer's own")
        return {"mtime": self._packed.stat().st_mtime, "size": len(self._source)}


class _Finder:
    def __init__(self, scripts: Path) -> None:
        self._scripts = scripts

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != PACKAGE:
            return None
        stem = name.replace(".", "/")
        for relative in (f"{stem}/__init__.py", f"{stem}.py"):
            packed = self._scripts / FOLDER / _packed_name(relative)
            if (source := _sources_in(packed).get(relative)) is not None:
                loader = _Loader(name, self._scripts / relative, packed, source)
                spec = ModuleSpec(name, loader, origin=loader.path, is_package=relative.endswith("/__init__.py"))
                spec.has_location = True
                return spec
        return None


if __name__ == PACKAGE:
    sys.meta_path.insert(0, _Finder(Path(__file__).resolve().parents[1]))
    # The import that is under way returns whatever `sys.modules` then holds, which will be the real package.
    del sys.modules[PACKAGE]
    __import__(PACKAGE)
