"""What a policy forbids a request, given what its conversation has used so far."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from ctxpolicy.display import money
from ctxpolicy.findings import Finding, finding
from ctxpolicy.jsonvalue import JsonObject, dig
from ctxpolicy.ledger import Ledger
from ctxpolicy.policy.shape import Policy
from ctxpolicy.policy.wire import COMPACT, context_edits


@dataclass(slots=True)
class Account:
    """One conversation. `occupancy` is what its last reply reported, and `estimate` our size of that request."""

    started: float
    last_start: float
    turns: int = 0
    usd: Decimal = Decimal()
    compactions: int = 0
    pauses: int = 0
    occupancy: int = 0
    estimate: int = 0
    message_id: str | None = None


def passed_bounds(
    policy: Policy, account: Account, now: float, in_flight: int, usd: Decimal, compacts: bool
) -> Iterator[Finding]:
    """`usd` is the least that this request will cost."""
    bounds = policy["bounds"]
    reached: dict[str, tuple[float | Decimal, str]] = {
        "turns": (account.turns + 1, f"turn {account.turns + 1:,}"),
        "concurrency": (in_flight + 1, f"{in_flight + 1:,} requests in flight"),
        "seconds": (now - account.started, f"{now - account.started:,.0f} seconds into the conversation"),
        "compactions": (account.compactions + compacts, f"compaction {account.compactions + compacts:,}"),
        "usd": (account.usd + usd, f"{money(account.usd + usd)} on the conversation"),
    }
    for name, limit in bounds.items():
        if name in reached and reached[name][0] > Decimal(str(limit)):
            yield finding("bound_passed", f"/bounds/{name}", f"This would be {reached[name][1]}; the bound is {limit}.")


def conflicts(policy: Policy, request: JsonObject, governs: bool, drops_summaries: bool) -> Iterator[Finding]:
    """What cannot be put right by changing the request. `governs` is false for a call to another model."""
    edits = [edit["type"] for edit in context_edits(policy)] if governs else []
    if request.get("thread") and (edits or policy["retention"]["zero_data_retention"]):
        why = "takes no context edits" if edits else "is not eligible for zero data retention"
        yield finding("request_against_policy", "/thread", f"A thread {why}; give the tool runner thread=False.")
    if COMPACT in edits and drops_summaries:
        message = "`client.messages.stream` would drop the summary; use `client.beta.messages.stream`."
        yield finding("request_against_policy", "/stream", message)
    fixed = governs and policy["mid_conversation"]["orchestration"] and policy["request"]["effort"]
    if fixed and dig(request, "output_config", "effort") != fixed:
        yield finding("request_against_policy", "/output_config/effort", f"The orchestration mode fixes it at {fixed}.")


def overflow(ledger: Ledger, compacts: bool) -> Iterator[Finding]:
    """A request that is about to be summarised need only fit by itself."""
    if ledger.prompt_too_long or (ledger.fits is False and not compacts):
        parts = f"About {ledger.occupancy:,} tokens and {ledger.reserve:,} for the reply, with the margin,"
        yield finding("projected_overflow", "/messages", f"{parts} exceed the window of {ledger.window:,}.")
