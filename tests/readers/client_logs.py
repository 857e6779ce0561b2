"""One Claude Code session in each of the client's logs, written without the product's help.

At $3 a million for input, a write costs $3.75, a read $0.30 and output $15.
"""

import json
from typing import NamedTuple

from ctxpolicy.analysis.audit.auditor import audit
from ctxpolicy.facts import load_facts
from ctxpolicy.readers import Log
from tests.log_lines import MODEL, iso, issued, write_log

MAIN, EXPLORE = "repl_main_thread", "agent:builtin:Explore"


class Call(NamedTuple):
    second: int
    source: str
    words: tuple[str, ...]
    read: int
    written: int

    @property
    def usage(self):
        counts = {"cache_read_input_tokens": self.read, "cache_creation_input_tokens": self.written}
        return {"input_tokens": 0, "output_tokens": 100} | counts

    @property
    def usd(self):
        return (0.3 * self.read + 3.75 * self.written + 15 * 100) / 1e6

    @property
    def request(self):
        messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(self.words)]
        marked = {"cache_control": {"type": "ephemeral"}, "betas": ["claude-code-20250219"]}
        return {"model": MODEL, "max_tokens": 1000, "messages": messages} | marked

    @property
    def response(self):
        return {"id": issued(self.second), "model": MODEL, "stop_reason": "end_turn", "usage": self.usage}


SESSION = (
    Call(0, MAIN, ("Tidy the shed.",), 0, 20_000),
    Call(10, EXPLORE, ("Find the rake.",), 0, 8000),
    Call(20, EXPLORE, ("Find the rake.", "Where?", "Behind the door."), 8000, 2000),
    Call(30, MAIN, ("Tidy the shed.", "Done.", "Now the loft."), 20_000, 4000),
    Call(40, "compact", ("Tidy the shed.", "Done.", "Now the loft.", "Done.", "Sum up."), 24_000, 0),
    Call(50, MAIN, ("Shed and loft are tidy.",), 0, 6000),
)
# 52,000 read, 40,000 written and 600 of output.
SESSION_USD = 0.0156 + 0.15 + 0.009


def audited(*paths):
    return audit(Log(paths), load_facts())


def raw_folder(folder, calls=SESSION):
    folder.mkdir()
    entries = []
    for call in calls:
        names = {"request_file": f"{call.second}.request.json", "response_file": f"{call.second}.response.json"}
        for name, body in zip(names.values(), (call.request, call.response), strict=True):
            (folder / name).write_text(json.dumps(body))
        known = {"timestamp": iso(call.second + 2), "session_id": "s", "query_source": call.source}
        entries.append(known | names | {"request_id": issued(call.second, "req")})
    return write_log(folder, "index.jsonl", entries)


def event(name, call, **attributes):
    common = {"session.id": "s", "user.email": "dev@example.com", "query_source": call.source, "model": MODEL}
    every = common | {"event.name": name, "event.timestamp": iso(call.second + 2)} | attributes
    return {"attributes": [{"key": key, "value": {"stringValue": str(value)}} for key, value in every.items()]}


def call_event(call, **attributes):
    counts = {"input_tokens": 0, "output_tokens": 100, "cache_read_tokens": call.read, "cache_ttl": "5m"}
    known = {"cache_creation_tokens": call.written, "cost_usd": call.usd, "request_id": issued(call.second, "req")}
    return event("api_request", call, **counts | known | {"duration_ms": 2000} | attributes)


def batch(*events):
    resource = {"attributes": [{"key": "project", "value": {"stringValue": "garden"}}]}
    scope = {"scope": {"name": "com.anthropic.claude_code.events"}, "logRecords": list(events)}
    return {"resourceLogs": [{"resource": resource, "scopeLogs": [scope]}]}


def turns(calls, **place):
    lines, parent = [], None
    for call in calls:
        asked = {"type": "user", "message": {"content": call.words[-1]}, "timestamp": iso(call.second)}
        answered = {"type": "assistant", "message": call.response, "timestamp": iso(call.second + 2)}
        for said in (asked, answered):
            lines.append(
                said | {"sessionId": "s", "uuid": f"{said['type']}{call.second}", "parentUuid": parent} | place
            )
            parent = lines[-1]["uuid"]
    return lines


def boundary(after, **metadata):
    place = {"sessionId": "s", "uuid": "boundary", "parentUuid": None, "logicalParentUuid": after["uuid"]}
    return {"type": "system", "subtype": "compact_boundary", "compactMetadata": metadata} | place


def transcripts(folder, *last_lines):
    """Returns the main thread's file."""
    own = folder / "s" / "subagents" / "model-calls"
    own.mkdir(parents=True)
    write_log(own.parent, "agent-a1.jsonl", turns(SESSION[1:3], isSidechain=True, agentId="a1"))
    sent = {"sent": {"model": MODEL}}
    came = {"came": {"requestId": issued(40, "req"), "usage": SESSION[4].usage}}
    record = [
        {"type": "attachment", "sessionId": "s", "uuid": uuid, "parentUuid": parent, "timestamp": iso(second)}
        | {"attachment": {"type": "model_call", "source": "compact"} | side}
        for uuid, parent, second, side in (("c1", None, 40, sent), ("c2", "c1", 42, came))
    ]
    write_log(own, "calls.jsonl.record", record)
    before, after = turns((SESSION[0], SESSION[3])), turns(SESSION[5:])
    after[0]["parentUuid"] = "boundary"
    return write_log(folder, "s.jsonl", [*before, boundary(before[-1]), *after, *last_lines])
