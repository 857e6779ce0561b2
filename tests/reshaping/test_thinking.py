"""No request arrives with broken thinking where the same client, with no guard, would have sent it whole."""

import random

import pytest

from ctxpolicy.reshaping import CHANGES
from tests.reshaping.support import Wire, converse, is_broken, shuffled, stamped, together, windowed


def harmed(facts, run, workers=1):
    """The calls that only the guard broke, and the guard's wire."""
    direct, guarded = Wire(facts, wanted=()), Wire(facts, workers=workers)
    run(direct, False)
    run(guarded, True)
    pairs = enumerate(zip(direct.sent, guarded.sent, strict=True))
    return [number for number, (plain, sent) in pairs if is_broken(sent) and not is_broken(plain)], guarded


def random_shape(rng, seed):
    periods = [1, 1, 2, 3, 99]
    shapes = [
        shuffled(seed, rng.choice(periods)),
        stamped(seed, rng.choice(periods)),
        windowed(rng.choice([3, 4]), rng.choice([1, 2]), head=1),
    ]
    return together(*rng.sample(shapes, rng.choice([1, 1, 2, 3])))


def mixed_traffic(case, first_thought, restarts):
    def run(wire, is_guarded):
        events = random.Random(case)

        def thinks(turn):
            # This runs before each call, so it also switches the changes and restarts the workers.
            draw = events.random()
            if is_guarded and draw < 0.15:
                wire.wanted = () if wire.wanted else CHANGES
            if is_guarded and restarts and draw > 0.96:
                wire.restart()
            is_likely = events.random() < 0.7
            return len(wire.sent) == first_thought or (len(wire.sent) > first_thought and is_likely)

        for seed in range(2):
            shape = random_shape(random.Random(case), seed)
            converse(wire, seed, 14, shape=shape, thinks=thinks, uses_tools=case % 2 == 0)

    return run


def test_a_route_that_thinks_is_safe_with_restarts_other_workers_and_switching(facts):
    applied = set()
    for case in range(30):
        harm, wire = harmed(facts, mixed_traffic(case, 0, restarts=True), workers=(1, 1, 3)[case % 3])
        assert not harm, case
        applied.update(*wire.applied)
    assert applied == set(CHANGES)


def test_a_route_that_begins_to_think_late_is_safe_with_switching(facts):
    held = 0
    for case in range(30):
        harm, wire = harmed(facts, mixed_traffic(case, 11 + case % 13, restarts=False))
        assert not harm, case
        held += any(each.decision.form.moved_to is not None for each in wire.reshaped)
    assert held


@pytest.mark.parametrize("shape", [shuffled, stamped, lambda seed, every: windowed(5, 2)])
def test_a_form_is_kept_after_the_switch_while_thinking_is_bound_to_it(facts, shape):
    wire = Wire(facts)

    def thinks(turn):
        wire.wanted = CHANGES if turn <= first else ()
        return turn == first

    # The application writes the same prefix in this turn and the next.
    first = 6
    converse(wire, 0, 14, shape=shape(0, 2))
    converse(wire, 1, first + 2, shape=shape(1, 2), thinks=thinks)
    assert wire.applied[-1] == wire.applied[-2] != ()
    assert not is_broken(wire.sent[-1])
    assert is_broken(wire.written[-1].request)


def test_shuffled_tools_under_thinking_keep_the_order_that_the_conversation_began_with(facts):
    wire = Wire(facts)
    converse(wire, shape=shuffled(0), thinks=lambda turn: True, uses_tools=True)
    assert all(sent["tools"] == wire.sent[0]["tools"] for sent in wire.sent)
    assert not any(map(is_broken, wire.sent))


def test_thinking_that_is_turned_off_binds_nothing(facts):
    wire = Wire(facts)
    for seed in range(4):
        converse(wire, seed, shape=together(stamped(seed, 99), lambda *_: {"thinking": {"type": "disabled"}}))
    assert wire.applied[-1] == ("volatile_system",)
