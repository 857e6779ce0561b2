"""The limits of ordering: what is held, for how long, and what is said when that is not enough."""

import io
import json
import random
import tempfile
from functools import partial

import pytest

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.readers import Log, order, repeats, spool
from ctxpolicy.readers.formats import batches
from tests.log_lines import NOON, line, write_log


@pytest.fixture
def save(tmp_path):
    return partial(write_log, tmp_path)


@pytest.fixture
def piped(monkeypatch):
    """A pipe cannot be skimmed first, and with no allowance for small logs only the window is left."""
    monkeypatch.setattr(order, "ALWAYS_SORTED_BYTES", 0)

    def log_of(seconds):
        data = "".join(json.dumps(line(number, each)) + "\n" for number, each in enumerate(seconds))
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data.encode())))
        return Log("-")

    return log_of


def seconds_of(exchanges):
    return [each.time - NOON for each in exchanges]


def test_a_line_half_an_hour_late_is_put_in_its_place(piped):
    log = piped([0, 100, 1899, 99, 5000])
    assert seconds_of(log) == [0, 99, 100, 1899, 5000]
    assert log.notes() == []


def test_a_later_line_is_read_and_reported(piped):
    log = piped([0, 100, 1900, 99, 98, 5000])
    assert seconds_of(log) == [0, 100, 98, 99, 1900, 5000]
    ((file, number, cause, count),) = (each.values() for each in log.as_json()["warnings"])
    assert (file, number, count) == ("<stdin>", 5, 2)
    assert log.notes() == [f"<stdin>:5: {cause} (and 1 more like it)"]
    assert "out of time order" in cause


def test_one_wrong_clock_does_not_close_the_window(piped):
    assert seconds_of(piped([0, 10**8, 20, 10])) == [0, 10, 20, 10**8]


def test_no_more_is_held_than_the_cap(piped, monkeypatch):
    monkeypatch.setattr(order, "MAX_HELD_BYTES", 5000)
    log = piped([10, 20, 30, 40, 1])
    assert seconds_of(log) == [10, 20, 1, 30, 40]
    assert "out of time order" in log.notes()[0]


def test_a_trace_in_order_is_not_read_ahead(save):
    log = Log(save("log", [line(1), line(2), line(3), line(4) | {"status": "bad"}]))
    next(exchanges := iter(log))
    assert log.problem_count == 0
    assert len(list(exchanges)) == 3
    assert log.problem_count == 1


@pytest.mark.parametrize("seed", range(4))
def test_any_division_among_files_gives_the_same_history(save, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(order, "ALWAYS_SORTED_BYTES", 0)
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", 1)
    chance, files = random.Random(seed), [[] for _ in range(80)]
    for number in sorted(range(2000), key=lambda number: number + (seed % 2) * chance.uniform(0, 90)):
        for file in chance.sample(files, chance.choice((1, 1, 2))):
            file.append(line(number))
    for number, lines in enumerate(files):
        is_reversed = seed % 2 == 0 and number % 3 == 0
        save(f"{number}.gz" if seed > 1 else str(number), lines[::-1] if is_reversed else lines)
    assert seconds_of(Log(tmp_path)) == list(range(0, 20_000, 10))


def test_a_line_without_a_time_stays_behind_the_one_above(save):
    path = save("log", [line(1), line(3), line(4) | {"time": None}, line(2)])
    assert [each.line for each in Log(path)] == [1, 4, 2, 3]


def test_as_written_keeps_every_line_in_its_place(save):
    log = Log([save("b", [line(3), line(1)]), save("a", [line(2), line(1)])])
    assert seconds_of(log.as_written()) == [30, 10, 20, 10]
    assert seconds_of(log) == [10, 20, 30]


def test_only_so_many_calls_are_remembered(save, monkeypatch):
    monkeypatch.setattr(repeats, "CALLS_REMEMBERED", 2)
    replies = [line(number)["response"] for number in (1, 2, 3, 3, 2, 1)]
    assert [each.line for each in Log(save("log", replies))] == [1, 2, 3, 6]


def test_a_temporary_folder_that_fails_is_an_error_with_a_remedy(save, tmp_path, monkeypatch):
    path = save("newest-first", [line(2), line(1)])
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(CannotRun, match="TMPDIR"):
        list(Log(path))


@pytest.mark.parametrize("command", ["lint", "count"])
def test_commands_that_judge_each_line_keep_the_files_order(cli, save, command):
    path = save("log", [line(3), line(1), line(2), line(1)])
    rows = cli(command, path, "--format", "json").json["requests"]
    assert [row["id"] for row in rows] == [f"{path}:{number}" for number in (1, 2, 3, 4)]


def test_a_batch_request_that_waited_too_long_is_still_read(save, monkeypatch):
    monkeypatch.setattr(batches, "MAX_BATCH_ITEMS", 2)
    asked = save("asked", [{"custom_id": name, "params": line(1)["request"]} for name in "abc"])
    answered = save("answered", [{"custom_id": "c", "result": {"type": "succeeded", "message": line(1)["response"]}}])
    read = [(each.batch_item, each.usage is not None) for each in Log([asked, answered]).as_written()]
    assert read == [("a", False), ("c", True), ("b", False)]
