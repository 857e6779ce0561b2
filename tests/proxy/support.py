"""A raw upstream and a raw client, so that the tests see and choose every byte."""

import http.client
import json
import socket
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.live.support import NO_REDUCTION

KEY, OTHER_KEY, TOKEN = "dummy-first-credential", "dummy-second-credential", "sk-ant-oat01-dummy"
# How long a test waits before it fails. Nothing is expected to take that long.
PATIENCE = 20
USAGE = {"input_tokens": 10, "cache_read_input_tokens": 2000, "output_tokens": 100}
JSON, EVENTS = [("content-type", "application/json")], [("content-type", "text/event-stream")]
PING = b'event: ping\ndata: {"type": "ping"}\n\n'
# Changes to the stored policy that leave it its bounds and its markers: one on the system prompt, and an automatic one.
ONLY_MARKERS = NO_REDUCTION | {"/caching/keep_alive": None, "/diagnostics/enabled": False}
PROXY = [sys.executable, "-m", "ctxpolicy", "proxy", "--port", "0", "--format", "json"]


def message(words="Done.", usage=USAGE, name="msg_1"):
    head = {"id": name, "type": "message", "role": "assistant", "model": "claude-sonnet-5-5"}
    return head | {"content": [{"type": "text", "text": words}], "stop_reason": "end_turn", "usage": usage}


def events(words="Done.", usage=USAGE, name="msg_1"):
    opening = message("", usage | {"output_tokens": 1}, name) | {"content": [], "stop_reason": None}
    closing = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": usage["output_tokens"]}}
    fields = {
        "message_start": {"message": opening},
        "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
        "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": words}},
        "content_block_stop": {"index": 0},
        "message_delta": closing,
        "message_stop": {},
    }
    frames = [f"event: {kind}\ndata: {json.dumps({'type': kind} | rest)}\n\n".encode() for kind, rest in fields.items()]
    return [frames[0], PING, *frames[1:]]


def failure(kind, words):
    return json.dumps({"type": "error", "error": {"type": kind, "message": words}}).encode()


def head(first_line, headers):
    return "".join([first_line, *(f"\r\n{name}: {value}" for name, value in headers), "\r\n\r\n"]).encode("latin-1")


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.005)
    return value


def lines_of(trace, count):
    """A call is recorded after its client has the reply, so this waits."""
    until(lambda: trace.exists() and trace.read_bytes().count(b"\n") >= count)
    return [json.loads(line) for line in trace.read_text().splitlines()]


class Call(BaseHTTPRequestHandler):
    """One connection to the upstream, with the means to answer its latest request."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        self.seen = Seen(self.requestline.removesuffix(" HTTP/1.1"), self.headers, self._body())
        self.server.seen.append(self.seen)
        with suppress(ConnectionError):
            self.server.respond(self)

    do_GET = do_HEAD = do_PUT = do_DELETE = do_POST  # noqa: N815

    def _body(self):
        if self.headers["transfer-encoding"] != "chunked":
            return self.rfile.read(int(self.headers["content-length"] or 0))
        pieces = []
        while piece := self.rfile.read(int(self.rfile.readline() or b"0", 16) + 2)[:-2]:
            pieces.append(piece)
        return b"".join(pieces)

    def answer(self, content=None, status=200, headers=JSON):
        content = content if isinstance(content, bytes) else json.dumps(content or message()).encode()
        self.wfile.write(head(f"HTTP/1.1 {status} Said", [*headers, ("content-length", len(content))]) + content)

    def open_stream(self, *pieces, headers=EVENTS):
        self.wfile.write(head("HTTP/1.1 200 OK", [*headers, ("transfer-encoding", "chunked")]))
        self.stream(*pieces)

    def stream(self, *pieces):
        """An empty piece ends the body."""
        for piece in pieces:
            self.wfile.write(chunk(piece))

    def hang_up(self):
        self.close_connection = True

    def is_hung_up_on(self):
        self.connection.settimeout(PATIENCE)
        with suppress(ConnectionError):
            return self.connection.recv(1) == b""
        return True


class Seen(NamedTuple):
    line: str
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class RawUpstream(ThreadingHTTPServer):
    """`respond` is given each `Call`, in a thread of its own."""

    request_queue_size = 1024

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Call)
        self.url, self.seen, self.respond = f"http://127.0.0.1:{self.server_port}", [], Call.answer
        self._connections = []
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def process_request(self, request, client_address):
        self._connections.append(request)
        super().process_request(request, client_address)

    def stop(self):
        """As a killed process would, it drops every connection."""
        self.shutdown()
        self.server_close()
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class Client:
    """Each call has a connection of its own."""

    def __init__(self, url):
        self.url, self.address = url, ("127.0.0.1", urlsplit(url).port)

    def write(self, data):
        connection = socket.create_connection(self.address, PATIENCE)
        connection.sendall(data)
        return connection

    def begin(self, content=b"", line="POST /v1/messages", headers=(), key=KEY):
        """The socket, once the request is written."""
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        usual = [("host", "proxy"), ("anthropic-version", "2023-06-01"), *([("x-api-key", key)] if key else [])]
        length = [("content-length", len(content))] if content else []
        return self.write(head(f"{line} HTTP/1.1", [*usual, *headers, *length]) + content)

    def open(self, content=b"", line="POST /v1/messages", **options):
        """The response, once its head has come."""
        return response_on(self.begin(content, line, **options), line.split()[0])

    def call(self, *args, **options):
        with self.open(*args, **options) as response:
            response.body = response.read()
        return response


def response_on(connection, method="POST"):
    """Closing it closes the connection."""
    with connection:
        response = http.client.HTTPResponse(connection, method=method)
    response.begin()
    return response
