"""The policy's keep-alives go out every 285 seconds, at most three times in a pause."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.live.support import NO_REDUCTION, idle, warmings
from tests.standin import Reply
from tests.traffic import assistant, body, call, chat, prose, result, text, user

SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
TRANSFER = {"type": "mcp_tool_use", "id": "mcptoolu_1", "name": "transfer", "server_name": "bank", "input": {}}
FROM_CODE = call(caller={"type": "code_execution_20260120", "tool_id": "srvtoolu_0"})
UNFINISHED = {
    "server call": {"messages": [user("Go"), assistant(SEARCH)]},
    "mcp call": {"messages": [user("Go"), assistant(TRANSFER)]},
    "mcp call beside an answered one": {"messages": [user("Go"), assistant(TRANSFER, call()), user(result())]},
    "call from running code": {"messages": [user("Go"), assistant(FROM_CODE), user(result())]},
    "resumption": {"resumption": {"type": "enabled", "token": "resume-1"}},
    "credit": {"fallback_credit_token": "credit-1"},
    "credit with a mode": {"fallback_credit_token": {"token": "credit-1", "mode": "best_effort"}},
}


@pytest.mark.parametrize(
    ("changes", "sent"), [({}, 3), ({"/caching/keep_alive/max_usd": "0.0005"}, 2), ({"/caching/keep_alive": None}, 0)]
)
def test_they_are_bounded_in_count_and_cost(api, guarded, clock, changes, sent):
    guard, client = guarded(changes)
    with client.beta.messages.stream(**body(chat(1))) as stream:
        stream.until_done()
    idle(guard, clock, 3000)
    assert [bool(each.usage.tokens.read) for each in warmings(api)] == [True] * sent


def test_each_is_due_one_interval_after_the_last_start(api, guarded, clock):
    guard, client = guarded()
    start = clock()
    api.respond = lambda received: clock.advance(40 if received.body["max_tokens"] else 0) or Reply()
    client.messages.create(**body(chat(1)))
    idle(guard, clock, 1000, step=1)
    assert [each.time - start for each in warmings(api)] == [285, 570, 855]


def test_they_stop_on_resuming_on_closing_and_when_late(api, guarded, clock):
    guard, client = guarded()
    for turn in (1, 2, 3):
        client.messages.create(**body(chat(turn)))
        idle(guard, clock, 200)
    clock.advance(1000)
    idle(guard, clock, 600)
    client.messages.create(**body(chat(4)))
    guard.close()
    idle(guard, clock, 600)
    assert warmings(api) == []


def test_an_async_client_gets_them(api, guarded, clock):
    guard, _ = guarded()

    async def converse():
        async with api.async_client(middleware=[guard]) as client:
            await client.messages.create(**body(chat(1)))
            await asyncio.to_thread(idle, guard, clock, 300)
            while not warmings(api) or warmings(api)[0].usage is None:
                await asyncio.sleep(0.01)

    asyncio.run(asyncio.wait_for(converse(), 30))
    assert len(warmings(api)) == 1


@pytest.mark.parametrize("name", UNFINISHED)
def test_a_request_that_the_server_could_act_on_again_is_never_repeated(api, guarded, clock, name):
    api.enforce_rules = False
    guard, client = guarded({"/caching/prewarm": True})
    betas = ["mcp-client-2025-11-20", "resumption-2026-10-08", "fallback-credit-2026-07-01"]
    client.beta.messages.create(**body(chat(1)) | UNFINISHED[name], betas=betas)
    idle(guard, clock, 1000)
    assert len(api.received) == 1


def test_an_answered_server_call_is_no_obstacle(api, guarded, clock):
    api.enforce_rules = False
    guard, client = guarded()
    api.queue(Reply([SEARCH, FOUND, text("Found.")]))
    client.messages.create(**body([user("Go")]))
    client.messages.create(**body([user("Go"), assistant(SEARCH, FOUND, text("Found.")), user("Thanks.")]))
    idle(guard, clock, 300)
    assert len(warmings(api)) == 1


@pytest.mark.parametrize(
    "reply",
    [
        Reply([{"type": "compaction", "content": "So far."}, text("Hi")]),
        Reply([{"type": "compaction", "content": None}], "compaction"),
        Reply([], "refusal"),
    ],
)
def test_none_follows_a_compaction_or_a_refusal(api, guarded, clock, reply):
    guard, client = guarded()
    api.queue(reply)
    client.beta.messages.create(**body(chat(1)))
    idle(guard, clock, 1000)
    assert len(api.received) == 1


def test_no_pre_warm_repeats_a_prompt_that_will_be_compacted(api, guarded):
    changes = {
        "/caching/prewarm": True,
        "/compaction/trigger_tokens": 50_000,
        "/editing/tool_results/trigger_tokens": 40_000,
    }
    guarded(changes)[1].beta.messages.create(**body(chat(1), system=prose(6000)))
    assert len(api.received) == 1


@pytest.mark.parametrize("seconds", [300, 3000])
def test_none_is_sent_for_an_entry_that_would_have_expired(api, guarded, clock, seconds):
    hourly = {"/caching/mode": "as_sent", "/caching/breakpoints": [], "/caching/keep_alive/interval_seconds": seconds}
    guard, client = guarded(hourly, accept_gaps=["keep_alive"])
    client.messages.create(**body(chat(1, "short")))
    client.messages.create(**body(chat(1, "long"), cache_control={"type": "ephemeral", "ttl": "1h"}))
    idle(guard, clock, seconds + 100)
    assert [each.request["cache_control"]["ttl"] for each in warmings(api)] == ["1h"]


def test_none_is_sent_that_could_pass_a_stated_bound_on_spend(api, guarded, clock):
    """The reply costs $0.099 of $0.10. A keep-alive that missed would write over 1,500 tokens, for $0.006."""
    guard, client = guarded({"/bounds/usd": "0.1"})
    cached = {"input_tokens": 0, "cache_read_input_tokens": 1500, "cache_creation_input_tokens": 0}
    api.queue(Reply(usage=cached | {"output_tokens": 9900}))
    client.messages.create(**body(chat(1)))
    idle(guard, clock, 1000)
    assert len(api.received) == 1


def test_none_is_sent_while_a_stated_bound_on_concurrency_is_reached(api, guarded, clock):
    guard, client = guarded({"/bounds/concurrency": 1})
    client.messages.create(**body(chat(1)))
    with client.messages.create(**body(chat(1, 2)), stream=True):
        idle(guard, clock, 300)
    assert warmings(api) == []


def test_a_fan_out_waits_for_one_pre_warm(api, guarded):
    _, client = guarded(NO_REDUCTION | {"/caching/prewarm": True, "/caching/keep_alive": None})
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda seed: client.messages.create(**body(chat(1, seed))), range(6)))
    assert warmings(api) == api.exchanges[:1]
    assert all(reply.usage.cache_read_input_tokens for reply in replies)
