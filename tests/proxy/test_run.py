"""`ctxpolicy run`, as a process of its own around small programs."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys

import pytest

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.packet import ROOT
from ctxpolicy.offline import DUMMY_KEY
from ctxpolicy.proxy.environment import child_environment, existing_upstream
from ctxpolicy.proxy.held_log import MOST_HELD, held_log
from tests.standin import StandIn

URL = "http://127.0.0.1:5000"
RUN = (sys.executable, "-m", "ctxpolicy", "run")
# Three calls, each with another first word in its system prompt. Its arguments are the path and the exit code.
MISSING = """
import json, os, sys, urllib.request
for turn in range(3):
    system = [{"type": "text", "text": f"{turn} " + "Be brief. " * 2000, "cache_control": {"type": "ephemeral"}}]
    messages = [{"role": ("user", "assistant")[n % 2], "content": f"Line {n}"} for n in range(2 * turn + 1)]
    body = {"model": "claude-sonnet-4-6", "max_tokens": 50, "system": system, "messages": messages}
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
    headers["content-type"] = "application/json"
    url = os.environ["ANTHROPIC_BASE_URL"] + sys.argv[1]
    reply = urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
    print(json.load(reply)["type"])
print("the program ends", file=sys.stderr)
sys.exit(int(sys.argv[2]))
"""
# Counts a signal's deliveries at the level of C, where two in quick succession are not merged.
COUNTING = """
import os, signal, sys, time
read, write = os.pipe()
os.set_blocking(write, False)
signal.set_wakeup_fd(write)
signal.signal(int(sys.argv[1]), lambda *_: None)
print("ready", flush=True)
first = os.read(read, 1)
time.sleep(0.5)
os.write(write, b".")
sys.exit(40 + len(os.read(read, 100)))
"""
SHOW_ENVIRONMENT = (sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))")


def missing(path="/v1/messages", status=0):
    return ("--", sys.executable, "-c", MISSING, path, str(status))


@pytest.fixture
def place(tmp_path):
    (tmp_path / "tmp").mkdir()
    folders = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path / "tmp"), "PYTHONPATH": str(ROOT / "scripts")}
    return {"cwd": tmp_path, "env": {"PATH": os.environ["PATH"], **folders}, "text": True}


@pytest.fixture
def run(place):
    def start(*arguments, launcher=RUN, stdin="", **variables):
        options = place | {"env": place["env"] | variables}
        return subprocess.run([*launcher, *arguments], input=stdin, capture_output=True, timeout=60, **options)

    return start


@pytest.mark.parametrize("path", ["/v1/messages", "/messages"])
def test_the_audit_follows_the_program_on_standard_error_and_leaves_no_file(run, tmp_path, path):
    ran = run("--offline", *missing(path))
    assert (ran.returncode, ran.stdout) == (0, "message\n" * 3)
    assert ran.stderr.startswith("the program ends\n")
    assert ran.stderr.count("cache_system_changed") == 1
    assert "3 requests" in ran.stderr
    assert "Simulated" in ran.stderr
    assert "trace.jsonl" not in ran.stderr
    assert [each for each in tmp_path.rglob("*") if each.is_file()] == []


def test_only_this_run_is_audited_where_the_trace_is_older(run, tmp_path):
    run("--offline", "--record", "trace.jsonl", *missing())
    ran = run("--offline", "--record", "trace.jsonl", *missing())
    assert ": 3 requests in" in " ".join(ran.stderr.split())
    assert len((tmp_path / "trace.jsonl").read_text().splitlines()) == 6


def test_an_existing_base_url_becomes_the_upstream(run):
    with StandIn() as api:
        ran = run(*missing(), ANTHROPIC_BASE_URL=f"{api.url}/v1/", ANTHROPIC_API_KEY=DUMMY_KEY)
    assert (ran.returncode, len(api.received)) == (0, 3)
    assert "cache_system_changed" in ran.stderr


def test_the_proxys_warnings_wait_for_the_command_to_end(run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        upstream = f"http://127.0.0.1:{closed.getsockname()[1]}"
        ran = run("--upstream", upstream, *missing(), ANTHROPIC_API_KEY=DUMMY_KEY)
    assert ran.returncode == 1
    assert ran.stderr.index("HTTP Error 502") < ran.stderr.index("ctxpolicy: no response from the upstream")


@pytest.mark.parametrize(("limit", "own", "status"), [("10%", 0, 1), ("10%", 7, 7), ("90%", 0, 0)])
def test_the_commands_failure_comes_before_the_budget(run, limit, own, status):
    ran = run("--offline", "--max-lost", limit, *missing(status=own))
    assert ran.returncode == status
    assert ("Over budget" in ran.stderr) == (limit == "10%")


@pytest.mark.parametrize(("budget", "status"), [((), 0), (("--max-usd", "1"), 2)])
def test_no_call_is_explained_and_keeps_no_budget(run, budget, status):
    ran = run("--offline", *budget, "--", "cat", stdin="passed on")
    assert (ran.returncode, ran.stdout) == (status, "passed on")
    assert "no call to the Messages API reached the proxy" in ran.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "told"),
    [
        (("--", "./absent"), 127, "./absent: command not found"),
        (("--", "./tmp"), 126, "./tmp: Permission denied"),
        (("--", "sh", "-c", "kill -KILL $$"), 137, "no call"),
        (("--",), 2, "name a command"),
        (("--record", "tmp", "--", "true"), 2, "regular file"),
        (("--excerpts", "--", "true"), 2, "without --bodies"),
    ],
)
def test_exit_codes_are_a_shells(run, arguments, status, told):
    ran = run("--offline", *arguments)
    assert ran.returncode == status
    assert told in ran.stderr
    assert "Traceback" not in ran.stderr


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.kill, signal.SIGTERM), (os.kill, signal.SIGHUP), (os.kill, signal.SIGINT), (os.killpg, signal.SIGINT)],
)
def test_a_signal_reaches_the_child_once(place, send, number):
    command = [*RUN, "--offline", "--", sys.executable, "-c", COUNTING, str(int(number))]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, start_new_session=True, preexec_fn=_default_signals, **place
    ) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, number)
        assert process.wait(30) == 41


def test_the_child_has_the_terminal_and_gets_ctrl_c_once(place):
    def take_terminal():
        _default_signals()
        os.login_tty(child_end)

    our_end, child_end = os.openpty()
    program = f"assert open('/dev/tty').readline() == 'typed\\n'\n{COUNTING}"
    command = [*RUN, "--offline", "--", sys.executable, "-c", program, str(int(signal.SIGINT))]
    with (
        subprocess.Popen(command, preexec_fn=take_terminal, **place) as process,
        os.fdopen(our_end, "r+b", buffering=0) as terminal,
    ):
        os.close(child_end)
        terminal.write(b"typed\n")
        assert [terminal.readline().strip() for _ in range(2)] == [b"typed", b"ready"]
        terminal.write(b"\x03")
        assert process.wait(30) == 41


def _default_signals():
    """A test runner in the background may have been told to ignore them."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def test_a_signal_that_the_caller_ignores_stays_ignored(run):
    ran = run("--offline", "--", "sh", "-c", "kill -HUP $$; echo alive", launcher=("nohup", *RUN))
    assert (ran.returncode, ran.stdout) == (0, "alive\n")


@pytest.mark.parametrize("own", ["", "/the/users/modules"])
def test_the_launcher_leaves_pythonpath_as_it_was(run, own):
    launcher = ("sh", str(ROOT / "scripts/run.sh"), "--bare", "run")
    ran = run("--offline", "--", *SHOW_ENVIRONMENT, launcher=launcher, PYTHONPATH=own, CTXPOLICY_PYTHON=sys.executable)
    seen = {name: value for name, value in json.loads(ran.stdout).items() if "PYTHONP" in name}
    assert seen == ({"PYTHONPATH": own} if own else {})


def test_offline_leaves_no_credential_and_no_way_round():
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY", "CLAUDE_API_KEY")
    removed = (
        *("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_IDENTITY_TOKEN_FILE", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_PROFILE"),
        *("CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR", "AWS_BEARER_TOKEN_BEDROCK"),
        *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"),
    )
    kept = {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "9", "CLAUDE_CODE_USE_POWERSHELL_TOOL": "1", "GITHUB_TOKEN": "other"}
    own = dict.fromkeys(keys + removed, "secret") | {"LLM_KEY": "sk-ant-secret"} | kept
    child = child_environment(own, URL, offline=True)
    assert {child[name] for name in (*keys, "LLM_KEY")} == {DUMMY_KEY}
    assert child.keys().isdisjoint(removed)
    assert kept.items() <= child.items()
    assert own.items() <= child_environment(own, URL, offline=False).items()


@pytest.mark.parametrize(
    ("own", "tool_search"),
    [
        ({}, "true"),
        ({"ENABLE_TOOL_SEARCH": "false"}, "false"),
        ({"ANTHROPIC_BASE_URL": "https://api.anthropic.com/"}, "true"),
        ({"ANTHROPIC_BASE_URL": "http://127.0.0.1:4000"}, None),
    ],
)
def test_claude_code_keeps_the_features_that_it_had(own, tool_search):
    assert child_environment(own, URL, offline=False).get("ENABLE_TOOL_SEARCH") == tool_search


@pytest.mark.parametrize(
    ("own", "exempt"),
    [
        ({}, None),
        ({"https_proxy": URL}, "127.0.0.1"),
        ({"HTTP_PROXY": URL, "NO_PROXY": ".test"}, ".test,127.0.0.1"),
        ({"ALL_PROXY": URL, "no_proxy": "*"}, "*"),
    ],
)
def test_loopback_is_exempt_from_the_users_proxy(own, exempt):
    child = child_environment(own, URL, offline=False)
    assert (child.get("no_proxy"), child.get("NO_PROXY")) == (exempt, exempt)


def test_base_urls_must_agree():
    assert existing_upstream({"ANTHROPIC_BASE_URL": "https://api.anthropic.com/v1", "ANTHROPIC_API_URL": ""}) is None
    assert existing_upstream({"ANTHROPIC_BASE_URL": f"{URL}/a", "ANTHROPIC_API_BASE": f"{URL}/a/v1/messages"}) == (
        f"{URL}/a"
    )
    with pytest.raises(CannotRun, match="ANTHROPIC_BASE_URL and ANTHROPIC_API_URL name different servers"):
        existing_upstream({"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_URL": f"{URL}/other"})


def test_a_flood_of_warnings_hides_no_error():
    log = logging.getLogger("ctxpolicy")
    with held_log() as held:
        for number in [0, *range(MOST_HELD + 3)]:
            log.warning("warning %d", number)
        log.error("the disk is full")
    assert held.lines() == ["the disk is full", *(f"warning {n}" for n in range(MOST_HELD)), "... and 3 more"]


def test_a_rejected_request_fails_the_audit_of_a_trace_without_text(run, cli, tmp_path):
    program = MISSING.replace('"max_tokens": 50', '"max_tokens": 50, "tools": [{"name": "a b", "input_schema": {}}]')
    run("--offline", "--record", "trace.jsonl", "--", sys.executable, "-c", program, "/v1/messages", "0")
    audited = cli("audit", tmp_path / "trace.jsonl")
    assert audited.status == 1
    assert "tool_name_invalid at /tools/0/name" in audited.out
    assert "a b" not in (tmp_path / "trace.jsonl").read_text()
