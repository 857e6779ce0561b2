"""The guard, an audit of its trace, and audits of logs with less in them all tell the same conversations apart.

Each scenario is an application. It names the conversation that it means each call to be in, and nobody else is told.
"""

import json
import random
from collections import defaultdict
from itertools import count

import pytest

import ctxpolicy
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.live.calls import Caller
from ctxpolicy.live.engine import Engine
from ctxpolicy.live.flights import Flight, Flights
from tests.traffic import NOON, assistant, body, call, chat, prose, result, text, user

USAGE = {"input_tokens": 900, "output_tokens": 50}
EXAMPLES = chat(4, "examples")[:-1]


def identical_calls(ask):
    for number in range(6):
        ask(number, [user(prose(9))])


def identical_calls_with_examples(ask):
    for number in range(6):
        ask(number, [*EXAMPLES, user(prose(9))])


def identical_calls_with_a_prefill(ask):
    for number in range(4):
        ask(number, [user(prose(9)), assistant("{")])


def questions_on_one_document(ask):
    for number in range(4):
        ask(number, [user(prose(50)), assistant("I have read it."), user(prose(3, number))])


def documents_with_one_closing_instruction(ask):
    for number in range(4):
        ask(number, [user(prose(50, number)), assistant("I have read it."), user(prose(9, "instruction"))])


def chats(ask, sent, opening=lambda name: prose(9, name), reply=None):
    """Three chats take turns. `sent` makes what is sent of a history in one turn."""
    histories = {name: [user(opening(name))] for name in "abc"}
    for turn in range(6):
        for name, history in histories.items():
            answer = ask(name, sent(history, turn), reply)
            history += [assistant(*answer), user(prose(3, f"{name} {turn}"))]


def growing_chats(ask):
    chats(ask, lambda history, turn: history)


def chats_that_open_alike(ask):
    chats(ask, lambda history, turn: history, opening=lambda name: "Hello")


def chats_with_one_stock_reply(ask):
    chats(ask, lambda history, turn: history, reply=[text(prose(9, "stock"))])


def chats_after_examples(ask):
    chats(ask, lambda history, turn: [*EXAMPLES, *history])


def a_clock_in_the_first_message(ask):
    chats(ask, lambda history, turn: [user(f"It is 12:0{turn}. {history[0]['content']}"), *history[1:]])


def a_first_message_written_anew(ask):
    chats(ask, lambda history, turn: [user(prose(9, f"{history[0]} {turn}")), *history[1:]])


def a_window_of_five(ask):
    chats(ask, lambda history, turn: history[-5:])


def a_window_of_three(ask):
    chats(ask, lambda history, turn: history[-3:])


def passages_in_the_newest_question_only(ask):
    chats(ask, lambda history, turn: [*history[:-1], user(f"{prose(20, turn)} {history[-1]['content']}")])


def replies_stripped_under_a_summary_of_its_own(ask):
    def sent(history, turn):
        if not turn:
            return history
        return [user(f"Summary {turn}"), assistant(history[-2]["content"][0]["text"].strip()), history[-1]]

    chats(ask, sent)


def agents_that_clear_each_result_once_read(ask):
    histories = {name: [user("Mend the parser.")] for name in "ab"}
    for turn in range(5):
        for name, history in histories.items():
            made = call(f"toolu_{name}{turn}")
            ask(name, history, [made])
            if turn:
                history[-1] = user(result(f"toolu_{name}{turn - 1}", content="Cleared"))
            history += [assistant(made), user(result(made["id"], content=prose(9, made["id"])))]


def a_question_asked_again_and_put_another_way(ask):
    history = [user(prose(9))]
    for turn in range(2):
        history += [assistant(*ask("a", history)), user(prose(3, turn))]
    for last in (history[-1], history[-1], user("Put another way.")):
        ask("a", [*history[:-1], last])


def a_greeting_made_once_and_reused(ask):
    opening = [user("Greet the customer.")]
    opening.append(assistant(*ask("a", opening)))
    for name in "abc":
        history = [*opening, user(prose(3, name))]
        ask(name, [*history, assistant(*ask(name, history)), user("Thanks.")])


def passages_and_a_short_stock_reply(ask):
    def sent(history, turn):
        return [*history[:-1], user(f"{prose(20, turn)} {history[-1]['content']}")]

    chats(ask, sent, reply=[text("I do not know.")])


def retries(ask):
    for name in "ab":
        for _ in range(2):
            ask(name, [user(prose(9))], status=529)
        ask(name, [user(prose(9))])


def a_prewarm_and_keep_alives(ask):
    history = [user(prose(9))]
    ask("a", history, max_tokens=0)
    answer = ask("a", history)
    ask("a", history, max_tokens=0)
    ask("a", [*history, assistant(*answer), user("Go on.")])
    ask("b", history)


# Only what the replies say tells these apart, or ties them together.
NEED_REPLIES = (
    chats_that_open_alike,
    a_first_message_written_anew,
    replies_stripped_under_a_summary_of_its_own,
    agents_that_clear_each_result_once_read,
)
SCENARIOS = (
    *(a_greeting_made_once_and_reused, passages_and_a_short_stock_reply),
    *(identical_calls, identical_calls_with_examples, identical_calls_with_a_prefill, questions_on_one_document),
    *(documents_with_one_closing_instruction, growing_chats, chats_with_one_stock_reply, chats_after_examples),
    *(a_clock_in_the_first_message, a_window_of_five, a_window_of_three, passages_in_the_newest_question_only),
    *(a_question_asked_again_and_put_another_way, retries, a_prewarm_and_keep_alives, *NEED_REPLIES),
)


def grouped(names):
    groups = defaultdict(list)
    for number, name in enumerate(names):
        groups[name].append(number)
    return sorted(groups.values())


def run(scenario, facts, trace, bodies):
    """The conversations as the application means them, and as the engine finds them."""
    meant, found, seconds = [], [], count(NOON, 5)
    flights = Flights(Engine(facts, None, b"secret", lambda: next(seconds)), trace, bodies)

    def ask(name, messages, content=None, status=200, **fields):
        flight, request = Flight(flights.slots.join(), None), json.loads(json.dumps(body(messages, **fields)))
        flights.begin(flight, Exchange(model=request["model"], request=request, status=status), Caller())
        content = [] if fields else content or [text(prose(5, f"reply {len(meant)}") + "\n")]
        reply = {"id": f"msg_{len(meant)}", "content": content, "stop_reason": "end_turn", "usage": USAGE}
        flights.end(flight, reply if status == 200 else {"error": {"type": "overloaded_error"}})
        meant.append(name)
        found.append(flight.attempt.account.name)
        return content

    scenario(ask)
    return grouped(meant), grouped(found)


def audited(trace):
    return grouped(row.conversation for row in ctxpolicy.audit(trace, per_request=True).requests)


def without_replies(trace):
    lines = list(map(json.loads, trace.read_text().splitlines()))
    for line in lines:
        line["response"].pop("content", None)
    trace.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return trace


@pytest.mark.parametrize("bodies", [False, True], ids=["hashes", "bodies"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_guard_and_the_audit_find_what_the_application_meant(scenario, bodies, facts, trace):
    meant, found = run(scenario, facts, trace, bodies)
    assert found == meant
    assert audited(trace) == meant


@pytest.mark.parametrize("scenario", [each for each in SCENARIOS if each not in NEED_REPLIES])
def test_most_need_no_replies(scenario, facts, trace):
    meant, _ = run(scenario, facts, trace, bodies=True)
    assert audited(without_replies(trace)) == meant


@pytest.mark.parametrize("scenario", [chats_that_open_alike, agents_that_clear_each_result_once_read])
def test_without_replies_those_that_open_alike_may_swap_only_their_first_call(scenario, facts, trace):
    meant, _ = run(scenario, facts, trace, bodies=True)
    assert sorted(group[1:] for group in audited(without_replies(trace))) == [group[1:] for group in meant]


@pytest.mark.parametrize("seed", range(10))
def test_a_random_mix_of_habits(seed, facts, trace):
    habits = (lambda history: history, lambda history: history[-3:], lambda history: [user("Hi"), *history[1:]])

    def application(ask):
        chance = random.Random(seed)
        histories = {name: [user(chance.choice(("Hi", prose(9))))] for name in range(8)}
        for name in chance.choices(range(8), k=50):
            answer = ask(name, habits[name % 3](histories[name]))
            histories[name] += [
                assistant(*answer),
                user(chance.choice(("Go on.", prose(9), prose(3, chance.random())))),
            ]

    meant, found = run(application, facts, trace, bodies=False)
    assert found == audited(trace) == meant


def test_users_who_say_the_same_at_the_same_time_are_kept_apart(facts):
    engine, history = Engine(facts, None, b"", lambda: NOON), [user("Hi")]
    for turn in range(1, 4):
        attempts = [engine.begin(Exchange(model="claude-sonnet-5-5", request=body(list(history)))) for _ in range(8)]
        for attempt in attempts:
            engine.finish(attempt, {"content": [text("Hello!")], "stop_reason": "end_turn", "usage": USAGE})
        assert [attempt.account.turns for attempt in attempts] == [turn] * 8
        history += [assistant("Hello!"), user("Go on.")]
