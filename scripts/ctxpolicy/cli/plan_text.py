"""A plan on one screen."""

from collections.abc import Iterator

from ctxpolicy.analysis.plan.result import Action, Recommendation
from ctxpolicy.core.display import money, table, wrapped

_ACTIONS_SHOWN = 4


def lines(plan: Recommendation) -> Iterator[str]:
    if plan.candidates:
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
        yield from (*wrapped(_headline(plan)), "")
        yield from table(("  policy", "input", "ratio" if plan.repriced else "of paid", "context"), rows)
        for action in plan.actions[:_ACTIONS_SHOWN]:
            yield from _action_lines(action)
        yield ""
        if plan.lossless.changes_markers:
            before, after = plan.recorded.peak_input_tokens_per_minute, plan.lossless.peak_input_tokens_per_minute
            yield f"Peak input a minute, as rate limits count it: {after:,}; as recorded {before:,}."
    elif plan.recorded.input_usd:
        yield from (*wrapped(_cost_as_recorded(plan)), "")
    for note in plan.notes:
        yield from wrapped(note)


def _headline(plan: Recommendation) -> str:
    planned = plan.lossless
    if not planned.changes_markers or planned.input_usd is None:
        # Only a log that bounds what any policy could save can show that there is nothing to change.
        is_bounded = any(each.kind == "bound" for each in plan.candidates)
        is_settled = is_bounded and not plan.actions and planned.input_usd is not None
        verdict = "Nothing to change." if is_settled else "The policy leaves the markers as they are."
        if planned.caching and planned.caching["mode"] == "managed":
            verdict = "The policy goes on placing the same markers."
        return f"{_cost_as_recorded(plan)} {verdict}"
    warming = ", keep-alives included" if planned.keep_alives else ""
    cost, recorded = money(planned.input_usd), money(plan.recorded.input_usd)
    if plan.repriced:
        return f"{_cost_as_recorded(plan)} Under the plan it would cost {cost} there{warming}."
    return f"Input would cost {cost} under the plan{warming}, against {recorded} as recorded."


def _cost_as_recorded(plan: Recommendation) -> str:
    recorded = money(plan.recorded.input_usd)
    if repriced := plan.repriced:
        paid = money(repriced.paid_usd)
        return f"You paid {paid} for input. On {repriced.model} the same requests would cost {recorded}."
    return f"Input cost {recorded} as recorded."


def _action_lines(action: Action) -> Iterator[str]:
    saving = money(action.usd) if action.usd else ""
    yield from ("", f"{saving:>9}  {action.title}{' (hypothetical)' if action.hypothetical else ''}")
    yield from wrapped(action.detail, 11)
    if action.code:
        yield f"{'':11}{action.code}"
