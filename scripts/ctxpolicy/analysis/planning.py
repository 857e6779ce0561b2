"""One pass over a log that gives its audit, its plan and the policy to carry that out."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property

from ctxpolicy.analysis.audit import Audit, Auditor, Options
from ctxpolicy.analysis.audit.result import ReadingSummary
from ctxpolicy.analysis.drafting.draft import draft_policy
from ctxpolicy.analysis.drafting.survey import Survey
from ctxpolicy.analysis.goals import Goals
from ctxpolicy.analysis.plan.planner import recommend
from ctxpolicy.analysis.plan.result import Recommendation
from ctxpolicy.analysis.report import Report
from ctxpolicy.core.display import json_data
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import Facts
from ctxpolicy.policy.stored_shape import Document
from ctxpolicy.policy.validator import Verdict, validate
from ctxpolicy.readers import Log
from ctxpolicy.tuning.recorder import StepRecorder


@dataclass(kw_only=True)
class Plan(Recommendation):
    """The policy is drafted when it is first asked for, since a log can have figures and yet allow no policy."""

    audit: Audit = field(repr=False)
    _facts: Facts = field(repr=False, compare=False)
    _goals: Goals = field(repr=False, compare=False)
    _survey: Survey = field(repr=False, compare=False)

    @property
    def reading(self) -> ReadingSummary:
        return self.audit.reading

    @cached_property
    def policy(self) -> Document:
        return draft_policy(self.audit, self._survey, self._facts, self._goals, self)

    @property
    def verdict(self) -> Verdict:
        """The validator's, on `policy` as it stands now."""
        return validate(self.policy, self._facts)

    def as_json(self) -> JsonObject:
        return json_data(super().as_json() | self.reading.as_json())

    def report(self) -> Report:
        """What `--out` renders. It has the account of the reading, and of the log's gaps, once, in the audit."""
        told = {spot.line for spot in self.audit.blind_spots}
        planned = super().as_json() | {"notes": [note for note in self.notes if note not in told]}
        return Report(self.policy, self.verdict.as_json(), self.audit.as_json(), planned)


def plan(
    exchanges: Iterable[Exchange], facts: Facts, goals: Goals | None = None, options: Options | None = None
) -> Plan:
    goals = goals or Goals()
    if goals.reprice and facts.model(goals.reprice).rates() is None:
        raise CannotRun(f"--model {goals.reprice}: no price is known; `ctxpolicy models` lists the models")
    auditor = Auditor(facts, options)
    recorder = StepRecorder(facts, goals.reprice, tuple(goals.retention["tools"]), with_variants=True)
    survey = Survey(goals.retention, facts)
    for exchange in exchanges:
        survey.add(exchange)
        recorder.add(exchange, auditor.add(exchange))
    audit = auditor.finish(exchanges if isinstance(exchanges, Log) else None)
    recommendation = recommend(recorder, audit, facts, goals)
    # The planner's sections may be constants of its modules, which a caller must not be able to change.
    return Plan(**vars(deepcopy(recommendation)), audit=audit, _facts=facts, _goals=goals, _survey=survey)
