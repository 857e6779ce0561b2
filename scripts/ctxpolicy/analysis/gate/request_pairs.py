"""Which request of one log is which of another: the same turn of the same conversation, on a pair of routes.

Content cannot tell, since it is what changed and a trace has only its keyed hashes.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from ctxpolicy.analysis.audit.result import RequestRow, RouteUse
from ctxpolicy.analysis.gate.route_pairs import RoutePair
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import Facts

_FIRST_ERROR_STATUS = 400


class RequestPair(NamedTuple):
    """One side is None where the other log has no such request."""

    before: RequestRow | None
    after: RequestRow | None

    def as_json(self) -> JsonObject:
        return {side: row and row.as_json() for side, row in self._asdict().items()}


def pair_requests(
    before: Iterable[RequestRow], after: Iterable[RequestRow], routes: list[RoutePair], facts: Facts
) -> list[RequestPair]:
    old = _by_route(before, [pair.before for pair in routes], facts)
    new = _by_route(after, [pair.after for pair in routes], facts)
    return [pair for place in range(len(routes)) for pair in _on_one_route(old[place], new[place])]


def _by_route(
    rows: Iterable[RequestRow], routes: list[RouteUse | None], facts: Facts
) -> defaultdict[int, list[RequestRow]]:
    by_name: defaultdict[str | None, dict[str, int]] = defaultdict(dict)
    for place, route in enumerate(routes):
        if route:
            by_name[route.name][route.model] = place
    grouped = defaultdict(list)
    for row in filter(_has_reply, rows):
        # Two models may each have a route of one name.
        if by_model := by_name.get(row.route):
            grouped[by_model.get(facts.model(row.model or "").id, min(by_model.values()))].append(row)
    return grouped


def _has_reply(row: RequestRow) -> bool:
    """A retried failure or a keep-alive in one log would shift every turn after it."""
    is_keep_alive = row.stop_reason == "max_tokens" and not row.output_tokens
    return (row.status or 0) < _FIRST_ERROR_STATUS and not is_keep_alive


def _on_one_route(before: list[RequestRow], after: list[RequestRow]) -> Iterator[RequestPair]:
    old, new = _by_conversation(before), _by_conversation(after)
    runs: Iterable[tuple[list[RequestRow], list[RequestRow]]]
    if old.keys() == new.keys():
        runs = ((old[name], new[name]) for name in new)
    elif len(old) != len(new) and len(before) == len(after):
        # The same calls, in which the change has split or joined conversations.
        runs = [(before, after)]
    else:
        runs = zip_longest(old.values(), new.values(), fillvalue=[])
    for was, now in runs:
        yield from map(RequestPair._make, zip_longest(was, now))


def _by_conversation(rows: list[RequestRow]) -> dict[str, list[RequestRow]]:
    conversations = defaultdict(list)
    for row in rows:
        conversations[row.conversation].append(row)
    return conversations
