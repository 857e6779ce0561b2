"""Logs that could be misread in silence. All usage is written out."""

from itertools import permutations

import pytest

from ctxpolicy.core.usage import Tokens
from ctxpolicy.readers import Log
from ctxpolicy.readers.formats.claude_code import chunks
from tests.log_lines import MODEL, NOON, asking, iso, line, write_log
from tests.readers.transcript_lines import session

COUNTS = {"input_tokens": 5, "output_tokens": 7, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 80}
PLAIN = {"model": MODEL, "input_tokens": 5, "output_tokens": 7}


def read(*paths):
    log = Log(paths)
    return list(log), "\n".join(note for note in log.notes() if not note.startswith("skipped"))


@pytest.mark.parametrize(
    "record",
    [
        PLAIN | {"cache_read_tokens": 900, "cache_write_tokens": 80},
        {"model": MODEL, "usage": PLAIN | {"cache_read_tokens": "900", "cache_creation_tokens": 80}},
        PLAIN | {"cache_read_input_tokens": 900, "cache_creation": {"ephemeral_5m_input_tokens": 80}},
        {"params": asking("Why?"), "result": {"usage": COUNTS | {"total_tokens": 992}}},
        asking("Why?") | COUNTS,
    ],
)
def test_counts_are_found_under_other_names_and_in_other_places(tmp_path, record):
    (exchange,), notes = read(write_log(tmp_path, "log.jsonl", [{"ts": NOON} | record]))
    assert (exchange.usage.tokens, exchange.time, notes) == (Tokens(5, 900, 80, 0, 7), NOON, "")
    assert exchange.request in (None, asking("Why?"))


@pytest.mark.parametrize(
    "record", [PLAIN | {"cachedTokens": 9}, {"model": MODEL, "usage": PLAIN | {"cachedTokens": 9}}]
)
def test_a_count_that_is_not_read_is_named(tmp_path, record):
    assert "`cachedTokens` is not read" in read(write_log(tmp_path, "log.jsonl", [record]))[1]


@pytest.mark.parametrize("beside", [{"time": 0.8}, {"time": "2027-01-01"}, {"date": "2027-01-01"}])
@pytest.mark.parametrize("has_full_time", [True, False])
def test_a_duration_or_a_day_yields_to_a_full_time_or_draws_a_warning(tmp_path, beside, has_full_time):
    name = "seen" if "date" in beside else "timestamp"
    record = line(1) | {"time": None} | beside | ({name: iso(10)} if has_full_time else {})
    (exchange,), notes = read(write_log(tmp_path, "log.jsonl", [record]))
    assert (exchange.time == NOON + 10, notes == "") == (has_full_time, has_full_time)


@pytest.mark.parametrize("rest_from", [0, 5])
def test_the_fullest_copy_of_a_reply_counts_in_any_order_of_files(tmp_path, rest_from):
    files = {"cut": session()[:5], "rest": session()[rest_from:], "other": session("t", start=102)}
    for paths in permutations(write_log(tmp_path, f"{name}.jsonl", lines) for name, lines in files.items()):
        exchanges, notes = read(*paths)
        assert ([each.usage.tokens.output for each in exchanges], notes) == ([300] * 8, "")


def test_the_rest_of_a_reply_that_comes_too_late_draws_a_warning(tmp_path):
    rest = [session()[5] | {"timestamp": iso(9000)}]
    _, notes = read(write_log(tmp_path, "cut.jsonl", session()[:5]), write_log(tmp_path, "rest.jsonl", rest))
    assert "rest.jsonl:1: the rest of this reply" in notes


@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz"])
@pytest.mark.parametrize("chunk_bytes", [700, 10**6])
def test_a_newest_first_transcript_is_turned_round(tmp_path, monkeypatch, name, chunk_bytes):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    exchanges, notes = read(write_log(tmp_path, name, session()[::-1]))
    seen = [(each.time - NOON, each.line, each.usage.tokens.output) for each in exchanges]
    assert (seen, notes) == ([(0, 11, 300), (100, 8, 300), (200, 5, 300), (300, 2, 300)], "")


def test_a_shuffled_transcript_draws_a_warning(tmp_path):
    lines = session()
    assert "older than the one above" in read(write_log(tmp_path, "log.jsonl", lines[6:] + lines[:6]))[1]


@pytest.mark.parametrize("damage", [{"type": "asistant"}, {"type": "user"}, {"type": "x", "timestamp": []}])
def test_usage_on_a_line_of_another_type_is_reported(tmp_path, damage):
    lines = session()
    lines[5] |= damage
    assert "log.jsonl:6: " in read(write_log(tmp_path, "log.jsonl", lines))[1]


def test_a_line_longer_than_a_chunk_still_joins_the_next_request(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1000)
    lines = session()
    lines[3]["message"] = {"content": "x" * 5000}
    (_, second, *_), _ = read(write_log(tmp_path, "log.jsonl", lines))
    assert (sum(second.added), second.time) == (5000, NOON + 100)
