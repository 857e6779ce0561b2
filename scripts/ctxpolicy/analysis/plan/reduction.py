"""A log as it would have been with its history cleared or summarised. Only sizes are modelled, never answers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from ctxpolicy.core.display import counted
from ctxpolicy.facts import FactSheet, Model
from ctxpolicy.policy.observed import compaction_of
from ctxpolicy.policy.shape import Compaction, Editing, Retention
from ctxpolicy.policy.spelling import results_to_keep
from ctxpolicy.tuning.recorder import Tools
from ctxpolicy.tuning.steps import Step, chain_by_counts, link

SUMMARY_TOKENS = 4000
_TRIGGERS = (50_000, 100_000, 150_000, 300_000, 600_000)
_TRIGGERS_TRIED = 3
_KEPT_RESULTS = 3
_PLACEHOLDER_TOKENS = 20
_TOOL_SEARCH_TOKENS = 500
_LEAST_DEFERRED_TOKENS = 5000


@dataclass(slots=True)
class History:
    """One conversation. `removed` tokens are gone from its prompt, and `clearable` are sizes that may yet go."""

    last: Step | None = None
    removed: int = 0
    clearable: list[int] = field(default_factory=list)
    summary_usd: float = 0.0


# Given a step with earlier removals applied: the requests that the API would run for it.
Reducer = Callable[[Step, History], list[Step]]


class Option(NamedTuple):
    """One without a policy section needs a change in the application, and is only ever advised."""

    name: str
    reducer: Reducer
    editing: Editing | None = None
    compaction: Compaction | None = None


class ReducedLog(NamedTuple):
    steps: list[Step]
    summary_usd: float
    context_kept: float
    peak: int


def reduce(steps: Sequence[Step], reducer: Reducer) -> ReducedLog:
    histories: defaultdict[str, History] = defaultdict(History)
    reduced, kept, peak = [], 0, 0
    for step in steps:
        history = histories[step.conversation]
        if step.total < history.removed + step.static:
            # The client replaced the history itself.
            history.removed, history.clearable = 0, []
        shared = max(step.shared - history.removed, min(step.shared, step.static))
        for each in reducer(resized(step, step.total - history.removed, shared), history):
            history.last = chain_by_counts(each, history.last)
            reduced.append(each)
        history.removed = step.total - reduced[-1].total
        kept, peak = kept + reduced[-1].total, max(peak, reduced[-1].total)
    summaries = sum(history.summary_usd for history in histories.values())
    return ReducedLog(link(reduced), summaries, kept / max(1, sum(step.total for step in steps)), peak)


def options(
    steps: Sequence[Step], tools: Tools, model: Model, platform: FactSheet, retention: Retention
) -> Iterator[Option]:
    """Those that the model and platform offer, that the log can price, and that spare what must be kept."""
    peak, static = max(step.total for step in steps), max(step.static for step in steps)
    # A trigger just under a price tier keeps most requests in the cheaper one.
    tier = [model.tier_threshold * 9 // 10] if model.tier_threshold else []
    triggers = sorted(t for t in {*_TRIGGERS, *tier} if static + 4 * SUMMARY_TOKENS < t < peak)[:_TRIGGERS_TRIED]
    must_stay = any(retention.get(name) for name in ("tools", "tool_results", "thinking_turns", "recent_messages"))
    if model.get("threshold_compaction") and platform.get("threshold_compaction") and not must_stay:
        for trigger in triggers:
            yield compaction_at(trigger)
    if model.get("context_editing") and platform.get("context_editing"):
        yield from _clearings(steps, triggers, model, retention)
    unused = sum(tokens for name, tokens in tools.tokens.items() if name not in tools.called)
    names_every_call = tools.called and "" not in tools.called
    if names_every_call and unused >= _LEAST_DEFERRED_TOKENS and model.get("tool_search"):
        yield Option("deferring the tools never called", partial(_defer, unused - _TOOL_SEARCH_TOKENS))


def compaction_at(trigger: int) -> Option:
    return Option(f"compaction at {trigger:,}", partial(_compact, trigger), compaction=compaction_of(trigger))


def clearing_at(trigger: int, retention: Retention, keep: int | None = None) -> Option:
    keep = keep or max(_KEPT_RESULTS, results_to_keep(retention))
    editing: Editing = {
        "tool_results": {
            "trigger_tokens": trigger,
            "keep": keep,
            "clear_at_least": trigger // 4,
            "exclude_tools": list(retention["tools"]),
            "clear_inputs": False,
            "saved_to_memory": False,
        },
        "thinking_turns_kept": None,
    }
    return Option(f"clearing tool results at {trigger:,}", partial(_clear_results, trigger, keep), editing)


def _clearings(steps: Sequence[Step], triggers: list[int], model: Model, retention: Retention) -> Iterator[Option]:
    if any(step.results for step in steps):
        yield from (clearing_at(trigger, retention) for trigger in triggers)
    if model.get("keeps_old_thinking") and any(step.thinking for step in steps):
        turns = max(1, retention["thinking_turns"])
        thinking: Editing = {"tool_results": None, "thinking_turns_kept": turns}
        yield Option(f"keeping {counted(turns, 'turn')} of thinking", partial(_clear_thinking, turns), thinking)


def resized(step: Step, total: int, shared: int) -> Step:
    return Step(
        conversation=step.conversation,
        time=step.time,
        readable=step.time,
        stop_reason=step.stop_reason,
        renewable=step.renewable,
        total=total,
        shared=max(0, min(shared, total)),
        static=min(step.static, total),
        results=step.results,
        thinking=step.thinking,
        tariff=step.tariff,
        rewritten=step.rewritten,
        warm=min(step.warm, total),
        warm_at=step.warm_at,
    )


def rewritten(step: Step, total: int) -> Step:
    shorter = resized(step, total, min(step.shared, step.static))
    shorter.rewritten, shorter.warm = True, 0
    return shorter


def _compact(trigger: int, step: Step, history: History) -> list[Step]:
    """The summary is one more call over the whole prompt. The answer then reads the summary alone."""
    if step.total < trigger:
        return [step]
    history.summary_usd += SUMMARY_TOKENS * step.rates.output
    answer = rewritten(step, step.static + SUMMARY_TOKENS)
    # The guard sends no keep-alive after a reply that compacted.
    answer.renewable = False
    return [step, answer]


def _clear_results(trigger: int, keep: int, step: Step, history: History) -> list[Step]:
    if step.results > _PLACEHOLDER_TOKENS:
        history.clearable.append(step.results - _PLACEHOLDER_TOKENS)
    return _cleared(step, history, keep, trigger // 4) if step.total + history.removed >= trigger else [step]


def _clear_thinking(turns: int, step: Step, history: History) -> list[Step]:
    opens_turn = history.last is None or history.last.stop_reason != "tool_use"
    if step.thinking:
        if opens_turn or not history.clearable:
            history.clearable.append(0)
        history.clearable[-1] += step.thinking
    return _cleared(step, history, turns, 1) if opens_turn else [step]


def _cleared(step: Step, history: History, keep: int, at_least: int) -> list[Step]:
    """All cached messages count as lost, since an entry before the first cleared block is seldom in reach."""
    tokens = min(sum(history.clearable[:-keep]), step.total - step.static)
    if tokens < at_least:
        return [step]
    del history.clearable[:-keep]
    return [rewritten(step, step.total - tokens)]


def _defer(tokens: int, step: Step, history: History) -> list[Step]:
    saved = min(tokens, step.static)
    shared = step.shared if history.removed else step.shared - saved
    smaller = resized(step, step.total + history.removed - saved, shared)
    smaller.static = step.static - saved
    return [smaller]
