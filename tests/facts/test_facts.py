import json
from datetime import date

import pytest

from ctxpolicy.facts import load_facts
from tests.standin import StandIn, pointed_at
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
    assert "active, with no retirement date" in cli("models", "claude-haiku-4-5", "--date", "2027-01-01").out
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


def test_live_models_are_asked_for_in_every_lifecycle(cli, tmp_path):
    old = {"type": "model", "id": "claude-gone", "lifecycle": "retired", "created_at": "2024-01-01T00:00:00Z"}
    with StandIn(models=[old]) as api, pointed_at(api):
        assert cli("models", "--live", "--out", tmp_path / "own.json").status == 0
    assert load_facts(tmp_path / "own.json").model("claude-gone").lifecycle == "retired"


def test_the_drift_report_finds_a_planted_price_and_page(tmp_path, capsys):
    price = dict.fromkeys(("input", "output", "read", "write_5m", "write_1h"), "9")
    (tmp_path / "own.json").write_text(json.dumps({"models": {"claude-opus-5-5": {"price": price}}}))
    (tmp_path / "api").mkdir()
    (tmp_path / "api" / "errors.md").write_text("Use `claude-opus-9`.")
    assert check_facts.main(["--facts", str(tmp_path / "own.json"), "--pages", str(tmp_path)]) == 1
    shown = capsys.readouterr().out
    assert "claude-opus-5-5 input is 4 there and 9 here" in shown
    assert "errors: the model claude-opus-9 is not in the facts" in shown
