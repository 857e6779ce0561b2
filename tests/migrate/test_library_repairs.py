"""Repairs to values that a library spells in its own way, and the diff that shows them."""

import pytest

from tests.migrate.test_libraries import VERCEL
from tests.migrate.test_migrate_tracing import NEW, OLD, Folder

BUDGET, ADAPTIVE = '{ type: "enabled", budgetTokens: 2000 }', '{ type: "adaptive" }'


@pytest.fixture
def folder(cli, tmp_path):
    return Folder(cli, tmp_path)


def route(model, thinking, limit=""):
    options = f"providerOptions: {{ anthropic: {{ thinking: {thinking} }} }}"
    return VERCEL + f'generateText({{ model: anthropic("{model}"), prompt, {limit}{options} }});\n'


@pytest.mark.parametrize(("limit", "sum_"), [("", ""), ("maxOutputTokens: 500, ", "maxOutputTokens: 2500, ")])
def test_a_thinking_budget_goes_and_the_limit_keeps_its_room(folder, limit, sum_):
    folder.put({"route.ts": route(OLD, BUDGET, limit)})
    folder.unchanged_by(unsafe=False)
    folder.migrate()
    assert (folder.root / "route.ts").read_text() == route(NEW, ADAPTIVE, sum_)


def test_a_limit_that_other_code_reads_is_not_raised(folder):
    source = route(OLD, BUDGET, "maxOutputTokens: LIMIT, ")
    folder.put({"route.ts": f"const LIMIT = 500;\n{source}console.log(LIMIT);\n"})
    assert "value_shared" in {each["code"] for each in folder.unchanged_by()}


@pytest.mark.parametrize(
    "source",
    ['from pydantic_ai import Agent\nAgent("anthropic:ID")', 'import litellm\nlitellm.completion("anthropic/ID")'],
)
def test_the_diff_shows_an_old_id_with_its_prefix(cli, folder, source):
    folder.put({"app.py": source.replace("ID", OLD)})
    shown = cli("migrate", folder.root, "--to", NEW, "--date", "2027-01-01").out
    assert "-" + source.splitlines()[1].replace("ID", OLD) in shown
