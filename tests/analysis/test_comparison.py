"""`audit --against`. Usage is written out: Sonnet 4.6 costs $3 a million tokens, $3.75 written and $0.30 read."""

from decimal import Decimal
from itertools import count

import pytest

import ctxpolicy
from tests.cache.test_routes import writing
from tests.log_lines import MODEL, iso, issued, reply, write_log
from tests.traffic import MARK, text, tool, user

# The cost of a prompt of 10,000 tokens.
WRITTEN, READ = Decimal("0.0375"), Decimal("0.003")
numbers = count()


def calls(feature, times=4, broken=False, model=MODEL, system=None, tools=(), **fields):
    """One system prompt, written once and then read; or with a clock in it, and so written every time."""
    lines = []
    for turn in range(times):
        clock = f"It is 2027-01-01T12:00:{turn:02}Z.\n" if broken else ""
        request = {
            "model": model,
            "max_tokens": 100,
            "system": [text(clock + (system or writing(feature, 300)), cache_control=MARK)],
            "messages": [user(f"Question {turn}")],
        } | ({"tools": [tool(name) for name in tools]} if tools else {})
        kind = "cache_creation_input_tokens" if broken or not turn else "cache_read_input_tokens"
        response = reply(issued(next(numbers)), 0, **{kind: 10_000}) | {"model": model}
        lines.append({"request": request, "response": response} | fields)
    return lines


@pytest.fixture
def log(tmp_path):
    def write(*features):
        lines = [line | {"time": iso(5 * n)} for n, line in enumerate(line for each in features for line in each)]
        return write_log(tmp_path, f"log-{next(numbers)}.jsonl", lines)

    return write


def said(ran):
    return " ".join(ran.out.split())


def pairs(comparison):
    return {(route.before_name, route.after and route.name, route.paired_by) for route in comparison.routes}


def test_a_planted_clock_is_worse_and_its_removal_better(log):
    healthy, broken = log(calls("a")), log(calls("a", broken=True))
    worse, better = ctxpolicy.compare(broken, healthy), ctxpolicy.compare(healthy, broken)
    assert (worse.verdict, worse.passes(), better.verdict, better.passes()) == ("worse", False, "better", True)
    assert worse.before.per_request == ((WRITTEN + 3 * READ) / 4, 0)
    assert worse.after.per_request.usd == WRITTEN
    assert worse.after.per_request.lost_usd == pytest.approx(3 * (WRITTEN - READ) / 4, rel=Decimal("0.01"))
    assert [(each.cause, each.state) for each in (*worse.causes, *better.routes[0].causes)] == [
        ("system_changed", "appeared"),
        ("system_changed", "went"),
    ]


def test_only_the_flag_makes_a_comparison_fail_the_build(cli, log):
    healthy, broken = log(calls("a")), log(calls("a", broken=True))
    shown = cli("audit", broken, "--against", healthy)
    assert (shown.status, "worse, with more lost" in said(shown)) == (0, True)
    assert "system_changed appeared" in said(shown)
    assert cli("audit", broken, "--against", healthy, "--fail-if-worse").status == 1
    assert cli("audit", healthy, "--against", broken, "--fail-if-worse").status == 0
    ran = cli("audit", broken, "--against", healthy, "--fail-if-worse", "--format", "json")
    document = ran.json["comparison"]
    assert (ran.status, document["passed"], document["after"]["per_request"]["usd"]) == (1, False, "0.0375")
    assert document.items() >= ctxpolicy.compare(broken, healthy).as_json().items()


def test_a_longer_log_is_not_a_worse_one(log):
    assert ctxpolicy.compare(log(calls("a", 40, broken=True)), log(calls("a", 20, broken=True))).verdict == "same"
    # Half of the short log is its cold start, which loses nothing.
    longer = ctxpolicy.compare(log(calls("a", 20, broken=True)), log(calls("a", 2, broken=True)))
    assert (longer.verdict, longer.routes[0].verdict) == ("same", "same")
    # Fewer reads share the one write, which costs more a request and loses nothing.
    short = ctxpolicy.compare(log(calls("a", 2)), log(calls("a", 20)))
    assert (short.verdict, short.passes()) == ("costlier", True)
    assert ctxpolicy.compare(log(calls("a", 20)), log(calls("a", 2))).verdict == "cheaper"


def test_more_traffic_on_a_losing_route_is_no_change(log):
    before = log(calls("a", 40), calls("b", 20, broken=True))
    comparison = ctxpolicy.compare(log(calls("a", 40), calls("b", 40, broken=True)), before)
    assert comparison.after.per_request.lost_usd > comparison.before.per_request.lost_usd * Decimal("1.4")
    assert (comparison.verdict, comparison.passes()) == ("same", True)


def test_one_route_that_broke_fails_though_another_was_mended(cli, log):
    before, after = log(calls("a", 20, broken=True), calls("b")), log(calls("a", 20), calls("b", broken=True))
    ran = cli("audit", after, "--against", before, "--fail-if-worse")
    assert (ran.status, "worse on 1 route; in all it is better" in said(ran)) == (1, True)


def test_a_new_route_that_loses_is_worse(log):
    comparison = ctxpolicy.compare(log(calls("a"), calls("b", broken=True)), log(calls("a")))
    assert (comparison.verdict, [route.verdict for route in comparison.routes]) == ("worse", ["new", "same"])


def test_routes_are_paired_by_evidence_and_not_by_their_numbers(log):
    before = log(
        calls("named", route="support"),
        calls("kept"),
        calls("edited", tools=["find"]),
        calls("rewritten", tools=["search", "fetch"]),
        calls("", system=writing("gone", 900)),
        calls("resized", tools=["a", "bb", "ccc", "dddd"]),
    )
    after = log(
        calls("other words", tools=["a", "bb", "ccc", "dddd", "eeeee"]),
        calls("", system=writing("new", 150)),
        calls("from scratch", tools=["fetch", "search"]),
        calls("", system=writing("edited", 300) + writing("more", 2), tools=["find", "open"]),
        calls("kept"),
        calls("named anew", route="support"),
    )
    assert pairs(ctxpolicy.compare(after, before)) == {
        ("support", "support", "name"),
        ("route-1", "route-5", "signs"),
        ("route-2", "route-4", "system_prompt"),
        ("route-3", "route-3", "tools"),
        ("route-5", "route-1", "size"),
        (None, "route-2", None),
        ("route-4", None, None),
    }


def test_a_tie_or_two_names_pair_nothing_and_lone_routes_pair(log):
    tied = ctxpolicy.compare(log(calls("c"), calls("d")), log(calls("a"), calls("b")))
    renamed = ctxpolicy.compare(log(calls("b", route="b")), log(calls("a", route="a")))
    assert {route.verdict for route in (*tied.routes, *renamed.routes)} == {"new", "gone"}
    lone = ctxpolicy.compare(log(calls("b", tools=["find"])), log(calls("a")))
    assert pairs(lone) == {("route-1", "route-1", "only_route")}


@pytest.mark.parametrize(
    ("after", "words"),
    [
        ({"model": "claude-opus-4-6"}, "the earlier log is of claude-sonnet-4-6 and the later of claude-opus-4-6"),
        ({"simulated": True}, "the earlier log has recorded usage and the later simulated usage"),
        ({"response": None}, "the earlier log has recorded usage and the later no usage"),
        ({"times": 1}, "the later log's loss is unknown"),
        ({"model": "unheard-of"}, "the later log's cost is unknown"),
    ],
)
def test_logs_that_are_not_comparable_pass_on_no_terms(cli, log, after, words):
    ran = cli("audit", log(calls("a", **after)), "--against", log(calls("a")), "--fail-if-worse", "--allow-unknown")
    assert (ran.status, "not comparable" in said(ran), words in said(ran)) == (1, True, True), ran.out


def test_two_simulated_logs_compare_and_are_called_so(log):
    comparison = ctxpolicy.compare(log(calls("a", simulated=True)), log(calls("a", simulated=True)))
    assert (comparison.verdict, "simulated" in comparison.notices[0]) == ("same", True)


def test_a_route_that_changed_its_model_is_a_gap(log):
    after = log(calls("a"), calls("b", model="claude-opus-4-6"))
    comparison = ctxpolicy.compare(after, log(calls("a"), calls("b")))
    assert comparison.gaps == ("route-2 moved from claude-sonnet-4-6 to claude-opus-4-6",)
    assert [each.verdict for each in (comparison, *comparison.routes)] == ["same", "unknown", "same"]
    assert (comparison.passes(), comparison.passes(allow_unknown=True)) == (False, True)


def test_damage_to_the_earlier_log_is_named(cli, log):
    before, after = log(calls("a")), log(calls("a"))
    before.write_text(before.read_text() + '{"request": {"mod\n')
    ran = cli("audit", after, "--against", before, "--fail-if-worse")
    assert (ran.status, "the earlier log has 1 unreadable line" in said(ran)) == (1, True)
    assert f"{before}:5" in ran.err
    assert cli("audit", after, "--against", before, "--fail-if-worse", "--allow-unknown").status == 0


def test_failures_and_keep_alives_neither_thin_the_cost_nor_shift_the_pairs(log):
    first, *rest = calls("a", conversation="c")
    failed = first | {"status": 529, "response": {"type": "error", "error": {"type": "overloaded_error"}}}
    warmed = reply(issued("warm"), 0, cache_read_input_tokens=10_000) | {"stop_reason": "max_tokens"}
    keep_alive = first | {"request": first["request"] | {"max_tokens": 0}, "response": warmed}
    after = log([failed, first, keep_alive, *rest])
    comparison = ctxpolicy.compare(after, log(calls("a", conversation="c")), per_request=True)
    assert (comparison.after.requests, comparison.after.per_request.usd) == (4, (WRITTEN + 4 * READ) / 4)
    assert [(was.line, now.line) for was, now in comparison.requests] == [(1, 2), (2, 4), (3, 5), (4, 6)]


def test_requests_stand_beside_the_same_turn_of_their_conversation(cli, log):
    before = log(calls("a", 2, conversation="x"), calls("a", 2, conversation="y"))
    after = log(calls("a", 3, conversation="y"), calls("a", 1, conversation="x"))
    listed = ctxpolicy.compare(after, before, per_request=True).requests
    assert [(was and was.line, now and now.line) for was, now in listed] == [
        (3, 1),
        (4, 2),
        (None, 3),
        (1, 4),
        (2, None),
    ]
    shown = said(cli("audit", after, "--against", before, "--per-request"))
    assert f"{before}:4 hit $0.0030 $0.00 {after}:2 hit $0.0030 $0.00" in shown
    document = cli("audit", after, "--against", before, "--per-request", "--format", "json").json["comparison"]
    assert (document["requests"][2]["before"], document["requests"][2]["after"]["line"]) == (None, 3)


def test_what_cannot_be_compared_is_refused(cli, log, tmp_path):
    one = log(calls("a"))
    for options in (["--fail-if-worse"], ["--against", one], ["--against", tmp_path], ["--against", "missing"]):
        assert cli("audit", one, *options).status == 2
    assert cli("audit", "-", "--against", "-").status == 2
    many = ctxpolicy.audit(log(*(calls("", 1, system="Hi", route=f"r{n}") for n in range(51))))
    with pytest.raises(ctxpolicy.CannotRun, match="every_total"):
        ctxpolicy.compare(many, one)
    with pytest.raises(ctxpolicy.CannotRun, match="per_request"):
        ctxpolicy.compare(ctxpolicy.audit(one), one, per_request=True)
