"""Holds the audit's cost of each Claude Code session against the client's own, and explains a difference."""

from collections import defaultdict
from decimal import Decimal

from ctxpolicy.core.display import counted, money
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import Tokens
from ctxpolicy.facts.pricing import PriceList, Tariff
from ctxpolicy.readers import Log

# Less than this does not show in the figures that the audit prints.
_ROUNDING_USD = 0.0001
_UNLISTED = "It counted {tokens} more than the log lists: calls such as for titles, or missing subagents' files."
_UNCOVERED = "It counted {tokens} fewer than the log lists: it was written before the last calls, or began anew."
_PRICES = "The tokens agree, so the prices differ: the client uses its own table, or the log omits a write's lifetime."


class OwnTotals:
    def __init__(self, prices: PriceList) -> None:
        self._prices = prices
        # By session. Summed by tariff, to be priced once.
        self._tokens: dict[str, dict[Tariff, list[int]]] = defaultdict(dict)
        self._searches_usd: dict[str, Decimal] = defaultdict(Decimal)

    def add(self, exchange: Exchange) -> None:
        session, usage = (exchange.conversation or "").partition("/")[0], exchange.usage
        if usage is None:
            return
        sums, searches = self._tokens[session], usage.web_searches
        for tariff, tokens in self._prices.calls(exchange, usage):
            sums[tariff] = list(map(int.__add__, sums[tariff], tokens)) if tariff in sums else list(tokens)
            if searches:
                self._searches_usd[session] += tariff.usd(Tokens(), searches)
                searches = 0

    def notices(self, log: Log) -> list[str]:
        """One for each reason. A filter leaves out calls that the client counted, so nothing is compared then."""
        if log.is_filtered:
            return []
        by_reason: dict[str, list[tuple[float, float, int]]] = defaultdict(list)
        for session, sums in self._tokens.items():
            if session not in log.client_totals or any(tariff.rates is None for tariff in sums):
                continue
            stated = log.client_totals[session]
            usd = float(sum((tariff.usd(Tokens(*each)) for tariff, each in sums.items()), self._searches_usd[session]))
            if abs(stated.usd - usd) >= _ROUNDING_USD:
                more = stated.tokens - sum(map(sum, sums.values()))
                by_reason[_UNLISTED if more > 0 else _UNCOVERED if more else _PRICES].append((stated.usd, usd, more))
        return [_notice(reason, sessions) for reason, sessions in by_reason.items()]


def _notice(reason: str, sessions: list[tuple[float, float, int]]) -> str:
    theirs, ours, tokens = (sum(column) for column in zip(*sessions, strict=True))
    return (
        f"Claude Code's own total for {counted(len(sessions), 'session')} is {money(Decimal(theirs))}, against "
        f"{money(Decimal(ours))} here. {reason.format(tokens=counted(abs(int(tokens)), 'token'))}"
    )
