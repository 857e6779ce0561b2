"""`ctxpolicy proxy` as a process: how it refuses to start, and how it stops."""

import json
import signal
import socket
import threading

import pytest

from tests.proxy.support import PATIENCE, USAGE, events, head, lines_of, response_on, until
from tests.traffic import body, chat

REQUEST = body(chat(1), stream=True)


@pytest.mark.parametrize(
    "options",
    [
        "--upstream localhost:1",
        "--upstream ftp://127.0.0.1",
        "--upstream http://127.0.0.1:99999",
        "--upstream http://name:hunter2@127.0.0.1:1",
        "--upstream http://127.0.0.1:1?key=hunter2",
        "--offline",
        "--port 99999",
        "--port -1",
        "--port {taken}",
        "--bodies",
        "--shadow",
        "--accept-gap model",
        "--call-tool search",
        "--policy {folder}/absent.json",
        "--policy {folder}/other.json",
        "--facts {folder}/absent.json",
        "--record {folder}/other.json",
        "--record {folder}",
        "--record {folder}/other.json/trace.jsonl",
    ],
)
def test_a_bad_option_gives_one_line_and_exit_2(cli, upstream, tmp_path, monkeypatch, options):
    async def stop_at_once(event):
        """So that a proxy that does start fails the test, and does not hang it."""

    monkeypatch.setattr("asyncio.Event.wait", stop_at_once)
    monkeypatch.setattr("signal.signal", lambda *args: None)
    (tmp_path / "other.json").write_text("[1]")
    options = options.format(folder=tmp_path, taken=upstream.server_port).split()
    ran = cli("proxy", "--port", "0", "--upstream", upstream.url, *options)
    assert (ran.status, ran.out, ran.err.count("\n"), ran.err[:11]) == (2, "", 1, "ctxpolicy: ")
    assert "hunter2" not in ran.err


def is_listening(client):
    with socket.socket() as probe:
        return probe.connect_ex(client.address) == 0


@pytest.fixture
def may_end(upstream):
    """The upstream opens a stream, and ends it once this is set."""

    def respond(call):
        call.open_stream(events()[0])
        event.wait(PATIENCE)
        call.stream(*events()[1:], b"")

    event, upstream.respond = threading.Event(), respond
    yield event
    event.set()


def test_sigterm_finishes_open_streams_and_the_trace(spawned, trace, may_end):
    process, client = spawned("--optimize")
    assert client.url.startswith("http://127.0.0.1:")
    content = json.dumps(REQUEST).encode()
    start = head("POST /v1/messages HTTP/1.1", [("host", "proxy"), ("content-length", len(content))])
    uploading = client.write(start + content[:100])
    with client.write(b"") as idle, client.open(REQUEST) as response:
        process.terminate()
        until(lambda: not is_listening(client))
        uploading.sendall(content[100:])
        assert idle.recv(1) == b""
        may_end.set()
        assert response.read() == b"".join(events())
    with response_on(uploading) as late:
        assert late.read() == b"".join(events())
    assert process.wait(PATIENCE) == 0
    assert [line["response"]["usage"] for line in lines_of(trace, 2)] == [USAGE] * 2


def test_a_second_signal_stops_it_at_once(spawned, may_end):
    process, client = spawned()
    with client.open(REQUEST):
        process.send_signal(signal.SIGINT)
        until(lambda: not is_listening(client))
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT
