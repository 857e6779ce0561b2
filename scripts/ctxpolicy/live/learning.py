"""Learns a route's markers, lifetimes and keep-alives from its latest requests, by the planner's own search."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts import Facts
from ctxpolicy.live.reporter import survived
from ctxpolicy.policy.routes import AS_SENT, Strategy
from ctxpolicy.policy.shape import Caching
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import UNFINISHED_TURN
from ctxpolicy.tuning.caution import exposure_usd, has_own_hour, lengthening_usd, no_shorter, with_system_marked
from ctxpolicy.tuning.choice import NO_MARKERS, cheapest_of_all
from ctxpolicy.tuning.recorder import StepRecorder
from ctxpolicy.tuning.replay import Replays
from ctxpolicy.tuning.risk import deepest_shortfall, lasts_an_hour

# The next requests may lose this many times as much on their way to a saving as the latest would have.
_ROOM_FOR_RISK = 2
# A search rests this many times as long as it ran, so that it leaves the application its processor.
_REST_FACTOR = 20


class _Margin(NamedTuple):
    """What a change must have saved on the latest requests: a share of their cost, and so many uncached prompts."""

    share: float
    prompts: float


_TO_ADD_MARKERS = _Margin(0.05, 0.5)
# More than one miss, which may be an accident.
_TO_LEAVE_OWN_MARKERS = _Margin(0.1, 1.5)
_TO_CHANGE_OURS = _Margin(0.03, 0.25)


class Sample(NamedTuple):
    """A request as the search takes it. It holds no text."""

    exchange: Exchange
    outcome: Outcome


def sample_of(sent: Exchange, usage: Usage, outcome: Outcome, own: Prompt, may_warm: bool) -> Sample:
    """`own` has the application's markers. Usage only gives the size, since what it read may be our doing."""
    size = usage._replace(tokens=Tokens(usage.context.prompt, output=1), iterations=())
    settings = {"params": {UNFINISHED_TURN: not may_warm}}
    exchange = replace(sent, request=None, response=None, known_keys=None, fingerprint=settings, usage=size)
    return Sample(exchange, Outcome(outcome.conversation, shared_tokens=outcome.shared_tokens, prompt=own))


def learned(
    samples: Sequence[Sample], facts: Facts, current: Caching, is_shared: bool, setbacks: int
) -> Strategy | None:
    """None where no change is clearly better. Each of the route's `setbacks` doubles the evidence that is needed."""
    recorder = StepRecorder(facts)
    for sample in samples:
        recorder.add(*sample)
    log = Replays(recorder.finish())
    if not log.steps:
        return None
    is_marked, prompt_usd = any(step.is_marked for step in log.steps), log.uncached_usd / len(log.steps)
    if is_shared and current != AS_SENT and (is_marked or current != _for_five_minutes(current)):
        return Strategy()

    has_an_hour = has_own_hour(log.steps) if current == AS_SENT else lasts_an_hour(current)

    def cost(caching: Caching) -> float:
        is_cached = is_marked if current == AS_SENT else current != NO_MARKERS
        lengthens = is_cached and lasts_an_hour(caching) and not has_an_hour
        return log.cost(caching).usd + exposure_usd(caching, log.steps) + lengthens * lengthening_usd(log.steps)

    best = min(_candidates(log, is_marked, is_shared), key=cost)
    margin = _TO_CHANGE_OURS if current != AS_SENT else _TO_LEAVE_OWN_MARKERS if is_marked else _TO_ADD_MARKERS
    if cost(current) - cost(best) <= max(margin.share * cost(current), margin.prompts * prompt_usd * 2**setbacks):
        return None
    as_written = [charge.usd for charge in log.charges(AS_SENT)]
    return Strategy(best, risk_usd=_ROOM_FOR_RISK * deepest_shortfall(log.charges(best), as_written))


def _candidates(log: Replays, is_marked: bool, is_shared: bool) -> list[Caching]:
    """One of several workers cannot tell a pause from the others' turns, or what their markers keep alive."""
    if is_shared and is_marked:
        return [AS_SENT]
    best = with_system_marked(cheapest_of_all(log), log.steps)
    if is_shared:
        return [AS_SENT, _for_five_minutes(best)]
    return [AS_SENT, no_shorter(best, log.steps), *([NO_MARKERS] if is_marked and not has_own_hour(log.steps) else [])]


def _for_five_minutes(caching: Caching) -> Caching:
    markers = [marker | {"ttl": "5m"} for marker in caching["breakpoints"]]
    return caching | {"breakpoints": markers, "keep_alive": None, "prewarm": False}


class Searches:
    """Runs them one at a time, away from any call. Without `in_background` they wait for `run_due`."""

    def __init__(self, in_background: bool) -> None:
        self._in_background = in_background
        self._due: dict[object, Callable[[], None]] = {}
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def request(self, route: object, search: Callable[[], None]) -> None:
        with self._lock:
            self._due[route] = search
            if self._in_background and not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self.run_due, args=(_REST_FACTOR,), daemon=True)
                self._thread.start()

    def run_due(self, rest_factor: float = 0) -> None:
        while search := self._next():
            started = time.thread_time()
            with survived("learn a route"):
                search()
            time.sleep(rest_factor * (time.thread_time() - started))

    def _next(self) -> Callable[[], None] | None:
        with self._lock:
            if self._due:
                return self._due.pop(next(iter(self._due)))
            if self._thread is threading.current_thread():
                self._thread = None
            return None
