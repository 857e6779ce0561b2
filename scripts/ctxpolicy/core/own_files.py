"""Tells the files that a command wrote, in this release or an earlier one, from a user's files of the same name."""

import json
import re
from itertools import count
from pathlib import Path
from zlib import crc32

from ctxpolicy.core.files import read_head

MIGRATED_MARK = {"written_by": "migrate"}
_MIGRATED_OPENING = json.dumps(MIGRATED_MARK, separators=(",", ":")).removesuffix("}").encode()
_HEAD_BYTES = 2**16
_SUPERSEDED = ".superseded"
# People write notes into these, so each ends with a comment that tells whether it is still as it was written.
_SEALED_SUFFIXES = (".md", ".html")
_POLICY_SECTION = r'"(target|boundary|preflight|ledger|continuity|retention|mid_conversation|bounds)"\s*:\s*\{'
# Many routes can push the sections out of a file's head.
_POLICY_OPENING = r'\{\s*"format": 2,\s*"enforce": \{\s*"routes": \['
# A hand edit may have damaged a policy, or cut it short, and it is still ours.
_LEAST_SECTIONS = 3
# By name, what the head of each file of a report folder holds.
_SIGNS = {
    "report.md": (r"\A\s*# Context management report\r?\n", r"Validator: \*\*"),
    "report.html": (r"<title>Context management report</title>", r"content=\"default-src 'none'"),
    "audit.json": (r'\A\{\s*"format_version":', r'"lost_usd":', r'"usd_by_class":'),
    "plan.json": (r'"recorded": \{\s*"input_usd":', r'"lossless": \{'),
    "evidence.json": (r'\A\{\s*"evidence_format":',),
    "review.json": (r'\A\{\s*"decision":', r'"requirements":', r'"sent_back":'),
}
REPORT_FILES = ("policy.json", *_SIGNS)
# Only a review of source writes this one, so a user's file of that name is in no other command's way.
PATCH_FILE = "fix.patch"
PATCH_HEADING = "Proposed by ctxpolicy review. It has not been applied or run.\n\n"


def superseded(path: Path) -> Path:
    """Where a report file is kept once it is replaced. An edited one that was kept before keeps its place."""
    numbers = ("" if number == 1 else f"-{number}" for number in count(1))
    places = (path.with_stem(path.stem + _SUPERSEDED + number) for number in numbers)
    return next(place for place in places if not is_edited(place))


def sealed(name: str, text: str) -> str:
    if not name.endswith(_SEALED_SUFFIXES):
        return text
    return f"{text}\n{_seal(text.encode('utf-8', 'backslashreplace'))}"


def is_edited(path: Path) -> bool:
    """Whether a report may hold someone's own words. One without a seal may."""
    if path.suffix not in _SEALED_SUFFIXES or not is_report_file(path):
        return False
    text, _, last_line = path.read_bytes().removesuffix(b"\n").rpartition(b"\n")
    return last_line + b"\n" != _seal(text).encode()


def _seal(text: bytes) -> str:
    return f"<!-- ctxpolicy checksum {crc32(text):08x} -->\n"


def is_report_file(path: Path) -> bool:
    name = re.sub(rf"{re.escape(_SUPERSEDED)}(-\d+)?", "", path.name)
    if name not in (*REPORT_FILES, PATCH_FILE):
        return False
    head = read_head(path, _HEAD_BYTES).decode("utf-8-sig", "replace")
    if name == PATCH_FILE:
        return head.startswith(PATCH_HEADING)
    if name == "policy.json":
        return len(set(re.findall(_POLICY_SECTION, head))) >= _LEAST_SECTIONS or bool(re.match(_POLICY_OPENING, head))
    return all(re.search(sign, head) for sign in _SIGNS[name])


def is_migrated_trace(path: Path) -> bool:
    """Every line is looked at, since a recording may have been appended."""
    try:
        with path.open("rb") as file:
            return all(line.startswith(_MIGRATED_OPENING) for line in file)
    except OSError:
        return False
