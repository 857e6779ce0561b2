import pytest

from tests.standin import Clock, StandIn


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
