"""What `audit` makes of logs as they come: split, copied, out of order, and in an application's own words.

Sonnet 4.6 costs, per million tokens: $3 input, $0.30 read, $3.75 and $6 written for 5 minutes and an hour, $15 output.
"""

import json
import os
import subprocess
import sys
from datetime import datetime
from functools import partial
from pathlib import Path

import pytest

import ctxpolicy
from tests.log_lines import MODEL, NOON, asking, iso, issued, line, reply, write_log

URL = "https://api.anthropic.com/v1/messages"
REPEATS = "repeats of calls already read"


def har_of(lines, url=URL, late=0):
    entries = [
        {
            "startedDateTime": iso(datetime.fromisoformat(each["time"]).timestamp() - NOON + late),
            "request": {
                "method": "POST",
                "url": url,
                "postData": {"text": json.dumps(each["request"], sort_keys=True)},
            },
            "response": {
                "status": each.get("status", 200),
                "headers": [{"name": name, "value": value} for name, value in each.get("headers", {}).items()],
                "content": {"text": json.dumps(each["response"])},
            },
        }
        for each in lines
    ]
    return [{"log": {"entries": entries}}]


@pytest.fixture
def save(tmp_path):
    return partial(write_log, tmp_path)


@pytest.fixture
def audit(cli):
    def run(*paths):
        ran = cli("audit", *paths, "--format", "json", "--per-request")
        assert ran.status == 0, ran.err
        return ran.json

    return run


def figures(result):
    totals = result["totals"]
    return totals["requests"], float(totals["usd"]), totals["lost_usd"] and float(totals["lost_usd"])


def turn(number, seconds, read):
    """A conversation that grows by 10,000 tokens a turn."""
    counts = {"cache_read_input_tokens": read, "cache_creation_input_tokens": 10_000 * number - read}
    return {"time": iso(seconds), "conversation": "c", "response": reply(issued(number), 0, **counts)}


# The entry expires in the pause before turn 4, which writes 30,000 tokens again: 30,000 x (3.75 - 0.30) = $0.1035.
# Written: 90,000 x 3.75 = $0.3375. Read: 120,000 x 0.30 = $0.036.
TURNS = [turn(1, 0, 0), turn(2, 200, 10_000), turn(3, 400, 20_000), turn(4, 1000, 0)]
TURNS += [turn(5, 1200, 40_000), turn(6, 1400, 50_000)]
WHOLE = (6, 0.3735, 0.1035)


@pytest.mark.parametrize(
    "files",
    [
        {"whole": [0, 1, 2, 3, 4, 5]},
        {"host-a": [0, 2, 4], "host-b": [1, 3, 5]},
        {"a.gz": [1, 3, 4], "b.gz": [0, 2, 5]},
        {"newest-first": [5, 3, 1], "oldest-first": [0, 2, 4]},
        {"late-lines": [0, 1, 3, 4, 2, 5]},
        {"late-lines.gz": [0, 1, 3, 4, 2, 5]},
        {"concatenated.gz": [1, 3, 5, 0, 2, 4]},
    ],
    ids="+".join,
)
def test_a_trace_in_pieces_gives_the_audit_of_the_whole(save, audit, files):
    result = audit(*(save(name, [TURNS[place] for place in places]) for name, places in files.items()))
    assert figures(result) == WHOLE
    assert [row["cache"]["cause"] for row in result["requests"]][1:] == ["none", "none", "ttl_expired", "none", "none"]


def transcript_line(session, number, seconds, **counts):
    links = {"sessionId": session, "uuid": f"u{number}", "parentUuid": f"u{number - 1}", "timestamp": iso(seconds)}
    return {"type": "assistant", **links, "message": reply(issued(f"{session}{number}"), **counts)}


def test_files_of_several_formats_merge_by_time(save, audit):
    def at(number):
        return line(number) | {"response": reply(issued(number), number)}

    paths = [
        save("a.jsonl", [at(3), at(6)]),
        save("b.har", har_of([at(5), at(1), at(8)])),
        save("c.jsonl", [transcript_line("late", n, 10 * n, uncached=n) for n in (4, 9)]),
        save("d.jsonl", [transcript_line("early", n, 10 * n, uncached=n) for n in (2, 7)]),
    ]
    files = [Path(row["file"]).name[0] for row in audit(*paths)["requests"]]
    assert "".join(files) == "bdacbadbc"
    assert "".join(Path(row["file"]).name[0] for row in audit(*paths[2:])["requests"]) == "dcdc"


def test_overlapping_files_outnumber_the_descriptors(save, tmp_path):
    for host in range(300):
        numbers = range(299 - host, 900, 300)
        save(f"{host}.jsonl", [line(number) | {"id": str(number)} for number in numbers])
    limited = ["sh", "-c", 'ulimit -n 60 && exec "$@"', "sh", sys.executable, "-m", "ctxpolicy"]
    environment = os.environ | {"PYTHONPATH": str(Path(ctxpolicy.__file__).parents[1])}
    command = [*limited, "audit", tmp_path, "--format", "json", "--per-request"]
    result = json.loads(subprocess.run(command, capture_output=True, env=environment, check=True).stdout)
    assert [row["id"] for row in result["requests"]] == [str(number) for number in range(900)]


@pytest.mark.parametrize("copy", ["trace.jsonl.1", "trace.jsonl.2.gz"])
def test_a_rotated_copy_counts_once(cli, save, audit, copy):
    paths = save("trace.jsonl", TURNS[1:]), save(copy, TURNS[:5])
    assert figures(audit(*paths)) == WHOLE
    assert f"skipped {REPEATS}: 4" in cli("audit", *paths).err


def test_migrate_prices_a_rotated_copy_once(cli, save):
    paths = save("trace.jsonl", TURNS), save("trace.jsonl.1", TURNS)
    once, twice = (cli("migrate", *each, "--to", "claude-opus-5-5", "--format", "json") for each in (paths[:1], paths))
    assert once.json["totals"] == twice.json["totals"]


def test_a_file_under_several_names_is_read_once(save, audit, tmp_path):
    path = save("trace.jsonl", [{"request": asking("Hi")}])
    (tmp_path / "soft").symlink_to(path)
    (tmp_path / "hard").hardlink_to(path)
    result = audit(path, path, tmp_path)
    assert result["totals"]["requests"] == 1
    assert result["reading"]["skipped"] == {"files already read under this or another name": 4}


def failure(number, request_id, seconds=None):
    error = {"type": "error", "error": {"type": "overloaded_error"}}
    return line(number, seconds) | {"status": 529, "headers": {"request-id": request_id}, "response": error}


def batch_result(custom_id, name):
    return {"custom_id": custom_id, "result": {"type": "succeeded", "message": reply(name)}}


LINES = [line(1), line(2), line(3)]
NUMBERED = [line(number, name=f"msg_{number}") for number in (1, 2, 3)]
SCRUBBED = [line(number, name="msg_REDACTED") for number in (1, 2, 3)]
FAILED = [failure(1, issued(1, "req")), failure(1, issued(2, "req"))]
UNNAMED = [line(number, number + 0.25) | {"response": reply(None)} for number in (1, 2, 3)]
BATCH = [batch_result(name, issued(name)) for name in "abc"]
ASKED = [{"custom_id": name, "params": asking(name)} for name in "abc"]
SENT = {"method": "POST", "uri": URL, "body": json.dumps(asking("Hi"))}
UNDATED_CASSETTE = [
    {"interactions": [{"request": SENT, "response": {"code": 200, "body": json.dumps(reply("msg_x"))}}]}
]
# Each: the files, the calls that they hold, and the repeats.
COPIES = {
    "a trace and a HAR": ([LINES, har_of(LINES, late=0.4)], 3, 3),
    "a trace and a HAR with made-up ids": ([NUMBERED, har_of(NUMBERED, late=0.4)], 3, 3),
    "a client's trace and a gateway's": ([LINES, [line(2, 25), line(3, 35)]], 3, 2),
    "exports joined in one file": ([NUMBERED + NUMBERED[1:]], 3, 2),
    "scrubbed ids and their copy": ([SCRUBBED, SCRUBBED], 3, 3),
    "bare responses": ([[each["response"] for each in LINES * 2]], 3, 3),
    "failed attempts and their copy": ([FAILED, FAILED], 2, 2),
    "failed attempts in a trace and a HAR": ([FAILED, har_of(FAILED, late=0.4)], 2, 2),
    "lines with no ids and their copy": ([UNNAMED, UNNAMED], 3, 3),
    "batch results fetched twice": ([BATCH, BATCH, ASKED], 3, 3),
    "batch results fetched twice, after their requests": ([ASKED, BATCH, BATCH], 3, 3),
    "a transcript and its copy": ([[transcript_line("s", 1, 0)]] * 2, 1, 1),
    "a transcript and a trace": ([[transcript_line("s", 1, 0)], [line(1, 2, issued("s1"))]], 1, 1),
    "one id, other times": ([[line(1, 0, "msg_x"), line(1, 1, "msg_x")], [line(1, 2, "msg_x")]], 3, 0),
    "one id, other requests": ([[line(1, 0, "msg_x"), line(2, 0, "msg_x")], [line(3, 0, "msg_x")]], 3, 0),
    "one id, other usage": ([[line(1) | {"response": reply("msg_x", output_tokens=n)} for n in (1, 2)]], 2, 0),
    "a mock with a lifelike id": ([[line(1, seconds, issued(0)) for seconds in (0, 5, 9)]], 3, 0),
    "a mock with a lifelike id, in two files": ([[line(1, 0, issued(0))], [line(2, 5, issued(0))]], 2, 0),
    "retries within a second, scrubbed": ([[failure(1, "req_x", 0)] * 3], 3, 0),
    "two scrubbed cassettes of one request": ([UNDATED_CASSETTE] * 2, 2, 0),
    "batch items with one id": ([[batch_result("a", "msg_x")], [batch_result("b", "msg_x")]], 2, 0),
    "two hosts in one second, with no ids": ([[line(1) | {"response": reply(None)}]] * 2, 2, 0),
}


@pytest.mark.parametrize("name", COPIES)
def test_each_call_counts_once(save, audit, name):
    files, calls, repeats = COPIES[name]
    result = audit(*(save(f"log-{number}", records) for number, records in enumerate(files)))
    assert len(result["requests"]) == calls
    assert result["reading"]["skipped"] == ({REPEATS: repeats} if repeats else {})
    assert result["reading"]["problems"] == []


def test_of_two_copies_the_one_with_the_request_is_kept(save, audit):
    bare = save("usage.jsonl", [each | {"request": None} for each in LINES])
    for late in (-2, 2):
        result = audit(bare, save("bodies.har", har_of(LINES, late=late)))
        assert [Path(row["file"]).name for row in result["requests"]] == ["bodies.har"] * 3


def invocation(model, operation="InvokeModel", body=None):
    record = {"schemaType": "ModelInvocationLog", "timestamp": iso(0), "region": "eu-west-2", "modelId": model}
    return [record | {"operation": operation, "output": {"outputBodyJson": body or reply("msg_1")}}]


def on_vertex(host, location):
    path = f"projects/p/locations/{location}/publishers/anthropic/models/{MODEL}:streamRawPredict"
    return har_of([line(1)], f"https://{host}/v1/{path}")


def on_mantle(model):
    call = line(1) | {"request": asking("Hi") | {"model": model}}
    return har_of([call], "https://bedrock-mantle.us-east-1.api.aws/anthropic/v1/messages")


# 100,000 x 3, and 1.1 times that in one region or geography.
PLACES = {
    "Vertex, global": (on_vertex("aiplatform.googleapis.com", "global"), 0.30),
    "Vertex, multi-region": (on_vertex("aiplatform.us.rep.googleapis.com", "us"), 0.33),
    "Vertex, regional": (on_vertex("us-east5-aiplatform.googleapis.com", "us-east5"), 0.33),
    "a trace with a region": ([line(1) | {"provider": "vertex", "region": "europe-west1"}], 0.33),
    "Bedrock, global profile": (invocation("global.anthropic.claude-sonnet-4-6"), 0.30),
    "Bedrock, EU profile": (invocation("eu.anthropic.claude-sonnet-4-6"), 0.33),
    "Bedrock, in-region": (invocation("anthropic.claude-sonnet-4-6"), 0.33),
    "bedrock-mantle, Opus 5.5 at $4": (on_mantle("anthropic.claude-opus-5-5"), 0.44),
}


@pytest.mark.parametrize("name", PLACES)
def test_regional_endpoints_cost_a_tenth_more(save, audit, name):
    records, usd = PLACES[name]
    assert figures(audit(save("log", records)))[:2] == (1, usd)


ASK, ANSWER = asking("Hi"), reply("msg_1")
CALL, USAGE = {"request": ASK, "response": ANSWER}, ANSWER["usage"]
TEXT = json.dumps(CALL)
DIALECTS = {
    "epoch seconds as a string": CALL | {"time": str(NOON)},
    "epoch milliseconds": CALL | {"time": NOON * 10**3},
    "epoch milliseconds as a string": CALL | {"time": str(NOON * 10**3)},
    "epoch microseconds": CALL | {"time": NOON * 10**6},
    "epoch nanoseconds": CALL | {"time": NOON * 10**9},
    "an HTTP date": CALL | {"time": "Fri, 01 Jan 2027 13:00:00 +0100"},
    "Go's time": CALL | {"time": "2027-01-01 12:00:00 +0000 UTC"},
    "timestamp": CALL | {"timestamp": iso(0)},
    "ts": CALL | {"ts": NOON},
    "the start before the time of logging": CALL | {"timestamp": iso(60), "start_time": iso(0)},
    "usage beside request": {"time": iso(0), "request": ASK, "usage": USAGE},
    "usage beside the reply's text": {"time": iso(0), "request": ASK, "response": "Hello", "usage": USAGE},
    "usage beside a response without it": CALL | {"time": iso(0), "response": {"id": "msg_1"}, "usage": USAGE},
    "counts beside request": {"time": iso(0), "request": ASK, **USAGE},
    "counts as strings": {"time": iso(0), "request": ASK, "usage": {"input_tokens": "100000", "output_tokens": "0"}},
    "a transcript with counts as 7.0": transcript_line("s", 1, 0, uncached=100_000.0),
    "usage in a request body": ASK | {"timestamp": iso(0), "usage": USAGE},
    "a bare response with a time": ANSWER | {"time": iso(0)},
    "model and counts alone": {"ts": NOON, "model": MODEL, **USAGE},
    "bodies as JSON text": {"time": iso(0), "request": json.dumps(ASK), "response": json.dumps(ANSWER)},
    "bodies beside their headers": {"time": iso(0), "request": {"body": ASK}, "response": {"body": ANSWER}},
    "other names for the bodies": {"time": iso(0), "request_body": ASK, "response_body": ANSWER},
    "a path as the endpoint": CALL | {"time": iso(0), "endpoint": "/v1/messages"},
    "Python's logging": f"2027-01-01 12:00:00,000 INFO app.llm: {TEXT}",
    "a prefix in brackets": f"[2027-01-01T13:00:00+01:00] [info] {TEXT}",
    "a level alone": f"INFO:root:{json.dumps(CALL | {'time': iso(0)})}",
    "a prefix before pretty-printed JSON": f"2027-01-01T12:00:00Z call {json.dumps(CALL, indent=2)}",
    "Docker's envelope": {"log": f"INFO {TEXT}\n", "stream": "stdout", "time": iso(0)},
    "a structured logger's envelope": {"timestamp": iso(0), "level": "info", "message": CALL},
}


@pytest.mark.parametrize("name", DIALECTS)
def test_a_line_in_an_applications_own_words_is_read(save, audit, name):
    period = ("--since", iso(0), "--until", iso(1))
    result = audit(save("app.log", [DIALECTS[name]]).parent, *period)
    assert figures(result)[:2] == (1, 0.30)
    assert result["reading"] == {"files": 1, "problems": [], "problem_count": 0, "skipped": {}}


def test_a_loggers_other_lines_are_counted(save, audit):
    lines = ["Starting up", *(f"web-1 | {json.dumps(each)}" for each in LINES), "[INFO] Done"]
    result = audit(save("app.log", lines))
    assert [row["line"] for row in result["requests"]] == [2, 3, 4]
    assert result["reading"]["skipped"] == {"lines of text with no JSON": 2}


def test_an_error_beside_a_request_is_a_failed_call(save, audit):
    assert figures(audit(save("log", [{"request": ASK, "error": "Connection reset"}])))[1] == 0


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (CALL | {"time": "01/02/2027 12:00"}, "`time` must be"),
        (CALL | {"timestamp": "01/02/2027 12:00"}, "`timestamp` is not read as the time"),
        (CALL | {"when": iso(0)}, "`when` is not read as the time"),
        (f"Jan  1 12:00:00 host app: {TEXT}", "the time before the JSON is not read"),
        ({"request": ASK, "outcome": ANSWER}, "`outcome` is not read"),
        ({"request": ASK, "usage": {"prompt_tokens": 9}}, "usage has no `input_tokens`"),
        ({"request": ASK, "usage": 9}, "usage must be an object"),
        (f"INFO {CALL!r}", "not valid JSON"),
    ],
)
def test_what_is_not_read_is_named_with_its_line(cli, save, record, cause):
    path = save("log", [line(1), record])
    assert f"{path}:2: {cause}" in cli("audit", path).err


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (f"INFO {CALL!r}", "line 1 holds a Python dict"),
        (f"INFO {json.dumps({'type': 'user', 'sessionId': 's'})}", "line 1 has text before its JSON"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(cli, save, record, cause):
    ran = cli("audit", save("log", [record]))
    assert ran.status == 2
    assert cause in ran.err


def test_a_transcripts_one_hour_writes_cost_twice_the_input_price(save, audit):
    split = {"ephemeral_5m_input_tokens": 20_000, "ephemeral_1h_input_tokens": 80_000}
    written = transcript_line("s", 1, 0, uncached=0, cache_creation_input_tokens=100_000, cache_creation=split)
    assert figures(audit(save("log", [written])))[1] == 0.555  # 20,000 x 3.75 + 80,000 x 6


def test_a_transcripts_compaction_explains_the_next_miss(save, audit):
    boundary = {"type": "system", "subtype": "compact_boundary", "sessionId": "s", "uuid": "u2", "parentUuid": None}
    lines = [
        transcript_line("s", 1, 0, uncached=3, cache_creation_input_tokens=150_000),
        boundary | {"logicalParentUuid": "u1", "timestamp": iso(30)},
        transcript_line("s", 3, 60, uncached=3, cache_creation_input_tokens=160_000),
    ]
    # The prompt does not shrink, so only the boundary line tells of the compaction.
    assert [row["cache"]["cause"] for row in audit(save("log", lines))["requests"]][1] == "compacted"


@pytest.mark.parametrize("suffix", ["Tokens", "TokenCount"])
def test_converse_reads_and_writes_are_priced(save, audit, suffix):
    usage = {"inputTokens": 1000, "outputTokens": 100, f"cacheReadInput{suffix}": 50_000}
    usage |= {f"cacheWriteInput{suffix}": 3000, "cacheDetails": [{"ttl": "1h", "inputTokens": 1000}]}
    log = invocation("global.anthropic.claude-sonnet-4-6", "Converse", {"stopReason": "end_turn", "usage": usage})
    # 1,000 x 3 + 100 x 15 + 50,000 x 0.30 + 2,000 x 3.75 + 1,000 x 6
    assert figures(audit(save("log", log)))[1] == 0.033


def test_searches_advisors_and_refusals_reach_the_audits_total(save, audit):
    executor = {"type": "message", "input_tokens": 100_000, "output_tokens": 0}
    advisor = executor | {"type": "advisor_message", "model": "claude-opus-5-5"}
    replies = [
        reply("msg_1", output_tokens=1000, server_tool_use={"web_search_requests": 4}),  # 0.30 + 0.015 + 4 x 0.01
        reply("msg_2", iterations=[executor, advisor]),  # 0.30 + 100,000 x 4
        reply("msg_3") | {"stop_reason": "refusal", "stop_details": {"category": "cyber"}},  # not billed
    ]
    assert figures(audit(save("log", replies)))[1] == 1.055
