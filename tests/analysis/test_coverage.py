"""Nothing is concluded from what a log left out.

All usage is written out. Sonnet 5.5 costs $2 a million tokens uncached, $2.50 written and $0.10 read, so a token
that is written again loses $2.40 a million.
"""

import json
from dataclasses import replace
from decimal import Decimal

import pytest

from ctxpolicy.analysis.audit import headline
from ctxpolicy.analysis.audit.auditor import audit
from ctxpolicy.analysis.gate.gaps import cost_gaps
from ctxpolicy.analysis.planning import plan
from ctxpolicy.analysis.report.render import markdown
from ctxpolicy.cli import audit_text
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.coverage import Coverage, Unseen
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.readers.order import Entry
from ctxpolicy.readers.repeats import Repeats
from ctxpolicy.rules.checker import RequestChecker
from ctxpolicy.rules.repair import repair
from ctxpolicy.tokens.logs import LogCounter
from ctxpolicy.wire.reading import Reading
from tests.traffic import NOON, chat, prose

MODEL = "claude-sonnet-5-5"
DROPPED = Unseen.BODY | Unseen.MARKERS
# Each turn adds 400 tokens to a first prompt of 2,200, and the fifth reads nothing.
GROWING = [(0, 2200), (2200, 400), (2600, 400), (3000, 400), (0, 3800)]


def calls(unseen, counts=GROWING, clocks="00000", gap=30):
    made = []
    for n, (read, written) in enumerate(counts):
        request = {"model": MODEL, "messages": chat(n + 1)}
        if Unseen.SYSTEM not in unseen:
            request["system"] = f"It is 2027-01-01 12:0{clocks[n]}. {prose(120)}"
        made.append(
            Exchange(
                id=f"call-{n}",
                file="spans",
                time=NOON + n * gap,
                model=MODEL,
                conversation="a",
                request=None if Unseen.PROMPT in unseen else request,
                usage=Usage(Tokens(2200 + 400 * n + 2 - read - written, read, written, 0, 50)),
                stop_reason="end_turn",
                coverage=Coverage("Example", unseen, "Set EXAMPLE=1."),
            )
        )
    return made


def codes(result):
    return [group.code for group in result.findings]


def test_a_change_is_located_without_markers(facts):
    result = audit(calls(DROPPED, clocks="00001"), facts)
    assert codes(result) == ["cache_system_changed"]
    assert float(result.totals.lost_usd) == pytest.approx(3400 * 2.4e-6, rel=0.02)
    assert result.prediction.compared == 0


def test_only_usage_shows_that_no_marker_was_sent(facts):
    assert codes(audit(calls(DROPPED, [(0, 0)] * 5), facts)) == ["cache_no_breakpoint"]
    stops_short = audit(calls(DROPPED, [(0, 2000), *[(2000, 0)] * 4]), facts)
    assert Cause.NO_MARKER not in stops_short.causes
    assert stops_short.totals.lost_usd > 0


@pytest.mark.parametrize("hidden", [Unseen.SYSTEM, Unseen.TOOLS, Unseen.BODY])
def test_a_miss_with_no_visible_change_is_not_blamed(facts, hidden):
    result = audit(calls(DROPPED | hidden), facts)
    assert codes(result) == ["cache_prefix_changed"]
    assert result.totals.lost_usd == Decimal("0.00816")


def test_a_miss_on_a_hidden_system_prompt_is_counted(facts):
    result = audit(calls(DROPPED | Unseen.SYSTEM, [(0, 2000), (0, 2000)]), facts)
    assert result.causes[Cause.PREFIX_CHANGED].lost_tokens == 2000


@pytest.mark.parametrize("more", [DROPPED, Unseen.PROMPT])
def test_without_cache_counts_the_loss_is_unknown(facts, more):
    exchanges = calls(Unseen.CACHE_COUNTS | more, [(0, 0)] * 5)
    result = audit(exchanges, facts)
    assert (codes(result), result.totals.lost_usd) == ([], None)
    assert "unknown" in headline.lost(result.totals_json())
    assert cost_gaps(result) == ("a log without cache counts",)
    assert not plan(exchanges, facts).actions


@pytest.mark.parametrize("more", [DROPPED, Unseen.PROMPT])
def test_a_late_hit_shows_a_long_lifetime(facts, more):
    result = audit(calls(Unseen.LIFETIMES | more, gap=600), facts)
    assert codes(result) == ["cache_prefix_changed"]
    assert result.prediction.compared == 0
    assert "the price may be low" in result.notices[-1]


def test_each_kind_of_log_has_one_line(facts):
    usage_only = [replace(each, coverage=None, conversation="b", time=None) for each in calls(Unseen.PROMPT)]
    result = audit([*calls(DROPPED), *usage_only], facts)
    assert [line.split(" does not")[0] for line in result.notices] == ["This Example log", "This usage log"]
    assert result.notices[0].endswith("Set EXAMPLE=1.")
    assert [each["unseen"] for each in result.as_json()["coverage"]] == [["body", "markers"], ["prompt", "time"]]


def test_a_rebuilt_request_proves_no_400(facts):
    rebuilt = replace(calls(DROPPED)[0], usage=None)
    assert "error" in {each.severity for each in RequestChecker(facts).check(replace(rebuilt, coverage=None))}
    assert [each.code for each in RequestChecker(facts).check(rebuilt)] == ["request_rebuilt"]
    assert repair(rebuilt, facts, unsafe=True).exchange is rebuilt
    assert codes(audit([rebuilt], facts)) == ["request_rebuilt"]


def test_the_count_of_a_rebuilt_prompt_has_no_upper_bound(facts):
    (counted,) = LogCounter(facts, "quick").count_all([replace(calls(DROPPED)[0], usage=None)])
    assert counted.count.high is None
    assert "rebuilt" in counted.count.notes[-1]


@pytest.mark.parametrize("hidden", [Unseen.BODY, Unseen.SYSTEM])
def test_a_plan_starts_from_the_recorded_bill(facts, hidden):
    planned = plan(calls(DROPPED | hidden, GROWING[:4]), facts)
    assert planned.recorded.input_usd == Decimal("0.009296")
    assert not planned.actions
    assert planned.policy["enforce"]["routes"] == []
    assert planned.notes[-1].startswith("This Example log")


@pytest.mark.parametrize("telemetry_first", [True, False])
@pytest.mark.parametrize("has_id", [True, False])
def test_the_exact_body_wins_over_a_rebuilt_one(telemetry_first, has_id):
    entries = []
    for n, rebuilt in enumerate(calls(DROPPED)):
        name = f"msg_01AbCdEfGhIjKlMnOpQrStU{n}"
        request = {"messages": chat(n + 1, seed=9)}
        exact = replace(rebuilt, file="trace", coverage=None, message_id=name, request=request, time=rebuilt.time + 1)
        pair = [replace(rebuilt, message_id=name if has_id else None), exact]
        entries += [Entry(each.time, 1, each) for each in pair[:: 1 if telemetry_first else -1]]
    kept = list(Repeats({"spans": "otel", "trace": "trace"}, Reading()).dropped_from(entries))
    assert [entry.exchange.file for entry in kept if entry.exchange] == ["trace"] * 5


def test_a_report_names_the_gap_once(facts):
    assert markdown(plan(calls(DROPPED), facts).report()).count("This Example log") == 1


def test_conversations_are_not_compared_across_a_hidden_start(facts):
    (first,) = calls(DROPPED | Unseen.SYSTEM, GROWING[:1])
    request = first.request | {"tool_choice": {"type": "any"}}
    result = audit([first, replace(first, conversation="b", time=NOON + 30, request=request)], facts)
    assert (codes(result), result.totals.lost_usd) == ([], None)
    assert result.unjudged["partial_log"] == 1


def test_diff_names_one_of_several_requests_on_a_line(cli, tmp_path):
    log = tmp_path / "requests.json"
    log.write_text(json.dumps([each.request | {"max_tokens": 9} for each in calls(DROPPED, clocks="00001")]))
    assert "They part at /system" in cli("diff", f"{log}#4", f"{log}#5").out
    assert "Nothing differs" in cli("diff", f"{log}#3", f"{log}#4").out
    assert "#N" in cli("diff", f"{log}:1", f"{log}:1").err


@pytest.mark.parametrize(("name", "shown"), [("run-{}", "spans:1, id run-4"), ("spans:1#{}", "spans:1#4")])
def test_a_finding_names_its_call_among_those_on_one_line(facts, name, shown):
    made = [replace(call, id=name.format(n), line=1) for n, call in enumerate(calls(DROPPED, clocks="00001"))]
    text = " ".join(" ".join(audit_text.lines(audit(made, facts), True, None)).split())
    assert f"See {shown}." in text


def test_only_a_log_of_the_users_own_is_asked_for_a_conversation(facts):
    made = [replace(call, conversation=None) for call in calls(DROPPED | Unseen.PROMPT)]
    told = " ".join(audit(made, facts).notices)
    assert "no prompt and no conversation" in told
    assert "Set EXAMPLE=1." in told
    assert "`conversation`" not in told
    assert "`conversation`" in " ".join(audit([replace(call, coverage=None) for call in made], facts).notices)
