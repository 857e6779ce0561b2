"""Replays requests against the cache's rules. Recorded usage outranks the prediction, and corrects later ones."""

from dataclasses import replace

from ctxpolicy.cache.causes import Situation, judge
from ctxpolicy.cache.counts import observe_counts
from ctxpolicy.cache.outcome import Outcome, falls_short
from ctxpolicy.cache.repeats import Repeats
from ctxpolicy.cache.sizes import as_recorded, read_ends_at
from ctxpolicy.cache.store import Breakpoint, CacheStore, bill
from ctxpolicy.cache.unmarked import add_unmarked
from ctxpolicy.cache.unsplit import add_unsplit
from ctxpolicy.core.causes import Cause, ChangeKind
from ctxpolicy.core.exchange import MODEL_CALLS, Exchange
from ctxpolicy.core.findings import finding
from ctxpolicy.core.jsonvalue import as_text, dig
from ctxpolicy.facts import Facts
from ctxpolicy.prompt.builder import PromptBuilder
from ctxpolicy.prompt.changes import changes
from ctxpolicy.prompt.fingerprint import prompt_from
from ctxpolicy.prompt.parts import Digests
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import TTL_5M
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.traffic import continuity
from ctxpolicy.traffic.conversations import CONVERSATIONS_KEPT, Conversation, Conversations

_DIAGNOSED = (Cause.MODEL_CHANGED, Cause.TOOLS_CHANGED, Cause.SYSTEM_CHANGED, Cause.MESSAGES_CHANGED)


class Simulator:
    """`key` makes the digests secret. It takes no lock."""

    def __init__(
        self,
        facts: Facts,
        counter: TokenCounter | None = None,
        key: bytes = b"",
        excerpts: bool = False,
        capacity: int = CONVERSATIONS_KEPT,
    ) -> None:
        self._facts, self._excerpts = facts, excerpts
        self.digests = Digests(key)
        self._builder = PromptBuilder(facts, counter, self.digests)
        self._conversations = Conversations(capacity)
        self._store = CacheStore()
        self._repeats = Repeats()

    def prompt(self, exchange: Exchange) -> Prompt | None:
        """None where the log does not hold the whole prompt."""
        if exchange.request is None and exchange.fingerprint is None:
            return None
        if dig(exchange.params, "thread", "type") == "continue":
            return None
        return prompt_from(exchange, self._facts) if exchange.request is None else self._builder.build(exchange)

    def conversation(self, exchange: Exchange, prompt: Prompt | None) -> Conversation:
        """The conversation that the request belongs to; a new one if it follows nothing known."""
        known, name = self._conversations, exchange.conversation
        if name is None:
            follows = (
                as_text(dig(exchange.params, field, "previous_message_id")) for field in ("thread", "diagnostics")
            )
            found = next(filter(None, map(known.by_reply, follows)), None) or (prompt and known.continued_by(prompt))
            if not found and prompt and prompt.types[prompt.static : prompt.static + 1] == ["compaction"]:
                found = known.akin_to(prompt)
            name = found.name if found else None
        return known.named(name)

    def preview(self, exchange: Exchange, prompt: Prompt, conversation: Conversation) -> Outcome:
        """What the request would meet. Changes nothing."""
        return self._replay(exchange, prompt, conversation, commit=False)

    def observe(
        self, exchange: Exchange, prompt: Prompt | None = None, conversation: Conversation | None = None
    ) -> Outcome:
        if exchange.endpoint not in MODEL_CALLS:
            return Outcome(exchange.conversation or "")
        prompt = prompt or self.prompt(exchange)
        last = conversation or self.conversation(exchange, prompt)
        if prompt is not None:
            return self._replay(exchange, prompt, last, commit=not exchange.has_failed)
        if exchange.usage:
            outcome = observe_counts(exchange, exchange.usage, last, self._facts)
        else:
            outcome = Outcome(last.name, unknown=None if exchange.has_failed else "no_usage")
        if exchange.response is not None:
            self._heed_api(outcome, exchange)
        if exchange.conversation is None and exchange.usage:
            self._conversations.sign(last, exchange.message_id)
        if exchange.fingerprint is not None and not dig(exchange.params, "thread"):
            outcome.findings = (finding("coverage_gap", "", "The fingerprint is damaged or newer than this release."),)
            if not outcome.compared and not exchange.has_failed:
                outcome.unknown = "damaged"
        return outcome

    def _replay(self, exchange: Exchange, prompt: Prompt, last: Conversation, commit: bool) -> Outcome:
        model, time = self._facts.model_of(exchange), exchange.time
        minimum, positions, keys = model.cache_minimum or 0, prompt.positions(prompt.markers), prompt.keys
        points = prompt.breakpoints(positions, prompt.markers)

        def key_at(position: int) -> int:
            return keys[positions[position]]

        # An entry that exists was long enough, whatever the estimate says.
        found = self._store.lookup(key_at, points, time)
        drift = found.tokens - prompt.sizes[positions[found.position]] if found.position >= 0 else 0
        points = [point._replace(tokens=point.tokens + drift * (point.position >= found.position)) for point in points]
        predicted = bill([point for point in points if point.tokens >= minimum], found.tokens, prompt.total + drift)
        recorded = exchange.first_call
        is_hit = recorded is not None and read_ends_at(found.position, points, recorded, self._store, key_at)
        earlier = last if last.prompt else self._conversations.akin_to(prompt)
        situation = Situation(
            prompt,
            earlier,
            earlier is last,
            changes(replace(earlier.prompt), prompt, self.digests.texts) if earlier and earlier.prompt else [],
            [(positions[position], entry, why) for position, entry, why in found.passed],
            recorded or predicted,
            minimum,
            time,
            (recorded or predicted).prompt / max(prompt.total, 1),
            self._repeats.longest(prompt, time, last.parts_answered_in(prompt)),
            found_parts=positions[found.position] + 1 if found.position >= 0 else 0,
            is_hit=is_hit,
        )
        outcome = Outcome(last.name, predicted=predicted, prompt=prompt)
        self._follow(outcome, situation, exchange, last)
        if not exchange.has_failed:
            judge(outcome, situation, self._excerpts)
        is_unaccounted = not is_hit and outcome.cause in (Cause.NONE, Cause.COLD_START)
        if recorded and is_unaccounted and falls_short(recorded.read, predicted.read):
            outcome.cause, outcome.lost_tokens = Cause.UNEXPLAINED, min(predicted.read, recorded.prompt) - recorded.read
            outcome.detail = None if time is not None else "The log has no `time`, so an expiry cannot be seen."
        if not exchange.has_failed:
            outcome.compared = not self._repeats.is_empty
            if time is None and exchange.usage is None and predicted.read:
                outcome.unknown = "no_time"
            if not _server_reshaped(exchange, prompt):
                held = max([found.position, *(position for position, _, _ in found.passed)])
                add_unmarked(outcome, situation, positions[held] + 1 if held >= 0 else 0)
                add_unsplit(outcome, situation)
        self._heed_api(outcome, exchange)
        if commit:
            self._repeats.add(prompt, situation.scale, time, exchange.readable_time)
            written = as_recorded(points, recorded, minimum) if recorded else [p for p in points if p.tokens >= minimum]
            self._store.commit(key_at, written, found.position, time, exchange.readable_time)
            if recorded and is_hit:
                self._store.measure(key_at(found.position), recorded.read)
            if recorded and written:
                self._store.measure(key_at(written[-1].position), written[-1].tokens)
            self._advance(last, exchange, prompt, positions, written)
        return outcome

    def _follow(self, outcome: Outcome, situation: Situation, exchange: Exchange, last: Conversation) -> None:
        if (old := last.prompt) is None:
            return
        outcome.shared_tokens = situation.size(situation.shared)
        outcome.idle = None if exchange.time is None or last.time is None else exchange.time - last.time
        content = next(
            (change for change in situation.changes if change.kind not in (ChangeKind.MODEL, ChangeKind.SETTING)), None
        )
        model = self._facts.model_of(exchange)
        outcome.findings = tuple(continuity.breaks(old, last.reply, situation.prompt, content, exchange, model))

    def _advance(
        self, last: Conversation, exchange: Exchange, prompt: Prompt, positions: list[int], written: list[Breakpoint]
    ) -> None:
        end = written[-1] if written else None
        last.prompt = prompt
        if exchange.params.get("max_tokens") != 0:
            last.reply = continuity.reply_of(exchange)
        last.model, last.time, last.readable = exchange.model, exchange.time, exchange.readable_time
        last.cached_parts = positions[end.position] + 1 if end else 0
        last.cached_tokens, last.ttl = (end.tokens, end.ttl) if end else (0, TTL_5M)
        last.prompt_tokens = exchange.usage.context.prompt if exchange.usage else prompt.total
        last.requests += 1
        self._conversations.sign(last, exchange.message_id)
        # A copy has none of the running keys, which would otherwise stay in memory with the conversation.
        last.prompt = replace(prompt)

    @staticmethod
    def _heed_api(outcome: Outcome, exchange: Exchange) -> None:
        """Where the log cannot explain a miss, the response may."""
        if outcome.cause not in (Cause.UNEXPLAINED, Cause.PREFIX_CHANGED):
            return
        reason = dig(exchange.response, "diagnostics", "cache_miss_reason", "type")
        if dig(exchange.response, "context_management", "applied_edits"):
            outcome.cause, outcome.path = Cause.MESSAGES_CHANGED, "/context_management"
            outcome.detail = "Context editing cleared earlier content."
        elif reason in _DIAGNOSED:
            outcome.cause, outcome.path = Cause(reason), f"/{reason.removesuffix('_changed')}"
            outcome.detail = "The API's diagnostics name this cause."


def _server_reshaped(exchange: Exchange, prompt: Prompt) -> bool:
    """The API cleared part of the prompt, or ran tools and added markers of its own, so the request misleads."""
    ran_tools = exchange.usage is not None and exchange.first_call is None
    return bool((ran_tools and prompt.markers) or dig(exchange.response, "context_management", "applied_edits"))
