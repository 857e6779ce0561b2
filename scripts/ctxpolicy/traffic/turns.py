"""Which earlier request a new one goes on from. Most logs do not say, so it is worked out from content.

A request goes on from the earlier one whose answer it carries. The answer is known by what it says, where the log has
replies, or by what it follows. The match is telling if it covers the whole history, a tool call's id, or an exchange
of 25 tokens. A weaker one, as when the question was edited, counts only for the request's last reply, only if that is
not known to differ, and only once. So a request that carries no answer of ours starts anew, whatever its opening or
its worked examples. So does a second, different question after a first answer. Only a retry or a keep-alive repeats
an earlier request.

Every answered request leaves a few hashes, its signs, and a new request looks up those that it would have left.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property, partial
from itertools import islice, takewhile
from operator import attrgetter
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.recent import Recent
from ctxpolicy.prompt.parts import Part
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.traffic.replies import Reply, Said, telling_part

# Shorter texts, such as "Thanks" and "You are welcome", turn up in unrelated conversations.
_TELLING_TOKENS = 25
_TYPES_WITH_IDS = ("tool_use", "tool_result", "compaction")
_REPLIES_TRIED = 20
# How many conversations that opened alike can wait for their second turn.
_TURNS_A_SIGN = 256
_loose_digest = attrgetter("loose")


class _Sign(IntEnum):
    HISTORY = auto()
    HISTORY_AND_REPLY = auto()
    REPLY = auto()
    ENDING = auto()
    BESIDE_QUESTION = auto()
    UNANSWERED = auto()


@dataclass(slots=True, weakref_slot=True, eq=False)
class Turn:
    """An earlier request. `setup` stands for its model, tools and system prompt."""

    conversation: str
    setup: int
    reply_keys: tuple[int, ...]
    # The key of its prefill, which is no answer when a later request ends with it too.
    prefill: int | None
    is_opening: bool
    # The blocks of the assistant's turn that it left, as they should come back.
    said: tuple[Said, ...] = ()
    # What has gone on from it: the key of the reply that came back or, after a weak match, all of that request.
    followed_by: int | None = None
    # The question that came after its answer. It is noted before that is answered, so that others in flight see it.
    next_question: int | None = None


class Link(NamedTuple):
    """A request goes on from one of `turns`, most likely the first. The answer to that begins at part `reply_at`."""

    turns: list[Turn]
    reply_at: int
    is_telling: bool
    # What becomes the turn's `followed_by` once the request is answered.
    claim: int | None


class _Endings(NamedTuple):
    """Hashes of a question, of that with the reply before it, and so on back until they are telling or nothing is left.

    They leave out thinking and turn-scoped messages, which drop out of a prompt by themselves.
    """

    hashes: list[int]
    question_tokens: int
    is_telling: bool
    reaches_start: bool


class _Messages:
    """The history of a prompt, as a run of questions and replies."""

    def __init__(self, prompt: Prompt) -> None:
        self.prompt, self.scope = prompt, prompt.frame.scope
        self.setup = prompt.keys[prompt.static - 1] if prompt.static else 0

    @cached_property
    def sent(self) -> int:
        return self.whole(len(self.prompt.parts))

    def whole(self, end: int) -> int:
        """Of all before part `end`. Where a model strips old thinking this changes, and the ending must serve."""
        return hash((self.scope, *map(_loose_digest, self.prompt.parts[self.prompt.static : end])))

    def run_before(self, end: int) -> int:
        """The first part of the question, or of the reply, that ends before part `end`."""
        parts, start = self.prompt.parts, end - 1
        is_reply = parts[start].role == "assistant"
        while start > self.prompt.static and (parts[start - 1].role == "assistant") == is_reply:
            start -= 1
        return start

    def replies(self) -> Iterator[tuple[int, int]]:
        """The start and end of each, the latest first."""
        end = len(self.prompt.parts)
        while end > self.prompt.static:
            start = self.run_before(end)
            if self.prompt.parts[start].role == "assistant":
                yield start, end
            end = start

    def question_from(self, start: int) -> int | None:
        """A hash of the question that begins at part `start`, if one does."""
        question = takewhile(lambda part: part.role != "assistant", self.prompt.parts[start:])
        return hash(digests) if (digests := tuple(map(_loose_digest, question))) else None

    def endings(self, end: int) -> _Endings:
        hashes, tokens, running, is_telling = [], [], self.scope, False
        while end > self.prompt.static and not is_telling:
            start = self.run_before(end)
            said = [part for part in self.prompt.parts[start:end] if part.markable]
            hashes.append(running := hash((running, *map(_loose_digest, said))))
            tokens.append(sum(map(_weight, said)))
            end, is_telling = start, len(hashes) > 1 and sum(tokens) >= _TELLING_TOKENS
        return _Endings(hashes, tokens[0], is_telling, reaches_start=end == self.prompt.static)

    def beside_question(self, end: int) -> tuple[list[int], bool]:
        """What outlasts an edit of the question before `end`, and whether that is a tool call's id.

        It is the reply before the question or, if that is short, all before it. Of a first message it is either end.
        """
        parts, start = self.prompt.parts, self.run_before(end)
        if start == self.prompt.static:
            longest = max(parts[start:end], key=_weight)
            return [longest.head, longest.tail] if _weight(longest) >= _TELLING_TOKENS else [], False
        before = telling_part(parts[self.run_before(start) : start])
        return [
            before.loose if _weight(before) >= _TELLING_TOKENS else self.whole(start)
        ], before.type in _TYPES_WITH_IDS


class Turns:
    """The oldest signs are forgotten past `capacity`."""

    def __init__(self, capacity: int) -> None:
        self._by_sign: Recent[int, tuple[Turn, ...]] = Recent(capacity)

    def link(self, exchange: Exchange, prompt: Prompt) -> Link | None:
        messages, end = _Messages(prompt), len(prompt.parts)
        if end == prompt.static:
            return None
        is_warming = exchange.params.get("max_tokens") == 0
        if is_warming and (warmed := self._signed(exchange, _Sign.HISTORY, messages.whole(_question_end(messages)))):
            return Link(warmed, end, is_telling=False, claim=None)
        for number, (start, stop) in enumerate(islice(messages.replies(), _REPLIES_TRIED)):
            if link := self._link_at(exchange, messages, start, stop, is_last=number == 0):
                if link.turns[0].next_question is None:
                    link.turns[0].next_question = messages.question_from(stop)
                return link
        waiting = [turn for turn in self._signed(exchange, _Sign.UNANSWERED, messages.sent) if turn.followed_by is None]
        return Link(waiting, end, is_telling=False, claim=messages.sent) if waiting else None

    def add(self, conversation: str, exchange: Exchange, prompt: Prompt, reply: Reply, link: Link | None) -> Turn:
        messages = _Messages(prompt)
        end = _question_end(messages)
        is_opening = end > prompt.static and messages.run_before(end) == prompt.static
        prefill = telling_part(prompt.parts[end:]).loose if end < len(prompt.parts) else None
        turn = Turn(conversation, messages.setup, reply.keys, prefill, is_opening, _said(prompt.parts[end:], reply))
        is_served = not exchange.has_failed and exchange.params.get("max_tokens") != 0
        is_cut_off = exchange.stop_reason is None and bool(exchange.params.get("stream")) and bool(exchange.usage)
        if link and link.claim is not None and is_served and not is_cut_off:
            link.turns[0].followed_by = link.claim
        if link is None and (is_cut_off or not is_served):
            self._sign(turn, _Sign.UNANSWERED, messages.sent)
        if is_served and end > prompt.static:
            self._sign_answered(turn, messages, end)
        self._by_sign.trim()
        return turn

    def _sign_answered(self, turn: Turn, messages: _Messages, end: int) -> None:
        whole = messages.sent if end == len(messages.prompt.parts) else messages.whole(end)
        self._sign(turn, _Sign.HISTORY, whole)
        for key in turn.reply_keys:
            self._sign(turn, _Sign.HISTORY_AND_REPLY, whole, key)
            self._sign(turn, _Sign.REPLY, messages.scope, key)
        for ending in messages.endings(end).hashes:
            self._sign(turn, _Sign.ENDING, ending)
        for remains in messages.beside_question(end)[0]:
            self._sign(turn, _Sign.BESIDE_QUESTION, messages.scope, remains)

    def _link_at(self, exchange: Exchange, messages: _Messages, start: int, stop: int, is_last: bool) -> Link | None:
        """The link by the reply whose parts run from `start` to `stop`."""
        returned = telling_part(messages.prompt.parts[start:stop])
        key, links = returned.loose, []
        same_reply = self._signed(exchange, _Sign.REPLY, messages.scope, key)
        for is_telling, turns in self._candidates(exchange, messages, start, returned, same_reply):
            if is_telling:
                # A turn has one answer. Another shows a conversation that merely opened alike.
                turns = [turn for turn in turns if key in turn.reply_keys or turn.followed_by in (None, key)]
            elif is_last:
                turns = [turn for turn in turns if turn.followed_by in (None, messages.sent)]
                turns = [turn for turn in turns if key in turn.reply_keys or not turn.reply_keys]
            else:
                break
            if turns and returned.type == "text" and exchange.conversation is None:
                # A first answer that comes back with another question is being reused, as a greeting or an example.
                asked = (None, messages.question_from(stop))
                turns = [turn for turn in turns if not turn.is_opening or turn.next_question in asked]
            if turns := [turn for turn in turns if key != turn.prefill]:
                turns.sort(key=lambda turn: (turn.setup != messages.setup, turn.next_question is not None))
                links.append(Link(turns, start, is_telling, claim=key if is_telling else messages.sent))
                # Any sign of a turn that had this very reply outranks those of a turn that did not.
                if key in turns[0].reply_keys or not same_reply:
                    return links[-1]
        return next(iter(links), None)

    def _candidates(
        self, exchange: Exchange, messages: _Messages, start: int, returned: Part, same_reply: list[Turn]
    ) -> Iterator[tuple[bool, list[Turn]]]:
        """The turns that each kind of sign leads to, the surest first, and whether that kind is telling."""
        signed, whole = partial(self._signed, exchange), messages.whole(start)
        if same_reply:
            yield True, signed(_Sign.HISTORY_AND_REPLY, whole, returned.loose)
        yield True, signed(_Sign.HISTORY, whole)
        if returned.type in _TYPES_WITH_IDS:
            yield True, same_reply
        if start == messages.prompt.static:
            yield False, same_reply if _weight(returned) >= _TELLING_TOKENS else []
            return
        endings, (beside, is_an_id) = messages.endings(start), messages.beside_question(start)
        if _weight(returned) + endings.question_tokens >= _TELLING_TOKENS:
            yield True, [turn for turn in signed(_Sign.ENDING, endings.hashes[0]) if turn in same_reply]
        if endings.is_telling:
            yield True, signed(_Sign.ENDING, endings.hashes[-1])
        edited = [turn for remains in beside for turn in signed(_Sign.BESIDE_QUESTION, messages.scope, remains)]
        if is_an_id:
            yield True, edited
        if _weight(returned) >= _TELLING_TOKENS:
            yield False, same_reply
        # A short ending will do if nothing but the first message comes before it.
        for ending in reversed(endings.hashes[-2:]) if endings.reaches_start else ():
            yield False, signed(_Sign.ENDING, ending)
        yield False, edited
        if len(endings.hashes) == 1:
            yield False, [turn for turn in same_reply if turn.is_opening and turn.setup == messages.setup]

    def _signed(self, exchange: Exchange, *sign: int) -> list[Turn]:
        """The latest first. A request that names its conversation can only go on from a turn of that one."""
        turns, name = self._by_sign.get(hash(sign), ()), exchange.conversation
        return [turn for turn in turns if name is None or turn.conversation == name]

    def _sign(self, turn: Turn, *sign: int) -> None:
        key = hash(sign)
        self._by_sign[key] = (turn, *self._by_sign.pop(key, ())[: _TURNS_A_SIGN - 1])


def reply_spans(prompt: Prompt) -> Iterator[tuple[int, int]]:
    """The first part of each reply in a history and the part after its last, the latest first."""
    return _Messages(prompt).replies()


def _question_end(messages: _Messages) -> int:
    """Where the answer to a request will begin: at its end, or at its prefill."""
    prompt, end = messages.prompt, len(messages.prompt.parts)
    return messages.run_before(end) if end > prompt.static and prompt.parts[-1].role == "assistant" else end


def _said(begun: list[Part], reply: Reply) -> tuple[Said, ...]:
    """A paused turn goes back with its continuation. How a prefill is joined to its own is the application's choice."""
    if not begun:
        return reply.blocks
    if begun[-1].type == "text" or not reply.blocks or reply.blocks[0].type == "compaction":
        return ()
    return (*(Said(part.type, (part.loose,)) for part in begun), *reply.blocks)


def _weight(part: Part) -> int:
    return max(part.tokens, _TELLING_TOKENS) if part.type in _TYPES_WITH_IDS else part.tokens
