"""Audit, plan and enforce the context policy of agents on the Claude Messages API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxpolicy.api import count as count
    from ctxpolicy.api import lint as lint
    from ctxpolicy.core.findings import Finding as Finding
    from ctxpolicy.live.errors import PolicyRefused as PolicyRefused
    from ctxpolicy.live.errors import RequestBlocked as RequestBlocked
    from ctxpolicy.live.middleware import Guard as Guard
    from ctxpolicy.live.operator import OrchestrationMode as OrchestrationMode
    from ctxpolicy.live.operator import with_operator_message as with_operator_message

__version__ = "0.2.0"

# Loaded on first use: `lint` must not pay for the SDK that `Guard` imports.
_EXPORTS = {
    "Finding": "ctxpolicy.core.findings",
    "Guard": "ctxpolicy.live.middleware",
    "OrchestrationMode": "ctxpolicy.live.operator",
    "PolicyRefused": "ctxpolicy.live.errors",
    "RequestBlocked": "ctxpolicy.live.errors",
    "count": "ctxpolicy.api",
    "lint": "ctxpolicy.api",
    "with_operator_message": "ctxpolicy.live.operator",
}
__all__ = [*_EXPORTS]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _EXPORTS:
            raise AttributeError(f"module 'ctxpolicy' has no attribute {name!r}")
        return getattr(import_module(_EXPORTS[name]), name)
