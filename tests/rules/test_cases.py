import re
from pathlib import Path

import pytest

from ctxpolicy import rules
from ctxpolicy.findings import catalogue
from tests.rules.cases import all_cases

CASES = all_cases()
each_case = pytest.mark.parametrize("case", CASES, ids=[case.code for case in CASES])


@each_case
def test_the_faulty_request_draws_the_finding(case, facts):
    found = [finding for finding in rules.check(case.fails, facts) if finding.code == case.code]
    assert found
    assert case.path is None or case.path in [finding.path for finding in found]
    assert (case.severity or catalogue()[case.code].severity) in [finding.severity for finding in found]


@each_case
def test_the_sound_request_does_not(case, facts):
    found = rules.check(case.passes, facts)
    assert [finding for finding in found if finding.code == case.code or finding.severity == "error"] == []


def test_every_code_that_a_rule_names_has_a_case():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(rules.__file__).parent.rglob("*.py"))
    named = set(re.findall(r'"([a-z0-9_]+)"', source)) & set(catalogue())
    assert named
    assert named - {case.code for case in CASES} == set()
