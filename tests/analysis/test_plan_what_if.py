"""The plan without a log. Every expected cost is arithmetic on the published prices, in USD a million tokens."""

import json
from decimal import Decimal

import pytest

# Input 2, five-minute write 2.5, one-hour write 4, read 0.2. Its cache minimum is 1,024 tokens.
SONNET = ("--model", "claude-sonnet-5")
BIG = (*SONNET, "--tokens", "100k")


@pytest.fixture
def ask(cli):
    return lambda *options: cli("plan", *options, "--date", "2027-01-01", "--format", "json").json


def costs(answer):
    return {each["name"]: float(each["input_usd"]) for each in answer["options"]}


def test_every_way_is_priced(ask):
    answer = ask(*BIG, "--pause", "15m")
    # Three keep-alives, at 290, 580 and 870 seconds, follow each of the ten requests.
    expected = {"none": 2, "5m": 2.5, "1h": 0.4 + 9 * 0.02, "5m_keep_alive": 0.25 + 39 * 0.02, "1h_keep_alive": 0.58}
    assert costs(answer) == pytest.approx(expected)
    assert answer["cheapest"] == "1h"
    assert answer["code"] == 'request["system"][-1]["cache_control"] = {"type": "ephemeral", "ttl": "1h"}'


def test_cheap_reads_favour_keep_alives(ask):
    answer = ask("--model", "claude-fable-5-2", "--tokens", "100000", "--pause", "8m", "--turns", 5)
    assert costs(answer)["5m_keep_alive"] == pytest.approx(1 + (4 + 5) * 0.02)
    assert costs(answer)["1h"] == pytest.approx(1.6 + 4 * 0.02)
    assert (answer["cheapest"], answer["options"][3]["after_last_turn_usd"]) == ("5m_keep_alive", "0.02")
    assert '"max_tokens": 0' in answer["code"]


def test_the_pauses_at_which_the_answer_changes(ask):
    # Each keep-alive a pause costs 0.08 over four turns. The hour costs 0.15 more, and no caching 0.34 more than that.
    spans = [tuple(span.values()) for span in ask(*BIG, "--turns", 4)["by_pause"]]
    assert spans == [
        (0, 300, "5m"),
        (300, 590, "5m_keep_alive"),
        (590, 3600, "1h"),
        (3600, 3600 + 4 * 3540, "1h_keep_alive"),
        (3600 + 4 * 3540, None, "none"),
    ]


@pytest.mark.parametrize(("pause", "usd"), [("299s", 0.27), ("5m", 0.5), ("4m59s", 0.27), ("0.1h", 0.5)])
def test_an_entry_ends_with_its_lifetime(ask, pause, usd):
    assert costs(ask(*BIG, "--turns", 2, "--pause", pause))["5m"] == pytest.approx(usd)


def test_growth_fresh_tokens_and_several_pauses(ask):
    answer = ask(*BIG, "--turns", 4, "--growth", "10k", "--fresh", "1k", "--pause", "1m,10m")
    hit, miss, second_hit = 0.1 * 0.2 + 0.025, 0.12 * 2.5, 0.12 * 0.2 + 0.025
    assert costs(answer)["5m"] == pytest.approx(0.25 + hit + miss + second_hit + 4 * 0.002)
    renewals = 2 * (0.11 * 0.2 + 0.002) + 2 * (0.13 * 0.2 + 0.002)
    kept = 0.25 + hit + (0.11 * 0.2 + 0.025) + second_hit + 4 * 0.002 + renewals
    assert costs(answer)["5m_keep_alive"] == pytest.approx(kept)


def test_a_prefix_under_the_minimum_is_not_cached(ask):
    answer = ask(*SONNET, "--tokens", 1000, "--pause", "8m")
    assert (set(costs(answer).values()), answer["cheapest"], answer["code"]) == ({0.02}, "none", "")
    assert "1,024" in answer["notes"][0]
    grown = ask(*SONNET, "--tokens", 1000, "--growth", 1000, "--turns", 3)
    assert costs(grown)["5m"] == pytest.approx((1000 * 2 + 2000 * 2.5 + 2000 * 0.2 + 1000 * 2.5) / 1e6)


def test_a_long_prompt_moves_wholly_to_the_higher_price(ask):
    answer = ask("--model", "claude-haiku-5-5", "--tokens", "100k", "--growth", "20k", "--turns", 2)
    assert costs(answer)["none"] == pytest.approx(0.1 * 0.1 + 0.12 * 0.5)
    assert costs(answer)["5m"] == pytest.approx(0.1 * 0.125 + 0.1 * 0.05 + 0.02 * 0.625)


def test_a_day_and_a_month(ask):
    answer = ask(*BIG, "--calls-a-day", 96)
    assert costs(answer)["1h"] == pytest.approx(96 * 0.02)
    assert costs(answer)["5m_keep_alive"] == pytest.approx(96 * 4 * 0.02)
    assert Decimal(answer["options"][0]["monthly_usd"]) == 96 * 30 * Decimal("0.2")
    assert ask(*BIG, "--conversations-a-day", 7)["options"][0]["monthly_usd"] == str(2 * 7 * 30)


def test_converse_has_no_keep_alives_and_bedrock_no_automatic_marker(ask):
    traffic = ("--model", "global.anthropic.claude-sonnet-5", "--tokens", "100k", "--turns", 4, "--pause", "8m")
    answer = ask(*traffic, "--converse")
    assert [each["possible"] for each in answer["options"]] == [True, True, True, False, False]
    assert (answer["cheapest"], "cachePoint" in answer["code"]) == ("1h", True)
    assert ask(*traffic, "--growth", 10)["code"].startswith('request["messages"][-1]["content"][-1]["cache_control"]')


def test_what_is_unknown_is_a_gap(cli, ask, tmp_path):
    ran = cli("plan", "--model", "claude-next", "--tokens", 5000)
    assert (ran.status, "Gap: No price" in ran.out, "$" in ran.out) == (1, True, False)
    price = {"input": "1", "read": "0.1", "write_5m": "1.25", "write_1h": "2", "output": "5"}
    (own := tmp_path / "own.json").write_text(json.dumps({"models": {"claude-next": {"price": price}}}))
    priced = ask("--model", "claude-next", "--tokens", 5000, "--facts", own)
    assert (costs(priced)["none"], "cache minimum" in priced["gaps"][0]) == (0.05, True)


def test_the_defaults_are_printed(cli):
    shown = " ".join(cli("plan", *BIG).out.split())
    assert shown.startswith("Cheapest: five minutes. Input costs $0.4300 a conversation, against $2.00")
    assert "10 requests from a cold cache (--turns), starting 1m apart (--pause), each adding 0 tokens" in shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "name a log"),
        ((*BIG, "--pause", "15"), "with its unit"),
        ((*BIG, "--growth", "200k"), "window"),
        ((*BIG, "--out", "folder"), "--out would be ignored"),
        ((*BIG, "log.jsonl"), "--tokens would be ignored"),
        ((*BIG, "--calls-a-day", 5, "--pause", "1m"), "--pause would be ignored"),
        ((*BIG, "--turns", 2, "--pause", "1m,2m"), "no room"),
        ((*BIG, "--converse", "--provider", "vertex"), "an API of bedrock"),
    ],
)
def test_what_cannot_be_priced_is_refused(cli, options, message):
    ran = cli("plan", *options)
    assert (ran.status, message in ran.err) == (2, True)
