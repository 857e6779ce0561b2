"""`ctxpolicy plan`: the cheapest policy for this traffic."""

from argparse import ArgumentParser, Namespace

from ctxpolicy.cli import plan_text, plan_what_if, policy_options
from ctxpolicy.cli.log_options import add_log_options, print_notes
from ctxpolicy.cli.options import add_facts_options, print_lines, refuse_ignored
from ctxpolicy.core.display import json_text
from ctxpolicy.core.errors import CannotRun

_NOT_WRITTEN = "Add --out DIR for the policy and the full report."
_OF_A_LOG = ("--since", "--until", "--conversation", "--beta", "--api-version", "--assume-model")


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser, model_filter="--only-model", required=False)
    parser.add_argument("--model", dest="reprice", metavar="ID", help="price the traffic as if sent to this model")
    add_facts_options(parser)
    plan_what_if.add_options(parser)
    policy_options.add_policy_options(parser)


def run(args: Namespace) -> int:
    if not args.paths:
        refuse_ignored(args, (*_OF_A_LOG, "--out", *policy_options.POLICY_OPTIONS), "without a log")
        if args.model:
            raise CannotRun("--only-model would be ignored without a log")
        return plan_what_if.run(args)
    refuse_ignored(args, plan_what_if.OPTIONS, "with a log, which shows the traffic itself")
    if not args.out:
        refuse_ignored(args, policy_options.UNPRICED_OPTIONS, policy_options.NO_POLICY_WRITTEN)
    folder = policy_options.folder_from(args) if args.out else None
    plan = policy_options.plan_from(args, folder, reprice=args.reprice)
    written = policy_options.write_policy(folder, plan) if folder else None
    if args.format == "json":
        print(json_text(plan.as_json() | ({"written": written._asdict()} if written else {})), end="")
    else:
        print_notes(plan.reading.notes)
        print_lines(plan_text.lines(plan))
        print_lines(["", *(policy_options.written_lines(written) if written else [_NOT_WRITTEN])])
    return 0
