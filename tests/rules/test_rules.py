import re
from copy import deepcopy
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxpolicy
from ctxpolicy import rules
from ctxpolicy.core.findings import Fix, catalogue
from ctxpolicy.rules import fixes
from ctxpolicy.rules.repair import repair
from tests.rules.cases import HELLO, NEW, THOUGHT, said, sent
from tests.rules.test_rejections import CONVERSE_CASES
from tests.strategies import damaged, json_values
from tests.traffic import DAY, assistant, call, user
from tools import sdk_shapes

CASES = [
    case
    for path in sorted(Path(__file__).parent.glob("cases*.py"))
    for case in import_module(f"tests.rules.{path.stem}").CASES
]
each_case = pytest.mark.parametrize("case", CASES, ids=[case.code for case in CASES])
SMALL = [case for case in CASES if case.code not in ("request_too_large", "prompt_too_long", "window_may_overflow")]
RESPELLINGS = {
    *("beta_missing", "beta_outdated", "field_not_allowed", "field_wrong_type", "output_format_moved"),
    *("content_empty", "media_invalid", "model_id_foreign", "context_edit_invalid", "batch_unsupported"),
    *("agent_request_invalid", "platform_lacks_feature", "media_doubtful"),
}


@each_case
def test_the_faulty_request_draws_the_finding(case, facts):
    found = [finding.severity for finding in rules.check(case.fails, facts) if finding.code == case.code]
    assert catalogue()[case.code].severity in found


@each_case
def test_the_sound_request_does_not(case, facts):
    found = rules.check(case.passes, facts)
    assert [finding for finding in found if finding.code == case.code or finding.severity == "error"] == []


def test_every_code_that_a_rule_names_has_a_case():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(rules.__file__).parent.glob("*.py"))
    named = set(re.findall(r'finding\(\s*"([a-z0-9_]+)"', source))
    # That gap is about the log and not the request, and is tested with the logs that draw it.
    assert named - {"request_rebuilt"} == {case.code for case in CASES} | {case[0] for case in CONVERSE_CASES}


@pytest.mark.parametrize("case", SMALL, ids=[case.code for case in SMALL])
def test_a_fix_removes_its_finding_and_brings_no_new_error(case, facts):
    original, before = deepcopy(case.fails.request), rules.check(case.fails, facts)
    mended = repair(case.fails, facts, unsafe=True)
    assert case.fails.request == original
    left = {found.code for found in mended.remaining if found.severity == "error"}
    assert left <= {found.code for found in before if not found.fix}


@settings(max_examples=400)
@given(st.data())
def test_no_damage_crashes_the_rules_and_a_repair_is_final(facts, data):
    exchange = data.draw(st.sampled_from(SMALL)).fails
    broken = replace(exchange, request=data.draw(damaged(exchange.request)))
    mended = repair(broken, facts, unsafe=True)
    assert {found[:4] for found in mended.fixed}.isdisjoint(found[:4] for found in mended.remaining if found.fix)
    assert repair(mended.exchange, facts, unsafe=True).exchange.request == mended.exchange.request


@given(st.dictionaries(st.sampled_from(["model", "messages", "tools", "system", "thinking", "x"]), json_values))
def test_the_library_takes_any_json(request_body):
    assert all(found.code in catalogue() for found in ctxpolicy.lint(request_body, day=DAY))


def test_the_library_takes_the_arguments_of_an_sdk_call():
    from anthropic import omit
    from anthropic.types import TextBlock

    messages = [HELLO, {"role": "assistant", "content": [TextBlock(type="text", text="Hi")]}, HELLO]
    arguments = {"model": NEW, "max_tokens": 5, "messages": messages, "system": omit, "timeout": 5}
    assert ctxpolicy.lint(arguments, day=DAY) == []
    assert [f.code for f in ctxpolicy.lint(arguments | {"extra_body": {"top_k": 3}}, day=DAY)] == [
        "sampling_not_allowed"
    ]
    assert ctxpolicy.count(arguments).tokens > 5


def test_a_safe_repair_leaves_alone_what_the_model_sees(facts):
    messages = [HELLO, assistant(THOUGHT, call()), user("Stop.")]
    mended = repair(said(*messages, model=NEW, temperature=0, usage={}), facts)
    assert mended.exchange.request == {"model": NEW, "max_tokens": 2048, "messages": messages, "temperature": 0}
    assert {found.code for found in mended.remaining} == {"tool_call_unanswered", "sampling_not_allowed"}


def test_a_fix_is_unsafe_unless_it_is_marked():
    unmarked = (Fix("mend it", ()), fixes.removing("/a"), fixes.setting("/a", 1, "set a"), fixes.removing_beta("a"))
    assert [fix.safe for fix in unmarked] == [False] * 4


def test_the_safe_fixes_are_those_that_respell_a_request(facts):
    drawn = (found for case in SMALL for found in rules.check(case.fails, facts))
    assert {found.code for found in drawn if found.fix and found.fix.safe} <= RESPELLINGS


def test_an_unknown_beta_turns_a_missing_one_into_a_warning(facts):
    exchange = sent(thread={"type": "create"}, betas=["newer-threads-2030-01-01"])
    assert {f.code: f.severity for f in rules.check(exchange, facts)} == {
        "beta_missing": "warning",
        "beta_unknown": "gap",
    }


@pytest.mark.parametrize("group", sdk_shapes.ROOTS)
def test_the_shapes_are_those_of_the_installed_sdk(group):
    assert sdk_shapes.path_of(group).read_text(encoding="utf-8") == sdk_shapes.derive(group)
