"""Every field of a policy says what reads it, and the guard bears the labels out."""

from copy import deepcopy

import pytest

from ctxpolicy import Guard, RequestBlocked
from ctxpolicy.core.packet import ROOT, packet_json
from ctxpolicy.drills.enforcement import enforcement_of
from ctxpolicy.live.terms import Terms
from ctxpolicy.policy.labels import LABELS, fields_of, label_of
from ctxpolicy.policy.migration import migrated
from ctxpolicy.policy.schema import policy_schema
from ctxpolicy.request.markers import resolve_markers
from ctxpolicy.traffic.routes import signs_of
from tests.live.support import idle
from tests.policy.test_validator import POLICY, changed
from tests.standin import Clock, StandIn
from tests.traffic import at, body, chat, prose, tool

ROUTE, CLEARING, SUMMARY = "/enforce/routes/0", "/enforce/edits/0/tool_results", "/enforce/edits/0/compaction"
RULE = f"{ROUTE}/keep_alive/rules/0"
RENEWAL = {"interval_seconds": 270, "max_usd": "1", "rules": [{"max_count": 3}]}
BASE = changed(
    {f"{ROUTE}/keep_alive": RENEWAL, "/enforce/retention": {}, f"{SUMMARY}/handles_stop_reason": True},
    migrated(deepcopy(POLICY)),
)

# For an enforced field: a value under which the API gets something else than under `BASE`.
ACTED_ON = {
    "/enforce/diagnostics": False,
    "/enforce/bounds/turns": 2,
    "/enforce/bounds/seconds": 5,
    "/enforce/bounds/usd": "0.0001",
    f"{ROUTE}/markers": ["system 5m"],
    f"{ROUTE}/match/name": "another",
    f"{ROUTE}/match/tools": "0a1b2c",
    f"{ROUTE}/steady_tools": True,
    f"{ROUTE}/keep_alive/interval_seconds": 60,
    f"{ROUTE}/keep_alive/max_usd": "0.000001",
    f"{RULE}/after": "tool_use",
    f"{RULE}/min_pauses": 4,
    f"{RULE}/min_tokens": 500_000,
    f"{RULE}/max_count": 1,
    "/enforce/edits/0/thinking_turns_kept": 2,
    f"{CLEARING}/trigger_tokens": 61_000,
    f"{CLEARING}/keep": 9,
    f"{CLEARING}/clear_at_least": 7_000,
    f"{CLEARING}/exclude_tools": ["other"],
    f"{CLEARING}/clear_inputs": True,
    f"{SUMMARY}/trigger_tokens": 222_000,
    f"{SUMMARY}/pause": True,
}
# For a declaration: a value that the traffic of `sent` breaks, or that would change a request if it were applied.
IGNORED = {
    "/enforce/bounds/subtasks": 0,
    "/enforce/retention/operator_messages": True,
    "/models/0/request/max_tokens": 1,
    "/models/0/request/tool_choice": "none",
    "/models/0/request/thinking": "adaptive",
}
# The other enforced fields need traffic of their own.
SHOWN_BY = {
    "enforce.safety_margin": "live/test_default_policy.py::test_a_projected_overflow_blocks_only",
    "enforce.overflow.before_sending": "live/test_default_policy.py::test_a_projected_overflow_blocks_only",
    "enforce.routes.repairs": "policy/test_labels.py::test_a_routes_repair_is_made",
    "enforce.routes.risk_usd": "policy/test_labels.py::test_a_losing_route_is_kept_while_its_risk_lasts",
    "enforce.routes.match.sentences": "policy/test_labels.py::test_a_route_takes_only_the_prompt_of_its_signs",
    "enforce.edits.compaction.kind": "policy/test_labels.py::test_only_threshold_compaction_is_added",
    "enforce.routes.model": "live/test_enforcing.py::test_another_model_is_checked_and_not_changed",
    "enforce.edits.model": "live/test_enforcing.py::test_another_model_is_checked_and_not_changed",
    "enforce.routes.prewarm": "live/test_keep_alives.py::test_a_fan_out_waits_for_one_pre_warm",
    "enforce.bounds.concurrency": "live/test_bounds.py::test_a_queued_request_finds_the_cost_of_the_one_before",
    "enforce.bounds.compactions": "live/test_bounds.py::test_the_bound_on_compactions_stops_only_a_further_one",
    "enforce.retention.tools": "live/test_retention.py::test_a_protected_result_cannot_be_cut",
    "enforce.retention.tool_results": "live/test_retention.py::test_only_the_newest_must_stay",
    "enforce.retention.recent_messages": "live/test_retention.py::test_only_the_newest_must_stay",
    "enforce.retention.thinking_turns": "live/test_retention.py::test_the_newest_thinking_must_stay",
    "enforce.retention.zero_data_retention": "live/test_retention.py::test_zero_data_retention_blocks_what_is_not",
    "models.target.model": "live/test_enforcing.py::test_another_model_is_checked_and_not_changed",
    "models.request.effort": "live/test_bounds.py::test_an_orchestration_policy_holds_the_effort",
    "models.mid_conversation.orchestration": "live/test_bounds.py::test_an_orchestration_policy_holds_the_effort",
    "models.ledger.window": "live/test_enforcer.py::test_the_policys_window_serves_for_an_unknown_model",
    "models.ledger.safety_margin": "live/test_enforcer.py::test_the_window_of_the_policys_model_must_hold_prompt",
}


def with_value(path, value):
    if "/match/" in path:
        path, name = path.rsplit("/", 1)
        value = {name: value}
    return changed({path: value}, BASE)


def sent(policy, facts):
    """What the API gets from three turns, the last with its tools in another order, and a pause after them."""
    clock, tools = Clock(), [tool("search"), tool("read")]
    with StandIn(facts=facts, clock=clock) as api:
        guard = Guard(policy, clock=clock)
        client = api.client(middleware=[guard])
        for turn in (1, 2, 3):
            try:
                client.beta.messages.create(**body(chat(turn), tools=tools[::-1] if turn == 3 else tools))
            except RequestBlocked:
                break
            clock.advance(10)
        idle(guard, clock, 600)
        guard.close()
        return [each.body | {"diagnostics": "diagnostics" in each.body} for each in api.received]


def test_every_field_has_a_label_and_every_label_a_field():
    assert {name for name, _ in fields_of(policy_schema())} == set(LABELS)


def test_the_published_schema_opens_each_description_with_its_label():
    published = dict(fields_of(packet_json("assets/context-policy.schema.json")))
    assert published["enforce.bounds.turns"]["description"].startswith("Enforced: ")
    assert published["enforce.bounds.subtasks"]["description"].startswith("Declaration (")
    assert all(field["description"].startswith(str(LABELS[name])) for name, field in published.items())


def test_a_pointer_finds_its_label():
    assert label_of("/enforce/retention/tools/2").kind == "enforced"
    assert label_of("/models/1/preflight/tokens").kind == "measured"
    assert label_of("/enforce/colour") is None


def test_each_enforced_field_is_shown_to_be():
    tried = {path.replace("/0", "").strip("/").replace("/", ".") for path in ACTED_ON}
    assert tried | set(SHOWN_BY) == {name for name, label in LABELS.items() if label.kind == "enforced"}
    for test in SHOWN_BY.values():
        file, name = test.split("::")
        assert f"def {name}" in (ROOT / "tests" / file).read_text(encoding="utf-8")


@pytest.mark.parametrize("path", ACTED_ON)
def test_an_enforced_field_changes_what_is_sent(facts, path):
    assert sent(with_value(path, ACTED_ON[path]), facts) != sent(BASE, facts)


@pytest.mark.parametrize("path", IGNORED)
def test_a_declaration_changes_nothing_that_is_sent(facts, path):
    assert label_of(path).kind == "declaration"
    assert sent(with_value(path, IGNORED[path]), facts) == sent(BASE, facts)


def last_of(requests, policy, facts):
    """The last of these requests, as the API gets it."""
    clock = Clock()
    with StandIn(facts=facts, clock=clock) as api:
        guard = Guard(policy, clock=clock)
        client = api.client(middleware=[guard])
        for request in requests:
            client.beta.messages.create(**request)
            clock.advance(10)
        guard.close()
        return api.received[-1].body


def test_a_routes_repair_is_made(facts):
    stamped = [body(chat(1, n), system=f"Current time: 12:{n:02}\n{prose(120)}") for n in range(8)]
    assert "12:07" in str(last_of(stamped, BASE, facts)["system"])
    repaired = last_of(stamped, with_value(f"{ROUTE}/repairs", ["volatile_system"]), facts)
    assert "12:07" not in str(repaired["system"])
    assert "12:07" in str(repaired["messages"])


@pytest.mark.parametrize(("risk", "is_marked"), [("0", False), ("100", True)])
def test_a_losing_route_is_kept_while_its_risk_lasts(facts, risk, is_marked):
    unrelated = [body([{"role": "user", "content": prose(150, n)}], system=..., cache_control=...) for n in range(40)]
    assert bool(resolve_markers(last_of(unrelated, with_value(f"{ROUTE}/risk_usd", risk), facts))) is is_marked


def test_a_route_takes_only_the_prompt_of_its_signs(facts):
    request = body(chat(1), cache_control=...)
    tools, *own = signs_of(at(0, request))
    for sentences, is_marked in ((" ".join(own), True), ("0a1b2c", False)):
        policy = with_value(f"{ROUTE}/match", {"tools": tools, "sentences": sentences})
        assert bool(resolve_markers(last_of([request], policy, facts))) is is_marked


def test_only_threshold_compaction_is_added(facts):
    for kind, is_added in (("threshold", True), ("on_demand", False)):
        edits = Terms(with_value(f"{SUMMARY}/kind", kind), facts).edits_for(at(0, body(chat(1))))
        assert ("compact_20260112" in [edit["type"] for edit in edits]) is is_added


@pytest.mark.parametrize(
    ("path", "by"),
    [
        ("/enforce/bounds/turns", "guard"),
        (f"{CLEARING}/keep", "api"),
        (f"{CLEARING}/saved_to_memory", "validator"),
        ("/models/0/continuity/append_only", "validator"),
        ("/enforce/bounds/subtasks", None),
        ("/models/0/preflight/tokens", None),
        (f"{ROUTE}/name", None),
    ],
)
def test_the_drills_name_an_enforcer_by_the_labels(path, by):
    found = enforcement_of(changed({"/enforce/bounds/subtasks": 3}, BASE), path)
    assert (found and found.by) == by
