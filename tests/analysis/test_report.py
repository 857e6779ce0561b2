import shutil
import subprocess

import pytest
from markupsafe import escape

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
        name in report for name in (*sections, "**Continuity", "**Mid-conversation", "**Bounds", "Decision", "ZDR")
    )
    assert "\\<img" in report
    assert "<img" not in report.replace("\\<img", "")


def test_the_page_loads_nothing(out):
    page = (out / "report.html").read_text()
    assert "ttl expired" in page
    assert not any(sign in page for sign in ("<script", "<link", "<img", "url(", "http://", "https://"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_markup_in_a_tool_name_stays_text_in_a_browser(out):
    options = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={out / 'profile'}"]
    command = ["chromium", *options, "--dump-dom", (out / "report.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>Context management report</title>" in dom
    assert "&lt;img src=x onerror" in dom
    assert "<img" not in dom


def test_a_routes_name_stays_text_and_the_advice_has_its_code(cli, tmp_path):
    log = billed([at(20 * turn, body(chat(turn), cache_control=...), route=MARKUP) for turn in range(1, 21)])
    plan = cli("plan", write_trace(tmp_path / "log", log), "--out", tmp_path, "--format", "json").json
    report, page = ((tmp_path / name).read_text() for name in ("report.md", "report.html"))
    assert "| \\<img src=x" in report
    assert "<td>&lt;img src=x" in page
    assert "<img" not in page
    first_line = plan["actions"][0]["code"].splitlines()[0]
    assert f"\n\n       {first_line}\n" in report
    assert f"<pre>{escape(first_line)}\n" in page
