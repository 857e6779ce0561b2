"""Compares what the producer says with what it cites: citations, figures, settings and savings."""

import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import source_url
from ctxpolicy.core.sources import notes_on
from ctxpolicy.policy.stated import MISSING, value_at
from ctxpolicy.policy.stored_shape import Document
from ctxpolicy.review.replies import Claim, Setting

# Digits inside a name, a path or a date are no figure.
_FIGURE = re.compile(r"(?<![\w./-])(?<!\w:)\d+(?:,\d{3})*(?:\.\d+)?(?!\d*[_/-]\w|\d)([kKM]\b|%)?")
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
# These count things that other checks look up.
_ORDINALS = re.compile(r"\b(?:stage|line|requirement|finding|claim)s? \d+(?:(?:, | and | or | to |-)\d+)*", re.I)
_SAVING = re.compile(r"\bsav(?:e|es|ed|ings?)(?: (?:of|is|an|estimated|about|up|to|at|most|only))* \$(?=\d)", re.I)
_SCALES = {"k": 3, "K": 3, "M": 6}
_NOT_MEASURED = ("policy", "requirements")


class Grounds(NamedTuple):
    """`citable` is by id. `savings` is text that holds every saving that was priced and still applies."""

    citable: JsonObject
    policy: Document
    savings: str

    def claim_faults(self, claim: Claim) -> Iterator[str]:
        cited, sources, settings = claim["evidence"], claim.get("sources", []), claim.get("settings", [])
        for name in cited:
            if name not in self.citable:
                yield f"there is no evidence {name!r}; there is {', '.join(self.citable)}."
        yield from (f"there is no source {name!r}." for name in sources if source_url(name) is None)
        needs = {
            "documented": (sources, "a source"),
            "computed": ([name for name in cited if name not in _NOT_MEASURED], "evidence"),
            "configured": (settings, "its settings"),
            "inferred": (cited or sources or settings, "evidence or a source"),
        }
        if claim["basis"] in needs and not needs[claim["basis"]][0]:
            yield f"to be {claim['basis']} it must name {needs[claim['basis']][1]}."
        yield from filter(None, map(self._contradicted, settings))
        # A claim on settings is held to those, not to any number that stands elsewhere in the policy.
        shown = [self.citable.get(name) for name in cited if not (settings and name == "policy")]
        yield from self.figure_faults(claim["text"], [shown, [each["value"] for each in settings]], sources)

    def figure_faults(self, text: str, cited: object, sources: Iterable[str]) -> Iterator[str]:
        numbers = _numbers(json.dumps(cited) + " ".join(map(notes_on, sources)))
        for figure in _FIGURE.finditer(_ORDINALS.sub("", text)):
            if not any(_rounds_to(number, figure) for number in numbers):
                yield f"the figure {figure[0]} is not in what it cites."
        for saving in _SAVING.finditer(text):
            amount = _FIGURE.match(text, saving.end())
            if amount and not any(_rounds_to(number, amount) for number in _numbers(self.savings)):
                yield f"no saving of ${amount[0]} was priced for this policy."

    def _contradicted(self, setting: Setting) -> str | None:
        path = setting["path"]
        if (held := value_at(self.policy, path)) is MISSING:
            return f"the policy has no {path}."
        try:
            said = json.loads(setting["value"])
        except (ValueError, RecursionError):
            said = setting["value"]
        if said == held or setting["value"] == held:
            return None
        return f"{path} is {json.dumps(held)} in the policy, not {setting['value']}."


def _numbers(text: str) -> set[Decimal]:
    return {Decimal(number.replace(",", "")) for number in _NUMBER.findall(text)}


def _rounds_to(number: Decimal, figure: re.Match[str]) -> bool:
    stated = Decimal(figure[0].rstrip("kKM%").replace(",", "")).scaleb(_SCALES.get(figure[1], 0))
    digits = max(2, len(stated.normalize().as_tuple().digits))
    exact = (number, number * 100) if figure[1] == "%" else (number,)
    return any(stated == Decimal(f"{each:.{digits}g}") or stated == each for each in exact)
