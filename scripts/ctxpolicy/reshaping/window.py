"""`sliding_window`: whether a route keeps dropping its oldest turns, and which of them to put back."""

from collections import deque
from itertools import groupby
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import as_count
from ctxpolicy.facts import Model
from ctxpolicy.prompt.parts import Part
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.blocks import THINKING_TYPES

_LONGEST_HEAD = 8
_REPEATS_NEEDED, _REPEATS_KEPT, _RECENT_REQUESTS = 2, 16, 1000
# A window that is counted in tokens is never filled to the same size twice.
_NEARLY_FULL = 0.85
# Sizes are estimates, and passing a limit costs far more than a few turns save.
_SIZE_MARGIN = 1.3


class Slide(NamedTuple):
    """Of the previous request, `dropped` messages are gone after the first `head`. `dropped` may be 0."""

    head: int
    dropped: int


class Restored(NamedTuple):
    """Messages that go back in after the first `head`: the parts of each and, for a live call, a copy of each."""

    caller: int
    head: int
    parts: tuple[tuple[Part, ...], ...]
    copies: tuple[bytes, ...]

    @property
    def tokens(self) -> int:
        return sum(part.tokens for message in self.parts for part in message)

    @property
    def has_thinking(self) -> bool:
        return any(part.type in THINKING_TYPES for message in self.parts for part in message)


class _Repeat(NamedTuple):
    request: int
    head: int
    messages: int
    tokens: int


class WindowHabit:
    """Only a conversation's second and later slides are evidence, since anyone may delete a message once."""

    def __init__(self) -> None:
        self._repeats: deque[_Repeat] = deque(maxlen=_REPEATS_KEPT)

    def note_repeat(self, request: int, slide: Slide, prompt: Prompt) -> None:
        self._repeats.append(_Repeat(request, slide.head, prompt.indexes[-1] + 1, history_tokens(prompt)))

    def is_suspected(self, request: int) -> bool:
        return bool(self._repeats) and request - self._repeats[-1].request < _RECENT_REQUESTS

    def explains(self, request: int, slide: Slide, prompt: Prompt) -> bool:
        """The route slides at this place, and the history is as long as it is when it does."""
        alike = [each for each in self._repeats if each.head == slide.head]
        if len(alike) < _REPEATS_NEEDED or not self.is_suspected(request):
            return False
        lengths = {each.messages for each in alike}
        if prompt.indexes[-1] + 1 >= min(lengths):
            return True
        return len(lengths) > 1 and history_tokens(prompt) >= _NEARLY_FULL * min(each.tokens for each in alike)


def slide_between(old: Prompt, new: Prompt, reply_at: int) -> Slide | None:
    """None unless all of `new` before `reply_at` is `old`, less one run of messages at or near the start."""
    before, after = _message_keys(old, len(old.parts)), _message_keys(new, reply_at)
    dropped = len(before) - len(after)
    if dropped < 0:
        return None
    # Deleting the latest turns is a rewind, so something must be left after the run.
    for head in range(min(_LONGEST_HEAD + 1, len(after))):
        if before[:head] == after[:head] and before[head + dropped :] == after[head:]:
            return Slide(head, dropped)
    return None


def parts_by_message(prompt: Prompt, end: int) -> list[tuple[Part, ...]]:
    """Up to part `end`. A message of which the model is shown nothing has no parts."""
    messages: list[tuple[Part, ...]] = []
    for index, places in groupby(range(prompt.static, end), prompt.indexes.__getitem__):
        messages += [()] * (index - len(messages))
        messages.append(tuple(map(prompt.parts.__getitem__, places)))
    return messages


def has_room(restored: Restored, exchange: Exchange, prompt: Prompt, model: Model) -> bool:
    tokens = restored.tokens
    if model.window is None or tokens > history_tokens(prompt):
        return False
    size = (prompt.total + tokens) * _SIZE_MARGIN
    tier = model.tier_threshold
    may_change_tier = tier is not None and prompt.total / _SIZE_MARGIN <= tier < size
    return size + as_count(exchange.params.get("max_tokens")) <= model.window and not may_change_tier


def history_tokens(prompt: Prompt) -> int:
    return prompt.sizes[-1] - (prompt.sizes[prompt.static - 1] if prompt.static else 0)


def _message_keys(prompt: Prompt, end: int) -> list[tuple[int, ...]]:
    """Thinking is left out, because some models drop it from the prompt by themselves."""
    messages = parts_by_message(prompt, end)
    return [tuple(part.digest for part in parts if part.type not in THINKING_TYPES) for parts in messages]
