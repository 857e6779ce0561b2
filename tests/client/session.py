"""One Claude Code session against the stand-in. `run.sh` starts it inside a network namespace."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

from ctxpolicy import rules
from ctxpolicy.core.packet import ROOT
from tests.standin import DUMMY_KEY, Reply, StandIn
from tests.traffic import call

_SET_FLAGS, _UP_LOOPBACK_RUNNING = 0x8914, 0x49


def raise_loopback():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == [], "not isolated"
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH14x", b"lo", _UP_LOOPBACK_RUNNING))


def respond(received):
    seen = json.dumps(received.body["messages"])
    if not received.body.get("tools") or "toolu_bash" in seen:
        return Reply("Done.")
    if "toolu_skill" not in seen:
        return Reply([call("toolu_skill", "Skill", input={"skill": "context-policy:context-policy"})])
    command = f"{ROOT}/scripts/run.sh --safe --bare audit {ROOT}/examples/chat-app"
    return Reply([call("toolu_bash", "Bash", input={"command": command})])


def main(claude):
    raise_loopback()
    with StandIn(respond=respond, enforce_rules=False) as api:
        own = {
            "ANTHROPIC_BASE_URL": api.url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        command = [claude, "-p", "Why does my cache miss?", "--plugin-dir", str(ROOT), "--allowedTools", "Skill"]
        done = subprocess.run(
            [*command, "--output-format", "stream-json", "--verbose"],
            env={"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], **own},
            cwd=Path.home(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=True,
        )
    start = next(event for event in map(json.loads, done.stdout.splitlines()) if event.get("subtype") == "init")
    assert "context-policy:context-policy" in start["skills"], start["skills"]
    assert {"context-policy:producer", "context-policy:verifier"} <= set(start["agents"]), start["agents"]
    sent = json.dumps([received.body for received in api.received])
    assert "Occupancy is uncached input" in sent, "the skill's body did not load"
    assert "cache_system_changed" in sent, f"the bundled command did not run: {done.stdout[-3000:]}"
    errors = [found for each in api.exchanges for found in rules.check(each, api.facts) if found.severity == "error"]
    assert not errors, errors
    print(f"Claude Code loaded the skill and ran its command; {len(api.received)} requests, no error.")


if __name__ == "__main__":
    main(sys.argv[1])
