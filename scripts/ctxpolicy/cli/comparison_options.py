"""The audit's options for holding a log against an earlier one."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ctxpolicy import api
from ctxpolicy.analysis.audit.result import Audit
from ctxpolicy.cli.budget_options import Judged
from ctxpolicy.cli.log_options import log_keywords
from ctxpolicy.cli.options import refuse_ignored
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.readers.source import STDIN


def add_comparison_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("did a change help").add_argument
    add("--against", action="append", metavar="BEFORE", help="a file or folder from before the change; repeatable")
    worse_help = "exit 1 if clearly more is lost than before, in all or on a route, or if the logs cannot show it"
    add("--fail-if-worse", action="store_true", help=worse_help)


def check_comparison_options(args: Namespace) -> None:
    if not args.against:
        refuse_ignored(args, ["--fail-if-worse"], "without --against BEFORE")
        return
    # A log that is on both sides would water down any difference.
    for before in args.against:
        for after in args.paths:
            if _overlap(before, after):
                raise CannotRun(f"--against {before} overlaps {after}; the two logs must be apart")


def earlier_audit(args: Namespace) -> Audit:
    with progress_bar() as progress:
        keywords = log_keywords(args, progress)
        return api.audit(
            *args.against, per_request=args.per_request, every_total=True, day=args.date, facts=args.facts, **keywords
        )


def judge_change(args: Namespace, after: Audit, before: Audit | None) -> Judged:
    if before is None:
        return Judged(False, [], {})
    from ctxpolicy.cli import comparison_text

    comparison = api.compare(after, before, day=args.date, facts=args.facts)
    lines = ["", *comparison_text.lines(comparison, ", ".join(args.against), args.all or args.by == "route")]
    document = comparison.as_json() | {"before_reading": before.reading.as_json()}
    if not args.fail_if_worse:
        return Judged(False, lines, {"comparison": document})
    passed = comparison.passes(args.allow_unknown)
    lines += ["", comparison_text.gate_line(comparison, args.allow_unknown)]
    return Judged(not passed, lines, {"comparison": document | {"passed": passed}})


def _overlap(one: str, other: str) -> bool:
    if STDIN in (one, other):
        return one == other
    try:
        first, second = Path(one).resolve(strict=True), Path(other).resolve(strict=True)
    except (OSError, RuntimeError, ValueError):
        # The reader says what is wrong with the path.
        return False
    return first.is_relative_to(second) or second.is_relative_to(first)
