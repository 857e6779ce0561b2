"""Under a policy drafted with no options, nothing is blocked and nothing is changed that nobody asked for."""

import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest

from ctxpolicy import Guard
from ctxpolicy.readers import Log
from tests.live.support import blocked, edits_of, tool_loop
from tests.standin import Reply
from tests.traffic import MARK, assistant, body, chat, prose, text, tool, user

SUMMARY = {"type": "compaction", "content": "The user asked about parcels."}
COMPACTING = {"context_management": {"edits": [{"type": "compact_20260112"}]}, "betas": ["compact-2026-01-12"]}


@pytest.fixture
def client(api, drafted, clock):
    return api.client(middleware=[Guard(drafted(), clock=clock)])


def test_twenty_calls_at_once_are_sent_at_once(api, client, caplog):
    all_arrived = threading.Barrier(20, timeout=20)
    api.respond = lambda received: Reply(str(all_arrived.wait()))
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda seed: client.messages.create(**body(chat(1, seed))), range(20)))
    assert "bound_passed at /bounds/concurrency: 9 requests are in flight. The bound of 8 is only" in caplog.text


def test_a_reply_after_25_hours_is_sent(api, client, clock, caplog):
    client.messages.create(**body(chat(1)))
    clock.advance(25 * 3600)
    client.messages.create(**body(chat(2)))
    assert "bound_passed at /bounds/seconds" in caplog.text


def test_turn_201_is_sent(api, client, caplog):
    history = [user(prose(12))]
    for turn in range(201):
        assert "bound_passed" not in caplog.text
        client.messages.create(**body(history, system=...))
        history += [assistant(f"Noted {turn}."), user(f"Next {turn}.")]
    assert "This is turn 201. The bound of 200 is only assumed" in caplog.text


def test_215_samples_of_one_prompt_are_sent(api, client):
    for _ in range(215):
        client.messages.create(**body([user("Great"), assistant("positive"), user("Dull")], system=...))
    assert len(api.received) == 215


def test_spend_past_the_assumed_bound_is_sent(api, client, caplog):
    api.queue(Reply(usage={"output_tokens": 3_000_000}))  # $30 at $10 a million
    for turn in (1, 2):
        client.messages.create(**body(chat(turn)))
    assert "bound_passed at /bounds/usd" in caplog.text


def test_a_bound_that_a_person_edited_counts_as_stated(api, drafted):
    policy = drafted()
    policy["enforce"]["bounds"] = {"turns": 3}
    client = api.client(middleware=[Guard(policy)])
    for turn in (1, 2, 3):
        client.messages.create(**body(chat(turn)))
    assert blocked(client, body(chat(4))) == [("bound_passed", "/bounds/turns")]


def test_the_margin_of_one_model_is_not_held_against_another(api, client, guarded):
    """About 123,000 and 64,000 tokens fit Haiku's 200,000. They would not beside Sonnet's margin of 20,000."""
    request = body(chat(1), "claude-haiku-4-5", system=prose(11_600), max_tokens=64_000, timeout=60)
    for each in (client, guarded()[1]):
        usage = each.messages.create(**request).usage
        assert 116_000 < usage.cache_read_input_tokens + usage.cache_creation_input_tokens < 136_000


@pytest.mark.parametrize(("options", "is_sent"), [((), True), (("--safety-margin", "4000"), False)])
def test_a_projected_overflow_blocks_only_where_it_was_stated(api, drafted, caplog, options, is_sent):
    policy = drafted(*options, requests=[body(chat(1), "claude-haiku-4-5")])
    client = api.client(middleware=[Guard(policy)])
    request = body(chat(1), "claude-haiku-4-5", system=prose(14_000), max_tokens=64_000, timeout=60)
    if is_sent:
        client.messages.create(**request)
        assert "warning projected_overflow" in caplog.text
    else:
        assert blocked(client, request) == [("projected_overflow", "/messages")]


@pytest.mark.parametrize("status", [200, 400])
def test_a_request_that_the_rules_dislike_is_sent_and_logged_beside_the_answer(api, client, caplog, status):
    api.enforce_rules = status == 400
    try:
        client.messages.create(**body([user("Hi"), assistant("It is")]))
    except anthropic.BadRequestError:
        assert status == 400
    (told,) = (line for line in caplog.messages if "prefill_not_allowed" in line)
    assert told.endswith(f"The API answered {status}.")


def clearing(keep, **more):
    edit = {"type": "clear_tool_uses_20250919", "keep": {"type": "tool_uses", "value": keep}, **more}
    return {"context_management": {"edits": [edit]}, "betas": ["context-management-2025-06-27"]}


@pytest.mark.parametrize("bodies", [False, True])
@pytest.mark.parametrize(
    "one_agent",
    [
        clearing(1, clear_tool_inputs=["scratch"], clear_at_least={"type": "input_tokens", "value": 5000}),
        COMPACTING,
        {"diagnostics": {"previous_message_id": None}},
        {"betas": ["task-budgets-2026-03-13"]},
    ],
)
def test_what_one_agent_sends_does_not_spread(api, drafted, one_agent, bodies):
    policy = drafted(requests=[body(chat(1, "small")), body(chat(4), **one_agent)], bodies=bodies)
    client = api.client(middleware=[Guard(policy)])
    own = clearing(50, clear_tool_inputs=["scratch"])
    client.beta.messages.create(**body(chat(1)))
    client.beta.messages.create(**body(chat(1), **own))
    assert (api.received[0].body, api.exchanges[0].betas) == (body(chat(1)), ())
    assert edits_of(api.received[1]) == own["context_management"]["edits"]


@pytest.mark.parametrize("calls", [1, 2])
def test_a_log_of_single_calls_leaves_the_markers_as_sent(api, drafted, calls):
    policy = drafted(requests=[body(chat(1, seed), system=prose(120, seed)) for seed in range(calls)])
    client = api.client(middleware=[Guard(policy)])
    requests = [body(chat(2), system=[text(prose(120), cache_control=MARK)]), body(chat(1), cache_control=...)]
    for request in requests:
        client.messages.create(**request)
    assert [each.body for each in api.received] == requests


def test_one_unmarked_request_is_no_reason_to_mark_others(api, drafted):
    request = body(chat(1), cache_control=...)
    api.client(middleware=[Guard(drafted(requests=[request]))]).messages.create(**request)
    assert api.received[0].body == request


def test_a_plain_call_records_when_its_reply_came(api, trace, clock):
    api.respond = lambda received: clock.advance(0.8) or Reply()
    api.client(middleware=[Guard(record=trace, clock=clock)]).messages.create(**body(chat(1)))
    (recorded,) = Log(trace)
    assert recorded.first_byte_time == pytest.approx(recorded.time + 0.8, abs=0.002)


def test_a_default_trace_has_no_tool_name_from_an_edit(api, trace):
    request = body(tool_loop("payroll"), tools=[tool("payroll")])
    request |= clearing(3, exclude_tools=["payroll"], clear_tool_inputs=["payroll"])
    api.client(middleware=[Guard(record=trace)]).beta.messages.create(**request)
    assert "payroll" not in trace.read_text()
    (recorded,) = Log(trace)
    (edit,) = recorded.params["context_management"]["edits"]
    assert edit["exclude_tools"] == edit["clear_tool_inputs"] == recorded.fingerprint["tool_names"]


def test_the_guard_does_not_record_into_a_foreign_file(tmp_path):
    (source := tmp_path / "app.py").write_text("print('Hello')\n")
    with pytest.raises(ValueError, match="not a trace"):
        Guard(record=source)


@pytest.mark.parametrize("returned", [[], [SUMMARY | {"content": None}]])
def test_a_dropped_summary_is_blocked(api, client, returned):
    api.queue(Reply([SUMMARY, text("Here it is.")]))
    client.beta.messages.create(**body(chat(2), **COMPACTING))
    later = [*chat(2), assistant(*returned, text("Here it is.")), user("Thanks.")]
    assert blocked(client, body(later, **COMPACTING)) == [("compaction_block_lost", "/messages")]
    later[-2] = assistant(SUMMARY, text("Here it is."))
    assert client.beta.messages.create(**body(later, **COMPACTING))


def test_another_conversation_that_opens_like_a_compacted_one_is_sent(api, client):
    compacted = [*chat(2), assistant(SUMMARY, text("Here it is.")), user("Thanks.")]
    for messages in (compacted, [chat(1)[0], assistant("Which parcel?"), user("The red one.")], chat(1)):
        client.beta.messages.create(**body(messages, **COMPACTING))
    assert len(api.received) == 3


def test_a_summary_that_was_asked_for_need_not_be_used_at_once(api, client):
    api.queue(Reply([SUMMARY | {"signature": "abc"}], "compaction"))
    client.beta.messages.create(**body(chat(2)), compaction={"type": "summarize"}, betas=["compact-2026-09-04"])
    assert client.beta.messages.create(**body(chat(3)))


def test_a_trace_tells_the_guards_markers_from_the_applications(api, guarded, clock, trace):
    for client in (api.client(middleware=[Guard(record=trace, clock=clock)]), guarded(record=trace)[1]):
        client.messages.create(**body(chat(1)))
    assert [exchange.marked_by_guard for exchange in Log(trace)] == [False, True]


def test_a_summary_is_owed_across_a_side_call_and_not_by_one(api, drafted):
    guard = Guard(drafted())
    client = api.client(middleware=[guard])
    api.queue(Reply([SUMMARY, text("Here it is.")]))
    without = [*chat(2), assistant("Here it is."), user("Thanks.")]
    with guard.conversation("job"):
        client.beta.messages.create(**body(chat(2), **COMPACTING))
        client.messages.create(**body(without, "claude-haiku-4-5", system="Write a title."))
        client.messages.create(**body([user("Is this rude?")], "claude-haiku-4-5", system=...))
        assert blocked(client, body(without, **COMPACTING)) == [("compaction_block_lost", "/messages")]
