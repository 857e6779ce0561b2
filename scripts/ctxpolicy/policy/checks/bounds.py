"""The loop's bounds: are they real limits, and do they leave room for the work that the log shows?"""

from decimal import Decimal

from ctxpolicy.core.display import money
from ctxpolicy.core.findings import finding
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.usage import Tokens
from ctxpolicy.facts.pricing import Tariff
from ctxpolicy.policy.checks.case import Case, Results
from ctxpolicy.policy.defaults import LARGEST_BOUNDS
from ctxpolicy.policy.stated import stated_bounds


def finite(case: Case) -> Results:
    bounds: JsonObject = dict(case.policy["bounds"])
    if not Decimal(bounds["usd"]):
        yield finding("policy_unbounded_loop", "/bounds/usd", "0 does not mean unlimited; state an amount above it")
    for name, largest in LARGEST_BOUNDS.items():
        if Decimal(bounds[name]) > largest:
            yield finding("policy_unbounded_loop", f"/bounds/{name}", f"a bound above {largest:,} stops nothing")


def orchestration(case: Case) -> Results:
    """The mode starts subagents by itself, and a bound that is only assumed would never stop it."""
    if not case.policy["mid_conversation"]["orchestration"]:
        return
    stated = stated_bounds(case.policy)
    for name in case.policy["bounds"]:
        if name not in stated and (name != "compactions" or case.policy["compaction"]):
            yield finding("policy_unbounded_loop", f"/bounds/{name}", "an orchestration mode needs a stated bound")


def room_for_the_log(case: Case) -> Results:
    """Cutting off the longest conversations may be what a bound is for. Cutting the usual one in half is not."""
    if not (logged := case.policy.get("logged")):
        return
    most: JsonObject = dict(logged)
    for name, bound in stated_bounds(case.policy).items():
        if name == "turns" and 2 * bound < logged["mean_turns"]:
            message = f"the log's average conversation has {logged['mean_turns']:,} turns, and the bound is {bound:,}"
            yield finding("policy_bound_too_tight", "/bounds/turns", message)
        elif name in most and Decimal(bound) < Decimal(most[name]):
            message = f"a conversation in the log reached {most[name]}, and would have been stopped at {bound}"
            yield finding("policy_bound_too_tight", f"/bounds/{name}", message, severity="warning")


def room_for_a_reply(case: Case) -> Results:
    bound, tariff = stated_bounds(case.policy).get("usd"), Tariff.listed(case.model)
    if bound and Decimal(bound) < (reply := tariff.usd(Tokens(output=case.policy["request"]["max_tokens"]))):
        message = f"a reply of max_tokens may cost {money(reply)}, so the guard would send no request that allows one"
        yield finding("policy_bound_too_tight", "/bounds/usd", message, severity="warning")


CHECKS = (finite, orchestration, room_for_the_log, room_for_a_reply)
