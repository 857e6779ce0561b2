"""The tools on a log. Sonnet 4.6 lists $3 a million input tokens, $3.75 and $6 for writes, and $0.30 for reads."""

import json
import random
from datetime import date

import pytest

from ctxpolicy import api
from ctxpolicy.core.packet import ROOT
from ctxpolicy.facts import facts_for
from ctxpolicy.review.evidence import evidence_of
from ctxpolicy.review.tools import SourceTree, is_error, producer_tools
from ctxpolicy.review.tools.tool import MAX_CHARACTERS
from tests.log_lines import MODEL, line, write_log

DAY = date(2027, 1, 1)
RULES = "".join(f"Rule {number}: answer with care, and say what is not known.\n" for number in range(400))


def logged(folder, systems, gap):
    """Each is billed 100,000 uncached tokens."""
    records = [line(number, gap * number) for number in range(len(systems))]
    for record, system in zip(records, systems, strict=True):
        record["request"] |= {"system": system, "messages": [{"role": "user", "content": "Hello"}]}
    return write_log(folder, "log.jsonl", records)


def tools_on(path, has_log=True, excerpts=False):
    evidence = evidence_of(api.plan(path, day=DAY, excerpts=excerpts).report(), [], DAY)
    log = api.open_log([path]) if has_log else None
    tools = producer_tools(evidence, facts_for(DAY), log, SourceTree(ROOT / "examples/opus-4-5-move/app"), excerpts)
    return {each.name: each for each in tools}


@pytest.fixture
def clock(tmp_path):
    return logged(tmp_path, [f"Walrus time: 12:{number:02}:00\n{RULES}" for number in range(20)], 60)


@pytest.mark.parametrize(
    ("given", "usd"),
    [
        ({}, 4 * 0.3),
        ({"markers": ["none"]}, 4 * 0.3),
        ({"markers": ["automatic 5m"]}, 4 * 0.375),
        ({"markers": ["last_block 5m"], "ttl": "1h"}, 0.6 + 3 * 0.03),
        ({"markers": ["automatic 5m"], "keep_alives": 1}, 0.375 + 3 * 0.03 + 4 * 0.03),
    ],
)
def test_a_price_is_the_arithmetic_of_the_list_prices(tmp_path, given, usd):
    priced = json.loads(tools_on(logged(tmp_path, [RULES] * 4, 400))["price"].run(given))
    assert (priced["paid_usd"], priced["usd"]) == (1.2, pytest.approx(usd, abs=0.002))


def test_a_repair_is_priced(clock):
    price, markers = tools_on(clock)["price"], {"markers": ["system 5m"]}
    assert json.loads(price.run(markers))["usd"] == pytest.approx(20 * 0.375, rel=0.01)
    # The guard takes a line for volatile at its third value, so three requests write and the others read.
    repaired = json.loads(price.run(markers | {"repair": "volatile_system"}))
    assert repaired["usd"] == pytest.approx(3 * 0.375 + 17 * 0.03, rel=0.05)
    assert is_error(price.run({"repair": "sliding_window"}))


def test_reduction_is_priced_only_once_its_trigger_is_reached():
    price = tools_on(ROOT / "examples/coding-agent/trace.jsonl.gz")["price"]
    early, never = (json.loads(price.run({"clear_at": at, "keep": 2})) for at in (20_000, 900_000))
    assert early["context_kept"] < 1
    assert early["peak_tokens"] < never["peak_tokens"]
    assert (never["context_kept"], never["saved_usd"]) == (1, 0)
    assert json.loads(price.run({"compact_at": 50_000}))["peak_tokens"] < 50_000


@pytest.mark.parametrize("markers", [["system 5m", "automatic 1h"], ["automatic 5m", "system 5m"], ["tools 5m"], ["x"]])
def test_markers_that_cannot_be_sent_get_no_price(clock, markers):
    assert is_error(tools_on(clock)["price"].run({"markers": markers}))


def test_compare_finds_the_character_and_quotes_only_when_allowed(clock):
    given = {"earlier": "log.jsonl:1", "later": "log.jsonl:2"}
    answer = tools_on(clock)["compare"].run(given)
    assert json.loads(answer)["changes"][0]["character"] == len("Walrus time: 12:0")
    assert "Walrus" not in answer
    assert json.loads(answer)["requests"] == list(given.values())
    assert "Walrus" in tools_on(clock, excerpts=True)["compare"].run(given)


def test_no_section_holds_prompt_text_or_the_logs_folder(clock):
    audit = tools_on(clock)["audit"]
    answers = "".join(audit.run({"path": name}) for name in audit.run({}).split())
    assert "log.jsonl" in answers
    assert "Walrus" not in answers
    assert str(clock.parent) not in answers
    assert audit.run({"path": "/totals/requests"}) == "20"


def test_without_the_log_the_tools_that_need_it_say_so(clock):
    tools = tools_on(clock, has_log=False)
    assert "needs the log" in tools["price"].run({})
    assert "needs the log" in tools["compare"].run({"later": "log.jsonl:2"})


def test_validate_tries_changes_and_keeps_none(clock):
    validate = tools_on(clock)["validate"]
    route = {"name": "all", "model": MODEL, "markers": ["system 5m", "automatic 1h"]}
    change = {"path": "/enforce/routes", "value": json.dumps([route])}
    assert "cache_ttl_order" in validate.run({"changes": [change]})
    assert "cache_ttl_order" not in validate.run({})
    assert validate.run({"changes": [change | {"value": "["}]}).startswith("1 of 1 changes refused")


def test_any_input_gets_a_bounded_answer(clock):
    chance = random.Random(3)
    texts = ["", "/", "findings", "\ud800", "x" * 20_000, "1h", "both", "triage.py", "log.jsonl:2", "/enforce", "null"]
    lists = [[], [None], ["system"], ["system 99 1h"], [""], ["none", "none"]]
    changes = [
        [{"path": path, "value": value}] for path in ("", "/enforce", "/models", "/gaps") for value in ("1", "[]")
    ]
    values = [None, True, -1, 0, 1, 7, 10**30, 1.5, {}, *texts, *lists, *changes]
    for tool in tools_on(clock).values():
        fields = list(tool.input_schema["properties"])
        singles = [{name: value} for name in fields for value in values]
        mixed = [{chance.choice(fields): chance.choice(values) for _ in range(3)} for _ in range(100)]
        for given in (*values, *singles, *mixed):
            assert 0 < len(tool.run(given).encode().decode()) <= MAX_CHARACTERS


def test_the_definitions_are_short(clock):
    definitions = [each.definition for each in tools_on(clock).values()]
    text = json.dumps(definitions, separators=(",", ":"))
    assert api.count({"model": "claude-sonnet-4-6", "messages": [{"role": "user", "content": text}]}).tokens < 600


def test_inspect_gives_the_same_answers(cli, clock, tmp_path):
    tools = tools_on(clock)
    listed = json.loads(cli("inspect", "--format", "json").out)["tools"]
    assert listed == [each.definition for each in tools.values()]
    cli("audit", clock, "--out", tmp_path / "out", "--date", DAY)
    options = (
        "--log",
        clock,
        "--dir",
        tmp_path / "out",
        "--source",
        ROOT / "examples/opus-4-5-move/app",
        "--date",
        DAY,
    )
    inputs = {"audit": {"path": "routes"}, "price": {"ttl": "1h"}, "validate": {}, "search": {"text": "max_tokens"}}
    for name, given in inputs.items():
        assert cli("inspect", name, json.dumps(given), *options)[:2] == (0, tools[name].run(given) + "\n")
    assert cli("inspect", "reference", '{"stage": 3}').out.startswith("# Stage 3")
    assert cli("inspect", "reference", '{"stage": 9}')[0] == 1
    assert [cli("inspect", *args)[0] for args in (["nope"], ["price"], ["read"], ["audit", "{"])] == [2] * 4
