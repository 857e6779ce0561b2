"""The remedy that this user can apply. Someone who runs Claude Code has settings and habits, and no request code."""

from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import catalogue
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import packet_json
from ctxpolicy.request.markers import TTL_1H

_OWN_CODE = "own-code"


def _advice(client: str | None) -> JsonObject:
    by_client = packet_json("knowledge/audit.json")["advice"]
    advice: JsonObject = by_client.get(client) or by_client[_OWN_CODE]
    return advice


def remedy_for(code: str, situation: str, client: str | None) -> tuple[str, str]:
    """The remedy and its source: the client's own for this situation or this code, or else the catalogue's."""
    advice = _advice(client)
    stated = advice["findings"].get(f"{code}:{situation}") or advice["findings"].get(code)
    usual = catalogue()[code]
    if not stated and usual.severity != "gap":
        stated = advice.get("otherwise")
    return (stated["remedy"], stated["source"]) if stated else (usual.remedy, usual.source)


def situation_of(exchange: Exchange, outcome: Outcome) -> str:
    """What tells misses of one cause apart, where they need different remedies."""
    if outcome.cause == Cause.NO_MARKER and outcome.change:
        return "changing"
    if outcome.is_unsplit:
        return "unsplit_block"
    if outcome.ends_differ:
        return "unmarked_start"
    if outcome.cause != Cause.TTL_EXPIRED:
        return ""
    if outcome.idle is not None and outcome.idle > TTL_1H:
        return "over_an_hour"
    return "subagent" if exchange.client and "/" in outcome.conversation else ""


def pressure_remedy(kind: str, client: str | None) -> str:
    remedy: str = _advice(client)["pressure"][kind]
    return remedy
