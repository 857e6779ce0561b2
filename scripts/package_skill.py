#!/usr/bin/env python3
"""Install this folder as a plain skill, or build the ZIP that claude.ai and the Skills API take."""

import argparse
import io
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent))

from ctxpolicy.errors import CannotRun
from ctxpolicy.files import write_atomic
from ctxpolicy.packet import ROOT

SKILL_NAME = "context-policy"
FILES = ("SKILL.md", "README.md", "LICENSE", "pyproject.toml")
FOLDERS = ("agents", "assets", "docs", "examples", "knowledge", "prompts", "references", "scripts", "templates")
# The gate needs the tests, which stay in the repository.
LEFT_OUT = {"__pycache__", ".DS_Store", "check.sh", "check_facts.py", "sync_packet.py", "fit_tokens", "guard-loop"}


def skill_files() -> Iterator[Path]:
    yield from map(Path, FILES)
    for folder in FOLDERS:
        for path in sorted((ROOT / folder).rglob("*")):
            relative = path.relative_to(ROOT)
            if path.is_file() and LEFT_OUT.isdisjoint(relative.parts):
                yield relative


def build_zip(target: Path) -> Path:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in skill_files():
            archive.write(ROOT / path, f"{SKILL_NAME}/{path.as_posix()}")
    write_atomic(target, content.getvalue())
    return target


def install(skills_folder: Path) -> Path:
    """Copy the skill in whole, replacing an earlier install but nothing else."""
    target = skills_folder / SKILL_NAME
    is_earlier_install = (target / "scripts" / "ctxpolicy").is_dir() and not (target / ".git").exists()
    if target.is_symlink() or (target.exists() and not is_earlier_install):
        raise CannotRun(f"{target} exists and is not an installed copy of this skill; move it away first")
    skills_folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=skills_folder, prefix=".") as scratch:
        draft = Path(scratch, "new")
        for path in skill_files():
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / path, draft / path)
        if target.exists():
            target.rename(Path(scratch, "old"))
        draft.rename(target)
    return target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(required=True)
    for name, action, default, job in (
        ("install", install, Path("~/.claude/skills"), "copy the skill into a skills folder"),
        ("zip", build_zip, Path(f"dist/{SKILL_NAME}.zip"), "build the ZIP to upload"),
    ):
        command = actions.add_parser(name, help=job)
        command.add_argument("target", nargs="?", type=Path, default=default, help="default %(default)s")
        command.set_defaults(action=action)
    args = parser.parse_args()
    try:
        print(args.action(args.target.expanduser()))
    except (CannotRun, OSError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
