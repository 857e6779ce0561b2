"""The shape of a policy, with the limits that its JSON Schema states."""

import json

import pytest

from ctxpolicy.policy.structure import field_findings
from ctxpolicy.policy.validator import read_policy, validate
from tests.policy.test_validator import POLICY, changed


def faults(document, facts):
    findings = validate(document, facts).findings
    assert all(found.severity == "error" and found.message and "None" not in found.message for found in findings)
    return [(found.code, found.path) for found in findings]


@pytest.mark.parametrize(
    ("path", "value", "code"),
    [
        *(("/format", version, "policy_format_unsupported") for version in (0, 3, "1", 1.0, True, None)),
        ("/ledger/extra", 1, "policy_unknown_field"),
        ("/bounds/extra", 1, "policy_unknown_field"),
        ("/ledger/growth", float("inf"), "policy_not_finite"),
        *(("/ledger/growth", value, "policy_wrong_type") for value in (True, 1.0, "1", None, [], {}, (1,))),
        ("/compaction", 1, "policy_wrong_type"),
        ("/sources/1", 1, "policy_wrong_type"),
        ("/caching/mode", "sometimes", "policy_bad_value"),
        ("/ledger/growth", -1, "policy_bad_value"),
        ("/ledger/growth", 1_000_000_001, "policy_bad_value"),
        ("/target/sdk", "", "policy_bad_value"),
        ("/target/sdk", "x" * 2049, "policy_bad_value"),
        ("/sources", ["context-windows"] * 201, "policy_bad_value"),
        ("/caching/keep_alive/max_usd", "$1", "policy_bad_value"),
        *(("/bounds/turns", value, "policy_unbounded_loop") for value in (None, 0, "many", float("inf"))),
        ("/bounds", None, "policy_unbounded_loop"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_malformed_value_is_the_only_finding(path, value, code, facts):
    assert faults(changed({path: value}), facts) == [(code, path)]


@pytest.mark.parametrize(
    ("section", "name", "value"),
    [
        ("ledger", "growth", 0),
        ("ledger", "growth", 1_000_000_000),
        ("target", "sdk", "x"),
        ("target", "sdk", "x" * 2048),
        ("retention", "tools", ["grep"] * 200),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_value_at_its_limit_is_well_formed(section, name, value):
    assert field_findings(section, name, value) == []


def test_one_field_is_checked_at_its_own_place():
    [found] = field_findings("retention", "tools", ["grep", 1])
    assert (found.code, found.path) == ("policy_wrong_type", "/retention/tools/1")


@pytest.mark.parametrize(("value", "named"), [(1.5, "number"), ({}, "object"), ((1,), "tuple")])
def test_a_wrong_type_is_named(value, named):
    [found] = field_findings("ledger", "growth", value)
    assert named in found.message


def test_a_document_that_is_no_object_has_the_wrong_type(facts):
    assert faults([POLICY], facts) == [("policy_wrong_type", "")]


def test_each_missing_field_is_named(facts):
    assert faults(changed({"/overflow": {}}), facts) == [
        ("policy_missing_field", "/overflow/before_sending"),
        ("policy_missing_field", "/overflow/cut_reply"),
    ]


@pytest.mark.parametrize(("key", "path"), [("a/b~", "/a~1b~0"), ("k" * 500, "/" + "k" * 80)], ids=["odd", "long"])
def test_an_unknown_key_is_escaped_and_cut_short(key, path, facts):
    assert faults(POLICY | {key: 1}, facts) == [("policy_unknown_field", path)]


@pytest.mark.parametrize(
    ("pair", "path"), [('"turns": 200', "/bounds/turns"), ('"prewarm": false', "/caching/prewarm")]
)
def test_a_key_given_twice_in_a_file_is_found(pair, path, facts, tmp_path):
    file = tmp_path / "policy.json"
    file.write_text(json.dumps(POLICY))
    assert read_policy(file) == POLICY
    file.write_text(json.dumps(POLICY).replace(pair, f"{pair}, {pair}"))
    assert faults(read_policy(file), facts) == [("policy_duplicate_key", path)]
