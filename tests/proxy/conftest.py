import asyncio
import json
import os
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from ctxpolicy.core.packet import ROOT
from ctxpolicy.proxy.server import serving
from ctxpolicy.proxy.settings import Settings
from tests.policy.test_validator import changed
from tests.proxy.support import ONLY_MARKERS, PATIENCE, PROXY, Client, RawUpstream

_MODES = {
    "record": {},
    "optimize": {"optimize": True},
    "repair": {"repairs": ("volatile_system", "sliding_window")},
    "policy": {"policy": ONLY_MARKERS},
}


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(params=_MODES)
def mode(request):
    return _MODES[request.param]


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace.jsonl"


@pytest.fixture
def upstream():
    server = RawUpstream()
    yield server
    server.stop()


@pytest.fixture
def elsewhere():
    """A second server, which the proxy must never call."""
    server = RawUpstream()
    yield server
    server.stop()


@pytest.fixture
def skip_ahead(monkeypatch):
    """Moves the clock of the proxies that are started afterwards."""
    skipped = []
    monkeypatch.setattr("ctxpolicy.proxy.server.time", SimpleNamespace(time=lambda: time.time() + sum(skipped)))
    monkeypatch.setattr("ctxpolicy.live.warming._POLL_SECONDS", 0.005)
    return skipped.append


@pytest.fixture
def proxied(upstream, trace, tmp_path, monkeypatch):
    """Starts a recording proxy in a thread, and gives its client. `policy` is changes to the stored one."""
    monkeypatch.setattr("ctxpolicy.proxy.listening.SHUTDOWN_SECONDS", 1)

    def start(policy=None, **options):
        if policy is not None:
            options["policy"] = tmp_path / "policy.json"
            options["policy"].write_text(json.dumps(policy if "format" in policy else changed(policy)))
        return stack.enter_context(_in_a_thread(Settings(**{"upstream": upstream.url, "record": trace} | options)))

    with ExitStack() as stack:
        yield start


@contextmanager
def _in_a_thread(settings):
    loop, proxy = asyncio.new_event_loop(), serving(settings)
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield Client(asyncio.run_coroutine_threadsafe(proxy.__aenter__(), loop).result(PATIENCE).url)
        asyncio.run_coroutine_threadsafe(proxy.__aexit__(None, None, None), loop).result(PATIENCE)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join(PATIENCE)
        loop.close()


@pytest.fixture
def spawned(upstream, trace, tmp_path):
    """Starts the real command, recording, and gives its process and client. Its log is `log.txt`."""
    processes = []

    def start(*options, through=()):
        command = [*through, *PROXY, "--upstream", upstream.url, "--record", str(trace), *options]
        with (tmp_path / "log.txt").open("w") as log:
            environment = os.environ | {"PYTHONPATH": str(ROOT / "scripts")}
            processes.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment))
        told = b""
        while not told.rstrip().endswith(b"}") and (line := process.stdout.readline()):
            told += line
        return process, Client(json.loads(told)["url"])

    yield start
    for process in processes:
        process.kill()
        process.communicate()
