"""No credential reaches any output. Every key here is made up."""

import json

import pytest

from tests.review.record import stand_in
from tests.standin import Reply
from tests.traffic import assistant, at, billed, body, chat, prose, text, user, write_trace

TO = ("--to", "claude-opus-5-6")
SECRET = "0pensesame"
KEY = f"sk-ant-api03-{SECRET * 9}"
SERVER = {"type": "url", "name": "depot", "url": "https://mcp.example/sse"}
FORMATS = pytest.mark.parametrize("output", ["text", "json", "sarif"])
CREDENTIALS = {
    "an MCP token": {"mcp_servers": [SERVER | {"authorization_token": SECRET}]},
    "a query": {"mcp_servers": [SERVER | {"url": f"https://mcp.example/sse?k={SECRET}"}]},
    "a user in a URL": {"mcp_servers": [SERVER | {"url": f"https://{SECRET}@mcp.example/sse"}]},
    "a step of a path": {"mcp_servers": [SERVER | {"url": f"https://mcp.example/s/{SECRET * 3}/mcp"}]},
    "a signed image": {
        "messages": [user({"type": "image", "source": {"type": "url", "url": f"https://cdn.example/a.png?s={SECRET}"}})]
    },
    "a credit token": {"fallback_credit_token": SECRET},
    "a resumption token": {"resumption": {"type": "enabled", "token": SECRET}},
    "a header": {"extra_headers": {"X-Depot": SECRET}},
    "a key in the prompt": {"system": f"Sign in with\n{KEY}"},
}
EVIDENT = [
    KEY,
    f"AKIA{SECRET.upper()}ABCDEF",
    f"sk-proj-{SECRET * 3}",
    f"ghp_{SECRET * 4}",
    f"xoxb-{SECRET * 2}",
    f"AIza{SECRET * 4}",
    f"eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.{SECRET}",
    f"Bearer {SECRET}",
    f"Authorization: Basic {SECRET}",
    f"Authorization: {SECRET}",
    f"Cookie: theme=dark; visit={SECRET}",
    f"postgres://app:{SECRET}@db.example/orders",
    f"https://files.example/a?v=1&X-Amz-Signature={SECRET}",
    f'api_key="{SECRET}"',
    f'{{"client_secret": "{SECRET}"}}',
    f"export DEPOT_KEY={SECRET}",
    f"password: {SECRET}",
    f"-----BEGIN PRIVATE KEY-----\n{SECRET * 4}\n{SECRET}\n-----END PRIVATE KEY-----",
]
HARMLESS = [
    "The bearer of this letter asks for a task-by-task-breakdown-of-2026-plans.",
    "max_tokens=100000, api_key=api_key, token: string",
    'API_KEY=os.environ["DEPOT_KEY"]',
    '{"api_key": "${DEPOT_KEY}", "primary_key": "order_id"}',
    "See https://docs.example/page?lang=en#usage",
    "Cookie: a small file. Authorization: required.",
]


def request_with(fields):
    return {"model": "claude-opus-4-5", "max_tokens": 50, "usage": {}, "messages": [user("Hi")]} | fields


def saved(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def moved_prompt(cli, tmp_path, prompt):
    cli("migrate", saved(tmp_path / "a.json", request_with({"system": prompt})), *TO, "--out", tmp_path / "new")
    return json.loads((tmp_path / "new").read_text())["request"]["system"]


@pytest.mark.parametrize("fields", CREDENTIALS.values(), ids=CREDENTIALS)
def test_a_requests_credentials_are_neither_shown_nor_copied(cli, tmp_path, fields):
    path = saved(tmp_path / "a.json", request_with(fields))
    for output in ("text", "json", "sarif"):
        linted = cli("lint", path, "--fix", "--format", output)
        moved = cli("migrate", path, *TO, "--unsafe-fixes", "--out", tmp_path / "new", "--format", output)
        assert "field_not_allowed" in linted.out
        assert SECRET not in linted.out + linted.err + moved.out + moved.err + (tmp_path / "new").read_text()


def test_the_users_own_file_keeps_its_token(cli, tmp_path):
    fields = CREDENTIALS["an MCP token"] | CREDENTIALS["a key in the prompt"]
    path = saved(tmp_path / "a.json", request_with(fields))
    cli("lint", path, "--write")
    assert json.loads(path.read_text()) | {"usage": {}} == request_with(fields)
    assert "usage" not in path.read_text()


@pytest.mark.parametrize("words", EVIDENT)
def test_an_evident_key_is_masked_in_a_prompt_and_in_json(cli, tmp_path, words):
    prompt = moved_prompt(cli, tmp_path, f"Use\n{words}\n, please.")
    assert SECRET not in prompt.lower()
    assert (prompt[:4], prompt[-9:]) == ("Use\n", ", please.")
    shown = cli(
        "count", saved(tmp_path / "b.json", {"id": f"a\n{words}", "request": body(chat(1))}), "--format", "json"
    )
    assert SECRET not in shown.json["requests"][0]["id"].lower()


@pytest.mark.parametrize("words", HARMLESS)
def test_other_text_is_copied_as_it_is(cli, tmp_path, words):
    assert moved_prompt(cli, tmp_path, words) == words


def test_two_keys_stay_apart_and_a_mask_stays_as_it_is(cli, tmp_path):
    first, second = (moved_prompt(cli, tmp_path, f"token={KEY}{end}") for end in "ab")
    assert first != second
    assert moved_prompt(cli, tmp_path, first) == first


@FORMATS
def test_only_the_changed_lines_of_a_settings_file_are_shown(cli, tmp_path, output):
    saved(tmp_path / "app.py", 'c.messages.create(model=os.environ["MODEL"], max_tokens=50, messages=m)\n')
    saved(tmp_path / ".env", f"DEPOT={SECRET}\nMODEL=claude-opus-4-5\nOTHER={SECRET}\n")
    ran = cli("migrate", tmp_path, *TO, "--format", output)
    assert ".env" in ran.out
    assert SECRET not in ran.out


@pytest.mark.parametrize("output", ["text", "json"])
def test_a_key_on_or_near_a_changed_source_line_is_not_shown(cli, tmp_path, output):
    arguments = f'model="claude-opus-4-5", max_tokens=5000, messages=m, extra_headers={{"x-api-key": "{SECRET}"}}'
    saved(tmp_path / "app.py", f'depot = "{SECRET}"\nclient.messages.create({arguments})  # {KEY}\n')
    ran = cli("migrate", tmp_path, *TO, "--format", output)
    assert "+client.messages.create(" in ran.out
    assert SECRET not in ran.out


def test_a_key_in_the_wrong_place_is_not_repeated_in_an_error(cli, tmp_path, capsys):
    assert SECRET not in cli("lint", saved(tmp_path / "a.json", request_with({"model": KEY}))).out
    assert SECRET not in cli("audit", KEY).err
    with pytest.raises(SystemExit):
        cli("audit", "log", "--api-key", KEY)
    assert SECRET not in capsys.readouterr().err


def excerpts_of(cli, tmp_path, template):
    """All that is printed, written or sent about a system prompt that changes at `{}`."""
    turns = [at(20 * n, body(chat(n), system=[text(prose(120) + template.format(n))])) for n in (1, 2)]
    log = write_trace(tmp_path / "log.jsonl", billed(turns))
    runs = [cli("diff", f"{log}:1", f"{log}:2", "--format", output) for output in ("text", "json")]
    runs += [cli("audit", log, "--excerpts", "--per-request", "--format", output) for output in ("text", "json")]
    with stand_in([Reply([], "refusal")]) as api:
        out = tmp_path / "out"
        cli("review", log, "--excerpts", "--require", f"Use {KEY}", "--out", out, "--record", out / "c.yaml")
    assert all("Shift 2" in ran.out for ran in runs)
    written = [path.read_text() for path in out.iterdir()]
    return "".join([*(ran.out for ran in runs), *written, json.dumps(api.received[0].body)])


def test_no_excerpt_holds_a_key(cli, tmp_path):
    assert SECRET not in excerpts_of(cli, tmp_path, f" Shift {{}}: {KEY}")


def test_no_excerpt_holds_the_end_of_a_key(cli, tmp_path):
    assert SECRET not in excerpts_of(cli, tmp_path, f" {KEY} Shift {{}}")


def moved_request(cli, tmp_path, fields):
    cli("migrate", saved(tmp_path / "a.json", request_with(fields)), *TO, "--out", tmp_path / "new")
    return json.loads((tmp_path / "new").read_text())["request"]


def moved_input(cli, tmp_path, arguments):
    used = {"type": "tool_use", "id": "toolu_1", "name": "deploy", "input": arguments}
    messages = [user("Go."), assistant(used), user({"type": "tool_result", "tool_use_id": "toolu_1"})]
    return moved_request(cli, tmp_path, {"messages": messages})["messages"][1]["content"][0]["input"]


def test_a_field_is_secret_by_the_end_of_its_name(cli, tmp_path):
    names = ("smtpPassword", "WEBHOOK-SECRET", "idToken", "storage_account_key", "DEPOT_KEY", "authorization_token")
    arguments = dict.fromkeys(names, SECRET) | {"apiKeys": [SECRET], "credentials": {"pin": SECRET}}
    arguments["env"] = [{"name": "QUEUE_PASSWORD", "value": SECRET}]
    assert moved_input(cli, tmp_path, arguments) == json.loads(json.dumps(arguments).replace(SECRET, "REDACTED"))


def test_an_innocent_field_is_copied_as_it_is(cli, tmp_path):
    names = ("max_tokens", "budget_tokens", "signature", "key", "sort_key", "nextPageToken", "secret_name", "author")
    arguments = dict.fromkeys(names, "abc123") | {"input_tokens": 7, "tags": [{"key": "team", "value": "north"}]}
    assert moved_input(cli, tmp_path, arguments) == arguments


def test_a_schema_loses_only_the_keys_in_its_free_text(cli, tmp_path):
    def fields(key):
        properties = {
            "authorization_token": {"type": "string", "description": f"Such as {key}", "pattern": "^sk-ant-api03-"},
            "default_headers": {"type": "object", "title": "Sent with each call"},
            "cookie": {"enum": ["keep", "drop"]},
        }
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        output = {"format": {"type": "json_schema", "schema": schema}}
        return {"tools": [{"name": "fetch", "input_schema": schema}], "output_config": output}

    moved = moved_request(cli, tmp_path, fields("sk-ant-0pen") | CREDENTIALS["an MCP token"])
    assert {name: moved[name] for name in ("tools", "output_config")} == fields("REDACTED")
    assert moved["mcp_servers"] == [SERVER]


CALL = 'c.messages.create(model="claude-opus-4-5", max_tokens=5000, messages=[{"role": "user", "content": q}]'
SCRIPT_CALL = (
    'c.messages.create({ model: "claude-opus-4-5", max_tokens: 5000, messages: [{ role: "user", content: q }] }'
)


@pytest.mark.parametrize("output", ["text", "json"])
@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.py", f"{CALL}, extra_headers={{'X-Door': '{SECRET}'}})\n"),
        ("a.py", f"{CALL})  # door {SECRET}\n"),
        ("a.py", f'door = """é\n{SECRET}"""; {CALL})\n'),
        ("a.py", f'log(f"{{q}} {SECRET}"); {CALL})\n'),
        ("a.ts", f"{SCRIPT_CALL}, {{ headers: {{ Door: `{SECRET}` }} }}); /* {SECRET} */\n"),
    ],
)
def test_a_changed_source_line_shows_the_change_and_no_other_text(cli, tmp_path, name, source, output):
    path = saved(tmp_path / name, source)
    shown = cli("migrate", path, *TO, "--write", "--format", output).out.replace('\\"', '"')
    assert SECRET not in shown
    assert all(part in shown for part in ('"claude-opus-4-5", max', '"claude-opus-5-6", max', '"user"'))
    assert path.read_text() == source.replace("claude-opus-4-5", TO[1])
