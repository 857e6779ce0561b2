"""Steps are written out in the shapes of AI SDK 4 to 7."""

import json

import pytest

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.usage import Tokens
from ctxpolicy.readers import Log
from tests.log_lines import MODEL, NOON, asking, iso, issued, write_log

RAW = {"input_tokens": 2000, "output_tokens": 7, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 80}
DETAILS = {"noCacheTokens": 2000, "cacheReadTokens": 900, "cacheWriteTokens": 80}
INCLUSIVE = {"inputTokens": 2980, "outputTokens": 7, "inputTokenDetails": DETAILS}
EXCLUSIVE = {"inputTokens": 2000, "outputTokens": 7, "cachedInputTokens": 900}


def step(number=1, model=MODEL, **fields):
    response = {"id": issued(number), "timestamp": iso(number), "modelId": model}
    return {"content": [], "finishReason": "stop", "usage": INCLUSIVE, "request": {}, "response": response} | fields


@pytest.mark.parametrize(
    ("usage", "metadata"),
    [
        (INCLUSIVE, {}),
        (INCLUSIVE | {"raw": RAW}, {}),
        (EXCLUSIVE, {"anthropic": {"usage": RAW | {"output_tokens": 1}}}),
        (EXCLUSIVE, {"anthropic": {"cacheCreationInputTokens": 80}}),
        (EXCLUSIVE, {"bedrock": {"usage": {"cacheWriteInputTokens": 80}}}),
        (
            {"promptTokens": 2000, "completionTokens": 7},
            {"anthropic": {"cacheCreationInputTokens": 80, "cacheReadInputTokens": 900}},
        ),
    ],
)
def test_each_versions_usage_gives_the_apis_counts(tmp_path, usage, metadata):
    (call,) = Log(write_log(tmp_path, "steps", [step(usage=usage, providerMetadata=metadata)]))
    assert (call.usage.tokens, call.time, call.stop_reason) == (Tokens(2000, 900, 80, 0, 7), NOON + 1, "end_turn")
    assert call.request is None
    assert call.lacks(Unseen.PROMPT)


@pytest.mark.parametrize("encode", [dict, json.dumps])
def test_the_wire_body_is_the_request(tmp_path, encode):
    sent = step(request={"body": encode(asking("Why?"))}, providerMetadata={"anthropic": {}})
    (call,) = Log(write_log(tmp_path, "steps", [sent]))
    assert (call.request, call.coverage) == (asking("Why?"), None)


def test_another_providers_body_is_no_request(tmp_path):
    sent = step(model=f"anthropic/{MODEL}", request={"body": asking("Why?")}, providerMetadata={"openrouter": {}})
    (call,) = Log(write_log(tmp_path, "steps", [sent]))
    assert call.request is None


@pytest.mark.parametrize("wrap", [list, lambda steps: {"steps": steps}, lambda steps: steps[-1] | {"steps": steps}])
def test_an_array_or_a_result_gives_each_step_once(tmp_path, wrap):
    (tmp_path / "steps.json").write_text(json.dumps(wrap([step(1), step(2)]), indent=2))
    log = Log(tmp_path)
    assert [call.message_id for call in log] == [issued(1), issued(2)]
    assert log.notes() == []


def test_only_the_steps_of_one_tool_loop_share_a_conversation(tmp_path):
    steps = [step(1, callId="a", finishReason="tool-calls"), step(2, callId="b"), step(3, callId="a", stepNumber=1)]
    assert [call.conversation for call in Log(write_log(tmp_path, "steps", steps))] == ["a", None, "a"]


def test_what_is_not_read_is_reported(tmp_path):
    steps = [step(1), step(2, model="gpt-5"), step(3, usage={"inputTokens": "many"}), {"finishReason": "stop"}]
    log = Log(write_log(tmp_path, "steps", steps))
    assert len(list(log)) == 1
    assert ([problem.line for problem in log.problems], log.skipped) == ([3, 4], {"calls to other providers": 1})
