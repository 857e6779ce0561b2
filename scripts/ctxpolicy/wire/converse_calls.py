"""An exchange that a reader found to be a Converse call, made ready for `complete`."""

import re

from ctxpolicy.core.coverage import NO_PROMPT, Coverage
from ctxpolicy.core.exchange import ASSUMED_FIRST_BYTE_SECONDS, Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_object, as_text, dig
from ctxpolicy.wire.bodies import is_claude
from ctxpolicy.wire.converse import from_converse, is_converse_reply
from ctxpolicy.wire.converse_request import is_converse
from ctxpolicy.wire.reading import Reading

_OWN_ARN = re.compile(":(application-inference-profile|provisioned-model|prompt)/")
_STORED_PROMPT = Coverage(
    "Converse log",
    NO_PROMPT,
    "The prompt is kept in Bedrock's Prompt management; send it in the request to have it analysed.",
)


def translate_if_converse(exchange: Exchange, reading: Reading) -> None:
    """A reader that knows the call by its URL or operation has put the body in `converse`. Others go by its shape."""
    if exchange.request and is_converse(exchange.request):
        exchange.converse = exchange.request
    if exchange.converse is not None:
        _translate_request(exchange, exchange.converse, reading)
    reply = exchange.response
    if reply and is_converse_reply(reply, is_expected=exchange.converse is not None):
        exchange.provider, exchange.response = exchange.provider or "bedrock", from_converse(reply)
        heed_latency(exchange, reply)
    # boto3 adds this to a reply, and to the `response` of its errors.
    if received := as_object(dig(reply, "ResponseMetadata")):
        exchange.status = exchange.status or as_count(received.get("HTTPStatusCode")) or None
        if request_id := as_text(received.get("RequestId")):
            exchange.headers = exchange.headers or {"x-amzn-requestid": request_id}


def heed_latency(exchange: Exchange, reply: object) -> None:
    """A call that ended before its reply is assumed to begin must not seem to overlap the next."""
    seconds = as_count(dig(reply, "metrics", "latencyMs")) / 1000
    if exchange.time is not None and exchange.first_byte_time is None and 0 < seconds < ASSUMED_FIRST_BYTE_SECONDS:
        exchange.first_byte_time = exchange.time + seconds


def may_be_claude(model: str | None) -> bool:
    """Converse serves every maker in one form, and its reply names no model. A user's own ARN may stand for any."""
    return not model or is_claude(model) or bool(_OWN_ARN.search(model))


def _translate_request(exchange: Exchange, body: JsonObject, reading: Reading) -> None:
    exchange.provider, exchange.model = "bedrock", as_text(body.get("modelId")) or exchange.model
    if body.get("promptVariables") or ":prompt/" in (exchange.model or ""):
        # The body holds at most the turns that follow the stored prompt, and would pass for a whole one.
        exchange.request, exchange.coverage = None, _STORED_PROMPT
        reading.warn(exchange.file, exchange.line, "fills a prompt from Prompt management, whose text is not here")
        return
    exchange.known_keys = reading.translator.translate(body, exchange.known_keys)
    # Converse takes betas in the body alone, so there are none that the log could have left out.
    exchange.request, exchange.betas = exchange.known_keys.request, exchange.betas or ()
