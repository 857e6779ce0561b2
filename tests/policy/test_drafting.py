"""What a draft assumes, and what it keeps of the policy before it."""

import json

import pytest

from tests.traffic import at, billed, body, chat, prose, tool, write_trace

SONNET = "claude-sonnet-5-5"
ROUTE = {"name": "all", "model": SONNET}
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
    return {entry["path"] for entry in policy["models"][0]["assumptions"]}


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
    [model], enforce = policy["models"], policy["enforce"]
    assert (model["bounds"]["turns"], model["editing"]["tool_results"]) == (240, None)
    assert (enforce["bounds"], enforce["safety_margin"]) == ({"seconds": 9000}, 700)
    assert enforce["retention"] == {"tool_results": 2}
    assert assumed(policy) & {"/bounds/turns", "/bounds/seconds", "/ledger/safety_margin"} == {"/bounds/turns"}


def test_what_a_person_edited_outlasts_every_new_draft(draft, tmp_path):
    _, policy = draft()
    policy["enforce"] = {
        "routes": [ROUTE | {"markers": ["system 1h"]}],
        "bounds": {"usd": "7"},
        "edits": [{"model": SONNET, "thinking_turns_kept": 4}],
    }
    policy["gaps"] = [{"name": "gateway", "detail": "Not checked."}]
    save(tmp_path, policy)
    for _ in range(2):
        _, later = draft(turns=30, cache_control=...)
        assert (later["enforce"], later["gaps"]) == (policy["enforce"], policy["gaps"])
        assert "/bounds/usd" not in assumed(later)


def test_a_planned_route_is_planned_again_until_a_person_edits_it(draft, tmp_path):
    _, policy = draft(turns=20, cache_control=...)
    [route] = policy["enforce"]["routes"]
    other_feature = {"system": prose(120, 1).replace(" ", " very "), "tools": [tool()]}
    assert route not in draft(turns=20, cache_control=..., **other_feature)[1]["enforce"]["routes"]
    route["markers"] = ["system 1h"]
    save(tmp_path, policy)
    assert draft(turns=20, cache_control=..., **other_feature)[1]["enforce"]["routes"][0] == route


def test_a_stated_route_stays_when_the_log_has_only_another_model(draft, tmp_path):
    _, policy = draft()
    policy["enforce"]["routes"] = [ROUTE | {"markers": ["system 1h"]}]
    save(tmp_path, policy)
    told, later = draft("--max-turns", "30", model="claude-opus-5-5")
    assert "Policy approved" in told
    assert later["enforce"]["routes"][0] == policy["enforce"]["routes"][0]
    assert [(each["id"], "turns" in each["bounds"]) for each in later["models"]] == [
        ("claude-opus-5-5", False),
        (SONNET, False),
    ]


def test_stated_edits_follow_the_application_to_a_new_model(draft, tmp_path):
    _, policy = draft()
    policy["enforce"]["edits"] = [{"model": SONNET, "thinking_turns_kept": 4}]
    save(tmp_path, policy)
    _, later = draft(model="claude-opus-5-5")
    assert later["enforce"]["edits"] == [{"model": "claude-opus-5-5", "thinking_turns_kept": 4}]
    assert len(later["models"]) == 1


def test_a_plan_prices_the_caching_that_a_person_wrote(draft, cli, tmp_path):
    """Twenty turns 20 seconds apart all read the history. With only the system prompt marked, none would."""
    _, policy = draft(turns=20)
    policy["enforce"]["routes"] = [ROUTE | {"markers": ["system"]}]
    save(tmp_path, policy)
    plan = cli("plan", tmp_path / "log.jsonl", "--out", tmp_path / "out", "--format", "json").json
    assert float(plan["lossless"]["input_usd"]) > 2 * float(plan["recorded"]["input_usd"])
    assert [each["name"] for each in plan["candidates"] if each["chosen"]] == ["the caching that you stated"]


def test_three_routes_on_two_models_fit_a_screen_and_reach_both_reports(cli, tmp_path):
    features = [(SONNET, []), (SONNET, [tool()]), ("claude-opus-5-5", [])]
    requests = (
        at(420 * turn + number, body(chat(turn, number), model, tools=tools or ..., cache_control=...))
        for number, (model, tools) in enumerate(features)
        for turn in range(1, 15)
    )
    log = write_trace(tmp_path / "log.jsonl", billed(requests))
    assert (
        "Policy approved" in cli("audit", log, "--out", tmp_path / "out", "--date", "2027-01-01", "--max-turns", 50).out
    )
    text = (tmp_path / "out" / "policy.json").read_text()
    routes = json.loads(text)["enforce"]["routes"]
    assert sorted(route["model"] for route in routes) == sorted(model for model, _ in features)
    assert text.splitlines().index('  "models": [') <= 40
    assert not any(sentence in text for sentence in prose(120).split(". "))
    for name in ("report.md", "report.html"):
        enforced = (tmp_path / "out" / name).read_text().partition("What the guard enforces")[2]
        assert all(route["name"] in enforced and ", ".join(route["markers"]) in enforced for route in routes)
        assert "Bounds: turns 50." in enforced


@pytest.mark.parametrize("is_named", [False, True])
def test_a_route_that_changes_nothing_is_written_only_where_another_would_take_its_traffic(cli, tmp_path, is_named):
    """One feature sends no marker. The other is cached well, and has either tools of its own or just a name."""
    tools, name = (..., "cached") if is_named else ([tool()], None)
    unmarked = (at(20 * turn, body(chat(turn), cache_control=...)) for turn in range(1, 21))
    cached = (at(900 + 20 * turn, body(chat(turn, 1), tools=tools), route=name) for turn in range(1, 21))
    cli("audit", write_trace(tmp_path / "log.jsonl", billed([*unmarked, *cached])), "--out", tmp_path / "out")
    changed, *others = json.loads((tmp_path / "out" / "policy.json").read_text())["enforce"]["routes"]
    assert changed["markers"]
    assert others == [{"name": "cached", "model": SONNET, "match": {"name": "cached"}}] * is_named
