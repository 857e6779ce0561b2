"""Which exchanges of a log the user asked for."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.facts import load_facts
from ctxpolicy.wire.reading import Reading


class Filters(NamedTuple):
    """`since` is included and `until` is not. Models and conversations may be glob patterns; any one must match."""

    since: float | None = None
    until: float | None = None
    models: tuple[str, ...] = ()
    conversations: tuple[str, ...] = ()

    def as_test(self, reading: Reading) -> Callable[[Exchange], bool]:
        """A function that says whether to keep an exchange, and counts in `reading` those that it leaves out."""
        since, until, models, conversations = self
        wants_model, wants_conversation = lru_cache(1024)(self._wants_model), lru_cache(1024)(self._wants_conversation)

        def is_kept(exchange: Exchange) -> bool:
            time = exchange.time
            if time is None and (since is not None or until is not None):
                reading.skip("requests with no time to filter by")
            elif time is not None and ((since is not None and time < since) or (until is not None and time >= until)):
                reading.skip("requests outside the period")
            elif models and not wants_model(exchange.model or "", exchange.provider):
                reading.skip("requests to other models")
            elif conversations and not wants_conversation(exchange.conversation or ""):
                reading.skip("requests of other conversations")
            else:
                return True
            return False

        return is_kept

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
