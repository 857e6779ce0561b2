"""SKILL.md's paths, with each command read from the page and run as written."""

import json
import os
import shlex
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
