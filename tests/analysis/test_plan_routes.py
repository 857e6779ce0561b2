"""A plan by route. Usage is written out where a cost is checked, and costs follow from the list prices."""

import json
import random
from dataclasses import replace

import pytest

from ctxpolicy.analysis import planning
from ctxpolicy.analysis.goals import Goals
from ctxpolicy.analysis.plan import snippets
from ctxpolicy.analysis.plan.routing import split
from ctxpolicy.cli import plan_text
from ctxpolicy.policy.apply import apply_caching
from ctxpolicy.policy.routes import Match, RoutePolicy, Strategy, policy_for
from ctxpolicy.tuning import reshaper
from ctxpolicy.tuning.placement import caching_of
from ctxpolicy.tuning.replay import Replays
from ctxpolicy.tuning.risk import deepest_shortfall
from ctxpolicy.tuning.steps import LAST, SYSTEM
from tests.analysis.test_plan_figures import INPUT, READ, SONNET, WRITE_5M, loop, questions, usage
from tests.analysis.test_plan_replay import same_prompt_at, steps_of, with_keep_alives
from tests.traffic import MARK, at, billed, body, chat, prose, text, tool, user

# Fourteen turns of `loop` with a marker at the end: each token is written once, and turn n reads 1,600 + 400 n.
CACHED_LOOP = 7200 * WRITE_5M + 57_200 * READ


def marked_document():
    document = text(prose(320, "handbook"), cache_control=MARK)
    first = questions(1, 20, usage(10, 0, 5000), document, cache_control=...)
    return first + questions(14, 20, usage(10, 5000), document, cache_control=...)[1:]


def in_order(*logs):
    return sorted((each for log in logs for each in log), key=lambda each: each.time)


def strategy_of(plan):
    [route] = plan.routes
    return route.policy.strategy


def test_one_routes_markers_are_not_laid_over_another(facts):
    log = in_order(loop(14, 20, marked=False, start=1), marked_document())
    plan = planning.plan(log, facts)
    document, conversation = plan.routes
    assert (document.policy.strategy, document.lossless_usd) == (Strategy(), document.recorded_usd)
    assert float(conversation.lossless_usd) == pytest.approx(CACHED_LOOP, rel=0.01)
    assert plan.lossless.input_usd == document.lossless_usd + conversation.lossless_usd
    assert [action.route for action in plan.actions] == [conversation.policy.name]
    chosen = [policy_for(each, SONNET, [document.policy, conversation.policy]) for each in log]
    assert (chosen.count(document.policy), chosen.count(conversation.policy)) == (14, 14)


def test_the_applications_names_keep_apart_what_looks_alike(facts):
    sales, support = loop(14, 20, marked=False), loop(3, 20, marked=False, start=9000)
    log = [*(replace(each, route="sales") for each in sales), *(replace(each, route="support") for each in support)]
    routes = planning.plan(log, facts).routes
    assert [(each.policy.match, each.requests) for each in routes] == [(Match("sales"), 14), (Match("support"), 3)]


def test_a_stated_route_keeps_its_traffic_and_its_name(facts):
    named = [replace(each, route="questions") for each in marked_document()]
    stated = RoutePolicy("route-1", SONNET, Match("questions"), Strategy())
    traffics = split(steps_of(in_order(loop(5, 20, start=1), named), facts), [stated])
    found = [(each.route.name, each.is_stated, len(each.steps)) for each in traffics]
    assert found == [("route-1", True, 14), ("route-1-2", False, 5)]
    for_all = stated._replace(match=Match())
    assert [len(each.steps) for each in split(steps_of(in_order(loop(5, 20), named), facts), [for_all])] == [19]


@pytest.mark.parametrize(("seen_by_others", "has_keep_alives"), [(4, True), (5, False)])
def test_no_keep_alive_is_planned_where_over_a_quarter_of_requests_met_other_workers(
    facts, seen_by_others, has_keep_alives
):
    log = [replace(each, other_workers=n < seen_by_others) for n, each in enumerate(loop(16, 4000, marked=False))]
    plan = planning.plan(log, facts)
    assert bool(plan.lossless.keep_alives) == has_keep_alives
    assert any(each.policy.strategy.caching["keep_alive"] for each in plan.routes) == has_keep_alives


def test_the_risk_is_a_quarter_more_than_the_first_write_costs_extra(facts):
    risk = strategy_of(planning.plan(loop(14, 20, marked=False), facts)).risk_usd
    assert risk == pytest.approx(1.25 * 2000 * (WRITE_5M - INPUT), abs=1e-4)


def test_keep_alives_count_against_the_balance_until_the_pause_ends():
    """The write costs 250 extra, and two keep-alives 100 each, before the next request saves 900."""
    charges = Replays(same_prompt_at(0, 700)).charges(with_keep_alives(caching_of([LAST]), 2))
    assert [(each.time, each.usd) for each in charges] == [(0, 1250), (290, 100), (580, 100), (700, 100)]
    assert deepest_shortfall(charges, [1000, 1000]) == pytest.approx(450)


@pytest.mark.parametrize(("days", "times"), [(6, None), (10, 3)])
def test_a_week_of_traffic_is_given_by_the_month(facts, days, times):
    last = [replace(each, time=each.time + days * 86_400 - 260) for each in loop(14, 20, marked=False)]
    plan = planning.plan([*loop(14, 20, marked=False), *last], facts)
    assert ("a month" in " ".join(plan_text.lines(plan))) == bool(times)
    if times:
        expected = (times * 2 * 64_400 * INPUT, times * 2 * CACHED_LOOP)
        assert tuple(map(float, plan.monthly)) == pytest.approx(expected, rel=0.01)


def conversations(request_for, count=4, turns=10):
    sent = (
        (30 * (turns * number + turn), request_for(number, turn)) for number in range(count) for turn in range(turns)
    )
    return billed([at(second, request) for second, request in sent], output=0)


def input_usd(log):
    tokens = [each.usage.tokens for each in log]
    return sum(each.uncached * INPUT + each.read * READ + each.write_5m * WRITE_5M for each in tokens)


def test_a_steady_order_of_tools_costs_what_the_tools_in_one_order_did(facts):
    tools, chance = [tool(f"tool_{n}", description=prose(20, n)) for n in range(6)], random.Random(1)
    system = [text(prose(120), cache_control=MARK)]
    shuffled = conversations(lambda n, turn: body(chat(turn + 1, n), system=system, tools=chance.sample(tools, 6)))
    steady = conversations(lambda n, turn: body(chat(turn + 1, n), system=system, tools=tools))
    plan = planning.plan(shuffled, facts)
    assert strategy_of(plan).steady_tools
    assert float(plan.lossless.input_usd) == pytest.approx(input_usd(steady), rel=0.02)
    assert [action.title for action in plan.actions] == ["Keep the tools the same"]
    assert not strategy_of(planning.plan(steady, facts)).steady_tools


def stamped(number, turn):
    return body(chat(turn + 1, number), system=f"Current time: {number}:{turn:02}\n{prose(260)}")


def windowed(number, turn):
    return body(chat(turn + 1, number)[-13:])


@pytest.mark.parametrize(("name", "request_for"), [("volatile_system", stamped), ("sliding_window", windowed)])
def test_a_repair_is_always_priced_and_enters_the_policy_only_by_name(facts, name, request_for):
    log = conversations(request_for, turns=18)
    plain, allowed = planning.plan(log, facts), planning.plan(log, facts, Goals(repairs=(name,)))
    assert (strategy_of(plain).repairs, strategy_of(allowed).repairs) == ((), (name,))
    [repair] = plain.repairs
    assert (repair.name, repair.in_policy, plain.planned_usd) == (name, False, plain.lossless.input_usd)
    assert (allowed.lossless, allowed.planned_usd) == (plain.lossless, repair.input_usd)
    # No repair can do better than a client that never had the fault.
    faultless = conversations(lambda n, turn: body(chat(turn + 1, n), system=request_for(0, 0)["system"]), turns=18)
    assert 0.7 * input_usd(faultless) < repair.input_usd < 0.8 * float(plain.lossless.input_usd)
    advised = plain.actions[0]
    assert (advised.usd, advised.code) == (plain.recorded.input_usd - repair.input_usd, snippets.REPAIRS[name])


def test_a_log_that_needs_no_change_is_not_recorded_again(facts, monkeypatch):
    made = []
    monkeypatch.setattr(reshaper._Variant, "step_for", lambda self, step, *_: made.append(step) or step)
    planning.plan(loop(14, 20), facts)
    assert made == []
    planning.plan(conversations(stamped), facts)
    assert made


@pytest.mark.parametrize(("repairs", "is_known"), [((), False), (("volatile_system",), True)])
def test_what_a_guard_reshaped_goes_on_or_has_no_known_cost(facts, repairs, is_known):
    log = [replace(each, reshaped=("steady_tools", "volatile_system")) for each in loop(14, 20)]
    plan = planning.plan(log, facts, Goals(repairs=repairs))
    assert (strategy_of(plan).steady_tools, strategy_of(plan).repairs) == (True, repairs)
    assert plan.planned_usd == (plan.recorded.input_usd if is_known else None)


@pytest.mark.parametrize("as_written", [0, 1])
def test_markers_that_a_guard_took_off_stay_off(facts, as_written):
    requests = [stamped(number, 0) for number in range(30)]
    bare = [{key: value for key, value in each.items() if key != "cache_control"} for each in requests]
    sent = enumerate([*requests[:as_written], *bare[as_written:]])
    log = billed([at(30 * n, request, marked_by_guard=n >= as_written) for n, request in sent])
    assert strategy_of(planning.plan(log, facts)).caching["mode"] == "off"


def test_no_marker_is_fitted_to_a_counted_block_for_a_small_gain(facts):
    """A marker a few blocks into the history is read until the window first slides."""
    caching = strategy_of(planning.plan(conversations(windowed, turns=40), facts)).caching
    assert [marker["at"] for marker in caching["breakpoints"]] == ["system"]


@pytest.mark.parametrize(
    "spots", [[LAST], [SYSTEM, LAST], [("tools", 0), ("system_block", 0), ("message_block", 0), ("last_block", 0)]]
)
def test_the_advised_lines_place_the_markers_that_the_policy_does(spots):
    system = [text("First."), text("Second.")]
    request = body([user(text("A document."), text("A question?"))], system=system, tools=[tool()], cache_control=...)
    caching, names = caching_of(spots, 1), {"request": json.loads(json.dumps(request))}
    exec(snippets.for_caching(caching), names)
    assert names["request"] == apply_caching(caching, request)
