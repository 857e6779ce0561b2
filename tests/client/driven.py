"""Runs the real Claude Code under a `settings.json`, against a stand-in that reports the prompt sizes it is told to."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.standin import DUMMY_KEY, Reply, StandIn
from tests.traffic import call

SUMMARY, TASK = "What happened so far.", "Look around, as a subagent."
_ASKS_FOR_SUMMARY = "create a detailed summary"


class Sent(NamedTuple):
    """`kind` is "main", "subagent" or "summary"."""

    kind: str
    body: dict

    @property
    def lifetimes(self):
        blocks = [block for each in self.body["messages"] for block in each["content"] if isinstance(block, dict)]
        marked = [block["cache_control"] for block in (*self.body["system"], *blocks) if "cache_control" in block]
        return {marker.get("ttl", "5m") for marker in marked}


def drive(claude, settings, sizes, model="claude-sonnet-5-5", subagent_sizes=None):
    """Each reply reads one more file, and reports the next of `sizes` as the tokens of its prompt and output."""
    home, sent = Path(tempfile.mkdtemp(dir=Path.home())), []
    (home / ".claude").mkdir()
    (home / ".claude" / "settings.json").write_text(json.dumps(settings))
    left = {"main": list(sizes), "subagent": list(subagent_sizes or ())}

    def respond(received):
        body = received.body
        if not body.get("tools"):
            return Reply("Done.")
        is_summary = _ASKS_FOR_SUMMARY in json.dumps(body["messages"][-2:])
        is_main = not sent or body["tools"] == sent[0].body["tools"]
        kind = "summary" if is_summary else "main" if is_main else "subagent"
        sent.append(Sent(kind, body))
        number = len(sent)
        if is_summary:
            return Reply(f"<summary>{SUMMARY}</summary>")
        if number == 1 and subagent_sizes is not None:
            task = {"description": "Look", "prompt": TASK, "subagent_type": "Explore", "run_in_background": False}
            return Reply([call("toolu_agent", "Agent", input=task)])
        if not left[kind]:
            return Reply("Done.")
        path = home / f"file{number}.txt"
        path.write_text(f"file{number} has a line\n")
        usage = {"input_tokens": left[kind].pop(0) - 1, "output_tokens": 1}
        usage |= {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
        return Reply([call(f"toolu_{number}", "Read", input={"file_path": str(path)})], usage=usage)

    with StandIn(respond=respond, enforce_rules=False) as api:
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "ANTHROPIC_BASE_URL": api.url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        subprocess.run(
            [claude, "-p", "Read the files.", "--model", model, "--allowedTools", "Read,Agent"],
            env=environment,
            cwd=home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            check=True,
        )
    return sent
