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
from ctxpolicy.policy.stated import is_within
from ctxpolicy.policy.structure import structure_findings
from ctxpolicy.policy.validator import Verdict, validate
from ctxpolicy.review.evidence import Evidence
from ctxpolicy.review.replies import Change, Claim, Work

# What was measured. The producer may only add to the lists among these.
_MEASURED = (
    *("/format", "/target", "/preflight", "/gaps", "/logged", "/assumptions"),
    *("/boundary/managed_by", "/ledger/window", "/ledger/growth"),
)
# A value set here counts as stated, and the guard then blocks calls or edits them. Only the user can ask for that.
_ENFORCED = ("/bounds", "/retention", "/editing", "/compaction", "/overflow", "/ledger/safety_margin")
_GROWING = ("/target/betas", "/gaps")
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
        return self._evidence.items | {"policy": self.policy, "requirements": self._evidence.requirements}

    def _change(self, change: Change) -> str | None:
        """Why the change was not made, if it was not."""
        path, changed = change["path"], deepcopy(self.policy)
        try:
            value = json.loads(change["value"])
            before = _set(changed, pointer_steps(path), value)
        except (ValueError, LookupError, TypeError, RecursionError):
            return f"{path} was not changed: the policy has no such place, or the value is not JSON."
        only_adds = path in _GROWING and isinstance(value, list) and value[: len(before)] == before
        is_measured = any(is_within(path, each) and before != value for each in _MEASURED)
        if (is_measured and not only_adds) or _moves_measured(self.policy, changed, path):
            return f"{path} was not changed: it was measured."
        if faults := list(structure_findings(changed)):
            return f"{path} was not changed: {faults[0].path}: {faults[0].message}"
        is_enforced = any(is_within(path, each) or is_within(each, path) for each in _ENFORCED)
        if is_enforced and not self._evidence.requirements:
            return f"{path} was not changed: the guard would enforce it, and the user has stated no requirement."
        # A requirement may ask for the very value that was assumed.
        changed["assumptions"] = [entry for entry in changed["assumptions"] if entry["path"] != path]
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
    """Replace a value that exists, and return the old one."""
    for step in steps[:-1]:
        document = document[int(step) if isinstance(document, list) else step]
    key = int(steps[-1]) if isinstance(document, list) else steps[-1]
    before, document[key] = document[key], value
    return before


def _moves_measured(old: Any, new: Any, path: str) -> bool:
    """Whether replacing a whole section changes a measured field inside it."""
    inside = [pointer_steps(each) for each in _MEASURED if each.startswith(f"{path}/") and path not in _MEASURED]
    return any(
        not isinstance(new[section], dict) or old[section][name] != new[section].get(name) for section, name in inside
    )
