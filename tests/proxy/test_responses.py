"""The client gets the upstream's bytes as they come, and each side learns when the other has gone."""

import gzip
import http.client
import json
import sys
import threading
import time

import brotli
import pytest

from tests.proxy.support import EVENTS, JSON, PATIENCE, USAGE, events, failure, lines_of, message, until
from tests.traffic import body, chat

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

REQUEST = body(chat(1), stream=True)
CODINGS = {"gzip": gzip.compress, "br": brotli.compress, "zstd": zstd.compress}


def test_each_piece_and_ping_arrives_before_the_next_is_written(proxied, upstream, trace, mode):
    def respond(call):
        call.open_stream()
        for piece in [*events(), b""]:
            assert wanted.acquire(timeout=PATIENCE)
            call.stream(piece)

    wanted, upstream.respond = threading.Semaphore(0), respond
    with proxied(**mode).open(REQUEST) as response:
        for piece in events():
            wanted.release()
            assert response.read(len(piece)) == piece
        wanted.release()
        assert response.read() == b""
    assert lines_of(trace, 1)[0]["response"]["usage"] == USAGE


@pytest.mark.parametrize("is_stream", [True, False])
@pytest.mark.parametrize("coding", CODINGS)
def test_a_compressed_reply_is_relayed_untouched_and_recorded(proxied, upstream, trace, coding, is_stream):
    packed = CODINGS[coding](b"".join(events()) if is_stream else json.dumps(message()).encode())
    headers = [*(EVENTS if is_stream else JSON), ("content-encoding", coding)]
    upstream.respond = lambda call: call.open_stream(packed[:9], packed[9:], b"", headers=headers)
    response = proxied(optimize=True).call(REQUEST, headers=[("accept-encoding", coding)])
    assert (response.body, response.headers["content-encoding"]) == (packed, coding)
    assert lines_of(trace, 1)[0]["response"]["usage"] == USAGE


def test_a_reply_that_cannot_be_read_is_still_relayed(proxied, upstream, trace):
    upstream.respond = lambda call: call.answer(b"not gzip", headers=[*EVENTS, ("content-encoding", "gzip")])
    assert proxied().call(REQUEST).body == b"not gzip"
    assert lines_of(trace, 1)[0]["status"] == 200


def test_a_long_reply_is_recorded_whole(proxied, upstream, trace):
    pieces = events("word " * 200_000)
    upstream.respond = lambda call: call.open_stream(*pieces, b"")
    assert proxied(bodies=True).call(REQUEST).body == b"".join(pieces)
    assert lines_of(trace, 1)[0]["response"]["content"][0]["text"] == "word " * 200_000


@pytest.mark.parametrize("status", [401, 429, 500, 529])
def test_an_error_keeps_its_words_and_headers_and_is_not_retried(proxied, upstream, trace, status):
    said = failure("some_error", "Clients match this text.")
    headers = {"retry-after": "7", "x-should-retry": "true", "request-id": "req_1", "anthropic-ratelimit-new": "0"}
    upstream.respond = lambda call: call.answer(said, status, [*JSON, *headers.items()])
    response = proxied({}).call(REQUEST)
    assert (response.status, response.reason, response.body, len(upstream.seen)) == (status, "Said", said, 1)
    assert {name: response.headers[name] for name in headers} == headers
    assert [(line["id"], line["status"]) for line in lines_of(trace, 1)] == [("req_1", status)]


def test_a_400_for_an_unchanged_request_is_not_retried(proxied, upstream):
    upstream.respond = lambda call: call.answer(failure("invalid_request_error", "prompt is too long"), 400)
    response = proxied(optimize=True).call(REQUEST)
    assert (response.body, len(upstream.seen)) == (failure("invalid_request_error", "prompt is too long"), 1)


def test_hours_of_silence_cut_nothing(proxied, upstream, monkeypatch):
    def think():
        hours.append(3600)
        # A call wakes the proxy's loop, which then runs every timer that is due.
        client.call(line="GET /healthz")

    def respond(call):
        think()
        call.open_stream(events()[0])
        think()
        call.stream(*events()[1:], b"")

    hours, upstream.respond = [], respond
    monkeypatch.setattr("asyncio.BaseEventLoop.time", lambda self: time.monotonic() + sum(hours))
    client = proxied()
    assert client.call(REQUEST).body == b"".join(events())


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_client_that_leaves_ends_the_upstreams_call(proxied, upstream, trace, has_begun):
    def respond(call):
        if has_begun:
            call.open_stream(events()[0])
        noticed.append(call.is_hung_up_on())

    noticed, upstream.respond = [], respond
    with proxied().begin(REQUEST) as connection:
        until(lambda: b"message_start" in connection.recv(4096) if has_begun else upstream.seen)
    assert until(lambda: noticed) == [True]
    [line] = lines_of(trace, 1)
    assert line["response"].get("usage", {}).get("input_tokens") == (10 if has_begun else None)


def test_an_upstream_that_breaks_off_is_not_passed_off_as_whole(proxied, upstream, trace):
    upstream.respond = lambda call: (call.open_stream(*events()[:4]), call.hang_up())
    with pytest.raises(http.client.IncompleteRead) as broken:
        proxied().call(REQUEST)
    assert broken.value.partial == b"".join(events()[:4])
    [line] = lines_of(trace, 1)
    assert (line["response"]["usage"]["input_tokens"], line["response"].get("stop_reason")) == (10, None)
