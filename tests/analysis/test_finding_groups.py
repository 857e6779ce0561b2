"""Which misses are one finding, and when a finding began. The usage is written out: each request writes it all."""

import json

import pytest

from tests.analysis.test_audit_losses import HEAD, line, request, usage


@pytest.fixture
def audit(cli, tmp_path):
    def run(lines, *options):
        log = tmp_path / "log.jsonl"
        log.write_text("".join(json.dumps(each) + "\n" for each in lines))
        return cli("audit", log, *options)

    return run


def conversations(system):
    """Three, of three turns each."""
    for n in range(9):
        chat, turn = divmod(n, 3)
        body = request(turn + 1, system(chat, turn), marked=("system", 2 * turn))
        body["messages"][0]["content"][0]["text"] += f" Case {'ABC'[chat]}."
        yield line(20 * n, usage(written=3000 + 2000 * turn), body, conversation=f"c{chat}")


def system_changes(ran):
    return [each for each in ran.json["findings"] if each["code"] == "cache_system_changed"]


def test_two_numbers_of_one_block_are_two_findings(audit):
    lines = conversations(lambda chat, turn: f"Account {4100 + chat}\n{HEAD}\nNotes: {turn + 1}")
    within, starts = system_changes(audit(lines, "--format", "json"))
    assert (within["count"], starts["count"]) == (6, 2)
    assert "6 in mid-conversation" in within["message"]
    assert "2 at a conversation's start" in starts["message"]


def test_one_timestamp_is_one_finding_whichever_digit_moves(audit):
    lines = conversations(lambda chat, turn: f"{HEAD}\nNow: 2027-01-0{chat + 1} 1{turn // 2}:0{turn}:00")
    assert [each["count"] for each in system_changes(audit(lines, "--format", "json"))] == [8]


def stopping_from(first):
    lines = [line(60 * n, usage(100)) for n in range(60)]
    for each in lines[first:]:
        each["response"]["stop_reason"] = "max_tokens"
    return lines


def cut_off(ran):
    [found] = [each for each in ran.json["findings"] if "max_tokens" in each["code"] + each["message"]]
    return found


def test_a_late_finding_says_when_it_began(audit):
    found = cut_off(audit(stopping_from(30), "--format", "json"))
    assert (found["onset"]["time"], found["onset"]["line"]) == ("2027-01-01T12:30:00+00:00", 31)
    assert "First seen at 2027-01-01 12:30:00 UTC" in audit(stopping_from(30))[1]


def test_a_finding_from_the_start_has_no_onset(audit):
    found = cut_off(audit(stopping_from(2), "--format", "json"))
    assert "onset" not in found
