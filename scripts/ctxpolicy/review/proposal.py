"""A producer's answer, applied to the draft and checked by code. Nothing here needs the API."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import TypedDict

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.drills import enforcement_of, run_drills
from ctxpolicy.facts import Facts
from ctxpolicy.policy.stated import MISSING, value_at
from ctxpolicy.policy.stored_shape import Document
from ctxpolicy.review.claims import Grounds
from ctxpolicy.review.draft import Draft
from ctxpolicy.review.evidence import Evidence
from ctxpolicy.review.replies import Answer
from ctxpolicy.review.tools import Patch, SourceTree, patch_from

NOT_ENFORCED = "not enforced"
_ROUTES = "/enforce/routes"
_FAULTS_TOLD = 20
# A finding that lost this share of the bill needs a place in the source.
_COSTLY_SHARE = Decimal("0.05")
_SHOWN_OF_A_MODEL = ("id", "target", "ledger", "editing", "compaction")


class Row(TypedDict):
    requirement: str
    setting: str
    enforced_by: str
    drill: str
    note: str


def shown(policy: Document) -> JsonObject:
    """All that is enforced, and the main measurements of the first model, which keeps the prompts short."""
    first = policy["models"][0]
    model = {name: first[name] for name in _SHOWN_OF_A_MODEL} | {"boundary": first["boundary"]}
    return {"enforce": policy["enforce"], "models": [model], "gaps": policy["gaps"]}


class Proposal:
    """Each answer is whole, and starts from the evidence's draft. `heard` has the results of tools, by their names."""

    def __init__(
        self,
        answer: Answer,
        evidence: Evidence,
        facts: Facts,
        source: SourceTree | None = None,
        heard: Mapping[str, list[str]] | None = None,
    ) -> None:
        self.answer, self._evidence, self._facts, self._source = answer, evidence, facts, source
        self._heard = heard or {}
        draft = Draft(evidence, facts)
        self._refused = list(filter(None, map(draft.change, answer["changes"])))
        self.policy, self.verdict = draft.policy, draft.verdict
        self.patch = patch_from(answer["edits"], source) if source else Patch("", [], [], [])

    @property
    def changed_routes(self) -> bool:
        return bool(self.policy["enforce"].get("routes") != self._evidence.policy["enforce"].get("routes"))

    @cached_property
    def drills(self) -> list[JsonObject]:
        """None is run on a policy that the validator rejects."""
        return [] if self.verdict.errors else [each.as_json() for each in run_drills(self.policy, self._facts)]

    @property
    def places(self) -> list[JsonObject]:
        findings = self._findings
        known = (place for place in self.answer["places"] if place["finding"] in findings)
        return [{**place, "code": findings[place["finding"]]["code"]} for place in known]

    @property
    def rows(self) -> list[Row]:
        """The producer names the settings. What enforces each, and the drill that shows it, is looked up."""
        return [
            self._row(requirement, path, "" if place else met["note"])
            for number, requirement in enumerate(self._evidence.requirements, 1)
            for met in self.answer["requirements"]
            if met["requirement"] == number
            for place, path in enumerate(met["settings"] or [""])
        ]

    def policy_faults(self) -> list[str]:
        faults = [f"{found.code} at {found.path}: {found.message}" for found in self.verdict.errors] + self._refused
        failed = (drill for drill in self.drills if drill["outcome"] == "failed")
        return faults + [f"The drill {drill['name']} failed: {drill['observed']}" for drill in failed]

    def faults(self) -> list[str]:
        faults = [*self.policy_faults(), *self._source_faults(), *self._row_faults(), *self._claim_faults()]
        return faults[:_FAULTS_TOLD]

    @property
    def cited_results(self) -> JsonObject:
        """What the tools that a claim cites answered. The verifier reads the source and the references for itself."""
        cited = {name for claim in self.answer["claims"] for name in claim["evidence"]}
        return {name: self._heard[name] for name in ("audit", "compare", "price") if name in cited & set(self._heard)}

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(source for claim in self.answer["claims"] for source in claim.get("sources", ())))

    @property
    def _findings(self) -> JsonObject:
        return {name: item for name, item in self._evidence.items.items() if name.startswith("finding")}

    def _row(self, requirement: str, path: str, note: str) -> Row:
        value = value_at(self.policy, path)
        setting = "none" if value is MISSING else f"{path} = {json.dumps(value)}"
        enforcement = enforcement_of(self.policy, path) if path and self.drills else None
        drills = (each for each in self.drills if enforcement and each["name"] == enforcement.drill)
        drill = next((f"{each['name']}: {each['outcome'].replace('_', ' ')}" for each in drills), "none")
        enforced_by = enforcement.description if enforcement else NOT_ENFORCED
        return Row(requirement=requirement, setting=setting, enforced_by=enforced_by, drill=drill, note=note)

    def _row_faults(self) -> Iterator[str]:
        numbers = range(1, len(self._evidence.requirements) + 1)
        given = {met["requirement"] for met in self.answer["requirements"]}
        yield from (f"Requirement {number} has no row." for number in numbers if number not in given)
        yield from (f"There is no requirement {number}." for number in sorted(given.difference(numbers)))
        for met in self.answer["requirements"]:
            for path in met["settings"]:
                if (value := value_at(self.policy, path)) is MISSING:
                    yield f"Requirement {met['requirement']}: the policy has no {path}."
                elif isinstance(value, dict) and self.drills and not enforcement_of(self.policy, path):
                    yield f"Requirement {met['requirement']}: {path} is a section; name the settings in it."

    def _source_faults(self) -> Iterator[str]:
        places, findings = self.answer["places"], self._findings
        if not self._source:
            if self.answer["edits"] or any(place["file"] for place in places):
                yield "No source was given, so there can be no place or edit."
            return
        yield from self.patch.faults
        has_set_routes = any(change["path"].startswith(_ROUTES) for change in self.answer["changes"])
        if self.answer["edits"] and self.policy["enforce"].get("routes") and not has_set_routes:
            yield (
                "The routes were planned for the unpatched program, and can undo the patch's saving. "
                f"Set {_ROUTES} to [], or to routes that suit the patched program."
            )
        for number, place in enumerate(places, 1):
            if place["finding"] not in findings:
                yield f"Place {number}: there is no finding {place['finding']!r}; give its evidence id."
            if place["file"] and (fault := self._source.check_place(place["file"], place["line"])):
                yield f"Place {number}: {fault}"
        least = _COSTLY_SHARE * Decimal(self._evidence.items.get("totals", {}).get("usd") or 0)
        for name in sorted(findings.keys() - {place["finding"] for place in places}):
            if Decimal(findings[name].get("usd") or 0) > least:
                yield f"{name} is costly and has no place."

    def _claim_faults(self) -> Iterator[str]:
        claims = self.answer["claims"]
        if not (claims and self.answer["reasoning"].strip()):
            yield "There is no reasoning, or no claim."
        grounds = Grounds(self._citable(), self.policy, json.dumps(self._savings()))
        for number, claim in enumerate(claims, 1):
            yield from (f"Claim {number}: {fault}" for fault in grounds.claim_faults(claim))
        prose = " ".join([self.answer["reasoning"], *(met["note"] for met in self.answer["requirements"])])
        faults = grounds.figure_faults(prose, list(grounds.citable.values()), self.sources)
        yield from (f"The reasoning or a note: {fault}" for fault in faults)

    def _citable(self) -> JsonObject:
        evidence = self._evidence
        citable = evidence.items | {"policy": shown(self.policy), "requirements": evidence.requirements, **self._heard}
        cited = [name for claim in self.answer["claims"] for name in claim["evidence"]]
        for name in (*cited, *(place["file"] for place in self.answer["places"])):
            if self._source and name not in citable:
                with suppress(CannotRun):
                    citable[name] = self._source.text_of(name.partition(":")[0]).lines
        return citable

    def _savings(self) -> list[object]:
        """Removing a finding's cause saves what it lost. The plan's savings hold only for the plan's routes."""
        lost = [
            self._evidence.items.get("totals", {}).get("lost_usd"),
            *(f.get("usd") for f in self._findings.values()),
        ]
        planned = [] if self.changed_routes else [action["usd"] for action in self._evidence.plan.get("actions", ())]
        priced = [json.loads(text).get("saved_usd") for text in self._heard.get("price", ())]
        return [*lost, *planned, *priced]
