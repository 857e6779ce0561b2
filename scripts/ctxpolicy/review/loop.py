"""The review itself: the producer answers, code checks and drills, and a verifier tries to refute."""

from typing import Any, NamedTuple

from ctxpolicy.core.display import counted
from ctxpolicy.drills import SCENARIO_SCHEMA, run_scenario
from ctxpolicy.facts import Facts
from ctxpolicy.policy.stored_shape import Document
from ctxpolicy.readers import Log
from ctxpolicy.review import prompts
from ctxpolicy.review.caller import Caller, Stopped
from ctxpolicy.review.conversation import Conversation
from ctxpolicy.review.evidence import Evidence
from ctxpolicy.review.lookups import Lookups
from ctxpolicy.review.outcome import Outcome, agreed, rejected, unverified
from ctxpolicy.review.proposal import Proposal
from ctxpolicy.review.replies import Answer, Judgement, faults_raised
from ctxpolicy.review.tools import SourceTree, Tool, producer_tools
from ctxpolicy.review.tools.tool import Definition, compact, tool

MAX_REPAIRS = 2
_DRILL = Definition("drill", "Run one simulated conversation under the policy.", SCENARIO_SCHEMA["properties"])


class Material(NamedTuple):
    """What the agents' tools may read beside the evidence."""

    log: Log | None = None
    source: SourceTree | None = None
    excerpts: bool = False


class Review:
    def __init__(self, evidence: Evidence, facts: Facts, caller: Caller, material: Material, lookups: Lookups) -> None:
        self._evidence, self._facts, self._caller = evidence, facts, caller
        self._source, self._lookups = material.source, lookups
        self._heard: dict[str, list[str]] = {}
        tools = list(map(lookups.remembering, producer_tools(evidence, facts, *material)))
        self._producer = Conversation(caller, "producer", prompts.role("producer"), tools, Answer, self._hear)
        self._judgement: Judgement | None = None
        self._sent_back: list[list[str]] = []
        self._further_drills: list[str] = []
        self._repairs_left = MAX_REPAIRS

    def run(self) -> tuple[Outcome, Document]:
        """A review that does not end in agreement leaves the policy as code drafted it."""
        evidence = self._evidence
        try:
            proposal = self._sound_proposal(prompts.producer_opening(evidence, self._source))
            if objections := self._verify(proposal):
                proposal = self._sound_proposal(self._send_back(objections))
                if self._verify(proposal):
                    raise Stopped("The verifier refuted the draft, and again after it was sent back.")
        except Stopped as stop:
            policy, outcome = evidence.policy, rejected(str(stop), evidence)
        else:
            policy, outcome = proposal.policy, agreed(unverified(proposal, evidence), proposal.policy, self._facts)
        return outcome._replace(
            sent_back=self._sent_back,
            further_drills=self._further_drills,
            verifier=self._judgement,
            calls=self._caller.calls,
            usd=self._caller.usd,
        ), policy

    def _hear(self, name: str, result: str) -> None:
        self._heard.setdefault(name, []).append(result)

    def _sound_proposal(self, message: str) -> Proposal:
        """One in which code finds no fault."""
        while True:
            proposal = Proposal(self._producer.ask(message), self._evidence, self._facts, self._source, self._heard)
            if not (faults := proposal.faults()):
                return proposal
            if not self._repairs_left:
                raise Stopped(f"Faults remain after {counted(MAX_REPAIRS, 'repair')}. The first: {faults[0]}")
            self._repairs_left -= 1
            message = self._send_back(faults)

    def _send_back(self, faults: list[str]) -> str:
        self._sent_back.append(faults)
        return prompts.sent_back(faults)

    def _verify(self, proposal: Proposal) -> list[str]:
        """The objections of a verifier that has seen no earlier draft."""
        self._further_drills = []
        tools = [self._drill_tool(proposal.policy), *(self._source.tools() if self._source else ())]
        verifier = Conversation(self._caller, "verifier", prompts.role("verifier"), tools, Judgement)
        opening = prompts.verifier_opening(self._evidence, proposal, self._source, self._lookups)
        judgement: Judgement = verifier.ask(opening)
        self._judgement = judgement
        return faults_raised(judgement)

    def _drill_tool(self, policy: Document) -> Tool:
        def drill(**scenario: Any) -> str:
            result = run_scenario(policy, self._facts, scenario)
            self._further_drills.append(f"{compact(scenario)}: {result.observed}")
            return compact(result.as_json())

        return tool(_DRILL, drill)
