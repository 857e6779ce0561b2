"""A running sum of text and framing, with its bounds."""

import json
from typing import Any

from ctxpolicy.tokens.frames import Profile
from ctxpolicy.tokens.text import TextMeter

_SEAM_CHARACTERS = 24
# Shares of a built-in tool's size, below and above.
_KNOWN_TOOL_DOUBT = (0.3, 0.1)
_NEW_TOOL_DOUBT = (0.6, 1.0)


class Tally:
    """`unbounded` says why no upper bound exists, if that is so."""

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
        self.add(tokens, low, high)
        self.quick |= quick

    def seam(self, before: str, after: str) -> None:
        """Neighbouring text blocks are joined with nothing between, so a token may span the two."""
        if self.meter.tier != "quick":
            end, start = before[-_SEAM_CHARACTERS:].lstrip(), after[:_SEAM_CHARACTERS]
            joined, *apart = (self.meter.measure(text, self.profile.tokenizer)[0] for text in (end + start, end, start))
            change = joined - sum(apart)
            self.add(change, change, change)

    def perhaps(self, name: str) -> None:
        """A frame that the request does not show to be there or absent. It counts toward the upper bound alone."""
        if span := self.profile.frames.get(name):
            self.high += span.high

    def frame(self, name: str, times: float = 1) -> None:
        if span := self.profile.frames.get(name):
            self.add(span.tokens * times, span.low * times, span.high * times)

    def built_in_tool(self, kind: str) -> None:
        """The API rewords these without notice, and a version that was never measured may differ a good deal."""
        name = self.profile.tool_frame(kind)
        tokens = self.profile.frames[name].tokens
        down, up = _KNOWN_TOOL_DOUBT if name == f"tool:{kind}" else _NEW_TOOL_DOUBT
        self.frame(name)
        self.add(0, -tokens * down, tokens * up)

    def serialized(self, value: object, **style: Any) -> str:
        try:
            return json.dumps(value, **style)
        except (RecursionError, ValueError):
            self.unbounded = "A value is nested too deeply, or is too long a number, to be counted."
            return ""
