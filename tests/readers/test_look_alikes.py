"""Files that are not ours. Every sample is written out."""

import json

import pytest

from ctxpolicy.readers import Log
from tests.log_lines import MODEL, asking, line, write_log

BODY = json.dumps(asking("Why?"))
CHAT = [{"role": "user", "content": "Why?"}]
FOREIGN = [
    ("[2027-01-01 12:00:00 - anthropic._base_client:1 - DEBUG] Request options: {'method': 'post'}", "Python SDK"),
    ("[log_0a1b2c] sending request {\n  body: { model: 'x', messages: [Array] }\n}", "TypeScript SDK"),
    (f"curl https://example.com/v1/messages -d '{BODY}'", "curl"),
    (f"#!/bin/sh\nKEY=dummy\ncurl https://example.com -d @- <<END\n{BODY}\nEND", "curl"),
    (f"{{\n  resource: {{ attributes: {{}} }},\n  traceId: '{'a' * 32}',\n  name: 'chat'\n}}", "Node's console"),
    ({"model": "gpt-5", "messages": CHAT, "max_tokens": 5}, "OpenAI request"),
    ({"model": "local", "messages": CHAT, "max_completion_tokens": 5}, "OpenAI request"),
    ({"model": "gpt-5", "input": "Why?", "tools": []}, "OpenAI request"),
    ({"object": "chat.completion", "model": "x", "choices": [{"index": 0}], "usage": {}}, "OpenAI response"),
    ({"contents": [{"parts": [{"text": "Why?"}]}], "tools": []}, "Gemini request"),
    ({"data": [{"traceID": "a", "spans": []}]}, "Jaeger"),
    ({"traceId": "a", "id": "b", "localEndpoint": {}, "tags": {"model": MODEL}}, "Zipkin"),
    ({"request_created_at": "2027-01-01", "model": MODEL, "helicone_user": None}, "Helicone"),
    ({"request_created_at": "2027-01-01", "request_body": {"model": MODEL}, "response_body": {}}, "Helicone"),
    ({"request": {"model": "gpt-5", "messages": CHAT}}, "OpenAI request"),
    ({"trace_id": "a", "span_id": "b", "meta": {}, "model": MODEL}, "Datadog"),
    ({"name": "app", "scripts": {}, "model": MODEL, "tools": []}, "package.json"),
    ({"model": MODEL, "permissions": {"allow": []}}, "configuration"),
    ({"model": MODEL, "max_tokens": 5, "retries": 2}, "configuration"),
    ({"tools": {"lint": "ruff"}}, "configuration"),
    ({"messages": [{"user": "U1", "text": "Hello"}]}, "JSON of another kind"),
    ({"request": {"path": "/"}, "response": {"code": 200}}, "JSON of another kind"),
]


@pytest.mark.parametrize(("content", "name"), FOREIGN)
def test_a_look_alike_is_named_and_never_read(tmp_path, cli, content, name):
    path = write_log(tmp_path, "file", [content])
    assert name in cli("audit", path).err
    for ran in (cli("lint", path), cli("audit", path), cli("audit", tmp_path)):
        assert (ran.status, ran.out) == (2, "")
        assert f"{path}: " in ran.err
        assert "ctxpolicy run" in ran.err
    write_log(tmp_path, "trace.jsonl", [line(1)])
    log = Log(tmp_path)
    assert (len(list(log)), log.notes()) == (1, ["skipped files that are not logs: 1"])


def test_an_unknown_format_points_to_run(tmp_path, cli):
    ran = cli("audit", write_log(tmp_path, "notes.txt", ["Buy milk."]))
    assert ran.status == 2
    assert "ctxpolicy run" in ran.err


@pytest.mark.parametrize(
    "body",
    [
        {"model": MODEL, "max_tokens": 5},
        {"model": MODEL, "max_tokens": 5, "prompt": "Why?"},
        {"model": MODEL, "max_tokens": 5, "mesages": CHAT},
        {"model": MODEL, "max_completion_tokens": 5, "messages": CHAT},
        {"model": MODEL, "max_tokens": 5, "messages": [{"text": "Why?"}]},
        {"max_tokens": 5, "messages": CHAT},
        asking("Request options: {'") | {"max_tokens": -1, "dependencies": [], "trace_id": "a", "span_id": "b"},
    ],
)
def test_a_faulty_request_is_still_linted(tmp_path, cli, body):
    assert cli("lint", write_log(tmp_path, "request.json", [body])).status == 1


def test_a_log_that_also_holds_debug_lines_is_read(tmp_path):
    lines = [FOREIGN[0][0], f"2027-01-01 12:00:01 INFO {json.dumps(line(1))}"]
    assert len(list(Log(write_log(tmp_path, "app.log", lines)))) == 1
