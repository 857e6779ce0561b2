"""`ctxpolicy audit`: cost, cache misses, window use and continuity."""

from argparse import ArgumentParser, Namespace

from ctxpolicy.analysis.audit import Options, audit
from ctxpolicy.cli import audit_text
from ctxpolicy.cli.log_options import add_log_options, log_from, report_problems
from ctxpolicy.cli.options import add_facts_options, facts_from, print_lines, refuse_ignored
from ctxpolicy.cli.policy_options import (
    NO_POLICY_WRITTEN,
    POLICY_OPTIONS,
    add_policy_options,
    folder_from,
    goals_from,
    write_policy,
    written_lines,
)
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.core.display import json_text

_NOT_WRITTEN = "Add --out DIR for a policy, a plan and the full report."


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser)
    parser.add_argument("--per-request", action="store_true", help="also list every request")
    parser.add_argument("--by", choices=("model", "day", "conversation"), help="also list the totals of each")
    parser.add_argument("--all", action="store_true", help="show every finding, not only the worst")
    parser.add_argument("--excerpts", action="store_true", help="quote the prompt text around each change")
    add_facts_options(parser)
    add_policy_options(parser)


def run(args: Namespace) -> int:
    facts, options = facts_from(args), Options(args.per_request, args.excerpts, bool(args.by))
    if not args.out:
        refuse_ignored(args, POLICY_OPTIONS, NO_POLICY_WRITTEN)
    folder = folder_from(args) if args.out else None
    goals = goals_from(args, folder) if folder else None
    written = None
    with progress_bar() as progress:
        log = log_from(args, progress)
        if folder and goals:
            from ctxpolicy.analysis.whole import analyse

            analysis = analyse(log, facts, goals, options)
            result, written = analysis.audit, write_policy(folder, analysis.report(facts, goals))
        else:
            result = audit(log, facts, options)
    if args.format == "json":
        print(json_text(result.as_json() | ({"written": written._asdict()} if written else {})), end="")
    else:
        report_problems(log)
        print_lines(audit_text.lines(result, args.all, args.by))
        print_lines(["", *(written_lines(written) if written else [_NOT_WRITTEN])])
    return int(result.has_errors)
