"""What the user said must stay verbatim, and zero data retention, on each real request."""

from contextlib import nullcontext

import pytest

from ctxpolicy import Guard, PolicyRefused, RequestBlocked
from tests.live.support import NO_REDUCTION, ZDR, blocked, edits_of, tool_loop
from tests.standin import Reply
from tests.traffic import assistant, body, call, chat, prose, result, text, tool, user

TOOLS = [tool("read_file"), tool("search")]
CALLS = ("read_file", "search", "search", "search")
EDITING = ["context-management-2025-06-27"]


@pytest.fixture
def keeping(api, drafted):
    """A client under a policy drafted with these options, and the loop's first turns already sent."""

    def make(*options, turns=0):
        client = api.client(middleware=[Guard(drafted(*options, requests=[looping(tool_loop(*CALLS))]))])
        for turn in range(turns):
            client.messages.create(**looping(tool_loop(*CALLS[: turn + 1])))
        return client

    return make


def looping(messages, **fields):
    return body(messages, tools=TOOLS, **fields)


def cut(messages, turn):
    """The history with the result of this turn, counted from 0, cut short."""
    (whole,) = messages[2 + 2 * turn]["content"]
    return [*messages[: 2 + 2 * turn], user(whole | {"content": "[cut]"}), *messages[3 + 2 * turn :]]


@pytest.mark.parametrize("model", ["claude-sonnet-5-5", "claude-haiku-4-5"])
def test_the_applications_own_clearing_spares_a_protected_tool(api, keeping, model):
    edit = {"type": "clear_tool_uses_20250919", "exclude_tools": ["notes"]}
    request = looping(tool_loop(*CALLS), model=model, context_management={"edits": [edit]}, betas=EDITING)
    keeping("--keep-tool", "read_file").beta.messages.create(**request)
    assert edits_of(api.received[0]) == [edit | {"exclude_tools": ["notes", "read_file"]}]


@pytest.mark.parametrize(
    ("option", "edit", "sent"),
    [
        ("--keep-results", {"type": "clear_tool_uses_20250919"}, {"type": "tool_uses", "value": 5}),
        (
            "--keep-messages",
            {"type": "clear_tool_uses_20250919", "keep": {"type": "tool_uses", "value": 1}},
            {"type": "tool_uses", "value": 3},
        ),
        (
            "--keep-results",
            {"type": "clear_tool_uses_20250919", "keep": {"type": "tool_uses", "value": 50}},
            {"type": "tool_uses", "value": 50},
        ),
        ("--keep-thinking", {"type": "clear_thinking_20251015"}, {"type": "thinking_turns", "value": 5}),
        ("--keep-thinking", {"type": "clear_thinking_20251015", "keep": "all"}, "all"),
    ],
)
def test_the_applications_own_clearing_keeps_the_newest(api, keeping, option, edit, sent):
    keeping(option, "5").beta.messages.create(**body(chat(1), context_management={"edits": [edit]}, betas=EDITING))
    assert edits_of(api.received[0]) == [edit | {"keep": sent}]


@pytest.mark.parametrize("turns", [1, 3])
def test_a_protected_result_cannot_be_cut(keeping, turns):
    client, history = keeping("--keep-tool", "read_file", turns=turns), tool_loop(*CALLS[: turns + 1])
    assert blocked(client, looping(cut(history, 0))) == [("retention_broken", "/retention/tools")]
    assert client.messages.create(**looping(cut(history, 1)))


def test_a_protected_result_cannot_slide_out_of_the_window(keeping):
    client, history = keeping("--keep-tool", "read_file", turns=3), tool_loop(*CALLS)
    assert blocked(client, looping(history[:1] + history[3:])) == [("retention_broken", "/retention/tools")]
    assert client.messages.create(**looping(history[:3] + history[5:]))


def test_a_protected_result_outlasts_turns_without_tools(keeping):
    client = keeping("--keep-tool", "read_file", turns=1)
    history = [*tool_loop("read_file"), assistant("OK"), user("Go on.")]
    client.messages.create(**looping(history))
    history += [assistant("OK"), user("Go on.")]
    client.messages.create(**looping(history))
    later = [*cut(history, 0), assistant("OK"), user("Go on.")]
    assert blocked(client, looping(later)) == [("retention_broken", "/retention/tools")]


def test_going_back_or_starting_afresh_loses_nothing(keeping):
    client = keeping("--keep-tool", "read_file", "--keep-messages", "4", turns=3)
    for messages in (tool_loop(*CALLS[:2]), tool_loop(), tool_loop("search", "search", task="Another task.")):
        assert client.messages.create(**looping(messages))


@pytest.mark.parametrize(
    ("option", "count", "field"), [("--keep-results", "2", "tool_results"), ("--keep-messages", "3", "recent_messages")]
)
def test_only_the_newest_must_stay(keeping, option, count, field):
    client, history = keeping(option, count, turns=3), tool_loop(*CALLS)
    assert blocked(client, looping(cut(history, 2))) == [("retention_broken", f"/retention/{field}")]
    assert client.messages.create(**looping(cut(history, 1)))


def test_the_newest_thinking_must_stay(api, keeping):
    def history(turns, first_kept):
        messages = [user(prose(9))]
        for turn in range(turns):
            thought = [{"type": "thinking", "thinking": "", "signature": f"sig{turn}"}] if turn >= first_kept else []
            messages += [assistant(*thought, text(prose(9, turn + 1))), user(f"Then {turn}?")]
        return body(messages)

    client = keeping("--keep-thinking", "2")
    client.messages.create(**history(2, first_kept=0))
    assert blocked(client, history(3, first_kept=2)) == [("retention_broken", "/retention/thinking_turns")]
    assert client.messages.create(**history(3, first_kept=1))


def test_a_protected_result_is_not_summarised(keeping):
    client = keeping("--keep-tool", "read_file")
    on_demand = {"compaction": {"type": "summarize"}, "betas": ["compact-2026-09-04"]}
    edit = {"type": "compact_20260112", "trigger": {"type": "input_tokens", "value": 50_000}}
    threshold = {"context_management": {"edits": [edit]}, "betas": ["compact-2026-01-12"]}
    for fields in (on_demand, threshold | {"system": prose(6000)}):
        assert blocked(client, looping(tool_loop(*CALLS), **fields)) == [("retention_broken", "/retention/tools")]
        assert client.beta.messages.create(**looping(tool_loop("search", task="Look."), **fields))
    assert client.beta.messages.create(**looping(tool_loop(*CALLS), **threshold))


def test_the_newest_results_must_be_put_back_after_a_summary(api, keeping):
    client, history = keeping("--keep-results", "1"), tool_loop(*CALLS)
    summary, betas = {"type": "compaction", "content": "So far.", "signature": "abc"}, ["compact-2026-09-04"]
    api.queue(Reply([summary], "compaction"))
    client.beta.messages.create(**looping(history), compaction={"type": "summarize"}, betas=betas)
    without = looping([assistant(summary), user("Go on.")], betas=betas)
    assert blocked(client, without) == [("retention_broken", "/retention/tool_results")]
    assert client.beta.messages.create(**without | {"messages": without["messages"] + history[-2:]})


@pytest.mark.parametrize("bodies", [False, True])
def test_a_name_that_the_log_lacks_is_reported(drafted, bodies):
    policy = drafted("--keep-tool", "read_fiel", "--keep-tool", "search", requests=[looping(chat(1))], bodies=bodies)
    with pytest.raises(PolicyRefused, match="none of the log's tools is named read_fiel") as raised:
        Guard(policy)
    assert len(raised.value.findings) == 1


def test_a_name_that_no_log_could_show_is_reported_on_live_traffic(api, drafted, caplog):
    client = api.client(middleware=[Guard(drafted("--keep-tool", "read_fiel"))])
    assert "read_fiel was not compared with the names" in caplog.text
    client.messages.create(**looping(chat(1)))
    assert "none is named read_fiel" in caplog.text


FILE = {"type": "document", "source": {"type": "file", "file_id": "file_1"}}
NOT_ELIGIBLE = {
    "code execution": {"tools": [{"type": "code_execution_20260120", "name": "code_execution"}]},
    "filtering search": {"tools": [{"type": "web_search_20260209", "name": "web_search"}]},
    "file": {"messages": [user(FILE, text("Sum it up."))]},
    "mcp": {
        "mcp_servers": [{"type": "url", "url": "https://example.com/mcp", "name": "wiki"}],
        "tools": [{"type": "mcp_toolset", "mcp_server_name": "wiki"}],
        "betas": ["mcp-client-2025-11-20"],
    },
    "model": {"model": "claude-opus-5-6"},
    "thread": {"thread": {"type": "create"}, "betas": ["message-threads-2026-08-12"]},
}


@pytest.mark.parametrize("name", NOT_ELIGIBLE)
def test_zero_data_retention_blocks_what_is_not_eligible(api, drafted, name):
    client = api.client(middleware=[Guard(drafted("--zdr"))])
    assert {code for code, _ in blocked(client, body(chat(1)) | NOT_ELIGIBLE[name])} == {"retention_not_eligible"}
    assert api.received == []


@pytest.mark.parametrize("bodies", [False, True])
@pytest.mark.parametrize("name", NOT_ELIGIBLE)
def test_zero_data_retention_is_not_approved_if_any_logged_request_breaks_it(drafted, name, bodies):
    requests = [
        body(chat(1, "small"), system=..., max_tokens=10) | NOT_ELIGIBLE[name],
        body(chat(9), system=prose(3000)),
    ]
    with pytest.raises(PolicyRefused, match="policy_retention_violated"):
        Guard(drafted("--zdr", requests=requests, bodies=bodies))


def test_zero_data_retention_lets_eligible_requests_and_counts_pass(api, guarded):
    _, client = guarded(ZDR)
    direct = {"type": "web_search_20260209", "name": "web_search", "allowed_callers": ["direct"]}
    client.messages.create(**body(chat(1), tools=[direct, tool()]))
    client.messages.count_tokens(model="claude-sonnet-5-5", messages=chat(1))
    client.models.list()
    assert len(api.received) == 2


def test_zero_data_retention_blocks_batches_and_uploads(api, guarded):
    _, client = guarded(ZDR)
    with pytest.raises(RequestBlocked, match="batch processing"):
        client.messages.batches.create(requests=[{"custom_id": "1", "params": body(chat(1))}])
    with pytest.raises(RequestBlocked, match="Files API"):
        client.files.upload(file=("notes.txt", b"Private."))


def test_an_unknown_feature_is_a_gap_that_the_user_may_accept(api, guarded):
    api.enforce_rules = False
    request = body(chat(1), extra_body={"long_memory": True})
    assert blocked(guarded(NO_REDUCTION | ZDR)[1], request) == [("retention_unknown", "/long_memory")]
    assert guarded(NO_REDUCTION | ZDR, accept_gaps=["zero_data_retention"])[1].messages.create(**request)


@pytest.mark.parametrize("names", [("first", "second"), (None, None)])
def test_two_histories_that_end_alike_are_not_held_to_each_other(api, drafted, names):
    guard = Guard(drafted("--keep-tool", "read_file", requests=[looping(chat(1))]))
    client, consent = api.client(middleware=[guard]), [assistant(prose(9, "consent")), user("Yes.")]
    histories = [[*tool_loop("read_file", task=task), *consent] for task in ("Mend it.", "Mend that.")]
    for tail in ([], [assistant("OK"), user("When?")]):
        for name, history in zip(names, histories, strict=True):
            with guard.conversation(name) if name else nullcontext():
                client.messages.create(**looping(history + tail))
    assert len(api.received) == 4


def test_an_ending_that_many_share_identifies_none_of_them(api, keeping):
    client, consent = keeping("--keep-tool", "read_file"), [assistant(prose(9, "consent")), user("Yes.")]
    histories = [[*tool_loop("read_file", task="?" * length), *consent] for length in range(1, 13)]
    for history in histories:
        client.messages.create(**looping(history))
    assert client.messages.create(**looping([*histories[-1], assistant("OK"), user("When?")]))


def test_a_history_cut_down_to_the_latest_call_is_still_held(api, keeping):
    client, history = keeping("--keep-tool", "read_file"), tool_loop("read_file", "search")
    api.queue(Reply(history[3]["content"], "tool_use"))
    client.messages.create(**looping(history[:3]))
    assert blocked(client, looping(history[:1] + history[3:])) == [("retention_broken", "/retention/tools")]


THOUGHT = {"type": "thinking", "thinking": "", "signature": "sig"}


@pytest.mark.parametrize(
    ("option", "returned", "field"),
    [
        ("--keep-thinking", [text(prose(9))], "thinking_turns"),
        ("--keep-messages", [THOUGHT, text(prose(9)[:20])], "recent_messages"),
    ],
)
def test_the_latest_reply_must_come_back_whole(api, keeping, option, returned, field):
    client = keeping(option, "2")
    api.queue(Reply([THOUGHT, text(prose(9) + "\n")]))
    client.messages.create(**body(chat(1)))
    later = body([*chat(1), assistant(*returned), user("Go on.")])
    assert blocked(client, later) == [("retention_broken", f"/retention/{field}")]
    for kept in ([THOUGHT, text(prose(9))], [text("That reply was withheld.")]):
        assert client.messages.create(**body([*chat(1), assistant(*kept), user("Go on.")]))


def test_a_stream_that_its_reader_stopped_may_come_back_short(api, keeping):
    client = keeping("--keep-messages", "2")
    api.queue(Reply(prose(9)))
    list(client.messages.create(**body(chat(1)), stream=True))
    assert client.messages.create(**body([*chat(1), assistant(prose(9)[:50]), user("Stop there.")]))


def test_a_name_written_into_the_policy_later_is_reported(drafted, caplog):
    policy = drafted("--keep-tool", "search", requests=[looping(chat(1))])
    policy["enforce"]["retention"]["tools"].append("read_fiel")
    Guard(policy)
    assert [line for line in caplog.messages if "was not compared" in line and "read_fiel" in line] == caplog.messages
    assert caplog.messages


@pytest.mark.parametrize(
    ("changes", "is_sent"),
    [
        ({"system": "Review the answer that a colleague gave. Be brief."}, True),
        ({"tools": ...}, True),
        ({"max_tokens": 30}, True),
        ({"system": "You mend parsers. It is 12:05. Be brief."}, False),
        ({"tools": TOOLS[:1], "model": "claude-opus-5-5"}, False),
    ],
)
def test_a_side_call_is_told_from_the_conversation_itself(keeping, changes, is_sent):
    client, own = keeping("--keep-tool", "read_file"), {"system": "You mend parsers. It is 12:00. Be brief."}
    ending = [assistant(prose(9)), user(prose(9, 1))]
    client.messages.create(**looping(tool_loop("read_file") + ending, **own))
    quoted = body([user("Mend it."), *ending, assistant("OK"), user("And now?")], **{"tools": TOOLS} | own | changes)
    if is_sent:
        assert client.messages.create(**quoted)
    else:
        assert blocked(client, quoted) == [("retention_broken", "/retention/tools")]


def test_a_stock_reply_alone_ties_no_history_to_another(api, keeping):
    client = keeping("--keep-tool", "read_file")
    api.queue(Reply(prose(9, "stock")))
    client.messages.create(**looping(tool_loop("read_file")))
    assert client.messages.create(**looping([user("Where is it?"), assistant(prose(9, "stock")), user("Thanks.")]))


def test_the_order_of_keys_is_no_change_to_a_message(keeping):
    def history(arguments):
        return [user("Look."), assistant(call("toolu_1", "search") | {"input": arguments}), user(result("toolu_1"))]

    client = keeping("--keep-messages", "9")
    client.messages.create(**looping(history({"b": 1, "a": 2})))
    assert client.messages.create(**looping([*history({"a": 2, "b": 1}), assistant("OK"), user("Go on.")]))
