"""`count` and `lint` on logs that hold usage or fingerprints, and no request."""

from functools import partial

import pytest
from anthropic import Anthropic

import ctxpolicy
from tests.log_lines import MODEL, asking, iso, reply, write_log
from tests.standin import DUMMY_KEY, StandIn

WINDOW = 200_000
OLDER = "claude-haiku-4-5"


def usage_line(number, **more):
    counts = {"cache_read_input_tokens": 5000 * number, "cache_creation_input_tokens": 300}
    response = reply(f"msg_{number}", uncached=20, **counts) | {"model": OLDER}
    return {"time": iso(number), "model": OLDER, "response": response} | more


def rejected(message):
    error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
    return {"time": iso(9), "model": OLDER, "status": 400, "response": error}


@pytest.fixture
def log(tmp_path):
    return lambda *records: write_log(tmp_path, "log.jsonl", records)


def test_usage_is_the_count_and_cached_tokens_fill_the_window(cli, log):
    result = cli("count", log(usage_line(1), usage_line(2)), "--format", "json").json
    shown = [(each["tokens"], each["tier"], each["ledger"]["margin"]) for each in result["requests"]]
    assert shown == [(5320, "recorded", WINDOW - 5320), (10_320, "recorded", WINDOW - 10_320)]
    assert "no max_tokens for 2 requests" in result["gaps"][1]


def test_an_unknown_reserve_is_not_called_zero(cli, log):
    assert "Before the reply, 5,320 of 200,000" in cli("count", log(usage_line(1))).out


def test_simulated_usage_is_not_called_recorded(cli, log):
    (request,) = cli("count", log(usage_line(1, simulated=True)), "--format", "json").json["requests"]
    assert (request["tier"], request["high"]) == ("simulated", None)


def test_usage_is_no_count_for_another_model(cli, log):
    ran = cli("count", log(usage_line(1)), "--model", "claude-opus-5-6")
    assert ran.status == 2
    assert "Not counted: 1 request" in ran.err


def test_a_request_with_neither_body_nor_usage_is_said_to_be_uncounted(cli, log):
    assert "Not counted: 1 request" in cli("count", log(usage_line(1), rejected("No."))).out


def test_a_long_log_shows_its_fullest_requests(cli, log):
    short = ({"request": asking(f"Question {number}")} for number in range(60))
    lines = cli("count", log(*short, usage_line(30))).out.splitlines()
    assert "40 fullest of 61" in lines[0]
    assert "150,320" in lines[2]


def test_lint_gives_one_gap_and_no_count_of_errors(cli, log):
    ran = cli("lint", log(usage_line(1), usage_line(2)))
    assert (ran.status, ran.out.count("gap request_not_logged"), "0 errors" in ran.out) == (0, 1, False)


def test_requests_without_bodies_do_not_count_as_checked(cli, log):
    assert "1 request: 0 errors" in cli("lint", log({"model": MODEL, "request": asking("Hi")}, usage_line(1))).out


@pytest.mark.parametrize(
    ("message", "code"),
    [("prompt is too long: 210000 tokens > 200000 maximum", "too_long"), ("A private remark.", "request_failed")],
)
def test_a_recorded_rejection_is_an_error(cli, log, message, code):
    ran = cli("lint", log(usage_line(1), rejected(message)))
    assert ran.status == 1
    assert code in next(line for line in ran.out.splitlines() if ":2: error" in line)
    assert message not in ran.out


def test_fingerprints_show_an_edited_system_message(cli, tmp_path):
    def turns(rule):
        return [{"role": "user", "content": "Hello."}, {"role": "system", "content": rule}]

    trace = tmp_path / "trace.jsonl"
    guard = ctxpolicy.Guard(record=trace)
    with StandIn() as api, Anthropic(api_key=DUMMY_KEY, base_url=api.url, middleware=[guard]) as client:
        ask = partial(client.messages.create, model="claude-opus-5-5", max_tokens=100)
        answer = {"role": "assistant", "content": ask(messages=turns("Be brief.")).content}
        ask(messages=[*turns("Be thorough."), answer, {"role": "user", "content": "Go on."}])
    guard.close()
    assert "Be brief" not in trace.read_text()
    assert "system_message_edited at /messages/1" in cli("lint", trace).out
