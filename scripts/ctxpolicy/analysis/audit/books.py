"""Where the money went: by conversation, route, model, day, week, project, agent, user and class of token.

While a conversation is open only its tokens are summed, one account for each tariff, route and set of labels.
They are priced on closing.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from heapq import nlargest
from math import inf

from ctxpolicy.analysis.audit.accounts import Account, BookedConversation, ModelBook, main_labels
from ctxpolicy.analysis.audit.result import Conversation, Extremes, Spend
from ctxpolicy.analysis.audit.routes import BookedRoute
from ctxpolicy.analysis.audit.sources.books import SourceBooks
from ctxpolicy.analysis.audit.subtotals import Judged, Labels, SubtotalBooks
from ctxpolicy.analysis.audit.timeline import Timeline
from ctxpolicy.analysis.audit.window import Fullest
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts.pricing import PriceList, Tariff
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.traffic import conversations

TIMELINES_KEPT = 20
UNDATED = "undated"
# Of a request that has none, and for which none can be estimated.
NO_USAGE = Usage(Tokens())


class Books:
    """`conversations_kept` of the costliest stay after they are closed; None keeps all."""

    def __init__(
        self, prices: PriceList, conversations_kept: int | None, on_settled: Callable[[str, Spend], None]
    ) -> None:
        self._on_settled = on_settled
        self.conversations = conversations.Conversations(BookedConversation, on_closed=self._close)
        self.models: dict[str, ModelBook] = {}
        self.days: defaultdict[str, Spend] = defaultdict(Spend)
        self.subtotals = SubtotalBooks(keeps_all=conversations_kept is None)
        # Recorded and estimated apart, under False and True.
        self.usd_by_class: defaultdict[bool, Counter[str]] = defaultdict(Counter)
        self.sources = (SourceBooks(prices), SourceBooks(prices))
        self.conversations_by_minute: defaultdict[int, int] = defaultdict(int)
        self.conversation_count = 0
        self.closed_early = self.is_estimate = False
        self.start, self.end = inf, -inf
        self._prices, self._kept = prices, conversations_kept
        self._closed: list[tuple[Conversation, Timeline]] = []

    def enter(
        self,
        conversation: BookedConversation,
        route: BookedRoute,
        exchange: Exchange,
        usage: Usage,
        prompt: Prompt | None,
    ) -> tuple[Judged, bool]:
        """Returns where to note the request's loss, and whether its price is known."""
        estimated = is_estimated(usage, exchange)
        tokens = usage.context if usage.iterations else usage.tokens
        size = tokens.prompt
        tariff = self._prices.tariff(exchange, usage, size)
        # Looked up here too, since a call for each request would be felt on a large log.
        key = (tariff, estimated, route, exchange.project, exchange.agent, exchange.user)
        account = conversation.accounts.get(key) or self._account(conversation, route, tariff, estimated, exchange)
        account.requests += 1
        account.web_searches += usage.web_searches
        if tokens.output and not usage.iterations:
            account.add(tokens)
        else:
            for call_tariff, call_tokens in self._prices.calls(exchange, usage):
                self._account(conversation, route, call_tariff, estimated, exchange).add(call_tokens)
            conversation.compactions += usage.compacted
        conversation.compactions += exchange.compacted
        self.sources[estimated].enter(conversation, exchange, usage, prompt, tariff)
        if exchange.time is not None:
            self._note_time(conversation, account.book, exchange.time, size - tokens.read)

        book, occupancy, in_window = account.book, conversation.occupancy, tokens
        if prompt and exchange.sums_several_passes and prompt.total < size:
            size, estimated = prompt.total, True
            in_window = Tokens(size, output=tokens.output)
        if size:
            occupancy.advance(exchange, size, tokens.output, tariff.model)
        if tokens.output > book.largest_output:
            book.largest_output = tokens.output
        if size > book.largest_prompt:
            book.largest_prompt, is_guess = size, estimated or exchange.simulated
            book.fullest = Fullest(exchange, conversation.name, in_window, is_guess, tariff.model, occupancy)
        elif book.first is None:
            book.first = exchange
        conversation.timeline.add(exchange.time, tokens, size)
        return account.judged, tariff.rates is not None or not size

    def _note_time(self, conversation: BookedConversation, book: ModelBook, time: float, rate_limited: int) -> None:
        minute = int(time // 60)
        book.input_by_minute[minute] += rate_limited
        if minute != conversation.minute:
            conversation.minute = minute
            self.conversations_by_minute[minute] += 1
        if time > conversation.end:
            conversation.end = time
        if time < conversation.start:
            conversation.start = time

    def _account(
        self, conversation: BookedConversation, route: BookedRoute, tariff: Tariff, estimated: bool, exchange: Exchange
    ) -> Account:
        labels = (exchange.project, exchange.agent, exchange.user)
        account = conversation.accounts.get(key := (tariff, estimated, route, *labels))
        if account is None:
            model = tariff.model
            if model.id not in self.models:
                self.models[model.id] = ModelBook(model)
            account = conversation.accounts[key] = Account(
                tariff, estimated, self.models[model.id], route, Labels(*labels)
            )
        return account

    @property
    def totals(self) -> Spend:
        """Of the conversations that are closed."""
        return Spend.total(book.spend for book in self.models.values())

    def shown(self, spend: Spend) -> Spend:
        """Estimates never mix with recorded usage. They stand in for it where a log has none."""
        return replace(spend, tokens=spend.estimated_tokens, usd=spend.estimated_usd) if self.is_estimate else spend

    def close_all(self) -> tuple[Conversation, ...]:
        """The conversations kept, costliest first. Only now is `is_estimate` known."""
        self.closed_early = self.conversation_count > 0
        for conversation in self.conversations.open.values():
            self._close(conversation)
        self.is_estimate = self.totals.estimated_requests > 0 and not any(self.totals.tokens)
        kept = []
        for rank, (closed, timeline) in enumerate(sorted(self._closed, key=_weight, reverse=True)[: self._kept]):
            lost_usd = closed.estimated_lost_usd if self.is_estimate else closed.lost_usd
            points = timeline.points(self.is_estimate) if rank < TIMELINES_KEPT else ()
            misses = tuple(miss for miss in closed.worst_misses if miss.estimated == self.is_estimate)
            spend = self.shown(closed.spend)
            kept.append(closed._replace(spend=spend, lost_usd=lost_usd, timeline=points, worst_misses=misses))
        return tuple(kept)

    def _close(self, conversation: BookedConversation) -> None:
        if not conversation.accounts:
            return
        self.conversation_count += 1
        for sources in self.sources:
            sources.close(conversation)
        settled = self._settle(conversation)
        self._on_settled(conversation.name, settled.spend)
        self._closed.append((settled, conversation.timeline))
        if self._kept is not None and len(self._closed) > 10 * self._kept:
            self._closed = nlargest(self._kept, self._closed, key=_weight)

    def _settle(self, conversation: BookedConversation) -> Conversation:
        by_model: defaultdict[ModelBook, Spend] = defaultdict(Spend)
        spends: dict[Account, Spend] = {}
        for account in conversation.accounts.values():
            spend, by_class = account.settle()
            spends[account] = spend
            self.subtotals.add(account.labels, account.tariff.day, spend, account.judged, account.estimated)
            by_model[account.book] = by_model[account.book].plus(spend)
            account.route.spend = account.route.spend.plus(spend)
            day = account.tariff.day.isoformat() if account.tariff.day else UNDATED
            self.days[day] = self.days[day].plus(spend)
            self.usd_by_class[account.estimated].update(by_class)
        total = Spend.total(by_model.values())
        start, end = conversation.start, conversation.end
        self.start, self.end = min(self.start, start), max(self.end, end)
        reached = Extremes(
            total.requests, max(0, end - start), total.usd + total.estimated_usd, conversation.compactions
        )
        for book, spend in by_model.items():
            book.spend = book.spend.plus(spend)
            book.extremes = Extremes._make(map(max, book.extremes, reached))
        labels, route = main_labels(spends)
        return Conversation(
            conversation.name,
            max(by_model, key=lambda book: by_model[book].weight).model.id,
            total,
            conversation.misses,
            conversation.lost_usd,
            start if start <= end else None,
            end if start <= end else None,
            conversation.compactions,
            conversation.occupancy.ledger_at_peak(),
            estimated_lost_usd=conversation.estimated_lost_usd,
            project=labels.project,
            agent=labels.agent,
            user=labels.user,
            route=route,
            worst_misses=conversation.worst_misses,
        )


def is_estimated(usage: Usage, exchange: Exchange) -> bool:
    return usage is not exchange.usage and usage is not NO_USAGE


def _weight(closed: tuple[Conversation, Timeline]) -> tuple[Decimal, int]:
    return closed[0].spend.weight
