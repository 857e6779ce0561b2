"""SKILL.md's paths, with each command read from the page and run as written."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pytest

from ctxpolicy.core.packet import ROOT
from tests.skill_path import CLOCK, MODEL, commands_under, repository_commands, write_application


class Shell(NamedTuple):
    folder: Path

    def __call__(self, command):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = {"PATH": path, "HOME": str(self.folder), "PYTHONPATH": str(ROOT / "scripts")}
        line = ["sh", "-c", f"python -m ctxpolicy {command}"]
        ran = subprocess.run(line, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert ran.returncode == 0, (command, ran.stdout, ran.stderr)
        return ran.stdout + ran.stderr


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    return Shell(write_application(tmp_path_factory.mktemp("application")))


@pytest.fixture(scope="module")
def walked(shell):
    """What each step of the repository path printed. It leaves the faulty program's traces, with and without bodies."""
    commands, source = repository_commands(), shell.folder / "app.py"
    said = {step: shell(commands[step]) for step in ("before", "lint", "migrate")}
    shell(commands["before"].replace("--bodies", "").replace("before.jsonl", "hashes.jsonl"))
    source.write_text(source.read_text().replace(CLOCK, ""))
    return said | {step: shell(commands[step]) for step in ("after", "against")}


def test_the_repository_path_finds_the_fault_and_shows_the_saving(shell, walked):
    assert "cache_system_changed" in walked["before"]
    assert "4 requests: 0 errors" in walked["lint"]
    assert "app.py:12: warning stop_reason_unhandled" in walked["migrate"]
    assert "Against before.jsonl: better" in walked["against"]
    before, after = (
        Decimal(json.loads(shell(f"audit {name}.jsonl --format json"))["totals"]["usd"]) for name in ("before", "after")
    )
    # Four writes at 1.25 become one write and three reads at 0.1: 1.55 / 5, and a little for the uncached turns.
    assert 0.31 <= after / before < 0.34


def test_a_second_run_into_one_trace_is_pointed_out(shell, walked):
    assert "earlier calls" not in walked["after"]
    (shell.folder / "again.jsonl").write_bytes((shell.folder / "after.jsonl").read_bytes())
    assert "again.jsonl also holds earlier calls" in shell(repository_commands()["after"].replace("after.", "again."))


@pytest.mark.parametrize(
    "words",
    [
        "run --offline -- touch ran",
        "--bare run --offline -- touch ran",
        "proxy",
        "review x",
        "lint --write",
        "count --liv",
    ],
)
def test_the_approved_launcher_refuses_what_runs_or_spends(tmp_path, words):
    assert "\nallowed-tools: Bash(${CLAUDE_SKILL_DIR}/scripts/run.sh --safe *)\n" in (ROOT / "SKILL.md").read_text()
    line = ["sh", ROOT / "scripts" / "run.sh", "--safe", *words.split()]
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    ran = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=30)
    assert (ran.returncode, "--safe is only for" in ran.stderr, (tmp_path / "ran").exists()) == (2, True, False)


def test_lint_sends_source_to_migrate(cli, shell):
    ran = cli("lint", shell.folder / "app.py")
    assert (ran.status, "ctxpolicy migrate" in ran.err) == (2, True)


def test_every_quick_question_is_answered(cli, shell, walked, monkeypatch):
    monkeypatch.chdir(shell.folder)
    assert cli("audit", "after.jsonl", "--out", "quick").status == 0
    values = {"LOG": "before.jsonl", "FILE": "before.jsonl", "A": "before.jsonl:1", "B": "before.jsonl:2", "N": 30_000}
    values |= {"MODEL": MODEL, "SOURCE": "app.py", "POLICY": "quick/policy.json"}
    values |= {"ERROR": "prompt is too long: 210000 tokens > 200000 maximum"}
    commands = commands_under("A quick question", **values)
    assert len(commands) == 11
    for command in commands:
        ran = cli(*shlex.split(command))
        assert (ran.status in (0, 1), bool(ran.out)) == (True, True), (command, ran.err)


def scripted_answer(policy):
    """It stands in for the producer's, and meets the requirement with a bound that the draft lacks."""
    assert "seconds" not in policy["enforce"]["bounds"]
    return {
        "reasoning": "A clock in the system prompt loses the cache.",
        "claims": [{"text": "The system prompt changes on each turn.", "basis": "computed", "evidence": ["finding1"]}],
        "changes": [{"path": "/enforce/bounds/seconds", "value": "3600"}],
        "places": [{"finding": "finding1", "file": "app.py", "line": 10}],
        "edits": [{"file": "app.py", "old": CLOCK, "new": ""}],
        "requirements": [{"requirement": 1, "settings": ["/enforce/bounds/seconds"], "note": ""}],
    }


@pytest.mark.parametrize("log", ["before.jsonl", "hashes.jsonl"], ids=["bodies", "no bodies"])
def test_the_policy_path_ends_in_a_current_report_with_the_verdict(cli, shell, walked, tmp_path, log):
    folder, verdict, source = tmp_path / "out", tmp_path / "verdict.json", tmp_path / "source"
    source.mkdir()
    values = {"LOG": shell.folder / log, "DIR": folder, "SOURCE": write_application(source), "VERDICT": verdict}
    *stages, check, record = commands_under("A whole policy", WORDS="Stop after an hour.", **values)
    assert len(stages) == 9
    for command in stages:
        ran = cli(*shlex.split(command))
        assert (ran.status, bool(ran.out)) == (0, True), (command, ran.out, ran.err)

    def policy():
        return json.loads((folder / "policy.json").read_text())

    (folder / "answer.json").write_text(json.dumps(scripted_answer(policy())))
    ran = cli(*shlex.split(check))
    assert ran.status == 0, ran.out + ran.err
    assert policy()["enforce"]["bounds"] == {"turns": 50, "seconds": 3600}
    assert policy()["enforce"]["retention"] == {"tool_results": 3}
    assert "+    text = RULES" in (folder / "fix.patch").read_text()
    assert "A clock in the system prompt loses the cache." in (folder / "report.md").read_text()

    objection = "An hour is too short for this chat."
    verdict.write_text(json.dumps({"objections": [{"check": "E3", "text": objection}], "verdict": "refute"}))
    assert cli(*shlex.split(record)).status == 1
    assert objection in (folder / "report.md").read_text()
    assert cli(*shlex.split(check)).status == 0
    verdict.write_text(json.dumps({"objections": [], "verdict": "approve"}))
    ran = cli(*shlex.split(record))
    assert (ran.status, ran.out.startswith("approved")) == (0, True), ran.out + ran.err


@pytest.mark.parametrize(("name", "program"), [("patch", "desk.py"), ("requirements", "close.py quarter")])
def test_a_recorded_review_s_patch_lowers_the_simulated_bill(tmp_path, name, program):
    example, shell = ROOT / "examples" / "reviews" / name, Shell(tmp_path)
    shutil.copytree(example / "app", tmp_path, dirs_exist_ok=True)
    subprocess.run(["git", "apply", example / "fix.patch"], cwd=tmp_path, check=True)
    shell(f"run --offline --policy {example / 'policy.json'} --record after.jsonl -- python {program}")
    before, after = (
        Decimal(json.loads(shell(f"audit {log} --format json"))["totals"]["usd"])
        for log in (example / "trace.jsonl", "after.jsonl")
    )
    assert 0 < after < before / 2
