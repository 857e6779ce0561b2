"""Takes a request and gives the request to send, and then takes its reply. It knows nothing of how either travels.

Any thread may call it. One lock covers the conversations and the cache, and no text is hashed under it.
"""

import json
import threading
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from http import HTTPStatus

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
from ctxpolicy.live.calls import Caller
from ctxpolicy.live.course import CACHING, EDITS
from ctxpolicy.live.enforcer import Enforcer
from ctxpolicy.live.errors import RequestBlocked
from ctxpolicy.live.reporter import Reporter
from ctxpolicy.live.steering import Mode, Steering
from ctxpolicy.live.terms import Terms
from ctxpolicy.policy.apply import warming_request
from ctxpolicy.policy.routes import AS_SENT, Strategy
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import TTL_5M, continuation_token, has_unknown_marker_fields
from ctxpolicy.reshaping import STEADY_TOOLS
from ctxpolicy.rules.checker import RequestChecker
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.traffic.conversations import Conversations, Placed
from ctxpolicy.wire.bodies import complete
from ctxpolicy.wire.reading import Reading

CONVERSATIONS_KEPT = 5000
# No model caches fewer than 512 tokens, and a token is seldom under two bytes.
_FEWEST_BYTES_WORTH_CACHING = 1024


_ANYONE, _WATCHING = Caller(), Mode()


class Engine:
    """With no `terms` and no `mode` it changes and blocks nothing. Under one `key`, keys agree in every process."""

    def __init__(
        self, facts: Facts, terms: Terms | None, key: bytes, clock: Callable[[], float], mode: Mode = _WATCHING
    ) -> None:
        self.terms, self.clock, self.mode = terms, clock, mode
        self._facts, self._counter, self._reporter = facts, TokenCounter("quick", mode.room), Reporter()
        self._prices, self._checker = PriceList(facts), RequestChecker(facts, mode.room)
        self._conversations = Conversations(lambda: Account(now := clock(), now), CONVERSATIONS_KEPT)
        self._simulator = Simulator(facts, self._counter, key, conversations=self._conversations, room=mode.room)
        self.digests = self._simulator.digests
        self.steering = Steering(facts, self.digests, terms.routes if terms else (), mode)
        self._adjuster = Adjuster(terms, facts, self._reporter, CONVERSATIONS_KEPT)
        self._enforcer = Enforcer(terms, facts, self._prices, CONVERSATIONS_KEPT) if terms else None
        self._in_flight = 0
        self._lock = threading.Lock()

    def must_see_first(self, body_bytes: int) -> bool:
        """Whether a request of this size must wait for `begin`. Any other may be sent, and begun meanwhile."""
        mode = self.mode
        may_gain = mode.repairs or (mode.optimize and body_bytes >= _FEWEST_BYTES_WORTH_CACHING)
        return not mode.shadow and bool(self.terms or may_gain)

    def begin(self, written: Exchange, caller: Caller = _ANYONE, rejected: Attempt | None = None) -> Attempt:
        """The attempt's exchange has the request to send. Raises `RequestBlocked` if none must go.

        With `rejected`, an attempt at the same request that the API would not take, it goes without our changes.
        """
        now = written.time = self.clock()
        prompt = self._simulator.prompt(written)
        course, strategy, is_learned = self.steering.choose(written, is_marked=bool(prompt and prompt.markers))
        with self._lock:
            placed = self._conversations.place(written, prompt)
        attempt = Attempt(written, written, placed.conversation, course, placed.link, prompt, prompt)
        attempt.is_learned, attempt.setbacks, attempt.may_warm = is_learned, course.setbacks, caller.may_warm
        if rejected or (caller.has_sent and not self.mode.shadow):
            attempt.rejected_changes = rejected.changes if rejected else ()
            self._change(attempt, Adjustments())
        else:
            if strategy.caching != AS_SENT and has_unknown_marker_fields(written.params):
                # Ours would take the place of markers that mean more than we know.
                strategy = strategy._replace(caching=AS_SENT)
            attempt.strategy = strategy
            self._reshape(attempt, placed, caller.identity)
            may_edit = EDITS not in course.rejected
            self._change(attempt, self._adjuster.choose(written, strategy.caching, may_edit, caller.drops_summaries))
        objections = self._check_before_sending(attempt, self._enforcer) if self._enforcer else []
        # The retry of a reply that broke off is known by its prompt, which must not be built under the lock.
        if attempt.account.is_unfinished:
            attempt.prompt = attempt.prompt or self._simulator.prompt(attempt.exchange)
        with self._lock:
            self._open(attempt, objections, now)
        self._reporter.findings(objections)
        return attempt

    def check_upload(self, upload: Exchange) -> None:
        """Raises `RequestBlocked` if a call that creates no message would have the API keep data that it must not."""
        found = list(self._enforcer.retained_data(upload)) if self._enforcer else []
        self._block_on_errors(found)
        self._reporter.findings(found)

    def warming(self, sent: Attempt) -> Attempt | None:
        """The request again with no reply asked for. None if that is not safe, or could pass a bound on spend."""
        if (body := warming_request(sent.exchange.params)) is None:
            return None
        exchange = replace(sent.exchange, request=body, time=self.clock(), response=None, usage=None, status=None)
        attempt = replace(sent, exchange=exchange, findings=[], reserved_usd=Decimal(), is_warming=True)
        attempt.prompt = attempt.prompt or self._simulator.prompt(sent.exchange)
        usd = self._enforcer.reserve_for(attempt) if self._enforcer else Decimal()
        account, bound = sent.account, self.terms.bounds.get("usd") if self.terms else None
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
            found = self._findings(attempt) if attempt.findings is None else attempt.findings
            self._build_prompts(attempt)
            _take_body(exchange, body)
            exchange.faults = _faults_of(exchange, found)
            reply = self._simulator.reply(exchange)
            if exchange.usage:
                usd = self._prices.usd(exchange, self._billed(exchange, exchange.usage)) or usd
        finally:
            # A fault of our own must leave nothing reserved.
            with self._lock:
                account.usd, account.reserved_usd = account.usd + usd, account.reserved_usd - attempt.reserved_usd
                if not attempt.is_warming:
                    self._in_flight, account.open_turns = self._in_flight - 1, account.open_turns - 1
                    account.turns += exchange.usage is not None
        with self._lock:
            placed = Placed(account, attempt.link, attempt.written_prompt)
            outcome = self._simulator.settle(exchange, attempt.prompt, placed, reply)
            exchange.seen_change = outcome.seen_change
            if exchange.usage and not attempt.is_warming:
                self._note_turn(attempt, exchange.usage, outcome)
        if attempt.reshaped and not attempt.is_warming:
            attempt.course.reshaper.note_reply(attempt.reshaped, exchange)
        attempt.usd, attempt.lost_usd = usd, Decimal()
        if exchange.usage and outcome.lost_tokens:
            tariff, paid = next(self._prices.calls(exchange, exchange.usage))
            attempt.lost_usd = tariff.lost_usd(outcome.lost_tokens, paid)
        if exchange.usage:
            self.steering.settle(attempt, exchange.usage, outcome)
        self._reporter.findings([*found, *outcome.findings], exchange)
        self._reporter.miss(outcome)

    def _findings(self, attempt: Attempt) -> list[Finding]:
        """Call it before the reply is known, since the rules go easy on a request that the API has taken."""
        exchange = attempt.exchange
        # Judging a history is nearly half of the work on a call, and is not what an optimizing guard is for.
        if self.mode.optimize and exchange.status == HTTPStatus.OK:
            return self._checker.check_accepted(exchange)
        return self._checker.check(replace(exchange, status=None))

    def _reshape(self, attempt: Attempt, placed: Placed[Account], caller: str) -> None:
        written, strategy = attempt.written, attempt.strategy
        wanted = [*strategy.repairs, *([STEADY_TOOLS] if strategy.steady_tools else [])]
        # A token that takes up a stopped turn is good only with the very prompt that earned it.
        credit_betas = self._facts.betas_for("fallback_credit")
        if written.params.get("resumption") or not set(credit_betas).isdisjoint(written.betas or ()):
            wanted = []
        if attempt.written_prompt:
            attempt.reshaped = attempt.course.reshaper.reshape(written, attempt.written_prompt, placed, wanted, caller)

    def _change(self, attempt: Attempt, adjustments: Adjustments) -> None:
        written, reshaped = attempt.written, attempt.reshaped
        request = self._adjuster.applied(adjustments, reshaped.request if reshaped else written.params)
        if reshaped:
            request = attempt.course.reshaper.finished(reshaped, request)
        attempt.adjustments, attempt.exchange, attempt.prompt = adjustments, replace(written), attempt.written_prompt
        attempt.changed, attempt.changes = None, ()
        if request is written.request and not adjustments.betas:
            return
        changed = attempt.changed = written.with_request(request)
        changed.betas = tuple(dict.fromkeys((*(written.betas or ()), *adjustments.betas)))
        changed.marked_by_guard = adjustments.caching is not None
        changed.reshaped = tuple(reshaped.applied) if reshaped and reshaped.applied else None
        made = {CACHING: adjustments.caching, EDITS: adjustments.edits or adjustments.betas or adjustments.diagnostics}
        attempt.changes = (*(name for name, change in made.items() if change), *(changed.reshaped or ()))
        if not self.mode.shadow:
            attempt.exchange, attempt.prompt = changed, None

    def _build_prompts(self, attempt: Attempt) -> None:
        """Those that only the books need, so that they do not hold up the request."""
        if attempt.is_warming or not (written := attempt.written_prompt):
            return
        attempt.prompt = attempt.prompt or self._simulator.prompt(attempt.exchange)
        imagined = attempt.changed if self.mode.shadow else None
        attempt.other_prompt = self._simulator.prompt(imagined) if imagined else written
        if attempt.is_learned and attempt.reshaped and attempt.is_reshaped:
            attempt.own_prompt = self._simulator.prompt(attempt.written.with_request(attempt.reshaped.request))
        elif attempt.is_learned:
            attempt.own_prompt = written

    def _check_before_sending(self, attempt: Attempt, enforcer: Enforcer) -> list[Finding]:
        """Under a policy: drop changes that our rules find an error in, size the request, and judge its data."""
        if attempt.changes and not self.mode.shadow:
            attempt.findings = self._checker.check(attempt.exchange)
            if fault := self._own_fault(attempt.findings, attempt.written):
                told = f"The policy's changes would draw {fault.code}, so the request goes without them."
                self._reporter.findings([finding("edit_not_added", fault.path, told)])
                attempt.strategy, attempt.findings, attempt.reshaped = Strategy(), None, None
                self._change(attempt, Adjustments())
        exchange = attempt.exchange
        attempt.prompt = attempt.prompt or self._simulator.prompt(exchange)
        if attempt.prompt is None:
            attempt.tokens = self._counter.count(exchange.params, self._facts.model_of(exchange)).tokens
        return list(enforcer.retained_data(exchange))

    def _own_fault(self, found: list[Finding], written: Exchange) -> Finding | None:
        """An error in the changed request that the application's own does not have."""
        errors = [each for each in found if each.severity == "error"]
        # A token is good only with the changes that its first request had, whatever our rules think of them now.
        if not errors or continuation_token(written.params):
            return None
        theirs = {each.code for each in rules.check(written, self._facts) if each.severity == "error"}
        return next((each for each in errors if each.code not in theirs), None)

    def _block_on_errors(self, found: list[Finding]) -> None:
        if not self.mode.shadow and (errors := [each for each in found if each.severity == "error"]):
            raise RequestBlocked(errors)

    def _open(self, attempt: Attempt, objections: list[Finding], now: float) -> None:
        """Adds to `objections`, and counts the request as in flight unless one of them blocks it."""
        exchange, prompt, account = attempt.exchange, attempt.prompt, attempt.account
        if account.is_unfinished and _has_same_parts(prompt, account.prompt):
            account.turns, account.is_unfinished = account.turns - 1, False
        if attempt.adjustments.diagnostics and not self.mode.shadow and not continuation_token(exchange.params):
            diagnostics = {"previous_message_id": account.message_id}
            attempt.adjustments = attempt.adjustments._replace(diagnostics=diagnostics)
            exchange.request = exchange.params | {"diagnostics": diagnostics}
        if self._enforcer:
            expected = self._simulator.preview(exchange, prompt, account) if prompt else Outcome(account.name)
            objections += self._enforcer.objections(attempt, expected, now, self._in_flight)
            self._block_on_errors(objections)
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
        if usage.compacted and account.reply.has_summary:
            # The next prompt starts at the summary, so its growth cannot be measured from this one.
            account.estimate = 0
        account.is_unfinished = exchange.stop_reason is None
        self._adjuster.remember(attempt.adjustments, exchange.response)
        if self._enforcer:
            self._enforcer.remember(attempt, outcome.turn)

    def _billed(self, exchange: Exchange, usage: Usage) -> Usage:
        """A stream that broke off never reports its output, so what arrived of it is counted."""
        if exchange.stop_reason or usage.iterations:
            return usage
        arrived = json.dumps(dig(exchange.response, "content"), ensure_ascii=False)
        output = max(usage.tokens.output, self._counter.text(arrived, self._facts.model_of(exchange)))
        return usage._replace(tokens=usage.tokens._replace(output=output))


def _has_same_parts(one: Prompt | None, other: Prompt | None) -> bool:
    return one is not None and other is not None and one.keys == other.keys


def _faults_of(exchange: Exchange, found: list[Finding]) -> tuple[tuple[str, str], ...] | None:
    """For a trace without text to keep. A finding's message may quote the request."""
    is_rejected = HTTPStatus.BAD_REQUEST <= (exchange.status or 0) < HTTPStatus.TOO_MANY_REQUESTS
    return tuple((each.code, each.path) for each in found if is_rejected and each.severity == "error") or None


def _take_body(exchange: Exchange, body: JsonObject | None) -> None:
    exchange.response = body if body and (body.get("usage") or body.get("error")) else {"error": {"type": "no_reply"}}
    label = exchange.id
    complete(exchange, Reading())
    # A client that falls back to another model by itself hands on the usage of the model that answered.
    fell_back = any(dig(block, "type") == "fallback" for block in as_list(exchange.response.get("content")))
    if fell_back and exchange.usage and not exchange.usage.iterations:
        exchange.model = as_text(exchange.response.get("model")) or exchange.model
    exchange.id = label or as_text(exchange.response.get("id"))
