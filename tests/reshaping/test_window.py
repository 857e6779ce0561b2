import json
import random
from copy import deepcopy

import pytest

from tests.reshaping.support import FREE, MARKER, Wire, converse, stamped, text, together, windowed, words


def trained(facts, shape=None, **options):
    """A wire whose route is known to slide. Its lists are of the calls that follow."""
    wire = Wire(facts, **options)
    converse(wire, 99, 10, shape=shape or windowed(4))
    wire.written, wire.reshaped, wire.sent = [], [], []
    return wire


def lengths(wire):
    return [len(request["messages"]) for request in wire.sent]


@pytest.mark.parametrize("uses_tools", [False, True])
@pytest.mark.parametrize(("step", "head"), [(1, 0), (1, 1), (2, 0), (2, 1)])
def test_each_request_extends_the_last_until_the_held_turns_go_at_once(facts, step, head, uses_tools):
    shape = windowed(6, step, head or uses_tools)
    wire = Wire(facts)
    converse(wire, 99, 14, shape=shape, uses_tools=uses_tools)
    converse(wire, 0, 24, shape=shape, uses_tools=uses_tools)
    sent = [request["messages"] for request in wire.sent[14:]]
    written = [each.request["messages"] for each in wire.written[14:]]
    steps = [turn for turn in range(1, 24) if sent[turn][:-2] != sent[turn - 1]]
    assert 1 <= len(steps) <= 3
    assert all(sent[turn] == written[turn] for turn in steps)
    assert all(len(mine) <= 2 * len(theirs) + 1 for mine, theirs in zip(sent, written, strict=True))


def test_one_deletion_in_each_conversation_is_never_undone(facts):
    wire = Wire(facts)
    for seed in range(6):
        converse(wire, seed, 8, shape=lambda request, turn: {"messages": request["messages"][2 * (turn >= 4) :]})
    assert not any(wire.applied)


def test_a_deletion_before_the_window_is_full_is_not_undone(facts):
    wire = trained(facts)
    converse(wire, 0, 5, shape=lambda request, turn: {"messages": request["messages"][2 * (turn >= 3) :]})
    assert not any(wire.applied)


@pytest.mark.parametrize("by", ["caller", "user_id"])
def test_turns_are_not_restored_to_someone_else(facts, by):
    def who(turn):
        return "second" if turn >= 6 else ""

    def user(request, turn):
        return {"metadata": {"user_id": who(turn) if by == "user_id" else ""}}

    wire = trained(facts)
    converse(wire, 0, 8, shape=together(windowed(4), user), caller=who if by == "caller" else None)
    assert lengths(wire) == [1, 3, 5, 7, 9, 11, 9, 11]


def test_turns_are_not_restored_after_an_edit_in_the_overlap(facts):
    def edited(request, turn):
        messages = windowed(4)(request, turn)["messages"]
        return {"messages": [{"role": "user", "content": "Removed."}, *messages[1:]] if turn == 6 else messages}

    wire = trained(facts)
    converse(wire, 0, 7, shape=edited)
    assert lengths(wire) == [1, 3, 5, 7, 9, 11, 9]


def test_two_conversations_with_the_same_window_get_nothing_of_each_other(facts):
    wire, rng = trained(facts), random.Random(0)
    shared = [{"role": role, "content": words(rng, 40)} for role in ["user", "assistant"] * 4 + ["user"]]
    for secret in ("first secret", "second secret"):
        opening = [{"role": "user", "content": secret}, {"role": "assistant", "content": "Noted."}]
        request = {"model": "claude-sonnet-5-5", "messages": [*opening, *shared[:7]]}
        wire.call(request, [text(shared[7]["content"])])
    wire.call(request | {"messages": shared}, [text("Done.")])
    assert "secret" not in json.dumps(wire.sent[-1])


def test_held_turns_are_copies_without_markers(facts):
    def marked_and_later_changed(request, turn):
        messages = deepcopy(windowed(4)(request, turn)["messages"])
        for message in earlier:
            message["content"][0]["text"] = "overwritten"
        earlier[:] = messages
        messages[0]["content"][0].update(MARKER)
        messages[-1]["content"][0].update(MARKER)
        return {"messages": messages}

    earlier, wire = [], trained(facts)
    converse(wire, 0, 8, shape=marked_and_later_changed)
    assert lengths(wire)[-1] == 15
    assert json.dumps(wire.sent[-1]).count("cache_control") == 2
    assert "overwritten" not in json.dumps(wire.sent[-1])


def test_a_retry_gets_the_same_turns(facts):
    wire = trained(facts)

    def failing_first(request, turn):
        wire.call(request | windowed(4)(request, turn), [], status=529)
        return windowed(4)(request, turn)

    converse(wire, 0, 7, shape=failing_first)
    assert lengths(wire)[-4:] == [11, 11, 13, 13]


@pytest.mark.parametrize(
    "more",
    [
        {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}},
        {"thread": {"type": "create"}},
        {"max_tokens": 1_000_000},
        {"model": "a-model-with-no-known-window"},
    ],
)
def test_nothing_is_restored_where_the_server_edits_or_the_window_may_overflow(facts, more):
    wire = trained(facts)
    converse(wire, 0, 8, shape=together(windowed(4), lambda *_: more))
    assert not any(wire.applied)


@pytest.mark.parametrize(("model", "is_restored"), [("claude-haiku-5-5", False), (FREE, True)])
def test_nothing_is_restored_near_a_price_tier(facts, model, is_restored):
    system, wire = words(random.Random(0), 50_000), Wire(facts)
    converse(wire, 0, 10, model, shape=together(windowed(4), lambda *_: {"system": system}))
    assert 80_000 < wire.reshaped[-1].decision.prompt.total < 130_000 or is_restored
    assert any(wire.applied) == is_restored


def test_nothing_is_restored_behind_a_system_prompt_that_still_changes(facts):
    wire = trained(facts, wanted=["sliding_window"])
    converse(wire, 0, 8, shape=together(windowed(4), stamped(0)))
    assert not any(wire.applied)


def test_held_text_is_bounded(facts, monkeypatch):
    monkeypatch.setattr("ctxpolicy.reshaping.decider._BYTES_KEPT", 30_000)
    wire = trained(facts)

    def interrupted(request, turn):
        for seed in range(1, 9 * (turn == 6)):
            converse(wire, seed, 5)
        return windowed(4)(request, turn)

    converse(wire, 0, 7, shape=interrupted)
    assert (lengths(wire)[5], lengths(wire)[-1]) == (11, 9)
