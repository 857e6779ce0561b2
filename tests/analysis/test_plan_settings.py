"""Advice for Claude Code. Each expected saving is worked out here, from list prices and the stated sizes."""

import json

import pytest

from tests.traffic import DAY
from tests.transcripts_for_plans import history, session, transcript, usage

# USD a token on Sonnet 5.5.
INPUT, READ, WRITE_5M, WRITE_1H, OUTPUT = 2e-6, 0.1e-6, 2.5e-6, 4e-6, 10e-6
START, REBUILT = 20_000, 26_000
SUMMARY_CALL = 1400 * INPUT + 4000 * OUTPUT


@pytest.fixture
def plan(cli, tmp_path):
    def run(rows, *options):
        ran = cli("plan", transcript(tmp_path / "s.jsonl", rows), "--date", DAY, *options)
        assert ran.status == 0, ran.err
        return ran

    return run


@pytest.fixture
def planned(plan):
    return lambda rows: plan(rows, "--format", "json").json


def near(usd):
    """A transcript's first message takes a token or two off the start."""
    return pytest.approx(usd, rel=1e-3)


def long_at(size, turns):
    """It reaches `size` in two steps, and then grows by 50 tokens a turn."""
    return [START, size - 10_000, *(size + 50 * turn for turn in range(turns + 1))]


def titles(planned):
    return [each["title"] for each in planned["actions"]]


def test_a_window_saves_the_later_reads_less_the_summary_and_the_rewrite(planned):
    found = planned(history(long_at(70_000, 200)))
    saving = 200 * (70_000 - START - REBUILT) * READ - SUMMARY_CALL - REBUILT * WRITE_5M - START * READ
    (row,) = found["settings"]["windows"]
    assert (row["window"], row["compacts_at"], row["compactions"]) == (100_000, 67_000, 1)
    assert float(row["saving_usd"]) == near(saving)
    assert float(row["input_usd"]) == near(float(found["recorded"]["input_usd"]) - saving)
    assert found["reduced"]["input_usd"] == row["input_usd"]
    (action,) = found["actions"]
    assert (json.loads(action["code"]), action["lossy"]) == ({"autoCompactWindow": 100_000}, True)
    assert "not measured" in action["detail"]


def test_a_window_that_would_cost_more_is_listed_and_not_advised(planned):
    found = planned(history(long_at(70_000, 5)))
    loss = SUMMARY_CALL + REBUILT * WRITE_5M + START * READ - 5 * (70_000 - START - REBUILT) * READ
    assert float(found["settings"]["windows"][0]["saving_usd"]) == near(-loss)
    assert (found["actions"], found["settings"]["lines"]) == ([], {})


def test_the_largest_window_that_gives_most_of_the_saving_is_advised(planned):
    rises, rests = range(START, 280_000, 10_000), (range(120_010, 125_000, 20), range(280_000, 290_000, 20))
    found = planned(history(sorted([*rises, *rests[0], *rests[1]])))
    by_window = {row["window"]: float(row["saving_usd"]) for row in found["settings"]["windows"]}
    assert found["settings"]["lines"] == {"autoCompactWindow": 300_000}
    assert 0.75 * by_window[100_000] < by_window[300_000] < by_window[100_000]


def test_a_history_that_the_client_shortened_is_not_shortened_twice(planned):
    first = history(long_at(70_000, 200))
    later = [(3000 + second, counts) for second, counts in history(range(30_000, 35_000, 50))]
    savings = [planned(rows)["settings"]["windows"][0]["saving_usd"] for rows in (first, first + later)]
    assert float(savings[1]) == near(float(savings[0]))


def test_lines_are_priced_together_and_not_summed(planned):
    sizes = long_at(70_000, 200)
    found = planned(history(sizes, gap=600, is_hit=False))
    together, *apart = found["actions"]
    assert json.loads(together["code"]) == {"promptCacheTtl": "1h", "autoCompactWindow": 100_000}
    after = [START + REBUILT + 50 * turn for turn in range(200)]
    # The summary call writes its last turn for five minutes, as a subagent would.
    written = (60_000 + REBUILT + 200 * 50) * WRITE_1H + 10_000 * WRITE_5M
    cost = written + (START + 60_000 + START + sum(after)) * READ + SUMMARY_CALL
    assert float(found["settings"]["input_usd"]) == near(cost)
    assert float(together["usd"]) == near(sum(sizes) * WRITE_5M - cost)
    assert float(together["usd"]) < sum(float(each["usd"]) for each in apart)


def test_the_lifetime_in_use_is_not_advised_for_a_tail_that_it_leaves_uncached(planned):
    rows = [(second, counts | {"input_tokens": 3000}) for second, counts in history(range(START, 40_000, 1000))]
    assert planned(rows)["actions"] == []


def after_a_break(size):
    return [*history([START, size]), (7200, usage(write_5m=size + 100))]


def test_compacting_before_a_break_saves_less_than_the_miss(planned):
    actions = {each["title"]: each for each in planned(after_a_break(200_000))["actions"]}
    saving = (200_000 - START - REBUILT) * WRITE_5M - 200_000 * READ - SUMMARY_CALL
    assert float(actions["Compact before a long break"]["usd"]) == near(saving)


def test_a_short_conversation_is_not_worth_compacting_before_a_break(planned):
    assert titles(planned(after_a_break(50_000))) == []


def test_a_miss_of_unknown_cause_is_given_no_saving(planned):
    assert titles(planned([*history([START, 40_000]), (30, usage(write_5m=41_000))])) == []


def test_the_text_has_the_lines_and_the_table_and_nothing_that_needs_code(plan):
    out = plan(history(long_at(70_000, 200), gap=600, is_hit=False)).out
    assert '"promptCacheTtl": "1h",' in out
    assert [line.split()[:4] for line in out.splitlines() if line.startswith("*")] == [["*", "100000", "67,000", "1"]]
    assert not [word for word in ("keep-alive", "Guard", "cache_control", "hindsight", "clearing") if word in out]


def test_both_lifetimes_are_printed_as_one_block(cli, tmp_path):
    sizes = range(START, 30_000, 1000)
    logs = session(tmp_path / "logs", history(sizes, lifetime="1h"), history(sizes, gap=600, is_hit=False))
    first = cli("plan", logs, "--date", DAY, "--format", "json").json["actions"][0]
    assert json.loads(first["code"]) == {"promptCacheTtl": "5m", "subagentPromptCacheTtl": "1h"}
    assert not first["lossy"]
