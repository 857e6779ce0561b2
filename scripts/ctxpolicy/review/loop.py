"""The review itself. An agent may lower the validator's decision, and never raise it."""

from ctxpolicy.analysis.report import Report
from ctxpolicy.core.display import counted
from ctxpolicy.facts import Facts
from ctxpolicy.policy.validator import validate
from ctxpolicy.review import prompts
from ctxpolicy.review.caller import Caller, Stopped
from ctxpolicy.review.draft import Draft
from ctxpolicy.review.evidence import Evidence
from ctxpolicy.review.replies import Judgement, Work, faults_raised, reply_schema

MAX_REPAIRS = 2


class Review:
    def __init__(self, evidence: Evidence, facts: Facts, caller: Caller) -> None:
        self._evidence, self._facts, self._caller = evidence, facts, caller
        self._draft = Draft(evidence, facts)
        self._judgement: Judgement | None = None
        self._repaired: list[list[str]] = []
        self._repairs_left = MAX_REPAIRS

    def run(self) -> Report:
        """A review that does not end in agreement leaves the policy as code drafted it."""
        try:
            self._produce()
            if faults := self._verify():
                self._repair(faults)
                faults = self._verify()
        except Stopped as stop:
            return self._report("rejected", str(stop), agreed=False)
        if faults:
            return self._report("rejected", "The verifier refuted the draft, and again after it was sent back.", False)
        decision = self._draft.verdict.decision
        gap = "The verifier has no objection, but the facts do not cover all of the target."
        return self._report(
            decision, "The validator and the verifier both approve." if decision == "approved" else gap, True
        )

    def _produce(self) -> None:
        planned, stage = {1, *self._evidence.stages} & set(range(1, 7)), 0
        while stage := min((each for each in planned if each > stage), default=0):
            prompt = prompts.stage_prompt(self._evidence, self._draft, stage, sorted(planned))
            work: Work = self._caller.ask(prompt, reply_schema(Work))
            self._draft.add(work)
            planned.update(work["further_stages"])

    def _repair(self, faults: list[str]) -> None:
        self._repaired.append(faults)
        self._draft.revise(
            self._caller.ask(prompts.repair_prompt(self._evidence, self._draft, faults), reply_schema(Work))
        )

    def _verify(self) -> list[str]:
        while faults := self._draft.faults():
            if not self._repairs_left:
                raise Stopped(f"Faults remain after {counted(MAX_REPAIRS, 'repair')}. The first: {faults[0]}")
            self._repairs_left -= 1
            self._repair(faults)
        judgement: Judgement = self._caller.ask(
            prompts.verifier_prompt(self._evidence, self._draft), reply_schema(Judgement)
        )
        self._judgement = judgement
        return faults_raised(judgement)

    def _report(self, decision: str, reason: str, agreed: bool) -> Report:
        evidence, draft = self._evidence, self._draft
        policy = draft.policy if agreed else evidence.policy
        review = {
            "decision": decision,
            "reason": reason,
            "requirements": evidence.requirements,
            "summary": " ".join(draft.conclusions) * agreed,
            "claims": draft.claims * agreed,
            "sent_back": self._repaired,
            "verifier": self._judgement,
            "calls": self._caller.calls,
            "usd": self._caller.usd,
            "note": "" if agreed else "The policy is the one that code drafted, without the producer's changes.",
        }
        return Report(policy, validate(policy, self._facts).as_json(), evidence.audit, evidence.plan, review)
