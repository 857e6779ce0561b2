"""How many keep-alives to send in a pause, by what a live client knows: the stop reason and the pauses so far."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import accumulate
from math import ceil, inf
from typing import NamedTuple

from ctxpolicy.policy.apply import SECONDS, keep_alive_count
from ctxpolicy.policy.shape import Caching, KeepAlive, KeepAliveRule
from ctxpolicy.request.markers import TTL_1H
from ctxpolicy.tuning.replay import INSTANT, keep_alives_due, lifetimes_under
from ctxpolicy.tuning.steps import Step

INTERVALS = {"5m": 290, "1h": 3540}
MOST_IN_A_PAUSE = 100
_FOLDS = 4
# A rule may apply from this many earlier pauses of the conversation on.
_PAUSE_CLASSES = (8, 4, 2, 1, 0)
# A rule of its own needs this many pauses behind it; otherwise the more general one applies.
_LEAST_EVIDENCE = 25
# Every conversation pays for the keep-alives that hold a shared prefix, so one lucky return is not enough.
_LEAST_RETURNS = 3


class _Bridge(NamedTuple):
    """How many keep-alives it takes to hold an entry until its next use, and what that saves."""

    needed: float
    saves: float


def fit_keep_alive(steps: Sequence[Step], caching: Caching) -> KeepAlive | None:
    """None where none would pay."""
    pauses = _pauses(steps, caching)
    if not pauses:
        return None
    # Finer rules always fit the log better. They are taken only if they also do better on conversations held back.
    fit = max((_general_rule, _rules_by_stop), key=lambda fit: round(_held_back_gain(fit, pauses, caching), 9))
    return _section(fit(pauses, caching), steps, caching)


def fit_shared_keep_alive(steps: Sequence[Step], caching: Caching) -> KeepAlive | None:
    """One count for all pauses, which also holds a prefix for the next conversation that shares it."""
    returns = list(_returns_of_others(steps, caching))
    if len(returns) < _LEAST_RETURNS:
        return None
    return _section([_rule("any", 0, _best_count(_pauses(steps, caching), caching, returns))], steps, caching)


def fixed_keep_alive(steps: Sequence[Step], caching: Caching, count: int) -> KeepAlive | None:
    """Up to `count` in every pause, whether or not they pay."""
    return _section([_rule("any", 0, count)], steps, caching)


def _interval(caching: Caching) -> int:
    return INTERVALS[caching["breakpoints"][-1]["ttl"]]


def _pauses(steps: Sequence[Step], caching: Caching) -> list[Step]:
    interval = _interval(caching)
    return [step for step in steps if step.gap > interval and step.renewable and step.total >= step.minimum]


def _returns_of_others(steps: Sequence[Step], caching: Caching) -> Iterator[_Bridge]:
    """A bridge for each marked prefix that had expired when another conversation came to use it."""
    last_users: dict[Hashable, Step] = {}
    for step in steps:
        start = 0
        for position, lifetime in lifetimes_under(caching, step).items():
            key, end = step.keys[position], step.sizes[position]
            if end < step.minimum:
                continue
            last, last_users[key] = last_users.get(key), step
            is_another = last and last.renewable and last.conversation != step.conversation
            if last and is_another and (needed := keep_alives_needed(step.time - last.time, lifetime, caching)):
                yield _Bridge(needed, (end - start) * _rewrite_premium(step, lifetime))
            start = end


def _section(rules: list[KeepAliveRule], steps: Sequence[Step], caching: Caching) -> KeepAlive | None:
    interval, most = _interval(caching), max(rule["max_count"] for rule in rules)
    if not most:
        return None
    dearest = max(step.total * step.rates.read for step in steps)
    # Twice the dearest pause, which leaves room for longer prompts than the log has.
    cents = ceil(200 * most * dearest)
    return {"interval_seconds": interval, "max_usd": f"{cents / 100:.2f}", "rules": rules}


def _general_rule(pauses: list[Step], caching: Caching) -> list[KeepAliveRule]:
    return [_rule("any", 0, _best_count(pauses, caching))]


def _rules_by_stop(pauses: list[Step], caching: Caching) -> list[KeepAliveRule]:
    by_stop: defaultdict[str, list[Step]] = defaultdict(list)
    for step in pauses:
        by_stop[step.stop_reason].append(step)
    general = _best_count(pauses, caching)
    rules = [rule for stop in sorted(by_stop) if stop for rule in _rules_after(stop, by_stop[stop], caching, general)]
    return [*rules, _rule("any", 0, general)]


def _held_back_gain(
    fit: Callable[[list[Step], Caching], list[KeepAliveRule]], pauses: list[Step], caching: Caching
) -> float:
    """What the rules that `fit` gives would save on conversations that they were not fitted to."""
    names = list(dict.fromkeys(step.conversation for step in pauses))
    interval, gain = _interval(caching), 0.0
    for fold in range(_FOLDS):
        held = set(names[fold::_FOLDS])
        rules = fit([step for step in pauses if step.conversation not in held], caching)
        renewal: KeepAlive = {"interval_seconds": interval, "max_usd": "0", "rules": rules}
        for step in (step for step in pauses if step.conversation in held):
            most = keep_alive_count(renewal, step.stop_reason, step.pauses, step.total, Decimal())
            needed, saved = _bridge(step, caching)
            spent = min(most, keep_alives_due(step.gap, interval)) * step.total * step.rates.read
            gain += (saved if 0 < needed <= most else 0) - spent
    return gain


def _rules_after(stop: str, pauses: list[Step], caching: Caching, general: int) -> list[KeepAliveRule]:
    """The rules for one stop reason, a class of pauses each. A class with too few is pooled with the next."""
    if len(pauses) < _LEAST_EVIDENCE:
        return []
    rules: list[KeepAliveRule] = []
    pooled: list[Step] = []
    above = inf
    for least in _PAUSE_CLASSES:
        pooled += [step for step in pauses if least <= step.pauses < above]
        above = least
        if len(pooled) >= _LEAST_EVIDENCE or not least:
            most = _best_count(pooled if len(pooled) >= _LEAST_EVIDENCE else pauses, caching)
            if rules and rules[-1]["max_count"] == most:
                rules.pop()
            rules.append(_rule(stop, least, most))
            pooled = []
    return [] if rules == [_rule(stop, 0, general)] else rules


def _rule(after: str, min_pauses: int, max_count: int) -> KeepAliveRule:
    return {"after": after, "min_pauses": min_pauses, "min_tokens": 0, "max_count": max_count}


def _best_count(pauses: Sequence[Step], caching: Caching, others: Iterable[_Bridge] = ()) -> int:
    """The count with the greatest gain. Each further keep-alive costs every pause that is still going on."""
    interval = _interval(caching)
    # By count: what the keep-alive of that number saves, and what one costs in the pauses that end after it.
    saved, ending = [0.0] * (MOST_IN_A_PAUSE + 2), [0.0] * (MOST_IN_A_PAUSE + 2)
    for needed, gain in (*(_bridge(step, caching) for step in pauses), *others):
        saved[int(min(needed, MOST_IN_A_PAUSE + 1))] += gain if needed else 0
    for step in pauses:
        ending[int(min(keep_alives_due(step.gap, interval), MOST_IN_A_PAUSE))] += step.total * step.rates.read
    going_on = list(accumulate(reversed(ending)))[::-1]
    gains = list(accumulate((saved[n] - going_on[n] for n in range(1, MOST_IN_A_PAUSE + 1)), initial=0.0))
    return gains.index(max(gains))


def _bridge(step: Step, caching: Caching) -> _Bridge:
    if step.gap == inf:
        return _Bridge(inf, 0.0)
    lifetime = SECONDS[caching["breakpoints"][-1]["ttl"]]
    # An earlier marker with a longer lifetime holds the tools and system without any help.
    outlives = SECONDS[caching["breakpoints"][0]["ttl"]] != lifetime and step.gap < TTL_1H
    at_stake = max(0, step.next_shared - (step.static if outlives else 0))
    return _Bridge(keep_alives_needed(step.gap, lifetime, caching), at_stake * _rewrite_premium(step, lifetime))


def keep_alives_needed(gap: float, lifetime: int, caching: Caching) -> int:
    return max(0, ceil((gap + INSTANT - lifetime) / _interval(caching)))


def _rewrite_premium(step: Step, lifetime: int) -> float:
    return (step.rates.write_1h if lifetime == TTL_1H else step.rates.write_5m) - step.rates.read
