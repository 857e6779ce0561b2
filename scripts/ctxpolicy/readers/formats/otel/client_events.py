"""Claude Code's OpenTelemetry events: one `api_request` or `api_error` a call, and its bodies where they are logged."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from pathlib import Path, PureWindowsPath

from ctxpolicy.core.coverage import Coverage, Unseen
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_text, dig
from ctxpolicy.core.recent import Recent
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.readers.client_bodies import RECORD_TO_FILES, body_in, with_bodies
from ctxpolicy.readers.client_failures import failure_of
from ctxpolicy.readers.client_threads import Threads
from ctxpolicy.readers.formats.otel.otlp import Group, attributes_of, integer, plain_value
from ctxpolicy.readers.labels import first_label
from ctxpolicy.readers.source import file_inside
from ctxpolicy.readers.times import parse_time
from ctxpolicy.wire.parsing import Unreadable, parse_object
from ctxpolicy.wire.reading import REPEATS, Reading

_LOG = "Claude Code telemetry"
_PREFIX = "claude_code."
_CALL, _ERROR, _REQUEST, _RESPONSE = _EVENTS = ("api_request", "api_error", "api_request_body", "api_response_body")
_COUNTS = ("input_tokens", "cache_read_tokens", "cache_creation_tokens", "output_tokens")
_USER_NAMES = ("user.email", "enduser.id", "user.account_uuid", "user.account_id", "user.id")
_PROJECT_NAMES = ("project", "project.name", "vcs.repository.name")
_PROVIDERS = {"firstParty": "anthropic", "bedrock": "bedrock", "vertex": "vertex", "foundry": "foundry"}
_BODIES_HELD, _EVENTS_REMEMBERED = 512, 100_000
# A call waits for the event with its reply until this much more of the log has been read.
_WAITING_BYTES = 8 * 2**20


def is_clients(group: Group) -> bool:
    return "claude_code" in group.scope or as_text(group.resource.get("service.name")).startswith("claude-code")


@dataclass(slots=True)
class _Call:
    event: JsonObject
    file: str
    line: int
    due: int
    request: JsonObject | None = None
    response: JsonObject | None = None


class Memory:
    """Shared by the files of a log, since a session's events may be rotated into several."""

    def __init__(self) -> None:
        self.threads = Threads()
        self.seen = Recent[int, bool](_EVENTS_REMEMBERED)


class ClientEvents:
    """An event is held as its attributes over those of its resource."""

    def __init__(self, memory: Memory, reading: Reading) -> None:
        self._reading = reading
        self._threads, self._seen = memory.threads, memory.seen
        self._waiting: deque[_Call] = deque()
        self._by_request_id: dict[str, _Call] = {}
        self._by_body_id = Recent[str, JsonObject](_BODIES_HELD)
        # By session and source, the request bodies that bear no id and that no call has ended yet.
        self._unnamed = Recent[tuple[str, str], list[JsonObject]](_BODIES_HELD)

    def add(self, group: Group, file: str, line: int) -> None:
        for item in group.items:
            with self._reading.at(file, line):
                if not isinstance(item, dict):
                    raise Unreadable("a log record is not an object")
                event = group.resource | attributes_of(item.get("attributes"))
                stated = event.get("event.name") or item.get("eventName") or plain_value(item.get("body"))
                event["event.name"] = name = as_text(stated).removeprefix(_PREFIX)
                if name in _EVENTS:
                    event.setdefault("event.timestamp", item.get("timeUnixNano") or item.get("time_unix_nano"))
                    self._add(name, event, file, line)
                else:
                    self._reading.skip("events that are not calls to a model")

    def due(self, at_end: bool = False) -> Iterator[Exchange]:
        while self._waiting and self._waiting[0].due < (inf if at_end else self._reading.parsed_bytes):
            call = self._waiting.popleft()
            self._by_request_id.pop(as_text(call.event.get("request_id")), None)
            yield self._exchange(call)

    def _add(self, name: str, event: JsonObject, file: str, line: int) -> None:
        # An exporter sends a batch again if it is not acknowledged.
        if (identity := hash(repr(event))) in self._seen:
            if name in (_CALL, _ERROR):
                self._reading.skip(REPEATS)
            return
        self._seen.put(identity, True)
        thread = (as_text(event.get("session.id")), as_text(event.get("query_source")))
        request_id, body_id = as_text(event.get("request_id")), as_text(event.get("request_body_id"))
        if name == _REQUEST and body_id:
            self._by_body_id.put(body_id, event)
        elif name == _REQUEST:
            self._unnamed.put(thread, [*self._unnamed.get(thread, [])[-1:], event])
        elif name == _RESPONSE:
            if call := self._by_request_id.get(request_id):
                call.response, call.request = event, self._by_body_id.get(body_id) or call.request
        else:
            if name == _CALL:
                _check_counts(event)
            call = _Call(event, file, line, self._reading.parsed_bytes + _WAITING_BYTES)
            # Of two requests in flight, nothing says which one this ends.
            in_flight = self._unnamed.get(thread, [])
            call.request = self._by_body_id.get(body_id) or (in_flight[0] if len(in_flight) == 1 else None)
            in_flight.clear()
            self._waiting.append(call)
            if request_id:
                self._by_request_id[request_id] = call

    def _exchange(self, call: _Call) -> Exchange:
        event, request_id = call.event, as_text(call.event.get("request_id"))
        provider = _PROVIDERS.get(as_text(event.get("anthropic.provider")), "")
        exchange = Exchange(request_id, call.file, call.line, provider=provider, api_version="")
        exchange.model = as_text(event.get("model")).removesuffix("[1m]") or None
        exchange.headers = {"request-id": request_id} if request_id else None
        exchange.user = first_label(*map(event.get, _USER_NAMES))
        exchange.project = first_label(*map(event.get, _PROJECT_NAMES))
        if (end := parse_time(event["event.timestamp"])) is not None:
            exchange.time = max(0, end - (integer(event.get("duration_ms")) or 0) / 1000)
            if (wait := integer(event.get("ttft_ms"))) is not None:
                exchange.first_byte_time = min(end, exchange.time + wait / 1000)
            else:
                exchange.first_byte_time = end
        with_bodies(exchange, self._body(call.request, call), self._body(call.response, call), self._reading)
        exchange.message_id = exchange.message_id or as_text(dig(call.response, "message.id")) or None
        session = as_text(event.get("session.id"))
        if event["event.name"] == _ERROR:
            status = integer(event.get("status_code"))
            exchange.status, exchange.response = failure_of(status, None, as_text(event.get("error")))
        else:
            unseen = Unseen.PROMPT if exchange.request is None else Unseen(0)
            if exchange.usage is None:
                exchange.usage = _usage(event)
                if exchange.usage.tokens.written and _written_for_an_hour(event) is None:
                    unseen |= Unseen.LIFETIMES
            exchange.status, exchange.coverage = 200, Coverage(_LOG, unseen, RECORD_TO_FILES)
            self._reading.client_totals.add_call(session, event.get("cost_usd"), sum(exchange.usage.tokens))
        self._threads.place(exchange, session, as_text(event.get("query_source")), as_text(event.get("agent.name")))
        return exchange

    def _body(self, event: JsonObject | None, call: _Call) -> JsonObject | None:
        if event is None:
            return None
        if reference := as_text(event.get("body_ref")):
            if file := self._referenced(reference, Path(call.file).parent):
                return body_in(file, self._reading)
            self._reading.skip("bodies whose files are neither in the log's folder nor among the inputs")
        elif event.get("body_truncated") in (True, "true"):
            self._reading.skip("bodies that the client cut short")
        elif text := as_text(event.get("body")):
            with self._reading.at(call.file, call.line, "a body"):
                return parse_object(text.encode(errors="replace"))
        return None

    def _referenced(self, reference: str, folder: Path) -> Path | None:
        """The path is the sender's, who may use Windows. Only its end is used, and only among the user's inputs."""
        path = PureWindowsPath(reference)
        if given := self._reading.body_files.get(path.name):
            return Path(given)
        return file_inside(folder, f"./{path.parent.name}/{path.name}") or file_inside(folder, path.name)


def _check_counts(event: JsonObject) -> None:
    if event.keys().isdisjoint(_COUNTS):
        raise Unreadable("an `api_request` event has no token counts")
    for name in _COUNTS:
        if integer(event.get(name, 0)) is None:
            raise Unreadable(f"`{name}` of an `api_request` event is not a token count")


def _usage(event: JsonObject) -> Usage:
    uncached, read, written, output = (integer(event.get(name)) or 0 for name in _COUNTS)
    hour = min(written, _written_for_an_hour(event) or 0)
    speed = "fast" if event.get("speed") == "fast" else ""
    return Usage(Tokens(uncached, read, written - hour, hour, output), speed=speed)


def _written_for_an_hour(event: JsonObject) -> int | None:
    if (stated := integer(event.get("cache_creation_1h_tokens"))) is not None:
        return stated
    return {"5m": 0, "1h": integer(event.get("cache_creation_tokens"))}.get(as_text(event.get("cache_ttl")))
