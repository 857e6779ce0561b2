"""The one record of a conversation, and the table that finds it for a request. `turns.py` has the rule."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Generic, TypeVar

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import as_text, dig
from ctxpolicy.core.recent import Recent
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import TTL_5M
from ctxpolicy.traffic.replies import Reply
from ctxpolicy.traffic.sessions import Sessions
from ctxpolicy.traffic.turns import Link, Turn, Turns

CONVERSATIONS_KEPT = 20_000
_SIGNS_A_CONVERSATION = 10
_digest, _loose_digest, _tokens = attrgetter("digest"), attrgetter("loose"), attrgetter("tokens")


@dataclass(slots=True, eq=False, kw_only=True)
class Conversation:
    """The audit and the guard each add their own totals in a subclass. All but the counts are of the latest request."""

    name: str = ""
    requests: int = 0
    compactions: int = 0
    model: str | None = None
    prompt: Prompt | None = None
    prompt_tokens: int = 0
    reply: Reply = Reply()  # noqa: RUF009 - a tuple cannot be changed
    # The digests of the thinking that models without a prefix check wrote, before a switch to one with it.
    free_thinking: frozenset[int] = frozenset()
    # When it was sent, and when what it wrote to the cache became readable.
    time: float | None = None
    readable: float | None = None
    # How much of it the cache was asked to hold, and for how long.
    cached_parts: int = 0
    cached_tokens: int = 0
    ttl: int = TTL_5M

    def is_pending_at(self, time: float | None) -> bool:
        """The latest request had not been answered yet, so nothing that it wrote could be read."""
        return time is not None and self.readable is not None and time < self.readable

    def parts_answered_in(self, prompt: Prompt) -> int:
        """The length of the latest request, if `prompt` goes on with a reply to it; otherwise 0."""
        length = len(self.prompt.parts) if self.prompt else 0
        return length if length < len(prompt.parts) and prompt.parts[length].role == "assistant" else 0


Record = TypeVar("Record", bound=Conversation, covariant=True)


@dataclass(slots=True)
class Placed(Generic[Record]):
    """A request's conversation, and the earlier request that its content shows it to go on from."""

    conversation: Record
    link: Link | None = None
    # As the application wrote it, where a guard sent another: the next request will go on from that.
    written: Prompt | None = None


class Conversations(Generic[Record]):
    """Past `capacity` the longest idle are handed to `on_closed`. One that resumes gets a new record."""

    def __init__(
        self,
        new_record: Callable[[], Record],
        capacity: int = CONVERSATIONS_KEPT,
        on_closed: Callable[[Record], None] | None = None,
    ) -> None:
        self.open: Recent[str, Record] = Recent(capacity, on_forgotten=on_closed)
        self._new_record = new_record
        self._turns = Turns(_SIGNS_A_CONVERSATION * capacity)
        self._names_by_reply_id: Recent[str, str] = Recent(2 * capacity)
        self._names_by_kinship: Recent[int, str] = Recent(4 * capacity)
        self._sessions = Sessions(capacity)
        self._count = 0

    def place(self, exchange: Exchange, prompt: Prompt | None) -> Placed[Record]:
        """By the request's own name for it, else by the id of a reply that it cites, else by its content."""
        link = self._turns.link(exchange, prompt) if prompt else None
        name = exchange.conversation or self._cited_by(exchange) or (link and link.turns[0].conversation)
        if not name and prompt and prompt.opens_with_summary and (summarised := self.akin_to(prompt)):
            # Where the log lacks the reply that held a summary, nothing else is left of the history.
            name = summarised.name
        by_session = exchange.session and not (prompt or name)
        if by_session:
            name = self._sessions.conversation_of(exchange)
        conversation = self.open.renew(name) if name else None
        if conversation is None:
            self._count += 1
            conversation = self._new_record()
            conversation.name = name or f"conversation-{self._count}"
            self.open.put(conversation.name, conversation)
        if by_session:
            self._sessions.note(exchange, conversation.name)
        return Placed(conversation, link)

    def remember(
        self, placed: Placed[Conversation], exchange: Exchange, prompt: Prompt | None, reply: Reply
    ) -> Turn | None:
        """Make a request that has ended, well or badly, known to those that may go on from it."""
        name = placed.conversation.name
        if exchange.message_id and (prompt or exchange.conversation is None):
            self._names_by_reply_id.put(exchange.message_id, name)
        if prompt is None:
            return None
        if not exchange.has_failed:
            self._names_by_kinship.put_all(_kinship(prompt), name)
        return self._turns.add(name, exchange, placed.written or prompt, reply, placed.link)

    def akin_to(self, prompt: Prompt) -> Record | None:
        """The latest conversation that began much as this prompt does, to judge a first request's misses by."""
        names = filter(None, map(self._names_by_kinship.get, _kinship(prompt)))
        return next(filter(None, map(self.open.get, names)), None)

    def _cited_by(self, exchange: Exchange) -> str | None:
        request = exchange.params
        for cited in filter(None, (request.get("thread"), request.get("diagnostics"))):
            if name := self._names_by_reply_id.get(as_text(dig(cited, "previous_message_id"))):
                return name
        return None


def _kinship(prompt: Prompt) -> list[int]:
    """Signs of a shared beginning, the most telling first."""
    scope, parts = prompt.frame.scope, prompt.parts
    static = hash((scope, *map(_digest, parts[: prompt.static])))
    signs = [hash((static, prompt.frame.opening))] if len(parts) > prompt.static else []
    if prompt.static:
        signs.append(static)
    if largest := max(parts[prompt.tools : prompt.static + 1], key=_tokens, default=None):
        signs += [hash((scope, largest.head)), hash((scope, largest.tail))]
    if prompt.tools:
        signs.append(hash((scope, sum(map(_loose_digest, parts[: prompt.tools])))))
    return signs
