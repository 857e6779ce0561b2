"""Claude Code's logs read the same with msgspec and with the standard library alone."""

import json
import random
import subprocess
import sys

import pytest

from ctxpolicy.core.packet import ROOT
from ctxpolicy.readers import Log
from tests.log_lines import MODEL, NOON, iso, write_log
from tests.readers.transcript_lines import session

READ = """
import sys
folder, library, chunk_bytes = sys.argv[1:]
if library == "absent":
    sys.modules["msgspec"] = None
from ctxpolicy.readers import Log
from ctxpolicy.readers.formats.claude_code import chunks, structs
assert (structs.Raw is bytes) == (library == "absent")
chunks.CHUNK_BYTES, chunks.PARALLEL_FROM_BYTES = int(chunk_bytes), 0
log = Log(folder)
print(*map(ascii, [*log, *log.problems, log.notes()]), sep="\\n")
"""
ODD_VALUES = (
    *("null", "true", "0", "1", "-0", "-3", "7.0", "7.5", "1e3", "1e999", "NaN", "9" * 16, "9" * 5000, "[]", "{}"),
    *('""', '"7"', '"é"', r'"\u00e9\n"', r'"\ud83d"', r'"\ud83d\ude00"', '[ 1, {"a" : "]"} ]', "[" * 300 + "]" * 300),
    *('"2027-01-01t12:00:00.1234567z"', '"2027-01-01 12:00:00+0100"', '"2027-01-01T12:00:00"'),
)


def varied_lines(name):
    """A transcript and a stream that between them have every field that is read."""
    image = {"type": "image", "source": {"data": "A" * 7000}}
    asked = [
        {"type": "tool_result", "tool_use_id": "w", "content": [image, {"type": "text", "text": "é"}]},
        {"type": "tool_result", "tool_use_id": "t", "content": "Done.\n"},
    ]
    said = [
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln" * 9},
        {"type": "text", "text": 'Voilà "😀"'},
        {"type": "tool_use", "id": "w", "name": "WebFetch", "input": {"url": "/a", "depth": 1.50}},
    ]
    usage = {"input_tokens": 1, "output_tokens": 9, "cache_creation_input_tokens": 8, "speed": "fast"}
    usage |= {"cache_creation": {"ephemeral_1h_input_tokens": 3}, "server_tool_use": {"web_search_requests": 1}}
    reply = {
        "id": f"m{name}",
        "model": MODEL,
        "content": said,
        "stop_reason": "tool_use",
        "diagnostics": {"why": ["é"]},
    }
    reply["usage"] = usage | {"iterations": [usage | {"type": "message"}]}
    refusal = {"model": "<synthetic>", "content": [{"type": "text", "text": "API Error: 529"}]}
    kinds = [
        {"type": "assistant", "message": reply},
        {"type": "user", "message": {"content": asked}},
        {"type": "attachment", "attachment": {"files": ["é"]}},
        {"type": "assistant", "message": reply | {"id": f"n{name}"}},
        {"type": "system", "subtype": "api_error", "error": {"status": 429}},
        {"type": "assistant", "message": refusal, "isApiErrorMessage": True, "error": "unknown"},
        {"type": "system", "subtype": "compact_boundary", "logicalParentUuid": f"{name}.3"},
        {"type": "assistant", "message": reply | {"id": f"o{name}"}, "isSidechain": True, "agentId": "a"},
        {"type": "result", "usage": usage, "modelUsage": {MODEL: {"inputTokens": 50, "outputTokens": 90}}},
    ]
    lines = [kind | {"uuid": f"{name}.{number}", "timestamp": iso(number)} for number, kind in enumerate(kinds)]
    transcript = [
        line | {"sessionId": f"s{name}", "parentUuid": f"{name}.{number - 1}"} for number, line in enumerate(lines)
    ]
    return transcript, [line | {"session_id": f"s{name}"} for line in lines]


def with_a_hole(value, chance):
    """A copy in which one value, at any depth, is the word HOLE."""
    if not isinstance(value, dict | list) or chance.random() < 0.15:
        return "HOLE"
    copy, key = value.copy(), chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = with_a_hole(value[key], chance)
    return copy


def written(line, chance):
    """The line in one of several spellings, and half of the time with an odd value or an odd byte."""
    fate, spelling = chance.random(), chance.choice(((",", ":"), (", ", ": "), (" ,\t", " : ")))
    line = with_a_hole(line, chance) if fate < 0.4 else line
    text = json.dumps(line, ensure_ascii=chance.random() < 0.5, separators=spelling)
    data = text.replace('"HOLE"', chance.choice(ODD_VALUES)).encode()
    if fate > 0.9:
        place = chance.randrange(len(data))
        data = data[:place] + chance.choice((b"", b"\xff", b"\0", b'"', b"\\", b"\n", b"}")) + data[place + 1 :]
    return data + chance.choice((b"\n", b"\r\n", b"\n\n"))


def read_in_a_process(folder, library, chunk_bytes):
    command = [sys.executable, "-c", READ, folder, library, str(chunk_bytes)]
    return subprocess.check_output(command, env={"PYTHONPATH": str(ROOT / "scripts")}, text=True).splitlines()


@pytest.mark.parametrize("chunk_bytes", [3000, 10**6])
def test_both_give_the_same_exchanges_and_problems(tmp_path, chunk_bytes):
    chance = random.Random(chunk_bytes)
    for number in range(120):
        lines = varied_lines(number)[number % 2]
        data = json.dumps({"type": "summary", "leafUuid": "x"}).encode() + b"\n"
        data += b"".join(written(line, chance) for line in lines)
        (tmp_path / f"{number}.jsonl").write_bytes(data[: -5 if number % 10 == 0 else None])
    with_msgspec = read_in_a_process(tmp_path, "present", chunk_bytes)
    assert read_in_a_process(tmp_path, "absent", chunk_bytes) == with_msgspec
    assert sum(line.startswith("Exchange") for line in with_msgspec) > 400
    assert sum(line.startswith("Problem") for line in with_msgspec) > 100


def read_with(tmp_path, old, new):
    """The log of a session whose third line, the whole of its first reply, is edited."""
    lines = [json.dumps(line) for line in session()]
    assert old in lines[2]
    lines[2] = lines[2].replace(old, new)
    log = Log(write_log(tmp_path, "log.jsonl", lines))
    return list(log), [(problem.line, problem.cause) for problem in log.problems]


@pytest.mark.parametrize("stated", ["300.0", '"300"', "3e2", r'300, "speed": "cut \ud83d"'])
def test_what_msgspec_refuses_may_be_forgiven(tmp_path, stated):
    (first, *_), problems = read_with(tmp_path, ": 300", f": {stated}")
    assert (first.usage.tokens.output, first.time, problems) == (300, NOON, [])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (": 300", ": -300", "not a Claude Code line: /message/usage/output_tokens must be a count"),
        (": 300", ": true", "not a Claude Code line: /message/usage/output_tokens must be a count"),
        ("+00:00", "", "not a Claude Code line: /timestamp must be a time with its zone"),
        ('"type"', '"kind"', "not a Claude Code line: it has no `type`"),
        ('{"uuid":', '{"uuid"', "not valid JSON: Expecting ':' delimiter at column 9"),
    ],
)
def test_damage_is_named_and_placed(tmp_path, old, new, cause):
    (first, *rest), problems = read_with(tmp_path, old, new)
    assert (first.usage.tokens.output, len(rest), problems) == (1, 3, [(3, cause)])


def test_content_is_measured_in_the_bytes_that_the_file_holds(tmp_path):
    lines = [json.dumps(line) for line in session()[:2]]
    lines[0] = lines[0].replace('"Go on."', r'[{"type": "text", "text": "é\n"}, {"type": "tool_use", "input": { }}]')
    write_log(tmp_path, "log.jsonl", lines)
    # Two quotes, two bytes for the letter and two for the escape; then two braces and their space.
    assert "added=(6, 3, 0, 0, 0, 0)" in read_in_a_process(tmp_path, "absent", 10**6)[0]
