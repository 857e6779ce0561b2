"""The policy and its two reports, rendered from JSON alone, so that a saved run renders the same."""

from typing import NamedTuple

from ctxpolicy.core.display import json_text
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy.shape import Policy


class Report(NamedTuple):
    policy: Policy
    verdict: JsonObject
    audit: JsonObject
    plan: JsonObject
    review: JsonObject | None = None

    @property
    def governed(self) -> JsonObject:
        """The audit's figures on the model that the policy was drafted from. The costliest comes first."""
        models: dict[str, JsonObject] = self.audit["models"]
        name = self.policy["logged"]["model"] if "logged" in self.policy else self.policy["preflight"]["model"]
        return models.get(name) or next(iter(models.values()))


def report_files(report: Report) -> dict[str, str]:
    """By name. Where Jinja2 is not installed, the audit and the plan are given as JSON in place of the reports."""
    try:
        from ctxpolicy.analysis.report.render import pages
    except ModuleNotFoundError:
        files = {"audit.json": json_text(report.audit), "plan.json": json_text(report.plan)}
    else:
        files = pages(report)
    return {"policy.json": json_text(report.policy), **files}
