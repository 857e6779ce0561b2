"""The library, through its public names. Usage is written out, and costs follow from the list prices."""

import ast
import gc
import json
import logging
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

import ctxpolicy
from ctxpolicy.core.display import json_data
from ctxpolicy.core.packet import ROOT
from tests.analysis.test_plan_figures import OPUS, SONNET, answered, loop, usage
from tests.traffic import DAY, NOON, body, chat, write_trace


@pytest.fixture
def log(tmp_path):
    """Three turns on Sonnet 5.5. The second is a hit, and the third comes after the entry has expired."""
    expired = answered(1000, body(chat(3, SONNET), SONNET), usage(write_5m=2800))
    return write_trace(tmp_path / "log.jsonl", [*loop(2, 10), expired])


def test_an_audit_is_read_by_the_names_of_its_json(log):
    audit = ctxpolicy.audit(log, per_request=True)
    totals, expired = audit.totals, audit.causes["ttl_expired"]
    assert (totals.requests, totals.conversations) == (3, 1)
    assert (totals.input_tokens, totals.cache_read_tokens, totals.cache_write_tokens) == (0, 2000, 5200)
    assert (totals.cache_write_1h_tokens, totals.output_tokens) == (0, 150)
    # 2,400 tokens were written at $2.50 a million that could have been read at $0.10.
    assert (expired.count, expired.lost_tokens, expired.usd) == (1, 2400, Decimal("0.00576"))
    assert totals.lost_usd == audit.findings[0].usd == audit.requests[2].cache.lost_usd == expired.usd
    assert [row.cache.cause for row in audit.requests] == ["cold_start", "none", ctxpolicy.Cause.TTL_EXPIRED]
    document = audit.as_json()
    assert json_data({name: getattr(totals, name) for name in document["totals"]}) == document["totals"]
    assert all(hasattr(audit.requests[0], name) for name in document["requests"][0])
    assert all(hasattr(audit.findings[0], name) for name in document["findings"][0])


def test_a_plan_is_read_by_the_names_of_its_json(log):
    plan = ctxpolicy.plan(log)
    assert plan.recorded.input_usd == Decimal("0.0132")
    document = plan.as_json()
    assert {name for name in document if not hasattr(plan, name)} == {"problems", "problem_count", "skipped"}
    assert ctxpolicy.plan(log, reprice=OPUS).repriced == (OPUS, Decimal("0.0132"))


@pytest.mark.parametrize("command", ["audit", "plan"])
def test_a_result_is_the_commands_json_and_the_call_leaves_no_trace(cli, capsys, log, command):
    log.write_text(log.read_text() + "{not json\n")
    printed = cli(command, log, "--format", "json", "--date", DAY).json
    gc.set_threshold(700)
    before = (gc.get_threshold(), gc.isenabled(), list(logging.root.handlers), list(log.parent.iterdir()))
    result = getattr(ctxpolicy, command)(log, day=DAY)
    assert result.as_json() == printed
    assert [(problem.file, problem.line) for problem in result.reading.problems] == [(str(log), 4)]
    assert capsys.readouterr() == ("", "")
    assert (gc.get_threshold(), gc.isenabled(), list(logging.root.handlers), list(log.parent.iterdir())) == before


def test_filters_take_names_patterns_days_and_times(tmp_path):
    logs = write_trace(tmp_path / "a", loop(3, 10)), write_trace(tmp_path / "b", loop(2, 10, model=OPUS, start=86_400))
    noon = datetime.fromtimestamp(NOON, UTC)

    def requests(**filters):
        return ctxpolicy.audit(*logs, **filters).totals.requests

    assert (requests(), requests(models="*opus*"), requests(models=[SONNET])) == (5, 2, 3)
    assert (requests(until=noon.date()), requests(since=noon + timedelta(seconds=5))) == (3, 4)
    assert requests(since=(noon + timedelta(days=1)).date().isoformat()) == 2


def test_a_policy_keeps_requirements_and_earlier_choices_and_a_guard_takes_it(log, tmp_path):
    first = ctxpolicy.plan(log, require=ctxpolicy.Requirements(max_turns=7, max_conversation_usd=Decimal("2.50")))
    (tmp_path / "policy.json").write_text(json.dumps(first.policy))
    for earlier in (first.policy, tmp_path / "policy.json"):
        plan = ctxpolicy.plan(log, policy=earlier, require=ctxpolicy.Requirements(keep_results=4))
        bounds = plan.policy["enforce"]["bounds"]
        assert (bounds["turns"], bounds["usd"], plan.policy["enforce"]["retention"]["tool_results"]) == (7, "2.50", 4)
    assert plan.verdict.decision == "approved"
    ctxpolicy.Guard(plan.policy).close()


def test_changing_a_result_does_not_change_the_next(log):
    ctxpolicy.plan(log).routes[0].policy.strategy.caching["mode"] = "off"
    assert ctxpolicy.plan(log).routes[0].policy.strategy.caching["mode"] == "as_sent"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"since": "yesterday"}, "not a day or time"),
        ({"since": "2026-05-02", "until": "2026-05-01"}, "must be earlier"),
        ({"models": "*haiku*"}, "no requests to read"),
        ({"reprice": "claude-next"}, "no price is known"),
        ({"policy": {"format": 1}}, "the policy: "),
        ({"require": ctxpolicy.Requirements(max_turns=-1)}, "max-turns"),
    ],
)
def test_what_cannot_be_done_raises_the_public_exception(log, keywords, message):
    with pytest.raises(ctxpolicy.CannotRun, match=message):
        ctxpolicy.plan(log, **keywords)


def test_a_mistyped_keyword_is_not_ignored(log):
    with pytest.raises(TypeError, match="'model'"):
        ctxpolicy.audit(log, model=OPUS)


def test_importing_the_package_loads_nothing_else_and_every_public_name_exists():
    code = "import sys, ctxpolicy; print([name for name in sys.modules if name.startswith(('ctxpolicy', 'anthropic'))])"
    ran = subprocess.run([sys.executable, "-c", code], cwd=ROOT / "scripts", capture_output=True, text=True, check=True)
    assert ran.stdout == "['ctxpolicy']\n"
    assert [getattr(ctxpolicy, name).__name__ for name in ctxpolicy.__all__] == ctxpolicy.__all__


def test_the_manuals_code_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    names["guard"].close()
    assert "no-such-log.jsonl" in capsys.readouterr().out


def private_names(source):
    used = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            used |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            used |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            used.add(f"{node.value.id}.{node.attr}")
    return {name for name in used if name.startswith("ctxpolicy.")} - {
        f"ctxpolicy.{name}" for name in ctxpolicy.__all__
    }


def test_the_examples_use_only_public_names():
    planted = (
        "import ctxpolicy.api\nfrom ctxpolicy.readers import Log\nfrom ctxpolicy import Guard\nctxpolicy.rules.check"
    )
    assert private_names(planted) == {"ctxpolicy.api", "ctxpolicy.readers.Log", "ctxpolicy.rules"}
    found = {path: private_names(path.read_text()) for path in (ROOT / "examples").rglob("*.py")}
    assert found
    assert not {path: names for path, names in found.items() if names}


def test_an_audit_keeps_different_faults_apart_and_counts_one_fault_once(tmp_path):
    requests = [body(chat(1), SONNET, max_tokens=size) for size in (900_000, 1_000_000)]
    (tmp_path / "log").write_text("".join(json.dumps({"request": request}) + "\n" for request in requests))
    audit = ctxpolicy.audit(tmp_path / "log", betas=["new-1", "new-2"])
    counts = [(group.code, group.count) for group in audit.findings]
    assert ("max_tokens_too_high", 2) in counts
    assert counts.count(("beta_unknown", 2)) == 2


@pytest.mark.parametrize(
    ("logs", "keywords", "named"),
    [
        ((), {}, "one or more logs"),
        ((["a.jsonl"],), {}, "an argument of its own"),
        (("a.jsonl",), {"day": "2026-11-01"}, "day must be"),
        (("a.jsonl",), {"require": {"max_turns": 5}}, "require must be"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(logs, keywords, named):
    with pytest.raises(TypeError, match=named):
        ctxpolicy.plan(*logs, **keywords)
