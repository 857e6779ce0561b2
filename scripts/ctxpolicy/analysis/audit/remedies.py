"""The remedy that this user can apply. Someone who runs Claude Code has settings and habits, and no request code."""

from enum import StrEnum, auto

from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.core.causes import Cause, ChangeKind
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, catalogue
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import packet_json
from ctxpolicy.request.markers import TTL_1H

_OWN_CODE = "own-code"
_OF_CONTENT = (Cause.TOOLS_CHANGED, Cause.SYSTEM_CHANGED, Cause.MESSAGES_CHANGED)
_ABOUT_HEADERS = ("beta_outdated", "beta_unknown", "beta_missing", "api_version_refused")


class Circumstance(StrEnum):
    """What tells misses of one cause apart, where they need different remedies. `knowledge/audit.json` names each."""

    # No marker is sent, and the prompt changes before any that could be.
    CHANGING = auto()
    # What repeats is the start of a block, where no marker can stand.
    UNSPLIT_BLOCK = auto()
    # The requests share a start and end differently, and no marker stands between the two.
    UNMARKED_START = auto()
    # Usage shows that the cache ends early, in a log that dropped the markers.
    STOPS_SHORT = auto()
    # The pause was longer than any cache lifetime.
    OVER_AN_HOUR = auto()
    # The entry that expired was a subagent's, whose lifetime has a setting of its own.
    SUBAGENT = auto()
    # A change cost part of the loss, and the rest had no marker besides.
    BESIDE_CHANGE = auto()
    # A timestamp, an id or a number differs.
    VOLATILE_LINE = auto()
    # The same tools, blocks or words come in another order.
    SHUFFLED = auto()
    # The content is equal as JSON, or but for its spacing.
    KEY_ORDER = auto()
    WHITESPACE = auto()
    # Text or blocks went, or came.
    CUT = auto()
    ADDED = auto()
    # Tools went or came. A server that drops out and returns does both, and is one fault.
    TOOL_SET = auto()
    # The system prompt holds text that is fetched for each request.
    PASSAGES = auto()
    # Earlier thinking is not sent back, or no longer kept.
    THINKING_DROPPED = auto()
    # The setting that changed.
    THINKING = auto()
    EFFORT = auto()
    OUTPUT_FORMAT = auto()
    TOOL_CHOICE = auto()
    SPEED = auto()
    LIFETIME = auto()
    IMAGES = auto()
    CITATIONS = auto()
    # The oldest turns are dropped as new ones come.
    SLIDING_WINDOW = auto()
    # A guard began or ended a repair with this request.
    BY_GUARD = auto()
    # The first message changed, where a client puts the project's instructions.
    OPENING = auto()
    # The conversation went back to a turn whose entry was gone.
    REWIND = auto()
    # Either the tools or the system prompt changed.
    TOOLS_OR_SYSTEM = auto()
    # The cause is only likely: one for each `Event`, which came just before the miss.
    AFTER_EFFORT = auto()
    AFTER_SPEED = auto()
    AFTER_VERSION = auto()
    AFTER_TOOL_LIST = auto()
    AFTER_MICRO_COMPACTION = auto()
    AFTER_PERMISSION_MODE = auto()
    AFTER_RESUME = auto()
    AFTER_RETRY = auto()


# In the tools, the system prompt and the messages alike. The finding's code says which of them it is.
_BY_CHANGE: dict[ChangeKind | None, Circumstance] = {
    ChangeKind.TIMESTAMP: Circumstance.VOLATILE_LINE,
    ChangeKind.ID: Circumstance.VOLATILE_LINE,
    ChangeKind.NUMBER: Circumstance.VOLATILE_LINE,
    ChangeKind.REORDERING: Circumstance.SHUFFLED,
    ChangeKind.KEY_ORDER: Circumstance.KEY_ORDER,
    ChangeKind.WHITESPACE: Circumstance.WHITESPACE,
    ChangeKind.TRUNCATION: Circumstance.CUT,
    ChangeKind.INSERTION: Circumstance.ADDED,
    ChangeKind.PASSAGE: Circumstance.PASSAGES,
    ChangeKind.THINKING_DROPPED: Circumstance.THINKING_DROPPED,
    ChangeKind.SLIDING_WINDOW: Circumstance.SLIDING_WINDOW,
}
# By how the setting's path begins.
_BY_SETTING = {
    "/thinking": Circumstance.THINKING,
    "/output_config/effort": Circumstance.EFFORT,
    "/output_config/format": Circumstance.OUTPUT_FORMAT,
    "/tool_choice": Circumstance.TOOL_CHOICE,
    "/speed": Circumstance.SPEED,
    "/cache_control": Circumstance.LIFETIME,
    "/messages/": Circumstance.IMAGES,
    "/messages": Circumstance.CITATIONS,
}


def _advice(client: str | None) -> JsonObject:
    by_client = packet_json("knowledge/audit.json")["advice"]
    advice: JsonObject = by_client.get(client) or by_client[_OWN_CODE]
    return advice


def remedy_for(code: str, circumstance: Circumstance | None, client: str | None) -> tuple[str, str]:
    """The remedy and its source: the client's own for this circumstance or this code, or else the catalogue's."""
    advice = _advice(client)
    stated = advice["findings"].get(f"{code}:{circumstance}") or advice["findings"].get(code)
    usual = catalogue()[code]
    if not stated and usual.severity != "gap":
        stated = advice.get("otherwise")
    return (stated["remedy"], stated["source"]) if stated else (usual.remedy, usual.source)


def circumstance_of(exchange: Exchange, outcome: Outcome) -> Circumstance | None:
    if outcome.by_guard:
        return Circumstance.BY_GUARD
    if exchange.clues and (shown := _shown_by_clues(outcome)):
        return shown
    if outcome.cause == Cause.NO_MARKER and outcome.change:
        return Circumstance.CHANGING
    if outcome.stops_short and outcome.cause == Cause.UNEXPLAINED:
        return Circumstance.STOPS_SHORT
    if outcome.is_unsplit:
        return Circumstance.UNSPLIT_BLOCK
    if outcome.ends_differ:
        return Circumstance.UNMARKED_START
    if outcome.cause != Cause.TTL_EXPIRED:
        return _kind_of_change(outcome)
    if outcome.idle is not None and outcome.idle > TTL_1H:
        return Circumstance.OVER_AN_HOUR
    return Circumstance.SUBAGENT if exchange.by_subagent else None


def _kind_of_change(outcome: Outcome) -> Circumstance | None:
    if outcome.cause == Cause.PARAMS_CHANGED:
        path = outcome.path or ""
        if path and outcome.change is None:
            return Circumstance.LIFETIME
        return next((each for start, each in _BY_SETTING.items() if path.startswith(start)), None)
    if outcome.cause == Cause.TOOLS_CHANGED and outcome.change in (ChangeKind.TRUNCATION, ChangeKind.INSERTION):
        return Circumstance.TOOL_SET
    if outcome.cause == Cause.NO_MARKER and any(cause in _OF_CONTENT for cause in outcome.others):
        return Circumstance.BESIDE_CHANGE
    return _BY_CHANGE.get(outcome.change) if outcome.cause in _OF_CONTENT else None


def is_users_concern(found: Finding, client: str | None) -> bool:
    """A client chooses its own headers. Its user need hear of them only when they make a request fail."""
    return not client or found.severity == "error" or found.code not in _ABOUT_HEADERS


def _shown_by_clues(outcome: Outcome) -> Circumstance | None:
    if outcome.event:
        return Circumstance(f"after_{outcome.event}")
    if outcome.cause == Cause.PREFIX_CHANGED and outcome.change:
        return Circumstance.TOOLS_OR_SYSTEM
    if outcome.cause != Cause.MESSAGES_CHANGED:
        return None
    if f"{outcome.path}/".startswith("/messages/0/"):
        return Circumstance.OPENING
    return Circumstance.REWIND if outcome.is_rewind else None


def pressure_remedy(kind: str, client: str | None) -> str:
    remedy: str = _advice(client)["pressure"][kind]
    return remedy
