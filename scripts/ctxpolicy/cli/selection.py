"""Which findings the user wants: from the command line, or else from the nearest `pyproject.toml`."""

from argparse import ArgumentParser, Namespace
from fnmatch import filter as matching
from pathlib import Path

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.files import read_text
from ctxpolicy.core.findings import Finding, catalogue


def add_selection_options(parser: ArgumentParser) -> None:
    for name, effect in (("select", "report only"), ("ignore", "do not report")):
        parser.add_argument(f"--{name}", action="append", metavar="CODES", help=f"{effect} these codes or patterns")


class Selection:
    """Says whether a finding is wanted, and remembers the codes of the errors that were not."""

    def __init__(self, codes: set[str]) -> None:
        self._codes = codes
        self.hidden_errors: set[str] = set()

    def __call__(self, found: Finding) -> bool:
        if found.code not in self._codes and found.severity == "error":
            self.hidden_errors.add(found.code)
        return found.code in self._codes


def selection_from(args: Namespace) -> Selection:
    configured = _configured()
    selected = _codes(args.select or configured.get("select") or ["*"])
    return Selection(selected - _codes([*(args.ignore or ()), *configured.get("ignore", ())]))


def _codes(lists: list[str]) -> set[str]:
    codes: set[str] = set()
    for pattern in (pattern.strip() for listed in lists for pattern in listed.split(",")):
        if not (found := matching(catalogue(), pattern)):
            raise CannotRun(f"no finding has the code {pattern}; `ctxpolicy explain` lists them")
        codes.update(found)
    return codes


def _configured() -> dict[str, list[str]]:
    candidates = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    path = next(filter(Path.is_file, candidates), None)
    if path is None or "tool.ctxpolicy" not in (text := read_text(path)):
        return {}
    import tomllib

    try:
        settings: dict[str, list[str]] = tomllib.loads(text).get("tool", {}).get("ctxpolicy", {})
    except tomllib.TOMLDecodeError as error:
        raise CannotRun(f"{path}: {error}") from error
    for key, value in settings.items():
        lists_codes = isinstance(value, list) and all(isinstance(code, str) for code in value)
        if key not in ("select", "ignore") or not lists_codes:
            raise CannotRun(f"{path}: [tool.ctxpolicy] takes `select` and `ignore`, each a list of codes; see `{key}`")
    return settings
