"""What Claude Code itself says that each session cost, to be held against what the audit counts."""

from contextlib import suppress
from typing import NamedTuple

_MOST_USD = 10**12


class Stated(NamedTuple):
    usd: float = 0
    tokens: int = 0


class ClientTotals:
    def __init__(self) -> None:
        self._whole: dict[str, Stated] = {}
        self._summed: dict[str, Stated] = {}

    def __contains__(self, session: str) -> bool:
        return session in self._whole or session in self._summed

    def __getitem__(self, session: str) -> Stated:
        """Where logs differ, the larger figure is the later or the more complete."""
        return max(self._whole.get(session, Stated()), self._summed.get(session, Stated()))

    def add_total(self, session: str, usd: object, tokens: int) -> None:
        if session and (amount := _amount(usd)) is not None:
            self._whole[session] = max(self._whole.get(session, Stated()), Stated(amount, tokens))

    def add_call(self, session: str, usd: object, tokens: int) -> None:
        if session and (amount := _amount(usd)) is not None:
            before = self._summed.get(session, Stated())
            self._summed[session] = Stated(before.usd + amount, before.tokens + tokens)


def _amount(stated: object) -> float | None:
    if isinstance(stated, int | float | str) and not isinstance(stated, bool):
        with suppress(ValueError, OverflowError):
            return amount if 0 <= (amount := float(stated)) < _MOST_USD else None
    return None
