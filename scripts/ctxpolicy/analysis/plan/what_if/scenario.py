"""Traffic in a few numbers, and the way that a length of time is written."""

import re
from dataclasses import dataclass
from fractions import Fraction

from ctxpolicy.core.errors import CannotRun

DAY = 86_400
_UNITS = {"d": DAY, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d{1,9}(?:\.\d{1,9})?)(d|h|min|m|s)"


@dataclass(frozen=True)
class Scenario:
    """One conversation. Each prompt repeats the one before it, apart from its `fresh` tokens."""

    tokens: int
    turns: int
    # Seconds from one request's start to the next one's. They are taken in turn, and then again from the first.
    pauses: tuple[float, ...]
    growth: int = 0
    fresh: int = 0
    # A day of calls that go on around the clock, so that the first follows a pause like any other.
    is_endless: bool = False
    conversations_a_day: int | None = None
    by_converse: bool = False

    def prefix(self, turn: int) -> int:
        """The tokens up to the marker. Turns count from 0."""
        return self.tokens + turn * self.growth

    @property
    def longest_prompt(self) -> int:
        return self.prefix(self.turns - 1) + self.fresh


def seconds_of(text: str) -> float:
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise CannotRun(f"--pause {text}: give a length of time with its unit, such as 90s, 15m, 1h30m or 2d")
    return float(sum(Fraction(number) * _UNITS[unit[0]] for number, unit in re.findall(_PART, text)))


def duration(seconds: float) -> str:
    parts, left = [], round(seconds, 2)
    for unit in "dhm":
        whole, left = divmod(left, _UNITS[unit])
        parts += [f"{whole:.0f}{unit}"] if whole else []
    return "".join(parts) + (f"{round(left, 2):g}s" if left or not parts else "")
