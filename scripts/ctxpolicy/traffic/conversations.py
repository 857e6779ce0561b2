"""Which earlier request a new one follows. Most logs do not say, so it is worked out from content."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from ctxpolicy.prompt.parts import Part
from ctxpolicy.prompt.prompt import Prompt, digest_of
from ctxpolicy.request.markers import TTL_5M
from ctxpolicy.traffic.continuity import Reply

CONVERSATIONS_KEPT = 20_000
# How far back from its end a request is searched for the end of an earlier one.
_TAILS_TRIED = 400
# Shorter blocks, such as "Continue", turn up in unrelated conversations.
_DISTINCTIVE_TOKENS = 25


@dataclass(slots=True, eq=False)
class Conversation:
    """Its latest request. `cached_parts` and `cached_tokens` are how much of that the cache was asked to hold.

    `first_parts` is the length of the history in its first request.
    """

    name: str
    requests: int = 0
    model: str | None = None
    prompt: Prompt | None = None
    reply: Reply = field(default_factory=Reply)
    time: float | None = None
    readable: float | None = None
    ttl: int = TTL_5M
    cached_parts: int = 0
    cached_tokens: int = 0
    prompt_tokens: int = 0
    first_parts: int = 0
    signs: tuple[Hashable, ...] = ()

    def is_pending_at(self, time: float | None) -> bool:
        """The latest request had not been answered yet, so nothing that it wrote could be read."""
        return time is not None and self.readable is not None and time < self.readable

    def parts_answered_in(self, prompt: Prompt) -> int:
        """The length of the latest request, if `prompt` goes on with a reply to it; otherwise 0."""
        length = len(self.prompt.parts) if self.prompt else 0
        return length if length < len(prompt.parts) and prompt.parts[length].role == "assistant" else 0


class Conversations:
    """Forgets the longest idle, so that memory is bounded."""

    def __init__(self, capacity: int = CONVERSATIONS_KEPT) -> None:
        self._capacity = capacity
        self._by_name: OrderedDict[str, Conversation] = OrderedDict()
        self._by_sign: dict[Hashable, Conversation] = {}
        self._count = 0

    def named(self, name: str | None) -> Conversation:
        """The conversation of that name, or a new one."""
        known = self._by_name.get(name or "")
        if known is not None:
            self._by_name.move_to_end(known.name)
            return known
        self._count += 1
        conversation = Conversation(name or f"conversation-{self._count}")
        self._by_name[conversation.name] = conversation
        if len(self._by_name) > self._capacity:
            self._unsign(self._by_name.popitem(last=False)[1])
        return conversation

    def by_reply(self, message_id: str) -> Conversation | None:
        return self._by_sign.get(message_id)

    def continued_by(self, prompt: Prompt) -> Conversation | None:
        """One whose last request ends inside this one, or failing that opens as this one does."""
        digests, start = prompt.digests, prompt.static
        ends = range(len(digests) - 1, max(start, len(digests) - _TAILS_TRIED) - 1, -1)
        for at in ends:
            if (found := self._by_sign.get(_ending(prompt, at, prompt.opening))) and _is_alike(found, prompt, at):
                return found
        # A trimmed history opens differently.
        for at in ends:
            if at > start and (found := self._by_sign.get(_ending(prompt, at, 0))) and _is_distinctive(prompt, at):
                return found
        found = self._by_sign.get((prompt.scope, "opening", prompt.opening))
        if not found or len(digests) <= start + 1 or _goes_own_way(found, prompt):
            return None
        return found if _is_alike(found, prompt, start) else None

    def akin_to(self, prompt: Prompt) -> Conversation | None:
        """For a new conversation: the latest one that began much as it does."""
        return next(filter(None, map(self._by_sign.get, _kinship(prompt))), None)

    def sign(self, conversation: Conversation, message_id: str | None) -> None:
        """Make the conversation findable by its latest request and reply."""
        signs: list[Hashable] = [message_id] if message_id else []
        if prompt := conversation.prompt:
            signs += _kinship(prompt)
            if len(prompt.parts) > prompt.static:
                last = len(prompt.parts) - 1
                conversation.first_parts = conversation.first_parts or len(prompt.parts) - prompt.static
                signs += [_ending(prompt, last, prompt.opening), _ending(prompt, last, 0)]
                signs.append((prompt.scope, "opening", prompt.opening))
        self._unsign(conversation)
        conversation.signs = tuple(signs)
        self._by_sign.update(dict.fromkeys(signs, conversation))

    def _unsign(self, conversation: Conversation) -> None:
        for sign in conversation.signs:
            if self._by_sign.get(sign) is conversation:
                del self._by_sign[sign]


def _ending(prompt: Prompt, at: int, opening: int) -> Hashable:
    return prompt.scope, opening, prompt.digests[max(at - 1, prompt.static)], prompt.digests[at]


def _is_distinctive(prompt: Prompt, at: int) -> bool:
    pair = prompt.parts[at - 1 : at + 1]
    return any(part.tokens >= _DISTINCTIVE_TOKENS or part.type.startswith("tool_") for part in pair)


def _goes_own_way(conversation: Conversation, prompt: Prompt) -> bool:
    """Two that opened alike part at a reply that differs, or at their own question after the same worked examples."""
    old = conversation.prompt.parts[conversation.prompt.static :] if conversation.prompt else []
    new = prompt.parts[prompt.static :]
    at = next((at for at, (was, now) in enumerate(zip(old, new, strict=False)) if was.digest != now.digest), None)
    if at is None:
        return False
    if old[at].role == new[at].role == "assistant":
        return old[at].type == new[at].type and not old[at].resembles(new[at])
    return _asks_another_question(old[at : conversation.first_parts], new[at:])


def _asks_another_question(first: list[Part], new: list[Part]) -> bool:
    """Both run from where they differ. A history that goes on has a further reply, or still holds the question."""
    questions = [part for part in first if part.role == "user"]
    if not questions or any(part.type == "tool_result" for part in first + new):
        return False
    first_replies, new_replies = (sum(part.role == "assistant" for part in side) for side in (first, new))
    if first_replies != new_replies:
        return False
    return not new_replies or questions[-1].digest not in map(digest_of, new)


def _is_alike(conversation: Conversation, prompt: Prompt, at: int) -> bool:
    """One shared message makes a conversation only if a reply follows it, or the prompts begin alike."""
    if at > prompt.static or conversation.prompt is None:
        return True
    has_reply = any(part.role == "assistant" for part in prompt.parts[at:])
    mine, theirs = set(_kinship(prompt, 0)), set(_kinship(conversation.prompt, 0))
    if len(prompt.parts) > at + 1 and not has_reply:
        return False
    return has_reply or not mine or not theirs or not mine.isdisjoint(theirs)


def _kinship(prompt: Prompt, opening_parts: int = 1) -> Iterator[Hashable]:
    """Signs of a shared beginning, the most telling first."""
    static = prompt.digests[: prompt.static]
    first = prompt.parts[prompt.static : prompt.static + opening_parts]
    if first:
        yield prompt.scope, hash((*static, first[0].digest))
    if static:
        yield prompt.scope, hash(tuple(static))
    if largest := max(prompt.parts[prompt.tools : prompt.static] + first, key=lambda part: part.tokens, default=None):
        yield prompt.scope, largest.head
        yield prompt.scope, largest.tail
    if prompt.tools:
        yield prompt.scope, sum(part.loose for part in prompt.parts[: prompt.tools])
