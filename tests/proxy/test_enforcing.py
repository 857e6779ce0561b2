"""Only what the user stated stops a call. A fault of the proxy's own does not."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest

from tests.live.support import ZDR
from tests.proxy.support import KEY, ONLY_MARKERS, OTHER_KEY, PATIENCE, lines_of, message, until
from tests.traffic import body, chat, tool

REQUEST = body(chat(1), cache_control=...)
BEFORE_SENDING = [
    "proxy.messages.in_lower_case",
    "proxy.messages.caller_of",
    "proxy.tenants.Tenants.of",
    "proxy.tenants.Tenant.parse",
    "proxy.messages.decode",
    "proxy.messages.exchange_of",
    "live.engine.Engine.begin",
    "proxy.messages.spliced",
]
AFTER_SENDING = [
    "proxy.messages.note_head",
    "wire.response.Body.json",
    "live.engine.Engine.finish",
    "proxy.metrics._label",
    "live.recorder.append",
]


@pytest.fixture
def plant(monkeypatch):
    def fail(*args, **options):
        raise KeyError("planted")

    return lambda name: monkeypatch.setattr(f"ctxpolicy.{name}", fail)


@pytest.mark.parametrize("name", [*BEFORE_SENDING, *AFTER_SENDING])
def test_after_a_fault_of_its_own_the_request_goes_as_written(proxied, upstream, trace, plant, caplog, name):
    client = proxied(optimize=True)
    client.call(body(chat(1), "claude-haiku-4-5", tools=[tool("a"), tool("b")]))
    lines_of(trace, 1)
    plant(name)
    # Its tools would be put in the first order.
    written = json.dumps(body(chat(1, 1), "claude-haiku-4-5", tools=[tool("b"), tool("a")])).encode()
    response = client.call(written)
    assert (response.status, json.loads(response.body), len(upstream.seen)) == (200, message(), 2)
    assert (upstream.seen[1].body == written) == (name in BEFORE_SENDING)
    until(lambda: "planted" in caplog.text)


@pytest.mark.parametrize("name", BEFORE_SENDING)
def test_under_a_stated_requirement_a_request_that_could_not_be_checked_is_stopped(proxied, upstream, plant, name):
    client = proxied(ONLY_MARKERS)
    plant(name)
    response = client.call(REQUEST)
    assert (response.status, response.headers["x-should-retry"], upstream.seen) == (400, "false", [])


@pytest.mark.parametrize("name", AFTER_SENDING)
def test_a_reply_that_was_paid_for_reaches_the_client_whatever_was_stated(proxied, plant, name):
    client = proxied(ONLY_MARKERS)
    plant(name)
    assert json.loads(client.call(REQUEST).body) == message()


@pytest.mark.parametrize(("shadow", "status"), [(False, 400), (True, 200)])
@pytest.mark.parametrize("path", ["/v1/messages", "/v1/messages/count_tokens"])
def test_a_body_that_cannot_be_read_does_not_slip_past_a_requirement(proxied, upstream, path, shadow, status):
    response = proxied(ZDR, shadow=shadow).call(REQUEST, f"POST {path}", headers=[("content-encoding", "lz4")])
    assert (response.status, len(upstream.seen)) == (status, shadow)


@pytest.mark.parametrize(("shadow", "status"), [(False, 400), (True, 200)])
def test_a_fault_in_checking_an_upload_stops_it_only_under_a_requirement(proxied, plant, shadow, status):
    client = proxied(ONLY_MARKERS, shadow=shadow)
    plant("proxy.tenants.Tenants.of")
    assert client.call(b"file", "POST /v1/files").status == status


def test_the_sdk_does_not_retry_a_blocked_call(proxied, upstream, trace, caplog):
    client = proxied(ONLY_MARKERS | {"/bounds/turns": 1})
    named = {"x-ctxpolicy-conversation": "c"}
    with anthropic.Anthropic(api_key=KEY, base_url=client.url, max_retries=3, default_headers=named) as sdk:
        sdk.messages.create(**body(chat(1)))
        lines_of(trace, 1)
        with pytest.raises(anthropic.BadRequestError, match="bound_passed at /bounds/turns") as raised:
            sdk.messages.create(**body(chat(2)))
    assert raised.value.body["error"]["type"] == "invalid_request_error"
    assert (caplog.text.count("blocked a request"), len(upstream.seen)) == (1, 1)


@pytest.mark.parametrize("path", ["/v1/files", "/files", "/v1/files?beta=true", "/v1/messages/batches", "/v1/skills"])
def test_zero_data_retention_blocks_an_upload(proxied, upstream, path):
    response = proxied(ZDR).call(b"Private.", f"POST {path}")
    assert (response.status, b"retention_not_eligible" in response.body, upstream.seen) == (400, True, [])


@pytest.mark.parametrize("base", ["", "/v1", "/v1/account/gateway"])
def test_zero_data_retention_lets_messages_counts_and_reading_pass(proxied, upstream, base):
    client = proxied(ZDR, upstream=upstream.url + base)
    assert client.call(REQUEST, "POST /messages").status == 200
    assert client.call({"model": REQUEST["model"], "messages": chat(1)}, "POST /messages/count_tokens").status == 200
    assert client.call(line="GET /files").status == 200
    assert b"Files API" in client.call(b"Private.", "POST /files").body


def test_a_bound_on_concurrency_queues_the_calls_of_each_credential(proxied, upstream):
    may_answer = threading.Event()
    upstream.respond = lambda call: may_answer.wait(PATIENCE) and call.answer()
    client = proxied(ONLY_MARKERS | {"/bounds/concurrency": 2})
    with ThreadPoolExecutor(6) as pool:
        calls = [pool.submit(client.call, body(chat(1, seed))) for seed in range(5)]
        until(lambda: len(upstream.seen) >= 2)
        # One that gives up in the queue must not keep a place.
        client.begin(REQUEST).close()
        calls.append(pool.submit(client.call, REQUEST, key=OTHER_KEY))
        until(lambda: len(upstream.seen) >= 3)
        time.sleep(0.1)
        keys = [seen.headers["x-api-key"] for seen in upstream.seen]
        may_answer.set()
    assert keys == [KEY, KEY, OTHER_KEY]
    assert ([call.result().status for call in calls], len(upstream.seen)) == ([200] * 6, 6)


def test_a_call_that_fails_gives_up_its_place(proxied, upstream):
    client, upstream.respond = proxied(ONLY_MARKERS | {"/bounds/concurrency": 1}), lambda call: call.hang_up()
    assert [client.call(REQUEST).status for _ in range(3)] == [502] * 3
