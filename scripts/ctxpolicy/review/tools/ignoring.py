"""Git's ignore rules, read without running git: a repository's settings can make git run a program."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from ctxpolicy.core.files import read_head

_MOST_BYTES = 2**20
_EXCLUDES_FILE = re.compile(r"(?im)^[ \t]*excludesfile[ \t]*=[ \t]*\"?([^\"\r\n#;]+)")
_CLASSES = {"[:digit:]": "0-9", "[:alpha:]": "a-zA-Z", "[:alnum:]": "a-zA-Z0-9", "[:upper:]": "A-Z", "[:lower:]": "a-z"}


class Rule(NamedTuple):
    """`steps` are matched against a path below the folder that has `depth` parts."""

    depth: int
    steps: tuple[str, ...]
    folders_only: bool
    is_negated: bool


def rules_above(root: Path) -> list[Rule]:
    """Those that reach `root` from the user's settings and from its repository, weakest first."""
    top = next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), None)
    if top is None:
        return []
    git = _git_folder(top)
    rules = [rule for path in (_users_file(git), git / "info" / "exclude") for rule in rules_in(path, top)]
    for folder in reversed(root.parents):
        rules += rules_in(folder / ".gitignore", folder) if folder.is_relative_to(top) else []
    return rules


def rules_in(path: Path, folder: Path) -> list[Rule]:
    lines = (re.sub(r"(?<![\\ ]) +$", "", line.removesuffix("\r")) for line in _text(path).split("\n"))
    return [_rule(line, len(folder.parts)) for line in lines if line.strip("!/ ") and not line.startswith("#")]


def is_ignored(path: Path, is_folder: bool, rules: list[Rule]) -> bool:
    """The last rule that matches decides. Case counts only where that leaves more out, as it does on some systems."""
    parts = path.parts
    for rule in reversed(rules):
        if (is_folder or not rule.folders_only) and _matches(rule, parts[rule.depth :]):
            return not rule.is_negated
    return False


def _rule(line: str, depth: int) -> Rule:
    pattern = line.removeprefix("!").replace("[^", "[!")
    for name, members in _CLASSES.items():
        pattern = pattern.replace(name, members)
    pattern = re.sub(r"\\(.)", lambda escape: f"[{escape[1]}]" if escape[1] in "*?[" else escape[1], pattern)
    steps = pattern.strip("/").split("/")
    if "/" not in pattern.rstrip("/"):
        steps = ["**", *steps]
    if steps[-1] == "**":
        steps.append("*")
    return Rule(depth, tuple(steps), pattern.endswith("/"), line.startswith("!"))


def _matches(rule: Rule, parts: tuple[str, ...]) -> bool:
    def fits(part: str, step: str) -> bool:
        return fnmatchcase(part, step) or (not rule.is_negated and fnmatchcase(part.lower(), step.lower()))

    if not fits(parts[-1], rule.steps[-1]):
        return False
    # How many parts the steps so far can have used. Trying each split in turn would take exponential time.
    reached = {0}
    for step in rule.steps:
        if step == "**":
            reached = set(range(min(reached), len(parts) + 1))
        elif not (reached := {at + 1 for at in reached if at < len(parts) and fits(parts[at], step)}):
            return False
    return len(parts) in reached


def _git_folder(top: Path) -> Path:
    """In a worktree or a submodule, `.git` is a file that names it."""
    git = top / (_text(top / ".git").removeprefix("gitdir:").strip() or ".git")
    return git / _text(git / "commondir").strip()


def _users_file(git: Path) -> Path:
    home = _expanded("~")
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config") / "git"
    named = _EXCLUDES_FILE.findall("\n".join(map(_text, (settings / "config", home / ".gitconfig", git / "config"))))
    return _expanded(named[-1].strip()) if named else settings / "ignore"


def _text(path: Path) -> str:
    return read_head(path, _MOST_BYTES).decode("utf-8-sig", "replace").replace("\0", "")


def _expanded(path: str) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        # There is no such home folder, and so no file in it.
        return Path(os.devnull)
