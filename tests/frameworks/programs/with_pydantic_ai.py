import sys

from pydantic_ai import Agent
from shop import MODEL, QUESTIONS, system_prompt

if "--guard" in sys.argv:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    import ctxpolicy

    guard = ctxpolicy.Guard(record="trace.jsonl")
    provider = AnthropicProvider(anthropic_client=AsyncAnthropic(middleware=[guard]))
    model = AnthropicModel(MODEL, provider=provider)
else:
    model = f"anthropic:{MODEL}"

agent = Agent(model, instructions=system_prompt, model_settings={"anthropic_cache": True})
history = []
for turn, question in enumerate(QUESTIONS):
    ask = agent.run_stream_sync if turn else agent.run_sync
    result = ask(question, message_history=history)
    print("reply:", result.get_output() if turn else result.output)
    history = result.all_messages()
