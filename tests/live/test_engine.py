"""The engine apart from any transport, and what it must not hold up."""

import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxpolicy import Guard
from ctxpolicy.core.packet import ROOT
from ctxpolicy.live import recorder
from ctxpolicy.live.engine import Engine
from ctxpolicy.live.terms import Terms
from ctxpolicy.prompt.parts import Digests
from tests.policy.test_validator import POLICY
from tests.traffic import NOON, at, body, chat, prose, text, user

REPLY = {"id": "msg_1", "content": [text("Fine.")], "stop_reason": "end_turn", "usage": {"input_tokens": 1_000_000}}
SLOW = prose(9, "slow")
PROGRAM = """
import sys
from ctxpolicy.facts import load_facts
from ctxpolicy.live.engine import Engine
from ctxpolicy.live.flights import Flights
from tests.traffic import at, body, chat, tool

request = body(chat(3), tools=[tool()], tool_choice={"type": "any"})
attempt = Engine(load_facts(), None, b"", lambda: 0).begin(at(0, request, workspace="w"))
print(list(attempt.prompt.keys), {"anthropic", "httpx2"} & set(sys.modules))
"""


@pytest.fixture
def held_up(monkeypatch):
    """Hashing the text `SLOW` sets the first event, and then waits for the second."""
    reached, released, real = threading.Event(), threading.Event(), Digests.of

    def of(digests, words):
        if SLOW in words:
            reached.set()
            assert released.wait(20)
        return real(digests, words)

    monkeypatch.setattr(Digests, "of", of)
    yield reached, released
    released.set()


def test_it_gives_the_request_to_send_and_takes_the_reply(facts):
    engine, written = Engine(facts, Terms(POLICY, facts), b"", lambda: NOON), at(0, body(chat(1), cache_control=...))
    attempt = engine.begin(written)
    assert "cache_control" in str(attempt.exchange.request)
    assert written.request == body(chat(1), cache_control=...)
    engine.finish(attempt, REPLY)
    # A million tokens of Sonnet 5.5.
    assert (attempt.account.turns, attempt.account.usd, attempt.account.reserved_usd) == (1, 2, 0)


def test_its_keys_are_the_same_in_every_process_and_it_loads_no_sdk():
    def printed(seed):
        environment = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{ROOT}/scripts", "PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=ROOT, env=environment, text=True)

    first = printed("1")
    assert first == printed("2")
    assert (first.count(",") + 1, first.split()[-1]) == (7, "set()")


@pytest.mark.parametrize("side", ["request", "reply"])
def test_a_call_goes_through_while_another_is_being_hashed(side, facts, held_up):
    engine, (reached, released) = Engine(facts, Terms(POLICY, facts), b"", lambda: NOON), held_up

    def converse(question, answer):
        engine.finish(engine.begin(at(0, body([user(question)]))), REPLY | {"content": [text(answer)]})

    slow = threading.Thread(target=converse, args=(SLOW, "Fine.") if side == "request" else ("Well?", SLOW))
    slow.start()
    assert reached.wait(20)
    converse("Quick?", "Yes.")
    assert slow.is_alive()
    released.set()
    slow.join()


@pytest.mark.parametrize("stream", [False, True])
def test_an_event_loop_neither_hashes_nor_writes(api, trace, monkeypatch, stream):
    threads = set()
    for holder, name in ((Digests, "of"), (recorder, "append")):

        def noted(*arguments, real=getattr(holder, name), name=name):  # noqa: B008 - bound once for each
            threads.add((name, threading.current_thread()))
            return real(*arguments)

        monkeypatch.setattr(holder, name, noted)

    async def converse():
        async with api.async_client(middleware=[Guard(record=trace)]) as client:
            reply = await client.messages.create(**body(chat(2)), stream=stream)
            assert [event async for event in reply] if stream else reply.content

    asyncio.run(converse())
    assert {name for name, _ in threads} == {"of", "append"}
    assert threading.current_thread() not in {thread for _, thread in threads}
    assert len(trace.read_text().splitlines()) == 1


def test_a_task_cancelled_while_its_request_is_hashed_frees_its_place(api, guarded, held_up):
    (guard, _), (reached, released) = guarded({"/bounds/concurrency": 1}), held_up

    async def converse():
        async with api.async_client(middleware=[guard]) as client:
            task = asyncio.create_task(client.messages.create(**body([user(SLOW)])))
            assert await asyncio.to_thread(reached.wait, 20)
            task.cancel()
            await asyncio.sleep(0)
            released.set()
            with pytest.raises(asyncio.CancelledError):
                await task
            await client.messages.create(**body(chat(1)))

    asyncio.run(asyncio.wait_for(converse(), 30))
    assert (len(api.received), guard._engine._in_flight) == (1, 0)


def test_a_call_does_not_wait_for_the_applications_own_threads(api):
    released = threading.Event()

    async def converse():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        busy = asyncio.create_task(asyncio.to_thread(released.wait, 20))
        async with api.async_client(middleware=[Guard()]) as client:
            await client.messages.create(**body(chat(1)))
        assert not busy.done()
        released.set()

    asyncio.run(converse())
