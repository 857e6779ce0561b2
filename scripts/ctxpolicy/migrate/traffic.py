"""Requests and logs: what breaks, the repaired request, and the new size and cost."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.credentials import without_credentials
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import MODEL_CALLS, Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.own_files import MIGRATED_MARK
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts.pricing import PriceList, Tariff
from ctxpolicy.migrate.target import Options
from ctxpolicy.readers import trace_line
from ctxpolicy.rewriting.converse import as_written, in_own_terms, own_repair
from ctxpolicy.rules.checker import RequestChecker
from ctxpolicy.rules.repair import Repair, repair
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.tokens.frames import relative_size
from ctxpolicy.traffic.history import Histories


class Moved(NamedTuple):
    before: Exchange
    repair: Repair
    tokens_before: int
    tokens_after: int
    # The codes of the errors that the repaired request still draws, selected for the report or not.
    errors: set[str]
    # False where a Converse request could be moved only as its translation, which must not replace it.
    keeps_form: bool = True

    def as_json(self) -> JsonObject:
        tokens = {"before": self.tokens_before, "after": self.tokens_after}
        return {"id": self.before.id, "tokens": tokens, "repaired": self.repair.as_json()}


@dataclass
class Totals:
    """The tokens are input tokens. `calls` and `files` are those of source code."""

    requests: int = 0
    unpriced_requests: int = 0
    tokens_before: int = 0
    tokens_after: int = 0
    usd_before: Decimal = Decimal()
    usd_after: Decimal = Decimal()
    # By conversation.
    rewrite_usd: dict[str, Decimal] = field(default_factory=dict)
    calls: int = 0
    files: int = 0

    @property
    def cache_rewrite_usd(self) -> Decimal:
        return sum(self.rewrite_usd.values(), Decimal())

    def as_json(self) -> JsonObject:
        return {
            "requests": self.requests,
            "unpriced_requests": self.unpriced_requests,
            "input_tokens": {"before": self.tokens_before, "after": self.tokens_after},
            "usd": {"before": self.usd_before, "after": self.usd_after},
            "cache_rewrite_usd": self.cache_rewrite_usd,
            "calls": self.calls,
            "files": self.files,
        }


class Traffic:
    """Costs keep each request's recorded split between reads, writes and output, scaled to the new size."""

    def __init__(self, options: Options) -> None:
        self._target, self._facts, self._unsafe, self._wanted = options
        self._counter, self._prices = TokenCounter(), PriceList(self._facts)
        self._checker, self._simulator = RequestChecker(self._facts), Simulator(self._facts, self._counter)
        self._histories = Histories(self._facts)
        self.totals = Totals()
        self.models: set[str] = set()
        self.unknown_models: set[str] = set()
        self._priced_replies: set[int] = set()
        self._rebuilt_files: set[str] = set()

    def move(self, exchanges: Iterator[Exchange]) -> Iterator[Moved]:
        """Every exchange is priced, and those with a body are yielded."""
        for before in exchanges:
            if not self._target.takes(before.model or "", self._facts):
                continue
            if before.model and not self._may_move(before.model):
                self.unknown_models.add(before.model)
                continue
            after = self._target.moved(before, self._facts)
            old, new = self._facts.model_of(before), self._facts.model_of(after)
            self.models.add(old.id)
            text_growth = growth = relative_size(new) / relative_size(old)
            if before.request is not None and before.is_rebuilt:
                yield self._left_alone(before, growth)
            elif before.request is not None:
                moved = self._repaired(before, after)
                growth = moved.tokens_after / max(moved.tokens_before, 1)
                yield moved
            if before.endpoint in MODEL_CALLS and not self._is_repeat(before):
                self._price(before, after, growth, text_growth)

    def _left_alone(self, before: Exchange, growth: float) -> Moved:
        """A rebuilt request is priced by its usage, and is neither judged nor changed. Each file says so once."""
        gaps = [] if before.file in self._rebuilt_files else list(filter(self._wanted, self._checker.check(before)))
        self._rebuilt_files.add(before.file)
        recorded = before.first_call
        tokens = recorded.prompt if recorded else self._counter.sized(before, self._facts.model_of(before)).tokens
        return Moved(before, Repair(before, gaps, [], gaps), tokens, round(tokens * growth), set())

    def _repaired(self, before: Exchange, after: Exchange) -> Moved:
        # A move changes settings alone, so the keys of the prompt still hold.
        after.known_keys = before.content_keys()._replace(request=after.params)
        findings = self._checker.check(after)
        repaired = repair(after, self._facts, self._unsafe, self._wanted, findings=findings)
        if repaired.fixed:
            findings = self._checker.check(repaired.exchange)
        # No repair of one request mends how the application keeps its history.
        breaks = self._histories.breaks(before, after)
        findings, shown = findings + breaks, list(filter(self._wanted, breaks))
        repaired = repaired._replace(found=repaired.found + shown, remaining=repaired.remaining + shown)
        tokens_before = self._counter.sized(before, self._facts.model_of(before)).tokens
        tokens_after = self._counter.sized(repaired.exchange, self._facts.model_of(after)).tokens
        errors = {found.code for found in findings if found.severity == "error"}
        own = own_repair(before, repaired)
        if own is None:
            repaired = in_own_terms(repaired, before.converse)._replace(
                exchange=replace(repaired.exchange, converse=None)
            )
        return Moved(as_written(before), own or repaired, tokens_before, tokens_after, errors, own is not None)

    def _may_move(self, model: str) -> bool:
        """An unknown id may be another vendor's or a gateway's alias."""
        return self._facts.model(model).known or self._target.names(model, self._facts)

    def _is_repeat(self, exchange: Exchange) -> bool:
        """Every line is judged where it stands, but the copy of a reply in a rotated file was not paid for again."""
        if exchange.message_id is None or exchange.time is None:
            return False
        reply = hash((exchange.message_id, exchange.time, exchange.usage))
        is_repeat = reply in self._priced_replies
        self._priced_replies.add(reply)
        return is_repeat

    def _price(self, before: Exchange, after: Exchange, growth: float, text_growth: float) -> None:
        outcome, model, totals = self._simulator.observe(before), self._facts.model_of(after), self.totals
        usage = before.usage or Usage(outcome.predicted or Tokens())
        old = Tokens(*map(sum, zip(*(call.tokens for call in usage.calls), strict=True)))
        new = Tokens._make(round(count * growth) for count in old)._replace(output=round(old.output * text_growth))
        if new.read + new.written < (model.cache_minimum or 0):
            new = Tokens(new.prompt, output=new.output)
        totals.requests += 1
        totals.tokens_before += old.prompt
        totals.tokens_after += new.prompt
        speed = usage.speed if model.get("fast_multiplier") else ""
        old_usd = self._prices.usd(replace(before, time=None), usage)
        new_usd = self._prices.usd(after, usage._replace(tokens=new, iterations=(), speed=speed))
        tariff = Tariff.listed(model, new.prompt)
        if old_usd is None or new_usd is None or tariff.rates is None:
            totals.unpriced_requests += 1
            return
        totals.usd_before += old_usd
        totals.usd_after += new_usd
        if (before.model, before.provider) != (after.model, after.provider):
            cached = new.read + new.written
            totals.rewrite_usd[outcome.conversation] = tariff.usd(Tokens(read=-cached, write_5m=cached))


def held_files(moved: list[Moved]) -> dict[str, list[str]]:
    """The files that must not move, each with the errors that it would then draw.

    A file moves whole or not at all, since its requests may be the turns of one conversation.
    """
    codes: defaultdict[str, set[str]] = defaultdict(set)
    for each in moved:
        if each.errors:
            codes[each.before.file] |= each.errors
    return {file: sorted(errors) for file, errors in codes.items()}


def trace_text(moved: list[Moved], today: date) -> str:
    """The repaired requests, without credentials, and each line marked as a migration's and no recording."""
    if rebuilt := next((each.before.file for each in moved if each.before.is_rebuilt), None):
        raise CannotRun(f"--out: the requests in {rebuilt} are rebuilt from telemetry, and cannot be sent again")
    records = (without_credentials(json.loads(trace_line(each))) for each in _as_sent_today(moved, today))
    return "".join(json.dumps(MIGRATED_MARK | record, separators=(",", ":")) + "\n" for record in records)


def _as_sent_today(moved: list[Moved], today: date) -> Iterator[Exchange]:
    """The repaired requests with their pauses kept, and moved by whole days so that today's rules judge the last."""
    last = max((each.before.day(today) for each in moved if each.before.time is not None), default=today)
    for each in moved:
        time = None if each.before.time is None else each.before.time + (today - last).total_seconds()
        yield replace(each.repair.exchange, time=time)
