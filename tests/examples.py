"""Writes the worked examples' logs and output: `scripts/check.sh --python -m tests.examples`."""

import contextlib
import gzip
import io
import tempfile
from pathlib import Path

from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.cli import main
from ctxpolicy.core.files import write_atomic
from ctxpolicy.core.packet import ROOT
from ctxpolicy.facts import load_facts
from ctxpolicy.live import recorder
from tests import workloads
from tests.traffic import DAY

# By folder: the workload, and whether its log holds bodies or only the guard's hashes.
LOGS = {
    "chat-app": (workloads.chat_app, True),
    "coding-agent": (workloads.coding_agent, False),
    "retrieval-service": (workloads.retrieval_service, True),
    "orchestration-mode": (workloads.orchestration, True),
}
COMMANDS = {
    "chat-app": "audit examples/chat-app",
    "coding-agent": "plan examples/coding-agent",
    "retrieval-service": "plan examples/retrieval-service",
    "orchestration-mode": "audit examples/orchestration-mode",
    "opus-4-5-move": "migrate examples/opus-4-5-move/app --to claude-opus-5-6 --unsafe-fixes",
}


def output_of(name):
    shown = io.StringIO()
    with contextlib.chdir(ROOT), contextlib.redirect_stdout(shown), contextlib.redirect_stderr(io.StringIO()):
        main([*COMMANDS[name].split(), "--date", DAY.isoformat()])
    return f"$ scripts/run.sh {COMMANDS[name]}\n{shown.getvalue()}"


def write_log(name):
    workload, bodies = LOGS[name]
    simulator = Simulator(load_facts(today=DAY))
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch, "trace.jsonl")
        for exchange in workload():
            recorder.append(trace, exchange, simulator.prompt(exchange), simulator.digests, bodies)
        write_atomic(ROOT / "examples" / name / "trace.jsonl.gz", gzip.compress(trace.read_bytes(), mtime=0))


if __name__ == "__main__":
    for example in LOGS:
        write_log(example)
    for example in COMMANDS:
        write_atomic(ROOT / "examples" / example / "output.txt", output_of(example))
