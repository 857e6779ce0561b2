"""Claude Code's raw-body log and telemetry, alone and beside its transcripts."""

import json
from itertools import combinations

import pytest

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.readers import Log
from tests.log_lines import issued, write_log
from tests.readers.client_logs import (
    EXPLORE,
    SESSION,
    SESSION_USD,
    Call,
    audited,
    batch,
    call_event,
    event,
    raw_folder,
    transcripts,
)

KINDS = ("raw", "events", "transcripts")


@pytest.mark.parametrize("kinds", [kinds for size in (1, 2, 3) for kinds in combinations(KINDS, size)], ids="+".join)
def test_the_three_logs_agree_alone_and_together(tmp_path, kinds):
    if "raw" in kinds:
        raw_folder(tmp_path / "raw")
    if "events" in kinds:
        write_log(tmp_path, "events.jsonl", [batch(call_event(call)) for call in SESSION])
    if "transcripts" in kinds:
        transcripts(tmp_path)
    write_log(tmp_path, "hooks.jsonl", [{"session_id": "s", "hook_event_name": "SessionStart", "model": "m"}])
    result, calls = audited(tmp_path), list(Log(tmp_path))
    assert (result.spend.requests, result.conversation_count, result.reading.problems) == (6, 2, [])
    assert float(result.spend.usd) == pytest.approx(SESSION_USD)
    assert [call.compacted for call in calls] == [False] * 5 + [True]
    assert calls[1].conversation == ("s/a1" if "transcripts" in kinds else "s/Explore-1")
    assert {call.user for call in calls} == {"dev@example.com" if "events" in kinds else None}
    assert not [notice for notice in result.notices if "own total" in notice]


def test_naming_the_index_reads_its_bodies(tmp_path):
    first, *rest = Log(raw_folder(tmp_path / "raw"))
    assert (len(rest), first.betas, first.request["messages"]) == (
        5,
        ("claude-code-20250219",),
        SESSION[0].request["messages"],
    )
    assert "betas" not in first.request


def test_a_side_call_stays_out_of_the_main_thread(tmp_path):
    calls = (SESSION[0], Call(5, "generate_session_title", ("Name this.",), 0, 0), SESSION[3])
    events = write_log(tmp_path, "events.jsonl", [batch(*map(call_event, calls))])
    for log in (raw_folder(tmp_path / "raw", calls), events):
        assert [call.conversation for call in Log(log)] == ["s", "s/generate_session_title-1", "s"]
        assert not any(loss.usd for loss in audited(log).causes.values())


def test_parallel_subagents_of_one_type_are_told_apart(tmp_path):
    other = Call(11, EXPLORE, ("Find the hoe.",), 0, 9000)
    calls = (SESSION[1], other, SESSION[2], Call(21, EXPLORE, (*other.words, "Where?", "Outside."), 9000, 500))
    events = write_log(tmp_path, "events.jsonl", [batch(*map(call_event, calls))])
    for log in (raw_folder(tmp_path / "raw", calls), events):
        assert [call.conversation for call in Log(log)] == ["s/Explore-1", "s/Explore-2"] * 2


def test_missing_and_unjoined_files_are_said(tmp_path):
    folder = raw_folder(tmp_path / "raw").parent
    (folder / "10.request.json").rename(folder / "cancelled.request.json")
    log = Log(folder)
    assert [call.request is None for call in log] == [False, True, False, False, False, False]
    assert [problem[1:] for problem in log.problems] == [
        (2, "its `request_file` 10.request.json is not in this folder")
    ]
    assert log.skipped == {"body files that no index or event joins to an answered call": 1}


@pytest.mark.parametrize("name", ["../outside.json", "{folder}/outside.json", "link.json"])
def test_an_index_opens_nothing_outside_its_folder(tmp_path, name):
    index = raw_folder(tmp_path / "raw", SESSION[:1])
    (tmp_path / "outside.json").write_text(json.dumps(SESSION[0].request))
    (index.parent / "link.json").symlink_to(tmp_path / "outside.json")
    index.write_text(index.read_text().replace("0.request.json", name.format(folder=tmp_path)))
    log = Log(index)
    assert ([call.request for call in log], log.problem_count) == ([None], 1)


def test_events_give_labels_and_say_what_they_lack(tmp_path):
    events = [call_event(SESSION[1], cache_ttl="1h"), call_event(SESSION[2], cache_ttl="")]
    log = Log(write_log(tmp_path, "events.jsonl", [batch(*events), batch(*events)]))
    first, second = log
    assert (first.user, first.project, first.agent, first.client) == (
        "dev@example.com",
        "garden",
        "Explore",
        "claude-code",
    )
    assert (first.usage.tokens.write_1h, first.coverage.unseen) == (8000, Unseen.PROMPT)
    assert second.coverage.unseen == Unseen.PROMPT | Unseen.LIFETIMES
    assert log.skipped == {"repeats of calls already read": 2}


@pytest.mark.parametrize(
    ("body", "is_read"),
    [
        ({"body": json.dumps(SESSION[0].request)}, True),
        ({"body": json.dumps(SESSION[0].request)[:30], "body_truncated": "true"}, False),
        ({"body_ref": "C:\\logs\\bodies\\a.request.json", "request_body_id": "a"}, True),
        ({"body_ref": "/logs/../outside.request.json", "request_body_id": "a"}, False),
    ],
)
def test_events_take_their_bodies(tmp_path, body, is_read):
    call, folder = SESSION[0], tmp_path / "logs"
    (folder / "bodies").mkdir(parents=True)
    for file in (folder / "bodies" / "a.request.json", tmp_path / "outside.request.json"):
        file.write_text(json.dumps(call.request))
    answer = {"request_id": issued(0, "req"), "request_body_id": body.get("request_body_id", "")}
    answered = event("api_response_body", call, body=json.dumps(call.response), **answer)
    lines = [batch(event("api_request_body", call, **body), call_event(call)), batch(answered)]
    for path in (write_log(folder, "events.jsonl", lines), folder):
        log = Log(path)
        (read,) = log
        assert (read.request is not None, read.message_id, log.problems) == (is_read, issued(0), [])
        assert any(what.startswith("bodies") for what in log.skipped) != is_read


def test_error_events_and_damaged_counts(tmp_path):
    failed = event("api_error", SESSION[1], status_code=529, error="Overloaded")
    unreached = event("api_error", SESSION[2], status_code="undefined", error="Connection error.")
    events = batch(call_event(SESSION[0]), failed, unreached, call_event(SESSION[3], input_tokens="many"))
    result = audited(write_log(tmp_path, "events.jsonl", [events]))
    said = {group.message for group in result.findings}
    assert {text.partition(". ")[0] for text in said} == {
        "The request failed (status-529)",
        "The request failed (connection_error)",
    }
    assert (result.spend.requests, result.reading.problem_count) == (1, 1)


def test_metrics_alone_are_refused(tmp_path):
    scope = {"scope": {"name": "com.anthropic.claude_code"}, "metrics": [{"name": "claude_code.cost.usage"}]}
    metrics = write_log(tmp_path, "metrics.jsonl", [{"resourceMetrics": [{"scopeMetrics": [scope]}]}])
    with pytest.raises(CannotRun, match="list no calls"):
        list(Log(metrics))


def test_naming_a_transcript_reads_its_subagents_once(tmp_path):
    main = transcripts(tmp_path)
    for paths in ([main], [main, tmp_path / "s"]):
        result = audited(*paths)
        assert (result.spend.requests, result.reading.skipped) == (6, {})


@pytest.mark.parametrize("stated", ["x" * 101, "two\nlines"])
def test_an_events_text_that_is_no_label_gives_way_to_the_next_name(tmp_path, stated):
    names = {"user.email": stated, "user.id": "u-1", "project": stated, "project.name": "shed"}
    [call] = Log(write_log(tmp_path, "events.jsonl", [batch(call_event(SESSION[0], **names))]))
    assert (call.user, call.project) == ("u-1", "shed")
