"""The checks as functions, for users' own code and tests."""

from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from ctxpolicy import rules
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.facts import facts_for
from ctxpolicy.tokens import Count, Tier, TokenCounter
from ctxpolicy.wire.arguments import as_body
from ctxpolicy.wire.bodies import complete
from ctxpolicy.wire.reading import Defaults, Reading


def lint(
    request: Mapping[str, Any],
    *,
    betas: Iterable[str] | None = None,
    provider: str | None = None,
    api_version: str | None = None,
    model: str | None = None,
    day: date | None = None,
    facts: str | Path | None = None,
) -> list[Finding]:
    """Every finding on a request body, or on the arguments of an SDK call, worst first.

    Without `betas`, here or in the request, a missing beta is not reported. `model` is for bodies that name none.
    """
    body = as_body(request)
    stated = body.get("betas") if betas is None else [betas] if isinstance(betas, str) else list(betas)
    names = tuple(map(str, stated)) if isinstance(stated, list) else None
    blank = Exchange(provider="", api_version="", request=body)
    return rules.check(complete(blank, Reading(Defaults(provider, names, api_version, model))), facts_for(day, facts))


def count(request: Mapping[str, Any], *, model: str | None = None, tier: Tier = "auto") -> Count:
    """The input tokens of a request, on its own model or on `model`."""
    body = as_body(request)
    return TokenCounter(tier).count(body, facts_for().model(model or str(body.get("model"))))
