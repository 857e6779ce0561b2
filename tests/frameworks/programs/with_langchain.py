import sys

from langchain_anthropic import ChatAnthropic
from shop import MODEL, QUESTIONS, system_message

if "--guard" in sys.argv:
    from anthropic import Anthropic, AsyncAnthropic

    import ctxpolicy

    guard = ctxpolicy.Guard(record="trace.jsonl")
    llm = ChatAnthropic(
        model=MODEL, client=Anthropic(middleware=[guard]), async_client=AsyncAnthropic(middleware=[guard])
    )
else:
    llm = ChatAnthropic(model=MODEL)

history = []
for turn, question in enumerate(QUESTIONS):
    history.append({"role": "user", "content": question})
    messages = [system_message(), *history]
    text = "".join(chunk.text for chunk in llm.stream(messages)) if turn else llm.invoke(messages).text
    history.append({"role": "assistant", "content": text})
    print("reply:", text)
