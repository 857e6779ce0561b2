"""All that a review starts from. It is saved with the run, so that a replay needs neither the log nor the audit."""

import json
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from ctxpolicy.analysis.report import Report
from ctxpolicy.core.credentials import masked, without_credentials
from ctxpolicy.core.display import json_text
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.files import read_head, read_json
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy.document import opened
from ctxpolicy.policy.migration import migrated
from ctxpolicy.policy.shape import Policy
from ctxpolicy.policy.stored_shape import Document
from ctxpolicy.policy.structure import structure_findings

# Format 1 differs only in the format of its policy.
FORMAT = 2
EVIDENCE_FILE = "evidence.json"
_FINDINGS_KEPT = 10
_ROUTES_KEPT = 10
_TEXT_KEPT = 400
_HEAD_BYTES = 200
_CROWDED_SHARE = 0.5


class Evidence(NamedTuple):
    """`requirements`, `items` and `policy` open each prompt. `audit` and `plan` are for the report and tools.

    `lookups` holds, by question, what the agents were told from outside this file: the log and the references.
    """

    date: str
    requirements: list[str]
    items: JsonObject
    stages: list[int]
    policy: Document
    audit: JsonObject
    plan: JsonObject
    lookups: dict[str, str] | None = None

    def fit_to_send(self, further_requirements: list[str]) -> "Evidence":
        requirements = dict.fromkeys(masked(str(each)) for each in self.requirements + further_requirements)
        return self._replace(requirements=list(requirements), items=without_credentials(self.items))

    def as_text(self) -> str:
        fields = {name: value for name, value in self._asdict().items() if value is not None}
        return json_text({"evidence_format": FORMAT, **fields})


def evidence_of(report: Report, requirements: list[str], day: date) -> Evidence:
    audit, plan, governed = json.loads(json_text([report.audit, report.plan, report.governed]))
    items = _clipped(_items(audit, plan, governed))
    stages = _stages(audit, opened(report.policy).main)
    return Evidence(day.isoformat(), requirements, items, stages, report.policy, audit, plan)


def is_evidence(path: Path) -> bool:
    return b'"evidence_format"' in read_head(path, _HEAD_BYTES)


def earlier_requirements(folder: Path) -> list[str]:
    """Those of the folder's last review. They are choices too, and carry over with its policy."""
    path = folder / EVIDENCE_FILE
    return read_evidence(path).requirements if is_evidence(path) else []


def read_evidence(path: Path) -> Evidence:
    stored = read_json(path)
    if not isinstance(stored, dict) or stored.get("evidence_format") not in (1, FORMAT):
        raise CannotRun(f"{path}: this release reads evidence_format 1 to {FORMAT}")
    kinds: dict[str, Any] = {"date": str, "requirements": list, "stages": list, "lookups": (dict, type(None))}
    for name in Evidence._fields:
        if not isinstance(stored.get(name), kinds.get(name, dict)):
            raise CannotRun(f"{path}: `{name}` is missing or damaged")
    if faults := list(structure_findings(stored["policy"])):
        raise CannotRun(f"{path}: /policy{faults[0].path}: {faults[0].message}")
    try:
        date.fromisoformat(stored["date"])
    except ValueError as error:
        raise CannotRun(f"{path}: `date` is not a day") from error
    return Evidence._make(map(stored.get, Evidence._fields))._replace(policy=migrated(stored["policy"]))


def _items(audit: JsonObject, plan: JsonObject, governed: JsonObject) -> JsonObject:
    totals = ("requests", "conversations", "usd", "lost_usd", "input_tokens", "cache_read_tokens", "cache_write_tokens")
    states, candidates = audit["diagnostics"]["states"], plan["candidates"]
    items = {
        "totals": _picked(audit["totals"], *totals),
        "window": _picked(governed["window"], "model", "window", "occupancy", "growth", "turns_to_overflow", "fills"),
        "most_in_one_conversation": governed["most_in_one_conversation"],
        "stops": {name: number for name, number in audit["stops"].items() if number},
        "diagnostics": {each["state"]: _picked(each, "requests", "with_reads") for each in states},
        "input_usd": {each["name"]: each["input_usd"] for each in candidates},
        "routes": list(map(_route_item, plan["routes"][:_ROUTES_KEPT])),
        "context_kept": {each["name"]: each["context_kept"] for each in candidates if each["kind"] == "reduced"},
        "notes": list(dict.fromkeys(audit["notices"] + plan["notes"])),
    }
    for number, found in enumerate(audit["findings"][:_FINDINGS_KEPT], 1):
        shown = _picked(found, "code", "severity", "path", "message", "count", "usd", "remedy")
        items[f"finding{number}"] = shown | _picked(found["examples"][0], "excerpt")
    return {name: item for name, item in items.items() if item}


def _route_item(route: JsonObject) -> JsonObject:
    return {"name": route["policy"]["name"], **_picked(route, "requests", "recorded_usd", "planned_usd")}


def _picked(source: JsonObject, *names: str) -> JsonObject:
    return {name: source[name] for name in names if source.get(name) is not None}


def _clipped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _clipped(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_clipped, value))
    return value[:_TEXT_KEPT] if isinstance(value, str) else value


def _stages(audit: JsonObject, policy: Policy) -> list[int]:
    """Those that the evidence calls for."""
    ledger, causes = policy["ledger"], audit["causes"]
    is_crowded = bool(ledger["window"] and ledger["projected"] > _CROWDED_SHARE * ledger["window"])
    called_for = {
        1: True,
        2: is_crowded or audit["stops"]["overflow_stops"] or audit["stops"]["too_long"],
        3: float(audit["totals"]["lost_usd"] or 0) > 0,
        4: "unexplained" in causes or "prefix_changed" in causes or audit["diagnostics"]["states"],
        5: is_crowded or policy["compaction"] or any(policy["editing"].values()),
        6: policy["mid_conversation"]["placements"],
    }
    return [stage for stage, needed in called_for.items() if needed]
