"""Which advice and notes one route's plan calls for."""

from collections.abc import Iterator, Sequence

from ctxpolicy.analysis.plan import advice
from ctxpolicy.analysis.plan.result import Action
from ctxpolicy.analysis.plan.route import RoutePlan
from ctxpolicy.reshaping import STEADY_TOOLS
from ctxpolicy.tuning.choice import Keep, cheapest_of_all


def actions(plan: RoutePlan, repairs: Sequence[Action], settings: Sequence[Action]) -> Iterator[Action]:
    """`repairs` are the audit's, and `settings` are changes to Claude Code's."""
    yield from _marker_actions(plan, repairs, settings)
    yield from _guessed_actions(plan)
    for name, way in plan.repaired.items():
        yield advice.repair_in_code(name, way.departs, plan.paid - way.usd, name in plan.written.changes)


def notes(plan: RoutePlan, repairs: Sequence[Action], has_prompt_setting: bool) -> Iterator[str]:
    way = plan.written
    if plan.stated:
        yield advice.STATED_CACHING
    elif plan.was_guarded and plan.route and way.choice.keep:
        yield advice.IN_PLACE_OF_GUARD if way.departs else advice.AS_THE_GUARD_RAN
    elif plan.route is None and plan.sender == "application":
        yield advice.on_no_route_note(len(plan.log.steps))
    else:
        yield from advice.choice_notes(plan.choice, plan.sender, repairs)
    if not plan.is_cost_known:
        yield advice.RESHAPED_UNKNOWN if plan.was_reshaped else advice.AS_SENT_UNKNOWN
    if plan.has_other_workers:
        yield advice.OTHER_WORKERS
    yield from advice.unknown_repeats_notes(plan.log.steps, way.departs, has_prompt_setting)


def _marker_actions(plan: RoutePlan, repairs: Sequence[Action], settings: Sequence[Action]) -> list[Action]:
    way, paid = plan.lossless, plan.paid
    keep, cheapest = way.choice.keep, plan.for_platform(way.choice.cheapest)
    expected = way.log.expected_usd(way.choice.cheapest)
    if plan.stated:
        return [advice.give_up_stated(cheapest, min(way.usd - expected, paid))] if keep is None else []
    if way.differs:
        # With a repair the policy has other markers, which that repair's advice gives.
        markers = plan.for_platform(way.caching) if way.departs else None
        is_written = plan.written is way
        return [advice.cache_as_planned(markers, STEADY_TOOLS in way.changes, paid - way.usd)] if is_written else []
    if keep is Keep.NO_MARKER_PAYS and plan.sender != "client":
        return advice.drop_markers(paid, plan.log.uncached_usd, repairs)
    if keep in (Keep.FEW_REQUESTS, Keep.NO_PAUSES, Keep.SMALL_SAVING, Keep.NOT_GOVERNED):
        return advice.cache_by_hand(cheapest, paid, expected, plan.sender, settings)
    return []


def _guessed_actions(plan: RoutePlan) -> list[Action]:
    if not any(step.is_guessed for step in plan.log.steps):
        return []
    way, cheapest = plan.lossless, cheapest_of_all(plan.assumed)
    if way.departs and cheapest == way.caching:
        return []
    known = min(way.usd, way.log.expected_usd(way.choice.cheapest))
    return advice.cache_if_repeated(plan.for_platform(cheapest), plan.assumed_usd(cheapest), known)
