"""One call as a gateway or a tracing service kept it, made into an exchange that says what was not kept."""

import marshal
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ctxpolicy.core.coverage import NO_PROMPT, RECORD_BODIES, Coverage, Unseen
from ctxpolicy.core.exchange import ASSUMED_FIRST_BYTE_SECONDS, Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_text, dig
from ctxpolicy.readers.rebuilt.chat import request_from_chat
from ctxpolicy.readers.rebuilt.counts import Counts
from ctxpolicy.readers.rebuilt.endings import status_in, stop_reason_of
from ctxpolicy.readers.times import calendar_time
from ctxpolicy.request.markers import resolve_markers
from ctxpolicy.wire.api_errors import kept_of, recognise_error
from ctxpolicy.wire.bodies import complete
from ctxpolicy.wire.parsing import Unreadable, parse_json
from ctxpolicy.wire.reading import Reading

# Our name for each platform, by LiteLLM's and LangChain's. Anthropic's client also calls the others, so it names none.
PLATFORMS = {
    "anthropic": "",
    **dict.fromkeys(("bedrock", "bedrock_converse", "amazon_bedrock", "anthropic-bedrock"), "bedrock"),
    **dict.fromkeys(("vertex_ai", "vertex_ai_beta", "google_vertexai"), "vertex"),
    "bedrock_mantle": "bedrock-mantle",
    "azure_ai": "foundry",
}
_ROUTES = re.compile(rf"^(?:(?:{'|'.join(PLATFORMS)}|converse|invoke|litellm_proxy)/)+")
_SETTINGS = ("max_tokens", "thinking", "cache_control", "output_config", "context_management", "speed", "inference_geo")
_TOOL_CHOICES = {"auto": "auto", "none": "none", "any": "any", "required": "any"}
# The SDKs quote these from the API's error: as JSON, as a Python dict, or as `name: value`.
_ERROR_FIELDS = {
    "request_id": re.compile(r"""\brequest_id[\\'"]*: ?[\\'"]*(req_\w+)"""),
    "type": re.compile(r"""\btype[\\'"]*: ?[\\'"]*([a-z_]{1,40}_error)\b"""),
}


class Keeper(NamedTuple):
    """What keeps a log. `stand_ins` are the words it leaves where it removed text, each with the remedy."""

    name: str
    prompt_remedy: str
    stand_ins: Mapping[bytes, str]


@dataclass(slots=True)
class LoggedCall:
    """`settings` may hold `system` and `tools`. `error` is the text or the status code of a failure."""

    id: str
    model: str
    provider: str
    start: object
    first_byte: object
    end: object
    messages: object
    settings: JsonObject
    counts: Counts | None
    error: str = ""
    reply: JsonObject = field(default_factory=dict)
    unseen: Unseen = Unseen.BODY


def exchange_of(call: LoggedCall, keeper: Keeper, file: str, line: int, reading: Reading) -> Exchange:
    exchange = Exchange(call.id, file, line, calendar_time(call.start), _bare(call.model) or None)
    exchange.provider, exchange.api_version, exchange.key_order_kept = call.provider, "", False
    exchange.first_byte_time = calendar_time(call.first_byte) or _early_end(call, exchange.time)
    unseen, remedy = call.unseen, RECORD_BODIES
    if exchange.time is None:
        unseen |= Unseen.TIME
        reading.warn(file, line, "has no start time that reads as a time")

    request = _request(call, exchange.model)
    # Far quicker to search than a walk over every string.
    text = marshal.dumps(request) if request else b""
    cut = request and next((cure for words, cure in keeper.stand_ins.items() if words in text), None)
    if request is None or cut:
        # A shortened prompt would hide some changes, and give every part the wrong size.
        unseen, remedy = unseen | NO_PROMPT, cut or keeper.prompt_remedy
    else:
        exchange.request = request
        if call.counts and call.counts.cached and b"cache_control" not in text:
            unseen |= Unseen.MARKERS

    exchange.response = _response(call)
    if call.counts:
        if not call.counts.shows_cache:
            unseen |= Unseen.CACHE_COUNTS
        elif not call.counts.shows_lifetimes and not (request and _has_one_lifetime(request, unseen)):
            unseen |= Unseen.LIFETIMES
    elif status := status_in(call.error):
        exchange.status = status
    elif not call.error:
        reading.warn(file, line, "has no token counts, so its cost is not known")
    exchange.coverage = Coverage(keeper.name, unseen, remedy)
    return complete(exchange, reading)


def embedded(value: object) -> object:
    """Tables and databases hold a JSON column as text. Text that is not JSON stays as it is."""
    if isinstance(value, str) and value.startswith(("{", "[", '"{', '"[')):
        try:
            return embedded(parse_json(value))
        except Unreadable:
            return value
    return value


def _early_end(call: LoggedCall, start: float | None) -> float | None:
    """A call that ended before its reply is assumed to begin must not seem to overlap the next."""
    end = calendar_time(call.end)
    return end if start and end and start <= end < start + ASSUMED_FIRST_BYTE_SECONDS else None


@lru_cache(maxsize=64)
def _bare(model: str) -> str:
    return _ROUTES.sub("", model)


def _request(call: LoggedCall, model: str | None) -> JsonObject | None:
    if not call.messages or not isinstance(call.messages, list):
        return None
    settings = call.settings
    prompt = request_from_chat(call.messages, embedded(settings.get("tools")), settings.get("system"))
    if not prompt["messages"]:
        return None
    request = {name: embedded(settings[name]) for name in _SETTINGS if settings.get(name) is not None}
    if choice := settings.get("tool_choice"):
        request["tool_choice"] = _tool_choice(embedded(choice))
    if effort := as_text(settings.get("reasoning_effort") or settings.get("effort")):
        request.setdefault("output_config", {"effort": effort})
    # With a model in the body, a Bedrock id would be taken for a call to bedrock-mantle.
    return ({"model": model} if model and "anthropic." not in model else {}) | request | prompt


def _tool_choice(stated: object) -> object:
    name = as_text(stated) or as_text(dig(stated, "function", "name"))
    if stated in tuple(_TOOL_CHOICES):
        return {"type": _TOOL_CHOICES[name]}
    return {"type": "tool", "name": name} if name else stated


def _response(call: LoggedCall) -> JsonObject | None:
    # A stream that broke off has an error too, but what it had used is billed.
    if call.counts is None:
        return _failure(call.error) if call.error else None
    stop = as_text(call.reply.get("stop_reason"))
    response = {"id": call.reply.get("id"), "model": _bare(as_text(call.reply.get("model")))}
    if isinstance(content := call.reply.get("content"), list):
        response["content"] = content  # It shows whether server tools ran, which makes the counts a sum.
    return response | {"stop_reason": stop_reason_of(stop), "usage": call.counts.usage}


def _failure(text: str) -> JsonObject:
    """A failed call has no counts, so only its request id can tell that another log holds it too."""
    found = {name: match[1] for name, pattern in _ERROR_FIELDS.items() if (match := pattern.search(text))}
    error = {"type": found.pop("type")} if "type" in found else {}
    return {"type": "error", "error": error | kept_of(recognise_error(text))} | found


def _has_one_lifetime(request: JsonObject, unseen: Unseen) -> bool:
    return Unseen.MARKERS not in unseen and len({marker.ttl for marker in resolve_markers(request)}) == 1
