"""Finds the spans that record one call. A framework and the SDK under it each write one, not always in one trace.

Two spans are twins if they give one message id for the same counts, if one is the other's parent and their outputs
agree, or if two libraries timed the same counts one within the other. Different message ids are always two calls.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ctxpolicy.core.jsonvalue import as_count
from ctxpolicy.core.recent import Recent
from ctxpolicy.readers.formats.otel.calls import Recording

_KEYS_REMEMBERED = 100_000
_SPANS_KEPT_PER_KEY = 64
# Twins end within a moment of each other, which keeps the search short where many calls have the same counts.
_ENDING_SECONDS = 2
# JavaScript rounds a span's start to milliseconds.
_CLOCK_SECONDS = 0.002
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@dataclass(slots=True, eq=False)
class Call:
    """`recordings` is emptied when the call is handed on. The rest stays, to know a twin that comes later still."""

    file: str
    line: int
    recordings: list[Recording]
    libraries: tuple[str, ...]
    message_id: str
    span_id: str
    # The tokens of the prompt and of the output.
    counts: tuple[int, int] | None
    failed: bool
    start: float
    end: float


class Twins:
    def __init__(self) -> None:
        self._calls = Recent[object, tuple[Call, ...]](_KEYS_REMEMBERED)

    def new_call(self, recording: Recording, file: str, line: int) -> Call | None:
        """None for a span of a call that is already known, to which it is added."""
        span, call = recording.span, _call_of(recording, file, line)
        if span.id and any(_is_copy(call, other) for other in self._calls.get(span.id, ())):
            return None
        moment = int(call.end // _ENDING_SECONDS)
        likeness = (call.counts, span.service)
        twin = next(self._twins_of(call, span.parent, likeness, moment), None)
        if twin:
            twin.libraries += call.libraries
            twin.message_id, twin.counts = twin.message_id or call.message_id, twin.counts or call.counts
            if twin.recordings:
                twin.recordings.append(recording)
        for key in (span.id, span.parent and ("under", span.parent), call.message_id, call.end and (likeness, moment)):
            if key:
                self._calls[key] = (twin or call, *self._calls.get(key, ())[: _SPANS_KEPT_PER_KEY - 1])
        self._calls.trim()
        return None if twin else call

    def is_sum(self, call: Call) -> bool:
        """Whether the span only adds up the calls beneath it."""
        below = [each for each in self._calls.get(("under", call.span_id), ()) if each is not call]
        if not below or call.message_id:
            return False
        return call.counts is None or call.counts[1] == sum(each.counts[1] for each in below if each.counts)

    def _twins_of(self, call: Call, parent: str, likeness: object, moment: int) -> Iterator[Call]:
        known = self._calls.get
        for other in known(call.message_id, ()):
            if other.counts == call.counts and _may_be_twins(call, other) and _overlap(call, other):
                yield other
        for other in (*known(parent, ()), *known(("under", call.span_id), ())):
            outputs_agree = not call.counts or not other.counts or call.counts[1] == other.counts[1]
            if outputs_agree and _may_be_twins(call, other, is_linked=True):
                yield other
        for near in (moment, moment - 1, moment + 1):
            for other in known((likeness, near), ()):
                if _may_be_twins(call, other) and (_encloses(call, other) or _encloses(other, call)):
                    yield other


def _call_of(recording: Recording, file: str, line: int) -> Call:
    span, response = recording.span, recording.reply.response
    usage, counts = response.get("usage"), None
    if usage:
        counts = (sum(map(as_count, map(usage.get, _INPUT_COUNTS))), usage["output_tokens"])
    library, failed = span.scope or recording.dialect.name, "error" in response and not usage
    message_id = response.get("id", "")
    return Call(
        file, line, [recording], (library,), message_id, span.id, counts, failed, span.start or 0, span.end or 0
    )


def _is_copy(call: Call, other: Call) -> bool:
    """An exporter that retries sends a span again."""
    return call.libraries[0] in other.libraries and not _ids_differ(call, other) and _overlap(call, other)


def _may_be_twins(call: Call, other: Call, is_linked: bool = False) -> bool:
    if call.failed != other.failed or _ids_differ(call, other):
        return False
    # A library records a call once, unless it wraps one of its own spans in another.
    return call.libraries[0] not in other.libraries or (is_linked and len(other.libraries) == 1)


def _ids_differ(call: Call, other: Call) -> bool:
    return bool(call.message_id and other.message_id and call.message_id != other.message_id)


def _overlap(one: Call, other: Call) -> bool:
    return one.start <= other.end + _CLOCK_SECONDS and other.start <= one.end + _CLOCK_SECONDS


def _encloses(outer: Call, inner: Call) -> bool:
    return outer.start <= inner.start + _CLOCK_SECONDS and inner.end <= outer.end + _CLOCK_SECONDS
