"""The rules on each request of a log, without judging the same settings or history again and again."""

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from ctxpolicy import rules
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.core.jsonvalue import as_list, pointer_steps
from ctxpolicy.core.recent import Recent
from ctxpolicy.facts import Facts
from ctxpolicy.prompt.prompt import shared_length
from ctxpolicy.request.blocks import role_at
from ctxpolicy.rules.subject import Judged, Rule, Subject
from ctxpolicy.tokens import TokenCounter

_SETUPS_KEPT = 4096
_HISTORIES_KEPT = 20_000
# Conversations are told apart by this many first messages. A mix-up costs time, and never a finding.
_OPENING = 4
_ONE_TURN = [{"role": "user", "content": "Hello."}]


class _Checked(NamedTuple):
    """An earlier request: its messages' keys and, for each rule that found a fault, what came before the first."""

    messages: list[int]
    faultless: dict[Rule, Judged]


class RequestChecker:
    """It takes no lock. A setup is all of a request but its messages, with the headers and the day it was sent on."""

    def __init__(self, facts: Facts, room: float = 1) -> None:
        self._facts = facts
        self._counter_of = cache(partial(TokenCounter, room=room))
        # By a setup and opening, and by the setup alone, so that a new conversation skips the tools too.
        self._latest: Recent[int, _Checked] = Recent(int(_HISTORIES_KEPT * room))
        self._accepted: Recent[int, list[Finding]] = Recent(_SETUPS_KEPT)

    def check(self, exchange: Exchange) -> list[Finding]:
        """Exactly what `rules.check` gives.

        Every rule runs, but skips what the request shares with an earlier one, as far as that rule found no fault in
        it. So a standing finding is found again, and costs only its own rule a longer walk.
        """
        if exchange.is_rebuilt:
            return [rules.rebuilt_gap()]
        setup, messages = self._setup_of(exchange), exchange.content_keys().messages
        opening = hash((setup, *messages[:_OPENING]))
        earlier = self._latest.get(opening) or self._latest.get(setup)
        shared = Judged(static=True, messages=_settled_messages(exchange, earlier)) if earlier else Judged()
        subject_past = cache(partial(Subject, exchange, self._facts, counter_of=self._counter_of))
        findings: list[Finding] = []
        checked = _Checked(messages, {})
        for rule in rules.rules_for(exchange):
            judged = shared
            if earlier and (faultless := earlier.faultless.get(rule)):
                judged = Judged(faultless.static, min(faultless.messages, shared.messages))
            if found := list(rule(subject_past(judged))):
                findings += found
                checked.faultless[rule] = _before_any(found, len(messages))
        self._latest.put(opening, checked)
        self._latest.put(setup, checked)
        return rules.concluded(subject_past(shared), findings)

    def check_accepted(self, exchange: Exchange) -> list[Finding]:
        """The API took the request, so no error can stand. What is left are the warnings and gaps of its setup."""
        if exchange.is_rebuilt:
            return []
        setup = self._setup_of(exchange)
        standing = self._accepted.get(setup)
        if standing is None:
            found = rules.check(replace(exchange, request=exchange.params | {"messages": _ONE_TURN}), self._facts)
            standing = [each for each in found if each.severity != "error"]
            self._accepted.put(setup, standing)
        return standing

    def _setup_of(self, exchange: Exchange) -> int:
        return hash((exchange.setup_key(), exchange.day(self._facts.today)))


def _settled_messages(exchange: Exchange, earlier: _Checked) -> int:
    """How many first messages stand as they stood in the earlier request."""
    shared = shared_length(exchange.content_keys().messages, earlier.messages)
    # The last of them may become wrong by what now follows it, and so may a run of system messages up to it.
    settled, messages = max(shared - 1, 0), as_list(exchange.params.get("messages"))
    while role_at(messages, settled - 1) == "system":
        settled -= 1
    return settled


def _before_any(findings: list[Finding], message_count: int) -> Judged:
    static, messages = True, message_count
    for found in findings:
        match pointer_steps(found.path):
            case ["messages", index, *_]:
                messages = min(messages, int(index))
            case ["messages"]:
                messages = 0
            case _:
                static = False
    return Judged(static, messages)
