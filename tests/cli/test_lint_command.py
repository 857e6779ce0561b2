import json

import pytest

from tests.traffic import MARK, assistant, body, call, chat, text, tool, user

FAULTY = {"model": "claude-opus-5-5", "temperature": 0.2, "max_tokens": 10, "messages": [user("Héllo")]}
SOUND = {key: value for key, value in FAULTY.items() if key != "temperature"}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="request.json"):
        (tmp_path / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return tmp_path / name

    return save


def test_text_names_file_line_and_remedy(cli, saved):
    ran = cli("lint", path := saved(f"{json.dumps(SOUND)}\n{json.dumps(FAULTY)}\n"))
    assert ran.status == 1
    assert f"{path}:2: error sampling_not_allowed at /temperature" in ran.out
    assert "Fix: " in ran.out


def test_an_assumed_api_version_is_stated(cli, saved):
    assert "Judged under API version 2023-06-01" in cli("lint", saved(SOUND)).out
    assert "Judged under" not in cli("lint", saved(SOUND), "--api-version", "2026-10-21").out


def test_help_names_the_platforms(cli, capsys):
    with pytest.raises(SystemExit):
        cli("lint", "--help")
    assert "one of anthropic, aws, bedrock" in capsys.readouterr().out


def test_a_gap_does_not_fail(cli, saved):
    ran = cli("lint", saved(SOUND | {"model": "claude-next"}), "--format", "json")
    assert (ran.status, ran.json["requests"][0]["findings"][0]["severity"]) == (0, "gap")


def test_sarif(cli, saved):
    run = cli("lint", saved(FAULTY), "--format", "sarif").json["runs"][0]
    assert run["results"][0]["ruleId"] == run["tool"]["driver"]["rules"][0]["id"] == "sampling_not_allowed"


def test_codes_are_selected_and_ignored(cli, saved, monkeypatch, tmp_path):
    path = saved(FAULTY)
    assert cli("lint", path, "--ignore", "sampling_*").status == cli("lint", path, "--select", "beta_*").status == 0
    assert "no finding has the code" in cli("lint", path, "--ignore", "typo").err
    saved('[tool.ctxpolicy]\nignore = ["sampling_not_allowed"]\n', "pyproject.toml")
    monkeypatch.chdir(tmp_path)
    assert cli("lint", path).status == 0


@pytest.mark.parametrize(
    "written",
    [
        json.dumps,
        lambda request: "\ufeff" + json.dumps(request, indent=4, ensure_ascii=False).replace("\n", "\r\n") + "\r\n",
        lambda request: json.dumps([SOUND, request], separators=(",", ":")),
        lambda request: json.dumps({"id": "a", "request": request}) + "\n\n" + json.dumps({"request": SOUND}),
        lambda request: json.dumps({"requests": [{"custom_id": "a", "params": request}]}, indent=1),
    ],
)
def test_a_fix_is_written_only_on_request_and_changes_no_other_byte(cli, saved, written):
    path = saved(written(FAULTY))
    assert '-  "temperature": 0.2,' in cli("lint", path, "--fix", "--unsafe-fixes").out
    assert path.read_bytes() == written(FAULTY).encode()
    for _ in range(2):
        assert cli("lint", path, "--fix", "--write", "--unsafe-fixes").status == 0
        assert path.read_bytes() == written(SOUND).encode()


def test_closing_a_call_needs_unsafe_fixes(cli, saved):
    path = saved(body([user("Go."), assistant(call()), user("Stop.")]))
    assert cli("lint", path, "--fix", "--write").status == 1
    assert cli("lint", path, "--fix", "--write", "--unsafe-fixes").status == cli("lint", path).status == 0
    assert json.loads(path.read_text())["messages"][2]["content"][0]["is_error"]


def test_a_recording_is_never_rewritten(cli, saved):
    path = saved(before := json.dumps({"request": FAULTY, "status": 400}))
    assert cli("lint", path, "--fix", "--write", "--unsafe-fixes").status == 1
    assert path.read_text() == before


def test_a_line_that_cannot_be_checked_fails_the_run(cli, saved):
    ran = cli("lint", saved(json.dumps(SOUND) + "\n" + json.dumps(SOUND)[:30]))
    assert ran.status == 1
    assert ":2: the JSON is cut off" in ran.err


def test_control_characters_never_reach_the_terminal(cli, saved):
    assert "\x1b" not in cli("lint", saved(SOUND | {"model": "\x1b[2J"})).out


def test_explain(cli):
    assert cli("explain", "ttl_expired", "--format", "json").json["url"].endswith("/prompt-caching")
    assert "cache_ttl_order" in cli("explain").out
    assert "cache_ttl_order" in cli("explain", "cache_ttl_ordr").err


def test_a_budget_that_a_beta_may_allow_is_not_lowered(cli, saved):
    request = body(chat(1), "claude-sonnet-4-6", tools=[tool()], thinking={"type": "enabled", "budget_tokens": 20_000})
    before = (path := saved(request)).read_text()
    assert "warning thinking_budget_invalid" in cli("lint", path, "--write").out
    assert path.read_text() == before


@pytest.mark.parametrize(
    ("fields", "changes"),
    [
        ({"thinking": {"type": "disabled"}}, "how much the model thinks"),
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}, "max_tokens": 4000}, "how much the model thinks"),
        ({"model": "claude-opus-4-5", "output_config": {"effort": "xhigh"}}, "how much the model thinks"),
        ({"temperature": 0.2}, "how the answer is sampled"),
        ({"max_tokens": 900_000}, "where the answer may end"),
        ({"system": [text(f"Rule {n}.", cache_control=MARK) for n in range(5)]}, "what is cached"),
    ],
)
def test_a_fix_that_changes_the_answer_or_the_bill_is_withheld_and_says_so(cli, saved, fields, changes):
    before = (path := saved(SOUND | fields)).read_text()
    withheld = cli("lint", path, "--write")
    assert (path.read_text(), withheld.status) == (before, 1)
    fix = cli("lint", path, "--format", "json").json["requests"][0]["findings"][0]["fix"]
    assert (fix["safe"], changes in fix["changes"]) == (False, True)
    applied = cli("lint", path, "--write", "--unsafe-fixes")
    assert (applied.status, path.read_text() != before) == (0, True)
    assert all(changes in " ".join(ran.out.split()) for ran in (withheld, applied))


def test_a_safe_fix_is_applied_beside_one_that_is_withheld(cli, saved):
    ran = cli("lint", path := saved(FAULTY | {"usage": {}}), "--write", "--format", "json")
    assert json.loads(path.read_text()) == FAULTY
    repaired = ran.json["requests"][0]["repaired"]
    assert [[fix["title"] for fix in repaired[side]] for side in ("applied", "withheld")] == [
        ["remove usage"],
        ["remove temperature"],
    ]
