"""Faults on which the sources disagree draw a warning."""

import pytest

from ctxpolicy import rules
from ctxpolicy.wire.api_errors import recognise_error
from tests.rules.cases import HELLO, THOUGHT, said, sent
from tests.rules.cases_reports import FALLBACK, LONG_NAME
from tests.traffic import assistant

COUNT = {"provider": "vertex", "endpoint": "count_tokens", "max_tokens": ...}
ON_THE_WIRE = {"provider": "bedrock", "model": ...}


@pytest.mark.parametrize(
    ("code", "doubtful", "sound"),
    [
        ("count_unsupported", sent(**COUNT, betas=["effort-2025-11-24"]), sent(**COUNT, betas=[])),
        ("field_missing", sent(**ON_THE_WIRE), sent(**ON_THE_WIRE, anthropic_version="bedrock-2023-05-31")),
        ("field_missing", sent(**ON_THE_WIRE), sent(provider="bedrock")),
        ("tool_name_invalid", sent(**LONG_NAME, day="2025-07-15"), sent(**LONG_NAME)),
        (
            "declined_block_replayed",
            said(HELLO, assistant(THOUGHT, FALLBACK, "So."), HELLO),
            said(HELLO, assistant(FALLBACK, THOUGHT, "So."), HELLO),
        ),
    ],
)
def test_a_doubtful_request_draws_a_warning(code, doubtful, sound, facts):
    assert [found.severity for found in rules.check(doubtful, facts) if found.code == code] == ["warning"]
    assert code not in [found.code for found in rules.check(sound, facts)]


def test_aws_counts_list_members_from_one():
    place = "messages.2.member.content.1.member.reasoningContent.reasoningText.text"
    found = recognise_error(f"Value at '{place}' failed to satisfy constraint: Member must not be null")
    assert (found.code, found.path) == ("field_missing", "/messages/1/content/0/reasoningContent/reasoningText/text")
