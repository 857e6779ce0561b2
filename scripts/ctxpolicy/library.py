"""The checks as functions, for users' own code and tests."""

import json
from collections.abc import Iterable, Mapping
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

from ctxpolicy import rules
from ctxpolicy.exchange import Exchange
from ctxpolicy.facts import Facts, load_facts, utc_today
from ctxpolicy.findings import Finding
from ctxpolicy.jsonvalue import JsonObject
from ctxpolicy.readers.bodies import complete
from ctxpolicy.readers.limits import TOO_DEEP, too_deep
from ctxpolicy.readers.reading import Defaults, Reading
from ctxpolicy.tokens import Count, Tier, TokenCounter

# Arguments of an SDK call that are no part of the body.
CLIENT_ARGUMENTS = ("timeout", "extra_headers", "extra_query", "extra_body")
_shipped_facts = lru_cache(8)(lambda day: load_facts(None, day))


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


def facts_for(day: date | None = None, own: str | Path | None = None) -> Facts:
    return load_facts(Path(own), day) if own else _shipped_facts(day or utc_today())


def as_body(arguments: Mapping[str, Any]) -> JsonObject:
    """Plain JSON, with the SDK's own objects written out as the SDK would send them."""
    if not isinstance(arguments, Mapping):
        raise TypeError(f"a request is a mapping, not {type(arguments).__name__}")
    merged = {key: value for key, value in arguments.items() if key not in CLIENT_ARGUMENTS}
    merged |= arguments["extra_body"] if isinstance(arguments.get("extra_body"), Mapping) else {}
    given = {key: value for key, value in merged.items() if type(value).__name__ not in ("Omit", "NotGiven")}
    try:
        body: JsonObject = json.loads(json.dumps(given, default=_plain))
    except RecursionError as error:
        raise ValueError(f"the request is {TOO_DEEP}") from error
    if too_deep(body):
        raise ValueError(f"the request is {TOO_DEEP}")
    return body


def _plain(value: Any) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_unset=True, by_alias=True, exclude={"parsed_output"})
    raise TypeError(f"a request cannot hold a {type(value).__name__}")
