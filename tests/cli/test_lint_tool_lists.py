import io
import json

import pytest

import ctxpolicy

SCHEMA = {"type": "object", "properties": {"days": {"type": "integer", "minimum": 1}}}
SOUND = {"name": "forecast", "title": "Forecast", "description": None, "inputSchema": SCHEMA, "annotations": {}}
FAULTY = {"name": "tide", "inputSchema": {"type": "object", "oneOf": [{"required": ["port"]}]}}
TOOLS = [SOUND, FAULTY]


def written(tmp_path, document, indent=None):
    path = tmp_path / "tools.json"
    path.write_text(json.dumps(document, indent=indent))
    return path


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("document", "root"),
    [
        (TOOLS, ""),
        ({"tools": TOOLS, "nextCursor": "2"}, "/tools"),
        ({"jsonrpc": "2.0", "id": 1, "result": {"tools": TOOLS}}, "/result/tools"),
    ],
)
def test_paths_lead_into_the_file(cli, tmp_path, document, root, indent):
    expected = [("tool_schema_invalid", f"{root}/1/inputSchema/oneOf")]
    ran = cli("lint", written(tmp_path, document, indent), "--format", "json")
    assert ran.status == 1
    assert [(each["code"], each["path"]) for each in ran.json["tool_lists"][0]["findings"]] == expected
    assert [(each.code, each.path) for each in ctxpolicy.lint(document)] == expected


def test_strict_mode_is_counted_and_shown_on_request(cli, tmp_path):
    path = written(tmp_path, [SOUND])
    plain, strict = cli("lint", path), cli("lint", path, "--strict")
    assert (plain.status, strict.status) == (0, 1)
    assert "2 more errors" in plain.out
    assert "strict_schema_open at /0/inputSchema" in strict.out
    assert "/0/inputSchema/properties/days/minimum" in strict.out


def test_the_assumed_model_is_used(cli, tmp_path):
    path = written(tmp_path, {"tools": [{"type": "computer_20250124", "name": "computer"}]})
    assert "tool_version_unsupported" not in cli("lint", path).out
    assert "tool_version_unsupported" in cli("lint", path, "--assume-model", "claude-opus-5-5").out


def test_a_servers_whole_output_is_read_from_a_pipe(cli, monkeypatch):
    lines = [{"jsonrpc": "2.0", "id": 0, "result": {}}, {"jsonrpc": "2.0", "id": 1, "result": {"tools": TOOLS}}]
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO("\n".join(map(json.dumps, lines)).encode())))
    )
    assert "2 tools: 1 error" in cli("lint", "-").out


def test_a_list_is_never_rewritten(cli, tmp_path):
    path = written(tmp_path, [SOUND])
    ran = cli("lint", path, "--strict", "--write", "--unsafe-fixes")
    assert "is not rewritten" in ran.out
    assert json.loads(path.read_text()) == [SOUND]
