"""`ctxpolicy plan`: the cheapest policy for this traffic."""

from argparse import ArgumentParser, Namespace

from ctxpolicy.analysis.whole import analyse
from ctxpolicy.cli import plan_text
from ctxpolicy.cli.log_options import add_log_options, log_from, report_problems
from ctxpolicy.cli.options import add_facts_options, facts_from, print_lines, refuse_ignored
from ctxpolicy.cli.policy_options import (
    NO_POLICY_WRITTEN,
    UNPRICED_OPTIONS,
    add_policy_options,
    folder_from,
    goals_from,
    write_policy,
    written_lines,
)
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.core.display import json_text
from ctxpolicy.core.errors import CannotRun

_NOT_WRITTEN = "Add --out DIR for the policy and the full report."


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser, model_filter="--only-model")
    parser.add_argument("--model", dest="reprice", metavar="ID", help="price the traffic as if sent to this model")
    add_facts_options(parser)
    add_policy_options(parser)


def run(args: Namespace) -> int:
    if not args.out:
        refuse_ignored(args, UNPRICED_OPTIONS, NO_POLICY_WRITTEN)
    folder = folder_from(args) if args.out else None
    facts, goals = facts_from(args), goals_from(args, folder)._replace(model=args.reprice)
    if goals.model and facts.model(goals.model).rates() is None:
        raise CannotRun(f"--model {goals.model}: no price is known; `ctxpolicy models` lists the models")
    with progress_bar() as progress:
        log = log_from(args, progress)
        analysis = analyse(log, facts, goals)
    written = write_policy(folder, analysis.report(facts, goals)) if folder else None
    if args.format == "json":
        print(
            json_text(analysis.plan.as_json() | log.as_json() | ({"written": written._asdict()} if written else {})),
            end="",
        )
    else:
        report_problems(log)
        print_lines(plan_text.lines(analysis.plan))
        print_lines(["", *(written_lines(written) if written else [_NOT_WRITTEN])])
    return 0
