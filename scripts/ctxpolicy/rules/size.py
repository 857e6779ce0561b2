"""The body's bytes and the prompt's tokens against their limits."""

import json
import marshal

from ctxpolicy.core.findings import finding
from ctxpolicy.core.jsonvalue import as_count
from ctxpolicy.rules.subject import Findings, Subject, certainty
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.tokens.text import has_exact_tier

# No text has more tokens than bytes, and few have half as many.
_BYTES_A_TOKEN = 1.5


def limits(subject: Subject) -> Findings:
    if subject.exchange.usage:
        return
    # A measure close to the JSON's size at a fraction of the cost, to spare most requests the real ones.
    rough_bytes = len(marshal.dumps(subject.request))
    limit, window = subject.platform.get("max_body_bytes"), subject.model.window
    if limit and rough_bytes > limit // 2:
        body = json.dumps(subject.request, ensure_ascii=False, separators=(",", ":"), default=str)
        if (size := len(body.encode(errors="replace"))) > limit:
            yield finding("request_too_large", "", f"{size:,} bytes; {subject.platform.get('name')} takes {limit:,}.")
    reserve = as_count(subject.get("max_tokens"))
    if window and rough_bytes / _BYTES_A_TOKEN + reserve > window and subject.exchange.endpoint != "count_tokens":
        yield from _overflow(subject, window, reserve)


def _overflow(subject: Subject, window: int, reserve: int) -> Findings:
    model = subject.model
    count = subject.counter_of("quick").sized(subject.exchange, model).count()
    counted = reserve if model.get("soft_overflow") is False else 0
    if count.low + counted <= window < (count.high or count.tokens) + counted and has_exact_tier():
        count = subject.counter_of("auto").sized(subject.exchange, model).count()
        if count.tier == "quick":
            # A counter that served earlier requests may have spent its allowance of exact counting on them.
            count = TokenCounter().count(subject.request, model, subject.exchange.betas)
    size = f"About {count.tokens:,} tokens"
    if count.low + counted > window and not subject.get("context_management"):
        reply = f" and {counted:,} for the reply" if counted else ""
        message = f"{size}{reply}; the window of {model.id} is {window:,}."
        yield finding("prompt_too_long", "/messages", message, severity=certainty(model, "window"))
    elif count.tokens + reserve > window and reserve <= (model.max_output or reserve):
        message = f"{size} and `max_tokens` of {reserve:,} may not fit the window of {window:,}."
        yield finding("window_may_overflow", "/messages", message)


RULES = (limits,)
