"""One pass over a log. `add` runs once a request, so it only sums; `finish` prices and ranks afterwards."""

from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ctxpolicy.analysis.audit.accounts import BookedConversation
from ctxpolicy.analysis.audit.blind_spots import Sighting, blind_spots
from ctxpolicy.analysis.audit.books import NO_USAGE, Books, is_estimated
from ctxpolicy.analysis.audit.groups import Extent, Groups
from ctxpolicy.analysis.audit.own_totals import OwnTotals
from ctxpolicy.analysis.audit.remedies import is_users_concern
from ctxpolicy.analysis.audit.replies import (
    STOPS,
    DiagnosticStates,
    early_compaction_finding,
    failure_finding,
    has_error,
    stop_finding,
    with_own_remedy,
)
from ctxpolicy.analysis.audit.reshaped import is_guards_step, without_moved_lines
from ctxpolicy.analysis.audit.result import Audit, Miss, Prediction, ReadingSummary, RequestRow, Saving, Spend
from ctxpolicy.analysis.audit.routes import BookedRoute, RouteBooks
from ctxpolicy.analysis.audit.rows import request_row
from ctxpolicy.analysis.audit.summary import (
    add_model_findings,
    loss_notices,
    model_use,
    simulated_notices,
    total_notices,
)
from ctxpolicy.analysis.audit.unread import ColdWrites
from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.coverage import REBUILT, Unseen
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
FINDINGS_KEPT = 200
MODELS_KEPT = 50
ROUTES_SHOWN = 50
DAYS_KEPT = 400
_USUAL_STOPS = frozenset(("end_turn", "tool_use", None))
_NO_MISS = (Cause.NONE, Cause.COLD_START)
_NOTHING_LOST = Decimal()
# A prediction that rests on a guess at any of these says nothing about the simulator.
_UNSCORED = REBUILT | Unseen.LIFETIMES | Unseen.CACHE_COUNTS


class Options(NamedTuple):
    """`every_total` keeps every row of every total. Like `per_request`, it lets the result grow."""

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
        self._books = Books(self._prices, None if options.every_total else CONVERSATIONS_SHOWN, self._add_to_session)
        self._simulator = Simulator(facts, excerpts=options.excerpts, conversations=self._books.conversations)
        self._routes = RouteBooks(facts, options.every_total)
        self._groups = Groups()
        self._diagnostics = DiagnosticStates()
        self._own_totals = OwnTotals()
        self._number = 0
        self._unlisted = Spend()
        self._other_calls = self._simulated = 0
        self._stops = dict.fromkeys(STOPS.values(), 0)
        self._compared = self._hit_or_miss_right = self._within_5_percent = 0
        self._clients: set[str | None] = set()
        self._sightings: set[Sighting] = set()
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
            lacks_prompt = exchange.request is None and exchange.fingerprint is None and exchange.usage is not None
            if exchange.clues and not exchange.clues.lacks_request:
                # The transcript records its requests, and its reader locates what changed.
                lacks_prompt = False
            lacks_time = exchange.time is None and exchange.endpoint != "batch"
            self._sightings.add((exchange.coverage, exchange.client, lacks_prompt, lacks_time))
            if exchange.reshaped and prompt:
                prompt = without_moved_lines(prompt, exchange.reshaped)
            placed = self._books.conversations.place(exchange, prompt)
            outcome = self._simulator.settle(exchange, prompt, placed)
            if exchange.reshaped != placed.conversation.reshaped:
                outcome.by_guard = is_guards_step(outcome.cause, placed.conversation.reshaped, exchange.reshaped)
                placed.conversation.reshaped = exchange.reshaped
            outcome.route = route = self._routes.place(exchange)
            usage = exchange.usage or _estimated_usage(exchange, outcome)
            # A client's note of an error is no request of its own: it names no model, and may repeat a retry's.
            if usage or exchange.request is not None or not exchange.client:
                lost_usd = self._book(placed.conversation, route, exchange, outcome, usage)
        else:
            self._other_calls += 1
            outcome = Outcome(exchange.conversation or "")
        plain = exchange.request is None and exchange.response is None and exchange.usage is not None
        found = () if plain and exchange.stop_reason in _USUAL_STOPS else self._findings(exchange, outcome)
        if exchange.early_compaction:
            found = (*found, early_compaction_finding(*exchange.early_compaction))
        findings = (*outcome.findings, *found)
        if findings:
            findings = tuple(each for each in findings if is_users_concern(each, exchange.client))
        for each in findings:
            self._groups.add(each, exchange, outcome.conversation, self._number)
        if self._rows is not None:
            usd = usage and self._prices.usd(exchange, usage)
            self._rows.append(request_row(exchange, outcome, usage, usd, lost_usd, findings))
        return outcome

    def finish(self, log: Log | None = None) -> Audit:
        books, every_total = self._books, self._options.every_total
        conversations = books.close_all()
        days = sorted(books.days)[0 if every_total else -DAYS_KEPT :]
        ranked = sorted(books.models.values(), key=lambda book: book.spend.weight, reverse=True)
        kept = ranked if every_total else ranked[:MODELS_KEPT]
        models = [model_use(book, books.shown(book.spend), self._simulator) for book in kept]
        for use in models:
            add_model_findings(use, self._groups)
        self._add_unread_findings()
        findings = self._groups.worst_first(books.is_estimate, Extent(self._number, books.start, books.end))

        by_class = books.usd_by_class[books.is_estimate]
        routes = sorted(self._routes.kept(), key=lambda route: route.spend.weight, reverse=True)
        shown = routes if every_total else routes[:ROUTES_SHOWN]
        total = self._routes.total()
        losses, left_out = total.losses[books.is_estimate], total.losses[not books.is_estimate]
        unjudged = losses.unjudged(left_out, books.totals.requests)
        notices = [*simulated_notices(self._simulated, books.totals.requests)]
        has_setting = any(coverage and Unseen.PROMPT in coverage.unseen for coverage, *_ in self._sightings)
        notices += loss_notices(unjudged, losses.untimed, len(self._key_checks), has_setting)
        notices += total_notices(books, self._unlisted, self._other_calls)
        notices += self._own_totals.notices(log) if log else ()
        unseen = blind_spots(self._sightings, books.totals.requests)
        notices += (spot.line for spot in unseen)
        if staleness := self._facts.staleness():
            notices.append(staleness)
        projects, agents, weeks, users = books.subtotals.rows(books.shown, books.is_estimate)
        return Audit(
            spend=books.shown(books.totals),
            unlisted=self._unlisted,
            usd_by_class={name: Decimal(by_class[name]) for name in (*Tokens._fields, "web_search")},
            causes=losses.causes(left_out),
            findings=tuple(map(with_own_remedy, findings[:FINDINGS_KEPT])),
            stops=self._stops,
            diagnostics=self._diagnostics.result(),
            diagnostics_qualifiers=self._diagnostics.qualifiers,
            prediction=Prediction(self._compared, self._hit_or_miss_right, self._within_5_percent),
            window=next((use.window for use in models if use.window), None),
            models={use.id: use for use in models},
            routes=tuple(route.use(books.shown(route.spend), books.is_estimate) for route in shown),
            saving=total.saving,
            days={day: books.shown(books.days[day]) for day in days},
            conversations=conversations,
            conversation_count=books.conversation_count,
            peak_concurrency=max(books.conversations_by_minute.values(), default=0),
            start=books.start if books.start <= books.end else None,
            end=books.end if books.start <= books.end else None,
            client=next(iter(self._clients)) if len(self._clients) == 1 else None,
            reading=ReadingSummary.of(log),
            notices=tuple(notices),
            omitted={
                "findings": max(0, len(findings) - FINDINGS_KEPT),
                "models": len(ranked) - len(models),
                "routes": len(routes) - len(shown) + self._routes.dropped_count,
                "days": len(books.days) - len(days),
                "conversations": books.conversation_count - len(conversations),
            },
            requests=self._rows,
            hash_keys=len(self._key_checks),
            simulated=self._simulated,
            unjudged=unjudged,
            untimed_losses=losses.untimed,
            blind_spots=unseen,
            sources=books.sources[books.is_estimate].accounts.sources(),
            repeats=books.sources[books.is_estimate].accounts.repeats(self._options.excerpts),
            projects=projects,
            agents=agents,
            weeks=weeks,
            users=users,
        )

    @cached_property
    def _checker(self) -> "RequestChecker":
        # Logs without bodies start faster for not loading the rules.
        from ctxpolicy.rules.checker import RequestChecker

        return RequestChecker(self._facts)

    def _book(
        self,
        conversation: BookedConversation,
        route: BookedRoute,
        exchange: Exchange,
        outcome: Outcome,
        usage: Usage | None,
    ) -> Decimal:
        """Enter one request in its conversation and route, and return the money that its miss lost."""
        estimated, usage = usage is not exchange.usage, usage or NO_USAGE
        judged, is_priced = self._books.enter(conversation, route, exchange, usage, outcome.prompt)
        if route.example is None:
            route.describe(exchange, outcome.prompt)
        if exchange.has_failed:
            route.failures += 1
        elif not usage.tokens.output and exchange.params.get("max_tokens") == 0:
            route.keep_alives += 1
        if exchange.saved_usd is not None or exchange.would_save_usd is not None:
            route.saving = route.saving.plus(Saving.of(exchange))
        self._simulated += exchange.simulated
        # Simulated usage came from the simulator, which cannot vouch for itself.
        if outcome.predicted and exchange.usage and not exchange.simulated and not exchange.lacks(_UNSCORED):
            self._score(outcome.predicted.read, exchange.first_call)
        losses = route.losses[estimated]
        losses.by_cause[outcome.cause].count += 1
        if not is_priced:
            losses.unknown["no_price"] += 1
            judged.unknown += 1
        elif outcome.unknown and not outcome.lost_tokens:
            losses.unknown[outcome.unknown] += 1
            judged.unknown += 1
        elif outcome.compared:
            losses.compared += 1
            judged.compared += 1
        if outcome.cause in _NO_MISS:
            if outcome.cause == Cause.COLD_START and not (outcome.prompt or exchange.client or estimated):
                self._book_cold_write(route, exchange, outcome, usage)
            return _NOTHING_LOST
        lost_usd = self._book_miss(conversation, route, exchange, outcome, usage)
        judged.lost_usd += lost_usd
        return lost_usd

    def _book_cold_write(self, route: BookedRoute, exchange: Exchange, outcome: Outcome, usage: Usage) -> None:
        # A call with no output is a pre-warm, written for others to read.
        if usage.tokens.written and usage.tokens.output:
            tariff, paid = next(self._prices.calls(exchange, usage))
            route.cold_writes = route.cold_writes or ColdWrites(exchange, outcome.conversation, tariff)
            route.cold_writes.add(tariff, paid)

    def _add_unread_findings(self) -> None:
        # Requests are numbered from 1, and a group counts each number once.
        for number, route in enumerate(self._routes.kept(), self._number + 1):
            if (cold := route.cold_writes) and (unread := cold.finding(route.name, route.spend.tokens)):
                self._groups.add(unread, cold.first, cold.conversation, number, requests=cold.requests)

    def _book_miss(
        self, conversation: BookedConversation, route: BookedRoute, exchange: Exchange, outcome: Outcome, usage: Usage
    ) -> Decimal:
        """Each lost token counts once: first under the request's cause, and the rest as unmarked."""
        tariff, paid = next(self._prices.calls(exchange, usage))
        estimated = is_estimated(usage, exchange)
        losses, usd = route.losses[estimated], tariff.lost_usd(outcome.lost_tokens, paid)
        conversation.misses += bool(outcome.lost_tokens)
        if usd:
            place = (exchange.id, exchange.file, exchange.line, exchange.time)
            conversation.note_miss(Miss(*place, outcome.cause, usd, estimated))
        shares = [(outcome, usd)]
        if outcome.unmarked_tokens:
            caused = replace(outcome, lost_tokens=outcome.lost_tokens - outcome.unmarked_tokens)
            rest = Outcome(outcome.conversation, Cause.NO_MARKER, lost_tokens=outcome.unmarked_tokens)
            rest.others = (outcome.cause,)
            caused_usd = tariff.lost_usd(caused.lost_tokens, paid)
            shares = [(caused, caused_usd), (rest, usd - caused_usd)]
            losses.by_cause[rest.cause].count += 1
        for share, share_usd in shares:
            losses.by_cause[share.cause].lost_tokens += share.lost_tokens
            losses.by_cause[share.cause].usd += share_usd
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
        elif exchange.faults:
            # A later release may have written a code that this one lacks.
            known = (fault for fault in exchange.faults if fault[0] in catalogue())
            found += (finding(code, path, catalogue()[code].reason, severity="error") for code, path in known)
        if has_error(exchange):
            count, failure = failure_finding(exchange, (*outcome.findings, *found), self._options.excerpts)
            self._stops[count] += 1
            found += [failure] if failure else []
        elif stop := stop_finding(exchange):
            self._stops[STOPS[stop.code]] += 1
            found.append(stop)
        return tuple(found)

    def _add_unlisted(self, exchange: Exchange) -> None:
        if usage := exchange.usage:
            usd = self._prices.usd(exchange, usage)
            spend = Spend(0, usage.tokens, usd or Decimal(), usage.web_searches, unpriced_requests=int(usd is None))
            self._unlisted = self._unlisted.plus(spend)
            self._add_to_session(exchange.conversation or "", spend)

    def _add_to_session(self, conversation: str, spend: Spend) -> None:
        if any(self._clients):
            self._own_totals.add(conversation, spend)


def _estimated_usage(exchange: Exchange, outcome: Outcome) -> Usage | None:
    if outcome.predicted is None or exchange.has_failed:
        return None
    geo, speed = (as_text(dig(exchange.request, name)) for name in ("inference_geo", "speed"))
    return Usage(outcome.predicted, inference_geo=geo, speed=speed)
