"""`audit --max-lost` and `--max-usd`. Sonnet 4.6 costs $3 a million input tokens, and $0.30 to read them."""

import pytest

from tests.log_lines import asking, iso, issued, line, reply, write_log


def turn(number, **fields):
    """In one conversation, the same 100,000 tokens at $0.30. A repeat could have been read for $0.27 less."""
    request = asking("word " * 100_000)
    return {"time": iso(10 * number), "request": request, "response": reply(issued(number))} | fields


@pytest.fixture
def wasteful(tmp_path):
    """$0.60 spent and $0.27 lost, which is 45%."""
    return write_log(tmp_path, "wasteful.jsonl", [turn(1), turn(2)])


def said(ran):
    return " ".join(ran.out.split())


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--max-lost", "10%"], 1, "Over budget by $0.2100: $0.2700 (45.0%) lost, against --max-lost 10%."),
        (["--max-lost", "45%"], 0, "Within budget: $0.2700 (45.0%) lost"),
        (["--max-lost", "44.99%"], 1, "Over budget by under $0.0001"),
        (["--max-lost", "$0.25"], 1, "Over budget by $0.0200: $0.2700 lost, against --max-lost $0.2500."),
        (["--max-lost", "0.27USD"], 0, "Within budget"),
        (["--max-lost", "0"], 1, "Over budget by $0.2700"),
        (["--max-usd", "0.5"], 1, "Over budget by $0.1000: $0.6000 spent, against --max-usd $0.5000."),
        (["--max-usd", "$0.60"], 0, "Within budget: $0.6000 spent"),
        (["--max-usd", "0"], 1, "Over budget by $0.6000"),
        (["--max-lost", "10%", "--max-usd", "1"], 1, "Within budget: $0.6000 spent"),
        (["--max-lost", "10%", "--allow-unknown"], 1, "Over budget"),
    ],
)
def test_a_budget_decides_the_exit_code_in_both_formats(cli, wasteful, options, status, words):
    ran = cli("audit", wasteful, *options)
    assert (ran.status, words in said(ran)) == (status, True), ran.out
    as_json = cli("audit", wasteful, *options, "--format", "json")
    assert as_json.status == status
    assert words in " ".join(each["message"] for each in as_json.json["budgets"])


def test_the_json_has_the_figures_and_only_when_asked(cli, wasteful):
    (budget,) = cli("audit", wasteful, "--max-lost", "10%", "--format", "json").json["budgets"]
    assert (budget["measure"], budget["verdict"], budget["passed"], budget["gaps"]) == ("loss", "over", False, [])
    assert budget["limit"] == {"amount": "10", "unit": "percent"}
    # The few tokens that open the reply are not part of what repeats.
    figures = [float(budget[name]) for name in ("usd", "allowed_usd", "over_usd")]
    assert figures == pytest.approx([0.27, 0.06, 0.21], abs=0.0001)
    plain = cli("audit", wasteful, "--format", "json")
    assert (plain.status, "budgets" in plain.json) == (0, False)


def test_a_budget_holds_when_a_policy_is_written(cli, wasteful, tmp_path):
    assert cli("audit", wasteful, "--max-usd", "0.5", "--out", tmp_path / "out").status == 1
    assert (tmp_path / "out" / "policy.json").exists()


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--max-lost=10", "write 10% or 10usd"),
        ("--max-lost=0.1", "write 0.1% or 0.1usd"),
        ("--max-lost=100%", "could never be exceeded"),
        ("--max-lost=/bin/bash.50", "single quotes"),
        *((f"--max-lost={text}", "neither") for text in ("", "-1%", "nan%", "$5%", "1e3usd", "$1,5", "%")),
        *((f"--max-usd={text}", "not an amount") for text in ("", "-1", "10%", "inf", "nan", "1,000", "9" * 40)),
    ],
)
def test_an_unclear_limit_is_refused(cli, capsys, wasteful, option, words):
    with pytest.raises(SystemExit) as stopped:
        cli("audit", wasteful, option)
    assert (stopped.value.code, words in capsys.readouterr().err) == (2, True)


@pytest.mark.parametrize("option", ["--max-lost=99%", "--max-usd=100"])
@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ('{"request": {"mod', "1 unreadable line or file"),
        (
            {"time": iso(30), "request": asking("Hi") | {"model": "new"}, "response": reply("a") | {"model": "new"}},
            "1 request with no known price",
        ),
        ({"time": iso(30), "request": asking("Hi")}, "1 request with no recorded usage"),
    ],
)
def test_a_gap_fails_a_budget_unless_it_is_allowed_and_is_always_named(cli, tmp_path, option, damage, words):
    log = write_log(tmp_path, "log.jsonl", [turn(1), turn(2), damage])
    strict, lenient = cli("audit", log, option), cli("audit", log, option, "--allow-unknown")
    assert (strict.status, lenient.status) == (1, 0)
    assert f"The log has {words}" in said(strict)
    assert f"The log has {words}" in said(lenient)
    assert cli("audit", log, option, "--format", "json").json["budgets"][0]["verdict"] == "unknown"


def test_an_unknown_loss_passes_on_no_terms(cli, tmp_path):
    log = write_log(tmp_path, "log.jsonl", [line(1)])
    ran = cli("audit", log, "--max-lost", "99%", "--allow-unknown")
    assert (ran.status, "nothing earlier to compare with" in said(ran)) == (1, True)
    assert cli("audit", log, "--max-usd", "1").status == 0


def test_a_log_of_failures_is_not_a_cheap_one(cli, tmp_path):
    refused = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    log = write_log(tmp_path, "log.jsonl", [turn(1, status=529, response=refused)])
    ran = cli("audit", log, "--max-usd", "1", "--allow-unknown")
    assert (ran.status, "no request that was billed" in said(ran)) == (1, True)


def test_a_retried_failure_is_no_gap(cli, tmp_path):
    refused = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    log = write_log(tmp_path, "log.jsonl", [turn(1), turn(2, status=529, response=refused), turn(3)])
    ran = cli("audit", log, "--max-usd", "1", "--max-lost", "50%")
    assert ran.status == 0, ran.out


def test_an_empty_log_and_an_idle_option_cannot_run(cli, tmp_path, wasteful):
    assert cli("audit", write_log(tmp_path, "empty.jsonl", []), "--max-usd", "1").status == 2
    assert cli("audit", wasteful, "--allow-unknown").status == 2
