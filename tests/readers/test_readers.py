import base64
import gzip
import json

import pytest
import yaml

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.readers import Filters, Log
from ctxpolicy.readers.formats.claude_code import chunks
from ctxpolicy.wire.stream import StreamAccumulator
from tests.rules.cases import THOUGHT
from tests.standin import wire
from tests.traffic import NOON, body, call, chat, text
from tools.benchmarks.logs import transcripts

REQUEST = body(chat(1), system="Héllo")
USAGE = {"input_tokens": 7, "cache_read_input_tokens": 900, "output_tokens": 5}
MESSAGE = {"id": "msg_1", "type": "message", "role": "assistant", "model": REQUEST["model"], "content": [text("Hi")]}
MESSAGE |= {"stop_reason": "end_turn", "usage": USAGE}
URL, BEDROCK_URL = (
    "https://api.anthropic.com/v1/messages",
    "https://bedrock-runtime.example/model/m/invoke-with-response-stream",
)
EVENTS = b"".join(map(wire.server_sent, wire.events_of(MESSAGE)))
LINE = json.dumps({"time": "2027-01-01T12:00:00Z", "request": REQUEST, "response": MESSAGE})


def vcrpy(content, url=URL, **headers):
    request = {"method": "POST", "uri": url, "body": json.dumps(REQUEST), "headers": {}}
    response = {
        "status": {"code": 200},
        "headers": {k.replace("_", "-"): [v] for k, v in headers.items()},
        "body": {"string": content},
    }
    other = {"request": request | {"uri": "https://example.com/v1/chat/completions"}, "response": response}
    return yaml.safe_dump({"interactions": [{"request": request, "response": response}, other], "version": 1})


def ruby_vcr():
    request = {"method": "post", "uri": URL, "body": {"string": json.dumps(REQUEST)}}
    response = {
        "status": {"code": 200},
        "body": {"base64_string": base64.b64encode(json.dumps(MESSAGE).encode()).decode()},
    }
    return yaml.safe_dump({"http_interactions": [{"request": request, "response": response}]})


def har():
    request = {"method": "POST", "url": URL, "headers": [], "postData": {"text": json.dumps(REQUEST)}}
    response = {"status": 200, "headers": [], "content": {"text": EVENTS.decode()}}
    return json.dumps({"log": {"entries": [{"request": request, "response": response}]}}, indent=2)


FILES = {
    "trace": LINE,
    "gzip": gzip.compress(LINE.encode()),
    "BOM, CRLF and blank lines": f"\ufeff\r\n{LINE}\r\n\r\n",
    "counts written as 7.0": LINE.replace(": 900", ": 900.0"),
    "pretty-printed array": json.dumps([json.loads(LINE)], indent=2),
    "vcrpy": vcrpy(json.dumps(MESSAGE)),
    "vcrpy, compressed stream": vcrpy(gzip.compress(EVENTS), content_encoding="gzip", content_type="text/event-stream"),
    "vcrpy, Bedrock": vcrpy(b"".join(map(wire.bedrock_chunk, wire.events_of(MESSAGE))), BEDROCK_URL),
    "Ruby VCR": ruby_vcr(),
    "HAR": har(),
    "raw stream": EVENTS,
    "batch result": json.dumps({"custom_id": "a", "result": {"type": "succeeded", "message": MESSAGE}}),
    "invocation log": json.dumps(
        {"schemaType": "ModelInvocationLog", "modelId": "anthropic.claude-opus-5-5", "operation": "InvokeModel"}
        | {"input": {"inputBodyJson": REQUEST}, "output": {"outputBodyJson": MESSAGE}}
    ),
    "transcript with one reply on two lines": 2
    * (json.dumps({"type": "assistant", "sessionId": "s", "uuid": "u", "message": MESSAGE}) + "\n"),
    "stream-json": json.dumps({"type": "assistant", "session_id": "s", "message": MESSAGE}) + "\n",
}


@pytest.fixture
def log_of(tmp_path):
    def save(content, **options):
        (tmp_path / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
        return Log(tmp_path / "log", **options)

    return save


@pytest.mark.parametrize("name", FILES)
def test_each_format_is_recognised_and_gives_its_usage(log_of, name):
    log = log_of(FILES[name])
    assert [exchange.usage.tokens for exchange in log] == [(7, 900, 0, 0, 5)]
    assert log.problems == []


def test_other_calls_are_counted(log_of):
    list(log := log_of(FILES["vcrpy"]))
    assert sum(log.skipped.values()) == 1


@pytest.mark.parametrize("damage", [LINE[:50], "[" * 5000, '{"request": ' + "[" * 300 + "]" * 300 + "}", "\udcff", "7"])
def test_a_damaged_line_is_placed_and_the_rest_is_read(log_of, damage):
    log = log_of(f"{LINE}\n{damage}\n{LINE.replace('msg_1', 'msg_2')}\n".encode(errors="surrogateescape"))
    assert [exchange.line for exchange in log] == [1, 3]
    assert len(log.problems) == 1


@pytest.mark.parametrize(
    "content", ["", "hello", LINE.encode("utf-16"), "interactions: !!python/object/apply:os.getcwd []"]
)
def test_what_is_no_log_is_refused_with_its_name(log_of, content):
    with pytest.raises(CannotRun, match="log"):
        list(log_of(content))


def test_filters(log_of):
    lines = LINE + "\n" + LINE.replace("2027-01-01", "2027-01-03")
    assert [each.line for each in log_of(lines, filters=Filters(since=NOON + 1))] == [2]
    assert [each.line for each in log_of(lines, filters=Filters(until=NOON + 1))] == [1]


def test_workers_give_what_one_process_does_and_a_resumed_copy_counts_once(tmp_path, monkeypatch):
    (first, _), alone = transcripts(tmp_path, 1_200_000).rglob("*.jsonl"), list(Log(tmp_path))
    (tmp_path / "projects" / "resumed.jsonl").write_bytes(first.read_bytes())
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 50_000)
    monkeypatch.setattr(chunks, "PARALLEL_FROM_BYTES", 0)
    monkeypatch.setattr(chunks.threading, "active_count", lambda: 1)
    assert len(alone) == 300
    assert sorted((e.id, e.usage, e.time) for e in Log(tmp_path)) == sorted((e.id, e.usage, e.time) for e in alone)


def test_a_subagent_is_a_conversation_of_its_own(log_of):
    main = {"type": "assistant", "sessionId": "s", "uuid": "1", "message": MESSAGE}
    side = main | {"uuid": "2", "isSidechain": True, "agentId": "a", "message": MESSAGE | {"id": "msg_2"}}
    assert [each.conversation for each in log_of(f"{json.dumps(main)}\n{json.dumps(side)}\n")] == ["s", "s/a"]


def accumulated(data):
    accumulator = StreamAccumulator()
    for at in range(0, len(data), 7):
        accumulator.feed(data[at : at + 7])
    return accumulator.finish(), accumulator.faults


@pytest.mark.parametrize(
    "block",
    [
        THOUGHT | {"thinking": ""},
        {"type": "fallback"},
        {"type": "compaction", "content": "By threshold."},
        {"type": "compaction", "content": "On demand.", "signature": "c2ln"},
        call(input={"words": "é" * 300}),
    ],
)
def test_a_stream_gives_its_message(block):
    message = MESSAGE | {"content": [block]}
    assert accumulated(b"".join(map(wire.server_sent, wire.events_of(message)))) == (message, [])


def test_a_cut_stream_keeps_its_usage_and_its_partial_input():
    events = wire.events_of(MESSAGE | {"content": [call(input={"words": "x" * 300})]})[:4]
    message, faults = accumulated(b"".join(map(wire.server_sent, events)))
    assert message["usage"]["cache_read_input_tokens"] == 900
    assert message["content"][0]["partial_json"].startswith('{"words"')
    assert "cut off" in faults[0]
