"""Converse's own validation, and the findings that are warnings because sources disagree."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctxpolicy
from ctxpolicy import rules
from ctxpolicy.rules import converse
from ctxpolicy.rules.repair import repair
from tests.rules.cases import HELLO, after_call, said, sent
from tests.rules.cases_rejections import CODE_CALL, FILTERING, MARKED
from tests.strategies import damaged
from tests.traffic import DAY, MARK, assistant, call, result, text, tool, user

TEXT, POINT, HOUR = (
    {"text": "Hi"},
    {"cachePoint": {"type": "default"}},
    {"cachePoint": {"type": "default", "ttl": "1h"}},
)
REASONING = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "c2ln"}}}
MISPLACED, INVALID = "cache_point_misplaced", "converse_invalid"


def body(*turns, **fields):
    messages = [{"role": ("user", "assistant")[at % 2], "content": turn} for at, turn in enumerate(turns)]
    return {
        "modelId": "us.anthropic.claude-sonnet-4-6",
        "messages": messages,
        "inferenceConfig": {"maxTokens": 9},
    } | fields


def config(**fields):
    return {
        "toolConfig": {"tools": [{"toolSpec": {"name": "a", "inputSchema": {"json": {"type": "object"}}} | fields}]}
    }


def use(name="t1"):
    return {"toolUse": {"toolUseId": name, "name": "a", "input": {}}}


def answer(*parts, name="t1"):
    return {"toolResult": {"toolUseId": name, "content": list(parts)}}


def called(*parts, name="t1"):
    return body([TEXT], [use(name)], [answer(*parts, name=name)], **config())


def file(name="notes"):
    return {"document": {"name": name, "format": "txt", "source": {"bytes": "SGk="}}}


BOTH = body([TEXT], [use(), use("t2")], [answer(TEXT), answer(TEXT, name="t2")], **config())
SPLIT = BOTH | {"messages": [*BOTH["messages"][:2], user(answer(TEXT)), user(answer(TEXT, name="t2"))]}
CONVERSE_CASES = [
    (MISPLACED, "error", body([POINT, TEXT]), body([TEXT, POINT])),
    (MISPLACED, "error", body([TEXT], system=[POINT]), body([TEXT], system=[TEXT, POINT])),
    (MISPLACED, "error", body([TEXT, HOUR, HOUR]), body([TEXT, HOUR, TEXT, HOUR])),
    (MISPLACED, "warning", body([TEXT, POINT, POINT]), body([TEXT, POINT])),
    (MISPLACED, "error", body([TEXT, file(), POINT]), body([file(), TEXT, POINT])),
    (MISPLACED, "warning", called(TEXT, POINT), called(TEXT)),
    (
        *("cache_marker_not_allowed", "error"),
        *(body([TEXT], reply, [TEXT]) for reply in ([TEXT, REASONING, POINT], [REASONING, TEXT, POINT])),
    ),
    (INVALID, "error", body([TEXT, {"cachePoint": {"type": "ephemeral"}}]), body([TEXT, POINT])),
    (INVALID, "error", body([TEXT], [use()], [answer(TEXT)]), called(TEXT)),
    (INVALID, "error", body([TEXT], toolConfig={"tools": []}), body([TEXT])),
    (INVALID, "error", *(body([TEXT], **config(description=words)) for words in ("", "Adds."))),
    ("tool_name_invalid", "error", *(body([TEXT], **config(name="a" * length)) for length in (65, 64))),
    (INVALID, "error", *(called(TEXT, name="t" * length) for length in (65, 64))),
    (INVALID, "error", called({"json": [1]}), called({"json": {"rows": [1]}})),
    (INVALID, "error", SPLIT, BOTH),
    ("content_empty", "error", body([{"text": " "}]), body([TEXT])),
    ("content_empty", "warning", *(body([TEXT], [{"text": words}, TEXT], [TEXT]) for words in ("\n", "So."))),
    (INVALID, "error", *(body([TEXT, file(name)]) for name in ("notes.txt", "notes (v2) [a-b]"))),
    (INVALID, "error", *(body([TEXT, file(name)]) for name in ("my  notes", "my notes"))),
    (INVALID, "error", *(body([TEXT, file()], [TEXT], [TEXT, file(name)]) for name in ("notes", "more"))),
    (INVALID, "error", body([file()]), body([file(), TEXT])),
    (INVALID, "error", body([TEXT], [TEXT, file()], [TEXT]), body([TEXT, file()], [TEXT], [TEXT])),
    (INVALID, "error", *(body([TEXT, *(file(f"n{n}") for n in range(count))]) for count in (6, 5))),
    ("value_out_of_range", "error", *(body([TEXT], inferenceConfig={"maxTokens": count}) for count in (0, 1))),
]


def severities(findings):
    return {(found.code, found.severity) for found in findings}


@pytest.mark.parametrize(("code", "severity", "fails", "passes"), CONVERSE_CASES)
def test_converse_refuses_one_body_and_takes_its_twin(code, severity, fails, passes):
    drawn = ctxpolicy.lint(fails, day=DAY)
    assert code in {found.code for found in drawn}
    assert {found.severity for found in drawn} == {severity}
    assert ctxpolicy.lint(passes, day=DAY) == []


@given(st.data())
def test_no_damage_crashes_the_rules_of_converse(data):
    broken = data.draw(damaged(data.draw(st.sampled_from(CONVERSE_CASES))[2]))
    assert all(found.path.startswith("/") for found in converse.check(broken))


def test_a_marker_on_the_last_inner_block_is_only_a_warning(facts):
    exchange = after_call(result(content=[text("First."), MARKED]))
    assert severities(rules.check(exchange, facts)) == {("cache_marker_nested", "warning")}


def test_a_nested_marker_is_moved_and_not_lost(facts):
    mended = repair(after_call(result(content=[MARKED, text("More.")])), facts, unsafe=True)
    moved = result(content=[text("Done."), text("More.")], cache_control=MARK)
    assert mended.exchange.request["messages"][-1] == user(moved)


def test_code_that_may_not_have_started_is_only_a_warning(facts):
    exchange = said(HELLO, assistant(CODE_CALL, call()), user(result()), tools=[FILTERING, tool()])
    assert severities(rules.check(exchange, facts)) == {("field_missing", "warning")}


@pytest.mark.parametrize(
    ("model", "severity"), [("claude-opus-4-6-v1", "warning"), ("claude-opus-4-5-20251101-v1:0", "error")]
)
def test_automatic_caching_on_bedrock_is_an_error_only_where_it_was_seen_refused(model, severity, facts):
    exchange = sent(model=f"us.anthropic.{model}", provider="bedrock", cache_control=MARK)
    assert ("platform_lacks_feature", severity) in severities(rules.check(exchange, facts))


def test_an_empty_reply_in_mid_history_is_only_a_warning(facts):
    exchange = said(HELLO, {"role": "assistant", "content": []}, HELLO)
    assert severities(rules.check(exchange, facts)) == {("content_empty", "warning")}
