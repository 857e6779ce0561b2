"""Chooses what to do to each route's requests, and checks that against the real bill."""

import threading
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from ctxpolicy.cache.outcome import Outcome, falls_short
from ctxpolicy.core.display import money, plain
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts import Facts
from ctxpolicy.facts.pricing import PriceList, Tariff
from ctxpolicy.live.attempt import Attempt, Imagined
from ctxpolicy.live.course import Course
from ctxpolicy.live.courses import Courses
from ctxpolicy.live.learning import Searches, learned, sample_of
from ctxpolicy.live.other_bill import Call, OtherBill
from ctxpolicy.live.reporter import log
from ctxpolicy.live.savings import Savings, as_money
from ctxpolicy.live.warming import keep_alives_after, may_repeat
from ctxpolicy.policy.routes import Match, Repair, RoutePolicy, Strategy, policy_for
from ctxpolicy.prompt.parts import Digests
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import MAX_MARKERS, TTL_1H, why_not_warmable
from ctxpolicy.reshaping.requests import RequestReshaper
from ctxpolicy.traffic.replies import telling_part
from ctxpolicy.traffic.turns import reply_spans
from ctxpolicy.tuning.replay import keep_alives_due
from ctxpolicy.tuning.risk import stake_usd


class Mode(NamedTuple):
    """In `shadow` nothing is changed or blocked. With a clock that is not the real one, no thread works unasked."""

    optimize: bool = False
    repairs: tuple[Repair, ...] = ()
    shadow: bool = False
    has_own_clock: bool = False
    # The share of their usual size that the largest memos get, for an engine that is one of many.
    room: float = 1


class Steering:
    """Any thread may call it."""

    def __init__(self, facts: Facts, digests: Digests, routes: Sequence[RoutePolicy], mode: Mode) -> None:
        self.searches = Searches(in_background=not mode.has_own_clock)
        self._facts, self._mode, self._prices = facts, mode, PriceList(facts)
        # A route for all of a model's traffic that changes nothing leaves that traffic to be learned.
        self._policies = [route for route in routes if (route.match, route.strategy) != (Match(), Strategy())]
        self._may_change = bool(self._policies or mode.optimize or mode.repairs)
        # A repair may hold whole turns, and so keeps all its room.
        room = 1 if mode.repairs or self._policies else mode.room
        self._courses = Courses(facts, lambda: Course(reshaper=RequestReshaper(facts, digests, room)))
        self._other_bill = OtherBill(mode.room)
        self._requests, self._paid_usd, self._saved_usd = 0, 0.0, 0.0
        self._lock = threading.Lock()

    def choose(self, written: Exchange, is_marked: bool) -> tuple[Course, Strategy, bool]:
        """The request's route, what to do to it, and whether its markers are left to be learned."""
        policy = policy_for(written, self._facts.model_of(written).id, self._policies) if self._policies else None
        is_learned = self._mode.optimize and policy is None
        with self._lock:
            course = self._courses.place(written, is_learned, is_marked)
            wanted = policy.strategy if policy else course.learned._replace(steady_tools=is_learned)
            repairs = tuple(dict.fromkeys((*wanted.repairs, *self._mode.repairs)))
            return course, course.allowed(wanted._replace(repairs=repairs), is_learned), is_learned

    def settle(self, attempt: Attempt, usage: Usage, outcome: Outcome) -> None:
        """Enter a request that was billed. It notes the saving in the exchange, and the keep-alives that may follow."""
        exchange, course = attempt.exchange, attempt.course
        tariff = self._prices.tariff(exchange, usage, usage.context.prompt)
        paid = sum(self._prices.input_costs(exchange, usage, instead=None, growth=1))
        with self._lock:
            self._paid_usd, course.paid_usd = self._paid_usd + paid, course.paid_usd + paid
            # A pre-warm ends before the request that it is for, so it too must find the risk set.
            if attempt.is_changed_to_save:
                size, strategy = usage.context.prompt, attempt.strategy
                stake = stake_usd(strategy.caching, tariff.input_usd(Tokens(size)), tariff.input_usd(Tokens(read=size)))
                course.changed_at, course.risk_usd = exchange.time, max(course.risk_usd, strategy.risk_usd, stake)
            if attempt.is_warming:
                self._note_saving(attempt, -paid, None)
                return
            self._requests, course.requests = self._requests + 1, course.requests + 1
            self._note_rejected(attempt)
            if not (attempt.prompt and attempt.written_prompt):
                return
            unseen = self._unseen_turns(attempt, attempt.written_prompt)
            course.sightings.append(unseen > 0 or (_was_read_elsewhere(exchange, outcome) and course.requests > 1))
            exchange.other_workers = course.is_shared
            if not self._may_change:
                return
            course.is_changed = attempt.is_changed_to_save
            self._check_bill(attempt, outcome, tariff, unseen)
            if attempt.own_prompt:
                self._learn(attempt, usage, outcome, attempt.own_prompt)

    def may_warm(self, sent: Attempt) -> bool:
        """False once the route has given up the strategy under which this request went, or is seen to be shared."""
        with self._lock:
            return sent.course.setbacks == sent.setbacks and not sent.course.is_shared

    def savings(self) -> Savings:
        with self._lock:
            routes = sorted((course.savings() for course in self._courses), key=lambda each: -each.paid_usd)
            totals = as_money(self._paid_usd), as_money(self._saved_usd)
            return Savings(self._requests, *totals, self._mode.shadow, tuple(routes))

    def _check_bill(self, attempt: Attempt, outcome: Outcome, tariff: Tariff, unseen: int) -> None:
        exchange, course = attempt.exchange, attempt.course
        real, time = exchange.first_call, exchange.time or 0.0
        if not (real and attempt.prompt and attempt.other_prompt):
            return
        scale, minimum = real.prompt / max(attempt.prompt.total, 1), tariff.model.cache_minimum or 0
        call = Call(attempt.other_prompt, scale, minimum, time, exchange.readable_time)
        elsewhere = _share_of_others_writes(attempt, outcome, unseen)
        other = self._other_bill.charge(call, round(real.read * elsewhere))
        may_warm = attempt.may_warm and not unseen and not course.is_shared
        if self._mode.shadow:
            saved = (
                tariff.input_usd(real) - tariff.input_usd(other) - self._imagined_usd(attempt, call, other, may_warm)
            )
        else:
            saved = tariff.input_usd(other) - tariff.input_usd(real)
            attempt.keep_alives = keep_alives_after(attempt, attempt.prompt, real, tariff)[0] if may_warm else 0
        # An hour after the last change the two caches are one, and any difference is only our error.
        is_changed_lately = course.changed_at is not None and time - course.changed_at <= TTL_1H
        # A request with too many markers has no bill of its own: the API would reject it.
        if is_changed_lately and len(attempt.other_prompt.markers) <= MAX_MARKERS:
            self._note_saving(attempt, saved, tariff.input_usd(Tokens(real.prompt)))

    def _imagined_usd(self, attempt: Attempt, call: Call, tokens: Tokens, may_warm: bool) -> float:
        """In shadow all the keep-alives after a request are charged at once, and those not needed are given back."""
        account, usd = attempt.account, 0.0
        if earlier := account.imagined:
            sent = min(earlier.most, keep_alives_due(call.time - earlier.start, earlier.interval))
            usd, account.imagined = (sent - earlier.most) * earlier.usd_each, None
        tariff = self._prices.tariff(attempt.exchange, Usage(tokens), tokens.prompt)
        count, usd_each = keep_alives_after(attempt, call.prompt, tokens, tariff)
        if may_warm and count and (renewal := attempt.strategy.caching["keep_alive"]):
            account.imagined = Imagined(call.time, renewal["interval_seconds"], count, usd_each)
            self._other_bill.charge(call, kept_alive_until=call.time + count * renewal["interval_seconds"])
            usd += count * usd_each
        return usd

    def _note_saving(self, attempt: Attempt, saved: float, uncached_usd: float | None) -> None:
        course, exchange = attempt.course, attempt.exchange
        self._saved_usd, course.saved_usd = self._saved_usd + saved, course.saved_usd + saved
        if self._mode.shadow:
            exchange.would_save_usd = round(saved, 8)
        else:
            exchange.saved_usd = round(saved, 8)
        # What was sent before the route gave up, and what it costs to go back, is no new loss.
        if not (attempt.is_changed_to_save or attempt.is_warming) or attempt.setbacks != course.setbacks:
            return
        course.balance.add(saved, uncached_usd)
        if course.balance.is_losing(course.risk_usd):
            lost = money(as_money(course.balance.peak - course.balance.saved))
            told = f"Lately our changes cost {lost} more than the requests as written, so it goes back to those."
            log.warning("%s", plain(f"route {course.name} on {course.model}: {told}"))
            course.give_up()

    def _note_rejected(self, attempt: Attempt) -> None:
        """The API took the original of a request that it had rejected, so the fault was in our changes."""
        course = attempt.course
        if new := sorted(set(attempt.rejected_changes) - course.rejected):
            course.rejected.update(new)
            told = f"The API rejected a request with our changes ({', '.join(new)}), so they are no longer made."
            log.warning("%s", plain(f"route {course.name} on {course.model}: {told}"))

    @staticmethod
    def _unseen_turns(attempt: Attempt, prompt: Prompt) -> int:
        """How many of the conversation's latest turns went elsewhere."""
        spans, link = reply_spans(prompt), attempt.link
        if link:
            return sum(1 for _ in takewhile(lambda span: span[0] > link.reply_at, spans))
        start, stop = next((span for span in spans if span[1] < len(prompt.parts)), (0, 0))
        if not stop:
            return 0
        reply, examples = telling_part(prompt.parts[start:stop]).loose, attempt.course.examples
        is_example = reply in examples
        examples.put(reply, True)
        return 0 if is_example else 1

    def _learn(self, attempt: Attempt, usage: Usage, outcome: Outcome, own: Prompt) -> None:
        exchange, course = attempt.exchange, attempt.course
        may_warm = attempt.may_warm and may_repeat(exchange, usage) and not why_not_warmable(exchange.params)
        course.samples.put(course.requests, sample_of(exchange, usage, outcome, own, may_warm))
        if course.is_search_due(is_urgent=outcome.lost_tokens > 0 or course.sightings[-1]):
            course.searched_at = course.requests
            self.searches.request(course, partial(self._search, course))

    def _search(self, course: Course) -> None:
        with self._lock:
            samples, setbacks = list(course.samples.values()), course.setbacks
            current, is_shared = course.learned.caching, course.is_shared
            # To replace the application's markers is the larger bet, so one sign of another worker rules it out.
            is_shared |= any(course.sightings) and any(
                each.outcome.prompt and each.outcome.prompt.markers for each in samples
            )
        if (better := learned(samples, self._facts, current, is_shared, setbacks)) is None:
            return
        with self._lock:
            if course.setbacks == setbacks:
                course.learned = better
                log.info("%s", plain(f"route {course.name} on {course.model}: now {better.caching}"))


def _was_read_elsewhere(exchange: Exchange, outcome: Outcome) -> bool:
    """The request read more than our own requests had left in the cache."""
    real, predicted = exchange.first_call, outcome.predicted
    # Until usage has sized an entry, the prediction is off by our counting error.
    return bool(real and predicted and falls_short(round(1.3 * predicted.read), real.read))


def _share_of_others_writes(attempt: Attempt, outcome: Outcome, unseen: int) -> float:
    """How much of what other workers left in the cache would be there in the other bill too."""
    sent, other = attempt.prompt, attempt.other_prompt
    if not (sent and other and other.markers) or attempt.is_reshaped:
        return 0
    if not unseen and not _was_read_elsewhere(attempt.exchange, outcome):
        return 0
    turns, lifetime = unseen + 1, max(other.markers.values())
    outlasts_it = max(sent.markers.values(), default=0) > lifetime
    # A pause that only our longer lifetime bridged lies before one of these turns, and nothing shows which.
    return unseen / turns if outlasts_it and (outcome.idle or 0) / turns > lifetime else 1
