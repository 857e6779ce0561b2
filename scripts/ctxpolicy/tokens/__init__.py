"""Input tokens, counted offline."""

from ctxpolicy.facts import Facts, load_facts
from ctxpolicy.jsonvalue import JsonObject, as_text
from ctxpolicy.tokens.counter import Anchor, Count, TokenCounter, kind_of
from ctxpolicy.tokens.layout import Layout
from ctxpolicy.tokens.text import TIERS, Tier

__all__ = ["TIERS", "Anchor", "Count", "Layout", "Tier", "TokenCounter", "count", "kind_of"]


def count(request: JsonObject, model: str | None = None, tier: Tier = "auto", facts: Facts | None = None) -> Count:
    """The input tokens of a Messages request, on its own model or on `model`."""
    return TokenCounter(tier).count(request, (facts or load_facts()).model(model or as_text(request.get("model"))))
