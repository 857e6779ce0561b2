"""Each framework's program, with its planted miss and without. `run.sh` starts this inside a network namespace."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import ctxpolicy
from ctxpolicy.core.packet import ROOT
from ctxpolicy.offline import DUMMY_KEY
from tests.client.session import raise_loopback
from tests.standin import StandIn

SOURCES = Path(__file__).with_name("programs")
PROGRAMS = {
    "TypeScript SDK": "node typescript_sdk.mjs",
    "Vercel AI SDK": "node vercel_ai.mjs",
    "LangChain": "python with_langchain.py",
    "pydantic-ai": "python with_pydantic_ai.py",
    "LiteLLM": "python with_litellm.py",
    "Claude Code": "sh claude_code.sh",
}
TAKE_A_GUARD = ("LangChain", "pydantic-ai")
TURNS = 3
PLANTED = "cache_system_changed"
# Nothing listens here. A client that used this proxy for a loopback call would fail.
DEAD_PROXY = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:9")
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DO_NOT_TRACK": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


def folder_with_programs(installs):
    """Inside the folder of installs, where node finds its modules."""
    folder = Path(tempfile.mkdtemp(dir=installs))
    shutil.copytree(SOURCES, folder, dirs_exist_ok=True)
    return folder


def audited(command, folder, path, **variables):
    environment = {"PATH": path, "HOME": str(folder), **QUIET, **variables}
    done = subprocess.run(
        command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    replies = [line for line in done.stdout.splitlines() if line.removeprefix("reply:").strip()]
    assert [line[:6] for line in replies] == ["reply:"] * TURNS, f"{command}: {done.stdout}{done.stderr}"
    return ctxpolicy.audit(folder / "trace.jsonl"), done.stderr


def misses(audit):
    return sum(group.count for group in audit.findings if group.code == PLANTED)


def under_run(name, installs, path):
    run = "ctxpolicy run --offline --record trace.jsonl --"
    command = f"{run} {PROGRAMS[name]}".split()
    planted, told = audited(command, folder_with_programs(installs), path, **DEAD_PROXY)
    assert (planted.totals.requests, misses(planted)) == (TURNS, TURNS - 1), f"{name}: {told}"
    assert PLANTED in told, f"{name}: {told}"
    steady, told = audited([*command, "--steady"], folder_with_programs(installs), path)
    assert (steady.totals.requests, misses(steady)) == (TURNS, 0), f"{name}: {told}"
    assert steady.totals.tokens.read > planted.totals.tokens.read, f"{name}: {told}"
    return f"{name} under run --offline: the planted miss is named, and goes with its cause."


def under_guard(name, installs, path):
    with StandIn() as api:
        command, variables = (
            f"{PROGRAMS[name]} --guard",
            {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": DUMMY_KEY},
        )
        audit, told = audited(command.split(), folder_with_programs(installs), path, **variables)
    assert (audit.totals.requests, misses(audit)) == (TURNS, TURNS - 1), f"{name}: {told}"
    return f"{name} with the guard: the planted miss is named."


def check_the_manual():
    """Every line of code on the page must be one that runs here."""
    sources = [file.read_text() for file in SOURCES.iterdir() if file.is_file()]
    tried = {line.strip() for source in sources for line in source.splitlines()}
    blocks = re.findall(r"```(?:python|js)\n(.*?)```", (ROOT / "docs/frameworks.md").read_text(), re.DOTALL)
    shown = {line.strip() for block in blocks for line in block.splitlines()}
    assert shown, "docs/frameworks.md shows no code"
    assert shown <= tried, f"docs/frameworks.md shows lines that no program has: {shown - tried}"


def main(installs, node, claude):
    check_the_manual()
    raise_loopback()
    path = os.pathsep.join(map(str, (installs / "python/bin", claude.parent, node.parent, "/usr/bin", "/bin")))
    trials = [partial(under_run, name) for name in PROGRAMS] + [partial(under_guard, name) for name in TAKE_A_GUARD]
    with ThreadPoolExecutor(2) as pool:
        outcomes = [pool.submit(trial, installs, path) for trial in trials]
        for outcome in outcomes:
            print(f"FAILED: {outcome.exception()}" if outcome.exception() else outcome.result(), flush=True)
    return int(any(outcome.exception() for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
