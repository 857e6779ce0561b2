"""Streams that fail, options that would be ignored, and counts that must not claim more than was checked."""

import json
import os
import subprocess
import sys

import pytest

from ctxpolicy.core.packet import ROOT
from tests.review.scenarios import cassette_of, evidence_of
from tests.traffic import at, billed, body, chat, user, write_trace

TO = ("--to", "claude-opus-5-6")
SOUND = {"model": "claude-opus-4-5", "max_tokens": 50, "messages": [user("Hi")]}
USAGE_ONLY = {"model": "claude-opus-4-5", "response": {"usage": {"input_tokens": 9, "output_tokens": 1}}}
POLICY = ROOT / "tests" / "policy" / "policy-v1.json"
COMMANDS = [
    *(f"-m ctxpolicy {name} log.jsonl" for name in ("audit", "lint", "count", "plan")),
    "-m ctxpolicy migrate log.jsonl --to claude-opus-5-6 --format json",
    "-m ctxpolicy diff log.jsonl:1 log.jsonl:2",
    *(f"-m ctxpolicy {name}" for name in ("models", "explain", "--help")),
    f"-m ctxpolicy review '{evidence_of('approved')}' --replay '{cassette_of('approved')}' --out out",
    f"'{ROOT}/scripts/validate_context_policy.py' '{POLICY}'",
    f"'{ROOT}/scripts/package_skill.py' zip skill.zip",
]


@pytest.fixture
def log(tmp_path):
    return write_trace(tmp_path / "log.jsonl", billed([at(20 * n, body(chat(n))) for n in (1, 2)]))


@pytest.fixture
def shell(tmp_path, log):
    def run(arguments):
        environment = os.environ | {"PYTHONPATH": str(ROOT / "scripts")}
        command = ["sh", "-c", f"'{sys.executable}' {arguments}"]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


@pytest.fixture
def saved(tmp_path):
    def save(*records):
        (tmp_path / "requests.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        return tmp_path / "requests.jsonl"

    return save


@pytest.mark.parametrize("redirect", [">/dev/full", ">&-"])
@pytest.mark.parametrize("command", COMMANDS, ids=range(len(COMMANDS)))
def test_output_that_cannot_be_written_is_a_one_line_error(shell, command, redirect):
    if redirect == ">/dev/full" and not os.access("/dev/full", os.W_OK):
        pytest.skip("this system has no /dev/full")
    ran = shell(f"{command} {redirect}")
    assert (ran.returncode, ran.stderr.count("\n"), ran.stderr[:10]) == (2, 1, "ctxpolicy:")


@pytest.mark.parametrize("command", ["audit -", "lint -", "diff - log.jsonl:1", "migrate - --to claude-opus-5-6"])
def test_closed_standard_input_is_a_one_line_error(shell, command):
    ran = shell(f"-m ctxpolicy {command} <&-")
    assert (ran.returncode, ran.stderr) == (2, "ctxpolicy: standard input is closed; name a file in place of -\n")


def test_closed_standard_error_changes_neither_the_output_nor_the_exit_code(shell):
    assert json.loads(shell("-m ctxpolicy audit log.jsonl --format json 2>&- <&-").stdout)["totals"]["requests"] == 2
    for redirect in ("2>&-", "2</dev/null"):
        ran = shell(f"-m ctxpolicy audit missing {redirect}")
        assert (ran.returncode, ran.stdout) == (2, "")


@pytest.mark.parametrize(
    ("command", "option"),
    [
        *(("audit", option) for option in (["--zdr"], ["--policy", POLICY], ["--reduce"], ["--keep-tool", "x"])),
        *(("audit", option) for option in (["--keep-results", 0], ["--max-turns", 5], ["--policy-for", "x"])),
        *(("plan", option) for option in (["--zdr"], ["--reserve", 9], ["--max-conversation-usd", 3])),
    ],
)
def test_a_policy_option_needs_out(cli, log, command, option):
    ran = cli(command, log, *option)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert f"{option[0]} would be ignored without --out" in ran.err


def test_a_plan_takes_the_options_that_move_its_prices(cli, log):
    assert cli("plan", log, "--reduce", "--keep-results", 2, "--policy", POLICY).status == 0


@pytest.mark.parametrize("option", [["--keep-tool", "x"], ["--zdr"], ["--since", "2026-01-01"], ["--excerpts"]])
def test_saved_evidence_takes_no_option_that_drafts(cli, tmp_path, option):
    ran = cli("review", evidence_of("approved"), "--replay", cassette_of("approved"), "--out", tmp_path, *option)
    assert (ran.status, list(tmp_path.iterdir())) == (2, [])
    assert f"{option[0]} would be ignored" in ran.err


@pytest.mark.parametrize("options", [["--out", "facts.json"], ["--about", "price", "--format", "json"]])
def test_models_takes_no_option_that_it_would_ignore(cli, options):
    ran = cli("models", *options)
    assert (ran.status, "would be ignored" in ran.err) == (2, True)


@pytest.mark.parametrize("command", [["lint"], ["migrate", *TO]])
def test_requests_without_bodies_are_said_to_be_unchecked(cli, saved, command):
    path = saved({"request": SOUND}, USAGE_ONLY, USAGE_ONLY)
    assert "Not checked: 2 requests logged without a body" in cli(*command, path).out
    assert cli(*command, path, "--format", "json").json["unchecked"]["requests_without_bodies"] == 2
    assert "Not checked: 2" in cli(*command, path, "--format", "sarif").out


@pytest.mark.parametrize("command", [["lint"], ["migrate", *TO]])
def test_a_log_with_no_bodies_gets_no_count_of_errors(cli, saved, command):
    ran = cli(*command, saved(USAGE_ONLY))
    assert "0 errors" not in ran.out
    assert "no request bodies" in ran.out + ran.err


@pytest.mark.parametrize("command", [["lint"], ["migrate", *TO]])
def test_an_unreadable_record_is_said_to_be_unchecked(cli, saved, command):
    ran = cli(*command, saved({"request": SOUND}, {"request": "damaged"}))
    assert (ran.status, "could not be read" in ran.out) == (1, True)


@pytest.mark.parametrize("command", [["lint"], ["migrate", *TO]])
def test_errors_that_a_selection_hides_are_named(cli, saved, command):
    path = saved(SOUND | {"model": "claude-opus-5-6", "top_k": 3})
    assert "hides (sampling_not_allowed)" in cli(*command, path, "--select", "beta_*").out


def test_a_from_that_matches_nothing_is_refused(cli, saved):
    ran = cli("migrate", saved(SOUND), *TO, "--from", "claude-opus-45")
    assert (ran.status, "no request is for such a model" in ran.err) == (2, True)


@pytest.mark.parametrize("options", [[], ["--ignore", "sampling_not_allowed"]])
def test_a_model_does_not_move_while_its_repairs_are_withheld(cli, saved, options):
    path = saved(SOUND, SOUND | {"temperature": 0.2})
    before, ran = path.read_text(), cli("migrate", path, *TO, "--write", *options)
    assert (path.read_text(), ran.status) == (before, 1)
    assert "is left as it is: moved, it would still draw sampling_not_allowed" in ran.out
    assert cli("migrate", path, *TO, "--write", "--unsafe-fixes").status == 0
    assert list(map(json.loads, path.read_text().splitlines())) == [SOUND | {"model": TO[1]}] * 2


def test_requests_on_several_models_are_not_merged_in_silence(cli, saved):
    cheap = SOUND | {"model": "claude-haiku-4-5"}
    path = saved(SOUND, cheap)
    before, ran = path.read_text(), cli("migrate", path, *TO, "--write")
    assert (path.read_text(), ran.status) == (before, 2)
    assert "claude-haiku-4-5, claude-opus-4-5" in ran.err
    assert "--from" in cli("migrate", path, *TO).out
    cli("migrate", path, *TO, "--write", "--from", SOUND["model"])
    assert list(map(json.loads, path.read_text().splitlines())) == [SOUND | {"model": TO[1]}, cheap]
