"""A watch under a policy: it adjusts each request, blocks what the user ruled out, and says what to keep warm."""

from dataclasses import replace

from ctxpolicy import rules
from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import as_list, dig
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts import Facts
from ctxpolicy.live.adjustments import Adjuster, Adjustments
from ctxpolicy.live.attempt import Attempt
from ctxpolicy.live.enforcer import Enforcer
from ctxpolicy.live.errors import RequestBlocked
from ctxpolicy.live.terms import Terms
from ctxpolicy.live.watch import CONVERSATIONS_KEPT, Watch
from ctxpolicy.policy.apply import keep_alive_count, warming_request
from ctxpolicy.policy.shape import KeepAlive
from ctxpolicy.request.markers import continuation_token


class PolicyWatch(Watch):
    def __init__(self, terms: Terms, facts: Facts, key: bytes) -> None:
        super().__init__(facts, key)
        self.terms = terms
        self._adjuster = Adjuster(terms, facts, self._reporter, CONVERSATIONS_KEPT)
        self._enforcer = Enforcer(terms, facts, self._counter, self._prices, CONVERSATIONS_KEPT)

    def begin(self, exchange: Exchange, now: float, drops_summaries: bool) -> Attempt:
        """Raises `RequestBlocked` if the request must not go."""
        written = replace(exchange)
        attempt = self._adjusted(exchange, now, drops_summaries)
        found = self._check(attempt)
        if exchange.request is not written.request and (fault := self._own_fault(found, written)):
            told = f"The policy's changes would draw {fault.code}, so the request goes without them."
            self._reporter.findings([finding("edit_not_added", fault.path, told)])
            exchange.request, exchange.betas, attempt.adjustments = written.request, written.betas, Adjustments()
            self._adjuster.apply(attempt.adjustments, exchange)
            attempt.prompt = self._simulator.prompt(exchange)
            found = self._check(attempt)
        expected = Outcome(attempt.conversation.name)
        if attempt.prompt:
            expected = self._simulator.preview(exchange, attempt.prompt, attempt.conversation)
        self._enforce(self._enforcer.objections(attempt, expected, now, self._in_flight))
        self._open(attempt, found)
        return attempt

    def check_upload(self, upload: Exchange) -> None:
        """Raises `RequestBlocked` if a call that creates no message would have the API keep data that it must not."""
        self._enforce(list(self._enforcer.retained_data(upload)))

    def end(self, attempt: Attempt) -> None:
        super().end(attempt)
        if attempt.exchange.usage and not attempt.is_warming:
            self._adjuster.remember(attempt.adjustments, attempt.exchange.response)
            self._enforcer.remember(attempt)

    def warming(self, sent: Attempt, now: float) -> Attempt | None:
        """The request again with no reply asked for. None if that is not safe, or could pass a bound on spend."""
        if (body := warming_request(sent.exchange.params)) is None:
            return None
        exchange = replace(sent.exchange, request=body, time=now, response=None, usage=None, status=None)
        attempt = Attempt(exchange, sent.prompt, sent.conversation, sent.account, tokens=sent.tokens, is_warming=True)
        usd, account, bound = self._enforcer.reserve_for(attempt), sent.account, self.terms.bounds.get("usd")
        if usd is None or (bound is not None and account.usd + account.reserved_usd + usd > bound):
            return None
        attempt.reserved_usd = usd
        account.reserved_usd += usd
        return attempt

    def keep_alives_after(self, attempt: Attempt, renewal: KeepAlive) -> int:
        exchange, usage, prompt = attempt.exchange, attempt.exchange.usage, attempt.prompt
        if not (usage and prompt and prompt.markers and self.terms.governs(exchange)):
            return 0
        tokens, lifetime = usage.context, prompt.markers[max(prompt.markers)]
        cached = tokens.read + tokens.written
        usd_each = self._prices.usd(exchange, Usage(Tokens(tokens.uncached, cached)))
        if not (cached and usd_each and renewal["interval_seconds"] < lifetime and _may_repeat(exchange, usage)):
            return 0
        return keep_alive_count(renewal, exchange.stop_reason, attempt.account.pauses, tokens.prompt, usd_each)

    def _adjusted(self, exchange: Exchange, now: float, drops_summaries: bool) -> Attempt:
        adjustments = self._adjuster.choose(exchange, drops_summaries)
        self._adjuster.apply(adjustments, exchange)
        attempt, request = self._attempt(exchange, now), exchange.params
        is_free = "diagnostics" not in request and not continuation_token(request)
        if self.terms.adds_diagnostics and self.terms.governs(exchange) and is_free:
            adjustments = adjustments._replace(diagnostics={"previous_message_id": attempt.account.message_id})
            exchange.request = request | {"diagnostics": adjustments.diagnostics}
        attempt.adjustments = adjustments
        return attempt

    def _own_fault(self, found: list[Finding], written: Exchange) -> Finding | None:
        """An error in the changed request that the application's own does not have."""
        errors = [each for each in found if each.severity == "error"]
        # A token is good only with the changes that its first request had, whatever our rules think of them now.
        if not errors or continuation_token(written.params):
            return None
        theirs = {each.code for each in rules.check(written, self._facts) if each.severity == "error"}
        return next((each for each in errors if each.code not in theirs), None)

    def _enforce(self, found: list[Finding]) -> None:
        if blocking := [each for each in found if each.severity == "error"]:
            raise RequestBlocked(blocking)
        self._reporter.findings(found)


def _may_repeat(exchange: Exchange, usage: Usage) -> bool:
    """A prompt that was summarised would be summarised again. After a refusal, no later request wants its entry."""
    kinds = {dig(block, "type") for block in as_list(dig(exchange.response, "content"))}
    kinds.update(call.kind for call in usage.iterations)
    return exchange.stop_reason not in (None, "refusal") and kinds.isdisjoint(("compaction", "fallback"))
