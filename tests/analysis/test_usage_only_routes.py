"""Logs without prompts. A million tokens on Sonnet 4.6 cost $3, or $3.75 or $6 written, or $0.30 read."""

import json
import random

import pytest

from tests.log_lines import write_log


def record(number, key, seconds, written, read=0, session=None):
    usage = {"input_tokens": 0, "output_tokens": 10}
    usage |= {"cache_creation_input_tokens": written, "cache_read_input_tokens": read}
    return {
        "id": f"{key}-{number}",
        "call_type": "acompletion",
        "model": "claude-sonnet-4-6",
        "custom_llm_provider": "anthropic",
        "status": "success",
        "startTime": 1_798_804_800 + seconds,
        "session_id": session or f"own-{key}-{number}",
        "metadata": {"user_api_key_alias": key, "user_api_key_team_alias": "team", "usage_object": usage},
    }


@pytest.fixture
def answer(cli, tmp_path):
    def run(command, records):
        log = write_log(tmp_path, "log.jsonl", sorted(records, key=lambda each: each["startTime"]))
        return json.loads(cli(command, log, "--format", "json")[1])

    return run


def unread(audit):
    return [each for each in audit["findings"] if each["code"] == "cache_never_read"]


def test_a_route_that_only_writes_is_named_with_its_premium(answer):
    writer = [record(n, "digest", 20 * n, 10_000) for n in range(40)] + [record(40, "digest", 900, 0, 10_000)]
    reader = [record(n, "search", 20 * n, 10_000 * (n < 12), 10_000 * (n >= 12)) for n in range(40)]
    audit = answer("audit", writer + reader)
    assert {route["name"]: route["requests"] for route in audit["routes"]} == {"digest": 41, "search": 40}
    [found] = unread(audit)
    assert "digest" in found["message"]
    assert found["count"] == 40
    assert float(found["usd"]) == pytest.approx(0.4 * 0.75 - 0.01 * 2.7)
    # Each call has a session id of its own, which shows nothing.
    assert audit["totals"]["lost_usd"] is None


def test_the_headline_and_the_route_name_the_unread_writes(cli, tmp_path):
    records = [record(n, key, 20 * n, size) for n in range(40) for key, size in (("digest", 100_000), ("search", 0))]
    shown = cli("audit", write_log(tmp_path, "log.jsonl", records))[1]
    # Four million tokens, at $3.75 in place of $3.
    assert "$3.00 lost to unread cache writes, further loss to cache misses unknown" in shown.splitlines()[0]
    assert "$3.00 lost to unread cache writes. Any further loss is unknown." in shown


def test_a_few_cold_writes_are_no_finding(answer):
    assert unread(answer("audit", [record(n, "digest", 20 * n, 10_000) for n in range(9)])) == []


def test_an_id_shared_by_unrelated_calls_makes_no_conversation(answer):
    sizes = [9000, 8000, *random.Random(1).sample(range(5000, 20_000), 100)]
    audit = answer("audit", [record(n, "jobs", 20 * n, size, session="all") for n, size in enumerate(sizes)])
    assert audit["totals"]["conversations"] == len(sizes)
    assert audit["totals"]["lost_usd"] is None


def test_each_key_is_priced_under_both_lifetimes(answer):
    slow = [record(n, "slow", 600 * n, 10_000 + 1000 * n, session="a") for n in range(4)]
    quick = [record(0, "quick", 0, 10_000, session="b")]
    quick += [record(n, "quick", 30 * n, 1000, 9000 + 1000 * n, session="b") for n in range(1, 4)]
    routes = {each["policy"]["name"]: each for each in answer("plan", slow + quick)["routes"]}
    costs = {name: (float(each["usd_at_5m"]), float(each["usd_at_1h"])) for name, each in routes.items()}
    # With every hit, 13,000 tokens are written and 33,000 read.
    at_an_hour = 0.013 * 6 + 0.033 * 0.3
    assert costs["slow"] == pytest.approx((0.046 * 3.75, at_an_hour), abs=1e-4)
    assert costs["quick"] == pytest.approx((0.013 * 3.75 + 0.033 * 0.3, at_an_hour), abs=1e-4)


def test_a_models_only_label_is_not_asked_of_a_guard(answer):
    [route] = answer("plan", [record(n, "slow", 600 * n, 10_000 + 1000 * n, session="a") for n in range(4)])["routes"]
    assert (route["policy"]["name"], route["policy"]["match"]["name"]) == ("slow", None)
