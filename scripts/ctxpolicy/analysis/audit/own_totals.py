"""Holds the audit's cost of each Claude Code session against the client's own, and explains a difference."""

from collections import defaultdict
from decimal import Decimal

from ctxpolicy.analysis.audit.result import Spend
from ctxpolicy.core.display import counted, money
from ctxpolicy.readers import Log

# Less than this does not show in the figures that the audit prints.
_ROUNDING_USD = 0.0001
_UNLISTED = "It counted {tokens} more than the log lists: calls such as for titles, or missing subagents' files."
_UNCOVERED = "It counted {tokens} fewer than the log lists: it was written before the last calls, or began anew."
_PRICES = "The tokens agree, so the prices differ: the client uses its own table, or the log omits a write's lifetime."


class OwnTotals:
    def __init__(self) -> None:
        self._by_session: dict[str, Spend] = defaultdict(Spend)

    def add(self, conversation: str, spend: Spend) -> None:
        """A subagent's conversation is named after its session."""
        session = conversation.partition("/")[0]
        self._by_session[session] = self._by_session[session].plus(spend)

    def notices(self, log: Log) -> list[str]:
        """One for each reason. A filter leaves out calls that the client counted, so nothing is compared then."""
        if log.is_filtered:
            return []
        by_reason: dict[str, list[tuple[float, float, int]]] = defaultdict(list)
        for session, spend in self._by_session.items():
            if session not in log.client_totals or spend.unpriced_requests:
                continue
            stated, usd = log.client_totals[session], float(spend.usd)
            if abs(stated.usd - usd) >= _ROUNDING_USD:
                more = stated.tokens - sum(spend.tokens)
                by_reason[_UNLISTED if more > 0 else _UNCOVERED if more else _PRICES].append((stated.usd, usd, more))
        return [_notice(reason, sessions) for reason, sessions in by_reason.items()]


def _notice(reason: str, sessions: list[tuple[float, float, int]]) -> str:
    theirs, ours, tokens = (sum(column) for column in zip(*sessions, strict=True))
    return (
        f"Claude Code's own total for {counted(len(sessions), 'session')} is {money(Decimal(theirs))}, against "
        f"{money(Decimal(ours))} here. {reason.format(tokens=counted(abs(int(tokens)), 'token'))}"
    )
