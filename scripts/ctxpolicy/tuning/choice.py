"""Finds the cheapest markers for a log, and decides whether they should replace those that it was sent with."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from math import sqrt
from statistics import stdev
from typing import NamedTuple

from ctxpolicy.policy.shape import Caching
from ctxpolicy.request.markers import MAX_MARKERS, TTL_1H
from ctxpolicy.tuning.caution import is_hour_untested, no_shorter
from ctxpolicy.tuning.keep_alive import fit_keep_alive, fit_shared_keep_alive
from ctxpolicy.tuning.placement import (
    best_placements,
    caching_of,
    gives_own_markers,
    has_overlap,
    placement_of,
    shared_placements,
    weighed,
    with_prewarm,
)
from ctxpolicy.tuning.replay import Replays, replay
from ctxpolicy.tuning.risk import deepest_shortfall
from ctxpolicy.tuning.steps import LAST, SPOTS, SYSTEM, Spot, Step, spot_of

BASELINE = caching_of([LAST])
ALL_1H = caching_of([LAST], 1)
NO_MARKERS = caching_of([]) | {"mode": "off"}
LEAST_CONVERSATIONS = 10
# Costs that are this close may change places on the next log.
NOISE = 0.03
# The share that a change must save: where conversations held back confirm it, and where they do not.
CONFIRMED_MARGIN, MARGIN = 0.02, 0.05
# The requests needed to add to an application's own markers, and to move, shorten or drop one.
_REQUESTS_TO_ADD, REQUESTS_TO_REPLACE = 6, 12
_Z_95 = 1.96


class Keep(Enum):
    """Why the markers stay as they are sent."""

    NOTHING_CHEAPER = auto()
    NO_MARKER_PAYS = auto()
    SMALL_SAVING = auto()
    FEW_REQUESTS = auto()
    NO_PAUSES = auto()
    UNKNOWN_REPEATS = auto()
    NOT_GOVERNED = auto()


class Holdout(NamedTuple):
    """The share of what was paid that is saved on conversations which the choice never saw, with a 95% interval."""

    conversations: int
    saving: float
    low: float
    high: float


class Choice(NamedTuple):
    """`cheapest` goes into the policy unless `keep` says why not."""

    cheapest: Caching
    keep: Keep | None
    holdout: Holdout | None = None


def choose(log: Replays, paid: Mapping[str, float], is_governed: bool, has_prompts: bool) -> Choice:
    """`paid` is each conversation's whole input cost, of which the steps may be only a part."""
    cheapest, recorded = _safest(log, _finalists(log)), log.recorded.usd
    is_caching_cheaper = log.cost(cheapest).usd < log.uncached_usd
    if is_governed and has_prompts and not is_caching_cheaper and _are_markers_wasted(log):
        return Choice(NO_MARKERS, None)
    if not is_caching_cheaper or log.expected_usd(cheapest) >= (1 - CONFIRMED_MARGIN) * recorded:
        if log.has_unknown_repeats:
            return Choice(cheapest, Keep.UNKNOWN_REPEATS)
        # The recorded markers may pay at a place that the search does not try.
        do_own_pay = recorded < log.uncached_usd and any(step.read for step in log.steps)
        return Choice(cheapest, Keep.NOTHING_CHEAPER if is_caching_cheaper or do_own_pay else Keep.NO_MARKER_PAYS)
    if not is_governed:
        return Choice(cheapest, Keep.NOT_GOVERNED)
    # A saving that is less than one request's cost may turn on how a single pause fell.
    trusted_below = (1 - max(MARGIN, 1 / len(log.steps))) * recorded
    if len(log.steps) < REQUESTS_TO_REPLACE and any(step.is_marked for step in log.steps):
        # The application's markers may serve traffic that a short log does not show.
        are_known = has_prompts and not any(step.are_markers_inferred for step in log.steps)
        added = _added_to_own(log.steps, cheapest) if are_known and len(log.steps) >= _REQUESTS_TO_ADD else None
        if added is None or log.expected_usd(added) >= trusted_below:
            return Choice(cheapest, Keep.FEW_REQUESTS)
        return Choice(added, None)
    if is_hour_untested(log.steps) and (cautious := no_shorter(cheapest, log.steps)) != cheapest:
        does_pay = log.expected_usd(cautious) < trusted_below
        return Choice(cautious, None) if does_pay else Choice(cheapest, Keep.NO_PAUSES)
    holdout = holdout_of(log, paid, log)
    if log.expected_usd(cheapest) >= trusted_below and not (holdout and holdout.low > 0):
        return Choice(cheapest, Keep.SMALL_SAVING)
    return Choice(cheapest, None, holdout)


def cheapest_of_all(log: Replays) -> Caching:
    """The cheapest markers, or simpler ones that cost about the same. Sending none may be cheaper still."""
    return _cheapest(log, _finalists(log))


def _finalists(log: Replays) -> list[Caching]:
    # The yardsticks are candidates too, though the search may have ranked them on a part of the log.
    return [*_with_warming(log.steps, best_placements(log)), BASELINE, ALL_1H]


def _search(log: Replays) -> Caching:
    return _cheapest(log, _with_warming(log.steps, best_placements(log)))


def _safest(log: Replays, candidates: Sequence[Caching]) -> Caching:
    """Among those within noise of the cheapest, what one would lose if habits changed counts as a cost."""
    within = (1 + NOISE) * min(weighed(log, each) for each in candidates)
    near = list({repr(each): each for each in candidates if weighed(log, each) <= within}.values())
    if len(near) == 1:
        return near[0]
    return min(
        near, key=lambda each: round(weighed(log, each) + deepest_shortfall(log.charges(each), log.as_written), 9)
    )


def _are_markers_wasted(log: Replays) -> bool:
    # Without a name or signs, the route would take in all of its model's traffic.
    is_one_route = all(any(step.origin) for step in log.steps)
    is_shown = is_one_route and len(log.steps) >= REQUESTS_TO_REPLACE and not log.has_unknown_repeats
    # Markers that should have hit and did not, as in an outage, are not at fault.
    return is_shown and log.uncached_usd < (1 - MARGIN) * (log.recorded.usd - log.unexplained_usd)


def as_it_ran(log: Replays, base: Caching | None, has_warming: bool) -> Caching | None:
    """If a guard placed the log's markers, the section that goes on sending just what the log shows.

    Without `base`, the policy that it ran under, the markers can be named, but not the rules of any keep-alives.
    """
    if base and gives_own_markers(base, log.steps):
        return base if has_warming else base | {"keep_alive": None, "prewarm": False}
    if any(step.marked_by_guard for step in log.steps) and not log.warming_usd:
        return placement_of(log.steps) if any(step.is_marked for step in log.steps) else NO_MARKERS
    return None


def in_place_of_guard(log: Replays, cheapest: Caching, base: Caching | None) -> Caching:
    """Where no section repeats a guard's recording exactly: the cheapest of those near it, and of all the others."""
    placed = placement_of([step for step in log.steps if step.marked_by_guard])
    near = _with_warming(log.steps, [placed]) if placed else []
    took_them_off = any(step.marked_by_guard and not step.is_marked for step in log.steps)
    earlier = [base] if base and base["mode"] == "managed" else []
    return _cheapest(log, [*earlier, *near, cheapest, *([NO_MARKERS] if took_them_off else [])])


def _cheapest(log: Replays, candidates: Sequence[Caching]) -> Caching:
    """The first wins a tie."""
    if len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda caching: round(weighed(log, caching), 9))


def _with_warming(steps: Sequence[Step], placements: Sequence[Caching]) -> list[Caching]:
    """The first placement as it is, then each with the keep-alives and pre-warm that may make it cheaper."""
    renewed = [each | {"keep_alive": fit_keep_alive(steps, each)} for each in placements]
    if any(step.seen_in for step in steps):
        shared = (*placements, *shared_placements(steps))
        renewed += [each | {"keep_alive": fit_shared_keep_alive(steps, each)} for each in shared]
    candidates = [placements[0], *(each for each in renewed if each["keep_alive"])]
    if has_overlap(steps):
        candidates += with_prewarm([each for each in candidates if not each["prewarm"]])
    return candidates


def _added_to_own(steps: Sequence[Step], caching: Caching) -> Caching | None:
    """These markers together with all of the application's, none shortened. None where no policy can name them."""
    for_an_hour = {spot_of(marker): marker["ttl"] == "1h" for marker in caching["breakpoints"]}
    for step in reversed(steps):
        if step.own is None:
            return None
        for position, ttl in step.own.items():
            places: tuple[Spot, ...] = (*for_an_hour, LAST, SYSTEM, *SPOTS)
            spot = next((each for each in places if step.spots.get(each) == position), None)
            if spot is None:
                return None
            for_an_hour[spot] = for_an_hour.get(spot) or ttl == TTL_1H
    spots = sorted(for_an_hour, key=SPOTS.index)
    long_lived = max((number for number, spot in enumerate(spots, 1) if for_an_hour[spot]), default=0)
    if len(spots) > MAX_MARKERS:
        return None
    added = caching_of(spots, long_lived) | {"prewarm": caching["prewarm"]}
    return added | {"keep_alive": fit_keep_alive(steps, added)}


def holdout_of(log: Replays, paid: Mapping[str, float], against: Replays) -> Holdout | None:
    """The same search, made on the earlier half of the conversations and replayed on the later.

    The saving is `against` the same log, or the one that it is a variant of.
    """
    recorded = against.recorded.by_conversation
    names = [name for name in dict.fromkeys(step.conversation for step in log.steps) if recorded[name]]
    if len(names) < LEAST_CONVERSATIONS:
        return None
    # Neighbours stay together, or each half would lose the requests that keep its shared entries alive.
    held_back = names[len(names) // 2 :]
    unseen = set(held_back)
    tried = _search(Replays([step for step in log.steps if step.conversation not in unseen]))
    replayed = replay([step for step in log.steps if step.conversation in unseen], tried).by_conversation
    explained = 1 - against.unexplained_usd / against.recorded.usd
    saved = {name: recorded[name] * explained - replayed[name] for name in held_back}
    total = sum(paid[name] for name in held_back)
    share = sum(saved.values()) / total
    reach = _Z_95 * stdev(saved[name] - share * paid[name] for name in held_back) * sqrt(len(held_back)) / total
    return Holdout(len(held_back), round(share, 4), round(share - reach, 4), round(min(share + reach, 1.0), 4))
