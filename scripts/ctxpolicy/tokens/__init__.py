"""Input tokens, counted offline."""

from ctxpolicy.tokens.counter import Anchor, Count, TokenCounter
from ctxpolicy.tokens.layout import Layout
from ctxpolicy.tokens.text import TIERS, Tier

__all__ = ["TIERS", "Anchor", "Count", "Layout", "Tier", "TokenCounter"]
