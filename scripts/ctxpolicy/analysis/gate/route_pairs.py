"""Which route of one log is which of another.

A made-up name such as `route-1` only says which came first, and the change under test has usually edited the system
prompt or the tools. So the firmest evidence is tried first, on whatever is still unpaired, and a tie pairs nothing.
None of it depends on a hash key.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Literal, NamedTuple

from ctxpolicy.analysis.audit.result import RouteUse

Evidence = Literal["name", "signs", "system_prompt", "tools", "size", "only_route"]
# Weighing takes time by the square, so only this many of the costliest unpaired routes of each log are weighed.
_MOST_WEIGHED = 200
_LEAST_SENTENCES_SHARED = 0.5
_LEAST_SIZE_RATIO = 0.75
_Score = tuple[float, ...]
_Routes = dict[int, RouteUse]


class RoutePair(NamedTuple):
    """A new route has no `before`, and one that is gone has no `after`."""

    before: RouteUse | None
    after: RouteUse | None
    paired_by: Evidence | None = None


def pair_routes(before: Sequence[RouteUse], after: Sequence[RouteUse]) -> list[RoutePair]:
    """In the order of `after`, and then those that are gone."""
    old, new = dict(enumerate(before)), dict(enumerate(after))
    pairs: dict[int, RoutePair] = {}

    def take(evidence: Evidence, found: Iterator[tuple[int, int]]) -> None:
        for was, now in list(found):
            pairs[now] = RoutePair(old.pop(was), new.pop(now), evidence)

    take("name", _alike(old, new, lambda route: (route.name, route.model) if route.named else None))
    take("name", _alike(old, new, lambda route: route.name if route.named else None))
    take("signs", _alike(old, new, lambda route: (route.model, route.signs)))
    take("system_prompt", _closest(old, new, _by_system_prompt))
    take("tools", _closest(old, new, _by_tools))
    take("size", _closest(old, new, _by_size))
    if len(before) == len(after) == 1:
        take("only_route", _closest(old, new, lambda was, now: (1,)))
    listed = [pairs.get(place) or RoutePair(None, route) for place, route in enumerate(after)]
    return listed + [RoutePair(route, None) for route in old.values()]


def _alike(old: _Routes, new: _Routes, key: Callable[[RouteUse], Hashable | None]) -> Iterator[tuple[int, int]]:
    """Those whose key only one route of each log has."""
    places: defaultdict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, routes in enumerate((old, new)):
        for place, route in routes.items():
            places[key(route)][side].append(place)
    for shared, (was, now) in places.items():
        if shared is not None and len(was) == len(now) == 1:
            yield was[0], now[0]


def _closest(
    old: _Routes, new: _Routes, score: Callable[[RouteUse, RouteUse], _Score | None]
) -> Iterator[tuple[int, int]]:
    """Those of which each is the other's one best. Likeness does not overrule two names that the application gave."""
    for_old: defaultdict[int, dict[int, _Score]] = defaultdict(dict)
    for_new: defaultdict[int, dict[int, _Score]] = defaultdict(dict)
    for was in list(old)[:_MOST_WEIGHED]:
        for now in list(new)[:_MOST_WEIGHED]:
            if not (old[was].named and new[now].named) and (fit := score(old[was], new[now])):
                for_old[was][now] = for_new[now][was] = fit
    for was, scores in for_old.items():
        if (best := _one_best(scores)) is not None and _one_best(for_new[best]) == was:
            yield was, best


def _one_best(scores: dict[int, _Score]) -> int | None:
    highest = max(scores.values())
    first, *tied = (place for place, score in scores.items() if score == highest)
    return None if tied else first


def _by_system_prompt(was: RouteUse, now: RouteUse) -> _Score | None:
    ours, theirs = set(was.signs[1:]), set(now.signs[1:])
    shared = len(ours & theirs)
    if not shared or shared < _LEAST_SENTENCES_SHARED * min(len(ours), len(theirs)):
        return None
    return shared / len(ours | theirs), was.signs[0] == now.signs[0], was.model == now.model


def _by_tools(was: RouteUse, now: RouteUse) -> _Score | None:
    if not was.tools or was.signs[:1] != now.signs[:1]:
        return None
    return was.model == now.model, _ratio(was.system_tokens or 0, now.system_tokens or 0)


def _by_size(was: RouteUse, now: RouteUse) -> _Score | None:
    """Sizes are weak evidence, so all that fit score alike and only a lone candidate is paired."""
    if was.model != now.model or was.tools is None or now.tools is None:
        return None
    ratios = _ratio(was.tools, now.tools), _ratio(was.system_tokens or 0, now.system_tokens or 0)
    return (1,) if min(ratios) >= _LEAST_SIZE_RATIO else None


def _ratio(one: int, other: int) -> float:
    return 1 if one == other else min(one, other) / max(one, other)
