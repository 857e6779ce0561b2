"""What the guard raises."""

from collections.abc import Iterable

from ctxpolicy.core.display import plain
from ctxpolicy.core.findings import Finding


class GuardError(Exception):
    """`findings` says what is wrong and where."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__(self.findings)

    def __str__(self) -> str:
        return plain(
            "; ".join(f"{each.code}{each.path and ' at ' + each.path}: {each.message}" for each in self.findings)
        )


class PolicyRefused(GuardError):
    """The policy is rejected, or has a coverage gap that the caller did not accept."""


class RequestBlocked(GuardError):
    """The request was not sent."""
