"""Bounds, worst cases and the window, without the SDK. In USD per million tokens:

                input   5m write   1h write   output
    Sonnet 5.5   2        2.50        4         10
    Opus 5.5     4        5           8         20

The stored policy allows 200 turns, 8 requests in flight, 14,400 seconds, 3 compactions and $25.
"""

from decimal import Decimal

import pytest

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.ledger import Ledger
from ctxpolicy.facts.pricing import PriceList
from ctxpolicy.live.attempt import Account
from ctxpolicy.live.limits import Demand, changed_effort, overflow, passed_bounds, worst_case_usd
from ctxpolicy.live.terms import Terms
from tests.policy.test_stated import assumed
from tests.policy.test_validator import MODE, POLICY, changed
from tests.traffic import MARK, user

SONNET, OPUS = "claude-sonnet-5-5", "claude-opus-5-5"
BOUNDS = [f"/bounds/{name}" for name in POLICY["bounds"]]
NOTHING_STATED = (*BOUNDS, "/overflow", "/ledger/safety_margin")


def told(findings):
    findings = list(findings)
    assert all(found.message and "None" not in found.message for found in findings)
    return [(found.severity, found.code, found.path) for found in findings]


def passing(terms, account=None, **demand):
    usual = Demand(time=1000, others_in_flight=0, usd=Decimal(), compacts=False)
    return list(passed_bounds(terms, Account(1000, 1000, **account or {}), usual._replace(**demand)))


@pytest.mark.parametrize(("policy", "severity"), [(POLICY, "error"), (assumed(*BOUNDS), "warning")])
@pytest.mark.parametrize(
    ("account", "demand", "passed"),
    [
        ({"turns": 197, "open_turns": 2}, {}, None),
        ({"turns": 198, "open_turns": 2}, {}, "turns"),
        ({}, {"time": 15_400}, None),
        ({}, {"time": 15_400.5}, "seconds"),
        ({"usd": Decimal(25)}, {}, None),
        ({"usd": Decimal(20), "reserved_usd": Decimal(3)}, {"usd": Decimal(2)}, None),
        ({"usd": Decimal(20), "reserved_usd": Decimal(3)}, {"usd": Decimal("2.01")}, "usd"),
        ({"compactions": 2}, {"compacts": True}, None),
        ({"compactions": 3}, {"compacts": True}, "compactions"),
        ({"compactions": 4}, {}, None),
    ],
)
def test_a_bound_may_be_reached_and_not_passed(facts, policy, severity, account, demand, passed):
    expected = [(severity, "bound_passed", f"/bounds/{passed}")] if passed else []
    assert told(passing(Terms(policy, facts), account, **demand)) == expected


def test_a_finding_gives_the_figure_reached(facts):
    found = passing(Terms(POLICY, facts), {"turns": 200, "compactions": 3, "usd": Decimal(24)}, usd=2, compacts=True)
    for each, figure in zip(found, ("turn 201", "$26", "compaction 4"), strict=True):
        assert figure in each.message


def test_concurrency_draws_a_warning_if_assumed_and_nothing_if_stated(facts):
    terms = Terms(assumed("/bounds/concurrency"), facts)
    assert passing(terms, others_in_flight=7) == []
    assert told(passing(terms, others_in_flight=8)) == [("warning", "bound_passed", "/bounds/concurrency")]
    assert passing(Terms(POLICY, facts), others_in_flight=8) == []


@pytest.mark.parametrize(
    ("policy", "accepted", "severities"),
    [
        (POLICY, ["sdk"], ["error"]),
        (POLICY, ["model"], ["gap"]),
        (POLICY, "model", ["gap"]),
        (assumed("/bounds/usd"), [], []),
    ],
)
def test_an_unknown_price_blocks_under_a_stated_bound_until_accepted(facts, policy, accepted, severities):
    found = passing(Terms(policy, facts, accepted), usd=None)
    assert told(found) == [(severity, "bound_passed", "/bounds/usd") for severity in severities]


def worst(facts, compacts=False, model=SONNET, provider="anthropic", **fields):
    """For a prompt of 100,000 tokens and a reply of up to 1,000."""
    request = {"max_tokens": 1000, "messages": [user("Hello")], **fields}
    return worst_case_usd(
        Exchange(model=model, provider=provider, request=request), 100_000, compacts, PriceList(facts)
    )


@pytest.mark.parametrize(
    ("fields", "usd"),
    [
        ({}, "0.21"),
        ({"cache_control": MARK}, "0.26"),
        ({"cache_control": MARK | {"ttl": "1h"}}, "0.41"),
        ({"inference_geo": "us"}, "0.231"),  # 0.21 x 1.1
        ({"model": OPUS, "speed": "fast"}, "0.84"),  # 0.42 x 2
        ({"provider": "vertex"}, "0.231"),  # The location is not known yet, and may be regional.
        ({"compacts": True}, "0.42"),
        ({"compacts": True, "compaction": {"type": "summarize"}}, "0.21"),  # The summary is the reply.
        ({"fallbacks": [{"model": OPUS}]}, "0.63"),
        ({"fallbacks": [{"model": OPUS, "max_tokens": 2000}, "damaged"]}, "0.65"),
        ({"fallbacks": "default"}, "0.21"),
    ],
)
def test_the_worst_case_is_a_miss_and_a_full_reply_for_each_call(facts, fields, usd):
    assert worst(facts, **fields) == Decimal(usd)


def test_one_unknown_price_leaves_the_worst_case_unknown(facts):
    assert worst(facts, fallbacks=[{"model": "claude-next"}]) is None


@pytest.mark.parametrize(("policy", "severity"), [(POLICY, "error"), (assumed(*NOTHING_STATED), "warning")])
@pytest.mark.parametrize(
    ("window", "prompt", "compacts", "overflows"),
    [
        (1000, 850, False, False),
        (1000, 851, False, True),
        (1000, 1000, True, False),
        (1000, 1001, True, True),
        (None, 5000, False, False),
    ],
)
def test_a_prompt_needs_room_for_reply_and_margin_unless_it_is_summarised(
    facts, policy, severity, window, prompt, compacts, overflows
):
    found = overflow(Terms(policy, facts), Ledger(window, prompt, reserve=100, safety_margin=50), compacts)
    assert told(found) == ([(severity, "projected_overflow", "/messages")] if overflows else [])


@pytest.mark.parametrize(
    ("mode", "effort", "blocks"),
    [(MODE, "xhigh", False), (MODE, "low", True), (MODE, None, True), (None, "low", False)],
)
def test_only_the_orchestration_mode_fixes_the_effort(facts, mode, effort, blocks):
    terms = Terms(changed({"/request/effort": "xhigh", "/mid_conversation/orchestration": mode}), facts)
    found = changed_effort(terms.policy, {"output_config": {"effort": effort}} if effort else {})
    assert told(found) == ([("error", "request_against_policy", "/output_config/effort")] if blocks else [])


def test_only_what_is_stated_is_added_to_requests(facts):
    def added(policy):
        terms = Terms(policy, facts)
        return [
            edit["type"] for edit in terms.edits_for(Exchange(model=policy["target"]["model"]))
        ], terms.adds_diagnostics

    assert added(POLICY) == (["clear_tool_uses_20250919", "compact_20260112"], True)
    assert added(assumed("/compaction", "/diagnostics")) == (["clear_tool_uses_20250919"], False)
    assert added(assumed("/editing", then={"/diagnostics/enabled": False})) == (["compact_20260112"], False)


@pytest.mark.parametrize(
    ("changes", "requires"),
    [
        ({}, False),
        ({"/bounds/turns": 5}, True),
        ({"/ledger/safety_margin": 5}, True),
        ({"/retention/tools": ["grep"]}, True),
        ({"/retention/zero_data_retention": True}, True),
    ],
)
def test_any_one_statement_is_a_requirement(facts, changes, requires):
    assert Terms(assumed(*NOTHING_STATED, then=changes), facts).has_requirements is requires


def test_a_stated_bound_on_spend_is_a_number(facts):
    assert Terms(assumed(*BOUNDS, then={"/bounds/usd": "0.10"}), facts).bounds == {"usd": Decimal("0.1")}


def test_a_policy_governs_its_model_under_any_spelling(facts):
    terms = Terms(changed({"/target/model": f"us.anthropic.{SONNET}", "/target/provider": "bedrock"}), facts)
    assert terms.governs(Exchange(model=SONNET))
    assert not terms.governs(Exchange(model=OPUS))
