"""A plan on one screen."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from ctxpolicy.analysis.audit import headline
from ctxpolicy.analysis.plan.result import Action, ClientSettings, PlannedRoute, Recommendation
from ctxpolicy.analysis.planning import Plan
from ctxpolicy.core.display import money, plain, table, wrapped

_ACTIONS_SHOWN, _CLIENT_ACTIONS_SHOWN, _ROUTES_SHOWN = 4, 6, 8


def lines(plan: Plan) -> Iterator[str]:
    label = headline.label(plan.audit.totals_json())
    if plan.settings and not plan.routes:
        yield from _client_lines(plan, plan.settings, label)
    elif plan.candidates:
        recorded = plan.recorded.input_usd
        rows = [
            (
                f"{'*' if each.chosen else ' '} {each.name}",
                money(each.input_usd),
                f"{each.input_usd / (recorded or 1):.2f}",
                f"{each.context_kept:.0%}",
            )
            for each in plan.candidates
        ]
        yield from (*wrapped(label + _headline(plan)), "")
        yield from table(
            ("  policy", "input", "ratio" if plan.repriced or plan.simulated else "of paid", "context"), rows
        )
        if len(plan.routes) > 1:
            yield from ("", *_route_lines(plan.routes))
        for action in plan.actions[:_ACTIONS_SHOWN]:
            yield from _action_lines(action)
        yield ""
        yield from _window_lines(plan.settings)
        if plan.lossless.changes_markers:
            before, after = plan.recorded.peak_input_tokens_per_minute, plan.lossless.peak_input_tokens_per_minute
            yield f"Peak input a minute, as rate limits count it: {after:,}; as recorded {before:,}."
    elif plan.recorded.input_usd:
        yield from (*wrapped(label + _cost_as_recorded(plan)), "")
    for note in plan.notes:
        yield from wrapped(note)


def _client_lines(plan: Plan, settings: ClientSettings, label: str) -> Iterator[str]:
    """No policy governs Claude Code, so its user is shown settings and not candidates."""
    verdict = "" if plan.actions else "No change of settings would pay."
    if settings.lines:
        share = settings.saving_usd / plan.recorded.input_usd
        verdict = f"With the settings below it would have cost {money(settings.input_usd)}, or {share:.0%} less."
    yield from wrapped(f"{label}{_cost_as_recorded(plan)} {verdict}")
    for action in plan.actions[:_CLIENT_ACTIONS_SHOWN]:
        yield from _action_lines(action)
    yield ""
    yield from _window_lines(settings)


def _window_lines(settings: ClientSettings | None) -> Iterator[str]:
    if not settings or not settings.windows:
        return
    rows = [
        (
            f"{'*' if each.advised else ' '} {each.window}",
            each.compacts_at,
            each.compactions,
            money(each.input_usd),
            money(each.saving_usd),
            f"{each.context_kept:.0%}",
        )
        for each in settings.windows
    ]
    yield from (*table(("  autoCompactWindow", "compacts at", "compactions", "cost", "saving", "context"), rows), "")


def _headline(plan: Recommendation) -> str:
    planned = plan.planned_usd
    if planned is None or planned == plan.recorded.input_usd:
        # Only a log that bounds what any policy could save can show that there is nothing to change.
        is_bounded = any(each.kind == "bound" for each in plan.candidates)
        is_settled = is_bounded and not plan.actions and planned is not None
        verdict = "Nothing to change." if is_settled else "The policy leaves the markers as they are."
        if any(route.policy.strategy.caching["mode"] == "managed" for route in plan.routes):
            verdict = "The policy goes on placing the same markers."
        return f"{_cost_as_recorded(plan)} {verdict}"
    warming = ", keep-alives included" if any(route.keep_alives for route in plan.routes) else ""
    cost, recorded = money(planned), money(plan.recorded.input_usd)
    month = plan.monthly
    monthly = f" At this rate, {money(month.planned_usd)} a month against {money(month.recorded_usd)}." if month else ""
    if plan.repriced:
        return f"{_cost_as_recorded(plan)} Under the plan it would cost {cost} there{warming}.{monthly}"
    before = f"{recorded} as recorded" if plan.simulated else f"the {recorded} that you paid"
    return f"Input would cost {cost} under the plan{warming}, against {before}.{monthly}"


def _cost_as_recorded(plan: Recommendation) -> str:
    recorded = money(plan.recorded.input_usd)
    if repriced := plan.repriced:
        paid = money(repriced.paid_usd)
        before = f"Input cost {paid} as recorded" if plan.simulated else f"You paid {paid} for input"
        return f"{before}. On {repriced.model} the same requests would cost {recorded}."
    return f"Input cost {recorded} as recorded."


def _route_lines(routes: Sequence[PlannedRoute]) -> Iterator[str]:
    lifetimes = ("5 minutes", "1 hour") if any(each.usd_at_5m is not None for each in routes) else ()
    rows = [
        (
            f"  {plain(each.policy.name)}",
            plain(each.policy.model),
            f"{each.requests:,}",
            money(each.recorded_usd),
            *map(_if_known, (each.usd_at_5m, each.usd_at_1h) if lifetimes else ()),
            _if_known(each.planned_usd),
        )
        for each in sorted(routes, key=lambda each: -each.recorded_usd)[:_ROUTES_SHOWN]
    ]
    yield from table(("  route", "model", "requests", "recorded", *lifetimes, "planned"), rows)
    if (hidden := len(routes) - _ROUTES_SHOWN) > 0:
        yield f"  ... and {hidden:,} more; --format json lists them"


def _if_known(usd: Decimal | None) -> str:
    return "unknown" if usd is None else money(usd)


def _action_lines(action: Action) -> Iterator[str]:
    saving = money(action.usd) if action.usd else ""
    yield from ("", f"{saving:>9}  {plain(action.title)}{' (hypothetical)' if action.hypothetical else ''}")
    yield from wrapped(action.detail, 11)
    yield from (f"{'':11}{line}" for line in action.code.splitlines())
