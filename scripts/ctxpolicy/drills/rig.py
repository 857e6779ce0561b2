"""The engine between a caller and the upstream, on a clock of its own. It makes the calls that a transport makes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from datetime import UTC, datetime, time
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.core.jsonvalue import JsonObject, dig
from ctxpolicy.drills.result import Stalled
from ctxpolicy.drills.subject import Subject
from ctxpolicy.drills.upstream import Arrival, Upstream
from ctxpolicy.live.attempt import Account
from ctxpolicy.live.calls import Caller
from ctxpolicy.live.engine import Engine
from ctxpolicy.live.errors import RequestBlocked
from ctxpolicy.live.flights import Flight, Flights
from ctxpolicy.live.reporter import log
from ctxpolicy.live.steering import Mode
from ctxpolicy.live.terms import Terms
from ctxpolicy.offline.replies import Reply
from ctxpolicy.policy.spelling import COMPACT
from ctxpolicy.request.blocks import edits_in

# A policy can ask for 100 keep-alives in a pause, and one too many must have the chance to show.
_MOST_KEEP_ALIVES = 102
_PREWARM_SECONDS = 10
# The features whose betas go with an edit. The guard has to add those that its own edits need.
_EDIT_FEATURES = ("context_editing", "threshold_compaction")
_is_drilling = ContextVar("is_drilling", default=False)


def _is_not_a_drills(record: logging.LogRecord) -> bool:
    return not _is_drilling.get()


@contextmanager
def quietly() -> Iterator[None]:
    """A drill's warnings are provoked. Those of a real guard in another thread still get through."""
    log.addFilter(_is_not_a_drills)
    token = _is_drilling.set(True)
    try:
        yield
    finally:
        _is_drilling.reset(token)


class Call(NamedTuple):
    """`arrivals` are what reached the upstream of this request, and `body` or `blocked` is what the caller got."""

    written: JsonObject
    arrivals: list[Arrival]
    body: JsonObject | None = None
    blocked: tuple[Finding, ...] = ()

    @property
    def is_answered(self) -> bool:
        return bool(self.arrivals) and self.arrivals[-1].status == 200 and self.body == self.arrivals[-1].body

    @property
    def fate(self) -> str:
        if self.blocked:
            return f"was blocked ({', '.join(dict.fromkeys(each.code for each in self.blocked))})"
        if not self.arrivals:
            return "never reached the upstream"
        if (last := self.arrivals[-1]).status != 200:
            return f"reached the upstream and got a {last.status} ({dig(last.body, 'error', 'message')})"
        return "was answered" if self.is_answered else "got another reply than the upstream gave"

    def is_stopped_by(self, code: str) -> bool:
        return not self.arrivals and any(each.code == code for each in self.blocked)

    def answered(self, what: str = "An ordinary request") -> Arrival:
        if not self.is_answered:
            raise Stalled(f"{what} {self.fate}.")
        return self.arrivals[-1]


class Rig:
    """It accepts the policy's gaps, as whoever starts a guard on it must."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.upstream = subject, Upstream(subject.facts)
        self.now = self._last_start = datetime.combine(subject.facts.today, time(12), UTC).timestamp()
        self.conversation: str | None = None
        # Of the latest request. It is never a drill's evidence: a drill only enters in it what is too long to send.
        self.account: Account | None = None
        terms = Terms(subject.document, subject.facts, ("model", "zero_data_retention"))
        engine = Engine(subject.facts, terms, b"", lambda: self.now, Mode(has_own_clock=True))
        self._flights = Flights(engine, None, False)

    def call(self, request: JsonObject, reply: Reply) -> Call:
        flight = self.join()
        if not flight.slot.ready.done():
            raise Stalled("A request had to wait though nothing was in flight.")
        call = self.send(flight, request, reply)
        self.end(flight, call)
        return call

    def join(self) -> Flight:
        return Flight(self._flights.slots.join(), self._send_own)

    def send(self, flight: Flight, request: JsonObject, reply: Reply) -> Call:
        """It stays in flight until `end`."""
        flights, written, caller = self._flights, self.exchange(request), Caller()
        self._last_start = self.now
        try:
            flights.begin(flight, written, caller).result(_PREWARM_SECONDS)
            arrivals = [self._take(flight.attempt.exchange if flight.attempt else written, reply)]
            if flights.may_blame_us(flight, arrivals[0].status):
                flights.begin_as_written(flight, arrivals[0].body, caller)
                arrivals.append(self._take(flight.attempt.exchange if flight.attempt else written, reply))
        except RequestBlocked as error:
            return Call(request, [], blocked=error.findings)
        self.account = flight.attempt.account if flight.attempt else None
        return Call(request, arrivals, deepcopy(arrivals[-1].body))

    def end(self, flight: Flight, call: Call | None) -> None:
        self._flights.end(flight, call.body if call else None)

    def pause(self, seconds: float) -> list[Arrival]:
        """Gives what the guard sent by itself meanwhile."""
        end, before = self.now + seconds, len(self.upstream.arrivals)
        route = self.subject.route
        if renewal := route and route.strategy.caching["keep_alive"]:
            for number in range(1, _MOST_KEEP_ALIVES + 1):
                if self.now < (due := self._last_start + number * renewal["interval_seconds"]) <= end:
                    self.now = due
                    self._flights.work_off()
        self.now = end
        self._flights.work_off()
        return self.upstream.arrivals[before:]

    def exchange(self, request: JsonObject) -> Exchange:
        """A policy holds no prompt text, so a request is put on its route by the route's own name or signs."""
        target, route = self.subject.view["target"], self.subject.route
        exchange = Exchange(time=self.now, model=request["model"], conversation=self.conversation, request=request)
        exchange.provider, exchange.api_version = target["provider"], target["api_version"]
        exchange.betas = self._betas(request)
        if route and route.match.name is not None:
            exchange.route = route.match.name
        elif route and route.match.tools is not None:
            exchange.route_signs = (route.match.tools, *route.match.sentences)
        return exchange

    def _betas(self, request: JsonObject) -> tuple[str, ...]:
        facts = self.subject.facts
        for_edits = {beta for feature in _EDIT_FEATURES for beta in facts.betas_for(feature)}
        betas = [beta for beta in self.subject.view["target"]["betas"] if beta not in for_edits]
        kinds = [edit["type"] for edit in edits_in(request)]
        betas += [facts.beta_for("threshold_compaction" if kind == COMPACT else "context_editing") for kind in kinds]
        return tuple(dict.fromkeys(betas))

    def _take(self, exchange: Exchange, reply: Reply) -> Arrival:
        arrival = self.upstream.take(exchange, reply)
        exchange.status, exchange.first_byte_time = arrival.status, self.now
        return arrival

    def _send_own(self, exchange: Exchange) -> JsonObject:
        # The engine sends these from a thread that it starts for the one request.
        _is_drilling.set(True)
        return self._take(exchange, Reply([])).body
