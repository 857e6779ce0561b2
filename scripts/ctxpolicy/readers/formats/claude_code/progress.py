"""Some versions of Claude Code copy a subagent's lines into `progress` lines of the main transcript."""

import json
from contextlib import suppress

from ctxpolicy.core.jsonvalue import as_object, as_text, dig
from ctxpolicy.wire.parsing import Unreadable, parse_object


def subagent_line(progress: bytes) -> bytes | None:
    """The line inside, as the subagent's own transcript would hold it. Its reply's id then makes it count once."""
    if b'"agentId"' not in progress:
        return None
    with suppress(Unreadable, RecursionError):
        outer = parse_object(progress)
        inner, agent = as_object(dig(outer, "data", "message")), as_text(dig(outer, "data", "agentId"))
        if agent and inner.get("type") in ("user", "assistant"):
            # The copies have no links of their own: each follows the last one of its agent.
            thread = f"progress/{agent}"
            place = {"uuid": thread, "parentUuid": thread, "isSidechain": True, "agentId": agent}
            shared = {key: outer[key] for key in ("sessionId", "timestamp", "cwd", "version") if key in outer}
            return json.dumps(shared | inner | place, ensure_ascii=False).encode(errors="replace") + b"\n"
    return None
