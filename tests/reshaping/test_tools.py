import json
import random
from copy import deepcopy

from tests.reshaping.support import FREE, MARKER, TOOLS, Wire, converse, shuffled, with_keys_shuffled


def spellings(requests):
    return [json.dumps(request["tools"]) for request in requests]


def test_a_steady_request_is_the_same_object(facts):
    wire = Wire(facts)
    request = {"model": FREE, "tools": TOOLS, "messages": [{"role": "user", "content": "Hello"}]}
    for _ in range(3):
        wire.call(request, [{"type": "text", "text": "Hi"}])
    assert all(each.request is request and not each.applied for each in wire.reshaped)


def test_every_request_gets_the_first_order(facts):
    wire = Wire(facts)
    for seed in range(3):
        converse(wire, seed, shape=shuffled(seed), uses_tools=True)
    assert set(spellings(wire.sent)) == {json.dumps(wire.written[0].request["tools"])}


def test_a_marker_on_the_last_tool_stays_on_the_last(facts):
    def marked(request, turn):
        *others, last = shuffled(0)(request, turn)["tools"]
        return {"tools": [*others, last | MARKER]}

    wire = Wire(facts)
    converse(wire, shape=marked)
    assert set(spellings(wire.sent)) == {json.dumps(wire.written[0].request["tools"])}


def test_keys_are_pinned_even_under_bound_thinking(facts):
    rng, wire = random.Random(0), Wire(facts)
    converse(wire, shape=lambda *_: {"tools": [with_keys_shuffled(rng, tool) for tool in TOOLS]}, thinks=lambda _: True)
    assert len(set(spellings(each.request for each in wire.written))) == 6
    assert len(set(spellings(wire.sent))) == 1


def test_an_order_for_each_conversation_is_pinned_only_where_thinking_is_not_bound(facts):
    free, binding = Wire(facts), Wire(facts)
    for seed in range(3):
        converse(free, seed, model=FREE, shape=shuffled(seed, every=99))
        converse(binding, seed, shape=shuffled(seed, every=99))
    assert len(set(spellings(free.sent))) == 1
    assert not any(binding.applied)


def test_an_order_that_the_application_settles_on_replaces_the_pin(facts):
    wire = Wire(facts)
    converse(wire, model=FREE)
    for seed in range(1, 8):
        converse(wire, seed, 2, FREE, shape=lambda *_: {"tools": TOOLS[::-1]})
    assert wire.sent[6]["tools"] == TOOLS
    assert wire.sent[-1]["tools"] == TOOLS[::-1]


def test_an_edited_tool_is_never_replaced_by_the_pinned_one(facts):
    tools, rng, wire = deepcopy(TOOLS), random.Random(0), Wire(facts)

    def edited_in_place(request, turn):
        tools[0]["input_schema"]["title"] = str(turn % 2)
        return {"tools": rng.sample(tools, len(tools))}

    converse(wire, model=FREE, shape=edited_in_place)
    assert any(wire.applied)
    for written, sent in zip(wire.written, wire.sent, strict=True):
        assert sorted(map(json.dumps, sent["tools"])) == sorted(map(json.dumps, written.request["tools"]))
