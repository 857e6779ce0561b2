"""What `audit` calls lost, and when it says that it cannot tell.

All usage is written out. Sonnet 5.5 costs $2 a million tokens uncached, $2.50 written and $0.10 read, and caches
from 512 tokens, so a token that repeats unmarked loses $1.90 a million.
"""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.prompt.fingerprint import fingerprint_of
from ctxpolicy.prompt.parts import Digests
from tests.traffic import MARK, NOON, assistant, prose, text, tool, user

MODEL = "claude-sonnet-5-5"
# About 2,000 tokens, and 1,000 for each message.
HEAD = prose(120)
SAID = [prose(60, seed) for seed in range(1, 10)]


def stamp(seconds):
    return None if seconds is None else datetime.fromtimestamp(NOON + seconds, UTC).isoformat()


def usage(uncached=0, read=0, written=0):
    counts = {"input_tokens": uncached, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    return counts | {"output_tokens": 10}


def line(seconds, counts, request=None, model=MODEL, **fields):
    response = counts and {"model": model, "usage": counts}
    return {"time": stamp(seconds), "request": request and request | {"model": model}, "response": response, **fields}


def turn(seconds, counts, **fields):
    return line(seconds, counts, conversation="c", **fields)


def request(turns, system=HEAD, marked=(), **fields):
    """`marked` names "system" and the indexes of messages."""

    def block(words, place):
        return text(words, cache_control=MARK) if place in marked else text(words)

    messages = [(assistant if n % 2 else user)(block(SAID[n], n)) for n in range(2 * turns - 1)]
    return {"max_tokens": 100, "system": [block(system, "system")], "messages": messages, **fields}


def transcript(session, model, prompts, content="Go on.", cached=False):
    lines, parent, before = [], None, 0
    for n, size in enumerate(prompts):
        counts = usage(read=before, written=size - before) if cached else usage(size)
        reply = {"id": f"msg_{session}{n}", "role": "assistant", "model": model, "content": [], "usage": counts}
        for step, message in enumerate(({"role": "user", "content": content}, reply)):
            uuid = f"{session}-{n}-{step}"
            place = {"uuid": uuid, "parentUuid": parent, "sessionId": session, "timestamp": stamp(40 * n + 4 * step)}
            lines.append(place | {"type": message["role"], "message": message})
            parent = uuid
        before = size
    return lines


@pytest.fixture
def run(cli, tmp_path):
    def on(lines, *options, command="audit"):
        path = tmp_path / "log.jsonl"
        path.write_text("".join(json.dumps(each) + "\n" for each in lines))
        return cli(command, path, "--date", "2027-01-01", *options)

    return on


@pytest.fixture
def audited(run):
    return lambda lines, *options: run(lines, "--format", "json", *options).json


@pytest.fixture
def lost(audited):
    """Lost tokens by cause."""

    def of(lines):
        result = audited(lines)
        assert Decimal(result["totals"]["lost_usd"] or 0) <= Decimal(result["totals"]["usd"])
        return {cause: loss["lost_tokens"] for cause, loss in result["causes"].items() if loss["lost_tokens"]}

    return of


def about(tokens):
    """Where only a part of a prompt repeats, or its last few tokens of framing do not, the size is an estimate."""
    return pytest.approx(tokens, rel=0.03)


def test_a_transcript_with_caching_off_loses_what_it_repeats(audited):
    result = audited(transcript("s", MODEL, [20_000, 22_000, 25_000, 26_000]))
    assert result["totals"]["lost_usd"] == "0.1273"  # (20,000 + 22,000 + 25,000) x $1.90
    (found,) = result["findings"]
    assert found["code"] == "cache_no_breakpoint"
    assert "DISABLE_PROMPT_CACHING" in found["remedy"]


def test_a_plan_sees_what_repeats_with_caching_off(run):
    plan = run(transcript("s", MODEL, [20_000, 22_000, 25_000, 26_000]), "--format", "json", command="plan").json
    # 26,000 written at $2.50 and 67,000 read at $0.10.
    assert float(plan["baseline"]["input_usd"]) == pytest.approx(0.0717)


HEAD_ONLY = [
    line(0, usage(1000, written=2000), request(1, marked=["system"])),
    line(30, usage(3000, read=2000), request(2, marked=["system"])),
    line(60, usage(5000, read=2000), request(3, marked=["system"])),
]


def test_a_marker_on_the_head_alone_loses_the_history(audited):
    result = audited(HEAD_ONLY)
    assert float(result["totals"]["lost_usd"]) == about(0.0076)  # (1,000 + 3,000) x $1.90
    assert [(found["code"], found["count"]) for found in result["findings"]] == [("cache_no_breakpoint", 2)]


def test_a_trace_of_hashes_shows_the_same(lost, facts):
    simulator, hashed = Simulator(facts, key=b"secret"), []
    for each in HEAD_ONLY:
        prompt = simulator.prompt(Exchange(model=MODEL, request=each["request"]))
        hashed.append(each | {"request": None, "fingerprint": fingerprint_of(prompt, each["request"], Digests())})
    assert lost(hashed) == {"no_breakpoint": about(4000)}


def ask(question, system=HEAD, before=()):
    return {"max_tokens": 100, "system": system, "messages": [user(*map(text, (*before, question)))]}


TOOLS = [tool(description=prose(60, 20), cache_control=MARK)]
THREAD = {"max_tokens": 100, "messages": [user("On.")], "thread": {"type": "continue", "previous_message_id": "m"}}
OPENED = turn(0, usage(3000), request=request(1, thread={"type": "create"}))
UNMARKED = {
    "a marker on the tools alone": (
        [
            line(0, usage(3000, written=1500), request(1, tools=TOOLS)),
            line(30, usage(5000, read=1500), request(2, tools=TOOLS)),
        ],
        3000,
    ),
    "a marker that stays in mid-history": (
        [
            line(0, usage(2000, written=3000), request(2, marked=[0])),
            line(30, usage(4000, read=3000), request(3, marked=[0])),
        ],
        2000,
    ),
    "a marker below the minimum": (
        [
            line(0, usage(3000), request(2, "Be brief.", ["system"])),
            line(30, usage(5000), request(3, "Be brief.", ["system"])),
        ],
        3000,
    ),
    "one system prompt, with another in between": (
        [line(0, usage(2010), ask("A?")), line(9, usage(1010), ask("B?", SAID[0])), line(19, usage(2010), ask("C?"))],
        2000,
    ),
    "one document": ([line(9 * n, usage(2010), ask(f"{n}?", "Be brief.", [HEAD])) for n in range(3)], 4000),
    "counts with caching off": ([turn(0, usage(3000)), turn(300, usage(5000))], 3000),
    "counts with a head marker": ([turn(0, usage(1000, written=2000)), turn(30, usage(3000, read=2000))], 1000),
    "counts that state what is shared": ([turn(0, usage(3000)), turn(30, usage(2900), shared_prefix_tokens=800)], 800),
    "the same with a head marker": (
        [turn(0, usage(1000, written=2000)), turn(30, usage(3000, read=2000), shared_prefix_tokens=2600)],
        600,
    ),
    "a quick turn, which holds the reply": ([line(0, usage(3000), request(1)), line(0, usage(5000), request(2))], 3000),
    "a quick turn in counts": ([turn(0, usage(3000)), turn(0.8, usage(5000), shared_prefix_tokens=3000)], 3000),
    "a thread": ([OPENED, turn(30, usage(3500), request=THREAD)], 3000),
}


@pytest.mark.parametrize("name", UNMARKED)
def test_what_repeats_unmarked_is_lost(lost, name):
    lines, tokens = UNMARKED[name]
    assert lost(lines) == {"no_breakpoint": about(tokens)}


@pytest.mark.parametrize("has_bodies", [True, False])
@pytest.mark.parametrize(
    ("seconds", "model"),
    [(301, MODEL), (30, "claude-opus-5-5")],
    ids=["after the lifetime", "on another model"],
)
def test_what_could_not_have_been_read_is_not_lost(lost, has_bodies, seconds, model):
    first, second = (request(1), request(2)) if has_bodies else (None, None)
    assert lost([turn(0, usage(3000), request=first), turn(seconds, usage(5000), request=second, model=model)]) == {}


NOT_LOST = {
    "questions sent at once": [line(0.5 * n, usage(2010), ask(f"{n}?")) for n in range(3)],
    "counts sent at once": [turn(0, usage(3000)), turn(0.5, usage(3100), shared_prefix_tokens=2000)],
    "counts below the minimum": [turn(0, usage(500)), turn(30, usage(5000))],
    "a stated prefix below the minimum": [turn(0, usage(3000)), turn(30, usage(5000), shared_prefix_tokens=500)],
    "a stated prefix after the lifetime": [turn(0, usage(3000)), turn(301, usage(5000), shared_prefix_tokens=3000)],
    "prompts below the minimum": [line(9 * n, usage(3010), ask(f"{n}?", HEAD), "claude-haiku-4-5") for n in range(2)],
    "a late thread": [OPENED, turn(301, usage(3500), request=THREAD)],
    "another workspace": [line(9 * n, usage(2010), ask("A?"), workspace=f"w{n}") for n in range(2)],
    "questions after a marked system prompt": [
        line(0, usage(1000, written=2000), ask(SAID[0], [text(HEAD, cache_control=MARK)])),
        line(9, usage(1900, read=2000), ask(SAID[1], [text(HEAD, cache_control=MARK)])),
    ],
    "a turn far larger than its estimate": [
        line(0, usage(written=3000), request(1, cache_control=MARK)),
        line(9, usage(read=3000, written=9000), request(2, cache_control=MARK)),
    ],
}


@pytest.mark.parametrize("name", NOT_LOST)
def test_nothing_is_lost(lost, name):
    assert lost(NOT_LOST[name]) == {}


def test_a_miss_and_an_unmarked_history_are_each_counted_once(audited):
    result = audited(
        [
            line(0, usage(1000, written=2000), request(1, f"10:01 {HEAD}", ["system"])),
            line(30, usage(3000, written=2000), request(2, f"10:02 {HEAD}", ["system"])),
        ]
    )
    # The head is written at $2.50 and the history sent at $2, where both could be read at $0.10.
    assert float(result["causes"]["system_changed"]["usd"]) == about(0.0048)
    assert float(result["causes"]["no_breakpoint"]["usd"]) == about(0.0019)
    assert float(result["totals"]["lost_usd"]) == about(0.0067)


def test_after_an_expiry_only_what_was_marked_is_lost(lost):
    expired = line(400, usage(3000, written=2000), request(2, marked=["system"]))
    assert lost([HEAD_ONLY[0], expired]) == {"ttl_expired": 2000}


def test_markers_that_a_gateway_strips_lose_what_repeats(lost):
    lines = [line(30 * n, usage(3000 + 2000 * n), request(1 + n, cache_control=MARK)) for n in range(2)]
    assert lost(lines) == {"unexplained": about(3000)}


@pytest.mark.parametrize(
    ("lines", "advice"),
    [
        ([line(9 * n, usage(2010), ask(f"{n}?")) for n in range(2)], "Put a marker on the last block that repeats"),
        ([line(9 * n, usage(3000 + 2000 * n), request(1 + n, f"10:0{n} {HEAD}")) for n in range(2)], "First keep"),
    ],
)
def test_automatic_caching_is_not_advised_where_it_would_only_write(audited, lines, advice):
    (found,) = audited(lines)["findings"]
    assert found["remedy"].startswith(advice)


def test_estimated_losses_are_not_set_against_recorded_spending(audited):
    estimated = [line(30 * n, None, request(n)) for n in (1, 2, 3, 4)]
    result = audited([turn(0, usage(written=600)), turn(9, usage(10, read=600)), *estimated])
    assert (result["totals"]["lost_usd"], result["unjudged"]) == ("0", {"no_usage": 3})
    assert {each["lost_usd"] for each in result["conversations"]} == {"0"}
    assert float(audited(estimated)["totals"]["lost_usd"]) > 0


def test_an_unbilled_refusal_loses_nothing(audited):
    refused = turn(30, usage(5000) | {"output_tokens": 0})
    refused["response"]["stop_reason"] = "refusal"
    assert audited([turn(0, usage(3000)), refused])["totals"]["lost_usd"] == "0"


def test_a_read_renews_its_entry(audited):
    """The entry written at 0 s is read at 200 s, so it is there at 400 s for a request that goes another way."""
    branch = request(2, cache_control=MARK)
    branch["messages"][1:] = [assistant(SAID[7]), user(SAID[8])]
    lines = [
        line(0, usage(written=3000), request(1, cache_control=MARK)),
        line(200, usage(read=3000, written=2000), request(2, cache_control=MARK)),
        line(400, usage(read=3000, written=2000), branch),
    ]
    rows = audited(lines, "--per-request")["requests"]
    assert [row["cache"]["predicted_read_tokens"] for row in rows] == [0, 3000, 3000]


UNKNOWN = {
    "no_history": [line(9 * n, usage(3000)) for n in range(3)],
    "alone": [line(0, usage(3000), request(1))],
    "no_price": [turn(9 * n, usage(written=3000), model="claude-unheard-of") for n in range(2)],
    "damaged": [line(9 * n, usage(3000), fingerprint={"version": 1, "parts": 7}) for n in range(2)],
    "no_time": [line(None, None, request(n, cache_control=MARK)) for n in (1, 2, 3)],
    "history_unclear": [turn(9 * n, usage(5000 - 1000 * n)) for n in range(3)],
    "no_usage": [line(9 * n, None, THREAD) for n in range(2)],
}


@pytest.mark.parametrize("reason", UNKNOWN)
def test_a_log_that_cannot_show_a_loss_does_not_say_that_none_was_lost(run, audited, reason):
    lines = UNKNOWN[reason]
    headline = run(lines).out.splitlines()[0]
    assert "loss to cache misses unknown (" in headline
    assert "$0.00 " not in headline
    result = audited(lines)
    assert result["totals"]["unjudged_requests"] == len(lines)
    assert next(iter(result["unjudged"])) == reason
    assert result["notices"][0].startswith("The loss is unknown for")


def test_a_log_that_cannot_show_a_loss_still_gives_a_report(run, tmp_path):
    assert run(UNKNOWN["no_history"], "--out", tmp_path / "out").status == 0
    assert "The loss is unknown for 3 requests" in (tmp_path / "out" / "report.md").read_text()


HEALTHY = [turn(0, usage(written=3000)), turn(30, usage(read=3000, written=1000))]


@pytest.mark.parametrize(
    ("lines", "headline"),
    [
        (HEALTHY, "$0.0105 spent, $0.00 lost to cache misses: "),
        (
            [*HEALTHY, line(40, usage(1000))],
            "$0.0126 spent, loss to cache misses unknown for 1 request (no prompt and no conversation) and none in",
        ),
        (
            [turn(0, usage(3000)), turn(30, usage(5000)), line(40, usage(1000), model="claude-unheard-of")],
            "At least $0.0162 spent, $0.0057 (35%) lost to cache misses, and unknown for 1 request (no known price)",
        ),
        ([turn(None, usage(3000)), turn(None, usage(5000))], "$0.0162 spent, up to $0.0057 (35%) lost to cache misses"),
        (UNKNOWN["no_price"], "Cost unknown, loss to cache misses unknown (no known price)"),
    ],
    ids=["all judged", "none found in a part", "some found in a part", "no times", "no prices"],
)
def test_the_headline_says_how_much_of_the_log_it_covers(run, lines, headline):
    assert run(lines).out.startswith(headline)


def test_the_ledger_and_what_fills_it_are_of_one_conversation(cli, tmp_path):
    """The cheap conversation is the closer to its limit, and the policy is for the costly one."""
    rows = [{"type": "tool_result", "tool_use_id": "t", "content": "cell " * 200}]
    sessions = {
        "essay": transcript("essay", "claude-opus-5-5", [100_000, 180_000, 260_000], cached=True),
        "sheet": transcript("sheet", "claude-haiku-4-5", [50_000, 90_000, 130_000], rows, cached=True),
    }
    for name, lines in sessions.items():
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in lines))
    logs, out = sorted(tmp_path.glob("*.jsonl")), tmp_path / "out"
    window = cli("audit", *logs, "--out", out, "--format", "json").json["window"]
    assert json.loads((out / "policy.json").read_text())["models"][0]["ledger"]["occupancy"] == 260_000
    assert (window["conversation"], sum(window["fills"].values())) == ("essay", 260_000)
    (fills,) = (each for each in (out / "report.md").read_text().splitlines() if each.startswith("What fills it"))
    assert "tool results" not in fills
    assert "Window of claude-haiku-4-5: at most 130,000 of 200,000" in cli("audit", *logs).out


def chats_on_one_system_prompt(system_tokens, reads):
    """One short chat for each of `reads`, which is what its first request read. Each turn adds 1,000 tokens."""
    lines = []
    for chat, read in enumerate(reads):
        for turns in (1, 2):
            sent = request(turns, marked=["system"], cache_control=MARK)
            sent["messages"][0] = user(prose(60, 20 + chat))
            before, size = read if turns == 1 else system_tokens + 1000, system_tokens + 1000 * turns
            lines.append(line(60 * chat + 20 * turns, usage(read=before, written=size - before), sent))
    return lines


@pytest.mark.parametrize("system_tokens", [700, 2000, 9000])
def test_a_read_that_ends_at_the_marker_is_a_hit_whatever_the_estimate(audited, system_tokens):
    result = audited(chats_on_one_system_prompt(system_tokens, [0, system_tokens, system_tokens]))
    assert (Decimal(result["totals"]["lost_usd"]), result["findings"]) == (0, [])


@pytest.mark.parametrize("system_tokens", [700, 9000])
def test_a_miss_loses_the_size_that_usage_has_shown(lost, system_tokens):
    assert lost(chats_on_one_system_prompt(system_tokens, [0, system_tokens, 0])) == {"unexplained": system_tokens}


def test_a_read_that_ends_at_an_earlier_marker_is_still_a_miss(lost):
    def asking(seed):
        return request(1) | {
            "system": [text(HEAD, cache_control=MARK), text(prose(120, 30), cache_control=MARK)],
            "messages": [user(text(prose(60, seed), cache_control=MARK))],
        }

    lines = [line(0, usage(written=5000), asking(31)), line(30, usage(read=2000, written=3000), asking(32))]
    assert sum(lost(lines).values()) == pytest.approx(2000, rel=0.1)


def test_findings_and_timelines_leave_out_estimates_as_the_headline_does(audited):
    sent = [request(1, system=f"It is 12:0{n}. {HEAD}", marked=["system"]) for n in range(5)]
    counts = [usage(1000, written=2000)] * 2 + [None] * 3
    result = audited([turn(30 * n, counts[n], request=sent[n]) for n in range(5)])
    (found,) = (each for each in result["findings"] if each["code"] == "cache_system_changed")
    drawn = sum(Decimal(point["lost_usd"]) for point in result["conversations"][0]["timeline"])
    listed = sum(Decimal(each["usd"] or 0) for each in result["findings"])
    assert listed == drawn == Decimal(result["totals"]["lost_usd"])
    assert float(found["usd"]) == about(0.0048)  # 2,000 x $2.40
    assert found["examples"][0]["line"] == 2


def questions_in_one_block(start, pause=10, marked=False):
    """Three requests of 4,000 tokens, nearly all of which are `start` if that is long."""
    counts, marker = (usage(written=4000), {"cache_control": MARK}) if marked else (usage(4000), {})
    ends = [prose(1 if len(start) > 1000 else 240, 40 + n) for n in range(3)]
    bodies = [{"max_tokens": 100, "messages": [user(text(f"{start} {n}: {ends[n]}", **marker))]} for n in range(3)]
    return [line(pause * n, counts, body) for n, body in enumerate(bodies)]


def without_text(each, facts, key):
    digests = Digests(key)
    prompt = Simulator(facts, key=key).prompt(Exchange("", "", 0, model=MODEL, request=each["request"]))
    return each | {"request": None, "model": MODEL, "fingerprint": fingerprint_of(prompt, each["request"], digests)}


@pytest.mark.parametrize(("marked", "usd"), [(False, 0.0152), (True, 0.0192)])  # 8,000 x $1.90, or x $2.40
def test_a_document_in_one_block_with_its_question_is_lost(audited, marked, usd):
    result = audited(questions_in_one_block(prose(240), marked=marked))
    assert float(result["totals"]["lost_usd"]) == about(usd)
    assert result["findings"][0]["remedy"].startswith("Split the block")


def test_a_short_or_expired_start_of_a_block_loses_nothing(lost):
    assert lost(questions_in_one_block(prose(10))) == {}
    assert lost(questions_in_one_block(prose(240), pause=400)) == {}


def test_without_text_a_block_that_starts_alike_is_unjudged(audited, facts):
    result = audited([without_text(each, facts, b"one") for each in questions_in_one_block(prose(240))])
    assert result["unjudged"]["unsplit_block"] == 2
    assert result["findings"][0]["remedy"].startswith("Split the block")


@pytest.mark.parametrize(("second_key", "notices"), [(b"one", 0), (b"two", 1)])
def test_traces_under_two_hash_keys_draw_a_notice(audited, facts, second_key, notices):
    first, second = line(0, usage(3000), request(1)), line(30, usage(5000), request(2))
    result = audited([without_text(first, facts, b"one"), without_text(second, facts, second_key)])
    assert sum("`key_file`" in notice for notice in result["notices"]) == notices
