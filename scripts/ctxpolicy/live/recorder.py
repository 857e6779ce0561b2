"""Appends exchanges to a trace, from any number of threads and processes."""

import os
import stat
from dataclasses import replace
from pathlib import Path

from ctxpolicy.core.credentials import without_credentials
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.files import read_head
from ctxpolicy.core.jsonvalue import JsonObject, as_list, dig
from ctxpolicy.prompt.fingerprint import fingerprint_of
from ctxpolicy.prompt.parts import Digests
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.readers import trace_line
from ctxpolicy.traffic.replies import STORED_BLOCKS, STORED_KEYS, is_too_long, reply_of
from ctxpolicy.traffic.routes import signs_of
from ctxpolicy.wire.api_errors import kept_of, recognise_response

_PRIVATE = 0o600
_OPENING = b'{"trace_version"'
_REPLY_FIELDS = ("id", "model", "stop_reason", "usage", "diagnostics", "context_management")


def refuse_foreign(path: Path) -> None:
    """Raises ValueError if the file holds anything but a trace. One that cannot be read fails later, in `append`."""
    if path.suffix == ".gz" and not path.exists():
        raise ValueError(f"{path}: a trace is written as plain text; leave out .gz, and compress it afterwards")
    if opening := read_head(path, len(_OPENING)):
        _check_opening(path, opening)


def _check_opening(path: Path, opening: bytes) -> None:
    # A killed process may have left only part of the first key.
    first_line = opening.splitlines()[0]
    if not (first_line.startswith(b'{"') and _OPENING.startswith(first_line)):
        raise ValueError(f"{path} exists and is not a trace that the guard wrote; record to another file")


def append(
    path: Path,
    exchange: Exchange,
    prompt: Prompt | None,
    digests: Digests,
    bodies: bool,
    notes: JsonObject | None = None,
) -> None:
    """`digests` must be those with which the prompt was made. `notes` join its fingerprint."""
    request = exchange.request or {}
    signs_of(exchange)
    if bodies:
        kept = replace(exchange, request=without_credentials(request), response=without_credentials(exchange.response))
    else:
        reply = exchange.response and _without_text(exchange.response, exchange.has_failed)
        fingerprint = fingerprint_of(prompt, request, digests) | (notes or {})
        answer = reply_of(exchange, digests)
        if prompt and answer.keys:
            fingerprint[STORED_KEYS] = answer.keys
        if prompt and reply and reply["content"]:
            fingerprint[STORED_BLOCKS] = answer.blocks
        kept = replace(exchange, request=None, fingerprint=fingerprint, response=reply)
    line = trace_line(kept).encode()
    # Opened for each line, so that the file can be rotated. One write in append mode is never interleaved.
    with open(path, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, _PRIVATE)) as file:
        state = os.fstat(file.fileno())
        if state.st_size:
            file.seek(0)
            _check_opening(path, file.read(len(_OPENING)))
            file.seek(-1, os.SEEK_END)
            # A killed process may have left half a line.
            line = line if file.read(1) == b"\n" else b"\n" + line
        if stat.S_ISREG(state.st_mode) and state.st_mode & 0o077:
            path.chmod(_PRIVATE)
        if file.write(line) != len(line):
            raise OSError(f"{path}: only part of a line was written")


def _without_text(response: JsonObject, has_failed: bool) -> JsonObject:
    kept = {name: response[name] for name in _REPLY_FIELDS if response.get(name) is not None}
    kept["content"] = [
        {"type": dig(block, "type")}
        | ({"content": bool(dig(block, "content"))} if dig(block, "type") == "compaction" else {})
        for block in as_list(response.get("content"))
    ]
    if category := dig(response, "stop_details", "category"):
        kept["stop_details"] = {"category": category}
    # Bedrock's errors are a bare `message`.
    if error := response.get("error") or (has_failed and response):
        # The API's message may quote the prompt.
        kept["error"] = {
            "type": dig(error, "type"),
            "details": {"error_code": dig(error, "details", "error_code")},
            "message": "prompt is too long" if is_too_long(error) else "",
        } | kept_of(recognise_response(response))
    return kept
