import json
from decimal import Decimal

import pytest

from ctxpolicy.core.exchange import Exchange
from tests import workloads
from tests.traffic import NOON, at, billed, body, chat, write_trace


@pytest.fixture
def audited(cli, tmp_path):
    def run(exchanges, *options):
        return cli(
            "audit",
            write_trace(tmp_path / "log.jsonl", exchanges),
            "--format",
            "json",
            "--date",
            "2027-01-01",
            *options,
        ).json

    return run


def reply(model="claude-opus-5-5", seconds=0, status=200, usage=None, **fields):
    response = {"model": model, "usage": usage, **fields}
    return Exchange(time=NOON + seconds, conversation="c", status=status, response=response)


def usage(uncached=0, read=0, short=0, long=0, output=0, **fields):
    counts = {"input_tokens": uncached, "cache_read_input_tokens": read, "cache_creation_input_tokens": short + long}
    return counts | {"cache_creation": {"ephemeral_1h_input_tokens": long}, "output_tokens": output, **fields}


@pytest.mark.parametrize(
    ("exchange", "usd"),
    [
        (reply(usage=usage(1000, 10_000, 100, 10, 1)), "0.0066"),
        (reply(usage=usage(1000, service_tier="batch", inference_geo="us", output=1)), "0.002211"),
        (reply("claude-haiku-5-5", usage=usage(1, 100_000, output=1)), "0.005003"),
        (reply("claude-haiku-5-5", usage=usage(0, 100_000, output=1)), "0.0010005"),
        (
            reply(
                usage=usage(10, output=1, iterations=[usage(1000, output=100, type="compaction"), usage(10, output=1)])
            ),
            "0.00606",
        ),
    ],
)
def test_cost_is_exact(audited, exchange, usd):
    assert Decimal(audited([exchange])["totals"]["usd"]) == Decimal(usd)


def test_a_miss_costs_the_write_less_the_read(audited):
    log = [reply(usage=usage(short=10_000, output=1)), reply(seconds=600, usage=usage(short=11_000, output=1))]
    assert audited(log)["causes"]["ttl_expired"] == {"count": 1, "lost_tokens": 10_000, "usd": "0.048"}


def test_stops_are_counted_apart(audited):
    stops = ["refusal", "max_tokens", "max_tokens", "model_context_window_exceeded"]
    log = [reply(stop_reason=stop, usage=usage(5, output=9)) for stop in stops] + [reply(status=429, error={})]
    counted = {name: number for name, number in audited(log)["stops"].items() if number}
    assert counted == {"refusals": 1, "truncations": 2, "overflow_stops": 1, "rate_limited": 1}


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        (None, "prefix_changed"),
        ({"type": "unavailable"}, "prefix_changed"),
        ({"type": "tools_changed"}, "tools_changed"),
    ],
)
def test_diagnostics_name_a_cause_and_never_make_a_hit(audited, reason, cause):
    missed = usage(short=10_000, output=1)
    result = audited([reply(usage=missed), reply(seconds=30, usage=missed, diagnostics={"cache_miss_reason": reason})])
    assert result["causes"][cause]["count"] == 1
    assert result["diagnostics"]["states"][0]["with_reads"] == 0
    assert "ZDR" in result["diagnostics"]["qualifiers"]


def test_cached_tokens_fill_the_window(audited):
    log = [reply("claude-haiku-4-5", 9 * n, usage=usage(read=150_000 + 10_000 * n, output=1000)) for n in range(3)]
    result = audited(log)
    assert [result["window"][name] for name in ("occupancy", "growth", "turns_to_overflow")] == [170_000, 10_000, 2]
    assert "window_nearly_full" in [found["code"] for found in result["findings"]]


def test_an_unknown_model_is_a_gap_and_own_facts_close_it(audited, tmp_path):
    log = [reply("claude-next", usage=usage(10**6, output=1))]
    assert audited(log)["totals"]["unpriced_requests"] == 1
    (tmp_path / "own.json").write_text(json.dumps({"models": {"claude-next": {"like": "claude-opus-5-5"}}}))
    assert audited(log, "--facts", tmp_path / "own.json")["totals"]["usd"] == "4.00002"


def test_findings_are_grouped_and_hold_no_prompt_text(audited):
    plain, quoting = audited(workloads.chat_app()), audited(workloads.chat_app(), "--excerpts")
    assert [(found["code"], found["count"]) for found in plain["findings"]] == [("cache_system_changed", 17)]
    assert "It is now" not in json.dumps(plain)
    assert "It is now" in json.dumps(quoting)


def test_an_error_in_a_request_fails_the_run(cli, tmp_path):
    ran = cli("audit", write_trace(tmp_path / "log", [at(0, body(chat(1), top_k=3))]), "--by", "day", "--per-request")
    assert ran.status == 1
    assert "sampling_not_allowed" in ran.out


def test_one_request_is_enough_for_a_policy(cli, tmp_path):
    (tmp_path / "request.json").write_text(json.dumps(body(chat(1), cache_control=...)))
    assert cli("audit", tmp_path / "request.json", "--out", tmp_path, "--keep-results", 3, "--max-turns", 9).status == 0
    policy = json.loads((tmp_path / "policy.json").read_text())
    assert policy["enforce"] == {"routes": [], "bounds": {"turns": 9}, "retention": {"tool_results": 3}}
    assumed = [note["path"] for note in policy["models"][0]["assumptions"]]
    assert "/bounds/usd" in assumed
    assert "/bounds/turns" not in assumed
    assert cli("validate", tmp_path / "policy.json").status == 0
    cli("audit", tmp_path / "request.json", "--out", tmp_path / "next", "--policy", tmp_path / "policy.json")
    assert json.loads((tmp_path / "next" / "policy.json").read_text())["enforce"]["bounds"]["turns"] == 9


def test_pauses_with_one_remedy_are_one_finding(audited):
    log = [reply(seconds=seconds, usage=usage(short=10_000, output=1)) for seconds in (0, 4000, 20_000)]
    assert [each["code"] for each in audited(log)["findings"]].count("cache_ttl_expired") == 1


def test_a_newest_first_or_rotated_log_gives_the_same_audit(audited, cli, tmp_path):
    log = billed([at(400 * turn, body(chat(turn))) for turn in range(1, 5)])
    expected = audited(log)["causes"]
    assert expected["ttl_expired"]["count"] == 3
    assert audited(log[::-1])["causes"] == expected
    files = write_trace(tmp_path / "a.jsonl", log[2:]), write_trace(tmp_path / "a.jsonl.1", log[:2])
    assert cli("audit", *files, "--format", "json").json["causes"] == expected


def test_writes_with_no_stated_lifetime_take_that_of_the_markers(audited):
    request = body(chat(1), cache_control={"type": "ephemeral", "ttl": "1h"})
    exchange = at(0, request, response={"usage": {"input_tokens": 1, "cache_creation_input_tokens": 5000}})
    assert audited([exchange])["totals"]["cache_write_1h_tokens"] == 5000
