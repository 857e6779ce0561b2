"""Judge a context policy. The result depends only on the document, the facts and `facts.today`."""

from pathlib import Path
from typing import Any, cast

from ctxpolicy.core.files import read_json
from ctxpolicy.core.findings import SEVERITY_ORDER
from ctxpolicy.facts import Facts
from ctxpolicy.policy.checks import CHECKS
from ctxpolicy.policy.checks.case import Case
from ctxpolicy.policy.shape import Policy
from ctxpolicy.policy.structure import parse_policy, structure_findings
from ctxpolicy.policy.verdict import NamedGap, Verdict

__all__ = ["NamedGap", "Verdict", "read_policy", "validate"]


def read_policy(path: Path) -> Any:
    """The file's JSON, of any shape, with duplicate keys still visible to `validate`."""
    return read_json(path, parse_policy)


def validate(document: object, facts: Facts) -> Verdict:
    """A document that lacks the policy's shape is rejected for that alone, since its meaning is in doubt."""
    if malformed := structure_findings(document):
        return Verdict(tuple(malformed))
    case = Case(cast(Policy, document), facts)
    results = dict.fromkeys(result for check in CHECKS for result in check(case))
    findings = [result.as_finding() if isinstance(result, NamedGap) else result for result in results]
    findings.sort(key=lambda found: SEVERITY_ORDER.index(found.severity))
    return Verdict(tuple(findings), tuple(result for result in results if isinstance(result, NamedGap)))
