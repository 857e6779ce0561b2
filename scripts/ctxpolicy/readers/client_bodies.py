"""The files that Claude Code writes under `OTEL_LOG_RAW_API_BODIES=file:DIR`, one for each request and reply."""

from pathlib import Path

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list
from ctxpolicy.wire.bodies import beta_names, complete
from ctxpolicy.wire.parsing import MAX_RECORD_BYTES, TOO_LARGE, Unreadable, parse_object
from ctxpolicy.wire.reading import Reading

SUFFIXES = (".request.json", ".response.json")
RECORD_TO_FILES = "Set `OTEL_LOG_RAW_API_BODIES=file:DIR`, and audit that folder too."


def body_in(file: Path, reading: Reading) -> JsonObject | None:
    """None, with a problem noted, if it cannot be read."""
    reading.unclaimed_bodies.discard(file.name)
    with reading.at(str(file)):
        try:
            with file.open("rb") as stream:
                data = stream.read(min(file.stat().st_size, MAX_RECORD_BYTES) + 1)
        except OSError as error:
            raise Unreadable(error.strerror) from error
        if len(data) > MAX_RECORD_BYTES:
            raise Unreadable(TOO_LARGE)
        reading.parsed_bytes += len(data)
        return parse_object(data)
    return None


def with_bodies(
    exchange: Exchange, request: JsonObject | None, response: JsonObject | None, reading: Reading
) -> Exchange:
    """The client logs what it hands to the SDK, which moves `betas` from the body to a header."""
    if request is not None:
        exchange.betas = beta_names(as_list(request.get("betas")))
        exchange.request = {key: value for key, value in request.items() if key != "betas"}
    exchange.response = response
    return complete(exchange, reading)
