"""The skill's folder: its structure, sources, generated parts, examples and packages."""

import argparse
import json
import os
import re
import subprocess
import sys
import venv
import zipfile
from importlib import import_module

import pytest
import yaml

import package_skill
from ctxpolicy import __version__
from ctxpolicy.cli import COMMANDS
from ctxpolicy.core.findings import catalogue
from ctxpolicy.core.packet import ROOT, packet_json
from ctxpolicy.core.sources import passages
from ctxpolicy.facts import TABLES
from ctxpolicy.tokens import TokenCounter
from tests import examples
from tests.log_lines import write_log
from tests.readers.transcript_lines import session
from tools import sync_packet

FOLDERS = ("agents", "assets", "docs", "examples", "prompts", "references", "tests/evals")
PAGES = [*ROOT.glob("*.md"), *(page for folder in FOLDERS for page in (ROOT / folder).rglob("*.md"))]
SOURCES = packet_json("references/source-map.json")["sources"]
each_page = pytest.mark.parametrize("page", PAGES, ids=[str(page.relative_to(ROOT)) for page in PAGES])


def test_the_skill_is_small_and_uploadable(facts):
    page = (ROOT / "SKILL.md").read_text()
    _, front, body = page.split("---\n", 2)
    assert "assets/integration-checklist.md" in body
    fields = yaml.safe_load(front)
    assert set(fields) <= {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
    assert fields["name"] == packet_json(".claude-plugin/plugin.json")["name"] == "context-policy"
    assert len(fields["description"]) <= 200
    assert TokenCounter().text(page, facts.model("claude-opus-5-6")) <= 2500
    assert all(f"references/{guide.name}" in body for guide in (ROOT / "references").glob("*.md"))


def test_one_version():
    assert packet_json(".claude-plugin/plugin.json")["version"] == __version__
    assert f'version = "{__version__}"' in (ROOT / "pyproject.toml").read_text()
    assert f"## {__version__}" in (ROOT / "CHANGELOG.md").read_text()


@each_page
def test_every_path_on_a_page_exists(page):
    text = page.read_text()
    links = [page.parent / link for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", text)]
    paths = re.findall(
        r"(?<![\w/.-])((?:agents|assets|docs|examples|knowledge|references|scripts|templates|tests)/[\w./-]*\w)", text
    )
    assert [path for path in (*links, *(ROOT / path for path in paths)) if not path.exists()] == []


@each_page
def test_every_command_and_option_on_a_page_exists(page):
    for name, rest in re.findall(rf"(?:`|ctxpolicy |run\.sh )({'|'.join(COMMANDS)}) ([^`\n#|]*)", page.read_text()):
        parser = argparse.ArgumentParser()
        import_module(f"ctxpolicy.cli.{name}").add_arguments(parser)
        assert set(re.findall(r"(?<!\S)--[a-z-]+", rest)) <= {"--format", *parser._option_string_actions}, rest


def test_generated_parts_and_the_notes_hashes_are_current():
    assert list(sync_packet.outdated()) == [], "run: scripts/check.sh --python -m tools.sync_packet"


def test_a_changed_note_is_noticed(monkeypatch):
    monkeypatch.setitem(passages(), "vision", [("a.md", "Changed.")])
    assert ROOT / "references" / "source-map.json" in sync_packet.outdated()


def test_every_cited_source_is_in_the_map(facts):
    tables = (facts.tables[name] for name in TABLES)
    stated = (
        each
        for table in tables
        for name in table.names
        for listed in table.statements(name).values()
        for each in listed
    )
    cited = {*passages(), *(entry.source for entry in catalogue().values()), *(each["source"] for each in stated)}
    assert cited - set(SOURCES) == set()
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\d", source["read"]) for source in SOURCES.values())


@pytest.mark.parametrize("name", examples.COMMANDS)
def test_an_example_prints_its_stored_output(name):
    assert examples.output_of(name) == (ROOT / "examples" / name / "output.txt").read_text()


def test_the_readme_shows_real_output():
    shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert shown in (ROOT / "examples" / "chat-app" / "output.txt").read_text()


def test_the_evals_name_files_that_exist():
    evals = packet_json("tests/evals/evals.json")["evals"]
    assert len(evals) >= 12
    assert all(each["expectations"] and all((ROOT / name).exists() for name in each["files"]) for each in evals)
    assert {each["should_trigger"] for each in json.loads((ROOT / "tests/evals/triggers.json").read_text())} == {
        True,
        False,
    }


def run(command, folder, **environment):
    return subprocess.run(
        command, cwd=folder, env={"PATH": os.environ["PATH"], **environment}, capture_output=True, text=True
    )


def test_the_zip_runs_with_nothing_installed(tmp_path):
    zipfile.ZipFile(package_skill.build_zip(tmp_path / "skill.zip")).extractall(tmp_path)
    skill, bare = tmp_path / "context-policy", tmp_path / "empty" / "bin" / "python"
    venv.create(tmp_path / "empty", symlinks=True)
    log, launcher = ROOT / "examples" / "chat-app", ["sh", skill / "scripts" / "run.sh", "--bare"]
    for command in (
        ["audit", log, "--out", "out"],
        ["validate", "out/policy.json"],
        ["lint", log],
        ["count", log],
        ["plan", log],
    ):
        ran = run([*launcher, *command], tmp_path, CTXPOLICY_PYTHON=str(bare))
        assert ran.returncode == 0, ran.stderr
    transcript = write_log(tmp_path, "session.jsonl", session())
    ran = run([*launcher, "audit", transcript, "--format", "json"], tmp_path, CTXPOLICY_PYTHON=str(bare))
    totals = json.loads(ran.stdout)["totals"]
    assert (totals["requests"], totals["cache_read_tokens"], totals["output_tokens"]) == (4, 6000, 1200)
    assert (
        "needs the package"
        in run([*launcher, "review", log, "--out", "out"], tmp_path, CTXPOLICY_PYTHON=str(bare)).stderr
    )


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    built = run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], ROOT)
    zipfile.ZipFile(built.stdout.strip() or next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    command = [sys.executable, "-m", "ctxpolicy", "audit", ROOT / "examples" / "chat-app", "--out", "out"]
    assert run(command, tmp_path, PYTHONPATH=str(tmp_path / "site")).returncode == 0
    assert (tmp_path / "out" / "report.html").exists()


def test_install_replaces_only_an_earlier_install(tmp_path):
    assert package_skill.install(tmp_path) == package_skill.install(tmp_path)
    (tmp_path / "other" / "context-policy").mkdir(parents=True)
    with pytest.raises(package_skill.CannotRun):
        package_skill.install(tmp_path / "other")


def test_the_pre_commit_hook_runs_on_request_files():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    names = ("requests/a.json", "chat.request.json", "package.json")
    assert [bool(re.search(hook["files"], name)) for name in names] == [True, True, False]
    assert hook["entry"].split()[1] in COMMANDS


def test_the_manuals_facts_file_is_read(cli, tmp_path):
    (tmp_path / "own.json").write_text(
        re.search(r"```json\n(.*?)```", (ROOT / "docs/facts.md").read_text(), re.DOTALL)[1]
    )
    shown = cli("models", "claude-next", "claude-opus-5-5", "--facts", tmp_path / "own.json").out
    assert "window: 2000000  [our contract" in shown
    assert "price: input 3," in shown
