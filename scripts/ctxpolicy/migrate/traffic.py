"""Requests and logs: what breaks, the repaired request, and the new size and cost."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy import rules
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.credentials import without_credentials
from ctxpolicy.core.exchange import MODEL_CALLS, Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.own_files import MIGRATED_MARK
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts import Facts
from ctxpolicy.facts.pricing import PriceList, Tariff
from ctxpolicy.migrate.target import Target
from ctxpolicy.readers import trace_line
from ctxpolicy.rules.repair import Repair, repair
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.tokens.frames import relative_size


class Moved(NamedTuple):
    before: Exchange
    repair: Repair
    tokens: tuple[int, int]


class Traffic:
    """Costs keep each request's recorded split between reads, writes and output, scaled to the new size."""

    def __init__(self, target: Target, facts: Facts, unsafe: bool, wanted: Callable[[Finding], bool]) -> None:
        self._target, self._facts, self._unsafe, self._wanted = target, facts, unsafe, wanted
        self._counter, self._prices = TokenCounter(), PriceList(facts)
        self._simulator = Simulator(facts, self._counter)
        self.models: set[str] = set()
        self.unknown_models: set[str] = set()
        self._requests = self._unpriced = 0
        self._tokens, self._usd = [0, 0], [Decimal(), Decimal()]
        self._rewrites: dict[str, Decimal] = {}
        self._priced: set[int] = set()

    def move(self, exchanges: Iterator[Exchange]) -> Iterator[Moved]:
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
            if before.request is not None:
                mended = repair(after, self._facts, self._unsafe, self._wanted)
                sides = ((before, old), (mended.exchange, new))
                was, now = (self._counter.count(side.params, model, side.betas).tokens for side, model in sides)
                growth = now / max(was, 1)
                yield Moved(before, mended, (was, now))
            if before.endpoint in MODEL_CALLS and not self._is_repeat(before):
                self._price(before, after, growth, text_growth)

    def totals(self) -> JsonObject:
        return {
            "requests": self._requests,
            "unpriced_requests": self._unpriced,
            "input_tokens": dict(zip(("before", "after"), self._tokens, strict=True)),
            "usd": dict(zip(("before", "after"), self._usd, strict=True)),
            "cache_rewrite_usd": sum(self._rewrites.values(), Decimal()),
        }

    def _may_move(self, model: str) -> bool:
        """An unknown id may be another vendor's or a gateway's alias."""
        return self._facts.model(model).known or self._target.names(model, self._facts)

    def _is_repeat(self, exchange: Exchange) -> bool:
        """Every line is judged where it stands, but the copy of a reply in a rotated file was not paid for again."""
        if exchange.message_id is None or exchange.time is None:
            return False
        key, known = hash((exchange.message_id, exchange.time, exchange.usage)), len(self._priced)
        self._priced.add(key)
        return len(self._priced) == known

    def _price(self, before: Exchange, after: Exchange, growth: float, text_growth: float) -> None:
        outcome = self._simulator.observe(before)
        usage = before.usage or Usage(outcome.predicted or Tokens())
        was = Tokens(*map(sum, zip(*(call.tokens for call in usage.calls), strict=True)))
        now = Tokens._make(round(count * growth) for count in was)._replace(output=round(was.output * text_growth))
        if now.read + now.written < (self._facts.model_of(after).cache_minimum or 0):
            now = Tokens(now.prompt, output=now.output)
        self._requests += 1
        self._tokens = [self._tokens[0] + was.prompt, self._tokens[1] + now.prompt]
        speed = usage.speed if self._facts.model_of(after).get("fast_multiplier") else ""
        old_usd = self._prices.usd(replace(before, time=None), usage)
        new_usd = self._prices.usd(after, usage._replace(tokens=now, iterations=(), speed=speed))
        tariff = Tariff.listed(self._facts.model_of(after), now.prompt)
        if old_usd is None or new_usd is None or tariff.rates is None:
            self._unpriced += 1
            return
        self._usd = [self._usd[0] + old_usd, self._usd[1] + new_usd]
        if (before.model, before.provider) != (after.model, after.provider):
            cached = now.read + now.written
            self._rewrites[outcome.conversation] = tariff.usd(Tokens(read=-cached, write_5m=cached))


def held_files(moved: list[Moved], facts: Facts) -> dict[str, list[str]]:
    """The files that must not move, each with the errors that it would then draw, selected for the report or not.

    A file moves whole or not at all, since its requests may be the turns of one conversation.
    """
    codes: defaultdict[str, set[str]] = defaultdict(set)
    for each in moved:
        for found in rules.check(each.repair.exchange, facts):
            if found.severity == "error":
                codes[each.before.file].add(found.code)
    return {file: sorted(errors) for file, errors in codes.items()}


def trace_text(moved: list[Moved], today: date) -> str:
    """The repaired requests, without credentials, and each line marked as a migration's and no recording."""
    records = (without_credentials(json.loads(trace_line(each))) for each in _as_sent_today(moved, today))
    return "".join(json.dumps(MIGRATED_MARK | record, separators=(",", ":")) + "\n" for record in records)


def _as_sent_today(moved: list[Moved], today: date) -> Iterator[Exchange]:
    """The repaired requests with their pauses kept, and moved by whole days so that today's rules judge the last."""
    last = max((each.before.day(today) for each in moved if each.before.time is not None), default=today)
    for each in moved:
        time = None if each.before.time is None else each.before.time + (today - last).total_seconds()
        yield replace(each.repair.exchange, time=time)
