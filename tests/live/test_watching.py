import asyncio
import gc
import json
import stat
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest

from ctxpolicy import Guard
from ctxpolicy.analysis.audit import audit
from ctxpolicy.core.packet import ROOT
from ctxpolicy.live import engine
from ctxpolicy.readers import Log
from tests.standin import DUMMY_KEY, Reply
from tests.traffic import body, call, chat, prose, text, tool, user


def test_a_miss_is_logged_with_its_cause_and_the_request_is_not_changed(api, clock, caplog):
    client = api.client(middleware=[Guard(clock=clock)])
    for turn in (1, 2):
        client.messages.create(**body(chat(turn), system=f"At 10:0{turn}. {prose(99)}"))
    assert api.received[-1].body == body(chat(2), system=f"At 10:02. {prose(99)}")
    assert "cache_system_changed at /system" in caplog.text
    assert "a timestamp changed" in caplog.text


def test_watching_blocks_nothing(api, caplog):
    with pytest.raises(anthropic.BadRequestError):
        api.client(middleware=[Guard()]).messages.create(**body([]))
    assert "error content_empty" in caplog.text


def test_a_fault_of_its_own_does_not_break_the_call(api, tmp_path, caplog, monkeypatch):
    client = api.client(middleware=[Guard(record=tmp_path)])
    assert client.messages.create(**body(chat(1))).content[0].text == "OK"
    assert "could not record" in caplog.text
    monkeypatch.setattr(engine.Engine, "begin", lambda *_: 1 / 0)
    assert client.messages.create(**body(chat(1))).content[0].text == "OK"
    assert "could not check" in caplog.text


def test_a_default_recording_holds_no_text_and_no_key(api, trace, tmp_path):
    api.queue(Reply([text("SECRET"), call(input={"a": "SECRET"})]), Reply.error(400, "SECRET"))
    request = body(
        [user("SECRET")], system="SECRET", tools=[tool("SECRET", description="SECRET")], stop_sequences=["SECRET"]
    )
    client = api.client(middleware=[Guard(record=trace)])
    client.messages.create(**request, metadata={"user_id": "SECRET"})
    with pytest.raises(anthropic.BadRequestError):
        client.messages.create(**request)
    key_file = tmp_path / "state" / "ctxpolicy" / "hash.key"
    assert not any(secret in trace.read_text() for secret in ("SECRET", DUMMY_KEY, key_file.read_text()))
    assert [each.status for each in Log(trace)] == [200, 400]
    assert {stat.S_IMODE(path.stat().st_mode) for path in (trace, key_file)} == {0o600}


def test_bodies_are_opt_in(api, trace):
    api.client(middleware=[Guard(record=trace, bodies=True)]).messages.create(**body(chat(1)))
    assert [each.request for each in Log(trace)] == [body(chat(1))]
    assert DUMMY_KEY not in trace.read_text()


def test_guards_share_a_key_and_a_half_line_costs_only_itself(api, trace, clock, facts):
    for turn in (1, 2):
        api.client(middleware=[Guard(record=trace, clock=clock)]).messages.create(**body(chat(turn)))
        clock.advance(30)
        with trace.open("a") as file:
            file.write('{"trace_version": 1, "fin')
    result = audit(Log(trace), facts)
    assert (result.totals.requests, result.conversation_count, result.reading.problem_count) == (2, 1, 2)


def test_a_stream_reaches_the_caller_unchanged(api, trace):
    def events(client):
        api.queue(Reply(prose(30)))
        return [event.to_dict() for event in client.messages.create(**body(chat(1)), stream=True)][1:-2]

    assert events(api.client(middleware=[Guard(record=trace)])) == events(api.client())
    assert [each.usage for each in Log(trace)] == [api.exchanges[0].usage]


def test_closed_and_dropped_streams_are_recorded(api, trace):
    with Guard(record=trace) as guard:
        client = api.client(middleware=[guard])
        with client.messages.create(**body(chat(1)), stream=True) as stream:
            next(stream)
        client.messages.create(**body(chat(2)), stream=True)
        gc.collect()
    assert len(list(Log(trace))) == 2


def test_async_plain_and_streamed(api, trace):
    async def converse():
        async with api.async_client(middleware=[Guard(record=trace)]) as client:
            await client.messages.create(**body(chat(1)))
            async with client.messages.stream(**body(chat(2))) as stream:
                return await stream.get_final_text()

    assert asyncio.run(converse()) == "OK"
    assert [each.usage for each in Log(trace)] == [each.usage for each in api.exchanges]


@pytest.mark.parametrize(
    ("provider", "make"),
    [
        (
            "bedrock",
            lambda url, **more: anthropic.AnthropicBedrock(
                api_key=DUMMY_KEY, aws_region="us-east-1", base_url=url, **more
            ),
        ),
        (
            "vertex",
            lambda url, **more: anthropic.AnthropicVertex(
                access_token=DUMMY_KEY, region="global", project_id="p", base_url=f"{url}/v1", **more
            ),
        ),
        (
            "foundry",
            lambda url, **more: anthropic.AnthropicFoundry(api_key=DUMMY_KEY, base_url=f"{url}/anthropic/", **more),
        ),
    ],
)
def test_each_platform(api, trace, provider, make):
    with make(api.url, middleware=[Guard(record=trace)]).messages.stream(**body(chat(1), cache_control=...)) as stream:
        stream.until_done()
    assert [(each.provider, each.api_version, each.usage) for each in Log(trace)] == [
        (provider, "2026-10-21", api.exchanges[0].usage)
    ]


def test_32_conversations_with_429s_and_cut_streams_lose_and_mix_nothing(api, trace, facts):
    attempts = Counter()

    def respond(received):
        attempts[key := json.dumps(received.body["messages"])] += 1
        turn = (len(received.body["messages"]) + 1) // 2
        first_try = {2: Reply.error(429, retry_after=0), 3: Reply(prose(30), cut_after=4)}
        return first_try.get(turn, Reply()) if attempts[key] == 1 else Reply()

    def converse(seed):
        for turn in (1, 2, 3, 3, 4):
            try:
                with client.messages.stream(**body(chat(turn, seed))) as stream:
                    stream.until_done()
            except anthropic.APIConnectionError:
                assert turn == 3

    api.respond, client = respond, api.client(middleware=[Guard(record=trace)])
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(converse, range(32)))
    assert len(api.exchanges) == 32 * 6
    assert {each.id: (each.status, each.usage) for each in Log(trace)} == {
        each.id: (each.status, each.usage) for each in api.exchanges
    }
    result = audit(Log(trace), facts)
    assert (result.conversation_count, result.stops["rate_limited"]) == (32, 32)


def test_processes_append_whole_lines(api, trace):
    program = (
        "import sys, anthropic, ctxpolicy; from tests.traffic import body, chat\n"
        "guard = ctxpolicy.Guard(record=sys.argv[2])\n"
        "client = anthropic.Anthropic(api_key='dummy', base_url=sys.argv[1], middleware=[guard])\n"
        "for turn in range(1, 21): client.messages.create(**body(chat(turn)))"
    )
    command = [sys.executable, "-c", f"import sys; sys.path.insert(0, 'scripts')\n{program}", api.url, trace]
    assert [each.wait() for each in [subprocess.Popen(command, cwd=ROOT) for _ in range(3)]] == [0, 0, 0]
    recorded = list(log := Log(trace))
    assert (len(recorded), log.problems) == (60, [])
    assert len({each.fingerprint["opening"] for each in recorded}) == 1


def test_memory_is_bounded(api, monkeypatch):
    monkeypatch.setattr(engine, "CONVERSATIONS_KEPT", 5)
    client = api.client(middleware=[guard := Guard()])
    for seed in range(20):
        client.messages.create(**body(chat(1, seed)))
    assert len(guard._engine._conversations.open) == 5
