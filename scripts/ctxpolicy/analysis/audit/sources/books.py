"""Enters each request's bill under its sources, whatever the log shows of its prompt."""

from collections.abc import Hashable
from decimal import Decimal

from ctxpolicy.analysis.audit.sources.accounts import Accounts
from ctxpolicy.analysis.audit.sources.context import Context
from ctxpolicy.analysis.audit.sources.from_prompt import CALLS_KEPT, PromptFollower
from ctxpolicy.analysis.audit.sources.from_sizes import SizeFollower
from ctxpolicy.core import pieces
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.pieces import Piece
from ctxpolicy.core.recent import Recent
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts import Rates
from ctxpolicy.facts.pricing import PriceList, Tariff
from ctxpolicy.prompt.prompt import Prompt

# Conversations without prompts that are kept in full detail. The others are folded, and remember fewer calls.
DETAILED_CONVERSATIONS = 128
_CALLS_WHEN_FOLDED = 32
_UNPRICED = Rates(*[Decimal()] * len(Rates._fields))


class _Followed:
    __slots__ = ("context", "prompts", "sizes")

    def __init__(self, context: Context) -> None:
        self.context = context
        self.prompts: PromptFollower | None = None
        self.sizes: SizeFollower | None = None

    def fold(self) -> None:
        if self.sizes and not self.prompts:
            self.sizes.fold(kept_apart=8)
            self.context.keep_latest_calls(_CALLS_WHEN_FOLDED)


class SourceBooks:
    """`accounts` is complete once every conversation that was entered has been closed."""

    def __init__(self, prices: PriceList) -> None:
        self.accounts = Accounts()
        self._prices = prices
        self._open: dict[Hashable, _Followed] = {}
        self._detailed: Recent[Hashable, _Followed] = Recent(DETAILED_CONVERSATIONS, on_forgotten=_Followed.fold)
        self._calls: Recent[int, Piece] = Recent(CALLS_KEPT)

    def enter(
        self, conversation: Hashable, exchange: Exchange, usage: Usage, prompt: Prompt | None, tariff: Tariff
    ) -> None:
        """`tariff` is that of the request as a whole."""
        if usage.web_searches:
            fees = tariff.usd(Tokens(), usage.web_searches)
            self.accounts.of(pieces.TOOL, "web_search").charge(0, fees.scaleb(6))
        if usage.tokens.output and not usage.iterations:
            self._bill(self._follow(conversation, exchange, usage.tokens, prompt), usage.tokens, tariff)
            return
        context = self._follow(conversation, exchange, usage.calls[0].tokens, prompt)
        for call, (call_tariff, tokens) in zip(usage.calls, self._prices.calls(exchange, usage), strict=True):
            self._bill(None if call.kind == "advisor_message" else context, tokens, call_tariff)
            if call.kind == "compaction":
                # The calls after it see a summary that the log has no size for.
                context = None

    def close(self, conversation: Hashable) -> None:
        if followed := self._open.pop(conversation, None):
            self._detailed.take(conversation)
            followed.context.take_from(0)
            if followed.sizes:
                followed.sizes.close()

    def _follow(
        self, conversation: Hashable, exchange: Exchange, tokens: Tokens, prompt: Prompt | None
    ) -> Context | None:
        """The conversation's context as of this request. None where nothing is known of it."""
        followed, size, added = self._open.get(conversation), tokens.prompt, exchange.added
        if not size or (prompt is None and added is None):
            return followed.context if followed and not exchange.compacted else None
        if followed is None:
            followed = self._open[conversation] = _Followed(Context(self.accounts))
        # A client's own account names the tools, which a fingerprint does not.
        if added is not None and (prompt is None or exchange.request is None):
            followed.prompts, followed.sizes = None, followed.sizes or SizeFollower(followed.context)
            followed.sizes.advance(exchange, added, tokens, size)
            if conversation not in self._detailed:
                self._detailed.put(conversation, followed)
        elif prompt:
            followed.prompts = followed.prompts or PromptFollower(followed.context, self._calls)
            followed.prompts.advance(
                exchange, prompt, min(size, prompt.total) if exchange.sums_several_passes else size
            )
        return followed.context

    def _bill(self, context: Context | None, tokens: Tokens, tariff: Tariff) -> None:
        accounts, rates, size = self.accounts, tariff.rates or _UNPRICED, tokens.prompt
        accounts.output.charge(tokens.output, rates.output * tokens.output)
        if context is None or not 0 < context.size <= size:
            uncached, read, write_5m, write_1h, _ = tokens
            cost = rates.uncached * uncached + rates.read * read + rates.write_5m * write_5m + rates.write_1h * write_1h
            accounts.unattributed.charge(size, cost)
        elif context.size == size:
            context.bill(tokens, rates)
        else:
            # A later pass of the same request, or a keep-alive: it has the known prompt, and more for this once.
            known = context.size
            context.add(accounts.unattributed, size - known)
            context.bill(tokens, rates)
            context.take_from(known)
