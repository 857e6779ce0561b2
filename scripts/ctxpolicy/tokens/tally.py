"""A running sum of text and framing, with its bounds."""

import json
from typing import Any

from ctxpolicy.tokens.frames import Profile
from ctxpolicy.tokens.text import TextMeter


class Tally:
    """`unbounded` says why no upper bound exists, if that is so."""

    __slots__ = ("high", "low", "meter", "profile", "quick", "tokens", "unbounded")

    def __init__(self, meter: TextMeter, profile: Profile) -> None:
        self.meter = meter
        self.profile = profile
        self.tokens = self.low = self.high = 0.0
        self.quick = False
        self.unbounded = ""

    def add(self, tokens: float, low: float, high: float) -> None:
        self.tokens += tokens
        self.low += low
        self.high += high

    def text(self, text: str) -> None:
        tokens, low, high, quick = self.meter.measure(text, self.profile.tokenizer)
        self.tokens += tokens
        self.low += low
        self.high += high
        self.quick |= quick

    def frame(self, name: str, times: float = 1) -> None:
        span = self.profile.frames.get(name)
        if span:
            self.tokens += span[0] * times
            self.low += span[1] * times
            self.high += span[2] * times

    def built_in_tool(self, kind: str) -> None:
        """A version that was never measured costs about what the latest measured one does."""
        name = f"tool:{kind}"
        if name not in self.profile.frames:
            stem = name.rstrip("0123456789")
            versions = [known for known in self.profile.frames if known.rstrip("0123456789") == stem]
            name = max(versions, default="unknown_tool")
            self.add(0, -self.profile.frames[name].tokens / 2, self.profile.frames[name].tokens)
        self.frame(name)

    def serialized(self, value: object, **style: Any) -> str:
        try:
            return json.dumps(value, **style)
        except (RecursionError, ValueError):
            self.unbounded = "A value is nested too deeply, or is too long a number, to be counted."
            return ""
