"""What responses say besides usage: why they stopped or failed, and the API's own cache diagnostics."""

import re
from collections import Counter

from ctxpolicy.analysis.audit.result import Diagnostics
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import as_text, dig
from ctxpolicy.core.packet import packet_json
from ctxpolicy.traffic.replies import is_too_long

# Each finding's code, and the count in `Audit.stops` that it adds to.
STOPS = {
    "reply_refused": "refusals",
    "reply_truncated": "truncations",
    "reply_overflowed": "overflow_stops",
    "request_rate_limited": "rate_limited",
    "spend_limit_reached": "rate_limited",
    "plan_limit_reached": "other_errors",
    "request_too_long": "too_long",
    "request_failed": "other_errors",
}
_LABEL = re.compile(r"[A-Za-z_]{1,60}")


def stop_finding(exchange: Exchange) -> Finding | None:
    if exchange.has_failed or dig(exchange.response, "error") is not None:
        return _failure(exchange)
    if exchange.stop_reason == "refusal":
        category = _label(dig(exchange.response, "stop_details", "category"))
        message = f"The model refused (category {category})." if category else "The model refused."
        return finding("reply_refused", "", message)._replace(variant=category)
    if exchange.stop_reason == "model_context_window_exceeded":
        return finding("reply_overflowed", "", "The reply stopped because the context window was full.")
    # A request that only warms the cache, or probes a key or a quota with one token, stops with `max_tokens` by design.
    output = exchange.usage.tokens.output if exchange.usage else None
    wants_no_reply = dig(exchange.params, "max_tokens") in (0, 1) or output in (0, 1)
    if exchange.stop_reason == "max_tokens" and not wants_no_reply:
        path = "/max_tokens" if exchange.request else ""
        return finding("reply_truncated", path, "The reply was cut off at max_tokens.")
    return None


def early_compaction_finding(reported: int, real: int) -> Finding:
    message = f"Claude Code compacted at a reported {reported:,} tokens, {reported / real:.1f} times the real {real:,}."
    return finding("compaction_early", "", message)


def _failure(exchange: Exchange) -> Finding:
    """The API's message may quote the prompt, so only its labels are passed on."""
    error = dig(exchange.response, "error") or exchange.response
    kind, code = _label(dig(error, "type")), _label(dig(error, "details", "error_code"))
    if code == "enforced_spend_limit_reached":
        return finding("spend_limit_reached", "", "The API answered 429: a spend limit is reached.")
    if kind == "plan_limit_reached":
        return finding("plan_limit_reached", "", "The plan's usage allowance is spent.")
    if exchange.status == 429 or kind == "rate_limit_error":
        return finding("request_rate_limited", "", "The API answered 429: a rate limit is reached.")
    if is_too_long(error):
        return finding("request_too_long", "", "The API rejected the prompt as too long for the window.")
    status = f"status-{exchange.status}" if (exchange.status or 0) >= 400 else ""
    labels = ", ".join(filter(None, (status, kind, code)))
    message = f"The request failed ({labels})." if labels else "The request failed; the log does not say why."
    return finding("request_failed", "", message)._replace(variant=labels)


def _label(value: object) -> str:
    return value if isinstance(value, str) and _LABEL.fullmatch(value) else ""


class DiagnosticStates:
    """A state says whether the request changed. Only usage says whether the cache was read, so both are counted."""

    def __init__(self) -> None:
        self._knowledge = packet_json("knowledge/audit.json")["diagnostics"]
        self.qualifiers: str = self._knowledge["qualifiers"]
        self._requests: Counter[str] = Counter()
        self._with_reads: Counter[str] = Counter()

    def count(self, exchange: Exchange) -> None:
        if state := self._state(exchange):
            self._requests[state] += 1
            self._with_reads[state] += bool(exchange.usage and exchange.usage.tokens.read)

    def result(self) -> tuple[Diagnostics, ...]:
        readings = self._knowledge["readings"]
        return tuple(
            Diagnostics(state, requests, self._with_reads[state], readings[state])
            for state, requests in self._requests.most_common()
        )

    def _state(self, exchange: Exchange) -> str | None:
        answer, asked = dig(exchange.response, "diagnostics"), dig(exchange.params, "diagnostics")
        if answer is None:
            if asked is None or exchange.usage is None:
                return None
            return "no_divergence" if dig(asked, "previous_message_id") else "first_turn"
        reason = dig(answer, "cache_miss_reason")
        if reason is None:
            return "pending"
        state = as_text(dig(reason, "type"))
        return state if state in self._knowledge["readings"] else "unknown"
