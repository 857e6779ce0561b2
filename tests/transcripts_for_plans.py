"""Claude Code transcripts with just what a plan needs: times and usage."""

import json
from datetime import UTC, datetime

from tests.traffic import NOON, assistant, text, user

SONNET = "claude-sonnet-5-5"


def usage(uncached=0, read=0, write_5m=0, write_1h=0, **fields):
    return {
        "input_tokens": uncached,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write_5m + write_1h,
        "cache_creation": {"ephemeral_5m_input_tokens": write_5m, "ephemeral_1h_input_tokens": write_1h},
        "output_tokens": 50,
        **fields,
    }


def transcript(path, rows, agent=None):
    """`rows` are a second and a usage for each reply."""
    lines, parent = [], None
    for number, (second, counts) in enumerate(rows):
        reply = {"id": f"msg_{agent}_{number}", "model": SONNET, "stop_reason": "end_turn", "usage": counts}
        for delay, message in enumerate((user("Go on."), assistant(text("Done.")) | reply)):
            own = f"{agent}-{number}-{delay}"
            stamp = datetime.fromtimestamp(NOON + second + delay, UTC).isoformat().replace("+00:00", "Z")
            line = {"parentUuid": parent, "uuid": own, "timestamp": stamp, "sessionId": "s", "isSidechain": bool(agent)}
            lines.append(line | ({"agentId": agent} if agent else {}) | {"type": message["role"], "message": message})
            parent = own
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    return path


def session(folder, main, subagent):
    transcript(folder / "s.jsonl", main)
    transcript(folder / "s" / "subagents" / "agent-a.jsonl", subagent, "a")
    return folder


def history(sizes, gap=10, lifetime="5m", is_hit=True):
    """Rows for prompts of these sizes. If `is_hit`, each reads all of the one before it."""
    sizes = list(sizes)
    reads = [0, *sizes[:-1]] if is_hit else [0] * len(sizes)
    return [
        (gap * number, usage(0, read, **{f"write_{lifetime}": size - read}))
        for number, (size, read) in enumerate(zip(sizes, reads, strict=True))
    ]
