"""Spans written from each dialect's attribute names. Every call has 2 uncached, 100 read, 20 written and 7 output."""

import json
from pathlib import Path
from typing import Any

import pytest

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.usage import Tokens
from ctxpolicy.readers.log import Log

MODEL = "claude-sonnet-4-5"
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
GENAI = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": MODEL,
    "gen_ai.usage.input_tokens": 122,
    "gen_ai.usage.output_tokens": 7,
    "gen_ai.usage.cache_read.input_tokens": 100,
    "gen_ai.usage.cache_write.input_tokens": 20,
}
PARTS = GENAI | {
    "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
    "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}],
}
NUMBERED = GENAI | {f"gen_ai.prompt.{n}.{key}": text for n, each in enumerate(CHAT) for key, text in each.items()}
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.model_name": MODEL,
    "input.value": {"system": "Be brief.", "messages": CHAT[1:]},
    "llm.token_count.prompt": 122,
    "llm.token_count.completion": 7,
    "llm.token_count.prompt_details.cache_read": 100,
    "llm.token_count.prompt_details.cache_write": 20,
}
VERCEL = {
    "ai.operationId": "ai.streamText.doStream",
    "ai.model.id": MODEL,
    "ai.prompt.messages": CHAT,
    "ai.usage.inputTokens": 122,
    "ai.usage.outputTokens": 7,
    "ai.usage.inputTokenDetails.cacheReadTokens": 100,
    "ai.usage.inputTokenDetails.cacheWriteTokens": 20,
}
LANGFUSE = {
    "langfuse.observation.type": "generation",
    "langfuse.observation.model.name": MODEL,
    "langfuse.observation.input": CHAT,
    "langfuse.observation.usage_details": {
        "input": 2,
        "output": 7,
        "input_cache_read": 100,
        "input_cache_creation": 20,
    },
}


def line(number: int, attributes: dict[str, Any], scope: str = "sdk", **more: object) -> str:
    def typed(value: object) -> dict[str, str]:
        if isinstance(value, int):
            return {"intValue": str(value)}
        return {"stringValue": value if isinstance(value, str) else json.dumps(value)}

    span = {
        "traceId": "ab",
        "spanId": str(number),
        "startTimeUnixNano": "1790000000000000000",
        "endTimeUnixNano": "1790000001000000000",
        "attributes": [{"key": key, "value": typed(value)} for key, value in attributes.items()],
    }
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"scope": {"name": scope}, "spans": [span | more]}]}]})


def log_of(folder: Path, *lines: str) -> Log:
    (folder / "spans.jsonl").write_text("\n".join(lines))
    return Log(folder / "spans.jsonl")


@pytest.mark.parametrize("attributes", [PARTS, NUMBERED, OPENINFERENCE, VERCEL, LANGFUSE])
def test_a_dialect_is_read_and_its_twin_counted_once(tmp_path: Path, attributes: dict[str, Any]) -> None:
    for lines in ([line(1, attributes)], [line(2, GENAI), line(1, attributes, "framework", traceId="cd")]):
        (call,) = log_of(tmp_path, *lines)
        assert call.usage is not None
        assert call.usage.tokens == Tokens(2, 100, 20, 0, 7)
        assert call.params["system"] == [{"type": "text", "text": "Be brief."}]
        assert call.lacks(Unseen.BODY)


def test_console_output_is_read(tmp_path: Path) -> None:
    span = {"context": {"trace_id": "0x1", "span_id": "0x2"}, "start_time": "2026-01-01T00:00:00Z", "attributes": GENAI}
    (call,) = log_of(tmp_path, json.dumps(span, indent=4))
    assert call.time == 1767225600
    assert call.lacks(Unseen.PROMPT)


def test_like_calls_at_one_moment_stay_apart(tmp_path: Path) -> None:
    assert len(list(log_of(tmp_path, line(1, GENAI), line(2, GENAI)))) == 2
    one, other = GENAI | {"gen_ai.response.id": "msg_1"}, GENAI | {"gen_ai.response.id": "msg_2"}
    assert len(list(log_of(tmp_path, line(1, one), line(2, other, "framework")))) == 2


def test_a_parent_that_adds_up_its_calls_is_not_a_third(tmp_path: Path) -> None:
    total = GENAI | {"gen_ai.usage.input_tokens": 244, "gen_ai.usage.output_tokens": 14}
    lines = line(1, GENAI, parentSpanId="3"), line(2, GENAI, parentSpanId="3"), line(3, total, "framework")
    assert [call.line for call in log_of(tmp_path, *lines)] == [1, 2]


@pytest.mark.parametrize("cut", [{"gen_ai.system_instructions": '[{"type": "te'}, {"anthropic.content.truncated": 1}])
def test_a_shortened_prompt_is_unknown(tmp_path: Path, cut: dict[str, Any]) -> None:
    (call,) = log_of(tmp_path, line(1, PARTS | cut))
    assert call.request is None
    assert call.lacks(Unseen.PROMPT)


def test_failures_platforms_and_what_is_skipped(tmp_path: Path) -> None:
    failed = {"gen_ai.operation.name": "chat", "gen_ai.request.model": MODEL, "gen_ai.system": "aws.bedrock"}
    log = log_of(
        tmp_path,
        '{"resourceLogs": []}',
        line(1, failed, status={"code": 2, "message": "Error code: 429 - slow down"}),
        line(2, GENAI | {"gen_ai.request.model": "gpt-5"}),
    )
    assert [(call.status, call.provider) for call in log] == [(429, "bedrock")]
    assert log.skipped == {"batches of OpenTelemetry log records": 1, "calls to other providers": 1}


def test_a_span_is_labelled_by_its_service_agent_and_user(tmp_path: Path) -> None:
    attributes = GENAI | {"user.id": "u7", "gen_ai.agent.name": "triage"}
    span = {
        "context": {"trace_id": "0x1", "span_id": "0x2"},
        "resource": {"attributes": {"service.name": "shop"}},
        "attributes": attributes,
    }
    (call,) = log_of(tmp_path, json.dumps(span))
    assert (call.project, call.agent, call.user) == ("shop", "triage", "u7")
