"""Names the cause of a miss that usage shows, from what the client's log says of the request."""

from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.clues import LIFETIME_PATH, Clues, Difference, Event

_LIKELY_CAUSES = {
    Event.EFFORT: Cause.PARAMS_CHANGED,
    Event.SPEED: Cause.PARAMS_CHANGED,
    Event.TOOL_LIST: Cause.TOOLS_CHANGED,
    Event.MICRO_COMPACTION: Cause.MESSAGES_CHANGED,
}
# What can cause a miss between two requests that are alike. The API decides at which speed it serves one.
_OUTSIDE_THE_REQUEST = (Event.SPEED, Event.RETRY)
_ONLY_APPENDED = (
    "The recorded request kept all that the one before it had cached, so no change in it explains the miss."
)
_UNKNOWN = "Less was read than the previous request cached. The cause is unknown: no event is logged just before it."
_OWN_CALL = "A call that the client made for itself read less than was cached. The cause is unknown."
_UNMARKED = "The recorded requests carry no marker: caching is turned off."
_IGNORED = "The recorded request has a marker, and usage shows no read and no write."


def explain_miss(outcome: Outcome, clues: Clues, excerpts: bool) -> None:
    """`outcome` has the cause that usage and times alone suggest. As in a trace, a change outranks an expiry."""
    if clues.differences and clues.differences[0].path == LIFETIME_PATH and outcome.cause == Cause.TTL_EXPIRED:
        # The entry was gone, whatever lifetime is asked for now.
        return
    if clues.differences and outcome.cause != Cause.MODEL_CHANGED:
        _name_difference(outcome, clues.differences[0], excerpts)
        outcome.is_rewind = clues.is_rewind
    if clues.differences:
        causes = dict.fromkeys((*(each.cause for each in clues.differences), *outcome.others))
        outcome.others = tuple(cause for cause in causes if cause != outcome.cause)
    elif outcome.cause != Cause.PREFIX_CHANGED:
        return
    elif clues.differences is not None:
        outcome.cause, outcome.detail = Cause.UNEXPLAINED, _ONLY_APPENDED
        if unrecorded := [(event, words) for event, words in clues.events if event in _OUTSIDE_THE_REQUEST]:
            outcome.event, words = unrecorded[0]
            outcome.cause = _LIKELY_CAUSES.get(outcome.event, Cause.UNEXPLAINED)
            outcome.detail = f"The recorded prompt did not change. Likely cause: {words} just before the miss."
    elif clues.events:
        (outcome.event, first), *rest = clues.events
        outcome.cause = _LIKELY_CAUSES.get(outcome.event, Cause.PREFIX_CHANGED)
        also = f" Also, {' and '.join(words for _, words in rest)}." if rest else ""
        outcome.detail = f"Likely cause: {first} just before the miss.{also}"
    else:
        outcome.detail = _OWN_CALL if clues.is_own_call else _UNKNOWN


def explain_no_caching(outcome: Outcome, clues: Clues) -> None:
    """For a request that neither read nor wrote."""
    if outcome.cause == Cause.NO_MARKER and clues.is_marked is not None:
        outcome.cause, outcome.detail = (Cause.UNEXPLAINED, _IGNORED) if clues.is_marked else (outcome.cause, _UNMARKED)


def _name_difference(outcome: Outcome, first: Difference, excerpts: bool) -> None:
    if outcome.cause != Cause.PREFIX_CHANGED:
        outcome.others = (outcome.cause,)
    outcome.cause, outcome.path, outcome.change, outcome.detail = first.cause, first.path, first.kind, first.detail
    outcome.excerpt = first.excerpt if excerpts else None
