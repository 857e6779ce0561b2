"""The only code, beside the guard and the review, that speaks to the API."""

from dataclasses import replace
from functools import cache
from typing import Any

import anthropic

from ctxpolicy import rules
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import SDK_CLIENTS, Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import packet_json
from ctxpolicy.facts import Facts
from ctxpolicy.facts.models_api import facts_of_reply
from ctxpolicy.tokens import Count

_NOT_IN_BODY = ("betas", "anthropic_beta", "anthropic_version", "model", "messages")


class NoCredentials(CannotRun):
    pass


def make_client(provider: str, **options: Any) -> Any:
    """The SDK's client for a platform, with the credentials that the SDK finds for itself."""
    if provider not in SDK_CLIENTS:
        raise CannotRun(f"no client for {provider}; the platforms with one are {', '.join(SDK_CLIENTS)}")
    try:
        client = getattr(anthropic, SDK_CLIENTS[provider])(**options)
    except (anthropic.AnthropicError, ValueError, ImportError) as error:
        raise NoCredentials(f"cannot reach {provider}: {error}") from error
    if provider == "anthropic" and not (client.api_key or client.auth_token or client.credentials):
        raise NoCredentials("no API key: set ANTHROPIC_API_KEY")
    return client


_shared_client = cache(make_client)


def live_facts(facts: Facts) -> JsonObject:
    try:
        # Retired models are listed only when they are asked for.
        pages = make_client("anthropic").models.list(lifecycle=["active", "deprecated", "retired"])
        listed = [model.to_dict(mode="json") for model in pages]
    except anthropic.APIError as error:
        raise CannotRun(f"the Models API failed: {error.message}") from error
    return facts_of_reply({"data": listed}, facts) | {"checked": facts.today.isoformat()}


def count_live(exchange: Exchange, offline: Count, model: str | None, facts: Facts) -> Count:
    """The API's count, or the offline one with the reason why the API would not give one."""
    fields = packet_json("knowledge/requests/messages-shapes.json")["count_tokens"]["fields"]
    request = exchange.request or {}
    asked = replace(exchange, endpoint="count_tokens", model=model or exchange.model, usage=None)
    if refused := next((found for found in rules.check(asked, facts) if found.code == "count_unsupported"), None):
        return offline._replace(notes=(*offline.notes, f"Counted offline. {refused.message}"))
    try:
        answer = _shared_client(exchange.provider).messages.count_tokens(
            model=asked.model,
            messages=request.get("messages"),
            extra_body={key: value for key, value in request.items() if key in fields and key not in _NOT_IN_BODY},
            extra_headers={"anthropic-beta": ",".join(exchange.betas)} if exchange.betas else {},
        )
    except anthropic.BadRequestError as error:
        return offline._replace(notes=(*offline.notes, f"Counted offline. The API refused: {error.message}"))
    except anthropic.AnthropicError as error:
        raise CannotRun(f"{exchange.id}: token counting failed: {error}") from error
    tokens: int = answer.input_tokens
    # The endpoint's figure is an estimate too.
    return offline.corrected(tokens, tokens * 99 // 100, tokens + tokens // 100 + 1, "api")
