"""Calls that do not think today, and would by default on the new model."""

import re
from functools import cache

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.facts import Facts
from ctxpolicy.migrate.calls import Call

# The least budget that the API ever took for thinking.
_ROOM_TO_THINK = 1024
_FIRST_BLOCK = re.compile(r"""\bcontent["']?\]?[?!.]{0,2}(?:\[0\]|at\(0\))|\[\w+\] ?= ?[\w.]{1,80}\.content\b""")


class DefaultThinking:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._reads_first_block = cache(lambda file: bool(_FIRST_BLOCK.search(file.text)))

    def turns_on(self, call: Call, after: Exchange) -> bool:
        if not call.model or call.exchange.endpoint == "count_tokens" or call.exchange.params.get("thinking"):
            return False
        old, new = (self._facts.model_of(side).get("thinking_default") for side in (call.exchange, after))
        return old in (None, "disabled") and new not in (None, "disabled")

    def warning(self, call: Call) -> Finding:
        harm = self.harm(call)
        message = "This call sets no `thinking`, and the new model thinks by default"
        return finding("thinking_turned_on", "", f"{message}; {harm}." if harm else f"{message}.")

    def harm(self, call: Call) -> str:
        """Empty if the source shows none."""
        limit = call.exchange.params.get("max_tokens")
        if self._reads_first_block(call.file):
            return "its file reads the first content block, which may then be thinking"
        if isinstance(limit, int) and limit < _ROOM_TO_THINK:
            return f"thinking may use up its `max_tokens` of {limit}"
        return ""
