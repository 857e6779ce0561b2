"""The proxy's start, and its memory under load: `scripts/check.sh --python -m tools.benchmarks.proxy_soak`.

The real process optimizes and records, before a loopback upstream whose usage is made up. It needs Linux's /proc.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp import web

from tests.traffic import assistant, body, prose, tool, user

_CLEARED = ("ANTHROPIC_", "CLAUDE_", "PYTHONDONTWRITEBYTECODE")
_CLIENTS, _READINGS, _ROUTES = 8, 20, 5
# The bounded maps fill first, so only growth after this share of the run counts.
_SETTLED = 0.6
_MOST_START_SECONDS, _MOST_START_MEGABYTES, _MOST_GROWTH = 1, 100, 0.05
Request = tuple[dict[str, str], dict[str, Any]]


def requests(credentials: int) -> Iterator[Request]:
    """Conversations of 1 to 8 turns. Some are named, streamed or unmarked, and some open a route of their own."""
    systems = [prose(120, route) for route in range(_ROUTES)]
    for number in count():
        headers = {"x-api-key": f"dummy-{number % credentials}", "anthropic-version": "2023-06-01"}
        if number % 4 == 0:
            headers["x-ctxpolicy-conversation"] = f"conversation-{number}"
        fields: dict[str, Any] = {
            "system": prose(120, f"document {number}") if number % 11 == 0 else systems[number % _ROUTES],
            "tools": [tool(f"tool_{number % _ROUTES}_{each}") for each in range(3)],
            "stream": number % 2 == 0,
        }
        if number % _ROUTES < 2:
            fields["cache_control"] = ...
        history = []
        for turn in range(1 + number % 8):
            history.append(user(question := f"{number} {turn} {prose(6, number + turn)}"))
            yield headers, body(list(history), **fields)
            history.append(assistant(_answer_to(question)))


def _answer_to(question: str) -> str:
    return f"You wrote: {question}"


async def _upstream(request: web.BaseRequest) -> web.Response:
    sent = json.loads(raw := await request.read())
    last = sent["messages"][-1]["content"]
    block = {"type": "text", "text": _answer_to(last if isinstance(last, str) else last[0]["text"])}
    read = len(raw) // 4 if b"cache_control" in raw else 0
    usage = {"input_tokens": len(raw) // 3 - read, "cache_read_input_tokens": read, "output_tokens": 80}
    message = {"id": f"msg_{time.monotonic_ns()}", "type": "message", "model": sent["model"], "usage": usage}
    if not sent.get("stream"):
        return web.json_response(message | {"content": [block], "stop_reason": "end_turn"})
    events: list[dict[str, Any]] = [
        {"type": "message_start", "message": message | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    frames = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=frames, content_type="text/event-stream")


def _megabytes(process: int) -> float:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


async def _load(url: str, process: int, total: int, credentials: int) -> list[float]:
    """The memory after each equal part of the requests."""
    source, readings, part = requests(credentials), [], total // _READINGS

    async def client(calls: Iterator[Request]) -> None:
        for headers, request in calls:
            async with session.post(f"{url}/v1/messages", json=request, headers=headers) as response:
                await response.read()

    async with aiohttp.ClientSession(raise_for_status=True) as session:
        for reading in range(1, _READINGS + 1):
            # Each client keeps a run of whole conversations, but for those at its ends, so that turns go in order.
            calls, each = list(islice(source, part)), -(-part // _CLIENTS)
            await asyncio.gather(*(client(iter(calls[at : at + each])) for at in range(0, part, each)))
            readings.append(_megabytes(process))
            print(f"{reading * part:>9,} requests {readings[-1]:7.1f} MB", flush=True)
    return readings


async def soak(total: int, credentials: int, scratch: Path) -> bool:
    runner = web.ServerRunner(web.Server(_upstream, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    trace, upstream = scratch / "trace.jsonl", f"http://127.0.0.1:{runner.addresses[0][1]}"
    options = ["--upstream", upstream, "--optimize", "--record", str(trace), "--key-file", str(scratch / "key")]
    began = time.perf_counter()
    proxy = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "ctxpolicy", "proxy", "--port", "0", *options),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={name: value for name, value in os.environ.items() if not name.startswith(_CLEARED)},
    )
    try:
        assert proxy.stdout
        url = (await proxy.stdout.readline()).decode().split()[2].rstrip(",")
        seconds, at_start = time.perf_counter() - began, _megabytes(proxy.pid)
        print(f"listening after {seconds:.2f} s, in {at_start:.1f} MB", flush=True)
        readings = await _load(url, proxy.pid, total, credentials)
    finally:
        proxy.terminate()
        await proxy.wait()
        await runner.cleanup()
    growth = readings[-1] / readings[int(_SETTLED * _READINGS) - 1] - 1
    with trace.open("rb") as lines:
        recorded = sum(1 for _ in lines)
    print(f"{growth:+.1%} over the last {1 - _SETTLED:.0%} of the requests; {recorded:,} lines in the trace")
    starts_well = seconds < _MOST_START_SECONDS and at_start < _MOST_START_MEGABYTES
    return starts_well and growth < _MOST_GROWTH and recorded >= total // _READINGS * _READINGS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--credentials", type=int, default=1, help="each has an engine to fill")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if asyncio.run(soak(args.requests, args.credentials, Path(scratch))) else 1


if __name__ == "__main__":
    sys.exit(main())
