"""Audit, plan and enforce the context policy of agents on the Claude Messages API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxpolicy.findings import Finding as Finding

__version__ = "0.1.0"

# Loaded on first use: `lint` must not pay for the SDK that `Guard` imports.
_EXPORTS = {
    "Finding": "ctxpolicy.findings",
}
__all__ = [*_EXPORTS]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _EXPORTS:
            raise AttributeError(f"module 'ctxpolicy' has no attribute {name!r}")
        return getattr(import_module(_EXPORTS[name]), name)
