"""The policy and its two reports, rendered from JSON alone, so that a saved run renders the same."""

from typing import NamedTuple

from ctxpolicy.core.display import json_text
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy.layout import policy_text
from ctxpolicy.policy.stored_shape import Document


class Report(NamedTuple):
    policy: Document
    verdict: JsonObject
    audit: JsonObject
    plan: JsonObject
    review: JsonObject | None = None

    @property
    def governed(self) -> JsonObject:
        """The audit's figures on the policy's first model. The costliest comes first."""
        models: dict[str, JsonObject] = self.audit["models"]
        first = self.policy["models"][0]
        name = first["logged"]["model"] if "logged" in first else first["preflight"]["model"]
        return models.get(name) or next(iter(models.values()))


def report_files(report: Report) -> dict[str, str]:
    """By name. Where Jinja2 is not installed, the audit and the plan are given as JSON in place of the reports."""
    try:
        from ctxpolicy.analysis.report.render import pages
    except ModuleNotFoundError:
        files = {"audit.json": json_text(report.audit), "plan.json": json_text(report.plan)}
    else:
        files = pages(report)
    return {"policy.json": policy_text(report.policy), **files}
