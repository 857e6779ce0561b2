"""Audit, plan and enforce the context policy of agents on the Claude Messages API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxpolicy.analysis.audit.result import Audit as Audit
    from ctxpolicy.analysis.audit.result import Group as Group
    from ctxpolicy.analysis.audit.result import Loss as Loss
    from ctxpolicy.analysis.audit.result import RequestRow as RequestRow
    from ctxpolicy.analysis.audit.result import RouteUse as RouteUse
    from ctxpolicy.analysis.audit.result import Totals as Totals
    from ctxpolicy.analysis.explaining import ExplainedError as ExplainedError
    from ctxpolicy.analysis.gate.comparison import Comparison as Comparison
    from ctxpolicy.analysis.gate.comparison import RouteChange as RouteChange
    from ctxpolicy.analysis.gate.figures import CauseChange as CauseChange
    from ctxpolicy.analysis.gate.figures import Figures as Figures
    from ctxpolicy.analysis.gate.request_pairs import RequestPair as RequestPair
    from ctxpolicy.analysis.goals import Requirements as Requirements
    from ctxpolicy.analysis.plan.result import Action as Action
    from ctxpolicy.analysis.plan.result import Candidate as Candidate
    from ctxpolicy.analysis.plan.result import PlannedRoute as PlannedRoute
    from ctxpolicy.analysis.planning import Plan as Plan
    from ctxpolicy.api import audit as audit
    from ctxpolicy.api import compare as compare
    from ctxpolicy.api import count as count
    from ctxpolicy.api import drill as drill
    from ctxpolicy.api import explain as explain
    from ctxpolicy.api import lint as lint
    from ctxpolicy.api import plan as plan
    from ctxpolicy.core.causes import Cause as Cause
    from ctxpolicy.core.causes import ChangeKind as ChangeKind
    from ctxpolicy.core.errors import CannotRun as CannotRun
    from ctxpolicy.core.findings import Finding as Finding
    from ctxpolicy.drills.result import DrillResult as DrillResult
    from ctxpolicy.live.errors import PolicyRefused as PolicyRefused
    from ctxpolicy.live.errors import RequestBlocked as RequestBlocked
    from ctxpolicy.live.middleware import Guard as Guard
    from ctxpolicy.live.operator import OrchestrationMode as OrchestrationMode
    from ctxpolicy.live.operator import with_operator_message as with_operator_message
    from ctxpolicy.live.savings import RouteSavings as RouteSavings
    from ctxpolicy.live.savings import Savings as Savings
    from ctxpolicy.policy.verdict import Verdict as Verdict
    from ctxpolicy.tokens import Count as Count

__version__ = "0.4.0"

# Loaded on first use: `lint` must not pay for the SDK that `Guard` imports.
_NAMES_BY_MODULE = {
    "analysis.audit.result": ("Audit", "Group", "Loss", "RequestRow", "RouteUse", "Totals"),
    "analysis.explaining": ("ExplainedError",),
    "analysis.gate.comparison": ("Comparison", "RouteChange"),
    "analysis.gate.figures": ("CauseChange", "Figures"),
    "analysis.gate.request_pairs": ("RequestPair",),
    "analysis.goals": ("Requirements",),
    "analysis.plan.result": ("Action", "Candidate", "PlannedRoute"),
    "analysis.planning": ("Plan",),
    "api": ("audit", "compare", "count", "drill", "explain", "lint", "plan"),
    "core.causes": ("Cause", "ChangeKind"),
    "core.errors": ("CannotRun",),
    "core.findings": ("Finding",),
    "drills.result": ("DrillResult",),
    "live.errors": ("PolicyRefused", "RequestBlocked"),
    "live.middleware": ("Guard",),
    "live.operator": ("OrchestrationMode", "with_operator_message"),
    "live.savings": ("RouteSavings", "Savings"),
    "policy.verdict": ("Verdict",),
    "tokens": ("Count",),
}
_EXPORTS = {name: f"ctxpolicy.{module}" for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted(_EXPORTS)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _EXPORTS:
            raise AttributeError(f"module 'ctxpolicy' has no attribute {name!r}")
        return getattr(import_module(_EXPORTS[name]), name)
