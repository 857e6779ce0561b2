"""Calls through other libraries. `tests/frameworks/sent.py` compares the same reading with what they really send."""

import pytest

from tests.migrate.test_migrate_tracing import NEW, OLD, TURN, Folder

CHAIN = "from langchain_anthropic import ChatAnthropic\n"
SCRIPT_CHAIN = 'import { ChatAnthropic } from "@langchain/anthropic";\n'
VERCEL = 'import { anthropic, createAnthropic } from "@ai-sdk/anthropic";\nimport { generateText } from "ai";\n'
URL = '"https://api.anthropic.com/v1/messages"'
BODY = f'{{"model": "ID", "max_tokens": 4000<, "top_k": 3>, "messages": {TURN}}}'

# `ID` is the model, and what stands in angle brackets has to go. The new model takes no sampling settings.
MOVED = {
    "chain.py": CHAIN + 'llm = ChatAnthropic(model="ID"<, temperature=0>, api_key=key)\nllm.invoke("Hi")',
    "kwargs.py": CHAIN + 'ChatAnthropic(model_name="ID", model_kwargs={<"top_k": 3>})',
    "bound.py": CHAIN + 'llm = ChatAnthropic(model="ID")\nllm.bind(stop=["END"]<, top_p=0.5>).invoke("Hi")',
    "init.py": 'from langchain.chat_models import init_chat_model as init\ninit("anthropic:ID"<, top_k=3>)',
    "aws_chain.py": 'import langchain_aws\nlangchain_aws.ChatBedrock(model="us.anthropic.ID"<, top_p=0.5>)',
    "chain.ts": SCRIPT_CHAIN + 'export const llm = new ChatAnthropic({ model: "ID"<, topK: 3> });',
    "lite.py": f'import litellm\nlitellm.completion("anthropic/ID", {TURN}<, temperature=0>)',
    "lite_aws.py": 'from litellm import acompletion\nacompletion(model="bedrock/us.anthropic.ID"<, top_p=0.5>)',
    "joined.py": 'import litellm\nNAME = "ID"\nlitellm.completion(model=f"anthropic/{NAME}"<, top_k=3>)',
    "table.py": 'import litellm\nUSE = {"main": "anthropic/ID"}\nlitellm.completion(model=USE["main"]<, top_k=3>)',
    "converse.py": 'aws.converse(modelId="us.anthropic.ID", inferenceConfig={"maxTokens": 4000<, "topP": 0.5>})',
    "invoke.py": f'body = json.dumps({{"max_tokens": 4000<, "top_k": 3>, "messages": {TURN}}})\n'
    'aws.invoke_model(modelId="us.anthropic.ID", body=body)',
    "post.py": f"URL = {URL}\nrequests.post(URL, json={BODY}, timeout=9)",
    "fetch.js": f'const body = {BODY};\nfetch({URL}, {{ method: "POST", body: JSON.stringify(body) }});',
    "axios.ts": f"await axios.post(`${{base}}/v1/messages`, {BODY}, {{ timeout: 9 }});",
}
MENDED = {
    "route.ts": VERCEL + 'generateText({ model: anthropic("ID"), prompt<, temperature: 0> });',
    "made.ts": VERCEL + 'const own = createAnthropic({ apiKey });\nconst model = own("ID");\n'
    "generateText({ model, prompt<, topK: 3> });",
    "aws.py": 'from langchain_aws import *\nChatBedrockConverse(model="us.anthropic.ID"<, temperature=0>)',
    "agent.py": 'from pydantic_ai import Agent\nAgent("anthropic:ID", model_settings={<"temperature": 0>})',
}
# Each with the finding that it draws, and its line.
HELD = {
    "forced.py": (CHAIN + 'llm = ChatAnthropic(model="ID")\nllm.bind_tools([look], tool_choice="any")', "error", 3),
    "prefill.py": (CHAIN + 'ChatAnthropic(model="ID").invoke([("human", "Hi"), AIMessage("{")])', "error", 2),
    "template.py": (CHAIN + 'llm = ChatAnthropic(model="ID")\nprompt([("human", "Hi"), ("ai", "{")]) | llm', "gap", 2),
    "handed_on.py": (CHAIN + 'ChatAnthropic(model="ID")\ndef cool(llm):\n    return llm.bind(top_k=3)', "gap", 4),
    "unknown.py": ('import litellm\nlitellm.completion(model="anthropic/ID",\n    fallbacks=others)', "gap", 3),
    "settings.py": (CHAIN + 'ChatAnthropic(model="ID", model_kwargs=load())', "gap", 2),
    "shared.py": (CHAIN + 'MODEL = "ID"\nChatAnthropic(model=MODEL)\nPRICES[MODEL]', "gap", 4),
    "gateway.py": ('import litellm\nlitellm.completion(model="openrouter/anthropic/ID", top_k=3)', "gap", 2),
    "changed.js": (f"const body = {BODY};\ntune(body);\nfetch({URL}, {{ body: JSON.stringify(body) }});", "gap", 2),
    "env.py": ('import litellm\nM = os.getenv("M", "anthropic/ID")\nlitellm.completion(M, top_k=3)', "error", 3),
    "field.py": ('import litellm\nclass S:\n    llm: str = "ID"\nlitellm.completion(S().llm, top_k=3)', "error", 4),
    "default.py": ('import litellm\ndef ask(m="anthropic/ID"):\n    litellm.completion(m, top_k=3)', "error", 3),
    "table.py": ('import litellm\nUSE = {"a": "ID"}\nlitellm.completion(USE["a"])\nPRICES[USE["a"]]', "gap", 4),
    "router.py": ('Router([{"model_name": "a", "litellm_params": {"model": "anthropic/ID", "top_k": 3}}])', "error", 1),
    "proxy.yaml": ("model_list:\n- litellm_params:\n    model: anthropic/ID\n    temperature: 0\n", "error", 4),
    "merged.yaml": ("a: &a\n  top_k: 3\nmodel_list:\n- litellm_params:\n    <<: *a\n    model: ID\n", "error", 2),
    "broken.yaml": ("model_list: [litellm_params: {", "gap", 1),
}


@pytest.fixture
def folder(cli, tmp_path):
    return Folder(cli, tmp_path)


def before(source):
    return source.replace("ID", OLD).replace("<<", "\0").replace("<", "").replace(">", "").replace("\0", "<<")


def after(source):
    kept, _, rest = source.partition("<")
    return (kept + rest.partition(">")[2]).replace("ID", NEW)


def codes(findings, severity):
    return {each["code"] for each in findings if each["severity"] == severity}


@pytest.mark.parametrize("name", MOVED | MENDED)
def test_a_call_moves_with_its_prefix_and_only_with_its_repairs(folder, name):
    source = (MOVED | MENDED)[name]
    folder.put({name: before(source)})
    found = folder.unchanged_by(unsafe=False)
    assert codes(found, "error") == (set() if name in MENDED else {"sampling_not_allowed"})
    assert "sampling_not_allowed" in {each["code"] for each in found}
    assert codes(folder.migrate(), "gap") <= {"value_unresolved"}
    assert (folder.root / name).read_text() == after(source)


@pytest.mark.parametrize("name", HELD)
def test_a_call_that_cannot_be_moved_in_full_stays(folder, name):
    source, severity, line = HELD[name]
    folder.put({name: before(source)})
    assert f"{name}:{line}" in folder.places(folder.unchanged_by(), severity=severity)


def test_a_constant_in_another_file_moves_for_all_its_libraries(folder):
    folder.put(
        {"config.py": f'MODEL = "{OLD}"\n', "a.py": CHAIN + "from config import MODEL\nChatAnthropic(model=MODEL)"}
    )
    folder.put({"b.py": 'import config, litellm\nlitellm.completion(model="anthropic/" + config.MODEL)'})
    folder.migrate()
    assert (folder.root / "config.py").read_text() == f'MODEL = "{NEW}"\n'


def test_a_method_in_another_file_keeps_its_model(folder):
    folder.put({"models.py": CHAIN + f'llm = ChatAnthropic(model="{OLD}")'})
    folder.put({"app.py": 'from models import llm\nllm.bind_tools([look], tool_choice="look")'})
    assert folder.places(folder.unchanged_by(), severity="error") == {"app.py:2"}


def test_a_dated_vertex_id_keeps_its_prefix(folder):
    folder.put({"a.py": f'import litellm\nlitellm.completion(model="vertex_ai/{OLD}@20251101")'})
    folder.migrate()
    assert f'"vertex_ai/{NEW}"' in (folder.root / "a.py").read_text()


@pytest.mark.parametrize(("switch", "errors"), [("", {"sampling_not_allowed"}), ("litellm.drop_params = True", set())])
def test_litellm_drops_a_setting_only_when_told_to(folder, switch, errors):
    folder.put({"a.py": f'import litellm\n{switch}\nlitellm.completion(model="{OLD}", temperature=0)'})
    assert codes(folder.unchanged_by("--to", "claude-opus-5", unsafe=False), "error") == errors


def test_other_models_and_other_urls_draw_no_error(folder):
    folder.put({"a.py": 'import litellm\nlitellm.completion(model="gpt-4o", temperature=0)\n'})
    folder.put({"b.py": f'requests.post("https://example.com/v1/chat/completions", json={before(BODY)})'})
    assert not codes(folder.unchanged_by(), "error")


def test_langchain_code_that_reads_content_as_text_keeps_its_model(folder):
    folder.put({"a.py": CHAIN + f'llm = ChatAnthropic(model="{OLD}")\nllm.invoke("Hi").content.strip()'})
    assert "call_not_moved" in codes(folder.unchanged_by(unsafe=False), "warning")
