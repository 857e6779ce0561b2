"""The policy and its two reports, rendered from JSON alone, so that a saved run renders the same."""

from pathlib import Path
from typing import NamedTuple

from ctxpolicy.display import json_text
from ctxpolicy.files import write_atomic
from ctxpolicy.jsonvalue import JsonObject
from ctxpolicy.policy.shape import Policy


class Report(NamedTuple):
    policy: Policy
    verdict: JsonObject
    audit: JsonObject
    plan: JsonObject
    review: JsonObject | None = None


class Written(NamedTuple):
    directory: str
    files: list[str]
    decision: str
    summary: str

    @property
    def text(self) -> str:
        return f"Policy {self.summary}. Wrote {', '.join(self.files)} to {self.directory}."


def write_report(directory: Path, report: Report) -> Written:
    """Where Jinja2 is not installed, the audit and the plan are written as JSON in place of the reports."""
    try:
        from ctxpolicy.report.render import pages
    except ModuleNotFoundError:
        files = {"audit.json": json_text(report.audit), "plan.json": json_text(report.plan)}
    else:
        files = pages(report)
    files = {"policy.json": json_text(report.policy), **files}
    for name, content in files.items():
        write_atomic(directory / name, content)
    return Written(str(directory), list(files), report.verdict["decision"], report.verdict["summary"])
