"""The audit: cost, cache misses, window use and continuity of a log."""

from ctxpolicy.analysis.audit.auditor import Auditor, Options, audit
from ctxpolicy.analysis.audit.result import Audit

__all__ = ["Audit", "Auditor", "Options", "audit"]
