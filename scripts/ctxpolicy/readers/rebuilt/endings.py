"""How a call ended, in the words of frameworks and tracers."""

import re

_STOP_REASONS = {
    "stop": "end_turn",
    "length": "max_tokens",
    **dict.fromkeys(("tool_call", "tool_calls", "tool-calls"), "tool_use"),
    **dict.fromkeys(("content_filter", "content-filter"), "refusal"),
}
# The SDKs open an error's text with its status, and a logger may put the error's class or other words before that.
_STATUS = re.compile(r"(?:^(?:[\w.]+[:(] ?['\"]?)?|Error code: |status_code: )([45]\d\d)\b")


def stop_reason_of(stated: str) -> str:
    return _STOP_REASONS.get(stated, stated)


def status_in(error: str) -> int | None:
    found = _STATUS.search(error)
    return int(found[1]) if found else None
