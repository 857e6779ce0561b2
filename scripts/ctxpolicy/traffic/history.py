"""Follows a log's conversations for their breaks alone, where no cache is simulated."""

from ctxpolicy.core.exchange import MODEL_CALLS, Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.facts import Facts
from ctxpolicy.prompt.builder import PromptBuilder
from ctxpolicy.prompt.changes import changes
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.traffic import continuity
from ctxpolicy.traffic.conversations import Conversation, Conversations
from ctxpolicy.traffic.replies import reply_of


class Histories:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._builder = PromptBuilder(facts, TokenCounter("quick"))
        self._conversations = Conversations(Conversation)

    def breaks(self, recorded: Exchange, moved: Exchange | None = None) -> list[Finding]:
        """Give it every exchange in order. `moved` is the same request for another model, whose rules then apply."""
        judged, digests = moved or recorded, self._builder.digests
        if recorded.endpoint not in MODEL_CALLS or recorded.is_rebuilt:
            return []
        if (prompt := self._builder.prompt_of(judged)) is None:
            return []
        placed, model = self._conversations.place(recorded, prompt), self._facts.model_of(judged)
        last, reply = placed.conversation, reply_of(recorded, digests)
        free = continuity.free_thinking(last, prompt, self._facts)
        found: list[Finding] = []
        if old := last.prompt:
            step = continuity.Step(old, last.reply, prompt, changes(old, prompt, digests.texts), placed.link, free)
            found += continuity.breaks(step, judged, model)
            if moved and not found and self._facts.model_of(recorded).get("prefix_check") == "none":
                found += continuity.edits_under_new_thinking(step, moved, model)
        self._conversations.remember(placed, recorded, prompt, reply)
        if not recorded.has_failed and recorded.params.get("max_tokens") != 0:
            last.prompt, last.reply, last.model, last.free_thinking = prompt, reply, judged.model, free
        return found
