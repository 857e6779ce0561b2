"""Where the money went: by conversation, model, day and class of token.

While a conversation is open only its tokens are summed, one account a tariff. They are priced when it is closed.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from heapq import nlargest
from math import inf

from ctxpolicy.analysis.audit.result import Conversation, Extremes, Spend
from ctxpolicy.analysis.audit.timeline import Timeline
from ctxpolicy.analysis.audit.window import Fullest, Occupancy
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import Tokens
from ctxpolicy.facts import Model
from ctxpolicy.facts.pricing import Tariff

MAX_OPEN_CONVERSATIONS = 20_000
TIMELINES_KEPT = 20
UNDATED = "undated"


@dataclass(slots=True, eq=False)
class ModelBook:
    model: Model
    spend: Spend = field(default_factory=Spend)
    extremes: Extremes = field(default_factory=Extremes)
    input_by_minute: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))
    largest_output: int = 0
    largest_prompt: int = 0
    fullest: Fullest | None = None
    first: Exchange | None = None


@dataclass(slots=True, eq=False)
class Account:
    tariff: Tariff
    estimated: bool
    book: ModelBook
    requests: int = 0
    web_searches: int = 0
    uncached: int = 0
    read: int = 0
    write_5m: int = 0
    write_1h: int = 0
    output: int = 0

    def add(self, tokens: Tokens) -> None:
        uncached, read, write_5m, write_1h, output = tokens
        self.uncached += uncached
        self.read += read
        self.write_5m += write_5m
        self.write_1h += write_1h
        self.output += output

    def settle(self) -> tuple[Spend, dict[str, Decimal]]:
        tokens = Tokens(self.uncached, self.read, self.write_5m, self.write_1h, self.output)
        by_class = self.tariff.usd_by_class(tokens, self.web_searches)
        usd = sum(by_class.values(), Decimal())
        # A call inside another model's request, such as an advisor's, has tokens and no request of its own.
        unpriced = max(self.requests, 1) if self.tariff.rates is None and any(tokens) else 0
        if self.estimated:
            return Spend(self.requests, Tokens(), Decimal(), 0, self.requests, usd, unpriced, tokens), by_class
        return Spend(self.requests, tokens, usd, self.web_searches, unpriced_requests=unpriced), by_class


@dataclass(slots=True, eq=False)
class OpenConversation:
    id: str
    accounts: dict[tuple[Tariff, bool], Account] = field(default_factory=dict)
    timeline: Timeline = field(default_factory=Timeline)
    occupancy: Occupancy = field(default_factory=Occupancy)
    start: float = inf
    end: float = -inf
    minute: int = -1
    misses: int = 0
    lost_usd: Decimal = Decimal()
    estimated_lost_usd: Decimal = Decimal()
    compactions: int = 0
    # The place in the log of its latest request.
    last_seen: int = 0


class Books:
    """`conversations_kept` of the costliest stay after they are closed; None keeps all."""

    def __init__(self, conversations_kept: int | None) -> None:
        self.open: dict[str, OpenConversation] = {}
        self.models: dict[str, ModelBook] = {}
        self.days: defaultdict[str, Spend] = defaultdict(Spend)
        # Recorded and estimated apart, under False and True.
        self.usd_by_class: defaultdict[bool, Counter[str]] = defaultdict(Counter)
        self.conversation_count = 0
        self.closed_early = False
        self.start, self.end = inf, -inf
        self._kept = conversations_kept
        self._closed: list[tuple[Conversation, Timeline]] = []

    def begin(self, name: str) -> OpenConversation:
        if len(self.open) >= MAX_OPEN_CONVERSATIONS:
            by_age = sorted(self.open.values(), key=lambda conversation: conversation.last_seen)
            self._close(by_age[: len(by_age) // 4])
            self.closed_early = True
        self.conversation_count += 1
        conversation = self.open[name] = OpenConversation(name)
        return conversation

    def account(self, conversation: OpenConversation, tariff: Tariff, estimated: bool) -> Account:
        account = conversation.accounts.get((tariff, estimated))
        if account is None:
            model = tariff.model
            if model.id not in self.models:
                self.models[model.id] = ModelBook(model)
            account = conversation.accounts[tariff, estimated] = Account(tariff, estimated, self.models[model.id])
        return account

    @property
    def totals(self) -> Spend:
        """Of the conversations that are closed."""
        return Spend.total(book.spend for book in self.models.values())

    @property
    def is_estimate(self) -> bool:
        """Estimates never mix with recorded usage. They stand in for it where a log has none."""
        totals = self.totals
        return totals.estimated_requests > 0 and not any(totals.tokens)

    def close_all(self) -> list[Conversation]:
        """The conversations kept, costliest first."""
        self._close(list(self.open.values()))
        ranked = sorted(self._closed, key=_weight, reverse=True)
        estimated = self.is_estimate
        drawn = [closed._replace(timeline=timeline.points(estimated)) for closed, timeline in ranked[:TIMELINES_KEPT]]
        return drawn + [closed for closed, _ in ranked[TIMELINES_KEPT:]]

    def _close(self, conversations: list[OpenConversation]) -> None:
        for conversation in conversations:
            del self.open[conversation.id]
            self._closed.append((self._settle(conversation), conversation.timeline))
        if self._kept is not None:
            self._closed = nlargest(self._kept, self._closed, key=_weight)

    def _settle(self, conversation: OpenConversation) -> Conversation:
        by_model: defaultdict[ModelBook, Spend] = defaultdict(Spend)
        for account in conversation.accounts.values():
            spend, by_class = account.settle()
            by_model[account.book] = by_model[account.book].plus(spend)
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
        return Conversation(
            conversation.id,
            max(by_model, key=lambda book: by_model[book].weight).model.id,
            total,
            conversation.misses,
            conversation.lost_usd,
            start if start <= end else None,
            end if start <= end else None,
            conversation.compactions,
            conversation.occupancy.ledger_at_peak(),
            estimated_lost_usd=conversation.estimated_lost_usd,
        )


def _weight(closed: tuple[Conversation, Timeline]) -> tuple[Decimal, int]:
    return closed[0].spend.weight
