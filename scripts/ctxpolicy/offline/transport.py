"""The simulated API's HTTP: one thread a connection, on a free loopback port."""

import socket
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple

from ctxpolicy.wire.parsing import MAX_RECORD_BYTES


class Request(NamedTuple):
    """Header names are in lower case, and the body is still in its content coding."""

    method: str
    path: str
    headers: dict[str, str]
    body: bytes


class Answer(NamedTuple):
    """With `cut`, the connection closes before the body is properly ended."""

    status: int
    headers: dict[str, str]
    chunks: list[bytes]
    cut: bool = False


class Server(ThreadingTCPServer):
    """What `answer` raises drops that connection, and is handed to `on_failure`."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, answer: Callable[[Request], Answer], on_failure: Callable[[BaseException], None]) -> None:
        self._connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.gzip = False
        self._on_failure = on_failure

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def server_close(self) -> None:
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        super().server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        error = sys.exception()
        if error and not isinstance(error, ConnectionError):
            self._on_failure(error)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        """Nothing is logged, since a request line can hold a credential."""

    def do_POST(self) -> None:
        headers = {name.lower(): ",".join(self.headers.get_all(name, ())) for name in self.headers}
        try:
            body = self._body(headers)
        except ValueError:
            self.send_error(400, "The body's length is unreadable or over the limit")
            return
        answer = self.server.answer(Request(self.command, self.path, headers, body))
        compress = self.server.gzip and "gzip" in headers.get("accept-encoding", "")
        self.send_response_only(answer.status)
        for name, value in (answer.headers | ({"content-encoding": "gzip"} if compress else {})).items():
            self.send_header(name, value)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        if self.command == "HEAD":
            return
        for chunk in _gzipped(answer) if compress else answer.chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        if answer.cut:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_POST  # noqa: N815

    def _body(self, headers: dict[str, str]) -> bytes:
        if headers.get("transfer-encoding", "").lower() != "chunked":
            return self._read(int(headers.get("content-length", 0)), MAX_RECORD_BYTES)
        body = bytearray()
        while size := int(self.rfile.readline(), 16):
            body += self._read(size, MAX_RECORD_BYTES - len(body))
            self.rfile.readline()
        self.rfile.readline()
        return bytes(body)

    def _read(self, size: int, room: int) -> bytes:
        if not 0 <= size <= room:
            raise ValueError(size)
        return self.rfile.read(size)


def _gzipped(answer: Answer) -> Iterator[bytes]:
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
    for chunk in answer.chunks:
        yield packer.compress(chunk) + packer.flush(zlib.Z_SYNC_FLUSH)
    if not answer.cut:
        yield packer.flush()
