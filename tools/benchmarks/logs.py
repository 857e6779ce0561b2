"""Large made-up logs."""

import json
import random
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from ctxpolicy.core.jsonvalue import JsonObject
from tests.traffic import NOON, assistant, body, call, prose, result, text, tool, user

_WORDS = prose(4000)


def _passage(chance: random.Random, typical: int) -> str:
    start = chance.randrange(len(_WORDS) // 2)
    return f"{chance.random()} {_WORDS[start : start + int(chance.expovariate(1 / typical))]}"


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(NOON + seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _usage(read: int, written: int) -> JsonObject:
    lifetimes = {"ephemeral_5m_input_tokens": written, "ephemeral_1h_input_tokens": 0}
    counts = {"input_tokens": 3, "cache_creation_input_tokens": written, "cache_read_input_tokens": read}
    return counts | {"cache_creation": lifetimes, "output_tokens": 200, "service_tier": "standard"}


def transcripts(folder: Path, size: int) -> Path:
    """Claude Code sessions of 150 replies, each reply on two lines and followed by a tool result."""
    chance, project = random.Random(1), folder / "projects" / "demo"
    project.mkdir(parents=True)
    while size > 0:
        session = str(uuid.UUID(int=chance.getrandbits(128)))
        size -= (project / f"{session}.jsonl").write_text("".join(_session(chance, session)))
    return folder


def _session(chance: random.Random, session: str) -> Iterator[str]:
    parent, second, cached = None, chance.randrange(10**6), 0
    for turn in range(150):
        pause, added = chance.choice((8,) * 20 + (900,)), chance.randint(100, 1500)
        second += pause
        read = cached if pause < 300 else 0
        name = f"{session[:8]}{turn:016}"
        reply: JsonObject = {"id": f"msg_{name}", "model": "claude-opus-5-5", "type": "message", "role": "assistant"}
        reply |= {"stop_reason": "tool_use", "usage": _usage(read, cached + added - read)}
        output, cached = _passage(chance, 2200), cached + added
        lines = (
            {
                "type": "user",
                "message": user(result(f"toolu_{name}", content=output)),
                "toolUseResult": {"stdout": output},
            },
            {"type": "assistant", "message": reply | {"content": [text(_passage(chance, 300))]}},
            {
                "type": "assistant",
                "message": reply | {"content": [call(name, input={"command": _passage(chance, 300)})]},
            },
        )
        for line in lines:
            own = str(uuid.UUID(int=chance.getrandbits(128)))
            links = {
                "parentUuid": parent,
                "isSidechain": False,
                "sessionId": session,
                "version": "2.1.358",
                "cwd": "/demo",
            }
            stamp = {"uuid": own, "requestId": f"req_{name}", "timestamp": _stamp(second)}
            yield json.dumps(links | line | stamp, separators=(",", ":")) + "\n"
            parent = own


def bodies(path: Path, size: int, interleaved: int = 4, turns: int = 60) -> Path:
    """A trace in which each request repeats its history, `interleaved` conversations at a time."""
    chance, second = random.Random(2), 0.0
    tools = [tool(f"tool_{number}", description=prose(5, number)) for number in range(10)]
    system = prose(60)
    with path.open("w") as file:
        while size > 0:
            histories = [[user(_passage(chance, 400))] for _ in range(interleaved)]
            for turn, messages in ((turn, each) for turn in range(turns) for each in histories):
                second += 4 / interleaved
                reply = {"stop_reason": "tool_use", "usage": _usage(2000 + 600 * turn, 600)}
                line = {
                    "time": _stamp(second),
                    "request": body(messages, tools=tools, system=system),
                    "response": reply,
                }
                size -= file.write(json.dumps(line) + "\n")
                if size <= 0:
                    break
                name = f"toolu_{chance.getrandbits(64)}"
                messages.append(assistant(text(_passage(chance, 200)), call(name, "tool_1", input={"path": name})))
                messages.append(user(result(name, content=_passage(chance, 2200))))
    return path
