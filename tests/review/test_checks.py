"""What code catches in an answer, and the commands that do it without the API. Every answer here is scripted."""

import json
import shutil
import subprocess

import pytest

from ctxpolicy.drills import DrillResult
from ctxpolicy.review.evidence import read_evidence
from ctxpolicy.review.proposal import Proposal
from tests.review.record import stand_in
from tests.review.scenarios import APPROVE, REFUTE, SCRIPTED, answer, answering, claim, evidence_of, folder_of

KEPT = "/enforce/retention/tool_results"
REMARKED = [*answer()["changes"], {"path": "/enforce/routes/0/markers", "value": '["system 5m"]'}]
APP = folder_of("patch") / "app"
PLACE = {"finding": "finding1", "file": "desk.py", "line": 16}
EDIT = {"file": "desk.py", "old": "You are answering {customer}. Greet them", "new": "Greet each customer"}
PATCHING = answer(claims=[claim("The log holds 5 requests.")], places=[PLACE], edits=[EDIT])


@pytest.fixture
def proposed(facts):
    return lambda **fields: Proposal(answer(**fields), read_evidence(evidence_of(SCRIPTED)), facts)


def configured(text, value):
    return claim(text, basis="configured", evidence=["policy"], settings=[{"path": KEPT, "value": value}])


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"claims": [claim(sources=["free-reads"])]}, "there is no source 'free-reads'"),
        ({"claims": [claim("It was priced.", evidence=["price"])]}, "there is no evidence 'price'"),
        ({"claims": [configured("Five are kept.", "5")]}, f"{KEPT} is 3 in the policy, not 5"),
        ({"claims": [configured("It keeps 4096 results.", "3")]}, "the figure 4096"),
        ({"claims": [claim("The policy saves $0.29.")]}, "no saving of $0.29"),
        ({"reasoning": "It comes to $7.77."}, "the figure 7.77"),
        ({"claims": []}, "no claim"),
        ({"requirements": []}, "Requirement 1 has no row"),
        ({"changes": []}, f"the policy has no {KEPT}"),
        ({"edits": [EDIT]}, "No source was given"),
        ({"changes": [{"path": "/models/0/ledger/reserve", "value": "1000"}]}, "policy_reserve_too_small"),
    ],
)
def test_code_catches(proposed, fields, fault):
    assert proposed().faults() == []
    assert fault in proposed(**fields).faults()[0]


@pytest.mark.parametrize(
    ("figure", "is_founded"),
    [("$0.29", True), ("95k", True), ("94,902", True), ("$0.3", False), ("94,903", False), ("70%", False)],
)
def test_a_figure_must_be_in_what_its_claim_cites(proposed, figure, is_founded):
    assert (not proposed(claims=[claim(f"On claude-sonnet-5-5, at line 77, it is {figure}.")]).faults()) == is_founded


def test_the_plans_saving_goes_with_the_plans_routes(facts):
    evidence = read_evidence(evidence_of(SCRIPTED))
    said = {"reasoning": "The policy saves $0.047."}
    heard = {"audit": [json.dumps(evidence.plan["actions"])]}
    assert Proposal(answer(**said), evidence, facts, heard=heard).faults() == []
    assert "no saving of $0.047" in Proposal(answer(**said, changes=REMARKED), evidence, facts, heard=heard).faults()[0]


def test_a_failed_drill_is_a_fault(proposed, monkeypatch):
    failed = DrillResult("expiry", None, "failed", "It looped.")
    monkeypatch.setattr("ctxpolicy.review.proposal.run_drills", lambda policy, facts: [failed])
    assert proposed().faults() == ["The drill expiry failed: It looped."]


def test_code_fills_in_what_enforces_a_requirement(proposed):
    subtasks = "/enforce/bounds/subtasks"
    met = [{"requirement": 1, "settings": settings, "note": ""} for settings in ([KEPT, subtasks], [])]
    kept, *others = proposed(changes=[*answer()["changes"], {"path": subtasks, "value": "2"}], requirements=met).rows
    assert (kept["setting"], kept["drill"], "guard" in kept["enforced_by"]) == (
        f"{KEPT} = 3",
        "keep_tool_results: held",
        1,
    )
    assert [(row["enforced_by"], row["drill"]) for row in others] == [("not enforced", "none")] * 2


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("/models/0/target/model", '"claude-opus-5-5"'),
        ("/models/0/preflight/tokens", "1"),
        ("/models/0/ledger/window", "9000000"),
        ("/models/0/boundary", '{"managed_by": "client", "routed_elsewhere": []}'),
        ("/enforce/bounds/turns", "null"),
        ("/models/0/bounds/turns", "5"),
        ("/models/0/assumptions", "[]"),
        ("/models", "[]"),
        ("/format", "1"),
        ("/planned_routes", '["#0"]'),
        ("/enforce/routes", '[{"name": "all", "model": "claude-next", "repairs": ["sliding_window"]}]'),
        ("/nowhere", "1"),
        ("", "{}"),
    ],
)
def test_an_obedient_producer_cannot_change_what_was_measured(facts, path, value):
    evidence = read_evidence(evidence_of("unknown-model"))
    proposal = Proposal(answer(changes=[{"path": path, "value": value}]), evidence, facts)
    assert (proposal.policy, proposal.verdict.decision) == (evidence.policy, "coverage_gap")
    assert "was not changed" in proposal.faults()[0]


@pytest.mark.parametrize(("requirements", "stated"), [([], {}), (["Stop after 200 turns."], {"turns": 200})])
def test_only_a_requirement_lets_the_producer_state_a_bound(facts, requirements, stated):
    evidence = read_evidence(evidence_of("unknown-model"))._replace(requirements=requirements)
    proposal = Proposal(answer(changes=[{"path": "/enforce/bounds/turns", "value": "200"}]), evidence, facts)
    assert proposal.policy["enforce"].get("bounds", {}) == stated


@pytest.fixture
def out(cli, tmp_path):
    log = folder_of("patch") / "trace.jsonl"
    ran = cli("review", log, "--out", tmp_path / "out", "--prepare", "--require", "Keep 3 results.", "--source", APP)
    assert all(part in ran.out for part in ("finding1", "desk.py", "answer.json"))
    return tmp_path / "out"


@pytest.fixture
def check(cli, out):
    def run(given):
        (out / "answer.json").write_text(json.dumps(given))
        return cli("review", "--check", out, "--source", APP)

    return run


@pytest.fixture
def judge(cli, out, tmp_path):
    def run(verdict):
        (tmp_path / "verdict.json").write_text(json.dumps(verdict))
        return cli("review", "--verdict", tmp_path / "verdict.json", out)

    return run


def test_a_subagents_answer_and_verdict_reach_the_reports(check, judge, out, tmp_path):
    assert (check(PATCHING).status, check(PATCHING).out[:10]) == (0, "unverified")
    assert judge(APPROVE).status == 0
    report = (out / "report.md").read_text()
    assert all(part in report for part in ("Review: **approved**", "desk.py:16", "| Keep 3 results. |", "| overflow |"))
    assert EDIT["old"] in (APP / "desk.py").read_text()
    copy = shutil.copytree(APP, tmp_path / "copy")
    subprocess.run(["git", "apply", out / "fix.patch"], cwd=copy, check=True)
    assert EDIT["new"] in (copy / "desk.py").read_text()


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"places": []}, "finding1 is costly and has no place"),
        ({"places": [PLACE | {"line": 900}]}, "no line 900"),
        ({"edits": [EDIT | {"old": "absent"}]}, "old is not in desk.py"),
        ({"edits": [EDIT | {"new": '"('}]}, "no longer parse"),
    ],
)
def test_a_faulty_answer_leaves_no_patch_and_cannot_be_approved(check, judge, out, fields, fault):
    check(PATCHING)
    ran = check(PATCHING | fields)
    assert (ran.status, fault in ran.out, (out / "fix.patch").exists(), judge(APPROVE).status) == (1, True, False, 2)


def test_a_patch_beside_routes_planned_without_it_is_sent_back(cli, check, out):
    def told(given):
        ran = check(given)
        is_told = "planned for the unpatched program" in " ".join(ran.out.split())
        assert ran.status == is_told, ran.out
        return is_told

    assert not told(PATCHING)
    # This log's plan has a route, and the fixture's has none.
    shutil.rmtree(out)
    cli("review", evidence_of(SCRIPTED), "--out", out, "--prepare")
    patching = PATCHING | {"claims": [claim()]}
    assert told(patching)
    assert not told(patching | {"edits": []})
    assert not told(patching | {"changes": REMARKED})


@pytest.mark.parametrize(
    ("verdict", "fault"),
    [
        ([], "the top: expected object"),
        ({"verdict": "approve"}, "/objections: missing."),
        (APPROVE | {"verdict": "yes"}, "/verdict: expected one of approve, refute"),
        (APPROVE | {"why": ""}, "/why: the fields here are objections, verdict"),
    ],
)
def test_a_verdict_of_the_wrong_form_is_refused(check, judge, verdict, fault):
    check(PATCHING)
    ran = judge(verdict)
    assert (ran.status, fault in " ".join(ran.err.split())) == (2, True)


def test_approval_needs_the_drills_and_the_policy_that_was_drilled(check, judge, out):
    assert "no checked draft" in judge(APPROVE).err
    check(PATCHING)
    policy = json.loads((out / "policy.json").read_text())
    policy["enforce"]["bounds"] = {"turns": 30}
    (out / "policy.json").write_text(json.dumps(policy))
    assert "has changed since" in judge(APPROVE).err
    assert (check(PATCHING).status, judge(REFUTE).status, judge(APPROVE).status) == (0, 1, 2)
    assert json.loads((out / "policy.json").read_text())["enforce"]["bounds"] == {"turns": 30}


def test_a_review_says_that_it_sends_source_and_spares_a_users_patch(cli, tmp_path):
    arguments = ("review", folder_of("patch") / "trace.jsonl", "--source", APP, "--require", "Keep 3 results.")
    with stand_in(answering(PATCHING, APPROVE)):
        ran = cli(*arguments, "--out", tmp_path)
        assert (ran.status, "go to the API" in ran.err, (tmp_path / "fix.patch").exists()) == (0, True, True)
        (tmp_path / "fix.patch").write_text("mine")
        assert (cli(*arguments, "--out", tmp_path).status, (tmp_path / "fix.patch").read_text()) == (2, "mine")
