"""Findings that are alike, gathered into one with a count, a sum and a few examples."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.analysis.audit.finding_result import Onset
from ctxpolicy.analysis.audit.remedies import Circumstance, circumstance_of, remedy_for
from ctxpolicy.analysis.audit.result import Example, Group
from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import SEVERITY_ORDER, Finding, Severity
from ctxpolicy.prompt.slots import Slot
from ctxpolicy.wire.converse_terms import converse_words, own_finding

EXAMPLES_KEPT = 3
# Past this many different findings of one code, further ones share a group.
VARIANTS_KEPT = 12
_SLOTS_KEPT = 4
# An onset is told if this many requests came before it, and a tenth of the log or an hour.
_QUIET_REQUESTS = 10
_QUIET_SHARE = 0.1
_QUIET_SECONDS = 3600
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


class Extent(NamedTuple):
    """Of the whole log. The times count only if some request has one."""

    requests: int
    start: float
    end: float

    def is_well_into(self, number: int, time: float | None) -> bool:
        if not _QUIET_REQUESTS < number <= self.requests:
            return False
        if time is None or self.end <= self.start:
            return number > self.requests * _QUIET_SHARE
        return time - self.start >= min(_QUIET_SECONDS, (self.end - self.start) * _QUIET_SHARE)


class _Ranked(NamedTuple):
    # Whether its usage was recorded, and then the money.
    rank: tuple[bool, Decimal]
    message: str
    example: Example


@dataclass(slots=True)
class _Gathered:
    kind: _Kind
    first_request: int
    first: Onset
    slot: Slot | None
    starts: int = 0
    requests: int = 0
    last_request: int = -1
    # By whether it is estimated: the two are never added up.
    usd: dict[bool, Decimal] = field(default_factory=dict)
    costliest: list[_Ranked] = field(default_factory=list)

    def group(self, estimated: bool, extent: Extent, has_siblings: bool) -> Group:
        kind, first = self.kind, self.costliest[0]
        remedy, source = remedy_for(kind.code, kind.circumstance, kind.client)
        return Group(
            code=kind.code,
            severity=kind.severity,
            path=first.example.path,
            message=first.message + (self._which_value() if has_siblings else ""),
            remedy=converse_words(remedy) if kind.in_converse else remedy,
            source=source,
            usd=self.usd.get(estimated),
            examples=tuple(each.example for each in self.costliest),
            count=self.requests,
            cause=kind.cause,
            circumstance=kind.circumstance,
            onset=self.first if extent.is_well_into(self.first_request, self.first.time) else None,
        )

    def _which_value(self) -> str:
        if self.slot is None:
            return ""
        counts = ((self.requests - self.starts, "in mid-conversation"), (self.starts, "at a conversation's start"))
        when = " and ".join(f"{count:,} {words}" for count, words in counts if count)
        return f" It is about {self.slot.offset:,} characters into its block. Misses: {when}."


class Groups:
    def __init__(self) -> None:
        self._groups: dict[object, _Gathered] = {}
        self._variants: Counter[str] = Counter()
        self._slots: defaultdict[_Kind, list[Slot]] = defaultdict(list)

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
        gathered = self._gathered(finding, exchange, miss, number)
        estimated = exchange.usage is None
        if finding.usd is not None:
            gathered.usd[estimated] = finding.usd + gathered.usd.get(estimated, 0)
        if gathered.last_request == number:
            return
        gathered.last_request = number
        gathered.requests += requests
        gathered.starts += bool(miss and miss.is_start)
        if exchange.time is not None and gathered.first.time is not None and exchange.time < gathered.first.time:
            gathered.first = Onset(exchange.time, exchange.file, exchange.line)
        rank, costliest = (not estimated, finding.usd or Decimal()), gathered.costliest
        if len(costliest) < EXAMPLES_KEPT or rank > costliest[-1].rank:
            finding = own_finding(finding, exchange.converse)
            excerpt = miss.excerpt if miss else None
            example = Example(exchange.id, exchange.file, exchange.line, conversation, finding.path, excerpt)
            costliest.append(_Ranked(rank, finding.message, example))
            costliest.sort(key=lambda each: each.rank, reverse=True)
            del costliest[EXAMPLES_KEPT:]

    def worst_first(self, estimated: bool, extent: Extent) -> list[Group]:
        """A group's money is on the headline's basis: all of it `estimated`, or all of it recorded."""
        groups = [each.group(estimated, extent, len(self._slots[each.kind]) > 1) for each in self._groups.values()]
        return sorted(groups, key=lambda g: (SEVERITY_ORDER.index(g.severity), -(g.usd or 0), -g.count, g.code))

    def _gathered(self, finding: Finding, exchange: Exchange, miss: Outcome | None, number: int) -> _Gathered:
        cause, circumstance = (miss.cause, circumstance_of(exchange, miss)) if miss else (None, None)
        kind = _Kind(
            finding.code, finding.severity, exchange.client, cause, circumstance, exchange.converse is not None
        )
        key: object = (kind, _PLACE_IN_HISTORY.sub("", finding.path), finding.variant)
        slot = self._known_slot(kind, miss.slot) if miss and miss.slot else None
        if miss:
            # Where two prompts first differ is chance: a shuffled list parts at another tool each time.
            key = (kind, exchange.model if cause in _ABOUT_THE_MODEL else None, slot)
        if key not in self._groups:
            self._variants[finding.code] += 1
            if self._variants[finding.code] > VARIANTS_KEPT:
                key, slot = kind, None
            first = Onset(exchange.time, exchange.file, exchange.line)
            self._groups.setdefault(key, _Gathered(kind, number, first, slot))
        return self._groups[key]

    def _known_slot(self, kind: _Kind, slot: Slot) -> Slot | None:
        known = self._slots[kind]
        like = next(filter(slot.is_like, known), None)
        if like or len(known) == _SLOTS_KEPT:
            return like
        known.append(slot)
        return slot
