"""Every finding that a change to the stored policy draws, with its severity and place, by the policy's contract.

The stored policy is for Sonnet 5.5. Its window of 1,000,000 holds a prompt of 120,000, a reserve of 16,000 and a
safety margin of 20,000. It clears tool results at 100,000 tokens and compacts at 300,000.
"""

import json
from copy import deepcopy
from datetime import date

import pytest

from ctxpolicy.core.findings import Finding
from ctxpolicy.facts import load_facts
from ctxpolicy.policy.validator import NamedGap, Verdict, validate
from tests.policy.test_validator import LOGGED, MODE, POLICY, changed

CLEARING, MESSAGES, MARKERS = "/editing/tool_results", "/mid_conversation", "/caching/breakpoints"
INTERVAL = "/caching/keep_alive/interval_seconds"
NO_COMPACTION = {"/compaction": None, "/strategy": POLICY["strategy"][:2]}
NO_CLEARING = {CLEARING: None, "/strategy": POLICY["strategy"][:1]}
NO_MESSAGES = {f"{MESSAGES}/placements": [], f"{MESSAGES}/content": []}
AS_SENT = {"/caching/mode": "as_sent", MARKERS: []}
WATCHING = {"/strategy": [{"pressure": "history", "mechanism": "watch"}]}
NO_CACHE = {"/caching/mode": "off", MARKERS: [], "/caching/keep_alive": None} | WATCHING
CLIENT = {"/boundary": {"managed_by": "client", "routed_elsewhere": ["headless_automation"]}}


def error(code, path):
    return "error", f"policy_{code}", path


def warning(code, path):
    return "warning", f"policy_{code}", path


def gap(name, path):
    return "gap", name, path


def on(model):
    return {"/target/model": model, "/preflight/model": model}


def citing(*sources):
    return {"/sources": [*POLICY["sources"], *sources]}


def routing(*topics):
    return {"/boundary/routed_elsewhere": list(topics)}


def assuming(*paths):
    """An entry without a value stands as long as the value may be a draft's."""
    return {"/assumptions": [{"path": path, "reason": "Seen in the log."} for path in paths]}


def typed(kind, name):
    return {"/request/typed_tools": [{"type": kind, "name": name, "direct_only": False}]}


def betas(*names):
    return {"/target/betas": [*POLICY["target"]["betas"], *names]}


def marking(*places):
    return {MARKERS: [{"at": at, "index": index, "ttl": "5m"} for at, index in places]}


# Haiku 4.5 has a window of 200,000, no compaction, no system role and no adaptive thinking. It strips old thinking.
HAIKU = on("claude-haiku-4-5") | NO_COMPACTION | NO_MESSAGES
HAIKU |= {"/request/thinking": "default", "/ledger/window": 200_000, "/ledger/margin": 44_000}
UNKNOWN = on("claude-next")
UNKNOWN_GAP = gap("model", "/target/model")


def drawn(changes, facts):
    """In a fixed order. Each finding must also say something, and each gap must be among the findings."""
    verdict = validate(changed(deepcopy(changes)), facts)
    for text in [found.message for found in verdict.findings] + [each.detail for each in verdict.gaps]:
        assert text.strip()
        assert "None" not in text
    gaps = [(found.code, found.path) for found in verdict.findings if found.severity == "gap"]
    assert gaps == [("coverage_gap", each.path) for each in verdict.gaps]
    others = [(found.severity, found.code, found.path) for found in verdict.findings if found.severity != "gap"]
    return sorted(others + [gap(each.name, each.path) for each in verdict.gaps])


def cases(*rows):
    """Each row is the changes, then all that they draw."""
    return pytest.mark.parametrize(("changes", "expected"), [(changes, sorted(rest)) for changes, *rest in rows])


def sized(tokens, projected, margin):
    sums = {"/ledger/projected": projected, "/ledger/margin": margin}
    return {"/preflight/tokens": tokens, "/ledger/occupancy": tokens} | sums


def margin_of(tokens, projected, margin):
    return {"/ledger/safety_margin": tokens, "/ledger/projected": projected, "/ledger/margin": margin}


ESTIMATED = {"/preflight/method": "local_estimate", "/preflight/usage": None} | citing("token-counting")
COUNTED = ESTIMATED | {"/preflight/method": "count_tokens"}


@cases(
    [{}],
    [{"/preflight/model": "claude-opus-5-5"}, error("preflight_model", "/preflight/model")],
    [HAIKU | {"/preflight/model": "claude-haiku-4-5-20251001"}],
    # 500 uncached, 117,000 read and 2,500 written.
    [sized(119_999, 155_999, 844_001), error("cached_tokens_excluded", "/preflight/tokens")],
    [{"/preflight/usage": None}, error("preflight_missing", "/preflight/usage")],
    [ESTIMATED],
    [ESTIMATED | sized(0, 36_000, 964_000), error("preflight_missing", "/preflight/tokens")],
    [ESTIMATED | sized(1, 36_001, 963_999)],
    [margin_of(0, 136_000, 864_000)],
    [ESTIMATED | margin_of(0, 136_000, 864_000), error("estimate_as_exact", "/ledger/safety_margin")],
    [COUNTED | margin_of(0, 136_000, 864_000), error("estimate_as_exact", "/ledger/safety_margin")],
    [ESTIMATED | margin_of(1, 136_001, 863_999)],
    [ESTIMATED | {"/preflight/remote_media": True}, gap("preflight", "/preflight/remote_media")],
    [{"/preflight/remote_media": True}],
)
def test_preflight(changes, expected, facts):
    assert drawn(changes, facts) == expected


@cases(
    [{"/ledger/window": 2_000_000, "/ledger/margin": 1_844_000}, error("window_unverified", "/ledger/window")],
    [
        {"/ledger/window": None},
        error("window_unverified", "/ledger/window"),
        error("ledger_mismatch", "/ledger/margin"),
    ],
    [{"/ledger/occupancy": 120_001}, error("ledger_mismatch", "/ledger/occupancy")],
    [{"/ledger/projected": 156_001}, error("ledger_mismatch", "/ledger/projected")],
    [{"/ledger/margin": 844_001}, error("ledger_mismatch", "/ledger/margin")],
    [{"/request/max_tokens": 16_001}, error("reserve_too_small", "/ledger/reserve")],
    [sized(964_000, 1_000_000, 0)],
    [sized(964_001, 1_000_001, -1), error("projected_overflow", "/ledger/projected")],
    [{"/ledger/growth": 1_000_000}],
    [{"/ledger/growth": 1_000_001}, error("projected_overflow", "/ledger/growth")],
    [routing("files") | {"/request/media_items": 600}],
    [routing("files") | {"/request/media_items": 601}, error("media_limit", "/request/media_items")],
    [HAIKU | routing("files") | {"/request/media_items": 101}, error("media_limit", "/request/media_items")],
    [{"/overflow/before_sending": "send"}, error("overflow_unhandled", "/overflow/before_sending")],
    [{"/overflow/before_sending": "compact"}],
    [NO_COMPACTION | {"/overflow/before_sending": "compact"}, error("overflow_unhandled", "/overflow/before_sending")],
    [{"/overflow/before_sending": "client"}, error("overflow_unhandled", "/overflow/before_sending")],
    [CLIENT | AS_SENT | {"/overflow/before_sending": "client"}],
    [{"/overflow/cut_reply": "complete"}, error("overflow_unhandled", "/overflow/cut_reply")],
)
def test_the_window(changes, expected, facts):
    assert drawn(changes, facts) == expected


@pytest.mark.parametrize(
    ("changes", "figure"), [({"/ledger/margin": 1}, " 844,000"), (sized(965_234, 1_001_234, -1234), " 1,234")]
)
def test_a_finding_on_the_ledger_gives_the_right_figure(changes, figure, facts):
    [found] = validate(changed(changes), facts).findings
    assert figure in found.message


@cases(
    [{}],
    [{"/ledger/window": None, "/ledger/margin": None}],
    [{"/ledger/window": 400_000, "/ledger/margin": 244_000}],
    [
        NO_COMPACTION | {"/ledger/window": 150_000, "/ledger/margin": -6000},
        error("projected_overflow", "/ledger/projected"),
    ],
    [routing("files") | {"/request/media_items": 5000}, gap("model", "/request/media_items")],
    [NO_COMPACTION | {"/retention/thinking_turns": 2}, gap("model", "/retention/thinking_turns")],
)
def test_an_unknown_model_is_a_gap_and_is_held_to_the_window_claimed(changes, expected, facts):
    found = drawn(UNKNOWN | changes, facts)
    assert UNKNOWN_GAP in found
    assert [each for each in found if each != UNKNOWN_GAP] == expected


@cases(
    [{MARKERS: []}, error("cache_inconsistent", MARKERS)],
    [{"/caching/mode": "as_sent"}, error("cache_inconsistent", MARKERS)],
    [AS_SENT],
    [NO_CACHE],
    [NO_CACHE | {"/caching/prewarm": True}, error("cache_inconsistent", "/caching/mode")],
    [NO_CACHE | {"/caching/keep_alive": POLICY["caching"]["keep_alive"]}, error("cache_inconsistent", "/caching/mode")],
    [CLIENT, error("cache_inconsistent", "/caching/mode")],
    [marking(("system", 1)), error("cache_inconsistent", f"{MARKERS}/0/index")],
    [marking(("tools", 0), ("system_block", 1), ("system_block", 2), ("message_block", 1))],
    [marking(("last_block", 2), ("last_block", 1))],
    [marking(("last_block", 1), ("last_block", 2)), error("breakpoint_order", f"{MARKERS}/1")],
    [marking(("system_block", 2), ("system_block", 1)), error("breakpoint_order", f"{MARKERS}/1")],
    [marking(("tools", 0), ("system", 0), ("system", 0)), error("breakpoint_order", f"{MARKERS}/2")],
    [marking(("system", 0), ("tools", 0)), error("breakpoint_order", f"{MARKERS}/1")],
    [{INTERVAL: 299}],
    [{INTERVAL: 300}, error("keep_alive_useless", INTERVAL)],
    [{INTERVAL: 300, f"{MARKERS}/1/ttl": "1h"}],
    [{INTERVAL: 300, MARKERS: POLICY["caching"]["breakpoints"][:1]}],
    [AS_SENT | {INTERVAL: 300}, gap("keep_alive", INTERVAL)],
    [AS_SENT | {INTERVAL: 300, "/logged": LOGGED}, error("keep_alive_useless", INTERVAL)],
    [AS_SENT | {INTERVAL: 300, "/logged": LOGGED | {"one_hour_writes": True}}],
    [{"/caching/keep_alive/max_usd": "0.00"}, error("keep_alive_useless", "/caching/keep_alive")],
    [{"/caching/keep_alive/rules/0/max_count": 0}, error("keep_alive_useless", "/caching/keep_alive")],
    [
        {"/diagnostics/hit_evidence": ["cache_read_tokens", "pending"]},
        error("diagnostic_ambiguous", "/diagnostics/hit_evidence/1"),
    ],
    [{"/diagnostics/hit_evidence": []}, error("diagnostic_ambiguous", "/diagnostics/hit_evidence")],
    [{"/diagnostics/qualifiers": ["zdr_qualified"]}, error("diagnostic_qualifiers", "/diagnostics/qualifiers")],
    [{"/diagnostics/qualifiers": [], "/diagnostics/enabled": False}],
)
def test_caching(changes, expected, facts):
    assert drawn(changes, facts) == expected


AT_LEAST, TRIGGER, THINKING = f"{CLEARING}/clear_at_least", f"{CLEARING}/trigger_tokens", "/editing/thinking_turns_kept"
SAVED = {f"{CLEARING}/saved_to_memory": True} | routing("client_tools")


@cases(
    [SAVED, error("memory_handoff", f"{CLEARING}/saved_to_memory")],
    [SAVED | typed("bash_20250124", "bash"), error("memory_handoff", f"{CLEARING}/saved_to_memory")],
    [SAVED | typed("memory_20250818", "memory")],
    [{TRIGGER: 299_999}],
    [{TRIGGER: 300_000}, warning("trigger_unreachable", TRIGGER)],
    [{AT_LEAST: 1000}],
    [{AT_LEAST: 999}, error("clearing_threshold", AT_LEAST)],
    [{AT_LEAST: 999} | assuming(CLEARING), warning("clearing_threshold", AT_LEAST)],
    [{AT_LEAST: 999} | NO_CACHE],
    # 964,000 tokens leave just room for the reserve and the safety margin.
    [{AT_LEAST: 964_001}, error("trigger_unreachable", AT_LEAST)],
    [{AT_LEAST: 964_001} | assuming(CLEARING), warning("trigger_unreachable", AT_LEAST)],
    [NO_COMPACTION | {TRIGGER: 964_000}],
    [NO_COMPACTION | {TRIGGER: 964_001}, error("trigger_unreachable", TRIGGER)],
    [{"/compaction/trigger_tokens": 964_001}, error("trigger_unreachable", "/compaction/trigger_tokens")],
    [
        {"/compaction/trigger_tokens": 964_001} | assuming("/compaction"),
        warning("trigger_unreachable", "/compaction/trigger_tokens"),
    ],
)
def test_clearing_and_triggers(changes, expected, facts):
    assert drawn(changes, facts) == expected


@cases(
    [{"/retention/tools": ["read_spec"]}],
    [{"/retention/tools": ["read_spec", "grep"]}, error("retention_violated", f"{CLEARING}/exclude_tools")],
    [{"/retention/tools": ["grep"]} | assuming(CLEARING)],
    [{"/retention/tools": ["grep"]} | NO_CLEARING],
    [{"/retention/tool_results": 3}],
    [{"/retention/tool_results": 4}, error("retention_violated", f"{CLEARING}/keep")],
    [{"/retention/thinking_turns": 2}],
    [{"/retention/thinking_turns": 2, THINKING: 2}],
    [{"/retention/thinking_turns": 3, THINKING: 2}, error("retention_violated", THINKING)],
    [{"/retention/thinking_turns": 3, THINKING: 2} | assuming(THINKING)],
    [HAIKU | {"/retention/thinking_turns": 1}],
    [HAIKU | {"/retention/thinking_turns": 2}, error("thinking_not_kept", "/retention/thinking_turns")],
)
def test_clearing_spares_what_must_stay(changes, expected, facts):
    assert drawn(NO_COMPACTION | changes, facts) == expected


ON_DEMAND = {"/compaction/kind": "on_demand", "/compaction/block": "first", "/compaction/stream": "block_start"}
ON_DEMAND |= NO_CLEARING | betas("compact-2026-09-04") | citing("compaction-on-demand")
PAUSED, UNHANDLED = {"/compaction/pause": True}, {"/compaction/handles_stop_reason": False}
KEEPING = {
    "/retention/tools": ["read_spec"],
    "/retention/tool_results": 1,
    "/retention/recent_messages": 1,
    "/retention/thinking_turns": 1,
}
TOOLS, RESULTS, RECENT, THOUGHTS = (error("retention_violated", path) for path in KEEPING)
NOT_RESENT = {f"{MESSAGES}/resent_after_compaction": False}


@cases(
    [ON_DEMAND],
    [{"/compaction/block": "first"}],
    [{"/compaction/block": "dropped"}, error("compaction_block_lost", "/compaction/block")],
    [ON_DEMAND | {"/compaction/block": "appended"}, error("compaction_block_lost", "/compaction/block")],
    [{"/compaction/stream": "block_start"}, error("compaction_block_lost", "/compaction/stream")],
    [ON_DEMAND | {"/compaction/stream": "single_delta"}, error("compaction_block_lost", "/compaction/stream")],
    [UNHANDLED],
    [UNHANDLED | PAUSED, error("compaction_stop", "/compaction/handles_stop_reason")],
    [UNHANDLED | ON_DEMAND, error("compaction_stop", "/compaction/handles_stop_reason")],
    [ON_DEMAND | PAUSED, error("compaction_stop", "/compaction/pause")],
    [{"/compaction/cost_from": "top_level"}, error("compaction_usage", "/compaction/cost_from")],
    [{"/compaction/occupancy_from": "iterations"}, error("compaction_usage", "/compaction/occupancy_from")],
    [{"/bounds/compactions": 0}, error("trigger_unreachable", "/bounds/compactions")],
    [{"/bounds/compactions": 1}],
    [KEEPING, TOOLS, RESULTS, RECENT, THOUGHTS],
    # Thinking that is put back after a pause is invalid on a model that checks the prefix, which Opus 5 does not.
    [KEEPING | PAUSED, TOOLS, THOUGHTS],
    [KEEPING | PAUSED | on("claude-opus-5"), TOOLS],
    [KEEPING | ON_DEMAND, TOOLS],
    [NOT_RESENT, error("retention_violated", f"{MESSAGES}/resent_after_compaction")],
    [NOT_RESENT | NO_MESSAGES],
    [NOT_RESENT | {"/retention/operator_messages": False}],
)
def test_compaction(changes, expected, facts):
    assert drawn(changes, facts) == expected


@pytest.mark.parametrize(
    ("field", "helps"), [("tool_results", True), ("recent_messages", True), ("thinking_turns", False)]
)
def test_a_pause_is_advised_only_where_it_would_save_what_must_stay(field, helps, facts):
    [found] = validate(changed({f"/retention/{field}": 1}), facts).findings
    assert f"retention.{field}" in found.message
    assert ("compaction.pause" in found.message) == helps


APPEND_ONLY = "/continuity/append_only"
EDITED = {APPEND_ONLY: False} | NO_COMPACTION
UNBOUND = EDITED | on("claude-opus-5")


@cases(
    [EDITED | NO_MESSAGES, error("history_edited", APPEND_ONLY)],
    [EDITED | NO_MESSAGES | on("claude-fable-5-2"), error("history_edited", APPEND_ONLY)],
    [UNBOUND, error("history_edited", APPEND_ONLY)],
    [UNBOUND | NO_MESSAGES, warning("history_edited", APPEND_ONLY)],
    [UNBOUND | NO_MESSAGES | NO_CACHE],
    [UNBOUND | NO_MESSAGES | NO_CACHE | {"/retention/tool_results": 1}, error("retention_violated", APPEND_ONLY)],
    *(
        [{f"/continuity/{name}": False}, error("continuity_broken", f"/continuity/{name}")]
        for name in ("keep_thinking", "keep_server_results", "full_tool_catalogue")
    ),
)
def test_continuity(changes, expected, facts):
    assert drawn(changes, facts) == expected


PLACES, AUTHORS = f"{MESSAGES}/placements", f"{MESSAGES}/content"
EFFORT = {f"{MESSAGES}/per_message_effort": True} | betas("mid-conversation-output-config-2026-07-01")
EFFORT |= citing("effort-per-message", "mid-conversation-effort-example")
TOOL_CHANGES = {f"{MESSAGES}/tool_changes": True} | betas("mid-conversation-tool-changes-2026-07-01")
TURN_SCOPED = {f"{MESSAGES}/turn_scoped": True} | betas("mid-conversation-system-clear-at-2026-08-21")
ORCHESTRATED = {f"{MESSAGES}/orchestration": MODE, "/request/effort": "xhigh"} | assuming()
ORCHESTRATED |= citing("mid-conversation-effort-example")
SUBAGENTS = f"{MESSAGES}/orchestration/subagent_effort"


@cases(
    [{PLACES: ["after_server_tool_result", "first"]}, error("system_placement", f"{PLACES}/1")],
    [{PLACES: ["in_tool_call"]}, error("system_placement", f"{PLACES}/0")],
    [{PLACES: ["after_assistant_turn"]}, error("system_placement", f"{PLACES}/0")],
    [EFFORT | {PLACES: ["after_assistant_turn"], AUTHORS: []}],
    [TOOL_CHANGES | {PLACES: ["after_assistant_turn"], AUTHORS: []}, error("system_placement", f"{PLACES}/0")],
    [{PLACES: []}, error("system_placement", PLACES)],
    *([NO_MESSAGES | use, error("system_placement", PLACES)] for use in (EFFORT, TURN_SCOPED, ORCHESTRATED)),
    [{AUTHORS: ["operator", "web"]}, error("system_untrusted", f"{AUTHORS}/1")],
    [{AUTHORS: []}, error("system_untrusted", AUTHORS)],
    [TOOL_CHANGES | {AUTHORS: []}],
    [TOOL_CHANGES | ORCHESTRATED | {AUTHORS: []}, error("system_untrusted", AUTHORS)],
)
def test_system_messages(changes, expected, facts):
    assert drawn(changes, facts) == expected


@cases(
    [{}],
    [{"/request/effort": "default", SUBAGENTS: "default"}, error("effort_not_fixed", "/request/effort")],
    [{"/request/effort": "high", SUBAGENTS: "high"}, warning("effort_not_fixed", "/request/effort")],
    [{SUBAGENTS: "low"}, error("effort_not_fixed", SUBAGENTS)],
    [EFFORT, error("effort_not_fixed", f"{MESSAGES}/per_message_effort")],
    [{f"{MESSAGES}/orchestration/toggled_by": "effort"}, error("mode_toggle", f"{MESSAGES}/orchestration/toggled_by")],
    [assuming("/bounds/compactions"), error("unbounded_loop", "/bounds/compactions")],
    [assuming("/bounds/compactions", "/bounds/turns") | NO_COMPACTION, error("unbounded_loop", "/bounds/turns")],
)
def test_the_orchestration_mode(changes, expected, facts):
    assert drawn(ORCHESTRATED | changes, facts) == expected


@cases(
    [{"/bounds/usd": "0.0"} | assuming("/bounds/usd"), error("unbounded_loop", "/bounds/usd")],
    [{"/bounds/turns": 100_000}],
    [{"/bounds/turns": 100_001}, error("unbounded_loop", "/bounds/turns")],
    # The log's conversations have 22 turns on average. At most they have 40, take 600 seconds and cost $1.50.
    [{"/logged": LOGGED, "/bounds/turns": 10}, error("bound_too_tight", "/bounds/turns")],
    [{"/logged": LOGGED, "/bounds/turns": 11}, warning("bound_too_tight", "/bounds/turns")],
    [{"/logged": LOGGED, "/bounds/turns": 10} | assuming("/bounds/turns")],
    [{"/logged": LOGGED, "/bounds/turns": 40, "/bounds/seconds": 600, "/bounds/usd": "1.5"}],
    [{"/logged": LOGGED, "/bounds/seconds": 599}, warning("bound_too_tight", "/bounds/seconds")],
    # A reply of 16,000 tokens at $10 a million costs $0.16.
    [{"/bounds/usd": "0.16"}],
    [{"/bounds/usd": "0.159"}, warning("bound_too_tight", "/bounds/usd")],
)
def test_bounds(changes, expected, facts):
    assert drawn(changes, facts) == expected


ZDR = {"/retention/zero_data_retention": True} | routing("data_privacy", "server_tools")
PROTECTED = NO_COMPACTION | NO_CLEARING | {"/retention/tools": ["read_spec", "grep"]}
BEDROCK = {"/target/provider": "bedrock-mantle", "/diagnostics/enabled": False} | on("anthropic.claude-sonnet-5-5")


def seeing(present, absent):
    return {"/logged": LOGGED | {"present_tools": present, "absent_tools": absent}}


def using(*features):
    return {"/logged": LOGGED | {"features": list(features)}}


@cases(
    [PROTECTED | seeing(["read_spec", "grep"], [])],
    [PROTECTED | seeing(["read_spec"], ["grep"]), gap("kept_tools", "/retention/tools/1")],
    [PROTECTED | seeing(["read_spec"], []), warning("tool_unchecked", "/retention/tools/1")],
    [ZDR],
    [ZDR | on("claude-fable-5-2"), error("retention_violated", "/target/model")],
    [ZDR | typed("code_execution_20260521", "code_execution"), error("retention_violated", "/request/typed_tools/0")],
    [ZDR | using("field:speed", "field:thread"), error("retention_violated", "/logged/features/1")],
    [ZDR | using("field:new"), gap("zero_data_retention", "/logged/features/0")],
    [using("field:thread")],
    # What the target names is reported there alone, though the log shows it too.
    [ZDR | on("claude-fable-5-2") | using("model:claude-fable-5-2"), error("retention_violated", "/target/model")],
    [ZDR | BEDROCK | using("platform:bedrock-mantle"), gap("zero_data_retention", "/target/provider")],
)
def test_retention(changes, expected, facts):
    assert drawn(changes, facts) == expected


def choosing(*pairs):
    return {"/strategy": [{"pressure": pressure, "mechanism": mechanism} for pressure, mechanism in pairs]}


@cases(
    [{"/target/api_version": "2026-10-21"}],
    *([{"/target/sdk": sdk}] for sdk in ("Anthropic==2.25.0", "anthropic", "python v1", "claude-code/99.1")),
    *([{"/target/sdk": sdk}, gap("sdk", "/target/sdk")] for sdk in ("banana 1", "anthropic 3", "python v3.0.0-rc1")),
    [choosing(), error("strategy_mismatch", "/strategy")],
    [choosing(("media", "watch"), ("history", "caching")), error("strategy_mismatch", "/strategy/1/mechanism")],
    [choosing(("thinking", "thinking_clearing")), error("strategy_mismatch", "/strategy/0/mechanism")],
    [{"/request/media_items": 1}, error("boundary_unstated", "/boundary/routed_elsewhere")],
    [citing("hearsay"), error("source_unknown", "/sources/6")],
    [{"/sources": POLICY["sources"][1:]}, error("source_missing", "/sources")],
    [assuming("/bounds/turns", "/bounds/laps"), error("assumption_path", "/assumptions/1/path")],
    [{"/gaps": [{"name": "traffic", "detail": "No log."}]}, gap("traffic", "/gaps/0")],
)
def test_evidence(changes, expected, facts):
    assert drawn(changes, facts) == expected


@pytest.mark.parametrize(("field", "value"), [("provider", "mine"), ("api_version", "2030-01-01")])
def test_an_unknown_target_is_a_gap_of_its_name(field, value, facts):
    found = drawn({f"/target/{field}": value}, facts)
    assert gap(field, f"/target/{field}") in found
    assert {severity for severity, _, _ in found} == {"gap"}


@pytest.fixture
def own_facts(tmp_path):
    def load(**tables):
        (tmp_path / "facts.json").write_text(json.dumps({"source": "test", "checked": "2026-12-01", **tables}))
        return load_facts(tmp_path / "facts.json", date(2027, 1, 1))

    return load


def test_a_model_is_judged_by_its_facts_on_the_policys_platform(own_facts):
    facts = own_facts(models={"claude-sonnet-5-5": {"window": {"value": 500_000, "platforms": ["bedrock-mantle"]}}})
    assert drawn({}, facts) == []
    assert drawn(BEDROCK, facts) == [error("window_unverified", "/ledger/window")]


def test_counting_tokens_is_a_feature_under_zero_data_retention(own_facts):
    facts = own_facts(data_retention={"endpoint:count_tokens": {"eligible": "no"}})
    assert drawn(ZDR | ESTIMATED, facts) == []
    assert drawn(ZDR | COUNTED, facts) == [error("retention_violated", "/preflight/method")]


@pytest.mark.parametrize("doubted", ["window", "max_output", "price"])
def test_a_model_with_a_core_fact_in_doubt_is_a_gap(doubted, facts, own_facts):
    fact = {"value": facts.model("claude-sonnet-5-5").get(doubted), "doubt": "a rumour"}
    [found] = validate(POLICY, own_facts(models={"claude-sonnet-5-5": {doubted: fact}})).gaps
    assert (found.name, found.path) == ("model", "/target/model")
    assert found.detail.endswith(doubted)


def test_old_facts_draw_a_warning():
    assert warning("facts_stale", "/target") in drawn({}, load_facts(today=date(2027, 6, 1)))


@cases(
    # The keep-alive has the same fault, which is told once.
    [{"/request/thinking": "disabled"}, ("error", "thinking_mode_unsupported", "/request/thinking")],
    # The call for a summary repeats this one, though the keep-alive between them does not.
    [
        ON_DEMAND | {"/request/max_tokens": 128_001, "/ledger/reserve": 128_001} | sized(120_000, 268_001, 731_999),
        ("error", "max_tokens_too_high", "/request/max_tokens"),
    ],
    [
        HAIKU | typed("text_editor_20250429", "str_replace_based_edit_tool") | routing("client_tools"),
        ("warning", "tool_version_outdated", "/request/typed_tools/0"),
    ],
    [{"/request/structured_output": True}, ("error", "prewarm_conflict", "/caching/keep_alive")],
    # A header has no place in a request's body, so its finding points at the target as a whole.
    [betas("unheard-of-2030-01-01"), gap("target", "/target")],
    [typed("teleport_20300101", "teleport"), gap("typed_tools", "/request/typed_tools/0")],
    [
        HAIKU | on("claude-opus-4-5"),
        ("warning", "model_deprecated", "/target/model"),
    ],
    # Sonnet 5 is not documented to take system messages, but has been seen to.
    [on("claude-sonnet-5"), gap("mid_conversation", AUTHORS)],
)
def test_what_the_rules_find_points_into_the_policy(changes, expected, facts):
    assert drawn(changes, facts) == expected


def test_a_repair_for_a_request_is_not_offered_for_a_policy(facts):
    errors = validate(changed({"/target/betas": []}), facts).errors
    assert {(found.code, found.fix) for found in errors} == {("beta_missing", None)}


def test_findings_come_worst_first(facts):
    faults = {"/target/sdk": "banana", TRIGGER: 300_000, "/sources": []}
    assert [found.severity for found in validate(changed(faults), facts).findings] == ["error", "warning", "gap"]


GAPS = (NamedGap("sdk", "/target/sdk", "Too new."), NamedGap("model", "/a", "Unknown."), NamedGap("sdk", "/b", "Odd."))
FAULT, REMARK = Finding("some_code", "error", "/x", "Wrong."), Finding("other_code", "warning", "/y", "Odd.")


@pytest.mark.parametrize(
    ("verdict", "decision", "opening"),
    [
        (Verdict((REMARK,)), "approved", "approved"),
        (Verdict((REMARK,), GAPS), "coverage_gap", "coverage_gap (sdk, model)"),
        (Verdict((FAULT, FAULT, REMARK), GAPS), "rejected", "rejected, 2 errors"),
    ],
)
def test_an_error_outranks_a_gap_and_a_warning_decides_nothing(verdict, decision, opening):
    assert verdict.decision == decision
    assert verdict.summary.startswith(opening)


@pytest.mark.parametrize(("accepted", "left"), [([], GAPS), ("sdk", GAPS[1:2]), (["sdk", "model"], ()), ("sdks", GAPS)])
def test_gaps_are_accepted_by_name(accepted, left):
    assert Verdict((), GAPS).unaccepted(accepted) == left


def test_a_verdict_as_json():
    assert Verdict(()).as_json() == {"decision": "approved", "summary": "approved", "findings": [], "gaps": []}
    document = Verdict((FAULT,), GAPS[:1]).as_json()
    assert document["findings"] == [{"code": "some_code", "severity": "error", "path": "/x", "message": "Wrong."}]
    assert document["gaps"] == [{"name": "sdk", "path": "/target/sdk", "detail": "Too new."}]
