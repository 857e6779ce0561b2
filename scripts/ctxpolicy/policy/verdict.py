"""What the validator decided, and why."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from ctxpolicy.core.display import counted
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import JsonObject

Decision = Literal["approved", "rejected", "coverage_gap"]


class NamedGap(NamedTuple):
    """Something unverified. A caller of the guard can accept it by its name; it is never approved."""

    name: str
    path: str
    detail: str

    def as_finding(self) -> Finding:
        return finding("coverage_gap", self.path, f"{self.name}: {self.detail}")


class Verdict(NamedTuple):
    """`findings` is worst first, includes the gaps, and points into the policy."""

    findings: tuple[Finding, ...]
    gaps: tuple[NamedGap, ...] = ()

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(found for found in self.findings if found.severity == "error")

    @property
    def decision(self) -> Decision:
        if self.errors:
            return "rejected"
        return "coverage_gap" if self.gaps else "approved"

    @property
    def summary(self) -> str:
        if self.errors:
            return f"rejected, {counted(len(self.errors), 'error')}"
        names = ", ".join(dict.fromkeys(gap.name for gap in self.gaps))
        return f"coverage_gap ({names}): no errors, but not approved for production" if names else "approved"

    def unaccepted(self, accepted: Collection[str]) -> tuple[NamedGap, ...]:
        names = {accepted} if isinstance(accepted, str) else set(accepted)
        return tuple(gap for gap in self.gaps if gap.name not in names)

    def as_json(self) -> JsonObject:
        return {
            "decision": self.decision,
            "summary": self.summary,
            "findings": [found.as_json() for found in self.findings],
            "gaps": [gap._asdict() for gap in self.gaps],
        }
