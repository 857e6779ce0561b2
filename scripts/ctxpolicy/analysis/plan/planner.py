"""Puts a plan together: the policy's choices, the candidates beside it, and figures for the whole log."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from ctxpolicy.analysis.audit.result import Audit
from ctxpolicy.analysis.goals import Goals
from ctxpolicy.analysis.plan import advice, lossy, reduction
from ctxpolicy.analysis.plan.advice import as_usd
from ctxpolicy.analysis.plan.client import Settings, price_settings
from ctxpolicy.analysis.plan.hindsight import hindsight_usd
from ctxpolicy.analysis.plan.result import (
    Action,
    Baseline,
    Candidate,
    Lossless,
    Recommendation,
    Recorded,
    Reduced,
    Repriced,
)
from ctxpolicy.core.display import counted, money
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.policy.routes import AS_SENT
from ctxpolicy.policy.shape import Caching
from ctxpolicy.tuning.choice import ALL_1H, BASELINE, Keep, as_it_ran, cheapest_of_all, choose, in_place_of_guard
from ctxpolicy.tuning.recorder import UNTIMED_SECONDS, StepRecorder
from ctxpolicy.tuning.replay import Replays
from ctxpolicy.tuning.steps import Step, without_guesses

_INPUT_CLASSES = ("uncached", "read", "write_5m", "write_1h")
_NO_PROMPTS = "The log has no prompts, so only lifetimes and keep-alives are searched, and conversations share nothing."
_NOTHING_PRICED = "No request that a policy would govern could be priced, so there is no plan."


def recommend(recorder: StepRecorder, audit: Audit, facts: Facts, goals: Goals) -> Recommendation:
    steps = recorder.finish()
    paid = sum((audit.usd_by_class[name] for name in _INPUT_CLASSES), Decimal())
    recorded = as_usd(sum(recorder.paid.values())) if goals.reprice else paid
    sample = goals.governed_model(audit).sample if steps else None
    studied = _studied(steps, sample, facts, goals) if sample else []
    if sample is None or all(step.is_alone for step in studied):
        planned = _no_plan(studied, recorder, goals, recorded)
    else:
        planner = _Planner(studied, recorder, sample, facts, goals, recorded)
        clients = [step for step in steps if step.sender == "client"]
        settings = price_settings(planner.log if sample.client else Replays(clients))
        repairs = list(advice.repairs(audit, recorded / paid if paid else Decimal(), recorded))
        planned = planner.recommendation(repairs, settings, governs_all=len(studied) == len(steps))
    return _repriced(planned, facts.model(goals.reprice).id, paid) if goals.reprice else planned


def _no_plan(steps: Sequence[Step], recorder: StepRecorder, goals: Goals, recorded: Decimal) -> Recommendation:
    """Only requests that go on being sent as they were recorded have a known cost."""
    notes = (advice.cannot_plan_note(len(steps)) if steps else _NOTHING_PRICED, *_reading_notes(recorder))
    written = recorded if goals.caching in (None, AS_SENT) else None
    if any(step.marked_by_guard for step in steps):
        written, notes = None, (*notes, advice.AS_SENT_UNKNOWN)
    return Recommendation(
        recorded=Recorded(recorded),
        baseline=Baseline(None),
        lossless=Lossless(written),
        reduced=Reduced(written),
        caching=AS_SENT,
        notes=notes,
    )


def _repriced(planned: Recommendation, model: str, paid: Decimal) -> Recommendation:
    candidates = tuple(
        each._replace(name=f"the recording, on {model}") if each.kind == "recorded" else each
        for each in planned.candidates
    )
    notes = (advice.repriced_note(model, paid), *planned.notes)
    return replace(planned, repriced=Repriced(model, paid), candidates=candidates, notes=notes)


def _studied(steps: Sequence[Step], sample: Exchange, facts: Facts, goals: Goals) -> list[Step]:
    """The requests that the policy governs. Where it can govern none, those that the advice is about."""
    if sample.client:
        return [step for step in steps if step.sender == "client"]
    model = facts.model(goals.reprice or sample.model or "", sample.provider).id
    own = [step for step in steps if step.model == model and step.sender != "client"]
    return [step for step in own if step.sender == "application"] or own


class _Planner:
    """Its costs are those of the studied prompts alone, until `_whole` adds the rest of the bill as it was paid."""

    def __init__(
        self, steps: list[Step], recorder: StepRecorder, sample: Exchange, facts: Facts, goals: Goals, recorded: Decimal
    ) -> None:
        self._recorder, self._goals, self._recorded = recorder, goals, recorded
        self._model = facts.model(goals.reprice or sample.model or "", sample.provider)
        self._platform, self._sender = facts.platform(sample.provider), steps[0].sender
        self._has_prompts = self._model.id in recorder.models_with_prompts
        self._was_guarded = any(step.marked_by_guard for step in steps)

        # The policy is chosen and priced on `log`, which has only the repeats that are known. `_assumed` has the
        # guessed ones too, and lacks the requests about which there is no guess. It gives only yardsticks and advice.
        warming = recorder.warming.get(self._model.id) if self._was_guarded else None
        log = self._assumed = Replays(steps, warming)
        if log.has_unknown_repeats:
            log = Replays(without_guesses(steps), warming)
            self._assumed = Replays([step for step in steps if not step.is_alone], warming)
        self.log = log

        self._choice = choose(log, recorder.paid, self._sender == "application", self._has_prompts)
        self._stated = goals.caching if self._sender == "application" else None
        self._caching, self._departs = self._written()
        self._usd = log.expected_usd(self._caching) if self._departs else log.recorded.usd
        # A guard's log does not show the markers that the application itself sends.
        self._is_cost_known = not (self._was_guarded and self._caching["mode"] == "as_sent")

        self._peak = max(step.total for step in log.steps)
        self._reductions = self._price_reductions()
        self._cheaper = [each for each in self._reductions if each.usd < self._usd]
        self._cheapest_reduction = min(self._cheaper, key=lambda each: each.usd, default=None)
        self._is_crowded = self._peak >= lossy.room_in(self._model)
        # The gentlest reduction that makes room in a crowded window, and the one that enters the policy.
        self._relief = lossy.gentlest_that_fits(self._reductions, self._model) if self._is_crowded else None
        self._adopted = None
        if goals.reduce and self._sender == "application":
            self._adopted = lossy.cheapest_that_fits(self._reductions, self._model, self._usd) or self._relief

    def recommendation(self, repairs: list[Action], settings: Settings, governs_all: bool) -> Recommendation:
        adopted, reduced = self._adopted, self._cheapest_reduction
        cost = self.log.cost(self._caching) if self._departs else self.log.recorded
        return Recommendation(
            recorded=Recorded(self._recorded, self.log.recorded.peak_per_minute),
            baseline=Baseline(self._yardstick(BASELINE), self._assumed.cost(BASELINE).peak_per_minute),
            lossless=Lossless(
                input_usd=self._whole(self._usd) if self._is_cost_known else None,
                peak_input_tokens_per_minute=cost.peak_per_minute,
                keep_alives=cost.keep_alives,
                caching=self._for_platform(self._caching),
                changes_markers=self._departs,
            ),
            reduced=Reduced(
                input_usd=self._whole(reduced.usd if reduced else self._usd) if self._is_cost_known else None,
                by=reduced.option.name if reduced else None,
                context_kept=round(reduced.context_kept, 3) if reduced else 1,
                summary_tokens=reduction.SUMMARY_TOKENS,
            ),
            holdout=self._choice.holdout,
            lifetimes={
                each.setting: {"recorded": as_usd(each.paid)} | {ttl: as_usd(usd) for ttl, usd in each.usd.items()}
                for each in settings.lifetimes
            },
            caching=self._stated or self._for_platform((adopted and adopted.caching) or self._caching),
            editing=adopted.option.editing if adopted else None,
            compaction=adopted.option.compaction if adopted else None,
            model=self._model.id if self._goals.reprice else None,
            candidates=tuple(self._candidates()),
            actions=self._actions(repairs, settings),
            notes=tuple(self._notes(repairs, settings, governs_all)),
            reduced_peak=adopted.peak if adopted else None,
        )

    def _whole(self, usd: float) -> Decimal:
        return max(Decimal(), self._recorded + as_usd(usd - self.log.recorded.usd))

    def _assumed_usd(self, caching: Caching) -> float:
        left_out = self.log.recorded.usd - self._assumed.recorded.usd
        return self._assumed.expected_usd(caching) + left_out

    def _yardstick(self, caching: Caching) -> Decimal:
        return self._whole(self._assumed_usd(caching))

    def _written(self) -> tuple[Caching, bool]:
        """The policy's caching, and whether it sends anything other than what was recorded."""
        if self._choice.keep is None and not self._stated:
            return self._choice.cheapest, True
        base = self._goals.base and self._goals.base["caching"]
        ran = None
        if self._has_prompts and self._sender == "application":
            ran = as_it_ran(self.log, base, self._recorder.warming_usd > 0)
        if self._stated:
            # The figures are those of the policy that is written, even where a person's choice is the dearer one.
            return self._stated, self._stated not in (AS_SENT, ran)
        if self._was_guarded and not ran:
            return in_place_of_guard(self.log, self._choice.cheapest, base), True
        return ran or AS_SENT, False

    def _for_platform(self, caching: Caching) -> Caching:
        if self._platform.get("automatic_caching"):
            return caching
        markers = [
            each | {"at": "last_block"} if each["at"] == "automatic" else each for each in caching["breakpoints"]
        ]
        return caching | {"breakpoints": markers}

    def _price_reductions(self) -> list[lossy.Priced]:
        tools, retention = self._recorder.tools[self._model.id], self._goals.retention
        options = list(reduction.options(self.log.steps, tools, self._model, self._platform, retention))
        if self._departs and not self._has_prompts:
            return list(lossy.under_own_markers(self.log, options))
        return list(lossy.under_same_markers(self.log, options, self._caching, self._usd))

    def _candidates(self) -> Iterator[Candidate]:
        log, is_lossless = self.log, self._adopted is None
        is_kept = is_lossless and not self._departs and self._is_cost_known
        assumed = " (assumed)" if log.has_unknown_repeats else ""
        yield Candidate("as recorded", self._recorded, "recorded", is_kept)
        yield Candidate(f"automatic caching, 5 minutes{assumed}", self._yardstick(BASELINE), "baseline")
        yield Candidate(f"automatic caching, 1 hour{assumed}", self._yardstick(ALL_1H), "lossless")
        if self._departs:
            name = "the caching that you stated" if self._stated else "the plan"
            yield Candidate(name, self._whole(self._usd), "lossless", is_lossless)
        if not log.has_unknown_repeats:
            # The bound pays for its own keep-alives. The recording may hold hits that no replay can see.
            carried = self._recorder.warming_usd - log.warming_usd
            bound = min(hindsight_usd(log.steps) - carried, log.recorded.usd)
            yield Candidate("hindsight: every pause known ahead", self._whole(bound), "bound")
        for each in self._reductions:
            if each.usd < self._usd or each is self._adopted or each is self._relief:
                kept = round(each.context_kept, 3)
                yield Candidate(each.option.name, self._whole(each.usd), "reduced", each is self._adopted, kept)

    def _actions(self, repairs: list[Action], settings: Settings) -> tuple[Action, ...]:
        """A crowded window first. Savings overlap, so they do not add up."""
        changes = list(advice.change_settings(settings, self._recorded, self._recorder.client))
        found = [*repairs, *changes, *self._marker_actions(repairs, changes), *self._guessed_actions()]
        warning = []
        if self._is_crowded and not self._adopted:
            warning = [advice.make_room(self._peak, self._model, self._relief, self._usd, self._sender)]
        reduced = self._adopted or self._cheapest_reduction
        if reduced and not (warning and reduced is self._relief):
            found += advice.lose_context(reduced, self._usd, self._sender, reduced is self._adopted)
        return (*warning, *advice.ranked(found))

    def _marker_actions(self, repairs: list[Action], changes: list[Action]) -> list[Action]:
        log, keep, cheapest = self.log, self._choice.keep, self._for_platform(self._choice.cheapest)
        paid, expected = log.recorded.usd, log.expected_usd(self._choice.cheapest)
        if self._stated:
            return [advice.give_up_stated(cheapest, min(self._usd - expected, paid))] if keep is None else []
        if self._departs:
            return [advice.cache_as_planned(self._for_platform(self._caching), paid - self._usd)]
        if keep is Keep.NO_MARKER_PAYS and self._sender != "client":
            return advice.drop_markers(paid, log.uncached_usd, repairs)
        if keep in (Keep.FEW_REQUESTS, Keep.SMALL_SAVING, Keep.NOT_GOVERNED):
            return advice.cache_by_hand(cheapest, paid, expected, self._sender, changes)
        return []

    def _guessed_actions(self) -> list[Action]:
        if not any(step.is_guessed for step in self.log.steps):
            return []
        cheapest = cheapest_of_all(self._assumed)
        known = min(self._usd, self.log.expected_usd(self._choice.cheapest))
        if self._departs and cheapest == self._caching:
            return []
        return advice.cache_if_repeated(self._for_platform(cheapest), self._assumed_usd(cheapest), known)

    def _notes(self, repairs: list[Action], settings: Settings, governs_all: bool) -> Iterator[str]:
        if self._stated:
            yield advice.STATED_CACHING
            if not self._is_cost_known:
                yield advice.AS_SENT_UNKNOWN
        elif self._was_guarded and self._choice.keep:
            yield advice.IN_PLACE_OF_GUARD if self._departs else advice.AS_THE_GUARD_RAN
        else:
            yield from advice.choice_notes(self._choice, self._sender, repairs)
        yield from advice.unknown_repeats_notes(self.log.steps, self._departs)
        yield from map(advice.lifetime_note, settings.lifetimes)
        if (carried := self._whole(0)) >= self._recorded / 1000 > 0:
            what = "" if governs_all else "requests that the policy does not govern, and "
            yield f"Every figure includes {money(carried)} as recorded, for {what}calls that a replay does not model."
        if self._recorder.warming_usd and not (self._goals.base or self._was_guarded):
            yield "The log holds keep-alives or pre-warms. If a guard sent them, pass its policy with --policy."
        yield from _reading_notes(self._recorder)
        if not self._has_prompts:
            yield _NO_PROMPTS
        if self._cheaper or self._adopted or self._relief:
            yield advice.REDUCTION_NOTE


def _reading_notes(recorder: StepRecorder) -> Iterator[str]:
    if recorder.unpriced:
        yield f"Left out for want of a price: {counted(recorder.unpriced, 'request')}."
    if recorder.without_usage:
        yield f"Left out for want of usage: {counted(recorder.without_usage, 'request')}."
    if recorder.untimed:
        yield (
            f"No time is recorded for {counted(recorder.untimed, 'request')}; each is taken to follow "
            f"the last by {UNTIMED_SECONDS:.0f} seconds."
        )
    if recorder.has_unnamed_results:
        yield "The log does not name the tool behind every result. With --keep-tool, no saving is claimed for those."
