"""Which files may be rewritten: only those that evidently hold nothing but requests that are yet to be sent."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import UNLISTED, Exchange
from ctxpolicy.core.files import read_text
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.own_files import MIGRATED_MARK
from ctxpolicy.core.packet import packet_json
from ctxpolicy.readers import Log
from ctxpolicy.readers.formats.trace import TRACE_KEYS
from ctxpolicy.readers.known_formats import BATCHES, TRACE
from ctxpolicy.wire.arguments import CLIENT_ARGUMENTS
from ctxpolicy.wire.converse_request import FIELDS, is_converse

_decode = json.JSONDecoder().raw_decode
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
# The fields of a trace that say that its request was sent. `migrate --out` keeps them, though none of its lines was.
_OF_A_SENDING = (
    *("time", "first_byte_time", "headers", "fingerprint"),
    *("shared_prefix_tokens", "static_prefix_tokens", "marked_by_guard"),
)
_OF_AN_UNSENT_TRACE = TRACE_KEYS - {*_OF_A_SENDING, "status", "response"}
# By the field that holds the body, what may stand beside it in a trace or in a batch.
_BESIDE_A_BODY = {"request": (*_OF_AN_UNSENT_TRACE, "custom_id"), "params": ("custom_id",), "modelInput": ("recordId",)}
# A conversation with none of these is an example to train or to test on.
_OF_A_CALL = ("model", "max_tokens", "anthropic_version", "modelId", "inferenceConfig")
# The settings of other APIs that a ported request still has, and that a repair takes out.
_PORTED_SETTINGS = (
    *("frequency_penalty", "presence_penalty", "logit_bias", "n", "parallel_tool_calls", "response_format", "seed"),
    *("reasoning_effort", "stream_options", "store", "functions", "function_call"),
)


class RequestFiles:
    """A recording says what happened and a dataset what was measured, so neither is ever changed."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._recordings: set[str] = set()
        self.without_bodies = 0

    def exchanges(self) -> Iterator[Exchange]:
        """The log's own. Read them all before asking about a file, since any one may show it to be a recording."""
        for exchange in self._log.as_written():
            if exchange.response is not None or exchange.status is not None:
                self._recordings.add(exchange.file)
            if exchange.request is None and exchange.endpoint != UNLISTED:
                self.without_bodies += 1
            yield exchange

    def refusals(self, names: Iterable[str]) -> dict[str, str]:
        """Those of the files that must not be rewritten, each with the reason."""
        named = {Path(path).resolve() for path in self._log.paths}
        damaged = {problem.file: problem.line for problem in reversed(self._log.problems)}
        reasons = {name: self._reason(name, named, damaged.get(name)) for name in dict.fromkeys(names)}
        return {name: reason for name, reason in reasons.items() if reason}

    def _reason(self, name: str, named: set[Path], damaged_line: int | None) -> str | None:
        path = Path(name)
        if name in self._recordings or self._log.files.get(name) not in (TRACE, BATCHES):
            return "it is a recording"
        if not path.is_file() or name.endswith(".gz"):
            return "standard input, pipes and compressed files cannot be changed in place"
        if named.isdisjoint((path.resolve(), *path.resolve().parents)):
            return "it is a symbolic link out of the folder; name the file that it leads to"
        if damaged_line is not None:
            return f"line {damaged_line} cannot be read, and would be left behind"
        try:
            return _sign_of_data(read_text(path))
        except CannotRun as error:
            return str(error).removeprefix(f"{path}: ")


def _sign_of_data(text: str) -> str | None:
    """The text is read again, because the readers pass over prefixes, envelopes and fields that they do not know."""
    end = 0
    while (gap := _BETWEEN_RECORDS.match(text, end)) and (start := gap.end()) < len(text):
        try:
            value, end = _decode(text, start)
        except (ValueError, RecursionError):
            value = None
        for record in _records(value):
            if sign := _sign_in(record):
                line = text.count("\n", 0, start) + 1
                return f"line {line} has {sign}, as in a log or a dataset"
    return None


def _records(value: Any) -> list[Any]:
    if isinstance(value, dict) and "requests" in value and value.keys() <= {"requests", "betas"}:
        value = value["requests"]
    return value if isinstance(value, list) else [value]


def _sign_in(record: Any) -> str | None:
    if not isinstance(record, dict):
        return "text beside the JSON"
    carried = (*MIGRATED_MARK, *_OF_A_SENDING) if MIGRATED_MARK.items() <= record.items() else ()
    for holder, allowed in _BESIDE_A_BODY.items():
        if isinstance(body := record.get(holder), dict):
            return _stray_field(record, (holder, *allowed, *carried)) or _sign_in_body(body)
    if "messages" in record and record.keys().isdisjoint(_OF_A_CALL):
        return "messages without a model"
    return _sign_in_body(record)


def _sign_in_body(body: JsonObject) -> str | None:
    if is_converse(body):
        return _stray_field(body, tuple(FIELDS))
    return _stray_field(body, _body_fields("messages" if "messages" in body else "agents"))


def _stray_field(record: JsonObject, allowed: tuple[str, ...]) -> str | None:
    """An empty field records nothing."""
    strays = (name for name, value in record.items() if name not in allowed and value not in (None, {}))
    return next((f"`{name:.40}` beside the request" for name in strays), None)


@cache
def _body_fields(group: str) -> tuple[str, ...]:
    shapes = packet_json(f"knowledge/requests/{group}-shapes.json")
    # Shapes that are a whole body are named in lower case.
    fields = (field for name, shape in shapes.items() if name.islower() for field in shape["fields"])
    misspelled = packet_json("knowledge/requests/names.json")["renamed_fields"]
    return (*fields, *misspelled, *CLIENT_ARGUMENTS, *_PORTED_SETTINGS)
