"""What a review comes to, and the files that say so. An agent may lower the validator's decision, never raise it."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from ctxpolicy.analysis.report import Report
from ctxpolicy.analysis.report.folder import ReportFolder, Written, policy_digest
from ctxpolicy.core.display import json_text
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.own_files import PATCH_FILE, PATCH_HEADING
from ctxpolicy.facts import Facts
from ctxpolicy.policy.stored_shape import Document
from ctxpolicy.policy.validator import validate
from ctxpolicy.review.evidence import EVIDENCE_FILE, Evidence
from ctxpolicy.review.proposal import Proposal, Row
from ctxpolicy.review.replies import Claim, Judgement

REVIEW_FILE = "review.json"
UNVERIFIED = "unverified"
_NO_VERDICT = "Code finds no fault and no drill failed. No verifier has judged it."
_BOTH_APPROVE = "The validator and the verifier both approve, and no drill failed."
_NOT_COVERED = "The verifier has no objection, but the facts do not cover all of the target."
_NOT_AGREED = "The policy is the one that code drafted, without the producer's changes."


class Outcome(NamedTuple):
    """`sent_back` holds the faults of each draft that had any, and `met` the table of requirements.

    `unparsed` are the files of the patch whose syntax could not be checked.
    """

    decision: str
    reason: str
    requirements: list[str]
    sent_back: Sequence[list[str]] = ()
    summary: str = ""
    claims: Sequence[Claim] = ()
    met: Sequence[Row] = ()
    places: Sequence[JsonObject] = ()
    patch: str = ""
    unparsed: Sequence[str] = ()
    changed_routes: bool = False
    drills: Sequence[JsonObject] = ()
    further_drills: Sequence[str] = ()
    verifier: Judgement | None = None
    calls: Sequence[Mapping[str, Any]] = ()
    usd: Decimal = Decimal()
    note: str = ""


def unverified(proposal: Proposal, evidence: Evidence) -> Outcome:
    """Of a proposal in which code found no fault."""
    return Outcome(
        UNVERIFIED,
        _NO_VERDICT,
        evidence.requirements,
        summary=proposal.answer["reasoning"],
        claims=proposal.answer["claims"],
        met=proposal.rows,
        places=proposal.places,
        patch=proposal.patch.text,
        unparsed=proposal.patch.unparsed,
        changed_routes=proposal.changed_routes,
        drills=proposal.drills,
    )


def agreed(outcome: Outcome, policy: Document, facts: Facts) -> Outcome:
    decision = validate(policy, facts).decision
    return outcome._replace(decision=decision, reason=_BOTH_APPROVE if decision == "approved" else _NOT_COVERED)


def rejected(reason: str, evidence: Evidence) -> Outcome:
    """It goes with the evidence's own policy."""
    return Outcome("rejected", reason, evidence.requirements, note=_NOT_AGREED)


class Reviewed(NamedTuple):
    """`record` is the content of `review.json`, and `validator` the verdict on the policy that was written."""

    outcome: Outcome
    record: JsonObject
    validator: JsonObject
    written: Written

    def as_json(self) -> JsonObject:
        return self.record | {"validator": self.validator, "written": self.written._asdict()}


def write_review(
    folder: ReportFolder,
    evidence: Evidence,
    policy: Document,
    outcome: Outcome,
    facts: Facts,
    elsewhere: Mapping[Path, str] | None = None,
) -> Reviewed:
    report = Report(policy, validate(policy, facts).as_json(), evidence.audit, evidence.plan, outcome._asdict())
    record = outcome._asdict() | {"policy_sha256": policy_digest(policy)}
    files = {EVIDENCE_FILE: evidence.as_text(), REVIEW_FILE: json_text(record)}
    if outcome.patch:
        files[PATCH_FILE] = PATCH_HEADING + outcome.patch
    return Reviewed(outcome, record, report.verdict, folder.write(report, files, elsewhere))
