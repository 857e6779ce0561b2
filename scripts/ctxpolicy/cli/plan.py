"""`ctxpolicy plan`: the cheapest policy for this traffic."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from ctxpolicy.analysis import analyse
from ctxpolicy.cli.log_options import add_log_options, log_from, report_problems
from ctxpolicy.cli.options import add_facts_options, facts_from, print_lines
from ctxpolicy.cli.policy_options import add_policy_options, goals_from
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.display import json_text, money, table, wrapped
from ctxpolicy.errors import CannotRun
from ctxpolicy.plan.planner import Plan
from ctxpolicy.report import write_report

_ACTIONS_SHOWN = 4


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser, model_filter="--only-model")
    parser.add_argument("--model", dest="reprice", metavar="ID", help="price the traffic as if sent to this model")
    add_facts_options(parser)
    add_policy_options(parser)


def run(args: Namespace) -> int:
    facts, goals = facts_from(args), goals_from(args)._replace(model=args.reprice)
    if goals.model and facts.model(goals.model).rates() is None:
        raise CannotRun(f"--model {goals.model}: no price is known; `ctxpolicy models` lists the models")
    with progress_bar() as progress:
        log = log_from(args, progress)
        analysis = analyse(log, facts, goals)
    written = write_report(args.out, analysis.report(facts, goals)) if args.out else None
    if args.format == "json":
        print(
            json_text(analysis.plan.as_json() | log.as_json() | ({"written": written._asdict()} if written else {})),
            end="",
        )
    else:
        report_problems(log)
        print_lines(_lines(analysis.plan))
        print_lines(["", written.text if written else "Add --out DIR for the policy and the full report."])
    return 0


def _lines(plan: Plan) -> Iterator[str]:
    advised, figures = plan.recommendation, plan.figures
    if advised.candidates:
        recorded, baseline, planned = (figures[name]["input_usd"] for name in ("recorded", "baseline", "lossless"))
        warming = ", keep-alives included" * bool(figures["lossless"]["keep_alives"])
        yield f"Input would cost {money(planned)} under the plan{warming}, against {money(recorded)} as recorded."
        rows = [
            (
                f"{'*' if each.chosen else ' '} {each.name}",
                money(each.input_usd),
                f"{each.input_usd / (baseline or 1):.2f}",
                f"{each.context_kept:.0%}",
            )
            for each in advised.candidates
        ]
        yield from ("", *table(("  policy", "input", "ratio", "context"), rows))
        for action in advised.actions[:_ACTIONS_SHOWN]:
            yield from ("", f"{money(action.usd):>9}  {action.title}{' (hypothetical)' * action.hypothetical}")
            yield from wrapped(action.detail, 11)
            yield from [f"{'':11}{action.code}"] * bool(action.code)
        before, after = (figures[name]["peak_input_tokens_per_minute"] for name in ("baseline", "lossless"))
        yield from ("", f"Peak input a minute, as rate limits count it: {after:,}; with automatic caching {before:,}.")
    for note in advised.notes:
        yield from wrapped(note)
