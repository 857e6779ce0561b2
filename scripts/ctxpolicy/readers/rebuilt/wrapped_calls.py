"""Each call once, where two layers of one program both traced it as a call to a model."""

from collections.abc import Iterable, Iterator

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.recent import Recent
from ctxpolicy.readers.limits import ALWAYS_SORTED_BYTES
from ctxpolicy.readers.order import CALL_BYTES, Entry
from ctxpolicy.wire.reading import REPEATS, Reading

_IDS_REMEMBERED = 30_000


def innermost(calls: Iterable[tuple[Exchange, str]], reading: Reading) -> Iterator[Exchange]:
    """Each call comes with its parent's id. A call with calls inside it only repeats their counts, and is dropped.

    The outer one often has the prompt that the inner one lacks, so calls wait a while for their counterparts.
    """
    due: list[Entry] = []
    waiting = Recent[int, Entry](ALWAYS_SORTED_BYTES, lambda entry: entry.size, due.append)
    by_id, by_parent = Recent[str, Entry](_IDS_REMEMBERED), Recent[str, Entry](_IDS_REMEMBERED)
    # The outer calls that were dropped, as against those that were handed on.
    dropped = Recent[str, bool](_IDS_REMEMBERED)
    parsed_before = reading.parsed_bytes
    for number, (exchange, parent) in enumerate(calls):
        entry = Entry(0, CALL_BYTES + reading.parsed_bytes - parsed_before, exchange)
        parsed_before = reading.parsed_bytes
        if exchange.id in by_id:
            reading.skip(REPEATS)
            continue
        by_id.put(exchange.id, entry)
        if inner := by_parent.get(exchange.id):
            _drop_outer(entry, inner, dropped, reading)
        if outer := by_id.get(parent):
            if outer.exchange:
                _drop_outer(outer, entry, dropped, reading)
            elif parent not in dropped:
                entry.exchange = None
                reading.skip(REPEATS)
        # Of several calls inside one, a failed attempt is not the one whose counts are repeated.
        if parent and not (exchange.has_failed and parent in by_parent):
            by_parent.put(parent, entry)
        waiting.put(number, entry)
        yield from _released(due)
    yield from _released(list(waiting.values()))


def _drop_outer(outer: Entry, inner: Entry, dropped: Recent[str, bool], reading: Reading) -> None:
    wrapper, call = outer.exchange, inner.exchange
    if wrapper is None or (call and wrapper.usage and not call.usage and call.has_failed):
        return
    reading.skip(REPEATS)
    dropped.put(wrapper.id, True)
    outer.exchange = None
    if call is None:
        return
    if wrapper.usage and (not call.usage or _is_better_copy(wrapper, call)):
        inner.exchange = wrapper


def _is_better_copy(wrapper: Exchange, call: Exchange) -> bool:
    """The output tells a copy from a sum of several calls, since layers count the input in different ways."""
    if not (wrapper.usage and call.usage and wrapper.usage.tokens.output == call.usage.tokens.output):
        return False
    return _worth(wrapper) > _worth(call)


def _worth(exchange: Exchange) -> tuple[bool, bool]:
    return not exchange.lacks(Unseen.CACHE_COUNTS), exchange.request is not None


def _released(entries: list[Entry]) -> Iterator[Exchange]:
    for entry in entries:
        exchange, entry.exchange = entry.exchange, None
        if exchange:
            yield exchange
    entries.clear()
