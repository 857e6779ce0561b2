"""A review whose agents run elsewhere, such as subagents, and hand over JSON files. It needs no key."""

import json
from datetime import date
from pathlib import Path
from typing import Any

from ctxpolicy.analysis.goals import sound_policy
from ctxpolicy.analysis.report.folder import ReportFolder, policy_digest
from ctxpolicy.core.credentials import without_credentials
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.files import read_json
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.own_files import is_report_file
from ctxpolicy.facts import load_facts
from ctxpolicy.policy.structure import schema_findings
from ctxpolicy.review import prompts
from ctxpolicy.review.evidence import EVIDENCE_FILE, Evidence, is_evidence, read_evidence
from ctxpolicy.review.outcome import (
    REVIEW_FILE,
    UNVERIFIED,
    Outcome,
    Reviewed,
    agreed,
    rejected,
    unverified,
    write_review,
)
from ctxpolicy.review.proposal import Proposal
from ctxpolicy.review.replies import FORM_FAULTS_TOLD, Answer, Judgement, faults_raised, reply_schema, shown_schema
from ctxpolicy.review.tools import SourceTree

ANSWER_FILE = "answer.json"
_NO_ANSWER = Answer(reasoning="", claims=[], changes=[], places=[], edits=[], requirements=[])


def prepare(folder: ReportFolder, evidence: Evidence, own_facts: Path | None) -> Reviewed:
    folder.refuse_loss(evidence.policy)
    outcome = Outcome(UNVERIFIED, "The evidence is ready, and no producer has answered.", evidence.requirements)
    facts = load_facts(own_facts, date.fromisoformat(evidence.date))
    return write_review(folder, evidence, evidence.policy, outcome, facts)


def brief(evidence: Evidence, source: SourceTree | None) -> str:
    schema = json.dumps(shown_schema(reply_schema(Answer)), separators=(",", ":"))
    return f"{prompts.producer_opening(evidence, source)}The schema of {ANSWER_FILE}: {schema}"


class Handover:
    """A folder that `prepare` or an earlier review wrote."""

    def __init__(self, path: Path, own_facts: Path | None) -> None:
        if not is_evidence(path / EVIDENCE_FILE):
            advice = f"`review LOG --out {path} --prepare` writes it, with no key, and keeps the policy's choices"
            raise CannotRun(f"{path} has no {EVIDENCE_FILE}; {advice}")
        self._path, self._evidence = path, read_evidence(path / EVIDENCE_FILE)
        self._folder = ReportFolder(path, [path / EVIDENCE_FILE, own_facts], evidence=path / EVIDENCE_FILE)
        self._facts = load_facts(own_facts, date.fromisoformat(self._evidence.date))
        self._policy = sound_policy(path / "policy.json")
        self._record: JsonObject = read_json(path / REVIEW_FILE) if is_report_file(path / REVIEW_FILE) else {}
        self._is_edited = self._record.get("policy_sha256") != policy_digest(read_json(path / "policy.json"))

    def check(self, source: SourceTree | None) -> tuple[Reviewed, list[str]]:
        """With the faults. A policy that was edited by hand becomes the draft, so that the edit is not lost."""
        evidence = self._evidence._replace(policy=self._policy) if self._is_edited else self._evidence
        path = self._path / ANSWER_FILE
        if path.exists():
            proposal = Proposal(_read(path, Answer), evidence, self._facts, source)
            faults = proposal.faults()
        else:
            # With no answer there is only the policy to check, as it stands.
            evidence = evidence._replace(policy=self._policy)
            proposal = Proposal(_NO_ANSWER, evidence, self._facts)
            faults = proposal.policy_faults()
        if faults:
            policy, outcome = evidence.policy, rejected(f"Code found faults. The first: {faults[0]}", evidence)
        else:
            policy, outcome = proposal.policy, unverified(proposal, evidence)
        return self._write(evidence, policy, outcome, faults), faults

    def record_verdict(self, path: Path) -> Reviewed:
        judgement: Judgement = _read(path, Judgement)
        record, evidence = self._record, self._evidence
        again = f"run `review --check {self._path}`, and have the verifier judge what it writes"
        if self._is_edited:
            raise CannotRun(f"policy.json has changed since it was checked; {again}")
        if record.get("decision") != UNVERIFIED or not record.get("drills"):
            raise CannotRun(f"no checked draft awaits a verdict; {again}")
        if objections := faults_raised(judgement):
            outcome = rejected("The verifier refuted the draft.", evidence)
            return self._write(evidence, evidence.policy, outcome._replace(verifier=judgement), objections)
        if evidence.requirements and not record.get("met"):
            raise CannotRun(f"the requirements have no table, since there was no {ANSWER_FILE}; write it, {again}")
        checked = Outcome(**{name: record[name] for name in Outcome._fields if name in record})
        outcome = agreed(checked, self._policy, self._facts)
        return self._write(evidence, self._policy, outcome._replace(verifier=judgement), [])

    def _write(self, evidence: Evidence, policy: JsonObject, outcome: Outcome, faults: list[str]) -> Reviewed:
        if outcome.patch:
            self._folder.claim_patch()
        earlier = self._record.get("sent_back", [])
        outcome = outcome._replace(sent_back=[*earlier, faults] if faults and faults not in earlier else earlier)
        return write_review(self._folder, evidence, policy, outcome, self._facts)


def _read(path: Path, shape: type) -> Any:
    value = read_json(path)
    if faults := schema_findings(value, reply_schema(shape))[:FORM_FAULTS_TOLD]:
        told = (f"Wrong form at {fault.path or 'the top'}: {fault.message}." for fault in faults)
        raise CannotRun(f"{path}: {' '.join(told)}")
    return without_credentials(value)
