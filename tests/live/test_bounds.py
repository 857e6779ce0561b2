"""Stated bounds. Sonnet 5.5 costs $2 a million tokens in, $2.50 and $4 written, and $10 out."""

import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from ctxpolicy import Guard, RequestBlocked
from tests.live.support import NO_REDUCTION, blocked
from tests.policy.test_validator import MODE, POLICY
from tests.standin import Reply
from tests.traffic import assistant, body, call, chat, prose, result, user

FREE_INPUT = {"input_tokens": 0, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}


def costing(usd):
    return Reply(usage=FREE_INPUT | {"output_tokens": int(Decimal(usd) * 100_000)})


@pytest.mark.parametrize(("bound", "value"), [("turns", 2), ("seconds", 150), ("usd", "0.1")])
def test_a_bound_stops_its_conversation_and_a_retry_counts_once(api, guarded, clock, bound, value):
    _, client = guarded({f"/bounds/{bound}": value})
    api.queue(Reply.error(429, retry_after=0), costing("0.03"), costing("0.03"))
    for turn in (1, 2):
        client.messages.create(**body(chat(turn)))
        clock.advance(100)
    assert blocked(client, body(chat(3))) == [("bound_passed", f"/bounds/{bound}")]
    assert client.messages.create(**body(chat(1, "another conversation")))


def test_the_bound_on_compactions_stops_only_a_further_one(api, guarded):
    guard, client = guarded({"/bounds/compactions": 1})
    api.queue(Reply([], "compaction", usage={"iterations": [{"type": "compaction", "output_tokens": 30}]}))
    summarise = {"compaction": {"type": "summarize"}, "betas": ["compact-2026-09-04"]}
    with guard.conversation("job"):
        client.beta.messages.create(**body(chat(2), **summarise))
        client.beta.messages.create(**body(chat(3)))
        assert blocked(client, body(chat(3), **summarise)) == [("bound_passed", "/bounds/compactions")]


def test_the_applications_own_compaction_counts(api, guarded):
    _, client = guarded(NO_REDUCTION | {"/bounds/compactions": 0})
    edit = {"type": "compact_20260112", "trigger": {"type": "input_tokens", "value": 50_000}}
    own = {"context_management": {"edits": [edit]}, "betas": ["compact-2026-01-12"]}
    client.beta.messages.create(**body(chat(1), **own))
    assert blocked(client, body(chat(1), system=prose(6000), **own)) == [("bound_passed", "/bounds/compactions")]


def test_the_dearest_reply_is_reserved(api, drafted):
    """Opus 5.5 writes at $20 a million, so 128,000 tokens may cost $2.56 and 40,000 at most $0.80."""
    opus = [body(chat(turn), "claude-opus-5-5", timeout=60) for turn in (1, 2)]
    client = api.client(middleware=[Guard(drafted("--max-conversation-usd", "40", requests=opus))])
    api.queue(Reply(usage=FREE_INPUT | {"output_tokens": 1_950_000}))  # $39
    client.messages.create(**opus[0])
    assert blocked(client, opus[1] | {"max_tokens": 128_000}) == [("bound_passed", "/bounds/usd")]
    assert client.messages.create(**opus[1] | {"max_tokens": 40_000})


def test_a_cache_hit_is_not_counted_on(api, guarded):
    """Over 100,000 tokens: under $0.02 to read, and over $0.40 to write again for an hour."""
    _, client = guarded(NO_REDUCTION | {"/bounds/usd": "1"})
    api.queue(costing("0.7"))
    client.messages.create(**body(chat(1), system=prose(8000), max_tokens=100))
    assert blocked(client, body(chat(2), system=prose(8000), max_tokens=100)) == [("bound_passed", "/bounds/usd")]


def test_requests_in_flight_hold_their_reserve_and_their_turn(api, guarded):
    """Each may cost a little over $0.10."""
    for changes, path in (({"/bounds/usd": "0.25"}, "/bounds/usd"), ({"/bounds/turns": 2}, "/bounds/turns")):
        guard, client = guarded(changes)
        request = body(chat(1), max_tokens=10_000)
        with guard.conversation("job"):
            streams = [client.messages.create(**request, stream=True) for _ in range(2)]
            assert blocked(client, request) == [("bound_passed", path)]
            for stream in streams:
                stream.close()
            assert client.messages.create(**request)


def test_a_stream_that_broke_off_is_charged_for_what_arrived(api, guarded):
    """About 12,000 tokens arrive, which cost $0.12, and the usage never does."""
    guard, client = guarded({"/bounds/usd": "0.1"})
    api.queue(Reply(prose(1000), cut_after=240, closes_cleanly=True))
    with guard.conversation("job"):
        list(client.messages.create(**body(chat(1), max_tokens=100), stream=True))
        assert blocked(client, body(chat(1), max_tokens=100)) == [("bound_passed", "/bounds/usd")]


def test_spend_that_cannot_be_counted_is_blocked_until_accepted(api, guarded, drafted):
    request = body(chat(1), "claude-next")
    assert blocked(guarded()[1], request) == [("bound_passed", "/bounds/usd")]
    assert guarded(accept_gaps=["model"])[1].messages.create(**request)
    assert api.client(middleware=[Guard(drafted())]).messages.create(**request)


def test_a_named_conversation_is_bounded_whatever_it_sends(guarded):
    guard, client = guarded({"/bounds/turns": 1})
    with guard.conversation("job"):
        client.messages.create(**body(chat(1)))
        assert blocked(client, body(chat(1, 2))) == [("bound_passed", "/bounds/turns")]


def test_calls_that_share_worked_examples_are_not_one_conversation(api, guarded):
    _, client = guarded({"/bounds/turns": 2})
    for number in range(4):
        client.messages.create(**body([user("Great"), assistant("positive"), user(f"Review {number}")]))
    assert len(api.received) == 4


def test_a_history_that_keeps_its_opening_and_slides_stays_one_conversation(guarded):
    _, client = guarded({"/bounds/turns": 5})
    windows = [[*chat(1), *chat(turn)[1:][-4:]] for turn in range(1, 7)]
    for messages in windows[:5]:
        client.messages.create(**body(messages))
    assert blocked(client, body(windows[5])) == [("bound_passed", "/bounds/turns")]


def test_a_queued_request_finds_the_cost_of_the_one_before(api, guarded):
    guard, client = guarded({"/bounds/concurrency": 1, "/bounds/usd": "1"})
    api.respond, start = lambda received: costing("0.5"), threading.Barrier(6)

    def is_sent(seed):
        start.wait()
        with guard.conversation("job"):
            try:
                return bool(client.messages.create(**body(chat(1, seed))))
            except RequestBlocked:
                return False

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(is_sent, range(6))) == len(api.received) == 2


def test_an_orchestration_policy_holds_the_effort(guarded):
    sources = [*POLICY["sources"], "mid-conversation-effort-example"]
    mode = {"/request/effort": "xhigh", "/mid_conversation/orchestration": MODE, "/sources": sources}
    _, client = guarded(mode | {"/assumptions": []})
    low = body(chat(1), output_config={"effort": "low"})
    assert blocked(client, low) == [("request_against_policy", "/output_config/effort")]
    assert client.messages.create(**low | {"output_config": {"effort": "xhigh"}})


@pytest.mark.parametrize(
    "history",
    [
        lambda ticket: [
            user("Sum it up."),
            assistant(call("toolu_1", "ticket")),
            user(result("toolu_1", content=ticket)),
        ],
        lambda ticket: [user(ticket), assistant("I have read it."), user(prose(9, "instruction"))],
    ],
)
def test_calls_from_one_template_are_not_one_conversation(api, guarded, history):
    _, client = guarded({"/bounds/turns": 2})
    for number in range(4):
        client.messages.create(**body(history(prose(9, number))))
    assert len(api.received) == 4


@pytest.mark.parametrize(("kept", "words"), [(3, 30), (5, 5)])
def test_a_history_cut_down_to_its_latest_turns_stays_one_conversation(api, guarded, kept, words):
    _, client = guarded({"/bounds/turns": 5})
    history = [user("Begin with the first parcel on the list, and tell me where it is now.")]
    for turn in range(5):
        api.queue(Reply(f"parcel{turn} " * words))
        client.messages.create(**body(history[-kept:]))
        history += [assistant(f"parcel{turn} " * words), user(f"next{turn} " * words)]
    assert blocked(client, body(history[-kept:])) == [("bound_passed", "/bounds/turns")]


def test_the_retry_of_a_stream_that_broke_off_takes_its_turn(api, guarded):
    _, client = guarded({"/bounds/turns": 2})
    client.messages.create(**body(chat(1)))
    api.queue(Reply(prose(30), cut_after=4, closes_cleanly=True))
    list(client.messages.create(**body(chat(2)), stream=True))
    client.messages.create(**body(chat(2)))
    assert blocked(client, body(chat(2))) == [("bound_passed", "/bounds/turns")]


def counting(tokens):
    return Reply(usage=FREE_INPUT | {"input_tokens": tokens, "output_tokens": 0})


def test_a_threads_size_is_reserved_across_a_side_call(api, drafted):
    guard = Guard(drafted("--max-conversation-usd", "0.4"))
    client, betas = api.client(middleware=[guard]), ["message-threads-2026-08-12"]
    api.queue(counting(100_000))  # $0.20, and at least as much again for the next turn
    with guard.conversation("job"):
        first = client.beta.messages.create(**body(chat(1), thread={"type": "create"}, betas=betas))
        client.messages.create(**body([user("Is this rude?")], system=...))
        thread = {"type": "continue", "previous_message_id": first.id}
        later = body([user("Go on.")], system=..., thread=thread, betas=betas)
        assert blocked(client, later) == [("bound_passed", "/bounds/usd")]


def test_a_fetched_documents_size_is_reserved_once_the_api_has_counted_it(api, drafted):
    client = api.client(middleware=[Guard(drafted("--max-conversation-usd", "0.4"))])
    history = [user({"type": "document", "source": {"type": "file", "file_id": "file_1"}})]
    api.queue(counting(100_000))
    client.messages.create(**body(history))
    assert blocked(client, body([*history, assistant("Read."), user("Sum it up.")])) == [
        ("bound_passed", "/bounds/usd")
    ]
