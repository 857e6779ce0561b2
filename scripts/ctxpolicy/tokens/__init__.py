"""Input tokens, counted offline."""

from ctxpolicy.tokens.counter import TokenCounter
from ctxpolicy.tokens.layout import Layout
from ctxpolicy.tokens.text import TIERS, Tier
from ctxpolicy.tokens.total import Anchor, Count

__all__ = ["TIERS", "Anchor", "Count", "Layout", "Tier", "TokenCounter"]
