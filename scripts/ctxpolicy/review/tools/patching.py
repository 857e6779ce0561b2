"""An agent's edits as a unified diff. Nothing is written to the tree, and none of its code is run."""

import ast
import json
import re
import tomllib
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from ctxpolicy.core.credentials import MASK, masked
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.review.replies import Edit
from ctxpolicy.review.tools.source_tree import SourceText, SourceTree
from ctxpolicy.rewriting.diffs import unified

_BOM = "\ufeff"
# With no context at all, `git apply` would refuse the patch.
_CONTEXTS = (3, 2, 1)


class Patch(NamedTuple):
    """`text` is empty if there is any fault. Write it as UTF-8, with its line endings as they are.

    `unparsed` are the changed files whose syntax was not checked: no parser knows them, or they did not parse before.
    """

    text: str
    faults: list[str]
    files: list[str]
    unparsed: list[str]


class _Splice(NamedTuple):
    start: int
    end: int
    new: str
    number: int


def patch_from(edits: Iterable[Edit], tree: SourceTree) -> Patch:
    """Each edit's `old` occurs once in the file as it is now, whatever the other edits do."""
    faults: list[str] = []
    sources: dict[str, SourceText] = {}
    splices: defaultdict[str, list[_Splice]] = defaultdict(list)
    for number, edit in enumerate(edits, 1):
        try:
            if not isinstance(edit, dict) or not all(isinstance(edit.get(key), str) for key in ("file", "old", "new")):
                raise CannotRun("it needs file, old and new, each as text.")
            if (name := tree.name_of(edit["file"])) not in sources:
                sources[name] = tree.text_of(name)
            splice = _splice(edit, sources[name], number)
            splices[name].append(splice)
        except CannotRun as error:
            faults.append(f"Edit {number}: {error}")
    diffs, unparsed = [], []
    for name in sorted(splices):
        try:
            changed = _spliced(sources[name].stored, sorted(splices[name]))
            if _syntax_error(name, sources[name].stored) is not None:
                unparsed.append(name)
            elif (place := _syntax_error(name, changed)) is not None:
                raise CannotRun(f"it would no longer parse{place}.")
            diffs.append(_diff(name, sources[name], changed))
        except CannotRun as error:
            faults.append(f"{name}: {error}")
    return (
        Patch("", list(map(masked, faults)), [], []) if faults else Patch("".join(diffs), [], sorted(splices), unparsed)
    )


def _splice(edit: Edit, source: SourceText, number: int) -> _Splice:
    """`old` is sought in the text that the agent saw, so that no fault tells what a mask hides."""
    old, new = (text.replace("\r\n", "\n") for text in (edit["old"], edit["new"]))
    if not old or old == new:
        raise CannotRun("old is empty, or the same as new.")
    if re.search(r"[\0\ud800-\udfff]", new):
        raise CannotRun("new holds a character that a text file cannot.")
    shown = "\n".join(source.lines) + "\n" * source.stored.endswith("\n")
    if (at := shown.find(old)) < 0:
        raise CannotRun(f"old is not in {edit['file']}; copy it exactly, without line numbers.")
    if shown.find(old, at + 1) >= 0:
        raise CannotRun(f"old is in {edit['file']} more than once; take in more of the text around it.")
    first, last = shown.count("\n", 0, at), shown.count("\n", 0, at + len(old))
    if _masked_lines(source) & set(range(first, last + (not old.endswith("\n")))):
        raise CannotRun("its lines hold a credential, which a patch would copy.")
    if new.count(MASK) > old.count(MASK):
        raise CannotRun("new holds a mask, which would be written as it stands.")
    lines = source.stored.removeprefix(_BOM).split("\n")
    starts = list(accumulate((len(line) + 1 for line in lines), initial=int(source.stored.startswith(_BOM))))
    start, end = (
        starts[line] + offset - (shown.rfind("\n", 0, offset) + 1)
        for line, offset in ((first, at), (last, at + len(old)))
    )
    # The last piece has no ending of its own to follow.
    ending = "\r\n" if lines[min(first, len(lines) - 2)].endswith("\r") else "\n"
    return _Splice(start, end, new.replace("\n", ending), number)


def _masked_lines(source: SourceText) -> set[int]:
    stored = source.stored.removeprefix(_BOM).replace("\r\n", "\n").split("\n")
    return {number for number, line in enumerate(source.lines) if line != stored[number]}


def _spliced(text: str, splices: list[_Splice]) -> str:
    for one, other in pairwise(splices):
        if other.start < one.end:
            raise CannotRun(f"edits {one.number} and {other.number} overlap.")
    changed = text
    for splice in reversed(splices):
        changed = changed[: splice.start] + splice.new + changed[splice.end :]
    if not changed or changed == text:
        raise CannotRun("the edits leave it empty, or as it was.")
    return changed


def _syntax_error(name: str, text: str) -> str | None:
    """None if it parses, else the place if one is known. A parser's own message could quote a credential.

    A file whose parser is not installed counts as one that no parser knows.
    """
    path, text = Path(name.lower()), text.removeprefix(_BOM)
    try:
        if path.suffix == ".json":
            json.loads(text)
        elif path.suffix == ".toml":
            tomllib.loads(text)
        elif path.suffix in (".yaml", ".yml"):
            return _yaml_error(text)
        else:
            return _code_error(path, text)
    except ImportError:
        return _python_error(text) if path.suffix in (".py", ".pyi") else ""
    except (ValueError, RecursionError) as error:
        return _place_in(error)
    return None


def _yaml_error(text: str) -> str | None:
    import yaml

    try:
        # Composing builds no objects, so an application's own tags pass and nothing is called.
        list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.YAMLError as error:
        return _place_in(error)
    return None


def _code_error(path: Path, text: str) -> str | None:
    from ctxpolicy.rewriting.syntax import SUFFIXES, SourceFile, descendants

    if path.suffix not in SUFFIXES:
        return ""
    if (file := SourceFile(path, text)).is_sound:
        return None
    broken = next((node for node in descendants(file.root) if node.is_error or node.is_missing), None)
    return f", near line {file.spot(broken).line}" if broken else ""


def _python_error(text: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return _place_in(error)
    return None


def _place_in(error: Exception) -> str:
    line = re.search(r"\bline (\d+)", str(error))
    return f", near line {line[1]}" if line else ""


def _diff(name: str, source: SourceText, changed: str) -> str:
    """The context shrinks to keep credentials out. Without git's own header, it also applies in a subfolder."""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (source.stored, changed))
    secret = _masked_lines(source)
    for context in _CONTEXTS:
        lines = list(islice(unified(name, old, new, context), 2, None))
        if secret.isdisjoint(_old_lines(lines)):
            # The tab tells `patch` where a name with spaces ends.
            tab = "\t" * (" " in name)
            return f"--- a/{name}{tab}\n+++ b/{name}{tab}\n" + "".join(map(_ended, lines))
    raise CannotRun("a line next to the change holds a credential, which a patch would copy.")


def _old_lines(diff: list[str]) -> Iterator[int]:
    for line in diff:
        if hunk := re.match(r"@@ -(\d+)(?:,(\d+))?", line):
            yield from range(int(hunk[1]) - 1, int(hunk[1]) - 1 + int(hunk[2] or 1))


def _ended(line: str) -> str:
    if line.startswith("@@"):
        return f"{line}\n"
    return line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
