import random

import pytest

from tests.reshaping.support import BINDING, FREE, MARKER, RULES, Wire, converse, stamped, text, words

QUESTION = [{"role": "user", "content": "What now?"}]


def ask(wire, systems, model=FREE, **more):
    for system in systems:
        wire.call({"model": model, "system": system, "messages": QUESTION} | more, [text("This.")])
    return wire.sent[-1]


def moved(request):
    return request["messages"][-1]["content"][-1]["text"]


def clock(number):
    return f"Current time: 10:{number:02}"


@pytest.mark.parametrize("layout", ["{line}\n{rules}", "{rules}\n{line}"])
@pytest.mark.parametrize("line", ["Current time: 10:0{}", "2027-01-02T10:0{}", "{}"])
def test_a_line_moves_from_the_third_prompt(facts, layout, line):
    wire = Wire(facts)
    sent = ask(wire, [layout.format(line=line.format(n), rules=RULES) for n in range(4)])
    assert list(map(bool, wire.applied)) == [False, False, True, True]
    assert sent["system"] == RULES
    assert sent["messages"] == [{"role": "user", "content": [text("What now?"), text(line.format(3))]}]


@pytest.mark.parametrize("versions", ["aaaabbbb", "abababab"])
def test_a_deploy_or_a_pair_moves_nothing(facts, versions):
    wire = Wire(facts)
    ask(wire, [f"Use style {version}.\n{RULES}" for version in versions])
    assert not any(wire.applied)


@pytest.mark.parametrize("versions", ["aaaabbbb", "abababab"])
def test_a_deploy_or_a_pair_beside_a_clock_stays(facts, versions):
    wire = Wire(facts)
    ask(wire, [f"{clock(n)}\nUse style {version}.\n{RULES}" for n, version in enumerate(versions)])
    assert [moved(sent) for sent in wire.sent[2:]] == [clock(n) for n in range(2, 8)]


def test_an_id_for_each_conversation_joins_the_clock_once_it_has_had_three_values(facts):
    sent = ask(Wire(facts), [f"{clock(n)}\n{RULES}\nSession: s{n // 10}" for n in range(40)])
    assert (sent["system"], moved(sent)) == (RULES, f"{clock(39)}\nSession: s3")


@pytest.mark.parametrize("passage", ["{text}\n", "<doc>\n{text}\n</doc>", '<doc id="{number}">\n{text}\n</doc>'])
def test_retrieved_passages_move_whole_however_many_they_are(facts, passage):
    rng, wire = random.Random(0), Wire(facts)
    found = [
        "\n".join(passage.format(number=n, text=words(rng, 20)) for n in range(count)).strip()
        for count in (2, 3, 2, 4, 3, 2)
    ]
    ask(wire, [f"{RULES}\n<sources>\n{each}\n</sources>\nCite them." for each in found], BINDING)
    assert [moved(sent) for sent in wire.sent[2:]] == found[2:]
    assert {sent["system"] for sent in wire.sent[2:]} == {f"{RULES}\n<sources>\n</sources>\nCite them."}


def test_an_instruction_deployed_beside_passages_returns_to_the_system_prompt(facts):
    rng, wire = random.Random(0), Wire(facts)
    sent = ask(wire, [f"{RULES}\n{extra}{words(rng, 20)}" for extra in [""] * 5 + ["Be brief.\n"] * 7])
    assert sent["system"] == f"{RULES}\nBe brief."


def test_a_large_document_that_is_asked_about_again_stays_cached(facts):
    wire = Wire(facts)
    ask(wire, [f"{RULES}\n{words(random.Random(n // 6), 2000)}" for n in range(30)])
    assert not any(wire.applied)


def test_a_prompt_with_nothing_steady_is_left_alone(facts):
    wire = Wire(facts)
    ask(wire, [f"{clock(n)}. Answer in French." for n in range(5)])
    assert not any(wire.applied)


@pytest.mark.parametrize("is_first", [True, False])
def test_an_emptied_block_hands_its_marker_on(facts, is_first):
    systems = [[text(RULES), text(clock(n)) | MARKER][:: -1 if is_first else 1] for n in range(3)]
    assert ask(Wire(facts), systems)["system"] == [text(RULES) | MARKER]


def test_the_automatic_marker_becomes_one_before_the_moved_lines(facts):
    control = {"type": "ephemeral", "ttl": "1h"}
    sent = ask(Wire(facts), [f"{clock(n)}\n{RULES}" for n in range(3)], cache_control=control)
    assert "cache_control" not in sent
    assert sent["messages"][0]["content"] == [text("What now?") | {"cache_control": control}, text(clock(2))]


def test_moved_lines_follow_tool_results_and_other_messages_are_shared(facts):
    wire = Wire(facts)
    converse(wire, shape=stamped(0), uses_tools=True)
    reshaped = wire.reshaped[-1]
    finished = wire.workers[0].reshaper.finished(reshaped, reshaped.request)
    assert [block["type"] for block in finished["messages"][-1]["content"]] == ["tool_result", "text"]
    assert finished["messages"][0] is reshaped.request["messages"][0]


SERVER_CALL = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}


@pytest.mark.parametrize(
    "more",
    [
        {"messages": [*QUESTION, {"role": "assistant", "content": "It is"}]},
        {"messages": [*QUESTION, {"role": "assistant", "content": [SERVER_CALL]}, *QUESTION]},
        {"messages": [*QUESTION, {"role": "assistant", "content": []}]},
        {"thread": {"type": "create"}},
    ],
)
def test_prefills_unfinished_turns_and_threads_are_left_alone(facts, more):
    wire = Wire(facts)
    ask(wire, [f"{clock(n)}\n{RULES}" for n in range(5)], **more)
    assert not any(wire.applied)
