"""Finds the calls that a log holds more than once.

An id that the API issued names one call. Scrubbed cassettes and stand-ins give one id to many calls, so an id never
decides alone: the usage and the request must agree, and an id that looks made up needs the time to agree too.
Telemetry may lack the API's id. Its copy of a call is then known by its counts and its time.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.exchange import UNLISTED, Exchange
from ctxpolicy.core.jsonvalue import as_list, as_text, dig
from ctxpolicy.core.recent import Recent
from ctxpolicy.readers.client_threads import UNTYPED_AGENT
from ctxpolicy.readers.known_formats import BODY_INDEX, CASSETTE, CLAUDE_CODE
from ctxpolicy.readers.limits import CALLS_REMEMBERED
from ctxpolicy.readers.order import Entry
from ctxpolicy.wire.reading import REPEATS, Reading

_ISSUED_LENGTH, _ISSUED_VARIETY = 20, 10
# Exports round a time to milliseconds.
_SAME_MOMENT_SECONDS = 0.001
# One recorder dates a call by its request, another by its response.
_SAME_CALL_SECONDS = 60
_CALLS_KEPT_PER_ID = 32
_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


class _Call(NamedTuple):
    """What tells apart two calls with one id and one prompt size. None is unknown, and agrees with anything."""

    file: str
    time: float | None
    # A hash of the last message and of the number of messages.
    question: int | None
    output: int | None
    # The tokens read and written.
    cached: tuple[int, int] | None
    # A hash of the names that one recorder gives to every copy of the call.
    names: int
    entry: Entry


class _Twin(NamedTuple):
    """A call in a log of several formats. `formats` are those that have given their one copy of it."""

    call: _Call
    message_id: str | None
    request_id: str
    may_lack_id: bool
    formats: frozenset[str]


class Repeats:
    """`formats` gives each file's format."""

    def __init__(self, formats: Mapping[str, str], reading: Reading) -> None:
        self._formats, self._reading = formats, reading
        self._seen = Recent[int, tuple[_Call, ...]](CALLS_REMEMBERED)
        self._has_several_formats = len(set(formats.values())) > 1
        # The copy that was displaced last, which may have been by the id of the very call that is now compared.
        self._withdrawn: Entry | None = None
        self._transcript_names = Recent[str | None, bool](CALLS_REMEMBERED)
        self._by_counts = Recent[int, tuple[_Twin, ...]](CALLS_REMEMBERED)

    def dropped_from(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        admitted = (entry for entry in entries if entry.exchange and self._admits(entry, entry.exchange))
        if not self._has_several_formats:
            return admitted
        return (entry for entry in admitted if entry.exchange and self._admits_by_counts(entry, entry.exchange))

    def _admits(self, entry: Entry, exchange: Exchange) -> bool:
        """False for a repeat, unless it is the better copy and the first is still held: then that is withdrawn."""
        name = _api_id(exchange)
        if not name and not (len(self._formats) > 1 and _is_known_without_id(exchange)):
            return True
        tokens = exchange.usage.tokens if exchange.usage else None
        key = hash((name or exchange.time, tokens and tokens.prompt))
        call, earlier = _call_of(entry, exchange), self._seen.get(key, ())
        alike = [other for other in earlier if not _differ(call.cached, other.cached)] if earlier else ()
        is_issued = len(alike) == 1 and _looks_issued(name)
        for other in alike:
            if self._is_same(call, other, exchange, is_issued):
                if not self._displaces(exchange, other):
                    return False
                self._seen.put(key, tuple(call if each is other else each for each in earlier))
                return True
        self._seen.put(key, (call, *earlier[: _CALLS_KEPT_PER_ID - 1]))
        return True

    def _admits_by_counts(self, entry: Entry, exchange: Exchange) -> bool:
        """As `_admits`, for a call that telemetry and a log of another format hold without a common id."""
        if exchange.usage is None or exchange.time is None or exchange.endpoint == UNLISTED:
            return True
        tokens, kind = exchange.usage.tokens, frozenset((self._formats[exchange.file],))
        message_id = exchange.message_id if (exchange.message_id or "").startswith("msg_") else None
        may_lack_id = exchange.coverage is not None or (exchange.client is not None and message_id is None)
        twin = _Twin(_call_of(entry, exchange), message_id, _request_id(exchange), may_lack_id, kind)
        earlier = self._by_counts.get(key := hash((tokens.prompt, tokens.output)), ())
        other = next((each for each in reversed(earlier) if _are_twins(twin, each)), None)
        is_admitted = other is None or other.call.entry is self._withdrawn or self._displaces(exchange, other.call)
        if other:
            twin = (twin if is_admitted else other)._replace(formats=kind | other.formats)
        rest = [each for each in earlier if each is not other]
        self._by_counts.put(key, (twin, *rest[: _CALLS_KEPT_PER_ID - 1]))
        return is_admitted

    def _displaces(self, exchange: Exchange, other: _Call) -> bool:
        """Count a repeat, and withdraw the first copy if it is still held and this one is better."""
        self._reading.skip(REPEATS)
        held = other.entry.exchange
        if held is None:
            return False
        if self._worth(exchange) <= self._worth(held):
            self._take_over(held, exchange)
            return False
        self._take_over(exchange, held)
        other.entry.exchange, self._withdrawn = None, other.entry
        return True

    def _take_over(self, kept: Exchange, dropped: Exchange) -> None:
        """Each of Claude Code's logs knows something of a call that the others do not."""
        if not (kept.client and dropped.client):
            return
        kept.user, kept.project = kept.user or dropped.user, kept.project or dropped.project
        if kept.agent in (None, UNTYPED_AGENT):
            kept.agent = dropped.agent or kept.agent
        kept.early_compaction = kept.early_compaction or dropped.early_compaction
        # Only a transcript names a subagent, so its name must pass through every copy that displaces it.
        if self._formats[dropped.file] == CLAUDE_CODE or dropped.conversation in self._transcript_names:
            self._transcript_names.put(dropped.conversation, True)
            kept.conversation, kept.compacted = dropped.conversation, kept.compacted or dropped.compacted
        if self._formats[kept.file] == BODY_INDEX and kept.time and dropped.time and dropped.time < kept.time:
            # The index dates a call by its end.
            kept.time, kept.first_byte_time = dropped.time, dropped.first_byte_time

    def _is_same(self, call: _Call, other: _Call, exchange: Exchange, is_issued: bool) -> bool:
        if _differ(call.question, other.question) or _differ(call.output, other.output):
            return False
        gap = None if call.time is None or other.time is None else abs(call.time - other.time)
        at_one_moment = gap is not None and gap <= _SAME_MOMENT_SECONDS
        if is_issued:
            return call.file != other.file or gap is None or at_one_moment
        kind = self._formats[call.file]
        if kind != self._formats[other.file]:
            return gap is None or gap <= _SAME_CALL_SECONDS
        if call.names != other.names:
            return False
        if call.file != other.file:
            # Two tests may well make the same call, and a cassette is not rotated.
            return at_one_moment or (gap is None and kind != CASSETTE)
        # Retries and a batch's items do come in one moment, and a cassette's clock shows only seconds.
        may_share_a_moment = exchange.has_failed or exchange.endpoint == "batch" or kind == CASSETTE
        return bool(_api_id(exchange)) and at_one_moment and not may_share_a_moment

    def _worth(self, exchange: Exchange) -> tuple[bool, bool, bool, bool, int, bool, str]:
        """Ties go by format and not by time: copies from two recorders in turn would look like a changing prompt."""
        has_body, has_fingerprint = exchange.request is not None, exchange.fingerprint is not None
        gaps = len(exchange.coverage.unseen) if exchange.coverage else 0
        return (
            has_body and not exchange.is_rebuilt,
            has_fingerprint,
            not exchange.lacks(Unseen.CACHE_COUNTS),
            has_body,
            -gaps,
            exchange.time is not None,
            self._formats[exchange.file],
        )


def _are_twins(one: _Twin, other: _Twin) -> bool:
    if not (one.may_lack_id or other.may_lack_id) or one.formats & other.formats:
        return False
    if _differ(one.message_id, other.message_id) or _differ(one.call.cached, other.call.cached):
        return False
    if one.request_id and one.request_id == other.request_id:
        return True
    return abs((one.call.time or 0) - (other.call.time or 0)) <= _SAME_CALL_SECONDS


def _call_of(entry: Entry, exchange: Exchange) -> _Call:
    messages = as_list(dig(exchange.request, "messages"))
    # Recorders reorder keys and drop settings, but keep the messages. Telemetry rewrites those too.
    question = hash((len(messages), _sorted_json(messages[-1]))) if messages and not exchange.is_rebuilt else None
    # A cut-off stream, and Claude Code's own log, may hold only a part of the output.
    is_whole = exchange.stop_reason is not None and exchange.client is None
    output = exchange.usage.tokens.output if exchange.usage and is_whole else None
    place = (exchange.model, exchange.workspace, exchange.conversation, exchange.batch_item, exchange.status)
    names = hash((_stated_label(exchange), _request_id(exchange), place))
    usage = None if exchange.lacks(Unseen.CACHE_COUNTS) else exchange.usage
    cached = (usage.tokens.read, usage.tokens.written) if usage else None
    return _Call(exchange.file, exchange.time, question, output, cached, names, entry)


def _api_id(exchange: Exchange) -> str:
    return exchange.message_id or _request_id(exchange)


def _request_id(exchange: Exchange) -> str:
    headers = exchange.headers or {}
    return headers.get("request-id") or headers.get("x-amzn-requestid") or as_text(dig(exchange.response, "request_id"))


def _stated_label(exchange: Exchange) -> str:
    return "" if exchange.id.startswith(f"{exchange.file}:") else exchange.id


def _is_known_without_id(exchange: Exchange) -> bool:
    """Two hosts may send one request in the same second, but hardly under one label or in the same microsecond."""
    if exchange.time is None or exchange.endpoint == UNLISTED:
        return False
    return bool(_stated_label(exchange)) or not float(exchange.time).is_integer()


def _looks_issued(name: str) -> bool:
    random_part = name.rpartition("_")[2]
    return len(random_part) >= _ISSUED_LENGTH and len(set(random_part)) >= _ISSUED_VARIETY


def _differ(one: object, other: object) -> bool:
    return one is not None and other is not None and one != other
