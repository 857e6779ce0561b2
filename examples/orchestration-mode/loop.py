"""The orchestration mode done right: effort stays fixed, and appended system messages switch the mode."""

import ctxpolicy


def converse(client, turns):
    """`turns` are pairs of what the user says and whether the mode should be on."""
    mode, messages = ctxpolicy.OrchestrationMode(), []
    for words, mode.enabled in turns:
        messages = mode.after_user_turn([*messages, {"role": "user", "content": words}])
        reply = client.messages.create(
            model="claude-opus-5-5",
            max_tokens=16_000,
            cache_control={"type": "ephemeral"},
            output_config=mode.output_config,
            messages=messages,
        )
        messages.append({"role": "assistant", "content": reply.content})
    return messages
