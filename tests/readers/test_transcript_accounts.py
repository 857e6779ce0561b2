"""What a transcript says besides its replies: subagents' progress, errors, compactions and the client's own total."""

import subprocess
import sys
from pathlib import Path

import pytest

from ctxpolicy.analysis.audit.auditor import audit
from ctxpolicy.facts import load_facts
from ctxpolicy.readers import Log
from ctxpolicy.readers.filters import Filters
from tests.log_lines import MODEL, NOON, iso, write_log
from tests.readers.client_logs import SESSION, SESSION_USD, audited, batch, boundary, call_event, transcripts, turns


def own_total_notices(result):
    return [notice for notice in result.notices if "own total" in notice]


def cost_state(usd, output=600):
    totals = {"cacheReadInputTokens": 52_000, "cacheCreationInputTokens": 40_000, "outputTokens": output}
    return {"type": "cost-state", "sessionId": "s", "totalCostUSD": usd, "modelUsage": {MODEL: totals}}


@pytest.mark.parametrize("has_own_file", [False, True])
def test_a_subagent_in_progress_lines_counts_once(tmp_path, has_own_file):
    progress = [
        {"type": "progress", "sessionId": "s", "uuid": f"p{at}", "timestamp": line["timestamp"]}
        | {
            "data": {
                "type": "agent_progress",
                "agentId": "a1",
                "message": {key: line[key] for key in ("type", "message")},
            }
        }
        for at, line in enumerate(turns(SESSION[1:3]))
    ]
    main = transcripts(tmp_path, *progress, progress[-1])
    if not has_own_file:
        (tmp_path / "s" / "subagents" / "agent-a1.jsonl").unlink()
    assert [call.conversation for call in Log(main) if call.by_subagent] == ["s/a1", "s/a1"]
    assert float(audited(main).spend.usd) == pytest.approx(SESSION_USD)


def synthetic(error, text):
    message = {"id": "e", "model": "<synthetic>", "content": [{"type": "text", "text": text}]}
    return {"type": "assistant", "isApiErrorMessage": True, "error": error, "message": message}


def retry(error):
    return {"type": "system", "subtype": "api_error", "error": error}


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        (retry({}), "request_failed", "does not say why"),
        (retry({"cause": {"code": "ECONNRESET"}}), "connection_failed", "(connection_error)"),
        (retry({"status": 529}), "api_overloaded", "(status-529)"),
        (synthetic("unknown", "Request timed out"), "request_timed_out", "(timeout)"),
        (synthetic("billing_error", "Credit balance is too low"), "billing_failed", "(billing_error)"),
        (synthetic("rate_limit", "You've hit your weekly limit, resets Monday"), "plan_limit_reached", "is spent"),
        (synthetic("rate_limit", "API Error: Rate limit reached"), "request_rate_limited", "429"),
        (synthetic("rate_limit", "API Error: 429 Quota exceeded per minute"), "request_rate_limited", "429"),
    ],
)
def test_an_error_says_what_happened(tmp_path, line, code, words):
    place = {"sessionId": "s", "uuid": "e", "timestamp": iso(9)}
    (group,) = audited(write_log(tmp_path, "s.jsonl", [*turns(SESSION[:1]), line | place])).findings
    assert group.code == code
    assert words in group.message


@pytest.mark.parametrize(
    ("trigger", "reported", "is_early"), [("auto", 160_000, True), ("manual", 160_000, False), ("auto", 81_000, False)]
)
def test_a_compaction_on_summed_usage_is_found(tmp_path, trigger, reported, is_early):
    before, after = turns(SESSION[:1]), turns(SESSION[5:])
    passes = [{"type": kind, "input_tokens": 80_000} for kind in ("message", "advisor_message", "message")]
    before[-1]["message"]["usage"] = {"input_tokens": 160_000, "output_tokens": 0, "iterations": passes}
    after[0]["parentUuid"] = "boundary"
    lines = [*before, boundary(before[-1], trigger=trigger, preTokens=reported), *after]
    findings = audited(write_log(tmp_path, "s.jsonl", lines)).findings
    said = [group.message for group in findings if group.code == "compaction_early"]
    assert said == ["Claude Code compacted at a reported 160,000 tokens, 2.0 times the real 80,000."] * is_early


@pytest.mark.parametrize(
    ("stated", "words"),
    [
        (cost_state(SESSION_USD), None),
        (cost_state(SESSION_USD + 0.015, 1600), "$0.1896, against $0.1746 here. It counted 1,000 tokens more"),
        (cost_state(SESSION_USD - 0.0015, 500), "$0.1731, against $0.1746 here. It counted 100 tokens fewer"),
        (cost_state(0.5), "The tokens agree"),
    ],
)
def test_a_difference_from_the_clients_total_is_explained(tmp_path, stated, words):
    main = transcripts(tmp_path, stated)
    assert [words in notice for notice in own_total_notices(audited(main))] == ([True] if words else [])
    assert not own_total_notices(audit(Log(main, Filters(since=NOON + 15)), load_facts()))


def test_events_and_streams_state_totals_too(tmp_path):
    events = write_log(tmp_path, "events.jsonl", [batch(call_event(SESSION[0], cost_usd=0.2))])
    totals = {MODEL: {"cacheCreationInputTokens": 20_000, "outputTokens": 100}}
    result = {"type": "result", "total_cost_usd": 0.2, "usage": SESSION[0].usage, "modelUsage": totals}
    printed = [line | {"session_id": "s"} for line in ({"type": "assistant", "message": SESSION[0].response}, result)]
    for log in (events, write_log(tmp_path, "stream.jsonl", printed)):
        (notice,) = own_total_notices(audited(log))
        assert "$0.2000, against $0.0765 here. The tokens agree" in notice


def test_a_transcript_is_audited_with_the_standard_library_alone(tmp_path):
    scripts = Path(__file__).parents[2] / "scripts"
    command = [sys.executable, "-S", "-m", "ctxpolicy", "audit", str(transcripts(tmp_path))]
    done = subprocess.run(command, cwd=scripts, env={}, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout[:13]) == (0, "$0.1746 spent"), done.stderr
