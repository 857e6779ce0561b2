"""Format 2: what a migration keeps, how routes and models are judged, and where the findings point."""

import json
from copy import deepcopy

import pytest
from hypothesis import given, settings

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.live.terms import Terms
from ctxpolicy.policy.document import opened
from ctxpolicy.policy.layout import policy_text
from ctxpolicy.policy.migration import migrated
from ctxpolicy.policy.route_json import route_json, route_of
from ctxpolicy.policy.spelling import EDIT_PATHS, context_edits
from ctxpolicy.policy.stated import MISSING, is_stated, stated_bounds, stops_overflow, value_at
from ctxpolicy.policy.structure import parse_policy, structure_findings
from ctxpolicy.policy.validator import validate
from tests.policy.test_validator import FIXTURES, POLICY, ROUTE, changed
from tests.strategies import damaged
from tests.test_stored import STORED

SONNET, HAIKU = "claude-sonnet-5-5", "claude-haiku-4-5"
RENEWAL = {"interval_seconds": 290, "max_usd": "0.5", "rules": [{"max_count": 2}]}
EARLIER = {
    "by hand": POLICY,
    **{name: json.loads((STORED / name).read_text()) for name in ("drafted-policy-v1.json", "policy-0.2.0.json")},
    **{code: policy for code, changes in FIXTURES.items() if not structure_findings(policy := changed(changes))},
}


def assert_same_after_migration(policy, facts):
    document = json.loads(policy_text(migrated(policy)))
    before, after = validate(policy, facts), validate(document, facts)
    assert after.decision == before.decision
    assert {(each.code, each.severity) for each in after.findings} == {
        (each.code, each.severity) for each in before.findings
    }
    assert all(value_at(document, found.path) is not MISSING for found in after.findings)
    view = opened(document).main
    assert enforced(view) == enforced(policy)


def enforced(view):
    edits = [edit for edit in context_edits(view) if is_stated(view, EDIT_PATHS[edit["type"]])]
    adds_diagnostics = view["diagnostics"]["enabled"] and is_stated(view, "/diagnostics")
    sections = [view[name] for name in ("caching", "retention", "ledger", "overflow", "mid_conversation", "request")]
    return edits, adds_diagnostics, stated_bounds(view), stops_overflow(view), sections


@pytest.mark.parametrize("name", EARLIER)
def test_a_migrated_policy_has_the_same_verdict_and_enforces_the_same(name, facts):
    assert_same_after_migration(EARLIER[name], facts)


@settings(max_examples=300)
@given(policy=damaged(POLICY) | damaged(EARLIER["drafted-policy-v1.json"]))
def test_so_has_any_well_formed_one(facts, policy):
    if structure_findings(policy):
        assert validate(policy, facts).decision == "rejected"
    else:
        assert_same_after_migration(policy, facts)


@pytest.fixture
def document():
    """The stored policy, with Haiku 4.5 as a second model: a prompt of 120,000 in its window of 200,000."""
    policy = migrated(POLICY)
    haiku = deepcopy(policy["models"][0]) | {"id": HAIKU, "strategy": POLICY["strategy"][:1]}
    haiku["target"] |= {"model": HAIKU, "betas": []}
    haiku["preflight"]["model"] = HAIKU
    haiku["request"] |= {"thinking": "default", "effort": "default"}
    haiku["mid_conversation"] |= {"placements": [], "content": []}
    haiku["ledger"] |= {"window": 200_000, "margin": 44_000}
    return policy | {"models": [*policy["models"], haiku]}


def found(document, facts):
    return [(each.code, each.path) for each in validate(document, facts).findings]


def test_two_models_are_approved_and_each_is_checked(document, facts):
    assert found(document, facts) == []
    assert found(changed({"/models/1/request/max_tokens": 16_001}, document), facts) == [
        ("policy_reserve_too_small", "/models/1/ledger/reserve")
    ]


def test_one_safety_margin_moves_every_ledger(document, facts):
    assert found(changed({"/enforce/safety_margin": 64_000}, document), facts) == []
    assert found(changed({"/enforce/safety_margin": 64_001}, document), facts) == [
        ("policy_projected_overflow", "/models/1/ledger/projected")
    ]


@pytest.mark.parametrize(
    ("fields", "code", "place"),
    [
        ({"markers": ["automatic", "system"]}, "policy_breakpoint_order", "/markers/1"),
        ({"markers": ["system 2"]}, "policy_cache_inconsistent", "/markers/0"),
        ({"markers": []}, "policy_cache_inconsistent", "/markers"),
        ({"markers": ["system", "none"]}, "policy_cache_inconsistent", "/markers"),
        ({"markers": ["system 2h"]}, "policy_bad_value", "/markers/0"),
        ({"marker": ["system"]}, "policy_unknown_field", "/marker"),
        ({"repairs": ["everything"]}, "policy_bad_value", "/repairs/0"),
        ({"match": {"name": "a", "tools": "0a1b2c"}}, "policy_route_match", "/match"),
        (
            {"markers": ["system"], "keep_alive": RENEWAL | {"interval_seconds": 300}},
            "policy_keep_alive_useless",
            "/keep_alive/interval_seconds",
        ),
    ],
)
def test_a_fault_in_a_route_is_the_only_finding_and_points_at_it(document, facts, fields, code, place):
    document["enforce"]["routes"].append({"name": "a", "model": HAIKU, "match": {"name": "a"}} | fields)
    assert found(document, facts) == [(code, f"/enforce/routes/1{place}")]


@pytest.mark.parametrize(
    ("model", "codes"), [(SONNET, []), (HAIKU, ["policy_cache_inconsistent", "policy_repair_unfit"])]
)
def test_a_route_is_judged_on_its_own_model(document, facts, model, codes):
    document["models"][1]["boundary"] = {"managed_by": "client", "routed_elsewhere": ["headless_automation"]}
    route = {"name": "a", "model": model, "match": {"name": "a"}, "markers": ["system"], "repairs": ["sliding_window"]}
    document["enforce"]["routes"].append(route)
    assert sorted(each.code for each in validate(document, facts).errors) == codes


def test_one_features_answer_format_does_not_forbid_anothers_keep_alives(document, facts):
    document["models"][1]["request"]["structured_output"] = True
    route = {"name": "a", "model": HAIKU, "markers": ["system"], "keep_alive": RENEWAL}
    assert found(changed({"/enforce/routes": [route | {"match": {"name": "a"}}]}, document), facts) == []
    assert found(changed({"/enforce/routes": [route]}, document), facts) == [
        ("prewarm_conflict", "/enforce/routes/0/keep_alive")
    ]


def test_findings_on_stated_values_point_under_enforce(document, facts):
    changes = {"/enforce/edits/0/tool_results/clear_at_least": 0, "/enforce/bounds/usd": "100001"}
    assert set(found(changed(changes, document), facts)) == {
        ("policy_clearing_threshold", "/enforce/edits/0/tool_results/clear_at_least"),
        ("policy_unbounded_loop", "/enforce/bounds/usd"),
    }
    assert found(changed({"/enforce/bounds/turns": None}, document), facts) == [
        ("policy_unbounded_loop", "/enforce/bounds/turns")
    ]


def test_a_key_given_twice_in_a_route_is_refused(document, facts):
    text = policy_text(document).replace('"name": "all"', '"name": "all", "name": "other"')
    assert found(parse_policy(text), facts) == [("policy_duplicate_key", "/enforce/routes/0/name")]


def test_only_what_stands_under_enforce_is_enforced(document, facts):
    document["models"][0] |= {"bounds": {"turns": 3}, "assumptions": [], "compaction": POLICY["compaction"]}
    terms = Terms(document | {"enforce": {}}, facts)
    assert (terms.routes, terms.has_requirements, terms.adds_diagnostics) == ([], False, False)
    assert terms.edits_for(Exchange(model=SONNET)) == []


def test_each_model_has_its_own_ledger_and_edits(document, facts):
    del document["enforce"]["safety_margin"]
    document["models"][1]["ledger"]["safety_margin"] = 4000
    terms = Terms(document, facts)
    sonnet, haiku, opus = (Exchange(model=name) for name in (SONNET, f"{HAIKU}-20251001", "claude-opus-5-5"))
    assert [terms.governs(each) for each in (sonnet, haiku, opus)] == [True, True, False]
    assert [terms.view_for(each)["ledger"]["safety_margin"] for each in (sonnet, haiku)] == [20_000, 4000]
    assert [len(terms.edits_for(each)) for each in (sonnet, haiku, opus)] == [2, 0, 0]


def test_a_route_reads_as_it_is_written():
    stored = ROUTE | {
        "match": {"tools": "0a1b2c", "sentences": "ffffff 000000"},
        "markers": ["system_block 0 1h", "last_block 2 5m", "last_block 5m"],
        "keep_alive": RENEWAL,
        "repairs": ["volatile_system"],
        "steady_tools": True,
        "risk_usd": "0.25",
    }
    route = route_of(stored)
    assert [tuple(marker.values()) for marker in route.strategy.caching["breakpoints"]] == [
        ("system_block", 0, "1h"),
        ("last_block", 2, "5m"),
        ("last_block", 0, "5m"),
    ]
    assert (route.match, route.strategy[1:]) == (
        (None, "0a1b2c", ("ffffff", "000000")),
        (True, ("volatile_system",), 0.25),
    )
    assert route_json(route) == stored
