"""Findings that are alike, gathered into one with a count, a sum and a few examples."""

import re
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.analysis.audit.remedies import Circumstance, circumstance_of, remedy_for
from ctxpolicy.analysis.audit.result import Example, Group
from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import SEVERITY_ORDER, Finding, Severity
from ctxpolicy.wire.converse_terms import converse_words, own_finding

EXAMPLES_KEPT = 3
# Past this many different findings of one code, further ones share a group.
VARIANTS_KEPT = 12
_ABOUT_THE_MODEL = (Cause.MODEL_CHANGED, Cause.BELOW_MINIMUM)
_PLACE_IN_HISTORY = re.compile(r"(?<=^/messages)/\d+(/content(/\d+)?)?")


class _Kind(NamedTuple):
    """Findings of one kind have one remedy."""

    code: str
    severity: Severity
    client: str | None
    cause: Cause | None
    circumstance: Circumstance | None
    in_converse: bool


class _Ranked(NamedTuple):
    # Whether its usage was recorded, and then the money.
    rank: tuple[bool, Decimal]
    message: str
    example: Example


@dataclass(slots=True)
class _Gathered:
    kind: _Kind
    requests: int = 0
    last_request: int = -1
    # By whether it is estimated: the two are never added up.
    usd: dict[bool, Decimal] = field(default_factory=dict)
    costliest: list[_Ranked] = field(default_factory=list)

    def group(self, estimated: bool) -> Group:
        kind, first = self.kind, self.costliest[0]
        remedy, source = remedy_for(kind.code, kind.circumstance, kind.client)
        return Group(
            code=kind.code,
            severity=kind.severity,
            path=first.example.path,
            message=first.message,
            remedy=converse_words(remedy) if kind.in_converse else remedy,
            source=source,
            usd=self.usd.get(estimated),
            examples=tuple(each.example for each in self.costliest),
            count=self.requests,
            cause=kind.cause,
            circumstance=kind.circumstance,
        )


class Groups:
    def __init__(self) -> None:
        self._groups: dict[object, _Gathered] = {}
        self._variants: Counter[str] = Counter()

    def add(
        self,
        finding: Finding,
        exchange: Exchange,
        conversation: str,
        number: int,
        miss: Outcome | None = None,
        requests: int = 1,
    ) -> None:
        """`number` is the request's place in the log: a request counts once, however often it draws the finding.

        `miss` is the cache miss that the finding reports, if it reports one.
        """
        gathered = self._gathered(finding, exchange, miss)
        estimated = exchange.usage is None
        if finding.usd is not None:
            gathered.usd[estimated] = finding.usd + gathered.usd.get(estimated, 0)
        if gathered.last_request == number:
            return
        gathered.last_request = number
        gathered.requests += requests
        rank, costliest = (not estimated, finding.usd or Decimal()), gathered.costliest
        if len(costliest) < EXAMPLES_KEPT or rank > costliest[-1].rank:
            finding = own_finding(finding, exchange.converse)
            excerpt = miss.excerpt if miss else None
            example = Example(exchange.id, exchange.file, exchange.line, conversation, finding.path, excerpt)
            costliest.append(_Ranked(rank, finding.message, example))
            costliest.sort(key=lambda each: each.rank, reverse=True)
            del costliest[EXAMPLES_KEPT:]

    def worst_first(self, estimated: bool) -> list[Group]:
        """A group's money is on the headline's basis: all of it `estimated`, or all of it recorded."""
        groups = [gathered.group(estimated) for gathered in self._groups.values()]
        return sorted(groups, key=lambda g: (SEVERITY_ORDER.index(g.severity), -(g.usd or 0), -g.count, g.code))

    def _gathered(self, finding: Finding, exchange: Exchange, miss: Outcome | None) -> _Gathered:
        cause, circumstance = (miss.cause, circumstance_of(exchange, miss)) if miss else (None, None)
        kind = _Kind(
            finding.code, finding.severity, exchange.client, cause, circumstance, exchange.converse is not None
        )
        key: object = (kind, _PLACE_IN_HISTORY.sub("", finding.path), finding.variant)
        if miss:
            # Where two prompts first differ is chance: a shuffled list parts at another tool each time.
            key = (kind, exchange.model if cause in _ABOUT_THE_MODEL else None)
        if key not in self._groups:
            self._variants[finding.code] += 1
            if self._variants[finding.code] > VARIANTS_KEPT:
                key = kind
            self._groups.setdefault(key, _Gathered(kind))
        return self._groups[key]
