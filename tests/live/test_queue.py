"""A stated bound on concurrency makes requests wait, and never fails them."""

import asyncio
import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest

from ctxpolicy import Guard
from tests.live.support import blocked
from tests.standin import Reply
from tests.traffic import body, chat, prose


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr("ctxpolicy.live.middleware._PATIENCE_SECONDS", 0.02, raising=False)


class Crowd:
    """Answers slowly, and counts the most requests that it had at once."""

    def __init__(self):
        self.now = self.most = 0
        self._lock = threading.Lock()

    def __call__(self, received):
        with self._lock:
            self.now += 1
            self.most = max(self.most, self.now)
        time.sleep(0.03)
        with self._lock:
            self.now -= 1
        return Reply()


def said(events):
    return "".join(event.delta.text for event in events if event.type == "content_block_delta")


def test_threads_queue(api, drafted):
    api.respond = crowd = Crowd()
    client = api.client(middleware=[Guard(drafted("--max-concurrency", "3"))])
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda seed: client.messages.create(**body(chat(1, seed))), range(20)))
    assert len(api.received) == 20
    assert 1 < crowd.most <= 3


def test_tasks_queue_in_order_and_a_cancelled_one_gives_up_its_place(api, guarded):
    api.respond = crowd = Crowd()
    guard, _ = guarded({"/bounds/concurrency": 1})

    async def converse():
        async with api.async_client(middleware=[guard]) as client:
            tasks = []
            for number in range(5):
                tasks.append(asyncio.create_task(client.messages.create(**body(chat(1), max_tokens=10 + number))))
                while len(guard._flights.slots._taken) + len(guard._flights.slots._waiting) + sum(
                    map(asyncio.Task.done, tasks)
                ) < len(tasks):
                    await asyncio.sleep(0)
            tasks.pop(3).cancel()
            await asyncio.gather(*tasks)

    asyncio.run(asyncio.wait_for(converse(), 30))
    assert [each.body["max_tokens"] for each in api.received] == [10, 11, 12, 14]
    assert crowd.most == 1


def test_a_failed_or_blocked_request_frees_its_place(api, guarded):
    _, client = guarded({"/bounds/concurrency": 1, "/bounds/usd": "0.1"})
    api.queue(Reply.error(400), Reply.error(400), Reply(cut_after=0))
    for max_tokens in (10, 10, 20_000):
        with pytest.raises(Exception, match=r"400|Connection|bound_passed"):
            client.with_options(max_retries=0).messages.create(**body(chat(1), max_tokens=max_tokens))
    assert client.messages.create(**body(chat(1), max_tokens=10))


def test_a_call_made_inside_an_open_stream_does_not_wait_for_itself(api, guarded):
    _, client = guarded({"/bounds/concurrency": 1})
    api.queue(Reply(prose(300)))
    with client.messages.create(**body(chat(1)), stream=True) as stream:
        assert next(stream).type == "message_start"
        assert client.messages.create(**body(chat(1, 2))).content[0].text == "OK"
        assert said(stream) == prose(300)


def test_a_stream_that_was_read_ahead_still_fails_for_its_owner(api, guarded):
    _, client = guarded({"/bounds/concurrency": 1})
    api.queue(Reply(prose(300), cut_after=5))
    with client.messages.create(**body(chat(1)), stream=True) as stream:
        client.messages.create(**body(chat(1, 2)))
        assert next(stream).type == "message_start"
        with pytest.raises(anthropic.APIConnectionError):
            list(stream)


def test_async_streams_can_all_be_opened_before_any_is_read(api, guarded):
    guard, _ = guarded({"/bounds/concurrency": 2})
    api.respond = lambda received: Reply(prose(100, received.body["max_tokens"]))

    async def converse():
        async with api.async_client(middleware=[guard]) as client:
            calls = (client.messages.create(**body(chat(1, n), max_tokens=n), stream=True) for n in range(1, 6))
            return [said([event async for event in stream]) for stream in await asyncio.gather(*calls)]

    assert asyncio.run(asyncio.wait_for(converse(), 30)) == [prose(100, n) for n in range(1, 6)]


@pytest.mark.parametrize("is_closed", [True, False])
def test_a_closed_or_dropped_stream_frees_its_place(api, guarded, is_closed):
    _, client = guarded({"/bounds/concurrency": 1})
    stream = client.messages.create(**body(chat(1)), stream=True)
    if is_closed:
        stream.close()
    del stream
    gc.collect()
    assert client.messages.create(**body(chat(1, 2)))


def test_a_sync_call_that_would_stop_the_loop_it_waits_for_is_blocked(api, guarded):
    guard, client = guarded({"/bounds/concurrency": 1})

    async def converse():
        async with api.async_client(middleware=[guard]) as async_client:
            async with async_client.messages.stream(**body(chat(1))):
                assert blocked(client, body(chat(1, 2))) == [("bound_passed", "/bounds/concurrency")]
            return client.messages.create(**body(chat(1, 2)))

    assert asyncio.run(converse())
