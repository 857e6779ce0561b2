"""Paths, queries and headers reach the one upstream as the client wrote them, and once."""

import json

import pytest

from tests.proxy.support import KEY, ONLY_MARKERS, chunk, failure, head, lines_of, response_on
from tests.traffic import body, chat

REQUEST = body(chat(1))
BETAS = "oauth-2025-04-20, not-yet-known-2031-01-01"


def test_every_header_goes_on_and_none_is_added(proxied, upstream, mode):
    headers = [("anthropic-beta", BETAS), ("x-new", "1"), ("x-new", "2"), ("X-New", "3"), ("cookie", "b=2; a=1")]
    proxied(**mode).call(REQUEST, "POST /v1/messages?beta=true", headers=headers)
    [seen] = upstream.seen
    got = [(name.lower(), value) for name, value in seen.headers.items() if name.lower() != "content-length"]
    usual = [("host", upstream.url.removeprefix("http://")), ("anthropic-version", "2023-06-01"), ("x-api-key", KEY)]
    assert got == [*usual, *((name.lower(), value) for name, value in headers)]
    assert seen.line == "POST /v1/messages?beta=true"


def test_a_policys_betas_join_the_clients(proxied, upstream):
    proxied({}).call(REQUEST, headers=[("anthropic-beta", "one-2031-01-01"), ("anthropic-beta", "two-2031-01-01")])
    betas = upstream.seen[0].headers["anthropic-beta"].split(",")
    assert betas[:2] == ["one-2031-01-01", "two-2031-01-01"]
    assert "context-management-2025-06-27" in betas


def test_headers_for_one_connection_and_for_the_proxy_stop_at_it(proxied, upstream):
    names = ["x-hop", "x-hop-too", "proxy-authorization", "keep-alive", "X-Ctxpolicy-Route", "x-ctxpolicy-conversation"]
    hops = [("connection", "X-Hop"), ("connection", "x-hop-too")]
    proxied().call(REQUEST, headers=[*hops, *((name, "1") for name in names)])
    assert [name for name in names if name in upstream.seen[0].headers] == []


@pytest.mark.parametrize("value", ["caf\xc3\xa9", "x" * 20_000], ids=["utf-8", "long"])
def test_an_unusual_header_goes_on(proxied, upstream, value):
    assert proxied().call(REQUEST, headers=[("x-name", value)]).status == 200
    assert upstream.seen[0].headers["x-name"] == value


def test_a_header_that_is_not_utf_8_does_not_stop_the_call(proxied, trace):
    assert proxied().call(REQUEST, headers=[("x-name", "caf\xe9"), ("x-ctxpolicy-route", "caf\xe9")]).status == 200
    assert lines_of(trace, 1)[0]["status"] == 200


def test_other_paths_and_methods_pass_and_are_not_recorded(proxied, upstream, trace, mode):
    client = proxied(**mode)
    calls = [
        ("POST /v1/messages/count_tokens?beta=true", json.dumps(REQUEST).encode()),
        ("GET /v1/models?limit=2&after_id=a%2Fb+c%7e", b""),
        ("GET //v1/a%2fb/../c", b""),
        ("GET /v1/messages", b""),
        ("DELETE /v1/files/file_1", b""),
        ("POST /v1/messages/batches/batch_1/cancel", b""),
        ("POST /v1/files", bytes(range(256)) * 8192),
    ]
    assert [client.call(content, line).status for line, content in calls] == [200] * len(calls)
    assert [(seen.line, seen.body) for seen in upstream.seen] == calls
    assert upstream.seen[-1].headers["content-length"] == str(256 * 8192)
    assert not trace.exists()


def test_head_keeps_its_length_and_has_no_body(proxied, upstream):
    upstream.respond = lambda call: call.wfile.write(head("HTTP/1.1 200 OK", [("content-length", 19)]))
    request = head("HEAD /api/hello HTTP/1.1", [("host", "proxy"), ("connection", "close")])
    with proxied().write(request) as connection, connection.makefile("rb") as reader:
        answer = reader.read().lower()
    assert b"content-length: 19\r\n" in answer
    assert answer.index(b"\r\n\r\n") == len(answer) - 4
    assert upstream.seen[0].line == "HEAD /api/hello"


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/files"])
def test_a_chunked_body_that_waits_for_leave_to_come_arrives_whole(proxied, upstream, path):
    headers = [("host", "proxy"), ("transfer-encoding", "chunked"), ("expect", "100-continue")]
    connection, content = proxied().write(head(f"POST {path} HTTP/1.1", headers)), json.dumps(REQUEST).encode()
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(chunk(content[:50]) + chunk(content[50:]) + chunk(b""))
    with response_on(connection) as response:
        assert (response.status, upstream.seen[0].body) == (200, content)


def test_the_upstreams_own_path_comes_first(proxied, upstream):
    client = proxied(upstream=upstream.url + "/gateway/")
    client.call(REQUEST)
    client.call(REQUEST, "POST /messages")
    assert [seen.line for seen in upstream.seen] == ["POST /gateway/v1/messages"] * 2


def test_a_request_line_that_names_another_host_goes_to_the_upstream(proxied, upstream, elsewhere):
    client, address = proxied(), elsewhere.url.removeprefix("http://")
    client.call(REQUEST, f"POST {elsewhere.url}/v1/messages?beta=true")
    client.call(line=f"GET //{address}/v1/models")
    assert client.call(line=f"CONNECT {address}").status == 400
    assert [seen.line for seen in upstream.seen] == ["POST /v1/messages?beta=true", f"GET //{address}/v1/models"]
    assert elsewhere.seen == []


def test_a_redirect_is_passed_on_and_not_followed(proxied, upstream, elsewhere):
    upstream.respond = lambda call: call.answer(b"", 307, [("location", elsewhere.url)])
    response = proxied().call(REQUEST)
    assert (response.status, response.headers["location"], elsewhere.seen) == (307, elsewhere.url, [])


def test_cookies_are_passed_on_and_not_kept(proxied, upstream):
    upstream.respond = lambda call: call.answer(headers=[("set-cookie", "a=1"), ("set-cookie", "b=2; Path=/")])
    # A cookie jar would ignore a host that is only an address.
    client = proxied(upstream=upstream.url.replace("127.0.0.1", "localhost"))
    assert client.call(REQUEST).headers.get_all("set-cookie") == ["a=1", "b=2; Path=/"]
    client.call(REQUEST)
    assert upstream.seen[1].headers["cookie"] is None


def test_a_repeated_request_is_sent_again(proxied, upstream, mode):
    client, upstream.respond = proxied(**mode), lambda call: call.answer(b"%d" % len(upstream.seen))
    assert [client.call(REQUEST).body for _ in range(3)] == [b"1", b"2", b"3"]


@pytest.mark.parametrize("line", ["POST /v1/messages", "GET /v1/models"])
def test_a_dropped_connection_is_the_clients_to_retry(proxied, upstream, line):
    client = proxied()
    client.call(REQUEST)
    upstream.respond = lambda call: call.hang_up()
    response = client.call(REQUEST if line.startswith("POST") else b"", line)
    assert (response.status, response.headers["x-should-retry"], len(upstream.seen)) == (502, "true", 2)
    assert json.loads(response.body)["error"]["type"] == "api_error"


@pytest.mark.parametrize(("takes_original", "status"), [(True, 200), (False, 400)])
def test_after_a_400_for_a_changed_request_the_original_is_sent_once(proxied, upstream, trace, takes_original, status):
    def respond(call):
        is_taken = takes_original and call.seen.body == original
        call.answer() if is_taken else call.answer(failure("invalid_request_error", f"No {len(upstream.seen)}"), 400)

    original, upstream.respond = json.dumps(body(chat(1), cache_control=...), indent=1).encode(), respond
    response = proxied(ONLY_MARKERS).call(original)
    assert [seen.body == original for seen in upstream.seen] == [False, True]
    assert (response.status, b"No 2" in response.body) == (status, not takes_original)
    assert [line["status"] for line in lines_of(trace, 2)] == [400, status]


def test_headers_name_the_conversation_and_the_route(proxied, upstream, trace):
    client, session = proxied(), ("x-claude-code-session-id", "s1")
    own = [("X-Ctxpolicy-Conversation", "c1"), ("x-ctxpolicy-route", "support"), session]
    for number, headers in enumerate([own, [session], [session, ("x-claude-code-agent-id", "a1")]], 1):
        client.call(REQUEST, headers=headers)
        lines = lines_of(trace, number)
    named = [(line["conversation"], line.get("route")) for line in lines]
    assert named == [("c1", "support"), ("s1", None), ("s1/a1", None)]
    assert [seen.headers[session[0]] for seen in upstream.seen] == ["s1"] * 3


def test_a_signed_call_is_refused_with_the_way_out(proxied, upstream):
    signed = [("authorization", "AWS4-HMAC-SHA256 Credential=DUMMY/20270101/us-east-1/bedrock/aws4_request")]
    response = proxied().call(REQUEST, "POST /model/anthropic.claude-sonnet-5-5/invoke", headers=signed, key=None)
    assert (response.status, upstream.seen) == (400, [])
    assert [word in response.body for word in (b"SigV4", b"Guard", b"DUMMY")] == [True, True, False]


def test_a_body_past_the_limit_is_refused_but_an_upload_is_not(proxied, upstream, monkeypatch):
    monkeypatch.setattr("ctxpolicy.proxy.server.MAX_BODY_BYTES", 100)
    client, start = proxied(), head("POST /v1/messages HTTP/1.1", [("host", "a"), ("transfer-encoding", "chunked")])
    with response_on(client.write(start + chunk(b" " * 60) * 2)) as undeclared:
        assert (undeclared.status, json.load(undeclared)["error"]["type"]) == (413, "request_too_large")
    assert [client.call(b" " * size).status for size in (100, 101)] == [200, 413]
    assert client.call(b" " * 101, "POST /v1/files").status == 200
    assert [len(seen.body) for seen in upstream.seen] == [100, 101]
