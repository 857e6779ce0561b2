"""The guard beside the SDK's tool runner, threads and middleware."""

import anthropic
import pytest
from anthropic.lib.middleware import BetaAutoResumeMiddleware, BetaRefusalFallbackMiddleware

from ctxpolicy import Guard, RequestBlocked
from ctxpolicy.readers import Log
from tests.live.support import NO_REDUCTION, edits_of, idle, warmings
from tests.standin import Reply
from tests.traffic import body, call, chat, text

AT_THE_END = NO_REDUCTION | {"/caching/breakpoints/1/at": "last_block"}
either_order = pytest.mark.parametrize("order", [1, -1], ids=["guard last", "guard first"])
plain_and_streamed = pytest.mark.parametrize("is_streamed", [False, True], ids=["plain", "streamed"])


@anthropic.beta_tool
def search() -> str:
    """Looks something up."""
    return "Found."


def threads_refuse_reduction(script):
    """As the API does: an edit or a call for a summary on a thread draws a 400 that the runner recovers from."""
    replies = iter(script)

    def respond(received):
        used = [name for name in ("context_management", "compaction") if received.body.get(name)]
        if received.body.get("thread") and used:
            return Reply.error(400, details={"error_code": "thread_unsupported_request", "unsupported": used})
        return next(replies)

    return respond


def paused(runner):
    searching = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    return [Reply([searching], "pause_turn"), Reply("Done.")], lambda: runner().until_done()


def with_own_edits(runner):
    own = {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}
    return [Reply([call()]), Reply("Done.")], lambda: runner(
        **own, betas=["context-management-2025-06-27"]
    ).until_done()


def compacted(runner):
    def run():
        running = runner(betas=["compact-2026-09-04"])
        next(running)
        running.compact_before_next_turn()
        return list(running)[-1]

    summary = {"type": "compaction", "content": "So far.", "signature": "abc"}
    return [Reply([call()]), Reply([summary], "compaction"), Reply("Done.")], run


@pytest.mark.parametrize("scenario", [paused, with_own_edits, compacted])
def test_the_tool_runner_runs_as_it_does_without_the_guard(api, drafted, scenario):
    api.enforce_rules = False

    def sent_through(middleware):
        client, before = api.client(middleware=middleware), len(api.received)
        script, run = scenario(lambda **more: client.beta.messages.tool_runner(**body(chat(1)), tools=[search], **more))
        api.respond = threads_refuse_reduction(script)
        assert run().content[0].text == "Done."
        # Only the ids of earlier replies differ between runs.
        return [
            (each.body | {"thread": bool(each.body.get("thread"))}, each.exchange.betas)
            for each in api.received[before:]
        ]

    assert sent_through([Guard(drafted())]) == sent_through([])


def test_a_threads_turns_are_bounded(api, guarded):
    api.queue(Reply([call("toolu_1")]), Reply([call("toolu_2")]), Reply([call("toolu_3")]))
    _, client = guarded({"/bounds/turns": 3, **NO_REDUCTION})
    with pytest.raises(RequestBlocked, match="turn 4"):
        client.beta.messages.tool_runner(**body(chat(1)), tools=[search]).until_done()
    assert [each.body["thread"]["type"] for each in api.received] == ["create", "continue", "continue"]


def test_a_thread_goes_without_the_policys_edits_and_keeps_its_settings(api, guarded, caplog):
    first_block = {"at": "message_block", "index": 0, "ttl": "1h"}
    _, client = guarded({"/caching/breakpoints/0": first_block})
    api.queue(Reply([call()]))
    client.beta.messages.tool_runner(**body(chat(1)), tools=[search]).until_done()
    created, continued = ((each.body["cache_control"], edits_of(each), each.exchange.betas) for each in api.received)
    assert created == continued == ({"type": "ephemeral"}, [], ("message-threads-2026-08-12",))
    assert "thread=False" in caplog.text


def answer(client, is_streamed, messages=None):
    request = body(messages or chat(2), cache_control=...)
    if not is_streamed:
        return client.beta.messages.create(**request)
    with client.beta.messages.stream(**request) as stream:
        return stream.get_final_message()


def stopped_early(words, token):
    details = {"type": "max_tokens", "resumption": {"type": "available", "token": token}}
    return Reply(words, "max_tokens", fields={"stop_details": details})


@either_order
@plain_and_streamed
def test_a_resumed_turn_repeats_the_first_request_exactly(api, guarded, order, is_streamed):
    api.enforce_rules = False
    guard, _ = guarded(AT_THE_END | {"/bounds/concurrency": 1})
    api.queue(stopped_early("One, ", "resume-1"), stopped_early("two, ", "resume-2"), Reply("three."))
    client = api.client(middleware=[BetaAutoResumeMiddleware(max_resumes=2), guard][::order])
    assert "".join(block.text for block in answer(client, is_streamed).content) == "One, two, three."
    first, _, last = (each.body for each in api.received)
    assert "cache_control" in first["messages"][-1]["content"][-1]
    assert last == first | {
        "messages": [*first["messages"], {"role": "assistant", "content": [text("One, "), text("two, ")]}],
        "resumption": {"type": "enabled", "token": "resume-2"},
    }


def test_a_turn_resumed_by_another_process_has_the_same_markers(api, guarded):
    api.enforce_rules = False
    request = body(chat(2), cache_control=..., betas=["resumption-2026-10-08"])
    guarded(AT_THE_END)[1].beta.messages.create(**request, resumption={"type": "enabled"})
    request["messages"] = [*chat(2), partial := {"role": "assistant", "content": [text("One, ")]}]
    guarded(AT_THE_END)[1].beta.messages.create(**request, resumption={"type": "enabled", "token": "resume-1"})
    assert api.received[1].body["messages"] == [*api.received[0].body["messages"], partial]


@either_order
@plain_and_streamed
def test_the_retry_after_a_refusal_keeps_what_its_credit_needs(api, guarded, trace, order, is_streamed):
    api.enforce_rules = False
    guard, _ = guarded(AT_THE_END | {"/bounds/concurrency": 1}, record=trace)
    details = {"type": "refusal", "fallback_credit_token": "credit-1", "fallback_has_prefill_claim": True}
    api.queue(Reply("Well,", "refusal", fields={"stop_details": details}), Reply("Here."))
    client = api.client(middleware=[BetaRefusalFallbackMiddleware([{"model": "claude-opus-4-8"}]), guard][::order])
    assert answer(client, is_streamed).content[-1].text == "Here."
    refused, retry = (each.body for each in api.received)
    partial = [{"role": "assistant", "content": [text("Well,")]}] if is_streamed else []
    assert "cache_control" in refused["messages"][-1]["content"][-1]
    assert retry == refused | {
        "model": "claude-opus-4-8",
        "messages": refused["messages"] + partial,
        "fallback_credit_token": {"token": "credit-1", "mode": "best_effort"},
    }
    last = list(Log(trace))[-1]
    assert (last.usage.calls[-1].model or last.model) == "claude-opus-4-8"


@either_order
def test_a_keep_alive_is_not_resumed(api, guarded, clock, order):
    guard, _ = guarded(NO_REDUCTION)
    api.respond = lambda received: Reply() if received.body["max_tokens"] else stopped_early([], "resume-1")
    answer(api.client(middleware=[BetaAutoResumeMiddleware(max_resumes=2), guard][::order]), False, chat(1))
    idle(guard, clock, 300)
    assert ["resumption" in each.request for each in warmings(api)] == [False]
