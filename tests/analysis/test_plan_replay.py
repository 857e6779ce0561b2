"""Keep-alives at their boundaries, worked out, and what must hold for a plan of any log."""

import random
from dataclasses import replace
from decimal import Decimal
from itertools import product
from math import inf

import pytest

from ctxpolicy.analysis import planning
from ctxpolicy.analysis.audit import Auditor
from ctxpolicy.analysis.plan.hindsight import hindsight_usd
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.usage import ModelCall, Tokens
from ctxpolicy.facts import Rates, load_facts
from ctxpolicy.facts.pricing import Tariff
from ctxpolicy.policy.routes import Strategy
from ctxpolicy.prompt.fingerprint import fingerprint_of
from ctxpolicy.prompt.parts import Digests
from ctxpolicy.tuning.keep_alive import fit_keep_alive
from ctxpolicy.tuning.placement import caching_of, placements
from ctxpolicy.tuning.recorder import StepRecorder
from ctxpolicy.tuning.replay import keep_alives_due, replay
from ctxpolicy.tuning.steps import LAST, SYSTEM, Step, chain_by_counts, link
from tests.traffic import MARK, assistant, at, billed, body, call, chat, prose, text, user

# An uncached token costs 1, and the other classes their usual multiples of that. The model has no minimum.
RATES = Rates(*(Decimal(share).scaleb(6) for share in ("1", "0.1", "1.25", "2", "5")))
TARIFF = Tariff(load_facts().model("any-model"), RATES)


def same_prompt_at(*seconds):
    """One conversation that sends the same 1,000 tokens at each of these times."""
    steps = []
    for second in seconds:
        shared = 1000 if steps else 0
        step = Step(
            conversation="c",
            time=second,
            readable=second,
            stop_reason="end_turn",
            renewable=True,
            total=1000,
            shared=shared,
            seen=shared,
            tariff=TARIFF,
        )
        steps.append(chain_by_counts(step, steps[-1] if steps else None))
    # Keep-alives after the last request would be paid for too.
    steps[-1].renewable = False
    return link(steps)


def with_keep_alives(caching, most, interval=290):
    rule = {"after": "any", "min_pauses": 0, "min_tokens": 0, "max_count": most}
    return caching | {"keep_alive": {"interval_seconds": interval, "max_usd": "100000", "rules": [rule]}}


@pytest.mark.parametrize(("gap", "due"), [(0, 0), (290, 0), (290.5, 1), (580, 1), (580.5, 2), (inf, inf)])
def test_a_keep_alive_is_due_only_before_the_next_request(gap, due):
    assert keep_alives_due(gap, 290) == due


@pytest.mark.parametrize(
    ("gap", "sent", "second_request"),
    [(290, 0, 100), (290.5, 1, 100), (580, 1, 100), (580.5, 2, 100), (879.5, 2, 100), (880, 2, 1250)],
)
def test_two_keep_alives_hold_an_entry_until_300_seconds_after_the_second(gap, sent, second_request):
    cost = replay(same_prompt_at(0, gap), with_keep_alives(caching_of([LAST]), 2))
    assert (cost.keep_alives, cost.usd) == (sent, pytest.approx(1250 + 100 * sent + second_request))


@pytest.mark.parametrize(
    ("gap", "most"),
    # Eleven reads cost less than the 1,150 that a rewrite adds, and twelve cost more.
    [(290, 0), (299.5, 0), (300, 1), (589.5, 1), (590, 2), (3489.5, 11), (3490, 0)],
)
def test_the_fitted_count_is_just_enough_to_bridge_the_pause(gap, most):
    fitted = fit_keep_alive(same_prompt_at(0, gap), caching_of([LAST]))
    assert (fitted["rules"][-1]["max_count"] if fitted else 0) == most


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        ((0,), 1000),
        ((0, 300), 1250 + 100),
        ((0, 301), 1250 + 100 + 100),
        # Two uncached requests cost less than either way of bridging the pause.
        ((0, 3000), 2 * 1000),
        ((0, 3000, 6000, 9000), 2000 + 3 * 100),
        ((0, 10, 90_000), 1250 + 100 + 1000),
    ],
)
def test_hindsight_takes_the_cheapest_way_through_each_pause(seconds, expected):
    assert hindsight_usd(same_prompt_at(*seconds)) == pytest.approx(expected)


def steps_of(exchanges, facts):
    auditor, recorder = Auditor(facts), StepRecorder(facts)
    for exchange in exchanges:
        recorder.add(exchange, auditor.add(exchange))
    return recorder.finish()


def keep_alives_after(exchange, facts):
    return replay(steps_of([exchange], facts), with_keep_alives(caching_of([LAST]), 3)).keep_alives


def test_no_keep_alive_is_counted_on_after_a_reply_that_compacted(facts):
    [plain] = billed([at(0, body(chat(2)))])
    calls = (ModelCall("compaction", None, plain.usage.tokens), ModelCall("message", None, Tokens(600, output=9)))
    compacted = replace(plain, usage=plain.usage._replace(iterations=calls))
    assert (keep_alives_after(plain, facts), keep_alives_after(compacted, facts)) == (3, 0)


def test_a_hashed_trace_still_shows_a_server_call_that_awaits_its_result(facts):
    search = call("srvtoolu_1", "web_search", type="server_tool_use")
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
    counts = []
    for blocks in ([search, found], [search]):
        [exchange] = billed([at(0, body([user("Look it up."), assistant(text("Searching."), *blocks)]))])
        fingerprint = fingerprint_of(Simulator(facts).prompt(exchange), exchange.request, Digests())
        counts.append(keep_alives_after(replace(exchange, request=None, fingerprint=fingerprint), facts))
    assert counts == [3, 0]


def random_log(seed):
    """Conversations that may share a start, begin together, pause, go back a turn, or end on a passing note."""
    chance, exchanges = random.Random(seed), []
    for number in range(chance.randint(1, 5)):
        second, system = chance.choice((0, 0, 700, 9000)) + number / 10, prose(80, chance.randrange(2))
        model = chance.choice(("claude-sonnet-5-5", "claude-sonnet-5-5", "claude-sonnet-5-5", "claude-fable-5-2"))
        marker, has_note = chance.choice((..., MARK, MARK | {"ttl": "1h"})), chance.random() < 0.3
        turn = 0
        for _ in range(chance.randint(1, 7)):
            turn = max(1, turn + chance.choice((1, 1, 1, 1, 0, -1)))
            *history, last = chat(turn, number)
            note = [text(prose(8, f"note {second}"))] if has_note else []
            messages = [*history, user(text(last["content"]), *note)]
            request = body(messages, model, system=system, cache_control=marker)
            exchanges.append(at(second, request, conversation=f"c{number}"))
            second += chance.choice((0.8, 20, 20, 295, 400, 1000, 3500, 5000))
    return billed(exchanges)


@pytest.mark.parametrize("seed", range(25))
def test_no_policy_beats_hindsight(facts, seed):
    steps = steps_of(random_log(seed), facts)
    every = placements([SYSTEM, ("previous_turn", 0), ("last_block", 1), LAST])
    renewals = ((0, 290), (1, 300), (3, 290), (12, 290), (1, 3540))
    costs = (
        replay(steps, with_keep_alives(caching, *renewal) | {"prewarm": prewarm}).usd
        for caching, renewal, prewarm in product([caching_of([]), *every], renewals, (False, True))
    )
    assert hindsight_usd(steps) <= min(costs) * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_no_plan_is_dearer_than_the_recording_and_no_saving_exceeds_it(facts, seed):
    log = random_log(seed)
    if seed % 3 == 0:
        log = [replace(each, request=None) for each in log]
    plan = planning.plan(log, facts)
    recorded, lossless = plan.recorded.input_usd, plan.lossless.input_usd
    assert recorded == plan.audit.totals.usd - plan.audit.usd_by_class["output"]
    assert lossless <= recorded
    assert (lossless == recorded) == all(each.policy.strategy == Strategy() for each in plan.routes)
    assert all(Decimal() < action.usd <= recorded for action in plan.actions)
    chosen = [each.input_usd for each in plan.candidates if each.chosen]
    bounds = [each.input_usd for each in plan.candidates if each.kind == "bound"]
    if seed % 3 == 0:
        # Counts alone bound nothing, and give no plan at all unless a conversation goes on.
        assert (chosen, bounds) == ([lossless] if plan.candidates else [], [])
    else:
        assert chosen == [lossless]
        assert bounds == [min(each.input_usd for each in plan.candidates if each.kind != "reduced")]
