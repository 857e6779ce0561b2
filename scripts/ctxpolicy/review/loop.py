"""The review itself. An agent may lower the validator's decision, and never raise it."""

from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.analysis.report import Report
from ctxpolicy.core.display import counted
from ctxpolicy.facts import Facts
from ctxpolicy.policy.validator import validate
from ctxpolicy.review import prompts
from ctxpolicy.review.caller import Call, Caller, Stopped
from ctxpolicy.review.draft import Draft
from ctxpolicy.review.evidence import Evidence
from ctxpolicy.review.replies import Claim, Judgement, Work, faults_raised

MAX_REPAIRS = 2
_STAGES = range(1, 7)
_BOTH_APPROVE = "The validator and the verifier both approve."
_NOT_COVERED = "The verifier has no objection, but the facts do not cover all of the target."
_NOT_AGREED = "The policy is the one that code drafted, without the producer's changes."


class Outcome(NamedTuple):
    """`sent_back` holds the faults of each repair that the producer was asked for."""

    decision: str
    reason: str
    requirements: list[str]
    summary: str
    claims: list[Claim]
    sent_back: list[list[str]]
    verifier: Judgement | None
    calls: list[Call]
    usd: Decimal
    note: str = ""


class Review:
    def __init__(self, evidence: Evidence, facts: Facts, caller: Caller) -> None:
        self._evidence, self._facts, self._caller = evidence, facts, caller
        self._draft = Draft(evidence, facts)
        self._judgement: Judgement | None = None
        self._sent_back: list[list[str]] = []
        self._repairs_left = MAX_REPAIRS

    def run(self) -> tuple[Outcome, Report]:
        """A review that does not end in agreement leaves the policy as code drafted it."""
        evidence = self._evidence
        try:
            self._produce()
            if faults := self._verify():
                self._repair(faults)
                if self._verify():
                    raise Stopped("The verifier refuted the draft, and again after it was sent back.")
        except Stopped as stop:
            policy = evidence.policy
            outcome = self._outcome("rejected", str(stop))._replace(summary="", claims=[], note=_NOT_AGREED)
        else:
            policy, decision = self._draft.policy, self._draft.verdict.decision
            outcome = self._outcome(decision, _BOTH_APPROVE if decision == "approved" else _NOT_COVERED)
        verdict = validate(policy, self._facts).as_json()
        return outcome, Report(policy, verdict, evidence.audit, evidence.plan, outcome._asdict())

    def _produce(self) -> None:
        planned = {1, *self._evidence.stages}.intersection(_STAGES)
        for stage in _STAGES:
            if stage in planned:
                prompt = prompts.stage_prompt(self._evidence, self._draft, stage, sorted(planned))
                work: Work = self._caller.ask(prompt, Work)
                self._draft.add(work)
                planned.update(work["further_stages"])

    def _repair(self, faults: list[str]) -> None:
        self._sent_back.append(faults)
        self._draft.revise(self._caller.ask(prompts.repair_prompt(self._evidence, self._draft, faults), Work))

    def _verify(self) -> list[str]:
        """The verifier's objections. It is asked only once code finds no fault."""
        while faults := self._draft.faults():
            if not self._repairs_left:
                raise Stopped(f"Faults remain after {counted(MAX_REPAIRS, 'repair')}. The first: {faults[0]}")
            self._repairs_left -= 1
            self._repair(faults)
        judgement: Judgement = self._caller.ask(prompts.verifier_prompt(self._evidence, self._draft), Judgement)
        self._judgement = judgement
        return faults_raised(judgement)

    def _outcome(self, decision: str, reason: str) -> Outcome:
        return Outcome(
            decision=decision,
            reason=reason,
            requirements=self._evidence.requirements,
            summary=self._draft.summary,
            claims=self._draft.claims,
            sent_back=self._sent_back,
            verifier=self._judgement,
            calls=self._caller.calls,
            usd=self._caller.usd,
        )
