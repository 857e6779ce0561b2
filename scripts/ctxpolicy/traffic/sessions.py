"""Finds conversations in a log without prompts, from session ids that may or may not stand for one.

A gateway makes up an id for each call that gives none, and an application may give one id to unrelated calls. So an id
joins two calls only where their counts look like a history that grew, and most calls with ids do look so.
"""

from dataclasses import dataclass

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.recent import Recent

# Unrelated prompts shrink as often as they grow. A history shrinks only when it is cut or summarised.
_GROWTHS_A_BREAK = 4


@dataclass(slots=True)
class _Tally:
    growths: int = 0
    breaks: int = 0

    def count(self, has_grown: bool) -> None:
        self.growths += has_grown
        self.breaks += not has_grown

    @property
    def is_credible(self) -> bool:
        return self.growths >= _GROWTHS_A_BREAK * self.breaks


@dataclass(slots=True)
class _Session:
    """All but the tally are of its latest call."""

    tally: _Tally
    conversation: str
    prompt_tokens: int
    readable: float | None


class Sessions:
    def __init__(self, capacity: int) -> None:
        self._open: Recent[object, _Session] = Recent(capacity)
        self._by_route: Recent[str | None, _Tally] = Recent(capacity)

    def conversation_of(self, exchange: Exchange) -> str | None:
        """The one that this call goes on with. Ask once for each call, and then `note` where it was put."""
        session = self._open.get(_key(exchange))
        if session is None or exchange.usage is None:
            return None
        is_alongside = exchange.time is not None and session.readable is not None and exchange.time < session.readable
        has_grown = exchange.usage.context.prompt > session.prompt_tokens and not is_alongside
        of_route = self._by_route.get(exchange.route_name) or _Tally()
        self._by_route.put(exchange.route_name, of_route)
        session.tally.count(has_grown)
        of_route.count(has_grown)
        return session.conversation if has_grown and session.tally.is_credible and of_route.is_credible else None

    def note(self, exchange: Exchange, conversation: str) -> None:
        if exchange.usage is None or exchange.has_failed:
            return
        before = self._open.get(key := _key(exchange))
        tally = before.tally if before else _Tally()
        self._open.put(key, _Session(tally, conversation, exchange.usage.context.prompt, exchange.first_byte_time))


def _key(exchange: Exchange) -> object:
    """One session may also make side calls, to another model or through another service."""
    return exchange.session, exchange.model, exchange.route_name
