"""Sessions are written out, after pi's description of its file format."""

import json

import pytest

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.exchange import UNLISTED
from ctxpolicy.core.usage import Tokens
from ctxpolicy.readers import Log
from tests.log_lines import MODEL, NOON, iso, write_log

HEADER = {"type": "session", "version": 3, "id": "one", "timestamp": iso(0), "cwd": "/project"}


def entry(number, kind, parent=None, **fields):
    parent = number - 1 if parent is None else parent
    place = {"id": f"e{number}", "parentId": f"e{parent}" if parent else None, "timestamp": iso(10 * number)}
    return {"type": kind} | place | fields


def user(number, text="Why?", parent=None):
    return entry(number, "message", parent, message={"role": "user", "content": text})


def counts(read=0, written=0, **more):
    return {"input": 3, "output": 9, "cacheRead": read, "cacheWrite": written} | more


def reply(number, usage, **fields):
    message = {"role": "assistant", "content": [{"type": "text", "text": "So."}], "api": "anthropic-messages"}
    message |= {"provider": "anthropic", "model": MODEL, "usage": usage, "stopReason": "stop"}
    return entry(number, "message", message=message | {"timestamp": (NOON + 10 * number - 4) * 1000} | fields)


START = [HEADER, user(1), reply(2, counts(0, 5000))]


def read(tmp_path, *entries):
    log = Log(write_log(tmp_path, "session.jsonl", [*START, *entries]))
    return list(log), log


def test_a_reply_gives_its_counts_its_start_and_what_was_added(tmp_path):
    (first, second), _ = read(tmp_path, user(3, "x" * 40), reply(4, counts(5000, 70, cacheWrite1h=50)))
    assert (second.usage.tokens, second.time, second.added[0]) == (Tokens(3, 5000, 20, 50, 9), NOON + 36, 43)
    assert first.project == "project"
    assert (first.lacks(Unseen.LIFETIMES), second.lacks(Unseen.LIFETIMES)) == (True, False)


def test_a_branch_shares_only_what_its_parent_had_cached(tmp_path):
    calls, _ = read(tmp_path, user(3), reply(4, counts(5000, 9000)), user(5, parent=2), reply(6, counts(5000, 10)))
    assert calls[-1].shared_prefix_tokens == 5000


def test_a_forks_copies_count_once(tmp_path):
    shared = [*START[1:], entry(3, "compaction", summary="Short.", usage=counts())]
    write_log(tmp_path, "one.jsonl", [HEADER, *shared])
    write_log(tmp_path, "two.jsonl", [HEADER | {"id": "two"}, *shared, user(4), reply(5, counts(0, 2000))])
    calls = list(Log(tmp_path))
    assert [(call.endpoint, call.compacted) for call in calls] == [
        ("messages", False),
        (UNLISTED, False),
        ("messages", True),
    ]
    assert len({call.conversation for call in calls}) == 1


def test_broken_replies_and_other_providers(tmp_path):
    nothing = counts(input=0, output=0)
    calls, log = read(
        tmp_path,
        reply(3, nothing, stopReason="error", errorMessage='429 {"error":{"type":"rate_limit_error"}}'),
        reply(4, nothing, stopReason="aborted"),
        reply(5, counts(5000), stopReason="aborted"),
        reply(6, counts(), model="gpt-5", provider="openai"),
        reply(7, counts(input=-1)),
    )
    assert [(call.status, call.has_failed) for call in calls] == [(None, False), (429, True), (None, False)]
    assert (sum(log.skipped.values()), [problem.line for problem in log.problems]) == (2, [8])


def test_the_first_version_has_no_links(tmp_path):
    entries = [*START[1:], user(3), reply(4, counts(5000))]
    plain = [{key: each[key] for key in ("type", "timestamp", "message")} for each in entries]
    first, second = Log(write_log(tmp_path, "old.jsonl", [HEADER, *plain]))
    assert (second.conversation, second.shared_prefix_tokens) == (first.conversation, 5000)


@pytest.mark.parametrize(
    ("event", "fields", "code"),
    [
        (entry(3, "thinking_level_change", thinkingLevel="high"), {}, "cache_params_changed"),
        (entry(3, "model_change", modelId="claude-opus-4-6"), {"model": "claude-opus-4-6"}, "cache_model_changed"),
        (user(3), {"timestamp": (NOON + 900) * 1000}, "cache_ttl_expired"),
        (user(3), {}, "cache_prefix_changed"),
    ],
)
def test_a_miss_is_put_down_to_what_came_before_it(tmp_path, cli, event, fields, code):
    path = write_log(tmp_path, "session.jsonl", [*START, event, reply(4, counts(0, 5100), **fields)])
    findings = json.loads(cli("audit", path, "--format", "json").out)["findings"]
    assert [found["code"] for found in findings] == [code]
    assert "Guard" not in findings[0]["remedy"]
    assert "Claude Code" not in cli("plan", path).out
