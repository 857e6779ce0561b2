import runpy
from contextlib import nullcontext
from copy import deepcopy
from decimal import Decimal

import anthropic
import pytest

from ctxpolicy import Guard, OrchestrationMode, PolicyRefused, RequestBlocked, with_operator_message
from ctxpolicy.analysis.audit import audit
from ctxpolicy.core.packet import ROOT
from ctxpolicy.request.markers import resolve_markers
from tests.live.support import edits_of
from tests.policy.test_validator import POLICY
from tests.standin import DUMMY_KEY, Reply
from tests.traffic import MARK, assistant, body, call, chat, prose, text, user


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


def test_a_stream_helper_that_drops_summaries_gets_no_compaction(api, guarded, caplog):
    _, client = guarded()
    for messages in (client.messages, client.beta.messages):
        with messages.stream(**body(chat(1))) as stream:
            stream.until_done()
    assert [[edit["type"][:7] for edit in edits_of(each)] for each in api.received] == [
        ["clear_t"],
        ["clear_t", "compact"],
    ]
    assert "compact-2026-01-12" in api.exchanges[0].betas
    assert "edit_not_added at /compaction" in caplog.text


def test_the_callers_own_edits_keep_all_that_they_kept(api, guarded):
    _, client = guarded({"/editing/tool_results/exclude_tools": ["notes"], "/editing/tool_results/clear_inputs": True})
    clearing = {
        "type": "clear_tool_uses_20250919",
        "exclude_tools": ["ledger"],
        "keep": {"type": "tool_uses", "value": 50},
        "clear_tool_inputs": ["scratch"],
    }
    summary = {"type": "compact_20260112", "instructions": "Keep the ids."}
    client.beta.messages.create(**body(chat(1)), context_management={"edits": [clearing, summary]})
    assert edits_of(api.received[0]) == [
        clearing
        | {
            "exclude_tools": ["ledger", "notes"],
            "trigger": {"type": "input_tokens", "value": 100_000},
            "clear_at_least": {"type": "input_tokens", "value": 20_000},
        },
        summary | {"trigger": {"type": "input_tokens", "value": 300_000}},
    ]


@pytest.mark.parametrize(("thinking", "is_added"), [(..., False), ({"type": "adaptive"}, True)])
def test_thinking_is_cleared_only_where_it_is_on(api, guarded, thinking, is_added):
    model = {"/target/model": "claude-opus-4-8", "/preflight/model": "claude-opus-4-8"}
    _, client = guarded(model | {"/editing/thinking_turns_kept": 2})
    client.messages.create(**body(chat(1), "claude-opus-4-8", thinking=thinking))
    first = edits_of(api.received[0])[0]
    assert (first == {"type": "clear_thinking_20251015", "keep": {"type": "thinking_turns", "value": 2}}) == is_added


def test_no_edit_goes_on_a_call_for_a_summary_or_after_one(api, guarded):
    _, client = guarded()
    signed = {"type": "compaction", "content": "So far.", "signature": "abc"}
    api.queue(Reply([signed], "compaction"))
    betas = ["compact-2026-09-04"]
    client.beta.messages.create(**body(chat(2)), compaction={"type": "summarize"}, betas=betas)
    client.beta.messages.create(**body([assistant(signed), user("Go on.")]), betas=betas)
    assert [[edit["type"] for edit in edits_of(each)] for each in api.received] == [[], ["clear_tool_uses_20250919"]]
    assert api.exchanges[1].betas == ("compact-2026-09-04", "context-management-2025-06-27")


def test_changes_that_would_draw_a_400_are_left_out(api, guarded, caplog):
    """Bedrock has no automatic caching and no diagnostics, and the policy was written for the Claude API."""
    guard, _ = guarded()
    client = anthropic.AnthropicBedrock(api_key=DUMMY_KEY, aws_region="us-east-1", base_url=api.url, middleware=[guard])
    client.messages.create(**body(chat(1), "global.anthropic.claude-sonnet-5-5", cache_control=...))
    assert api.received[0].body.keys() == {"anthropic_version", "max_tokens", "system", "messages"}
    assert "edit_not_added" in caplog.text


@pytest.mark.parametrize(("stated", "is_sent"), [((), True), (("--max-turns", "9"), False)])
def test_a_fault_of_its_own_stops_a_call_only_under_a_requirement(api, drafted, monkeypatch, stated, is_sent):
    client = api.client(middleware=[Guard(drafted(*stated))])
    monkeypatch.setattr("ctxpolicy.live.engine.Steering.choose", lambda *_, **__: 1 / 0)
    with nullcontext() if is_sent else pytest.raises(ZeroDivisionError):
        client.messages.create(**body(chat(1)))
    assert len(api.received) == is_sent
