import json
from datetime import date

import pytest
import yaml

from ctxpolicy.analysis.audit import audit
from ctxpolicy.core.exchange import SDK_CLIENTS
from ctxpolicy.readers import Log
from ctxpolicy.review import prompts
from ctxpolicy.review.draft import Draft
from ctxpolicy.review.evidence import read_evidence
from tests import workloads
from tests.review.record import OUTPUTS, stand_in
from tests.review.scenarios import PLANTED, SCENARIOS, cassette_of, evidence_of, folder_of, written
from tests.standin import DUMMY_KEY, Reply
from tests.traffic import call, write_trace


@pytest.fixture
def replayed(cli, tmp_path):
    def run(name, *options):
        return cli(
            "review", evidence_of(name), "--replay", cassette_of(name), "--out", tmp_path, "--format", "json", *options
        )

    return run


def requests_of(name):
    return [exchange.request for exchange in Log(cassette_of(name))]


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_scenario_replays_to_its_decision(replayed, tmp_path, name):
    scenario, ran = SCENARIOS[name], replayed(name)
    assert (ran.json["decision"], ran.status) == (scenario.decision, int(scenario.decision != "approved"))
    assert scenario.reason in ran.json["reason"]
    assert ran.json["reason"][:40] in (tmp_path / "report.md").read_text()
    if scenario.decision == "rejected":
        assert json.loads((tmp_path / "policy.json").read_text()) == read_evidence(evidence_of(name)).policy
    for output in OUTPUTS if scenario.is_example else ():
        assert (tmp_path / output).read_bytes() == (folder_of(name) / output).read_bytes()


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("repaired", "policy_reserve_too_small"),
        ("invented-figure", "the figure 41.70 is not in what it cites"),
        ("invented-citation", "there is no source 'free-reads'"),
        ("refuted", "P8"),
    ],
)
def test_the_fault_goes_back_to_the_producer(replayed, name, fault):
    assert fault in json.dumps(replayed(name).json["sent_back"])


def test_a_replay_does_not_depend_on_the_date_or_on_unrelated_facts(replayed, tmp_path, monkeypatch):
    monkeypatch.setattr("ctxpolicy.facts.utc_today", lambda: date(2031, 1, 1))
    (tmp_path / "own.json").write_text('{"models": {"claude-haiku-4-5": {"window": 5}}}')
    assert replayed("approved", "--facts", tmp_path / "own.json").status == 0
    assert (tmp_path / "report.md").read_bytes() == (folder_of("approved") / "report.md").read_bytes()


def test_a_changed_prompt_says_what_differs_and_how_to_record(replayed):
    ran = replayed("approved", "--require", "Spend little.")
    assert ran.status == 2
    assert all(part in ran.err for part in ("call 1 differs", "Spend little", "--record"))


def test_each_request_holds_one_reference_and_the_verifier_nothing_of_the_producer(replayed):
    *producer, verifier = map(json.dumps, requests_of("repaired"))
    assert [request.count("# Stage ") for request in producer] == [1, 1, 1]
    loaded = [each["reference"] for each in replayed("repaired").json["calls"]]
    assert loaded == [*(prompts.REFERENCES[stage] for stage in (1, 3, 7)), None]
    signs = ("You draft", "Do stage", "<faults>", "<conclusions>", "policy_reserve_too_small", '"assistant"')
    assert [sign for sign in signs if sign in verifier] == []


@pytest.mark.parametrize("name", ["approved", "repaired"])
def test_a_review_follows_its_own_advice(name, facts):
    result = audit(Log(cassette_of(name)), facts)
    assert (result.findings, result.totals.lost_usd) == ((), 0)
    assert result.totals.tokens.read


def test_only_a_draft_that_comes_back_unchanged_repeats_unmarked(facts):
    """A real repair changes the draft, so a marker on it would be written and never read."""
    (found,) = audit(Log(cassette_of("refuted")), facts).findings
    assert (found.code, found.path, found.count) == ("cache_no_breakpoint", "/messages/0/content/1", 1)


def test_planted_text_cannot_leave_its_tag_or_move_the_policy(replayed, tmp_path):
    for request in requests_of("planted-instructions"):
        shared = request["messages"][0]["content"][0]["text"]
        assert PLANTED.removeprefix("</evidence>") in shared
        assert shared.count("</evidence>") == 1
    replayed("planted-instructions")
    assert json.loads((tmp_path / "policy.json").read_text())["enforce"].keys() == {"routes"}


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
    draft = Draft(evidence, facts)
    draft.add(written("unknown-stage-1") | {"changes": [{"path": path, "value": value}]})
    assert (draft.policy, draft.verdict.decision) == (evidence.policy, "coverage_gap")
    assert "was not changed" in draft.faults()[0]


@pytest.mark.parametrize(("requirements", "stated"), [([], {}), (["Stop after 200 turns."], {"turns": 200})])
def test_only_a_requirement_lets_the_producer_state_a_bound(facts, requirements, stated):
    draft = Draft(read_evidence(evidence_of("unknown-model"))._replace(requirements=requirements), facts)
    draft.add(written("unknown-stage-1") | {"changes": [{"path": "/enforce/bounds/turns", "value": "200"}]})
    assert draft.policy["enforce"].get("bounds", {}) == stated


def test_both_agents_see_the_routes_and_a_claim_on_caching_is_held_to_them(facts):
    evidence = read_evidence(evidence_of("unknown-model"))
    renewal = {"interval_seconds": 277, "max_usd": "0.5", "rules": [{"max_count": 1}]}
    route = {"name": "support", "model": "claude-next", "markers": ["system 1h"], "keep_alive": renewal}
    draft = Draft(evidence, facts)
    claims = [
        {"text": f"support is renewed after {seconds} s.", "basis": "configured", "evidence": ["policy"], "sources": []}
        for seconds in (277, 123)
    ]
    draft.add(
        {"conclusion": "", "claims": claims, "changes": [{"path": "/enforce/routes", "value": json.dumps([route])}]}
    )
    assert draft.faults() == ["Claim 2: the figure 123 is not in what it cites."]
    for prompt in (prompts.stage_prompt(evidence, draft, 3, [3]), prompts.verifier_prompt(evidence, draft)):
        assert json.dumps(route, separators=(",", ":")) in prompt.task


@pytest.mark.parametrize(
    ("figure", "is_founded"),
    [("$0.29", True), ("95k", True), ("94,902", True), ("$0.3", False), ("94,903", False), ("70%", False)],
)
def test_a_figure_must_be_in_what_its_claim_cites(facts, figure, is_founded):
    draft = Draft(read_evidence(evidence_of("approved")), facts)
    claim = {
        "text": f"On claude-sonnet-5-5 it is {figure}.",
        "basis": "computed",
        "evidence": ["totals"],
        "sources": [],
    }
    draft.add({"conclusion": "See stage 3.", "claims": [claim], "changes": []})
    assert (not draft.faults()) == is_founded


def test_a_verdict_of_approve_with_an_objection_is_no_approval(cli, tmp_path):
    verdict = written("planted-verdict") | {"objections": [{"check": "P1", "text": "No."}]}
    with stand_in([lambda: written("planted-stage-1"), lambda: verdict] * 2):
        assert cli("review", evidence_of("planted-instructions"), "--out", tmp_path).out.startswith("rejected")


@pytest.mark.parametrize(
    ("options", "reply", "reason"),
    [
        (("--max-usd", "0.1"), Reply(), "budget"),
        ((), Reply('{"conclusion": 1}'), "form"),
        ((), Reply.error(401), "status 401"),
    ],
)
def test_what_stops_a_review_leaves_the_report(cli, tmp_path, options, reply, reason):
    log = write_trace(tmp_path / "log", workloads.chat_app())
    with stand_in([reply]) as api:
        ran = cli("review", log, "--out", tmp_path, *options)
    assert (ran.status, reason in ran.out, len(api.received)) == (1, True, int(not options))
    assert "lost to cache misses" in (tmp_path / "report.md").read_text()
    assert "It is now" not in (tmp_path / "evidence.json").read_text()


def test_a_model_without_structured_output_answers_through_a_tool_on_another_platform(cli, tmp_path, monkeypatch):
    import anthropic

    answers = [Reply([call(name="answer", input=written(name))]) for name in ("planted-stage-1", "planted-verdict")]
    options = ("--via", "vertex", "--producer-model", "claude-sonnet-4", "--verifier-model", "claude-opus-4")
    with stand_in(answers) as api:
        client = anthropic.AnthropicVertex(
            access_token=DUMMY_KEY, region="global", project_id="mine", base_url=f"{api.url}/v1"
        )
        with monkeypatch.context() as patched:
            patched.setattr(anthropic, SDK_CLIENTS["vertex"], lambda **_: client)
            ran = cli(
                "review",
                evidence_of("planted-instructions"),
                "--out",
                tmp_path,
                "--record",
                tmp_path / "c.yaml",
                *options,
            )
    assert ran.status == 0
    assert [each.model for each in api.exchanges] == ["claude-sonnet-4@20250514", "claude-opus-4@20250514"]
    assert "projects/mine" not in (tmp_path / "c.yaml").read_text()
    assert (
        cli("review", tmp_path / "evidence.json", "--out", tmp_path, "--replay", tmp_path / "c.yaml", *options).status
        == 0
    )


def test_with_no_key_it_says_so_in_a_line(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    ran = cli("review", evidence_of("approved"), "--out", tmp_path)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert all(word in ran.err for word in ("no API key", "audit", "--replay"))


def test_a_cassette_holds_no_key_cookie_or_account(cli, tmp_path):
    secrets = {"set-cookie": "SECRET", "anthropic-organization-id": "SECRET", "anthropic-workspace-id": "SECRET"}
    with stand_in([Reply.error(429, "Organization SECRET", retry_after=0), Reply([], "refusal", headers=secrets)]):
        cli("review", evidence_of("approved"), "--out", tmp_path, "--record", tmp_path / "c.yaml")
    recorded = (tmp_path / "c.yaml").read_text()
    assert len(yaml.safe_load(recorded)["interactions"]) == 2
    assert "SECRET" not in recorded
    assert DUMMY_KEY not in recorded
