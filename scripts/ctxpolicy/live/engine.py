"""Takes a request and gives the request to send, and then takes its reply. It knows nothing of how either travels.

Any thread may call it. One lock covers the conversations and the cache, and no text is hashed under it.
"""

import json
import threading
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from ctxpolicy import rules
from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_text, dig
from ctxpolicy.core.usage import Usage
from ctxpolicy.facts import Facts
from ctxpolicy.facts.pricing import PriceList
from ctxpolicy.live.adjustments import Adjuster, Adjustments
from ctxpolicy.live.attempt import Account, Attempt
from ctxpolicy.live.enforcer import Enforcer
from ctxpolicy.live.errors import RequestBlocked
from ctxpolicy.live.reporter import Reporter
from ctxpolicy.live.terms import Terms
from ctxpolicy.policy.apply import warming_request
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import TTL_5M, continuation_token
from ctxpolicy.rules.checker import RequestChecker
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.traffic.conversations import Conversations, Placed
from ctxpolicy.wire.bodies import complete
from ctxpolicy.wire.reading import Reading

CONVERSATIONS_KEPT = 5000


class Engine:
    """Without `terms` it changes and blocks nothing. Under one `key`, a prompt has the same keys in every process."""

    def __init__(self, facts: Facts, terms: Terms | None, key: bytes, clock: Callable[[], float]) -> None:
        self.terms, self.clock, self.prices = terms, clock, PriceList(facts)
        self._facts, self._counter, self._reporter = facts, TokenCounter("quick"), Reporter()
        self._conversations = Conversations(lambda: Account(now := clock(), now), CONVERSATIONS_KEPT)
        self._simulator = Simulator(facts, self._counter, key, conversations=self._conversations)
        self.digests = self._simulator.digests
        self._checker = RequestChecker(facts)
        self._adjuster = Adjuster(terms, facts, self._reporter, CONVERSATIONS_KEPT) if terms else None
        self._enforcer = Enforcer(terms, facts, self.prices, CONVERSATIONS_KEPT) if terms else None
        self._in_flight = 0
        self._lock = threading.Lock()

    def begin(self, written: Exchange, drops_summaries: bool = False) -> Attempt:
        """The attempt's exchange has the request to send. Raises `RequestBlocked` if none must go.

        `drops_summaries` is true of a caller that would lose a compaction block in the reply.
        """
        now = written.time = self.clock()
        exchange, adjustments, found = self._adjusted(written, drops_summaries)
        prompt = self._simulator.prompt(exchange)
        tokens = 0 if prompt else self._counter.count(exchange.params, self._facts.model_of(exchange)).tokens
        objections = list(self._enforcer.retained_data(exchange)) if self._enforcer else []
        doubts = [each for each in found if each.severity == "error"]
        with self._lock:
            placed = self._conversations.place(exchange, prompt)
            attempt = Attempt(exchange, prompt, placed.conversation, placed.link, adjustments, doubts, tokens)
            self._open(attempt, objections, now)
        self._reporter.findings([*objections, *(each for each in found if each.severity != "error")])
        return attempt

    def check_upload(self, upload: Exchange) -> None:
        """Raises `RequestBlocked` if a call that creates no message would have the API keep data that it must not."""
        found = list(self._enforcer.retained_data(upload)) if self._enforcer else []
        _block_on_errors(found)
        self._reporter.findings(found)

    def warming(self, sent: Attempt) -> Attempt | None:
        """The request again with no reply asked for. None if that is not safe, or could pass a bound on spend."""
        if not (self.terms and self._enforcer) or (body := warming_request(sent.exchange.params)) is None:
            return None
        exchange = replace(sent.exchange, request=body, time=self.clock(), response=None, usage=None, status=None)
        attempt = Attempt(exchange, sent.prompt, sent.account, sent.link, tokens=sent.tokens, is_warming=True)
        usd, account, bound = self._enforcer.reserve_for(attempt), sent.account, self.terms.bounds.get("usd")
        with self._lock:
            if usd is None or (bound is not None and account.usd + account.reserved_usd + usd > bound):
                return None
            attempt.reserved_usd = usd
            account.reserved_usd += usd
        return attempt

    def finish(self, attempt: Attempt, body: JsonObject | None) -> None:
        """Call it once for each attempt. `body` is the reply or the error as far as it arrived, or None."""
        exchange, account, usd = attempt.exchange, attempt.account, Decimal()
        try:
            _take_body(exchange, body)
            reply = self._simulator.reply(exchange)
            if exchange.usage:
                usd = self.prices.usd(exchange, self._billed(exchange, exchange.usage)) or usd
        finally:
            # A fault of our own must leave nothing reserved.
            with self._lock:
                account.usd, account.reserved_usd = account.usd + usd, account.reserved_usd - attempt.reserved_usd
                if not attempt.is_warming:
                    self._in_flight, account.open_turns = self._in_flight - 1, account.open_turns - 1
                    account.turns += exchange.usage is not None
        with self._lock:
            outcome = self._simulator.settle(exchange, attempt.prompt, Placed(account, attempt.link), reply)
            if exchange.usage and not attempt.is_warming:
                self._note_turn(attempt, exchange.usage, outcome)
        self._reporter.findings([*attempt.doubts, *outcome.findings], exchange)
        self._reporter.miss(outcome)

    def _adjusted(self, written: Exchange, drops_summaries: bool) -> tuple[Exchange, Adjustments, list[Finding]]:
        """The exchange with the policy's changes, unless they would draw an error, and the rules' findings on it."""
        if self._adjuster is None:
            return written, Adjustments(), self._checker.check(written)
        adjustments = self._adjuster.choose(written, drops_summaries)
        found = self._checker.check(exchange := self._adjuster.applied(adjustments, written))
        if exchange.request is not written.request and (fault := self._own_fault(found, written)):
            told = f"The policy's changes would draw {fault.code}, so the request goes without them."
            self._reporter.findings([finding("edit_not_added", fault.path, told)])
            adjustments = Adjustments()
            found = self._checker.check(exchange := self._adjuster.applied(adjustments, written))
        return exchange, adjustments, found

    def _own_fault(self, found: list[Finding], written: Exchange) -> Finding | None:
        """An error in the changed request that the application's own does not have."""
        errors = [each for each in found if each.severity == "error"]
        # A token is good only with the changes that its first request had, whatever our rules think of them now.
        if not errors or continuation_token(written.params):
            return None
        theirs = {each.code for each in rules.check(written, self._facts) if each.severity == "error"}
        return next((each for each in errors if each.code not in theirs), None)

    def _open(self, attempt: Attempt, objections: list[Finding], now: float) -> None:
        """Adds to `objections`, and counts the request as in flight unless one of them blocks it."""
        exchange, prompt, account = attempt.exchange, attempt.prompt, attempt.account
        if account.is_unfinished and _has_same_parts(prompt, account.prompt):
            account.turns, account.is_unfinished = account.turns - 1, False
        if attempt.adjustments.diagnostics and not continuation_token(exchange.params):
            diagnostics = {"previous_message_id": account.message_id}
            attempt.adjustments = attempt.adjustments._replace(diagnostics=diagnostics)
            exchange.request = exchange.params | {"diagnostics": diagnostics}
        if self._enforcer:
            expected = self._simulator.preview(exchange, prompt, account) if prompt else Outcome(account.name)
            objections += self._enforcer.objections(attempt, expected, now, self._in_flight)
            _block_on_errors(objections)
        self._in_flight += 1
        account.open_turns += 1
        account.reserved_usd += attempt.reserved_usd

    def _note_turn(self, attempt: Attempt, usage: Usage, outcome: Outcome) -> None:
        exchange, account = attempt.exchange, attempt.account
        start = exchange.time or account.last_start
        account.pauses += start - account.last_start > TTL_5M
        account.compactions += usage.compacted
        account.last_start, account.message_id = start, exchange.message_id
        # Where server tools made usage a sum of several passes, only our own count shows the prompt.
        account.occupancy = (usage.context if exchange.first_call else outcome.predicted or usage.context).prompt
        account.estimate, account.output = attempt.prompt.total if attempt.prompt else 0, usage.context.output
        account.is_unfinished = exchange.stop_reason is None
        if self._adjuster and self._enforcer:
            self._adjuster.remember(attempt.adjustments, exchange.response)
            self._enforcer.remember(attempt, outcome.turn)

    def _billed(self, exchange: Exchange, usage: Usage) -> Usage:
        """A stream that broke off never reports its output, so what arrived of it is counted."""
        if exchange.stop_reason or usage.iterations:
            return usage
        arrived = json.dumps(dig(exchange.response, "content"), ensure_ascii=False)
        output = max(usage.tokens.output, self._counter.text(arrived, self._facts.model_of(exchange)))
        return usage._replace(tokens=usage.tokens._replace(output=output))


def _block_on_errors(found: list[Finding]) -> None:
    if errors := [each for each in found if each.severity == "error"]:
        raise RequestBlocked(errors)


def _has_same_parts(one: Prompt | None, other: Prompt | None) -> bool:
    return one is not None and other is not None and one.keys == other.keys


def _take_body(exchange: Exchange, body: JsonObject | None) -> None:
    exchange.response = body if body and (body.get("usage") or body.get("error")) else {"error": {"type": "no_reply"}}
    label = exchange.id
    complete(exchange, Reading())
    # A client that falls back to another model by itself hands on the usage of the model that answered.
    fell_back = any(dig(block, "type") == "fallback" for block in as_list(exchange.response.get("content")))
    if fell_back and exchange.usage and not exchange.usage.iterations:
        exchange.model = as_text(exchange.response.get("model")) or exchange.model
    exchange.id = label or as_text(exchange.response.get("id"))
