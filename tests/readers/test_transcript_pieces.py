"""What a transcript's lines add to the history, where it came from, and whose it is."""

import json

import pytest

from ctxpolicy.core.exchange import CONTENT_KINDS
from ctxpolicy.readers.formats import claude_code
from ctxpolicy.readers.formats.claude_code import chunks
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.reading import Reading


def reply(number, *content):
    message = {"id": f"msg_{number}", "model": "claude-sonnet-4-5", "content": content, "usage": {"input_tokens": 9}}
    return {"type": "assistant", "message": message}


def call(tool, **arguments):
    return {"type": "tool_use", "id": "toolu_1", "name": tool, "input": arguments}


def result(text):
    return {
        "type": "user",
        "message": {"content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": text}]},
    }


def read(path, *lines, **common):
    linked = ({"uuid": f"u{at}", "parentUuid": f"u{at - 1}", "sessionId": "s"} | line for at, line in enumerate(lines))
    path.write_text("".join(json.dumps(common | line) + "\n" for line in linked))
    return list(claude_code.read([Source(str(path))], Reading()))


def test_a_prompt_snapshot_is_not_history(tmp_path):
    snapshot = {"type": "attachment", "attachment": {"systemPrompt": ["r" * 9996], "type": "prompt_snapshot"}}
    _, second = read(tmp_path / "s.jsonl", reply(1, call("Bash")), result("x" * 998), snapshot, reply(2))
    sizes = dict(zip(CONTENT_KINDS, second.added, strict=True))
    assert (sizes["text"], sizes["tool_results"], second.preamble_sizes) == (0, 1000, (0, 10_000))


@pytest.mark.parametrize("chunk_bytes", [50, 2**20])
@pytest.mark.parametrize(
    ("block", "source"),
    [
        (call("Read", file_path="/a"), ("tool", "Read")),
        (call("mcp__tracker__find", query="q"), ("mcp", "tracker")),
        (call("Skill", skill="pdf"), ("skill", "pdf")),
    ],
)
def test_a_result_joins_its_call_in_any_chunk(tmp_path, monkeypatch, chunk_bytes, block, source):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    written_by_tool = {"type": "user", "sourceToolUseID": "toolu_1", "message": {"content": "y" * 50}}
    _, second = read(tmp_path / "s.jsonl", reply(1, block), result("x" * 98), written_by_tool, reply(2))
    size = len(json.dumps(block["input"])) + 150
    assert [(piece.kind, piece.name, piece.size) for piece in second.pieces] == [(*source, size)]


@pytest.mark.parametrize("cwd", ["/srv/shop", "/srv/shop/", "C:\\code\\shop"])
def test_the_project_is_the_folder_where_the_session_began(tmp_path, cwd):
    exchanges = read(tmp_path / "s.jsonl", reply(1), reply(2) | {"cwd": "/srv/shop/lib"}, cwd=cwd)
    assert [(each.project, each.agent) for each in exchanges] == [("shop", "main")] * 2


def test_a_subagent_has_the_type_in_its_lines_or_beside_them(tmp_path):
    path, side = tmp_path / "agent-a.jsonl", {"isSidechain": True, "agentId": "a"}
    assert read(path, reply(1), **side)[0].agent == "subagent"
    (tmp_path / "agent-a.meta.json").write_text('{"agentType": "Explore"}')
    assert read(path, reply(1), **side)[0].agent == "Explore"
    assert read(path, reply(1), **side, attributionAgent="Plan")[0].agent == "Plan"
