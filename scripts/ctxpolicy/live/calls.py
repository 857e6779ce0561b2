"""What a call's path and headers tell the engine, whichever transport carries it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_text

# The API's own, and those in which gateways take theirs.
_CREDENTIAL_HEADER = re.compile(r"(api-?key|auth|authorization|-token|(subscription|virtual)-key|workspace-id)$")
_SUBSCRIPTION_TOKEN, _SUBSCRIPTION_BETA = "sk-ant-oat", "oauth-"


class Caller(NamedTuple):
    """`identity` differs between credentials. One that `drops_summaries` would lose a compaction block in a reply."""

    identity: str = ""
    drops_summaries: bool = False
    # Whether we may send keep-alives and pre-warms in its name.
    may_warm: bool = True
    # Its request is on its way already, so it is too late to change it.
    has_sent: bool = False


def caller_of(headers: Mapping[str, str]) -> Caller:
    """Header names are in lower case."""
    credentials = repr(sorted((name, headers[name]) for name in headers if _names_a_credential(name)))
    # A subscription is for its owner's own requests.
    is_subscription = _SUBSCRIPTION_TOKEN in credentials or _SUBSCRIPTION_BETA in headers.get("anthropic-beta", "")
    # The Python SDK's stream helper outside `client.beta` does not put a compaction block together.
    drops_summaries = headers.get("x-stainless-stream-helper") == "messages"
    return Caller(sha256(credentials.encode()).hexdigest(), drops_summaries, not is_subscription)


@lru_cache(256)
def _names_a_credential(header: str) -> bool:
    return _CREDENTIAL_HEADER.search(header) is not None


def upload_to(path: str, body: JsonObject, provider: str) -> Exchange:
    """A call that hands the API data and creates no message, as far as zero data retention must know it."""
    if path.endswith("/count_tokens"):
        return Exchange(provider=provider, endpoint="count_tokens", request=body, model=as_text(body.get("model")))
    resource = path.partition("/v1/")[2].partition("/")[0]
    return Exchange(provider=provider, endpoint="batch" if path.endswith("/batches") else resource)
