"""Usage objects as the API reference describes them."""

from itertools import combinations

import pytest

from ctxpolicy.core.usage import ModelCall, Tokens, Usage, parse_usage


def test_every_field_is_read():
    usage = parse_usage(
        {
            "input_tokens": 11,
            "cache_read_input_tokens": 200,
            "cache_creation_input_tokens": 3000,
            "cache_creation": {"ephemeral_5m_input_tokens": 1300, "ephemeral_1h_input_tokens": 1700},
            "output_tokens": 40_000,
            "service_tier": "batch",
            "inference_geo": "us",
            "speed": "fast",
            "server_tool_use": {"web_search_requests": 5, "web_fetch_requests": 9},
        }
    )
    assert usage.tokens._asdict() == {"uncached": 11, "read": 200, "write_5m": 1300, "write_1h": 1700, "output": 40_000}
    assert (usage.service_tier, usage.inference_geo, usage.speed) == ("batch", "us", "fast")
    assert (usage.web_searches, usage.iterations) == (5, ())
    assert usage.tokens.written == 3000
    assert usage.tokens.prompt == 3211  # 11 + 200 + 3,000; the output is no part of it


def test_what_is_left_out_is_zero_or_empty():
    assert Tokens() == (0, 0, 0, 0, 0)
    assert parse_usage({"output_tokens": 2}) == Usage(Tokens(output=2)) == ((0, 0, 0, 0, 2), (), "", "", "", 0)


@pytest.mark.parametrize("value", [None, {}, [], [1], "7", 7])
def test_what_is_no_usage(value):
    assert parse_usage(value) is None


@pytest.mark.parametrize(("stated", "count"), [(7.0, 7), (-7, 0), (7.5, 0), ("7", 0), (True, 0), (None, 0)])
def test_counts_of_other_types(stated, count):
    assert parse_usage({"input_tokens": stated}).tokens.uncached == count


COUNTS = {"input_tokens": 11, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 3000, "output_tokens": 4}


def counts_read(stated):
    tokens = parse_usage(stated).tokens
    return dict(zip(COUNTS, (tokens.uncached, tokens.read, tokens.written, tokens.output), strict=True))


@pytest.mark.parametrize("damaged", [None, -1])
@pytest.mark.parametrize(
    "names", [names for size in (1, 2, 3, 4) for names in combinations(COUNTS, size)], ids="+".join
)
def test_null_or_negative_counts_are_zero_and_leave_the_others(names, damaged):
    """The reference allows null for the two cache counts, and a streamed delta for the input too."""
    assert counts_read(COUNTS | dict.fromkeys(names, damaged)) == COUNTS | dict.fromkeys(names, 0)


@pytest.mark.parametrize("output", [4, 4.0])
def test_counts_that_a_table_exported_as_floats_are_integers_again(output):
    exported = {name: float(count) for name, count in COUNTS.items()} | {"output_tokens": output}
    tokens = parse_usage(exported | {"cache_creation": {"ephemeral_1h_input_tokens": 1700.0}}).tokens
    assert tokens == (11, 200, 1300, 1700, 4)
    assert set(map(type, tokens)) == {int}


@pytest.mark.parametrize(
    ("split", "five_minutes", "one_hour"),
    [
        (None, 100, 0),
        ({"ephemeral_5m_input_tokens": 100}, 100, 0),
        ({"ephemeral_1h_input_tokens": 30}, 70, 30),
        ({"ephemeral_1h_input_tokens": 100}, 0, 100),
        ({"ephemeral_1h_input_tokens": 130}, 0, 100),
        # A stream's last event updates the total and not the split.
        ({"ephemeral_5m_input_tokens": 10, "ephemeral_1h_input_tokens": 0}, 100, 0),
    ],
)
def test_the_total_of_writes_rules_their_split(split, five_minutes, one_hour):
    tokens = parse_usage({"cache_creation_input_tokens": 100, "cache_creation": split}).tokens
    assert (tokens.write_5m, tokens.write_1h) == (five_minutes, one_hour)


def with_iterations(*kinds):
    entries = [{"type": kind, "input_tokens": place} for place, kind in enumerate(kinds, 1)]
    return parse_usage({"input_tokens": 99, "iterations": entries})


def test_without_iterations_the_top_level_is_the_one_call():
    usage = with_iterations()
    assert usage.calls == (ModelCall("message", None, Tokens(99)),)
    assert usage.context == Tokens(99)


def test_iterations_keep_their_kind_model_and_counts():
    entries = [
        {"type": "advisor_message", "model": "claude-opus-5-5", "input_tokens": 5, "output_tokens": 6},
        {"model": "", "cache_read_input_tokens": 7},
        "damaged",
    ]
    assert parse_usage({"input_tokens": 1, "iterations": entries}).calls == (
        ("advisor_message", "claude-opus-5-5", (5, 0, 0, 0, 6)),
        ("message", None, (0, 7, 0, 0, 0)),
        ("message", None, (0, 0, 0, 0, 0)),
    )


@pytest.mark.parametrize(
    ("kinds", "prompt"),
    [
        (("compaction", "message"), 2),
        (("message", "compaction"), 1),
        (("message", "advisor_message", "message", "advisor_message"), 3),
        (("message", "fallback_message"), 2),
        (("compaction",), 99),
    ],
)
def test_the_window_holds_the_last_message(kinds, prompt):
    assert with_iterations(*kinds).context.prompt == prompt


def test_only_an_iteration_of_that_type_shows_a_compaction():
    def usage_of(*kinds):
        return parse_usage({"input_tokens": 1, "iterations": [{"type": kind} for kind in kinds]})

    assert usage_of("compaction", "message").compacted
    assert not usage_of("message").compacted
