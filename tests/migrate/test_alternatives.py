"""Values chosen at run time. Sonnet 5.5 refuses disabled thinking and a forced tool."""

import pytest

START = 'model="claude-sonnet-4-6", max_tokens=2000, messages=[{"role": "user", "content": "Hi"}]'
SCRIPT_START = 'model: "claude-sonnet-4-6", max_tokens: 2000, messages: [{ role: "user", content: "Hi" }]'
OFF, ON = '{"thinking": {"type": "disabled"}}', '{"thinking": {"type": "adaptive"}}'


@pytest.fixture
def migrate(cli, tmp_path):
    def run(files):
        for name, source in files.items():
            (tmp_path / name).write_text(source)
        options = ("--to", "claude-sonnet-5-5", "--date", "2027-01-01", "--write", "--unsafe-fixes")
        found = cli("migrate", tmp_path, *options, "--format", "json").json["findings"]
        assert {name: (tmp_path / name).read_text() for name in files} == files
        return found

    return run


def errors(findings):
    return {(each["line"], each["path"].split("/")[1]) for each in findings if each["severity"] == "error"}


def about_thinking(findings):
    return [each["message"] for each in findings if each["code"] == "thinking_turned_on"]


@pytest.mark.parametrize(
    "source",
    [
        f'T = {{"a": {OFF},\n"b": {ON}}}\nclient.messages.create({START}, **T[key])',
        f"T = {{Mode.A: {OFF},\nMode.B: {ON}}}\nclient.messages.create({START}, **T.get(key))",
        f"A = {OFF}\nclient.messages.create({START}, **({ON} if hard else A))",
        f'ask(thinking={{"type": "disabled"}})\ndef ask(**more):\n    client.messages.create({START}, **more)',
    ],
)
def test_each_alternative_is_judged_at_its_own_line(migrate, source):
    found = migrate({"app.py": source})
    assert errors(found) == {(1, "thinking")}
    assert not about_thinking(found)


def test_a_guarded_spread_is_judged(migrate):
    found = migrate({"app.js": f"client.messages.create({{ {SCRIPT_START},\n...(quick && {OFF}) }});"})
    assert errors(found) == {(2, "thinking")}


def test_an_entry_that_no_caller_chooses_draws_nothing(migrate):
    source = f'T = {{"a": {OFF}, "b": {ON}}}\ndef ask(key):\n    client.messages.create({START}, **T[key])\nask("b")'
    assert not errors(migrate({"app.py": source}))


def test_arguments_are_followed_from_another_file_and_through_a_helper(migrate):
    library = (
        f"export function ask(more: any) {{ return client.messages.create({{ {SCRIPT_START}, ...more }}); }}\n"
        'export const only = (name: string) => ({ tools: [{ name, input_schema: { type: "object" } }],\n'
        'tool_choice: { type: "tool", name } });'
    )
    found = migrate({"lib.ts": library, "app.ts": 'import { ask, only } from "./lib.js";\nask({ ...only("sort") });'})
    assert errors(found) == {(3, "tool_choice")}


def test_thinking_is_not_called_absent_beside_an_unknown_spread(migrate):
    [message] = about_thinking(migrate({"app.py": f"client.messages.create({START}, **load())"}))
    assert message.startswith("Unless an argument")


def test_recursion_ends(migrate):
    source = f"def ask(more):\n    client.messages.create({START}, **more)\n    ask(more)\nask({OFF})"
    assert errors(migrate({"app.py": source})) == {(4, "thinking")}
