"""What releases 0.1.0 and 0.2.0 wrote still opens, whole."""

import json
import shutil
from pathlib import Path

import pytest

from ctxpolicy import Guard, RequestBlocked
from ctxpolicy.policy.migration import migrated
from ctxpolicy.policy.stated import is_stated, stated_bounds
from ctxpolicy.review.evidence import read_evidence
from tests.review.record import stand_in
from tests.standin import Clock, Reply, StandIn
from tests.traffic import body, chat

STORED = Path(__file__).with_name("stored")


def written(folder):
    return json.loads((folder / "policy.json").read_text())


@pytest.fixture
def policy():
    """Drafted with `--max-seconds 7200` from the stored trace, whose requests have a compaction edit of their own."""
    return json.loads((STORED / "drafted-policy-v1.json").read_text())


def test_the_trace_gives_the_usage_on_its_lines(cli):
    result = cli("audit", STORED / "trace-v1.jsonl", "--format", "json").json
    totals = [
        result["totals"][name] for name in ("requests", "input_tokens", "cache_read_tokens", "cache_write_tokens")
    ]
    assert totals == [3, 6, 2398, 2398 + 374 + 3147]
    assert (next(iter(result["causes"])), result["reading"]["problem_count"]) == ("ttl_expired", 0)


def test_the_trace_can_be_drafted_from_under_requirements(cli, tmp_path):
    ran = cli("audit", STORED / "trace-v1.jsonl", "--out", tmp_path, "--zdr", "--date", "2027-01-01")
    assert "Policy approved" in ran.out


def test_the_policy_is_approved(cli):
    assert cli("validate", STORED / "drafted-policy-v1.json", "--date", "2027-01-01").status == 0


def test_the_guard_enforces_only_what_the_policy_stated(policy, facts):
    clock = Clock()
    with StandIn(facts=facts, clock=clock) as api, Guard(policy, clock=clock) as guard:
        client = api.client(middleware=[guard])
        client.messages.create(**body(chat(1)))
        assert "context_management" not in api.received[0].body
        clock.advance(7201)
        with pytest.raises(RequestBlocked, match="/bounds/seconds"):
            client.messages.create(**body(chat(2)))


@pytest.mark.parametrize(
    ("name", "reason", "bound", "is_edited"),
    [
        ("turns", "A default", 200, False),
        ("turns", "A default", 500, True),
        ("usd", "A default", "25", False),
        ("usd", "A default", "24.5", True),
        ("turns", "Twice the most in the log", 440, False),
        ("turns", "Twice the most in the log", 441, True),
        ("turns", "Twice the most in the log", 200, True),
        ("usd", "Twice the most in the log", "27", False),
        ("usd", "Twice the most in the log", "27.5", True),
        ("turns", "Our guess", 7, False),
    ],
)
def test_a_bound_is_stated_if_no_draft_could_have_written_it(policy, name, reason, bound, is_edited):
    policy["bounds"][name] = bound
    policy["assumptions"] = [{"path": f"/bounds/{name}", "reason": f"{reason}; state it with an option."}]
    assert (name in stated_bounds(policy)) == is_edited


def test_other_edits_are_told_from_what_was_drafted(policy):
    paths = ("/overflow", "/ledger/safety_margin", "/retention", "/compaction", "/caching")
    assert not any(is_stated(policy, path) for path in paths)
    policy["overflow"]["before_sending"], policy["ledger"]["safety_margin"] = "compact", 500
    policy["retention"]["tool_results"] = 2
    next(each for each in policy["assumptions"] if each["path"] == "/compaction")["reason"] = (
        "Planned; the client must."
    )
    assert [is_stated(policy, path) for path in paths] == [True, True, True, True, False]


def test_a_new_draft_keeps_the_policys_choices(cli, tmp_path):
    shutil.copy(STORED / "drafted-policy-v1.json", tmp_path / "policy.json")
    cli("audit", STORED / "trace-v1.jsonl", "--out", tmp_path)
    assert written(tmp_path)["enforce"]["bounds"] == {"seconds": 7200}


def test_the_evidence_opens_and_gives_a_report_with_each_figure_once(cli, tmp_path):
    stored = json.loads((STORED / "evidence-v1.json").read_text())
    stored["policy"] = migrated(stored["policy"])
    assert {"evidence_format": 1, **read_evidence(STORED / "evidence-v1.json")._asdict()} == stored | {"lookups": None}
    with stand_in([Reply([], "refusal")]):
        cli("review", STORED / "evidence-v1.json", "--out", tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert json.loads((tmp_path / "policy.json").read_text()) == stored["policy"]
    assert f"{stored['items']['window']['turns_to_overflow']:,} more turns" in report
    assert "the plan (chosen)" not in report


@pytest.mark.parametrize("was_planned", [False, True])
def test_edits_that_a_draft_copied_from_the_log_are_not_stated(policy, was_planned):
    policy["compaction"] = None
    if was_planned:
        reason = "The largest prompt in a replay with the planned reduction; without it the log reached 900,000."
        policy["assumptions"].append({"path": "/preflight/tokens", "reason": reason})
    paths = ("/editing/tool_results", "/editing/thinking_turns_kept", "/diagnostics")
    assert [is_stated(policy, path) for path in paths] == [was_planned, False, False]


# Drafted with `--max-turns 8 --keep-results 2 --safety-margin 9000` from six turns seven minutes apart on Sonnet 5.5,
# and one on Haiku 4.5.
POLICY_2, TRACE_2 = STORED / "policy-0.2.0.json", STORED / "trace-0.2.0.jsonl"
STATED_2 = {"bounds": {"turns": 8}, "retention": {"tool_results": 2}, "safety_margin": 9000}


def test_the_caching_of_0_2_becomes_one_route_and_its_options_are_enforced():
    route = {
        "name": "all",
        "model": "claude-sonnet-5-5",
        "markers": ["automatic 5m"],
        "keep_alive": {"interval_seconds": 290, "max_usd": "0.01", "rules": [{"max_count": 1}]},
    }
    assert migrated(json.loads(POLICY_2.read_text()))["enforce"] == {"routes": [route], **STATED_2}


def test_the_policy_of_0_2_is_approved_and_guards(cli, facts):
    assert cli("validate", POLICY_2, "--date", "2027-01-01").status == 0
    clock = Clock()
    with StandIn(facts=facts, clock=clock) as api, Guard(POLICY_2, clock=clock) as guard:
        client = api.client(middleware=[guard])
        for turn in range(1, 9):
            client.messages.create(**body(chat(turn), cache_control=...))
        assert api.received[0].body["cache_control"] == {"type": "ephemeral"}
        with pytest.raises(RequestBlocked, match="/bounds/turns"):
            client.messages.create(**body(chat(9), cache_control=...))


@pytest.mark.parametrize("is_in_folder", [False, True])
def test_a_new_draft_from_0_2_keeps_what_was_stated_and_covers_both_models(cli, tmp_path, is_in_folder):
    if is_in_folder:
        shutil.copy(POLICY_2, tmp_path / "policy.json")
    options = () if is_in_folder else ("--policy", POLICY_2)
    assert "Policy approved" in cli("audit", TRACE_2, "--out", tmp_path, "--date", "2027-01-01", *options).out
    policy = written(tmp_path)
    assert {name: policy["enforce"][name] for name in policy["enforce"] if name != "routes"} == STATED_2
    assert [each["id"] for each in policy["models"]] == ["claude-sonnet-5-5", "claude-haiku-4-5"]


def test_a_review_of_0_2_can_be_run_again_in_its_own_folder(cli, tmp_path):
    for name in ("policy", "evidence", "review"):
        shutil.copy(STORED / f"{name}-0.2.0.json", tmp_path / f"{name}.json")
    with stand_in([Reply([], "refusal")]) as api:
        assert cli("review", tmp_path / "evidence.json", "--out", tmp_path).out.startswith("rejected")
    assert written(tmp_path) == migrated(json.loads(POLICY_2.read_text()))
    assert read_evidence(tmp_path / "evidence.json").requirements == ["Stop after 8 turns."]
    assert "automatic 5m" in json.dumps(api.received[0].body)


def test_files_of_the_second_formats_open_whole_and_pass_the_drills(cli, tmp_path):
    evidence = STORED / "evidence-0.3.0.json"
    stored = json.loads(evidence.read_text())
    assert {"evidence_format": 2, **read_evidence(evidence)._asdict()} == stored | {"lookups": None}
    assert cli("review", evidence, "--out", tmp_path, "--prepare").status == 0
    assert [cli(command, STORED / "policy-0.3.0.json").status for command in ("validate", "drill")] == [0, 0]
