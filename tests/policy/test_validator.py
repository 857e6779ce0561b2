import json
import subprocess
import sys
from copy import deepcopy
from datetime import date
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings

from ctxpolicy.core.findings import catalogue
from ctxpolicy.core.jsonvalue import pointer_steps
from ctxpolicy.core.packet import ROOT, packet_json
from ctxpolicy.facts import load_facts
from ctxpolicy.policy.migration import migrated
from ctxpolicy.policy.schema import policy_schema
from ctxpolicy.policy.structure import parse_policy, structure_findings
from ctxpolicy.policy.validator import validate
from tests.strategies import damaged

STORED = Path(__file__).with_name("policy-v1.json")
POLICY = json.loads(STORED.read_text(encoding="utf-8"))
MODE = {"subagent_effort": "xhigh", "toggled_by": "system_message", "refresh_turns": 10}
LOGGED = {
    "model": "claude-sonnet-5-5",
    "mean_turns": 22,
    "turns": 40,
    "seconds": 600,
    "compactions": 2,
    "usd": "1.5000",
    "one_hour_writes": False,
    "features": [],
    "absent_tools": [],
    "present_tools": [],
}
# Each code, and changes to the stored policy that draw it.
FIXTURES = {
    "policy_format_unsupported": {"/format": 3},
    "policy_unknown_field": {"/ledger/extra": 1},
    "policy_missing_field": {"/overflow": {}},
    "policy_duplicate_key": {"/overflow": parse_policy('{"cut_reply": "complete", "cut_reply": "incomplete"}')},
    "policy_not_finite": {"/ledger/growth": float("nan")},
    "policy_wrong_type": {"/ledger/growth": True},
    "policy_bad_value": {"/caching/mode": "sometimes"},
    "policy_unbounded_loop": {"/bounds/turns": None},
    "policy_bound_too_tight": {"/logged": LOGGED, "/bounds/turns": 2},
    "policy_preflight_model": {"/preflight/model": "claude-haiku-4-5"},
    "policy_preflight_missing": {"/preflight/usage": None},
    "policy_cached_tokens_excluded": {"/preflight/tokens": 500},
    "policy_estimate_as_exact": {"/preflight/method": "local_estimate", "/ledger/safety_margin": 0},
    "policy_window_unverified": {"/ledger/window": 2_000_000},
    "policy_ledger_mismatch": {"/ledger/projected": 1},
    "policy_reserve_too_small": {"/ledger/reserve": 1},
    "policy_projected_overflow": {"/preflight/tokens": 990_000},
    "policy_media_limit": {"/request/media_items": 601},
    "policy_overflow_unhandled": {"/overflow/before_sending": "send"},
    "policy_cache_inconsistent": {"/caching/mode": "off"},
    "policy_breakpoint_order": {"/caching/breakpoints/0/at": "automatic"},
    "policy_keep_alive_useless": {"/caching/keep_alive/max_usd": "0"},
    "policy_diagnostic_ambiguous": {"/diagnostics/hit_evidence": ["null"]},
    "policy_diagnostic_qualifiers": {"/diagnostics/qualifiers": []},
    "policy_clearing_threshold": {"/editing/tool_results/clear_at_least": 0},
    "policy_memory_handoff": {"/editing/tool_results/saved_to_memory": True},
    "policy_retention_violated": {"/retention/tool_results": 4},
    "policy_trigger_unreachable": {"/compaction/trigger_tokens": 999_000},
    "policy_thinking_not_kept": {"/target/model": "claude-haiku-4-5", "/retention/thinking_turns": 2},
    "policy_compaction_block_lost": {"/compaction/block": "dropped"},
    "policy_compaction_stop": {"/compaction/pause": True, "/compaction/handles_stop_reason": False},
    "policy_compaction_usage": {"/compaction/cost_from": "top_level"},
    "policy_history_edited": {"/continuity/append_only": False},
    "policy_continuity_broken": {"/continuity/keep_server_results": False},
    "policy_system_placement": {"/mid_conversation/placements": ["in_tool_call"]},
    "policy_system_untrusted": {"/mid_conversation/content": ["web"]},
    "policy_effort_not_fixed": {"/mid_conversation/orchestration": MODE},
    "policy_mode_toggle": {"/mid_conversation/orchestration": MODE | {"toggled_by": "effort"}},
    "policy_strategy_mismatch": {"/strategy/0/mechanism": "compaction"},
    "policy_boundary_unstated": {"/request/media_items": 1},
    "policy_source_unknown": {"/sources/0": "hearsay"},
    "policy_source_missing": {"/sources": []},
    "policy_assumption_path": {"/assumptions/0/path": "/nowhere"},
    "beta_missing": {"/target/betas": []},
    "compaction_trigger_too_low": {"/compaction/trigger_tokens": 40_000},
    "prewarm_conflict": {"/request/structured_output": True},
    "platform_lacks_feature": {"/target/provider": "vertex"},
}
ROUTE = {"name": "support", "model": "claude-sonnet-5-5"}
# The same for the stored policy once it is migrated, each with the place of its finding.
OF_FORMAT_2 = {
    "policy_model_unlisted": ({"/enforce/routes/0/model": "claude-haiku-4-5"}, "/enforce/routes/0/model"),
    "policy_model_repeated": ({"/models": migrated(POLICY)["models"] * 2}, "/models/1"),
    "policy_route_match": ({"/enforce/routes/0/match": {"sentences": "0a1b2c"}}, "/enforce/routes/0/match"),
    "policy_repair_unfit": (
        {"/enforce/routes": [ROUTE | {"markers": ["none"], "repairs": ["sliding_window"]}]},
        "/enforce/routes/0/repairs",
    ),
    "policy_not_enforced": ({"/models/0/bounds/subtasks": 5}, "/models/0/bounds/subtasks"),
}


def changed(changes, policy=POLICY):
    policy = deepcopy(policy)
    for path, value in changes.items():
        *steps, last = (int(step) if step.isdigit() else step for step in pointer_steps(path))
        holder = policy
        for step in steps:
            holder = holder[step]
        holder[last] = value
    return policy


def test_a_stored_policy_of_format_1_is_approved(facts):
    assert validate(POLICY, facts).findings == ()


@pytest.mark.parametrize("code", FIXTURES)
def test_each_fault_is_rejected_with_its_code(code, facts):
    verdict = validate(changed(FIXTURES[code]), facts)
    assert code in [found.code for found in verdict.errors]
    assert verdict.decision == "rejected"


@pytest.mark.parametrize("code", OF_FORMAT_2)
def test_each_fault_of_format_2_is_found_at_its_place(code, facts):
    changes, path = OF_FORMAT_2[code]
    findings = validate(changed(changes, migrated(POLICY)), facts).findings
    assert (code, path) in [(found.code, found.path) for found in findings]


@pytest.mark.parametrize(("model", "is_refused"), [("claude-opus-5-6", True), ("claude-opus-5-5", False)])
def test_zero_data_retention_needs_a_model_that_allows_it(model, is_refused, facts):
    errors = validate(changed({"/retention/zero_data_retention": True, "/target/model": model}), facts).errors
    assert (("policy_retention_violated", "/target/model") in [(each.code, each.path) for each in errors]) == is_refused


def test_every_code_has_a_fixture():
    warnings = {"policy_facts_stale", "policy_tool_unchecked"}
    assert {code for code in catalogue() if code.startswith("policy_")} - {*FIXTURES, *OF_FORMAT_2} == warnings
    assert "policy_facts_stale" in [
        found.code for found in validate(POLICY, load_facts(today=date(2027, 6, 1))).findings
    ]


@pytest.mark.parametrize(
    "changes",
    [
        {"/target/model": "claude-next", "/preflight/model": "claude-next"},
        {"/target/provider": "mine"},
        {"/target/api_version": "2030"},
    ],
)
def test_an_unverified_target_is_never_approved(changes, facts):
    assert validate(changed(changes), facts).decision == "coverage_gap"


def test_fixed_effort_binds_only_the_orchestration_mode(facts):
    sources = [*POLICY["sources"], "mid-conversation-effort-example"]
    assert validate(changed({"/request/effort": "low"}), facts).decision == "approved"
    fixed = {"/request/effort": "xhigh", "/mid_conversation/orchestration": MODE, "/sources": sources}
    fixed["/assumptions"] = []
    assert validate(changed(fixed), facts).decision == "approved"


@settings(max_examples=300)
@given(policy=damaged(POLICY) | damaged(migrated(POLICY)))
def test_the_shape_check_agrees_with_jsonschema_and_nothing_crashes(facts, policy):
    # JSON Schema takes 1.0 for an integer, and the validator does not.
    whole = jsonschema.Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
    checker = jsonschema.validators.extend(jsonschema.Draft202012Validator, type_checker=whole)
    schemas = (packet_json("assets/context-policy.schema.json"), policy_schema(1))
    is_valid = any(checker(schema).is_valid(policy) for schema in schemas)
    assert is_valid == (not structure_findings(policy))
    assert is_valid or validate(policy, facts).decision == "rejected"
    assert validate(policy, facts) == validate(policy, facts)


def test_the_script_needs_only_the_standard_library(tmp_path):
    command = [sys.executable, "-I", "-S", ROOT / "scripts" / "validate_context_policy.py", "--date", "2027-01-01"]
    (tmp_path / "twice.json").write_text(STORED.read_text().replace('"format": 1', '"format": 1, "format": 1'))
    ran = [
        subprocess.run([*command, path], capture_output=True, text=True)
        for path in (STORED, tmp_path / "twice.json", "none")
    ]
    assert [each.returncode for each in ran] == [0, 1, 2]
    assert "policy_duplicate_key at /format" in ran[1].stdout
