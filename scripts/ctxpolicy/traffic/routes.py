"""A route is the traffic of one feature: a model, and the part of its tools and system prompt that stays the same.

System prompts that share only some sentences may be one feature's, with retrieved passages, or two features' with one
preamble. They are taken for one until the traffic shows otherwise: a wording that keeps opening new conversations
is a feature's, and gets a route to itself. `signs.py` says how a wording is known without its text.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import as_list, dig, whole_number
from ctxpolicy.core.recent import Recent
from ctxpolicy.facts import Facts
from ctxpolicy.traffic.signs import signs_of as signs_of

ROUTES_KEPT = 200
_WORDINGS_A_ROUTE = 10
# A wording is a feature's once it has come back this often after another, or has opened this many conversations.
_RETURNS, _OPENINGS = 2, 20
# More wordings than this with sentences in common are more likely one feature's tenants or documents.
_FEATURES_A_PREAMBLE = 6


@dataclass(slots=True, eq=False, kw_only=True)
class Route:
    """`sentences` are the signs that its requests have in common. `tools` is None where the log has no prompts."""

    name: str = ""
    model: str = ""
    is_named: bool = False
    # Its name is a label in the log, which the application does not give to a guard.
    is_labelled: bool = False
    tools: str | None = None
    sentences: tuple[str, ...] = ()
    requests_placed: int = 0
    # Those of its first request, and of the latest that opened a conversation.
    first_sentences: tuple[str, ...] = ()
    latest_sentences: tuple[str, ...] = ()
    # Its wording has proved to be a feature's, so a request must have all of it.
    is_settled: bool = False


Record = TypeVar("Record", bound=Route, covariant=True)


@dataclass(slots=True)
class _Wording(Generic[Record]):
    """The requests to one model that have the very same signs."""

    model: str
    tools: str | None
    sentences: tuple[str, ...]
    route: Record | None = None
    openings: int = 0
    returns: int = 0
    is_feature: bool = False

    def count_opening(self, route: Route) -> None:
        self.returns += self.openings > 0 and route.latest_sentences != self.sentences
        self.openings += 1
        self.is_feature = self.returns >= _RETURNS or self.openings >= _OPENINGS
        route.latest_sentences = self.sentences


class Routes(Generic[Record]):
    """Finds each request's route, or opens one. It takes no lock.

    Past `capacity` routes are handed to `on_forgotten`: first those that had a single request, then the longest idle.
    """

    def __init__(
        self,
        facts: Facts,
        new_record: Callable[[], Record],
        capacity: int = ROUTES_KEPT,
        on_forgotten: Callable[[Record], None] | None = None,
    ) -> None:
        self.open: Recent[tuple[str, str], Record] = Recent(capacity, None, on_forgotten, self._is_spared)
        self._facts, self._new_record = facts, new_record
        self._wordings: Recent[object, _Wording[Record]] = Recent(_WORDINGS_A_ROUTE * capacity)
        self._signs_by_content: Recent[int, tuple[str, ...]] = Recent(capacity)
        self._latest: Route | None = None
        self._count = 0

    def place(self, exchange: Exchange) -> Record:
        wording = self._wording_of(exchange)
        if name := exchange.route_name:
            route = self._named(name, wording)
            route.is_labelled = not exchange.route
        else:
            route = wording.route = self._route_of(wording)
            if wording.sentences and not wording.is_feature and _opens_conversation(exchange):
                wording.count_opening(route)
                if wording.is_feature:
                    route = wording.route = self._settle(wording) or route
        if route.sentences != wording.sentences:
            route.sentences = tuple(sign for sign in route.sentences if sign in wording.sentences)
        route.requests_placed += 1
        self._latest = route
        if self.open.renew(key := (route.model, route.name)) is None:
            self.open.put(key, route)
        return route

    def _is_spared(self, route: Route) -> bool:
        return route.requests_placed > 1 or route is self._latest

    def _wording_of(self, exchange: Exchange) -> _Wording[Record]:
        signs = self._signs(exchange)
        wording = self._wordings.get(key := (exchange.model, exchange.provider, signs))
        if wording is None:
            model = self._facts.model_of(exchange).id
            wording = _Wording(model, signs[0], signs[1:]) if signs else _Wording(model, None, ())
            self._wordings.put(key, wording)
        return wording

    def _signs(self, exchange: Exchange) -> tuple[str, ...] | None:
        """Looked up where the request's content has its key already, as in an audit."""
        keys = exchange.known_keys
        if exchange.route_signs is None and keys and keys.request is exchange.request:
            exchange.route_signs = self._signs_by_content.get(keys.static)
            if exchange.route_signs is None:
                self._signs_by_content.put(keys.static, signs_of(exchange) or ())
        return signs_of(exchange)

    def _named(self, name: str, wording: _Wording[Record]) -> Record:
        route = self.open.get((wording.model, name))
        if route and not route.is_named:
            # The application happens to use a name that we made up.
            self.open.take((route.model, name))
            route.name = self._new_name(route.model)
            self.open.put((route.model, route.name), route)
        return route if route and route.is_named else self._new(wording, name)

    def _route_of(self, wording: _Wording[Record]) -> Record:
        route = wording.route
        is_open = route is not None and self.open.get((route.model, route.name)) is route
        if route and is_open and (route.sentences == wording.sentences or _fit(route, wording)[0] == 1):
            return route
        best = max(self._kin(wording), key=lambda each: _fit(each, wording), default=None)
        return best if best and _fit(best, wording)[0] else self._new(wording)

    def _kin(self, wording: _Wording[Record]) -> list[Record]:
        """The routes that have its model and tools, and a sentence in common with it or, like it, none."""
        sentences = set(wording.sentences)
        return [
            route
            for route in self.open.values()
            if (not sentences.isdisjoint(route.sentences) if sentences else not route.sentences)
            and (route.model, route.tools, route.is_named) == (wording.model, wording.tools, False)
        ]

    def _settle(self, wording: _Wording[Record]) -> Record | None:
        """The route that a feature's wording has to itself: the one that it opened, or else a new one."""
        if sum(each.is_settled for each in self._kin(wording)) >= _FEATURES_A_PREAMBLE:
            return None
        route = wording.route
        if route is None or route.first_sentences != wording.sentences:
            route = self._new(wording)
        route.sentences, route.is_settled = wording.sentences, True
        return route

    def _new(self, wording: _Wording[Record], name: str | None = None) -> Record:
        route = self._new_record()
        route.name, route.is_named = name or self._new_name(wording.model), bool(name)
        route.model, route.tools = wording.model, wording.tools
        route.sentences = route.first_sentences = wording.sentences
        return route

    def _new_name(self, model: str) -> str:
        self._count += 1
        while (model, f"route-{self._count}") in self.open:
            self._count += 1
        return f"route-{self._count}"


def share_held(known: Sequence[str], sentences: Sequence[str | None]) -> float:
    """How many of a route's sentences a request has. Where a route has none, so must the request."""
    return sum(sign in sentences for sign in known) / len(known) if known else float(not sentences)


def _fit(route: Route, wording: _Wording[Route]) -> tuple[float, int]:
    """The share that the wording holds, or 0 if that is too little. Of two routes that fit, the longer fits better."""
    share = share_held(route.sentences, wording.sentences)
    # Until a second wording comes, nobody knows how much of the first will stay.
    least = 1 if route.is_settled else 0 if route.sentences == route.first_sentences else 0.5
    return (share if share >= least else 0), len(route.sentences)


def _opens_conversation(exchange: Exchange) -> bool:
    """No reply has been answered yet: it has one message, and perhaps a prefill or a system message after it."""
    if exchange.params.get("max_tokens") == 0:
        return False
    if exchange.request is not None:
        return len(as_list(exchange.request.get("messages"))) <= 2
    rows = as_list(dig(exchange.fingerprint, "parts"))
    last_message = whole_number(next(iter(as_list(rows[-1])), None)) if rows else None
    return last_message is not None and last_message < 2
