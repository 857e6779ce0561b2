"""The manual's CI job: its own commands, on the example as it is and with a fault planted."""

import os
import shlex
import subprocess
import sys

import pytest
import yaml

from ctxpolicy.core.packet import ROOT

EXAMPLE = ROOT / "examples" / "ci-gate"
WORKFLOW = (EXAMPLE / "workflow.yml").read_text()
PROGRAM = (EXAMPLE / "app.py").read_text()
WITH_A_CLOCK = "import datetime\n" + PROGRAM.replace('f"You answer', 'f"It is {datetime.datetime.now()}. You answer')


class Runner:
    """A checkout of its own, with its own home and so its own hash key. Its commands stand in for the install."""

    def __init__(self, folder, program):
        self.folder = folder
        (folder / "bin").mkdir()
        (folder / "app.py").write_text(program)
        for name, arguments in (("python", ""), ("ctxpolicy", "-m ctxpolicy")):
            (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n')
            (folder / "bin" / name).chmod(0o755)
        steps = yaml.safe_load(WORKFLOW)["jobs"]["cached-prefix"]["steps"]
        self.recorded, self.gate = (self.run(step["run"]) for step in steps if step.get("name", "Install") != "Install")

    def run(self, command):
        path = f"{self.folder / 'bin'}{os.pathsep}{os.defpath}"
        environment = {"PATH": path, "HOME": str(self.folder), "PYTHONPATH": str(ROOT / "scripts")}
        return subprocess.run(
            ["sh", "-ec", command], cwd=self.folder, env=environment, capture_output=True, text=True, timeout=120
        )


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return Runner(tmp_path_factory.mktemp("healthy"), PROGRAM)


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    return Runner(tmp_path_factory.mktemp("broken"), WITH_A_CLOCK)


def test_the_manual_shows_the_workflow():
    assert f"```yaml\n{WORKFLOW}```" in (ROOT / "docs" / "ci.md").read_text()


def test_the_job_passes_on_the_healthy_program(healthy):
    assert (healthy.recorded.returncode, healthy.gate.returncode) == (0, 0), healthy.recorded.stderr
    assert "Simulated: Within budget: $0.00 (0.0%) lost" in healthy.gate.stdout


def test_the_job_fails_on_a_timestamp_and_names_it(broken):
    assert (broken.recorded.returncode, broken.gate.returncode) == (0, 1), broken.recorded.stderr
    assert all(words in broken.gate.stdout for words in ("Over budget", "cache_system_changed", "timestamp"))


def test_traces_under_different_hash_keys_compare(healthy, broken):
    before = shlex.quote(str(healthy.folder / "trace.jsonl"))
    compared = broken.run(f"ctxpolicy audit trace.jsonl --against {before} --fail-if-worse")
    assert compared.returncode == 1
    assert all(words in compared.stdout for words in ("system_changed appeared", "Paired with route-1", "simulated"))
    # Read as one log they cannot be judged, which also shows that the keys differ.
    assert "2 hash keys" in broken.run(f"ctxpolicy audit trace.jsonl {before} --max-lost 99% --format json").stdout
