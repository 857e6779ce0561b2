"""One HTTP call, live or recorded, as an exchange."""

from collections.abc import Mapping
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_object, as_text, dig
from ctxpolicy.wire.bodies import beta_names, complete
from ctxpolicy.wire.converse import from_converse
from ctxpolicy.wire.frames import from_base64
from ctxpolicy.wire.parsing import parse_object
from ctxpolicy.wire.reading import Defaults, Reading
from ctxpolicy.wire.urls import CONVERSE, Destination, destination_of, region_of

_KEPT_HEADERS = ("request-id", "x-amzn-requestid", "retry-after", "anthropic-ratelimit-")
_BEDROCK_COUNTED_BODY = ("input", "invokeModel", "body")


class Call(NamedTuple):
    """Header names are in lower case, and a streamed response is already accumulated."""

    url: str
    request_headers: Mapping[str, str]
    request: JsonObject | None
    status: int | None = None
    response_headers: Mapping[str, str] = {}
    response: JsonObject | None = None


def exchange_of(call: Call, defaults: Defaults | None = None) -> Exchange | None:
    """None unless the call creates a message or counts one. The caller adds the id and the times."""
    destination = destination_of(call.url)
    if destination is None or destination.endpoint not in ("messages", "count_tokens"):
        return None
    exchange = complete(as_recorded(call, destination), Reading(defaults))
    exchange.id = ""
    return exchange


def as_recorded(call: Call, destination: Destination) -> Exchange:
    """Only what the call itself records; `complete` works out the rest."""
    sent, received = call.request_headers, call.response_headers
    exchange = Exchange(
        provider=destination.provider,
        endpoint=destination.endpoint,
        model=destination.model,
        region=region_of(call.url),
        api_version=sent.get("anthropic-version", ""),
        workspace=sent.get("anthropic-workspace-id") or received.get("anthropic-workspace-id") or destination.workspace,
        request=call.request,
        status=call.status,
        headers=kept_headers(received),
        response=call.response,
    )
    # Some recorders strip the API's headers, so a missing beta header counts only beside the version header.
    if "anthropic-beta" in sent or "anthropic-version" in sent or (destination.provider == "bedrock" and call.request):
        exchange.betas = beta_names([sent.get("anthropic-beta", "")])
    if destination.endpoint == CONVERSE:
        exchange.endpoint, exchange.request, exchange.converse = "messages", None, call.request
        if call.response and "stopReason" in call.response:
            exchange.response = from_converse(call.response)
    elif destination.endpoint == "count_tokens" and (counted := as_object(dig(call.request, "input", "converse"))):
        exchange.request, exchange.converse = None, counted
    elif destination.endpoint == "count_tokens" and (wrapped := as_text(dig(call.request, *_BEDROCK_COUNTED_BODY))):
        exchange.request = parse_object(from_base64(wrapped))
    return exchange


def kept_headers(response_headers: Mapping[str, str]) -> dict[str, str] | None:
    """The request id, `retry-after` and the rate limits. No other header is kept, since some carry secrets."""
    return {name: value for name, value in response_headers.items() if name.startswith(_KEPT_HEADERS)} or None
