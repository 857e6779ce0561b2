"""A `redacted_thinking` block is thinking to the rules, the counter and the comparison of histories.

The expectations are those of the official page on thinking: the block is opaque, and goes back unchanged and in place.
"""

import pytest

import ctxpolicy
from tests.traffic import MARK, assistant, at, body, call, result, text, tool, user, write_trace

REDACTED = {"type": "redacted_thinking", "data": "QUJD" * 300}
THOUGHT = {"type": "thinking", "thinking": "", "signature": "REVG" * 300}
OPENING = user("Find the invoice.")


def loop(*thinking):
    messages = [OPENING, assistant(*thinking, call()), user(result())]
    return body(messages, "claude-opus-4-6", tools=[tool()], thinking={"type": "adaptive"})


def errors(request):
    return [(found.code, found.path) for found in ctxpolicy.lint(request) if found.severity == "error"]


def test_lint_takes_it_without_text_or_signature():
    assert errors(loop(REDACTED)) == []


def test_lint_refuses_it_with_a_marker_without_data_or_from_the_user():
    marked = errors(loop(REDACTED | {"cache_control": MARK}))
    assert ("cache_marker_not_allowed", "/messages/1/content/0/cache_control") in marked
    ((_, path),) = errors(loop({"type": "redacted_thinking"}))
    assert path.startswith("/messages/1/content/0")
    assert errors(body([user(REDACTED, text("Hi"))])) == [("block_wrong_role", "/messages/0/content/0")]


def test_count_sizes_it_as_it_does_sealed_thinking():
    none, redacted, thought, longer = (
        ctxpolicy.count(loop(*blocks)).tokens
        for blocks in ([], [REDACTED], [THOUGHT], [REDACTED | {"data": REDACTED["data"] * 4}])
    )
    assert none < redacted == thought < longer


def test_count_leaves_out_a_finished_turns_where_the_model_drops_thinking():
    def tokens(*thinking):
        messages = [OPENING, assistant(*thinking, text("Found.")), user("Thanks.")]
        settings = {"type": "enabled", "budget_tokens": 1024}
        return ctxpolicy.count(body(messages, "claude-haiku-4-5", thinking=settings)).tokens

    assert tokens(REDACTED) == tokens()


@pytest.mark.parametrize(
    ("returned", "is_reported"),
    [
        ([THOUGHT, REDACTED], False),
        ([THOUGHT], True),
        ([REDACTED, THOUGHT], True),
        ([THOUGHT, REDACTED | {"data": "WFla"}], True),
    ],
    ids=["whole", "filtered by type", "reordered", "edited"],
)
def test_audit_reports_one_that_does_not_come_back_as_it_was(tmp_path, returned, is_reported):
    reply = {
        "id": "msg_1",
        "role": "assistant",
        "content": [THOUGHT, REDACTED, call()],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 2000, "output_tokens": 300},
    }
    first = at(0, loop() | {"messages": [OPENING]}, response=reply, status=200)
    found = ctxpolicy.audit(write_trace(tmp_path / "log.jsonl", [first, at(5, loop(*returned))])).findings
    assert any("thinking" in each.code for each in found) is is_reported
