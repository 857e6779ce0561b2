"""One pass over a log. `add` runs once a request, so it only sums; `summary.py` prices and ranks afterwards."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ctxpolicy.analysis.audit.books import Account, Books, OpenConversation
from ctxpolicy.analysis.audit.groups import Groups
from ctxpolicy.analysis.audit.losses import Losses
from ctxpolicy.analysis.audit.replies import STOPS, DiagnosticStates, stop_finding
from ctxpolicy.analysis.audit.result import Audit, Prediction, ReadingSummary, RequestRow, Spend
from ctxpolicy.analysis.audit.rows import request_row
from ctxpolicy.analysis.audit.summary import Summary, key_notices, loss_notices
from ctxpolicy.analysis.audit.window import Fullest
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

CONVERSATIONS_KEPT = 100
_USUAL_STOPS = frozenset(("end_turn", "tool_use", None))
_NO_MISS = (Cause.NONE, Cause.COLD_START)
_NOTHING_LOST = Decimal()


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
        self._simulator = Simulator(facts, excerpts=options.excerpts)
        self._prices = PriceList(facts)
        self._books = Books(None if options.every_total else CONVERSATIONS_KEPT)
        self._groups = Groups()
        self._diagnostics = DiagnosticStates()
        self._number = 0
        self._unlisted = Spend()
        self._other_calls = 0
        # Recorded and estimated apart, under False and True.
        self._losses = {False: Losses(), True: Losses()}
        self._stops = dict.fromkeys(STOPS.values(), 0)
        self._compared = self._hit_or_miss_right = self._within_5_percent = 0
        self._conversations_by_minute: Counter[int] = Counter()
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
        outcome = self._simulator.observe(exchange)
        usage, lost_usd = exchange.usage, _NOTHING_LOST
        if exchange.endpoint not in MODEL_CALLS:
            self._other_calls += 1
            usage = None
        elif usage is not None:
            lost_usd = self._book(exchange, outcome, usage, False)
            self._score(exchange, outcome, usage)
        elif outcome.predicted and not exchange.has_failed:
            usage = _estimated_usage(exchange, outcome.predicted)
            lost_usd = self._book(exchange, outcome, usage, True)
        elif exchange.request is not None or not exchange.client:
            # A client's note of an error is no request of its own: it names no model, and may repeat a retry's.
            self._book(exchange, outcome, Usage(Tokens()), False)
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
            peak_concurrency=max(self._conversations_by_minute.values(), default=0),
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

    def _book(self, exchange: Exchange, outcome: Outcome, usage: Usage, estimated: bool) -> Decimal:
        """Enter one request in its conversation, and return the money that its miss lost."""
        books = self._books
        conversation = books.open.get(outcome.conversation) or books.begin(outcome.conversation)
        conversation.last_seen = self._number
        tokens = usage.context if usage.iterations else usage.tokens
        uncached, read, write_5m, write_1h, output = tokens
        prompt = uncached + read + write_5m + write_1h
        tariff = self._prices.tariff(exchange, usage, prompt)
        account = books.account(conversation, tariff, estimated)
        account.requests += 1
        account.web_searches += usage.web_searches
        if output and not usage.iterations:
            account.add(tokens)
        else:
            for call_tariff, call_tokens in self._prices.calls(exchange, usage):
                books.account(conversation, call_tariff, estimated).add(call_tokens)
            conversation.compactions += usage.compacted
        conversation.compactions += exchange.compacted
        if exchange.time is not None:
            self._clock(conversation, account, exchange.time, prompt - read)
        occupancy = self._occupy(conversation, account, exchange, outcome, tokens, prompt)
        conversation.timeline.add(exchange.time, tokens, occupancy)
        losses = self._losses[estimated]
        losses.counts[outcome.cause] += 1
        if tariff.rates is None and prompt:
            losses.unknown["no_price"] += 1
        elif outcome.unknown and not outcome.lost_tokens:
            losses.unknown[outcome.unknown] += 1
        elif outcome.compared:
            losses.compared += 1
        if outcome.cause in _NO_MISS:
            return _NOTHING_LOST
        return self._book_miss(conversation, exchange, outcome, usage, estimated)

    def _clock(self, conversation: OpenConversation, account: Account, time: float, rate_limited_tokens: int) -> None:
        minute = int(time // 60)
        account.book.input_by_minute[minute] += rate_limited_tokens
        if minute != conversation.minute:
            conversation.minute = minute
            self._conversations_by_minute[minute] += 1
        if time > conversation.end:
            conversation.end = time
        if time < conversation.start:
            conversation.start = time

    def _occupy(
        self,
        conversation: OpenConversation,
        account: Account,
        exchange: Exchange,
        outcome: Outcome,
        tokens: Tokens,
        prompt: int,
    ) -> int:
        """Enter the prompt in the window ledger, and return the room that it took."""
        book, occupancy, estimated = account.book, conversation.occupancy, account.estimated
        if tokens.output > book.largest_output:
            book.largest_output = tokens.output
        if outcome.prompt and _sums_several_passes(exchange) and outcome.prompt.total < prompt:
            prompt, estimated = outcome.prompt.total, True
            tokens = Tokens(prompt, output=tokens.output)
        if prompt:
            occupancy.advance(exchange, prompt, tokens.output, account.tariff.model)
        if prompt > book.largest_prompt:
            book.largest_prompt = prompt
            state = (occupancy, occupancy.preamble, occupancy.history)
            book.fullest = Fullest(exchange, conversation.id, tokens, estimated, account.tariff.model, *state)
        elif book.first is None:
            book.first = exchange
        return prompt

    def _book_miss(
        self, conversation: OpenConversation, exchange: Exchange, outcome: Outcome, usage: Usage, estimated: bool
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

    def _score(self, exchange: Exchange, outcome: Outcome, usage: Usage) -> None:
        predicted = outcome.predicted
        if predicted is None or (exchange.response and _sums_several_passes(exchange)):
            return
        recorded = usage.iterations[0].tokens if usage.iterations else usage.tokens
        read, expected = recorded.read, predicted.read
        # Where nothing is cached, a right prediction would only flatter the score.
        if read or expected or recorded.written:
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


def _estimated_usage(exchange: Exchange, predicted: Tokens) -> Usage:
    geo, speed = (as_text(dig(exchange.request, name)) for name in ("inference_geo", "speed"))
    return Usage(predicted, inference_geo=geo, speed=speed)


def _sums_several_passes(exchange: Exchange) -> bool:
    return exchange.usage is not None and exchange.first_call is None
