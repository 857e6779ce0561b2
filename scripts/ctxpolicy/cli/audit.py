"""`ctxpolicy audit`: cost, cache misses, window use and continuity."""

from argparse import ArgumentParser, Namespace

from ctxpolicy import api
from ctxpolicy.cli import audit_text
from ctxpolicy.cli.log_options import add_log_options, log_keywords, print_notes
from ctxpolicy.cli.options import add_facts_options, print_lines, refuse_ignored
from ctxpolicy.cli.policy_options import (
    NO_POLICY_WRITTEN,
    POLICY_OPTIONS,
    add_policy_options,
    folder_from,
    plan_from,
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
    detail = {"per_request": args.per_request, "excerpts": args.excerpts, "every_total": bool(args.by)}
    if args.out:
        folder = folder_from(args)
        plan = plan_from(args, folder, **detail)
        result, written = plan.audit, write_policy(folder, plan)
    else:
        refuse_ignored(args, POLICY_OPTIONS, NO_POLICY_WRITTEN)
        with progress_bar() as progress:
            result = api.audit(*args.paths, day=args.date, facts=args.facts, **detail, **log_keywords(args, progress))
        written = None
    if args.format == "json":
        print(json_text(result.as_json() | ({"written": written._asdict()} if written else {})), end="")
    else:
        print_notes(result.reading.notes)
        print_lines(audit_text.lines(result, args.all, args.by))
        print_lines(["", *(written_lines(written) if written else [_NOT_WRITTEN])])
    return int(result.has_errors)
