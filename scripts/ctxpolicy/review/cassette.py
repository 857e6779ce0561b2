"""Recording a review's calls with vcrpy, and replaying them with no key and no network."""

import json
import re
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import vcr
import yaml
from vcr.errors import CannotOverwriteExistingCassetteException
from vcr.persisters.filesystem import CassetteNotFoundError
from vcr.serialize import deserialize, serialize

from ctxpolicy.core.credentials import masked
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.files import read_text
from ctxpolicy.live.client import make_client
from ctxpolicy.prompt.changes import first_difference
from ctxpolicy.wire.urls import destination_of

# What a platform's client needs before it will build a request. None of it leaves the process.
_REPLAY_OPTIONS: dict[str, dict[str, Any]] = {
    "anthropic": {"api_key": "replay"},
    "bedrock": {"api_key": "replay", "aws_region": "us-east-1"},
    "vertex": {"access_token": "replay", "region": "global", "project_id": "replay"},
}
_REPLAY_URL = "http://127.0.0.1:9"
_RECORDED_URI = f"{_REPLAY_URL}/v1/messages"
_KEPT_HEADERS = ("content-type", "anthropic-version", "anthropic-beta", "retry-after", "retry-after-ms")
_QUOTED = 60


class _Persister:
    """A recording starts empty, and its text is kept for the command to write with its other files."""

    def __init__(self, recorded: dict[Path, str], replays: bool) -> None:
        self._recorded, self._replays = recorded, replays

    def load_cassette(self, path: str, serializer: Any) -> Any:
        if not self._replays:
            raise CassetteNotFoundError
        try:
            return deserialize(read_text(Path(path)), serializer)
        except (yaml.YAMLError, LookupError, TypeError, ValueError) as error:
            raise CannotRun(f"{path}: not a cassette, or a damaged one") from error

    def save_cassette(self, path: str, cassette: Any, serializer: Any) -> None:
        self._recorded[Path(path)] = serialize(cassette, serializer)


def is_own(path: Path) -> bool:
    """A review puts one address in place of every request's, which tells its cassettes from an application's."""
    try:
        text = read_text(path)
    except CannotRun:
        return False
    return text.startswith("interactions:") and set(re.findall(r"(?m)^    uri: (\S+)", text)) == {_RECORDED_URI}


def in_use(record: Path | None, replay: Path | None, recorded: dict[Path, str]) -> Any:
    """A context for the calls. Nothing is written: if any call is recorded, `recorded` gets the cassette's text."""
    if not (record or replay):
        return nullcontext()
    recorder = vcr.VCR(
        match_on=["json_body"],
        decode_compressed_response=True,
        before_record_request=_scrubbed_request,
        before_record_response=_scrubbed_response,
    )
    recorder.register_matcher("json_body", lambda first, second: _body(first) == _body(second))
    recorder.register_persister(_Persister(recorded, replays=bool(replay)))
    return recorder.use_cassette(str(replay or record), record_mode="none" if replay else "all")


def replay_client(provider: str) -> Any:
    platform = provider if provider in _REPLAY_OPTIONS else "anthropic"
    options = _REPLAY_OPTIONS[platform]
    return make_client(platform, base_url=_REPLAY_URL, max_retries=0, middleware=[_refuse_misses], **options)


def _refuse_misses(request: Any, call_next: Any) -> Any:
    """SDK middleware. The SDK would report a request that the cassette lacks as a failed connection."""
    try:
        return call_next(request)
    except Exception as error:
        if isinstance(miss := error.__cause__, CannotOverwriteExistingCassetteException):
            raise CannotRun(f"{_what_differs(miss)} Record it again with --record in place of --replay.") from None
        raise


def _what_differs(miss: Any) -> str:
    cassette = miss.cassette
    unplayed = [request for number, request in enumerate(cassette.requests) if not cassette.play_counts[number]]
    if not unplayed:
        return "the cassette has no more calls."
    was, now = _body(unplayed[0]), _body(miss.failed_request)
    at = max(0, first_difference(was, now) - _QUOTED // 3)
    call = len(cassette.requests) - len(unplayed) + 1
    return f"call {call} differs from the cassette: {was[at : at + _QUOTED]!r} is now {now[at : at + _QUOTED]!r}."


def _body(request: Any) -> str:
    return json.dumps(json.loads(request.body or "null"), sort_keys=True)


def _scrubbed_request(request: Any) -> Any:
    """A URL can name an account, so it is replaced. Other calls, such as for a token, are dropped."""
    if destination_of(request.uri) is None:
        return None
    request.uri = _RECORDED_URI
    request.body = _masked(request.body)
    request.headers = _kept(request.headers)
    return request


def _scrubbed_response(response: dict[str, Any]) -> dict[str, Any]:
    scrubbed = response | {"headers": _kept(response["headers"])}
    if response["status"]["code"] >= 400:
        # An error's message may name the organisation.
        error = {"type": "error", "error": {"type": "api_error", "message": "not recorded"}}
        scrubbed["body"] = {"string": json.dumps(error).encode()}
    else:
        scrubbed["body"] = {"string": _masked(response["body"]["string"])}
    return scrubbed


def _masked(body: str | bytes | None) -> str | bytes | None:
    if isinstance(body, bytes):
        # Bedrock's stream is binary, and a change would break its checksums.
        with suppress(UnicodeDecodeError):
            return masked(body.decode()).encode()
    return masked(body) if isinstance(body, str) else body


def _kept(headers: Any) -> dict[str, Any]:
    return {name.lower(): value for name, value in headers.items() if name.lower() in _KEPT_HEADERS}
