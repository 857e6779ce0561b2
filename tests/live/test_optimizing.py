"""A guard that learns. Savings are held against a second stand-in, which gets the same calls as they were written."""

import asyncio
import json
import random
import time
from decimal import Decimal

import anthropic
import pytest

from ctxpolicy import Guard, audit
from ctxpolicy.request.markers import resolve_markers
from tests.live.support import NO_REDUCTION, idle, warmings
from tests.standin import Clock, Reply, StandIn
from tests.traffic import MARK, assistant, body, chat, prose, text, user


def input_usd(api):
    """Sonnet 5.5: $2 a million, with writes at 1.25 and 2 times that and reads at a twentieth."""
    billed = [each.usage.tokens for each in api.exchanges if each.usage]
    return 2e-6 * sum(each.uncached + 1.25 * each.write_5m + 2 * each.write_1h + 0.05 * each.read for each in billed)


class Application:
    """Its calls go round its guards in turn."""

    def __init__(self, api, *guards):
        self.api, self.guards = api, guards
        self.clients = [api.client(middleware=[guard], max_retries=0) for guard in guards] or [api.client()]
        api.respond = lambda received: Reply(prose(30, repr(received.body["messages"][-1]).count("e")))

    def ask(self, request, pause=20):
        self.clients.append(self.clients.pop(0))
        reply = self.clients[0].messages.create(**request)
        for _ in range(pause // 10):
            self.api.clock.advance(10)
            for guard in self.guards:
                guard.send_due_keep_alives()
        return reply.content[0].text

    def chats(self, count=3, turns=6, pause=20, first=0, **fields):
        for number in range(first, first + count):
            history = []
            for turn in range(turns):
                history.append(user(prose(20, f"{number} {turn}")))
                self.api.queue(Reply(prose(30, f"reply {number} {turn}")))
                history.append(assistant(self.ask(body(list(history), **fields), pause)))

    def unrelated(self, count, **fields):
        for number in range(count):
            self.ask(body([user(prose(600, f"page {number}"))], **fields))


def unmarked(application):
    application.chats(cache_control=...)


def paused(application):
    application.chats(count=4, pause=600)


@pytest.fixture
def direct(facts):
    """What these habits cost with no guard."""

    def cost(habits):
        with StandIn(facts=facts, clock=Clock()) as standin:
            habits(Application(standin))
        return input_usd(standin)

    return cost


@pytest.mark.parametrize(("habits", "most"), [(unmarked, 0.5), (paused, 0.7)])
def test_it_saves_and_says_how_much(api, clock, trace, direct, habits, most):
    guard = Guard(optimize=True, clock=clock, record=trace)
    habits(Application(api, guard))
    as_written, savings = direct(habits), guard.savings()
    assert input_usd(api) < most * as_written
    assert float(savings.paid_usd) == pytest.approx(input_usd(api), rel=1e-3)
    assert float(savings.saved_usd) == pytest.approx(as_written - input_usd(api), rel=0.03)
    assert [(route.state, route.other_workers) for route in savings.routes] == [("changed", False)]
    lines = [json.loads(line) for line in trace.read_text().splitlines()]
    assert sum(line.get("saved_usd", 0) for line in lines) == pytest.approx(float(savings.saved_usd), abs=1e-5)


@pytest.mark.parametrize(
    "habits", [lambda each: each.chats(), lambda each: each.unrelated(8, system=..., cache_control=...)]
)
def test_healthy_traffic_goes_as_written(api, clock, facts, habits):
    guard = Guard(optimize=True, clock=clock)
    habits(Application(api, guard))
    with StandIn(facts=facts, clock=Clock()) as plain:
        habits(Application(plain))
    assert [each.body for each in api.received] == [each.body for each in plain.received]
    assert (guard.savings().saved_usd, guard.savings().routes[0].state) == (0, "as_written")


def test_one_pause_is_no_reason_to_leave_the_applications_markers(api, clock):
    application = Application(api, Guard(optimize=True, clock=clock))
    application.chats(count=1)
    clock.advance(900)
    application.chats(count=2, first=1)
    assert all(each.body["cache_control"] == MARK and each.body["max_tokens"] for each in api.received)


def test_each_route_is_learned_apart_and_may_be_named(api, clock):
    guard = Guard(optimize=True, clock=clock)
    application = Application(api, guard)
    with guard.route("support"):
        unmarked(application)
    application.unrelated(5, system="Give the gist of this page in a line.", cache_control=...)
    assert not any(resolve_markers(each.body) for each in api.received[-5:])
    states = {route.name: (route.state, route.requests) for route in guard.savings().routes}
    assert states.pop("support") == ("changed", 18)
    assert list(states.values()) == [("as_written", 5)]


@pytest.mark.parametrize("habits", [unmarked, paused])
def test_in_shadow_nothing_changes_and_the_saving_is_foretold(api, clock, facts, trace, direct, habits):
    guard = Guard(optimize=True, shadow=True, clock=clock, record=trace)
    habits(Application(api, guard))
    with StandIn(facts=facts, clock=Clock()) as optimized:
        habits(Application(optimized, Guard(optimize=True, clock=optimized.clock)))
    assert input_usd(api) == direct(habits)
    assert not warmings(api)
    assert guard.savings().is_shadow
    assert float(guard.savings().saved_usd) == pytest.approx(input_usd(api) - input_usd(optimized), rel=0.1)
    assert '"saved_usd"' not in trace.read_text()
    assert '"would_save_usd"' in trace.read_text()


def test_in_shadow_a_policy_blocks_nothing(api, guarded, caplog):
    _, client = guarded({"/bounds/usd": "0.0001", "/caching/prewarm": True}, shadow=True)
    client.messages.create(**(request := body(chat(1))))
    assert [each.body for each in api.received] == [request]
    assert "bound_passed" in caplog.text


def test_a_policy_that_loses_money_is_given_up(api, guarded, direct, caplog):
    def habits(application):
        application.unrelated(40, system=..., cache_control=...)

    guard, _ = guarded(NO_REDUCTION | {"/caching/keep_alive": None})
    habits(Application(api, guard))
    assert [bool(resolve_markers(api.received[at].body)) for at in (0, -1)] == [True, False]
    assert caplog.text.count("goes back to those") == 1
    (route,) = guard.savings().routes
    assert route.state == "given_up"
    assert float(route.saved_usd) == pytest.approx(direct(habits) - input_usd(api), rel=0.03)


def test_keep_alives_end_when_nobody_comes_back(api, clock):
    application = Application(api, Guard(optimize=True, clock=clock))
    paused(application)
    assert warmings(api)
    for day in range(150):
        application.chats(count=1, turns=1, pause=600, first=10 + day)
        clock.advance(86_400)
    assert all(each.body["max_tokens"] for each in api.received[-10:])


def rejecting_markers(received):
    return Reply.error(400, "cache_control is not allowed here") if resolve_markers(received.body) else Reply()


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_rejected_change_is_followed_by_the_original_and_not_made_again(api, guarded, caplog, trace, is_streamed):
    guard, client = guarded(NO_REDUCTION, record=trace)
    api.respond, requests = rejecting_markers, [body(chat(1, seed), cache_control=...) for seed in (1, 2)]
    for request in requests:
        reply = client.messages.create(**request, **{"stream": True} if is_streamed else {})
        assert list(reply)
    assert [each.exchange.status for each in api.received] == [400, 200, 200]
    assert [each.body.keys() - {"stream"} for each in api.received[1:]] == [each.keys() for each in requests]
    assert caplog.text.count("no longer made") == 1
    assert (guard.savings().requests, guard.savings().routes[0].state) == (2, "given_up")
    assert [json.loads(line).get("status", 200) for line in trace.read_text().splitlines()] == [400, 200, 200]


def test_an_async_client_gets_the_original_sent_too(api, guarded):
    guard, _ = guarded(NO_REDUCTION)
    api.respond = rejecting_markers

    async def ask():
        async with api.async_client(middleware=[guard]) as client:
            return await client.messages.create(**body(chat(1), cache_control=...))

    assert asyncio.run(ask()).content[0].text == "OK"
    assert [each.exchange.status for each in api.received] == [400, 200]


def test_the_applications_own_fault_is_not_blamed_on_the_change(api, guarded):
    _, client = guarded(NO_REDUCTION)
    api.queue(Reply.error(400, "first"), Reply.error(400, "second"))
    with pytest.raises(anthropic.BadRequestError, match="second"):
        client.messages.create(**body(chat(1), cache_control=...))
    client.messages.create(**body(chat(1, 1), cache_control=...))
    assert [bool(resolve_markers(each.body)) for each in api.received] == [True, False, True]


def test_a_request_that_was_not_changed_is_not_sent_twice(api, clock):
    api.queue(Reply.error(400))
    with pytest.raises(anthropic.BadRequestError):
        api.client(middleware=[Guard(optimize=True, clock=clock)]).messages.create(**body(chat(1)))
    assert len(api.received) == 1


def test_workers_that_take_turns_keep_nothing_warm(api, clock, direct):
    guards = [Guard(optimize=True, clock=clock) for _ in range(3)]
    paused(Application(api, *guards))
    assert not warmings(api)
    assert input_usd(api) <= direct(paused)
    assert all(guard.savings().routes[0].other_workers for guard in guards)


def test_workers_that_take_turns_still_add_markers(api, clock, direct):
    unmarked(Application(api, *(Guard(optimize=True, clock=clock) for _ in range(3))))
    assert input_usd(api) < 0.85 * direct(unmarked)
    assert {marker.ttl for each in api.received for marker in resolve_markers(each.body)} == {300}


def test_under_a_policy_no_keep_alive_follows_a_turn_that_went_elsewhere(api, guarded, clock):
    guard, client = guarded(NO_REDUCTION)
    client.messages.create(**body(chat(2)))
    idle(guard, clock, 1000)
    assert not warmings(api)


def test_a_worked_example_is_not_taken_for_another_worker(api, clock):
    guard = Guard(optimize=True, clock=clock)
    application, example = Application(api, guard), [user("Late parcel"), assistant(prose(9, "label"))]
    for number in range(8):
        application.ask(body([*example, user(prose(3, number))]))
    assert not guard.savings().routes[0].other_workers


def test_a_repair_is_made_only_by_name(api, clock, trace):
    def stamped(guard):
        application = Application(api, guard)
        for minute in range(8):
            system = [text(f"Current time: 12:{minute:02}\n{prose(120)}", cache_control=MARK)]
            application.ask(body(chat(1, minute), system=system, cache_control=...))
        return api.received[-1]

    assert "12:07" in json.dumps(stamped(Guard(optimize=True, clock=clock)).body["system"])
    sent = stamped(Guard(repairs=["volatile_system"], clock=clock, record=trace))
    assert sent.body["messages"][-1]["content"][-1]["text"].strip() == "Current time: 12:07"
    assert sent.exchange.usage.tokens.read
    assert audit(trace).totals.requests == 8


def test_an_unknown_repair_is_refused():
    with pytest.raises(ValueError, match="volatile_system and sliding_window"):
        Guard(repairs=["timestamps"])


def test_with_the_real_clock_it_learns_unasked(facts):
    with StandIn(facts=facts) as api, Guard(optimize=True) as guard:
        client, deadline = api.client(middleware=[guard]), time.monotonic() + 30
        while guard.savings().saved_usd <= Decimal() and time.monotonic() < deadline:
            client.messages.create(**body(chat(1, len(api.received)), cache_control=...))
    assert api.exchanges[-1].usage.tokens.read


def test_markers_stay_while_their_conversations_may_still_come_back(api, clock):
    application = Application(api, Guard(optimize=True, clock=clock))
    for number in range(20):
        application.ask(body([user(prose(300, number))], system=...), pause=10)
    assert all(each.body["cache_control"] == MARK for each in api.received)


def test_the_applications_hour_is_never_shortened(api, clock):
    hour = MARK | {"ttl": "1h"}
    Application(api, Guard(optimize=True, clock=clock)).chats(count=6, cache_control=hour)
    assert {marker.ttl for each in api.received for marker in resolve_markers(each.body)} == {3600}


def test_short_lived_routes_are_learned_together(api, clock, direct):
    def habits(application):
        for number in range(14):
            words = random.Random(number).choices(["a", "is", "the", "dock", "crate", "ledger", "invoice"], k=3000)
            document = " ".join(word + "." * (at % 9 == 8) for at, word in enumerate(words))
            for question in range(3):
                application.ask(body([user(prose(1, question))], system=document, cache_control=...))

    guard = Guard(optimize=True, clock=clock)
    habits(Application(api, guard))
    assert input_usd(api) < 0.75 * direct(habits)
    assert guard.savings().routes[0].name.startswith("routes like")


def test_a_first_pre_warm_is_no_loss(guarded, caplog):
    guard, client = guarded(NO_REDUCTION | {"/caching/prewarm": True})
    client.messages.create(**body(chat(1)))
    assert guard.savings().routes[0].state == "changed"
    assert "goes back" not in caplog.text
