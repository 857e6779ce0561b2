"""What a draft assumes, and what it keeps of the policy before it."""

import json

import pytest

from tests.traffic import at, billed, body, chat, write_trace

BARE_CLEARING = {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}


@pytest.fixture
def draft(cli, tmp_path):
    """Runs `audit --out` into one folder, on a conversation of so many turns."""

    def run(*options, turns=3, **fields):
        log = write_trace(
            tmp_path / "log.jsonl", billed(at(20 * n, body(chat(n), **fields)) for n in range(1, turns + 1))
        )
        ran = cli("audit", log, "--out", tmp_path / "out", "--date", "2027-01-01", *options)
        assert ran.status == 0, ran.err
        return ran.out, json.loads((tmp_path / "out" / "policy.json").read_text())

    return run


def save(tmp_path, policy):
    (tmp_path / "out" / "policy.json").write_text(json.dumps(policy))


def assumed(policy):
    return {entry["path"] for entry in policy["assumptions"]}


def test_two_turns_are_not_approved_for_a_log_of_22(draft):
    told, _ = draft("--max-turns", "2", turns=22)
    assert "Policy rejected" in told
    assert "has 22 turns" in " ".join(told.split())


@pytest.mark.parametrize("options", [(), ("--keep-results", "9")])
def test_a_bare_clearing_edit_gives_an_approved_policy(draft, options):
    told, _ = draft(*options, **BARE_CLEARING)
    assert "Policy approved" in told


def test_assumed_values_follow_the_new_log_and_stated_ones_stay(draft):
    draft("--max-seconds", "9000", "--safety-margin", "700", "--keep-results", "2", **BARE_CLEARING)
    _, policy = draft(turns=120)
    assert (policy["bounds"]["turns"], policy["editing"]["tool_results"]) == (240, None)
    assert (policy["bounds"]["seconds"], policy["ledger"]["safety_margin"]) == (9000, 700)
    assert policy["retention"]["tool_results"] == 2
    assert assumed(policy) & {"/bounds/turns", "/bounds/seconds", "/ledger/safety_margin", "/retention"} == {
        "/bounds/turns"
    }


def test_what_a_person_edited_outlasts_every_new_draft(draft, tmp_path):
    _, policy = draft()
    policy["bounds"]["usd"] = "7"
    policy["caching"] |= {"mode": "managed", "breakpoints": [{"at": "system", "index": 0, "ttl": "1h"}]}
    policy["editing"]["thinking_turns_kept"] = 4
    policy["gaps"] = [{"name": "gateway", "detail": "Not checked."}]
    save(tmp_path, policy)
    for _ in range(2):
        _, later = draft(turns=30, cache_control=...)
        assert [later[name] for name in ("caching", "editing", "gaps")] == [
            policy[name] for name in ("caching", "editing", "gaps")
        ]
        assert later["bounds"]["usd"] == "7"
        assert assumed(later).isdisjoint({"/bounds/usd", "/caching"})


def test_removing_an_assumption_states_its_value(draft, tmp_path):
    _, policy = draft()
    save(
        tmp_path, policy | {"assumptions": [each for each in policy["assumptions"] if each["path"] != "/bounds/turns"]}
    )
    assert draft(turns=120)[1]["bounds"]["turns"] == 200


def test_a_plan_prices_the_caching_that_a_person_wrote(draft, cli, tmp_path):
    """Twenty turns 20 seconds apart all read the history. With only the system prompt marked, none would."""
    _, policy = draft(turns=20)
    policy["caching"] |= {"mode": "managed", "breakpoints": [{"at": "system", "index": 0, "ttl": "5m"}]}
    save(tmp_path, policy)
    plan = cli("plan", tmp_path / "log.jsonl", "--out", tmp_path / "out", "--format", "json").json
    assert plan["routes"][0]["policy"]["strategy"]["caching"] == policy["caching"]
    assert float(plan["lossless"]["input_usd"]) > 2 * float(plan["recorded"]["input_usd"])
    assert [each["name"] for each in plan["candidates"] if each["chosen"]] == ["the caching that you stated"]
