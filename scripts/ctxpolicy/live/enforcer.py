"""Holds each request to what the user stated, and stops a summary from being lost. Nothing else blocks a call."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from math import ceil

from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import as_count, as_text, dig
from ctxpolicy.core.ledger import Ledger
from ctxpolicy.core.recent import Recent
from ctxpolicy.facts import Facts
from ctxpolicy.facts.pricing import PriceList
from ctxpolicy.live.attempt import Attempt
from ctxpolicy.live.keeping import Keeper, Sight
from ctxpolicy.live.limits import Demand, changed_effort, overflow, passed_bounds, worst_case_usd
from ctxpolicy.live.terms import Terms
from ctxpolicy.policy import observed
from ctxpolicy.policy.checks.reduction import lost_to_summary
from ctxpolicy.policy.checks.retention import RETENTION_GAP
from ctxpolicy.policy.data_retention import judge
from ctxpolicy.policy.spelling import CLEAR_THINKING, CLEAR_TOOL_USES
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.blocks import tool_blocks
from ctxpolicy.request.features import features_of
from ctxpolicy.traffic.turns import Turn

# The quick count is within this factor of the API's for 95 prompts in 100, and the reserve must not fall short.
_COUNTING_ERROR = 1.25


class Enforcer:
    """Of the findings that it gives, the errors block a request. Only `retained_data` is safe without a lock."""

    def __init__(self, terms: Terms, facts: Facts, prices: PriceList, capacity: int) -> None:
        self._terms, self._facts, self._prices = terms, facts, prices
        self._keeper = Keeper(terms.retention)
        # By reply: the tokens of the history that a thread holds after it.
        self._thread_sizes: Recent[str, int] = Recent(capacity)

    def remember(self, attempt: Attempt, turn: Turn | None) -> None:
        """For a request that the API answered, once its account is up to date."""
        exchange, account = attempt.exchange, attempt.account
        if turn and attempt.written_prompt:
            answered = replace(exchange, request=attempt.written.request)
            self._keeper.remember(turn, answered, attempt.written_prompt, account.reply.has_summary)
        if exchange.message_id and exchange.params.get("thread"):
            self._thread_sizes.put(exchange.message_id, account.occupancy + account.output)

    def objections(self, attempt: Attempt, expected: Outcome, now: float, others_in_flight: int) -> list[Finding]:
        """It also notes in the attempt the request's size, and what to reserve for it."""
        terms, exchange = self._terms, attempt.exchange
        attempt.tokens = self._occupancy(attempt, expected)
        usd = self.reserve_for(attempt)
        attempt.reserved_usd = usd or Decimal()
        found = list(self._unknown_tools(exchange))
        if attempt.prompt and attempt.written_prompt:
            found += self._lost_history(attempt, attempt.written_prompt, expected)
            found += self._lost_to_compaction(exchange, attempt.prompt) if attempt.may_compact else ()
        if terms.governs(exchange):
            found += overflow(terms, self._ledger(attempt), attempt.compacts)
            found += changed_effort(terms.view_for(exchange), exchange.params)
        return [*found, *passed_bounds(terms, attempt.account, Demand(now, others_in_flight, usd, attempt.compacts))]

    def reserve_for(self, attempt: Attempt) -> Decimal | None:
        """Nothing without a stated bound on spend, and None if a price is unknown."""
        if "usd" not in self._terms.bounds:
            return Decimal()
        return worst_case_usd(
            attempt.exchange, ceil(_COUNTING_ERROR * attempt.tokens), attempt.may_compact, self._prices
        )

    def retained_data(self, exchange: Exchange) -> Iterator[Finding]:
        """Data that was sent cannot be called back, so a feature in doubt is an error until its gap is accepted."""
        terms, facts = self._terms, self._facts
        if not terms.retention["zero_data_retention"]:
            return
        features = features_of(exchange.params, exchange.endpoint)
        model = exchange.model or terms.policy["target"]["model"]
        for found in judge(features, model, exchange.provider, facts, exchange.day(facts.today)):
            if found.severity == "gap" and RETENTION_GAP not in terms.accepted_gaps:
                way_out = f'State it with `facts`, or pass accept_gaps=["{RETENTION_GAP}"].'
                yield found._replace(severity="error", message=f"{found.message} {way_out}")
            else:
                yield found

    def _lost_history(self, attempt: Attempt, prompt: Prompt, expected: Outcome) -> list[Finding]:
        misses_summary = any(found.code == "compaction_block_lost" for found in expected.findings)
        keeps_thinking = self._facts.model_of(attempt.exchange).get("keeps_old_thinking")
        sees_old_thinking = bool(keeps_thinking or observed.edit_of(attempt.exchange.params, CLEAR_THINKING))
        return self._keeper.objections(attempt.written, prompt, attempt.link, Sight(misses_summary, sees_old_thinking))

    def _lost_to_compaction(self, exchange: Exchange, prompt: Prompt) -> Iterator[Finding]:
        summary = observed.compaction(exchange.params)
        for field in lost_to_summary(self._terms.retention, summary, self._facts.model_of(exchange)) if summary else ():
            if self._keeper.holds(field, exchange, prompt):
                message = "This request may be compacted, and the summary would replace what must stay verbatim."
                yield finding("retention_broken", f"/retention/{field}", message)

    def _unknown_tools(self, exchange: Exchange) -> Iterator[Finding]:
        protected = self._terms.retention["tools"]
        names = [block.value.get("name") for block in tool_blocks(exchange.params)] if protected else []
        for index, name in enumerate(protected):
            if names and name not in names:
                message = f"A request has tools, and none is named {name}. If that is misspelt, it protects nothing."
                yield finding("policy_tool_unchecked", f"/retention/tools/{index}", message)

    def _ledger(self, attempt: Attempt) -> Ledger:
        exchange, planned = attempt.exchange, self._terms.view_for(attempt.exchange)["ledger"]
        window = self._facts.model_of(exchange).window or planned["window"]
        return Ledger(window, attempt.tokens, as_count(exchange.params.get("max_tokens")), planned["safety_margin"])

    def _occupancy(self, attempt: Attempt, expected: Outcome) -> int:
        """Where the server holds, fetches or clears part of the prompt, go by what the last reply counted."""
        exchange, account = attempt.exchange, attempt.account
        if attempt.prompt is None or expected.predicted is None:
            # The engine counted the messages that this request adds to its thread.
            held = self._thread_sizes.get(as_text(dig(exchange.params, "thread", "previous_message_id")), 0)
            return attempt.tokens + held
        growth = attempt.prompt.total - account.estimate
        if account.estimate and observed.edit_of(exchange.params, CLEAR_TOOL_USES):
            return min(attempt.prompt.total, account.occupancy + max(0, growth))
        return max(expected.predicted.prompt, account.occupancy + growth if account.estimate and growth >= 0 else 0)
