import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxpolicy.analysis.audit import audit
from ctxpolicy.cache.causes import UNMARKED_START
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.cache.store import CacheStore, MarkedPrefix, bill
from ctxpolicy.prompt.fingerprint import fingerprint_of
from ctxpolicy.tokens import TokenCounter
from tests.rules.cases import HOUR, SERVER_CALL, SERVER_RESULT, THOUGHT, png, system
from tests.strategies import damaged
from tests.traffic import MARK, assistant, at, billed, body, call, chat, prose, result, text, tool, user

SYSTEM = prose(120)
A, B = tool("a", description=prose(5, 1)), tool("b", description=prose(5, 2))
WIDE = [block for n in range(12) for block in (text(f"Step {n}."), call(f"t{n}"))]
RUN = [call(f"t{n}") for n in range(30)]


def second(first=None, then=None, seconds=30, **shared):
    return [
        at(0, body(**{"messages": chat(2), **shared, **(first or {})})),
        at(seconds, body(**{"messages": chat(3), **shared, **(then or {})})),
    ]


def answered(calls):
    results = (result(block["id"]) for block in calls if block["type"] == "tool_use")
    return {"messages": [*chat(2), assistant(*calls), user(*results)]}


def one_shots(system_texts, seconds=30):
    marked = ([text(words, cache_control=MARK)] for words in system_texts)
    return [at(seconds * n, body(chat(1, n), system=each, cache_control=...)) for n, each in enumerate(marked)]


CAUSES = {
    "appending": (second(), "none", None),
    "a string sent as a block": (second(then={"system": [text(SYSTEM)]}), "none", None),
    "the default effort spelled out": (second(then={"output_config": {"effort": "high"}}), "none", None),
    "a billing header": (
        second(*({"system": [text(f"x-anthropic-billing-header: {n}"), text(SYSTEM)]} for n in (1, 2))),
        "none",
        None,
    ),
    "a deferred tool added": (second({"tools": [A]}, {"tools": [A, B | {"defer_loading": True}]}), "none", None),
    "a run of thirty calls": (second(then=answered(RUN)), "none", None),
    "an hour's lifetime": (second(seconds=3000, cache_control=HOUR), "none", None),
    "another user of one prompt": (one_shots([SYSTEM, SYSTEM]), "none", None),
    "another agent": (one_shots([SYSTEM, prose(120, 5)]), "cold_start", None),
    "another workspace": ([second()[0], replace(second()[1], workspace="other")], "cold_start", None),
    "a model switch": (second(then={"model": "claude-opus-5-5"}), "model_changed", "/model"),
    "tools reordered": (second({"tools": [A, B]}, {"tools": [B, A]}), "tools_changed", "/tools/0"),
    "a tool added": (second({"tools": [A]}, {"tools": [A, B]}), "tools_changed", "/tools/1"),
    "a clock in separate requests": (one_shots([f"12:0{n} {SYSTEM}" for n in (1, 2)]), "system_changed", "/system/0"),
    "a trimmed history": (
        second(then={"messages": chat(3)[2:]}, first={"messages": chat(3)[:4]}),
        "messages_changed",
        "/messages/0/content",
    ),
    "a changed effort": (second(then={"output_config": {"effort": "low"}}), "params_changed", "/output_config/effort"),
    "a first image": (second(then={"messages": [*chat(3), user(png())]}), "params_changed", "/messages/5/content/0"),
    "a pause": (second(seconds=301), "ttl_expired", None),
    "a wide turn": (second(then=answered(WIDE)), "lookback_exceeded", "/messages/4/content/11"),
    "a short prompt": (second(model="claude-haiku-4-5"), "below_minimum", "/messages/4/content"),
    "no marker": (second(cache_control=...), "no_breakpoint", None),
    "a fan-out": (one_shots([SYSTEM, SYSTEM], seconds=0.1), "concurrent_write", None),
    "a summary": (
        second(
            then={
                "messages": [*chat(2), assistant({"type": "compaction", "content": "So far."}, text("Hi")), user("On.")]
            }
        ),
        "compacted",
        "/messages/3/content/0",
    ),
}


def outcomes(exchanges, facts):
    simulator = Simulator(facts, TokenCounter("quick"))
    return [simulator.observe(exchange) for exchange in exchanges]


def hashed(exchanges, facts):
    simulator = Simulator(facts, TokenCounter("quick"), key=b"secret")
    stored = (
        json.loads(json.dumps(fingerprint_of(simulator.prompt(each), each.request, simulator.digests)))
        for each in exchanges
    )
    return [
        replace(each, request=None, fingerprint=fingerprint)
        for each, fingerprint in zip(exchanges, stored, strict=True)
    ]


@pytest.mark.parametrize("name", CAUSES)
def test_the_cause_and_its_place_from_bodies_usage_or_hashes(name, facts):
    exchanges, cause, path = CAUSES[name]
    for log in (exchanges, billed(exchanges), hashed(billed(exchanges), facts)):
        outcome = outcomes(log, facts)[-1]
        assert (outcome.cause, outcome.path) == (cause, path)


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("At 2027-01-01T10:00:01", "At 2027-01-01T10:00:31", "timestamp"),
        ("For req_8f3a91c2", "For req_77b0d2e4", "id"),
        ("A  B", "A B", "whitespace"),
        ("red blue", "blue red", "reordering"),
        ("All of this text", "All of", "truncation"),
        ("Be kind", "Be terse", "edit"),
    ],
)
def test_diff_names_the_character_and_the_kind(cli, tmp_path, before, after, kind):
    for name, words in (("a", before), ("b", after)):
        (tmp_path / name).write_text(json.dumps(body(chat(1), system=f"Hello. {words}")))
    (change,) = cli("diff", tmp_path / "a", tmp_path / "b", "--format", "json").json["changes"]
    assert (change["kind"], change["path"]) == (kind, "/system")
    assert change["offset"] == 7 + next(
        (n for n, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), len(after)
    )


def test_key_order_counts_unless_the_recorder_sorted_it(facts):
    reordered = A | {"input_schema": dict(reversed(A["input_schema"].items()))}
    log = second({"tools": [A]}, {"tools": [reordered]})
    assert outcomes(log, facts)[-1].change == "key_order"
    assert outcomes([replace(each, key_order_kept=False) for each in log], facts)[-1].cause == "none"


def test_usage_outranks_the_prediction(facts):
    hit, miss = billed(second()), billed(second(seconds=400))
    assert outcomes([hit[0], replace(miss[1], usage=hit[1].usage)], facts)[-1].cause == "none"
    evicted = outcomes([hit[0], replace(hit[1], usage=miss[1].usage)], facts)[-1]
    assert (evicted.cause, evicted.lost_tokens) == ("unexplained", hit[1].usage.tokens.read)
    assert evicted.predicted.read == hit[1].usage.tokens.read


def test_an_entry_from_before_the_log_is_a_hit(facts):
    assert outcomes(billed(second())[1:], facts)[0].cause == "none"


def test_interleaved_conversations_that_open_alike_stay_apart(facts):
    histories = [[user("Hello"), *chat(4, seed)[1:]] for seed in range(3)]
    log = [
        at(10 * (3 * turn + n), body(history[: 2 * turn + 1]))
        for turn in range(4)
        for n, history in enumerate(histories)
    ]
    found = outcomes(log, facts)
    assert {outcome.cause for outcome in found[1:]} == {"none"}
    assert len({outcome.conversation for outcome in found[-3:]}) == 3


def test_questions_after_the_same_worked_examples_are_conversations_of_their_own(facts):
    examples = chat(4)[:-1]
    first, other, third = ([*examples, *chat(3, seed)] for seed in (1, 2, 3))
    rewritten = [*first[:8], user("Put another way.")]
    histories = (first[:7], other[:7], other[:9], first[:9], rewritten, third[:7])
    log = billed(at(20 * n, body(history)) for n, history in enumerate(histories))
    for each in (log, hashed(log, facts)):
        assert [outcome.conversation[-1] for outcome in outcomes(each, facts)] == list("122113")
    assert {group.message for group in audit(log[:2], facts).findings} == {UNMARKED_START}


@pytest.mark.parametrize(
    ("first", "then", "conversations"),
    [
        ([*chat(3), assistant("{")], [*chat(3)[:-1], user("Another"), assistant("{")], 2),
        (chat(4), [*chat(2)[:2], *chat(3, 1)], 2),
        (chat(4), [*chat(2)[:2], user("Edited"), *chat(5)[3:]], 1),
        (chat(3), [*chat(3)[:-1], user("Edited"), *chat(4)[5:]], 1),
        (chat(4), [*chat(2)[:2], *chat(5)[4:]], 1),
    ],
    ids=["a prefill", "examples chosen for the question", "an old edit", "an edit and a further turn", "a cut"],
)
def test_an_edited_history_is_told_from_another_question(facts, first, then, conversations):
    assert audit(second({"messages": first}, {"messages": then}), facts).conversation_count == conversations


def replied(*content):
    return {"response": {"content": list(content)}}


THINKING = [user(prose(9)), assistant(THOUGHT, text("One.")), user(prose(9, 1))]
DEFERRED = [A, B | {"defer_loading": True}]
BREAKS = {
    "compaction_block_lost": [
        at(0, body(chat(2)), **replied({"type": "compaction", "content": "So far."})),
        at(9, body(chat(3))),
    ],
    "server_results_lost": [at(0, body(chat(2)), **replied(SERVER_CALL, SERVER_RESULT)), at(9, body(chat(3)))],
    "system_message_edited": second(
        *({"messages": [chat(3)[0], system(words), *chat(3)[1:]]} for words in ("Terse.", "Kind."))
    ),
    "tool_catalogue_shrunk": second({"tools": DEFERRED}, {"tools": [A]}),
    "thinking_invalidated": second(then={"system": SYSTEM + "!"}, messages=THINKING, model="claude-fable-5-2"),
}


@pytest.mark.parametrize("code", BREAKS)
def test_breaks_in_continuity(code, facts):
    assert [found.code for found in outcomes(BREAKS[code], facts)[-1].findings] == [code]


@pytest.mark.parametrize(
    "log",
    [
        second(then={"system": SYSTEM + "!"}, messages=THINKING, model="claude-opus-5"),
        second(
            {"messages": THINKING},
            {"messages": [THINKING[0], assistant("One."), THINKING[2]]},
            model="claude-fable-5-2",
        ),
        second(
            {"thread": {"type": "create"}},
            {"thread": {"type": "continue", "previous_message_id": "m"}, "messages": [user("On.")], "system": ...},
        ),
    ],
    ids=["no prefix check", "all thinking left out", "a thread"],
)
def test_what_is_no_break(log, facts):
    assert outcomes(log, facts)[-1].findings == ()


@given(st.data())
def test_no_damaged_request_or_fingerprint_crashes_the_audit(facts, data):
    first, last = billed(data.draw(st.sampled_from([log for log, _, _ in CAUSES.values()] + list(BREAKS.values()))))
    stored = hashed([last], facts)[0]
    broken = (
        replace(last, request=data.draw(damaged(last.request))),
        replace(stored, fingerprint=data.draw(damaged(stored.fingerprint))),
    )
    assert audit([first, *broken, replace(broken[0], usage=None)], facts).totals.requests == 4


@pytest.mark.parametrize("short_at", [0, 2])
def test_an_hour_is_never_had_for_a_five_minute_write(short_at):
    store, points = CacheStore(), [MarkedPrefix(1, 3600, 5100), MarkedPrefix(2, 300, 5200)]
    store.commit(str, [MarkedPrefix(short_at, 300, 5000 + 100 * short_at)], -1, 0, 0)
    found = store.lookup(str, points, 60)
    store.commit(str, points, found.position, 60, 60)
    assert store.lookup(str, points, 660).tokens == bill(points, found.tokens, 5200).write_1h
