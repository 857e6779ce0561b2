"""Will the API reject this request? `lint`, `audit`, `migrate`, the validator and the guard all ask here."""

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import SEVERITY_ORDER, Finding
from ctxpolicy.facts import Facts
from ctxpolicy.rules import (
    agents,
    caching,
    content,
    endpoints,
    features,
    media,
    output,
    pairing,
    reduction,
    schemas,
    shape,
    size,
    system_messages,
    target,
    thinking,
    tools,
)
from ctxpolicy.rules.subject import Rule, Subject

_FAMILIES = (
    *(target, shape, features, endpoints, caching, thinking, output, tools, schemas),
    *(content, pairing, system_messages, reduction, media, size),
)
RULES: tuple[Rule, ...] = tuple(rule for family in _FAMILIES for rule in family.RULES)


def check(exchange: Exchange, facts: Facts, judged_messages: int = 0) -> list[Finding]:
    """Every finding on the exchange's request, worst first."""
    subject = Subject(exchange, facts, judged_messages)
    rules = agents.RULES if agents.operation_of(exchange) else RULES
    found = {}
    for rule in rules:
        for finding in rule(subject):
            # What the API rejects differs from model to model, and so does the remedy.
            model = subject.model.id if finding.severity == "error" or finding.path == "/model" else None
            variant = (rule.__name__, finding.variant, model)
            found[finding.code, finding.path, finding.message] = finding._replace(variant=variant)
    return sorted(found.values(), key=lambda finding: SEVERITY_ORDER.index(finding.severity))
