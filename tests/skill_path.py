"""SKILL.md's commands as it writes them, and a small application to run them on."""

import re

from ctxpolicy.cli import COMMANDS
from ctxpolicy.core.packet import ROOT

MODEL = "claude-sonnet-4-6"
CLOCK = 'f"Now: {datetime.now().isoformat()}\\n" + '
_APPLICATION = f"""\
import sys
from datetime import datetime

import anthropic

RULES = "".join(f"Rule {{n}}: a refund of class {{n}} needs a receipt.\\n" for n in range(400))
client, history = anthropic.Anthropic(), []
for question in sys.stdin:
    history.append({{"role": "user", "content": question.strip()}})
    text = {CLOCK}RULES
    system = [{{"type": "text", "text": text, "cache_control": {{"type": "ephemeral"}}}}]
    reply = client.messages.create(model="{MODEL}", max_tokens=500, system=system, messages=history)
    history.append({{"role": "assistant", "content": reply.content}})
"""


def write_application(folder):
    """A chat of four turns, with a clock at the head of its cached system prompt."""
    (folder / "app.py").write_text(_APPLICATION)
    (folder / "questions.txt").write_text("Hello.\nCan I return a kettle?\nWithout a receipt?\nThank you.\n")
    return folder


def commands_under(heading, **values):
    """Those of one section, in order, with each placeholder in capitals filled in."""
    section = (ROOT / "SKILL.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    written = re.findall(rf"`((?:{'|'.join(COMMANDS)}) [^`]+)`", section)
    return [re.sub(r"\b[A-Z]+\b", lambda word: str(values[word[0]]), command) for command in written]


def repository_commands(program="python app.py < questions.txt"):
    values = {"BEFORE": "before.jsonl", "AFTER": "after.jsonl", "PROGRAM": program, "SOURCE": "app.py", "MODEL": MODEL}
    names = ("before", "lint", "migrate", "after", "against")
    return dict(zip(names, commands_under("From a repository", **values), strict=True))
