"""The guard's memory of requests and conversations, apart from how they travel. It takes no lock."""

import json

from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.core.jsonvalue import dig
from ctxpolicy.core.recent import Recent
from ctxpolicy.core.usage import Usage
from ctxpolicy.facts import Facts
from ctxpolicy.facts.pricing import PriceList
from ctxpolicy.live.answers import answer_to, latest_mark
from ctxpolicy.live.attempt import Account, Attempt
from ctxpolicy.live.reporter import Reporter
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import TTL_5M
from ctxpolicy.rules.checker import RequestChecker
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.traffic.conversations import Conversation

CONVERSATIONS_KEPT = 5000


class Watch:
    """It changes and blocks nothing. `PolicyWatch` does."""

    def __init__(self, facts: Facts, key: bytes) -> None:
        self._facts, self._in_flight = facts, 0
        self._counter = TokenCounter("quick")
        self._simulator = Simulator(facts, self._counter, key, capacity=CONVERSATIONS_KEPT)
        self.digests = self._simulator.digests
        self._checker = RequestChecker(facts)
        self._prices, self._reporter = PriceList(facts), Reporter()
        self._accounts: Recent[str, Account] = Recent(CONVERSATIONS_KEPT)
        self._by_reply: Recent[int, Account] = Recent(CONVERSATIONS_KEPT)

    def begin(self, exchange: Exchange, now: float, drops_summaries: bool) -> Attempt:
        """`drops_summaries` is true of a caller that would lose a compaction block in the reply."""
        attempt = self._attempt(exchange, now)
        self._open(attempt, self._check(attempt))
        return attempt

    def close(self, attempt: Attempt) -> None:
        """The request has left the flight. This cannot fail, so that a fault in `end` leaves nothing reserved."""
        attempt.is_open = False
        attempt.account.reserved_usd -= attempt.reserved_usd
        if not attempt.is_warming:
            self._in_flight -= 1
            attempt.account.open_turns -= 1

    def end(self, attempt: Attempt) -> None:
        exchange, account = attempt.exchange, attempt.account
        self._reporter.findings(attempt.doubts, exchange)
        if usage := exchange.usage:
            account.usd += self._prices.usd(exchange, self._billed(exchange, usage)) or 0
            account.compactions += usage.compacted
        outcome = self._simulator.observe(exchange, attempt.prompt, attempt.conversation)
        self._reporter.findings(outcome.findings, exchange)
        self._reporter.miss(outcome)
        if not usage or attempt.is_warming:
            return
        start = exchange.time or account.last_start
        account.turns, account.pauses = account.turns + 1, account.pauses + (start - account.last_start > TTL_5M)
        account.last_start, account.message_id = start, exchange.message_id
        account.occupancy = (usage.context if exchange.first_call else outcome.predicted or usage.context).prompt
        prompt, attempt.answer = attempt.prompt, answer_to(exchange)
        account.estimate, account.output = prompt.total if prompt else 0, usage.context.output
        account.unfinished = hash(tuple(prompt.digests)) if prompt and exchange.stop_reason is None else None
        if prompt and (mark := attempt.answer.mark(prompt, len(prompt.parts))):
            self._by_reply.put(mark, account)

    def _attempt(self, exchange: Exchange, now: float) -> Attempt:
        prompt = self._simulator.prompt(exchange)
        conversation = self._simulator.conversation(exchange, prompt)
        return Attempt(exchange, prompt, conversation, self._account(exchange, prompt, conversation, now))

    def _check(self, attempt: Attempt) -> list[Finding]:
        return self._checker.check(attempt.exchange)

    def _open(self, attempt: Attempt, found: list[Finding]) -> None:
        attempt.doubts = [each for each in found if each.severity == "error"]
        self._reporter.findings(each for each in found if each.severity != "error")
        self._in_flight += 1
        attempt.account.open_turns += 1
        attempt.account.reserved_usd += attempt.reserved_usd

    def _account(self, exchange: Exchange, prompt: Prompt | None, conversation: Conversation, now: float) -> Account:
        account = self._accounts.take(conversation.name)
        if prompt and exchange.conversation is None and (account is None or _starts_anew(prompt, conversation.prompt)):
            # However short a history was cut, it goes on from the call whose reply it holds.
            account = self._by_reply.get(latest_mark(exchange, prompt) or 0)
        account = account or Account(now, now)
        if prompt and account.unfinished and account.unfinished == hash(tuple(prompt.digests)):
            # This retries a stream that broke off, so it takes that one's turn.
            account.turns, account.unfinished = account.turns - 1, None
        self._accounts.put(conversation.name, account)
        return account

    def _billed(self, exchange: Exchange, usage: Usage) -> Usage:
        """A stream that broke off never reports its output, so what arrived of it is counted."""
        if exchange.stop_reason or usage.iterations:
            return usage
        arrived = json.dumps(dig(exchange.response, "content"), ensure_ascii=False)
        output = max(usage.tokens.output, self._counter.text(arrived, self._facts.model_of(exchange)))
        return usage._replace(tokens=usage.tokens._replace(output=output))


def _starts_anew(prompt: Prompt, last: Prompt | None) -> bool:
    """Separate calls may share their opening, their worked examples or their closing instruction."""
    if "compaction" in prompt.types:
        return False
    if all(part.role != "assistant" for part in prompt.parts):
        return True
    if last is None or (prompt.opening == last.opening and len(prompt.parts) > len(last.parts)):
        return False
    history = prompt.digests[prompt.static :]
    # One that is sent again is no new conversation, nor is one that slid and goes on from the last one's end.
    return history != last.digests[last.static :] and last.digests[-1] not in history[:-1]
