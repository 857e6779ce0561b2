"""The arguments of an SDK call, as the body that the SDK would send."""

import base64
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.wire.converse_request import is_converse
from ctxpolicy.wire.parsing import TOO_DEEP, too_deep

# Arguments of an SDK call that are no part of the body.
CLIENT_ARGUMENTS = ("timeout", "extra_headers", "extra_query", "extra_body")


def as_body(arguments: Mapping[str, Any]) -> JsonObject:
    """Plain JSON, with the SDK's own objects written out as the SDK would send them."""
    if not isinstance(arguments, Mapping):
        raise TypeError(f"a request is a mapping, not {type(arguments).__name__}")
    merged = {key: value for key, value in arguments.items() if key not in CLIENT_ARGUMENTS}
    merged |= arguments["extra_body"] if isinstance(arguments.get("extra_body"), Mapping) else {}
    given = {key: value for key, value in merged.items() if type(value).__name__ not in ("Omit", "NotGiven")}
    with suppress(RecursionError):
        body: JsonObject = json.loads(json.dumps(given, default=_as_boto3_sends if is_converse(given) else _plain))
        if not too_deep(body):
            return body
    raise ValueError(f"the request is {TOO_DEEP}")


def _as_boto3_sends(value: Any) -> object:
    return base64.b64encode(value).decode() if isinstance(value, bytes | bytearray) else _plain(value)


def _plain(value: Any) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_unset=True, by_alias=True, exclude={"parsed_output"})
    raise TypeError(f"a request cannot hold a {type(value).__name__}")
