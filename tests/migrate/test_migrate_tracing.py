"""`migrate --write` changes only what reaches nothing but checked calls. The programs here are run to show it."""

import runpy
import sys
import time
from types import SimpleNamespace

import pytest

OLD, NEW, SMALL = "claude-opus-4-5", "claude-opus-5-6", "claude-haiku-4-5"
TURN = '[{"role": "user", "content": "Hi"}]'
REST = f"max_tokens=9, messages={TURN}"
SCRIPT_REST = f"max_tokens: 9, messages: {TURN}"
CONSTANT = f'MODEL = "{OLD}"\n'
CALL = f"client.messages.create(model=MODEL, {REST})\n"
SCRIPT_CALL = f"client.messages.create({{ model: MODEL, {SCRIPT_REST} }});\n"


def call(model=OLD, more=""):
    return f'client.messages.create(model="{model}", {REST}{more})\n'


class Folder:
    def __init__(self, cli, root):
        self._cli, self.root = cli, root

    def put(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def contents(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def migrate(self, *options, path="", unsafe=True):
        options = ("--to", NEW, "--date", "2027-01-01", "--write", *options, *(["--unsafe-fixes"] if unsafe else []))
        self.ran = self._cli("migrate", self.root / path, *options, "--format", "json")
        return self.ran.json["findings"]

    def places(self, findings, **having):
        chosen = (each for each in findings if having.items() <= each.items())
        return {f"{each['file'].removeprefix(f'{self.root}/')}:{each['line']}" for each in chosen}

    def unchanged_by(self, *options, **how):
        before = self.contents()
        findings = self.migrate(*options, **how)
        assert self.contents() == before
        return findings

    def run(self):
        """The requests that `app.py` sends, and its variables afterwards."""
        sent = []

        def send(**request):
            sent.append(request)

        messages = SimpleNamespace(create=send, count_tokens=send, batches=SimpleNamespace(create=send))
        loaded = set(sys.modules)
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(self.root)
            patch.setattr(sys, "dont_write_bytecode", True)
            try:
                names = runpy.run_path(str(self.root / "app.py"), {"client": SimpleNamespace(messages=messages)})
            finally:
                for name in set(sys.modules) - loaded:
                    del sys.modules[name]
        return sent, names

    def models(self):
        return [request["model"] for request in self.run()[0]]


@pytest.fixture
def folder(cli, tmp_path):
    return Folder(cli, tmp_path)


def test_a_program_with_shared_values_means_the_same_afterwards(folder):
    app = (
        f'{CONSTANT}CAP = 150000\nRATES = {{"{OLD}": 5}}\n'
        f"QUERY = \"UPDATE runs SET stale = 1 WHERE model = '{OLD}'\"\n"
        f"client.messages.create(model=MODEL, max_tokens=CAP, messages={TURN})\n"
        f"{call(SMALL)}{call(more=', top_k=3')}"
        "rate, pages = RATES[MODEL], 600000 // CAP\n"
    )
    rows = f'[{{"model": "{OLD}", "passed": 41}}]'
    folder.put({"app.py": app, "scores.json": rows})
    findings = folder.migrate()
    sent, names = folder.run()
    assert [(each["model"], each["max_tokens"]) for each in sent] == [(OLD, 150000), (SMALL, 9), (NEW, 9)]
    assert "top_k" not in sent[2]
    assert (names["rate"], names["pages"]) == (5, 4)
    assert names["QUERY"].endswith(f"'{OLD}'")
    assert (folder.root / "scores.json").read_text() == rows
    assert folder.places(findings, severity="gap") == {"app.py:3", "app.py:4", "app.py:8", "scores.json:1"}
    assert folder.places(findings, code="call_not_moved") == {"app.py:5", "app.py:6"}


OTHER_USES = {
    "a key": "RATES[MODEL]",
    "a comparison": "if reply.model == MODEL: pass",
    "a formatted string": "path = f'cache/{MODEL}.db'",
    "a log": "log.info('asking %s', MODEL)",
    "a framework": "Agent(model=MODEL, temperature=0)",
    "a default argument": "def ask(MODEL=MODEL): pass",
    "a class attribute": "class Run: MODEL = MODEL",
    "a method, past a class attribute": "class Run: MODEL = 1; name = lambda self: MODEL",
    "a function whose comprehension reuses the name": "def names(): return [MODEL for MODEL in ALL], MODEL",
    "an alias": "OTHER = MODEL",
    "a loop": "for letter in MODEL: pass",
    "an export": "__all__ = ['MODEL']",
    "reflection": "text = TEMPLATE.format(**globals())",
}


@pytest.mark.parametrize("use", OTHER_USES.values(), ids=OTHER_USES)
def test_a_constant_with_another_use_stays_and_the_use_is_named(folder, use):
    folder.put({"app.py": f"{CONSTANT}{CALL}{use}\n"})
    findings = folder.unchanged_by()
    assert folder.places(findings, code="value_shared") == {"app.py:3"}
    assert folder.places(findings, code="call_not_moved") == {"app.py:2"}


USES_IN_OTHER_FILES = {
    "an import": ("bill.py", "from app import MODEL\n"),
    "a renamed import": ("jobs/bill.py", "from ..app import MODEL as NAME\n"),
    "a module's attribute": ("bill.py", "import app as a; RATES[a.MODEL]\n"),
    "a star": ("bill.py", "from app import *\n"),
    "the module as a whole": ("bill.py", "import app; save(vars(app))\n"),
    "a framework's settings": ("bill.py", "from django.conf import settings; RATES[settings.MODEL]\n"),
    "a file that does not parse": ("bill.py", "from app import MODEL\ndef (:\n"),
    "a file in another encoding": ("bill.py", b"from app import MODEL  # caf\xe9\n"),
    "a script without a suffix": ("bin/report", "from app import MODEL\n"),
    "a module loaded by name": ("bill.py", "print(getattr(__import__('app'), wanted))\n"),
    "a notebook": ("notes/a.ipynb", '{"cells": [{"source": ["from app import MODEL\\n"]}]}'),
}


@pytest.mark.parametrize("name", USES_IN_OTHER_FILES)
def test_a_constant_that_another_file_uses_stays(folder, name):
    file, text = USES_IN_OTHER_FILES[name]
    folder.put({"app.py": CONSTANT + CALL, file: text})
    assert folder.places(folder.unchanged_by(), code="value_shared") == {f"{file}:1"}


def test_a_file_named_alone_keeps_what_its_neighbour_imports(folder):
    folder.put({"app.py": CONSTANT + CALL, "bill.py": "import os\nfrom app import MODEL\n"})
    assert folder.places(folder.unchanged_by(path="app.py"), code="value_shared") == {"bill.py:2"}


@pytest.mark.parametrize(
    ("imports", "spelled"),
    [
        ("from shop.names import chosen as model", "model"),
        ("from shop import names", "names.chosen"),
        ("import shop.names", "shop.names.chosen"),
        ("from shop import chosen", "chosen"),
    ],
)
def test_an_imported_constant_moves_if_only_calls_use_it(folder, imports, spelled):
    package = "from .names import chosen\n" if spelled == "chosen" else ""
    app = f"{imports}\n{CALL}{CALL.replace('create', 'count_tokens').replace('max_tokens=9, ', '')}"
    files = {"shop/__init__.py": package, "shop/names.py": f'chosen = "{OLD}"\n', "other/names.py": "chosen = 1\n"}
    folder.put(files | {"app.py": app.replace("MODEL", spelled)})
    assert not folder.places(folder.migrate(), severity="gap")
    assert folder.models() == [NEW, NEW]


def test_a_constant_of_the_same_name_elsewhere_is_not_taken_for_an_imported_one(folder):
    folder.put({"app.py": f"from vendor_package import MODEL\n{CALL}", "history.py": CONSTANT})
    assert folder.places(folder.unchanged_by(), severity="gap") == {"app.py:2", "history.py:1"}


def test_a_name_that_is_only_shadowed_moves(folder):
    folder.put({"app.py": f'{CONSTANT}{CALL}def label():\n    MODEL = "{OLD}"\n    return MODEL\nlabel = label()\n'})
    folder.migrate()
    assert (folder.models(), folder.run()[1]["label"]) == ([NEW], OLD)


SCRIPT_CONSTANT = f'const MODEL = "{OLD}";\n'
SCRIPTS_THAT_STAY = {
    "a template": {"a.ts": f"{SCRIPT_CONSTANT}{SCRIPT_CALL}const key = `v1:${{MODEL}}`;\n"},
    "a shorthand": {"a.js": f"{SCRIPT_CONSTANT}{SCRIPT_CALL}module.exports = {{ MODEL }};\n"},
    "an export for code that is not here": {"a.ts": f"export {SCRIPT_CONSTANT}{SCRIPT_CALL}"},
    "an import": {"a.ts": f"export {SCRIPT_CONSTANT}{SCRIPT_CALL}", "b.ts": "import { MODEL } from './a';\nf(MODEL);"},
    "a barrel": {
        "names.ts": f"export {SCRIPT_CONSTANT}",
        "a.ts": f"import {{ MODEL }} from './names';\n{SCRIPT_CALL}",
        "index.ts": "export * from './names';\n",
    },
    "a use beside a block that shadows it": {
        "a.js": f"{SCRIPT_CONSTANT}{SCRIPT_CALL}function f() {{ if (a) {{ const MODEL = 1; }} return MODEL; }}\n"
    },
    "a use among scopes without end": {
        "a.js": f"{SCRIPT_CONSTANT}{SCRIPT_CALL}{'{' * 200}{{ const MODEL = 1; }} f(MODEL);{'}' * 200}"
    },
    "a later assignment": {"a.js": f'let MODEL = "{OLD}";\nfunction f() {{ MODEL = g(); }}\n{SCRIPT_CALL}'},
    "a fallback": {"a.js": f'const o = {{ model: process.env.M ?? "x", backupModel: "{OLD}" }};\n{SCRIPT_CALL}'},
    "a parameter that uncovers another": {
        "a.js": "const base = { top_k: 1 };\n"
        f"client.messages.create({{ ...base, model: '{OLD}', top_k: 2, {SCRIPT_REST} }});\n"
    },
}


@pytest.mark.parametrize("files", SCRIPTS_THAT_STAY.values(), ids=SCRIPTS_THAT_STAY)
def test_scripts_are_traced_alike(folder, files):
    folder.put(files)
    findings = folder.unchanged_by()
    assert folder.places(findings, severity="gap") | folder.places(findings, code="call_not_moved")


@pytest.mark.parametrize("imports", ["{ chosen as MODEL } from './lib/names.js'", "* as names from '@/lib/names'"])
def test_an_exported_constant_moves_if_only_calls_import_it(folder, imports):
    used = SCRIPT_CALL.replace("MODEL", "names.chosen") if "*" in imports else SCRIPT_CALL
    folder.put({"lib/names.ts": f"export const chosen = '{OLD}';\n", "a.ts": f"import {imports};\n{used}"})
    assert not folder.places(folder.migrate(), severity="gap")
    assert (folder.root / "lib/names.ts").read_text() == f"export const chosen = '{NEW}';\n"


UNTRACEABLE = {
    "a class attribute": f'class Bot:\n  model = "{OLD}"\n  def ask(self):\n    model = self.model\n    CALL',
    "an instance attribute": f'class Bot:\n  def ask(self):\n    self.m = "{OLD}"\n    model = self.m\n    CALL',
    "a default argument": f'def ask(model="{OLD}"):\n    CALL',
    "a fallback for the environment": f'model = os.environ.get("MODEL", "{OLD}")\nCALL',
    "a reassignment": f'model = "{OLD}"\nif cheap:\n    model = pick()\nCALL',
    "a reassignment in a function": f'def use(name):\n    global a, model\n    model = name\nmodel = "{OLD}"\nCALL',
    "two names at once": f'label = model = "{OLD}"\nCALL',
}


@pytest.mark.parametrize("source", UNTRACEABLE.values(), ids=UNTRACEABLE)
def test_a_model_that_can_be_replaced_at_run_time_stays_with_its_settings(folder, source):
    folder.put({"app.py": source.replace("CALL", f"client.messages.create(model=model, temperature=0, {REST})\n")})
    findings = folder.unchanged_by()
    assert folder.places(findings, severity="gap")
    assert folder.places(findings, code="sampling_not_allowed", repaired=False)


DATA = {
    ".env": f"MODEL={OLD}\n",
    "deploy.yaml": f"model: {OLD}\n",
    "settings.toml": f'model = "{OLD}"\n',
    "settings.json": f'{{"model": "{OLD}"}}\n',
    "run.sh": f"export CLAUDE_MODEL={OLD}\n",
    "test_app.py": f'REPLY = {{"model": "{OLD}"}}\n',
    "prompt.py": f'HELP = "Pass model={OLD} to compare"\n',
    "tuning.json": f'{{"model": "{OLD}", "max_tokens": 9, "request_retries": 2}}\n',
    "seed.sql": f"UPDATE plans SET model = '{OLD}';\n",
    "justfile": f"model := '{OLD}'\n",
    "main.go": f'params.Model = "{OLD}"\n',
}


@pytest.mark.parametrize("name", DATA)
def test_an_id_in_data_or_settings_is_reported_and_left(folder, name):
    folder.put({name: DATA[name], "app.py": call().replace("\n", f"  # was model={OLD}\n")})
    assert f"{name}:1" in folder.places(folder.migrate(), severity="gap")
    assert (folder.root / name).read_text() == DATA[name]
    assert (folder.root / "app.py").read_text() == call(NEW).replace("\n", f"  # was model={OLD}\n")


OTHER_CLIENTS = {
    "chain.py": 'llm = ChatAnthropic(model="ID", top_k=3)',
    "router.py": 'completion(model="anthropic/ID", temperature=0)',
    "aws.py": 'runtime.converse(modelId="global.anthropic.ID", **options)',
    "agent.py": 'Agent("anthropic:ID")',
    "route.ts": "generateText({ model: anthropic('ID'), topK: 3 });",
    "post.js": "post(url, { model: 'ID', top_k: 3 });",
    "hidden.py": 'ChatAnthropic(model=os.environ["M"], top_k=3)',
    "hidden.js": "fetch(`${base}/v1/messages`, { body });",
    "batch.py": "client.messages.batches.create(requests=load())",
    "deployment.py": f'client.messages.create(model="prod-eu", {REST})',
}


@pytest.mark.parametrize("model", [OLD, NEW])
@pytest.mark.parametrize("name", OTHER_CLIENTS)
def test_an_unchecked_call_keeps_its_id_and_is_a_gap_on_every_run(folder, name, model):
    folder.put({name: OTHER_CLIENTS[name].replace("ID", model)})
    for options in ((), (), ("--from", OLD)):
        assert folder.places(folder.unchanged_by(*options), severity="gap") == {f"{name}:1"}


def test_an_unchecked_call_beside_a_checked_one_is_still_a_gap(folder):
    folder.put({"app.py": f'{call()}Chat(model="{OLD}", top_k=3)\nMODEL = "{NEW}"\n{CALL}Chat(model=MODEL)\n'})
    for _ in range(2):
        assert folder.places(folder.migrate(), severity="gap") == {"app.py:2", "app.py:5"}
    assert f'Chat(model="{OLD}"' in (folder.root / "app.py").read_text()


def test_several_models_are_not_merged_unless_named(folder):
    folder.put({"app.py": call() + call(SMALL) + call("claude-sonnet-4-6")})
    for _ in range(2):
        findings = folder.migrate()
        assert folder.models() == [NEW, SMALL, "claude-sonnet-4-6"]
        assert folder.places(findings, code="call_not_moved") == {"app.py:2", "app.py:3"}
    assert f"--from {SMALL}" in folder.ran.out
    folder.migrate("--from", SMALL)
    assert folder.models() == [NEW, NEW, "claude-sonnet-4-6"]


PREFILL = '{"role": "assistant", "content": "{"}'
AT_RISK = {
    "a spread": call(more=", top_k=3, **options"),
    "thinking": call(more=", thinking=choose()"),
    "a mode of thinking": call(more=', thinking={"type": mode}'),
    "tools": call(more=", tools=[load()]"),
    "headers": call(more=", extra_headers=headers()"),
    "a parameter set in a statement": 'k = {}\nif cold:\n    k["top_k"] = 3\n' + call(more=", **k"),
    "a parameter whose removal would lose an effect": call(more=", top_k=queue.pop()"),
    "options that a helper may add to": 'k = {"stream": False}\ntune(options=k)\n' + call(more=", **k"),
    "options that any holder of the object may add to": "self.k = {}\n" + call(more=", **self.k"),
    "a limit that is also the timeout": f'N = 150000\nclient.messages.create(model="{OLD}", max_tokens=N, timeout=N, '
    f"messages={TURN})\n",
    "a prefill that is appended": f"m = load()\nm.append({PREFILL})\n" + call().replace(TURN, "m"),
    "a prefill from a caller": f"def ask(m):\n    {call().replace(TURN, 'm')}ask([user, {PREFILL}])\n",
    "a prefill in a variable": call().replace("}]", '}, {"role": "assistant", "content": opening}]'),
    "a gateway's own name": call("anthropic/claude-fast"),
}


@pytest.mark.parametrize("source", AT_RISK.values(), ids=AT_RISK)
def test_a_call_that_could_be_left_broken_is_not_touched(folder, source):
    folder.put({"app.py": source})
    assert len(folder.places(folder.unchanged_by(), code="call_not_moved")) == 1


def test_a_chat_loop_is_not_taken_for_a_prefill(folder):
    app = 'm = []\nfor text in "ab":\n    m.append({"role": "user", "content": text})\n'
    app += f'    reply = {call().replace(TURN, "m")}    m.append({{"role": "assistant", "content": reply}})\n'
    folder.put({"app.py": app})
    folder.migrate()
    assert folder.models() == [NEW, NEW]


@pytest.mark.parametrize("options", [(), ("--ignore", "prefill_not_allowed")])
def test_an_id_moves_only_with_all_its_repairs(folder, options):
    folder.put({"app.py": call().replace("}]", f"}}, {PREFILL}]")})
    assert folder.places(folder.unchanged_by(*options, unsafe=False), code="call_not_moved") == {"app.py:1"}
    folder.migrate()
    assert folder.run()[0] == [{"model": NEW, "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}]


def test_a_call_that_stays_keeps_all_that_share_with_it(folder):
    app = f'{CONSTANT}K = {{"top_k": 3}}\n{CALL.replace(")", ", **more)")}{CALL.replace(")", ", **K)")}'
    folder.put({"app.py": app + call(more=", **K")})
    assert folder.places(folder.unchanged_by(), code="call_not_moved") == {"app.py:3", "app.py:4", "app.py:5"}


def test_a_constant_stays_if_two_calls_need_different_values(folder):
    app = f'K = {{"top_k": 3}}\n{call(more=", **K")}{call(SMALL, ", **K")}'
    limits = "N = 150000\n" + (call() + call("claude-opus-4-6")).replace("=9", "=N")
    folder.put({"app.py": app + limits})
    assert folder.places(folder.unchanged_by("--from", OLD), code="call_not_moved") == {"app.py:2", "app.py:5"}
    folder.put({"app.py": app})
    folder.migrate("--from", OLD, "--from", SMALL)
    assert [(each["model"], "top_k" in each) for each in folder.run()[0]] == [(NEW, False)] * 2


def test_an_id_does_not_move_to_a_platform_before_its_client(folder):
    folder.put({"app.py": f"client = Anthropic()\n{call()}"})
    assert folder.places(folder.unchanged_by("--provider", "bedrock"), code="call_not_moved") == {"app.py:2"}
    folder.put({"app.py": f"client = AnthropicBedrock()\n{call()}"})
    folder.migrate("--provider", "bedrock")
    assert f'"global.anthropic.{NEW}"' in (folder.root / "app.py").read_text()


def test_a_file_that_does_not_parse_is_not_rewritten(folder):
    folder.put({"app.py": f"{call()}def (:\n", "a.js": f"{SCRIPT_CONSTANT}{SCRIPT_CALL}function (\n"})
    assert folder.places(folder.unchanged_by(), code="file_not_checked") == {"app.py:1", "a.js:1"}


def test_links_that_leave_the_tree_are_gaps_and_are_not_written_through(folder):
    folder.put({"src/app.py": "pass\n", "outside/lib.py": call()})
    (folder.root / "src/lib.py").symlink_to(folder.root / "outside/lib.py")
    (folder.root / "src/vendor").symlink_to(folder.root / "outside")
    (folder.root / "src/again.py").symlink_to(folder.root / "src/app.py")
    (folder.root / "src/loop.py").symlink_to(folder.root / "src/loop.py")
    assert folder.places(folder.unchanged_by(path="src"), severity="gap") == {"src/lib.py:1", "src/vendor:1"}


def test_a_folder_that_is_named_twice_is_read_once(folder, cli):
    folder.put({"src/names.py": CONSTANT, "src/app.py": f"from names import MODEL\n{CALL}"})
    cli("migrate", folder.root / "src", folder.root / "src/../src", "--to", NEW, "--write", "--unsafe-fixes")
    assert (folder.root / "src/names.py").read_text() == CONSTANT.replace(OLD, NEW)


def test_a_byte_order_mark_and_line_endings_are_kept(folder):
    source = f"\ufeff# é\r\nclient.messages.create(\r\n    model='%s',\r\n%s    {REST},\r\n)\r\n"
    folder.put({"app.py": source % (OLD, "    top_k=3,\r\n")})
    assert not folder.places(folder.migrate(), severity="gap")
    assert (folder.root / "app.py").read_bytes() == (source % (NEW, "")).encode()


def test_a_finding_quotes_nothing_that_stands_near_an_id(folder):
    folder.put({".env": f"URL={OLD}:hunter2@host\nKEY=hunter2 MODEL={OLD}\n", "app.py": f"{CONSTANT}{CALL}"})
    folder.put({"bill.py": "from app import MODEL as hunter2\n"})
    assert {".env:1", ".env:2", "bill.py:1"} == folder.places(folder.migrate(), severity="gap")
    assert "hunter2" not in folder.ran.out + folder.ran.err


ASK = f"def ask(m):\n    return {call().replace(TURN, 'm')}"
OPENING = '{"role": "assistant", "content": opening}'
HIDDEN_PREFILLS = {
    "through a second name": {"app.py": f"m = {TURN}\nlog = m\nlog += [{PREFILL}]\n{call().replace(TURN, 'm')}"},
    "through a name that another call uses": {
        "app.py": f"m = {TURN}\nn = m\nn.append({PREFILL})\n{call().replace(TURN, 'm')}{call().replace(TURN, 'n')}"
    },
    "from a constant": {"app.py": f'opening = "["\n{ASK}ask(first)\nask([user, {OPENING}])\n'},
    "from an argument": {"app.py": f"{ASK}def twice(opening):\n    ask(first)\n    ask([user, {OPENING}])\n"},
    "from a file that imports the call": {"app.py": ASK, "job.py": f"from app import ask\nask([user, {OPENING}])\n"},
    "added to an imported list": {
        "app.py": f"SHOTS = {TURN}\n{call().replace(TURN, 'SHOTS')}",
        "job.py": f"from app import SHOTS\nSHOTS.append({PREFILL})\n",
    },
}


@pytest.mark.parametrize("files", HIDDEN_PREFILLS.values(), ids=HIDDEN_PREFILLS)
def test_a_call_that_may_be_prefilled_stays(folder, files):
    folder.put(files)
    findings = folder.unchanged_by()
    assert folder.places(findings, severity="gap")
    assert any("prefill" in each["message"] for each in findings if each["code"] == "call_not_moved")


def test_a_reply_that_a_helper_fetched_is_not_taken_for_a_prefill(folder):
    loop = f"def chat(m):\n    opening = ask(m)\n    m.append({OPENING})\nchat({TURN})\n"
    folder.put({"app.py": ASK + loop})
    folder.migrate()
    assert folder.models() == [NEW]


GATEWAY = (
    "class Gateway:\n    def __init__(self):\n        self.messages = self\n"
    "    def create(self, **given):\n        return Anthropic().messages.create(top_k=3, **given)\n"
)


@pytest.mark.parametrize("opening", ["client = Gateway()\n", "def run(client): "])
def test_a_class_that_mirrors_the_sdk_is_not_taken_for_it(folder, opening):
    folder.put({"gateway.py": GATEWAY, "app.py": opening + call()})
    assert {each.partition(":")[0] for each in folder.places(folder.unchanged_by(), code="call_not_checked")} >= {
        "app.py"
    }
    folder.put({"app.py": f"client = Anthropic()\n{call()}"})
    folder.migrate()
    assert NEW in (folder.root / "app.py").read_text()


def test_a_fake_client_in_the_tests_keeps_nothing_from_moving(folder):
    fake = "class Fake:\n    messages = Replies()\nclass Replies:\n    def create(self, **given): pass\n"
    folder.put({"app.py": call(), "conftest.py": fake})
    folder.migrate()
    assert folder.models() == [NEW]


def test_a_folder_named_like_output_is_read_unless_git_ignores_it(folder):
    folder.put({"app.py": CONSTANT + CALL, "tools/dist/bill.py": "from app import MODEL\n"})
    assert folder.places(folder.unchanged_by(), code="value_shared") == {"tools/dist/bill.py:1"}
    folder.put({".gitignore": "dist/\n"})
    assert not folder.places(folder.migrate(), severity="gap")
    assert folder.models() == [NEW]


CHANGES_FROM_ELSEWHERE = {
    "an assignment": "import conf\nconf.LIMIT = 500000\n",
    "setattr": "import conf\nsetattr(conf, 'LIMIT', 500000)\n",
    "an append": "import os\nfrom conf import tools\ntools.append(load())\n",
}


@pytest.mark.parametrize("source", CHANGES_FROM_ELSEWHERE.values(), ids=CHANGES_FROM_ELSEWHERE)
def test_a_setting_that_another_file_changes_is_not_known(folder, source):
    app = "import conf\n" + call(more=", tools=conf.tools").replace("=9", "=conf.LIMIT")
    folder.put({"conf.py": "LIMIT = 9\ntools = []\n", "app.py": app, "boot.py": source})
    assert folder.places(folder.unchanged_by(), code="value_unresolved") == {"boot.py:2"}
    folder.put({"boot.py": ""})
    folder.migrate()
    assert folder.models() == [NEW]


@pytest.mark.parametrize(
    "made",
    [
        "from anthropic import AsyncAnthropicFoundry as Anthropic\nclient = Anthropic()\n",
        "client = AnthropicFoundry() if azure else Anthropic()\n",
    ],
)
def test_a_deployment_keeps_its_name_wherever_its_client_is_made(folder, made):
    folder.put({"azure.py": made, "app.py": f"from azure import client\n{call()}"})
    assert folder.places(folder.unchanged_by(), code="call_not_moved") == {"app.py:2"}


def test_a_star_import_may_replace_only_what_is_set_above_it(folder):
    star, app = "from site_conf import *\n", f"from conf import MODEL\n{CALL.replace(')', ', top_k=3)')}"
    folder.put({"conf.py": CONSTANT + star, "site_conf.py": "", "app.py": app})
    assert folder.places(folder.unchanged_by(), code="value_unresolved") == {"app.py:2"}
    folder.put({"conf.py": star + CONSTANT})
    folder.migrate()
    assert folder.models() == [NEW]


def test_requests_inside_a_tree_are_a_gap_until_they_are_named(folder):
    request = f'{{"model": "{OLD}", "max_tokens": 9, "top_k": 3, "messages": {TURN}}}\n'
    folder.put({"app.py": "pass\n", "bodies/a.json": request, "bodies/b.jsonl": request})
    assert folder.places(folder.unchanged_by(), code="file_not_checked") == {"bodies/a.json:1", "bodies/b.jsonl:1"}
    assert folder.places(folder.migrate(path="bodies/a.json"), code="sampling_not_allowed") == {"bodies/a.json:1"}


UNUSUAL_CALLS = {
    "continued.py": "client.messages\\\n  .stream(model=pick(), messages=m)",
    "commented.py": "(client.messages  # the API\n  .stream(model=pick(), messages=m))",
    "asserted.ts": "client.beta!.messages!.stream({ model: pick(), messages });",
    "destructured.js": "const { messages: api } = client; api.stream({ model, messages });",
    "passed.py": "retry(Anthropic().messages, 'create', **given)",
    "router.py": "acompletion(**given)",
    "page.svelte": "<script>client.messages.stream(body)</script>",
    "study.ipynb": '{"cells": [{"source": ["client.messages.stream(**body)"]}]}',
    "nightly": "#!/usr/bin/env python3\nclient.messages.stream(**body)",
}


@pytest.mark.parametrize("name", UNUSUAL_CALLS)
def test_a_call_without_a_model_id_is_a_gap_however_it_is_written(folder, name):
    folder.put({"app.py": "pass\n", name: UNUSUAL_CALLS[name]})
    assert {each.partition(":")[0] for each in folder.places(folder.unchanged_by(), severity="gap")} == {name}


@pytest.mark.parametrize("chosen", ["claude-opus-4.5x", "*sonet*", SMALL])
def test_a_from_that_chooses_nothing_is_an_error(folder, cli, chosen):
    folder.put({"app.py": call()})
    ran = cli("migrate", folder.root, "--to", NEW, "--from", chosen)
    assert ran.status == 2
    assert f"--from {chosen}" in ran.err


def test_a_from_may_choose_only_among_the_requests_beside_the_source(folder, cli):
    folder.put({"app.py": call(), "one.json": f'{{"model": "{SMALL}", "max_tokens": 9, "messages": {TURN}}}'})
    ran = cli(
        "migrate", folder.root / "app.py", folder.root / "one.json", "--to", NEW, "--from", SMALL, "--format", "json"
    )
    assert ran.json["totals"]["requests"] == 1


def test_a_from_for_all_does_not_vouch_for_an_alias(folder):
    folder.put({"app.py": call("claude-house-blend")})
    assert folder.places(folder.unchanged_by("--from", "*"), code="call_not_moved") == {"app.py:1"}
    folder.migrate("--from", "claude-house-*")
    assert folder.models() == [NEW]


TYPED = {
    "a.ts": f"const MODEL: '{OLD}' | '{SMALL}' = '{OLD}';\n{SCRIPT_CALL}",
    "b.ts": f"type Id = '{OLD}';\nconst MODEL = '{OLD}' satisfies Id;\n{SCRIPT_CALL}",
    "c.py": f'Id = Literal["{OLD}"]\nMODEL: Id = "{OLD}"\n{CALL}',
}


@pytest.mark.parametrize("name", TYPED)
def test_a_value_stays_if_its_type_lists_the_values(folder, name):
    folder.put({name: TYPED[name]})
    assert folder.places(folder.unchanged_by(), code="call_not_moved")


def test_a_value_with_an_open_type_moves(folder):
    folder.put({"app.py": f'MODEL: str = "{OLD}"\n{CALL}'})
    folder.migrate()
    assert folder.models() == [NEW]


@pytest.mark.parametrize(
    ("limit", "reading", "model"),
    [(1023, "", OLD), (4000, "first = lambda reply: reply.content[0].text\n", OLD), (1024, "", NEW)],
)
def test_thinking_that_turns_on_is_a_warning_and_unsafe_where_it_would_harm(folder, limit, reading, model):
    folder.put({"app.py": call().replace("=9", f"={limit}") + reading})
    assert folder.places(folder.migrate(unsafe=False), code="thinking_turned_on", severity="warning") == {"app.py:1"}
    assert folder.models() == [model]
    folder.migrate()
    assert folder.models() == [NEW]
    assert not folder.places(folder.migrate(), code="thinking_turned_on")


def test_time_grows_with_the_size_of_a_minified_file(folder):
    def seconds(count):
        folder.put({"a.js": f"f({{type:1,model:'{OLD}',b:'x_20'}},'{'é' * 40}');" * count})
        start = time.process_time()
        folder.migrate()
        return time.process_time() - start

    seconds(1)
    assert seconds(8000) < 20 * max(seconds(1000), 0.02)
