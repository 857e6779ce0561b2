"""A reply against what the next request sends back, from bodies and from the guard's hashes."""

import json

import pytest

from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.live.recorder import append
from ctxpolicy.readers import trace_line
from tests.traffic import MARK, assistant, at, body, call, prose, result, text, user

CODES = ("thinking_changed", "reply_changed", "server_results_lost", "compaction_block_lost", "thinking_invalidated")
ASKED = user(prose(20))
T1, T2 = ({"type": "thinking", "thinking": f"Step {n}.", "signature": f"c2ln{n}"} for n in (1, 2))
A, B = call("toolu_a", input={"city": "Oslo", "days": 2}), call("toolu_b")
ONE, TWO = text("First part. "), text("Second part.")
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
PAGE = {"type": "web_search_result", "url": "https://example.com", "title": "A page", "encrypted_content": "abc"}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [PAGE]}
SUMMARY = {"type": "compaction", "content": "So far."}
OPUS, BOUND = "claude-opus-4-8", "claude-fable-5-2"


def answered(seconds, messages, content, model=OPUS, stop="end_turn", **fields):
    response = {"id": f"msg_{seconds}", "content": content, "stop_reason": stop}
    response["usage"] = {"input_tokens": 400, "output_tokens": 30}
    return at(seconds, body(messages, model, **fields), response=response, status=200)


def round_trip(came, back, status=None, stop="end_turn"):
    results = [result(block["id"]) for block in back if isinstance(block, dict) and block["type"] == "tool_use"]
    history = [ASKED, assistant(*back), user(*results or ["Go on."])]
    return [answered(0, [ASKED], came, stop=stop), at(9, body(history, OPUS), status=status)]


@pytest.fixture
def saved(tmp_path):
    def save(log):
        (tmp_path / "log.jsonl").write_text("".join(map(trace_line, log)))
        return tmp_path / "log.jsonl"

    return save


@pytest.fixture
def linted(cli, saved):
    def run(log):
        requests = cli("lint", saved(log), "--format", "json").json["requests"]
        return [found for each in requests for found in each["findings"] if found["code"] in CODES]

    return run


CHANGES = {
    "regrouped": ([T1, A, T2, B], [T1, T2, A, B], "thinking_changed", "error", "another order"),
    "thinking edited": ([T1, A], [T1 | {"thinking": "Short."}, A], "thinking_changed", "error", "edited"),
    "thinking dropped in a loop": ([T1, A], [A], "thinking_changed", "warning", "did not go back"),
    "thinking as text": ([T1, TWO], [text("<t>Step 1.</t>"), TWO], "thinking_changed", "warning", "as text"),
    "merged": ([ONE, TWO], ["First part. Second part."], "reply_changed", "warning", "merged"),
    "split": ([TWO], [text("Second"), text("part.")], "reply_changed", "warning", "split"),
    "text dropped": ([ONE, A], [A], "reply_changed", "warning", "did not go back"),
    "input edited": ([A], [A | {"input": {}}], "reply_changed", "warning", "edited"),
    "calls swapped": ([A, B], [B, A], "reply_changed", "warning", "another order"),
    "text put first": ([A], [ONE, A], "reply_changed", "warning", "behind a block"),
    "result dropped": ([SEARCH, FOUND, TWO], [TWO], "server_results_lost", "warning", "did not go back"),
    "result between thoughts dropped": ([T1, SEARCH, FOUND, T2, A], [T1, T2, A], "thinking_changed", "error", "moves"),
    "result emptied": ([SEARCH, FOUND], [SEARCH, FOUND | {"content": []}], "server_results_lost", "warning", "edited"),
    "summary edited": ([SUMMARY, A], [SUMMARY | {"content": "No."}, A], "compaction_block_lost", "warning", "edited"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_reply_is_one_finding(name, linted):
    came, back, code, severity, words = CHANGES[name]
    (found,) = linted(round_trip(came, back))
    assert (found["code"], found["severity"]) == (code, severity)
    assert words in found["message"]


@pytest.mark.parametrize("name", CHANGES)
def test_the_guards_hashes_show_the_same(name, cli, facts, tmp_path):
    came, back, code, _, words = CHANGES[name]
    simulator, trace = Simulator(facts, key=b"secret"), tmp_path / "trace.jsonl"
    for exchange in round_trip(came, back):
        append(trace, exchange, simulator.prompt(exchange), simulator.digests, bodies=False)
    assert "Step 1" not in trace.read_text()
    (found,) = (each for each in cli("audit", trace, "--format", "json").json["findings"] if each["code"] in CODES)
    assert found["code"] == code
    assert words in found["message"]


def test_a_trace_with_types_alone_shows_an_order(cli, facts, tmp_path):
    simulator, trace = Simulator(facts), tmp_path / "trace.jsonl"
    for exchange in round_trip([T1, A, T2, B], [T1, T2, A, B]):
        append(trace, exchange, simulator.prompt(exchange), simulator.digests, bodies=False)
    first, second = map(json.loads, trace.read_text().splitlines())
    del first["fingerprint"]["reply_blocks"]
    trace.write_text(f"{json.dumps(first)}\n{json.dumps(second)}\n")
    assert "thinking_changed" in cli("audit", trace).out


@pytest.mark.parametrize(
    ("came", "back"),
    [
        ([T1, ONE, A], [T1, ONE, A | {"cache_control": MARK}]),
        ([TWO | {"citations": None}, A | {"caller": {"type": "direct"}}], [TWO, A]),
        ([A], [A | {"input": {"days": 2, "city": "Oslo"}}]),
        ([ONE], ["First part."]),
        ([text("\n\n"), T1, text(""), A], [T1, A]),
        ([text("\n\n"), T1, A], [text("\n\n"), T1, A]),
        ([A], [text(" "), A]),
        ([T1, TWO], [TWO]),
        ([SEARCH, SUMMARY, TWO], [SEARCH, SUMMARY, TWO]),
    ],
    ids=[
        "marker",
        "defaults",
        "key order",
        "string",
        "blanks gone",
        "blank kept",
        "padding",
        "old thinking",
        "summary",
    ],
)
def test_a_harmless_change_draws_nothing(came, back, linted):
    assert linted(round_trip(came, back)) == []


def test_a_call_that_was_cut_off_may_be_left_out(linted):
    assert linted(round_trip([ONE, A], [ONE], stop="max_tokens")) == []


@pytest.mark.parametrize(
    ("back", "status", "expected"),
    [
        ([T1, T2, ONE, A], 200, ("thinking_changed", "warning")),
        ([T1, T2, A], 400, ("thinking_changed", "error")),
        ([T1, T2, A], 200, ("reply_changed", "warning")),
    ],
)
def test_severity_follows_what_the_api_did(back, status, expected, linted):
    found = linted(round_trip([T1, ONE, T2, A], back, status))
    assert [(each["code"], each["severity"]) for each in found] == [expected]


def test_any_of_several_samples_may_be_kept(linted):
    first, kept = round_trip([ONE], [ONE])
    assert linted([first, answered(5, [ASKED], [TWO]), kept]) == []


def test_a_reply_spread_over_messages(linted):
    history = [ASKED, assistant(A), user(result("toolu_a")), assistant(B), user(result("toolu_b"))]
    (found,) = linted([answered(0, [ASKED], [A, B]), at(9, body(history, OPUS))])
    assert "another message" in found["message"]


@pytest.mark.parametrize(("back", "codes"), [([SEARCH, FOUND, TWO], []), ([TWO], ["server_results_lost"])])
def test_a_paused_turn_goes_back_with_its_continuation(back, codes, linted):
    log = [answered(0, [ASKED], [SEARCH], stop="pause_turn"), answered(5, [ASKED, assistant(SEARCH)], [FOUND, TWO])]
    log.append(at(9, body([ASKED, assistant(*back), user("Go on.")], OPUS)))
    assert [found["code"] for found in linted(log)] == codes


def trimmed(model, thought):
    """The third request has the first result shortened."""
    start, later = [ASKED, assistant(A)], [assistant(*thought, B), user(result("toolu_b"))]
    return [
        answered(0, [ASKED], [A], model),
        answered(9, [*start, user(result("toolu_a", content=prose(30)))], [*thought, B], model),
        answered(20, [*start, user(result("toolu_a", content="[cut]")), *later], [TWO], model),
    ]


@pytest.mark.parametrize(
    ("thought", "target", "expected"),
    [([T1], BOUND, [(3, "error")]), ([], BOUND, [(3, "warning")]), ([T1], "claude-opus-5", [])],
)
def test_migrate_judges_an_edited_history_by_the_targets_rules(thought, target, expected, cli, saved, linted):
    log = trimmed(OPUS, thought)
    assert linted(log) == []
    found = cli("migrate", saved(log), "--to", target, "--format", "json").json["findings"]
    assert [(each["line"], each["severity"]) for each in found if each["code"] in CODES] == expected


@pytest.mark.parametrize(("writer", "codes"), [("claude-opus-5", []), (BOUND, ["thinking_invalidated"])])
def test_only_a_model_with_the_prefix_check_binds_its_thinking(writer, codes, linted):
    history = [ASKED, assistant(T1, A), user(result("toolu_a"))]
    log = [answered(0, [ASKED], [T1, A], writer), at(9, body(history, BOUND, system="Be brief."))]
    assert [found["code"] for found in linted(log)] == codes
