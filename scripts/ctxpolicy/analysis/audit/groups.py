"""Findings that are alike, gathered into one with a count, a sum and a few examples."""

import re
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from ctxpolicy.analysis.audit.remedies import remedy_for
from ctxpolicy.analysis.audit.result import Example, Group
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import SEVERITY_ORDER, Finding

EXAMPLES_KEPT = 3
# Past this many different findings of one code, further ones share a group.
VARIANTS_KEPT = 12
_PLACE_IN_HISTORY = re.compile(r"(?<=^/messages)/\d+(/content(/\d+)?)?")
_ID_OR_FIGURE = re.compile(r"\b[a-z]+_[A-Za-z]*\d\w{8,}|(?<![\w-])\d[\d,.]*(?: (?:second|minute|hour|day)s?\b)?")


@dataclass(slots=True)
class _Gathered:
    situation: str
    client: str | None
    requests: int = 0
    last_request: int = -1
    # Recorded and estimated apart, under False and True.
    usd: dict[bool, Decimal] = field(default_factory=dict)
    # Ranked by whether usage was recorded, and then by the money.
    costliest: list[tuple[tuple[bool, Decimal], Finding, Example]] = field(default_factory=list)

    def group(self, estimated: bool) -> Group:
        first = self.costliest[0][1]
        remedy, source = remedy_for(first.code, self.situation, self.client)
        examples = tuple(example for _, _, example in self.costliest)
        return Group(
            first.code,
            first.severity,
            first.path,
            first.message,
            remedy,
            source,
            self.requests,
            self.usd.get(estimated),
            examples,
            self.situation,
        )


class Groups:
    def __init__(self) -> None:
        self._groups: dict[tuple[object, ...], _Gathered] = {}
        self._variants: Counter[str] = Counter()

    def add(
        self,
        finding: Finding,
        exchange: Exchange,
        conversation: str,
        number: int,
        situation: str = "",
        excerpt: str | None = None,
        requests: int = 1,
    ) -> None:
        """`number` is the request's place in the log: a request counts once, however often it draws the finding."""
        gathered = self._gathered(finding, situation, exchange.client)
        estimated = exchange.usage is None
        if finding.usd is not None:
            gathered.usd[estimated] = finding.usd + gathered.usd.get(estimated, 0)
        if gathered.last_request == number:
            return
        gathered.last_request = number
        gathered.requests += requests
        rank, costliest = (not estimated, finding.usd or Decimal()), gathered.costliest
        if len(costliest) < EXAMPLES_KEPT or rank > costliest[-1][0]:
            example = Example(exchange.id, exchange.file, exchange.line, conversation, finding.path, excerpt)
            costliest.append((rank, finding, example))
            costliest.sort(key=lambda entry: entry[0], reverse=True)
            del costliest[EXAMPLES_KEPT:]

    def worst_first(self, estimated: bool) -> list[Group]:
        """A group's money is on the headline's basis: all of it `estimated`, or all of it recorded."""
        groups = [gathered.group(estimated) for gathered in self._groups.values()]
        return sorted(groups, key=lambda g: (SEVERITY_ORDER.index(g.severity), -(g.usd or 0), -g.requests, g.code))

    def _gathered(self, finding: Finding, situation: str, client: str | None) -> _Gathered:
        kind = (finding.code, finding.severity, situation, client)
        key: tuple[object, ...] = (
            *kind,
            _PLACE_IN_HISTORY.sub("", finding.path),
            _ID_OR_FIGURE.sub("", finding.message),
        )
        if key not in self._groups:
            self._variants[finding.code] += 1
            if self._variants[finding.code] > VARIANTS_KEPT:
                key = kind
            self._groups.setdefault(key, _Gathered(situation, client))
        return self._groups[key]
