"""Checks the bank statements of a period. Scheduled as `close.py quarter` and `close.py year`."""

import sys

from anthropic import Anthropic

MONTHS = {"quarter": range(10, 13), "year": range(1, 13)}
FETCH = {"name": "statement", "description": "The next month's statement.", "input_schema": {"type": "object"}}


def statement(month):
    return "\n".join(f"{month}/{1 + row % 28} payment {row}: {row * month % 997}.00" for row in range(90 + 6 * month))


def ask(history, choice):
    reply = Anthropic().messages.create(
        model="claude-haiku-4-5",
        max_tokens=1024,
        cache_control={"type": "ephemeral"},
        tools=[FETCH],
        tool_choice=choice,
        messages=history,
    )
    history.append({"role": "assistant", "content": reply.content})
    return reply.content[-1]


history = [{"role": "user", "content": "Fetch each statement, then list any payment that appears twice."}]
for month in MONTHS[sys.argv[1]]:
    call = ask(history, {"type": "tool", "name": "statement"})
    result = {"type": "tool_result", "tool_use_id": call.id, "content": statement(month)[:4000]}
    history.append({"role": "user", "content": [result]})
print(ask(history, {"type": "none"}).text)
