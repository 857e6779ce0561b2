"""What responses say besides usage: why they stopped or failed, and the API's own cache diagnostics."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ctxpolicy.analysis.audit.result import Diagnostics, Group
from ctxpolicy.core.credentials import quotable
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, catalogue, finding
from ctxpolicy.core.jsonvalue import as_text, dig
from ctxpolicy.core.packet import packet_json
from ctxpolicy.traffic.replies import is_too_long
from ctxpolicy.wire.api_errors import code_of_status, recognise_response, same_fault

# Each finding's code, and the count in `Audit.stops` that it adds to.
STOPS = {
    "reply_refused": "refusals",
    "reply_truncated": "truncations",
    "reply_overflowed": "overflow_stops",
    "request_rate_limited": "rate_limited",
    "cloud_quota_reached": "rate_limited",
    "spend_limit_reached": "rate_limited",
    "plan_limit_reached": "other_errors",
    "request_too_long": "too_long",
    "request_failed": "other_errors",
}
_USUAL_MESSAGES = {
    "spend_limit_reached": "The API answered that a spend limit is reached.",
    "plan_limit_reached": "The plan's usage allowance is spent.",
    "request_rate_limited": "The API answered 429: a rate limit is reached.",
    "request_too_long": "The API rejected the prompt as too long for the window.",
}
# A type that our readers give, and that is too common a word to look for in pasted text.
_OWN_KINDS = {"timeout": "request_timed_out"}
_MESSAGE_SHOWN = 400
_LABEL = re.compile(r"[A-Za-z_]{1,60}")


def stop_finding(exchange: Exchange) -> Finding | None:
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


def has_error(exchange: Exchange) -> bool:
    return exchange.has_failed or dig(exchange.response, "error") is not None


def failure_finding(exchange: Exchange, found: Sequence[Finding], excerpts: bool) -> tuple[str, Finding | None]:
    """The count that a failure adds to, and its finding unless the rules have `found` that fault already.

    The API's message may quote the prompt, so without `excerpts` only its labels are passed on.
    """
    body = dig(exchange.response, "error") or exchange.response
    kind, detail = _label(dig(body, "type")), _label(dig(body, "details", "error_code"))
    error = recognise_response(exchange.response)
    code = error.code or code_of_status(exchange.status) or _OWN_KINDS.get(kind, "request_failed")
    if detail == "enforced_spend_limit_reached":
        code = "spend_limit_reached"
    elif is_too_long(body):
        code = "request_too_long"
    count = STOPS.get(code, "other_errors")
    says_no_more = code == "request_failed" and exchange.status == 400 and not dig(body, "message")
    if same_fault(error._replace(code=None if code == "request_failed" else code), found) or (
        says_no_more and any(each.severity == "error" for each in found)
    ):
        return count, None
    status = f"status-{exchange.status}" if (exchange.status or 0) >= 400 else ""
    labels = ", ".join(filter(None, (status, kind, detail)))
    message = f"The request failed ({labels})." if labels else "The request failed."
    if code != "request_failed":
        message = _USUAL_MESSAGES.get(code) or f"{message} {catalogue()[code].reason}"
    elif not labels:
        message = "The request failed; the log does not say why."
    if excerpts and error.message and (dig(body, "message") or isinstance(body, str)):
        message += f" The API said: {quotable(error.message, 0, _MESSAGE_SHOWN)}"
    # It stays a warning whatever the code: an error is a prediction of the rules, and fails a gate.
    told = finding(code, error.path, message, severity="warning")
    return count, told._replace(variant=labels if code == "request_failed" else None)


def with_own_remedy(group: Group) -> Group:
    """A key, a quota or an outage is put right in the same way whichever client met it."""
    entry = catalogue()[group.code]
    return replace(group, remedy=entry.remedy, source=entry.source) if entry.family == "failures" else group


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
