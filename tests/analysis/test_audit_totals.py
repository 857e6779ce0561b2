"""Totals by label. Opus 5.5 lists, for a million tokens, $4 uncached, $5 written, $0.20 read and $20 of output."""

import json
from decimal import Decimal

import pytest

import ctxpolicy
from ctxpolicy.analysis.audit import subtotals
from ctxpolicy.analysis.audit.result import Repeated, Source
from ctxpolicy.cli import audit_text
from ctxpolicy.readers import Log, trace_line
from tests.traffic import DAY, body, chat

OPUS = "claude-opus-5-5"
SUNDAY, MONDAY = "2026-12-27T23:00:00Z", "2026-12-28T01:00:00Z"


def call(time=MONDAY, written=10_000, conversation="c", model=OPUS, **labels):
    usage = {"input_tokens": 0, "cache_creation_input_tokens": written, "output_tokens": 100}
    return {"time": time, "conversation": conversation, "response": {"model": model, "usage": usage}, **labels}


@pytest.fixture
def write(tmp_path):
    def written(*lines):
        path = tmp_path / "log.jsonl"
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        return path

    return written


@pytest.fixture
def log(write):
    """$0.052 and then $0.102 for one conversation, which loses 10,000 tokens overnight; and $0.012 unlabelled."""
    return write(
        call(SUNDAY, project="shop", agent_type="Explore", user_id="u1"),
        call(MONDAY, 20_000, project="shop", agent_type="Explore", user_id="u2", id="late"),
        call(MONDAY, 2000, "d"),
    )


def test_each_request_counts_under_its_own_labels_and_week(cli, log):
    by = cli("audit", log, "--format", "json", "--date", DAY).json["by"]
    rows = {key: [(row["name"], row["usd"], row["lost_usd"]) for row in by[key]] for key in by if key != "source"}
    unlabelled = ("not recorded", "0.012", None)
    assert rows == {
        "project": [("shop", "0.154", "0.048"), unlabelled],
        "agent": [("Explore", "0.154", "0.048"), unlabelled],
        "user": [("u2", "0.102", "0.048"), ("u1", "0.052", None), unlabelled],
        "week": [("2026-12-21", "0.052", None), ("2026-12-28", "0.114", "0.048")],
    }


def test_a_conversation_has_a_title_and_leads_to_its_miss(log):
    named, bare = ctxpolicy.audit(log, day=DAY).as_json()["conversations"]
    assert (named["title"], bare["title"]) == ("shop (Explore), 2026-12-27 23:00", "d, 2026-12-28 01:00")
    assert (named["id"], named["project"], named["user"], bare["project"]) == ("c", "shop", "u2", None)
    [miss] = named["worst_misses"]
    assert (miss["id"], miss["file"], miss["line"]) == ("late", str(log), 2)
    assert (miss["time"], miss["cause"], miss["lost_usd"]) == ("2026-12-28T01:00:00+00:00", "ttl_expired", "0.048")


def test_only_the_costliest_misses_are_kept(write):
    log = write(*(call(f"2026-12-28T0{hour}:00:00Z", 10_000 * hour) for hour in range(1, 7)))
    [conversation] = ctxpolicy.audit(log, day=DAY).conversations
    assert [(miss.line, miss.lost_usd) for miss in conversation.worst_misses] == [
        (line, Decimal("0.048") * (line - 1)) for line in (6, 5, 4)
    ]


@pytest.mark.parametrize("names_kept", [20_000, 55])
def test_rows_past_the_bound_are_summed_as_other(write, monkeypatch, names_kept):
    monkeypatch.setattr(subtotals, "NAMES_KEPT", names_kept)
    log = write(*(call(written=1000 * n, conversation=f"c{n}", user_id=f"u{n}") for n in range(60, 0, -1)))
    first, *_, other = users = ctxpolicy.audit(log, day=DAY).by.user
    assert (len(users), first.name, other.name, other.spend.requests) == (51, "u60", "other", 10)
    # 1,830,000 tokens written and 6,000 of output.
    assert sum(row.spend.usd for row in users) == Decimal("9.27")
    assert len(ctxpolicy.audit(log, day=DAY, every_total=True).by.user) == 60


def test_what_has_no_price_or_no_usage_is_not_shown_as_free(cli, write):
    estimated = {"time": MONDAY, "request": body(chat(1)), "project": "draft"}
    log = write(call(project="shop"), call(conversation="d", model="claude-unheard-of", project="lab"), estimated)
    cells = {row[0]: row[-2:] for row in map(str.split, cli("audit", log, "--by", "project").out.splitlines()) if row}
    assert cells["lab"] == cells["draft"] == ["unknown", "unknown"]
    assert cells["shop"] == ["$0.0520", "unknown"]


@pytest.mark.parametrize(
    ("by", "row"),
    [
        ("project", "shop 2 0 30,000 0 200 $0.1540 $0.0480"),
        ("agent", "Explore 2 0 30,000 0 200 $0.1540 $0.0480"),
        ("user", "u1 1 0 10,000 0 100 $0.0520 unknown"),
        ("week", "2026-12-21 1 0 10,000 0 100 $0.0520 unknown"),
        ("conversation", "shop (Explore), 2026-12-27 23:00 2 0 30,000 0 200 $0.1540 c"),
    ],
)
def test_by_prints_a_table(cli, log, by, row):
    assert row.split() in [line.split() for line in cli("audit", log, "--by", by, "--date", DAY).out.splitlines()]


def test_sources_and_repeats_are_shown_in_dollars(log):
    sources = [Source("mcp", "files\x1b[2J", 9000, Decimal("0.083")), Source("system", "", 900, Decimal("0.033"))]
    sources += [Source("tool", f"t{n}", 100, Decimal("0.01")) for n in range(5)]
    repeats = (Repeated("tool", "Read", 7, 4000, Decimal("0.02")),)
    audit = ctxpolicy.audit(log, day=DAY)._replace(sources=tuple(sources), repeats=repeats)
    usual, every = (" ".join(" ".join(audit_text.lines(audit, False, by)).split()) for by in (None, "source"))
    assert "$0.0830 (50%), system prompt $0.0330 (20%)" in usual
    assert "2 more $0.0200 (--by source). Repeated: tool Read 7 times, $0.0200." in usual
    assert "tool t4 100 $0.0100 6% repeated times tokens cost tool Read 7 4,000 $0.0200" in every
    assert "\x1b" not in usual + every
    assert audit.as_json()["by"]["source"][1] == {"kind": "system", "name": "", "tokens": 900, "usd": "0.033"}


def test_a_trace_keeps_its_labels_and_no_prompt_passes_for_one(write):
    log = Log([write(call(project="shop", agent_type={"name": "planner"}, user_id=7), call(user_id="a\nb", user="Hi"))])
    first, second = log
    assert (second.user, log.problem_count) == (None, 0)
    assert "`user_id` is not a name" in " ".join(log.notes())
    [again] = Log([write(json.loads(trace_line(first)))])
    assert (again.project, again.agent, again.user) == ("shop", "planner", "7")


LITELLM = {"id": "a", "call_type": "acompletion", "model": OPUS, "custom_llm_provider": "anthropic"}
LITELLM |= {"startTime": MONDAY, "prompt_tokens": 9, "completion_tokens": 1, "end_user": "visitor"}
GENERATION = {"id": "a", "traceId": "t", "type": "GENERATION", "model": OPUS, "startTime": MONDAY}
GENERATION |= {"usageDetails": {"input": 9, "output": 1}}
RUN = {"id": "a", "run_type": "llm", "start_time": MONDAY, "end_time": MONDAY, "prompt_tokens": 9}


def service(name):
    return {"resourceAttributes": {"service.name": name}, "lc_agent_name": "planner"}


@pytest.mark.parametrize(
    ("record", "labels"),
    [
        (
            LITELLM | {"metadata": {"user_api_key_team_alias": "shop", "user_api_key_user_id": "u1"}},
            ("shop", None, "u1"),
        ),
        (
            LITELLM | {"metadata": {"user_api_key_alias": "ci", "user_api_key_user_id": "default_user_id"}},
            ("ci", None, "visitor"),
        ),
        (GENERATION | {"userId": "u1", "metadata": json.dumps(service("shop"))}, ("shop", "planner", "u1")),
        (
            {"id": "t", "userId": "u1", "observations": [GENERATION | {"metadata": service("unknown_service")}]},
            (None, "planner", "u1"),
        ),
        (
            RUN | {"session_name": "shop", "extra": {"metadata": {"ls_model_name": OPUS, "user_id": "u1"}}},
            ("shop", None, "u1"),
        ),
    ],
)
def test_gateways_and_tracers_give_their_labels(write, record, labels):
    [exchange] = Log([write(record)])
    assert (exchange.project, exchange.agent, exchange.user) == labels


def test_a_long_log_is_totalled_across_batches(write):
    log = write(*(call(conversation=f"c{n}", project=f"p{n % 2}") for n in range(1010)))
    rows = ctxpolicy.audit(log, day=DAY).by.project
    assert [(row.name, row.spend.cache_write_tokens, row.spend.usd) for row in rows] == [
        (name, 5_050_000, Decimal("26.26")) for name in ("p0", "p1")
    ]


def test_a_count_past_all_reason_is_reported_and_the_rest_is_read(write, cli):
    result = cli("audit", write(call(written=10**400), call()))
    assert "log.jsonl:1: usage.cache_creation_input_tokens is not a token count" in result.err
    assert "2 requests" in result.out
