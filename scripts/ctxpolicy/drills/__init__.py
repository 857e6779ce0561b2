"""Runs a policy's engine against the simulated API, through failures and through a breach of each requirement."""

from ctxpolicy.drills.catalogue import run_drills
from ctxpolicy.drills.enforcement import Enforcement, enforcement_of
from ctxpolicy.drills.result import DrillResult
from ctxpolicy.drills.scenario import SCENARIO_SCHEMA, Scenario, ScenarioResult, run_scenario

__all__ = [
    "SCENARIO_SCHEMA",
    "DrillResult",
    "Enforcement",
    "Scenario",
    "ScenarioResult",
    "enforcement_of",
    "run_drills",
    "run_scenario",
]
