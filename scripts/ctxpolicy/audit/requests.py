"""The rules of `lint` on each request of a log, without judging a conversation's history again on every turn."""

from typing import NamedTuple

from ctxpolicy import rules
from ctxpolicy.cache.conversations import CONVERSATIONS_KEPT
from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.findings import Finding
from ctxpolicy.jsonvalue import as_list, dig


class _Judged(NamedTuple):
    """A request that drew no error, known by its number of blocks and the running hash at its last one."""

    blocks: int
    key: int
    messages: int
    headers: tuple[object, ...]


class RequestChecker:
    def __init__(self, facts: Facts, capacity: int = CONVERSATIONS_KEPT) -> None:
        self._facts, self._capacity = facts, capacity
        self._judged: dict[str, _Judged] = {}

    def check(self, exchange: Exchange, outcome: Outcome) -> list[Finding]:
        keys = outcome.prompt.keys if outcome.prompt else []
        headers = (exchange.provider, exchange.api_version, exchange.betas, outcome.prompt and outcome.prompt.deferred)
        last = self._judged.pop(outcome.conversation, None)
        continues = last and last.headers == headers and keys[last.blocks - 1 : last.blocks] == [last.key]
        # The last message may have grown, or become wrong by what now follows it.
        found = rules.check(exchange, self._facts, max(0, last.messages - 1) if last and continues else 0)
        if exchange.usage is not None:
            found = [_overruled(finding) if finding.severity == "error" else finding for finding in found]
        if keys and not any(finding.severity == "error" for finding in found):
            if len(self._judged) >= self._capacity:
                del self._judged[next(iter(self._judged))]
            messages = len(as_list(dig(exchange.request, "messages")))
            self._judged[outcome.conversation] = _Judged(len(keys), keys[-1], messages, headers)
        return found


def _overruled(finding: Finding) -> Finding:
    """An error says that the API will reject the request, and the log shows that it did not."""
    return finding._replace(severity="warning", message=f"{finding.message} The API accepted this request.")
