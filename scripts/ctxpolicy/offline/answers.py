"""The simulated API's verdict on a request and its message, however they travel."""

import json
from collections.abc import Iterable

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.core.jsonvalue import JsonObject, pointer_steps
from ctxpolicy.core.usage import Tokens
from ctxpolicy.offline.replies import Reply
from ctxpolicy.readers.formats.trace import tokens_json


def rejection_for(findings: Iterable[Finding]) -> Reply | None:
    for finding in findings:
        if finding.severity == "error":
            place = ".".join(pointer_steps(finding.path)) or "request"
            return Reply.error(400, f"{place}: {finding.message} ({finding.code})")
    return None


def billed_text(blocks: list[JsonObject]) -> str:
    return "".join(block.get("text") or block.get("thinking") or json.dumps(block) for block in blocks)


def message_of(name: str, exchange: Exchange, reply: Reply, blocks: list[JsonObject], billed: Tokens) -> JsonObject:
    calls_a_tool = any(block["type"] == "tool_use" for block in blocks)
    warms_only = exchange.params.get("max_tokens") == 0
    usual_stop = "max_tokens" if warms_only else "tool_use" if calls_a_tool else "end_turn"
    return {
        "id": f"msg_{name}",
        "type": "message",
        "role": "assistant",
        "model": exchange.model,
        "content": blocks,
        "stop_reason": reply.stop_reason or usual_stop,
        "stop_sequence": None,
        "usage": {**tokens_json(billed), "service_tier": "standard", **reply.usage},
        **reply.fields,
    }
