"""The upstream gets the body that the client wrote, but for the changes that were asked for."""

import gzip
import json

import pytest

from ctxpolicy.live.learning import Searches
from tests.proxy.support import ONLY_MARKERS, failure, lines_of, message
from tests.traffic import MARK, assistant, body, chat, prose, text, tool, user

BILLING = "x-anthropic-billing-header: cc_version=2.1.0; cc_entrypoint=cli; cch={:05x};"
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln/+bmF0dXJl=="}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"z": 1, "a": 2}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
HISTORY = [
    user("Look it up."),
    assistant(THINKING, {"type": "redacted_thinking", "data": "AAAA"}, SEARCH, FOUND, text("Found.")),
    user("Go on."),
    {"role": "system", "content": "Be brief."},
]
# No encoder would write this: odd spaces and order, needless escapes, and numbers that do not survive a round trip.
ODD = (
    b'\n{ "messages" : %b,\t"new_field":{"b":1.10,"a":1e2,"c":"\\u00e9\\/\xc3\xa9"},'
    b'"max_tokens":64, "system":[{"text":"%b" ,"type":"text"}] ,"model":"claude-sonnet-5-5" }\n'
) % (json.dumps(HISTORY, indent=1).encode(), prose(120).encode())
HOUR, AUTOMATIC = b',"cache_control":{"type":"ephemeral","ttl":"1h"}', b',"cache_control":{"type":"ephemeral"}'


@pytest.fixture(autouse=True)
def searches_end_in_turn(monkeypatch):
    """What is learned then does not depend on the speed of a thread."""
    waiting = []
    monkeypatch.setattr(Searches, "request", lambda self, course, search: waiting.append(search))
    return waiting


@pytest.fixture
def converse(upstream, trace, searches_end_in_turn):
    """Sends each request once the one before it is booked, and gives them as the upstream got them."""

    def bill(call):
        tokens = len(call.seen.body) // 3
        usage = {"input_tokens": 0 if b"cache_control" in call.seen.body else tokens, "output_tokens": 9}
        usage["cache_read_input_tokens"] = tokens - usage["input_tokens"]
        call.answer(message(call.seen.headers["x-reply"] or "Done.", usage))

    def send(client, requests, replies=None, **options):
        before = len(upstream.seen)
        for number, request in enumerate(requests):
            headers = [("x-reply", replies[number])] if replies else []
            assert client.call(request, headers=headers, **options).status == 200
            lines_of(trace, len(upstream.seen))
            while searches_end_in_turn:
                searches_end_in_turn.pop()()
        return [each.json for each in upstream.seen[before:]]

    upstream.respond = bill
    return send


def test_not_a_byte_changes_but_for_the_markers_of_a_policy(proxied, upstream, mode):
    proxied(**mode).call(ODD)
    [seen] = upstream.seen
    assert (seen.body.count(HOUR), seen.body.count(AUTOMATIC)) == ((1, 1) if "policy" in mode else (0, 0))
    assert seen.body.replace(HOUR, b"").replace(AUTOMATIC, b"") == ODD


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b'{"a":1}{}', b"\xff", b"[" * 5000, b"{}", b'{"messages":7}'])
def test_a_body_that_makes_no_sense_is_the_upstreams_to_reject(proxied, upstream, content):
    upstream.respond = lambda call: call.answer(failure("invalid_request_error", "No."), 400)
    response = proxied(optimize=True).call(content)
    assert (response.status, response.body) == (400, failure("invalid_request_error", "No."))
    assert [seen.body for seen in upstream.seen] == [content]


def test_a_compressed_request_goes_as_it_is_and_is_recorded(proxied, upstream, trace):
    packed = gzip.compress(ODD)
    proxied(optimize=True, bodies=True).call(packed, headers=[("content-encoding", "gzip")])
    assert (upstream.seen[0].body, upstream.seen[0].headers["content-encoding"]) == (packed, "gzip")
    assert lines_of(trace, 1)[0]["request"]["messages"] == HISTORY


def test_a_compressed_request_that_is_changed_goes_plain(proxied, upstream):
    proxied(ONLY_MARKERS).call(gzip.compress(ODD), headers=[("content-encoding", "gzip")])
    assert (upstream.seen[0].json["cache_control"], upstream.seen[0].headers["content-encoding"]) == (MARK, None)


def test_a_large_request_is_changed_and_recorded_too(proxied, upstream, trace):
    request = body([user("word " * 500_000)], cache_control=...)
    proxied(ONLY_MARKERS).call(request)
    assert (upstream.seen[0].json["cache_control"], upstream.seen[0].json["messages"]) == (MARK, request["messages"])
    assert lines_of(trace, 1)[0]["status"] == 200


def test_markers_with_a_scope_all_stay(proxied, converse, mode):
    system = [text(prose(120), cache_control=MARK | {"scope": "global"}), text(prose(9, 1), cache_control=MARK)]
    requests = [body(chat(turn), system=system, cache_control=...) for turn in range(1, 7)]
    assert converse(proxied(**mode), requests) == requests


def test_four_markers_never_become_more(proxied, converse, mode):
    system = [text(prose(120, number), cache_control=MARK) for number in range(4)]
    for sent in converse(proxied(**mode), [body(chat(turn), system=system, cache_control=...) for turn in (1, 2, 3)]):
        assert json.dumps(sent).count("cache_control") == (2 if "policy" in mode else 4)


def test_no_marker_goes_on_a_block_that_takes_none(proxied, converse):
    markers = [{"at": "last_block", "index": index, "ttl": "5m"} for index in (2, 1, 0)]
    history = [user(text("Go.")), assistant(THINKING, text("Yes.")), user(text("On."), text(""))]
    [sent] = converse(proxied(ONLY_MARKERS | {"/caching/breakpoints": markers}), [body(history)])
    blocks = [block for each in sent["messages"] for block in each["content"]]
    assert [block["text"] for block in blocks if "cache_control" in block] == ["Go.", "Yes.", "On."]


def test_claude_codes_first_block_stays_first_and_apart_though_it_keeps_changing(proxied, converse, mode):
    systems = [[text(BILLING.format(turn)), text(f"{prose(120)}\nTime: 10:0{turn}")] for turn in range(8)]
    requests = [body([user(f"Question {turn}")], system=each) for turn, each in enumerate(systems)]
    sent = converse(proxied(**mode), requests)
    assert [each["system"][0] for each in sent] == [each[0] for each in systems]
    assert [json.dumps(each).count("billing-header") for each in sent] == [1] * 8
    assert ("Time: 10:07" in json.dumps(sent[-1]["messages"])) == ("repairs" in mode)


@pytest.mark.parametrize(("place", "rest"), [("system", []), ("system_block", [text(prose(120))])])
def test_claude_codes_first_block_is_never_marked(proxied, converse, place, rest):
    system = [text(BILLING.format(1)), *rest]
    markers = [{"at": place, "index": 0, "ttl": "5m"}, {"at": "automatic", "index": 0, "ttl": "5m"}]
    client = proxied(ONLY_MARKERS | {"/caching/breakpoints": markers})
    [sent] = converse(client, [body(chat(1), system=system, cache_control=...)])
    assert (sent["system"][0], sent["cache_control"]) == (system[0], MARK)


@pytest.mark.parametrize(("model", "binds"), [("claude-opus-5-6", True), ("claude-haiku-4-5", False)])
def test_what_thinking_is_bound_to_is_not_rewritten(proxied, converse, model, binds):
    histories = [[user(prose(40, seed)), assistant(THINKING, text(f"Reply {seed}")), user("On.")] for seed in (1, 2)]
    orders = [[tool("a"), tool("b")], [tool("b"), tool("a")]]
    requests = [body(history, model, tools=tools) for history, tools in zip(histories, orders, strict=True)]
    sent = converse(proxied(optimize=True, repairs=("volatile_system", "sliding_window")), requests)
    assert [each["messages"] for each in sent] == histories
    assert sent[1]["tools"] == orders[binds]


def test_markers_that_were_learned_for_one_credential_are_not_given_to_another(proxied, converse):
    client, requests = proxied(optimize=True), [body([user(f"Q{turn}")], cache_control=...) for turn in range(8)]
    assert "cache_control" in json.dumps(converse(client, requests)[-1])
    assert converse(client, requests[-1:], key="dummy-other") == requests[-1:]


@pytest.mark.parametrize("header", ["x-api-key", "Authorization", "anthropic-workspace-id", "x-gateway-api-key"])
def test_tools_that_were_pinned_for_one_credential_are_not_for_another(proxied, upstream, trace, header):
    client = proxied(optimize=True)
    for number, (credential, order) in enumerate([("one", "abc"), ("one", "cba"), ("two", "cba")], 1):
        request = body(chat(1, number), "claude-haiku-4-5", tools=[tool(name) for name in order])
        client.call(request, key=None, headers=[(header, credential), ("idempotency-key", number)])
        lines_of(trace, number)
    assert ["".join(each["name"] for each in seen.json["tools"]) for seen in upstream.seen] == ["abc", "abc", "cba"]


@pytest.mark.parametrize(("key", "is_restored"), [("dummy-one", True), ("dummy-other", False)])
def test_turns_that_are_held_for_one_credential_are_not_restored_for_another(proxied, converse, key, is_restored):
    whole = chat(10)
    requests = [body(whole[max(0, end - 7) : end], "claude-haiku-4-5") for end in range(1, 18, 2)]
    client, replies = proxied(repairs=("sliding_window",)), [each["content"] for each in whole[1::2]]
    converse(client, requests[:7], replies, key="dummy-one")
    [sent] = converse(client, requests[7:8], replies[7:], key=key)
    assert (len(sent["messages"]) > 7) == is_restored
