"""`ctxpolicy lint`: will the API reject this request."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from ctxpolicy.cli.lint_tools import CheckedTools, checked_tools
from ctxpolicy.cli.located import UNSAFE_WITHHELD, repair_lines, sarif, tally, text_lines, unwritten_lines
from ctxpolicy.cli.log_options import add_log_options, log_from, report_problems
from ctxpolicy.cli.options import add_facts_options, add_fix_options, facts_from, print_lines
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.cli.selection import add_selection_options, selection_from
from ctxpolicy.cli.unchecked import unchecked_in
from ctxpolicy.core.display import counted, json_text
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import DEFAULT_API_VERSION
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.outputs import Outputs
from ctxpolicy.rewriting.linting import LintResult, lint_log

FORMATS = ("text", "json", "sarif")
_SOURCE_ENDINGS = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx")
_VERSION_NOTE = (
    f"Judged under API version {DEFAULT_API_VERSION}. SDK 2.x sends a stricter one: --api-version 2026-10-21."
)


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser, "FILE")
    parser.add_argument("--fix", action="store_true", help="show the repairs as a diff")
    parser.add_argument("--strict", action="store_true", help="judge a list of tools as if each had `strict: true`")
    add_fix_options(parser)
    add_selection_options(parser)
    add_facts_options(parser)


def run(args: Namespace) -> int:
    _refuse_source(args.paths)
    facts, wanted = facts_from(args), selection_from(args)
    outputs = Outputs(args.paths) if args.write else None
    with progress_bar() as progress:
        log = log_from(args, progress)
        log.takes_tool_lists = True
        result = lint_log(log, facts, wanted, fix=args.fix or args.write or args.unsafe_fixes, unsafe=args.unsafe_fixes)
        tools = checked_tools(log, facts, wanted, args.strict)
    if args.strict and not log.has_tool_lists:
        raise CannotRun("--strict is for a list of tools; in a request, set `strict` on the tool")
    if args.fix or args.write or args.unsafe_fixes:
        result.refused |= {each.file: "a list of tools is repaired where it is defined" for each in tools.findings}
    written = result.write(outputs, betas_are_assumed=bool(args.beta)) if outputs else []
    found, unchecked = result.findings + tools.findings, unchecked_in(log, result.without_bodies, wanted)
    notes = [*unchecked.notes, *tools.notes(args.assume_model)]
    if args.format == "text":
        report_problems(log)
        print_lines(text_lines(found))
        for before, mended in result.repairs:
            print_lines(["", *repair_lines(before, mended), ""])
        print_lines([*_verdict(result, tools), *notes])
        if result.version_assumed and not args.api_version:
            print_lines([_VERSION_NOTE])
        print_lines([*unwritten_lines(result.refused), *_next_step(result, written, args)])
    elif args.format == "sarif":
        report_problems(log)
        print(json_text(sarif(found, [*notes, *unwritten_lines(result.refused)])), end="")
    else:
        requests = [each.as_json() for each in result.requests]
        document: JsonObject = {"requests": requests, "written": written, "not_written": result.refused}
        document |= {"tool_lists": tools.lists, "errors_if_strict": tools.only_strict} if tools.lists else {}
        document |= {"rebuilt_requests": result.rebuilt} if result.rebuilt else {}
        print(json_text(document | {"unchecked": unchecked._asdict()} | log.as_json()), end="")
    return int(any(located.finding.severity == "error" for located in found) or log.problem_count > 0)


def _refuse_source(paths: list[str]) -> None:
    if source := next((path for path in paths if str(path).endswith(_SOURCE_ENDINGS)), None):
        raise CannotRun(
            f"{source}: `lint` reads requests, not source. Use `ctxpolicy migrate {source} --to MODEL`, which also"
            " takes the model in use, or lint the trace of `ctxpolicy run --offline --bodies --record FILE -- COMMAND`"
        )


def _verdict(result: LintResult, tools: CheckedTools) -> Iterator[str]:
    if tools.lists:
        yield f"{counted(tools.tools, 'tool')}: {tally(tools.findings)}."
    if checked := sum(each.has_body for each in result.requests) - result.rebuilt:
        yield f"{counted(checked, 'request')}: {tally(result.findings)}."
    elif result.without_bodies and not result.rebuilt:
        yield "The input has no request bodies, so only recorded rejections and breaks in a history can show."
    if result.rebuilt:
        yield f"Not checked: {counted(result.rebuilt, 'request')} rebuilt from telemetry."


def _next_step(result: LintResult, written: list[str], args: Namespace) -> Iterator[str]:
    fixes = [located.finding.fix for located in result.findings if located.finding.fix]
    if written:
        yield f"Wrote {', '.join(written)}."
    elif result.writable:
        yield "Nothing was written: " + ("the repairs are to headers." if args.write else "add --write.")
    elif result.refused:
        yield "Nothing was written."
    elif args.write:
        yield "Nothing was written: there is no repair to make."
    elif any(fix.safe for fix in fixes):
        yield "--fix shows the repairs."
    if not args.unsafe_fixes and any(not fix.safe for fix in fixes):
        yield UNSAFE_WITHHELD
