"""500 streams at once through the real process, with everything that can go wrong on the way."""

import http.client
import resource
import threading

import pytest

from tests.proxy.support import EVENTS, JSON, PATIENCE, RawUpstream, events, failure, lines_of, response_on, until
from tests.traffic import body, user

STREAMS = 500
# The streams need twice as many files as this, so the command must raise its limit.
FEW_FILES = ["sh", "-c", 'ulimit -S -n 256 && exec "$@"', "sh"]
FATES = ["whole", "left", "whole", 429, "whole", 529, "cut"]


@pytest.fixture(autouse=True)
def enough_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4 * STREAMS), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def fate_of(number):
    return FATES[number % len(FATES)] if number < STREAMS else "whole"


def pieces_for(number):
    return events(f"For {number}. " * 40, {"input_tokens": 1000 + number, "output_tokens": 2 + number}, f"msg_{number}")


def begin(client, number):
    request = body([user(str(number))], system=..., stream=True)
    headers = [("x-ctxpolicy-conversation", number), ("x-number", number)]
    return client.begin(request, key=f"dummy-{number % 5}", headers=headers)


def check(number, response):
    """The first piece of a stream has been read."""
    with response:
        assert response.headers["request-id"] == f"req_{number}"
        if (fate := fate_of(number)) == "whole":
            assert response.read() == b"".join(pieces_for(number)[1:])
        elif fate == "cut":
            with pytest.raises(http.client.IncompleteRead):
                response.read()
        elif fate != "left":
            assert (response.status, response.read()) == (fate, failure("some_error", str(number)))


def opened(number, connection):
    response = response_on(connection)
    if response.status == 200:
        assert response.read(len(first := pieces_for(number)[0])) == first
    return response


def test_every_client_gets_its_own_bytes_and_every_call_one_line(spawned, upstream, trace, tmp_path):
    def respond(call):
        number = int(call.seen.headers["x-number"])
        fate, pieces, named = fate_of(number), pieces_for(number), ("request-id", f"req_{number}")
        assert all_came.wait(PATIENCE)
        if isinstance(fate, int):
            call.answer(failure("some_error", str(number)), fate, [*JSON, named])
            return
        call.open_stream(pieces[0], headers=[*EVENTS, named])
        if fate == "whole":
            assert all_opened.wait(PATIENCE)
            call.stream(*pieces[1:], b"")
        elif call.is_hung_up_on() and fate == "left":
            left.append(number)

    all_came, all_opened, left, upstream.respond = threading.Event(), threading.Event(), [], respond
    process, client = spawned("--optimize", through=FEW_FILES)
    connections = [begin(client, number) for number in range(STREAMS)]
    until(lambda: len(upstream.seen) == STREAMS)
    all_came.set()
    responses = {number: opened(number, connection) for number, connection in enumerate(connections)}
    all_opened.set()
    for number in [number for number in responses if fate_of(number) != "cut"]:
        check(number, responses.pop(number))
    until(lambda: sorted(left) == [number for number in range(STREAMS) if fate_of(number) == "left"])

    upstream.stop()
    for number, response in responses.items():
        check(number, response)
    with response_on(begin(client, STREAMS)) as refused:
        assert refused.status == 502
    restarted, later = RawUpstream(upstream.server_port), range(STREAMS + 1, STREAMS + 21)
    restarted.respond = respond
    try:
        for number, connection in [(number, begin(client, number)) for number in later]:
            check(number, opened(number, connection))
    finally:
        restarted.stop()
    process.terminate()
    assert process.wait(PATIENCE) == 0

    for seen in (*upstream.seen, *restarted.seen):
        number = int(seen.headers["x-number"])
        assert (seen.json["messages"], seen.headers["x-api-key"]) == ([user(str(number))], f"dummy-{number % 5}")
    assert sorted(map(told_by, lines_of(trace, later.stop))) == [expected(number) for number in range(later.stop)]
    log = (tmp_path / "log.txt").read_text()
    assert [sign for sign in ("Traceback", "could not", "Unclosed") if sign in log] == []


def told_by(line):
    usage = line["response"].get("usage", {})
    tokens = usage.get("input_tokens"), usage.get("output_tokens")
    return int(line["conversation"]), line.get("id"), line.get("status"), *tokens


def expected(number):
    if number == STREAMS:
        return number, None, None, None, None
    if isinstance(fate := fate_of(number), int):
        return number, f"req_{number}", fate, None, None
    return number, f"req_{number}", 200, 1000 + number, 2 + number if fate == "whole" else 1
