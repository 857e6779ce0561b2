"""A credential is written nowhere, and the proxy's own requests go only in the name of the API key that earned them."""

import logging
import time

import pytest

from tests.live.support import NO_REDUCTION, ZDR
from tests.proxy.support import KEY, ONLY_MARKERS, OTHER_KEY, TOKEN, head, lines_of, until
from tests.traffic import body, chat

# The stored policy's keep-alives are due 285 seconds after a request.
PAUSE = 286
REQUEST = body(chat(1))


def own_requests(upstream):
    return [seen for seen in upstream.seen if seen.json["max_tokens"] == 0]


def settled(upstream):
    """The proxy's own requests, once one has come and any others that were due have had time to."""
    until(lambda: own_requests(upstream))
    time.sleep(0.1)
    return own_requests(upstream)


@pytest.mark.parametrize("bodies", [False, True])
def test_no_credential_is_in_the_trace_the_log_the_metrics_or_an_error(
    skip_ahead, proxied, upstream, trace, caplog, bodies
):
    caplog.set_level(logging.DEBUG)
    client, line = proxied(NO_REDUCTION | ZDR, bodies=bodies), f"POST /v1/messages?key={KEY}"
    secrets = {"headers": [("authorization", f"Bearer {KEY}"), ("cookie", f"id={KEY}")]}
    client.call(REQUEST, line, **secrets)
    lines_of(trace, 1)
    upstream.respond = lambda call: (call.wfile.write(b"This is not HTTP.\r\n\r\n"), call.hang_up())
    skip_ahead(PAUSE)
    until(lambda: "warm the cache" in caplog.text)
    responses = [client.call(REQUEST, line, **secrets), client.call(b"file", "POST /v1/files", **secrets)]
    responses.append(client.call(line="GET /metrics"))
    assert [each.status for each in responses] == [502, 400, 200]
    lines_of(trace, 3)
    assert KEY not in "".join([trace.read_text(), caplog.text, *(each.body.decode() for each in responses)])


def test_a_request_that_is_not_http_is_neither_logged_nor_quoted(proxied, caplog):
    caplog.set_level(logging.DEBUG)
    request = head("POST /v1/messages HTTP/1.1", [("host", "proxy"), ("x-api-key", f"{KEY}\0")])
    with proxied().write(request) as connection, connection.makefile("rb") as reader:
        answer = reader.read().decode()
    assert answer.split()[1] == "400"
    assert KEY not in caplog.text + answer


def test_a_keep_alive_has_the_headers_and_prompt_of_its_request(skip_ahead, proxied, upstream, trace):
    headers = [("anthropic-beta", "new-2031-01-01"), ("x-gateway", "1"), ("x-ctxpolicy-route", "support")]
    once = [("idempotency-key", "call-1")]
    proxied(NO_REDUCTION).call(REQUEST | {"stream": True}, "POST /v1/messages?beta=true", headers=[*headers, *once])
    lines_of(trace, 1)
    skip_ahead(PAUSE)
    [own], first = settled(upstream), upstream.seen[0]
    assert own.line == "POST /v1/messages?beta=true"
    names = ("x-api-key", "anthropic-version", "anthropic-beta", "x-gateway", "x-ctxpolicy-route", "idempotency-key")
    assert [own.headers[name] for name in names] == [KEY, "2023-06-01", "new-2031-01-01", "1", None, None]
    assert own.json == {name: first.json[name] for name in REQUEST} | {"max_tokens": 0}
    assert [line["status"] for line in lines_of(trace, 2)] == [200, 200]


def test_one_credential_neither_cancels_nor_carries_the_keep_alive_of_another(skip_ahead, proxied, upstream, trace):
    client = proxied(NO_REDUCTION)
    for key in (KEY, OTHER_KEY):
        client.call(body(chat(1, key), metadata={"user_id": key}), key=key, headers=[("x-ctxpolicy-conversation", "c")])
    lines_of(trace, 2)
    skip_ahead(PAUSE)
    lines_of(trace, 4)
    sent = {seen.headers["x-api-key"]: seen.json["metadata"]["user_id"] for seen in own_requests(upstream)}
    assert sent == {KEY: KEY, OTHER_KEY: OTHER_KEY}


@pytest.mark.parametrize(
    "headers",
    [[("authorization", f"Bearer {TOKEN}")], [("authorization", "Bearer a"), ("anthropic-beta", "oauth-2025-04-20")]],
)
@pytest.mark.parametrize("changes", [NO_REDUCTION, ONLY_MARKERS | {"/caching/prewarm": True}], ids=["keep", "prewarm"])
def test_nothing_of_its_own_is_sent_on_a_subscription(skip_ahead, proxied, upstream, trace, headers, changes):
    client = proxied(changes)
    client.call(REQUEST, headers=headers, key=None)
    client.call(REQUEST)
    lines_of(trace, 2)
    skip_ahead(PAUSE)
    # The API key shows that one was due.
    assert [seen.headers["x-api-key"] for seen in settled(upstream)] == [KEY]


def test_past_the_limit_of_held_prompts_a_request_gets_no_keep_alive(skip_ahead, proxied, upstream, trace, monkeypatch):
    monkeypatch.setattr("ctxpolicy.proxy.messages.MAX_HELD_BYTES", len(str(REQUEST)) * 3 // 2)
    client = proxied(NO_REDUCTION)
    assert [client.call(body(chat(1, seed))).status for seed in (1, 2)] == [200, 200]
    lines_of(trace, 2)
    skip_ahead(PAUSE)
    assert [seen.json["messages"] for seen in settled(upstream)] == [chat(1, 1)]


def test_a_prompt_that_is_no_longer_held_makes_room(skip_ahead, proxied, upstream, trace, monkeypatch):
    monkeypatch.setattr("ctxpolicy.proxy.messages.MAX_HELD_BYTES", len(str(REQUEST)) * 5 // 2)
    client = proxied(NO_REDUCTION)
    for seed in range(1, 6):
        client.call(body(chat(1, seed)), headers=[("x-ctxpolicy-conversation", "c")])
        lines_of(trace, seed)
    skip_ahead(PAUSE)
    assert [seen.json["messages"] for seen in settled(upstream)] == [chat(1, 5)]


def test_a_credential_that_is_forgotten_gets_no_more_keep_alives(skip_ahead, proxied, upstream, trace, monkeypatch):
    monkeypatch.setattr("ctxpolicy.proxy.tenants.MAX_CREDENTIALS", 1)
    client = proxied(NO_REDUCTION)
    for number, key in enumerate((KEY, OTHER_KEY), 1):
        client.call(REQUEST, key=key)
        lines_of(trace, number)
    skip_ahead(PAUSE)
    assert [seen.headers["x-api-key"] for seen in settled(upstream)] == [OTHER_KEY]
