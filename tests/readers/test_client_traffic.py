"""What Claude Code sends as a matter of course is no finding. The beta names are those of version 2.1.358."""

import json

import pytest

from tests.log_lines import asking, line, write_log

USUAL = ["claude-code-20250219", "oauth-2025-04-20", "prompt-caching-scope-2026-01-05"]


def findings(cli, tmp_path, command, record):
    return cli(command, write_log(tmp_path, "log.jsonl", [record]), "--format", "json").out


@pytest.mark.parametrize(("limit", "is_cut"), [(1, False), (2, True)])
def test_a_one_token_probe_is_no_truncation(cli, tmp_path, limit, is_cut):
    response = {"stop_reason": "max_tokens", "usage": {"input_tokens": 8, "output_tokens": limit}}
    record = line(1) | {"request": asking("quota") | {"max_tokens": limit}, "response": response}
    assert ("reply_truncated" in findings(cli, tmp_path, "audit", record)) is is_cut


@pytest.mark.parametrize(("betas", "is_missing"), [(USUAL, True), ([*USUAL, "per-turn-control-2026-07-01"], False)])
def test_claude_codes_beta_admits_per_message_effort(cli, tmp_path, betas, is_missing):
    request = asking("Why?") | {"model": "claude-opus-5"}
    request["messages"] = [*request["messages"], {"role": "system", "content": [], "output_config": {"effort": "low"}}]
    found = findings(cli, tmp_path, "lint", {"request": request, "betas": betas})
    assert ("beta_missing" in found, "beta_unknown" in found) == (is_missing, False)


@pytest.mark.parametrize(("betas", "status"), [([], 1), (USUAL, 0)])
def test_a_field_that_an_unmodelled_beta_may_admit_is_no_error(cli, tmp_path, betas, status):
    request = asking("Why?") | {"cache_control": {"type": "ephemeral", "name": "shared"}}
    path = write_log(tmp_path, "log.jsonl", [json.dumps({"request": request, "betas": betas})])
    assert cli("lint", path).status == status
