"""What was spent and lost, in words. It reads the audit's JSON, so that the terminal and a saved report agree."""

from decimal import Decimal

from ctxpolicy.analysis.audit.summary import WHY_UNKNOWN
from ctxpolicy.core.display import counted, money
from ctxpolicy.core.jsonvalue import JsonObject

_TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
_SAVINGS = (
    ("saved_usd", "saved {}", "cost {} more"),
    ("would_save_usd", "in shadow would have saved {}", "in shadow would have cost {} more"),
)


def label(audit: JsonObject) -> str:
    """What goes in front of a figure from a simulated API. Empty for real traffic."""
    simulated, requests = audit["totals"].get("simulated"), audit["totals"]["requests"]
    if not simulated:
        return ""
    if simulated == requests:
        return "Simulated: "
    return f"Partly simulated ({simulated:,} of {counted(requests, 'request')}): "


def spent(audit: JsonObject) -> str:
    return label(audit) + _cost(audit["totals"])


def _cost(totals: JsonObject) -> str:
    is_unpriced = totals["unpriced_requests"] and not Decimal(totals["usd"])
    if is_unpriced or not any(totals[name] for name in _TOKENS):
        return "Cost unknown"
    return f"{'At least ' if totals['unpriced_requests'] else ''}{money(totals['usd'])} spent"


def saved(audit: JsonObject) -> str | None:
    """None unless a guard stated a saving. It is the guard's own estimate, since the other bill was never sent."""
    clauses = []
    for name, gain, loss in _SAVINGS:
        if (usd := audit["totals"].get(name)) is not None:
            clauses.append((loss if Decimal(usd) < 0 else gain).format(money(abs(Decimal(usd)))))
    return (
        f"By its own estimate, the guard {', and '.join(clauses)}, compared with the requests as written."
        if clauses
        else None
    )


def lost(audit: JsonObject) -> str:
    """Writes that nothing read can be priced from usage alone, even where the misses cannot."""
    if unread := audit.get("unread_writes_usd"):
        misses = _lost_to_misses(audit)
        further = "further " if misses.startswith("loss") else ""
        return f"{money(unread)} lost to unread cache writes, {further}{misses}"
    return _lost_to_misses(audit)


def _lost_to_misses(audit: JsonObject) -> str:
    """Never "$0.00 lost" unless every request could have shown a loss. The notices give every reason in full."""
    totals = audit["totals"]
    # Evidence that release 0.1 saved does not say which requests could not be judged.
    commonest = next(iter(audit.get("unjudged", ())), None)
    why = f" ({WHY_UNKNOWN[commonest][0]})" if commonest in WHY_UNKNOWN else ""
    if totals["lost_usd"] is None:
        return f"loss to cache misses unknown{why}"
    loss, bill = Decimal(totals["lost_usd"]), Decimal(totals["usd"])
    unknown = f"unknown for {counted(totals.get('unjudged_requests', 0), 'request')}{why}"
    if commonest and not loss:
        return f"loss to cache misses {unknown} and none in the rest"
    share = f" ({loss / bill:.0%})" if loss and bill else ""
    figure = f"{money(loss)}{share} lost to cache misses"
    if audit.get("untimed_losses"):
        figure = f"up to {figure} (no times)"
    return f"{figure}, and {unknown}" if commonest else figure
