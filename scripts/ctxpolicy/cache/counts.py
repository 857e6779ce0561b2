"""The cache's behaviour where a log has usage and times but no prompts."""

from ctxpolicy.cache.conversations import Conversation
from ctxpolicy.cache.markers import TTL_1H, TTL_5M
from ctxpolicy.cache.outcome import Outcome, falls_short, pause_text
from ctxpolicy.cache.prompt import lifetime_name
from ctxpolicy.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.usage import Tokens, Usage


def observe_counts(exchange: Exchange, usage: Usage, last: Conversation, facts: Facts) -> Outcome:
    first_call = usage.iterations[0].tokens if usage.iterations else usage.tokens
    uncached, read, write_5m, write_1h, _ = first_call
    cached, time = read + write_5m + write_1h, exchange.time
    outcome = Outcome(last.name)
    if last.requests:
        stated = exchange.shared_prefix_tokens
        expected = 0 if exchange.compacted else last.cached_tokens if stated is None else stated
        idle = outcome.idle = None if time is None or last.time is None else time - last.time
        same_model = exchange.model == last.model or facts.model_of(exchange).id == facts.model(last.model or "").id
        alive = idle is None or idle <= last.ttl
        outcome.predicted = Tokens(0, expected if alive and same_model else 0)
        outcome.shared_tokens = min(expected, cached + uncached)
        if exchange.compacted:
            outcome.cause = "compacted"
        elif read < expected and falls_short(read, expected):
            _explain(outcome, exchange, last, same_model, alive)
            outcome.lost_tokens = max(0, outcome.shared_tokens - read)
            if same_model and alive:
                outcome.shared_tokens = read
    elif not read:
        outcome.cause = "cold_start"
    if not cached and uncached:
        minimum = facts.model_of(exchange).cache_minimum or 0
        outcome.cause, outcome.detail = "below_minimum" if uncached < minimum else "no_breakpoint", None
    if exchange.params.get("thread"):
        _follow_thread(outcome, first_call, last)
    last.model, last.time, last.readable = exchange.model, time, exchange.readable_time
    last.cached_tokens = usage.context.prompt - usage.context.uncached if usage.iterations else cached
    if write_5m or write_1h:
        last.ttl = TTL_5M if write_5m else TTL_1H
    last.prompt_tokens = usage.context.prompt
    last.requests += 1
    return outcome


def _follow_thread(outcome: Outcome, tokens: Tokens, last: Conversation) -> None:
    """A thread only grows, so the whole of its last prompt is shared, cached or not."""
    outcome.shared_tokens = min(last.prompt_tokens, tokens.prompt)
    if outcome.cause == "no_breakpoint":
        outcome.lost_tokens = outcome.shared_tokens
    elif outcome.cause == "below_minimum" and last.prompt and not last.prompt.markers:
        outcome.cause = "no_breakpoint"


def _explain(outcome: Outcome, exchange: Exchange, last: Conversation, same_model: bool, alive: bool) -> None:
    if not same_model:
        outcome.cause, outcome.path = "model_changed", "/model"
        outcome.detail = f"The model changed from {last.model} to {exchange.model}."
        outcome.others = () if alive else ("ttl_expired",)
    elif not alive:
        outcome.cause = "ttl_expired"
        outcome.detail = f"Idle for {pause_text(outcome.idle or 0)}, with a lifetime of {lifetime_name(last.ttl)}."
    elif exchange.time is not None and last.readable is not None and exchange.time < last.readable:
        outcome.cause = "concurrent_write"
    else:
        outcome.cause = "prefix_changed" if exchange.shared_prefix_tokens is None or exchange.client else "unexplained"
