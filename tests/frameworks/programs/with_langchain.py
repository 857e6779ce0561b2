import asyncio
import sys

from langchain_anthropic import ChatAnthropic
from shop import MODEL, QUESTIONS, system_message

if "--guard" in sys.argv:
    from anthropic import Anthropic, AsyncAnthropic

    import ctxpolicy

    guard = ctxpolicy.Guard(record="trace.jsonl")
    client, async_client = Anthropic(middleware=[guard]), AsyncAnthropic(middleware=[guard])
    llm = ChatAnthropic(model=MODEL, max_tokens=4096, client=client, async_client=async_client)
else:
    llm = ChatAnthropic(model=MODEL)

history = []
for turn, question in enumerate(QUESTIONS):
    history.append({"role": "user", "content": question})
    messages = [system_message(), *history]
    chunks = llm.stream(messages) if turn else [asyncio.run(llm.ainvoke(messages))]
    text = "".join(chunk.text for chunk in chunks)
    history.append({"role": "assistant", "content": text})
    print("reply:", text)
