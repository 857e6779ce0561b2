"""Puts a plan together: each route's choices, the candidates beside them, and figures for the whole log."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from operator import attrgetter, itemgetter

from ctxpolicy.analysis.audit.result import Audit
from ctxpolicy.analysis.audit.summary import simulated_notices
from ctxpolicy.analysis.goals import Goals
from ctxpolicy.analysis.plan import advice, client_advice, route_advice
from ctxpolicy.analysis.plan.advice import as_usd
from ctxpolicy.analysis.plan.client import CLAUDE_CODE, Settings, price_settings
from ctxpolicy.analysis.plan.converse import for_converse
from ctxpolicy.analysis.plan.hindsight import hindsight_usd
from ctxpolicy.analysis.plan.reducing import Reducing
from ctxpolicy.analysis.plan.reduction import SUMMARY_TOKENS
from ctxpolicy.analysis.plan.result import (
    Action,
    Baseline,
    Candidate,
    Lossless,
    Monthly,
    PlannedRoute,
    Recommendation,
    Recorded,
    Reduced,
    Repaired,
    Repriced,
)
from ctxpolicy.analysis.plan.route import RoutePlan, Setting
from ctxpolicy.analysis.plan.routing import route_finder, split
from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.display import counted, money
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.policy.routes import REPAIRS, RoutePolicy, Strategy
from ctxpolicy.policy.shape import Caching
from ctxpolicy.tuning.choice import ALL_1H, BASELINE
from ctxpolicy.tuning.recorder import UNTIMED_SECONDS, StepRecorder
from ctxpolicy.tuning.replay import peak_per_minute
from ctxpolicy.tuning.steps import Step

# Traffic follows the week, so less than that does not show a month.
_DAY_SECONDS, _LEAST_DAYS, _DAYS_A_MONTH = 86_400, 7, 30
_ROUTES_WITH_NOTES = 5
_NO_PROMPTS = "The log has no {}, so only lifetimes and keep-alives are searched, and conversations share nothing."
_LABELLED = "Routes are named after the log's labels. A guard applies one only to requests that give that route name."
_NOTHING_PRICED = "No request that a policy would govern could be priced, so there is no plan."


def recommend(recorder: StepRecorder, audit: Audit, facts: Facts, goals: Goals) -> Recommendation:
    steps = recorder.finish()
    paid = audit.input_usd
    recorded = as_usd(sum(recorder.paid.values())) if goals.reprice else paid
    sample = goals.governed_model(audit).sample if steps else None
    if sample is None or all(step.is_alone for step in steps):
        planned = _no_plan(steps, recorder, goals, recorded)
    else:
        planner = _Planner(list(route_plans(steps, recorder, facts, goals)), recorder, sample, facts, goals, recorded)
        planned = planner.recommendation(audit, recorded / paid if paid else Decimal())
    planned = for_converse(planned, audit)
    if goals.reprice:
        planned = _repriced(planned, facts.model(goals.reprice).id, paid, audit.simulated > 0)
    # The plan has its own notes on a log that lacks only prompts or times.
    needs_setting = recorder.has_prompt_setting and any(step.is_alone or step.is_guessed for step in steps)
    told = Unseen.TIME if needs_setting else Unseen.PROMPT | Unseen.TIME
    unseen = (spot.line for spot in audit.blind_spots if spot.unseen & ~told)
    notes = (*simulated_notices(audit.simulated, audit.spend.requests), *planned.notes, *unseen)
    return replace(planned, simulated=audit.simulated, notes=notes)


def _no_plan(steps: Sequence[Step], recorder: StepRecorder, goals: Goals, recorded: Decimal) -> Recommendation:
    """Only requests that go on being sent as they were recorded have a known cost."""
    why = advice.cannot_plan_note(len(steps), recorder.has_prompt_setting) if steps else _NOTHING_PRICED
    notes = (why, *_reading_notes(recorder))
    stated = goals.stated_routes
    written = recorded if all(route.strategy._replace(risk_usd=0) == Strategy() for route in stated) else None
    if any(step.marked_by_guard or step.reshaped for step in steps):
        written, notes = None, (*notes, advice.AS_SENT_UNKNOWN)
    return Recommendation(
        recorded=Recorded(recorded),
        baseline=Baseline(None),
        lossless=Lossless(written),
        reduced=Reduced(written),
        routes=tuple(map(_without_traffic, stated)),
        planned_usd=written,
        notes=notes,
    )


def _repriced(planned: Recommendation, model: str, paid: Decimal, is_simulated: bool) -> Recommendation:
    candidates = tuple(
        each._replace(name=f"the recording, on {model}") if each.kind == "recorded" else each
        for each in planned.candidates
    )
    notes = (advice.repriced_note(model, paid, is_simulated), *planned.notes)
    return replace(planned, repriced=Repriced(model, paid), candidates=candidates, notes=notes)


def _without_traffic(route: RoutePolicy) -> PlannedRoute:
    return PlannedRoute(route, 0, Decimal(), Decimal(), Decimal(), is_stated=True)


def route_plans(steps: Sequence[Step], recorder: StepRecorder, facts: Facts, goals: Goals) -> Iterator[RoutePlan]:
    setting = Setting(facts, recorder.paid, goals.repairs, recorder.warming_usd > 0, recorder.client == CLAUDE_CODE)
    base_routes, traffics = goals.base_routes, split(steps, goals.stated_routes)
    base_route_of = route_finder(base_routes)
    # A guard's keep-alives go with the route of their conversation's last request, or else with their model's.
    owners: dict[tuple[str, str | None], int] = {}
    for number, traffic in enumerate(traffics):
        for step in (step for step in traffic.steps if step.marked_by_guard):
            owners[step.model, step.conversation] = owners[step.model, None] = number
    warming: list[dict[str, float]] = [{} for _ in traffics]
    for model, costs in recorder.warming.items():
        for name, usd in costs.items() if (model, None) in owners else ():
            warming[owners.get((model, name), owners[model, None])][name] = usd
    for traffic, its_warming in zip(traffics, warming, strict=True):
        base = base_route_of(traffic.steps[-1])
        yield RoutePlan(traffic, setting, its_warming, None if base is None else base_routes[base].strategy)


class _Planner:
    """Its costs are those of the routes' prompts alone, until `_whole` adds the rest of the bill as it was paid."""

    def __init__(
        self,
        plans: list[RoutePlan],
        recorder: StepRecorder,
        sample: Exchange,
        facts: Facts,
        goals: Goals,
        recorded: Decimal,
    ) -> None:
        self._plans, self._recorder, self._goals, self._recorded = plans, recorder, goals, recorded
        self._by_cost = sorted(plans, key=attrgetter("paid"), reverse=True)
        self._model = facts.model(goals.reprice or sample.model or "", sample.provider)
        self._paid = sum(plan.paid for plan in plans)
        self._lossless = sum(plan.lossless.usd for plan in plans)
        self._usd = sum(plan.written.usd for plan in plans)
        self._is_cost_known = all(plan.is_cost_known for plan in plans)
        self._has_unknown_repeats = any(plan.log.has_unknown_repeats for plan in plans)
        self._reducing = Reducing(plans, recorder.tools[self._model.id], self._model, sample, facts, goals)

    def recommendation(self, audit: Audit, scale: Decimal) -> Recommendation:
        plans, adopted = self._plans, self._reducing.adopted
        repairs = list(advice.repairs(audit, scale, self._recorded, self._saved_by_change()))
        client = self._recorder.client
        settings = next((price_settings(plan.log, client) for plan in plans if plan.sender == "client"), Settings())
        planned = self._if_known(self._usd)
        return Recommendation(
            recorded=Recorded(self._recorded, peak_per_minute(plan.log.recorded for plan in plans)),
            baseline=Baseline(
                self._yardstick(BASELINE), peak_per_minute(plan.assumed.cost(BASELINE) for plan in plans)
            ),
            lossless=Lossless(
                input_usd=self._if_known(self._lossless),
                peak_input_tokens_per_minute=peak_per_minute(plan.lossless.cost for plan in plans),
                keep_alives=sum(plan.lossless.cost.keep_alives for plan in plans),
                changes_markers=any(plan.lossless.departs for plan in plans),
            ),
            reduced=self._reduced(settings),
            routes=self._routes(),
            repairs=tuple(self._repairs()),
            planned_usd=planned,
            monthly=None if planned is None else self._monthly(planned),
            holdout=next(filter(None, (plan.choice.holdout for plan in self._by_cost)), None),
            lifetimes={
                each.setting: {"recorded": as_usd(each.paid)} | {ttl: as_usd(usd) for ttl, usd in each.usd.items()}
                for each in settings.lifetimes
            },
            settings=client_advice.settings_result(settings, self._recorded) if client == CLAUDE_CODE else None,
            editing=adopted.option.editing if adopted else None,
            compaction=adopted.option.compaction if adopted else None,
            model=self._model.id if self._goals.reprice else None,
            candidates=tuple(self._candidates()),
            actions=self._actions(repairs, settings),
            notes=(*self._notes(repairs, settings), *advice.unknown_cause_notes(audit, scale)),
            reduced_peak=adopted.peak if adopted else None,
        )

    def _reduced(self, settings: Settings) -> Reduced:
        ways: list[tuple[float, str | None, float]] = [(self._usd, None, 1)]
        ways += ((self._usd - each.saving, each.name, each.context_kept) for each in settings.windows)
        if cheapest := self._reducing.cheapest:
            ways.append((cheapest.usd, cheapest.option.name, cheapest.context_kept))
        usd, name, kept = min(ways, key=itemgetter(0))
        return Reduced(self._if_known(usd), name, round(kept, 3), SUMMARY_TOKENS)

    def _whole(self, usd: float) -> Decimal:
        return max(Decimal(), self._recorded + as_usd(usd - self._paid))

    def _if_known(self, usd: float) -> Decimal | None:
        return self._whole(usd) if self._is_cost_known else None

    def _yardstick(self, caching: Caching) -> Decimal:
        return self._whole(sum(plan.assumed_usd(caching) for plan in self._plans))

    def _routes(self) -> tuple[PlannedRoute, ...]:
        """The stated ones first, as they were when the requests were given their routes."""
        planned = [self._planned(plan, plan.route) for plan in self._plans if plan.route]
        stated = [
            next((each for each in planned if each.is_stated and each.policy == route), _without_traffic(route))
            for route in self._goals.stated_routes
        ]
        return (*stated, *(each for each in planned if not each.is_stated))

    def _planned(self, plan: RoutePlan, route: RoutePolicy) -> PlannedRoute:
        by_lifetime = not (plan.has_prompts or all(step.is_alone for step in plan.log.steps))
        return PlannedRoute(
            policy=route._replace(strategy=plan.strategy(self._reducing.caching_for(plan))),
            requests=len(plan.log.steps),
            recorded_usd=as_usd(plan.paid),
            lossless_usd=as_usd(plan.lossless.usd) if plan.is_cost_known else None,
            planned_usd=as_usd(plan.written.usd) if plan.is_cost_known else None,
            keep_alives=plan.written.cost.keep_alives,
            is_stated=plan.stated is not None,
            holdout=plan.choice.holdout,
            usd_at_5m=as_usd(plan.assumed_usd(BASELINE)) if by_lifetime else None,
            usd_at_1h=as_usd(plan.assumed_usd(ALL_1H)) if by_lifetime else None,
        )

    def _repairs(self) -> Iterator[Repaired]:
        for name in REPAIRS:
            if any(name in plan.repaired for plan in self._plans):
                usd = sum(plan.repaired.get(name, plan.lossless).usd for plan in self._plans)
                yield Repaired(name, self._whole(usd), any(name in plan.written.changes for plan in self._plans))

    def _saved_by_change(self) -> dict[str, float]:
        saved: defaultdict[str, float] = defaultdict(float)
        for plan in self._plans:
            for name, way in (*plan.repaired.items(), *((name, plan.lossless) for name in plan.lossless.changes)):
                saved[name] += plan.paid - way.usd
        return saved

    def _monthly(self, planned: Decimal) -> Monthly | None:
        first = min(plan.log.steps[0].time for plan in self._plans)
        days = (max(plan.log.steps[-1].time for plan in self._plans) - first) / _DAY_SECONDS
        if days < _LEAST_DAYS or self._recorder.untimed:
            return None
        return Monthly(*(as_usd(float(usd) * _DAYS_A_MONTH / days) for usd in (self._recorded, planned)))

    def _candidates(self) -> Iterator[Candidate]:
        plans, is_unreduced = self._plans, self._reducing.adopted is None
        is_repaired = any(plan.written is not plan.lossless for plan in plans)
        differs, is_lossless = any(plan.lossless.differs for plan in plans), is_unreduced and not is_repaired
        assumed = " (assumed)" if self._has_unknown_repeats else ""
        yield Candidate("as recorded", self._recorded, "recorded", is_lossless and not differs and self._is_cost_known)
        yield Candidate(f"automatic caching, 5 minutes{assumed}", self._yardstick(BASELINE), "baseline")
        yield Candidate(f"automatic caching, 1 hour{assumed}", self._yardstick(ALL_1H), "lossless")
        if differs:
            name = "the caching that you stated" if all(plan.stated for plan in plans) else "the plan"
            yield Candidate(name, self._whole(self._lossless), "lossless", is_lossless)
        if not self._has_unknown_repeats:
            yield Candidate("hindsight: every pause known ahead", self._whole(self._bound()), "bound")
        for repair in self._repairs():
            is_the_plan = is_repaired and repair.input_usd == self._whole(self._usd)
            if not is_the_plan:
                yield Candidate(f"with --repair {repair.name}", repair.input_usd, "repaired")
        if is_repaired:
            yield Candidate("the plan, with its repairs", self._whole(self._usd), "repaired", is_unreduced)
        for each in self._reducing.shown:
            is_adopted = each is self._reducing.adopted
            yield Candidate(each.option.name, self._whole(each.usd), "reduced", is_adopted, round(each.context_kept, 3))

    def _bound(self) -> float:
        """It pays for its own keep-alives. The recording may hold hits that no replay can see."""
        steps = sorted((step for plan in self._plans for step in plan.lossless.log.steps), key=attrgetter("time"))
        carried = self._recorder.warming_usd - sum(plan.log.warming_usd for plan in self._plans)
        return min(hindsight_usd(steps) - carried, self._paid)

    def _actions(self, repairs: list[Action], settings: Settings) -> tuple[Action, ...]:
        """A crowded window first. Savings overlap, so they do not add up."""
        client = self._recorder.client
        changes = list(client_advice.lossless_changes(settings, self._recorded, client))
        found = [*repairs, *changes, *client_advice.lossy_changes(settings, client), *self._reducing.actions()]
        for plan in self._plans:
            if plan.sender == "client" and client == CLAUDE_CODE:
                # Markers and keep-alives are not its user's to choose.
                continue
            its_own = route_advice.actions(plan, repairs, changes if plan.sender == "client" else ())
            found += (advice.on_route(action, self._name_of(plan)) for action in its_own)
        return (*self._reducing.warnings(), *client_advice.together(settings), *advice.ranked(found))

    def _name_of(self, plan: RoutePlan) -> str | None:
        """A route that has the log to itself needs no naming."""
        return plan.route.name if plan.route and len(self._plans) > 1 else None

    def _route_notes(self, repairs: list[Action]) -> Iterator[str]:
        """What holds for several routes is said once."""
        names: defaultdict[str, list[str]] = defaultdict(list)
        for number, plan in enumerate(self._by_cost):
            if number < _ROUTES_WITH_NOTES or not (plan.route and plan.is_cost_known):
                for note in route_advice.notes(plan, repairs, self._recorder.has_prompt_setting):
                    names[note] += filter(None, [self._name_of(plan)])
        return (f"{', '.join(routes)}: {note}" if routes else note for note, routes in names.items())

    def _notes(self, repairs: list[Action], settings: Settings) -> Iterator[str]:
        yield from self._route_notes(repairs)
        yield from client_advice.notes(settings)
        if (carried := self._whole(0)) >= self._recorded / 1000 > 0:
            yield f"Every figure includes {money(carried)} as recorded, for calls that a replay does not model."
        if self._recorder.warming_usd and not (self._goals.base or any(plan.was_guarded for plan in self._plans)):
            yield "The log holds keep-alives or pre-warms. If a guard sent them, pass its policy with --policy."
        yield from _reading_notes(self._recorder)
        if not self._recorder.models_with_prompts and any(plan.sender != "client" for plan in self._plans):
            yield _NO_PROMPTS.format("whole prompts" if self._recorder.has_partial_prompts else "prompts")
        if any(map(_needs_naming, self._plans)):
            yield _LABELLED
        if self._reducing.shown:
            yield advice.REDUCTION_NOTE


def _needs_naming(plan: RoutePlan) -> bool:
    found = plan.log.steps[0].route
    return bool(found and found.is_labelled and plan.route and plan.route.match.name)


def _reading_notes(recorder: StepRecorder) -> Iterator[str]:
    if recorder.unpriced:
        yield f"Left out for want of a price: {counted(recorder.unpriced, 'request')}."
    if recorder.without_usage:
        yield f"Left out for want of usage: {counted(recorder.without_usage, 'request')}."
    if recorder.without_cache_counts:
        yield f"Left out for want of cache counts: {counted(recorder.without_cache_counts, 'request')}."
    if recorder.untimed:
        yield (
            f"No time is recorded for {counted(recorder.untimed, 'request')}; each is taken to follow "
            f"the last by {UNTIMED_SECONDS:.0f} seconds."
        )
    if recorder.has_unnamed_results:
        yield "The log does not name the tool behind every result. With --keep-tool, no saving is claimed for those."
