"""Audit, plan and enforce the context policy of agents on the Claude Messages API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxpolicy.analysis.audit.result import Audit as Audit
    from ctxpolicy.analysis.audit.result import Group as Group
    from ctxpolicy.analysis.audit.result import Loss as Loss
    from ctxpolicy.analysis.audit.result import RequestRow as RequestRow
    from ctxpolicy.analysis.audit.result import Totals as Totals
    from ctxpolicy.analysis.goals import Requirements as Requirements
    from ctxpolicy.analysis.plan.result import Action as Action
    from ctxpolicy.analysis.plan.result import Candidate as Candidate
    from ctxpolicy.analysis.planning import Plan as Plan
    from ctxpolicy.api import audit as audit
    from ctxpolicy.api import count as count
    from ctxpolicy.api import lint as lint
    from ctxpolicy.api import plan as plan
    from ctxpolicy.core.causes import Cause as Cause
    from ctxpolicy.core.causes import ChangeKind as ChangeKind
    from ctxpolicy.core.errors import CannotRun as CannotRun
    from ctxpolicy.core.findings import Finding as Finding
    from ctxpolicy.live.errors import PolicyRefused as PolicyRefused
    from ctxpolicy.live.errors import RequestBlocked as RequestBlocked
    from ctxpolicy.live.middleware import Guard as Guard
    from ctxpolicy.live.operator import OrchestrationMode as OrchestrationMode
    from ctxpolicy.live.operator import with_operator_message as with_operator_message
    from ctxpolicy.policy.verdict import Verdict as Verdict
    from ctxpolicy.tokens import Count as Count

__version__ = "0.3.0"

# Loaded on first use: `lint` must not pay for the SDK that `Guard` imports.
_EXPORTS = {
    "Action": "ctxpolicy.analysis.plan.result",
    "Audit": "ctxpolicy.analysis.audit.result",
    "Candidate": "ctxpolicy.analysis.plan.result",
    "CannotRun": "ctxpolicy.core.errors",
    "Cause": "ctxpolicy.core.causes",
    "ChangeKind": "ctxpolicy.core.causes",
    "Count": "ctxpolicy.tokens",
    "Finding": "ctxpolicy.core.findings",
    "Group": "ctxpolicy.analysis.audit.result",
    "Guard": "ctxpolicy.live.middleware",
    "Loss": "ctxpolicy.analysis.audit.result",
    "OrchestrationMode": "ctxpolicy.live.operator",
    "Plan": "ctxpolicy.analysis.planning",
    "PolicyRefused": "ctxpolicy.live.errors",
    "RequestBlocked": "ctxpolicy.live.errors",
    "RequestRow": "ctxpolicy.analysis.audit.result",
    "Requirements": "ctxpolicy.analysis.goals",
    "Totals": "ctxpolicy.analysis.audit.result",
    "Verdict": "ctxpolicy.policy.verdict",
    "audit": "ctxpolicy.api",
    "count": "ctxpolicy.api",
    "lint": "ctxpolicy.api",
    "plan": "ctxpolicy.api",
    "with_operator_message": "ctxpolicy.live.operator",
}
__all__ = [*_EXPORTS]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _EXPORTS:
            raise AttributeError(f"module 'ctxpolicy' has no attribute {name!r}")
        return getattr(import_module(_EXPORTS[name]), name)
