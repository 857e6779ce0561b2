"""What the Python programs send. The clock in the system prompt is the planted miss."""

import sys
from datetime import UTC, datetime

MODEL = "claude-sonnet-4-6"
QUESTIONS = ("Where is my order?", "Can I return it?", "Who pays the postage?")
RULES = "Quote the order number, and offer a refund within thirty days of delivery. " * 300


def system_prompt():
    return RULES if "--steady" in sys.argv else f"It is {datetime.now(UTC).isoformat()}. {RULES}"


def system_message():
    block = {"type": "text", "text": system_prompt(), "cache_control": {"type": "ephemeral"}}
    return {"role": "system", "content": [block]}
