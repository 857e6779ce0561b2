"""One pass over a log that gives its audit and, if wanted, its plan and policy."""

from collections.abc import Iterable
from typing import NamedTuple

from ctxpolicy.analysis.audit import Audit, Auditor, Options
from ctxpolicy.analysis.drafting.draft import draft_policy
from ctxpolicy.analysis.drafting.survey import Survey
from ctxpolicy.analysis.plan.planner import Goals, Plan, plan
from ctxpolicy.analysis.plan.recorder import StepRecorder
from ctxpolicy.analysis.report import Report
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.policy.validator import validate
from ctxpolicy.readers import Log


class Analysis(NamedTuple):
    audit: Audit
    plan: Plan
    survey: Survey

    def report(self, facts: Facts, goals: Goals) -> Report:
        policy = draft_policy(self.audit, self.survey, facts, goals.wishes, self.plan.recommendation)
        return Report(policy, validate(policy, facts).as_json(), self.audit.as_json(), self.plan.as_json())


def analyse(exchanges: Iterable[Exchange], facts: Facts, goals: Goals, options: Options | None = None) -> Analysis:
    auditor = Auditor(facts, options)
    recorder = StepRecorder(facts, goals.model, tuple(goals.wishes.retention["tools"]))
    survey = Survey(goals.wishes.retention, facts)
    for exchange in exchanges:
        survey.add(exchange)
        recorder.add(exchange, auditor.add(exchange))
    audit = auditor.finish(exchanges if isinstance(exchanges, Log) else None)
    return Analysis(audit, plan(recorder, audit, facts, goals), survey)
