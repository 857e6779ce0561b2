import json
from datetime import date
from importlib.util import find_spec

import pytest

from ctxpolicy.facts import load_facts
from ctxpolicy.tokens import Anchor, TokenCounter
from tests.rules.cases import SEARCH, THOUGHT, png
from tests.standin import StandIn, pointed_at
from tests.traffic import assistant, body, chat, prose, text, user
from tools import check_facts


@pytest.mark.parametrize(
    "spelling",
    [
        "claude-haiku-4-5-20251001",
        "claude-haiku-4-5@20251001",
        "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-haiku-4-5-20251001-v1:0",
    ],
)
def test_each_platform_spells_the_same_model(facts, spelling):
    assert facts.model(spelling).id == "claude-haiku-4-5"


def test_nothing_is_inferred_from_a_name(facts):
    assert not facts.model("claude-opus-5-5-turbo").known


def test_prices_have_dates(facts):
    reads = [facts.model("claude-sonnet-5-5", day=date(2026, 10, day)).get("price")["read"] for day in (6, 7)]
    assert reads == ["0.20", "0.10"]


def test_old_facts_are_flagged(cli):
    assert "The facts date from" in cli("models", "--date", "2027-06-01").out
    assert "The facts date from" not in cli("models", "--date", "2027-01-02").out


def test_models_shows_sources_and_refuses_a_typo(cli, tmp_path):
    assert "cache_minimum: 512  [prompt-caching" in cli("models", "claude-opus-5-5").out
    assert cli("models", "claude-opus-55").status == 2
    (tmp_path / "own.json").write_text('{"models": {"claude-opus-5-5": {"windw": 5}}}')
    assert "did you mean window" in cli("models", "--facts", tmp_path / "own.json").err


def test_models_answers_one_question(cli):
    shown = cli("models", "claude-opus-4-5", "--about", "cache", "--date", "2027-01-01").out
    assert "ends 2027-01-22, replaced by claude-opus-5-6" in shown
    assert "The shortest prefix that is cached" in shown
    assert "max_output" not in shown


def test_live_models_become_a_facts_file(cli, tmp_path):
    listed = [
        {"type": "model", "id": "claude-next", "max_input_tokens": 2_000_000, "created_at": "2027-01-01T00:00:00Z"}
    ]
    with StandIn(models=listed) as api, pointed_at(api):
        assert cli("models", "--live", "--out", tmp_path / "own.json").status == 0
    assert load_facts(tmp_path / "own.json").model("claude-next").window == 2_000_000


def test_the_drift_report_finds_a_planted_price_and_page(tmp_path, capsys):
    price = dict.fromkeys(("input", "output", "read", "write_5m", "write_1h"), "9")
    (tmp_path / "own.json").write_text(json.dumps({"models": {"claude-opus-5-5": {"price": price}}}))
    (tmp_path / "api").mkdir()
    (tmp_path / "api" / "errors.md").write_text("Use `claude-opus-9`.")
    assert check_facts.main(["--facts", str(tmp_path / "own.json"), "--pages", str(tmp_path)]) == 1
    shown = capsys.readouterr().out
    assert "claude-opus-5-5 input is 4 there and 9 here" in shown
    assert "errors: the model claude-opus-9 is not in the facts" in shown


def tokens(facts, messages, model="claude-sonnet-4-6", tier="quick"):
    return TokenCounter(tier).count(body(messages, model, system=...), facts.model(model))


@pytest.mark.parametrize(("model", "patches"), [("claude-sonnet-4-6", 1560), ("claude-opus-5", 2691)])
def test_an_image_costs_its_documented_patches(facts, model, patches):
    assert (
        tokens(facts, [user(png(1920, 1080))], model).tokens - tokens(facts, [user(png(28, 28))], model).tokens
        == patches - 1
    )


def test_old_thinking_counts_only_where_the_model_keeps_it(facts):
    thought, bare = (
        [user("Hi"), assistant(*blocks, text("Hi")), user("Hi")] for blocks in ([THOUGHT | {"thinking": prose(50)}], [])
    )
    assert tokens(facts, thought, "claude-haiku-4-5").tokens == tokens(facts, bare, "claude-haiku-4-5").tokens
    assert tokens(facts, thought).tokens > tokens(facts, bare).tokens + 300


def test_what_precedes_a_summary_is_not_counted(facts):
    assert tokens(facts, [*chat(9), assistant({"type": "compaction", "content": "So far."}), user("On.")]).tokens < 150


def test_remote_media_has_no_upper_bound(facts):
    assert (
        tokens(facts, [user({"type": "image", "source": {"type": "url", "url": "https://example.com"}})]).high is None
    )


@pytest.mark.skipif(not find_spec("ctok"), reason="the exact tier needs Python 3.12")
def test_the_quick_bounds_hold_the_exact_count(facts):
    quick, exact = (tokens(facts, chat(9), tier=tier) for tier in ("quick", "exact"))
    assert (quick.tier, exact.tier) == ("quick", "exact")
    assert quick.low <= exact.tokens <= quick.high


def test_an_anchor_leaves_only_the_difference_to_estimate(facts):
    counter, model = TokenCounter("quick"), facts.model("claude-sonnet-5-5")
    plain, earlier = (counter.count(body(chat(turns)), model) for turns in (9, 8))
    anchored = counter.count(body(chat(9)), model, anchor=Anchor(body(chat(8)), earlier.tokens + 100))
    assert (anchored.tier, anchored.tokens) == ("anchored", plain.tokens + 100)
    assert anchored.high - anchored.low < (plain.high - plain.low) / 4


def test_count_asks_the_api_where_it_can(cli, tmp_path):
    (tmp_path / "log").write_text(f"{json.dumps(body(chat(1)))}\n{json.dumps(body(chat(1), tools=[SEARCH]))}\n")
    with StandIn() as api, pointed_at(api):
        asked, refused = cli("count", tmp_path / "log", "--live", "--format", "json").json["requests"]
    assert (asked["tier"], len(api.received)) == ("api", 1)
    assert "does not take the server tool" in refused["notes"][-1]
    assert "input tokens in all" in cli("count", tmp_path / "log").out
