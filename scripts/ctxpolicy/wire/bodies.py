"""What a request and its response say about their own call. Every format that holds bodies ends here."""

import re
from functools import lru_cache

from ctxpolicy.core.coverage import Coverage, Unseen
from ctxpolicy.core.exchange import DEFAULT_API_VERSION, DEFAULT_PROVIDER, PROVIDER_BY_MESSAGE_ID, Exchange
from ctxpolicy.core.jsonvalue import LARGEST_COUNT, JsonObject, as_list, as_text, dig, whole_number
from ctxpolicy.core.usage import Usage, parse_usage
from ctxpolicy.request.markers import TTL_1H, resolve_markers
from ctxpolicy.wire.reading import Reading
from ctxpolicy.wire.usage_names import COUNTS, KNOWN_NAMES, in_api_terms, unread_counts, with_total_written

_BODY_VERSION = re.compile(r"(?:(bedrock|vertex)-)?(\d{4}-\d\d-\d\d)")
_PLATFORM_NAMES_OF_FIRST_VERSION = ("bedrock-2023-05-31", "vertex-2023-10-16")
_PROVIDER_BY_ID = re.compile(
    r"(?P<mantle>anthropic\.[^:]*(?<!-v\d)$)|(?P<bedrock>arn:aws[\w-]*:bedrock:|([\w-]+\.)?anthropic\.)"
    r"|(?P<vertex>[^@]+@\d{8}$|(.*/)?publishers/anthropic/)"
)
_OPAQUE_ARN = re.compile(":(application-inference-profile|provisioned-model|prompt-router|default-prompt-router)/")
_OTHER_PROVIDERS_KEYS = frozenset({"choices", "candidates", "object", "usageMetadata"})
_UNSPLIT = Coverage("request", Unseen.LIFETIMES, "Log each reply's whole `usage`, with its `cache_creation`.")
_UNSPLIT_CONVERSE = Coverage("Converse log", Unseen.LIFETIMES, "Log each reply's whole `usage`, with `cacheDetails`.")


def complete(exchange: Exchange, reading: Reading) -> Exchange:
    """Fill in what the log left out, from the bodies and then from the user's defaults.

    A reader passes an empty `provider` or `api_version` where its format does not record one.
    """
    request, response, defaults = exchange.request or {}, exchange.response or {}, reading.defaults
    exchange.id = exchange.id or reading.label(exchange.file, exchange.line)
    if response:
        exchange.usage = _read_usage(response.get("usage"), exchange, reading)
        exchange.stop_reason = as_text(response.get("stop_reason")) or None
        exchange.message_id = as_text(response.get("id")) or None
    stated_version = as_text(request.get("anthropic_version"))
    version = _BODY_VERSION.fullmatch(stated_version) if stated_version else None
    model = as_text(request.get("model")) or exchange.model
    exchange.provider = (
        exchange.provider or (version and version[1]) or defaults.provider or evident_provider(model, exchange)
    )
    if version:
        exchange.api_version = DEFAULT_API_VERSION if version[0] in _PLATFORM_NAMES_OF_FIRST_VERSION else version[2]
    exchange.api_version = exchange.api_version or defaults.api_version or DEFAULT_API_VERSION
    if "anthropic_beta" in request:
        exchange.betas = beta_names([*(exchange.betas or ()), *as_list(request["anthropic_beta"])])
    elif exchange.betas is None:
        exchange.betas = defaults.betas
    # Foundry deployments and some Bedrock ARNs carry a name of the user's choosing; the reply names the model.
    if not model or exchange.provider == "foundry" or (model.startswith("arn:") and _OPAQUE_ARN.search(model)):
        model = as_text(response.get("model")) or model
    exchange.model = model or defaults.model
    if not model and defaults.model:
        exchange.is_model_assumed = True
    return exchange


def beta_names(values: list[object] | list[str]) -> tuple[str, ...]:
    """The distinct names in header values, each of which may list several."""
    names = (name.strip() for value in values for name in as_text(value).split(","))
    return tuple(dict.fromkeys(filter(None, names)))


def is_foreign(response: object) -> bool:
    """Whether a response, or an event of one, has the shape of another provider's."""
    return isinstance(response, dict) and not _OTHER_PROVIDERS_KEYS.isdisjoint(response)


def is_claude(model: object) -> bool:
    name = as_text(model).lower()
    return "claude" in name or "anthropic" in name


def _read_usage(stated: object, exchange: Exchange, reading: Reading) -> Usage | None:
    if not isinstance(stated, dict):
        if stated is not None:
            reading.problem(exchange.file, exchange.line, "usage must be an object; ignored")
        return None
    usage = with_total_written(stated) if _is_regular(stated) else _regularised(stated, exchange, reading)
    if usage.get("cache_creation_input_tokens") and exchange.request and not usage.get("cache_creation"):
        usage = _with_lifetimes(usage, exchange.request, exchange)
    return parse_usage(usage)


def _is_regular(usage: JsonObject) -> bool:
    """Whether there is nothing to rename, convert or report, as on nearly every line."""
    for name in COUNTS:
        count = usage.get(name, 0)
        if type(count) is not int or not 0 <= count <= LARGEST_COUNT:
            return False
    return "input_tokens" in usage and KNOWN_NAMES.issuperset(usage)


def _regularised(usage: JsonObject, exchange: Exchange, reading: Reading) -> JsonObject:
    """The usage as the API would write it. What cannot be read is reported."""
    usage = with_total_written({name: _with_numbers(value) for name, value in in_api_terms(usage).items()})
    if usage and usage.keys().isdisjoint((*COUNTS, "iterations")):
        reading.problem(exchange.file, exchange.line, "usage has no `input_tokens` or `output_tokens`; ignored")
        return {}
    for name in unread_counts(usage):
        cause = f"the count `{name:.40}` is not read, so the cost may be wrong; use the API's names for usage"
        reading.warn(exchange.file, exchange.line, cause)
    for name in COUNTS:
        count = usage.get(name)
        if count is not None and (whole_number(count) is None or not 0 <= count <= LARGEST_COUNT):
            reading.problem(exchange.file, exchange.line, f"usage.{name} is not a token count; taken as 0")
    return usage


def _with_numbers(value: object) -> object:
    """Exports through a table, and protobuf's JSON, write counts as strings."""
    if isinstance(value, dict):
        return {name: _with_numbers(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_with_numbers, value))
    return int(value) if isinstance(value, str) and re.fullmatch(r"\d{1,15}", value) else value


def _with_lifetimes(usage: JsonObject, request: JsonObject, exchange: Exchange) -> JsonObject:
    """Some gateways drop the split of writes by lifetime. If every marker asks for an hour, so did every write.

    With markers of both lifetimes the split is unknown, and the exchange says so.
    """
    # Markers for an hour come first, so a short first one, as most requests have, spares the walk over the rest.
    blocks = (*as_list(request.get("tools")), *as_list(request.get("system")))
    if next(filter(None, (dig(block, "cache_control") for block in blocks)), None) == {"type": "ephemeral"}:
        return usage
    lifetimes = {marker.ttl for marker in resolve_markers(request)}
    if lifetimes == {TTL_1H}:
        return usage | {"cache_creation": {"ephemeral_1h_input_tokens": usage["cache_creation_input_tokens"]}}
    if TTL_1H in lifetimes and exchange.coverage is None:
        exchange.coverage = _UNSPLIT if exchange.converse is None else _UNSPLIT_CONVERSE
    return usage


def evident_provider(model: str | None, exchange: Exchange) -> str:
    """The platform that the spelling of the model's id points to, or failing that the reply's id."""
    provider = _provider_by_spelling(model or "")
    if provider == "mantle":
        # Of Bedrock's two endpoints, only bedrock-mantle takes the model in the body.
        return "bedrock-mantle" if "model" in (exchange.request or ()) else "bedrock"
    return provider or PROVIDER_BY_MESSAGE_ID.get((exchange.message_id or "")[:9], DEFAULT_PROVIDER)


@lru_cache(maxsize=64)
def _provider_by_spelling(model: str) -> str | None:
    spelling = _PROVIDER_BY_ID.match(model)
    return spelling.lastgroup if spelling else None
