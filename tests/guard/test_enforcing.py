import asyncio
import runpy
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from decimal import Decimal

import anthropic
import pytest

from ctxpolicy import Guard, OrchestrationMode, PolicyRefused, RequestBlocked, with_operator_message
from ctxpolicy.audit import audit
from ctxpolicy.cache.markers import resolve_markers
from ctxpolicy.packet import ROOT
from tests.policy.test_validator import MODE, POLICY, changed
from tests.standin import Reply
from tests.traffic import MARK, assistant, body, call, chat, prose, text, user

NO_REDUCTION = {"/compaction": None, "/editing/tool_results": None, "/strategy": POLICY["strategy"][:1]}
ORCHESTRATED = {
    "/request/effort": "xhigh",
    "/mid_conversation/orchestration": MODE,
    "/mid_conversation/placements": ["after_user_turn"],
    "/mid_conversation/content": ["operator"],
    "/sources": [*POLICY["sources"], "mid-conversation-effort-example", "mid-conversation-system-messages"],
}
ZDR = {"/retention/zero_data_retention": True, "/boundary/routed_elsewhere": ["data_privacy"]}


@pytest.fixture
def guarded(api, clock):
    guards = []

    def make(changes=None, **options):
        guards.append(Guard(changed(changes or {}), clock=clock, **options))
        return guards[-1], api.client(middleware=[guards[-1]])

    yield make
    for guard in guards:
        guard.close()


def blocked(client, request):
    with pytest.raises(RequestBlocked) as raised:
        client.messages.create(**request)
    return [(found.code, found.path) for found in raised.value.findings]


def test_a_rejected_policy_or_an_unaccepted_gap_does_not_start(guarded):
    with pytest.raises(PolicyRefused, match="policy_unbounded_loop"):
        guarded({"/bounds/turns": None}, accept_gaps=["bounds"])
    gap = {"/gaps": [{"name": "gateway", "detail": "Not checked."}]}
    with pytest.raises(PolicyRefused, match="gateway"):
        guarded(gap, accept_gaps=["other"])
    assert guarded(gap, accept_gaps=["gateway"])


def test_the_policy_is_applied_to_a_copy(api, guarded):
    _, client = guarded()
    request = body([user(*[text(f"Part {n}", cache_control=MARK) for n in range(5)])], cache_control=...)
    original = deepcopy(request)
    first = client.messages.create(**request)
    client.messages.create(**request | {"messages": [*request["messages"], assistant("OK"), user("On.")]})
    sent = api.received[-1]
    assert request == original
    assert [(marker.path, marker.ttl) for marker in resolve_markers(sent.body)] == [
        ("/system/0/cache_control", 3600),
        ("/cache_control", 300),
    ]
    assert [edit["type"] for edit in sent.body["context_management"]["edits"]] == [
        "clear_tool_uses_20250919",
        "compact_20260112",
    ]
    assert list(sent.exchange.betas) == POLICY["target"]["betas"]
    assert [each.body["diagnostics"]["previous_message_id"] for each in api.received] == [None, first.id]


def test_another_model_is_checked_and_not_changed(api, guarded):
    guarded()[1].messages.create(**body(chat(1), "claude-haiku-4-5"))
    assert api.received[0].body == body(chat(1), "claude-haiku-4-5")


def test_a_certain_400_an_overflow_and_a_lost_summary_are_not_sent(api, guarded):
    _, client = guarded()
    assert blocked(client, body([user("Hi"), assistant("It is")])) == [("prefill_not_allowed", "/messages/1")]
    assert ("projected_overflow", "/messages") in blocked(
        client, body(chat(1), "claude-haiku-4-5", system=prose(17_500))
    )
    api.queue(Reply([{"type": "compaction", "content": "So far."}, text("Hi")]))
    client.messages.create(**body(chat(1)))
    assert blocked(client, body(chat(2))) == [("compaction_block_lost", "/messages")]
    assert len(api.received) == 1


@pytest.mark.parametrize(("bound", "value"), [("turns", 2), ("seconds", 150), ("usd", "0.05"), ("compactions", 1)])
def test_bounds_and_a_retry_counts_once(api, guarded, clock, bound, value):
    _, client = guarded({f"/bounds/{bound}": value})
    costly = Reply(usage={"iterations": [{"type": "compaction", "output_tokens": 3000}, {"input_tokens": 9}]})
    api.queue(Reply.error(429, retry_after=0), costly, costly)
    for turn in (1, 2):
        client.messages.create(**body(chat(turn)))
        clock.advance(100)
    assert blocked(client, body(chat(3))) == [("bound_passed", f"/bounds/{bound}")]
    assert client.messages.create(**body(chat(1, "another conversation")))


def test_an_open_stream_is_in_flight(guarded):
    _, client = guarded({"/bounds/concurrency": 1})
    with client.messages.create(**body(chat(1)), stream=True):
        assert blocked(client, body(chat(1, 2))) == [("bound_passed", "/bounds/concurrency")]
    assert client.messages.create(**body(chat(1, 2)))


def test_a_named_conversation_is_bounded_whatever_it_sends(guarded):
    guard, client = guarded({"/bounds/turns": 1})
    with guard.conversation("job"):
        client.messages.create(**body(chat(1)))
        assert blocked(client, body(chat(1, 2))) == [("bound_passed", "/bounds/turns")]


def idle(guard, clock, seconds):
    for _ in range(seconds // 5):
        clock.advance(5)
        guard.send_due_keep_alives()


def warmings(api):
    return [each for each in api.exchanges if each.request["max_tokens"] == 0]


@pytest.mark.parametrize(
    ("changes", "sent"), [({}, 3), ({"/caching/keep_alive/max_usd": "0.0005"}, 2), ({"/caching/keep_alive": None}, 0)]
)
def test_keep_alives_are_bounded_in_count_and_cost(api, guarded, clock, changes, sent):
    guard, client = guarded(changes)
    with client.beta.messages.stream(**body(chat(1))) as stream:
        stream.until_done()
    idle(guard, clock, 3000)
    assert [bool(each.usage.tokens.read) for each in warmings(api)] == [True] * sent


def test_keep_alives_stop_on_resuming_on_closing_and_when_late(api, guarded, clock):
    guard, client = guarded()
    for turn in (1, 2, 3):
        client.messages.create(**body(chat(turn)))
        idle(guard, clock, 200)
    clock.advance(1000)
    idle(guard, clock, 600)
    client.messages.create(**body(chat(4)))
    guard.close()
    idle(guard, clock, 600)
    assert warmings(api) == []


def test_an_async_client_gets_keep_alives(api, guarded, clock):
    guard, _ = guarded()

    async def converse():
        async with api.async_client(middleware=[guard]) as client:
            await client.messages.create(**body(chat(1)))
            await asyncio.to_thread(idle, guard, clock, 300)
            while not warmings(api) or warmings(api)[0].usage is None:
                await asyncio.sleep(0.01)

    asyncio.run(asyncio.wait_for(converse(), 30))
    assert len(warmings(api)) == 1


def test_a_fan_out_waits_for_one_pre_warm(api, guarded):
    _, client = guarded({"/caching/prewarm": True, "/caching/keep_alive": None})
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda seed: client.messages.create(**body(chat(1, seed))), range(6)))
    assert warmings(api) == api.exchanges[:1]
    assert all(reply.usage.cache_read_input_tokens for reply in replies)


def test_the_tool_runner_and_its_thread(api, guarded):
    @anthropic.beta_tool
    def search() -> str:
        """Looks something up."""
        return "Found."

    api.queue(Reply([call("toolu_1")]), Reply([call("toolu_2")]), Reply([call("toolu_3")]))
    _, client = guarded({"/bounds/turns": 3, **NO_REDUCTION})
    runner = client.beta.messages.tool_runner(**body(chat(1)), tools=[search])
    with pytest.raises(RequestBlocked, match="turn 4"):
        runner.until_done()
    assert [each.body["thread"]["type"] for each in api.received] == ["create", "continue", "continue"]


def test_an_operator_message_goes_only_where_it_is_legal():
    assert with_operator_message([user("Hi")], "Be brief.")[-1] == {"role": "system", "content": "Be brief."}
    for history in ([], [user("Hi"), assistant("Hello")], [user("Hi"), assistant(call())]):
        with pytest.raises(RequestBlocked):
            with_operator_message(history, "Be brief.")


def test_the_mode_is_announced_refreshed_and_ended():
    mode, appended = OrchestrationMode("on", "off", refresh_turns=2), []
    for mode.enabled in (False, True, True, True, False, False, False):
        appended.append(mode.after_user_turn([user("Hi")])[-1]["content"])
    assert appended == ["Hi", "on", "Hi", "on", "off", "Hi", "Hi"]


def test_the_orchestration_example_never_misses(api, facts):
    converse = runpy.run_path(ROOT / "examples" / "orchestration-mode" / "loop.py")["converse"]
    messages = converse(api.client(), [(prose(60, n), n in (1, 2)) for n in range(4)])
    assert [message["role"] for message in messages].count("system") == 2
    assert set(audit(api.exchanges, facts).causes) == {"cold_start", "none"}


def test_the_loop_example_runs_at_the_planned_cost():
    recorded, planned, guarded = runpy.run_path(ROOT / "examples" / "guard-loop" / "loop.py")["main"]()
    assert guarded == pytest.approx(planned, rel=Decimal("0.005"))
    assert planned < recorded / 2


@pytest.mark.parametrize("changes", [{}, NO_REDUCTION | ZDR])
def test_a_thread_cannot_defeat_the_policy(api, guarded, changes):
    _, client = guarded(changes)
    with pytest.raises(RequestBlocked, match="thread=False"):
        client.beta.messages.tool_runner(**body(chat(1)), tools=[]).until_done()
    client.beta.messages.tool_runner(**body(chat(1)), tools=[], thread=False).until_done()
    assert len(api.received) == 1


def test_a_stream_helper_that_drops_summaries_is_refused(guarded):
    _, client = guarded()
    with pytest.raises(RequestBlocked, match="beta"), client.messages.stream(**body(chat(1))):
        pass
    with client.beta.messages.stream(**body(chat(1))) as stream:
        assert stream.get_final_message().stop_reason == "end_turn"


def test_the_callers_own_edits_keep_their_protections(api, guarded):
    _, client = guarded({"/editing/tool_results/exclude_tools": ["notes"]})
    own = [
        {"type": "clear_tool_uses_20250919", "exclude_tools": ["ledger"]},
        {"type": "compact_20260112", "instructions": "Keep the ids."},
    ]
    client.beta.messages.create(**body(chat(1)), context_management={"edits": own})
    clearing, summary = api.received[0].body["context_management"]["edits"]
    assert (clearing["exclude_tools"], summary["instructions"]) == (["ledger", "notes"], "Keep the ids.")
    assert summary["trigger"]["value"] == POLICY["compaction"]["trigger_tokens"]


def test_calls_that_share_worked_examples_are_not_one_conversation(api, guarded):
    _, client = guarded({"/bounds/turns": 2})
    for number in range(4):
        client.messages.create(**body([user("Great"), assistant("positive"), user(f"Review {number}")]))
    assert len(api.received) == 4


def test_an_orchestration_policy_holds_the_effort(guarded):
    _, client = guarded(ORCHESTRATED)
    low = body(chat(1), output_config={"effort": "low"})
    assert blocked(client, low) == [("request_against_policy", "/output_config/effort")]
    assert client.messages.create(**low | {"output_config": {"effort": "xhigh"}})
