"""A plan sees the prompts that the guard would have sent, from bodies and from a trace without text."""

import json

import pytest

from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.reshaping import CHANGES
from ctxpolicy.reshaping.prompts import PromptReshaper
from tests.reshaping.support import (
    COUNTER,
    MARKER,
    RULES,
    WORDS,
    Wire,
    converse,
    shuffled,
    stamped,
    text,
    together,
    windowed,
)


def own_block(seed):
    return lambda request, turn: {"system": [text(RULES), text(f"Request id: {seed}-{turn}") | MARKER]}


CLIENTS = {
    "tools": (shuffled, {"steady_tools"}),
    "clock": (stamped, {"volatile_system"}),
    "emptied block": (own_block, {"volatile_system"}),
    "window": (lambda seed: windowed(4), {"sliding_window"}),
    "pinned window": (lambda seed: windowed(5, step=2, head=1), {"sliding_window"}),
    "all": (lambda seed: together(shuffled(seed), stamped(seed), windowed(4)), set(CHANGES)),
}


def outline(prompt):
    return [(part.digest, part.ttl, part.place) for part in prompt.parts], prompt.indexes


@pytest.mark.parametrize("log", ["written", "traced"])
@pytest.mark.parametrize("client", CLIENTS)
def test_the_plan_and_the_guard_agree(facts, client, log):
    shape, expected = CLIENTS[client]
    wire = Wire(facts)
    for seed in range(2):
        converse(wire, seed, 16, shape=shape(seed))
    assert {name for names in wire.applied for name in names} == expected
    simulator, reshaper = Simulator(facts, COUNTER), PromptReshaper(facts)
    for exchange, live, sent in zip(getattr(wire, log), wire.reshaped, wire.sent, strict=True):
        outcome = simulator.observe(exchange)
        planned = reshaper.reshape(exchange, outcome, CHANGES)
        assert (planned is outcome.prompt) == (not live.applied)
        assert outline(planned) == outline(simulator.prompt(Exchange(model=exchange.model, request=live.request)))
        whole = simulator.prompt(Exchange(model=exchange.model, request=sent))
        assert planned.total == pytest.approx(whole.total, rel=0.02)


def test_a_trace_made_with_nothing_wanted_prices_every_change_and_holds_no_text(facts):
    wire = Wire(facts, wanted=())
    converse(wire, 0, 16, shape=CLIENTS["all"][0](0), caller=lambda turn: "lantern")
    assert wire.sent == [exchange.request for exchange in wire.written]
    notes = json.dumps([each.notes for each in wire.reshaped])
    assert not any(word in notes for word in (*WORDS, "time"))
    simulator, reshaper = Simulator(facts, COUNTER), PromptReshaper(facts)
    applied = set()
    for exchange in wire.traced:
        reshaper.reshape(exchange, simulator.observe(exchange), CHANGES)
        applied.update(reshaper.applied)
    assert applied == set(CHANGES)


@pytest.mark.parametrize("rows", [7, [7], [[5, 1, 0.5]], [[-1, "x", 0.5]], [[-1, 1, 9.0]]])
def test_damaged_notes_move_nothing(facts, rows):
    wire = Wire(facts, wanted=())
    converse(wire, shape=stamped(0))
    simulator, reshaper = Simulator(facts, COUNTER), PromptReshaper(facts)
    for exchange in wire.traced:
        exchange.fingerprint["reshaping"]["remainders"] = rows
        outcome = simulator.observe(exchange)
        assert reshaper.reshape(exchange, outcome, CHANGES) is outcome.prompt
