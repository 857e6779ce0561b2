"""Can the guard hold the traffic to what the user requires: protected tools, and zero data retention?"""

from ctxpolicy.core.findings import finding
from ctxpolicy.policy.checks.case import Case, Results
from ctxpolicy.policy.data_retention import judge
from ctxpolicy.policy.probes import probes
from ctxpolicy.policy.verdict import NamedGap
from ctxpolicy.request.features import MODEL, Feature, features_of

# The name by which a caller accepts features that the table of eligible ones does not cover.
RETENTION_GAP = "zero_data_retention"
# Where a finding on a request's platform or model points in a policy.
_TARGET = {"": "/target/provider", "/model": "/target/model"}


def protected_tools(case: Case) -> Results:
    """A misspelt name protects nothing."""
    if not (logged := case.policy.get("logged")):
        return
    for index, name in enumerate(case.policy["retention"]["tools"]):
        path = f"/retention/tools/{index}"
        if name in logged["absent_tools"]:
            yield NamedGap("kept_tools", path, f"none of the log's tools is named {name}; correct or remove the name")
        elif name not in logged["present_tools"]:
            yield finding("policy_tool_unchecked", path, f"{name} was not compared with the names of the log's tools")


def zero_data_retention(case: Case) -> Results:
    policy = case.policy
    if not policy["retention"]["zero_data_retention"]:
        return
    places: dict[str, str] = {}
    for probe in probes(policy):
        for feature in features_of(probe.exchange.params, probe.exchange.endpoint):
            places.setdefault(feature.name, probe.origin(feature.path))
    for index, name in enumerate(policy["logged"]["features"] if "logged" in policy else ()):
        if name not in (f"platform:{case.provider}", MODEL + case.model.id):
            places.setdefault(name, f"/logged/features/{index}")
    features = [Feature(name, path) for name, path in places.items()]
    for found in judge(features, policy["target"]["model"], case.provider, case.facts):
        path = _TARGET.get(found.path, found.path)
        if found.severity == "error":
            yield finding("policy_retention_violated", path, found.message)
        else:
            yield NamedGap(RETENTION_GAP, path, found.message)


CHECKS = (protected_tools, zero_data_retention)
