"""Session files of the pi coding agent: a tree of entries, in which a request holds the path from the root."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ctxpolicy.core.causes import ChangeKind, SeenChange
from ctxpolicy.core.coverage import NO_PROMPT, Coverage, Unseen
from ctxpolicy.core.exchange import CONTENT_KINDS, UNLISTED, Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text
from ctxpolicy.core.pieces import MEDIA, MEDIA_BYTES, Piece, call_piece
from ctxpolicy.core.recent import Recent
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.readers.formats.stated_counts import stated_count
from ctxpolicy.readers.labels import project_in
from ctxpolicy.readers.records import json_records
from ctxpolicy.readers.source import Source
from ctxpolicy.readers.times import calendar_time
from ctxpolicy.wire.bodies import evident_provider, is_claude
from ctxpolicy.wire.parsing import Unreadable, parse_object
from ctxpolicy.wire.reading import OTHER_PROVIDERS, Reading

CLIENT = "pi"
_TEXT, _TOOL_CALLS, _TOOL_RESULTS, _THINKING, _MEDIA = map(
    CONTENT_KINDS.index, ("text", "tool_calls", "tool_results", "thinking", "media")
)
_NOTHING = (0,) * len(CONTENT_KINDS)
# No turn has this many calls, but a damaged file may, and each entry holds a copy of the list.
_PIECES_A_TURN = 256
_ENTRIES_REMEMBERED = 100_000
_STOP_REASONS = {"stop": "end_turn", "toolUse": "tool_use", "length": "max_tokens"}
_THINKING_CHANGED = SeenChange(ChangeKind.SETTING, "/thinking", 0)
_STATUS = re.compile(r"[45]\d\d\b")
_COVERAGE = Coverage("pi session", NO_PROMPT, "Point pi's `baseUrl` at `ctxpolicy proxy` to record its requests.")
_WITHOUT_LIFETIMES = _COVERAGE._replace(unseen=NO_PROMPT | Unseen.LIFETIMES)


class _Branch(NamedTuple):
    """The history at an entry. `added`, `pieces` and `compacted` tell of what came after the last request."""

    conversation: str
    added: tuple[int, ...] = _NOTHING
    compacted: bool = False
    cached_tokens: int | None = None
    model: str = ""
    thinking_level: str = ""
    # The level at the last request.
    sent_level: str = ""
    pieces: tuple[Piece, ...] = ()


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    for source in sources:
        session = _Session(source.name, reading)
        for line, entry in json_records(source, reading):
            try:
                if exchange := session.add(entry, line):
                    yield exchange
            except Unreadable as error:
                reading.problem(source.name, line, str(error))


class _Session:
    def __init__(self, file: str, reading: Reading) -> None:
        self._file, self._reading = file, reading
        self._branches = Recent[str, _Branch](_ENTRIES_REMEMBERED)
        self._last: _Branch | None = None
        self._project: str | None = None

    def add(self, entry: JsonObject, line: int) -> Exchange | None:
        kind, name = as_text(entry.get("type")), as_text(entry.get("id"))
        if not kind:
            raise Unreadable("has no `type`, so it is not an entry of a pi session")
        if kind == "session":
            self._last, self._project = None, project_in(entry.get("cwd"))
            return None
        branch, exchange = self._branch_before(entry), None
        # `pi --mode json` prints events under the same header, and ends each message with one.
        if kind in ("message", "message_end"):
            message = as_object(entry.get("message"))
            if message.get("role") == "assistant":
                exchange, branch = self._reply(entry, message, line, branch)
            elif not message.get("role"):
                raise Unreadable("has no `message.role`")
            elif message["role"] != "system" and not message.get("excludeFromContext"):
                branch = _with_content(branch, message)
        elif kind == "usage" and entry.get("kind") == "cache_warm":
            exchange = self._exchange(entry, entry, line, branch)
        else:
            if entry.get("usage"):
                exchange = self._side_call(entry, line, branch)
            branch = _after_event(branch, kind, entry)
        self._last = self._branches[name] = branch
        self._branches.trim()
        return exchange

    def _branch_before(self, entry: JsonObject) -> _Branch:
        """An entry whose parent is not known, as in the first version of the format, follows the one above it."""
        parent = entry.get("parentId", "")
        if parent and (branch := self._branches.get(as_text(parent))):
            return branch
        if self._last and parent is not None:
            return self._last
        # A fork copies entries into a file with a new session id, so only the root names what the two share.
        root = "/".join(filter(None, (as_text(entry.get("timestamp")), as_text(entry.get("id")))))
        return _Branch(root or self._file)

    def _reply(
        self, entry: JsonObject, message: JsonObject, line: int, branch: _Branch
    ) -> tuple[Exchange | None, _Branch]:
        exchange, stop = self._exchange(entry, message, line, branch), as_text(message.get("stopReason"))
        if exchange and stop == "error":
            exchange.status, exchange.response = _failure(as_text(message.get("errorMessage")))
        elif exchange and not exchange.usage:
            self._reading.skip("replies that ended before any usage came")
            exchange = None
        elif exchange:
            exchange.stop_reason = as_text(message.get("rawStopReason")) or _STOP_REASONS.get(stop)
        if exchange and exchange.usage:
            tokens = exchange.usage.tokens
            exchange.added, exchange.pieces, exchange.compacted = branch.added, branch.pieces, branch.compacted
            level, cached = branch.thinking_level, tokens.read + tokens.written
            if level != branch.sent_level and branch.cached_tokens:
                exchange.seen_change = _THINKING_CHANGED
            branch = _Branch(branch.conversation, _NOTHING, False, cached, exchange.model or "", level, level)
        elif branch.model != message.get("model"):
            branch = branch._replace(model=as_text(message.get("model")))
        # pi leaves a broken reply out of later requests.
        return exchange, branch if stop in ("error", "aborted") else _with_content(branch, message)

    def _side_call(self, entry: JsonObject, line: int, branch: _Branch) -> Exchange | None:
        """Summaries and extensions make calls with prompts of their own, of which pi keeps one sum."""
        exchange = self._exchange(entry, {"model": branch.model} | entry, line, branch)
        if exchange is None or exchange.usage is None:
            return None
        # The entry's id stands in for the reply's, so that a fork's copy is known as a repeat.
        exchange.endpoint, exchange.message_id, exchange.shared_prefix_tokens = UNLISTED, exchange.id, None
        return exchange

    def _exchange(self, entry: JsonObject, call: JsonObject, line: int, branch: _Branch) -> Exchange | None:
        model, counts = as_text(call.get("responseModel") or call.get("model")), call.get("usage")
        if not model or not isinstance(counts, dict):
            raise Unreadable("this call has no `model` or no `usage`")
        if not is_claude(model):
            self._reading.skip(OTHER_PROVIDERS)
            return None
        # A message is dated when its request starts, and its entry when the reply has ended.
        start = calendar_time(call.get("timestamp")) or calendar_time(entry.get("timestamp"))
        if start is None:
            self._reading.warn(self._file, line, "has no `timestamp` that reads as a time")
        exchange = Exchange(as_text(entry.get("id")) or self._reading.label(self._file, line), self._file, line, start)
        exchange.model, exchange.conversation, exchange.usage = model, branch.conversation, _usage(counts)
        exchange.message_id, exchange.client = as_text(call.get("responseId")) or None, CLIENT
        exchange.project = self._project
        # Always stated, since the request before this one in time may lie on another branch or in a fork.
        exchange.shared_prefix_tokens = branch.cached_tokens or None
        # pi waits for each reply, so no request of a session overlaps the one before it.
        exchange.first_byte_time = start
        platform = "bedrock" if call.get("provider") == "amazon-bedrock" else self._reading.defaults.provider
        exchange.provider = platform or evident_provider(model, exchange)
        exchange.coverage = (
            _COVERAGE if "cacheWrite1h" in counts or not counts.get("cacheWrite") else _WITHOUT_LIFETIMES
        )
        return exchange


def _after_event(branch: _Branch, kind: str, entry: JsonObject) -> _Branch:
    if kind == "model_change":
        return branch._replace(model=as_text(entry.get("modelId")))
    if kind == "thinking_level_change":
        return branch._replace(thinking_level=as_text(entry.get("thinkingLevel")))
    if kind == "compaction":
        branch = branch._replace(added=_NOTHING, pieces=(), compacted=True, cached_tokens=None)
    return _with_content(branch, entry) if kind in ("compaction", "branch_summary", "custom_message") else branch


def _usage(counts: JsonObject) -> Usage | None:
    """`input` leaves out cached tokens. All zeros is what a reply starts with, before the API has said anything."""
    written = stated_count(counts, "cacheWrite")
    for_an_hour = min(written, stated_count(counts, "cacheWrite1h"))
    uncached, read = stated_count(counts, "input"), stated_count(counts, "cacheRead")
    tokens = Tokens(uncached, read, written - for_an_hour, for_an_hour, stated_count(counts, "output"))
    return Usage(tokens) if any(tokens) else None


def _failure(message: str) -> tuple[int | None, JsonObject]:
    """The SDK words an error as the status, if there was one, and then the API's body."""
    status, error = _STATUS.match(message), {}
    with suppress(Unreadable):
        error = as_object(parse_object(message[message.find("{") :]).get("error"))
    return int(status[0]) if status else None, {"type": "error", "error": error or {"message": message}}


def _with_content(branch: _Branch, message: JsonObject) -> _Branch:
    sizes, content = list(branch.added), message.get("content")
    pieces = list(branch.pieces)
    text_kind = _TOOL_RESULTS if message.get("role") in ("toolResult", "bashExecution") else _TEXT
    if not isinstance(content, list):
        sizes[text_kind] += sum(len(as_text(message.get(key))) for key in ("content", "summary", "command", "output"))
    for block in map(as_object, as_list(content)):
        kind = block.get("type")
        if kind == "toolCall":
            arguments = block.get("arguments")
            written = json.dumps(arguments, sort_keys=True).encode()
            pieces.append(call_piece(as_text(block.get("name")), written, arguments, as_text(block.get("id"))))
            sizes[_TOOL_CALLS] += len(written)
        elif kind == "thinking":
            # Where the text is summarised or left out, the signature carries the whole of it.
            signature = as_text(block.get("thinkingSignature"))
            sizes[_THINKING] += max(len(as_text(block.get("thinking"))), len(signature) // 2)
        elif kind == "image":
            sizes[_MEDIA] += MEDIA_BYTES
        else:
            sizes[text_kind] += len(as_text(block.get("text")))
    media = sizes[_MEDIA] - branch.added[_MEDIA]
    if text_kind == _TOOL_RESULTS:
        _add_result(pieces, message, sizes[_TOOL_RESULTS] - branch.added[_TOOL_RESULTS] + media)
    elif media:
        pieces.append(Piece(MEDIA, "", media))
    return branch._replace(added=tuple(sizes), pieces=tuple(pieces[:_PIECES_A_TURN]))


def _add_result(pieces: list[Piece], message: JsonObject, size: int) -> None:
    """The call's piece is replaced and not changed, since other branches share it."""
    call_id = message.get("toolCallId")
    for at, piece in enumerate(pieces):
        if call_id and piece.call_id == call_id:
            pieces[at] = replace(piece, size=piece.size + size)
            return
    tool = "bash" if message.get("role") == "bashExecution" else as_text(message.get("toolName"))
    pieces.append(replace(call_piece(tool, b"", None, ""), size=size, subject=""))
