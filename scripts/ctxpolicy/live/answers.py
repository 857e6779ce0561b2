"""How much a reply held, to tell whether a later request sends all of it back."""

from itertools import count, takewhile
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import as_list, as_object, as_text, dig
from ctxpolicy.request.blocks import THINKING_TYPES, blocks_at, role_at

_OPENING_CHARACTERS = 32


class Answer(NamedTuple):
    """Text is taken without its white space and block boundaries, which applications often change."""

    opening: str = ""
    length: int = 0
    calls: frozenset[str] = frozenset()
    thinking_blocks: int = 0
    was_streamed: bool = False

    def is_recognised_in(self, returned: "Answer") -> bool:
        opens_alike = bool(returned.opening) and self.opening.startswith(returned.opening)
        return opens_alike or not self.calls.isdisjoint(returned.calls)

    def is_cut_in(self, returned: "Answer") -> bool:
        """A caller who stops a stream may have read less of it than had arrived, and has cut nothing."""
        return not self.was_streamed and (returned.length < self.length or not self.calls <= returned.calls)


def answer_to(exchange: Exchange) -> Answer:
    """Empty where the application has reason to send back less than it got, or has its own words in the reply."""
    blocks, messages = as_list(dig(exchange.response, "content")), as_list(exchange.params.get("messages"))
    is_whole = exchange.stop_reason in ("end_turn", "tool_use", "stop_sequence")
    is_prefilled = role_at(messages, len(messages) - 1) == "assistant"
    if not is_whole or is_prefilled or any(dig(block, "type") == "fallback" for block in blocks):
        return Answer()
    return _answer(blocks)._replace(was_streamed=bool(exchange.params.get("stream")))


def answer_at(exchange: Exchange, index: int) -> Answer:
    """The reply that starts at this message of the request."""
    messages = as_list(exchange.params.get("messages"))
    run = takewhile(lambda each: role_at(messages, each) == "assistant", count(index))
    return _answer([block.value for each in run for block in blocks_at(messages, each)])


def _answer(content: list[object]) -> Answer:
    blocks = list(map(as_object, content))
    text = "".join(word for block in blocks for word in as_text(block.get("text")).split())
    calls = frozenset(as_text(block.get("id")) for block in blocks if block.get("type") == "tool_use")
    thoughts = sum(block.get("type") in THINKING_TYPES for block in blocks)
    return Answer(text[:_OPENING_CHARACTERS], len(text), calls, thoughts)
