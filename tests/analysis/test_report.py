import json
import re
import shutil
import subprocess
from base64 import b64encode
from dataclasses import replace
from hashlib import sha256

import pytest
from markupsafe import escape

from ctxpolicy.analysis.planning import plan as planned
from ctxpolicy.analysis.report import figures, report_files
from ctxpolicy.core.packet import ROOT
from tests.traffic import at, billed, body, chat, tool, write_trace

MARKUP = "<img src=x onerror=document.title='run'>[a](b)|`"


@pytest.fixture
def out(cli, tmp_path):
    log = billed([at(400 * turn, body(chat(turn), tools=[tool(MARKUP)]), conversation=MARKUP) for turn in (1, 2, 3)])
    cli("audit", write_trace(tmp_path / "log", [*log, at(2000, log[0].request)]), "--out", tmp_path)
    return tmp_path


def test_the_markdown_covers_the_contract_and_keeps_markup_as_text(out):
    report = (out / "report.md").read_text()
    sections = ("Boundary", "Window ledger", "**Caching", "**Diagnostics", "**Editing", "**Compaction", "**Overflow")
    assert all(
        name in report for name in (*sections, "**Continuity", "**Mid-conversation", "**Bounds", "Validator", "ZDR")
    )
    assert "\\<img" in report
    assert "<img" not in report.replace("\\<img", "")


def test_the_page_loads_nothing(out):
    page = (out / "report.html").read_text()
    assert "ttl expired" in page
    assert not any(sign in page for sign in (' src="', "<link", "<img", "url(", "http://", "https://"))


def test_only_the_pages_own_style_and_script_may_run(out):
    page = (out / "report.html").read_text()
    (policy,) = re.findall(r'Content-Security-Policy" content="([^"]*)"', page)
    for tag in ("style", "script"):
        (source,) = re.findall(rf"<{tag}>(.*?)</{tag}>", page, re.DOTALL)
        assert f"{tag}-src 'sha256-{b64encode(sha256(source.encode()).digest()).decode()}';" in policy
    assert "unsafe" not in policy
    assert " style=" not in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_markup_in_a_tool_name_stays_text_in_a_browser(out):
    options = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={out / 'profile'}"]
    command = ["chromium", *options, "--dump-dom", (out / "report.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>Context management report</title>" in dom
    assert "&lt;img src=x onerror" in dom
    assert "<img" not in dom
    assert "<button>Lost</button>" in dom


def test_a_routes_name_stays_text_and_the_advice_has_its_code(cli, tmp_path):
    log = billed([at(20 * turn, body(chat(turn), cache_control=...), route=MARKUP) for turn in range(1, 21)])
    plan = cli("plan", write_trace(tmp_path / "log", log), "--out", tmp_path, "--format", "json").json
    report, page = ((tmp_path / name).read_text() for name in ("report.md", "report.html"))
    assert "| \\<img src=x" in report
    assert "<b>&lt;img src=x" in page
    assert "<img" not in page
    first_line = plan["actions"][0]["code"].splitlines()[0]
    assert f"\n\n       {first_line}\n" in report
    assert f"<pre>{escape(first_line)}\n" in page


def two_days(facts, model="claude-sonnet-5-5"):
    """A conversation on each of two days and routes. The later one is longer, and pauses past the cache's lifetime."""
    short = [at(20 * turn, body(chat(turn), model), conversation="short", route="help") for turn in (1, 2)]
    long = [
        at(86_400 + 400 * turn, body(chat(turn + 4, seed=1), model), conversation="long", route="search")
        for turn in (1, 2, 3)
    ]
    return planned(billed(short + long), facts).report()


@pytest.mark.parametrize(("total", "name"), [("search", "long"), ("help", "short"), ("2027-01-02", "long")])
def test_a_total_leads_to_its_conversations_without_script(facts, total, name):
    page = report_files(two_days(facts))["report.html"]
    (anchor,) = re.findall(rf'<a href="#(only-\d+)">{total}</a>', page)
    assert f"#{anchor}:target ~ .card tbody tr:not(.{anchor})" in page
    assert re.findall(rf'<tr class="[^"]*{anchor} [^"]*"><td><a href="#conversation-\d">(\w+)', page) == [name]


def test_a_conversation_leads_to_the_requests_that_missed(facts):
    page = report_files(two_days(facts))["report.html"]
    (anchor,) = set(re.findall(r'href="#(conversation-\d)">long', page))
    panel = page.partition(f'id="{anchor}"')[2].partition("</article>")[0]
    assert sorted(re.findall(r"<td><code>(\w+)</code>", panel)) == ["r4", "r5"]


def test_a_model_without_a_price_costs_an_unknown_amount_everywhere(facts):
    for text in report_files(two_days(facts, "claude-unheard-of-9")).values():
        assert not re.search(r"\$0\.00\b", text)
    assert "| search | 3 | unknown | unknown |" in report_files(two_days(facts, "claude-unheard-of-9"))["report.md"]


def test_a_sum_with_an_unknown_part_is_a_lower_bound():
    assert figures.together([figures.dollars("1.5"), figures.dollars("2")]).text == "$3.50"
    assert figures.together([figures.dollars("1.5"), figures.UNKNOWN]).text == "at least $1.50"
    assert figures.together([figures.UNKNOWN]).text == "unknown"


def test_names_in_every_breakdown_stay_text(facts):
    report = two_days(facts)
    audit = json.loads(json.dumps(report.audit).replace('"search"', json.dumps(MARKUP)))
    part = {"kind": "tool", "name": MARKUP, "tokens": 1000, "usd": "0.002"}
    audit["by"] = {"source": [part], **dict.fromkeys(("project", "agent", "user"), audit["routes"])}
    audit["repeats"] = [part | {"times": 3}]
    audit["conversations"][0] |= dict.fromkeys(("title", "project", "agent", "user"), MARKUP)
    files = report_files(report._replace(audit=audit))
    assert "<img" not in files["report.html"] + files["report.md"].replace("\\<img", "")
    assert "Repeated content: \\<img src=x" in files["report.md"]
    # One row in each of the five tables, and the repeat.
    assert files["report.md"].count("\\<img") == 6
    assert len(re.findall(r'<a href="#only-\d+">&lt;img', files["report.html"])) == 4


def test_both_reports_say_that_nothing_is_enforced_yet(out):
    for name in ("report.md", "report.html"):
        assert "Nothing is enforced until the guard or the proxy is in place" in (out / name).read_text()


def test_advice_that_names_a_repair_has_its_code(cli, tmp_path):
    cli("audit", ROOT / "examples" / "chat-app", "--out", tmp_path)
    first_change = (tmp_path / "report.md").read_text().partition("\n1. ")[2].partition("\n2. ")[0]
    assert 'request["system"] = fixed_text' in first_change


def test_requests_without_a_time_have_a_row_and_no_column(facts):
    first, second, third = billed([at(86_400 * day, body(chat(1, seed=day))) for day in range(3)])
    page = report_files(planned([first, second, replace(third, time=None)], facts).report())["report.html"]
    assert re.findall(r"<title>([\w-]+): ", page) == ["2027-01-01", "2027-01-02"]
    assert "<td>undated</td>" in page
