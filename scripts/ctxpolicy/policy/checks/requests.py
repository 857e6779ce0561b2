"""Would the API take the requests that this policy describes? `rules` answers, under its own codes."""

from ctxpolicy import rules
from ctxpolicy.core.findings import Finding, catalogue
from ctxpolicy.policy.checks.case import Case, Results
from ctxpolicy.policy.probes import probes
from ctxpolicy.policy.verdict import NamedGap


def accepted(case: Case) -> Results:
    seen: set[tuple[str, str]] = set()
    for probe in probes(case.policy):
        # A special request repeats the ordinary one's faults; only what it adds is its own.
        findings = rules.check(probe.exchange, case.facts)
        for found in findings:
            if (found.code, found.path) not in seen:
                yield from _judged(found._replace(path=probe.origin(found.path), fix=None))
        seen |= {(found.code, found.path) for found in findings}


def _judged(found: Finding) -> Results:
    if found.severity == "error":
        yield found
    elif found.severity == "gap" or catalogue()[found.code].severity == "error":
        # The second kind may be refused and the facts cannot say: no error, and no approval either.
        yield NamedGap(_gap_name(found.path), found.path, found.message)
    elif found.path.startswith(("/target", "/request")):
        yield found


def _gap_name(path: str) -> str:
    section, *fields = path.split("/")[1:]
    return fields[0] if fields and section in ("target", "request") else section


CHECKS = (accepted,)
