"""A cost that no placement, lifetime, keep-alive or pre-warm can go below.

Every policy bills each token of each request as uncached, read or written, and again for each keep-alive. Here each
token gets its own cheapest sequence of those, with every pause known ahead, no limit on markers and no wait for a
reply. A policy is one such sequence for each token, so it cannot cost less.

A prefix that is shared beyond a run of one conversation's requests can be kept alive by any of its users. It is
charged as uncached the first time and as read ever after, which is no more than any sequence costs.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ctxpolicy.request.markers import TTL_1H, TTL_5M
from ctxpolicy.tuning.replay import keep_alives_due
from ctxpolicy.tuning.steps import Step

# Far finer than any rate. Rounding only lets sums that are equal compare as equal.
_PLACES = 15


class _Span(NamedTuple):
    """The tokens from the span before up to `end`.

    Each has been charged the cheapest way so far. `for_5m` and `for_1h` are what more it would have cost to leave it
    in the cache with that lifetime.
    """

    end: int
    for_5m: float
    for_1h: float


def hindsight_usd(steps: Sequence[Step]) -> float:
    usd = 0.0
    chains: defaultdict[str, list[Step]] = defaultdict(list)
    common: defaultdict[str, int] = defaultdict(int)
    for step in steps:
        if step.total < step.minimum:
            usd += step.total * step.rates.uncached
            continue
        name = step.conversation
        chains[name].append(step)
        if step.warm:
            common[name] = max(common[name], step.warm)
        for sharer in (name, step.seen_in) if step.seen_in else ():
            common[sharer] = max(common[sharer], step.seen)
    return usd + sum(_conversation_usd(chain, common[name]) for name, chain in chains.items())


def _conversation_usd(chain: list[Step], common: int) -> float:
    """The first `common` tokens are shared more widely than from one request to the next."""
    usd = 0.0
    spans: list[_Span] = []
    for last, step in pairwise([chain[0], *chain]):
        seen, rates = max(step.seen, step.warm), step.rates
        usd += min(seen, common) * rates.read + (step.total - seen) * rates.uncached
        _cut(spans, seen, common)
        if spans:
            usd += _use_again(spans, common, last, step)
        if step.total > max(seen, common):
            spans.append(_Span(step.total, rates.write_5m - rates.uncached, rates.write_1h - rates.uncached))
    return usd


def _cut(spans: list[_Span], seen: int, common: int) -> None:
    """Leave the spans that cover the tokens from `common` to `seen`."""
    if seen <= common:
        spans.clear()
        return
    while len(spans) > 1 and spans[-2].end >= seen:
        spans.pop()
    if not spans or spans[-1].end < seen:
        # A reply of several passes left more in the cache than its prompt.
        spans.append(_Span(seen, 0.0, 0.0))
    elif spans[-1].end > seen:
        spans[-1] = spans[-1]._replace(end=seen)


def _use_again(spans: list[_Span], start: int, last: Step, step: Step) -> float:
    """Charge each span the cheapest way to serve it in `step`, and note what the other ways would take."""
    rates, gap, usd = step.rates, step.time - last.time, 0.0
    if gap <= TTL_5M:
        # The older spans are simply read. Only the newest has yet to pay for its write.
        undecided, wait_5m, wait_1h = [spans.pop()], 0.0, 0.0
        if spans:
            usd, start = (spans[-1].end - start) * rates.read, spans[-1].end
    else:
        undecided = spans.copy()
        wait_5m, wait_1h = (keep_alives_due(gap, lifetime) * last.rates.read for lifetime in (TTL_5M, TTL_1H))
        spans.clear()
    for end, for_5m, for_1h in undecided:
        in_1h = min(for_1h + wait_1h + rates.read, rates.write_1h)
        in_5m = min(for_5m + wait_5m + rates.read, rates.write_5m, in_1h)
        cheapest = min(in_5m, rates.uncached)
        usd += (end - start) * cheapest
        span = _Span(end, round(in_5m - cheapest, _PLACES), round(in_1h - cheapest, _PLACES))
        if spans and spans[-1].for_5m == span.for_5m and spans[-1].for_1h == span.for_1h:
            spans.pop()
        spans.append(span)
        start = end
    return usd
