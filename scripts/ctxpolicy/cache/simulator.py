"""Replays requests against the cache's rules. Recorded usage outranks the prediction, and corrects later ones."""

from ctxpolicy.cache.causes import Situation, judge
from ctxpolicy.cache.counts import observe_counts
from ctxpolicy.cache.outcome import Outcome, falls_short
from ctxpolicy.cache.partial import Before, within_coverage
from ctxpolicy.cache.prediction import Prediction
from ctxpolicy.cache.repeats import PREFIXES_KEPT, Repeats
from ctxpolicy.cache.store import ENTRIES_KEPT, CacheStore
from ctxpolicy.cache.unmarked import add_unmarked
from ctxpolicy.cache.unsplit import add_unsplit
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.exchange import MODEL_CALLS, Exchange
from ctxpolicy.core.findings import finding
from ctxpolicy.core.jsonvalue import dig
from ctxpolicy.facts import Facts
from ctxpolicy.prompt.builder import PromptBuilder
from ctxpolicy.prompt.changes import changes, seen_in
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import TTL_5M
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.traffic import continuity
from ctxpolicy.traffic.conversations import Conversation, Conversations, Placed
from ctxpolicy.traffic.replies import Reply, reply_of
from ctxpolicy.traffic.turns import Link

_DIAGNOSED = (Cause.MODEL_CHANGED, Cause.TOOLS_CHANGED, Cause.SYSTEM_CHANGED, Cause.MESSAGES_CHANGED)
_REBUILT_BY_COMPACTION = (Cause.SYSTEM_CHANGED, Cause.MESSAGES_CHANGED)
_NO_MISS = (Cause.NONE, Cause.COLD_START)
_UNEXPLAINED = (Cause.UNEXPLAINED, Cause.PREFIX_CHANGED)


class Simulator:
    """`key` makes the digests secret. Threads may share only `prompt` and `reply`, which do the hashing."""

    def __init__(
        self,
        facts: Facts,
        counter: TokenCounter | None = None,
        key: bytes = b"",
        excerpts: bool = False,
        conversations: Conversations[Conversation] | None = None,
        room: float = 1,
    ) -> None:
        self._facts, self._excerpts = facts, excerpts
        builder = PromptBuilder(facts, counter, key, room)
        self.prompt, self.digests = builder.prompt_of, builder.digests
        self._conversations = conversations or Conversations(Conversation)
        self._store = CacheStore(int(ENTRIES_KEPT * room))
        self._repeats = Repeats(int(PREFIXES_KEPT * room))

    def reply(self, exchange: Exchange) -> Reply:
        return reply_of(exchange, self.digests)

    def observe(self, exchange: Exchange) -> Outcome:
        """All the steps at once, for a caller that keeps nothing of its own about conversations."""
        if exchange.endpoint not in MODEL_CALLS:
            return Outcome(exchange.conversation or "")
        prompt = self.prompt(exchange)
        return self.settle(exchange, prompt, self._conversations.place(exchange, prompt))

    def preview(self, exchange: Exchange, prompt: Prompt, conversation: Conversation) -> Outcome:
        """What the request would meet. Changes nothing."""
        return self._replay(exchange, prompt, conversation, commit=False)

    def settle(
        self, exchange: Exchange, prompt: Prompt | None, placed: Placed[Conversation], reply: Reply | None = None
    ) -> Outcome:
        """What a request that has ended met. It is entered in the cache and in its conversation."""
        last = placed.conversation
        before = Before.of(last) if exchange.coverage else None
        if prompt is None:
            if exchange.conversation is None:
                self._conversations.remember(placed, exchange, None, Reply())
            outcome = self._without_prompt(exchange, last)
        else:
            reply, is_served = reply or self.reply(exchange), not exchange.has_failed
            outcome = self._replay(exchange, prompt, last, commit=is_served, link=placed.link)
            outcome.turn = self._conversations.remember(placed, exchange, prompt, reply)
            if is_served and exchange.params.get("max_tokens") != 0:
                last.reply = reply
        return within_coverage(outcome, exchange, before, last) if before else outcome

    def _without_prompt(self, exchange: Exchange, last: Conversation) -> Outcome:
        if exchange.usage:
            outcome = observe_counts(exchange, exchange.usage, last, self._facts, self._excerpts)
        else:
            outcome = Outcome(last.name, unknown=None if exchange.has_failed else "no_usage")
        if exchange.response is not None:
            _heed_api(outcome, exchange)
        if exchange.fingerprint is not None and not dig(exchange.params, "thread"):
            outcome.findings = (finding("coverage_gap", "", "The fingerprint is damaged or newer than this release."),)
            if not outcome.compared and not exchange.has_failed:
                outcome.unknown = "damaged"
        return outcome

    def _replay(
        self, exchange: Exchange, prompt: Prompt, last: Conversation, commit: bool, link: Link | None = None
    ) -> Outcome:
        model, time, recorded = self._facts.model_of(exchange), exchange.time, exchange.first_call
        minimum = model.cache_minimum or 0
        prediction = Prediction(self._store, prompt, minimum, time)
        billed = recorded or prediction.tokens
        # A client's subagent has its own tools and system prompt by design: they are no change from its parent's.
        earlier = last if last.prompt else None if exchange.by_subagent else self._conversations.akin_to(prompt)
        old = earlier.prompt if earlier else None
        situation = Situation(
            prompt=prompt,
            earlier=earlier,
            continues=earlier is last or (old is not None and _asks_the_same(old, prompt)),
            changes=changes(old, prompt, self.digests.texts, exchange.seen_change) if old else [],
            passed=prediction.passed,
            billed=billed,
            minimum=minimum,
            time=time,
            scale=billed.prompt / max(prompt.total, 1),
            repeat=self._repeats.longest(prompt, time, last.parts_answered_in(prompt)),
            found_parts=prediction.found_parts,
            is_hit=recorded is not None and prediction.is_confirmed_by(recorded),
        )
        outcome = Outcome(last.name, predicted=prediction.tokens, prompt=prompt)
        if situation.changes:
            outcome.seen_change = seen_in(situation.changes)
        if last.prompt:
            outcome.shared_tokens = situation.size(situation.shared)
            outcome.idle = None if time is None or last.time is None else time - last.time
        free = continuity.free_thinking(earlier or last, prompt, self._facts)
        if old and situation.continues and not exchange.is_rebuilt:
            step = continuity.Step(old, last.reply, prompt, situation.changes, link, free)
            outcome.findings = tuple(continuity.breaks(step, exchange, model))
        if not exchange.has_failed:
            self._explain(outcome, situation, prediction, exchange)
        if commit:
            self._commit(exchange, situation, prediction, last)
            last.free_thinking = free
        return outcome

    def _explain(self, outcome: Outcome, situation: Situation, prediction: Prediction, exchange: Exchange) -> None:
        judge(outcome, situation, self._excerpts)
        if exchange.client and exchange.compacted and outcome.cause in _REBUILT_BY_COMPACTION:
            # Claude Code rebuilds its system prompt with the history, so the user changed nothing.
            outcome.cause, outcome.lost_tokens, outcome.others = Cause.COMPACTED, 0, ()
        billed, expected = situation.billed, prediction.tokens.read
        if not situation.is_hit and outcome.cause in _NO_MISS and falls_short(billed.read, expected):
            outcome.cause, outcome.lost_tokens = Cause.UNEXPLAINED, min(expected, billed.prompt) - billed.read
            if exchange.time is None:
                outcome.detail = "The log has no `time`, so an expiry cannot be seen."
        outcome.compared = self._repeats.requests > 0
        if exchange.time is None and exchange.usage is None and expected:
            outcome.unknown = "no_time"
        # What a client's new conversation shares with others between its markers is nothing that its user can cache.
        is_clients_opening = exchange.client and situation.prompt.markers and not situation.continues
        if not is_clients_opening and not _server_reshaped(exchange, situation.prompt):
            add_unmarked(outcome, situation, prediction.held_parts)
            add_unsplit(outcome, situation)
        _heed_api(outcome, exchange)

    def _commit(self, exchange: Exchange, situation: Situation, prediction: Prediction, last: Conversation) -> None:
        prompt, readable = situation.prompt, exchange.readable_time
        self._repeats.add(prompt, situation.scale, exchange.time, readable)
        longest = prediction.commit(exchange.first_call, situation.is_hit, readable)
        last.cached_parts, last.cached_tokens, last.ttl = longest or (0, 0, TTL_5M)
        last.prompt, last.model, last.time, last.readable = prompt, exchange.model, exchange.time, readable
        last.prompt_tokens = exchange.usage.context.prompt if exchange.usage else prompt.total
        last.requests += 1


def _asks_the_same(old: Prompt, new: Prompt) -> bool:
    """A call that is made again starts a conversation of its own, but what changed in it is judged as in one."""
    have_messages = len(old.parts) > old.static and len(new.parts) > new.static
    return have_messages and old.frame.opening == new.frame.opening and old.parts[-1].digest == new.parts[-1].digest


def _heed_api(outcome: Outcome, exchange: Exchange) -> None:
    """Where the log cannot explain a miss, the response may."""
    if outcome.cause not in _UNEXPLAINED and not outcome.event:
        return
    reason = dig(exchange.response, "diagnostics", "cache_miss_reason", "type")
    if dig(exchange.response, "context_management", "applied_edits"):
        outcome.cause, outcome.path = Cause.MESSAGES_CHANGED, "/context_management"
        outcome.detail, outcome.event = "Context editing cleared earlier content.", None
    elif reason in _DIAGNOSED:
        outcome.cause, outcome.path = Cause(reason), f"/{reason.removesuffix('_changed')}"
        outcome.detail, outcome.event = "The API's diagnostics name this cause.", None


def _server_reshaped(exchange: Exchange, prompt: Prompt) -> bool:
    """The API cleared part of the prompt, or ran tools and added markers of its own, so the request misleads."""
    added_markers = exchange.sums_several_passes and prompt.markers
    return bool(added_markers or dig(exchange.response, "context_management", "applied_edits"))
