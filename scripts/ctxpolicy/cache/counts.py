"""The cache's behaviour where a log has usage and times but no prompts."""

from ctxpolicy.cache.clues import explain_miss, explain_no_caching
from ctxpolicy.cache.outcome import SLACK_TOKENS, Outcome, falls_short, idle_text
from ctxpolicy.core.causes import Cause, ChangeKind
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts import Facts
from ctxpolicy.request.markers import TTL_1H, TTL_5M
from ctxpolicy.traffic.conversations import Conversation

_NOT_KEPT = (Cause.PREFIX_CHANGED, Cause.UNEXPLAINED, Cause.CONCURRENT_WRITE)


def observe_counts(exchange: Exchange, usage: Usage, last: Conversation, facts: Facts, excerpts: bool) -> Outcome:
    first_call = usage.iterations[0].tokens if usage.iterations else usage.tokens
    uncached, read, write_5m, write_1h, _ = first_call
    cached = read + write_5m + write_1h
    outcome = Outcome(last.name)
    if not cached and uncached:
        outcome.cause = _why_nothing_is_cached(exchange, uncached, last, facts)
    elif not read and not last.requests:
        outcome.cause = Cause.COLD_START
    if last.requests:
        _follow(outcome, exchange, first_call, last, facts, excerpts)
    elif exchange.conversation is None:
        outcome.unknown = "no_history"
    if not cached and exchange.clues:
        explain_no_caching(outcome, exchange.clues)
    last.model, last.time, last.readable = exchange.model, exchange.time, exchange.readable_time
    last.cached_tokens = usage.context.prompt - usage.context.uncached if usage.iterations else cached
    if write_5m or write_1h:
        last.ttl = TTL_5M if write_5m else TTL_1H
    last.prompt_tokens = usage.context.prompt
    last.requests += 1
    return outcome


def _why_nothing_is_cached(exchange: Exchange, prompt_tokens: int, last: Conversation, facts: Facts) -> Cause:
    is_unmarked_thread = exchange.params.get("thread") and last.prompt and not last.prompt.markers
    is_short = prompt_tokens < (facts.model_of(exchange).cache_minimum or 0)
    return Cause.BELOW_MINIMUM if is_short and not is_unmarked_thread else Cause.NO_MARKER


def _follow(
    outcome: Outcome, exchange: Exchange, tokens: Tokens, last: Conversation, facts: Facts, excerpts: bool
) -> None:
    """Compare a request with the one before it in its conversation."""
    read, prompt, stated = tokens.read, tokens.prompt, exchange.shared_prefix_tokens
    idle = outcome.idle = None if exchange.time is None or last.time is None else exchange.time - last.time
    outcome.compared = True
    if exchange.compacted:
        outcome.predicted = Tokens()
        outcome.cause = Cause.COMPACTED if outcome.cause == Cause.NONE else outcome.cause
        return
    same_model = exchange.model == last.model or facts.model_of(exchange).id == facts.model(last.model or "").id
    alive = idle is None or idle <= last.ttl
    expected = last.cached_tokens if stated is None else _cached_part(stated, exchange, last, facts)
    outcome.predicted = Tokens(0, expected if alive and same_model else 0)
    outcome.shared_tokens = min(expected, prompt)
    uses_cache = prompt > tokens.uncached
    if uses_cache and read < expected and falls_short(read, expected):
        _explain(outcome, exchange, last, same_model, alive)
        outcome.lost_tokens = max(0, outcome.shared_tokens - read)
        if exchange.clues:
            explain_miss(outcome, exchange.clues, excerpts)
    # In nearly every request of a well-cached log, the previous one left nothing unmarked.
    if stated is not None or not uses_cache or last.prompt_tokens - expected > SLACK_TOKENS:
        repeated = _repeated(exchange, tokens, last)
        if repeated is None:
            outcome.unknown = "history_unclear"
        else:
            outcome.shared_tokens = repeated
            if same_model and alive:
                _add_unmarked(outcome, exchange, tokens, last, facts)
    # A longer lifetime would not have kept what changed.
    if not same_model or outcome.change or outcome.event or (alive and outcome.cause in _NOT_KEPT):
        outcome.shared_tokens = read


def _cached_part(shared: int, exchange: Exchange, last: Conversation, facts: Facts) -> int:
    """How much of a stated shared prefix the cache held. After a rewind, a client's reader states just that."""
    if exchange.client:
        return shared
    if shared < last.cached_tokens and shared < (facts.model_of(exchange).cache_minimum or 0):
        return 0
    return min(shared, last.cached_tokens)


def _repeated(exchange: Exchange, tokens: Tokens, last: Conversation) -> int | None:
    """The tokens in common with the previous prompt, marked or not. None where the counts do not tell."""
    prompt, cached = tokens.prompt, tokens.prompt - tokens.uncached
    if exchange.shared_prefix_tokens is not None:
        return min(exchange.shared_prefix_tokens, prompt)
    if exchange.params.get("thread"):
        # A thread only grows.
        return min(last.prompt_tokens, prompt)
    was_cached = last.cached_tokens > 0
    if cached and was_cached and not falls_short(last.cached_tokens, last.prompt_tokens):
        return min(last.cached_tokens, prompt)
    if was_cached and falls_short(last.cached_tokens, cached):
        # The marker moves with the history. What follows it may repeat, or be new each time, as a client's notes are.
        return last.cached_tokens if exchange.client else None
    # A prompt that grew is taken to hold the one before it.
    has_grown = prompt > last.prompt_tokens or (prompt == last.prompt_tokens and exchange.client)
    return last.prompt_tokens if has_grown else None


def _add_unmarked(outcome: Outcome, exchange: Exchange, tokens: Tokens, last: Conversation, facts: Facts) -> None:
    repeated, counted = outcome.shared_tokens, tokens.read + outcome.lost_tokens
    if not falls_short(counted, repeated):
        return
    cached, minimum = tokens.prompt - tokens.uncached, facts.model_of(exchange).cache_minimum
    is_stated = exchange.shared_prefix_tokens is not None or bool(exchange.params.get("thread"))
    holds_reply = is_stated and last.prompt_tokens <= repeated < tokens.prompt
    if last.is_pending_at(exchange.time) and not holds_reply:
        # Counts alone do not tell a quick turn from a request sent alongside.
        outcome.unknown = None if is_stated else "history_unclear"
    elif minimum is None and not cached:
        outcome.unknown = "no_minimum"
    elif repeated >= (minimum or 0):
        shown = "Usage shows that the cache stops short of" if cached else "Usage shows no cache read or write for"
        basis = "" if is_stated or exchange.client else " A prompt that grew is taken to repeat the one before it."
        outcome.lose_unmarked(repeated - counted, f"{shown} a history that is sent again.{basis}")


def _explain(outcome: Outcome, exchange: Exchange, last: Conversation, same_model: bool, alive: bool) -> None:
    if not same_model:
        outcome.cause, outcome.path = Cause.MODEL_CHANGED, "/model"
        outcome.detail = f"The model changed from {last.model} to {exchange.model}."
        outcome.others = () if alive else (Cause.TTL_EXPIRED,)
    elif not alive:
        outcome.cause = Cause.TTL_EXPIRED
        outcome.detail = idle_text(outcome.idle or 0, last.ttl)
    elif last.is_pending_at(exchange.time):
        outcome.cause = Cause.CONCURRENT_WRITE
    elif (seen := exchange.seen_change) and seen.kind is ChangeKind.SETTING:
        outcome.cause, outcome.path = Cause.PARAMS_CHANGED, seen.path
        outcome.detail = "The log shows that this setting changed just before the miss."
    else:
        outcome.cause = (
            Cause.PREFIX_CHANGED if exchange.shared_prefix_tokens is None or exchange.client else Cause.UNEXPLAINED
        )
