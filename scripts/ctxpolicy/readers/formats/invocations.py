"""Bedrock's model invocation logs, as S3 holds them and as CloudWatch exports them."""

from collections.abc import Iterator, Sequence

from ctxpolicy.core.coverage import NO_PROMPT, Coverage
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.readers.body_files import stored_body
from ctxpolicy.readers.formats.recorded import completed_if_claude
from ctxpolicy.readers.records import json_records
from ctxpolicy.readers.source import Source
from ctxpolicy.readers.times import parse_time
from ctxpolicy.wire.converse import bedrock_usage, from_converse
from ctxpolicy.wire.converse_calls import heed_latency
from ctxpolicy.wire.parsing import Unreadable, parse_json, parse_object
from ctxpolicy.wire.reading import Reading
from ctxpolicy.wire.stream import message_from

_STATUS_OF_ERROR = {
    "ValidationException": 400,
    "ServiceQuotaExceededException": 400,
    "AccessDeniedException": 403,
    "ResourceNotFoundException": 404,
    "ModelTimeoutException": 408,
    "ThrottlingException": 429,
    "ServiceUnavailableException": 503,
}
_LOG = "Bedrock invocation log"
_NOT_SYNCED = Coverage(
    _LOG, NO_PROMPT, "Bodies over 100 KB lie in the bucket's `data/` folders; sync those too, and name the folder."
)
_NOT_LOGGED = Coverage(_LOG, NO_PROMPT, "Turn on `textDataDeliveryEnabled` in Bedrock's logging configuration.")


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    for source in sources:
        for line, outer in json_records(source, reading, ("events",)):
            for event in as_list(outer.get("logEvents")) or [outer]:
                with reading.at(source.name, line):
                    message = as_text(dig(event, "message"))
                    exchange = _exchange(parse_object(message) if message else as_object(event), source, reading)
                    exchange.file, exchange.line = source.name, line
                    if exchange.time is None:
                        reading.warn(source.name, line, "has no `timestamp` that reads as a time")
                    yield from completed_if_claude(exchange, reading)


def _exchange(record: JsonObject, source: Source, reading: Reading) -> Exchange:
    if not as_text(record.get("modelId")):
        raise Unreadable("has no `modelId`, so it is not an invocation record")
    sent, received = as_object(record.get("input")), as_object(record.get("output"))
    error = as_text(record.get("errorCode"))
    is_converse = as_text(record.get("operation")).startswith("Converse")
    request = as_object(_body(sent, "input", source, reading)) or None
    missing = _NOT_SYNCED if sent.get("inputBodyS3Path") else None if error else _NOT_LOGGED
    body = _body(received, "output", source, reading)
    response = (message_from(body) if isinstance(body, list) else as_object(body)) or {}
    if is_converse and not isinstance(body, list):
        response = from_converse(response)
    # The record's own counts stand in for a body that was too large to log, or whose logging is off.
    if usage := bedrock_usage(sent) | bedrock_usage(received) | as_object(response.get("usage")):
        response["usage"] = usage
    if error:
        response |= {"type": "error", "error": {"type": error}}
    request_id = as_text(record.get("requestId"))
    exchange = Exchange(
        time=parse_time(record.get("timestamp")),
        model=record["modelId"],
        provider="bedrock",
        api_version="",
        betas=() if request else None,
        endpoint="count_tokens" if record.get("operation") == "CountTokens" else "messages",
        # One log may gather several accounts and regions, which share no cache.
        workspace="/".join(filter(None, (as_text(record.get("accountId")), as_text(record.get("region"))))) or None,
        request=None if is_converse else request,
        converse=request if is_converse else None,
        known_keys=reading.decoder.keys if request and not sent.get("inputBodyS3Path") else None,
        coverage=None if request else missing,
        status=_STATUS_OF_ERROR.get(error, 500) if error else 200,
        headers={"x-amzn-requestid": request_id} if request_id else None,
        response=response or None,
    )
    heed_latency(exchange, body)
    return exchange


def _body(side: JsonObject, name: str, source: Source, reading: Reading) -> object:
    logged = side.get(f"{name}BodyJson")
    if not logged and (address := as_text(side.get(f"{name}BodyS3Path"))):
        return stored_body(address, source, reading)
    return parse_json(logged) if isinstance(logged, str) and logged else logged
