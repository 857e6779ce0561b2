"""The decoder that reuses repeated text must be json's equal in all but speed."""

import gc
import json
import random
from dataclasses import replace

import pytest

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.readers import Log
from ctxpolicy.wire import recall
from ctxpolicy.wire.parsing import MAX_NESTING, TOO_DEEP
from ctxpolicy.wire.recall import RecallingDecoder

MARKER = {"cache_control": {"type": "ephemeral"}}
TOOLS = [{"name": "find", "description": "Finds a parcel. " * 40, "input_schema": {"type": "object"}}]
SYSTEM = "You work at the depot. " * 40
ODD_VALUES = (1, 12, 1.0, 1e300, True, None, "", "é\u2028\ud800", [], {}, {"a": 1, "b": 2}, {"b": 2, "a": 1})
DAMAGE = (*'{}[],:" \t\n\\0e\0', "", ', "messages": [1]', ', "tools": 7', ', "request": {"system": "x"}', "\\u0073")


@pytest.fixture(autouse=True)
def short_histories_are_walked(monkeypatch):
    """All but the very shortest, so that the logs here can be small."""
    monkeypatch.setattr(recall, "_SHORTEST_HISTORY_WALKED", 600)


def message(label, **extra):
    return {"role": "user", "content": [{"type": "text", "text": f"{label} " + "word " * 60, **extra}]}


def request(messages):
    return {"model": "claude-sonnet-4-5", "max_tokens": 10, "tools": TOOLS, "system": SYSTEM, "messages": messages}


def read_lines(tmp_path, records):
    path = tmp_path / "log.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return Log(path)


def varied_lines(chance):
    histories = [[], [], []]
    for _ in range(400):
        history = chance.choice(histories)
        history.append(chance.choice(ODD_VALUES) if chance.random() < 0.1 else message(chance.randrange(40)))
        if chance.random() < 0.2:
            del history[: chance.randrange(6)]
        body = request(history) | {chance.choice(("system", "tools", "other", "other")): chance.choice(ODD_VALUES)}
        body = dict(chance.sample(list(body.items()), chance.choice((len(body), len(body) - 1))))
        record = chance.choice((body, {"request": body, "response": {}}, {"custom_id": "a", "params": body}))
        separators = chance.choice(((",", ":"), (", ", ": "), (", ", ": "), (" ,\t", " : ")))
        text = json.dumps(record, separators=separators)
        if chance.random() < 0.4:
            at = chance.choice([place for place, character in enumerate(text) if character in '{}[],:"'])
            text = text[:at] + chance.choice(DAMAGE) + chance.choice((text[at:], text[at + 1 :], text[at + 1 :], ""))
        yield text + "\n"


def outcome(decode, text):
    """As text, in which the order of keys shows, and 1 differs from 1.0 and from true."""
    try:
        return repr(decode(text, 0)[:2])
    except json.JSONDecodeError as error:
        return str(error)


@pytest.mark.parametrize("capacity", [6000, 2**20])
@pytest.mark.parametrize("seed", range(4))
def test_values_errors_and_keys_are_those_of_plain_parsing(monkeypatch, seed, capacity):
    monkeypatch.setattr(recall, "MAX_REMEMBERED_BYTES", capacity)
    monkeypatch.setattr(recall, "_SHORTEST_WALKED", 0)
    monkeypatch.setattr(recall, "_PATIENCE", 1000)
    decoder, walked = RecallingDecoder(), 0
    for text in varied_lines(random.Random(seed)):
        assert outcome(decoder.decode, text) == outcome(json.JSONDecoder().raw_decode, text)
        if decoder.keys:
            walked += 1
            assert decoder.keys == Exchange(request=decoder.keys.request).content_keys()
    assert walked > 50


def grown(turn):
    return [message(number) for number in range(turn)]


@pytest.mark.parametrize(
    ("old", "new"), [("}, {", "}: {"), ("}, {", "}  {"), (", 1, ", ", 12, "), (", 1, ", ", 1.5, ")]
)
def test_a_small_change_in_a_known_history_is_noticed(old, new):
    decoder, text = RecallingDecoder(), json.dumps(request([*grown(2), 1, message(3)]))
    decoder.decode(text, 0)
    assert decoder.keys
    changed = text.replace(old, new)
    assert changed != text
    assert outcome(decoder.decode, changed) == outcome(json.JSONDecoder().raw_decode, changed)


SHAPES = {
    "growing": grown,
    "moving marker": lambda turn: [*grown(turn - 1), message(turn - 1, **MARKER)],
    "edited opening": lambda turn: [message(f"summary {turn}"), *grown(turn)],
    "sliding window": lambda turn: grown(turn)[-8:],
    "interleaved": lambda turn: [message(f"{turn % 3} {number}") for number in range(turn // 3 + 1)],
    "stock replies": lambda turn: [each for number in range(turn) for each in (message(number), message("go on"))],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_only_the_last_turns_are_parsed(monkeypatch, shape):
    decoder, scan, parsed = RecallingDecoder(), recall._scan, []
    monkeypatch.setattr(recall, "_scan", lambda text, start: parsed.append(start) or scan(text, start))
    for turn in range(1, 60):
        parsed.clear()
        body = request(SHAPES[shape](turn))
        assert decoder.decode(json.dumps(body), 0)[0] == body
    # The model, max_tokens, and no more than three messages.
    assert 2 < len(parsed) <= 5


@pytest.mark.parametrize(
    "wrap", [dict, lambda body: {"request": body}, lambda body: {"custom_id": str(id(body)), "params": body}]
)
def test_a_log_shares_repeated_values_and_hands_on_their_keys(tmp_path, wrap):
    first, second = read_lines(tmp_path, [wrap(request(grown(turn))) for turn in (2, 3)])
    assert second.request["tools"] is first.request["tools"]
    assert second.request["messages"][1] is first.request["messages"][1]
    assert second.known_keys.request is second.request
    assert second.known_keys == replace(second, known_keys=None).content_keys()


@pytest.mark.parametrize(("levels", "causes"), [(MAX_NESTING, []), (MAX_NESTING + 1, [TOO_DEEP] * 3)])
def test_the_nesting_limit_holds_for_a_message_however_often_it_comes(tmp_path, levels, causes):
    nested = "word " * 200
    # The line, the request and the list of messages are three levels.
    for _ in range(levels - 3):
        nested = [nested]
    log = read_lines(tmp_path, [{"request": request(messages)} for messages in (grown(1), *[[nested]] * 3)])
    assert len(list(log)) == 4 - len(causes)
    assert [problem.cause for problem in log.problems] == causes


def test_old_text_is_let_go_even_where_a_guess_points_to_it(monkeypatch):
    monkeypatch.setattr(recall, "MAX_REMEMBERED_BYTES", 20_000)
    gc.collect()
    decoder = RecallingDecoder()
    for turn in range(300):
        decoder.decode(json.dumps(request([message(turn), message(turn + 1)])), 0)
    held = [each for each in gc.get_objects() if isinstance(each, recall._Known) and each.value is not None]
    assert 0 < sum(len(each.text) for each in held) <= 20_000


def test_walking_rests_while_nothing_repeats_and_resumes_when_something_does():
    decoder = RecallingDecoder()

    def is_walked(messages):
        decoder.decode(json.dumps({"messages": messages}), 0)
        return decoder.keys is not None

    unique = [is_walked([message(f"{line} {number}") for number in range(6)]) for line in range(400)]
    repeated = [is_walked(grown(6)) for _ in range(200)]
    assert sum(unique[100:]) < 15
    assert all(repeated[100:])
