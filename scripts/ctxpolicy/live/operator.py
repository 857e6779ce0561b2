"""Operator messages in a legal place, and the orchestration mode built on them."""

from collections.abc import Sequence
from typing import Any

from ctxpolicy import rules
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import facts_for
from ctxpolicy.live.errors import RequestBlocked
from ctxpolicy.wire.arguments import as_body

_PLACEMENT_FAULTS = ("system_message_misplaced", "system_message_invalid", "tool_call_unanswered", "content_empty")
# Enough to hold the last turn, which alone decides where a message may go.
_MESSAGES_CHECKED = 16


def with_operator_message(messages: Sequence[Any], text: str) -> list[Any]:
    """A new list that ends with a system message. Call it after the user's turn or the tool results.

    The text carries the operator's authority, so it must never come from a user, a tool or the web.
    """
    extended = [*messages, {"role": "system", "content": text}]
    recent = Exchange(request=as_body({"messages": extended[-_MESSAGES_CHECKED:]}))
    if faults := [found for found in rules.check(recent, facts_for()) if found.code in _PLACEMENT_FAULTS]:
        raise RequestBlocked(found._replace(path="/messages") for found in faults)
    return extended


class OrchestrationMode:
    """Switches a mode by appended messages while effort stays fixed, so that the cached prefix is kept."""

    def __init__(
        self,
        on: str = "Orchestration mode is on: split large tasks and hand the parts to subagents.",
        off: str = "Orchestration mode is off: do the work yourself.",
        effort: str = "xhigh",
        refresh_turns: int = 10,
    ) -> None:
        self.enabled = False
        self._texts, self._effort, self._refresh_turns = {True: on, False: off}, effort, refresh_turns
        self._announced, self._turns = False, 0

    @property
    def output_config(self) -> JsonObject:
        """For every request of the main loop and its subagents."""
        return {"effort": self._effort}

    def after_user_turn(self, messages: Sequence[Any]) -> list[Any]:
        """The history to keep and send: with a message if `enabled` has changed or a reminder is due."""
        self._turns += 1
        if self.enabled == self._announced and not (self.enabled and self._turns >= self._refresh_turns):
            return list(messages)
        extended = with_operator_message(messages, self._texts[self.enabled])
        self._announced, self._turns = self.enabled, 0
        return extended
