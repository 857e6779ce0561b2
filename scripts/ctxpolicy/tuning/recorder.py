"""Turns each exchange of a log into a step. What a replay cannot model gets none, and so stays at its cost."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.coverage import STATIC, Unseen
from ctxpolicy.core.exchange import BYTES_A_TOKEN, CONTENT_KINDS, MODEL_CALLS, SERVER_CALLS, Exchange
from ctxpolicy.core.jsonvalue import as_text, dig
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.facts import Facts
from ctxpolicy.facts.pricing import PriceList, Tariff
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import TTL_1H, TTL_5M, why_not_warmable
from ctxpolicy.tokens.frames import relative_size
from ctxpolicy.traffic.routes import signs_of
from ctxpolicy.tuning.prefixes import Prefixes
from ctxpolicy.tuning.reshaper import Reshaper
from ctxpolicy.tuning.steps import (
    PROMPT_END,
    STATIC_END,
    TAIL_TOKENS,
    UNMARKED,
    Origin,
    Step,
    chain_by_counts,
    heed_recorded_reads,
    link,
)

UNTIMED_SECONDS = 10.0
_UNKNOWN_PAUSE_SECONDS = 7 * 86_400
_END_FOR_5M, _END_FOR_1H = {PROMPT_END: TTL_5M}, {PROMPT_END: TTL_1H}
_RESULTS, _THINKING = CONTENT_KINDS.index("tool_results"), CONTENT_KINDS.index("thinking")


@dataclass(slots=True)
class Tools:
    """The tokens of each definition, and the names called. A call whose name the log hides is the empty name."""

    tokens: dict[str, int] = field(default_factory=dict)
    called: set[str] = field(default_factory=set)


class StepRecorder:
    """With `reprice`, every request is priced and sized as if sent to that model. `kept_tools` are never cleared.

    `with_variants` also records each step as a steady order of tools and the repairs would have made it.
    """

    def __init__(
        self, facts: Facts, reprice: str | None = None, kept_tools: tuple[str, ...] = (), with_variants: bool = False
    ) -> None:
        # The whole input cost of each conversation.
        self.paid: defaultdict[str, float] = defaultdict(float)
        # The cost of keep-alives and pre-warms, by model and conversation.
        self.warming: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
        self.unpriced = self.untimed = self.without_usage = self.without_cache_counts = 0
        self.models_with_prompts: set[str] = set()
        self.tools: defaultdict[str, Tools] = defaultdict(Tools)
        self.has_unnamed_results = self.has_partial_prompts = False
        # The log's own tool has a setting for prompts, and no room for fields of ours.
        self.has_prompt_setting = False
        self.client: str | None = None
        self._facts, self._reprice, self._kept_tools = facts, reprice, kept_tools
        self._prices, self._spelling = PriceList(facts), lru_cache(facts.spelling)
        self._steps: list[Step] = []
        self._estimated: list[Step] = []
        self._has_usage = False
        self._latest: dict[str, Step] = {}
        self._last_replies: dict[str, int | None] = {}
        self._prefixes = Prefixes()
        self._reshaper = Reshaper(facts, self._prefixes) if with_variants else None
        # Many requests have one origin, which is kept once.
        self._origins: dict[Origin, Origin] = {}

    def add(self, exchange: Exchange, outcome: Outcome | None) -> None:
        if outcome is None or exchange.endpoint not in MODEL_CALLS:
            return
        usage = exchange.usage or (outcome.predicted and not exchange.has_failed and Usage(outcome.predicted))
        if not usage:
            return
        tariff, growth = self._tariff(exchange, usage)
        costs = self._prices.input_costs(exchange, usage, tariff if self._reprice else None, growth)
        usd, is_prompt_billed = sum(costs), costs[0] > 0
        self.client = exchange.client or self.client
        self.has_prompt_setting |= exchange.lacks(Unseen.PROMPT | STATIC)
        is_warming = exchange.params.get("max_tokens") == 0
        if exchange.usage:
            self._has_usage = True
            self.paid[outcome.conversation] += usd
            if is_warming:
                self.warming[tariff.model.id][outcome.conversation] += usd
        if tariff.rates is None:
            self.unpriced += 1
            return
        if exchange.lacks(Unseen.CACHE_COUNTS):
            self.without_cache_counts += 1
            return
        # Where server tools made usage a sum of several passes, only the prompt itself shows the first.
        tokens = exchange.first_call or (outcome.prompt and outcome.predicted)
        # No candidate counts on a recorded keep-alive: it sends its own.
        if tokens and is_prompt_billed and not is_warming and not exchange.has_failed:
            step = self._add_step(exchange, outcome, tokens, tariff, growth)
            step.paid = min(tariff.input_usd(tokens, growth), usd)

    @property
    def warming_usd(self) -> float:
        return sum(sum(each.values()) for each in self.warming.values())

    def finish(self) -> list[Step]:
        """The steps in order of time. As in the audit, estimates count only where a log has no usage at all."""
        for step in self._estimated:
            if self._has_usage:
                step.waive()
                self.without_usage += 1
            self.paid[step.conversation] += step.paid
        steps = link(self._steps)
        if self.models_with_prompts:
            heed_recorded_reads(steps)
        return steps

    def _tariff(self, exchange: Exchange, usage: Usage) -> tuple[Tariff, float]:
        """The request's tariff, and the factor that turns its token counts into those of that tariff's model."""
        if not self._reprice:
            return self._prices.tariff(exchange, usage, 0), 1.0
        # As this request's platform and region would name it, since a regional id has its own rates.
        spelling = self._spelling(self._reprice, exchange.provider, exchange.model or "") or self._reprice
        tariff = self._prices.tariff(exchange, usage, 0, spelling)
        return tariff, relative_size(tariff.model) / relative_size(self._facts.model_of(exchange))

    def _add_step(self, exchange: Exchange, outcome: Outcome, tokens: Tokens, tariff: Tariff, growth: float) -> Step:
        # A replay could not tell when the hidden start of a prompt changes, so such a prompt is known by its counts.
        prompt = None if exchange.lacks(STATIC) else outcome.prompt
        self.has_partial_prompts |= prompt is not outcome.prompt
        last = self._latest.get(outcome.conversation)
        time, total = self._time_of(exchange, outcome), round(tokens.prompt * growth)
        warmable = exchange.endpoint != "batch" and _can_repeat(exchange, prompt)
        origin = Origin(exchange.route_name, signs_of(exchange))
        step = Step(
            conversation=outcome.conversation,
            time=time,
            readable=time,
            model=tariff.model.id,
            provider=exchange.provider,
            sender="client" if exchange.client else "batch" if exchange.endpoint == "batch" else "application",
            route=outcome.route,
            origin=self._origins.setdefault(origin, origin),
            by_subagent=exchange.by_subagent,
            stop_reason=exchange.stop_reason or "",
            warmable=warmable,
            renewable=warmable and not _compacted(exchange),
            total=total,
            shared=min(total, round(outcome.shared_tokens * growth)),
            read=round(tokens.read * growth),
            lifetime=_lifetime_by_usage(tokens, last),
            marked_by_guard=exchange.marked_by_guard,
            reshaped=exchange.reshaped or (),
            saved_usd=exchange.saved_usd,
            other_workers=exchange.other_workers,
            are_markers_inferred=exchange.lacks(Unseen.MARKERS),
            tariff=tariff,
        )
        if last is None and outcome.cause == Cause.NONE and not (outcome.predicted and outcome.predicted.read):
            step.warm = step.read
        if last:
            last.is_alone = False
        if last and last.model != step.model:
            # Each model has a cache of its own.
            step.shared, last = 0, None
        if prompt and prompt.parts:
            self.models_with_prompts.add(step.model)
            cached = round((tokens.read + tokens.written) * growth)
            if self._reshaper and step.sender == "application":
                step.variants = self._reshaper.variants_of(step, exchange, outcome, cached)
            self._prefixes.place(step, prompt, cached)
            self._time_reply(step, last, exchange, prompt)
            self._note_content(step, prompt, exchange)
        else:
            step.static = min(total, last.static if last else round(_static_tokens(exchange, tokens) * growth))
            self._size_by_counts(step, last, exchange, outcome)
            step.own = _markers_by_usage(tokens, last)
        if exchange.usage is None:
            self._estimated.append(step)
        self._steps.append(step)
        self._latest[step.conversation] = step
        return step

    def _time_of(self, exchange: Exchange, outcome: Outcome) -> float:
        if exchange.time is not None:
            return exchange.time
        self.untimed += 1
        # A miss with no cause in sight may be a pause of any length, which no policy can claim to bridge.
        gap = _UNKNOWN_PAUSE_SECONDS if outcome.cause == Cause.UNEXPLAINED else UNTIMED_SECONDS
        return self._steps[-1].time + gap if self._steps else 0.0

    def _time_reply(self, step: Step, last: Step | None, exchange: Exchange, prompt: Prompt) -> None:
        step.readable = exchange.readable_time or step.time
        step.is_readable_assumed = exchange.first_byte_time is None
        reply = next((part.digest for part in reversed(prompt.parts) if part.role == "assistant"), None)
        if last and last.time <= step.time and reply not in (None, self._last_replies.get(step.conversation)):
            # It carries a new reply, so the request before it had been answered.
            last.readable = min(last.readable, step.time)
        self._last_replies[step.conversation] = reply

    def _size_by_counts(self, step: Step, last: Step | None, exchange: Exchange, outcome: Outcome) -> None:
        is_stated = exchange.shared_prefix_tokens is not None and outcome.unknown != "no_history"
        if not (is_stated or exchange.client):
            step.is_alone = step.conversation not in self._latest
            # What it read came from a marker that the log cannot place, and that a policy would remove.
            step.rewritten = last is not None and last.total - step.shared > TAIL_TOKENS
            step.is_guessed = last is not None and not exchange.params.get("thread")
        if last and step.read and outcome.cause == Cause.NONE:
            # The audit lets a hit fall a little short. A replay that read it all would call that a saving.
            step.shared = min(step.shared, step.read)
        if step.warm:
            step.warm_at = PROMPT_END if exchange.client else STATIC_END
            step.warm = step.warm if exchange.client else min(step.warm, step.static)
        if exchange.added:
            step.thinking = exchange.added[_THINKING] // BYTES_A_TOKEN
            self._add_result(step, "", exchange.added[_RESULTS] // BYTES_A_TOKEN)
        step.seen = step.shared
        chain_by_counts(step, last)

    def _note_content(self, step: Step, prompt: Prompt, exchange: Exchange) -> None:
        """Note the tools, results and thinking in the part of the prompt that is new."""
        start = bisect_left(prompt.sizes, step.shared * prompt.total / max(step.total, 1) + 1)
        tools = self.tools[step.model]
        names: dict[str, str] = {}
        for at in range(start, len(prompt.parts)):
            part, block = prompt.parts[at], prompt.block(exchange.request, at)
            if part.layer == "tools" and (name := as_text(dig(block, "name"))):
                tools.tokens[name] = part.tokens
            elif part.type.endswith("tool_use"):
                names[as_text(dig(block, "id"))] = as_text(dig(block, "name"))
            elif part.type == "tool_result":
                self._add_result(step, names.get(as_text(dig(block, "tool_use_id")), ""), part.tokens)
            elif part.type.endswith("thinking"):
                step.thinking += part.tokens
        tools.called.update(names.values())

    def _add_result(self, step: Step, tool: str, tokens: int) -> None:
        """A result whose tool the log does not name may be one that must be kept."""
        if self._kept_tools and tokens and not tool:
            self.has_unnamed_results = True
        elif tool not in self._kept_tools:
            step.results += tokens


def _lifetime_by_usage(tokens: Tokens, last: Step | None) -> int:
    if tokens.written:
        return TTL_1H if tokens.write_1h > tokens.write_5m else TTL_5M
    return last.lifetime if last else TTL_5M


def _markers_by_usage(tokens: Tokens, last: Step | None) -> dict[int, int] | None:
    """Usage shows a marker at the prompt's end and its lifetime. It does not show where any other stands."""
    if tokens.uncached == tokens.prompt:
        return UNMARKED
    if tokens.uncached > TAIL_TOKENS or (tokens.write_5m and tokens.write_1h):
        return None
    lives_an_hour = tokens.write_1h if tokens.written else last and last.own is _END_FOR_1H
    return _END_FOR_1H if lives_an_hour else _END_FOR_5M


def _can_repeat(exchange: Exchange, prompt: Prompt | None) -> bool:
    if exchange.params and why_not_warmable(exchange.params):
        return False
    if prompt is None or exchange.request is not None:
        return True
    # A fingerprint's settings leave out the messages, but its parts show a server call that awaits its result.
    calls = sum(map(prompt.types.count, SERVER_CALLS))
    return not calls or calls <= sum(kind.endswith("_tool_result") for kind in prompt.types)


def _compacted(exchange: Exchange) -> bool:
    return exchange.stop_reason == "compaction" or bool(exchange.usage and exchange.usage.compacted)


def _static_tokens(exchange: Exchange, tokens: Tokens) -> int:
    if exchange.static_prefix_tokens is not None:
        return exchange.static_prefix_tokens
    return exchange.preamble(tokens.prompt)
