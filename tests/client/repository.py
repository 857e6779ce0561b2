"""The real Claude Code takes the skill's path from a repository, with no network.

The model's side is scripted: a stand-in answers with the tool calls in `steps`, so this shows nothing about what a
model would choose. The client, its permissions, the commands, the edit and every tool result are real.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

from ctxpolicy.core.packet import ROOT
from tests.client.session import raise_loopback
from tests.skill_path import CLOCK, repository_commands, write_application
from tests.standin import DUMMY_KEY, Reply, StandIn
from tests.traffic import call

LAUNCHER, SAFE_LAUNCHER = (f"{ROOT}/scripts/run.sh {flags}" for flags in ("--bare", "--safe --bare"))


def bash(launcher, words):
    return "Bash", {"command": f"{launcher} {words}"}


def steps(folder):
    commands = {
        name: bash(LAUNCHER if words.startswith("run ") else SAFE_LAUNCHER, words)
        for name, words in repository_commands().items()
    }
    source = {"file_path": str(folder / "app.py")}
    return {
        "unloaded": commands["lint"],
        "skill": ("Skill", {"skill": "context-policy:context-policy"}),
        "before": commands["before"],
        "lint": commands["lint"],
        "read": ("Read", source),
        "edit": ("Edit", source | {"old_string": CLOCK, "new_string": ""}),
        "after": commands["after"],
        "against": commands["against"],
        "program": bash(LAUNCHER, "run -- touch ran"),
        "proxy": bash(LAUNCHER, "proxy --help"),
        "review": bash(LAUNCHER, "review --help"),
        "direct": ("Bash", {"command": "python app.py < questions.txt"}),
    }


def tool_results(claude, folder):
    """By step, as the client sent them back."""
    script, results = steps(folder), {}

    def respond(received):
        if not received.body.get("tools"):
            return Reply("Done.")
        for message in received.body["messages"]:
            blocks = [each for each in message["content"] if isinstance(each, dict) and "tool_use_id" in each]
            results.update({each["tool_use_id"].removeprefix("toolu_scripted_"): each for each in blocks})
        for step, (tool, arguments) in script.items():
            if step not in results:
                return Reply([call(f"toolu_scripted_{step}", tool, input=arguments)])
        return Reply("Done.")

    with StandIn(respond=respond, enforce_rules=False) as api:
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": mkdtemp(dir=Path.home()),
            "ANTHROPIC_BASE_URL": api.url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        # This stands for the user's consent to the offline runs. Only the skill's `allowed-tools` allows the rest.
        consent = f"Bash({LAUNCHER} run --offline *)"
        permissions = ["--permission-mode", "default", "--allowedTools", f"Skill,Read,Edit,{consent}"]
        subprocess.run(
            [claude, "-p", "Run this app offline and cut its bill.", "--plugin-dir", str(ROOT), *permissions],
            env=environment,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
            check=True,
        )
    return results


def main(claude):
    raise_loopback()
    folder = write_application(Path(mkdtemp(dir=Path.home())))
    results = tool_results(claude, folder)
    said = {step: json.dumps(result["content"]) for step, result in results.items()}
    refused = [step for step, result in results.items() if result.get("is_error")]
    assert refused == ["unloaded", "program", "proxy", "review", "direct"], said
    assert all("approval" in said[step] for step in refused), said
    assert "cache_system_changed" in said["before"], said["before"]
    assert "4 requests: 0 errors" in said["lint"], said["lint"]
    assert CLOCK not in (folder / "app.py").read_text()
    assert "$0.00 lost" in said["after"], said["after"]
    assert "Against before.jsonl: better" in said["against"], said["against"]
    before, after = map(float, re.search(r"cost a request +\$([\d.]+) +\$([\d.]+)", said["against"]).groups())
    # Four writes at 1.25 become one write and three reads at 0.1: 1.55 / 5, and a little for the uncached turns.
    assert 0.31 <= after / before < 0.34, said["against"]
    print(f"Claude Code took the repository path on scripted tool calls: ${before} a request became ${after}.")


if __name__ == "__main__":
    main(sys.argv[1])
