"""The audit by route, the guard's saving, and the kind of change in a trace without text."""

import json
from dataclasses import replace
from decimal import Decimal

import pytest

import ctxpolicy
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.live import recorder
from tests.analysis.test_audit import reply, usage
from tests.cache.test_routes import uuid, writing
from tests.traffic import DAY, MARK, NOON, assistant, at, billed, body, chat, prose, text, tool, user, write_trace


def paying(seconds, request, uncached=1000, **fields):
    return at(seconds, request, response={"stop_reason": "end_turn", "usage": usage(uncached)}, **fields)


@pytest.fixture
def two_features(tmp_path):
    """Sonnet's input costs $2 a million tokens and Opus's $4. The first feature repeats 5,000 tokens unmarked."""
    support = body(chat(1), system=writing("support", 200), tools=[tool("a"), tool("b")], cache_control=...)
    triage = body(chat(1), "claude-opus-5-5", system=..., cache_control=...)
    calls = [
        paying(0, triage, 100, would_save_usd=0.25),
        paying(10, support, 5000, saved_usd=-0.1),
        paying(20, support, 5000, saved_usd=0.7),
        paying(30, support | {"max_tokens": 0}, 5000, saved_usd=-0.2),
    ]
    return write_trace(tmp_path / "log.jsonl", calls)


def test_each_route_has_its_spend_loss_and_description(two_features):
    audit = ctxpolicy.audit(two_features, day=DAY, per_request=True)
    support, triage = audit.routes
    assert (support.name, support.model, support.tools, support.example.line) == ("route-2", "claude-sonnet-5-5", 2, 2)
    assert (support.spend.requests, support.spend.usd, triage.spend.usd) == (3, Decimal("0.03"), Decimal("0.0004"))
    # Two repeats, at $2 less the $0.10 of a read.
    assert support.lost_usd == audit.totals.lost_usd == pytest.approx(Decimal("0.019"), rel=Decimal("0.01"))
    assert support.causes[ctxpolicy.Cause.NO_MARKER].usd == support.lost_usd
    assert support.system_tokens > 1000
    assert (triage.tools, triage.system_tokens, triage.lost_usd) == (0, 0, None)
    assert [row.route for row in audit.requests] == ["route-1", "route-2", "route-2", "route-2"]


def test_the_saving_is_totalled_with_keep_alives(cli, two_features):
    document = cli("audit", two_features, "--format", "json").json
    stated = [(each["saved_usd"], each["would_save_usd"]) for each in (document["totals"], *document["routes"])]
    as_numbers = [tuple(usd and float(usd) for usd in pair) for pair in stated]
    assert as_numbers == [(0.4, 0.25), (0.4, None), (None, 0.25)]
    shown = " ".join(cli("audit", two_features).out.split())
    assert "the guard saved $0.4000, and in shadow would have saved $0.2500" in shown


def test_a_loss_is_called_one_and_silence_is_no_saving(cli, tmp_path):
    losing = write_trace(tmp_path / "losing.jsonl", [paying(0, body(chat(1)), saved_usd=-0.5)])
    silent = write_trace(tmp_path / "silent.jsonl", [paying(0, body(chat(1)))])
    assert "the guard cost $0.5000 more" in cli("audit", losing).out
    assert "own estimate" not in cli("audit", silent).out
    assert ctxpolicy.audit(silent).totals.saved_usd is None


def test_the_text_lists_routes_where_there_are_several(cli, tmp_path):
    calls = [paying(n, body(chat(1), system=writing(n)), 1000 * n, route=f"feature-{n}") for n in range(1, 7)]
    log = write_trace(tmp_path / "log.jsonl", calls)
    usual, every = cli("audit", log).out, cli("audit", log, "--by", "route").out
    assert "feature-6 on claude-sonnet-5-5, 1 request" in usual
    assert "feature-2" not in usual
    assert "2 more routes" in usual
    assert [every.count(f"feature-{n} on") for n in range(1, 7)] == [1] * 6
    assert "feature-" not in cli("audit", write_trace(log, calls[:1])).out


def test_a_log_without_prompts_has_a_route_for_each_model(tmp_path):
    models = ["claude-opus-5-5", "claude-sonnet-5-5"] * 3
    log = write_trace(tmp_path / "log.jsonl", [reply(model, n, usage=usage(1000)) for n, model in enumerate(models)])
    found = [(each.model, each.spend.usd, each.tools) for each in ctxpolicy.audit(log).routes]
    assert found == [("claude-opus-5-5", Decimal("0.012"), None), ("claude-sonnet-5-5", Decimal("0.006"), None)]


def test_routes_that_are_left_out_still_count_in_the_totals(tmp_path):
    response = {"model": "claude-opus-5-5", "usage": usage(1000)}
    calls = [Exchange(time=NOON + n, route=f"r{n}", saved_usd=0.01, response=response) for n in range(1500)]
    audit = ctxpolicy.audit(write_trace(tmp_path / "log.jsonl", calls))
    assert (len(audit.routes), audit.omitted["routes"]) == (50, 1450)
    assert (audit.totals.usd, audit.totals.saved_usd) == (6, 15)
    assert sum(loss.count for loss in audit.causes.values()) == 1500


def without_text(facts, path, requests, hands_on=True):
    """The trace that a guard writes by default."""
    simulator = Simulator(facts)
    for exchange in billed(at(30 * n, request) for n, request in enumerate(requests)):
        outcome = simulator.observe(exchange)
        seen = replace(exchange, seen_change=outcome.seen_change if hands_on else None)
        recorder.append(path, seen, outcome.prompt, simulator.digests, bodies=False)
    return path


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("timestamp", lambda n: f"Time: 2027-01-01T12:0{n}:00Z"),
        ("id", lambda n: f"Session {uuid(n)}"),
        ("number", lambda n: f"Credits: {50 - n}"),
    ],
)
def test_a_trace_without_text_names_the_kind_of_change(facts, tmp_path, kind, line):
    requests = [body(chat(n), system=f"{line(n)}\n{prose(120)}") for n in (1, 2, 3)]
    trace = without_text(facts, tmp_path / "trace.jsonl", requests)
    audit = ctxpolicy.audit(trace, per_request=True)
    assert [row.cache.change for row in audit.requests] == [None, kind, kind]
    assert "`volatile_system`" in audit.findings[0].remedy
    assert line(2) not in trace.read_text()
    bare = without_text(facts, tmp_path / "bare.jsonl", requests, hands_on=False)
    assert ctxpolicy.audit(bare, per_request=True).requests[1].cache.change == "edit"


@pytest.mark.parametrize(
    ("stated", "problems"),
    [({"path": "/tools/0"}, 0), ({"kind": "of_a_later_release"}, 0), ({"kind": "model"}, 0), ({"offset": "x"}, 1)],
)
def test_a_stated_change_that_does_not_fit_is_not_believed(facts, tmp_path, stated, problems):
    requests = [body(chat(n), system=f"Time: 12:0{n}\n{prose(120)}") for n in (1, 2)]
    trace = without_text(facts, tmp_path / "trace.jsonl", requests)
    first, second = map(json.loads, trace.read_text().splitlines())
    assert second["seen_change"] == {"kind": "timestamp", "path": "/system", "offset": 10}
    trace.write_text(f"{json.dumps(first)}\n{json.dumps(second | {'seen_change': second['seen_change'] | stated})}\n")
    audit = ctxpolicy.audit(trace, per_request=True)
    assert (audit.requests[1].cache.change, audit.reading.problem_count) == ("edit", problems)


@pytest.mark.parametrize(
    ("history", "kind"),
    [
        (chat(7)[2:], "sliding_window"),
        (chat(7)[6:], "sliding_window"),
        (chat(7)[:2] + chat(7)[4:], "sliding_window"),
        (chat(7)[:6] + chat(7)[8:], "truncation"),
        (chat(1, seed=1) + chat(7)[1:], "edit"),
    ],
)
def test_a_window_that_slides_is_known_from_hashes(facts, tmp_path, history, kind):
    trace = without_text(facts, tmp_path / "trace.jsonl", [body(chat(6)), body(history)], hands_on=False)
    audit = ctxpolicy.audit(trace, per_request=True)
    assert audit.requests[1].cache.change == kind
    assert ("`sliding_window`" in audit.findings[0].remedy) == (kind == "sliding_window")


def test_shuffled_tools_point_to_the_guard_and_to_the_code(facts, tmp_path):
    tools = [tool("a"), tool("b")]
    trace = without_text(facts, tmp_path / "t.jsonl", [body(chat(1), tools=tools), body(chat(2), tools=tools[::-1])])
    remedy = ctxpolicy.audit(trace).findings[0].remedy
    assert "Sort the tools" in remedy
    assert "`optimize`" in remedy


@pytest.mark.parametrize("marker", [{"cache_control": MARK}, {}])
def test_moved_lines_draw_no_miss_and_split_no_conversation(tmp_path, marker):
    """The turns are too short to know a conversation by anything but its whole history."""
    history, calls = [], []
    for turn in range(5):
        last = user(text(f"Step {turn}?", **marker), text(f"Time: 12:0{turn}\n{prose(30, turn)}"))
        calls.append(at(30 * turn, body([*history, last], cache_control=...), reshaped=("volatile_system",)))
        history += [user(f"Step {turn}?"), assistant("Done.")]
    audit = ctxpolicy.audit(write_trace(tmp_path / "log.jsonl", billed(calls)), per_request=True)
    assert audit.totals.conversations == 1
    assert [row.cache.cause for row in audit.requests[1:]] == ["none" if marker else "no_breakpoint"] * 4
    assert [row.cache.change for row in audit.requests] == [None] * 5


def test_the_step_of_a_kept_window_is_not_blamed_on_the_application(tmp_path):
    calls = [at(0, body(chat(6)), reshaped=("sliding_window",)), at(30, body(chat(7)[6:]))]
    found = ctxpolicy.audit(write_trace(tmp_path / "log.jsonl", billed(calls))).findings[0]
    assert (found.code, found.circumstance) == ("cache_messages_changed", "by_guard")
    assert "the guard let go" in found.remedy
