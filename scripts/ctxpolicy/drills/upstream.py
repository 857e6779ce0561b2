"""The simulated API without its socket. It also makes context edits and summaries, and keeps what arrives."""

import threading
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, dig
from ctxpolicy.core.usage import Tokens, parse_usage
from ctxpolicy.facts import Facts
from ctxpolicy.facts.pricing import PriceList
from ctxpolicy.offline.answers import billed_text, message_of, rejection_for
from ctxpolicy.offline.billing import Billing
from ctxpolicy.offline.editing import blocks_of, edited
from ctxpolicy.offline.replies import Reply
from ctxpolicy.policy.observed import compaction_trigger, edit_of
from ctxpolicy.policy.spelling import COMPACT
from ctxpolicy.readers.formats.trace import tokens_json
from ctxpolicy.rules.checker import RequestChecker


class Arrival(NamedTuple):
    """`read` are the messages that the model had before it when it answered, and `size` their prompt's tokens."""

    request: JsonObject
    status: int
    body: JsonObject
    read: list[JsonObject]
    size: int
    billed: Tokens = Tokens()
    usd: Decimal | None = Decimal()

    @property
    def is_warming(self) -> bool:
        return bool(self.request["max_tokens"] == 0)

    @property
    def summaries(self) -> list[JsonObject]:
        """Those without content failed."""
        return blocks_of([self.body], "compaction") if self.status == 200 else []


class Upstream:
    """While `summary_fails`, a compaction gives no summary."""

    def __init__(self, facts: Facts) -> None:
        self.arrivals: list[Arrival] = []
        self.summary_fails = False
        self._facts, self._billing, self._prices = facts, Billing(facts), PriceList(facts)
        self._checker = RequestChecker(facts)
        self._lock = threading.Lock()

    def count(self, exchange: Exchange) -> int:
        return self._billing.count(exchange)

    def take(self, sent: Exchange, reply: Reply) -> Arrival:
        with self._lock:
            self.arrivals.append(arrival := self._answer(replace(sent, first_byte_time=sent.time), reply))
        return arrival

    def _answer(self, sent: Exchange, reply: Reply) -> Arrival:
        model, request = self._facts.model_of(sent), sent.params
        keeps_thinking = model.get("keeps_old_thinking") is not False
        seen = sent.with_request(edited(request, keeps_thinking, lambda each: self.count(sent.with_request(each))))
        size = self.count(seen)
        # The rules allow for error in our count. Here that count is the truth.
        rejection = rejection_for(each for each in self._checker.check(sent) if each.code != "prompt_too_long")
        needed = size + (request["max_tokens"] if model.get("soft_overflow") is False else 0)
        if not rejection and model.window and needed > model.window:
            rejection = Reply.error(400, f"prompt is too long: {needed} tokens > {model.window} maximum")
        if rejection:
            return Arrival(request, rejection.status, rejection.fields, [], size)
        edit = edit_of(request, COMPACT)
        if request["max_tokens"] and (request.get("compaction") or (edit and size > compaction_trigger(edit))):
            return self._summarise(sent, seen, reply)
        blocks = reply.blocks if request["max_tokens"] else []
        return self._answered(sent, seen, reply, blocks, self._billing.charge(seen, billed_text(blocks)))

    def _summarise(self, sent: Exchange, seen: Exchange, reply: Reply) -> Arrival:
        words = None if self.summary_fails else f"A summary of the work up to request {len(self.arrivals) + 1}."
        block: JsonObject = {"type": "compaction", "content": words}
        calls = [{"type": "compaction", **tokens_json(self._billing.charge(seen, words or ""))}]
        if sent.params.get("compaction"):
            blocks = [block | {"signature": "c2ltdWxhdGVk"}] if words else []
            paused = Reply(stop_reason="compaction" if words else "max_tokens", usage={"iterations": calls})
            return self._answered(sent, seen, paused, blocks, Tokens())
        if words:
            seen = seen.with_request(seen.params | {"messages": [{"role": "assistant", "content": [block]}]})
        if dig(edit_of(sent.params, COMPACT), "pause_after_compaction"):
            paused = Reply(stop_reason="compaction", usage={"iterations": calls})
            return self._answered(sent, seen, paused, [block], Tokens())
        billed = self._billing.charge(seen, billed_text(reply.blocks))
        calls.append({"type": "message", **tokens_json(billed), **reply.usage})
        reply = replace(reply, usage=reply.usage | {"iterations": calls})
        return self._answered(sent, seen, reply, [block, *reply.blocks], billed)

    def _answered(
        self, sent: Exchange, seen: Exchange, reply: Reply, blocks: list[JsonObject], billed: Tokens
    ) -> Arrival:
        body = message_of(f"drill_{len(self.arrivals) + 1:06}", sent, reply, blocks, billed)
        usage = parse_usage(body["usage"])
        usd = usage and self._prices.usd(replace(sent, response=body, stop_reason=body["stop_reason"]), usage)
        return Arrival(sent.params, 200, body, seen.params["messages"], self.count(seen), billed, usd)
