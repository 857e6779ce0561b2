"""Logs with Claude Code's prompts must tell the story that its transcripts tell from usage."""

import json
from decimal import Decimal

import pytest

from ctxpolicy.core.causes import Cause
from ctxpolicy.readers import Log
from tests.log_lines import MODEL, iso, issued, write_log
from tests.readers.client_logs import SESSION, audited, raw_folder

OWN = ["claude-code-20250219"]
RULES = "Keep the shed tidy. " * 600


def line(second, conversation, messages, read, written, betas=OWN, **fields):
    request = {"model": MODEL, "max_tokens": 4000, "cache_control": {"type": "ephemeral"}, "system": RULES}
    usage = {"input_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    return {
        "time": iso(second),
        "conversation": conversation,
        "betas": betas,
        "request": request | {"messages": messages} | fields,
        "response": {"id": issued(second), "model": MODEL, "usage": usage | {"output_tokens": 1}},
    }


def said(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


def reads(count):
    messages = said("Read it.")
    for number in range(count):
        call = {"type": "tool_use", "id": f"t{number}", "name": "Read", "input": {"file_path": "a"}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": "word " * 500}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return messages


def lost(result):
    return {cause: loss.lost_tokens for cause, loss in result.causes.items() if loss.lost_tokens}


def test_a_proxys_record_names_claude_code_and_its_subagents(tmp_path):
    lines = [
        line(0, "s", said("A"), 0, 3000),
        line(9, "s/a1", said("B"), 0, 3000),
        line(19, "x/y", said("C"), 0, 3000, []),
    ]
    found = [(each.client, each.by_subagent) for each in Log(write_log(tmp_path, "trace.jsonl", lines))]
    assert found == [("claude-code", False), ("claude-code", True), (None, False)]


@pytest.mark.parametrize(("betas", "is_charged"), [(OWN, False), ([], True)])
def test_only_an_application_is_charged_for_a_shared_start_without_a_marker(tmp_path, betas, is_charged):
    lines = [line(0, "s", said("Tidy."), 0, 3000, betas), line(9, "s/a1", said("Find the rake."), 0, 3000, betas)]
    for each, role in zip(lines, ("You lead.", "You search."), strict=True):
        each["request"] |= {"tools": [{"name": "look", "description": RULES, "input_schema": {"type": "object"}}]}
        each["request"] |= {"system": role}
    assert bool(lost(audited(write_log(tmp_path, "trace.jsonl", lines)))) == is_charged


def test_a_changed_setting_loses_exactly_what_usage_showed_to_be_cached(tmp_path):
    thinking = {"type": "enabled", "budget_tokens": 2000}
    longer = said("Tidy. " * 900, "Done.", "Now the loft. " * 900)
    lines = [line(0, "s", longer[:1], 0, 9000), line(9, "s", longer, 0, 10_000, thinking=thinking)]
    result = audited(write_log(tmp_path, "trace.jsonl", lines))
    assert lost(result) == {Cause.PARAMS_CHANGED: 9000}
    assert result.causes[Cause.PARAMS_CHANGED].usd == 9000 * (Decimal("3.75") - Decimal("0.3")) / 10**6


def test_a_fork_does_not_make_its_parents_calls_again(tmp_path):
    lines = [line(count, "s", reads(count), 0, 3000 + 600 * count) for count in range(4)]
    lines.append(line(9, "fork", reads(4), 4800, 600))
    assert [repeat.times for repeat in audited(write_log(tmp_path, "trace.jsonl", lines)).repeats] == [4]


@pytest.mark.parametrize(("changed_from", "causes"), [(50, set()), (30, {Cause.SYSTEM_CHANGED})])
def test_a_system_prompt_rebuilt_at_a_compaction_is_no_miss(tmp_path, changed_from, causes):
    calls = [call._replace(read=0, written=24_000) if call.second == changed_from == 30 else call for call in SESSION]
    index = raw_folder(tmp_path / "raw", calls)
    for call in calls:
        request = call.request | {"system": RULES + ("New." if call.second >= changed_from else "Old.")}
        (tmp_path / "raw" / f"{call.second}.request.json").write_text(json.dumps(request))
    assert lost(audited(index)).keys() == causes
