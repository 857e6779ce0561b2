"""Which exchanges of a log the user asked for."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.facts import load_facts


class Filters(NamedTuple):
    """`since` is included and `until` is not. Models and conversations may be glob patterns; any one must match."""

    since: float | None = None
    until: float | None = None
    models: tuple[str, ...] = ()
    conversations: tuple[str, ...] = ()

    def judge(self) -> Callable[[Exchange], str | None]:
        """A function that gives None for an exchange to keep, and otherwise the heading to count it under."""
        since, until, models, conversations = self
        wanted_model = lru_cache(1024)(self._wants_model)
        wanted_conversation = lru_cache(1024)(self._wants_conversation)

        def left_out(exchange: Exchange) -> str | None:
            if since is not None or until is not None:
                if exchange.time is None:
                    return "requests with no time to filter by"
                if (since is not None and exchange.time < since) or (until is not None and exchange.time >= until):
                    return "requests outside the period"
            if models and not wanted_model(exchange.model or "", exchange.provider):
                return "requests to other models"
            if conversations and not wanted_conversation(exchange.conversation or ""):
                return "requests of other conversations"
            return None

        return left_out

    def _wants_model(self, spelling: str, provider: str) -> bool:
        facts = load_facts()
        known_as = facts.model(spelling, provider).id
        return any(
            fnmatchcase(spelling, wanted) or fnmatchcase(known_as, facts.model(wanted).id) for wanted in self.models
        )

    def _wants_conversation(self, name: str) -> bool:
        return any(
            name == wanted or name.startswith(f"{wanted}/") or fnmatchcase(name, wanted)
            for wanted in self.conversations
        )
