"""Speed beside the peers: `scripts/check.sh --python -m tools.benchmarks.speed [--megabytes 2 200 2000]`.

claude-cache-audit and ccusage are timed if they are on the PATH. Each time is the best of three whole runs.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from tests.traffic import DAY, assistant, body, chat, prose, user
from tools.benchmarks import logs

CTXPOLICY = [sys.executable, "-m", "ctxpolicy"]
INSPECT = ["inspect", "audit", '{"path": "totals"}']
POLICY = Path(__file__).resolve().parents[2] / "tests" / "policy" / "policy-v1.json"
_CLEARED = ("ANTHROPIC_", "CLAUDE_", "PYTHONDONTWRITEBYTECODE")
BARE_LOADS = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
# Seconds, and the peak memory of the largest process in MB.
Timing = tuple[float, float]


def timed(command: Sequence[object], runs: int = 3, **environment: str) -> Timing:
    cleared = {name: value for name, value in os.environ.items() if not name.startswith(_CLEARED)}
    results = []
    for _ in range(runs):
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=cleared | environment)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"failed: {command}")
        results.append((time.perf_counter() - start, usage.ru_maxrss / 1024))
    return min(results)


def generated(make: Callable[..., Path], *arguments: object) -> Path:
    """In another process, because a child's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(make, *arguments).result()


def show(label: str, timing: Timing, beside: Timing | None = None) -> None:
    ratio = f"  x{timing[0] / beside[0]:.2f}" if beside else ""
    print(f"{label:58} {timing[0]:8.3f} s {timing[1]:6.0f} MB{ratio}", flush=True)


def read_logs(folder: Path, megabytes: int) -> None:
    runs, size = 3 if megabytes < 1000 else 1, megabytes * 10**6
    home = generated(logs.transcripts, folder / "claude", size)
    ours = timed([*CTXPOLICY, "audit", home], runs)
    show(f"{megabytes} MB of transcripts: audit", ours)
    if shutil.which("claude-cache-audit"):
        show(
            "  claude-cache-audit (target: x2 or more)",
            timed(["claude-cache-audit", "--all", "--config-dir", home], runs),
            ours,
        )
    if shutil.which("ccusage"):
        peer = timed(["ccusage", "daily", "--offline", "--json"], runs, CLAUDE_CONFIG_DIR=str(home), HOME=str(folder))
        show("  ccusage (target at 2 GB: x1 or more)", peer, ours)
    show("  plan (target: under x10)", timed([*CTXPOLICY, "plan", home], runs), ours)
    show("  inspect", timed([*CTXPOLICY, *INSPECT, "--log", home], runs), ours)
    shutil.rmtree(home)
    for interleaved, target in ((4, 2), (10_000, 8)):
        trace = generated(logs.bodies, folder / "bodies.jsonl", size, interleaved)
        bare = timed([sys.executable, "-c", BARE_LOADS, trace], runs)
        show(f"{megabytes} MB of bodies, {interleaved:,} at a time: json.loads", bare)
        show(f"  audit (target: x{target} or less)", timed([*CTXPOLICY, "audit", trace], runs), bare)
        if interleaved == 4:
            show("  lint (target: x4 or less)", timed([*CTXPOLICY, "lint", trace], runs), bare)
            show("  plan", timed([*CTXPOLICY, "plan", trace], runs), bare)
            show("  count", timed([*CTXPOLICY, "count", trace], runs), bare)
            show("  migrate", timed([*CTXPOLICY, "migrate", trace, "--to", "claude-opus-5-6"], runs), bare)


def one_request(folder: Path) -> None:
    path = folder / "request.json"
    path.write_text(json.dumps(body(chat(3))))
    sdk = timed([sys.executable, "-c", "import anthropic"], 5)
    show("import anthropic", sdk)
    show("  lint (target: under x0.2)", timed([*CTXPOLICY, "lint", path], 5), sdk)
    for command in (
        ["count", path],
        ["diff", path, path],
        ["audit", path],
        ["plan", path],
        [*INSPECT, "--log", path],
        ["migrate", path, "--to", "claude-opus-5-6"],
    ):
        show(f"  {command[0]}", timed([*CTXPOLICY, *command]), sdk)


def without_a_log() -> None:
    what_if = ["plan", "--model", "claude-sonnet-5", "--tokens", "50k", "--pause", "15m"]
    commands: dict[str, Sequence[object]] = {
        "plan, what if": what_if,
        "plan, what if: 10,000 growing turns": [*what_if, "--turns", 10_000, "--growth", 50],
        "explain a code": ["explain", "prewarm_conflict"],
        "explain an error": ["explain", "prompt is too long: 210000 tokens > 200000 maximum"],
        "models": ["models"],
        "validate": ["validate", POLICY, "--date", DAY],
        "drill": ["drill", POLICY, "--date", DAY],
    }
    for label, command in commands.items():
        show(label, timed([*CTXPOLICY, *command]))


def guard(folder: Path) -> None:
    import anthropic
    import httpx2

    import ctxpolicy
    from ctxpolicy.core.packet import packet_json

    usage = {"input_tokens": 5, "output_tokens": 1}
    reply = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "content": [],
        "stop_reason": "end_turn",
        "usage": usage,
    }
    policy = json.loads(json.dumps(packet_json("tests/policy/policy-v1.json")))
    policy["caching"]["keep_alive"], policy["bounds"]["compactions"] = None, 99

    def milliseconds(middleware: list[Any], history: list[Any]) -> float:
        transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=reply))
        options: dict[str, Any] = {
            "api_key": "none",
            "base_url": "http://127.0.0.1:9",
            "http_client": httpx2.Client(transport=transport),
        }
        client, messages, times = anthropic.Anthropic(middleware=middleware, **options), list(history), []
        for turn in range(60):
            messages = (
                [*messages, assistant(prose(3, turn)), user(prose(3, -turn))] if history[1:] else [user(prose(3, turn))]
            )
            start = time.perf_counter()
            client.messages.create(model="claude-sonnet-5-5", max_tokens=100, messages=messages)
            times.append(time.perf_counter() - start)
        return 1000 * median(times)

    large = [assistant(prose(45, n)) if n % 2 else user(prose(45, n)) for n in range(401)]
    for label, history in (("small request", large[:1]), ("growing 1 MB conversation", large)):
        sdk = milliseconds([], history)
        recording: dict[str, Any] = {"record": folder / "trace.jsonl", "key_file": folder / "key"}
        guards = {
            "recording": ctxpolicy.Guard(**recording),
            "optimizing": ctxpolicy.Guard(optimize=True),
            "a policy and recording": ctxpolicy.Guard(policy, **recording),
        }
        added = ", ".join(f"{name} {milliseconds([guard], history) - sdk:.2f}" for name, guard in guards.items())
        print(f"guard, {label}: the SDK takes {sdk:.2f} ms; added by {added}")
    start = time.perf_counter()
    for _ in range(200):
        ctxpolicy.lint(body(large[:5], system="Be brief."), day=DAY)
    print(f"ctxpolicy.lint, small request: {5 * (time.perf_counter() - start):.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="*", default=[2, 200])
    with tempfile.TemporaryDirectory() as scratch:
        for megabytes in parser.parse_args().megabytes:
            read_logs(Path(scratch), megabytes)
        one_request(Path(scratch))
        without_a_log()
        guard(Path(scratch))


if __name__ == "__main__":
    main()
