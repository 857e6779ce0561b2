"""Keeps what a guard did to a request from being taken for a fault of the application."""

from ctxpolicy.core.causes import Cause
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.reshaping import SLIDING_WINDOW, VOLATILE_SYSTEM

_REPAIR_FOR = {Cause.SYSTEM_CHANGED: VOLATILE_SYSTEM, Cause.MESSAGES_CHANGED: SLIDING_WINDOW}


def without_moved_lines(prompt: Prompt, reshaped: tuple[str, ...]) -> Prompt:
    """Lines moved out of the system prompt end the last message, and the next request's history will not have them.

    They stand behind every marker, so they are counted in the tail.
    """
    if VOLATILE_SYSTEM not in reshaped or len(prompt.parts) <= prompt.static:
        return prompt
    last, frame = prompt.parts[-1], prompt.frame
    if (last.type, last.role) != ("text", "user") or last.place < 1 or len(prompt.parts) - 1 in prompt.markers:
        return prompt
    return Prompt(frame._replace(tail=frame.tail + last.tokens), prompt.parts[:-1], prompt.indexes[:-1], prompt)


def is_guards_step(cause: Cause, before: tuple[str, ...] | None, now: tuple[str, ...] | None) -> bool:
    """The prompt changed where a repair began or ended, as when the turns that the guard kept are let go."""
    repair = _REPAIR_FOR.get(cause)
    return (repair in (before or ())) != (repair in (now or ()))
