"""Will the API reject this request? `lint`, `audit`, `migrate`, the validator and the guard all ask here."""

from collections.abc import Iterable

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import SEVERITY_ORDER, Finding, catalogue, finding
from ctxpolicy.facts import Facts
from ctxpolicy.rules import (
    agents,
    async_tools,
    caching,
    citations,
    content,
    endpoints,
    features,
    media,
    output,
    pairing,
    reduction,
    schemas,
    server_tools,
    shape,
    size,
    strict,
    system_messages,
    target,
    thinking,
    tool_limits,
    tool_results,
    tools,
)
from ctxpolicy.rules.repairs import with_repairs
from ctxpolicy.rules.subject import Rule, Subject

_FAMILIES = (
    *(target, shape, features, endpoints, caching, thinking, output, tools, schemas),
    *(server_tools, async_tools),
    *(content, pairing, system_messages, reduction, media, size),
    *(citations, strict, tool_limits, tool_results),
)
RULES: tuple[Rule, ...] = tuple(rule for family in _FAMILIES for rule in family.RULES)


def check(exchange: Exchange, facts: Facts) -> list[Finding]:
    """Every finding on the exchange's request, worst first. For many requests, `checker` gives the same for less."""
    if exchange.is_rebuilt:
        return [rebuilt_gap()]
    subject = Subject(exchange, facts)
    return concluded(subject, (found for rule in rules_for(exchange) for found in rule(subject)))


def concluded(subject: Subject, findings: Iterable[Finding]) -> list[Finding]:
    """What the rules found, worst first and each with its repair."""
    distinct = worst_first(findings)
    return with_repairs(subject, distinct) if distinct and not agents.operation_of(subject.exchange) else distinct


def rebuilt_gap() -> Finding:
    """All that can be said of a request that is not the one which was sent."""
    return finding("request_rebuilt", "", catalogue()["request_rebuilt"].reason)


def rules_for(exchange: Exchange) -> tuple[Rule, ...]:
    return agents.RULES if agents.operation_of(exchange) else RULES


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    distinct = {(found.code, found.path, found.message): found for found in findings}
    return sorted(distinct.values(), key=lambda found: SEVERITY_ORDER.index(found.severity))
