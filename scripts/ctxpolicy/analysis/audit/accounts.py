"""The running sums that the books keep for each model and each open conversation."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from heapq import nlargest
from math import inf

from ctxpolicy.analysis.audit.result import Extremes, Miss, Spend
from ctxpolicy.analysis.audit.routes import BookedRoute
from ctxpolicy.analysis.audit.subtotals import Judged, Labels
from ctxpolicy.analysis.audit.timeline import Timeline
from ctxpolicy.analysis.audit.window import Fullest, Occupancy
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import Tokens
from ctxpolicy.facts import Model
from ctxpolicy.facts.pricing import Tariff
from ctxpolicy.traffic import conversations

MISSES_KEPT = 3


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
    route: BookedRoute
    labels: Labels
    judged: Judged = field(default_factory=Judged)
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
class BookedConversation(conversations.Conversation):
    accounts: dict[tuple[object, ...], Account] = field(default_factory=dict)
    timeline: Timeline = field(default_factory=Timeline)
    occupancy: Occupancy = field(default_factory=Occupancy)
    start: float = inf
    end: float = -inf
    # The clock minute of its latest request.
    minute: int = -1
    # What a guard did to its latest request.
    reshaped: tuple[str, ...] | None = None
    misses: int = 0
    lost_usd: Decimal = Decimal()
    estimated_lost_usd: Decimal = Decimal()
    worst_misses: tuple[Miss, ...] = ()

    def note_miss(self, miss: Miss) -> None:
        if miss.estimated:
            self.estimated_lost_usd += miss.lost_usd
        else:
            self.lost_usd += miss.lost_usd
        ranked = nlargest(MISSES_KEPT, (*self.worst_misses, miss), key=lambda each: (not each.estimated, each.lost_usd))
        self.worst_misses = tuple(ranked)


def main_labels(spends: dict[Account, Spend]) -> tuple[Labels, str | None]:
    """Of a conversation's projects, agents, users and routes, those on which it spent most."""
    if len(spends) == 1:
        [account] = spends
        return account.labels, account.route.name
    project = _costliest(spends, lambda account: account.labels.project)
    agent = _costliest(spends, lambda account: account.labels.agent)
    user = _costliest(spends, lambda account: account.labels.user)
    return Labels(project, agent, user), _costliest(spends, lambda account: account.route.name)


def _costliest(spends: dict[Account, Spend], name_of: Callable[[Account], str | None]) -> str | None:
    by_name: dict[str, Decimal] = {}
    for account, spend in spends.items():
        if name := name_of(account):
            by_name[name] = spend.usd + spend.estimated_usd + by_name.get(name, 0)
    return max(by_name, key=by_name.__getitem__, default=None)
