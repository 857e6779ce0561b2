"""What a policy says of one route, and which of a policy's routes a request is on."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.policy.shape import Caching
from ctxpolicy.traffic.routes import Route, share_held, signs_of

Repair = Literal["volatile_system", "sliding_window"]
REPAIRS: tuple[Repair, ...] = ("volatile_system", "sliding_window")
AS_SENT: Caching = {"mode": "as_sent", "breakpoints": [], "keep_alive": None, "prewarm": False}


class Match(NamedTuple):
    """The application's name for a route, or else its signs. With neither, all of a model's traffic is on it."""

    name: str | None = None
    tools: str | None = None
    sentences: tuple[str, ...] = ()

    @classmethod
    def of(cls, route: Route) -> "Match":
        if route.is_named:
            return cls(name=route.name)
        # All of them, since any one may be what tells it from a feature with the same preamble.
        return cls(None, route.tools, route.sentences)


class Strategy(NamedTuple):
    """What the guard does to a route's requests. `risk_usd` is what that may lose before the guard gives it up."""

    caching: Caching = AS_SENT
    steady_tools: bool = False
    repairs: tuple[Repair, ...] = ()
    risk_usd: float = 0.0


class RoutePolicy(NamedTuple):
    """`model` is the facts' id, however a platform spells it."""

    name: str
    model: str
    match: Match
    strategy: Strategy


def policy_for(exchange: Exchange, model: str, routes: Sequence[RoutePolicy]) -> RoutePolicy | None:
    """The best fit: by name, else by signs, else one for all of the model's traffic. The longer match wins a tie."""
    tools, *sentences = signs_of(exchange) or [""]

    def fit(route: RoutePolicy) -> float:
        match = route.match
        if route.model != model:
            return 0
        if match.name is not None:
            return 2 if match.name == exchange.route else 0
        if match.tools is None:
            return 0.1
        share = share_held(match.sentences, sentences) if match.tools == tools else 0
        # A small edit keeps the route. One end of the system prompt, which is half of the signs, is not enough.
        return share if share > 0.5 else 0

    best = max(routes, key=lambda route: (fit(route), len(route.match.sentences)), default=None)
    return best if best and fit(best) else None
