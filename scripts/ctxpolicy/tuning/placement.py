"""Where the markers go, and for how long: every combination of the places at which something repeats."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise, product

from ctxpolicy.policy.apply import FIXED_PLACES, prewarm_point
from ctxpolicy.policy.shape import Caching, PolicyMarker
from ctxpolicy.request.markers import MAX_MARKERS
from ctxpolicy.tuning.replay import Replays, lifetimes_under
from ctxpolicy.tuning.steps import LAST, SPOTS, SYSTEM, Spot, Step, spot_of

_PLACES_TRIED, _MOVING_PLACES_TRIED = 6, 3
# A fan-out needs one marker on what it shares, and one more if its conversations go on.
_MARKERS_WITH_PREWARM = 2
# How many requests the search may replay in all. Past that it ranks on a stretch of the log, then checks the best.
_REPLAY_BUDGET = 120_000
_SHORTEST_STRETCH, _LONGEST_STRETCH = 200, 4000
_FINALISTS = 3
_FINALIST_WITHIN = 1.15
# A marker must save this share of the cost, or it only fits the accidents of one log. The odder its place, the more.
_LEAST_GAIN: dict[Spot, float] = {
    **dict.fromkeys(SPOTS, 0.05),
    **dict.fromkeys((("tools", 0), ("system_block", 0), ("previous_turn", 0), ("last_block", 1)), 0.02),
    **dict.fromkeys((SYSTEM, LAST), 0.001),
}
# Where two places always coincide, the one that is easier to mark in code stands for both.
_PREFERRED = (LAST, SYSTEM)
_FIXED = {(place, index) for place, index in SPOTS if place in FIXED_PLACES}


def caching_of(spots: Sequence[Spot], long_lived: int = 0) -> Caching:
    """Markers at these places, the first `long_lived` of them for an hour."""
    markers: list[PolicyMarker] = [
        {"at": at, "index": index, "ttl": "1h" if number < long_lived else "5m"}
        for number, (at, index) in enumerate(spots)
    ]
    return {"mode": "managed", "breakpoints": markers, "keep_alive": None, "prewarm": False}


def placements(spots: Sequence[Spot]) -> Iterator[Caching]:
    """The simplest first, so that it wins a tie."""
    for size in range(1, min(len(spots), MAX_MARKERS) + 1):
        for chosen in combinations(spots, size):
            yield from (caching_of(chosen, long_lived) for long_lived in range(size + 1))


def best_placements(log: Replays) -> list[Caching]:
    """The cheapest, then the best of each mix of lifetimes, which keep-alives may make cheaper still."""
    repeating = _repeating_spots(log.steps)
    spots = _most_useful(repeating)
    candidates = list(placements(spots or [LAST]))
    if has_overlap(log.steps):
        candidates += with_prewarm([each for each in candidates if len(each["breakpoints"]) <= _MARKERS_WITH_PREWARM])
    stretch = _stretch(log, min(max(_REPLAY_BUDGET // len(candidates), _SHORTEST_STRETCH), _LONGEST_STRETCH))
    # Too many places repeat to try every combination, so the others each get a turn in the best so far.
    best = min(candidates, key=lambda caching: weighed(stretch, caching))
    candidates += _with_one_moved(best, [spot for spot in repeating if spot not in spots])
    costs = sorted((weighed(stretch, caching), number) for number, caching in enumerate(candidates))
    ranked = [candidates[number] for _, number in costs]
    close = sum(usd <= costs[0][0] * _FINALIST_WITHIN for usd, _ in costs[:_FINALISTS])
    if stretch is not log and close > 1:
        ranked[:close] = sorted(ranked[:close], key=lambda caching: weighed(log, caching))
    by_lifetimes = {frozenset(marker["ttl"] for marker in each["breakpoints"]): each for each in reversed(ranked)}
    # Where most pauses outlast five minutes, the best of that lifetime is merely the one that writes least.
    shortened = ranked[0] | {"breakpoints": [marker | {"ttl": "5m"} for marker in ranked[0]["breakpoints"]]}
    # Where they outlast an hour too, no ranking without keep-alives shows what a marker at the end is worth.
    at_the_end = (caching_of([LAST], long_lived) for long_lived in (0, 1))
    return list({repr(each): each for each in (ranked[0], *by_lifetimes.values(), shortened, *at_the_end)}.values())


def shared_placements(steps: Sequence[Step]) -> list[Caching]:
    """One marker on what conversations may share. It can be the dearest without keep-alives, and the cheapest with."""
    fixed = [spot for spot in _most_useful(_repeating_spots(steps)) if spot in _FIXED]
    return [caching_of([spot], long_lived) for spot in fixed for long_lived in (0, 1)]


def placement_of(steps: Sequence[Step]) -> Caching | None:
    """The simplest placement that gives each request the markers that it was recorded with."""
    seen = {spot for step in steps for spot in step.spots}
    unmarked = {spot for step in steps for spot, at in step.spots.items() if at not in (step.own or ())}

    def oddness(caching: Caching) -> tuple[int, int]:
        markers = caching["breakpoints"]
        return len(markers), sum(spot_of(marker) not in _PREFERRED for marker in markers)

    candidates = sorted(placements([spot for spot in SPOTS if spot in seen - unmarked]), key=oddness)
    return next((each for each in candidates if gives_own_markers(each, steps)), None)


def gives_own_markers(caching: Caching, steps: Sequence[Step]) -> bool:
    return caching["mode"] == "managed" and all(step.own == lifetimes_under(caching, step) for step in steps)


def has_overlap(steps: Sequence[Step]) -> bool:
    """Whether any request starts before the one ahead of it is answered. Only then can a pre-warm help."""
    return any(later.time < earlier.readable and earlier.warmable for earlier, later in pairwise(steps))


def with_prewarm(candidates: Sequence[Caching]) -> list[Caching]:
    """Those that mark a prefix which a fan-out could share, each with a pre-warm."""
    return [warmed for each in candidates if prewarm_point(warmed := each | {"prewarm": True})]


def weighed(log: Replays, caching: Caching) -> float:
    """The cost, with what each marker must save to earn its place."""
    return log.cost(caching).usd * (1 + sum(_LEAST_GAIN.get(spot_of(marker), 0) for marker in caching["breakpoints"]))


def _repeating_spots(steps: Sequence[Step]) -> list[Spot]:
    """The spots whose prefix comes back, the most useful last. Of those that always coincide, one is taken."""
    uses = Counter(key for step in steps for key in step.keys.values())
    sharers = Counter(key for key, _ in {(key, step.conversation) for step in steps for key in step.keys.values()})
    repeated, shared, signature = Counter[Spot](), Counter[Spot](), Counter[Spot]()
    for number, step in enumerate(steps):
        for spot, position in step.spots.items():
            key, size = step.keys[position], step.sizes[position]
            signature[spot] += hash((number, position))
            if size >= step.minimum and uses[key] > 1:
                repeated[spot] += size
                shared[spot] += size if sharers[key] > 1 else 0
    # Of the spots with one signature the last stays: a preferred one, or else the earliest in the prompt.
    distinct = {signature[spot]: spot for spot in (*reversed(SPOTS), *reversed(_PREFERRED)) if repeated[spot]}.values()
    fixed = [spot for spot in distinct if spot in _FIXED]
    moving = [spot for spot in distinct if spot not in _FIXED]
    # A changing suffix is served by the nearest moving place before it, and what conversations share by a fixed one.
    moving.sort(key=lambda spot: (spot == LAST, -_LEAST_GAIN[spot], repeated[spot]))
    fixed.sort(key=lambda spot: (spot == SYSTEM, shared[spot], -_LEAST_GAIN[spot], repeated[spot]))
    return moving + fixed


def _most_useful(repeating: Sequence[Spot]) -> list[Spot]:
    moving = [spot for spot in repeating if spot not in _FIXED][-_MOVING_PLACES_TRIED:]
    fixed = [spot for spot in repeating if spot in _FIXED][-(_PLACES_TRIED - len(moving)) :]
    return sorted(moving + fixed, key=SPOTS.index)


def _with_one_moved(caching: Caching, others: Sequence[Spot]) -> Iterator[Caching]:
    """With a marker at one of the other spots, in place of one of its own or beside them."""
    spots = [spot_of(marker) for marker in caching["breakpoints"]]
    long_lived = sum(marker["ttl"] == "1h" for marker in caching["breakpoints"])
    for other, moved in product(others, [*spots, None]):
        chosen = [spot for spot in SPOTS if spot == other or (spot in spots and spot != moved)]
        if len(chosen) <= MAX_MARKERS:
            yield caching_of(chosen, long_lived) | {"prewarm": caching["prewarm"]}


def _stretch(log: Replays, most: int) -> Replays:
    """Whole conversations, in order of their start, so that both long pauses and shared prefixes are in it."""
    if len(steps := log.steps) <= most:
        return log
    taken, room = set(), most
    for name, length in Counter(step.conversation for step in steps).items():
        if room > 0:
            taken.add(name)
            room -= length
    return Replays([step for step in steps if step.conversation in taken][: 2 * most])
