"""Sorts support tickets. Written for Opus 4.5, which retires on 2027-01-22."""

import anthropic

MODEL = "claude-opus-4-5"
SCHEMA = {
    "type": "object",
    "properties": {"queue": {"type": "string"}},
    "required": ["queue"],
    "additionalProperties": False,
}
client = anthropic.Anthropic()


def queue_for(ticket):
    return client.beta.messages.create(
        model=MODEL,
        max_tokens=512,
        temperature=0,
        betas=["structured-outputs-2025-11-13"],
        output_format={"type": "json_schema", "schema": SCHEMA},
        messages=[{"role": "user", "content": ticket}],
    )


def draft_reply(ticket):
    return client.messages.create(
        model=MODEL,
        max_tokens=8000,  # room for thinking
        thinking={"type": "enabled", "budget_tokens": 4000},
        messages=[{"role": "user", "content": ticket}],
    )
