"""Tells a conversation's own requests from side calls that quote it, as for a title, a moderator or a subagent."""

from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import as_count, as_list, as_text, dig

_OPENING_CHARACTERS = 300


class Job(NamedTuple):
    """`opening` is the start of the system prompt, where it says what the model is there for."""

    model: str | None
    opening: str
    has_tools: bool
    max_tokens: int

    def goes_on_in(self, later: "Job") -> bool:
        if (self.has_tools and not later.has_tools) or 2 * later.max_tokens < self.max_tokens:
            return False
        # Words are compared, so that a timestamp or a name in the prompt makes no new job.
        mine, theirs = set(self.opening.split()), set(later.opening.split())
        return 2 * len(mine & theirs) >= len(mine | theirs) if mine or theirs else self.model == later.model


def job_of(exchange: Exchange) -> Job:
    request = exchange.params
    blocks = as_list(request.get("system")) or [{"text": request.get("system")}]
    opening = " ".join(as_text(dig(block, "text"))[:_OPENING_CHARACTERS] for block in blocks)[:_OPENING_CHARACTERS]
    return Job(exchange.model, opening, bool(request.get("tools")), as_count(request.get("max_tokens")))
