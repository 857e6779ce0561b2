import litellm
from shop import MODEL, QUESTIONS, system_message

history = []
for turn, question in enumerate(QUESTIONS):
    history.append({"role": "user", "content": question})
    messages = [system_message(), *history]
    streaming = turn > 0
    reply = litellm.completion(model=f"anthropic/{MODEL}", messages=messages, max_tokens=200, stream=streaming)
    text = (litellm.stream_chunk_builder(list(reply)) if streaming else reply).choices[0].message.content
    history.append({"role": "assistant", "content": text})
    print("reply:", text)
