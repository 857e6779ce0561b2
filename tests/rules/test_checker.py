"""The checker skips what it has judged, and must still give what a full check gives."""

from dataclasses import replace
from random import Random

import pytest

from ctxpolicy import rules
from ctxpolicy.rules import shape
from ctxpolicy.rules.checker import RequestChecker
from tests.rules.cases import CASES, HELLO, SERVER_CALL, SERVER_RESULT, document, png, said
from tests.traffic import MARK, assistant, call, result, text, tool, user

TOO_LARGE = ("request_too_large", "prompt_too_long", "window_may_overflow")
SAMPLES = [each for case in CASES if case.code not in TOO_LARGE for each in (case.fails, case.passes)]
SAMPLE_TURNS = [each.request["messages"] for each in SAMPLES if isinstance(each.request.get("messages"), list)]
NOTE = {"role": "system", "content": "Be brief."}
ADDITION = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool("late")}}
# Each of these is sound or faulty by what stands elsewhere in the history.
ENTANGLED = [
    [assistant(call("a")), user(result("a"))],
    [assistant(call("a")), user(result("a", status="running"))],
    [assistant(call("b"))],
    [user(result("a"))],
    [user(result("b"))],
    [assistant(SERVER_CALL, call("c")), user(result("c"))],
    [assistant(SERVER_CALL, SERVER_RESULT)],
    [assistant(SERVER_RESULT)],
    [assistant(call("d")), user(result("d", content=[{"type": "tool_reference", "tool_name": "late"}]))],
    [{"role": "system", "content": [ADDITION]}],
    [NOTE],
    [NOTE, NOTE],
    [user(document(cited=True))],
    [user(document(cited=False))],
    [user(png(4000))],
    [user(*[png()] * 11)],
    [{"role": "assistant", "content": []}],
    [assistant("Done.")],
    [HELLO],
]


def with_last_block_marked(messages):
    *earlier, last = messages
    content = last.get("content") if isinstance(last, dict) else None
    blocks = [text(content)] if isinstance(content, str) else content
    if not (isinstance(blocks, list) and blocks and isinstance(blocks[-1], dict)):
        return messages
    return [*earlier, last | {"content": [*blocks[:-1], blocks[-1] | {"cache_control": MARK}]}]


def conversation(setup, random):
    """It mostly grows, is sometimes cut back or edited, and may have a marker that moves to its last block."""
    messages, moves_marker = [HELLO], random.random() < 0.5
    for _ in range(12):
        move = random.random()
        if move < 0.25:
            messages = messages[: random.randint(1, len(messages))]
        elif move < 0.3:
            messages = messages[1:] or [HELLO]
        if random.random() < 0.9:
            messages = messages + random.choice(ENTANGLED if random.random() < 0.8 else SAMPLE_TURNS)
        sent = with_last_block_marked(messages) if moves_marker else messages
        yield replace(setup, request=setup.request | {"messages": sent})


@pytest.mark.parametrize("seed", range(4))
def test_it_gives_the_findings_of_a_full_check(seed, facts):
    random, checker = Random(seed), RequestChecker(facts)
    plain = [said(HELLO), said(HELLO, tools=[tool()]), said(HELLO, tools=[tool(defer_loading=True)])]
    for setup in SAMPLES[seed::4] + plain * 15:
        for exchange in (setup, *conversation(setup, random)):
            assert checker.check(exchange) == rules.check(exchange, facts)


def test_null_tools_are_not_taken_for_absent_ones(facts):
    checker = RequestChecker(facts)
    assert checker.check(said(HELLO)) == []
    assert [found.path for found in checker.check(said(HELLO, tools=None))] == ["/tools"]


def test_a_standing_finding_on_a_tool_does_not_bring_old_messages_back(facts, monkeypatch):
    history = [HELLO, *(each for name in "abcde" for each in (assistant(call(name)), user(result(name))))]
    checker, tools = RequestChecker(facts), [tool(colour="red")]
    checker.check(said(*history[:-2], tools=tools))
    walked, fields = [], shape.ShapeCheck.fields
    monkeypatch.setattr(shape.ShapeCheck, "fields", lambda *args: walked.append(args[3]) or fields(*args))
    assert [found.path for found in checker.check(said(*history, tools=tools))] == ["/tools/0/colour"]
    assert {path.split("/")[2] for path in walked if path.startswith("/messages/")} == {"8", "9", "10"}
