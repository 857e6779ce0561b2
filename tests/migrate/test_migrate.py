import json

import pytest

from ctxpolicy.readers import Log
from tests import workloads
from tests.traffic import at, body, chat, write_trace

TO = ("--to", "claude-opus-5-6", "--date", "2027-01-01")
OLD, NEW = "claude-opus-4-5", "claude-opus-5-6"


@pytest.fixture
def migrated(cli, tmp_path):
    def run(files, *options):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode())
        result = cli("migrate", tmp_path, *(options or TO), "--write", "--unsafe-fixes", "--format", "json").json
        found = {(each["code"], each["line"]) for each in result["findings"] if each["code"] != "stop_reason_unhandled"}
        return {name: (tmp_path / name).read_bytes().decode() for name in files}, found

    return run


REWRITES = {
    "arguments on one line": (
        "a.py",
        f"c.messages.create(model='{OLD}', temperature=0, top_k=4, max_tokens=9, messages=m)  # é\n",
        f"c.messages.create(model='{NEW}', max_tokens=9, messages=m)  # é\n",
    ),
    "the first arguments": (
        "a.py",
        f'c.messages.create(top_p=0.1, top_k=4, model="{OLD}", max_tokens=9, messages=m)\n',
        f'c.messages.create(model="{NEW}", max_tokens=9, messages=m)\n',
    ),
    "the last arguments": (
        "a.py",
        f'c.messages.stream(model="{OLD}", max_tokens=9, messages=m, temperature=0, top_k=4)\n',
        f'c.messages.stream(model="{NEW}", max_tokens=9, messages=m)\n',
    ),
    "kwargs with comments and CRLF": (
        "a.py",
        f'k = dict(\r\n    model="{OLD}",  # ours\r\n    top_p=0.5,  # tuned\r\n    max_tokens=9,\r\n)\r\n'
        "c.messages.create(**k, messages=m)\r\n",
        f'k = dict(\r\n    model="{NEW}",  # ours\r\n    # tuned\r\n    max_tokens=9,\r\n)\r\n'
        "c.messages.create(**k, messages=m)\r\n",
    ),
    "the parse helper's argument": (
        "a.py",
        f'c.messages.parse(model="{OLD}", max_tokens=9, messages=m, output_format=Order)\n',
        f'c.messages.parse(model="{NEW}", max_tokens=9, messages=m, output_format=Order)\n',
    ),
    "a spread and a shorthand": (
        "a.ts",
        f"const model = '{OLD}' as const;\nconst o = {{ thinking: {{ type: 'enabled', budget_tokens: 2000 }} }};\n"
        "await c.messages.create({ ...o, model, max_tokens: 9000, messages });\n",
        f"const model = '{NEW}' as const;\nconst o = {{ thinking: {{ type: 'adaptive' }} }};\n"
        "await c.messages.create({ ...o, model, max_tokens: 9000, messages });\n",
    ),
    "an alias of the method": (
        "a.py",
        f'send = c.messages.create\nsend(model="{OLD}", top_k=4, max_tokens=9, messages=m)\n',
        f'send = c.messages.create\nsend(model="{NEW}", max_tokens=9, messages=m)\n',
    ),
    "an alias of the resource": (
        "a.py",
        f'self.api = c.beta.messages\nself.api.stream(model="{OLD}", top_k=4, max_tokens=9, messages=m)\n',
        f'self.api = c.beta.messages\nself.api.stream(model="{NEW}", max_tokens=9, messages=m)\n',
    ),
    "a bound method": (
        "a.js",
        "const send = c.messages.create.bind(c.messages);\n"
        f"send({{ model: '{OLD}', top_k: 4, max_tokens: 9, messages }});\n",
        f"const send = c.messages.create.bind(c.messages);\nsend({{ model: '{NEW}', max_tokens: 9, messages }});\n",
    ),
    "fields in extra_body": (
        "a.py",
        'more = {"thinking": {"type": "enabled", "budget_tokens": 2000}, "top_k": 4}\n'
        f'c.messages.create(model="{OLD}", max_tokens=9000, messages=m, extra_body=more)\n',
        'more = {"thinking": {"type": "adaptive"}}\n'
        f'c.messages.create(model="{NEW}", max_tokens=9000, messages=m, extra_body=more)\n',
    ),
    "other APIs": ("a.py", *2 * ['t.messages.create(to="1", body="x")\nc.messages.create(model="llama", top_k=1)\n']),
}


@pytest.mark.parametrize("name", REWRITES)
def test_rewrites_keep_all_else_and_are_final(migrated, name):
    file, before, after = REWRITES[name]
    assert migrated({file: before})[0] == migrated({file: after})[0] == {file: after}


def test_a_constant_is_followed_into_its_own_file(migrated):
    files = {
        "config.py": 'MODEL = "claude-sonnet-4-6"\n',
        "a.py": "from config import MODEL\nc.messages.create(model=MODEL, max_tokens=9, messages=m)\n",
    }
    assert migrated(files)[0]["config.py"] == f'MODEL = "{NEW}"\n'
    files["b.py"] = 'SMALL = "claude-haiku-4-5"\n'
    assert migrated(files, *TO, "--from", "*haiku*")[0] == files


def test_what_the_source_does_not_show_is_a_gap_and_never_an_error(migrated):
    source = f'MODEL = "{NEW}"\ndef ask(MODEL, **rest):\n    m = []\n    m.append(1)\n'
    source += "    c.messages.create(\n        model=MODEL,\n        messages=m,\n        **rest)\n"
    gaps = {("model_untraced", 1), *(("value_unresolved", line) for line in (6, 7, 8))}
    assert migrated({"a.py": source}) == ({"a.py": source}, gaps)


def test_a_member_set_in_a_statement_is_reported_and_left(migrated):
    source = f'k = {{"model": "{NEW}", "max_tokens": 9}}\nif cold:\n    k["temperature"] = 0\n'
    source += "c.messages.create(**k, messages=m)\n"
    assert migrated({"a.py": source}) == ({"a.py": source}, {("sampling_not_allowed", 3), ("value_unresolved", 4)})


def test_habits_and_old_names(migrated):
    source = (
        'B = "context-1m-2025-08-07"\nT = {"type": "text_editor_20250124"}\nif c == "undo_edit": eval(e.partial_json)\n'
        "api = c.beta.prompt_caching.messages\n"
    )
    codes = {"beta_outdated": 1, "tool_version_unsupported": 2, "undo_edit_used": 3, "tool_input_not_json": 3}
    assert migrated({"a.py": source})[1] == {*codes.items(), ("sdk_method_removed", 4)}


@pytest.mark.parametrize(
    ("source", "gaps"),
    [
        ("api = c.messages\napi.create(ARGUMENTS, extra_body={'metadata': {}})\n", set()),
        ("send = c.messages.create\nsend(ARGUMENTS)\nretry(send)\n", {1}),
        ("send = c.messages.create if a else c.beta.messages.create\nsend(ARGUMENTS)\n", {1}),
        ("c.messages.create(ARGUMENTS,\n    extra_body=more())\n", {2}),
        ("c.messages.create(ARGUMENTS,\n    extra_body={**more()})\n", {2}),
        ("c.messages.create(ARGUMENTS,\n    extra_body={'max_tokens': 5})\n", {2}),
    ],
)
def test_an_alias_or_extra_body_that_cannot_be_followed_is_a_gap(migrated, source, gaps):
    arguments = f'model="{NEW}", max_tokens=9, messages=[{{"role": "user", "content": "Hi"}}]'
    found = migrated({"a.py": source.replace("ARGUMENTS", arguments)})[1]
    assert {line for code, line in found if code == "value_unresolved"} == gaps
    assert bool(found) == bool(gaps)


@pytest.mark.parametrize(
    ("handled", "warned"), [('"max_tokens"', True), ('"max_tokens", "refusal", "model_context_window_exceeded"', False)]
)
def test_stop_reasons(cli, tmp_path, handled, warned):
    (tmp_path / "a.py").write_text(f"r = c.messages.create(**k)\nassert r.stop_reason not in ({handled},)\n")
    assert ("stop_reason_unhandled" in cli("migrate", tmp_path, *TO).out) == warned


def test_a_request_is_repaired_recounted_and_moved_to_a_platform(cli, tmp_path):
    path = tmp_path / "request.json"
    path.write_text(json.dumps(body(chat(2), OLD, temperature=0, cache_control=...)))
    ran = cli("migrate", path, *TO, "--provider", "bedrock", "--unsafe-fixes", "--format", "json")
    (request,) = ran.json["requests"]
    assert ran.status == 1
    assert request["tokens"]["after"] > 1.2 * request["tokens"]["before"]
    assert request["repaired"]["request"] == body(chat(2), f"global.anthropic.{NEW}", cache_control=...)
    assert "cache minimum: 4,096 becomes 512" in ran.json["changes"][OLD]
    assert cli("migrate", path, "--api-version", "2026-10-21", "--write", "--unsafe-fixes").status == 0
    assert json.loads(path.read_text()) == body(chat(2), OLD, cache_control=...)


def test_a_log_is_repriced_and_left_as_it_is(cli, tmp_path):
    path = write_trace(tmp_path / "log.jsonl", workloads.chat_app())
    before = path.read_bytes()
    totals = cli("migrate", path, *TO, "--write", "--out", tmp_path / "new", "--format", "json").json["totals"]
    assert float(totals["usd"]["after"]) == pytest.approx(2 * float(totals["usd"]["before"]), rel=0.02)
    assert float(totals["cache_rewrite_usd"]) > 0
    assert path.read_bytes() == before
    assert cli("lint", tmp_path / "new").out.startswith("18 requests: 0 errors")


LEFT_ALONE = {
    "options that a call to another model shares": (
        'OPTS = dict(max_tokens=9, temperature=0)\nc.messages.create(model="MOVED", messages=m, **OPTS)\n'
        'c.messages.create(model="claude-haiku-4-5", messages=m, **OPTS)\n'
    ),
    "options that other code reads": (
        'OPTS = {"max_tokens": 9, "temperature": 0}\nc.messages.create(model="MOVED", messages=m, **OPTS)\n'
        'print(OPTS["temperature"])\n'
    ),
    "a model that may be another": "def ask(model):\n    c.messages.create(model=model, temperature=0, messages=m)\n",
}


@pytest.mark.parametrize("source", LEFT_ALONE.values(), ids=LEFT_ALONE)
def test_what_other_code_relies_on_is_reported_and_not_rewritten(migrated, source):
    files, found = migrated({"a.py": source.replace("MOVED", OLD)}, *TO, "--from", OLD)
    assert files["a.py"] == source.replace("MOVED", OLD)
    assert "sampling_not_allowed" in {code for code, _ in found}


@pytest.mark.parametrize(
    "item",
    ['Request(custom_id="a", params=MessageCreateParamsNonStreaming(%s))', '{"custom_id": "a", "params": dict(%s)}'],
)
def test_the_items_of_a_batch_are_moved(migrated, item):
    source = f"c.messages.batches.create(requests=[{item}])\n"
    files, _ = migrated({"a.py": source % f'model="{OLD}", temperature=0, max_tokens=9, messages=m'})
    assert files["a.py"] == source % f'model="{NEW}", max_tokens=9, messages=m'


def test_a_model_with_no_sdk_call_is_a_gap(migrated):
    assert ("model_untraced", 1) in migrated({"a.py": f'Chat(model="{OLD}", temperature=0)\n'})[1]


def test_a_history_that_a_helper_fills_is_not_called_empty(migrated):
    source = f'm = []\nadd(m, "Hi")\nc.messages.create(model="{OLD}", max_tokens=9, messages=m)\n'
    assert "content_empty" not in {code for code, _ in migrated({"a.py": source})[1]}


def test_an_addition_and_the_removal_of_the_last_argument(migrated):
    schema = '{"type": "json_schema", "schema": {"type": "string"}}'
    source = f'c.beta.messages.create(model="{OLD}", max_tokens=9, output_format={schema}, messages=m, top_k=1)\n'
    moved = f'c.beta.messages.create(model="{NEW}", max_tokens=9, output_config={{"format": {schema}}}, messages=m)\n'
    assert migrated({"a.py": source})[0]["a.py"] == moved


def test_a_move_keeps_fees_and_pauses(cli, tmp_path):
    usage = {
        "input_tokens": 900,
        "output_tokens": 9,
        "inference_geo": "us",
        "server_tool_use": {"web_search_requests": 3},
    }
    log = write_trace(
        tmp_path / "log.jsonl", [at(600 * n, body(chat(n), NEW), response={"usage": usage}) for n in (1, 2)]
    )
    usd = cli("migrate", log, *TO, "--out", tmp_path / "new.jsonl", "--format", "json").json["totals"]["usd"]
    assert usd["before"] == usd["after"]
    first, second = Log(tmp_path / "new.jsonl")
    assert second.time - first.time == 600


def test_a_prefill_whose_text_is_only_known_at_run_time(migrated):
    turns = '[{"role": "user", "content": heard},\n    {"role": "assistant", "content": begun}]'
    source = f'c.messages.create(model="{NEW}", max_tokens=4000, messages={turns})\n'
    assert ("prefill_not_allowed", 2) in migrated({"a.py": source})[1]


def test_a_call_over_http_whose_url_and_model_are_in_another_file(migrated):
    names = f'URL = "https://api.anthropic.com/v1/messages"\nMODEL = "{NEW}"\n'
    source = 'from names import MODEL, URL\nbody = {"model": MODEL, "max_tokens": 4000, "messages": turns}\n'
    source += 'body["top_k"] = 3\nsession.post(URL, json=body)\n'
    assert ("sampling_not_allowed", 3) in migrated({"names.py": names, "a.py": source})[1]


@pytest.mark.parametrize(
    ("source", "is_found"),
    [
        ("c.completions.create(prompt=p, max_tokens_to_sample=9)", True),
        ('post("https://api.anthropic.com/v1/complete", json=body)', True),
        ("c.completions.create(prompt=p, max_tokens=9)", False),
        ("c.chat.completions.create(messages=m); ChatAnthropic(max_tokens_to_sample=9)", False),
    ],
)
def test_text_completions(migrated, source, is_found):
    assert (("text_completions_used", 1) in migrated({"a.py": source})[1]) == is_found
