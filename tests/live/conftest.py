import json
from itertools import count

import pytest

from ctxpolicy import Guard
from tests.policy.test_validator import changed
from tests.standin import Clock, StandIn
from tests.traffic import body, chat


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def api(facts, clock):
    with StandIn(facts=facts, clock=clock, gzip=True) as standin:
        yield standin


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace.jsonl"


@pytest.fixture
def guarded(api, clock):
    """A guard and its client, under a written-out policy, in which everything but the subtasks is stated."""
    guards = []

    def make(changes=None, **options):
        guards.append(Guard(changed(changes or {}), clock=clock, **options))
        return guards[-1], api.client(middleware=[guards[-1]])

    yield make
    for guard in guards:
        guard.close()


@pytest.fixture
def drafted(cli, facts, tmp_path):
    """The policy that a user gets by recording these requests and running `audit --out` with these options."""
    numbers = count()

    def draft(*options, requests=None, bodies=False):
        folder, clock = tmp_path / f"draft-{next(numbers)}", Clock()
        with StandIn(facts=facts, clock=clock) as standin:
            client = standin.client(middleware=[Guard(record=folder / "log.jsonl", bodies=bodies, clock=clock)])
            for request in requests or [body(chat(turn)) for turn in (1, 2, 3)]:
                client.beta.messages.create(**request)
                clock.advance(20)
        ran = cli("audit", folder / "log.jsonl", "--out", folder / "out", "--date", "2027-01-01", *options)
        assert ran.status == 0, ran.err
        return json.loads((folder / "out" / "policy.json").read_text())

    return draft
