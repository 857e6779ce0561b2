"""The loop, against the stand-in. Every reply here is scripted."""

import json
import socket
import threading
from dataclasses import replace
from datetime import date

import pytest
import yaml

from ctxpolicy.analysis.audit import audit
from ctxpolicy.core.exchange import SDK_CLIENTS
from ctxpolicy.readers import Log
from ctxpolicy.review import caller, conversation
from ctxpolicy.review.evidence import read_evidence
from tests import workloads
from tests.review.record import stand_in
from tests.review.scenarios import (
    APPROVE,
    PLANTED,
    REFUTE,
    SCRIPTED,
    answer,
    answering,
    calling,
    cassette_of,
    claim,
    evidence_of,
)
from tests.standin import DUMMY_KEY, Reply
from tests.traffic import write_trace

EVIDENCE = evidence_of(SCRIPTED)
INVENTED = answer(claims=[claim("The log cost $41.70.")])


@pytest.fixture
def review(cli, tmp_path):
    """What the command printed, and the requests that it sent."""

    def run(script, *options, start=EVIDENCE):
        with stand_in(script) as api:
            ran = cli("review", start, "--out", tmp_path / "out", "--format", "json", *options)
        return ran.json, [each.body for each in api.received]

    return run


def unmarked(messages):
    return [[{k: v for k, v in block.items() if k != "cache_control"} for block in m["content"]] for m in messages]


def test_the_producer_is_one_growing_cached_conversation(review, tmp_path, facts):
    thought = {"type": "thinking", "thinking": "Look first.", "signature": "c2ln"}
    looking = calling(("reference", {"stage": 3}), ("audit", {"path": "findings"}), ("nothing", {}))
    script = [replace(looking, content=[thought, *looking.content]), *answering(INVENTED, answer(), APPROVE)]
    outcome, (*producer, verifier) = review(script, "--record", tmp_path / "c.yaml")
    assert outcome["decision"] == "approved"
    assert outcome["sent_back"] == [["Claim 1: the figure 41.70 is not in what it cites."]]
    last = unmarked(producer[-1]["messages"])
    assert [unmarked(each["messages"]) for each in producer] == [last[:1], last[:3], last[:5]]
    assert last[1][0] == thought
    assert [result.get("is_error") for result in last[2]] == [None, None, True]
    assert [json.dumps(each).count("# Stage ") for each in producer] == [0, 1, 1]
    assert [sign for sign in ("You finish", "41.70", "Look first", '"assistant"') if sign in json.dumps(verifier)] == []
    assert '"keep_tool_results":"held' in verifier["messages"][0]["content"][0]["text"]
    assert all(call["tokens"]["read"] for call in outcome["calls"][1:3])
    assert audit(Log(tmp_path / "c.yaml"), facts).totals.lost_usd == 0


def test_the_verifier_can_drill_and_send_the_draft_back_once(review, tmp_path):
    bound = {"path": "/enforce/bounds/turns", "value": "7"}
    tight = answer(changes=[*answer()["changes"], bound])
    script = [*answering(tight), calling(("drill", {"turns": 9})), *answering(REFUTE), calling(("answer", answer()))]
    script[2] = calling(("answer", REFUTE), turn=2)
    outcome, requests = review([*script, *answering(APPROVE)])
    assert json.loads(requests[2]["messages"][-1]["content"][0]["content"])["stopped_at"] == 8
    assert "A scripted objection" in json.dumps(requests[3]["messages"][-1])
    assert (outcome["decision"], len(requests[4]["messages"])) == ("approved", 1)
    assert "bounds" not in json.loads((tmp_path / "out" / "policy.json").read_text())["enforce"]
    assert "P8: A scripted objection." in (tmp_path / "out" / "report.md").read_text()


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ([Reply([], "refusal")], "was a refusal"),
        ([Reply("The sys", "max_tokens")], "truncated"),
        ([Reply("The system", cut_after=4, closes_cleanly=True)], "cut off"),
        ([Reply.error(401)], "status 401"),
        (answering(INVENTED, INVENTED, INVENTED), "Faults remain after 2 repairs"),
        (answering(answer(), REFUTE, answer(), REFUTE), "refuted the draft, and again"),
        (answering(*[answer(), REFUTE | {"verdict": "approve"}] * 2), "refuted the draft, and again"),
    ],
)
def test_a_review_that_fails_leaves_the_draft_and_the_reason(review, tmp_path, script, reason):
    outcome, requests = review(script)
    assert (outcome["decision"], reason in outcome["reason"], len(requests)) == ("rejected", True, len(script))
    assert reason in (tmp_path / "out" / "report.md").read_text()
    assert json.loads((tmp_path / "out" / "policy.json").read_text()) == read_evidence(EVIDENCE).policy


def test_turns_are_finite_and_a_wrong_form_is_told(review, monkeypatch):
    monkeypatch.setitem(conversation.MAX_TURNS, "producer", 3)
    outcome, requests = review([Reply("Done."), *answering({"reasoning": 1}, {}, answer())])
    assert ("in 3 turns" in outcome["reason"], len(requests)) == (True, 3)
    assert all(words in json.dumps(requests[-1]["messages"][-1]) for words in ("Wrong form", "last turn"))


def test_a_rate_limit_is_waited_out(review):
    assert review([Reply.error(429, retry_after=0), *answering(answer(), APPROVE)])[0]["decision"] == "approved"


def test_no_call_is_made_that_could_pass_the_budget(review, tmp_path):
    outcome, requests = review([], "--max-usd", "0.1", start=write_trace(tmp_path / "log", workloads.chat_app()))
    assert ("budget" in outcome["reason"], requests) == (True, [])
    assert "lost to cache misses" in (tmp_path / "out" / "report.md").read_text()
    assert "It is now" not in (tmp_path / "out" / "evidence.json").read_text()


@pytest.mark.parametrize("is_recorded", [False, True])
@pytest.mark.parametrize(
    ("opening", "drip"),
    [
        (b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n", b'event: ping\ndata: {"type":"ping"}\n\n'),
        (b"HTTP/1.1 200 OK\r\nx-slow: ", b"a"),
    ],
)
def test_a_server_that_drips_cannot_outlast_the_limit(cli, tmp_path, monkeypatch, opening, drip, is_recorded):
    monkeypatch.setattr(caller, "CALL_SECONDS", 0.5)
    is_over = threading.Event()

    def serve():
        with listener.accept()[0] as connection:
            connection.send(opening)
            while not is_over.wait(0.02):
                try:
                    connection.send(drip)
                except OSError:
                    return

    with socket.create_server(("127.0.0.1", 0)) as listener, stand_in(), monkeypatch.context() as patched:
        threading.Thread(target=serve, daemon=True).start()
        patched.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{listener.getsockname()[1]}")
        ran = cli("review", EVIDENCE, "--out", tmp_path, *["--record", tmp_path / "c.yaml"] * is_recorded)
        is_over.set()
    assert "call passed its limit of 0.5 seconds" in ran.out


def test_a_replay_needs_neither_the_log_nor_the_day(review, cli, tmp_path, monkeypatch):
    log, tape = write_trace(tmp_path / "log", workloads.chat_app()), tmp_path / "c.yaml"
    script = [calling(("price", {"ttl": "1h"})), *answering(answer(changes=[], requirements=[]), APPROVE)]
    outcome, requests = review(script, "--record", tape, start=log)
    assert (outcome["decision"], "paid_usd" in json.dumps(requests[1])) == ("approved", True)
    log.unlink()
    monkeypatch.setattr("ctxpolicy.facts.utc_today", lambda: date(2031, 1, 1))
    assert cli("review", tmp_path / "out" / "evidence.json", "--replay", tape, "--out", tmp_path / "again").status == 0
    assert (tmp_path / "again" / "report.md").read_bytes() == (tmp_path / "out" / "report.md").read_bytes()


def test_a_changed_prompt_says_what_differs_and_how_to_record(cli, tmp_path):
    ran = cli("review", EVIDENCE, "--replay", cassette_of(SCRIPTED), "--out", tmp_path, "--require", "Spend little.")
    assert ran.status == 2
    assert all(part in ran.err for part in ("call 1 differs", "Spend little", "--record"))


def test_planted_text_cannot_leave_its_tag(review):
    plain = answer(changes=[], requirements=[], claims=[claim("The log is short.")])
    _, requests = review(answering(plain, APPROVE), start=evidence_of("planted-instructions"))
    openings = [request["messages"][0]["content"][0]["text"] for request in requests]
    assert [(PLANTED.removeprefix("</evidence>") in each, each.count("</evidence>")) for each in openings] == [
        (1, 1)
    ] * 2


def test_older_models_answer_on_another_platform(cli, tmp_path, monkeypatch):
    import anthropic

    answers = answering(answer(), APPROVE)
    options = (
        "--via",
        "vertex",
        "--producer-model",
        "claude-sonnet-4",
        "--verifier-model",
        "claude-opus-4",
        "--max-usd",
        "9",
    )
    with stand_in(answers) as api:
        client = anthropic.AnthropicVertex(
            access_token=DUMMY_KEY, region="global", project_id="mine", base_url=f"{api.url}/v1"
        )
        with monkeypatch.context() as patched:
            patched.setattr(anthropic, SDK_CLIENTS["vertex"], lambda **_: client)
            ran = cli(
                "review",
                EVIDENCE,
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
    ran = cli("review", EVIDENCE, "--out", tmp_path)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert all(word in ran.err for word in ("no API key", "audit", "--replay"))


def test_a_cassette_holds_no_key_cookie_or_account(cli, tmp_path):
    secrets = {"set-cookie": "SECRET", "anthropic-organization-id": "SECRET", "anthropic-workspace-id": "SECRET"}
    with stand_in([Reply.error(429, "Organization SECRET", retry_after=0), Reply([], "refusal", headers=secrets)]):
        cli("review", EVIDENCE, "--out", tmp_path, "--record", tmp_path / "c.yaml")
    recorded = (tmp_path / "c.yaml").read_text()
    assert len(yaml.safe_load(recorded)["interactions"]) == 2
    assert "SECRET" not in recorded
    assert DUMMY_KEY not in recorded
