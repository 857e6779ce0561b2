"""A plan's figures, through the command. Usage is written out, and costs follow from the list prices."""

import json
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from ctxpolicy.analysis import planning
from ctxpolicy.core.coverage import Coverage, Unseen
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import parse_usage
from ctxpolicy.facts import Facts
from tests.traffic import DAY, MARK, NOON, at, body, chat, prose, result, text, tool, user, write_trace
from tests.transcripts_for_plans import session, transcript, usage

SONNET, OPUS = "claude-sonnet-5-5", "claude-opus-5-5"
# USD a token on Sonnet 5.5. Opus 5.5 costs twice as much.
INPUT, READ, WRITE_5M, WRITE_1H = 2e-6, 0.1e-6, 2.5e-6, 4e-6


def answered(second, request, counts, reply=(), **fields):
    response = {"id": f"msg_{second}", "stop_reason": "end_turn", "usage": counts, **dict(reply)}
    return at(second, request, status=200, response=response, **fields)


def loop(turns, gap, marked=True, model=SONNET, start=0):
    """One conversation of 2,000 tokens that grows by 400 a turn. If marked, every later turn is a hit."""
    exchanges = []
    for turn in range(turns):
        total, shared = 2000 + 400 * turn, 1600 + 400 * turn if turn else 0
        counts = usage(0, shared, total - shared) if marked else usage(total)
        request = body(chat(turn + 1, model), model, cache_control=MARK if marked else ...)
        exchanges.append(answered(start + gap * turn, request, counts))
    return exchanges


def questions(count, gap, counts, document=None, **fields):
    """Calls that share a long document and ask their own question."""
    first = document or text(prose(320, "handbook"))
    asked = (user(first, text(f"Question {number}?")) for number in range(count))
    return [answered(gap * n, body([each], system=..., **fields), counts) for n, each in enumerate(asked)]


@pytest.fixture
def plan(cli, tmp_path):
    """The plan's JSON, with the written policy under `policy`."""

    def run(log, *options):
        path = write_trace(tmp_path / "log.jsonl", log) if isinstance(log, list) else log
        out = tmp_path / "out"
        ran = cli("plan", path, "--date", DAY, "--format", "json", "--out", out, *options)
        assert ran.status == 0, ran.err
        return ran.json | {"policy": json.loads((out / "policy.json").read_text())}

    return run


def usd(planned, name):
    return float(planned[name]["input_usd"])


def hindsight(planned):
    return next(float(each["input_usd"]) for each in planned["candidates"] if each["kind"] == "bound")


def chosen(planned):
    return [each["kind"] for each in planned["candidates"] if each["chosen"]]


def strategies(planned):
    return [route["policy"]["strategy"] for route in planned["routes"]]


def caching_in(planned):
    [strategy] = strategies(planned)
    return strategy["caching"]


def assert_left_as_sent(planned):
    assert all(each["caching"]["mode"] == "as_sent" for each in strategies(planned))
    assert planned["lossless"]["input_usd"] == planned["recorded"]["input_usd"]
    assert chosen(planned) == ["recorded"]


def single_calls(count, system):
    requests = (body(chat(1, number), system=system(number)) for number in range(count))
    return [answered(30 * number, request, usage(write_5m=2000)) for number, request in enumerate(requests)]


@pytest.mark.parametrize("count", [2, 40])
def test_calls_on_no_route_keep_their_markers_and_the_advice_has_its_price(plan, count):
    log = single_calls(count, lambda number: prose(120, number))
    planned = plan([replace(each, request=each.request | {"tools": [tool("a" * n)]}) for n, each in enumerate(log, 1)])
    assert planned["routes"] == []
    assert_left_as_sent(planned)
    [action] = planned["actions"]
    assert float(action["usd"]) == pytest.approx(count * 2000 * (WRITE_5M - INPUT))


@pytest.mark.parametrize(("count", "places"), [(3, []), (8, ["system", "automatic"]), (12, ["system"])])
def test_a_handful_of_requests_does_not_replace_the_applications_markers(plan, count, places):
    planned = plan(single_calls(count, lambda number: prose(120)))
    assert [point["at"] for point in caching_in(planned)["breakpoints"]] == places


def test_a_fast_loop_without_first_byte_times_is_left_alone(plan):
    planned = plan(loop(14, 0.8))
    assert_left_as_sent(planned)
    # Each token is written once, and turn n reads the 1,600 + 400 n before it.
    expected = 7200 * WRITE_5M + sum(1600 + 400 * turn for turn in range(1, 14)) * READ
    assert (usd(planned, "recorded"), usd(planned, "baseline")) == pytest.approx((expected, expected))


def test_a_request_cannot_precede_the_reply_that_it_continues(plan):
    planned = plan(loop(14, 0.8, marked=False))
    expected = 7200 * WRITE_5M + sum(1600 + 400 * turn for turn in range(1, 14)) * READ
    assert usd(planned, "lossless") == pytest.approx(expected, rel=0.01)


def test_recorded_reads_outrank_the_assumed_wait_for_a_reply(plan):
    document = text(prose(320, "handbook"), cache_control=MARK)
    first = questions(1, 0.8, usage(10, 0, 5000), document, cache_control=...)
    planned = plan(first + questions(14, 0.8, usage(10, 5000), document, cache_control=...)[1:])
    assert_left_as_sent(planned)
    assert usd(planned, "baseline") == pytest.approx(14 * 5010 * WRITE_5M, rel=0.01)


def test_misses_that_the_same_markers_should_have_hit_are_no_saving(plan):
    log = [answered(20 * turn, body(chat(turn + 1)), usage(write_5m=2000 + 400 * turn)) for turn in range(14)]
    assert_left_as_sent(plan(log))


def test_each_model_is_planned(plan):
    planned = plan(loop(14, 20, marked=False, model=OPUS) + loop(6, 20, marked=False, start=500))
    opus = 2 * (7200 * WRITE_5M + sum(1600 + 400 * turn for turn in range(1, 14)) * READ)
    sonnet = 4000 * WRITE_5M + sum(1600 + 400 * turn for turn in range(1, 6)) * READ
    assert [(each["policy"]["model"], each["requests"]) for each in planned["routes"]] == [(OPUS, 14), (SONNET, 6)]
    assert usd(planned, "lossless") == pytest.approx(opus + sonnet, rel=0.01)


def test_repricing_keeps_the_regional_rate(plan):
    request = body(chat(1), "us.anthropic.claude-sonnet-4-6", cache_control=...)
    planned = plan([answered(0, request, usage(2000), provider="bedrock")], "--model", "claude-opus-4-6")
    # $5 a million tokens, and a tenth more in one geography.
    assert usd(planned, "recorded") == pytest.approx(2000 * 5e-6 * 1.1)


def test_a_log_recorded_under_a_policy_keeps_that_policy(plan, tmp_path):
    first = plan(loop(14, 20, marked=False))
    (tmp_path / "first.json").write_text(json.dumps(first["policy"]))
    again = plan(loop(14, 20), "--policy", tmp_path / "first.json")
    assert (caching_in(again), chosen(again)) == (caching_in(first), ["recorded"])


def test_a_transcript_with_caching_off_is_told_to_turn_it_on(plan, tmp_path):
    planned = plan(transcript(tmp_path / "s.jsonl", [(20 * n, usage(30_000 + 1000 * n)) for n in range(10)]))
    cached = 39_000 * WRITE_5M + sum(30_000 + 1000 * n for n in range(9)) * READ
    assert usd(planned, "baseline") == pytest.approx(cached)
    action = planned["actions"][0]
    assert ("DISABLE_PROMPT_CACHING" in action["detail"], action["hypothetical"]) == (True, False)
    assert float(action["usd"]) == pytest.approx(345_000 * INPUT - cached)
    assert_left_as_sent(planned)


def growing(gap, lifetime, hits=True):
    """Six replies over a history of 20,000 tokens that grows by 1,000."""
    reads = [19_000 + 1000 * n if n and hits else 0 for n in range(6)]
    return [(gap * n, usage(0, read, **{lifetime: 20_000 + 1000 * n - read})) for n, read in enumerate(reads)]


def test_lifetimes_that_already_suit_each_kind_of_traffic_need_no_change(plan, tmp_path):
    planned = plan(session(tmp_path / "logs", growing(1500, "write_1h"), growing(10, "write_5m")))
    assert planned["actions"] == []
    assert_left_as_sent(planned)
    costs = {name: {key: float(value) for key, value in each.items()} for name, each in planned["lifetimes"].items()}
    for_5m, for_1h = (25_000 * write + 110_000 * READ for write in (WRITE_5M, WRITE_1H))
    assert costs["promptCacheTtl"] == pytest.approx({"recorded": for_1h, "5m": 135_000 * WRITE_5M, "1h": for_1h})
    assert costs["subagentPromptCacheTtl"] == pytest.approx({"recorded": for_5m, "5m": for_5m, "1h": for_1h})


def test_each_lifetime_setting_is_priced_against_what_its_traffic_paid(plan, tmp_path):
    planned = plan(session(tmp_path / "logs", growing(10, "write_1h"), growing(1500, "write_5m", hits=False)))
    savings = {each["detail"]: float(each["usd"]) for each in planned["actions"][1:]}
    assert savings == pytest.approx(
        {
            "Set promptCacheTtl to 5m in Claude Code's settings.": 25_000 * (WRITE_1H - WRITE_5M),
            "Set subagentPromptCacheTtl to 1h in Claude Code's settings.": (
                135_000 * WRITE_5M - 25_000 * WRITE_1H - 110_000 * READ
            ),
        }
    )


def test_keep_alives_are_not_offered_for_claude_code(plan, tmp_path):
    planned = plan(transcript(tmp_path / "s.jsonl", growing(400, "write_5m", hits=False)))
    assert {each["title"]: each["hypothetical"] for each in planned["actions"]} == {
        "Use the 1h cache lifetime for main conversations": False,
    }
    assert_left_as_sent(planned)


def test_markers_that_usage_cannot_place_are_not_replaced_on_a_guess(plan, tmp_path):
    """Each prompt is longer than the last, as a history would be. So would ever longer questions on one document."""
    lines = []
    for n in range(20):
        counts = usage(3000 + 500 * n, 5000 if n else 0, 0 if n else 5000)
        time = datetime.fromtimestamp(NOON + 20 * n, UTC).isoformat()
        lines.append({"conversation": "c", "time": time, "response": {"model": SONNET, "usage": counts}})
    (tmp_path / "usage.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    planned = plan(tmp_path / "usage.jsonl")
    assert_left_as_sent(planned)
    assert "cache_control" in planned["actions"][0]["detail"]


def with_iterations(*calls):
    return usage(2000, iterations=[usage(tokens, type=kind, **fields) for kind, tokens, fields in calls])


@pytest.mark.parametrize(
    ("counts", "reply", "fields", "expected"),
    [
        pytest.param(
            with_iterations(("message", 2000, {}), ("advisor_message", 9000, {"model": OPUS}), ("message", 2500, {})),
            {},
            {},
            4500 * INPUT + 9000 * 2 * INPUT,
            id="advisor",
        ),
        pytest.param(
            with_iterations(("compaction", 2000, {}), ("message", 700, {})), {}, {}, 2700 * INPUT, id="compaction"
        ),
        pytest.param(
            with_iterations(("message", 2000, {"output_tokens": 0}), ("fallback_message", 2000, {"model": OPUS})),
            {},
            {},
            2000 * 2 * INPUT,
            id="fallback",
        ),
        pytest.param(usage(2000, output_tokens=0), {"stop_reason": "refusal"}, {}, 0, id="unbilled refusal"),
        pytest.param(
            usage(15_000),
            {"content": [{"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}]},
            {},
            15_000 * INPUT,
            id="server tool passes",
        ),
        pytest.param(usage(2000, output_tokens=0), {}, {"max_tokens": 0}, 2000 * INPUT, id="keep-alive"),
    ],
)
def test_every_kind_of_call_costs_what_the_audit_says_in_every_candidate(plan, counts, reply, fields, expected):
    plain, other = (body(chat(1, n), system=prose(120, n), cache_control=...) for n in range(2))
    planned = plan([answered(0, plain, usage(2000)), answered(30, other | fields, counts, reply)])
    assert usd(planned, "recorded") == pytest.approx(2000 * INPUT + expected)
    assert planned["actions"] == []
    assert_left_as_sent(planned)
    # Nothing repeats, so a marker adds a quarter to each prompt and leaves the rest alone.
    assert 0.99 * 2000 <= (usd(planned, "baseline") - usd(planned, "recorded")) / (WRITE_5M - INPUT) <= 4600


def test_the_held_back_saving_is_a_share_of_what_was_paid(plan):
    planned = plan(questions(12, 20, usage(5010), cache_control=...))
    # The six held back write the document once and read it five times.
    share = 1 - (5000 * (WRITE_5M + 5 * READ) + 60 * INPUT) / (6 * 5010 * INPUT)
    assert planned["holdout"]["high"] <= 1
    assert planned["holdout"]["saving"] == pytest.approx(share, abs=0.005)


@pytest.mark.parametrize("is_marked", [False, True])
def test_a_single_fan_out_is_pre_warmed_for_five_minutes(plan, is_marked):
    document = text(prose(320, "handbook"), **({"cache_control": MARK} if is_marked else {}))
    counts = usage(10, 0, 5000) if is_marked else usage(5010)
    planned = plan(questions(8, 0.01, counts, document, cache_control=...))
    caching = caching_in(planned)
    assert ([point["ttl"] for point in caching["breakpoints"]], caching["prewarm"]) == (["5m"], True)
    # One request with max_tokens 0 writes the document, and all eight read it.
    assert usd(planned, "lossless") == pytest.approx(5000 * (WRITE_5M + 8 * READ) + 90 * INPUT, rel=0.01)
    assert hindsight(planned) <= usd(planned, "lossless")


def test_hindsight_covers_a_place_that_the_search_does_not_try(plan):
    """Ten shared blocks, then thirty of each request's own. A marker on the tenth would be read by all but one."""
    shared = [text(prose(40, block)) for block in range(10)]
    asked = (user(*shared, *(text(f"Note {n}.{block}") for block in range(30))) for n in range(6))
    log = [answered(20 * n, body([each], system=..., cache_control=...), usage(6000)) for n, each in enumerate(asked)]
    assert hindsight(plan(log)) <= 5500 * (WRITE_5M + 5 * READ) + 6 * 500 * INPUT


def test_no_clearing_is_priced_where_a_kept_tool_cannot_be_told_from_the_others(plan, tmp_path):
    rows = [(10 * n, usage(0, 10_000 * n, 10_000)) for n in range(12)]
    path = transcript(tmp_path / "s.jsonl", rows)
    results = json.dumps([result(content="x" * 36_000)], separators=(",", ":"))
    path.write_text(path.read_text().replace('"Go on."', results))
    assert not [note for note in plan(path)["notes"] if "--keep-tool" in note]
    planned = plan(path, "--keep-tool", "Read")
    assert [note for note in planned["notes"] if "--keep-tool" in note]
    assert not [each for each in planned["candidates"] if each["kind"] == "reduced"]


def counts_only(rows, conversation="c", start=0):
    """`rows` are a second and a usage for each request."""
    logged = (answered(start + second, body(chat(1)), counts, conversation=conversation) for second, counts in rows)
    return [replace(each, request=None) for each in logged]


def notes(planned):
    return " ".join(planned["notes"])


@pytest.mark.parametrize(
    ("rows", "saving"),
    [
        pytest.param(
            [(20 * n, usage(20_000 + 1000 * n)) for n in range(14)],
            371_000 * INPUT - 33_000 * WRITE_5M - 338_000 * READ,
            id="never marked",
        ),
        pytest.param(
            [(400 * n, usage(write_5m=20_000 + 1000 * n)) for n in range(14)],
            338_000 * (WRITE_5M - READ) - 371_000 * READ,
            id="always expired",
        ),
    ],
)
def test_a_repeat_that_no_read_shows_is_advice_and_never_the_policy(plan, rows, saving):
    planned = plan(counts_only(rows))
    assert_left_as_sent(planned)
    [action] = planned["actions"]
    assert ("assumes" in action["detail"], float(action["usd"])) == (True, pytest.approx(saving))
    assert "bound" not in [each["kind"] for each in planned["candidates"]]


def hits_for_an_hour(turns):
    """A history of 20,000 tokens that grows by 1,000 every 20 seconds, and is read each time."""
    return [(20 * n, usage(0, 19_000 + 1000 * n, 0, 1000) if n else usage(write_1h=20_000)) for n in range(turns)]


def test_fast_traffic_alone_makes_a_shorter_lifetime_advice_and_not_the_policy(plan):
    planned = plan(counts_only(hits_for_an_hour(14)))
    assert_left_as_sent(planned)
    [action] = planned["actions"]
    assert ("(5m)" in action["detail"], float(action["usd"])) == (True, pytest.approx(33_000 * (WRITE_1H - WRITE_5M)))


def test_recorded_reads_and_a_pause_are_evidence_enough_for_a_shorter_lifetime(plan):
    planned = plan(counts_only([*hits_for_an_hour(14), (90_000, usage(write_1h=34_000))]))
    assert caching_in(planned)["breakpoints"] == [{"at": "automatic", "index": 0, "ttl": "5m"}]
    assert usd(planned, "lossless") == pytest.approx(67_000 * WRITE_5M + 338_000 * READ)


def test_a_read_that_stops_short_of_the_last_prompt_does_not_move_the_marker_to_the_end(plan):
    """A document and the question after it both have markers. One on the question alone would never be read."""
    rows = [(20 * n, usage(0, 20_000, 0, 100) if n else usage(write_1h=20_100)) for n in range(14)]
    assert_left_as_sent(plan(counts_only(rows)))


def test_a_log_without_prompts_or_conversations_gets_no_verdict(plan, cli, tmp_path):
    planned = plan(counts_only(hits_for_an_hour(14), None))
    assert (planned["candidates"], planned["actions"], planned["baseline"]["input_usd"]) == ([], [], None)
    assert planned["routes"] == []
    printed = " ".join(cli("plan", tmp_path / "log.jsonl", "--date", DAY).out.split())
    assert printed.startswith("Input cost $0.1658 as recorded. No plan can be made from this log.")
    assert "`conversation`" in printed


def test_requests_that_nothing_is_known_about_stay_at_their_cost(plan):
    hits = counts_only([(20 * n, usage(10, 4990)) for n in range(30)], None, start=1000)
    planned = plan(loop(14, 20, marked=False) + hits)
    chat_usd = 7200 * WRITE_5M + sum(1600 + 400 * turn for turn in range(1, 14)) * READ
    expected = pytest.approx(chat_usd + 30 * (10 * INPUT + 4990 * READ), rel=0.01)
    assert (usd(planned, "baseline"), usd(planned, "lossless")) == (expected, expected)
    assert [each["caching"]["mode"] for each in strategies(planned)] == ["managed", "as_sent"]
    assert "no prompt and no conversation" in notes(planned)


def test_a_keep_alive_holds_a_document_for_the_next_conversation(plan):
    planned = plan(questions(8, 5000, usage(5010), cache_control=...))
    caching = caching_in(planned)
    assert [point["ttl"] for point in caching["breakpoints"]] == ["1h"]
    # One write, seven reads by requests, and eight by the keep-alive that follows each.
    assert usd(planned, "lossless") == pytest.approx(5000 * (WRITE_1H + 15 * READ) + 160 * INPUT, rel=0.01)


def test_markers_that_pay_where_the_search_does_not_look_are_not_said_to_be_useless(plan):
    shared = [text(prose(40, block), **({"cache_control": MARK} if block == 9 else {})) for block in range(10)]
    log = []
    for n in range(14):
        own = [text(f"Note {n}.{block}") for block in range(30)]
        request = body([user(*(text(f"Part {block}") for block in range(4)), *shared, *own)], system=...)
        del request["cache_control"]
        log.append(answered(20 * n, request, usage(500, 5500) if n else usage(500, 0, 5500)))
    planned = plan(log)
    assert_left_as_sent(planned)
    assert planned["notes"][0] == "No other markers would save 2%."


def by_guard(log):
    return [replace(each, marked_by_guard=True) for each in log]


def test_the_markers_that_a_guard_placed_stay_in_the_policy(plan):
    planned = plan(by_guard(loop(14, 20)))
    assert caching_in(planned)["breakpoints"] == [{"at": "automatic", "index": 0, "ttl": "5m"}]
    assert planned["lossless"]["input_usd"] == planned["recorded"]["input_usd"]


def test_a_guards_keep_alives_are_planned_again_and_paid_for_once(plan):
    log = loop(14, 400)
    for turn, each in enumerate(list(log)):
        log.append(answered(400 * turn + 290, each.request | {"max_tokens": 0}, usage(0, 2000 + 400 * turn)))
    planned = plan(by_guard(sorted(log, key=lambda each: each.time)))
    assert caching_in(planned)["keep_alive"]["rules"][-1]["max_count"] == 1
    # Turns read 57,200 tokens, and the keep-alive after each reads 64,400 in all.
    expected = 7200 * WRITE_5M + (57_200 + 64_400) * READ
    assert (usd(planned, "recorded"), usd(planned, "lossless")) == pytest.approx((expected, expected), rel=0.005)


def test_a_guards_log_gives_no_cost_for_requests_left_as_sent(plan, tmp_path):
    stated = plan(loop(14, 20))["policy"]
    stated["enforce"]["routes"] = [{"name": "all", "model": stated["models"][0]["id"]}]
    (tmp_path / "out" / "policy.json").write_text(json.dumps(stated))
    planned = plan(by_guard(loop(14, 20)))
    assert (caching_in(planned)["mode"], planned["lossless"]["input_usd"]) == ("as_sent", None)


def test_repricing_names_the_model_and_gives_what_was_paid(plan, cli, tmp_path):
    planned = plan(loop(14, 20, marked=False), "--model", OPUS)
    assert float(planned["repriced"]["paid_usd"]) == pytest.approx(64_400 * INPUT)
    printed = " ".join(cli("plan", tmp_path / "log.jsonl", "--date", DAY, "--model", OPUS).out.split())
    assert printed.startswith(f"You paid $0.1288 for input. On {OPUS} the same requests would cost $0.2576.")


def test_conversations_held_back_keep_the_neighbours_that_share_their_entries(plan):
    """Every other call alone would come 400 seconds apart, and find nothing."""
    planned = plan(questions(12, 200, usage(5010), cache_control=...))
    share = 1 - (5000 * (WRITE_5M + 5 * READ) + 60 * INPUT) / (6 * 5010 * INPUT)
    assert planned["holdout"]["saving"] == pytest.approx(share, abs=0.005)
    # One of the six pays for the write and five do not, which leaves the interval too wide to print.
    assert ("differ too much" in notes(planned), "95%" in notes(planned)) == (True, False)


def test_no_hit_is_promised_at_the_instant_that_an_entry_expires(plan):
    planned = plan(loop(14, 300, marked=False))
    assert usd(planned, "baseline") == pytest.approx(64_400 * WRITE_5M, rel=0.01)
    assert "once at most" in planned["actions"][0]["detail"]


@pytest.mark.parametrize(("count", "mode"), [(4, "as_sent"), (24, "managed")])
def test_a_saving_must_exceed_the_cost_of_one_request(plan, count, mode):
    """Each pair shares a document, so a marker saves about a ninth."""
    log = []
    for n in range(count):
        asked = user(text(prose(100, n // 2)), text(prose(200, f"own {n}")))
        log.append(answered(20 * n, body([asked], system=..., cache_control=...), usage(4500)))
    assert caching_in(plan(log))["mode"] == mode


def test_a_document_in_one_block_with_its_question_is_advised_apart(plan):
    asked = (body([user(f"{prose(320, 'handbook')} Question {n}?")], system=..., cache_control=...) for n in range(3))
    planned = plan([answered(10 * n, request, usage(4000)) for n, request in enumerate(asked)])
    (action,) = planned["actions"]
    assert action["title"].startswith("Put what repeats in a block of its own")
    assert float(action["usd"]) == pytest.approx(2 * 4000 * (INPUT - READ), rel=0.02)


@pytest.mark.parametrize("conversation", [None, "c"])
def test_telemetry_is_told_of_its_own_setting_and_not_of_our_fields(conversation):
    spans = Coverage("SDK spans", Unseen.PROMPT, "Turn on content capture.")
    shared = {"model": SONNET, "conversation": conversation, "coverage": spans}
    calls = [Exchange(time=NOON + 20 * n, usage=parse_usage(usage(20_000 + 1000 * n)), **shared) for n in range(6)]
    notes = " ".join(planning.plan(calls, Facts(date.fromisoformat(str(DAY)))).notes)
    assert "Turn on content capture." in notes
    assert "Log the requests" not in notes
