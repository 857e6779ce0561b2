"""Will the API reject this request? `lint`, `audit`, `migrate`, the validator and the guard all ask here."""

from ctxpolicy.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.findings import SEVERITY_ORDER, Finding
from ctxpolicy.rules import capability
from ctxpolicy.rules.subject import Rule, Subject

RULES: tuple[Rule, ...] = (*capability.RULES,)


def check(exchange: Exchange, facts: Facts, judged_messages: int = 0) -> list[Finding]:
    """Every finding on the exchange's request, worst first."""
    subject = Subject(exchange, facts, judged_messages)
    found = [finding for rule in RULES for finding in rule(subject)]
    return sorted(found, key=lambda finding: SEVERITY_ORDER.index(finding.severity))
