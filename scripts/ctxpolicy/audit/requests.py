"""The rules of `lint` on each request of a log, without judging the same settings or history again and again."""

from dataclasses import replace
from typing import NamedTuple

from ctxpolicy import rules
from ctxpolicy.cache.conversations import CONVERSATIONS_KEPT
from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.findings import Finding
from ctxpolicy.jsonvalue import as_list, quick_hash

_SETUPS_KEPT = 4096
_ONE_TURN = [{"role": "user", "content": "Hello."}]
# These differ from turn to turn, and no rule on tools or settings depends on them.
_PER_TURN = ("messages", "metadata", "diagnostics")


class _Judged(NamedTuple):
    """A request that drew no error, known by its number of blocks and the running hash at its last one."""

    blocks: int
    key: int
    messages: int
    setup: int


class RequestChecker:
    def __init__(self, facts: Facts, capacity: int = CONVERSATIONS_KEPT) -> None:
        self._facts, self._capacity = facts, capacity
        self._judged: dict[str, _Judged] = {}
        self._accepted: dict[int, list[Finding]] = {}

    def check(self, exchange: Exchange, outcome: Outcome) -> list[Finding]:
        request = exchange.request or {}
        settings = quick_hash({key: value for key, value in request.items() if key not in _PER_TURN})
        sent_with = (exchange.model, exchange.provider, exchange.api_version, exchange.betas, exchange.endpoint)
        setup = hash((settings, sent_with, exchange.day(self._facts.today)))
        return self._of_accepted(exchange, setup) if exchange.usage else self._of_unproven(exchange, outcome, setup)

    def _of_accepted(self, exchange: Exchange, setup: int) -> list[Finding]:
        """The API took the request, so no error can stand. What is left are the warnings and gaps of its settings."""
        if setup not in self._accepted:
            if len(self._accepted) >= _SETUPS_KEPT:
                self._accepted.clear()
            found = rules.check(replace(exchange, request=exchange.params | {"messages": _ONE_TURN}), self._facts)
            self._accepted[setup] = [each for each in found if each.severity != "error"]
        return self._accepted[setup]

    def _of_unproven(self, exchange: Exchange, outcome: Outcome, setup: int) -> list[Finding]:
        keys = outcome.prompt.keys if outcome.prompt else []
        last = self._judged.pop(outcome.conversation, None)
        continues = last and last.setup == setup and keys[last.blocks - 1 : last.blocks] == [last.key]
        # The last message may have grown, or become wrong by what now follows it.
        found = rules.check(exchange, self._facts, max(0, last.messages - 1) if last and continues else 0)
        if keys and not any(finding.severity == "error" for finding in found):
            if len(self._judged) >= self._capacity:
                del self._judged[next(iter(self._judged))]
            messages = len(as_list(exchange.params.get("messages")))
            self._judged[outcome.conversation] = _Judged(len(keys), keys[-1], messages, setup)
        return found
