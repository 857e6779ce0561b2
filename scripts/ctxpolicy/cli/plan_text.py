"""A plan on one screen."""

from collections.abc import Iterator

from ctxpolicy.analysis.drafting.recommendation import Action
from ctxpolicy.analysis.plan.planner import Plan
from ctxpolicy.core.display import money, table, wrapped
from ctxpolicy.core.jsonvalue import JsonObject

_ACTIONS_SHOWN = 4


def lines(plan: Plan) -> Iterator[str]:
    advised, figures = plan.recommendation, plan.figures
    if advised.candidates:
        recorded = figures["recorded"]["input_usd"]
        rows = [
            (
                f"{'*' if each.chosen else ' '} {each.name}",
                money(each.input_usd),
                f"{each.input_usd / (recorded or 1):.2f}",
                f"{each.context_kept:.0%}",
            )
            for each in advised.candidates
        ]
        yield from (*wrapped(_headline(plan)), "")
        yield from table(("  policy", "input", "ratio" if "repriced" in figures else "of paid", "context"), rows)
        for action in advised.actions[:_ACTIONS_SHOWN]:
            yield from _action_lines(action)
        yield ""
        if figures["lossless"]["changes_markers"]:
            before, after = (figures[name]["peak_input_tokens_per_minute"] for name in ("recorded", "lossless"))
            yield f"Peak input a minute, as rate limits count it: {after:,}; as recorded {before:,}."
    elif figures["recorded"]["input_usd"]:
        yield from (*wrapped(_cost_as_recorded(figures)), "")
    for note in advised.notes:
        yield from wrapped(note)


def _headline(plan: Plan) -> str:
    figures, advised, planned = plan.figures, plan.recommendation, plan.figures["lossless"]
    if not planned["changes_markers"]:
        # Only a log that bounds what any policy could save can show that there is nothing to change.
        is_bounded = any(each.kind == "bound" for each in advised.candidates)
        is_settled = is_bounded and not advised.actions and planned["input_usd"] is not None
        verdict = "Nothing to change." if is_settled else "The policy leaves the markers as they are."
        if planned["caching"]["mode"] == "managed":
            verdict = "The policy goes on placing the same markers."
        return f"{_cost_as_recorded(figures)} {verdict}"
    warming = ", keep-alives included" if planned["keep_alives"] else ""
    cost, recorded = money(planned["input_usd"]), money(figures["recorded"]["input_usd"])
    if "repriced" in figures:
        return f"{_cost_as_recorded(figures)} Under the plan it would cost {cost} there{warming}."
    return f"Input would cost {cost} under the plan{warming}, against {recorded} as recorded."


def _cost_as_recorded(figures: JsonObject) -> str:
    recorded = money(figures["recorded"]["input_usd"])
    if repriced := figures.get("repriced"):
        paid = money(repriced["paid_usd"])
        return f"You paid {paid} for input. On {repriced['model']} the same requests would cost {recorded}."
    return f"Input cost {recorded} as recorded."


def _action_lines(action: Action) -> Iterator[str]:
    saving = money(action.usd) if action.usd else ""
    yield from ("", f"{saving:>9}  {action.title}{' (hypothetical)' if action.hypothetical else ''}")
    yield from wrapped(action.detail, 11)
    if action.code:
        yield f"{'':11}{action.code}"
