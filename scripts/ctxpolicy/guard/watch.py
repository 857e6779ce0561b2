"""The guard's judgement and memory, apart from how requests travel. It takes no lock."""

import logging
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from ctxpolicy.audit.pricing import PriceList
from ctxpolicy.audit.requests import RequestChecker
from ctxpolicy.cache.conversations import Conversation
from ctxpolicy.cache.markers import TTL_5M
from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.cache.prompt import Prompt
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.display import plain
from ctxpolicy.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.findings import Finding, catalogue
from ctxpolicy.guard.errors import RequestBlocked
from ctxpolicy.guard.limits import Account, conflicts, overflow, passed_bounds
from ctxpolicy.jsonvalue import as_count, as_list, dig
from ctxpolicy.ledger import Ledger
from ctxpolicy.policy.apply import apply_policy, keep_alive_count
from ctxpolicy.policy.shape import Policy
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.usage import Tokens, Usage

log = logging.getLogger("ctxpolicy")
CONVERSATIONS_KEPT = 5000
_FINDINGS_REMEMBERED = 1000
_ALWAYS_BLOCKING = ("compaction_block_lost",)


@dataclass(slots=True, eq=False)
class Attempt:
    """`exchange` holds the request as it is sent. `is_warming` marks the guard's own requests."""

    exchange: Exchange
    prompt: Prompt | None
    conversation: Conversation
    account: Account
    is_warming: bool = False
    is_open: bool = True


class Watch:
    def __init__(self, policy: Policy | None, facts: Facts, key: bytes) -> None:
        self.policy, self.facts = policy, facts
        self.in_flight = 0
        self._counter = TokenCounter("quick")
        self._simulator = Simulator(facts, self._counter, key, capacity=CONVERSATIONS_KEPT)
        self._checker = RequestChecker(facts, CONVERSATIONS_KEPT)
        self._prices = PriceList(facts)
        self._accounts: OrderedDict[str, Account] = OrderedDict()
        self._logged: set[tuple[str, str]] = set()

    def governing(self, exchange: Exchange) -> Policy | None:
        """A policy's settings suit one model. Calls to another are checked and bounded, and not changed."""
        target = self.policy and self.facts.model(self.policy["target"]["model"], self.policy["target"]["provider"])
        return self.policy if target and target.id == self.facts.model_of(exchange).id else None

    def begin(self, exchange: Exchange, now: float, drops_summaries: bool) -> Attempt:
        """Raises `RequestBlocked` where there is a policy and the request must not go."""
        if policy := self.governing(exchange):
            exchange.request, exchange.betas = apply_policy(policy, exchange.request or {}, exchange.betas or ())
        prompt = self._simulator.prompt(exchange)
        conversation = self._simulator.conversation(exchange, prompt)
        attempt = Attempt(exchange, prompt, conversation, self._account(exchange, prompt, conversation, now))
        if policy and policy["diagnostics"]["enabled"] and "diagnostics" not in exchange.params:
            exchange.request = exchange.params | {"diagnostics": {"previous_message_id": attempt.account.message_id}}
        outcome = Outcome(conversation.name, prompt=prompt)
        if self.policy and prompt:
            outcome = self._simulator.preview(exchange, prompt, conversation)
        found = [*self._checker.check(exchange, outcome), *outcome.findings]
        if self.policy:
            found += self._forbidden(self.policy, attempt, outcome, now)
            found += conflicts(self.policy, exchange.params, policy is not None, drops_summaries)
            if blocking := [each for each in found if each.severity == "error" or each.code in _ALWAYS_BLOCKING]:
                raise RequestBlocked(blocking)
        self._report(found)
        self.in_flight += 1
        return attempt

    def warming(self, sent: Attempt, body: dict[str, object], now: float) -> Attempt:
        exchange = replace(sent.exchange, request=body, time=now, response=None, usage=None, status=None)
        return Attempt(exchange, sent.prompt, sent.conversation, sent.account, is_warming=True)

    def end(self, attempt: Attempt) -> None:
        exchange, account = attempt.exchange, attempt.account
        outcome = self._simulator.observe(exchange, attempt.prompt, attempt.conversation)
        self._report(list(outcome.findings))
        if outcome.lost_tokens or outcome.cause == "below_minimum":
            self._report_miss(outcome)
        if not (usage := exchange.usage):
            return
        account.usd += self._prices.usd(exchange, usage) or 0
        account.compactions += any(call.kind == "compaction" for call in usage.iterations)
        if not attempt.is_warming:
            start = exchange.time or account.last_start
            account.turns, account.pauses = account.turns + 1, account.pauses + (start - account.last_start > TTL_5M)
            account.last_start, account.message_id = start, exchange.message_id
            account.occupancy = (usage.context if exchange.first_call else outcome.predicted or usage.context).prompt
            account.estimate = attempt.prompt.total if attempt.prompt else 0

    def keep_alives_after(self, attempt: Attempt) -> int:
        exchange, account, policy = attempt.exchange, attempt.account, self.governing(attempt.exchange)
        tokens = exchange.usage.context if exchange.usage else Tokens()
        if not policy or not exchange.stop_reason or not (cached := tokens.read + tokens.written):
            return 0
        usd_each = self._prices.usd(exchange, Usage(Tokens(tokens.uncached, cached)))
        if not usd_each:
            return 0
        most = keep_alive_count(
            policy["caching"]["keep_alive"], exchange.stop_reason, account.pauses, tokens.prompt, usd_each
        )
        return max(0, min(most, int((Decimal(policy["bounds"]["usd"]) - account.usd) / usd_each)))

    def _account(self, exchange: Exchange, prompt: Prompt | None, conversation: Conversation, now: float) -> Account:
        account = self._accounts.pop(conversation.name, None)
        if account is None or (prompt and exchange.conversation is None and _starts_anew(prompt, conversation.prompt)):
            account = Account(now, now)
        if len(self._accounts) >= CONVERSATIONS_KEPT:
            self._accounts.popitem(last=False)
        self._accounts[conversation.name] = account
        return account

    def _forbidden(self, policy: Policy, attempt: Attempt, outcome: Outcome, now: float) -> Iterator[Finding]:
        exchange, request, model = attempt.exchange, attempt.exchange.params, self.facts.model_of(attempt.exchange)
        tokens = self._occupancy(attempt, outcome)
        summary = policy["compaction"] if self.governing(exchange) else None
        at_threshold = summary and summary["kind"] == "threshold" and tokens >= summary["trigger_tokens"]
        compacts = bool(at_threshold or request.get("compaction"))
        window = model.window or (policy["ledger"]["window"] if self.governing(exchange) else None)
        ledger = Ledger(window, tokens, as_count(request.get("max_tokens")), policy["ledger"]["safety_margin"])
        yield from overflow(ledger, compacts)
        usd = self._prices.usd(exchange, Usage(outcome.predicted)) if outcome.predicted else None
        yield from passed_bounds(policy, attempt.account, now, self.in_flight, usd or Decimal(), compacts)

    def _occupancy(self, attempt: Attempt, outcome: Outcome) -> int:
        """Where the server holds or clears part of the history, the last reply's count and what was added since."""
        exchange, account = attempt.exchange, attempt.account
        if attempt.prompt is None or outcome.predicted is None:
            return account.occupancy + self._counter.count(exchange.params, self.facts.model_of(exchange)).tokens
        edits = as_list(dig(exchange.request, "context_management", "edits"))
        if account.estimate and any(str(dig(edit, "type")).startswith("clear_tool") for edit in edits):
            return min(attempt.prompt.total, account.occupancy + max(0, attempt.prompt.total - account.estimate))
        return outcome.predicted.prompt

    def _report(self, found: list[Finding]) -> None:
        """Each finding once, since most come back on every turn."""
        for each in found:
            if (each.code, each.path) not in self._logged:
                if len(self._logged) >= _FINDINGS_REMEMBERED:
                    self._logged.clear()
                self._logged.add((each.code, each.path))
                level = logging.INFO if each.severity == "gap" else logging.WARNING
                log.log(level, "%s", plain(f"{each.severity} {each.code} at {each.path or '/'}: {each.message}"))

    def _report_miss(self, outcome: Outcome) -> None:
        code = f"cache_{outcome.cause}"
        detail = outcome.detail or catalogue()[code].reason
        if outcome.lost_tokens:
            place = f" at {outcome.path}" if outcome.path else ""
            log.warning("%s", plain(f"{code}{place}: {outcome.lost_tokens:,} tokens were not read. {detail}"))
        else:
            self._report([Finding(code, "warning", "", detail)])


def _starts_anew(prompt: Prompt, last: Prompt | None) -> bool:
    """Many conversations open with the same words, or with the same worked examples and then their own question."""
    if "compaction" in prompt.types:
        return False
    if all(part.role != "assistant" for part in prompt.parts):
        return True
    if last is None or prompt.opening != last.opening or len(prompt.parts) > len(last.parts):
        return False
    return prompt.digests[-1] != last.digests[-1] and prompt.types[-1] != "tool_result"
