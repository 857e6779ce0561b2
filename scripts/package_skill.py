#!/usr/bin/env python3
"""Install this folder as a plain skill, or build the ZIP that claude.ai and the Skills API take."""

import argparse
import io
import json
import shutil
import stat
import subprocess
import sys
import tempfile
import zipfile
from hashlib import sha256
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent))

from ctxpolicy.cli import exit_status_of
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.files import read_json, write_atomic
from ctxpolicy.core.jsonvalue import as_object
from ctxpolicy.core.outputs import Outputs
from ctxpolicy.core.packet import ROOT
from upload_contents import upload_contents

SKILL_NAME = "context-policy"
FILES = ("SKILL.md", "README.md", "LICENSE", "pyproject.toml")
FOLDERS = ("agents", "assets", "docs", "examples", "knowledge", "prompts", "references", "scripts", "templates")
MANIFEST = ".installed.json"
LITTER = ("__pycache__", ".DS_Store")
# The gate needs the tests, which stay in the repository.
LEFT_OUT = {*LITTER, "check.sh", "guard-loop"}
# Where nothing lists the skill's files, they are told by their kind.
SUFFIXES = (".py", ".typed", ".sh", ".ts", ".md", ".html", ".txt", ".json", ".yaml", ".gz", ".png")


def skill_files() -> list[Path]:
    """What else lies in the skill's folders may be private, so it is left out, with a note."""
    listed, files = _listed_names(), list(map(Path, FILES))
    for folder in FOLDERS:
        for path in sorted((ROOT / folder).rglob("*")):
            relative = path.relative_to(ROOT)
            if not path.is_file() or not LEFT_OUT.isdisjoint(relative.parts):
                continue
            if relative.as_posix() in listed if listed else _looks_shipped(relative):
                files.append(relative)
            else:
                print(f"Left out {relative}: it is not one of the skill's tracked files.", file=sys.stderr)
    return files


def _listed_names() -> set[str]:
    """By the manifest in an installed copy, and by git in a checkout. Empty in a plain download."""
    if (ROOT / MANIFEST).exists():
        return set(as_object(read_json(ROOT / MANIFEST)))
    if not (ROOT / ".git").exists():
        return set()
    try:
        listing = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise CannotRun(f"`git ls-files` fails in {ROOT}, so the skill's files cannot be told from others") from error
    return set(listing.stdout.split("\0")) - {""}


def _looks_shipped(relative: Path) -> bool:
    is_hidden = any(part.startswith(".") for part in relative.parts)
    return relative.suffix in SUFFIXES and not is_hidden and not (ROOT / relative).is_symlink()


def build_zip(target: Path) -> Path:
    outputs = Outputs(ROOT / name for name in (*FILES, *FOLDERS))
    outputs.claim(target, "an unchanged earlier ZIP of this skill", _is_earlier_zip)
    outputs.refuse_inside_inputs(target)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        files = {path.as_posix(): (ROOT / path).read_bytes() for path in skill_files()}
        for name, data in upload_contents(files).items():
            member = zipfile.ZipInfo(f"{SKILL_NAME}/{name}")
            member.external_attr = (stat.S_IFREG | (0o755 if data.startswith(b"#!") else 0o644)) << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
        archive.comment = _seal(archive)
    outputs.write({target: content.getvalue()})
    return target


def _is_earlier_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _seal(archive)
    except (zipfile.BadZipFile, OSError):
        return False


def _seal(archive: zipfile.ZipFile) -> bytes:
    """No longer fits once a file is added, changed or taken out."""
    members = json.dumps([(member.filename, member.CRC) for member in archive.infolist()])
    return f"{SKILL_NAME} {sha256(members.encode()).hexdigest()}".encode()


def install(skills_folder: Path) -> Path:
    """Copy the skill in whole, replacing an earlier install but nothing else."""
    target = skills_folder / SKILL_NAME
    is_earlier_install = (target / "scripts" / "ctxpolicy").is_dir() and not (target / ".git").exists()
    if target.is_symlink() or (target.exists() and not is_earlier_install):
        raise CannotRun(f"{target} exists and is not an installed copy of this skill; move it away first")
    for name in _users_files(target):
        raise CannotRun(f"{target / name} was added or edited after the install; move it away first")
    Outputs(ROOT / name for name in FOLDERS).refuse_inside_inputs(target)
    skills_folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=skills_folder, prefix=".") as scratch:
        draft = Path(scratch, "new")
        for path in skill_files():
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / path, draft / path)
        write_atomic(draft / MANIFEST, json.dumps(_digests(draft), indent=0))
        if target.exists():
            target.rename(Path(scratch, "old"))
        draft.rename(target)
    return target


def _users_files(installed: Path) -> list[str]:
    """An install from before the manifest shows only what lies outside the skill's own files and folders."""
    present = _digests(installed)
    if not (installed / MANIFEST).exists():
        return [name for name in present if Path(name).parts[0] not in (*FILES, *FOLDERS)]
    listed = as_object(read_json(installed / MANIFEST))
    return [name for name, digest in present.items() if listed.get(name) != digest]


def _digests(folder: Path) -> dict[str, str]:
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        path.as_posix(): sha256((folder / path).read_bytes()).hexdigest()
        for path in paths
        if {MANIFEST, *LITTER}.isdisjoint(path.parts)
    }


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
    print(args.action(args.target.expanduser()))
    return 0


if __name__ == "__main__":
    sys.exit(exit_status_of(main))
