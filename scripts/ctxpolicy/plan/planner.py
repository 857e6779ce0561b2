"""Chooses the cheapest policy, prices it beside others, and tests the choice on conversations held back."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from math import sqrt
from statistics import stdev
from typing import NamedTuple

from ctxpolicy.audit.result import Audit
from ctxpolicy.cache.markers import why_not_warmable
from ctxpolicy.display import counted
from ctxpolicy.facts import Facts, Model
from ctxpolicy.jsonvalue import JsonObject
from ctxpolicy.plan import advice, reduction
from ctxpolicy.plan.keep_alive import INTERVALS, fit_keep_alive, in_hindsight
from ctxpolicy.plan.placement import best_placements, caching_of
from ctxpolicy.plan.replay import Cost, Replays, replay
from ctxpolicy.plan.steps import LAST, SYSTEM, UNTIMED_SECONDS, Step, StepRecorder, link
from ctxpolicy.policy.draft import governed_model
from ctxpolicy.policy.recommendation import Candidate, Recommendation
from ctxpolicy.policy.shape import Caching
from ctxpolicy.policy.wishes import Wishes

BASELINE = caching_of([LAST])
ALL_1H = caching_of([LAST], 1)
LEAST_CONVERSATIONS = 10
# The share of the window from which a log's fullest prompt calls for reduction.
CROWDED = 0.9


class Goals(NamedTuple):
    """`reduce` lets a policy lose information where the window does not demand it. `model` is for repricing."""

    wishes: Wishes = Wishes()
    reduce: bool = False
    model: str | None = None


class Holdout(NamedTuple):
    """The share of the baseline saved on conversations that the choice never saw, with a 95% interval."""

    conversations: int
    saving: float
    low: float
    high: float


class Priced(NamedTuple):
    option: reduction.Option
    usd: float
    context_kept: float
    peak: int
    caching: Caching


class Plan(NamedTuple):
    recommendation: Recommendation
    figures: JsonObject

    def as_json(self) -> JsonObject:
        return self.figures | self.recommendation.as_json()


def plan(recorder: StepRecorder, audit: Audit, facts: Facts, goals: Goals) -> Plan:
    steps, notes = link(recorder.steps), _notes(recorder)
    if not steps:
        nothing = {name: {"input_usd": Decimal()} for name in ("recorded", "baseline", "lossless", "reduced")}
        return Plan(Recommendation(notes=(*notes, "No request could be priced, so there is no plan.")), nothing)
    sample = governed_model(audit, goals.wishes).sample
    assert sample
    model = facts.model(goals.model or sample.model or "", sample.provider)
    log = Replays(steps)
    caching, holdout = _lossless(log, not why_not_warmable(sample.params))
    cost, baseline = log.cost(caching), log.cost(BASELINE)
    candidates = _yardsticks(log, recorder, caching)
    options = reduction.options(recorder, model, facts, sample.provider, goals.wishes.retention)
    priced = list(_reductions(recorder, list(options), caching, cost.usd))
    cheapest = min(priced, key=lambda each: each.usd, default=None)
    cheapest = cheapest if cheapest and cheapest.usd < cost.usd else None
    adopted = _adopted(priced, cost.usd, goals.reduce, model, max(step.total for step in steps))
    candidates += [
        Candidate(
            each.option.name, _usd(each.usd), "reduced", each is adopted, context_kept=round(each.context_kept, 3)
        )
        for each in priced
        if each.usd < cost.usd or each is adopted
    ]
    if any(each.usd < cost.usd for each in priced) or adopted:
        notes.append(advice.REDUCTION_NOTE)
    lossless, caching = caching, adopted.caching if adopted else caching
    if not facts.platform(sample.provider).get("automatic_caching"):
        lossless, caching = _explicit(lossless), _explicit(caching)
    kept = None if adopted else advice.why_keep_markers(audit, caching, recorder.recorded_usd, cost.usd, bool(holdout))
    notes += [kept] if kept else []
    recommendation = Recommendation(
        None if kept else caching,
        adopted and adopted.option.editing,
        adopted and adopted.option.compaction,
        goals.model and model.id,
        tuple(candidates),
        advice.actions(audit, None if kept else caching, candidates),
        (advice.holdout_note(*holdout) if holdout else advice.TOO_SHORT, *notes),
        adopted.peak if adopted else None,
    )
    figures = {
        "recorded": {"input_usd": _usd(recorder.recorded_usd)},
        "baseline": _figures(baseline),
        "lossless": _figures(cost) | {"keep_alives": cost.keep_alives, "caching": lossless},
        "reduced": {
            "input_usd": _usd(cheapest.usd if cheapest else cost.usd),
            "by": cheapest and cheapest.option.name,
            "context_kept": round(cheapest.context_kept, 3) if cheapest else 1,
            "summary_tokens": reduction.SUMMARY_TOKENS,
        },
        "holdout": holdout and holdout._asdict(),
    }
    return Plan(recommendation, figures)


def _lossless(log: Replays, warmable: bool) -> tuple[Caching, Holdout | None]:
    """The policy is chosen on the whole log. The same choice, made on half of it, is tested on the other half."""
    caching = choose_caching(log, warmable)
    baseline = log.cost(BASELINE)
    if log.cost(caching).usd > baseline.usd:
        caching = BASELINE
    names = list(baseline.by_conversation)
    if len(names) < LEAST_CONVERSATIONS:
        return caching, None
    seen = set(names[::2])
    tried = choose_caching(Replays([step for step in log.steps if step.conversation in seen]), warmable)
    unseen = [step for step in log.steps if step.conversation not in seen]
    return caching, _holdout(names[1::2], replay(unseen, tried), replay(unseen, BASELINE))


def choose_caching(log: Replays, warmable: bool) -> Caching:
    steps, placements = log.steps, best_placements(log)
    candidates = placements[:1]
    if warmable:
        candidates += [each for caching in placements if (each := _with_keep_alive(steps, caching))["keep_alive"]]
    if warmable and any(step.readable > step.time for step in steps):
        shared = next((each for each in placements if each["breakpoints"]), caching_of([SYSTEM]))
        candidates += [each | {"prewarm": True} for each in (*candidates, shared) if each["breakpoints"]]
    return min(candidates, key=lambda caching: round(log.cost(caching).usd, 9)) if candidates[1:] else candidates[0]


def _holdout(names: list[str], cost: Cost, baseline: Cost) -> Holdout:
    before, after = ([side.by_conversation[name] for name in names] for side in (baseline, cost))
    total = sum(before) or 1.0
    ratio = sum(after) / total if any(before) else 1.0
    reach = 1.96 * stdev(a - ratio * b for a, b in zip(after, before, strict=True)) * sqrt(len(names)) / total
    return Holdout(len(names), *(round(1 - ratio + side, 4) for side in (0, -reach, reach)))


def _yardsticks(log: Replays, recorder: StepRecorder, caching: Caching) -> list[Candidate]:
    cost, baseline = log.cost(caching), log.cost(BASELINE)
    placed = caching if caching["breakpoints"] else BASELINE
    interval = INTERVALS[placed["breakpoints"][-1]["ttl"]]
    unruled: Caching = placed | {"keep_alive": {"interval_seconds": interval, "max_usd": "0", "rules": []}}
    hindsight = min(cost.usd, replay(log.steps, unruled, in_hindsight(placed)).usd)
    return [
        Candidate("as recorded", _usd(recorder.recorded_usd), "recorded"),
        Candidate(advice.AUTOMATIC_5M, _usd(baseline.usd), "baseline"),
        Candidate(advice.AUTOMATIC_1H, _usd(log.cost(ALL_1H).usd), "lossless"),
        Candidate(advice.THE_PLAN, _usd(cost.usd), "lossless", chosen=True),
        Candidate("hindsight: every pause known ahead", _usd(hindsight), "bound"),
    ]


def _reductions(
    recorder: StepRecorder, options: list[reduction.Option], caching: Caching, usd: float
) -> Iterator[Priced]:
    """A reduced log has sizes and no prompts. What the real prompts add to the cost is carried over unchanged."""
    steps, beyond_sizes = recorder.steps, 0.0
    by_sizes = [caching_of([SYSTEM, LAST], long_lived) for long_lived in (0, 1)]
    if recorder.has_prompts and options:
        by_sizes = [caching | {"breakpoints": by_sizes[0]["breakpoints"], "prewarm": False}]
        beyond_sizes = usd - replay(reduction.reduce(steps, lambda step, history: [step]).steps, by_sizes[0]).usd
    for option in options:
        reduced = reduction.reduce(steps, option.reducer)
        tried = by_sizes if recorder.has_prompts else [_with_keep_alive(reduced.steps, each) for each in by_sizes]
        cost, best = min(((replay(reduced.steps, each).usd, each) for each in tried), key=lambda pair: pair[0])
        # Every option leaves the same pauses, so the lifetimes that suit the first are kept for the rest.
        by_sizes = [best]
        total = max(0.0, cost + reduced.summary_usd + beyond_sizes)
        yield Priced(option, total, reduced.context_kept, reduced.peak, caching if recorder.has_prompts else best)
        # Otherwise this copy of the log would stay in memory while the next is made.
        del reduced


def _with_keep_alive(steps: Sequence[Step], caching: Caching) -> Caching:
    return caching | {"keep_alive": fit_keep_alive(steps, caching)}


def _adopted(priced: list[Priced], lossless_usd: float, asked: bool, model: Model, peak: int) -> Priced | None:
    """On request the cheapest. Where only the window demands one, that which keeps the most."""
    room = CROWDED * (model.window or float("inf"))
    fitting = [each for each in priced if each.peak < room and (each.option.editing or each.option.compaction)]
    if asked and (cheaper := [each for each in fitting if each.usd < lossless_usd]):
        return min(cheaper, key=lambda each: each.usd)
    return max(fitting, key=lambda each: each.context_kept, default=None) if peak >= room else None


def _explicit(caching: Caching) -> Caching:
    points = [point | {"at": "last_block"} if point["at"] == "automatic" else point for point in caching["breakpoints"]]
    return caching | {"breakpoints": points}


def _notes(recorder: StepRecorder) -> list[str]:
    notes = {
        f"Left out for want of a price: {counted(recorder.unpriced, 'request')}.": recorder.unpriced,
        f"No time is recorded for {counted(recorder.untimed, 'request')}; each is taken to follow "
        f"the last by {UNTIMED_SECONDS:.0f} seconds.": recorder.untimed,
        "The log has no prompts, so only lifetimes and keep-alives are searched, and conversations share nothing.": (
            recorder.steps and not recorder.has_prompts
        ),
    }
    return [note for note, applies in notes.items() if applies]


def _figures(cost: Cost) -> JsonObject:
    return {"input_usd": _usd(cost.usd), "peak_input_tokens_per_minute": cost.peak_per_minute}


def _usd(amount: float) -> Decimal:
    return Decimal(f"{amount:.6f}")
