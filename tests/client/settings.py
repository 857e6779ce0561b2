"""Holds the real Claude Code to `knowledge/claude-code.json`, and to the lines that a plan prints for it."""

import json
import sys
from pathlib import Path

import ctxpolicy
from ctxpolicy.analysis.plan.client_compaction import client_facts, trigger_of
from tests.client.driven import SUMMARY, drive
from tests.client.session import raise_loopback
from tests.transcripts_for_plans import history, session

SMALL = 30_000
# The client adds its own estimate of the newest tool result to the usage that it was told.
SLACK = 200


def kinds(sent):
    return [each.kind for each in sent]


def lifetimes(sent):
    return {kind: set().union(*(each.lifetimes for each in sent if each.kind == kind)) for kind in kinds(sent)}


def around(trigger):
    return [SMALL, SMALL, trigger - SLACK, trigger + SLACK]


def assert_fires_last(sent):
    """Under `around`: not after the reply just below the trigger, and at once after that just above it."""
    assert kinds(sent) == [*["main"] * 4, "summary", "main"], kinds(sent)


def check_lifetimes(claude):
    facts, window = client_facts("lifetimes"), client_facts("window")
    for main, subagents in (facts["values"], facts["values"][::-1]):
        settings = {facts["main"]: main, facts["subagents"]: subagents, window["setting"]: window["least"]}
        sizes = around(trigger_of(window["least"]))
        sent = drive(claude, settings, sizes, subagent_sizes=sizes)
        assert lifetimes(sent) == {"main": {main}, "subagent": {subagents}, "summary": {subagents}}, lifetimes(sent)
        assert kinds(sent).count("summary") == 2, "the window does not hold for both kinds of agent"
    assert lifetimes(drive(claude, {facts["main"]: "2h"}, [])) == {"main": {"5m"}}


def check_window(claude):
    facts = client_facts("window")
    setting, least, most = facts["setting"], facts["least"], facts["most"]
    for window in (least, 300_000, most - 1000):
        sent = drive(claude, {setting: window}, around(trigger_of(window)))
        assert_fires_last(sent)
    instruction = sent[-2].body["messages"][-1]["content"][-1]["text"]
    assert 0.9 < len(instruction) / 4 / facts["instruction_tokens"] <= 1, len(instruction)
    after = json.dumps(sent[-1].body["messages"])
    assert SUMMARY in after
    assert ("file4 has" in after, "file3.txt" in after, "file3 has" in after) == (True, True, False)
    assert "summary" not in kinds(drive(claude, {setting: least - 1}, around(trigger_of(least))))
    assert_fires_last(drive(claude, {setting: most + 50_000}, around(trigger_of(most))))
    assert_fires_last(drive(claude, {setting: 300_000}, around(trigger_of(200_000)), "claude-haiku-4-5"))


def check_printed_lines(claude):
    main = history(range(30_000, 430_000, 2000), gap=600, is_hit=False)
    subagent = history(range(20_000, 60_000, 2000), lifetime="1h")
    planned = ctxpolicy.plan(session(Path.home() / "logs", main, subagent))
    lines = json.loads(planned.actions[0].code)
    assert len(lines) == 3, lines
    said = next(each.compacts_at for each in planned.settings.windows if each.advised)
    assert_fires_last(drive(claude, lines, around(said)))
    assert lifetimes(drive(claude, lines, [], subagent_sizes=[])) == {"main": {"1h"}, "subagent": {"5m"}}
    assert lifetimes(unchanged := drive(claude, {}, around(said))) == {"main": {"5m"}}, kinds(unchanged)


def main(claude):
    raise_loopback()
    check_lifetimes(claude)
    check_window(claude)
    check_printed_lines(claude)
    print("Claude Code follows the settings that a plan prints, and compacts where the plan says.")


if __name__ == "__main__":
    main(sys.argv[1])
