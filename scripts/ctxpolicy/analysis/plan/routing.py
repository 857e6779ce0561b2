"""Splits a log into the traffic of each route, in the way that the guard will split it under the written policy."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.policy.routes import Match, RoutePolicy, Strategy, policy_for
from ctxpolicy.traffic.routes import Route
from ctxpolicy.tuning.steps import Origin, Step

# The costliest. The rest go out as they are written.
MOST_ROUTES = 50


class Traffic(NamedTuple):
    """Steps that are planned together. Without a `route`, no policy governs them."""

    steps: list[Step]
    route: RoutePolicy | None = None
    is_stated: bool = False


def split(steps: Sequence[Step], stated: Sequence[RoutePolicy]) -> list[Traffic]:
    """A stated route comes first, and keeps all the traffic that it has now. One with none is left out."""
    own = [step for step in steps if step.sender == "application"]
    stated_route_of = route_finder(stated)
    routes = [*stated, *_found([step for step in own if stated_route_of(step) is None], stated)]
    route_of = route_finder(routes)
    governed: defaultdict[int, list[Step]] = defaultdict(list)
    others: defaultdict[str, list[Step]] = defaultdict(list)
    for step in steps:
        number = route_of(step) if step.sender == "application" else None
        (others[step.sender] if number is None else governed[number]).append(step)
    by_route = (Traffic(governed[number], routes[number], number < len(stated)) for number in sorted(governed))
    return [*by_route, *map(Traffic, others.values())]


def route_finder(routes: Sequence[RoutePolicy]) -> Callable[[Step], int | None]:
    """The index of the route that the guard would choose for a step's request."""

    @cache
    def find(model: str, origin: Origin) -> int | None:
        chosen = policy_for(Exchange(route=origin.name, route_signs=origin.signs), model, routes)
        return routes.index(chosen) if chosen else None

    return lambda step: find(step.model, step.origin) if routes else None


def _found(steps: Sequence[Step], stated: Sequence[RoutePolicy]) -> list[RoutePolicy]:
    """The routes that the audit found, in the order in which they began."""
    paid: defaultdict[tuple[Route, str], float] = defaultdict(float)
    requests = Counter((step.route, step.model) for step in steps)
    for step in steps:
        if step.route:
            paid[step.route, step.model] += step.paid
    # One request does not show what stays the same, so it makes a route only where there is no other.
    known = [key for key in paid if requests[key] > 1 or key[0].is_named or len(paid) == 1]
    costliest = set(sorted(known, key=paid.__getitem__)[-MOST_ROUTES:])
    routes_on = Counter(model for _, model in paid)
    found: list[RoutePolicy] = []
    for route, model in (key for key in known if key in costliest):
        name = _unused(route.name, (each.name for each in (*stated, *found)))
        # A guard is not told a log's labels, so a label is asked for only where it tells routes apart.
        match = Match() if route.is_labelled and routes_on[model] == 1 else Match.of(route)
        found.append(RoutePolicy(name, model, match, Strategy()))
    return found


def _unused(name: str, names: Iterable[str]) -> str:
    taken = set(names)
    return name if name not in taken else next(each for n in count(2) if (each := f"{name}-{n}") not in taken)
