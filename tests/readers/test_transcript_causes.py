"""The cause of a miss in a transcript: exact where the requests are recorded, and likely where they are not."""

import hashlib
import json
import subprocess
import sys

import pytest

from ctxpolicy.readers.formats.claude_code import chunks, comparing, recorded
from tests.log_lines import MODEL, iso, issued, write_log

TOOLS = [{"name": name, "description": f"{name}s it.", "input_schema": {"type": "object"}} for name in ("Read", "Edit")]
TICKETS = {"name": "mcp__tickets__find", "description": "Finds a ticket.", "input_schema": {"type": "object"}}
FALLS_BACK = "usage alone judges it"


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def said(role, words):
    return {"role": role, "content": [{"type": "text", "text": words}]}


def system(words):
    return [{"type": "text", "text": words}]


class Session:
    """Writes a transcript turn by turn. Each turn adds 1,000 tokens to a start of 20,000."""

    def __init__(self, records=True):
        self.records, self.lines, self.name = records, [], "one"
        self.shape = {"system": system("You write code. Today is 2027-01-01."), "tools": TOOLS}
        self.params = {"model": MODEL, "max_tokens": 100}
        self.messages = [said("user", "Project notes: use tabs.")]
        self.marker, self.stated, self.usage = {"type": "ephemeral"}, {}, {}
        # The hashes whose content is not to be written, or not again.
        self.withheld = set()
        self.turns, self.second, self.parent, self.sent = 0, 0, None, []

    def add(self, kind, **fields):
        uuid = f"{self.name}-{len(self.lines)}"
        links = {"uuid": uuid, "parentUuid": self.parent, "sessionId": self.name, "timestamp": iso(self.second)}
        self.lines.append({"type": kind} | links | self.stated | fields)
        self.parent = uuid

    def turn(self, miss=False):
        self.turns, self.second = self.turns + 1, self.second + 10
        self.add("user", message={"content": "Go on."})
        reference = {"requestRef": self.record()} if self.records else {}
        prompt = 20_000 + 1000 * self.turns
        read = 0 if miss or self.turns == 1 else prompt - 1000
        usage = {"input_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": prompt - read}
        self.second += 2
        reply = {"id": issued(self.turns), "model": self.params["model"], "usage": usage | self.usage}
        self.add("assistant", message=reply, **reference)
        self.messages = [*self.messages, said("assistant", f"Step {self.turns}."), said("user", f"Do {self.turns}.")]
        return self

    def record(self):
        stored = [("api-request-shape", "shapeHash", "shape", self.shape)]
        stored += [("api-request-blob", "hash", "message", message) for message in self.messages]
        for kind, hash_key, key, value in stored:
            if digest(value) not in self.withheld:
                self.withheld.add(digest(value))
                self.lines.append({"type": kind, "sessionId": self.name, hash_key: digest(value), key: value})
        hashes = list(map(digest, self.messages))
        keep = next((at for at, (a, b) in enumerate(zip(self.sent, hashes, strict=False)) if a != b), len(self.sent))
        markers = [{"path": ["messages", len(hashes) - 1, "content", 0], "value": self.marker}] if self.marker else []
        request = {"type": "api-request", "sessionId": self.name, "id": f"request-{self.turns}", "keep": keep}
        request |= {"tail": hashes[keep:], "shapeHash": digest(self.shape), "params": self.params}
        self.lines.append(request | {"cacheControl": markers} | ({"base": f"request-{self.turns - 1}"} if keep else {}))
        self.sent = hashes
        return request["id"]

    def edit(self, index, words, withheld=False):
        self.messages[index] = said(self.messages[index]["role"], words)
        if withheld:
            self.withheld.add(digest(self.messages[index]))

    def request_line(self, turn):
        return next(line for line in self.lines if line.get("id") == f"request-{turn}")


@pytest.fixture(params=[2**21, 200], ids=["whole", "in chunks"])
def audit(request, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", request.param)

    def run(*files, options=()):
        for number, lines in enumerate(files):
            write_log(tmp_path, f"{number}.jsonl", lines)
        return json.loads(cli("audit", tmp_path, "--format", "json", "--per-request", *options).out)

    return run


def only_finding(result):
    (found,) = result["findings"]
    return found


def started(**options):
    return Session(**options).turn().turn().turn()


def reshaped(**changes):
    return lambda session: setattr(session, "shape", session.shape | changes)


def with_params(**changes):
    return lambda session: setattr(session, "params", session.params | changes)


CHANGES = {
    "tool added": (reshaped(tools=[*TOOLS, TICKETS]), "tools_changed", "/tools/2", "Added: mcp__tickets__find."),
    "tool removed": (reshaped(tools=TOOLS[1:]), "tools_changed", "/tools/0", "Removed: Read."),
    "tool edited": (
        reshaped(tools=[TOOLS[0], TOOLS[1] | {"description": "Other."}]),
        "tools_changed",
        "/tools/1",
        "Edited: Edit.",
    ),
    "tools shuffled": (reshaped(tools=TOOLS[::-1]), "tools_changed", "/tools/0", "the order changed"),
    "date": (
        reshaped(system=system("You write code. Today is 2027-01-02.")),
        "system_changed",
        "/system/0",
        "timestamp",
    ),
    "model": (with_params(model="claude-opus-4-6"), "model_changed", "/model", "to claude-opus-4-6"),
    "effort": (with_params(output_config={"effort": "low"}), "params_changed", "/output_config/effort", "effort"),
    "thinking": (with_params(thinking={"type": "adaptive"}), "params_changed", "/thinking", "thinking mode"),
    "fast mode": (with_params(speed="fast"), "params_changed", "/speed", "speed"),
    "lifetime": (
        lambda session: setattr(session, "marker", {"type": "ephemeral", "ttl": "1h"}),
        "params_changed",
        "/cache_control",
        "1 hour",
    ),
    "notes": (
        lambda session: session.edit(0, "Project notes: use tabs. Be brief."),
        "messages_changed",
        "/messages/0/content/0",
        "content was added",
    ),
    "hash alone": (lambda session: session.edit(2, "Cut.", True), "messages_changed", "/messages/2", "content changed"),
    "deferred tool": (
        reshaped(tools=[*TOOLS, TICKETS | {"defer_loading": True}]),
        "unexplained",
        "",
        "no change in it",
    ),
    "nothing": (with_params(max_tokens=200), "unexplained", "", "no change in it"),
    "pause": (lambda session: setattr(session, "second", 1000), "ttl_expired", "", "Idle for"),
}


@pytest.mark.parametrize("resumed", [False, True], ids=["running", "resumed in another file"])
@pytest.mark.parametrize("name", CHANGES)
def test_recorded_requests_give_the_exact_cause(audit, name, resumed):
    change, cause, path, words = CHANGES[name]
    session = started()
    first = len(session.lines)
    if resumed:
        session.name, session.sent = "two", []
    change(session)
    lines = session.turn(miss=True).turn().lines
    # The new file begins with a copy of the conversation, without the records of its requests.
    copied = [line | {"sessionId": "two"} for line in lines[:first] if "uuid" in line]
    result = audit(lines[:first], copied + lines[first:]) if resumed else audit(lines)
    found = only_finding(result)
    assert (found["code"], found["path"], found["count"]) == (f"cache_{cause}", path, 1)
    assert words in found["message"]
    assert result["causes"][cause]["lost_tokens"] == 23_000
    assert "does not show the prompts" not in str(result)
    assert FALLS_BACK not in str(result)


def test_prompt_text_is_shown_only_when_asked_for(audit):
    session = started()
    session.edit(0, "Project notes: use spaces.")
    lines = session.turn(miss=True).lines
    plain = audit(lines)
    assert "use spaces" not in str(plain)
    assert "CLAUDE.md" in only_finding(plain)["remedy"]
    assert "use spaces" in str(audit(lines, options=["--excerpts"]))


def test_a_change_that_cost_nothing_is_neither_decoded_nor_reported(audit, monkeypatch):
    monkeypatch.delattr(comparing, "Comparer")
    session = started()
    reshaped(tools=[*TOOLS, TICKETS])(session)
    assert audit(session.turn().lines)["findings"] == []


def test_a_change_after_the_last_marker_is_not_blamed(audit):
    session = started()
    session.request_line(3)["cacheControl"][0]["path"][1] = 3
    session.edit(4, "Another reminder.")
    session.second = 1000
    assert only_finding(audit(session.turn(miss=True).lines))["code"] == "cache_ttl_expired"


def test_a_shape_with_only_its_hash_blames_neither_part(audit):
    session = started()
    reshaped(tools=[])(session)
    session.withheld.add(digest(session.shape))
    found = only_finding(audit(session.turn(miss=True).lines))
    assert found["code"] == "cache_prefix_changed"
    assert found["message"].startswith("The tools or the system prompt changed.")


def test_a_rewind_that_misses_is_named(audit):
    session = Session().turn()
    parent, messages = session.parent, session.messages[:-1]
    session.turn().turn()
    session.parent, session.messages = parent, [*messages, said("user", "Try another way.")]
    session.sent = []
    found = only_finding(audit(session.turn(miss=True).lines))
    assert (found["code"], found["path"]) == ("cache_messages_changed", "/messages/2/content/0")
    # The line that it went back to is known only within a chunk, or at the end of the one before.
    assert ("went back" in found["remedy"]) == (chunks.CHUNK_BYTES == 2**21)


def test_a_compaction_is_no_fault(audit):
    session = started()
    session.add("system", subtype="compact_boundary")
    session.messages, session.sent = [said("user", "Summary.")], []
    result = audit(session.turn(miss=True).lines)
    assert (result["findings"], result["causes"]["compacted"]["count"]) == ([], 1)


@pytest.mark.parametrize(
    ("marker", "code", "words"),
    [(None, "cache_no_breakpoint", "no marker"), ({"type": "ephemeral"}, "cache_unexplained", "has a marker")],
)
def test_markers_tell_caching_that_is_off_from_caching_that_is_ignored(audit, marker, code, words):
    session = Session()
    session.marker = marker
    session.usage = {"input_tokens": 20_000, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    found = only_finding(audit(session.turn().turn().lines))
    assert found["code"] == code
    assert words in found["message"]


@pytest.mark.parametrize(
    "damage",
    [{"tail": 7}, {"keep": 99}, {"base": "lost"}, {"base": "request-4"}, {"params": []}, {"id": "x"}, {"keep": -1}],
    ids=str,
)
def test_a_record_that_does_not_fit_falls_back_to_usage_with_a_notice(audit, damage):
    session = started().turn(miss=True)
    session.request_line(4).update(damage)
    result = audit(session.lines)
    assert only_finding(result)["code"] == "cache_prefix_changed"
    assert result["causes"]["prefix_changed"]["lost_tokens"] == 23_000
    assert FALLS_BACK in str(result)


def test_messages_that_were_forgotten_still_locate_the_change(audit, monkeypatch):
    monkeypatch.setattr(recorded, "_MESSAGE_BYTES_KEPT", 1200)
    session = started()
    session.edit(0, "Project notes: use spaces.")
    assert only_finding(audit(session.turn(miss=True).lines))["path"] == "/messages/0"


IN_WORKERS = """
import sys
if sys.argv[2] == "absent":
    sys.modules["msgspec"] = None
from ctxpolicy.readers import Log
from ctxpolicy.readers.formats.claude_code import chunks
chunks.CHUNK_BYTES, chunks.PARALLEL_FROM_BYTES = 500, 0
*_, last = Log(sys.argv[1])
print(*(each.path for each in last.clues.differences), *(event for event, _ in last.clues.events))
"""


@pytest.mark.parametrize("library", ["present", "absent"])
def test_workers_and_the_standard_library_find_the_same(tmp_path, library):
    session = started()
    reshaped(tools=[*TOOLS, TICKETS])(session)
    session.add("system", subtype="microcompact_boundary")
    log = write_log(tmp_path, "s.jsonl", session.turn(miss=True).lines)
    ran = subprocess.run([sys.executable, "-c", IN_WORKERS, log, library], capture_output=True, text=True, check=True)
    assert ran.stdout.split() == ["/tools/2", "micro_compaction"]


def stating(**fields):
    return lambda session: session.stated.update(fields)


def adding(kind, **fields):
    return lambda session: session.add(kind, **fields)


EVENTS = {
    "effort": (stating(effort="low"), "params_changed", "effort changed from high to low", "Set the effort"),
    "speed": (lambda session: session.usage.update(speed="fast"), "params_changed", "to fast", "fast mode"),
    "version": (stating(version="2.1.2"), "prefix_changed", "from 2.1.1 to 2.1.2", "upgrade"),
    "mode": (stating(permissionMode="plan"), "prefix_changed", "from default to plan", "permission mode"),
    "tools": (adding("attachment", attachment={"type": "deferred_tools_delta"}), "tools_changed", "tools", "MCP"),
    "server": (adding("attachment", attachment={"type": "mcp_instructions_delta"}), "tools_changed", "MCP", "MCP"),
    "micro": (adding("system", subtype="microcompact_boundary"), "messages_changed", "micro-compaction", "/compact"),
    "retry": (adding("system", subtype="api_error", error={"status": 529}), "prefix_changed", "retried", "retries"),
    "new id": (lambda session: setattr(session, "name", "two"), "prefix_changed", "resumed", "Resume"),
    "exit": (lambda session: session.lines.append({"type": "cost-state"}), "prefix_changed", "resumed", "Resume"),
    "hook": (
        adding("attachment", attachment={"type": "hook_success", "hookName": "SessionStart:resume"}),
        "prefix_changed",
        "resumed",
        "Resume",
    ),
}


def older():
    session = Session(records=False)
    session.stated = {"effort": "high", "version": "2.1.1", "permissionMode": "default"}
    session.usage = {"speed": "standard"}
    return session.turn().turn()


def only_miss(result):
    (found,) = (each for each in result["findings"] if each["code"].startswith("cache_"))
    return found


@pytest.mark.parametrize("name", EVENTS)
def test_the_event_just_before_a_miss_is_its_likely_cause(audit, name):
    event, cause, words, remedy = EVENTS[name]
    session = older()
    event(session)
    found = only_miss(audit(session.turn(miss=True).lines))
    assert found["code"] == f"cache_{cause}"
    assert found["message"].startswith("Likely cause: ")
    assert words in found["message"]
    assert remedy in found["remedy"]


@pytest.mark.parametrize("name", EVENTS)
def test_an_event_before_a_hit_is_not_blamed_for_a_later_miss(audit, name):
    session = older()
    EVENTS[name][0](session)
    found = only_miss(audit(session.turn().turn(miss=True).lines))
    assert (found["code"], "cause is unknown" in found["message"]) == ("cache_prefix_changed", True)
    assert found["remedy"].startswith("There is nothing to change")


def test_an_expiry_outranks_an_event(audit):
    session = older()
    session.stated["version"], session.second = "2.1.2", 1000
    assert only_miss(audit(session.turn(miss=True).lines))["code"] == "cache_ttl_expired"


def test_a_subagents_event_is_not_the_main_threads(audit):
    session = older()
    session.lines.append({"type": "system", "subtype": "microcompact_boundary", "isSidechain": True, "agentId": "a"})
    assert "cause is unknown" in only_miss(audit(session.turn(miss=True).lines))["message"]


@pytest.mark.parametrize("records", [True, False])
def test_only_a_transcript_without_its_requests_is_said_to_lack_them(audit, tmp_path, records):
    came = {"model": MODEL, "requestId": issued(9, "req"), "usage": {"input_tokens": 9, "output_tokens": 9}}
    own_call = {"type": "attachment", "sessionId": "one", "uuid": "c", "parentUuid": None, "timestamp": iso(60)}
    write_log(tmp_path, "calls.jsonl.record", [own_call | {"attachment": {"type": "model_call", "came": came}}])
    result = audit(started(records=records).lines)
    assert result["totals"]["requests"] == 4
    assert ("does not show the prompts" in str(result)) != records
