"""Which drills a policy gets, and running them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ctxpolicy.core.display import counted
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.drills import bounds, caching, forms, reduction, replies, retention, window
from ctxpolicy.drills.result import DrillResult, NotApplicable, Observation, Outcome, Stalled
from ctxpolicy.drills.rig import quietly
from ctxpolicy.drills.subject import Subject, document_of
from ctxpolicy.facts import Facts
from ctxpolicy.live.errors import PolicyRefused
from ctxpolicy.live.terms import PolicySource, approved_terms
from ctxpolicy.policy.document import opened
from ctxpolicy.policy.routes import Match, RoutePolicy
from ctxpolicy.policy.shape import VERBATIM
from ctxpolicy.policy.validator import validate

Run = Callable[[Subject], Observation]
_BOUNDS: dict[str, Run] = {
    "turns": bounds.turns,
    "seconds": bounds.seconds,
    "usd": bounds.usd,
    "concurrency": bounds.concurrency,
    "compactions": bounds.compactions,
    "subtasks": bounds.subtasks,
}
_RETENTION: dict[str, Run] = {
    **{field: retention.verbatim(field) for field in VERBATIM},
    "zero_data_retention": retention.zero_data_retention,
    "operator_messages": retention.operator_messages,
}
_EDITS: dict[str, tuple[str, Run]] = {
    "tool_results": ("clear_tool_results", reduction.tool_clearing),
    "thinking_turns_kept": ("clear_thinking", reduction.thinking_clearing),
    "compaction": ("compaction", reduction.compaction),
}
_OF_A_ROUTE: dict[str, Run] = {
    "markers": caching.markers,
    "keep_alive": caching.keep_alive,
    "prewarm": caching.prewarm,
    "steady_tools": forms.steady_tools,
}
_REPAIRS: dict[str, Run] = {"volatile_system": forms.volatile_system, "sliding_window": forms.sliding_window}


class Drill(NamedTuple):
    """`model` is the id of an entry in `models`."""

    name: str
    setting: str | None
    run: Run
    model: str
    route: RoutePolicy | None = None


def run_drills(policy: PolicySource, facts: Facts) -> list[DrillResult]:
    """Raises `CannotRun` for what is not a policy. The same policy and facts always give the same results."""
    document = document_of(policy)
    views = opened(document).views
    with quietly():
        return [_result(each, Subject(document, facts, views[each.model], each.route)) for each in drills_of(document)]


def drills_of(document: JsonObject) -> Iterator[Drill]:
    """Names are unique. With several models, that of a drill which each model gets ends in the model's id."""
    contents, enforce = opened(document), document["enforce"]
    first = next(iter(contents.views))
    yield Drill("start", None, _start, first)
    for number, entry in enumerate(document["models"]):
        routes = [route for route in contents.routes if route.model == entry["id"]]
        for drill in _of_model(enforce, number, entry, routes):
            yield drill._replace(name=f"{drill.name}:{drill.model}") if len(contents.views) > 1 else drill
    # The guard keeps these in one way for every model.
    for name in enforce.get("bounds", {}):
        yield Drill(f"max_{name}", f"/enforce/bounds/{name}", _BOUNDS[name], first)
    for number, route in enumerate(contents.routes):
        if route.model in contents.views:
            is_repeated = sum(other.name == route.name for other in contents.routes) > 1
            label = f"{route.name}#{number}" if is_repeated else route.name
            for name, path, run in _of_route(enforce["routes"][number]):
                yield Drill(f"{name}:{label}", f"/enforce/routes/{number}/{path}", run, route.model, route)


def _of_model(enforce: JsonObject, number: int, entry: JsonObject, routes: list[RoutePolicy]) -> Iterator[Drill]:
    model = entry["id"]
    # The route on which the guard does most by itself has the most to go wrong.
    busiest = max(routes, key=_activity, default=None)
    for_all = next((route for route in routes if route.match == Match()), None)
    edits = {
        name: f"/enforce/edits/{index}/{name}"
        for index, stated in enumerate(enforce.get("edits", ()))
        for name in _EDITS
        if stated["model"] == model and stated.get(name)
    }
    yield Drill("overflow", "/enforce/overflow" if "overflow" in enforce else None, window.overflow, model)
    yield Drill("expiry", None, caching.expiry, model, busiest)
    yield Drill("failed_compaction", None, reduction.failed_compaction, model)
    yield Drill("refusal", None, replies.refusal, model, busiest)
    diagnostics = "/enforce/diagnostics" if enforce.get("diagnostics") else None
    yield Drill("unavailable_diagnostics", diagnostics, replies.unavailable_diagnostics, model, busiest)
    yield Drill("unseen_route", None, caching.unseen_route, model, for_all)
    if "safety_margin" in enforce:
        yield Drill("safety_margin", "/enforce/safety_margin", window.safety_margin, model)
    for field, rule in enforce.get("retention", {}).items():
        if rule:
            name = f"keep_{field}" if field in VERBATIM else field
            yield Drill(name, f"/enforce/retention/{field}", _RETENTION[field], model)
    for field, path in edits.items():
        yield Drill(_EDITS[field][0], path, _EDITS[field][1], model)
    if entry["mid_conversation"]["orchestration"]:
        yield Drill("fixed_effort", f"/models/{number}/mid_conversation/orchestration", replies.fixed_effort, model)


def _activity(route: RoutePolicy) -> tuple[bool, int]:
    return bool(route.strategy.caching["keep_alive"]), len(route.strategy.caching["breakpoints"])


def _of_route(route: JsonObject) -> Iterator[tuple[str, str, Run]]:
    yield from ((name, name, run) for name, run in _OF_A_ROUTE.items() if route.get(name))
    for name in dict.fromkeys(route.get("repairs", ())):
        yield name, f"repairs/{route['repairs'].index(name)}", _REPAIRS[name]


def _start(subject: Subject) -> Observation:
    """The other drills go past this refusal, to show what the policy would do."""
    gaps = sorted({gap.name for gap in validate(subject.document, subject.facts).gaps})
    try:
        approved_terms(subject.document, subject.facts, gaps)
    except PolicyRefused as refusal:
        codes = ", ".join(dict.fromkeys(each.code for each in refusal.findings))
        return Observation(
            False, f"The guard refused the policy for {counted(len(refusal.findings), 'error')}: {codes}."
        )
    names = f": {', '.join(gaps)}" if gaps else ""
    return Observation(True, f"The guard started on the policy with {counted(len(gaps), 'gap')} accepted{names}.")


def _result(drill: Drill, subject: Subject) -> DrillResult:
    outcome: Outcome = "failed"
    try:
        has_held, observed = drill.run(subject)
        outcome = "held" if has_held else "failed"
    except NotApplicable as reason:
        outcome, observed = "not_applicable", str(reason)
    except Stalled as reason:
        observed = str(reason)
    except Exception as error:
        # A fault in the engine is what a drill is there to find, and must not hide the other results.
        observed = f"The drill could not run: {type(error).__name__}."
    return DrillResult(drill.name, drill.setting, outcome, observed)
