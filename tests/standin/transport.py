"""The stand-in's HTTP: one thread a connection, on a free loopback port."""

import socket
import sys
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from ctxpolicy.wire.codings import decode


class Answer(NamedTuple):
    """With `cut`, the connection closes before the body is properly ended."""

    status: int
    headers: dict[str, str]
    chunks: list[bytes]
    cut: bool = False


class Server(ThreadingHTTPServer):
    """`answer(method, path, headers, body)` gives an `Answer`. What it raises is kept in `failures`."""

    request_queue_size = 256

    def __init__(self, answer, gzip):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.gzip = gzip
        self.failures = []
        self._connections = set()

    def process_request(self, request, client_address):
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self._connections.discard(request)
        super().close_request(request)

    def server_close(self):
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        super().server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            self.failures.append(sys.exception())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        headers = {name.lower(): ",".join(self.headers.get_all(name)) for name in self.headers}
        body = decode(self._body(headers), headers.get("content-encoding", ""))
        answer = self.server.answer(self.command, self.path, headers, body)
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

    do_GET = do_HEAD = do_POST  # noqa: N815

    def _body(self, headers):
        if headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)


def _gzipped(answer):
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
    for chunk in answer.chunks:
        yield packer.compress(chunk) + packer.flush(zlib.Z_SYNC_FLUSH)
    if not answer.cut:
        yield packer.flush()
