"""Each drill holds on a sound engine, and fails on a broken one or on a policy that cannot be kept."""

import json
import socket

import pytest

import ctxpolicy
from ctxpolicy.drills import catalogue, enforcement_of, run_drills, run_scenario
from ctxpolicy.policy.migration import migrated
from tests.policy.test_validator import MODE, POLICY, STORED, changed

REDUCING = changed({"/enforce/edits/0/thinking_turns_kept": 2}, migrated(POLICY))
RULES = {"tools": ["read"], "tool_results": 3, "thinking_turns": 2, "recent_messages": 4, "zero_data_retention": True}
KEEPING = changed(
    {
        "/enforce/edits": [],
        "/enforce/retention": RULES,
        "/enforce/bounds/turns": 10_000,
        "/enforce/routes/0/prewarm": True,
        "/enforce/routes/0/steady_tools": True,
        "/enforce/routes/0/repairs": ["volatile_system", "sliding_window"],
        "/models/0/request/effort": "xhigh",
        "/models/0/mid_conversation/orchestration": MODE,
    },
    REDUCING,
)


def nothing(*_):
    return []


def unchanged(request, _):
    return request


def crash(*_):
    raise RuntimeError


NO_BOUNDS, NO_EDITS = ("enforcer.passed_bounds", nothing), ("adjustments.with_edits", unchanged)
NO_MARKERS, NO_RESHAPING = ("adjustments._marked", lambda request, *_: request), ("engine.Engine._reshape", nothing)
KEPT = ("keep_tools", "keep_tool_results", "keep_recent_messages", "keep_thinking_turns")
BREAKS = [
    ("overflow", REDUCING, "enforcer.overflow", nothing),
    ("safety_margin", KEEPING, "enforcer.overflow", nothing),
    ("expiry", REDUCING, "steering.keep_alives_after", lambda *_: (99, 0.0)),
    ("failed_compaction", REDUCING, "engine.Engine._block_on_errors", crash),
    ("failed_compaction", REDUCING, *NO_EDITS),
    ("refusal", REDUCING, "warming.may_repeat", lambda *_: True),
    ("unavailable_diagnostics", REDUCING, "engine.Engine._note_turn", nothing),
    ("unseen_route", REDUCING, *NO_MARKERS),
    ("markers:all", REDUCING, *NO_MARKERS),
    ("keep_alive:all", REDUCING, "steering.keep_alives_after", lambda *_: (4, 0.0)),
    ("prewarm:all", KEEPING, "flights.prewarm_point", nothing),
    ("max_concurrency", REDUCING, "flights.int", lambda _: 99),
    ("compaction", REDUCING, "keeping._lost_summary", nothing),
    ("zero_data_retention", KEEPING, "enforcer.judge", nothing),
    ("fixed_effort", KEEPING, "enforcer.changed_effort", nothing),
    *((f"max_{name}", REDUCING, *NO_BOUNDS) for name in ("turns", "seconds", "usd", "compactions")),
    *((name, REDUCING, *NO_EDITS) for name in ("compaction", "clear_tool_results", "clear_thinking")),
    *((f"{name}:all", KEEPING, *NO_RESHAPING) for name in ("steady_tools", "volatile_system", "sliding_window")),
    *((name, KEEPING, "keeping.Keeper.objections", nothing) for name in KEPT),
    *((name, KEEPING, "adjustments.sparing", unchanged) for name in KEPT),
]


@pytest.fixture
def drilled(facts, monkeypatch):
    every = catalogue.drills_of

    def drill(name, policy):
        monkeypatch.setattr(catalogue, "drills_of", lambda document: (d for d in every(document) if d.name == name))
        (result,) = run_drills(policy, facts)
        return result

    return drill


@pytest.mark.parametrize(("name", "policy", "part", "broken"), BREAKS)
def test_a_drill_holds_until_the_engine_is_broken(drilled, monkeypatch, name, policy, part, broken):
    assert (result := drilled(name, policy)).outcome == "held", result
    monkeypatch.setattr(f"ctxpolicy.live.{part}", broken, raising=False)
    assert (result := drilled(name, policy)).outcome == "failed", result
    assert ("could not run" in result.observed) == (broken is crash)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("start", {"/enforce/retention": {"tools": ["read"]}}),
        ("keep_tools", {"/enforce/retention": {"tools": ["read"]}}),
        ("keep_tool_results", {"/enforce/retention": {"tool_results": 2}}),
        ("overflow", {"/enforce": {"routes": []}, "/models/0/ledger/occupancy": 990_000}),
        ("overflow", {"/enforce": {"routes": []}, "/models/0/ledger/occupancy": 1_200_000}),
        ("max_usd", {"/enforce/bounds/usd": "0.01"}),
        ("compaction", {"/enforce/edits/0/compaction/trigger_tokens": 2_000_000}),
    ],
)
def test_a_policy_that_cannot_be_kept_fails(drilled, name, changes):
    assert (result := drilled(name, changed(changes, REDUCING))).outcome == "failed"
    assert "could not run" not in result.observed


def test_what_is_not_enforced_never_holds(drilled):
    assert drilled("max_subtasks", changed({"/enforce/bounds/subtasks": 3}, REDUCING)).outcome == "not_applicable"


def test_drills_repeat_exactly_with_no_socket_and_no_log(monkeypatch, caplog):
    monkeypatch.setattr(socket, "socket", crash)
    results = ctxpolicy.drill(STORED)
    assert results == ctxpolicy.drill(POLICY)
    assert ({each.outcome for each in results}, caplog.records) == ({"held"}, [])


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/enforce/bounds/turns", ("guard", "max_turns")),
        ("/enforce/routes/0/markers/1", ("guard", "markers:all")),
        ("/enforce/edits/0/tool_results/keep", ("api", "clear_tool_results")),
        ("/enforce/edits/0/compaction/block", ("validator", None)),
        ("/models/0/ledger/reserve", ("validator", None)),
        ("/models/0/bounds/subtasks", None),
        ("/enforce/retention/tools", None),
    ],
)
def test_what_enforces_a_setting(path, expected):
    assert enforcement_of(POLICY, path) == expected


def test_a_scenario_reports_what_happened(facts):
    # The bound is 14,400 seconds, and the fourth turn comes after 15,000.
    result = run_scenario(POLICY, facts, {"turns": 9, "pause_seconds": 5000, "refusal_at": 2})
    assert (result.answered, result.stopped_at, result.blocked_by, result.refusals) == (3, 4, ["bound_passed"], 1)
    # Five results pass the trigger of 100,000 tokens, and the newest three are kept.
    assert run_scenario(POLICY, facts, {"turns": 6, "tool_result_tokens": 25_000}).cleared_results == 2
    assert run_scenario(POLICY, facts, {"turns": 2, "failed_compaction_at": 2}).failed_summaries == 1
    assert run_scenario(KEEPING, facts, {"tool_name": "read", "cut_result_at": 4}).blocked_by == ["retention_broken"]


@pytest.mark.parametrize("scenario", [[], {"turn": 1}, {"turns": True}, {"refusal_at": 6}, {"model": "x"}])
def test_a_bad_scenario_is_refused(facts, scenario):
    with pytest.raises(ctxpolicy.CannotRun, match="scenario: "):
        run_scenario(POLICY, facts, scenario)


def test_the_exit_status(tmp_path, capsys):
    from ctxpolicy.cli import main

    (path := tmp_path / "policy.json").write_text(json.dumps(changed({"/enforce/bounds/usd": "0.01"}, REDUCING)))
    assert main(["drill", str(path), "--format", "json"]) == 1
    assert json.loads(capsys.readouterr().out)["failed"] >= 1
    assert [main(["drill", str(STORED), "--scenario", each]) for each in ("{}", "{")] == [0, 2]


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("expiry", {"/enforce/routes/0": {"name": "all", "model": "claude-sonnet-5-5", "markers": ["none"]}}),
        ("keep_recent_messages", {"/enforce/retention": {"recent_messages": 1}}),
        ("prewarm:all", {"/enforce/routes/0/markers": ["message_block 0"]}),
    ],
)
def test_an_unusual_but_sound_setting_holds(drilled, name, changes):
    assert (result := drilled(name, changed(changes, KEEPING))).outcome == "held", result
