"""Each evident repair, and what holds of any mixture of them."""

import json
import random
from copy import deepcopy

import pytest

from ctxpolicy import rules
from ctxpolicy.request.blocks import prompt_blocks
from ctxpolicy.request.markers import resolve_markers
from ctxpolicy.rewriting.diffs import unified
from ctxpolicy.rules.repair import repair
from tests.rules.cases import (
    HAIKU,
    HELLO,
    HOUR,
    NEW,
    SERVER_CALL,
    SERVER_RESULT,
    STRING,
    THOUGHT,
    closed,
    formatted,
    said,
    sent,
    system,
)
from tests.traffic import MARK, assistant, call, result, text, tool, user

HI, MARKED = text("Hi"), {"cache_control": MARK}
FUNCTION_CALL = {"id": "toolu_1", "type": "function", "function": {"name": "search", "arguments": '{"q": 1}'}}
OBJECT = {"type": "object"}


def errors(findings):
    return {found.code for found in findings if found.severity == "error"}


def talk(*messages, **fields):
    return {"messages": list(messages), **fields}


def schema(**keywords):
    return {"tools": [tool(input_schema=OBJECT | keywords)]}


def strict(count, loose=0):
    flags = [{"strict": True}] * count + [{}] * loose
    return {"tools": [tool(f"t{n}", input_schema=closed(), **flag) for n, flag in enumerate(flags)]}


PAIRS = {
    "marker on thinking": (
        talk(HELLO, assistant(THOUGHT | MARKED, HI), HELLO),
        talk(HELLO, assistant(THOUGHT, HI | MARKED), HELLO),
    ),
    "marker on an empty block": (talk(user(HI, text("") | MARKED)), talk(user(HI | MARKED))),
    "marker on a message": (talk(user("Hi") | MARKED), talk(user(HI | MARKED))),
    "marker on a deferred tool": (
        {"tools": [tool(), tool("b", defer_loading=True) | MARKED]},
        {"tools": [tool() | MARKED, tool("b", defer_loading=True)]},
    ),
    "marker inside a result": (
        talk(HELLO, assistant(call()), user(result(content=[HI | MARKED, HI]))),
        talk(HELLO, assistant(call()), user(result(content=[HI, HI]) | MARKED)),
    ),
    "marker on a block that goes": (talk(user(result() | MARKED, HI)), talk(user(HI | MARKED))),
    "five markers": (
        talk(*[user(HI | MARKED)] * 3, system=[HI | MARKED], tools=[tool() | MARKED]),
        talk(user(HI), *[user(HI | MARKED)] * 2, system=[HI | MARKED], tools=[tool() | MARKED]),
    ),
    "no signature": (
        talk(HELLO, assistant({"type": "thinking", "thinking": "Hm."}, HI), HELLO),
        talk(HELLO, assistant(HI), HELLO),
    ),
    "a last result with no call": (
        talk(HELLO, assistant(HI), user(result(content="Hi"))),
        talk(HELLO, assistant(HI), user(HI)),
    ),
    "system messages before a user": (
        talk(HELLO, system("A"), system("B"), HELLO, model=NEW),
        talk(HELLO, HELLO, system("A"), system("B"), model=NEW),
    ),
    "system message on a model without": (
        talk(HELLO, system("B"), system="A", model=HAIKU),
        talk(HELLO, system=[text("A"), text("B")], model=HAIKU),
    ),
    "a search that the platform lacks": tuple(
        talk(HELLO, assistant(*blocks, HI), HELLO, provider="bedrock", model="us.anthropic.claude-sonnet-4-6")
        for blocks in (
            (SERVER_CALL, SERVER_RESULT),
            (text('Tool call: {"name": "web_search", "input": {}}'), text('Tool result: {"content": []}')),
        )
    ),
    "half a character": (talk(user("a\ud83d")), talk(user("a\ufffd"))),
    "a dot in a name": tuple(
        talk(HELLO, assistant(call(name=name)), user(result()), tools=[tool(name)]) for name in ("a.b", "a_b")
    ),
    "a tool twice": ({"tools": [tool(), tool() | MARKED]}, {"tools": [tool() | MARKED]}),
    "branches": (
        schema(anyOf=[closed(a=STRING, b=STRING), closed(a=STRING)]),
        schema(properties={"a": STRING, "b": STRING}, required=["a"]),
    ),
    "draft 3": (
        schema(properties={"a": {"type": "str", "required": True}, "b": STRING | {"required": False}}),
        schema(properties={"a": STRING, "b": STRING}, required=["a"]),
    ),
    "loose values": (
        schema(properties={"a": "string", "b": {"type": "integer", "minimum": "1"}}, required="a"),
        schema(properties={"a": STRING, "b": {"type": "integer", "minimum": 1}}, required=["a"]),
    ),
    "a type beside its branches": tuple(
        formatted(closed(a={"anyOf": [STRING, {"type": "null"}], **beside}))
        for beside in ({"type": ["string", "null"]}, {})
    ),
    "a wrapped reference": tuple(
        formatted(closed(a=each) | {"$defs": {"A": STRING}})
        for each in ({"allOf": [{"$ref": "#/$defs/A"}]}, {"$ref": "#/$defs/A"})
    ),
    "strict tools": (strict(22), strict(20, loose=2)),
    "quoted number": ({"max_tokens": "100"}, {"max_tokens": 100}),
    "temperature": ({"temperature": 1.5}, {"temperature": 1}),
    "chat completions": (
        talk(
            HELLO,
            {"role": "assistant", "content": None, "tool_calls": [FUNCTION_CALL]},
            {"role": "tool", "tool_call_id": "toolu_1", "content": "Hi"},
            tools=[{"type": "function", "function": {"name": "search", "parameters": OBJECT}}],
            tool_choice="required",
        ),
        talk(
            HELLO,
            assistant(call(input={"q": 1})),
            user(result(content="Hi")),
            tools=[{"name": "search", "input_schema": OBJECT}],
            tool_choice={"type": "any"},
        ),
    ),
}
NOT_EVIDENT = {
    "names that would collide": {"tools": [tool("a.b"), tool("a_b")]},
    "different tools of one name": {"tools": [tool(), tool(description="Another.")]},
    "branches that disagree": schema(anyOf=[closed(a=STRING), closed(a={"type": "integer"})]),
    "an empty question": talk(HELLO, assistant(HI), user("")),
}


@pytest.mark.parametrize(("wrong", "right"), PAIRS.values(), ids=PAIRS)
def test_the_repair_gives_the_request_that_was_meant(facts, wrong, right):
    mended = repair(sent(**wrong), facts, unsafe=True)
    assert mended.exchange.request == sent(**right).request
    assert not errors(mended.remaining)


@pytest.mark.parametrize("wrong", NOT_EVIDENT.values(), ids=NOT_EVIDENT)
def test_an_error_with_no_evident_repair_is_left(facts, wrong):
    mended = repair(sent(**wrong), facts, unsafe=True)
    assert mended.exchange.request == sent(**wrong).request
    assert errors(mended.remaining)


def faulty_history(rng):
    """Every text is different, so that a lost one shows. A fault is sown at about one place in six."""
    numbers = iter(range(10**6))

    def now_and_then(*values):
        return [value for value in values if rng.random() < 0.16]

    def words():
        return text(f"words {next(numbers)}")

    def with_markers(holder):
        return holder | {"cache_control": rng.choice((MARK, HOUR))} if rng.random() < 0.12 else holder

    messages, results = [], []
    for turn in range(rng.randint(1, 6), -1, -1):
        asked = [*now_and_then(words(), text("")), *results, *now_and_then(result(f"gone_{turn}")), words()]
        messages += [with_markers(user(*map(with_markers, asked)))]
        messages += now_and_then(system([words()]), user(words()))
        if turn:
            ids = [f"{rng.choice(('toolu_', 'toolu_', 'call:'))}{next(numbers)}" for _ in range(rng.randint(0, 2))]
            thought = THOUGHT | {"signature": f"c2ln{turn}"}
            reply = [thought, *now_and_then(THOUGHT | {"signature": ""}, text("")), words()]
            messages.append(assistant(*map(with_markers, [*reply, *(call(each, "a.b") for each in ids)])))
            results = [result(each, content=[with_markers(words())]) for each in ids if rng.random() < 0.85]
    return said(*messages, model=rng.choice((NEW, HAIKU)), tools=[tool("a.b")], temperature=rng.choice((1, 1.5)))


def signed(request):
    blocks = (block.value for block in prompt_blocks(request) if block.value.get("signature"))
    return [(block["thinking"], block["signature"]) for block in blocks]


def words_in(request):
    return sorted(part.partition('"')[0] for part in json.dumps(request).split('"words ')[1:])


@pytest.mark.parametrize("seed", range(150))
def test_repairs_converge_and_keep_what_was_said(facts, seed):
    exchange = faulty_history(random.Random(seed))
    original = deepcopy(exchange.request)
    safely, wholly = (repair(exchange, facts, unsafe) for unsafe in (False, True))
    assert errors(safely.remaining) <= errors(safely.found)
    assert not errors(rules.check(wholly.exchange, facts))
    assert not repair(wholly.exchange, facts, unsafe=True).fixed
    for request in (safely.exchange.request, wholly.exchange.request):
        assert signed(request) == signed(original)
        assert words_in(request) == words_in(original)
        assert resolve_markers(request) or not resolve_markers(original)
    assert exchange.request == original


@pytest.mark.parametrize("seed", range(20))
def test_a_long_diff_leads_from_the_old_text_to_the_new(seed):
    rng = random.Random(seed)
    old = [str(rng.randrange(40)) for _ in range(900)]
    new = [each for line in old for each in rng.choices(([line], [], [line, "new"], ["other"]), (20, 1, 1, 1))[0]]
    rebuilt, at = [], 0
    for line in list(unified("name", old, new, seed % 3))[2:]:
        if line.startswith("@@"):
            start, _, length = line.split()[1][1:].partition(",")
            start = int(start) - (length != "0")
            rebuilt, at = rebuilt + old[at:start], start
            continue
        if line[0] != "+":
            assert old[at] == line[1:]
            at += 1
        rebuilt += [line[1:]] * (line[0] != "-")
    assert rebuilt + old[at:] == new
