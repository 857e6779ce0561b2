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
from types import CodeType, ModuleType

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

    def __init__(self, name: str, path: Path, source: str) -> None:
        super().__init__(name, str(path))
        self._source = source

    def get_source(self, fullname: str) -> str:
        return self._source

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._source, self.path, "exec", dont_inherit=True)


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
            source = _sources_in(self._scripts / FOLDER / _packed_name(relative)).get(relative)
            if source is not None:
                loader = _Loader(name, self._scripts / relative, source)
                spec = ModuleSpec(name, loader, origin=loader.path, is_package=relative.endswith("/__init__.py"))
                spec.has_location = True
                return spec
        return None


if __name__ == PACKAGE:
    sys.meta_path.insert(0, _Finder(Path(__file__).resolve().parents[1]))
    # The import that is under way returns whatever `sys.modules` then holds, which will be the real package.
    del sys.modules[PACKAGE]
    __import__(PACKAGE)
