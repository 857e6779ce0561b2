"""The audit's record of each route: what it spent, lost and was saved, and what tells a person which feature it is."""

from dataclasses import dataclass, field
from decimal import Decimal
from operator import attrgetter

from ctxpolicy.analysis.audit.losses import Losses
from ctxpolicy.analysis.audit.result import Place, RouteUse, Saving, Spend
from ctxpolicy.analysis.audit.unread import ColdWrites
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.traffic.routes import ROUTES_KEPT, Route, Routes


def _no_losses() -> dict[bool, Losses]:
    return {False: Losses(), True: Losses()}


@dataclass(slots=True, eq=False, kw_only=True)
class BookedRoute(Route):
    """`example`, `tool_count` and `system_tokens` are of its first request that was booked."""

    spend: Spend = field(default_factory=Spend)
    # Recorded and estimated apart, under False and True.
    losses: dict[bool, Losses] = field(default_factory=_no_losses)
    saving: Saving = Saving()  # noqa: RUF009 - a tuple cannot be changed
    example: Place | None = None
    tool_count: int | None = None
    system_tokens: int | None = None
    failures: int = 0
    keep_alives: int = 0
    cold_writes: ColdWrites | None = None

    def describe(self, exchange: Exchange, prompt: Prompt | None) -> None:
        self.example = Place(exchange.id, exchange.file, exchange.line)
        if prompt:
            self.tool_count = prompt.tools + len(prompt.frame.deferred)
            self.system_tokens = sum(part.tokens for part in prompt.parts[prompt.tools : prompt.static])

    def use(self, spend: Spend, is_estimate: bool) -> RouteUse:
        """`spend` is its own, as the audit shows it."""
        losses, left_out = self.losses[is_estimate], self.losses[not is_estimate]
        causes, unjudged = losses.causes(left_out), sum(losses.unjudged(left_out, spend.requests).values())
        unread = self.cold_writes and self.cold_writes.finding(self.name, self.spend.tokens)
        return RouteUse(
            name=self.name,
            model=self.model,
            named=self.is_named,
            tools=self.tool_count,
            system_tokens=self.system_tokens,
            example=self.example,
            spend=spend,
            lost_usd=sum((loss.usd for loss in causes.values()), Decimal()) if unjudged < spend.requests else None,
            unjudged_requests=unjudged,
            causes=causes,
            saved_usd=self.saving.saved_usd,
            would_save_usd=self.saving.would_save_usd,
            signs=() if self.tools is None else (self.tools, *self.sentences),
            failures=self.failures,
            keep_alives=self.keep_alives,
            unread_usd=unread.usd if unread else None,
        )


class RouteBooks:
    """Of the routes that the table forgets, the busiest are kept, or all with `keeps_all`. The totals miss none."""

    def __init__(self, facts: Facts, keeps_all: bool) -> None:
        self._table = Routes(facts, BookedRoute, on_forgotten=self._close)
        self._keeps_all = keeps_all
        self._without_prompt: dict[str | None, BookedRoute] = {}
        self._closed: list[BookedRoute] = []
        self._dropped = BookedRoute()
        self.dropped_count = 0

    def place(self, exchange: Exchange) -> BookedRoute:
        if exchange.request is not None or exchange.route_signs or exchange.route_name:
            return self._table.place(exchange)
        # Transcripts have millions of requests, and one route for each model.
        route = self._without_prompt.get(exchange.model)
        if route is None:
            route = self._without_prompt[exchange.model] = self._table.place(exchange)
        else:
            route.requests_placed += 1
        return route

    def kept(self) -> list[BookedRoute]:
        return [route for route in (*self._closed, *self._table.open.values()) if route.example]

    def total(self) -> BookedRoute:
        """The losses and the saving of the whole log."""
        total = BookedRoute()
        for route in (self._dropped, *self.kept()):
            _add(total, route)
        return total

    def _close(self, route: BookedRoute) -> None:
        self._without_prompt = {model: each for model, each in self._without_prompt.items() if each is not route}
        self._closed.append(route)
        if not self._keeps_all and len(self._closed) > 2 * ROUTES_KEPT:
            self._closed.sort(key=attrgetter("requests_placed"), reverse=True)
            for dropped in self._closed[ROUTES_KEPT:]:
                _add(self._dropped, dropped)
                self.dropped_count += dropped.example is not None
            del self._closed[ROUTES_KEPT:]


def _add(total: BookedRoute, route: BookedRoute) -> None:
    total.saving = total.saving.plus(route.saving)
    for estimated, losses in route.losses.items():
        total.losses[estimated].add(losses)
