"""Small programs that each send one request. `ID` stands for a model's id, and `ON_BEDROCK` for Bedrock's."""
# ruff: noqa: E501  A snippet reads best on one line.

ASK = '[{"role": "user", "content": "Hi"}]'
PREFILL = '[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "{"}]'
BUDGET = '{"type": "enabled", "budget_tokens": 2000}'
SCHEMA = '{"title": "Pick", "description": "One", "type": "object", "properties": {"n": {"type": "integer"}}}'
TOOL = '{"type": "function", "function": {"name": "look", "description": "Looks", "parameters": {"type": "object", "properties": {}}}}'
TEXT = '[{"role": "user", "content": [{"text": "Hi"}]}]'
BODY = f'{{"model": "ID", "max_tokens": 3000, "temperature": 0.5, "messages": {ASK}}}'
HEADERS = '{"anthropic-version": "2023-06-01"}'
URL = '"https://api.anthropic.com/v1/messages"'

_PYTHON = {
    "from langchain_anthropic import ChatAnthropic": [
        'ChatAnthropic(model="ID", max_tokens=3000, stop=["END"]).invoke("Hi")',
        'ChatAnthropic(model_name="ID", max_tokens_to_sample=3000, temperature=0.5).invoke("Hi")',
        'ChatAnthropic(model="ID", top_k=5, max_tokens=3000).invoke("Hi")',
        'ChatAnthropic(model="ID", max_tokens=3000).bind(top_p=0.5).invoke("Hi")',
        f'ChatAnthropic(model="ID", max_tokens=3000, thinking={BUDGET}).invoke("Hi")',
        'ChatAnthropic(model="ID", max_tokens=3000, effort="low", model_kwargs={"service_tier": "auto"}).invoke("Hi")',
        'ChatAnthropic(model="ID", max_tokens=3000).invoke([("system", "Be brief."), ("human", "Hi"), ("ai", "{")])',
        f'ChatAnthropic(model="ID", max_tokens=3000).bind_tools([{TOOL}], tool_choice="any").invoke("Hi")',
        f'ChatAnthropic(model="ID", max_tokens=3000).bind_tools([{TOOL}], tool_choice="look").invoke("Hi")',
        f'ChatAnthropic(model="ID", max_tokens=3000).with_structured_output({SCHEMA}).invoke("Hi")',
        f'ChatAnthropic(model="ID", max_tokens=3000).with_structured_output({SCHEMA}, method="json_schema").invoke("Hi")',
    ],
    "from langchain.chat_models import init_chat_model": [
        'init_chat_model("anthropic:ID", max_tokens=3000, temperature=0.5).invoke("Hi")',
        'init_chat_model("ON_BEDROCK", model_provider="bedrock_converse", top_p=0.5).invoke("Hi")',
    ],
    "from langchain_aws import ChatBedrock, ChatBedrockConverse": [
        'ChatBedrock(model_id="ON_BEDROCK", model_kwargs={"temperature": 0.5, "max_tokens": 3000}).invoke("Hi")',
        'ChatBedrockConverse(model="ON_BEDROCK", temperature=0.5).invoke("Hi")',
        'ChatBedrockConverse(model="ON_BEDROCK", top_p=0.5, additional_model_request_fields={"top_k": 5}).invoke("Hi")',
        'ChatBedrock(model="ON_BEDROCK", temperature=0.5, max_tokens=3000).invoke("Hi")',
        f'ChatBedrock(model="ON_BEDROCK", max_tokens=3000).with_structured_output({SCHEMA}).invoke("Hi")',
        f'ChatBedrockConverse(model="ON_BEDROCK").bind_tools([{TOOL}], tool_choice="any").invoke("Hi")',
        f'ChatBedrockConverse(model="ON_BEDROCK", max_tokens=3000, additional_model_request_fields={{"thinking": {BUDGET}}}).invoke("Hi")',
        f'ChatBedrockConverse(model="ON_BEDROCK").with_structured_output({SCHEMA}).invoke("Hi")',
    ],
    "import litellm": [
        f'litellm.completion("anthropic/ID", {ASK}, max_completion_tokens=3000, temperature=0.5)',
        f'litellm.completion(model="ID", messages={ASK}, top_p=0.5, drop_params=True)',
        f'litellm.completion(model="anthropic/ID", messages={ASK}, top_k=5)',
        f'litellm.completion(model="anthropic/ID", messages={PREFILL})',
        f'litellm.completion(model="anthropic/ID", messages={ASK}, max_tokens=3000, thinking={BUDGET})',
        f'litellm.completion(model="anthropic/ID", messages={ASK}, tools=[{TOOL}], tool_choice="required")',
        f'litellm.completion(model="anthropic/ID", messages={ASK}, tools=[{TOOL}], tool_choice="required", drop_params=True)',
        f'litellm.completion(model="anthropic/ID", messages={ASK}, thinking={{"type": "disabled"}})',
        f'litellm.completion(model="bedrock/ON_BEDROCK", messages={ASK}, temperature=0.5)',
    ],
    "from pydantic_ai import Agent\nfrom pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings": [
        'Agent("anthropic:ID", model_settings={"temperature": 0.5, "max_tokens": 3000}).run_sync("Hi")',
        'Agent(AnthropicModel("ID", settings=AnthropicModelSettings(top_p=0.5, max_tokens=3000))).run_sync("Hi")',
        'Agent("anthropic:ID").run_sync("Hi", model_settings={"top_k": 5, "max_tokens": 3000})',
        f'Agent("anthropic:ID", model_settings={{"anthropic_thinking": {BUDGET}, "max_tokens": 3000}}).run_sync("Hi")',
        'Agent("anthropic:ID", output_type=int, model_settings={"anthropic_effort": "low", "max_tokens": 3000}).run_sync("Hi")',
        'Agent("anthropic:ID", model_settings={"extra_body": {"top_k": 5}, "max_tokens": 3000}).run_sync("Hi")',
        'Agent("bedrock:ON_BEDROCK", model_settings={"temperature": 0.5}).run_sync("Hi")',
    ],
    'import boto3, json\nruntime = boto3.client("bedrock-runtime")': [
        f'runtime.converse(modelId="ON_BEDROCK", messages={TEXT}, inferenceConfig={{"topP": 0.5, "maxTokens": 3000}})',
        f'runtime.converse(modelId="ON_BEDROCK", messages={TEXT}, additionalModelRequestFields={{"top_k": 5}})',
        f'runtime.invoke_model(modelId="ON_BEDROCK", body=json.dumps({{"anthropic_version": "bedrock-2023-05-31", "max_tokens": 3000, "top_k": 5, "messages": {ASK}}}))',
    ],
    "import json, requests": [
        f"requests.post({URL}, headers={HEADERS}, json={BODY})",
        f"requests.post({URL}, json.dumps({BODY}).encode(), headers={HEADERS})",
    ],
}
_SCRIPTS = {
    'import { ChatAnthropic } from "@langchain/anthropic";\nimport { initChatModel } from "langchain";': [
        'await new ChatAnthropic({ model: "ID", maxTokens: 3000, temperature: 0.5 }).invoke("Hi");',
        'await new ChatAnthropic({ modelName: "ID", maxTokens: 3000, topK: 5 }).invoke("Hi");',
        f'await new ChatAnthropic({{ model: "ID", maxTokens: 3000, thinking: {BUDGET} }}).invoke("Hi");',
        'await new ChatAnthropic({ model: "ID", maxTokens: 3000, invocationKwargs: { top_p: 0.5 } }).invoke("Hi");',
        f'await new ChatAnthropic({{ model: "ID", maxTokens: 3000 }}).bindTools([{TOOL}], {{ tool_choice: "any" }}).invoke("Hi");',
        f'await new ChatAnthropic({{ model: "ID", maxTokens: 3000 }}).withStructuredOutput({SCHEMA}).invoke("Hi");',
        'const llm = await initChatModel("anthropic:ID", { maxTokens: 3000, topP: 0.5 }); await llm.invoke("Hi");',
    ],
    'import { anthropic } from "@ai-sdk/anthropic";\nimport { generateObject, generateText, jsonSchema } from "ai";': [
        'await generateText({ model: anthropic("ID"), prompt: "Hi", maxOutputTokens: 3000, temperature: 0.5, topK: 5 });',
        f'await generateText({{ model: anthropic("ID"), messages: {PREFILL} }});',
        'await generateText({ model: anthropic("ID"), prompt: "Hi", maxOutputTokens: 900, providerOptions: { anthropic: { thinking: { type: "enabled", budgetTokens: 2000 } } } });',
        'await generateText({ model: anthropic("ID"), prompt: "Hi", providerOptions: { anthropic: { thinking: { type: "disabled" }, effort: "low" } } });',
        f'await generateText({{ model: anthropic("ID"), prompt: "Hi", tools: {{ look: {{ inputSchema: jsonSchema({SCHEMA}) }} }}, toolChoice: "required" }});',
        f'await generateObject({{ model: anthropic("ID"), prompt: "Hi", schema: jsonSchema({SCHEMA}) }});',
    ],
    "": [f'await fetch({URL}, {{ method: "POST", headers: {HEADERS}, body: JSON.stringify({BODY}) }});'],
}
SNIPPETS = {
    suffix: [f"{imports}\n{call}\n" for imports, calls in groups.items() for call in calls]
    for suffix, groups in ((".py", _PYTHON), (".mjs", _SCRIPTS))
}
