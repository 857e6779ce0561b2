"""When a prompt's form may change although the model binds its thinking to all that came before it.

Thinking that answers a changed request is bound to the changed form, which another process cannot reproduce. So on
a route that sends thinking back, only a request whose thinking is already broken is changed. On any other route, a
change needs evidence that the application could not keep thinking whole, or has no later turn to keep it for.
"""

from collections import defaultdict, deque
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import as_list, dig
from ctxpolicy.facts import Model
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.blocks import THINKING_TYPES

_TURNS_COMPARED = 24
# A change in one turn of so many is a habit. A rarer one may be a deploy.
_TURNS_A_CHANGE = 8
_PLAIN_ANSWERS_NEEDED = 2


class Witness(NamedTuple):
    """The digest of a thinking block, and the `prefix_key` of the request that it answered, as that was written."""

    block: int
    prefix: int


class ThinkingHabits:
    """What a route does with thinking, and what it changes from one turn of a conversation to the next."""

    def __init__(self) -> None:
        self._has_thought = self._sends_back = self._leaves_out = self._has_later_turns = False
        self._plain_answers = 0
        self._changed: defaultdict[str, deque[bool]] = defaultdict(lambda: deque(maxlen=_TURNS_COMPARED))

    def note_request(self, prompt: Prompt, follows_thought: bool) -> None:
        self._sends_back = self._sends_back or has_thinking(prompt)
        self._leaves_out = self._leaves_out or (follows_thought and not self._sends_back)
        self._has_later_turns = self._has_later_turns or any(part.role == "assistant" for part in prompt.parts)

    def note_turn(self, change: str, has_changed: bool) -> None:
        self._changed[change].append(has_changed)

    def note_reply(self, exchange: Exchange) -> None:
        self._has_thought = self._has_thought or bool(reply_thought(exchange))
        self._has_later_turns = self._has_later_turns or exchange.stop_reason in ("tool_use", "pause_turn")
        self._plain_answers += reply_thought(exchange) is False

    @property
    def may_send_back(self) -> bool:
        return self._sends_back or (self._has_thought and not self._leaves_out)

    def leave_room_for(self, change: str) -> bool:
        turns = self._changed[change]
        if any(turns) and sum(turns) * _TURNS_A_CHANGE >= len(turns):
            return True
        return not self._has_later_turns and self._plain_answers >= _PLAIN_ANSWERS_NEEDED


def binds(exchange: Exchange, prompt: Prompt, model: Model) -> bool:
    """The request or its reply may hold bound thinking. A model that the facts do not cover is taken to bind."""
    if model.get("prefix_check") == "none":
        return False
    mode = dig(exchange.params, "thinking", "type") or model.get("thinking_default")
    return mode != "disabled" or has_thinking(prompt)


def has_thinking(prompt: Prompt) -> bool:
    return any(kind in prompt.types for kind in THINKING_TYPES)


def reply_thought(exchange: Exchange) -> bool | None:
    """None where the reply is not known."""
    blocks = as_list(dig(exchange.response, "content"))
    return any(dig(block, "type") in THINKING_TYPES for block in blocks) if blocks else None


def prefix_key(prompt: Prompt, end: int) -> int:
    return hash(tuple(part.loose for part in prompt.parts[:end] if part.type not in THINKING_TYPES))


def latest_prefix(prompt: Prompt) -> int:
    """The `prefix_key` of what now stands before the latest reply that thought. There must be one."""
    places = (at for at in reversed(range(len(prompt.types))) if prompt.types[at] in THINKING_TYPES)
    return _prefix_of_reply(prompt, next(places))


def witness_in(prompt: Prompt, reply_at: int, answered: Prompt) -> Witness | None:
    """For the reply to `answered`, which begins at part `reply_at`, if it thought."""
    for part in prompt.parts[reply_at:]:
        if part.role != "assistant":
            break
        if part.type in THINKING_TYPES:
            return Witness(part.digest, prefix_key(answered, len(answered.parts)))
    return None


def shows_break(witness: Witness, prompt: Prompt) -> bool:
    """The prompt holds the block behind something other than what it answered."""
    at = next((at for at, part in enumerate(prompt.parts) if part.digest == witness.block), None)
    return at is not None and _prefix_of_reply(prompt, at) != witness.prefix


def _prefix_of_reply(prompt: Prompt, at: int) -> int:
    while at and prompt.parts[at - 1].role == "assistant":
        at -= 1
    return prefix_key(prompt, at)
