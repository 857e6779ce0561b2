"""What happened to a call of Claude Code's that failed, from the little that its logs say."""

import re

from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_text, dig
from ctxpolicy.wire.api_errors import kept_of, recognise_error

_NAMED_STATUS = {"rate_limit": 429, "authentication_failed": 401, "invalid_request": 400, "server_error": 500}
_STATED_STATUS = re.compile(r'"?(?:API Error:? \(?)?([45]\d\d)\b')
_RATE_LIMIT = re.compile(r"rate.limit|not your usage limit", re.IGNORECASE)
_PLAN_LIMIT = re.compile(
    r"quota|(?:usage|hour|session|weekly|opus|sonnet) limit|(?:hit|reached) your .{0,30}limit|out of (?:extra )?usage",
    re.IGNORECASE,
)
_TIMEOUT = re.compile(r"timed? ?out", re.IGNORECASE)
_CONNECTION = re.compile(r"connect|ECONN|ENOTFOUND|EPIPE|socket|fetch failed", re.IGNORECASE)
# Enough for the cause. What follows may quote the prompt.
_TEXT_SEARCHED = 500


def failure_of(status: int | None, error: object, text: str) -> tuple[int | None, JsonObject]:
    """The status, if any is known, and a response as the API words its errors. It holds none of the log's text."""
    text = f"{text} {as_text(dig(error, 'message'))} {as_text(dig(error, 'cause', 'code'))}".strip()[:_TEXT_SEARCHED]
    stated = _STATED_STATUS.match(text)
    status = status or as_count(dig(error, "status")) or (int(stated[1]) if stated else None)
    if "prompt is too long" in text.lower():
        return 400, {"error": {"message": "prompt is too long"}}
    if status is None and _TIMEOUT.search(text):
        return None, {"error": {"type": "timeout"}}
    if status is None and _CONNECTION.search(text):
        return None, {"error": {"type": "connection_error"}}
    status = status or _NAMED_STATUS.get(as_text(error))
    if "enforced_spend_limit_reached" in text:
        return status, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}
    # A cloud's quota is one of requests a minute, and comes with the status in its text.
    if status in (None, 429) and not stated and _PLAN_LIMIT.search(text) and not _RATE_LIMIT.search(text):
        return status, {"error": {"type": "plan_limit_reached"}}
    name = "" if status or error == "unknown" else as_text(error)
    return status, {"error": {"type": name} | kept_of(recognise_error(text))}
