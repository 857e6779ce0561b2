"""Advice as lines of Python to paste. `request` stands for the arguments of `client.messages.create`."""

import json

from ctxpolicy.policy.routes import Repair
from ctxpolicy.policy.shape import Caching, PolicyMarker

GUARD = 'client = Anthropic(middleware=[ctxpolicy.Guard("policy.json")])'
_SORTED_TOOLS = """\
tools = sorted(request["tools"], key=lambda tool: tool["name"])
request["tools"] = json.loads(json.dumps(tools, sort_keys=True))"""
REPAIRS: dict[Repair, str] = {
    "volatile_system": """\
request["system"] = fixed_text  # without the lines that change
asked = {"type": "text", "text": question, "cache_control": {"type": "ephemeral"}}
note = {"type": "text", "text": changing_lines}  # leave it out of the history
request["messages"] = [*history, {"role": "user", "content": [asked, note]}]""",
    "sliding_window": """\
if len(history) > 2 * limit:  # drop many turns at once, not one each time
    history = history[-limit:]  # an odd limit keeps a user's message first""",
}
_MESSAGE_BLOCK = 'request["messages"][{message}]["content"][{block}]'


def for_caching(caching: Caching | None, steady_tools: bool = False) -> str:
    """What a request's own fields can say is given as those. Timers and counted blocks take the guard."""
    lines = [_SORTED_TOOLS] if steady_tools else []
    if caching is None:
        return "\n".join(lines)
    holders = list(map(_holder, caching["breakpoints"]))
    if caching["mode"] != "managed" or caching["keep_alive"] or caching["prewarm"] or None in holders:
        return GUARD
    for holder, marker in zip(holders, caching["breakpoints"], strict=True):
        control = {"type": "ephemeral"} | ({"ttl": "1h"} if marker["ttl"] == "1h" else {})
        lines.append(f'{holder}["cache_control"] = {json.dumps(control)}')
    return "\n".join(lines)


def _holder(marker: PolicyMarker) -> str | None:
    at, index = marker["at"], marker["index"]
    if at in ("message_block", "last_block") and index:
        # Which message such a block is in differs from request to request.
        return None
    return {
        "tools": 'request["tools"][-1]',
        "system_block": f'request["system"][{index}]',
        "system": 'request["system"][-1]',
        "message_block": _MESSAGE_BLOCK.format(message=0, block=0),
        "last_block": _MESSAGE_BLOCK.format(message=-1, block=-1),
        "automatic": "request",
    }.get(at)
