"""The policy as the producer changes it. What was measured, and what only the user may state, is not its to change."""

import json
from copy import deepcopy
from typing import Any

from ctxpolicy.analysis.drafting.draft import completed
from ctxpolicy.core.jsonvalue import pointer_steps
from ctxpolicy.facts import Facts
from ctxpolicy.policy.document import ENFORCEABLE
from ctxpolicy.policy.stated import value_at
from ctxpolicy.policy.stored_shape import Document
from ctxpolicy.policy.structure import structure_findings
from ctxpolicy.policy.validator import Verdict, validate
from ctxpolicy.review.evidence import Evidence
from ctxpolicy.review.replies import Setting

# What was measured of the first model, which is the one that the agents are shown.
_MEASURED = (
    *("/id", "/target", "/preflight", "/logged", "/assumptions"),
    *("/boundary/managed_by", "/ledger/window", "/ledger/growth"),
)
# The producer may add to these lists, and no more.
_GROWING = ("/models/0/target/betas", "/gaps")


class Draft:
    def __init__(self, evidence: Evidence, facts: Facts) -> None:
        self._evidence, self._facts = evidence, facts
        self.policy = deepcopy(evidence.policy)

    @property
    def verdict(self) -> Verdict:
        return validate(self.policy, self._facts)

    def change(self, change: Setting) -> str | None:
        """Why the change was not made, if it was not."""
        path, changed = change["path"], deepcopy(self.policy)
        try:
            value = json.loads(change["value"])
            before = _set(changed, pointer_steps(path), value)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return f"{path} was not changed: the policy has no such place, or the value is not JSON."
        if faults := structure_findings(changed):
            return f"{path} was not changed: {faults[0].path}: {faults[0].message}"
        only_adds = path in _GROWING and value[: len(before)] == before
        if _measured(changed) != _measured(self.policy) and not only_adds:
            return f"{path} was not changed: it was measured."
        if _unenforced(changed) != _unenforced(self.policy):
            return f"{path} was not changed: it would have no effect there; such a setting goes under /enforce."
        if _for_the_user_alone(changed) != _for_the_user_alone(self.policy) and not self._evidence.requirements:
            return f"{path} was not changed: the guard would enforce it, and the user has stated no requirement."
        # A requirement may ask for the very value that was assumed.
        first = changed["models"][0]
        first["assumptions"] = [entry for entry in first["assumptions"] if f"/models/0{entry['path']}" != path]
        self.policy = completed(changed, self._facts)
        return None


def _set(document: Any, steps: list[str], value: object) -> Any:
    """Set a value and return the old one. A policy leaves its defaults out, so there may be none."""
    for step in steps[:-1]:
        document = document[int(step)] if isinstance(document, list) else document.setdefault(step, {})
    key: Any = int(steps[-1]) if isinstance(document, list) else steps[-1]
    before = document[key] if isinstance(document, list) else document.get(key)
    document[key] = value
    return before


def _measured(policy: Document) -> list[object]:
    of_first = [value_at(policy, f"/models/0{path}") for path in _MEASURED]
    return [policy["gaps"], policy.get("planned_routes"), policy["models"][1:], *of_first]


def _unenforced(policy: Document) -> list[object]:
    return [value_at(policy, f"/models/0{path}") for path in ENFORCEABLE if path != "/diagnostics"]


def _for_the_user_alone(policy: Document) -> list[object]:
    """What blocks a call or changes what the model sees."""
    enforce = policy["enforce"]
    repairs = [(route["name"], route["repairs"]) for route in enforce.get("routes", ()) if route.get("repairs")]
    return [repairs, {name: value for name, value in enforce.items() if name not in ("routes", "diagnostics")}]
