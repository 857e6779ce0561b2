"""What one route's input would have cost under other settings, by the replay that the plan uses."""

from functools import cached_property
from typing import NamedTuple

from ctxpolicy.analysis.audit import Auditor
from ctxpolicy.analysis.goals import Goals
from ctxpolicy.analysis.plan import lossy, reduction
from ctxpolicy.analysis.plan.planner import route_plans
from ctxpolicy.analysis.plan.route import RoutePlan
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import Facts
from ctxpolicy.policy.route_json import route_json, route_of
from ctxpolicy.policy.routes import AS_SENT, REPAIRS, Match, RoutePolicy, Strategy
from ctxpolicy.policy.shape import Caching
from ctxpolicy.policy.structure import structure_findings
from ctxpolicy.readers import Log
from ctxpolicy.request.markers import MAX_MARKERS
from ctxpolicy.reshaping import STEADY_TOOLS
from ctxpolicy.review.evidence import Evidence
from ctxpolicy.review.tools.comparing import reading_again
from ctxpolicy.review.tools.tool import compact, within
from ctxpolicy.tuning.keep_alive import fixed_keep_alive
from ctxpolicy.tuning.placement import caching_of
from ctxpolicy.tuning.recorder import StepRecorder
from ctxpolicy.tuning.replay import Replays
from ctxpolicy.tuning.steps import LAST, SYSTEM, spot_of
from ctxpolicy.tuning.variants import have_same_prompts, variant_of

_MOST_KEEP_ALIVES = 100
_LEAST_COMPACTION, _MOST_TOKENS = 50_000, 10_000_000
_MARKER_FORM = 'markers are such as ["system 1h","automatic 5m"], ["none"] or ["as_sent"]'


class _Traffic(NamedTuple):
    """`routes` are by name. `notes` say what in the log limits every figure."""

    routes: dict[str, RoutePlan]
    notes: list[str]


class Pricer:
    def __init__(self, log: Log | None, evidence: Evidence, facts: Facts) -> None:
        self._log, self._evidence, self._facts = log, evidence, facts
        self._goals = Goals(base=evidence.policy)

    def answer(
        self,
        *,
        route: str | None = None,
        markers: list[str] | None = None,
        ttl: str | None = None,
        keep_alives: int = 0,
        repair: str | None = None,
        clear_at: int | None = None,
        keep: int | None = None,
        compact_at: int | None = None,
    ) -> str:
        name, plan = self._route(route)
        caching = self._caching(plan, markers, ttl, within("keep_alives", keep_alives, 0, _MOST_KEEP_ALIVES))
        log = _repaired(plan, repair) if repair else plan.log
        usd = log.recorded.usd if caching == AS_SENT else log.expected_usd(caching)
        if repair and caching["mode"] != "off":
            usd += plan.log.unexplained_usd
        shown = _settings(plan.for_platform(caching))
        if caching["keep_alive"]:
            shown["keep_alives_sent"] = log.cost(caching).keep_alives
        notes = [*self._traffic.notes, *_caveats(plan, caching)]
        if option := self._reduction(plan, clear_at, keep, compact_at):
            reduced = next(lossy.under_same_markers(log, [option], caching, usd))
            usd = reduced.usd
            shown |= {"context_kept": round(reduced.context_kept, 3), "peak_tokens": reduced.peak}
            notes.append("Sizes only: the effect on answers is not priced.")
        costs = {"paid_usd": plan.paid, "usd": usd, "saved_usd": plan.paid - usd}
        figures = {key: round(value, 4) + 0.0 for key, value in costs.items()}
        head = {"route": name, "requests": len(plan.log.steps)}
        return compact(head | figures | shown | {"notes": " ".join(["Input only, in-sample.", *notes])})

    @cached_property
    def _traffic(self) -> _Traffic:
        auditor = Auditor(self._facts)
        recorder = StepRecorder(self._facts, None, tuple(self._goals.retention["tools"]), with_variants=True)
        with reading_again(self._log) as log:
            for exchange in log:
                recorder.add(exchange, auditor.add(exchange))
        plans = route_plans(recorder.finish(), recorder, self._facts, self._goals)
        routes = {plan.route.name if plan.route else f"other-{plan.sender}": plan for plan in plans}
        limits = {
            "Some requests have no time, so their pauses are assumed.": recorder.untimed,
            "Requests without a price or cache counts are left out.": recorder.unpriced + recorder.without_cache_counts,
            "Some requests have no usage.": recorder.without_usage,
        }
        return _Traffic(routes, [note for note, count in limits.items() if count])

    def _route(self, name: str | None) -> tuple[str, RoutePlan]:
        routes = self._traffic.routes
        if not routes:
            raise CannotRun("no request of the log can be priced.")
        if name is None and len(routes) == 1:
            name = next(iter(routes))
        if name is None or name not in routes:
            raise CannotRun(f"route is one of {', '.join(sorted(routes, key=lambda each: -routes[each].paid))}.")
        if all(step.is_alone for step in routes[name].log.steps):
            raise CannotRun("the log does not show what these requests share, so the cost is unknown.")
        return name, routes[name]

    def _caching(self, plan: RoutePlan, markers: list[str] | None, ttl: str | None, keep_alives: int) -> Caching:
        """A lifetime or keep-alives without markers go with the draft's, or else with one at each end of the prompt."""
        if markers is not None:
            caching = self._stated(plan, markers)
        elif ttl or keep_alives:
            drafted = plan.written.caching
            caching = drafted if drafted["mode"] == "managed" else caching_of([SYSTEM, LAST])
            caching = caching | {"keep_alive": None, "prewarm": False}
        else:
            return AS_SENT
        if (ttl or keep_alives) and caching["mode"] != "managed":
            raise CannotRun("ttl and keep_alives need markers that the policy places.")
        if ttl:
            spots = list(map(spot_of, caching["breakpoints"]))
            caching = caching_of(spots, len(spots) if ttl == "1h" else 0)
        if keep_alives:
            caching = caching | {"keep_alive": fixed_keep_alive(plan.log.steps, caching, keep_alives)}
        return caching

    def _stated(self, plan: RoutePlan, markers: list[str]) -> Caching:
        within("The number of markers", len(markers), 1, MAX_MARKERS)
        stored = {"name": "tried", "model": plan.log.steps[0].model, "markers": markers}
        if structure_findings(self._evidence.policy | {"enforce": {"routes": [stored]}}):
            raise CannotRun(f"{_MARKER_FORM}.")
        caching = route_of(stored).strategy.caching
        if caching["mode"] != "managed":
            if len(markers) > 1:
                raise CannotRun(f"{_MARKER_FORM}.")
            return caching
        # The replay knows the last block by the automatic marker's name.
        spots = [LAST if spot_of(each) == ("last_block", 0) else spot_of(each) for each in caching["breakpoints"]]
        for text, spot in zip(markers, spots, strict=True):
            if not any(spot in step.spots for step in plan.log.steps):
                raise CannotRun(f"the replay has no place for {text!r} in this route's requests.")
        lifetimes = [each["ttl"] for each in caching["breakpoints"]]
        places = ([step.spots[spot] for spot in spots if spot in step.spots] for step in plan.log.steps)
        if lifetimes != sorted(lifetimes) or all(each != sorted(each) for each in places):
            raise CannotRun("markers go in prompt order, and 1h before 5m.")
        return caching_of(spots, lifetimes.count("1h"))

    def _reduction(
        self, plan: RoutePlan, clear_at: int | None, keep: int | None, compact_at: int | None
    ) -> reduction.Option | None:
        if clear_at is not None and compact_at is not None:
            raise CannotRun("give clear_at or compact_at, not both.")
        if keep is not None and clear_at is None:
            raise CannotRun("keep, the newest tool results to spare, goes with clear_at.")
        if compact_at is not None:
            self._need(plan, "threshold_compaction")
            return reduction.compaction_at(within("compact_at", compact_at, _LEAST_COMPACTION, _MOST_TOKENS))
        if clear_at is None:
            return None
        self._need(plan, "context_editing")
        if not any(step.results for step in plan.log.steps):
            raise CannotRun("the log shows no tool results on this route that could be cleared.")
        kept = None if keep is None else within("keep", keep, 1, _MOST_TOKENS)
        return reduction.clearing_at(within("clear_at", clear_at, 1, _MOST_TOKENS), self._goals.retention, kept)

    def _need(self, plan: RoutePlan, feature: str) -> None:
        for model, provider in sorted({(step.model, step.provider) for step in plan.log.steps}):
            if not (self._facts.model(model, provider).get(feature) and self._facts.platform(provider).get(feature)):
                raise CannotRun(f"the facts show no {feature} for {model} on {provider}.")


def _repaired(plan: RoutePlan, repair: str) -> Replays:
    log = variant_of(plan.log, (STEADY_TOOLS, *(REPAIRS if repair == "both" else (repair,))))
    steady = variant_of(plan.log, (STEADY_TOOLS,)) or plan.log
    if log is None or have_same_prompts(log.steps, steady.steps):
        raise CannotRun("this repair changes no prompt that the log shows on this route.")
    return log


def _settings(caching: Caching) -> JsonObject:
    """As the policy writes them, so that they can be copied into a change."""
    stored = route_json(RoutePolicy("", "", Match(), Strategy(caching)))
    return {"markers": ["as_sent"]} | {name: stored[name] for name in ("markers", "keep_alive") if name in stored}


def _caveats(plan: RoutePlan, caching: Caching) -> list[str]:
    caveats = {
        "No policy governs these requests.": plan.route is None,
        "Repeats that the log does not show are priced as misses.": plan.log.has_unknown_repeats,
        "A guard placed the logged markers; the application's own are unknown.": plan.was_guarded
        and caching == AS_SENT,
        "The logged prompts were already reshaped by a guard.": plan.was_reshaped,
    }
    return [text for text, applies in caveats.items() if applies]
