"""What the enforcer objects to, without the SDK. Sonnet 5.5 has a window of 1,000,000, and the margin is 20,000."""

import json
from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest

from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.findings import finding
from ctxpolicy.core.usage import Tokens
from ctxpolicy.facts import load_facts
from ctxpolicy.facts.pricing import PriceList
from ctxpolicy.live.attempt import Account, Attempt
from ctxpolicy.live.course import Course
from ctxpolicy.live.enforcer import Enforcer
from ctxpolicy.live.terms import Terms
from ctxpolicy.reshaping.requests import RequestReshaper
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.traffic.conversations import Conversation, Conversations
from tests.live.support import tool_loop
from tests.live.test_limits import told
from tests.policy.test_stated import assumed
from tests.policy.test_validator import MODE, POLICY, changed
from tests.traffic import NOON, assistant, at, body, chat, text, tool, user

COUNTER = TokenCounter("quick")
OVERFLOW = ("error", "projected_overflow", "/messages")
ZDR = changed({"/retention/zero_data_retention": True})
KEEPS_GREP = changed({"/retention/tools": ["grep"]})
COMPACTING = {"context_management": {"edits": [{"type": "compact_20260112"}]}}
CLEARING = {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
SUMMARY = {"type": "compaction", "content": "So far, so good."}


def sending(messages=None, **fields):
    """A request without markers, for a reply of up to 1,000 tokens."""
    return at(0, body(messages or chat(1), **{"system": ..., "cache_control": ..., "max_tokens": 1000} | fields))


class Bench:
    """An enforcer, and the last attempt that it saw."""

    def __init__(self, facts, policy=POLICY, accepted=()):
        self.facts, self.conversations = facts, Conversations(Conversation)
        self.simulator = Simulator(facts, COUNTER, conversations=self.conversations)
        self.enforcer = Enforcer(Terms(policy, facts, accepted), facts, PriceList(facts), 10)

    def _attempt(self, exchange, prompt, account, link=None, tokens=0):
        course = Course(reshaper=RequestReshaper(self.facts))
        return Attempt(exchange, exchange, account, course, link, prompt, prompt, tokens=tokens)

    def answered(self, exchange, *content, message_id=None, **account):
        answered = replace(exchange, response={"content": list(content)}, message_id=message_id)
        account = Account(NOON, NOON, reply=self.simulator.reply(answered), **account)
        outcome = self.simulator.observe(answered)
        self.enforcer.remember(self._attempt(answered, outcome.prompt, account), outcome.turn)

    def objections(self, exchange, tokens=100, findings=(), others=0, **account):
        """`tokens` is the size that the simulator is taken to predict."""
        prompt, counted = (
            self.simulator.prompt(exchange),
            COUNTER.count(exchange.request, self.facts.model_of(exchange)),
        )
        link = self.conversations.place(exchange, prompt).link
        self.attempt = self._attempt(exchange, prompt, Account(NOON, NOON, **account), link, counted.tokens)
        expected = Outcome("c", predicted=tokens and Tokens(read=tokens), findings=findings)
        found = self.enforcer.objections(self.attempt, expected, NOON, others)
        return told([*self.enforcer.retained_data(exchange), *found])


def test_a_request_is_sized_and_its_worst_case_reserved(facts):
    bench = Bench(facts)
    assert bench.objections(sending(), tokens=80_000) == []
    # A quarter more for counting error makes 100,000 tokens at $2 a million, and the reply 1,000 at $10.
    assert (bench.attempt.tokens, bench.attempt.reserved_usd) == (80_000, Decimal("0.21"))


def test_a_summary_is_reserved_for_from_a_little_under_its_trigger(facts):
    bench = Bench(facts)
    bench.objections(sending(**COMPACTING), tokens=140_000)
    assert bench.attempt.reserved_usd == Decimal("0.72")  # Twice 175,000 x 2 + 1,000 x 10.


def test_nothing_is_reserved_without_a_stated_bound_or_a_price(facts):
    unbounded, unpriced = Bench(facts, assumed("/bounds/usd")), Bench(facts)
    assert unbounded.objections(sending()) == []
    assert unpriced.objections(sending(model="claude-next")) == [("error", "bound_passed", "/bounds/usd")]
    assert unbounded.attempt.reserved_usd == unpriced.attempt.reserved_usd == 0


def test_bounds_are_given_the_spend_the_flight_and_the_compaction(facts):
    bench = Bench(facts, assumed("/bounds/concurrency"))
    assert bench.objections(sending(**COMPACTING), tokens=150_000, others=8, usd=Decimal(25), compactions=3) == [
        ("error", "bound_passed", "/bounds/usd"),
        ("error", "bound_passed", "/bounds/compactions"),
        ("warning", "bound_passed", "/bounds/concurrency"),
    ]


@pytest.mark.parametrize(
    ("fields", "tokens", "expected"),
    [
        ({}, 979_000, []),
        ({}, 979_001, [OVERFLOW]),
        (COMPACTING, 979_001, []),
        ({"model": "claude-opus-5-5"}, 979_001, []),
    ],
)
def test_the_window_of_the_policys_model_must_hold_prompt_reply_and_margin(facts, fields, tokens, expected):
    policy = changed({"/ledger/window": 5000})
    assert Bench(facts, policy).objections(sending(**fields), tokens) == expected


def test_the_policys_window_serves_for_an_unknown_model(facts):
    bench = Bench(facts, assumed("/bounds/usd", then={"/target/model": "claude-next", "/ledger/window": 50_000}))
    assert [bench.objections(sending(model="claude-next"), tokens) for tokens in (29_000, 29_001)] == [[], [OVERFLOW]]


def test_the_mode_holds_a_request_to_its_effort(facts):
    bench = Bench(facts, changed({"/request/effort": "xhigh", "/mid_conversation/orchestration": MODE}))
    assert bench.objections(sending(output_config={"effort": "xhigh"})) == []
    assert bench.objections(sending()) == [("error", "request_against_policy", "/output_config/effort")]


def held_after(bench, facts, message_id):
    """The size of a request that continues a thread, less that of its own messages."""
    exchange = sending(thread={"type": "continue", "previous_message_id": message_id})
    bench.objections(exchange)
    return bench.attempt.tokens - COUNTER.count(exchange.request, facts.model_of(exchange)).tokens


def test_a_thread_holds_the_prompt_and_the_reply_that_it_continues(facts):
    bench = Bench(facts)
    bench.answered(sending(thread={"type": "create"}), message_id="msg_1", occupancy=50_000, output=700)
    bench.answered(sending(), message_id="msg_2", occupancy=9000)
    assert [held_after(bench, facts, name) for name in ("msg_1", "msg_2", "msg_3")] == [50_700, 0, 0]


def test_the_oldest_thread_is_forgotten_past_the_capacity_of_ten(facts):
    bench = Bench(facts)
    for number in range(11):
        bench.answered(sending(thread={"type": "create"}), message_id=f"msg_{number}", occupancy=500)
    assert [held_after(bench, facts, f"msg_{number}") for number in (0, 2, 10)] == [0, 500, 500]


@pytest.mark.parametrize(("counted", "growth", "size"), [(200, 30, 230), (200, 0, 200), (200, -1, 77), (10, 30, 77)])
def test_a_history_that_has_not_shrunk_is_at_least_the_last_count_and_its_growth(facts, counted, growth, size):
    bench, exchange = Bench(facts), sending(chat(5))
    bench.objections(exchange, 77, occupancy=counted, estimate=bench.simulator.prompt(exchange).total - growth)
    assert bench.attempt.tokens == size


def test_under_clearing_the_size_is_the_last_count_and_the_growth_since(facts):
    bench, exchange = Bench(facts), sending(chat(5), **CLEARING)
    whole = bench.simulator.prompt(exchange).total

    def size(**account):
        bench.objections(exchange, tokens=77, **account)
        return bench.attempt.tokens

    assert size(occupancy=200, estimate=whole - 30) == 230
    assert size(occupancy=200, estimate=whole + 30) == 200
    assert size(occupancy=whole, estimate=whole - 30) == whole
    assert size() == 77


@pytest.mark.parametrize(
    ("policy", "accepted", "fields", "expected"),
    [
        (ZDR, [], {}, []),
        (POLICY, [], {"container": "c"}, []),
        (ZDR, ["zero_data_retention"], {"container": "c"}, [("error", "retention_not_eligible", "/container")]),
        (ZDR, [], {"model": "claude-fable-5-2"}, [("error", "retention_not_eligible", "/model")]),
        (ZDR, [], {"new_field": 1}, [("error", "retention_unknown", "/new_field")]),
        (ZDR, ["zero_data_retention"], {"new_field": 1}, [("gap", "retention_unknown", "/new_field")]),
    ],
)
def test_zero_data_retention_blocks_what_is_ineligible_or_in_doubt(facts, policy, accepted, fields, expected):
    assert Bench(facts, policy, accepted).objections(sending(**fields)) == expected


def test_a_block_for_doubt_names_the_gap_to_accept(facts):
    [found] = Bench(facts, ZDR).enforcer.retained_data(sending(new_field=1))
    assert 'accept_gaps=["zero_data_retention"]' in found.message


def test_a_batch_without_a_model_is_judged_with_the_policys(facts):
    enforcer = Bench(
        facts, changed({"/retention/zero_data_retention": True, "/target/model": "claude-fable-5"})
    ).enforcer
    assert told(enforcer.retained_data(at(0, {}, endpoint="batch"))) == [
        ("error", "retention_not_eligible", "/model"),
        ("error", "retention_not_eligible", ""),
    ]


def test_eligibility_is_that_of_the_requests_day(tmp_path):
    terms = {"field:container": {"eligible": {"value": "yes", "from": "2027-01-02"}}}
    (tmp_path / "own.json").write_text(json.dumps({"source": "test", "checked": "2026-12-01", "data_retention": terms}))
    enforcer = Bench(load_facts(tmp_path / "own.json", date(2027, 1, 1)), ZDR).enforcer
    exchange = sending(container="c")
    assert [len(list(enforcer.retained_data(replace(exchange, time=NOON + day)))) for day in (0, 86_400)] == [1, 0]


@pytest.mark.parametrize(("names", "is_misspelt"), [([], False), (["cat", "grep"], False), (["cat"], True)])
def test_a_protected_tool_is_looked_for_among_the_requests_tools(facts, names, is_misspelt):
    found = Bench(facts, KEEPS_GREP).objections(sending(tools=[tool(name) for name in names]))
    assert found == ([("warning", "policy_tool_unchecked", "/retention/tools/0")] if is_misspelt else [])


@pytest.mark.parametrize(
    ("called", "fields", "tokens", "blocks"),
    [
        ("grep", COMPACTING, 150_000, True),
        ("grep", COMPACTING, 100_000, False),
        ("cat", COMPACTING, 150_000, False),
        ("grep", {"compaction": {"type": "summarize"}}, 100, True),
    ],
)
def test_a_summary_must_not_replace_a_protected_result(facts, called, fields, tokens, blocks):
    found = Bench(facts, KEEPS_GREP).objections(sending(tool_loop(called), **fields), tokens)
    assert found == ([("error", "retention_broken", "/retention/tools")] if blocks else [])


@pytest.mark.parametrize(("model", "blocks"), [("claude-sonnet-5-5", True), ("claude-opus-5", False)])
def test_a_pause_saves_thinking_only_on_a_model_that_does_not_check_the_prefix(facts, model, blocks):
    pausing = {"edits": [{"type": "compact_20260112", "pause_after_compaction": True}]}
    exchange = sending(
        [user("Hello"), assistant(THOUGHT, text("Hi")), *chat(1)], model=model, context_management=pausing
    )
    found = Bench(facts, changed({"/retention/thinking_turns": 1})).objections(exchange, 150_000)
    assert found == ([("error", "retention_broken", "/retention/thinking_turns")] if blocks else [])


def test_a_request_that_opens_with_a_summary_is_held_to_the_one_that_was_summarised(facts):
    bench = Bench(facts, KEEPS_GREP)
    bench.answered(sending(tool_loop("grep"), **COMPACTING), SUMMARY)
    found = bench.objections(sending([assistant(SUMMARY), user("Go on.")], **COMPACTING))
    assert found == [("error", "retention_broken", "/retention/tools")]


def test_a_protected_result_must_come_back_unchanged(facts):
    bench, history = Bench(facts, KEEPS_GREP), tool_loop("grep", "cat")
    bench.answered(sending(history[:3]))
    assert bench.objections(sending(history)) == []
    history[2]["content"][0]["content"] = "Cut."
    assert bench.objections(sending(history)) == [("error", "retention_broken", "/retention/tools")]


def test_thinking_must_come_back_where_the_model_keeps_it(facts):
    bench, history = Bench(facts, changed({"/retention/thinking_turns": 1})), chat(3)
    earlier = [user("Hello"), assistant(THOUGHT, text("Hi")), *history[:3]]
    bench.answered(sending(earlier))
    assert bench.objections(sending([*earlier, *history[3:]])) == []
    found = bench.objections(sending([user("Hello"), assistant(text("Hi")), *history]))
    assert found == [("error", "retention_broken", "/retention/thinking_turns")]


LOST = finding("compaction_block_lost", "/messages/1", "The block is gone.")
OTHER = finding("server_results_lost", "/messages/1", "The results are gone.")


@pytest.mark.parametrize(
    ("reply", "opening", "findings", "blocks"),
    [
        (SUMMARY, "Mend the parser.", (), True),
        (text("Done"), "Mend the parser.", (LOST,), False),
        # A history that opens anew may be the application's own summary, unless the simulator misses the block.
        (SUMMARY, "Here is a digest.", (OTHER,), False),
        (SUMMARY, "Here is a digest.", (OTHER, LOST), True),
    ],
)
def test_a_request_that_goes_on_from_a_summary_without_it_is_blocked(facts, reply, opening, findings, blocks):
    bench, history = Bench(facts), tool_loop("grep", "cat")
    bench.answered(sending(history[:3], **COMPACTING), reply)
    found = bench.objections(sending([user(opening), *history[1:]], **COMPACTING), findings=findings)
    assert found == ([("error", "compaction_block_lost", "/messages")] if blocks else [])
