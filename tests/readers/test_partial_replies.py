"""Replies that a log kept only in part. Every sample is written here."""

import json

import pytest

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.readers import Log
from tests.readers.test_converse import HOUR, POINT, answer, asking, record
from tests.readers.test_gateways import BODY, POST, START, lines

MIXED = asking(system=[{"text": "Be brief."}, HOUR, {"text": "Mind the tide."}, POINT])
REQUEST_ID = "req_011CXa7bQm4TnV9dKe2LpZ8w"
ERROR = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}, "request_id": REQUEST_ID}


def calls_in(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.jsonl").write_text(lines(content))
    return list(Log(folder))


def invocation(reply):
    return record(1, inputBodyJson=MIXED) | {"output": {"outputBodyJson": reply}}


@pytest.mark.parametrize(
    ("details", "for_an_hour"),
    [([], 0), ([{"ttl": "5m", "inputTokens": 10_000}], 0), ([{"ttl": "1h", "inputTokens": 6_000}], 6_000)],
)
def test_both_lifetimes_without_cache_details_leave_the_split_unseen(tmp_path, details, for_an_hour):
    reply = answer()
    reply["usage"]["cacheDetails"] = details
    (call,) = calls_in(tmp_path, log=invocation(reply))
    assert (call.lacks(Unseen.LIFETIMES), call.usage.tokens.write_1h) == (not details, for_an_hour)


@pytest.mark.parametrize("ttl", ["1h", "5m"])
def test_an_hour_on_the_tools_before_a_short_system_marker_leaves_the_split_unseen(tmp_path, ttl):
    tools = [BODY["tools"][0] | {"cache_control": {"type": "ephemeral", "ttl": ttl}}]
    usage = {"input_tokens": 4, "output_tokens": 2, "cache_creation_input_tokens": 5_000}
    request = BODY | {"model": "claude-sonnet-4-6", "tools": tools}
    (call,) = calls_in(tmp_path, log={"request": request, "response": {"usage": usage}})
    assert call.lacks(Unseen.LIFETIMES) == (ttl == "1h")


@pytest.mark.parametrize("logged", [invocation, lambda reply: {"time": START, "request": MIXED, "response": reply}])
@pytest.mark.parametrize(("latency", "wait"), [(500, 0.5), (30_000, 2)])
def test_a_quick_converse_call_has_written_its_cache_when_it_ends(tmp_path, logged, latency, wait):
    (call,) = calls_in(tmp_path, log=logged(answer() | {"metrics": {"latencyMs": latency}}))
    assert call.readable_time - call.time == wait


@pytest.mark.parametrize(
    "text",
    [
        f"OverloadedError('529 Overloaded (request_id: {REQUEST_ID}, path: /v1/messages, type: overloaded_error)')",
        f'OverloadedError("Error code: 529 - {ERROR}")',
        f"529 {json.dumps(ERROR)}",
    ],
)
def test_a_failure_in_telemetry_and_in_a_trace_counts_once(tmp_path, text):
    (alone,) = calls_in(tmp_path, runs=POST | {"end_time": START, "error": text})
    assert (alone.status, alone.response["error"]["type"]) == (529, "overloaded_error")
    assert "message" not in alone.response["error"]
    sent = {"time": START, "request": BODY | {"model": "claude-sonnet-4-6"}, "status": 529}
    assert len(calls_in(tmp_path, trace=sent | {"response": ERROR})) == 1
    assert len(calls_in(tmp_path, trace=sent | {"response": ERROR | {"request_id": REQUEST_ID + "x"}})) == 2
