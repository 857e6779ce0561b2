"""`ctxpolicy audit`: cost, cache misses, window use and continuity."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ctxpolicy import api
from ctxpolicy.cli import audit_text, comparison_options, policy_options
from ctxpolicy.cli.budget_options import add_budget_options, check_budget_options, judge_budgets
from ctxpolicy.cli.log_options import add_log_options, log_keywords, print_notes
from ctxpolicy.cli.options import add_facts_options, print_lines, refuse_ignored
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.core.display import json_text

_TOTALS = ("source", "project", "agent", "user", "route", "model", "week", "day", "conversation")
_NOT_WRITTEN = "Add --out DIR for a policy, a plan and the full report."


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser)
    parser.add_argument("--per-request", action="store_true", help="also list every request")
    parser.add_argument("--by", choices=_TOTALS, help="also list the totals of each")
    parser.add_argument("--all", action="store_true", help="show every finding, not only the worst")
    parser.add_argument("--excerpts", action="store_true", help="quote the prompt text around each change")
    add_budget_options(parser)
    comparison_options.add_comparison_options(parser)
    add_facts_options(parser)
    policy_options.add_policy_options(parser)


def run(args: Namespace) -> int:
    _check_options(args)
    folder = policy_options.folder_from(args, *map(Path, args.against or ())) if args.out else None
    before = comparison_options.earlier_audit(args) if args.against else None
    detail = {"per_request": args.per_request, "excerpts": args.excerpts, "every_total": bool(args.by or before)}
    if folder:
        plan = policy_options.plan_from(args, folder, **detail)
        result, written = plan.audit, policy_options.write_policy(folder, plan)
    else:
        with progress_bar() as progress:
            result = api.audit(*args.paths, day=args.date, facts=args.facts, **detail, **log_keywords(args, progress))
        written = None
    change, budgets = comparison_options.judge_change(args, result, before), judge_budgets(args, result)
    if args.format == "json":
        document = result.as_json() | ({"written": written._asdict()} if written else {})
        print(json_text(document | change.json | budgets.json), end="")
    else:
        print_notes([*result.reading.notes, *(before.reading.notes if before else ())])
        # A comparison lists the requests itself, beside the earlier ones.
        print_lines(audit_text.lines(result._replace(requests=None) if before else result, args.all, args.by))
        print_lines(["", *(policy_options.written_lines(written) if written else [_NOT_WRITTEN])])
        print_lines([*change.lines, *budgets.lines])
    return int(result.has_errors or change.fails or budgets.fails)


def _check_options(args: Namespace) -> None:
    comparison_options.check_comparison_options(args)
    if not args.fail_if_worse:
        check_budget_options(args)
    if not args.out:
        refuse_ignored(args, policy_options.POLICY_OPTIONS, policy_options.NO_POLICY_WRITTEN)
