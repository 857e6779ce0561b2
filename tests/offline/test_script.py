import json

import pytest

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.offline.script import read_script

ENTRIES = ["Grüße", {"tool": "search", "input": {"words": "a, b"}}, {"error": 529}]
LINES = [json.dumps(entry, ensure_ascii=False) for entry in ENTRIES]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\ufeff\r\n" + "\r\n\r\n".join(LINES) + "\r\n",
        json.dumps(ENTRIES),
        json.dumps(ENTRIES, indent=2),
        "\n".join(json.dumps(entry, indent="\t") for entry in ENTRIES),
    ],
)
def test_every_layout_reads_alike(tmp_path, text):
    (tmp_path / "replies").write_bytes(text.encode())
    words, call, error = read_script(tmp_path / "replies")
    assert words.blocks == [{"type": "text", "text": "Grüße"}]
    assert call.blocks == [{"type": "tool_use", "name": "search", "input": {"words": "a, b"}}]
    assert (error.status, error.fields["error"]["type"]) == (529, "overloaded_error")


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (b"", ":1: holds no reply"),
        (b'"a"\n\n{"text": "b"\n', ":3: not valid JSON"),
        (b'"a"\nHello', ":2: not valid JSON"),
        (b'[\n "a",\n {"txet": "b"}\n]', ':3: unexpected field "txet"; did you mean "text"?'),
        (b'"a"\r\n7', ":2: a reply is a string"),
        (b'{"text": " "}', ':1: "text" must be a string that is not blank'),
        (b"{}", ":1: a reply needs"),
        (b'{"input": {}}', ':1: "tool" must be a string'),
        (b'{"tool": "a", "input": "b"}', ':1: "input" must be an object'),
        (b'{"tools": ["a"]}', ':1: "tools" must be a list of objects'),
        (b'{"text": "a", "json": 1}', ':1: a reply has "text" or "json", not both'),
        (b'{"error": 200}', ':1: "error" must be an HTTP status'),
        (b'{"error": 429, "retry_after": -1}', ':1: "retry_after" must be'),
        (b'{"error": 429, "tool": "a"}', ':1: unexpected field "tool"'),
        (b'{"json": NaN}', ":1: JSON nested too deeply, or with a number"),
        pytest.param(b"[" * 200_000, ":1: ", id="deep"),
        (b'"a"\n"\xe9"', ":2: not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_line_and_cause(tmp_path, data, told):
    (tmp_path / "replies").write_bytes(data)
    with pytest.raises(CannotRun) as raised:
        read_script(tmp_path / "replies")
    assert str(raised.value).startswith(f"{tmp_path / 'replies'}{told}")
