import json
import os
from datetime import date
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from ctxpolicy.cli import main
from ctxpolicy.facts import load_facts

# No test may reach the hosted API, whatever the shell that started it holds.
for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE_"))]:
    del os.environ[name]

settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session")
def facts():
    return load_facts(today=date(2027, 1, 1))


@pytest.fixture
def cli(capsys):
    def run(*args):
        status = main([str(arg) for arg in args])
        return Ran(status, *capsys.readouterr())

    return run
