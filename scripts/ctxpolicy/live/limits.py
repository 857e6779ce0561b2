"""Bounds and the window: how far a request would take its conversation."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.core.display import money
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_list, as_text, dig
from ctxpolicy.core.ledger import Ledger
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts.pricing import PriceList
from ctxpolicy.live.attempt import Account
from ctxpolicy.live.terms import Terms
from ctxpolicy.policy.shape import Policy
from ctxpolicy.request.markers import TTL_1H, resolve_markers

# The name by which a caller accepts calls that a bound on spend cannot count.
PRICE_GAP = "model"
# Only the response shows the location of a call to Google Cloud, and any but the global one costs more.
_REGIONAL = "regional"


class Demand(NamedTuple):
    """One request. `usd` is the most that it can cost, or None if a price is unknown."""

    time: float
    others_in_flight: int
    usd: Decimal | None
    compacts: bool


def passed_bounds(terms: Terms, account: Account, demand: Demand) -> Iterator[Finding]:
    """An error for each stated bound that the request would pass, and a warning for each assumed one."""
    turn, in_flight = account.turns + account.open_turns + 1, demand.others_in_flight + 1
    seconds, spend = demand.time - account.started, account.usd + account.reserved_usd + (demand.usd or 0)
    reached: dict[str, tuple[float | Decimal, str]] = {
        "turns": (turn, f"This is turn {turn:,}"),
        "seconds": (seconds, f"This is {seconds:,.0f} seconds into the conversation"),
        "usd": (spend, f"After {money(account.usd)}, this could bring the conversation to {money(spend)}"),
    }
    if demand.compacts:
        reached["compactions"] = (account.compactions + 1, f"This is compaction {account.compactions + 1:,}")
    # Under a stated bound a request waits for its place, so it cannot pass it.
    if "concurrency" not in terms.bounds:
        reached["concurrency"] = (in_flight, f"{in_flight:,} requests are in flight")
    bounds: JsonObject = dict(terms.policy["bounds"])
    for name, (value, told) in reached.items():
        if value <= Decimal(bounds[name]):
            continue
        if name in terms.bounds:
            yield finding("bound_passed", f"/bounds/{name}", f"{told}; the bound is {bounds[name]}.")
        else:
            message = f"{told}. The bound of {bounds[name]} is only assumed, so the request is sent."
            yield finding("bound_passed", f"/bounds/{name}", message, severity="warning")
    if demand.usd is None and "usd" in terms.bounds:
        message = f'No price is known for this request. Give one with `facts`, or pass accept_gaps=["{PRICE_GAP}"].'
        yield finding(
            "bound_passed", "/bounds/usd", message, severity="gap" if PRICE_GAP in terms.accepted_gaps else None
        )


def worst_case_usd(exchange: Exchange, prompt_tokens: int, compacts: bool, prices: PriceList) -> Decimal | None:
    """The cache misses and the reply runs to `max_tokens`: once more for a summary, and again on each fallback."""
    request = exchange.params
    lifetimes = {marker.ttl for marker in resolve_markers(request)}
    if TTL_1H in lifetimes:
        prompt = Tokens(write_1h=prompt_tokens)
    else:
        prompt = Tokens(write_5m=prompt_tokens) if lifetimes else Tokens(prompt_tokens)
    own = request | {"model": exchange.model}
    calls = [own] + [own | each for each in as_list(request.get("fallbacks")) if isinstance(each, dict)]
    if compacts and not request.get("compaction"):
        calls.append(own)
    total = Decimal()
    for call in calls:
        tokens = prompt._replace(output=as_count(call.get("max_tokens")))
        usage = Usage(tokens, inference_geo=as_text(call.get("inference_geo")), speed=as_text(call.get("speed")))
        if (usd := prices.usd(replace(exchange, model=as_text(call["model"]), region=_REGIONAL), usage)) is None:
            return None
        total += usd
    return total


def overflow(terms: Terms, ledger: Ledger, compacts: bool) -> Iterator[Finding]:
    """A request that is about to be summarised need only fit by itself."""
    if ledger.prompt_too_long or (ledger.fits is False and not compacts):
        parts = f"About {ledger.occupancy:,} tokens, {ledger.reserve:,} for the reply and a margin of"
        message = f"{parts} {ledger.safety_margin:,} exceed the window of {ledger.window:,}."
        yield finding("projected_overflow", "/messages", message, severity=None if terms.stops_overflow else "warning")


def changed_effort(view: Policy, request: JsonObject) -> Iterator[Finding]:
    fixed = view["request"]["effort"]
    if view["mid_conversation"]["orchestration"] and dig(request, "output_config", "effort") != fixed:
        yield finding("request_against_policy", "/output_config/effort", f"The orchestration mode fixes it at {fixed}.")
