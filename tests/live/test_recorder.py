import io
import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path

import pytest

from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.live import recorder
from ctxpolicy.prompt import hash_key
from ctxpolicy.prompt.parts import Digests
from tests.traffic import at, body, text, user

SERVER = {"type": "url", "name": "depot", "url": "https://mcp.example/sse"}
USAGE = {"input_tokens": 12, "output_tokens": 3}
FOREIGN = [b"import os\n", b'{\n  "format": 1\n}\n', b'{"request": {}}\n', b"\n", b"{", b'{"trace_versions": 1}']


def sent(response=None, **fields):
    return at(0, body([user("Private words.")], **fields), response=response)


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def recorded(trace, facts):
    def record(exchange, bodies=False):
        recorder.append(trace, exchange, Simulator(facts).prompt(exchange), Digests(), bodies)
        return lines_of(trace)[-1]

    return record


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def test_bodies_are_kept_whole_when_asked_for(recorded):
    exchange = sent({"content": [text("Private reply.")], "usage": USAGE})
    line = recorded(exchange, bodies=True)
    assert (line["request"], line["response"]) == (exchange.request, exchange.response)
    assert "fingerprint" not in line


def test_by_default_hashes_stand_for_the_text(recorded, trace):
    line = recorded(sent({"content": [text("Private reply.")], "usage": USAGE}))
    assert (len(line["fingerprint"]["parts"]), line["fingerprint"]["params"]["max_tokens"]) == (2, 4096)
    assert "request" not in line
    assert "Private" not in trace.read_text()


def test_a_call_without_a_body_or_a_reply_is_still_recorded(trace):
    recorder.append(trace, at(0, None, status=500), None, Digests(), False)
    (line,) = lines_of(trace)
    assert (line["status"], "response" in line) == (500, False)


@pytest.mark.parametrize("bodies", [False, True])
def test_an_mcp_token_is_never_written(recorded, trace, bodies):
    exchange = sent(mcp_servers=[SERVER | {"authorization_token": "opensesame"}])
    original = deepcopy(exchange.request)
    line = recorded(exchange, bodies)
    assert "opensesame" not in trace.read_text()
    assert exchange.request == original
    assert not bodies or line["request"]["mcp_servers"] == [SERVER]


@pytest.mark.parametrize("bodies", [False, True])
@pytest.mark.parametrize(
    "exchange",
    [
        sent(mcp_servers=[SERVER | {"url": "https://mcp.example/sse?k=opensesame"}]),
        sent(fallback_credit_token="opensesame"),
        sent(fallback_credit_token={"token": "opensesame", "mode": "strict"}),
        sent(resumption={"type": "enabled", "token": "opensesame"}),
        sent(system="Call it with sk-ant-api03-opensesame."),
        sent({"stop_details": {"fallback_credit_token": "opensesame", "resumption": {"token": "opensesame"}}}),
        sent({"content": [text("Your key is sk-ant-api03-opensesame.")]}),
    ],
)
def test_no_other_credential_is_written(recorded, trace, exchange, bodies):
    recorded(exchange, bodies)
    assert "opensesame" not in trace.read_text()


def test_a_reply_keeps_its_figures_and_the_kinds_of_its_blocks(recorded):
    kept = {
        "id": "msg_1",
        "model": "claude-sonnet-5-5",
        "stop_reason": "refusal",
        "usage": USAGE,
        "diagnostics": {"cache_miss_reason": None},
        "context_management": {"applied_edits": []},
    }
    blocks = [text("Hi", content="x"), {"type": "compaction", "content": "Hi"}, {"type": "compaction", "content": None}]
    reply = kept | {"content": blocks, "stop_sequence": "Hi", "stop_details": {"category": "bio", "explanation": "Hi"}}
    assert recorded(sent(reply))["response"] == kept | {
        "content": [
            {"type": "text"},
            {"type": "compaction", "content": True},
            {"type": "compaction", "content": False},
        ],
        "stop_details": {"category": "bio"},
    }


def test_what_a_reply_lacks_is_left_out(recorded):
    assert recorded(sent({"id": "msg_1", "diagnostics": None}))["response"] == {"id": "msg_1", "content": []}


@pytest.mark.parametrize(
    ("message", "kept"),
    [("prompt is too long: 210000 tokens > 200000 maximum", "prompt is too long"), ("Bad text: Private words.", "")],
)
def test_an_error_keeps_its_kind_and_none_of_its_quotes(recorded, message, kept):
    error = {"type": "invalid_request_error", "message": message, "details": {"error_code": "some_code", "at": "x"}}
    recognised = {"recognised": {"code": "request_too_long", "path": ""}} if kept else {}
    assert recorded(sent({"error": error}))["response"]["error"] == recognised | {
        "type": "invalid_request_error",
        "details": {"error_code": "some_code"},
        "message": kept,
    }


def test_a_new_trace_is_private_before_any_change_of_mode(recorded, trace, monkeypatch):
    monkeypatch.setattr(Path, "chmod", lambda *_: pytest.fail("the file was created open"))
    recorded(sent())
    assert mode_of(trace) == 0o600


@pytest.mark.parametrize(("before", "after"), [(0o640, 0o600), (0o604, 0o600), (0o601, 0o600), (0o700, 0o700)])
def test_a_trace_that_others_can_open_is_closed(recorded, trace, before, after):
    trace.touch(before)
    recorded(sent())
    assert mode_of(trace) == after


def test_a_pipe_gets_the_line_and_keeps_its_mode(trace):
    os.mkfifo(trace, 0o666)
    recorder.refuse_foreign(trace)
    with os.fdopen(os.open(trace, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        recorder.append(trace, sent(), None, Digests(), False)
        assert json.loads(pipe.read())["trace_version"] == 1
    assert mode_of(trace) == 0o666


@pytest.mark.parametrize("left", [b'{"', b'{"trace_v', b'{"trace_version":1,"id', b'{"trace_version":1}\n{"tr'])
def test_half_a_line_costs_only_itself(trace, left):
    trace.write_bytes(left)
    for _ in range(2):
        recorder.refuse_foreign(trace)
        recorder.append(trace, sent(), None, Digests(), False)
    before, first, second, end = trace.read_bytes().rsplit(b"\n", 3)
    assert (before, json.loads(first)["id"], second, end) == (left, "t0", first, b"")


def test_lines_from_many_threads_stay_whole(trace):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: recorder.append(trace, at(n, body([user("Hi")])), None, Digests(), True), range(40)))
    ids = [json.loads(line)["id"] for line in trace.read_text().splitlines() if line]
    assert sorted(ids) == sorted(f"t{n}" for n in range(40))


def test_a_rotated_trace_starts_again(recorded, trace):
    recorded(sent())
    rotated = trace.rename(trace.with_suffix(".1"))
    recorded(sent())
    assert len(lines_of(trace)) == len(lines_of(rotated)) == 1


def test_a_short_write_is_an_error(trace, monkeypatch):
    class Full(io.FileIO):
        def write(self, data):
            return super().write(data[:-1])

    monkeypatch.setattr(recorder, "open", lambda path, *_, **__: Full(path, "a+"), raising=False)
    with pytest.raises(OSError, match="only part of a line"):
        recorder.append(trace, sent(), None, Digests(), False)


@pytest.mark.parametrize("content", FOREIGN)
def test_a_foreign_file_is_neither_appended_to_nor_closed(trace, content):
    trace.write_bytes(content)
    with pytest.raises(ValueError, match=r"trace\.jsonl exists and is not a trace"):
        recorder.append(trace, sent(), None, Digests(), False)
    assert (trace.read_bytes(), mode_of(trace)) == (content, 0o666)


@pytest.mark.parametrize("content", FOREIGN)
def test_a_foreign_file_is_refused_ahead(trace, content):
    trace.write_bytes(content)
    with pytest.raises(ValueError, match=r"trace\.jsonl .* record to another file"):
        recorder.refuse_foreign(trace)


def test_asking_about_a_missing_empty_or_unreachable_trace_changes_nothing(trace):
    for path in (trace, trace.with_name("x" * 300), trace.parent):
        recorder.refuse_foreign(path)
    assert not trace.exists()
    trace.touch(0o644)
    recorder.refuse_foreign(trace)
    assert (trace.read_bytes(), mode_of(trace)) == (b"", 0o644)


def test_the_key_lives_in_the_state_folder(monkeypatch, tmp_path):
    assert hash_key.default_key_file() == tmp_path / "state/ctxpolicy/hash.key"
    monkeypatch.setenv("XDG_STATE_HOME", "")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert hash_key.default_key_file() == tmp_path / ".local/state/ctxpolicy/hash.key"


def test_a_key_is_made_once_and_is_private(tmp_path):
    path = tmp_path / "a" / "b" / "hash.key"
    key = hash_key.shared_key(path)
    assert (len(bytes.fromhex(key.decode())), path.read_bytes(), hash_key.shared_key(path)) == (32, key, key)
    assert (mode_of(path), mode_of(path.parent), list(path.parent.iterdir())) == (0o600, 0o700, [path])
    assert hash_key.shared_key(path.with_name("other.key")) != key


def test_the_first_process_to_make_a_key_wins(tmp_path, monkeypatch):
    path, link = tmp_path / "hash.key", os.link

    def beaten(draft, target):
        assert Path(draft).parent == tmp_path
        path.write_bytes(b"w" * 64)
        link(draft, target)

    monkeypatch.setattr(os, "link", beaten)
    assert hash_key.shared_key(path) == b"w" * 64


@pytest.mark.parametrize(("stored", "key"), [(b" " + b"k" * 16 + b"\n", b"k" * 16), (b"k" * 65, b"k" * 64)])
def test_a_key_of_ones_own_is_trimmed(tmp_path, stored, key):
    (tmp_path / "own").write_bytes(stored)
    assert hash_key.shared_key(tmp_path / "own") == key


def test_a_short_key_is_refused(tmp_path):
    (tmp_path / "own").write_bytes(b"k" * 15 + b"\n")
    with pytest.raises(ValueError, match="own is too short"):
        hash_key.shared_key(tmp_path / "own")


def test_plain_text_is_not_begun_under_a_name_that_promises_gzip(trace):
    with pytest.raises(ValueError, match=r"leave out \.gz"):
        recorder.refuse_foreign(trace.with_name("trace.jsonl.gz"))
