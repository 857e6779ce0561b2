"""Takes back whatever a verdict claims beyond what its log holds."""

from typing import NamedTuple

from ctxpolicy.cache.outcome import Outcome, falls_short, idle_text
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.coverage import STATIC, Unseen
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import Tokens
from ctxpolicy.request.markers import TTL_1H, TTL_5M
from ctxpolicy.traffic.conversations import Conversation

_NO_MISS = (Cause.NONE, Cause.COLD_START)
# Causes that are named because nothing in the prompt changed, which only a whole prompt can show.
_BY_ELIMINATION = (Cause.UNEXPLAINED, Cause.LOOKBACK_EXCEEDED)
_NO_VISIBLE_CHANGE = "Nothing changed in the part of the request that this log holds."
_STOPS_SHORT = "Usage shows that the cache stops short of what is sent again. The log does not show the markers."


class Before(NamedTuple):
    """A conversation as it stood before the request."""

    requests: int
    cached_tokens: int
    ttl: int

    @classmethod
    def of(cls, last: Conversation) -> "Before":
        return cls(last.requests, last.cached_tokens, last.ttl)


def within_coverage(outcome: Outcome, exchange: Exchange, before: Before, last: Conversation) -> Outcome:
    """`last` already holds this request, and is corrected by its usage."""
    if exchange.has_failed:
        return outcome
    recorded = exchange.first_call
    if exchange.lacks(Unseen.CACHE_COUNTS):
        return _unjudged(outcome, exchange)
    if recorded is None:
        # A prediction alone is worth nothing without the markers and the whole prompt.
        return _unjudged(outcome, exchange) if outcome.prompt and exchange.lacks(Unseen.MARKERS | STATIC) else outcome
    if outcome.prompt:
        _heed_prompt_gaps(outcome, exchange, recorded, before, last)
    if exchange.lacks(Unseen.LIFETIMES) and (outcome.prompt is None or exchange.lacks(Unseen.MARKERS)):
        _heed_unknown_lifetime(outcome, recorded, before, last)
    return outcome


def _unjudged(outcome: Outcome, exchange: Exchange) -> Outcome:
    return Outcome(
        outcome.conversation,
        predicted=outcome.predicted,
        idle=outcome.idle,
        findings=outcome.findings,
        prompt=outcome.prompt,
        turn=outcome.turn,
        unknown="no_usage" if exchange.usage is None else "partial_log",
    )


def _heed_prompt_gaps(
    outcome: Outcome, exchange: Exchange, recorded: Tokens, before: Before, last: Conversation
) -> None:
    cached = recorded.read + recorded.written
    if exchange.lacks(Unseen.MARKERS):
        last.cached_tokens = cached
        if cached:
            _without_blaming_markers(outcome)
        if cached and not recorded.written:
            last.ttl = before.ttl
    if exchange.lacks(STATIC):
        _heed_hidden_start(outcome, recorded, before)
    elif exchange.lacks(Unseen.BODY) and outcome.cause == Cause.UNEXPLAINED and not outcome.stops_short:
        # A rebuilt request may lack a setting that changed.
        _blame_nothing(outcome)


def _without_blaming_markers(outcome: Outcome) -> None:
    outcome.lost_tokens -= outcome.unmarked_tokens
    outcome.unmarked_tokens = 0
    outcome.others = tuple(cause for cause in outcome.others if cause != Cause.NO_MARKER)
    if outcome.is_unsplit:
        # A rebuilt prompt may have joined blocks that were sent apart.
        outcome.lost_tokens, outcome.unknown, outcome.is_unsplit = 0, "partial_log", False
        outcome.cause, outcome.path, outcome.detail, outcome.ends_differ = Cause.NONE, None, None, False
    elif outcome.cause == Cause.NO_MARKER or outcome.ends_differ:
        outcome.cause, outcome.detail, outcome.change = Cause.UNEXPLAINED, _STOPS_SHORT, None
        outcome.ends_differ, outcome.stops_short = False, True


def _heed_hidden_start(outcome: Outcome, recorded: Tokens, before: Before) -> None:
    expected = min(before.cached_tokens, recorded.prompt)
    if not before.requests:
        may_have_missed = outcome.lost_tokens or (outcome.compared and not recorded.read)
        if may_have_missed and outcome.cause != Cause.SYSTEM_CHANGED:
            # What it seems to share with another conversation may follow other tools or another system prompt.
            outcome.cause = Cause.NONE if recorded.read or not recorded.written else Cause.COLD_START
            outcome.lost_tokens, outcome.path, outcome.detail, outcome.unknown = 0, None, None, "partial_log"
            outcome.unmarked_tokens, outcome.change, outcome.excerpt, outcome.others = 0, None, None, ()
    elif outcome.cause in _BY_ELIMINATION and not outcome.stops_short:
        _blame_nothing(outcome)
        outcome.shared_tokens = recorded.read
    elif outcome.change and outcome.lost_tokens and not recorded.read and outcome.cause != Cause.MODEL_CHANGED:
        outcome.detail = f"{outcome.detail} What the log leaves out of the prompt may have changed too."
    elif recorded.written and falls_short(recorded.read, expected) and _names_no_cause(outcome):
        # The entry that was missed ends in the hidden part, so only the counts show it.
        outcome.lost_tokens, outcome.path = expected - recorded.read, None
        if outcome.idle is not None and outcome.idle > before.ttl:
            outcome.cause, outcome.detail = Cause.TTL_EXPIRED, idle_text(outcome.idle, before.ttl)
        else:
            _blame_nothing(outcome)
            outcome.shared_tokens = recorded.read


def _names_no_cause(outcome: Outcome) -> bool:
    return outcome.cause in _NO_MISS or outcome.stops_short


def _heed_unknown_lifetime(outcome: Outcome, recorded: Tokens, before: Before, last: Conversation) -> None:
    """A whole hit after more than five minutes shows that the conversation caches for an hour."""
    is_pause = outcome.idle is not None and TTL_5M < outcome.idle <= TTL_1H
    if before.ttl == TTL_1H or (is_pause and recorded.read and not falls_short(recorded.read, before.cached_tokens)):
        last.ttl = TTL_1H
    if outcome.cause == Cause.TTL_EXPIRED and is_pause:
        if before.ttl == TTL_1H:
            _blame_nothing(outcome)
        else:
            outcome.detail = f"{outcome.detail or ''} That lifetime is assumed: the log does not show it.".lstrip()


def _blame_nothing(outcome: Outcome) -> None:
    outcome.cause, outcome.path, outcome.detail = Cause.PREFIX_CHANGED, None, _NO_VISIBLE_CHANGE
