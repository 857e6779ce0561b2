"""Code that a reply with thinking will break."""

import pytest

from ctxpolicy.migrate.reply_reads import reads_in

CALL = 'reply = client.messages.create(\n    model="claude-sonnet-4-6", messages=[],\n    max_tokens=%s)\n'


@pytest.mark.parametrize(
    "code",
    [
        "reply.content[0].text",
        "reply?.content?.[0]?.text",
        "reply.content.at(0)!.text",
        'data["content"][0]["text"]',
        "data.get('content', [])[0]",
        'out["output"]["message"]["content"][0]["text"]',
        "const [block] = reply.content;",
        "const [{ text }] = reply.content;",
        "const { content: [first] } = await ask();",
        "first, *rest = reply.content",
        "(only,) = reply.content",
        "blocks = reply.content; blocks[0].text",
        "const { content } = reply; content[0].text",
        "next(iter(reply.content)).text",
        "import langchain_core; chat.invoke(q).content.strip()",
        "import langchain_core; json.loads(answer.content)",
        "import langchain_core; reply = chat.invoke(q); words = reply.content; words.split()",
        "import langchain_core; raw = chat.invoke(q).content; json.loads(raw)",
        "import '@langchain/core'; const raw = (await chat.invoke(q)).content; raw.trim()",
    ],
)
def test_a_read_is_found_at_its_line(code):
    assert {read.line for read in reads_in(f"a = 1\r\n\r\n{code}\r\n")} == {3}


@pytest.mark.parametrize(
    "code",
    [
        "# reply.content[0].text",
        "pick(reply)  # not reply.content[0]",
        "reply.content[0].thinking",
        "reply.content[-1].text",
        'messages[0]["content"][0]["text"] = prompt',
        "out = await session.call_tool(name)\nout.content[0].text",
        "page.content.strip()",
        "import langchain_core; page = requests.get(url); body = page.content; body.strip()",
        "import langchain_core; raw.strip(); raw = chat.invoke(q).content",
        "import langchain_core; raw = chat.invoke(q).content\nif isinstance(raw, str): raw.strip()",
        "seen[key] = reply.content",
        "const [first] = reply.content.filter(isText);",
        "texts = [b for b in reply.content if b.type == 'text']\ntexts[0]",
    ],
)
def test_other_code_is_left_alone(code):
    assert reads_in(code) == []


@pytest.fixture
def broken(cli, tmp_path):
    def run(files, target="claude-sonnet-5"):
        for name, source in files.items():
            (tmp_path / name).write_text(source)
        found = cli("migrate", tmp_path, "--to", target, "--format", "json").json["findings"]
        codes = ("text_expected_first", "no_room_to_think")
        return {
            (each["code"], each["file"].rpartition("/")[2], each["line"]) for each in found if each["code"] in codes
        }

    return run


def test_each_is_flagged_in_its_own_file(broken):
    files = {"app.py": CALL % 200, "parse.py": "def words(response):\n    return response.content[0].text\n"}
    files["page.py"] = "title = node.content[0]\n"
    assert broken(files) == {("no_room_to_think", "app.py", 3), ("text_expected_first", "parse.py", 2)}
    assert broken(files, target="claude-haiku-4-5") == set()


def test_thinking_that_stays_off_breaks_nothing(broken):
    assert broken({"app.py": CALL % '200, thinking={"type": "disabled"}' + "reply.content[0].text\n"}) == set()


def test_a_model_id_is_enough_where_no_call_is_checked(broken):
    source = 'data = send("claude-sonnet-4-6")\nprint(data["content"][0]["text"])\n'
    assert broken({"app.py": source}) == {("text_expected_first", "app.py", 2)}


def test_a_test_that_never_names_claude_reads_its_own_samples(broken):
    read = "first = message.content[0]\n"
    files = {"app.py": CALL % 4000, "turns.test.ts": read, "test_turns.py": read, "latest.py": read}
    files["test_live.py"] = "import anthropic\n" + read
    assert {(name, line) for _, name, line in broken(files)} == {("latest.py", 1), ("test_live.py", 2)}
