"""One pass over a log. `add` runs once a request, so it only sums; `summary.py` prices and ranks afterwards."""

from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ctxpolicy.analysis.audit.books import BookedConversation, Books
from ctxpolicy.analysis.audit.groups import Groups
from ctxpolicy.analysis.audit.losses import Losses
from ctxpolicy.analysis.audit.replies import STOPS, DiagnosticStates, stop_finding
from ctxpolicy.analysis.audit.result import Audit, Prediction, ReadingSummary, RequestRow, Spend
from ctxpolicy.analysis.audit.rows import request_row
from ctxpolicy.analysis.audit.summary import Summary, key_notices, loss_notices
from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.exchange import MODEL_CALLS, UNLISTED, Exchange
from ctxpolicy.core.findings import Finding, catalogue, finding
from ctxpolicy.core.jsonvalue import as_text, dig
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts import Facts
from ctxpolicy.facts.pricing import PriceList
from ctxpolicy.readers import Log

if TYPE_CHECKING:
    from ctxpolicy.rules.checker import RequestChecker

CONVERSATIONS_SHOWN = 100
_USUAL_STOPS = frozenset(("end_turn", "tool_use", None))
_NO_MISS = (Cause.NONE, Cause.COLD_START)
_NOTHING_LOST = Decimal()
_NO_USAGE = Usage(Tokens())


class Options(NamedTuple):
    """`every_total` keeps all conversations and days. Like `per_request`, it lets the result grow with the log."""

    per_request: bool = False
    excerpts: bool = False
    every_total: bool = False


def audit(exchanges: Iterable[Exchange], facts: Facts, options: Options | None = None) -> Audit:
    auditor = Auditor(facts, options)
    for exchange in exchanges:
        auditor.add(exchange)
    return auditor.finish(exchanges if isinstance(exchanges, Log) else None)


class Auditor:
    def __init__(self, facts: Facts, options: Options | None = None) -> None:
        self._facts = facts
        self._options = options = options or Options()
        self._prices = PriceList(facts)
        self._books = Books(self._prices, None if options.every_total else CONVERSATIONS_SHOWN)
        self._simulator = Simulator(facts, excerpts=options.excerpts, conversations=self._books.conversations)
        self._groups = Groups()
        self._diagnostics = DiagnosticStates()
        self._number = 0
        self._unlisted = Spend()
        self._other_calls = 0
        # Recorded and estimated apart, under False and True.
        self._losses = {False: Losses(), True: Losses()}
        self._stops = dict.fromkeys(STOPS.values(), 0)
        self._compared = self._hit_or_miss_right = self._within_5_percent = 0
        self._clients: set[str | None] = set()
        self._key_checks: set[int] = set()
        self._rows: list[RequestRow] | None = [] if options.per_request else None

    def add(self, exchange: Exchange) -> Outcome | None:
        """Returns what the cache did, for callers that analyse the same pass. None for usage with no listed call."""
        if exchange.endpoint == UNLISTED:
            self._add_unlisted(exchange)
            return None
        self._number += 1
        self._clients.add(exchange.client)
        if exchange.fingerprint and isinstance(key_check := exchange.fingerprint.get("key_check"), int):
            self._key_checks.add(key_check)
        usage, lost_usd = None, _NOTHING_LOST
        if exchange.endpoint in MODEL_CALLS:
            prompt = self._simulator.prompt(exchange)
            placed = self._books.conversations.place(exchange, prompt)
            outcome = self._simulator.settle(exchange, prompt, placed)
            usage = exchange.usage or _estimated_usage(exchange, outcome)
            # A client's note of an error is no request of its own: it names no model, and may repeat a retry's.
            if usage or exchange.request is not None or not exchange.client:
                lost_usd = self._book(placed.conversation, exchange, outcome, usage)
        else:
            self._other_calls += 1
            outcome = Outcome(exchange.conversation or "")
        plain = exchange.request is None and exchange.response is None and exchange.usage is not None
        found = () if plain and exchange.stop_reason in _USUAL_STOPS else self._findings(exchange, outcome)
        for each in (*outcome.findings, *found) if outcome.findings else found:
            self._groups.add(each, exchange, outcome.conversation, self._number)
        if self._rows is not None:
            usd = usage and self._prices.usd(exchange, usage)
            self._rows.append(request_row(exchange, outcome, usage, usd, lost_usd, (*outcome.findings, *found)))
        return outcome

    def finish(self, log: Log | None = None) -> Audit:
        summary = Summary(self._books, self._simulator, self._groups, self._options.every_total)
        losses, left_out = self._losses[summary.is_estimate], self._losses[not summary.is_estimate]
        unjudged = losses.unjudged(left_out, summary.totals.requests)
        notices = summary.notices(self._unlisted, self._other_calls, self._facts.staleness())
        return Audit(
            spend=summary.totals,
            unlisted=self._unlisted,
            usd_by_class=summary.usd_by_class,
            causes=losses.causes(left_out),
            findings=summary.findings,
            stops=self._stops,
            diagnostics=self._diagnostics.result(),
            diagnostics_qualifiers=self._diagnostics.qualifiers,
            prediction=Prediction(self._compared, self._hit_or_miss_right, self._within_5_percent),
            window=summary.window,
            models={use.id: use for use in summary.models},
            days=summary.days,
            conversations=summary.conversations,
            conversation_count=self._books.conversation_count,
            peak_concurrency=max(self._books.conversations_by_minute.values(), default=0),
            start=summary.start,
            end=summary.end,
            client=next(iter(self._clients)) if len(self._clients) == 1 else None,
            reading=ReadingSummary.of(log),
            notices=(*loss_notices(unjudged, losses.untimed), *key_notices(len(self._key_checks)), *notices),
            omitted=summary.omitted,
            requests=self._rows,
            unjudged=unjudged,
            untimed_losses=losses.untimed,
        )

    @cached_property
    def _checker(self) -> "RequestChecker":
        # Logs without bodies start faster for not loading the rules.
        from ctxpolicy.rules.checker import RequestChecker

        return RequestChecker(self._facts)

    def _book(
        self, conversation: BookedConversation, exchange: Exchange, outcome: Outcome, usage: Usage | None
    ) -> Decimal:
        """Enter one request in its conversation, and return the money that its miss lost."""
        estimated, usage = usage is not exchange.usage, usage or _NO_USAGE
        is_priced = self._books.enter(conversation, exchange, usage, outcome.prompt, estimated)
        if outcome.predicted and exchange.usage:
            self._score(outcome.predicted.read, exchange.first_call)
        losses = self._losses[estimated]
        losses.counts[outcome.cause] += 1
        if not is_priced:
            losses.unknown["no_price"] += 1
        elif outcome.unknown and not outcome.lost_tokens:
            losses.unknown[outcome.unknown] += 1
        elif outcome.compared:
            losses.compared += 1
        if outcome.cause in _NO_MISS:
            return _NOTHING_LOST
        return self._book_miss(conversation, exchange, outcome, usage, estimated)

    def _book_miss(
        self, conversation: BookedConversation, exchange: Exchange, outcome: Outcome, usage: Usage, estimated: bool
    ) -> Decimal:
        """Each lost token counts once: first under the request's cause, and the rest as unmarked."""
        tariff, paid = next(self._prices.calls(exchange, usage))
        losses, usd = self._losses[estimated], tariff.lost_usd(outcome.lost_tokens, paid)
        conversation.misses += bool(outcome.lost_tokens)
        if estimated:
            conversation.estimated_lost_usd += usd
        else:
            conversation.lost_usd += usd
        shares = [(outcome, usd)]
        if outcome.unmarked_tokens:
            caused = replace(outcome, lost_tokens=outcome.lost_tokens - outcome.unmarked_tokens)
            rest = Outcome(outcome.conversation, Cause.NO_MARKER, lost_tokens=outcome.unmarked_tokens)
            caused_usd = tariff.lost_usd(caused.lost_tokens, paid)
            shares = [(caused, caused_usd), (rest, usd - caused_usd)]
            losses.counts[rest.cause] += 1
        for share, share_usd in shares:
            losses.add(share.cause, share.lost_tokens, share_usd)
            if share.cause == Cause.NO_MARKER and share_usd and exchange.time is None:
                losses.untimed += 1
            conversation.timeline.mark(share.cause, share_usd, estimated)
            self._add_miss_finding(exchange, share, share_usd if tariff.rates else None)
        return usd

    def _add_miss_finding(self, exchange: Exchange, outcome: Outcome, usd: Decimal | None) -> None:
        # Compaction is meant to happen, and a short prompt sent once has nothing to gain from the cache.
        is_harmless = outcome.cause == Cause.COMPACTED or (outcome.cause == Cause.NO_MARKER and not outcome.change)
        if outcome.lost_tokens or outcome.is_unsplit or not is_harmless:
            code = outcome.cause.code
            miss = finding(code, outcome.path or "", outcome.detail or catalogue()[code].reason)._replace(usd=usd)
            self._groups.add(miss, exchange, outcome.conversation, self._number, outcome)

    def _score(self, expected: int, recorded: Tokens | None) -> None:
        # Where nothing is cached, a right prediction would only flatter the score.
        if recorded and ((read := recorded.read) or expected or recorded.written):
            self._compared += 1
            self._hit_or_miss_right += (read > 0) == (expected > 0)
            self._within_5_percent += abs(expected - read) * 20 <= read

    def _findings(self, exchange: Exchange, outcome: Outcome) -> tuple[Finding, ...]:
        self._diagnostics.count(exchange)
        found = []
        if exchange.request is not None:
            found += self._checker.check_accepted(exchange) if exchange.usage else self._checker.check(exchange)
        if stop := stop_finding(exchange):
            self._stops[STOPS[stop.code]] += 1
            found.append(stop)
        return tuple(found)

    def _add_unlisted(self, exchange: Exchange) -> None:
        if usage := exchange.usage:
            usd = self._prices.usd(exchange, usage)
            spend = Spend(0, usage.tokens, usd or Decimal(), usage.web_searches, unpriced_requests=int(usd is None))
            self._unlisted = self._unlisted.plus(spend)


def _estimated_usage(exchange: Exchange, outcome: Outcome) -> Usage | None:
    if outcome.predicted is None or exchange.has_failed:
        return None
    geo, speed = (as_text(dig(exchange.request, name)) for name in ("inference_geo", "speed"))
    return Usage(outcome.predicted, inference_geo=geo, speed=speed)
