"""The producer's work so far: the policy as it has changed it, and its claims, each checked by code."""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from decimal import Decimal
from typing import Any

from ctxpolicy.analysis.drafting.draft import completed
from ctxpolicy.core.jsonvalue import JsonObject, pointer_steps
from ctxpolicy.core.packet import source_url
from ctxpolicy.core.sources import notes_on
from ctxpolicy.facts import Facts
from ctxpolicy.policy.document import ENFORCEABLE
from ctxpolicy.policy.stated import value_at
from ctxpolicy.policy.stored_shape import Document
from ctxpolicy.policy.structure import structure_findings
from ctxpolicy.policy.validator import Verdict, validate
from ctxpolicy.review.evidence import Evidence
from ctxpolicy.review.replies import Change, Claim, Work

# What was measured of the first model, which is the one that the agents are shown.
_MEASURED = (
    *("/id", "/target", "/preflight", "/logged", "/assumptions"),
    *("/boundary/managed_by", "/ledger/window", "/ledger/growth"),
)
# The producer may add to these lists, and no more.
_GROWING = ("/models/0/target/betas", "/gaps")
# Digits inside a name, a path or a date are no figure.
_FIGURE = re.compile(r"(?<![\w./-])\d+(?:,\d{3})*(?:\.\d+)?(?!\d*[_/-]\w|\d)([kKM]\b|%)?")
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_SCALES = {"k": 3, "K": 3, "M": 6}
_FAULTS_TOLD = 20


class Draft:
    def __init__(self, evidence: Evidence, facts: Facts) -> None:
        self._evidence, self._facts = evidence, facts
        self.policy = deepcopy(evidence.policy)
        self.conclusions: list[str] = []
        self.claims: list[Claim] = []
        self._refused: list[str] = []

    def add(self, work: Work) -> None:
        self.conclusions.append(work["conclusion"])
        self.claims += work["claims"]
        self._refused += filter(None, map(self._change, work["changes"]))

    def revise(self, work: Work) -> None:
        """A repair restates the summary and every claim."""
        self.conclusions, self.claims, self._refused = [], [], []
        self.add(work)

    @property
    def verdict(self) -> Verdict:
        return validate(self.policy, self._facts)

    @property
    def shown(self) -> Document:
        """Every route, but the entry of the first model alone, which keeps the prompts short."""
        kept = {name: section for name, section in self.policy.items() if name != "planned_routes"}
        return kept | {"models": self.policy["models"][:1]}

    @property
    def summary(self) -> str:
        return " ".join(self.conclusions)

    @property
    def sources(self) -> list[str]:
        return [source for claim in self.claims for source in claim["sources"]]

    def faults(self) -> list[str]:
        faults = [f"{found.code} at {found.path}: {found.message}" for found in self.verdict.errors] + self._refused
        for number, claim in enumerate(self.claims, 1):
            faults += [f"Claim {number}: {fault}" for fault in self._unfounded(claim)]
        invented = self._invented(self.summary, list(self._citable), self.sources)
        faults += [f"The conclusions: {fault}" for fault in invented]
        return faults[:_FAULTS_TOLD] if faults or self.claims else ["There is no claim."]

    @property
    def _citable(self) -> JsonObject:
        return self._evidence.items | {"policy": self.shown, "requirements": self._evidence.requirements}

    def _change(self, change: Change) -> str | None:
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

    def _unfounded(self, claim: Claim) -> Iterator[str]:
        yield from (f"there is no evidence {name!r}." for name in claim["evidence"] if name not in self._citable)
        yield from (f"there is no source {name!r}." for name in claim["sources"] if source_url(name) is None)
        needs = {
            "documented": claim["sources"],
            "computed": set(claim["evidence"]) & set(self._evidence.items),
            "configured": "policy" in claim["evidence"],
            "inferred": claim["evidence"] or claim["sources"],
        }
        if not needs.get(claim["basis"], True):
            yield f"it cites nothing that makes it {claim['basis']}."
        yield from self._invented(claim["text"], claim["evidence"], claim["sources"])

    def _invented(self, text: str, evidence: list[str], sources: list[str]) -> Iterator[str]:
        cited = json.dumps([self._citable.get(name) for name in evidence]) + " ".join(map(notes_on, sources))
        numbers = {Decimal(number.replace(",", "")) for number in _NUMBER.findall(cited)}
        for figure in _FIGURE.finditer(re.sub(r"\b[Ss]tages? \d(?:(?:,| and| or) \d)*", "", text)):
            if not any(_rounds_to(number, figure) for number in numbers):
                yield f"the figure {figure[0]} is not in what it cites."


def _rounds_to(number: Decimal, figure: re.Match[str]) -> bool:
    stated = Decimal(figure[0].rstrip("kKM%").replace(",", "")).scaleb(_SCALES.get(figure[1], 0))
    digits = max(2, len(stated.normalize().as_tuple().digits))
    exact = (number, number * 100) if figure[1] == "%" else (number,)
    return any(stated == Decimal(f"{each:.{digits}g}") or stated == each for each in exact)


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
