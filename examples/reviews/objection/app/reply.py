import sys
from pathlib import Path

import anthropic

import store
from toolbox import tools_for

HANDBOOK = Path(__file__).with_name("handbook.md").read_text()


def reply(conversation, text):
    store.add(conversation, "user", text)
    response = anthropic.Anthropic().messages.create(
        model="claude-sonnet-5-5",
        max_tokens=2000,
        cache_control={"type": "ephemeral"},
        system=[{"type": "text", "text": HANDBOOK, "cache_control": {"type": "ephemeral"}}],
        tools=tools_for(["agent", "billing"]),
        messages=store.load(conversation),
    )
    answer = "".join(block.text for block in response.content if block.type == "text")
    actions = [f"[queued {block.name} {block.input}]" for block in response.content if block.type == "tool_use"]
    store.add(conversation, "assistant", " ".join([answer, *actions]))
    return answer, actions


if __name__ == "__main__":
    print(*reply(*sys.argv[1:3]))
