"""The rules on each request of a log, without judging the same settings or history again and again."""

from dataclasses import replace

from ctxpolicy import rules
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.core.jsonvalue import quick_hash
from ctxpolicy.core.recent import Recent
from ctxpolicy.facts import Facts

_SETUPS_KEPT = 4096
_HISTORIES_KEPT = 20_000
_ONE_TURN = [{"role": "user", "content": "Hello."}]
# The first three have their content keys. The others differ from turn to turn, and no rule on tools depends on them.
_NOT_SETTINGS = ("tools", "system", "messages", "metadata", "diagnostics")


class RequestChecker:
    """It takes no lock."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._judged: Recent[tuple[int, ...], list[int]] = Recent(_HISTORIES_KEPT)
        self._accepted: Recent[int, list[Finding]] = Recent(_SETUPS_KEPT)

    def check(self, exchange: Exchange) -> list[Finding]:
        setup, messages = self._setup_of(exchange), exchange.content_keys().messages
        earlier = self._judged.take((setup, *messages[:1])) or []
        # The last message may have grown, or become wrong by what now follows it.
        judged = max(0, len(earlier) - 1)
        found = rules.check(exchange, self._facts, judged if earlier[:judged] == messages[:judged] else 0)
        if not any(finding.severity == "error" for finding in found):
            self._judged.put((setup, *messages[:1]), messages)
        return found

    def check_accepted(self, exchange: Exchange) -> list[Finding]:
        """The API took the request, so no error can stand. What is left are the warnings and gaps of its settings."""
        setup = self._setup_of(exchange)
        if setup not in self._accepted:
            found = rules.check(replace(exchange, request=exchange.params | {"messages": _ONE_TURN}), self._facts)
            self._accepted.put(setup, [each for each in found if each.severity != "error"])
        return self._accepted[setup]

    def _setup_of(self, exchange: Exchange) -> int:
        settings = quick_hash({key: value for key, value in exchange.params.items() if key not in _NOT_SETTINGS})
        sent_with = (exchange.model, exchange.provider, exchange.api_version, exchange.betas, exchange.endpoint)
        return hash((exchange.content_keys().static, settings, sent_with, exchange.day(self._facts.today)))
