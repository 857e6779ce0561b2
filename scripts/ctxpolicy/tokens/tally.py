"""A running sum of text and framing, with its bounds."""

import json
from typing import Any

from ctxpolicy.tokens.frames import Profile, Span
from ctxpolicy.tokens.text import TextMeter

_SEAM_CHARACTERS = 24


class Tally:
    """`unbounded` says why no upper bound exists, if that is so."""

    __slots__ = ("high", "low", "meter", "profile", "quick", "tokens", "unbounded")

    def __init__(self, meter: TextMeter, profile: Profile) -> None:
        self.meter = meter
        self.profile = profile
        self.tokens = self.low = self.high = 0.0
        self.quick = False
        self.unbounded = ""

    @property
    def span(self) -> Span:
        return Span(self.tokens, self.low, self.high)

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

    def seam(self, before: str, after: str) -> None:
        """Neighbouring text blocks are joined with nothing between, so a token may span the two."""
        if self.meter.tier != "quick":
            end, start = before[-_SEAM_CHARACTERS:].lstrip(), after[:_SEAM_CHARACTERS]
            joined, *apart = (self.meter.measure(text, self.profile.tokenizer)[0] for text in (end + start, end, start))
            self.add(*[joined - sum(apart)] * 3)

    def perhaps(self, name: str) -> None:
        """A frame that the request does not show to be there or absent. It counts toward the upper bound alone."""
        if span := self.profile.frames.get(name):
            self.high += span.high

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
