"""`ctxpolicy run`: a command behind a proxy of its own, and then the audit of its calls."""

import os
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ctxpolicy import api
from ctxpolicy.analysis.audit.result import Audit
from ctxpolicy.cli import COULD_NOT_RUN, audit_text
from ctxpolicy.cli.budget_options import add_budget_options, check_budget_options, has_budget, judge_budgets
from ctxpolicy.cli.log_options import print_notes
from ctxpolicy.cli.options import print_lines, refuse_ignored
from ctxpolicy.cli.proxy_options import add_proxy_options, settings_from
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.proxy.child import NotStarted
from ctxpolicy.proxy.environment import BASE_URLS, existing_upstream
from ctxpolicy.proxy.wrapping import Finished, run_behind_proxy

# Standard output is the command's. For JSON, audit the trace that --record keeps.
FORMATS = ("text",)
_NO_CALL = (
    "ctxpolicy: no call to the Messages API reached the proxy. Check that the program:",
    "  - got as far as calling Claude, and did not leave that to a process that was running already;",
    f"  - takes its base URL from one of {', '.join(BASE_URLS)},",
    "    and not from its code, a .env file or Claude Code's settings.json;",
    "  - runs on this machine with this environment, which docker, ssh, sudo and tox do not pass on;",
    "  - does not call Bedrock, Vertex or Foundry. For those, use the guard.",
)
_NOT_KEPT = "Add --record FILE to keep the trace, for `audit` and `plan`."
_APPENDED = "{} also holds earlier calls, which this audit leaves out. To compare runs, record each to a new file."


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND [ARGUMENT ...]"
    add_proxy_options(parser)
    parser.add_argument("--all", action="store_true", help="show every finding, not only the worst")
    parser.add_argument("--excerpts", action="store_true", help="with --bodies, quote the text around each change")
    add_budget_options(parser)
    parser.add_argument("command", nargs=REMAINDER, metavar="COMMAND", help="the program and its arguments")


def run(args: Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command or not command[0]:
        raise CannotRun("name a command, as in: ctxpolicy run --offline -- python app.py")
    check_budget_options(args)
    if not args.bodies:
        refuse_ignored(args, ["--excerpts"], "without --bodies")
    if args.record and args.record.exists() and not args.record.is_file():
        raise CannotRun(f"--record {args.record}: the trace is read back for the audit, so it must be a regular file")
    settings = settings_from(args)
    if not settings.offline and settings.upstream is None:
        settings = replace(settings, upstream=existing_upstream(os.environ))
    is_appended = bool(args.record and args.record.exists() and args.record.stat().st_size)
    with TemporaryDirectory(prefix="ctxpolicy-") as private:
        # The key of a trace that is thrown away need not outlive it, so no home folder has to be writable.
        if not settings.record:
            key_file = settings.key_file or Path(private, "hash.key")
            settings = replace(settings, record=Path(private, "trace.jsonl"), key_file=key_file)
        assert settings.record
        try:
            finished = run_behind_proxy(command, settings)
        except NotStarted as failure:
            print_notes([str(failure)])
            return failure.status
        with redirect_stdout(sys.stderr):
            verdict = _report(args, finished, settings.record)
            if is_appended:
                print_notes([_APPENDED.format(args.record)])
    return finished.status or verdict


def _report(args: Namespace, finished: Finished, trace: Path) -> int:
    """The exit code for a command that succeeded. A budget that cannot be judged is not kept."""
    unjudged = COULD_NOT_RUN if has_budget(args) else 0
    print()
    if not finished.calls:
        print_notes(finished.log.lines())
        print_lines(_NO_CALL)
        return unjudged
    if not trace.exists():
        print_notes([*finished.log.lines(), "no call was sent on, so there is nothing to audit"])
        return unjudged
    try:
        result = api.audit(trace, since=finished.started, facts=args.facts, excerpts=args.excerpts)
    except CannotRun as error:
        print_notes([*finished.log.lines(), f"no audit: {error}"])
        return unjudged
    print_notes([*finished.log.lines(told={group.code for group in result.findings}), *result.reading.notes])
    print_lines(audit_text.lines(result if args.record else _without_places(result), args.all, None))
    if not args.record:
        print_lines([_NOT_KEPT])
    budgets = judge_budgets(args, result)
    print_lines(budgets.lines)
    return int(budgets.fails)


def _without_places(result: Audit) -> Audit:
    """A line of the temporary trace is no use to the reader, since the file is about to go."""
    findings = (
        replace(group, examples=tuple(example._replace(file="") for example in group.examples), onset=None)
        for group in result.findings
    )
    routes = (route._replace(example=None) for route in result.routes)
    return result._replace(findings=tuple(findings), routes=tuple(routes))
