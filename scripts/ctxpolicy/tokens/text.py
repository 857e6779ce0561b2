"""The size of a text by the chosen tier, worked out once for each distinct text."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, Literal, TypeVar

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.recent import Recent
from ctxpolicy.tokens import quick
from ctxpolicy.tokens.exact import ExactCounter

Tier = Literal["auto", "exact", "quick"]
TIERS: tuple[Tier, ...] = ("auto", "exact", "quick")
# Tokens, low, high, and whether the quick tier made them.
Measure = tuple[int, float, float, bool]
Found = TypeVar("Found")

# About five seconds of ctok. After that much new text, `auto` goes on with the quick tier.
AUTO_EXACT_CHARACTERS = 1_500_000
_TEXTS_KEPT = 100_000
EXACT_TIER_NEEDS = "the exact tier needs ctok, on Python 3.12 or later; CTXPOLICY_PYTHON names one for the launcher"


def has_exact_tier() -> bool:
    return find_spec("ctok") is not None


class TextMeter:
    """The memo is keyed by hash and length, so it keeps no block alive."""

    def __init__(self, tier: Tier, room: float = 1) -> None:
        if tier not in TIERS:
            raise ValueError(f"tier must be one of {', '.join(TIERS)}, not {tier!r}")
        has_ctok = tier != "quick" and has_exact_tier()
        if tier == "exact" and not has_ctok:
            raise CannotRun(EXACT_TIER_NEEDS)
        self.tier = tier if has_ctok else "quick"
        self._exact = ExactCounter(AUTO_EXACT_CHARACTERS if tier == "auto" else None) if has_ctok else None
        self._memo: Recent[tuple[object, int, int], Any] = Recent(int(_TEXTS_KEPT * room))

    def measure(self, text: str, tokenizer: str) -> Measure:
        key = (tokenizer, hash(text), len(text))
        measure: Measure | None = self._memo.get(key)
        if measure is None:
            tokens = self._exact.count(text, tokenizer) if self._exact else None
            measure = (*quick.estimate(text, tokenizer), True) if tokens is None else (tokens, tokens, tokens, False)
            self._memo.put(key, measure)
        return measure

    def remembered(self, inspect: Callable[[str], Found], data: str) -> Found:
        """`inspect(data)`, worked out once for each image, PDF or signature."""
        key = (inspect, hash(data), len(data))
        found: Found | None = self._memo.get(key)
        if found is None:
            found = inspect(data)
            self._memo.put(key, found)
        return found
