"""The folder that `--out` names: what it already holds, and writing a report there without losing any of it."""

import json
from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from ctxpolicy.analysis.goals import sound_policy
from ctxpolicy.analysis.report import Report, report_files
from ctxpolicy.core.display import json_text
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.files import read_json
from ctxpolicy.core.jsonvalue import JsonObject, dig
from ctxpolicy.core.outputs import Outputs
from ctxpolicy.core.own_files import PATCH_FILE, REPORT_FILES, is_edited, is_report_file, sealed, superseded
from ctxpolicy.policy.migration import migrated
from ctxpolicy.policy.stored_shape import Document
from ctxpolicy.policy.structure import structure_findings

# These files describe one policy, so a new policy must not leave them standing unchanged beside it.
_VOUCHING = ("report.md", "report.html", "evidence.json", "review.json", PATCH_FILE)
_KIND = "an earlier output of ctxpolicy"


class Written(NamedTuple):
    """`findings` are the validator's. `carried_over` is the policy whose choices were kept.

    `edited` are the names under which reports with a user's changes were kept.
    """

    directory: str
    files: list[str]
    decision: str
    summary: str
    findings: list[JsonObject]
    carried_over: str | None
    superseded: list[str]
    edited: list[str]


class ReportFolder:
    """The constructor raises `CannotRun` if the folder cannot take a report, so call it before any slow work.

    `policy` and `evidence` are the inputs that may lie in the folder itself, to be brought up to date there.
    """

    def __init__(
        self, path: Path, inputs: Iterable[str | Path | None], policy: Path | None = None, evidence: Path | None = None
    ) -> None:
        self.path, self.outputs = path, Outputs([*inputs, policy], is_skipped=is_report_file)
        updated = {"policy.json": policy, "evidence.json": evidence}
        for name in REPORT_FILES:
            self.outputs.claim(path / name, _KIND, is_report_file, updated.get(name))
        self._vouching = [path / name for name in _VOUCHING if is_report_file(path / name)]
        for earlier in self._vouching:
            self.outputs.claim(superseded(earlier), _KIND, is_report_file)
        own = path / "policy.json"
        self._stored = sound_policy(own) if is_report_file(own) else None
        # Saved evidence brings its own draft, which no other policy is merged into.
        self._base_file = policy or (own if self._stored and not evidence else None)
        self.base = sound_policy(self._base_file) if self._base_file else None

    def claim_patch(self) -> None:
        self.outputs.claim(self.path / PATCH_FILE, _KIND, is_report_file)

    def refuse_loss(self, draft: Document, *results: Document) -> None:
        """Refuse to replace a stored policy unless it lives on in the new one, or a review made it from this draft."""
        if self._stored in (None, self.base, draft, *results) or self._was_reviewed_from(draft):
            return
        source = f"--policy {self._base_file}" if self._base_file else "the evidence"
        raise CannotRun(
            f"{self.path / 'policy.json'} differs from the policy that {source} gives, and its choices would be lost; "
            "move it away, or name another folder with --out"
        )

    def write(
        self, report: Report, beside: Mapping[str, str] | None = None, elsewhere: Mapping[Path, str] | None = None
    ) -> Written:
        """`beside` are further files of the folder, and `elsewhere` others that were claimed from `outputs`."""
        files = {**report_files(report), **(beside or {})}
        edited = {path: superseded(path) for path in self._vouching if is_edited(path)}
        stale = {path: superseded(path) for path in self._vouching if path.name not in files and path not in edited}
        contents = {self.path / name: sealed(name, content) for name, content in files.items()}
        # A new report is written through a link, so it is the file behind the link that must make way.
        kept = {path.resolve() if path.name in files else path: place for path, place in (stale | edited).items()}
        self.outputs.write({**contents, **(elsewhere or {})}, renamed=kept)
        return Written(
            directory=str(self.path),
            files=list(files),
            decision=report.verdict["decision"],
            summary=report.verdict["summary"],
            findings=report.verdict["findings"],
            carried_over=str(self._base_file) if self._base_file else None,
            superseded=[path.name for path in stale.values()],
            edited=[path.name for path in edited.values()],
        )

    def _was_reviewed_from(self, draft: Document) -> bool:
        review, evidence = self.path / "review.json", self.path / "evidence.json"
        if review not in self._vouching or evidence not in self._vouching:
            return False
        # An earlier release took the digest of the file in its own format.
        if dig(read_json(review), "policy_sha256") != policy_digest(read_json(self.path / "policy.json")):
            return False
        drafted = dig(read_json(evidence), "policy")
        return not structure_findings(drafted) and policy_digest(migrated(drafted)) == policy_digest(draft)


def policy_digest(policy: object) -> str:
    """Of the policy as it is written, whatever its layout. A review names by it the policy that it judged."""
    return sha256(json.dumps(json.loads(json_text(policy)), sort_keys=True).encode()).hexdigest()
