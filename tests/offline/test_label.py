import json

import pytest

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.readers import trace_line
from tests.log_lines import write_log
from tests.traffic import at, billed, body, chat

MARKER = {"type": "ephemeral"}


def log_with(simulated, folder):
    calls = billed([at(10 * turn, body(chat(turn), cache_control=MARKER)) for turn in (1, 2, 3)])
    lines = [json.loads(trace_line(call)) for call in calls]
    return write_log(folder, "log.jsonl", [line | {"simulated": at < simulated} for at, line in enumerate(lines)])


def test_the_trace_states_it_only_where_it_is_true():
    assert json.loads(trace_line(Exchange(simulated=True)))["simulated"] is True
    assert "simulated" not in trace_line(Exchange())


@pytest.mark.parametrize(("simulated", "label"), [(3, "Simulated: "), (2, "Partly simulated (2 of 3 requests): ")])
def test_every_output_opens_with_the_label(cli, tmp_path, simulated, label):
    log = log_with(simulated, tmp_path)
    assert cli("audit", log, "--out", tmp_path / "out").out.startswith(label + "$")
    for options in ((), ("--model", "claude-haiku-4-5")):
        plan = cli("plan", log, *options).out
        assert plan.startswith(label)
        assert "you paid" not in plan.lower()
    for name in ("report.md", "report.html"):
        report = (tmp_path / "out" / name).read_text()
        assert label + "$" in report
        assert "A simulated API answered" in report
    audit = cli("audit", log, "--format", "json", "--per-request").json
    assert audit["totals"]["simulated"] == sum(row["simulated"] for row in audit["requests"]) == simulated
    assert cli("plan", log, "--format", "json").json["simulated"] == simulated


def test_real_traffic_has_no_label(cli, tmp_path):
    log = log_with(0, tmp_path)
    text = cli("audit", log, "--out", tmp_path / "out").out + cli("plan", log).out
    assert "simulated" not in (text + (tmp_path / "out/report.md").read_text()).lower()
    assert cli("audit", log, "--format", "json").json["totals"]["simulated"] == 0


@pytest.mark.parametrize("simulated", [0, 3])
def test_simulated_usage_does_not_pass_for_a_recorded_count(cli, tmp_path, simulated):
    log = log_with(simulated, tmp_path)
    tiers = {each["tier"] for each in cli("count", log, "--format", "json").json["requests"]}
    assert ("recorded" in tiers) == (not simulated)
    cli("audit", log, "--out", tmp_path / "out")
    assert ("recorded_usage" in (tmp_path / "out/policy.json").read_text()) == (not simulated)


@pytest.mark.parametrize(("simulated", "compared"), [(0, 3), (2, 1), (3, 0)])
def test_the_simulator_is_not_scored_on_its_own_usage(cli, tmp_path, simulated, compared):
    assert cli("audit", log_with(simulated, tmp_path), "--format", "json").json["prediction"]["compared"] == compared
