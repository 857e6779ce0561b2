"""Markers, keep-alives and diagnostics. What the API itself refuses is judged in `requests`."""

from decimal import Decimal
from itertools import pairwise
from typing import get_args

from ctxpolicy.core.findings import finding
from ctxpolicy.policy.checks.case import Case, Results
from ctxpolicy.policy.shape import INDEXED_PLACES, Place, Policy, PolicyMarker, Qualifier
from ctxpolicy.policy.verdict import NamedGap
from ctxpolicy.request.markers import TTL_5M


def mode(case: Case) -> Results:
    caching = case.policy["caching"]
    managed = caching["mode"] == "managed"
    if managed != bool(caching["breakpoints"]):
        message = "managed caching needs a marker" if managed else "markers are listed, and yet none is to be placed"
        yield finding("policy_cache_inconsistent", "/caching/breakpoints", message)
    if caching["mode"] == "off" and (caching["keep_alive"] or caching["prewarm"]):
        yield finding("policy_cache_inconsistent", "/caching/mode", "with caching off there is nothing to keep warm")
    if case.policy["boundary"]["managed_by"] == "client" and caching["mode"] != "as_sent":
        yield finding(
            "policy_cache_inconsistent", "/caching/mode", "the client places its own markers; leave them as sent"
        )


def markers(case: Case) -> Results:
    listed = case.policy["caching"]["breakpoints"]
    for index, marker in enumerate(listed):
        if marker["index"] and marker["at"] not in INDEXED_PLACES:
            message = f"{marker['at']} is a single place, so its index is 0"
            yield finding("policy_cache_inconsistent", f"/caching/breakpoints/{index}/index", message)
    for index, (earlier, later) in enumerate(pairwise(listed), 1):
        if _prompt_order(earlier) >= _prompt_order(later):
            message = f"{later['at']} is listed after {earlier['at']} but does not come after it in the prompt"
            yield finding("policy_breakpoint_order", f"/caching/breakpoints/{index}", message)


def _prompt_order(marker: PolicyMarker) -> tuple[int, int]:
    counts_back = marker["at"] == "last_block"
    return get_args(Place).index(marker["at"]), -marker["index"] if counts_back else marker["index"]


def keep_alive(case: Case) -> Results:
    caching = case.policy["caching"]
    if not (renewal := caching["keep_alive"]):
        return
    seconds, path = renewal["interval_seconds"], "/caching/keep_alive/interval_seconds"
    # The shape keeps the interval under an hour, so only a five-minute entry can expire first.
    if seconds >= TTL_5M:
        lasts_an_hour = _last_marker_lasts_an_hour(case.policy)
        if lasts_an_hour is None:
            yield NamedGap("keep_alive", path, "this interval suits only one-hour markers, and no log shows any")
        elif not lasts_an_hour:
            message = f"a five-minute entry expires before a keep-alive sent after {seconds:,} seconds"
            yield finding("policy_keep_alive_useless", path, message)
    if not Decimal(renewal["max_usd"]) or not any(rule["max_count"] for rule in renewal["rules"]):
        yield finding("policy_keep_alive_useless", "/caching/keep_alive", "its rules and budget allow no keep-alive")


def _last_marker_lasts_an_hour(policy: Policy) -> bool | None:
    """A keep-alive that finds the last entry gone pays to write it again. None where the policy cannot tell."""
    if listed := policy["caching"]["breakpoints"]:
        return listed[-1]["ttl"] == "1h"
    return policy["logged"]["one_hour_writes"] if "logged" in policy else None


def diagnostics(case: Case) -> Results:
    stated = case.policy["diagnostics"]
    for index, evidence in enumerate(stated["hit_evidence"]):
        if evidence != "cache_read_tokens":
            message = f"the diagnostic state {evidence} says nothing of whether the cache was read"
            yield finding("policy_diagnostic_ambiguous", f"/diagnostics/hit_evidence/{index}", message)
    if not stated["hit_evidence"]:
        yield finding("policy_diagnostic_ambiguous", "/diagnostics/hit_evidence", "nothing is named as proof of a hit")
    missing = [name for name in get_args(Qualifier) if name not in stated["qualifiers"]]
    if stated["enabled"] and missing:
        yield finding("policy_diagnostic_qualifiers", "/diagnostics/qualifiers", f"missing {', '.join(missing)}")


CHECKS = (mode, markers, keep_alive, diagnostics)
